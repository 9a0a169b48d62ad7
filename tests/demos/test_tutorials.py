"""Runs the very snippets of the docs."""

import shutil
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

import tensel as ts
from tests.demos import looks
from tests.support.samples import shared_file, task_model


def test_the_blur_app_has_at_most_25_lines_and_blurs_the_room(in_window, tmp_path, clip, models):
    code = looks.snippet("tutorial-webcam.md")
    assert len(code.splitlines()) <= 25
    (tmp_path / "blur.py").write_text(code)
    seen = in_window("blur.py", webcam=clip, results=2, blind=1)
    assert looks.steepest(seen["first"]) < 12, "all is blurred until the first mask"
    looks.check_blurred_room(seen["last"][:, ::-1], seen["last_camera"][:, ::-1])


def test_the_windows_whole_app_blurs_the_room_and_draws_the_hands(
    in_window, tmp_path, clip, display, monkeypatch
):
    files = shared_file("models/selfie_segmentation.tflite"), task_model("gesture_recognizer.task")
    for path in files:
        shutil.copy(path, tmp_path)
    monkeypatch.setitem(display, "TENSEL_MODELS", str(tmp_path))
    (tmp_path / "call.py").write_text(looks.snippet("window.md"))
    capture = cv2.VideoCapture(str(clip))
    cv2.imwrite(str(tmp_path / "sign.png"), [capture.read()[1] for _ in range(40)][-1])
    seen = in_window("call.py", webcam="sign.png", results=2, blind=1, ample=True)
    drawn, camera = (cv2.resize(seen[name], (640, 480))[:, ::-1] for name in ("last", "last_camera"))
    assert seen["last"].shape == (720, 1280, 3)
    assert looks.steepest(drawn[looks.POSTER]) < 8 < 30 < looks.steepest(camera[looks.POSTER])
    assert cv2.PSNR(drawn[100:160, 280:320], camera[100:160, 280:320]) > 30, "the face is sharp"
    assert looks.near(seen["last"], (76, 255, 169), 10).sum() > 100, "the bones of a hand"


def test_face_control_adds_at_most_6_lines_and_moves_the_paddle(in_window, tmp_path, clip, models):
    lines = looks.snippet("tutorial-game.md", "diff").splitlines()
    assert {line[:1] for line in lines} == {"", " ", "+"}
    assert sum(line.startswith("+") for line in lines) <= 6
    before = "\n".join(line[1:] for line in lines if not line.startswith("+"))
    assert not any(word in before for word in ("ts.", "camera", "faces"))
    (tmp_path / "paddle.py").write_text("\n".join(line[1:] for line in lines))
    _, frame = cv2.VideoCapture(str(clip)).read()
    cv2.imwrite(str(tmp_path / "aside.png"), np.roll(frame, -100, axis=1))
    seen = in_window("paddle.py", webcam="aside.png", results=1, blind=1)
    first, last = (looks.centre(looks.near(seen[name], 255))[0] for name in ("first", "last"))
    assert abs(first - 400) < 1
    assert abs(last - 800 * (640 - (looks.FACE[0] - 100)) / 640) < 15


def test_the_post_effect_doubles_the_games_picture(ctx):
    screen, names, earlier = ctx.simple_framebuffer((640, 360)), {"ctx": ctx}, ctx.fbo

    def draw_game():
        ctx.clear(0.2, 0.4, 0.6)
        ctx.clear(1, 0.5, 0, viewport=(100, 0, 60, 50))

    names.update(draw_game=draw_game, running=lambda: names["effect"].result is None)
    with patch.object(ctx, "_screen", screen):
        exec(looks.snippet("tutorial-post-effect.md"), names)
    (earlier or screen).use()
    drawn = ts.image_from_texture(screen)[..., :3]
    assert names["effect"].result.texture.size == (640, 360)
    assert looks.near(drawn[264:356, 204:316], (255, 128, 0)).all()
    assert looks.near(drawn[4:256, 4:-4], (51, 102, 153)).all()


def test_the_script_of_the_scripting_page(cli):
    Path("script.py").write_text(looks.snippet("scripting.md"))
    cv2.imwrite("in.png", np.full((30, 40, 3), (200, 100, 50), np.uint8))
    cli(
        "play",
        "script.py",
        "--source",
        "in.png",
        "--headless",
        "--budget",
        1e5,
        "--frames",
        2,
        "-o",
        "out.png",
    )
    drawn = looks.read("out.png")
    assert looks.near(drawn[60:380, 20:-20], (50, 100, 200)).all()
    assert looks.near(drawn[8:26, 8:80], 255, 60).sum() > 10
