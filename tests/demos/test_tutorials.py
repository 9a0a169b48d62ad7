"""Runs the very snippets of the docs."""

import re
import shutil
import textwrap
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np
import pytest

import tensel as ts
from tests.demos import looks
from tests.support.samples import shared_file, task_model


@pytest.mark.slow
def test_the_blur_app_has_at_most_25_lines_and_blurs_the_room(in_window, tmp_path, clip, models):
    code = looks.snippet("tutorial-webcam.md")
    assert len(code.splitlines()) <= 25
    (tmp_path / "blur.py").write_text(code)
    seen = in_window("blur.py", webcam=clip, results=2, blind=1)
    assert looks.steepest(seen["first"]) < 12, "all is blurred until the first mask"
    looks.check_blurred_room(seen["last"][:, ::-1], seen["last_camera"][:, ::-1])


@pytest.mark.slow
def test_the_later_steps_of_the_webcam_tutorial_fit_into_its_app(in_window, tmp_path, clip, models):
    app, replace, mesh, record = looks.snippets("tutorial-webcam.md")
    steps = (replace + mesh).splitlines(keepends=True)
    before = "".join(line for line in steps if "# before the loop" in line)
    within = "".join(line for line in steps if "# before the loop" not in line)
    setup, loop = app.split("    for dt in window:\n")
    loop = record.replace("        ...\n", loop + textwrap.indent(within, " " * 8))
    loop = re.sub(r"budget_ms=\d+", "budget_ms=1e5", loop)  # so that both tasks have results
    (tmp_path / "app.py").write_text(setup + textwrap.indent(before + loop, " " * 4))
    cv2.imwrite(str(tmp_path / "beach.jpg"), np.full((48, 64, 3), (40, 120, 220), np.uint8))
    seen = in_window("app.py", webcam=clip, results=6)
    with av.open(tmp_path / "me.mp4") as video:
        recorded = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)][-1]
    for picture in seen["last"], recorded:
        assert looks.near(picture[:, ::-1][looks.POSTER], (220, 120, 40)).all()
    face = np.s_[100:160, 320:360]
    assert cv2.PSNR(seen["last"][face], seen["last_camera"][face]) < 25, "a mesh covers the face"
    assert cv2.PSNR(*(seen[name][:, ::-1][looks.SWEATER] for name in ("last", "last_camera"))) > 30


def test_the_readmes_app_blurs_the_room_and_draws_the_hands(in_window, tmp_path, clip, display, monkeypatch):
    files = shared_file("models/selfie_segmentation.tflite"), task_model("gesture_recognizer.task")
    for path in files:
        shutil.copy(path, tmp_path)
    monkeypatch.setitem(display, "TENSEL_MODELS", str(tmp_path))
    (tmp_path / "call.py").write_text(looks.snippet("../README.md"))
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


def test_the_first_layer_of_ones_own_doubles_the_next_element(ctx, monkeypatch):
    monkeypatch.setattr(ts, "create_context", lambda: ctx)
    code, names = looks.snippet("own-layers.md"), {}
    exec(code, names)
    assert names["result"].tolist() == [[[[4, 6, 8, 8]]]]
    assert "# [[[[4, 6, 8, 8]]]]" in code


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
