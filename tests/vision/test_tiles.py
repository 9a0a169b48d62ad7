"""Tiles give onnxruntime's result for the whole picture, in bounded memory and inside the budget."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tensel import vision
from tensel._base.resources import ASSETS
from tensel._gl.device import Device
from tensel.vision._models import tiles
from tests.support.host import Host, snapshot
from tests.support.samples import shared_file
from tests.support.simulated_gpu import SimulatedGpu
from tests.support.tracing import Trace
from tests.vision import reference, toys
from tests.vision.filter_toys import Net, filtered, large_picture, noise, random_filter, whole
from tests.vision.loops import next_result

UPSCALER = ASSETS / "upscale_x2.onnx"


def functional(body, size=("w", "h")):
    graph, x = toys.start(size)
    return graph.compile(body(x)).to_onnx()


def blur(x):
    return F.avg_pool2d(x, 3, 1, 1)


def tile_count(task, size):
    return len(task._filter.tiling(size).tiles)


@pytest.fixture
def small_device(ctx, monkeypatch):
    """A tensor may take 256 KiB."""
    target = tiles.target_for(Device.of(ctx))
    for module in "tensel.vision._models.tiles", "tensel._runtime.worker":
        monkeypatch.setattr(f"{module}.target_for", lambda device: replace(target, buffer_bytes=1 << 18))


@pytest.mark.parametrize(
    ("seed", "backend"),
    [
        *((seed, "cpu") for seed in range(2, 8)),
        *(pytest.param(seed, "cpu", marks=pytest.mark.slow) for seed in range(8, 200)),
        *(pytest.param(seed, "gpu", marks=pytest.mark.slow) for seed in range(200, 220)),
    ],
)
def test_random_networks_give_the_whole_result_in_tiles(ctx, seed, backend):
    model, *geometry = random_filter(seed)
    rng = np.random.default_rng(seed)
    picture, tile = noise(rng.integers(70, 110, 2)), int(rng.integers(12, 30))
    found = filtered(ctx, model, picture, tile=tile, backend=backend)
    np.testing.assert_allclose(found, whole(model, picture, *geometry), atol=1e-4)


def in_windows(x, down=6, across=8):
    """Attention within squares of four pixels, as in SwinIR."""
    rows = F.reshape(F.pixel_unshuffle(x, 4), (3, 16, -1))
    rows = F.permute(rows, (2, 1, 0))
    scores = F.matmul(rows, F.transpose(rows, 1, 2)) + np.eye(16, dtype=np.float32)
    mixed = F.permute(F.matmul(F.softmax(scores, 2), rows), (2, 1, 0))
    return blur(F.pixel_shuffle(F.reshape(mixed, (1, 48, down, across)), 4))


@pytest.mark.parametrize(
    "body",
    [
        lambda x: F.permute(
            F.matmul(F.permute(blur(x), (0, 2, 3, 1)), np.full((3, 3), 0.3, "f")), (0, 3, 1, 2)
        ),
        lambda x: F.interpolate(blur(x[:, :, ::2, ::2]) + x[:, :, 1::2, 1::2], scale_factor=2),
        lambda x: F.interpolate(
            F.interpolate(x, scale_factor=0.5, mode="bicubic", antialias=True), scale_factor=2
        ),
        lambda x: F.take(np.linspace(0, 1, 9, dtype="f") ** 2, F.int(F.floor(8 * F.max_pool2d(x, 3, 1, 1)))),
        lambda x: blur(F.flip(x, [1])),
    ],
)
def test_other_local_layers_run_in_tiles(ctx, body):
    model, picture = functional(body), noise((44, 38))
    found = filtered(ctx, model, picture, tile=10, backend="cpu")
    np.testing.assert_allclose(found, whole(model, picture), atol=1e-5)


@pytest.mark.parametrize("size", [(70, 50), (32, 24), (20, 61)])
def test_a_network_of_one_size_takes_any_picture_in_tiles(ctx, size):
    picture = noise(size)
    padded = np.pad(picture, [(0, max(24 - size[1], 0)), (0, max(32 - size[0], 0)), (0, 0)], "edge")
    padded = np.pad(padded, [(0, -padded.shape[0] % 4), (0, -padded.shape[1] % 4), (0, 0)], "edge")
    rows, columns = padded.shape[:2]

    def at_that_size(x):
        return in_windows(x, rows // 4, columns // 4)

    expected = whole(functional(at_that_size, (columns, rows)), padded)[: size[1], : size[0]]
    found = filtered(ctx, functional(in_windows, (32, 24)), picture, backend="cpu")
    np.testing.assert_allclose(found, expected, atol=1e-5)


WHOLE = {
    "ReduceMean.*looks at the whole": lambda x: x - F.reduce_mean(x, (2, 3), keepdim=True),
    "ReduceMax.*looks at the whole": lambda x: x - F.reduce_max(x, 3, keepdim=True),
    "CumSum.*looks at the whole": lambda x: F.cumsum(x, 2),
    "Pad.*looks at the whole": lambda x: F.avg_pool2d(F.pad(x, [1, 1, 1, 1], "circular"), 3, 1),
    "Glsl.*looks at the whole": lambda x: F.glsl("return src(i);", shape=x.shape, src=x),
    "moves pixels": lambda x: F.flip(x, [3]),
    "Transpose.*moves pixels": lambda x: F.transpose(x, 2, 3),
    "Resize.*depends on the picture's size": lambda x: F.interpolate(
        x, scale_factor=2, mode="bilinear", align_corners=True
    ),
    "Mul.*each place": lambda x: x * np.linspace(0, 1, 32, dtype=np.float32),
    "nearly all": lambda x: F.reshape(F.reshape(F.avg_pool2d(x, 31, 1, 15), (3, 1024)), (1, 3, 32, 32)),
}


@pytest.mark.parametrize(("reason", "body"), WHOLE.items(), ids=range(len(WHOLE)))
def test_a_network_that_is_not_local_is_refused_with_the_remedy(ctx, reason, body):
    with pytest.raises(ts.InputError, match=f"cannot run in tiles.*{reason}.*`tile`.*`size="):
        vision.ImageFilter(ctx, ts.load(functional(body, (32, 32)), allow_glsl=True), tile=16)


@pytest.mark.parametrize("has_size_of_its_own", [True, False])
def test_a_network_that_computes_with_the_pictures_size_is_refused(ctx, has_size_of_its_own):
    net = Net()
    if has_size_of_its_own:
        y = net.resize_like(net.node("Resize", net.input, "", "", net.constant([1, 3, 64, 64])), net.input)
    else:
        y = net.node("Div", net.input, net.node("Cast", net.node("Shape", net.input, start=3), to=1))
    with pytest.raises(ts.InputError, match="picture's size"):
        vision.ImageFilter(ctx, ts.load(net.finish(y)), tile=16)


def test_a_network_of_one_size_that_is_not_local_still_gives_the_pictures_shape(ctx):
    model = functional(lambda x: x * np.linspace(0, 1, 32, dtype=np.float32), (32, 32))
    found = filtered(ctx, model, np.full((20, 64, 3), 255, np.uint8), backend="cpu")
    ramp = cv2.resize(np.linspace(0, 1, 32)[None], (64, 20))
    np.testing.assert_allclose(found, np.dstack([ramp] * 3), atol=1e-5)


def test_auto_tiles_only_what_does_not_fit(ctx, small_device):
    with vision.ImageFilter(ctx) as task:
        for size, is_tiled in ((64, 60), False), ((150, 70), True):
            found = ts.image_from_texture(task(ts.texture_from_image(ctx, noise(size))).texture)[..., :3]
            expected = 255 * whole(UPSCALER, noise(size), 1, 2).clip(0, 1)
            np.testing.assert_allclose(found, expected, atol=0.51)
            assert (tile_count(task, size) > 1) == is_tiled


@pytest.mark.parametrize(
    ("body", "tile", "remedy"),
    [
        (next(iter(WHOLE.values())), "auto", "cannot run in tiles: its ReduceMean.*smaller `size="),
        (blur, None, "in tiles with `tile`"),
        (blur, 180, "smaller `tile`"),
    ],
)
def test_what_does_not_fit_names_the_option(ctx, small_device, body, tile, remedy):
    picture = ts.texture_from_image(ctx, noise((200, 200)))
    with vision.ImageFilter(ctx, ts.load(functional(body)), tile=tile) as task:
        for call in task, task.prepare:
            with pytest.raises(ts.DeviceError, match=remedy):
                call(picture)
        assert task(ts.texture_from_image(ctx, noise((8, 8)))).texture.size == (8, 8)


@pytest.mark.parametrize(
    "options",
    [
        {"size": (40, 30)},
        {"transform": ts.TextureTransform(mirror=True, origin="bottom-left")},
        {"size": (48, 48), "transform": ts.TextureTransform(fit="letterbox", pad_color=0.5)},
        {"size": (30, 40), "transform": ts.TextureTransform(fit="crop")},
        {"transform": ts.TextureTransform(region=ts.Region(0.4, 0.5, 0.5, 0.7, 0.3))},
    ],
)
def test_tiles_show_no_seam_under_any_transform(ctx, options):
    model, picture = functional(blur), noise((61, 27))
    tiled, at_once = (
        filtered(ctx, model, picture, tile=tile, backend="cpu", **options) for tile in (7, None)
    )
    assert at_once.std() > 0.05
    np.testing.assert_allclose(tiled, at_once, atol=1e-4)


def test_tiles_show_the_frame_that_they_began_on_and_never_a_part(ctx):
    first, second = noise((40, 30)), noise((40, 30), seed=1)
    picture = ts.texture_from_image(ctx, first)
    with vision.ImageFilter(ctx, toys.negative(), tile=16) as task:
        texture = task(picture).texture
        ts.texture_from_image(ctx, second, out=picture)
        assert not task.update(picture, 1e-6) and not task.update(picture, 1e-6)
        picture.write(bytes(first.size))
        calls = 0
        while not task.update(picture, 1e-6):
            np.testing.assert_array_equal(ts.image_from_texture(texture)[..., :3], 255 - first)
            calls += 1
        assert calls > tile_count(task, (40, 30)) == 6 and task.result.texture is texture
        np.testing.assert_array_equal(ts.image_from_texture(texture)[..., :3], 255 - second)


def test_after_prepare_tiles_make_nothing_and_leave_the_hosts_state(ctx, monkeypatch):
    picture, trace = ts.texture_from_image(ctx, noise((40, 30), 4)), Trace(ctx, monkeypatch)
    with vision.ImageFilter(ctx, toys.negative(), tile=12, alpha=True).prepare((40, 30)) as task, Host(ctx):
        state = snapshot(ctx)
        trace.calls.clear()
        next_result(task, picture)
        assert not (set(trace.created()) - {"FenceSync"} or trace.allocations() or trace.waits())
        assert snapshot(ctx) == state


def test_tiles_keep_to_the_budget(ctx, trace):
    gpu = SimulatedGpu(trace, rate=1e-11, pixel=1e-9)
    picture, spent, frames = ctx.texture((1280, 720), 4), [], set()
    with vision.ImageFilter(ctx, tile=256).prepare(picture) as task:
        while len(frames) < 3:
            spent.append(gpu.frame_ms(task.update, picture, 4))
            frames |= {task.result.frame} if task.result else set()
    assert len(spent) > 60 and np.mean(spent) > 2 and np.percentile(spent, 95) < 4.4


def working_bytes(task):
    return task._filter.worker.memory_bytes + sum(tensor.buffer.size for tensor in task._filter.tensors)


def test_ten_times_the_pixels_take_no_more_working_memory(ctx):
    memory = []
    for size in (130, 100), (412, 316):
        with vision.ImageFilter(ctx, tile=64) as task:
            task(ctx.texture(size, 4))
            memory.append(working_bytes(task))
    assert memory[1] <= 1.2 * memory[0]


@pytest.mark.slow
@pytest.mark.parametrize("size", [(2560, 1440), (3840, 2160)])
def test_the_upscaler_takes_large_pictures(ctx, size):
    picture = large_picture(size)
    with vision.ImageFilter(ctx) as task:
        found = ts.image_from_texture(task(ts.texture_from_image(ctx, picture)).texture)[..., :3]
        print(f"{size}: {tile_count(task, size)} tiles, {working_bytes(task) / 2**20:.1f} MiB")
        assert working_bytes(task) < 64 << 20
    expected = whole(UPSCALER, picture, 1, 2)
    assert abs(found - 255 * expected.clip(0, 1)).max() <= 1


@pytest.mark.slow
def test_a_luma_upscaler_of_a_fixed_size_takes_1080p(ctx):
    picture, file = large_picture((1920, 1080)), "super_resolution_x3.onnx"
    with vision.ImageFilter(ctx, shared_file(f"models/{file}")) as task:
        found = ts.image_from_texture(task(ts.texture_from_image(ctx, picture)).texture)[..., :3]
        print(f"1080p: {tile_count(task, (1920, 1080))} tiles, {working_bytes(task) / 2**20:.1f} MiB")
    assert abs(found - reference.filtered(file, picture)).max() <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", ["models/super_resolution_x3.onnx", "task-models/realesr_animevideov3_x4.onnx"]
)
def test_real_upscalers_give_the_same_in_tiles(ctx, file):
    picture = large_picture((123, 77))
    tiled, at_once = (filtered(ctx, shared_file(file), picture, tile=tile, dtype="f1") for tile in (40, None))
    assert abs(tiled.astype(int) - at_once).max() <= 1


@pytest.mark.slow
def test_a_real_network_of_one_size_takes_a_larger_picture(ctx):
    file, picture = shared_file("task-models/tbefn_180x320.onnx"), large_picture((400, 220)) // 4
    found = filtered(ctx, file, picture)
    expected = reference.network("task-models/tbefn_180x320.onnx")(
        picture[:180, :320].transpose(2, 0, 1)[None] / 255
    )
    assert found.shape == picture.shape
    np.testing.assert_allclose(found[:40, :120], expected[0][0, :40, :120], atol=1 / 255)


def test_a_style_network_is_refused(ctx):
    with pytest.raises(ts.InputError, match="InstanceNormalization node"):
        vision.ImageFilter(ctx, shared_file("models/style_mosaic.onnx"), tile=256)
