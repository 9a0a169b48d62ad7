"""Filters keep a picture's shape and sharpness, and on request its alpha and range."""

import warnings

import cv2
import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tensel import vision
from tests.vision import toys
from tests.vision.filter_toys import Net, filtered, noise, whole
from tests.vision.map_toys import net


def unshuffling():
    net = Net()
    return net.finish(net.shuffle(net.conv(net.unshuffle(net.input, 2)), 4))


def valid(channels=3):
    net = Net(channels=channels)
    return net.finish(net.shuffle(net.conv(net.conv(net.input, pad=0), pad=0), 2))


@pytest.mark.parametrize("size", [(31, 21), (32, 21), (1, 1)])
def test_a_size_that_the_network_cannot_take_is_padded_and_not_resampled(ctx, size):
    picture = noise(size)
    np.testing.assert_allclose(
        filtered(ctx, unshuffling(), picture), whole(unshuffling(), picture, 2, 2), atol=1e-5
    )


def test_a_lost_border_is_made_up_for(ctx):
    picture = noise((23, 9))
    np.testing.assert_allclose(filtered(ctx, valid(), picture), whole(valid(), picture, 1, 2, 2), atol=1e-5)


@pytest.mark.parametrize(("before", "after"), [(3, 0), (0, 2), (1, 4), (-2, -1)])
def test_the_result_lies_on_the_picture_wherever_the_network_crops(ctx, before, after):
    net, picture = Net(), noise((13, 11))
    model = net.model(
        net.node("Pad", net.input, net.constant([0, 0, -before, -before, 0, 0, -after, -after]))
    )
    found = filtered(ctx, model, picture, alpha=True, tile=6, backend="cpu")
    np.testing.assert_allclose(found, picture / 255, atol=1e-6)


def test_a_size_that_the_network_takes_is_left_alone(ctx):
    net, picture = Net(), noise((27, 19))
    small = net.conv(net.input, strides=[2, 2])
    model = net.finish(net.node("Add", net.resize_like(small, net.input), net.conv(net.input)))
    np.testing.assert_allclose(filtered(ctx, model, picture, backend="cpu"), whole(model, picture), atol=1e-5)
    # Only at even sizes does it treat all places alike.
    tiled = filtered(ctx, model, picture, tile=8, backend="cpu")
    np.testing.assert_allclose(tiled, whole(model, picture, 2), atol=1e-5)


def test_a_network_may_need_sizes_that_are_no_round_numbers(ctx):
    net, picture = Net(), noise((19, 21))
    there_and_back = net.up_conv(net.conv(net.input, strides=[3, 3]), 3, 5, 1)
    model = net.finish(net.node("Add", there_and_back, net.conv(net.input)))
    np.testing.assert_allclose(
        filtered(ctx, model, picture, backend="cpu"), whole(model, picture, 3), atol=1e-5
    )


def test_a_picture_too_small_to_mirror_is_padded(ctx):
    net = Net()
    model = net.model(net.crop(net.pad(net.input, 4, "reflect"), 4, 4))
    picture = noise((30, 2))
    np.testing.assert_allclose(filtered(ctx, model, picture, backend="cpu"), picture / 255, atol=1e-6)


def test_a_filter_may_shrink(ctx):
    net, picture = Net(), noise((36, 24))
    model = net.finish(net.conv(net.input, strides=[2, 2]))
    found = filtered(ctx, model, picture, tile=8, backend="cpu")
    np.testing.assert_allclose(found, whole(model, picture, 2, 0.5), atol=1e-5)


