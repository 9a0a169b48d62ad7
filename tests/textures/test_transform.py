"""Each field of TextureTransform, in both directions, against OpenCV and NumPy."""

import dataclasses
import math

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensel as ts
from tests.textures.pictures import decoded, draw, drawn, encoded, noise, read, resized, seen, upload

FILTERS = {"linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST_EXACT, "area": cv2.INTER_AREA}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    ("before", "after"),
    [((37, 23), (16, 9)), ((16, 8), (8, 2)), ((5, 3), (33, 20)), ((1, 1), (4, 3)), ((9, 7), (1, 1))],
)
def test_filters_match_opencv(ctx, name, before, after):
    for channels in (1, 2, 3, 4) if name == "linear" else (4,):
        picture = noise(*before, channels)
        expected = resized(picture, after, FILTERS[name])
        assert_allclose(seen(ctx, upload(ctx, picture), after, channels, filter=name), expected, atol=1e-5)
        assert_allclose(drawn(ctx, picture, after, channels, filter=name), expected, atol=1e-5)


def test_weights_stay_accurate_across_a_wide_picture(ctx):
    picture = noise(7681, 1, 1)
    expected = np.interp((np.arange(3001) + 0.5) * 7681 / 3001 - 0.5, np.arange(7681), picture.ravel())
    assert_allclose(seen(ctx, upload(ctx, picture), (3001, 1), 1).ravel(), expected, atol=2e-6)
    assert_allclose(drawn(ctx, picture, (3001, 1), 1).ravel(), expected, atol=2e-6)


@pytest.mark.parametrize(("size", "tolerance"), [((250, 249), 1e-4), ((1021, 700), 5e-3)])
def test_area_over_a_whole_picture_stays_within_the_drivers_loop_limit(ctx, size, tolerance):
    ramp = np.linspace(0, 1, size[0] * size[1], dtype=np.float32).reshape(size[1], size[0], 1)
    assert_allclose(seen(ctx, upload(ctx, ramp), (1, 1), 1, filter="area"), 0.5, atol=tolerance)


def test_a_same_size_copy_keeps_infinities_and_nan_to_themselves(ctx):
    picture = noise(5, 3, 2)
    picture[1, 1:4, 0] = np.inf, np.nan, -1e30
    assert_array_equal(seen(ctx, upload(ctx, picture), (5, 3), 2), picture)
    assert_array_equal(drawn(ctx, picture, (5, 3), 2), picture)


