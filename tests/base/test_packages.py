"""The packages that a game may leave out: nothing else imports them, and what needs one says so."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tensel._base.packages import DISPENSABLE, require
from tensel._base.resources import ASSETS
from tensel._formats.labels import read_labels
from tensel._media.window import has_display
from tests.support.videos import write_clip

UPSCALER = ASSETS / "upscale_x2.onnx"


def python(code, **settings):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_no_public_name_imports_one():
    code = "import sys, tensel; [getattr(tensel, name) for name in dir(tensel)]; print(*sys.modules)"
    imported = set(python(code).split())
    assert "tensel.vision" in imported
    assert not imported & set(DISPENSABLE)


def written(name, text):
    Path(name).write_text(text)
    return name


def overlay(ctx):
    vision.Overlay(ctx)


def download(ctx):
    with socket.create_server(("127.0.0.1", 0)) as server:
        vision.get_model("face", ".", source=f"http://127.0.0.1:{server.getsockname()[1]}/")


USES = {
    "reading a picture": ("cv2", lambda ctx: ts.texture_from_image(ctx, "a.png")),
    "writing a picture": ("cv2", lambda ctx: ts.save_image(ctx.texture((2, 2), 4), "a.png")),
    "a webcam": ("cv2", lambda ctx: ts.Camera(ctx, 0)),
    "a camera on a file": ("cv2", lambda ctx: ts.Camera(ctx, write_clip(Path("a.mp4"), 2))),
    "an overlay": ("cv2", overlay),
    "a video": ("av", lambda ctx: ts.Camera(ctx, write_clip(Path("a.mp4"), 2))),
    "a window": ("glfw", lambda ctx: has_display()),
    "the hub": ("huggingface_hub", lambda ctx: ts.load("hf://owner/repo/model.onnx")),
    "a download": ("pooch", download),
    "tuning": ("rich", lambda ctx: ts.Worker(ts.load(UPSCALER), ctx).tune((1, 3, 8, 8))),
    "a script": ("watchfiles", lambda ctx: ts.ScriptHost(ctx, written("a.py", "def update(app): pass"))),
    "labels": ("yaml", lambda ctx: read_labels(Path(written("a.yaml", "names: [a]")))),
}


@pytest.mark.parametrize("use", USES)
def test_what_needs_one_that_a_frozen_game_lacks_names_it(ctx, monkeypatch, tmp_path, use):
    package, call = USES[use]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ts.DeviceError, match=f"do not exclude the module {package}") as caught:
        call(ctx)
    assert isinstance(caught.value, ImportError) and caught.value.name == package


def test_a_camera_on_a_function_needs_none(ctx, monkeypatch):
    class Capture:
        def isOpened(self):
            return True

        def read(self):
            return True, np.full((4, 6, 3), 9, np.uint8)

        def get(self, _):
            return 0

        def release(self):
            pass

    for package in DISPENSABLE:
        monkeypatch.setitem(sys.modules, package, None)
    with ts.Camera(ctx, Capture) as camera:
        assert camera.step()
        assert (ts.image_from_texture(camera.texture)[..., :3] == 9).all()


def test_one_that_does_not_load_is_not_called_missing(monkeypatch, tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cv2", raising=False)
    with pytest.raises(ts.DeviceError, match=r"needs opencv-python.*libGL.*the system library that it lacks"):
        require("cv2", purpose="This")


@pytest.mark.skipif(sys.platform != "linux", reason="only OpenCV's Linux wheel has a Qt")
@pytest.mark.parametrize("is_qt_app", [True, False])
def test_opencv_takes_qts_plug_ins_only_where_there_is_no_qt_app(is_qt_app):
    code = f"""
import os, sys, types
if {is_qt_app}:
    sys.modules["PyQt5"] = types.ModuleType("PyQt5")
from tensel._base.packages import require
require("cv2", purpose="This")
print(os.environ.get("QT_QPA_PLATFORM_PLUGIN_PATH"), os.environ["QT_QPA_FONTDIR"])"""
    settings = {**os.environ, "QT_QPA_FONTDIR": "mine"}
    settings.pop("QT_QPA_PLATFORM_PLUGIN_PATH", None)
    found = python(code, env=settings)
    assert found == "None mine" if is_qt_app else "cv2" in found
