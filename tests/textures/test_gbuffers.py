"""Several textures in one tensor, array textures as batches, and the cells of an atlas."""

import math

import cv2
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import tensel as ts
from tests.support.host import Host, snapshot
from tests.textures.pictures import draw, noise, read, resized, seen, upload

layouts = pytest.mark.parametrize("layout", ["nchw", "nhwc"])


def tensor_of(ctx, items, layout):
    """From (items, height, width, channels)."""
    return ts.Tensor.from_numpy(ctx, items if layout == "nhwc" else items.transpose(0, 3, 1, 2))


def items_of(tensor, layout):
    return tensor.numpy() if layout == "nhwc" else tensor.numpy().transpose(0, 2, 3, 1)


def array_texture(ctx, items):
    count, height, width, channels = items.shape
    return ctx.texture_array((width, height, count), channels, items[:, ::-1].tobytes(), dtype="f4")


def layers_of(texture):
    values = np.frombuffer(texture.read(), np.float32)
    return values.reshape(texture.layers, texture.height, texture.width, -1)[:, ::-1]


@layouts
@pytest.mark.parametrize("seed", range(8))
def test_a_picture_fills_its_own_channels_and_comes_back_from_them(ctx, layout, seed):
    rng = np.random.default_rng(seed)
    count, channels = int(rng.integers(4, 12)), seed % 4 + 1
    first = int(rng.integers(count - channels + 1)) if seed > 2 else 0
    picture, items = 100 * noise(6, 5, channels, seed=seed), rng.random((2, 7, 9, count), np.float32)
    mean, std = rng.random(channels), 1 + rng.random(count)
    transform = ts.TextureTransform(layout=layout, mean=mean, std=std)
    tensor, used = tensor_of(ctx, items, layout), slice(first, first + channels)
    ts.to_tensor(upload(ctx, picture), tensor, transform, batch=1, channel=first)
    items[1, ..., used] = (resized(picture, (9, 7)) - mean) / std[used]
    assert_allclose(items_of(tensor, layout), items, atol=1e-4)
    target = upload(ctx, noise(9, 7, channels))
    ts.to_texture(tensor, target, transform, batch=1, channel=first)
    assert_allclose(read(target), resized(picture, (9, 7)), atol=1e-4)


@pytest.mark.parametrize(
    ("swizzle", "channel", "expected"),
    [
        ("rgba", None, [0, 1, 2, 3, -1, -1]),
        ("rgba", 4, [-1, -1, -1, -1, 0, 1]),
        ("bgr", 2, [-1, -1, 2, 1, 0, -1]),
        ("a_r", 1, [-1, 3, -1, 0, -1, -1]),
    ],
)
def test_the_swizzle_counts_from_the_channel(ctx, swizzle, channel, expected):
    tensor = ts.Tensor.from_numpy(ctx, np.full((1, 6, 2, 2), -1, np.float32))
    texture = upload(ctx, np.tile(np.arange(4, dtype=np.float32), (2, 2, 1)))
    ts.to_tensor(texture, tensor, ts.TextureTransform(swizzle=swizzle), channel=channel)
    assert tensor.numpy()[0, :, 1, 1].tolist() == expected


@layouts
def test_without_a_channel_a_picture_is_the_first_channels_of_many(ctx, layout):
    picture, items = noise(6, 5, 3), np.full((1, 5, 6, 9), -1, np.float32)
    tensor, transform = tensor_of(ctx, items, layout), ts.TextureTransform(layout=layout)
    ts.to_tensor(upload(ctx, picture), tensor, transform)
    items[0, ..., :3] = picture
    assert_allclose(items_of(tensor, layout), items, atol=1e-6)
    target = upload(ctx, noise(6, 5, 4, seed=1))
    ts.to_texture(tensor, target, transform)
    assert_allclose(read(target), items[0, ..., :4], atol=1e-6)


@layouts
def test_the_layers_of_an_array_texture_are_a_batch(ctx, layout):
    layers, items = (np.stack([noise(6, 5, c, seed=c + n) for n in range(k)]) for c, k in ((2, 3), (5, 5)))
    texture, transform = array_texture(ctx, layers), ts.TextureTransform(layout=layout)
    tensor, targets = tensor_of(ctx, items, layout), [array_texture(ctx, 0 * layers) for _ in range(2)]
    with Host(ctx):
        state = snapshot(ctx)
        ts.to_tensor(texture, tensor, transform, batch=1, channel=3)
        ts.to_tensor(ts.wrap(ctx, texture.glo, top_first=True), tensor, transform, layer=2)
        ts.to_texture(tensor, targets[0], transform, batch=1, channel=3)
        ts.to_texture(tensor, targets[1], transform, batch=4, layer=1)
        assert snapshot(ctx) == state
    items[1:4, ..., 3:], items[0, ..., :2] = layers, layers[2, ::-1]
    assert_array_equal(items_of(tensor, layout), items)
    assert_array_equal(layers_of(targets[0]), layers)
    assert_array_equal(layers_of(targets[1]), items[[4, 4, 4], ..., :2] * np.reshape([0, 1, 0], (3, 1, 1, 1)))