@pytest.mark.parametrize(
    ("fields", "forward"),
    [
        ({}, lambda p: p),
        ({"swizzle": "bgra"}, lambda p: p[..., [2, 1, 0, 3]]),
        ({"swizzle": "GBAR"}, lambda p: p[..., [1, 2, 3, 0]]),
        ({"origin": "bottom-left"}, lambda p: p[::-1]),
        ({"layout": "nhwc"}, lambda p: p),
        ({"mirror": True}, lambda p: p[:, ::-1]),
        ({"value_range": (0, 255)}, lambda p: p * 255),
        ({"value_range": (1, -1)}, lambda p: 1 - 2 * p),
        ({"mean": 0.5, "std": np.array([1, 2, 4, -8])}, lambda p: (p - 0.5) / [1, 2, 4, -8]),
        ({"value_range": (0, 255), "mean": [104, 117, 123, 0]}, lambda p: p * 255 - [104, 117, 123, 0]),
        ({"color_space": "linear"}, lambda p: np.dstack([encoded(p[..., :3]), p[..., 3]])),
        ({"region": ts.Region(0.5, 0.5, 1, 1, math.pi)}, lambda p: p[::-1, ::-1]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_field_does_what_numpy_does_and_is_undone(ctx, fields, forward):
    picture = noise(13, 7, 4)
    expected = forward(picture.astype(np.float64))
    values = seen(ctx, upload(ctx, picture), (13, 7), 4, **fields)
    assert_allclose(values, expected, atol=1e-6 * np.abs(expected).max())
    assert_allclose(drawn(ctx, expected.astype(np.float32), (13, 7), 4, **fields), picture, atol=5e-6)


@pytest.mark.parametrize("size", [(60, 20), (20, 60)])
def test_letterbox_pads_with_the_colour_and_its_bars_never_come_back(ctx, size):
    picture = noise(*size, 3)
    inner = tuple(side * 24 // 60 for side in size)
    bars = [(24 - side) // 2 for side in (inner[1], inner[1], inner[0], inner[0])]
    small = resized(picture, inner)
    padded = cv2.copyMakeBorder(small, *bars, cv2.BORDER_CONSTANT, value=(1, 0.5, 0))
    fields = {"fit": "letterbox", "pad_color": (1, 0.5, 0), "swizzle": "bgr", "value_range": (-1, 1)}
    values = seen(ctx, upload(ctx, picture), (24, 24), 3, **fields)
    assert_allclose(values, padded[..., ::-1] * 2 - 1, atol=1e-5)
    assert_allclose(drawn(ctx, values, size, 3, **fields), resized(small, size), atol=1e-5)


def test_a_letterbox_thinner_than_a_pixel_still_shows_one_row(ctx):
    values = seen(ctx, upload(ctx, np.ones((1, 100, 1), np.float32)), (4, 4), 1, fit="letterbox")
    assert_allclose(sorted(values.sum(axis=(1, 2))), [0, 0, 0, 4], atol=1e-5)


def test_crop_cuts_the_middle_and_goes_back_there_only(ctx):
    picture = noise(50, 20, 3)
    values = seen(ctx, upload(ctx, picture), (8, 8), 3, fit="crop")
    assert_allclose(values, resized(picture[:, 15:35], (8, 8)), atol=1e-5)
    expected = np.full_like(picture, 0.25)
    expected[:, 15:35] = resized(values, (20, 20))
    assert_allclose(drawn(ctx, values, (50, 20), 3, fit="crop"), expected, atol=1e-5)


def test_a_region_turns_clockwise_in_pixels_not_fractions(ctx):
    picture = noise(40, 20, 1)
    region = ts.Region(0.25, 0.5, 6 / 40, 10 / 20, math.pi / 2)
    values = seen(ctx, upload(ctx, picture), (6, 10), 1, region=region)
    # The box's top edge now faces right, so its content arrives turned the other way.
    assert_allclose(values, np.rot90(picture[7:13, 5:15]), atol=1e-6)
    expected = np.full_like(picture, 0.25)
    expected[7:13, 5:15] = picture[7:13, 5:15]
    assert_allclose(drawn(ctx, values, (40, 20), 1, region=region), expected, atol=1e-6)


def test_a_region_outside_the_target_draws_nothing(ctx):
    assert_array_equal(drawn(ctx, noise(4, 4, 1), (8, 8), 1, region=ts.Region(3, -2, 0.5, 0.5)), 0.25)


def random_fields(rng, channels):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    region = ts.Region(*rng.uniform(0.1, 0.9, 2), *rng.uniform(0.2, 1.2, 2), pick(0, rng.uniform(-4, 4)))
    return {
        "swizzle": "".join(rng.permutation(list("rgba")))[:channels],
        "origin": pick("top-left", "bottom-left"),
        "layout": pick("nchw", "nhwc"),
        "filter": pick("linear", "nearest"),
        "value_range": pick((0, 1), (-1, 1), (0, 255)),
        "mean": pick(None, rng.random(channels)),
        "std": pick(None, rng.uniform(0.2, 2, channels)),
        "fit": pick("stretch", "letterbox", "crop"),
        "pad_color": rng.random(4),
        "region": pick(None, region),
        "mirror": pick(False, True),
        "color_space": pick("stored", "linear"),
    }


def reference_geometry(fields, picture_size, tensor_size):
    """The matrix from tensor to picture, as a product of its steps, and the box's size in the tensor."""

    def move(x, y):
        return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])

    region = fields["region"] or ts.Region(0.5, 0.5, 1, 1)
    box = np.multiply((region.width, region.height), picture_size)
    zoom = tensor_size / box
    zoom[:] = {"stretch": zoom, "letterbox": zoom.min(), "crop": zoom.max()}[fields["fit"]]
    flips = [-1 if fields["mirror"] else 1, -1 if fields["origin"] == "bottom-left" else 1]
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), -math.degrees(region.angle), 1), [0, 0, 1]])
    centre = np.multiply((region.cx, region.cy), picture_size)
    matrix = move(*centre) @ turn @ np.diag([*flips / zoom, 1]) @ move(*np.divide(tensor_size, -2))
    return matrix, np.minimum(box * zoom, tensor_size)


