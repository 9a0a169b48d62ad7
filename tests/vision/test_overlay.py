"""The pixels that an Overlay draws."""

import subprocess
import sys
import textwrap

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tensel.vision._core.results import Clock, Stamp
from tests.demos import looks
from tests.support.host import Host, live_objects, snapshot
from tests.vision import toys

STAMP = Stamp(0, (100, 50), 0.0, Clock())
RED = (1, 0, 0)
THING = vision.Items(STAMP, [vision.Detection((10, 20, 40, 45), 0.87, 0, "café", np.array([[70.0, 10.0]]))])
FACE_POINTS = np.random.default_rng(0).uniform((30, 5), (70, 45), (468, 2))
FACE = vision.Items(
    STAMP, [vision.Landmarks((30, 5, 70, 45), 1, 0, "face", FACE_POINTS, 0, 0, np.zeros(468))]
)


@pytest.fixture
def overlay(ctx):
    with vision.Overlay(ctx, ts.texture_from_image(ctx, np.zeros((100, 200, 4), np.uint8))) as overlay:
        yield overlay


def drawn(overlay):
    return ts.image_from_texture(overlay.target)[..., :3].astype(int)


def bounds(overlay):
    rows, columns = np.nonzero(drawn(overlay).max(axis=2) > 127)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def mask_of(ctx, covered):
    return vision.Segmentation(STAMP, ts.texture_from_image(ctx, covered))


@pytest.mark.parametrize(
    ("viewport", "fit", "expected"),
    [
        (None, "stretch", (19, 39, 81, 91)),
        ((100, 50, 100, 50), "stretch", (109, 19, 141, 46)),
        ((0, 0, 100, 100), "letterbox", (9, 44, 41, 71)),
        ((0, 0, 160, 100), "crop", (0, 39, 61, 91)),
    ],
)
def test_boxes_land_on_the_picture(overlay, viewport, fit, expected):
    overlay.viewport, overlay.fit = viewport, fit
    overlay.boxes(THING, color=RED)
    assert bounds(overlay) == expected
    assert not drawn(overlay)[expected[1] + 3 : expected[3] - 3, expected[0] + 3 : expected[2] - 3].any()


def test_points_are_round_and_blend(overlay):
    overlay.points(THING, color=(1, 0, 0, 0.6), radius=6)
    assert bounds(overlay) == (134, 14, 146, 26)
    assert drawn(overlay).sum() == pytest.approx(0.6 * 255 * np.pi * 36, rel=0.02)


def test_labels_stand_above_their_box_and_show_their_text(overlay):
    overlay.labels(THING, color=(1, 1, 1), height=20)
    left, top, right, bottom = bounds(overlay)
    assert (left, top, bottom) == (19, 20, 40)
    label = drawn(overlay)
    assert 0.1 < (label[top:bottom, left:right, 0] < 128).mean() < 0.4
    overlay.text("café 87%", (19, 20), color=(1, 1, 1), height=20)
    np.testing.assert_array_equal(drawn(overlay), label)
    overlay.text("café 78%", (19, 20), color=(1, 1, 1), height=20)
    assert (drawn(overlay) != label).any()


def test_a_mesh_joins_every_point_in_any_number_of_batches(overlay):
    moved = [
        vision.Landmarks((0, 0, 1, 1), 1, 0, "", np.add(FACE_POINTS, (x, 0)), x, 0, None)
        for x in (-25, -24, -23, 25)
    ]
    overlay.mesh(vision.Items(STAMP, moved), color=RED, width=2)
    x, y = (2 * moved[-1].points).astype(int).T
    assert drawn(overlay)[y, x, 0].min() > 190
    assert not drawn(overlay)[:, 97:107].any()


def test_the_background_is_blurred_and_all_is_until_the_first_mask(ctx, overlay):
    picture = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
    picture[:, 150:] //= 4
    texture = ts.texture_from_image(ctx, picture)
    overlay.background(texture, None, blur=0.06)
    expected = cv2.GaussianBlur(picture, (0, 0), 6, borderType=cv2.BORDER_REFLECT)
    assert np.abs(drawn(overlay) - expected).mean() < 2
    covered = np.zeros((50, 100), bool)
    covered[:25, :40] = True
    overlay.background(texture, mask_of(ctx, covered), blur=0.06)
    assert np.abs(drawn(overlay) - picture)[:38, :68].max() <= 1
    assert np.abs(drawn(overlay) - expected)[:, 100:].mean() < 2


