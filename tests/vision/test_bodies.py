"""PoseLandmarks, on toy models whose answers are known."""

import gc
import itertools

import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tensel import vision
from tensel._gl.sync import Fence
from tensel.vision._core import topology
from tests.support.host import Host, live_objects, snapshot
from tests.support.tracing import Trace
from tests.vision import reference_bodies, toy_bodies, toy_detectors, toys
from tests.vision.loops import PATCH, next_result, shown
from tests.vision.toy_bodies import COCO, POINTS

OTHER = (48, 8, 52, 12)
both_backends = pytest.mark.parametrize("backend", ["gpu", "cpu"])


def blazepose(ctx, model=None, top=(0, -6.4), **options):
    return vision.PoseLandmarks(
        ctx, model or toy_bodies.blazepose(), detector=toy_bodies.detector(top), **options
    )


TASKS = {
    "BlazePose": lambda ctx: blazepose(ctx, masks=True, max_results=2, smoothing=0.5),
    "MoveNet": lambda ctx: vision.PoseLandmarks(ctx, toy_bodies.movenet(), family="MoveNet", smoothing=0.5),
    "YOLO": lambda ctx: vision.PoseLandmarks(ctx, toy_bodies.yolo(), smoothing=0.5),
}
every_kind = pytest.mark.parametrize("make", TASKS.values(), ids=TASKS)


def mask_of(body):
    return ts.image_from_texture(body.mask).squeeze()


def patch_of(mask):
    rows, columns = np.nonzero(mask > 127)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@both_backends
@pytest.mark.parametrize("angle", [0, 0.7, -2])
def test_points_come_back_from_the_turned_crop(ctx, angle, backend):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    with blazepose(ctx, top=(0, -6.4) @ turn, backend=backend, masks=True) as task:
        (body,) = task(shown(ctx, PATCH))
        mask = mask_of(body)
    assert (task.family, body.label, body.angle) == ("BlazePose", "person", pytest.approx(angle, abs=1e-4))
    np.testing.assert_allclose(body.points, 26 + (POINTS[:, :2] - 16) / 2 @ turn, atol=1e-3)
    np.testing.assert_allclose(body.depth, POINTS[:, 2] / 2, atol=1e-4)
    np.testing.assert_allclose(
        body.world, np.c_[toy_bodies.WORLD[:, :2] @ turn, toy_bodies.WORLD[:, 2]], atol=1e-5
    )
    np.testing.assert_allclose(body.visibility, 1 / (1 + np.exp(-toy_bodies.VISIBILITY)), atol=1e-5)
    assert (mask.shape, patch_of(mask)) == ((64, 64), PATCH)


@pytest.mark.parametrize(
    ("seed", "layout", "backend"), [(0, "nhwc", "gpu"), (1, "nchw", "gpu"), (2, "nhwc", "cpu")]
)
def test_heat_maps_refine_points_also_at_and_past_the_edge(ctx, seed, layout, backend):
    random = np.random.default_rng(seed)
    heat = random.normal(-4.5, 2, (1, 39, 16, 16)).astype(np.float32)
    points = np.c_[random.uniform(-4, 36, (33, 2)), np.zeros(33)]
    points[:3, :2], heat[0, :3, :2, :2] = [(-1.5, 1), (-2.5, 1), (1e9, -1e9)], 3
    expected = reference_bodies.refined(points[:, :2], heat[0], 32)
    assert 5 < (expected != points[:, :2]).any(axis=1).sum() < 28
    with blazepose(ctx, toy_bodies.blazepose(heat, points, layout=layout), backend=backend) as task:
        np.testing.assert_allclose(task(shown(ctx, PATCH))[0].points, 18 + expected / 2, atol=1e-3, rtol=1e-6)


@both_backends
def test_points_that_are_not_finite_give_no_body(ctx, backend):
    with blazepose(ctx, toy_bodies.blazepose(points=POINTS * np.nan), backend=backend, masks=True) as task:
        assert task(shown(ctx, PATCH)) == []