def centres(size):
    return np.dstack(np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5))


def mapped(matrix, points):
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def sampled(picture, points, name):
    def at(x, y):
        return picture[
            y.clip(0, picture.shape[0] - 1).astype(int), x.clip(0, picture.shape[1] - 1).astype(int)
        ]

    if name == "nearest":
        return at(*np.floor(points + 1e-5).transpose(2, 0, 1))
    (x, y), (u, v) = (part.transpose(2, 0, 1) for part in np.divmod(points - 0.5, 1))
    u, v = u[..., None], v[..., None]
    return (1 - v) * ((1 - u) * at(x, y) + u * at(x + 1, y)) + v * (
        (1 - u) * at(x, y + 1) + u * at(x + 1, y + 1)
    )


def within(points, tensor_size, content):
    offsets = points - np.divide(tensor_size, 2) + 1e-7
    return ((offsets >= -content / 2) & (offsets < content / 2)).all(axis=2)


@pytest.mark.parametrize("seed", range(80))
def test_random_combinations_match_numpy_both_ways(ctx, seed):
    rng = np.random.default_rng(seed)
    channels = int(rng.choice([1, 3, 4]))
    picture_size, tensor_size = (tuple(rng.integers(12, 50, 2).tolist()) for _ in range(2))
    fields = random_fields(rng, channels)
    picture = noise(*picture_size, 4, seed=seed)
    matrix, content = reference_geometry(fields, picture_size, tensor_size)
    order = ["rgba".index(letter) for letter in fields["swizzle"]]
    is_gamma = (np.array(order) < 3) & (fields["color_space"] == "linear")
    black, white = fields["value_range"]
    mean, std = (
        default if fields[name] is None else fields[name] for name, default in (("mean", 0), ("std", 1))
    )

    points = mapped(matrix, centres(tensor_size))
    sources = ts.TextureTransform(**fields).to_source(centres(tensor_size), picture_size, tensor_size)
    assert_allclose(sources, points, atol=1e-9)

    colors = sampled(picture, points, fields["filter"])[..., order]
    colors = np.where(is_gamma, encoded(colors), colors)
    inside = within(centres(tensor_size), tensor_size, content)
    colors[~inside] = fields["pad_color"][order]
    expected = (black + colors * (white - black) - mean) / std
    values = seen(ctx, upload(ctx, picture), tensor_size, channels, **fields)
    assert_allclose(values, expected, atol=1e-5 * np.abs(expected).max())

    rows, columns = np.nonzero(inside)
    points = mapped(np.linalg.inv(matrix), centres(picture_size))
    without_bars = colors[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    back = sampled(without_bars, points - (columns.min(), rows.min()), fields["filter"])
    expected = np.zeros_like(picture) + np.array([0, 0, 0, 1])
    expected[..., order] = np.where(is_gamma, decoded(back), back)
    expected[~within(points, tensor_size, content)] = 0.25
    assert_allclose(drawn(ctx, values, picture_size, 4, **fields), expected, atol=3e-5)


def test_only_the_batch_item_is_touched(ctx):
    picture = noise(5, 3, 3)
    for layout, shape, axes in (("nchw", (3, 3, 3, 5), (2, 0, 1)), ("nhwc", (3, 3, 5, 3), (0, 1, 2))):
        transform, expected = ts.TextureTransform(layout=layout), np.full(shape, 7, np.float32)
        tensor, target = ts.Tensor.from_numpy(ctx, expected), upload(ctx, 0 * picture)
        ts.to_tensor(upload(ctx, picture), tensor, transform, batch=1)
        expected[1] = picture.transpose(axes)
        assert_array_equal(tensor.numpy(), expected)
        ts.to_texture(tensor, target, transform, batch=1)
        assert_array_equal(read(target), picture)


@pytest.mark.parametrize(
    ("stored", "channels", "swizzle", "order"),
    [(4, 1, "rgba", [0]), (4, 2, "ab", [3, 2]), (1, 3, "rrr", [0, 0, 0]), (2, 2, "bra", [1, 0])],
)
def test_channel_rules_into_a_tensor(ctx, stored, channels, swizzle, order):
    picture = noise(3, 2, stored)
    fields = {"swizzle": swizzle, "broadcast": True, "color_mask": (9, 9, 9, 9)}  # these two are ignored
    assert_array_equal(seen(ctx, upload(ctx, picture), (3, 2), channels, **fields), picture[..., order])


@pytest.mark.parametrize(
    ("values", "fields", "expected"),
    [
        ([2], {}, [2, 0, 0, 1]),
        ([2, 3], {}, [2, 3, 0, 1]),
        ([2, 3, 4], {}, [2, 3, 4, 1]),
        ([2, 3, 4, 5, 6], {}, [2, 3, 4, 5]),
        ([2, 3, 4], {"swizzle": "bgr"}, [4]),
        ([2], {"swizzle": "a"}, [2]),
        ([2, 3, 4], {"swizzle": "rrr"}, [2, 0, 0, 1]),
        ([2, 3, 4, 5, 6, 7], {"swizzle": "_g___r"}, [7, 3, 0, 1]),
        ([2], {"broadcast": True}, [2, 2, 2, 2]),
        ([2, 3], {"broadcast": True}, [2, 3, 3, 3]),
        ([2, 3, 4], {"broadcast": True}, [2, 3, 4, 4]),
        ([2], {"broadcast": True, "color_mask": (None, None, None, 1)}, [2, 2, 2, 1]),
        ([np.nan, 3], {"color_mask": (0.5, None, 8, None), "value_range": (0, 2)}, [0.5, 1.5, 8, 1]),
        ([0.5], {"broadcast": True, "color_space": "linear"}, [0.214041, 0.214041, 0.214041, 0.5]),
    ],
)
def test_channel_rules_into_a_texture(ctx, values, fields, expected):
    pixel = drawn(ctx, np.array([[values]], np.float32), (1, 1), len(expected), **fields)
    assert_allclose(pixel.ravel(), expected, atol=1e-6)


def test_a_depth_models_output_of_three_axes_is_one_channel(ctx):
    depth = noise(5, 3, 1)
    for layout in ("nchw", "nhwc"):
        target = upload(ctx, 0 * depth)
        tensor = ts.Tensor.from_numpy(ctx, depth[None, ..., 0])
        ts.to_texture(tensor, target, ts.TextureTransform(layout=layout))
        assert_array_equal(read(target), depth)


def test_two_pictures_stack_in_one_tensor(ctx):
    pictures, tensor = [noise(5, 3, 3, seed=seed) for seed in (1, 2)], ts.Tensor(ctx, (1, 3, 5, 6))
    for picture, swizzle in zip(pictures, ("rgb___", "___rgb"), strict=True):
        ts.to_tensor(upload(ctx, picture), tensor, ts.TextureTransform(swizzle=swizzle, layout="nhwc"))
    assert_array_equal(tensor.numpy()[0], np.dstack(pictures))


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("uint8", [0, 0, 0, 2, 2, 255, 255, 0]),
        ("int8", [-128, -2, 0, 2, 2, 127, 127, 0]),
        ("int64", [-(2**31), -2, 0, 2, 2, 300, 2**31 - 128, 0]),
        ("uint32", [0, 0, 0, 2, 2, 300, 2**32 - 256, 0]),
        ("bool", [0, 0, 0, 1, 1, 1, 1, 0]),
    ],
)
def test_integer_tensors_are_rounded_and_saturated(ctx, dtype, expected):
    picture = np.array([-1e20, -1.6, 0.4, 1.5, 2.5, 300, np.inf, np.nan], np.float32).reshape(1, 8, 1)
    values = seen(ctx, upload(ctx, picture), (8, 1), 1, dtype)
    assert values.ravel().tolist() == expected
    assert drawn(ctx, values, (8, 1), 1).ravel().tolist() == expected