def test_a_person_does_not_glow_into_the_blur(ctx, overlay):
    picture = toys.scene((200, 100), (60, 20, 120, 100))
    overlay.background(ts.texture_from_image(ctx, picture), mask_of(ctx, picture[::4, ::4, 0] > 200))
    assert np.abs(drawn(overlay) - picture).mean() < 0.5


def test_a_coarse_mask_snaps_to_the_edges_of_the_picture(ctx, overlay):
    picture = cv2.circle(toys.scene((200, 100)), (90, 50), 37, (255, 0, 0), -1)
    truth = picture[..., 0] > 200
    coarse = cv2.resize(np.roll(truth, 2, axis=1).astype(np.float32), (25, 13), interpolation=cv2.INTER_AREA)
    overlay.background(ts.texture_from_image(ctx, picture), mask_of(ctx, coarse), replace=(0, 0, 1))
    wrong = ((drawn(overlay)[..., 2] < 128) != truth).sum()
    assert wrong < 0.1 * ((cv2.resize(coarse, (200, 100)) > 0.5) != truth).sum()


def test_the_networks_doubt_shows_neither_the_room_nor_a_hole(ctx, overlay):
    covered = np.full((50, 100), 0.3, np.float32)
    covered[:, 50:] = 0.7
    matte = overlay.matte(ts.texture_from_image(ctx, toys.scene((200, 100))), mask_of(ctx, covered))
    pixels = ts.image_from_texture(matte)
    assert matte.size == (200, 100)
    assert not pixels[:, :85].any() and (pixels[:, 115:] == 255).all()


@pytest.mark.parametrize("width", [1, 12])
def test_an_edge_is_as_soft_as_the_picture_is(ctx, overlay, width):
    alpha = np.tile(np.clip((np.arange(200) - 99.5) / width + 0.5, 0, 1), (100, 1))
    picture = np.uint8(alpha[..., None] * (40, 20, 10) + (1 - alpha[..., None]) * 220)
    mask = mask_of(ctx, alpha[::4, 2::4] > 0.5)
    matte = ts.image_from_texture(overlay.matte(ts.texture_from_image(ctx, picture), mask)) / 255
    assert np.abs(matte - alpha).max() < 0.2
    assert width // 2 <= ((matte[50] > 0.1) & (matte[50] < 0.9)).sum() <= width


def test_feather_blurs_the_edge_by_that_much(ctx, overlay):
    picture = toys.scene((200, 100), (60, 0, 140, 100))
    truth = np.float32(picture[..., 0] > 200)
    texture, mask = ts.texture_from_image(ctx, picture), mask_of(ctx, truth[::2, ::2])
    matte = ts.image_from_texture(overlay.matte(texture, mask, feather=0.05))[..., None] / 255
    assert np.abs(matte[..., 0] - cv2.GaussianBlur(truth, (0, 0), 5)).max() < 0.05
    overlay.background(texture, mask, replace=(0, 0, 1), feather=0.05)
    assert np.abs(drawn(overlay) - (matte * picture + (1 - matte) * (0, 0, 255))).max() <= 2


@pytest.mark.parametrize("kind", ["colour", "picture"])
def test_light_wrap_lights_only_the_rim_in_the_backdrops_colour(ctx, overlay, kind):
    picture = toys.scene((200, 100), (60, 0, 140, 100))
    texture, mask = ts.texture_from_image(ctx, picture), mask_of(ctx, picture[..., 0] > 200)
    blue = (0, 0, 1) if kind == "colour" else ts.texture_from_image(ctx, np.uint8([[(0, 0, 255)]]))
    overlay.background(texture, mask, replace=blue)
    plain = drawn(overlay)
    overlay.background(texture, mask, replace=blue, light_wrap=1)
    added = drawn(overlay) - plain
    assert added[:, [60, 139], 2].min() > 100
    assert not (added[..., :2].any() or added[:, :59].any() or added[:, 66:134].any())


def test_the_target_shows_through_a_replacements_alpha(ctx, overlay):
    picture = ts.texture_from_image(ctx, toys.scene((200, 100)))
    overlay.background(picture, None, replace=(1, 0, 0))
    overlay.background(picture, None, replace=ts.texture_from_image(ctx, np.uint8([[(0, 0, 255, 51)]])))
    assert np.abs(drawn(overlay) - (204, 0, 51)).max() <= 1


def test_a_replacement_picture_fills_the_frame_without_stretching(ctx, overlay):
    overlay.background(
        ts.texture_from_image(ctx, toys.scene((100, 50))),
        None,
        replace=ts.texture_from_image(ctx, toys.scene((200, 200), (20, 60, 50, 90))),
    )
    assert bounds(overlay) == (20, 10, 50, 40)


