"""An Overlay's plain shapes, sprites and text, and what it puts on faces."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tensel.vision._core.results import Clock, Stamp
from tests.support.samples import shared_file

STAMP = Stamp(0, (100, 50), 0.0, Clock())
QUARTERS = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]]).repeat(8, 0).repeat(8, 1)
X, Y = np.meshgrid(np.arange(200) + 0.5, np.arange(100) + 0.5)
needs_opencv_5 = pytest.mark.skipif(not hasattr(cv2, "FontFace"), reason="needs OpenCV 5")


@pytest.fixture
def draw(ctx):
    """Gives the pixels that one call draws on black."""

    def call(method, *arguments, size=(200, 100), font=None, top_first=False, **options):
        texture = ts.texture_from_image(ctx, np.zeros((*size[::-1], 4), np.uint8))
        with vision.Overlay(ctx, ts.wrap(ctx, texture, top_first=top_first), font=font) as overlay:
            getattr(overlay, method)(*arguments, **options)
            pixels = ts.image_from_texture(overlay.target)[..., :3].astype(int)
        texture.release()
        return pixels

    return call


def check_shape(drawn, depth):
    """`depth` is each pixel's distance inside the shape."""
    assert (depth > 0.6).any()
    assert (drawn[depth > 0.6] == 255).all()
    assert not drawn[depth < -0.6].any()


def distance(start, end):
    (x0, y0), (dx, dy) = start, np.subtract(end, start)
    along = np.clip(((X - x0) * dx + (Y - y0) * dy) / (dx * dx + dy * dy), 0, 1)
    return np.hypot(X - x0 - along * dx, Y - y0 - along * dy)


@pytest.mark.parametrize("seed", range(3))
def test_lines_and_circles_cover_their_geometry(draw, seed):
    random = np.random.default_rng(seed)
    paths, radii = random.uniform(0, (200, 100), (2, 3, 2)), random.uniform(5, 30, 3)
    near = np.min([distance(path[n - 1], path[n]) for path in paths for n in range(3)], axis=0)
    check_shape(draw("lines", paths, width=5, closed=True, top_first=seed == 1), 2.5 - near)
    check_shape(draw("lines", paths[0, :2] / 2, width=5, on=(100, 50)), 2.5 - distance(*paths[0, :2]))
    inside = np.array(
        [radius - np.hypot(X - x, Y - y) for (x, y), radius in zip(paths[0], radii, strict=True)]
    )
    check_shape(draw("circles", paths[0], radii, width=4), 2 - np.abs(inside).min(axis=0))
    check_shape(
        draw("circles", paths[0] / 2, radii / 2, fill=True, on=vision.Items(STAMP, [])), inside.max(0)
    )


def test_plain_boxes_and_points_that_are_not_known(draw):
    inside = np.min([X - 20, 80 - X, Y - 10, 50 - Y], axis=0)
    check_shape(draw("boxes", (10, 5, 40, 25), fill=True, on=np.zeros((50, 100, 3), np.uint8)), inside)
    outline = draw("boxes", [(20, 10, 80, 50)], width=4)
    assert (outline[(inside > 0) & (inside < 2)] == 255).all() and not outline[abs(inside) > 2].any()
    broken = draw("lines", [(10, 10), (50, 20), (np.nan, 0), (90, 90)], width=4)
    check_shape(broken, 2 - distance((10, 10), (50, 20)))
    assert not draw("lines", []).any() and not draw("boxes", []).any() and not draw("circles", [], 3).any()


