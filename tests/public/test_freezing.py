"""A game that PyInstaller builds, with the commands of docs/shipping.md."""

import re
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import onnx
import pytest

from tensel._base.packages import DISPENSABLE
from tensel._base.resources import ASSETS
from tests.support.oracle import run_onnxruntime

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs/shipping.md").read_text(encoding="utf-8").replace("\\\n", "")
DEFAULT, LEAN, WITH_MODELS = (
    shlex.split(line, comments=True) for line in re.findall("^pyinstaller (.*)", MANUAL, re.MULTILINE)
)

GAME = """
from pathlib import Path
import numpy as np
import tensel as ts

for name in dir(ts):
    getattr(ts, name)
ctx = ts.create_context()
picture = ts.texture_from_image(ctx, np.load("small.npy"))
own = list(Path(__file__).parent.glob("models/*"))
upscaled = ts.vision.ImageFilter(ctx, *own)(picture).texture
np.save("large.npy", ts.image_from_texture(upscaled))
print("own model" if own else "built-in model")
try:
    ts.save_image(upscaled, "large.png")
except ts.DeviceError as error:
    print(error)
"""


def test_the_manual_leaves_out_and_explains_each_package_that_can_go():
    assert set(LEAN[2::2]) == set(DISPENSABLE)
    explained = " ".join(re.findall(r"^\| (`.*?) \|", MANUAL, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", explained)) == set(DISPENSABLE)


def built(folder, install, arguments):
    """The game's folder. The environment that built it is gone, as on a player's machine."""
    venv.create(folder / "env", with_pip=True)
    scripts = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    pip = [scripts / "pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "requirements.lock"]
    subprocess.run([*pip, "pyinstaller", *install], check=True)
    (folder / "game.py").write_text(GAME)
    (folder / "models").mkdir()
    shutil.copy(ASSETS / "upscale_x2.onnx", folder / "models")
    subprocess.run([scripts / "pyinstaller", "--log-level=WARN", *arguments], cwd=folder, check=True)
    shutil.rmtree(folder / "env")
    return folder / "dist/game"


def play(game, folder):
    """What the game prints, once its picture has been compared with onnxruntime's."""
    small = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    np.save(folder / "small.npy", small)
    said = subprocess.check_output([game / "game"], cwd=folder, text=True)
    feeds = {"image": small.transpose(2, 0, 1)[None] / np.float32(255)}
    (expected,) = run_onnxruntime(onnx.load(ASSETS / "upscale_x2.onnx"), feeds)
    expected = 255 * expected[0].transpose(1, 2, 0).clip(0, 1)
    np.testing.assert_allclose(np.load(folder / "large.npy")[..., :3], expected, atol=1)
    return said


def megabytes(folder):
    size = sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6
    print(f"The game has {size:.0f} MB.")
    return size


@pytest.mark.slow
def test_a_default_build_runs_the_upscaler(tmp_path):
    game = built(tmp_path, [ROOT], DEFAULT)
    megabytes(game)
    assert play(game, tmp_path) == "built-in model\n"
    assert (tmp_path / "large.png").is_file()


@pytest.mark.slow
def test_without_the_unused_packages_it_is_under_150_mb(tmp_path):
    game = built(tmp_path, [f"{ROOT}[cpu]"], LEAN)
    assert megabytes(game) < 150
    assert re.match("built-in model\n.*needs opencv-python.*exclude the module cv2", play(game, tmp_path))


@pytest.mark.slow
def test_a_build_from_a_checkout_runs_a_model_of_its_own(tmp_path):
    game = built(tmp_path, ["--editable", ROOT], [*LEAN, *WITH_MODELS[1:]])
    assert play(game, tmp_path).startswith("own model\n")
