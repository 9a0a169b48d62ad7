import ast
import os
import runpy
import subprocess
import sys

import cv2
import numpy as np
import pytest

import tensel as ts
from tests.demos import looks
from tests.demos.looks import DEMOS
from tests.support.full_disk import check_full_disk
from tests.support.samples import shared_file

AMPLE = ("--budget", 100_000)  # each result is then ready in its own frame, on any machine
GREEN = (0, 178, 64)


def headless(tmp_path, demo, *arguments, status=0):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment.pop("TENSEL_MODELS", None)
    command = [sys.executable, DEMOS / demo, *map(str, arguments), "--headless", "-o", "out.png"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else looks.read(tmp_path / "out.png")


@pytest.mark.parametrize("path", sorted(DEMOS.glob("*.py")), ids=lambda path: path.name)
def test_a_demo_uses_only_public_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = [getattr(node, field, None) or "" for field in ("attr", "module")]
        names += [node.name] if isinstance(node, ast.alias) else []
        assert not any(part.startswith("_") for name in names for part in name.split("."))


def test_webcam_hides_the_room_then_blurs_it_and_draws_the_mesh(in_window, tmp_path, clip, models):
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((9, 16, 3), (30, 60, 200), np.uint8))
    options = ["--models", models, "--background", "wall.png", "--frames", 8, *AMPLE, "-o", "out.png"]
    seen = in_window(DEMOS / "webcam.py", clip, *options, blind=1, keys={2: "b"})
    assert looks.near(seen["first"], (200, 60, 30), 1).all()
    looks.check_blurred_room(seen["last"], seen["last_camera"])
    contours = looks.near(looks.read(tmp_path / "out.png"), (51, 255, 230), 40)
    assert contours.sum() > 200
    assert np.abs(looks.centre(contours) - looks.FACE).max() < 20


def test_webcam_headless_replaces_the_room(tmp_path, clip, models):
    cv2.imwrite(str(tmp_path / "wall.png"), np.zeros((2, 2, 3), np.uint8) + np.uint8(GREEN[::-1]))
    options = ["--models", models, "--background", "wall.png", "--no-mesh", "--frames", 2, *AMPLE]
    room = looks.near(headless(tmp_path, "webcam.py", clip, *options), GREEN)
    assert room[looks.POSTER].all()
    assert not room[looks.SWEATER].any()


def test_webcam_says_which_model_to_get(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((2, 2, 3), np.uint8))
    message = headless(tmp_path, "webcam.py", "a.png", status=1)
    assert message.startswith("Error: ")
    assert "tensel models get person" in message


@pytest.mark.parametrize("demo", ["game.py", "post_effect.py", "webcam.py"])
def test_ctrl_c_ends_a_demo_quietly(monkeypatch, demo):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(ts, "create_context", interrupt)
    monkeypatch.setattr(ts, "Window", interrupt)
    monkeypatch.setattr(sys, "argv", [demo, "--headless"])
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with pytest.raises(SystemExit, match="130"):
        runpy.run_path(str(DEMOS / demo), run_name="__main__")


@pytest.mark.parametrize("demo", ["game.py", "post_effect.py", "webcam.py"])
def test_a_demo_does_not_write_over_its_source(monkeypatch, capsys, demo):
    monkeypatch.setattr(sys, "argv", [demo, "photo.png", "--headless", "-o", "./photo.png"])
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(DEMOS / demo), run_name="__main__")
    assert "destroy an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    "demo",
    ["game.py", *(pytest.param(name, marks=pytest.mark.slow) for name in ("post_effect.py", "webcam.py"))],
)
def test_a_full_disk_keeps_a_demos_old_picture(request, tmp_path, demo):
    options = ["--headless", "--frames", 1, "-o", "old.png"]
    if demo == "webcam.py":
        clip, models = map(request.getfixturevalue, ("clip", "models"))
        options += [clip, "--no-mesh", "--models", models]
    (tmp_path / "old.png").write_bytes(b"old")
    check_full_disk(tmp_path, 50, DEMOS / demo, *options)