def test_a_sprite_is_placed_turned_flipped_and_shrunk(draw):
    picture = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    expected = np.zeros((100, 200, 3))
    expected[38:62, 80:120] = picture
    np.testing.assert_allclose(draw("sprite", picture, (100, 50)), expected, atol=1)
    np.testing.assert_allclose(
        draw("sprite", picture, (100, 50), -40, top_first=True), expected[:, ::-1], atol=1
    )
    turned = draw("sprite", picture, (100, 50), angle=np.pi / 2, opacity=0.5)
    np.testing.assert_allclose(turned[30:70, 88:112], np.rot90(picture, -1) / 2, atol=1)
    small = cv2.resize(picture, (10, 6), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(draw("sprite", picture, (100, 50), 10)[47:53, 95:105], small, atol=1)


def test_the_colour_of_a_sprites_clear_pixels_never_shows(draw):
    drawn = draw("sprite", np.uint8([[(255, 0, 0, 255), (0, 255, 0, 0)]]), (100, 50), 80, angle=0.3)
    assert not drawn[..., 1].any()
    assert drawn[..., 0].sum() == pytest.approx(255 * 40 * 40, rel=0.01)


@needs_opencv_5
def test_text_is_set_as_opencv_sets_it(draw):
    for text in ("Żółć", "Привет", "שלום", "مرحبا", "5 €"):
        expected = np.zeros((100, 200), np.uint8)
        cv2.putText(expected, text, (15, 39), 0, cv2.getFontScaleFromHeight(0, 16, 1), 255, 1)
        drawn = draw("text", text, (10, 20), height=25, color=(0, 0, 0, 0), ink=(0, 1, 0))
        np.testing.assert_allclose(drawn[..., 1], expected, atol=1)
        assert not np.array_equal(drawn[..., 1], draw("text", "?" * len(text), (10, 20), height=25)[..., 1])


def test_what_the_font_lacks_loses_its_accents_or_is_a_question_mark(draw):
    np.testing.assert_array_equal(draw("text", "Cafe\u0301"), draw("text", "Café"))
    np.testing.assert_array_equal(draw("text", "a\0b\udc80c\U0010fffd\U0001d431"), draw("text", "a?b?c?x"))


def test_more_text_than_the_sheet_holds(draw):
    line = "Wide 0123456789 " * 9
    drawn = draw("text", f"{line}\n" * 20, (0, 0), size=(1500, 400), height=20, color=(0, 0, 0))[..., 0]
    expected = np.zeros((20, 3000), np.uint8)
    cv2.putText(expected, line, (4, 15), 0, cv2.getFontScaleFromHeight(0, 13, 1), 255, 1, cv2.LINE_AA)
    assert expected[:, 1030:1500].any()
    np.testing.assert_allclose(drawn, np.tile(expected[:, :1500], (20, 1)), atol=1)


@needs_opencv_5
def test_a_font_of_ones_own(draw, tmp_path):
    font = Path("/usr/share/fonts/truetype/dejavu/DejaVuSerif.ttf")
    if not font.exists():
        pytest.skip("needs the DejaVu fonts")
    expected = np.zeros((100, 200), np.uint8)
    cv2.putText(expected, "Γειά", (13, 27), (255,), cv2.FontFace(str(font)), 16)
    np.testing.assert_allclose(draw("text", "Γειά", height=25, font=font)[..., 0], expected, atol=1)
    (tmp_path / "a.ttf").write_text("<html>")
    for name, words in ("a.ttf", "not a font"), ("b.ttf", "Cannot read"):
        with pytest.raises(ts.InputError, match=words):
            draw("text", "a", font=tmp_path / name)


def test_a_pin_tilts_with_a_detected_face(draw):
    face = vision.Detection((40, 10, 60, 30), 1, 0, "face", np.array([(50.0, 15), (50, 25)]))
    drawn = draw("pin", vision.Items(STAMP, [face]), QUARTERS, width=0.4, offset=(0, 0.5))
    np.testing.assert_allclose(drawn[32:48, 72:88], np.rot90(QUARTERS, -1), atol=1)
    assert not draw("pin", None, QUARTERS).any()


def test_a_pin_narrows_when_the_head_turns(draw):
    points, depth = np.full((468, 2), (50.0, 25)), np.zeros(468)
    points[[234, 454, 10, 152]], depth[[234, 454]] = [(44, 25), (56, 25), (50, 10), (50, 40)], (-8, 8)
    face = vision.Landmarks((44, 10, 56, 40), 1, 0, "face", points, 0, 0, depth)
    for each in face, replace(face, points=(100, 0) + points * (-1, 1)):
        drawn = draw("pin", vision.Items(STAMP, [each]), QUARTERS, at="nose")
        np.testing.assert_array_equal(drawn.any(axis=2), (abs(X - 100) < 12) & (abs(Y - 50) < 20))
        np.testing.assert_array_equal(drawn[[35, 65]][:, [90, 110]], QUARTERS[::8, ::8])


def test_a_texture_lands_on_a_real_face_by_its_coordinates(ctx, draw):
    photo = ts.texture_from_image(ctx, shared_file("media/grace_hopper.jpg"))
    with vision.FaceLandmarks(ctx, shared_file("task-models/face_landmarker.task")) as task:
        result = task(photo)
    (face,) = result
    ramp = np.dstack([*np.mgrid[:256, :256][::-1], np.full((256, 256), 255)]).astype(np.uint8)
    drawn = draw("face_texture", result, ramp, size=photo.size)
    x, y = face.points[:468].astype(int).T
    errors = np.abs(drawn[y, x, :2] - 256 * face.mesh.texture_coordinates).max(axis=1)
    assert np.percentile(errors, 75) < 2  # the rest lie on the outline, or are hidden
    hull = cv2.fillConvexPoly(np.zeros(drawn.shape[:2], np.uint8), cv2.convexHull(np.c_[x, y]), 1)
    assert (drawn[..., 2] > 0).sum() == pytest.approx(hull.sum(), rel=0.06)


def test_mistakes_are_named(draw):
    faces = vision.Items(STAMP, [vision.Detection((0, 0, 9, 9), 1, 0, "face", np.empty((0, 2)))])
    for call, options, words in (
        (("lines", [1, 2, 3]), {}, r"\(x, y\)"),
        (("lines", [(1, 2), (3,)]), {}, r"\(x, y\)"),
        (("circles", (1, 2), -1), {}, "radius"),
        (("circles", [(1, 2)] * 3, (1, 2)), {}, "3 of them"),
        (("boxes", (1, 2, 3)), {}, "x0, y0"),
        (("sprite", "hat.png", (1, 2)), {}, "texture_from_image"),
        (("sprite", QUARTERS, 5), {}, "center"),
        (("pin", faces, QUARTERS), {"at": "ear"}, "forehead"),
        (("pin", faces, QUARTERS), {"at": 3}, "0 points"),
        (("face_texture", faces, QUARTERS), {}, "face-landmarks"),
    ):
        with pytest.raises(ts.InputError, match=words):
            draw(*call, **options)