def test_the_guides_place_the_next_crop_without_the_detector(ctx, monkeypatch):
    with blazepose(ctx, toy_bodies.blazepose(shift=8)) as task:
        (first,) = task(shown(ctx, PATCH))
        monkeypatch.setattr(task._finder.detector, "detect", None)
        (second,) = task(shown(ctx, (28, 24, 32, 28)), follow=True)
    np.testing.assert_allclose(second.points, first.points + np.array([4, 0]), atol=1e-3)
    assert (second.id, second.mask) == (first.id, None)


def test_a_newcomer_is_found_beside_a_tracked_body_and_none_twice(ctx):
    with blazepose(ctx, max_results=3) as task:
        (first,) = task(shown(ctx, PATCH))
        # The two crops overlap by more than a half.
        picture = shown(ctx, (24, 24, 32, 28))
        counts = [len(task(picture, follow=True)) for _ in range(11)]
        assert counts == [1] * 4 + [2] * 7
        assert [body.id for body in task.result] == [first.id, first.id + 1]


def test_each_mask_has_its_own_body_and_nothing_of_earlier_ones(ctx):
    textures = set()
    with blazepose(ctx, masks=True, max_results=2) as task:
        for patches in [PATCH, OTHER], [OTHER], [(0, 60, 4, 64), PATCH], [PATCH], [OTHER, PATCH]:
            bodies = sorted(task(shown(ctx, *patches)), key=lambda body: body.center)
            assert [patch_of(mask_of(body)) for body in bodies] == sorted(patches)
            textures |= {body.mask for body in bodies}
    assert len(textures) <= 4


def test_a_mask_is_black_outside_its_crop(ctx):
    picture = shown(ctx, PATCH)
    with blazepose(ctx, masks=True) as task:
        task(picture)
        mask = mask_of(task(shown(ctx, (0, 0, 64, 64)), follow=True)[0])
    assert patch_of(mask) == (18, 18, 34, 34) and mask.sum() == 16 * 16 * 255


def test_masks_change_only_with_the_result(ctx):
    with blazepose(ctx, masks=True, max_results=2) as task:
        bodies = task(shown(ctx, PATCH, OTHER))
        before, moved = [mask_of(body) for body in bodies], shown(ctx, (24, 24, 30, 30), (46, 6, 52, 12))
        while not task.update(moved, 1e-6):
            np.testing.assert_array_equal([mask_of(body) for body in bodies], before)
        assert sorted(patch_of(mask_of(body)) for body in task.result) == [(24, 24, 30, 30), (46, 6, 52, 12)]


@both_backends
def test_movenet_looks_at_all_of_the_picture_and_then_round_the_body(ctx, backend):
    picture = ts.texture_from_image(ctx, toys.scene((128, 64), (40, 20, 52, 32)))
    with vision.PoseLandmarks(ctx, toy_bodies.movenet(), family="MoveNet", backend=backend) as task:
        (whole,), (near,) = task(picture), task(picture, follow=True)
        assert task(shown(ctx), follow=True) == []
    np.testing.assert_allclose(whole.points, (46, 26) + 4 * (COCO[:, :2] - 16), atol=1e-3)
    np.testing.assert_allclose(whole.visibility, COCO[:, 2], atol=1e-5)
    np.testing.assert_allclose(whole.box, [*whole.points[:15].min(axis=0), *whole.points[:15].max(axis=0)])
    assert (whole.depth, whole.world, whole.angle, near.id) == (
        None,
        None,
        pytest.approx(0, abs=1e-5),
        whole.id,
    )
    # The shoulders were 16 pixels from the hips, and the crop reaches 1.9 times as far.
    assert np.ptp(near.points, axis=0) == pytest.approx(
        np.ptp(COCO[:, :2], axis=0) * 2 * 1.9 * 16 / 32, abs=1e-3
    )