@pytest.mark.parametrize(("dtype", "low"), [("uint8", 0), ("int8", -128)])
def test_a_quantised_input_holds_the_very_bytes(ctx, dtype, low):
    ramp = np.arange(256, dtype=np.uint8).reshape(4, 64, 1)
    values = seen(ctx, upload(ctx, ramp), (64, 4), 1, dtype, value_range=(low, low + 255))
    assert_array_equal(values, ramp.astype(int) + low)
    target = upload(ctx, 0 * ramp)
    draw(ctx, values, target, value_range=(low, low + 255))
    assert_array_equal(read(target), ramp)


def test_a_transform_is_an_immutable_value_and_every_field_chains():
    fields = random_fields(np.random.default_rng(0), 3) | {"broadcast": True, "color_mask": [None, 0, 0, 1]}
    assert set(fields) == {field.name for field in dataclasses.fields(ts.TextureTransform)}
    chained = plain = ts.TextureTransform()
    for name, value in fields.items():
        chained = getattr(chained, f"with_{name}")(value)
    assert {chained, plain} == {ts.TextureTransform(**fields), ts.TextureTransform()}
    assert chained != plain
    with pytest.raises(AttributeError):
        plain.mirror = True


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("swizzle", value) for value in ("", "rxb", "rgbar", "__", (2, 1, 0))],
        *[("value_range", value) for value in (255, (1, 1), (0, math.nan), "01", None)],
        *[("pad_color", value) for value in ((114, 114, 114), (0, 0), "black")],
        *[("color_mask", value) for value in ((1, 1), (True, False, False, False))],
        ("origin", "top"),
        ("layout", "chw"),
        ("filter", 0x2601),
        ("fit", None),
        ("color_space", "srgb"),
        ("mean", []),
        ("mean", 10**400),
        ("std", (1, 0, 1)),
        ("region", (0.5, 0.5, 1, 1)),
        ("mirror", "no"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_field_is_named(name, value):
    with pytest.raises(ts.InputError, match=name):
        ts.TextureTransform(**{name: value})
    with pytest.raises(ts.InputError, match=name):
        getattr(ts.TextureTransform(), f"with_{name}")(value)


@pytest.mark.parametrize(
    "values", [(0.5, 0.5, 0, 1), (0.5, 0.5, 1, -1), (math.nan, 0, 1, 1), (0, 0, 1, 1, None)]
)
def test_a_bad_region_is_named(values):
    with pytest.raises(ts.InputError, match="Region"):
        ts.Region(*values)


def test_to_source_keeps_the_shape_of_its_points_and_checks_them():
    transform = ts.TextureTransform()
    assert transform.to_source((1, 2), (20, 40), (2, 4)).tolist() == [10, 20]
    assert transform.to_source([], (20, 40), (2, 4)).shape == (0, 2)
    for points, size, message in [
        ([1, 2, 3], (2, 2), "points"),
        ("ab", (2, 2), "points"),
        ((1, 2), (0, 2), "size"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            transform.to_source(points, (4, 4), size)