@pytest.mark.parametrize(
    ("channels", "ending"),
    [
        (3, lambda x: x[0]),
        (3, lambda x: F.permute(x[0], (1, 2, 0))),
        (1, lambda x: x[0]),
        (1, lambda x: x[0, 0]),
    ],
)
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_an_output_needs_no_batch_axis(ctx, layout, channels, ending):
    picture = noise((21, 13), channels).repeat(3 // channels, 2)
    model = net(lambda x: ending(F.interpolate(x, scale_factor=2)), layout, channels=channels)
    found = filtered(ctx, model, picture, tile=8, backend="cpu")
    np.testing.assert_allclose(found, picture.repeat(2, 0).repeat(2, 1) / 255, atol=1e-5)


def test_the_colour_of_a_luma_filter_lies_on_its_luma(ctx):
    picture = noise((23, 17))
    planes = cv2.cvtColor(picture.astype(np.float32) / 255, cv2.COLOR_RGB2YCrCb)
    expected = cv2.resize(planes, None, fx=2, fy=2)
    expected[..., :1] = whole(valid(1), planes[..., :1], 1, 2, 2)
    found = filtered(ctx, valid(1), picture, tile=9, backend="cpu")
    np.testing.assert_allclose(found, cv2.cvtColor(expected, cv2.COLOR_YCrCb2RGB), atol=2e-3)


@pytest.mark.parametrize(
    "transform",
    [
        None,
        ts.TextureTransform(swizzle="bgr", value_range=(0, 255), mean=(9, 80, 3), std=50),
        ts.TextureTransform(swizzle="g", mirror=True, color_space="linear"),
    ],
)
def test_alpha_is_carried_over_on_request(ctx, transform):
    is_grey = transform is not None and transform.swizzle == "g"
    net, sprite = Net(channels=1 if is_grey else 3), noise((17, 13), 4)
    model = ts.load(net.model(net.resize(net.crop(net.input, 1, 1), 2)))
    colours = sprite[..., [1, 1, 1] if is_grey else [0, 1, 2]].repeat(2, 0).repeat(2, 1) / 255
    opacity = cv2.resize(sprite[..., 3] / 255, None, fx=2, fy=2)
    with vision.ImageFilter(ctx, model, alpha=True, tile=8, dtype="f4", transform=transform) as task:
        for picture, alpha in (sprite, opacity), (sprite[..., :3], np.ones_like(opacity)):
            found = ts.image_from_texture(task(ts.texture_from_image(ctx, picture)).texture)
            np.testing.assert_allclose(found, np.dstack([colours, alpha]), atol=1e-4)


def test_a_result_is_opaque_by_default(ctx):
    with vision.ImageFilter(ctx, toys.negative()) as task:
        found = ts.image_from_texture(task(ts.texture_from_image(ctx, noise((8, 8), 4))).texture)
    assert found.dtype == np.uint8 and (found[..., 3] == 255).all()


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_float_result_keeps_the_range(ctx, dtype):
    light = noise((12, 10)).astype(np.float32) - 20
    with warnings.catch_warnings(action="error"):
        found = filtered(ctx, toys.negative(), light, dtype=dtype, tile=8)
    assert found.dtype == dtype
    np.testing.assert_array_equal(found, 1 - light)


@pytest.mark.parametrize(
    ("model", "dtype", "remedy"),
    [
        (toys.negative, "f1", 'dtype="f2"'),
        (lambda: net(lambda x: x * 1.001, dtype="uint8"), "f2", "integers"),
    ],
)
def test_a_float_picture_is_not_clamped_without_notice(ctx, model, dtype, remedy):
    light = ts.texture_from_image(ctx, np.full((8, 8, 3), 4, np.float16))
    with vision.ImageFilter(ctx, model(), dtype=dtype) as task, warnings.catch_warnings(action="error"):
        task.prepare((8, 8))
        with pytest.warns(RuntimeWarning, match=remedy):
            task(light)
        task(light)


@pytest.mark.slow
def test_half_precision_is_close_and_takes_less_memory(ctx):
    picture, found, memory = ts.texture_from_image(ctx, noise((96, 64))), [], []
    net = Net()
    model = net.finish(net.conv(net.conv(net.input, 16, 1), 16, 1))
    for precision in ("float32", "float16"):
        with vision.ImageFilter(ctx, ts.load(model), precision=precision) as task:
            found.append(ts.image_from_texture(task(picture).texture)[..., :3])
            memory.append(task._filter.worker.memory_bytes)
    np.testing.assert_allclose(found[1], 255 * whole(model, noise((96, 64))), atol=1)
    assert memory[1] < 0.7 * memory[0]


@pytest.mark.parametrize(
    "option",
    [{"tile": 0}, {"tile": "big"}, {"tile": (8, 8)}, {"tile": True}, {"dtype": "u1"}, {"precision": "half"}],
)
def test_a_wrong_option_is_named(ctx, option):
    with pytest.raises(ts.InputError, match=next(iter(option))):
        vision.ImageFilter(ctx, toys.negative(), **option)
