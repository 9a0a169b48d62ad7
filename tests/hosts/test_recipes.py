"""Runs the recipes of docs/hosts.md, and compares what the X server shows with onnxruntime.

Most hosts are in the dependency group `hosts`. TENSEL_HOSTS_PYTHON may name another interpreter, which has
that group and tensel.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tensel._demo.loop import MODEL
from tests.demos import looks
from tests.support import old_opengl
from tests.support.oracle import run_onnxruntime

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the X server's screen")

PYTHON = os.environ.get("TENSEL_HOSTS_PYTHON", sys.executable)
WATCH = Path(__file__).with_name("watch.py")
PAGE = (looks.ROOT / "docs" / "hosts.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### (.*?)\n.*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))

QUIT_PYGAME = "pygame.event.post(pygame.event.Event(pygame.QUIT))"
# The module that a recipe needs, and what closing its window does.
HOSTS = {
    "pygame without OpenGL": ("pygame", QUIT_PYGAME),
    "pygame with OpenGL": ("pygame", QUIT_PYGAME),
    "pyglet": ("pyglet", "pyglet.clock.schedule_once(lambda _: window.close(), 0)"),
    "arcade": ("arcade", "arcade.schedule_once(lambda _: arcade.close_window(), 0)"),
    "moderngl-window": ("moderngl_window", "moderngl_window.window().is_closing = True"),
    "PyOpenGL": ("OpenGL", "glfw.set_window_should_close(window, True)"),
    "Qt": ("PySide6", "app.exit()"),
    "PyQt5": ("PyQt5", "app.exit()"),
    "Panda3D": ("panda3d", "base.task_mgr.add(lambda task: base.user_exit())"),
    "raylib": ("pyray", "rl.window_should_close = lambda: True"),
}
# Statements that wrap more of a host's objects. Each holds the scene.
QT_PICTURES = """
view.kept = QOpenGLFramebufferObject(320, 180)
vision.Overlay(ctx, ts.wrap(ctx, view.kept)).picture(view.game)
pictures = [ts.wrap(ctx, QOpenGLTexture(view.kept.toImage()), top_first=True)]
pictures += [ts.wrap(ctx, view.kept.texture())]
"""
PICTURES = {
    "pyglet": """
atlas = pyglet.image.atlas.TextureAtlas(1024, 512)
images = [atlas.add(pyglet.image.load("scene.png"), border=3) for _ in range(2)]
pictures = [ts.wrap(ctx, each) for each in (target, scene.image, images[1])]
""",
    "arcade": """
window = arcade.get_window()
pictures = [ts.wrap(ctx, window.camera.render_target.color_attachments[0])]
pictures += [ts.wrap(ctx, window.ctx.load_texture("scene.png"))]
""",
    "Qt": "from PySide6.QtOpenGL import QOpenGLFramebufferObject" + QT_PICTURES,
    "PyQt5": "from PyQt5.QtGui import QOpenGLFramebufferObject" + QT_PICTURES,
    "Panda3D": "pictures = [ts.wrap(ctx, world.find_texture('scene'))]",
    "raylib": "pictures = [ts.wrap(ctx, scene, top_first=True), ts.wrap(ctx, target.texture)]",
}


def recipe(host):
    if host != "PyQt5":
        return RECIPES[host]
    code = RECIPES["Qt"].replace("PySide6", "PyQt5")
    # Reading a file imports OpenCV, whose own Qt plug-in would abort the app.
    opencv = "from tensel._media.picture_reader import read_picture\nread_picture('scene.png')\n"
    code = code.replace("app, view =", opencv + "app, view =")
    return code.replace("QtOpenGLWidgets", "QtWidgets").replace("QtOpenGL ", "QtGui ")


def scene():
    """Rings around an off-centre point, without symmetry and without black."""
    y, x = np.mgrid[:180, :320]
    rings = np.hypot(x - 100, y - 60) // 9 % 2
    return np.uint8(np.stack([60 + x / 2, 60 + y, 70 + 130 * rings], axis=-1))


@pytest.fixture(scope="module")
def expected():
    model = onnx.load(MODEL)
    feeds = {model.graph.input[0].name: np.float32(scene().transpose(2, 0, 1)[None] / 255)}
    picture = 255 * run_onnxruntime(model, feeds)[0][0].transpose(1, 2, 0).clip(0, 1)
    picture[20:30, 20:120] = (255, 0, 0)
    return picture


def require_in_host(module):
    finding = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    if subprocess.run([PYTHON, "-c", finding]).returncode:
        pytest.skip(f"needs {module}: pip install --group hosts")


def cases():
    for host in HOSTS:
        yield pytest.param(host, False, id=host, marks=[pytest.mark.slow] * (host != "pygame with OpenGL"))
        yield pytest.param(host, True, id=f"{host} as on a Mac", marks=pytest.mark.slow)


def test_every_recipe_is_tested():
    assert RECIPES.keys() == HOSTS.keys() - {"PyQt5"}


@pytest.mark.parametrize(("host", "as_on_a_mac"), list(cases()))
def test_the_window_shows_the_upscaled_scene(display, tmp_path, expected, host, as_on_a_mac):
    module, quit_statement = HOSTS[host]
    require_in_host(module)
    environment = {name: value for name, value in display.items() if not name.startswith(("SDL_", "QT_"))}
    environment |= old_opengl.environment("4.1") if as_on_a_mac else {}
    code, is_old = recipe(host), "MESA_GL_VERSION_OVERRIDE" in environment
    (tmp_path / "game.py").write_text(code.replace('sys.platform == "darwin"', str(is_old)), encoding="utf-8")
    Image.fromarray(scene()).save(tmp_path / "scene.png")
    command = [PYTHON, WATCH, "game.py", PICTURES.get(host, "pictures = []"), quit_statement]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr

    version, error = re.search(r"^OpenGL (\d+) (\w+)", done.stdout, re.MULTILINE).groups()
    assert error == "GL_NO_ERROR" and (int(version) < 430) == is_old
    screen = Image.open(tmp_path / "screen.png").convert("RGB")
    np.testing.assert_allclose(screen.crop(screen.getbbox()), expected, atol=1)
    with np.load(tmp_path / "pictures.npz") as pictures:
        assert bool(pictures) == (host in PICTURES)
        for picture in pictures.values():
            np.testing.assert_array_equal(picture[..., :3], scene())