def test_picture_and_replacement_may_both_be_renderbuffers(ctx, overlay):
    scenes = toys.scene((200, 100), (60, 20, 120, 100)), toys.scene((200, 100)) // 3
    picture, backdrop = (ctx.framebuffer(ctx.renderbuffer((200, 100), samples=4)) for _ in scenes)
    for framebuffer, scene in zip((picture, backdrop), scenes, strict=True):
        vision.Overlay(ctx, framebuffer).picture(ts.texture_from_image(ctx, scene))
    overlay.background(picture, mask_of(ctx, scenes[0][::2, ::2, 0] > 200), replace=backdrop)
    assert np.abs(drawn(overlay) - np.where(scenes[0][..., :1] > 200, *scenes)).max() <= 1


def test_a_part_of_a_result_can_be_drawn(overlay):
    overlay.boxes(vision.Items(STAMP, [*FACE, *THING]).where(lambda item: item.label == "café"))
    assert bounds(overlay) == (19, 39, 81, 91)


def test_a_mask_is_tinted(ctx, overlay):
    covered = np.zeros((100, 200), bool)
    covered[10:30, 20:90] = True
    overlay.mask(mask_of(ctx, covered), color=(0, 1, 0, 0.8))
    np.testing.assert_array_equal(drawn(overlay), covered[..., None] * (0, 204, 0))


def test_a_hostile_host_changes_nothing_and_is_not_changed(ctx):
    picture = ts.texture_from_image(ctx, toys.scene((100, 50), (10, 10, 40, 50)))
    mask = mask_of(ctx, toys.scene((20, 10), (2, 2, 8, 10))[..., 0] > 200)
    targets = [ctx.framebuffer(ctx.renderbuffer((200, 100))) for _ in range(2)]

    def draw(overlay):
        overlay.picture(picture)
        overlay.background(picture, mask)
        overlay.background(picture, mask, replace=picture, feather=0.02, light_wrap=0.5)
        overlay.matte(picture, mask)
        overlay.mask(mask, picture)
        overlay.mesh(FACE)
        overlay.circles((50, 50), 20)
        overlay.pin(FACE, picture, opacity=0.5)
        for result in (THING, FACE, mask, None, vision.Items(STAMP, [vision.Category(3, "cat", 0.5)])):
            overlay.draw(result)

    with vision.Overlay(ctx, targets[0]) as overlay:
        draw(overlay)
    before = live_objects(ctx)
    with Host(ctx):
        state = snapshot(ctx)
        with vision.Overlay(ctx, targets[1]) as overlay:
            draw(overlay)
            objects = live_objects(ctx)
            draw(overlay)
            assert live_objects(ctx) == objects
        assert snapshot(ctx) == state
    assert live_objects(ctx) == before
    np.testing.assert_array_equal(*map(ts.image_from_texture, targets))


def test_mistakes_are_named(overlay):
    for call, words in (
        (lambda: overlay.boxes(THING, color=(255, 0, 0)), "from 0 to 1"),
        (lambda: overlay.boxes(THING, color="red"), r"\(r, g, b\)"),
        (lambda: overlay.boxes(THING[0]), "task.result"),
        (lambda: overlay.mask(THING), "PersonSegmenter"),
        (lambda: overlay.picture(overlay.target), "draws into"),
    ):
        with pytest.raises(ts.InputError, match=words):
            call()


def test_the_manual_s_blur_app_is_short_and_runs(display, tmp_path):
    app, faces = looks.snippet("tutorial-webcam.md"), looks.snippet("vision.md")
    assert len(app.splitlines()) <= 25
    (tmp_path / "models").mkdir()
    toys.selfie().save(tmp_path / "models" / "toy.tensel")
    toys.blaze().save(tmp_path / "models" / "face.tensel")
    picture = toys.scene((640, 480), (0, 0, 200, 480))
    picture[:, 400::2] = 190
    cv2.imwrite(str(tmp_path / "room.png"), picture[..., ::-1])
    stop = "if person.result: np.save('screen', ts.image_from_texture(ctx.screen)); break"
    script = f"import numpy as np\n{app}        {stop}\n"
    script += textwrap.indent(faces.replace("while running", "while faces.result is None"), "    ")
    script = (
        script.replace("Camera(ctx, 0", "Camera(ctx, 'room.png'")
        + "    assert faces(camera)[0].center[0] > 440"
    )
    subprocess.run([sys.executable, "-c", script], env=display, cwd=tmp_path, check=True, timeout=120)
    screen = np.load(tmp_path / "screen.npy")
    assert tuple(screen[240, 600, :3]) == (255, 0, 0)
    assert np.abs(screen[240, 40:160, :3].astype(int) - 140).max() <= 3
