"""No command loses a file: not its old output, and not an input."""

import os
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support.full_disk import check_full_disk, contents
from tests.support.oracle import Const, noise, one_operator
from tests.support.platforms import symlink
from tests.support.videos import write_clip

PLAY = "play script.py --headless --frames 1 --size 64x48"


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("photo.png", "sprite.png"):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(tmp_path / name)
    write_clip(tmp_path / "clip.mkv", count=3, sound="aac")
    model, _ = one_operator("Conv", noise(rng, 1, 3, 16, 16), Const(noise(rng, 3, 3, 1, 1)))
    onnx.save(model, tmp_path / "net", save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "script.py").write_text(
        "import tensel as ts\ndef start(app): ts.texture_from_image(app.ctx, 'sprite.png'); ts.load('net')"
    )


@pytest.mark.parametrize(
    "command",
    [
        "run net photo.png -o old.png",
        "run net photo.png -o old.npz",
        "run net clip.mkv -o old.mp4",
        *(
            pytest.param(f"run net clip.mkv -o old.{kind}", marks=pytest.mark.slow)
            for kind in ("npz", "mkv", "avi")
        ),
        "convert net old.tensel",
        "inspect net --html old.html",
        "demo --headless --frames 1 --size 32x16 -o old.png",
        f"{PLAY} -o old.png",
    ],
)
def test_a_full_disk_keeps_the_old_output(tmp_path, command):
    (tmp_path / command.split()[-1]).write_bytes(b"old")
    check_full_disk(tmp_path, 50, "tensel", *command.split())


def test_a_full_disk_keeps_the_old_tuning(tmp_path, ctx, monkeypatch):
    from tensel._gl.device import Device
    from tensel._runtime.tuning_cache import Winners

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Winners(Device.of(ctx)).keep("float32", {"layer": "variant"})
    check_full_disk(tmp_path, 10, "tensel", "tune", "net")


@pytest.mark.parametrize("link", [symlink, os.link])
@pytest.mark.parametrize(
    ("command", "victims"),
    [
        ("run net photo.png -o out.png", "net weights photo.png"),
        ("run net photo.png -o out.npz", "weights photo.png"),
        ("run net clip.mkv -o out.mp4", "clip.mkv"),
        (f"{PLAY} --source clip.mkv -o out.png", "clip.mkv"),
        ("convert net out.tensel", "net weights"),
        ("inspect net --html out.html", "net weights"),
        (f"{PLAY} --source photo.png -o out.png", "script.py photo.png sprite.png weights"),
        (f"{PLAY} photo.png -o out.png", "photo.png"),
    ],
)
def test_no_command_writes_over_an_input(cli, tmp_path, command, victims, link):
    output = command.split()[-1]
    for victim in victims.split():
        link(victim, output)
        before = contents(tmp_path)
        said = cli(*command.split(), status=1)
        assert "would destroy an input" in said and "Wrote" not in said
        assert contents(tmp_path) == before
        os.unlink(output)


def test_the_default_output_is_no_input_either(cli):
    before = Path("photo.png").read_bytes()
    symlink("photo.png", "photo-out.png")
    assert "would destroy an input" in cli("run", "net", "photo.png", status=1)
    assert Path("photo.png").read_bytes() == before


def test_arrays_unpack_into_their_folder_and_none_is_lost(cli):
    keys = {"../up": ".._up_", ".._up": ".._up", "/a/b": "_a_b", "..\\c": ".._c", "C:/d": "C__d"}
    keys |= {name: name for name in ("head/scores", "y:0", "a..b")}
    helper = onnx.helper
    graph = helper.make_graph(
        [helper.make_node("Mul", ["x", f"k{index}"], [name]) for index, name in enumerate(keys)],
        "g",
        [helper.make_tensor_value_info("x", 1, [1, 3, 16, 16])],
        [helper.make_tensor_value_info(name, 1, None) for name in keys],
        [onnx.numpy_helper.from_array(np.float32(index + 2), f"k{index}") for index in range(len(keys))],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "names.onnx")
    assert "The key of /a/b is _a_b" in cli("run", "names.onnx", "photo.png", "-o", "out.npz")
    assert zipfile.ZipFile("out.npz").namelist() == [f"{key}.npy" for key in keys.values()]
    photo = np.asarray(Image.open("photo.png")).transpose(2, 0, 1)[None] / 255
    for index, key in enumerate(keys.values()):
        np.testing.assert_allclose(np.load("out.npz")[key], (index + 2) * photo, atol=1e-5)