def test_a_letterboxed_crop_has_the_pad_colour_past_the_picture(ctx):
    def decode(network, outputs):
        return vision.Points(F.constant(COCO[:, :2].astype("f")), visibility=outputs[0][0, 0, :17, 16])

    transform = ts.TextureTransform(fit="letterbox", pad_color=0.75)
    with vision.PoseLandmarks(
        ctx, toys.negative(), family=vision.Family("Column", decode, transform=transform)
    ) as task:
        (body,) = task(ts.texture_from_image(ctx, np.zeros((32, 64, 3), np.uint8)))
    np.testing.assert_allclose(body.visibility, [0.25] * 8 + [1] * 9)


@both_backends
def test_movenet_multipose_gives_each_body_and_its_box(ctx, backend):
    picture = ts.texture_from_image(ctx, toys.scene((128, 64), (40, 20, 52, 32), (100, 32, 112, 44)))
    with vision.PoseLandmarks(
        ctx, toy_bodies.multipose(), family="MoveNet MultiPose", backend=backend
    ) as task:
        bodies = sorted(task(picture), key=lambda body: body.center)
    np.testing.assert_allclose([body.box for body in bodies], [(34, 2, 58, 50), (94, 14, 118, 62)], atol=1e-3)
    for body in bodies:
        np.testing.assert_allclose(body.points, body.center + 4 * (COCO[:, :2] - 16), atol=1e-3)
        np.testing.assert_allclose(body.visibility, COCO[:, 2], atol=1e-4)


@both_backends
def test_yolo_bodies_keep_their_ids(ctx, backend):
    def at(*patches):
        return ts.texture_from_image(ctx, toys.scene((96, 64), *patches))

    with vision.PoseLandmarks(ctx, toy_bodies.yolo(), backend=backend) as task:
        (first,) = task(at((64, 40, 72, 48)))
        for _ in range(3):
            result = task(at((8, 8, 16, 16), (64, 40, 72, 48)), follow=True)
        newcomer, again = sorted(result, key=lambda body: body.center)
    assert (task.family, first.label, first.depth) == ("YOLO pose", "person", None)
    assert again.id == first.id != newcomer.id
    np.testing.assert_allclose(first.points, (68, 44) + COCO[:, :2] - 16, atol=1e-3)
    np.testing.assert_allclose(first.visibility, COCO[:, 2], atol=1e-4)


def two_pictures(ctx):
    return shown(ctx, (24, 24, 32, 32)), shown(ctx, (24, 24, 32, 32), (48, 8, 56, 16))


@every_kind
def test_small_steps_in_a_hostile_host_give_the_blocking_result(ctx, make):
    def values(result):
        return [(body.points.tolist(), body.mask and mask_of(body).tolist()) for body in result]

    _, picture = two_pictures(ctx)
    with make(ctx) as task:
        expected = values(task(picture))
    with Host(ctx):
        state, task = snapshot(ctx), make(ctx)
        assert not task.update(picture, 1e-6)
        result = next_result(task, picture, 1e-6)
        assert snapshot(ctx) == state
    assert expected and values(result) == expected
    task.release()


@every_kind
def test_after_prepare_nothing_is_made_and_nothing_waits(ctx, make, monkeypatch):
    pictures, trace = (*two_pictures(ctx), shown(ctx)), Trace(ctx, monkeypatch)
    with make(ctx).prepare(pictures[-1]) as task, monkeypatch.context() as patch:
        patch.setattr(
            Fence, "wait", lambda fence: None if fence.poll() else trace.calls.append(("Finish", ()))
        )
        trace.calls.clear()
        # Numbered, or a result that takes two calls is followed by another of the same picture.
        turns = enumerate(itertools.product((50, 1e-6), pictures))
        found = [len(next_result(task, picture, ms, frame=frame)) for frame, (ms, picture) in turns]
        assert not (set(trace.created()) - {"FenceSync"} or trace.allocations() or trace.waits())
    assert [count > 0 for count in found] == [True, True, False] * 2


