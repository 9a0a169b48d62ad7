"""Files whose names no Windows code page can spell, and which OpenCV cannot open there by itself."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import tensel as ts
from tensel._base.resources import ASSETS
from tests.support.oracle import run_onnxruntime
from tests.support.videos import number_of, picture, write_clip

NAME = "é снимок 写真"
DEMOS = Path(__file__).resolve().parents[2] / "demos"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / NAME
    folder.mkdir()
    Image.fromarray(picture(3)).save(folder / NAME, "png")
    model = onnx.load(ASSETS / "upscale_x2.onnx")
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="weights")
    return folder


def test_pictures_and_videos(ctx, folder):
    with ts.Camera(ctx, folder / NAME) as camera:
        assert camera.status == "still"
        ts.save_image(camera.texture, folder / f"{NAME}.png")
    np.testing.assert_array_equal(Image.open(folder / f"{NAME}.png"), picture(3))
    with ts.Camera(ctx, write_clip(folder / f"{NAME}.mp4", 3), stepped=True) as camera:
        assert [number_of(ts.image_from_texture(camera.texture)) for _ in iter(camera.step, False)] == [
            0,
            1,
            2,
        ]


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_models(ctx, folder, backend, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))  # on Windows it holds the user's name
    ts.load(folder / "net.onnx").save(folder / f"{NAME}.tensel")
    x = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    expected = run_onnxruntime(onnx.load(ASSETS / "upscale_x2.onnx"), {"image": x})
    with ts.Worker(ts.load(folder / f"{NAME}.tensel"), ctx, backend=backend) as worker:
        np.testing.assert_allclose(worker.run(x), expected, atol=1e-4)
        assert worker.profile(x)


def test_commands(cli, folder):
    cli("run", folder / "net.onnx", folder / NAME, "-o", folder / f"{NAME}.png")
    assert Image.open(folder / f"{NAME}.png").size == (128, 96)
    cli("run", folder / "net.onnx", write_clip(folder / "in.mkv", 2), "-o", folder / f"{NAME}.mp4")
    cli("inspect", folder / "net.onnx", "--html", folder / f"{NAME}.html")
    assert (folder / f"{NAME}.mp4").stat().st_size and (folder / f"{NAME}.html").stat().st_size


def test_a_command_names_such_a_file_in_a_narrow_encoding(folder):
    command = [sys.executable, "-m", "tensel", "convert", "net.onnx", f"{NAME}.tensel"]
    said = subprocess.check_output(command, cwd=folder, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert said.startswith(f"Wrote {NAME}".encode("cp1252", "backslashreplace"))


@pytest.mark.slow
@pytest.mark.parametrize("demo", ["game.py", "post_effect.py"])
def test_demos(folder, demo):
    output = folder / f"{NAME}.png"
    subprocess.run([sys.executable, DEMOS / demo, "--headless", "--frames", "1", "-o", output], check=True)
    assert np.std(Image.open(output)) > 5
