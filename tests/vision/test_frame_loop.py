"""What all tasks share: frames, budgets, tracking, smoothing and resources."""

import gc
import time
from dataclasses import replace

import cv2
import moderngl
import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tensel._gl.device import Device
from tensel._gl.sync import Fence
from tensel._runtime.budget.allowance import Allowance
from tensel.vision._stages.smoothing import Smoother
from tests.support.host import Host, live_objects, snapshot
from tests.support.simulated_gpu import SimulatedGpu
from tests.support.tracing import Trace
from tests.vision import toys
from tests.vision.loops import (
    PATCH,
    TASKS,
    every_task,
    every_unmoved_task,
    finished,
    next_result,
    shown,
    values,
)


@every_task
def test_small_steps_in_a_hostile_host_give_the_blocking_result(ctx, make):
    picture = shown(ctx, PATCH)
    with make(ctx) as task:
        expected = values(task(picture))
    assert expected
    with Host(ctx):
        state = snapshot(ctx)
        task = make(ctx)
        assert (task.result, task.busy) == (None, False)
        assert not task.update(picture, 1e-6)
        assert task.busy
        result = next_result(task, picture, 1e-6)
        assert snapshot(ctx) == state
    assert (values(result), result.frame, result.picture_size) == (expected, 0, (64, 64))
    age = result.age
    task.update(picture, 1e-6)
    assert result.age == age + 1 > 1
    task.release()


@every_task
def test_after_prepare_nothing_is_made_and_nothing_waits(ctx, make, monkeypatch):
    pictures = shown(ctx, PATCH), shown(ctx), shown(ctx, PATCH, (48, 8, 52, 12))
    trace = Trace(ctx, monkeypatch)
    with make(ctx).prepare(pictures[1]) as task:
        assert task.result is None
        wait = Fence.wait
        monkeypatch.setattr(
            Fence, "wait", lambda fence: None if fence.poll() else trace.calls.append(("Finish", ()))
        )
        trace.calls.clear()
        for picture in pictures * 3:
            next_result(task, picture)
        monkeypatch.setattr(Fence, "wait", wait)
        assert not (set(trace.created()) - {"FenceSync"} or trace.allocations() or trace.waits())


@every_task
def test_released_and_dropped_tasks_leave_no_objects(ctx, make):
    picture = shown(ctx, PATCH)

    def count_after(release):
        task = make(ctx)
        next_result(task, picture)
        task.update(picture, 1e-6)
        if release:
            task.release()
            task.release()
            with pytest.raises(ts.InputError, match="released"):
                task.update(picture, 1)
        del task
        gc.collect()
        make(ctx).release()
        return live_objects(ctx)

    assert count_after(True) == count_after(False) == count_after(True)


def test_a_mask_outlives_its_dropped_task(ctx):
    mask = vision.PersonSegmenter(ctx, toys.selfie())(shown(ctx, PATCH)).mask
    gc.collect()
    assert ts.image_from_texture(mask).sum() == 4 * 255


def test_a_camera_frame_is_inferred_once(ctx, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (64, 64))
    for x in (0, 16, 32):
        writer.write(toys.scene((64, 64), (x, 16, x + 16, 32))[..., ::-1].copy())
    writer.release()
    with ts.Camera(ctx, tmp_path / "clip.avi", stepped=True) as camera, TASKS["detector"](ctx) as task:
        for frame in range(3):
            camera.step()
            result = next_result(task, camera)
            assert (result.frame, result.age) == (frame, 0)
            assert 16 * frame < result[0].center[0] < 16 * frame + 16
            assert not any(task.update(camera, 50) or task.busy for _ in range(5))


def test_a_result_that_has_not_arrived_is_not_waited_for(ctx, monkeypatch):
    picture = shown(ctx, PATCH)
    with TASKS["detector"](ctx) as task:
        with monkeypatch.context() as patch:
            patch.setattr(Fence, "poll", lambda fence: False)
            assert not any(task.update(picture, 1000) for _ in range(20))
        assert next_result(task, picture, 1e-6).frame == 0


def test_a_piece_that_would_overrun_waits_for_the_next_call(ctx, trace):
    gpu = SimulatedGpu(trace, rate=0, lag=0)

    class Pieces(vision.Task):
        def _run(self):
            yield "take"
            _, stamp = self._take()
            for name, cost in (("a", 0.003), ("b", 0.002), ("c", 0.001), ("d", 0.003)):
                yield name
                gpu.host_seconds += cost
            return vision.Result(stamp)

    task, picture, spent = Pieces(ctx), shown(ctx), []
    next_result(task, picture, 4)
    for _ in range(12):
        before = gpu.host_seconds
        task.update(picture, 4)
        spent.append(gpu.host_seconds - before)
    assert 0.0029 < min(spent) <= max(spent) < 0.0041


def test_networks_share_a_call_on_a_gpu_that_runs_behind(ctx, monkeypatch):
    device, picture = Device.of(ctx), shown(ctx, PATCH, (48, 8, 52, 12))
    monkeypatch.setattr(device, "profile", replace(device.profile, is_synchronous=False))
    monkeypatch.setitem(device._services, Allowance, Allowance(device))
    poll = Fence.poll  # llvmpipe signals on another thread, and a late readback would end the call
    monkeypatch.setattr(Fence, "poll", lambda fence, nanoseconds=0: poll(fence, 10**10))
    with TASKS["landmarks"](ctx).prepare(picture) as task:
        assert task.update(picture, 10_000) and len(task.result) == 2