def test_the_game_says_how_to_get_pygame(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(SystemExit, match="pip install pygame-ce"):
        runpy.run_path(str(DEMOS / "game.py"))


@pytest.mark.skipif(sys.platform == "win32", reason="SDL has no offscreen driver on Windows")
def test_the_game_does_not_run_unseen():
    command = [sys.executable, DEMOS / "game.py", "--frames", "1"]
    environment = {**os.environ, "SDL_VIDEODRIVER": "offscreen"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Try --headless" in done.stderr


def cockpit(picture):
    return looks.centre(looks.near(picture, (0, 128, 255), 3))


def test_the_game_follows_the_face(in_window, tmp_path, clip, models):
    capture = cv2.VideoCapture(str(clip))
    writer = cv2.VideoWriter(str(tmp_path / "lean.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for number in range(16):
        writer.write(np.roll(capture.read()[1], (30, 60) if number > 2 else (0, 0), axis=(0, 1)))
    writer.release()
    seen = in_window(DEMOS / "game.py", "lean.avi", "--model", models, "--seed", 1, "--frames", 16, *AMPLE)
    assert np.abs(cockpit(seen["first"]) - (400, 300)).max() < 2
    # The camera is a mirror, and a third of its view spans the window.
    assert np.abs(cockpit(seen["last"]) - (400 - 60 * 3.75, 300 + 30 * 3.75)).max() < 30
    preview = cv2.resize(seen["last_camera"], (120, 90))
    assert cv2.PSNR(seen["last"][14:104, 664:784], preview) > 30


def test_the_game_follows_the_mouse_with_no_model(in_window):
    seen = in_window(DEMOS / "game.py", "--seed", 1, "--frames", 99, mouse=(650, 500), keys={24: "escape"})
    assert np.abs(cockpit(seen["last"]) - (650, 500)).max() < 3


def test_the_game_headless_draws_what_it_simulates(tmp_path):
    drawn = headless(tmp_path, "game.py", "--seed", 3, "--frames", 150)
    demo = runpy.run_path(str(DEMOS / "game.py"))
    game = demo["Game"](3)
    for _ in range(150):
        game.update(1 / 60, (400, 300))
    shown = [
        thing for thing in game.things if thing.kind in (demo["GEM"], demo["ROCK"]) and thing.place.y > 50
    ]
    assert {thing.kind for thing in shown} == {demo["GEM"], demo["ROCK"]}
    for thing in shown:
        red, green, _ = drawn[int(thing.place.y), int(thing.place.x)]
        assert green > 150 > red if thing.kind == demo["GEM"] else red > green > 40


def test_the_game_rewards_skill_and_can_be_lost():
    demo = runpy.run_path(str(DEMOS / "game.py"))

    def skilled(game):
        ship = game.ship.place

        def worth(x):
            ahead = [
                t
                for t in game.things
                if t.kind in (demo["GEM"], demo["ROCK"]) and -60 < ship.y - t.place.y < 200
            ]
            met = [
                t.kind for t in ahead if abs(t.place.x - x) < t.radius + (25 if t.kind == demo["ROCK"] else 0)
            ]
            return met.count(demo["GEM"]) - 9 * met.count(demo["ROCK"]) - abs(x - ship.x) / 900

        return max(range(30, 780, 30), key=worth), 540

    idle, played = demo["Game"](0), demo["Game"](0)
    for _ in range(20 * 30):
        played.update(0.05, skilled(played))
    while idle.lives and idle.seconds < 180:
        idle.update(0.05, (400, 540))
    assert played.lives
    assert played.score >= 20
    assert not idle.lives
    assert idle.score < played.score


def draw_scene(size, picture=None):
    """In a context of its own, since the scene turns the depth test on."""
    ctx = ts.create_context()
    scene = runpy.run_path(str(DEMOS / "post_effect.py"))["Scene"](ctx, size)
    scene.draw(0, None if picture is None else ts.texture_from_image(ctx, picture))
    pixels = ts.image_from_texture(scene.target)[..., :3].copy()
    ctx.release()
    return pixels


def test_post_effect_with_the_embedded_model_beats_stretching(in_window):
    seen = in_window(DEMOS / "post_effect.py", "--size", 480, 270, "--frames", 2, *AMPLE)
    stretched, truth = cv2.resize(draw_scene((240, 135)), (480, 270)), draw_scene((480, 270))
    drawn, left, right = seen["first"], np.s_[30:, :238], np.s_[30:, 242:]
    assert truth.std() > 30
    assert cv2.PSNR(drawn[left], stretched[left]) > 40
    assert cv2.PSNR(drawn[right], truth[right]) > cv2.PSNR(stretched[right], truth[right]) + 1


def test_post_effect_with_a_style_model_on_the_clip(in_window, clip):
    onnxruntime = pytest.importorskip("onnxruntime")
    path = shared_file("models/style_mosaic.onnx")
    options = ["--model", path, "--size", 256, 144, "--frames", 2, *AMPLE]
    seen = in_window(DEMOS / "post_effect.py", clip, *options)
    drawn, small = seen["first"], draw_scene((128, 72), seen["first_camera"])
    resized = ts.load(path, shapes={"input.1": (1, 3, 72, 128)}).to_onnx().SerializeToString()
    (styled,) = onnxruntime.InferenceSession(resized).run(
        None, {"input.1": np.float32(small.transpose(2, 0, 1)[None])}
    )
    expected = cv2.resize(styled[0].transpose(1, 2, 0).clip(0, 255).round().astype(np.uint8), (256, 144))
    assert cv2.PSNR(drawn[30:, 130:], expected[30:, 130:]) > 35
    assert cv2.PSNR(drawn[30:, :126], cv2.resize(small, (256, 144))[30:, :126]) > 35


def test_post_effect_headless(tmp_path):
    drawn = headless(tmp_path, "post_effect.py", "--size", 480, 270, "--frames", 1, *AMPLE)
    assert (drawn[:, 239:241] == 255).all()
    assert min(drawn[30:, :238].std(), drawn[30:, 242:].std()) > 30


@pytest.mark.parametrize("source", ["generated", pytest.param("clip", marks=pytest.mark.slow)])
def test_play_edges_matches_opencv(in_window, tmp_path, request, source):
    if source == "generated":
        source = tmp_path / "disc.png"
        cv2.imwrite(
            str(source), cv2.circle(np.zeros((480, 640, 3), np.uint8), (200, 150), 90, (20, 50, 90), -1)
        )
    else:
        source = request.getfixturevalue("clip")
    script = DEMOS / "play_edges.py"
    seen = in_window("tensel", "play", script, "--source", source, "--no-graph", "--frames", 2, *AMPLE)
    grey = cv2.resize(seen["first_camera"].mean(axis=2) / 255, (320, 240))
    slopes = [cv2.Sobel(grey, -1, dx, 1 - dx, borderType=cv2.BORDER_REPLICATE) for dx in (0, 1)]
    expected = cv2.resize(2 * np.hypot(*slopes), (640, 480))[..., None] * (0.2, 1.0, 0.7)
    assert expected.max() > 0.5
    assert np.abs(seen["first"] - 255 * expected.clip(0, 1)).max() < 2


def test_play_faces(in_window, clip, models):
    script = DEMOS / "play_faces.py"
    drawn = in_window("tensel", "play", script, models, "--source", clip, "--frames", 5, *AMPLE)["last"]
    room, box = looks.near(drawn, GREEN), looks.near(drawn, (255, 0, 255), 30)
    assert room[looks.POSTER].all()
    assert not room[looks.SWEATER].any()
    assert np.abs(looks.centre(box) - looks.FACE).max() < 20
