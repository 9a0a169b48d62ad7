"""Every task and overlay gives the same for a picture, whatever holds it and whichever row comes first."""

import math

import cv2
import numpy as np
import pygame
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import tensel as ts
from tensel import vision
from tensel._gl import pixels
from tensel._textures import convert, geometry, parts
from tests.support.host import Host, RawGL, snapshot
from tests.support.samples import shared_file, task_model
from tests.textures.pictures import noise, read, region_of, upload
from tests.vision import test_motion as motion
from tests.vision import toys
from tests.vision.loops import PATCH, TASKS, next_result, values
from tests.vision.reference import photo
from tests.vision.test_overlay import FACE, THING, mask_of

SCENE = toys.scene((64, 64), PATCH, (40, 4, 44, 8))
QUICK = ("detector", "moving mask")


def top_first(ctx, picture):
    return ts.wrap(ctx, upload(ctx, picture[::-1]), top_first=True)


def surface_of(picture, *flags_and_depth):
    surface = pygame.Surface(picture.shape[1::-1], *flags_and_depth)
    surface.blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
    return surface


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in TASKS]
)
def test_a_task_gives_the_same_for_each_kind_of_picture(ctx, name):
    with TASKS[name](ctx) as task:
        expected = values(task(upload(ctx, SCENE)))
        assert expected
        for picture in top_first(ctx, SCENE), SCENE, surface_of(SCENE, 0, 32):
            assert values(task(picture)) == expected
            task.reset()
            assert values(next_result(task, picture, 1e-6)) == expected


def test_the_kept_frame_is_upright_for_all_that_holds_a_picture(ctx):
    picture = noise(22, 14, 3, "uint8")
    samples = ts.wrap(ctx, ctx.renderbuffer((22, 14), 3, samples=4), top_first=True)
    vision.Overlay(ctx, samples).picture(picture)
    layers = ctx.texture_array((22, 14, 2), 3, np.stack([0 * picture, picture]).tobytes())
    shared_exponent = ts.wrap(
        ctx, ctx.texture((22, 14), 3, dtype="f4", internal_format=0x8C3D), top_first=True
    )
    padded = np.pad(picture, [(3, 1), (2, 5), (0, 0)])
    with vision.PersonSegmenter(ctx, toys.selfie(), keep_frame=True) as task:
        for source in (
            top_first(ctx, picture),
            samples,
            ts.wrap(ctx, layers, top_first=True, layer=1),
            ts.texture_from_image(ctx, picture, out=shared_exponent),
            np.asfortranarray(picture),
            padded[3:-1, 2:-5] / 255,
            picture * np.uint16(257),
            Image.fromarray(picture),
            surface_of(picture, 0, 24),
            surface_of(picture, pygame.SRCALPHA, 32),
            surface_of(picture, 0, 32, (0xFF, 0xFF00, 0xFF0000, 0)),
            surface_of(padded, 0, 32).subsurface((2, 3, 22, 14)),
        ):
            kept = ts.image_from_texture(task(source).picture)[..., :3]
            white = np.iinfo(kept.dtype).max if kept.dtype.kind == "u" else 1
            assert_allclose(kept / white, picture / 255, atol=2e-3, err_msg=repr(source)[:80])
            assert not (isinstance(source, pygame.Surface) and source.get_locked())


def test_an_array_is_uploaded_only_when_a_task_takes_it(ctx, monkeypatch):
    picture, sent, send = SCENE.copy(), [], pixels.upload
    budget = ts.FrameBudget(ctx, 1e-6)
    with budget.attach(TASKS["detector"](ctx).prepare(picture), source=picture) as task:
        expected = values(task(upload(ctx, SCENE)))
        task.reset()
        monkeypatch.setattr(pixels, "upload", lambda *given: sent.append(1) or send(*given))
        for _ in range(5000):
            budget.tick()
            picture[:] = 0 if sent else SCENE  # the host goes on to draw its next frame
            if task.result is not None:
                break
        assert (values(task.result), len(sent)) == (expected, 1)


def test_flow_is_upright_whichever_row_comes_first(ctx):
    with vision.OpticalFlow(ctx) as task:
        task(motion.room())
        flow = motion.floats(task(top_first(ctx, np.roll(motion.room(), (4, 6), (0, 1)))).texture)
    assert np.median(flow, (0, 1)) * motion.SIZE == pytest.approx((6, -4), abs=0.3)


def test_velocities_with_the_top_row_first_point_down(ctx):
    picture, velocities = toys.scene(motion.SIZE, (48, 0, 96, 48)), np.zeros((36, 48, 2), np.float32)
    velocities[:24] = 0, 12 / 144
    with (
        motion.FINDERS["boxes"](ctx, reproject=True) as boxes,
        vision.ImageFilter(ctx, toys.negative(), reproject=True) as negative,
    ):
        first, _ = boxes(picture)[0], negative(picture)
        moved = np.roll(picture, 12, 0)
        for task in boxes, boxes, negative:
            task.update(moved, 1e-6, frame=5, start=False, motion=top_first(ctx, velocities))
            ctx.finish()
        assert boxes.result[0].points == pytest.approx(first.points + np.array([0, 12]), abs=0.1)
        assert_allclose(motion.colours(negative.result)[14:90], 255 - moved[14:90], atol=1)


def draw_all(overlay, picture, backdrop, mask):
    overlay.picture(picture)
    overlay.background(picture, mask, replace=backdrop, light_wrap=0.5)
    overlay.mask(mask, picture)
    overlay.draw(THING)
    overlay.mesh(FACE)
    overlay.text("up")