def test_mistakes_with_channels_and_layers_are_named(ctx):
    texture, layers, tensor = (
        ctx.texture((4, 4), 3),
        ctx.texture_array((4, 4, 3), 3),
        ts.Tensor(ctx, (2, 9, 8, 8)),
    )
    for picture, options, message in [
        (texture, {"channel": 9}, "channels 0 to 8"),
        (texture, {"channel": -1}, "channels 0 to 8"),
        (texture, {"channel": 1.0}, "`channel` must be a whole number"),
        (texture, {"channel": 8, "transform": ts.TextureTransform(swizzle="_r")}, "names no channel"),
        (texture, {"channel": 3, "transform": ts.TextureTransform(std=(1, 2))}, "each of the 3 channels"),
        (texture, {"layer": 1}, "only layer 0"),
        (layers, {"layer": 3}, "layers 0 to 2"),
        (layers, {"layer": -1}, "layers 0 to 2"),
        (layers, {}, "3 layers.*choose one `layer`"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.to_tensor(picture, tensor, **options)
        with pytest.raises(ts.InputError, match=message):
            ts.to_texture(tensor, picture, **options)
    assert not tensor.numpy().any()


@pytest.mark.parametrize("seed", range(12))
def test_a_cell_of_an_atlas_converts_as_a_texture_of_its_own(ctx, seed):
    rng = np.random.default_rng(seed)
    (x, y), (width, height), turns = rng.integers(0, 9, 2), rng.integers(2, 12, 2), seed // 3
    cell, atlas = noise(width, height, 3, seed=seed), np.full((23, 21, 3), 1000, np.float32)
    lying = np.rot90(cell, -turns)
    place = slice(y, y + lying.shape[0]), slice(x, x + lying.shape[1])
    atlas[place] = lying
    centre = (x + lying.shape[1] / 2) / 21, (y + lying.shape[0] / 2) / 23
    region = ts.Region(*np.float32([*centre, width / 21, height / 23, turns * math.pi / 2]))
    texture, size = upload(ctx, atlas), tuple(rng.integers(13, 40, 2).tolist())
    assert_allclose(seen(ctx, texture, size, 3, region=region), cv2.resize(cell, size), atol=1e-4)
    fields = {"fit": ("stretch", "letterbox", "crop")[seed % 3], "filter": ("area", "warp")[seed % 2]}
    assert seen(ctx, texture, size, 3, region=region, **fields).max() <= 1
    draw(ctx, small := noise(2, 2, 3), texture, region=region)
    atlas[place] = np.rot90(cv2.resize(small, (width, height)), -turns)
    assert_allclose(read(texture), atlas, atol=1e-4)


def recurrent_denoiser(width, height):
    """Nine channels and a state of four go in. A colour and the next state come out."""
    rng = np.random.default_rng(0)
    weights = {"mix": (8, 13, 3, 3), "remember": (4, 8, 3, 3), "paint": (3, 8, 1, 1)}
    nodes = [
        helper.make_node("Concat", ["frame", "state"], ["both"], axis=1),
        helper.make_node("Conv", ["both", "mix"], ["mixed"], pads=[1] * 4),
        helper.make_node("LeakyRelu", ["mixed"], ["features"]),
        helper.make_node("Conv", ["features", "remember"], ["news"], pads=[1] * 4),
        helper.make_node("Add", ["news", "state"], ["next"]),
        helper.make_node("Conv", ["features", "paint"], ["colour"]),
    ]
    frame, state, colour, following = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, channels, height, width))
        for name, channels in (("frame", 9), ("state", 4), ("colour", 3), ("next", 4))
    )
    values = [numpy_helper.from_array(np.float32(rng.normal(0, 0.05, s)), n) for n, s in weights.items()]
    graph = helper.make_graph(nodes, "denoiser", [frame, state], [colour, following], values)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
    ).SerializeToString()


def test_a_recurrent_net_on_a_g_buffer_matches_onnxruntime_across_a_cancelled_inference(ctx):
    size, rng = (40, 24), np.random.default_rng(1)
    model = recurrent_denoiser(*size)
    session, state = onnxruntime.InferenceSession(model), np.zeros((1, 4, 24, 40), np.float32)
    colours = [ctx.texture(size, n, dtype=kind) for n, kind in ((3, "f2"), (3, "f4"), (2, "f2"))]
    depth, target = ctx.depth_texture(size), ctx.texture(size, 3, dtype="f4")
    frame = ts.Tensor(ctx, (1, 9, 24, 40))
    with ts.Worker(ts.load(model), ctx, state={"state": "next"}) as worker:
        for number in range(17):
            planes = [
                rng.uniform(low, high, (24, 40, texture.components)).astype(f"<{texture.dtype}")
                for texture, (low, high) in zip(
                    [*colours, depth], [(0, 500), (-1, 1), (-8, 8), (0, 1)], strict=True
                )
            ]
            planes[3] = np.round(planes[3] * 255) / 255  # which 24 bits hold as it is
            for texture, plane, channel in zip([*colours, depth], planes, (0, 3, 6, 8), strict=True):
                texture.write(plane[::-1].tobytes())
                ts.to_tensor(texture, frame, channel=channel)
            worker.begin(frame)
            if number == 7:
                assert not worker.step(1e-6) and worker.progress > 0
                worker.cancel()
                continue
            while not worker.step(0.5):
                pass
            ts.to_texture(worker.peek_output("colour"), target)
            inputs = np.concatenate(planes, 2, dtype=np.float32).transpose(2, 0, 1)[None]
            colour, state = session.run(None, {"frame": inputs, "state": state})
            assert_allclose(read(target), colour[0].transpose(1, 2, 0), atol=1e-5 * np.abs(colour).max())
    assert colour.max() > 10 and colour.min() < -10
