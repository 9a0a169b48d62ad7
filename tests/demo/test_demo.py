import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel._demo.scene import Canvas, Scene

DEMO = [sys.executable, "-m", "tensel", "demo", "--size", "320x180", "--frames", "1"]


def check_first_frame(ctx, path):
    """Below the labels, the left is OpenCV's bilinear, and the right is nearer to the scene at full size."""
    scene, drawn = Scene(ctx), []
    for size in ((160, 90), (320, 180)):
        canvas = Canvas(ctx, size)
        scene.draw(canvas, 0)
        drawn.append(ts.image_from_texture(canvas.texture, order="bgr")[..., :3].copy())
        canvas.release()
    scene.release()
    bilinear, truth, picture = cv2.resize(drawn[0], (320, 180)), drawn[1], cv2.imread(str(path))
    left, right = np.s_[30:, :158], np.s_[30:, 162:]
    assert truth.std() > 30
    assert cv2.PSNR(picture[left], bilinear[left]) > 40
    assert cv2.PSNR(picture[right], truth[right]) > cv2.PSNR(bilinear[right], truth[right]) + 1.5
    assert (picture[:, 159:161] == 255).all()
    for label in (picture[:30, :158], picture[:30, 162:]):
        assert (label.min(axis=2) > 180).sum() > 10


def test_with_no_display_it_writes_a_picture(ctx, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    if sys.platform != "linux" or "XDG_SESSION_TYPE" in environment:
        pytest.skip("a desktop cannot be hidden from glfw")
    done = subprocess.run(DEMO, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "There is no display, so the demo runs headless.\n")
    check_first_frame(ctx, tmp_path / "tensel-demo.png")


def test_in_a_window(ctx, tmp_path, display):
    done = subprocess.run(
        [*DEMO, "-o", "shot.png"], cwd=tmp_path, env=display, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    check_first_frame(ctx, tmp_path / "shot.png")


@pytest.mark.slow
def test_it_fills_a_window_that_has_grown(tmp_path, display):
    """As on a scaled Wayland desktop, where the pixels double at the second frame."""
    program = """import glfw, runpy
swap = glfw.swap_buffers
glfw.swap_buffers = lambda window: (glfw.set_window_size(window, 320, 180), swap(window))
runpy.run_module("tensel", run_name="__main__")"""
    command = [sys.executable, "-c", program, "demo", "--size", "160x90", "--frames", "4", "-o", "shot.png"]
    subprocess.run(command, cwd=tmp_path, env=display, check=True)
    picture = cv2.imread(str(tmp_path / "shot.png"))
    assert picture.shape == (180, 320, 3) and (picture[:, 159:161] == 255).all()
    assert picture.any(axis=2).mean() > 0.99


def test_it_moves_and_reads_nothing_back(cli, monkeypatch):
    def refuse(*_):
        pytest.fail("the demo read a tensor back")

    monkeypatch.setattr(ts.Tensor, "numpy", refuse)
    monkeypatch.setattr(ts.Tensor, "read_async", refuse)
    for frames in (1, 3):
        assert f"Drew {frames} frame" in cli(
            "demo", "--headless", "--size", "161x91", "--frames", frames, "-o", f"{frames}.png"
        )
    first, third = cv2.imread("1.png"), cv2.imread("3.png")
    assert first.shape == (91, 161, 3)
    assert 15 < cv2.PSNR(first, third) < 45


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-o demo", 1, "End it in .png"),
        ("-o nowhere/demo.png", 1, "no folder nowhere"),
        ("--frames 0", 2, "--frames"),
        ("--size 800", 2, "like 800x450"),
        ("--size 999999x9", 1, "smaller size"),
    ],
)
def test_mistakes_get_a_message(cli, arguments, status, message):
    assert message in cli("demo", "--headless", *arguments.split(), status=status)