def test_an_overlay_reads_and_draws_in_either_row_order(ctx):
    picture, backdrop = toys.scene((100, 50), (10, 5, 40, 30)), cv2.resize(noise(3, 3, 3, "uint8"), (30, 40))
    mask, black = mask_of(ctx, picture[::5, ::5, 0] > 200), np.zeros((90, 120, 3), np.uint8)
    upright, flipped = upload(ctx, black), top_first(ctx, black)
    with vision.Overlay(ctx, upright, viewport=(10, 20, 100, 60), fit="letterbox") as overlay:
        draw_all(overlay, upload(ctx, picture), upload(ctx, backdrop), mask)
        expected = read(upright).astype(int)
        assert expected[40, 30].any()
        draw_all(overlay, picture, surface_of(backdrop, 0, 32), mask)
        assert_allclose(read(upright), expected, atol=1)
        overlay.target = flipped
        draw_all(overlay, top_first(ctx, picture), top_first(ctx, backdrop), mask)
        assert_allclose(read(flipped.source)[::-1], expected, atol=3)


def test_an_overlay_stays_in_its_region_of_an_atlas(ctx):
    atlas = upload(ctx, np.zeros((12, 16, 3), np.uint8))
    with Host(ctx):
        state = snapshot(ctx)
        with vision.Overlay(
            ctx, ts.wrap(ctx, region_of(atlas, 4, 3, 8, 6)), viewport=(-3, 2, 20, 20)
        ) as overlay:
            overlay.picture(np.ones((2, 2, 3)))
        assert snapshot(ctx) == state
    assert_array_equal(read(atlas), np.pad(np.full((4, 8, 3), 255), [(3, 5), (4, 4), (0, 0)]))


def test_an_overlay_draws_into_the_framebuffer_and_viewport_that_are_bound(ctx):
    gl, picture = RawGL(ctx), noise(20, 10, 3, "uint8")
    textures = [upload(ctx, np.zeros((32, 64, 3), np.uint8)) for _ in range(2)]
    remembered, bound = map(ctx.framebuffer, textures)
    remembered.use()
    with vision.Overlay(ctx) as overlay:
        gl.BindFramebuffer(0x8CA9, bound.glo)
        gl.Viewport(30, 2, 20, 10)
        overlay.picture(picture)
        assert (gl.get(0x8CA6), gl.get(0x0BA2, count=4)) == (bound.glo, (30, 2, 20, 10))
        for source in textures[1], ts.wrap(ctx, textures[1].glo):
            with pytest.raises(ts.InputError, match="draws into"):
                overlay.picture(source)
        gl.Viewport(0, 0, 0, 0)  # a minimised window
        overlay.draw(THING)
        gl.BindFramebuffer(0x8CA9, gl.new("Framebuffers"))
        with pytest.raises(ts.InputError, match="No framebuffer is in use"):
            overlay.picture(picture)
    remembered.use()
    assert not read(textures[0]).any()
    assert_array_equal(read(textures[1]), np.pad(picture, [(20, 2), (30, 14), (0, 0)]))


def face(ctx, **options):
    return vision.FaceLandmarks(ctx, shared_file("models/face_landmark.tflite"), iris=True, **options)


def hand(ctx, **options):
    return vision.HandLandmarks(ctx, task_model("gesture_recognizer.task"), **options)


def body(ctx, **options):
    return vision.PoseLandmarks(ctx, task_model("pose_landmarker_full.task"), masks=True, **options)


@pytest.fixture
def centred_warps(monkeypatch):
    """MediaPipe's warp leans to the top left by up to half a pixel of the tensor, which no flip preserves."""
    monkeypatch.setattr(parts, "place_samples", geometry.place)
    for name in "plan_writes", "plan_draw":  # without their memory of other tests' plans
        monkeypatch.setattr(convert, name, getattr(convert, name).__wrapped__)


@pytest.mark.slow
@pytest.mark.usefixtures("centred_warps")
@pytest.mark.parametrize(("flips_rows", "mirror"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize(
    ("make", "name"), [(face, "astronaut.png"), (hand, "thumb_up.jpg"), (body, "astronaut.png")]
)
def test_landmarks_follow_a_transform_that_flips(ctx, name, make, flips_rows, mirror):
    picture = photo(name)
    size, signs = picture.shape[1::-1], np.array([-1 if mirror else 1, -1 if flips_rows else 1])
    picture = cv2.warpAffine(picture, cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 15, 1), size)
    with make(ctx, backend="cpu") as plain:
        transform = plain.transform.with_mirror(mirror).with_origin(
            "bottom-left" if flips_rows else "top-left"
        )
        with make(ctx, backend="cpu", transform=transform) as flipped:
            for _ in range(3):  # a detection, and then tracking
                (expected,) = plain(picture, follow=True)
                (found,) = flipped(picture[:: signs[1], :: signs[0]], follow=True)
                assert_allclose((found.points - (signs < 0) * size) * signs, expected.points, atol=0.5)
                up = np.array([[math.sin(each.angle), -math.cos(each.angle)] for each in (found, expected)])
                assert_allclose(up[0] * signs, up[1], atol=0.01)
                assert (found.handedness, found.gesture) == (expected.handedness, expected.gesture)
                if expected.world is not None:
                    assert_allclose(found.world * (*signs, 1), expected.world, atol=0.003)
                if expected.mask is not None:
                    mask = read(found.mask)[:: signs[1], :: signs[0]] / 255
                    assert np.abs(mask - read(expected.mask) / 255).mean() < 0.002