@every_unmoved_task
@pytest.mark.parametrize("kind", ["plain", "grey", "compressed", "compressed srgb", "multisampled"])
def test_a_spread_conversion_gives_the_result_of_the_frame_that_it_began_on(ctx, make, kind):
    pixels = toys.scene((64, 64), PATCH)
    picture = ts.texture_from_image(ctx, pixels[..., 0] if kind == "grey" else pixels)
    if kind.startswith("compressed"):
        if "GL_EXT_texture_compression_s3tc" not in ctx.extensions:
            pytest.skip("needs S3TC")
        picture = ctx.texture(
            (64, 64), 3, picture.read(), internal_format=0x8C4C if "srgb" in kind else 0x83F0
        )
    elif kind == "multisampled":
        picture = ctx.framebuffer(ctx.renderbuffer((64, 64), samples=4))
        vision.Overlay(ctx, picture).picture(shown(ctx, PATCH))
    with make(ctx) as task:
        expected = values(task(picture))
        task.reset()
        task._conversions.always_spreads = True
        assert not task.update(picture, 1e-6)
        if isinstance(picture, moderngl.Framebuffer):
            picture.clear()
        else:
            picture.write(bytes(len(picture.read())))
        assert values(next_result(task, picture, 1e-6)) == expected


def test_a_result_is_never_half_drawn(ctx):
    pictures = [ts.texture_from_image(ctx, np.full((64, 64, 3), level, np.uint8)) for level in (55, 155)]
    with TASKS["filter"](ctx) as task:
        texture = task(pictures[0]).texture
        task._conversions.always_spreads = True
        while not task.update(pictures[1], 1e-6):
            assert (ts.image_from_texture(texture)[..., :3] == 200).all()
        assert task.result.texture is texture and (ts.image_from_texture(texture)[..., :3] == 100).all()


def test_tracking_skips_the_detector_until_it_is_needed(ctx, monkeypatch):
    first, both = shown(ctx, PATCH), shown(ctx, PATCH, (48, 8, 52, 12))
    with TASKS["landmarks"](ctx) as task:
        (face,) = task(first)
        assert face.center == pytest.approx((26, 26), abs=0.05)
        assert [len(task(both, follow=True)) for _ in range(6)] == [1, 1, 1, 1, 2, 2]
        assert [item.id for item in task.result] == [face.id, face.id + 1]
        monkeypatch.setattr(task._tracker.detector, "detect", None)
        assert all(len(task(both, follow=True)) == 2 for _ in range(6))
        assert [item.id for item in task(first, follow=True)] == [face.id]


@pytest.mark.parametrize("kind", ["srgb", "float", "multisampled"])
def test_landmarks_take_any_kind_of_picture(ctx, kind):
    picture = toys.scene((64, 64), PATCH)
    if kind == "multisampled":
        source = ctx.framebuffer(ctx.renderbuffer((64, 64), samples=4))
        vision.Overlay(ctx, source).picture(shown(ctx, PATCH))
    elif kind == "float":
        source = ts.texture_from_image(ctx, picture / np.float32(255))
    else:
        source = ts.texture_from_image(ctx, picture, out=ctx.texture((64, 64), 4, internal_format=0x8C43))
    with TASKS["landmarks"](ctx) as task:
        assert task(source)[0].center == pytest.approx((26, 26), abs=0.05)
        np.testing.assert_array_equal(
            np.rint(
                ts.image_from_texture(task._conversions._kept.texture)[..., :3]
                * (255 if kind == "float" else 1)
            ),
            picture,
        )


def test_smoothing_calms_jitter():
    random, smoother, noisy, calm = np.random.default_rng(0), Smoother(0.8), [], []
    for _ in range(200):
        x = random.normal(100, 1)
        item = vision.Detection((x, 0, x + 80, 80), 1, 0, "", np.array([[x + 40, 40]]))
        earlier = finished(smoother.steady([item]))
        noisy.append(item.points[0, 0])
        calm.append(earlier[0].points[0, 0])
    assert np.std(calm) < 0.45 * np.std(noisy)
    assert np.mean(calm) == pytest.approx(140, abs=0.2)


def test_smoothing_follows_jumps(ctx):
    def at(x):
        return ts.texture_from_image(ctx, toys.scene((64, 64), (x, 24, x + 4, 28)))

    with vision.FaceDetector(ctx, toys.blaze(), smoothing=0.9) as task:
        task(at(24))
        assert 26 < task(at(28), follow=True)[0].center[0] < 29.9
        assert task(at(48), follow=True)[0].center[0] == 50
        assert task(at(44))[0].center[0] == 46


def test_mask_smoothing_calms_jitter_and_follows_jumps(ctx):
    def level(red, follow=True):
        picture = ts.texture_from_image(ctx, np.full((32, 32, 3), (red, 0, 0), np.uint8))
        return int(ts.image_from_texture(task(picture, follow=follow).mask)[5, 5])

    with vision.PersonSegmenter(ctx, toys.selfie(), smoothing=0.5) as task:
        assert level(100) == 100
        assert level(120) == round(120 - 20 * 0.5 * (1 - 20 / 255))
        assert (level(0, follow=False), level(255)) == (0, 255)


def test_a_bad_call_loses_nothing(ctx):
    picture = shown(ctx, PATCH)
    with TASKS["detector"](ctx) as task:
        result = task(picture)
        for arguments, words in (
            (("photo.png", 4), "texture_from_image"),
            ((np.zeros((3, 8, 8)), 4), "1 to 4 channels"),
            ((picture, 0), "budget_ms"),
        ):
            with pytest.raises(ts.InputError, match=words):
                task.update(*arguments)
        with pytest.raises(ts.InputError, match="integers"):
            task.update(ctx.texture((8, 8), 4, dtype="u1"), 4)
        assert task.result is result
        started = time.perf_counter()
        assert values(next_result(task, picture)) == values(result)
        assert 0 < task.result.age_ms <= 1000 * (time.perf_counter() - started) < result.age_ms