def test_released_and_dropped_tasks_leave_no_objects(ctx):
    picture = shown(ctx, PATCH)

    def count_after(release):
        task = TASKS["BlazePose"](ctx)
        task(picture)
        if release:
            task.release()
        del task
        gc.collect()
        blazepose(ctx).release()
        return live_objects(ctx)

    assert count_after(True) == count_after(False) == count_after(True)


@pytest.mark.parametrize(
    ("model", "options", "error", "words"),
    [
        (toys.selfie, {}, ts.ModelError, "is no pose model"),
        (lambda: toys.landmarks(21), {}, ts.ModelError, "is no pose model"),
        (toy_bodies.detector, {}, ts.ModelError, "is no pose model"),
        (toy_bodies.movenet, {}, ts.ModelError, "a guess could.*family='MoveNet'"),
        (toy_bodies.multipose, {}, ts.ModelError, "a guess could.*family='MoveNet MultiPose'"),
        (lambda: toy_detectors.yolo("pose"), {}, ts.InputError, "3 points, and a person has 33 or 17"),
        (toy_bodies.blazepose, {}, ts.ModelError, "no body detector.*tensel models get pose"),
        (toy_bodies.blazepose, {"detector": toys.blaze()}, ts.ModelError, "is no body detector"),
        (lambda: toy_bodies.blazepose(has_mask=False), {"masks": True}, ts.InputError, "gives no mask"),
        (toy_bodies.yolo, {"masks": True}, ts.InputError, "gives no mask"),
        (toy_bodies.yolo, {"detector": "a.onnx"}, ts.InputError, "Leave out `detector`"),
        (toy_bodies.yolo, {"max_results": 0}, ts.InputError, "max_results"),
        (lambda: None, {}, ts.ModelError, "tensel models get pose"),
    ],
)
def test_what_it_cannot_do_is_refused(ctx, model, options, error, words):
    with pytest.raises(error, match=f"(?s){words}"):
        vision.PoseLandmarks(ctx, model(), **options)


@pytest.mark.parametrize(("count", "bones"), [(33, 35), (17, 16)])
def test_bones_are_the_same_on_both_sides(count, bones):
    others = np.array([0, 4, 5, 6, 1, 2, 3] if count == 33 else [0])
    others = np.r_[others, np.arange(len(others), count).reshape(-1, 2)[:, ::-1].ravel()]
    pairs = topology.connections(np.zeros((count, 2)))
    assert len(pairs) == bones and set(pairs.ravel()) == set(range(count))
    assert set(map(frozenset, pairs)) == set(map(frozenset, others[pairs]))


@pytest.mark.parametrize("task", [vision.PoseLandmarks, vision.ObjectDetector])
def test_an_overlay_draws_only_what_is_visible(ctx, task):
    target = ctx.simple_framebuffer((960, 640))
    with task(ctx, toy_bodies.yolo()) as finder, vision.Overlay(ctx, target) as overlay:
        result = finder(ts.texture_from_image(ctx, toys.scene((96, 64), (40, 24, 48, 32))))
        (body,) = result
        body.points[:] = np.c_[np.arange(17) * 5 + 5, 40 + np.arange(17) ** 2 % 23]

        def is_drawn(*numbers):
            target.clear()
            overlay.draw(result)
            x, y = (10 * body.points[list(numbers)].mean(axis=0)).astype(int)
            return ts.image_from_texture(target)[y, x, :3].any()

        assert is_drawn(13) and is_drawn(11, 13)
        assert not (is_drawn(15) or is_drawn(13, 15))
        body.visibility[15] = 0.9
        assert is_drawn(15) and is_drawn(13, 15)
        body.visibility[:] = 0
        assert not (is_drawn(13) or is_drawn(11, 13))
