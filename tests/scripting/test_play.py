import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from tensel._scripting import panels

BLUE = "def draw(app):\n    app.ctx.clear(0, 0, 1)\n"


def read(path):
    return cv2.imread(str(path))[..., ::-1]


def count(pixels, color):
    return (pixels == color).all(axis=2).sum()


def test_in_a_window_with_the_graph_and_a_reload(tmp_path, display):
    leaves = f"{BLUE}    raise SystemExit"
    saves_itself = (
        "import pathlib, time\n"
        f"def start(app): pathlib.Path(__file__).write_text({leaves!r})\n"
        "def draw(app): time.sleep(0.1)"
    )
    (tmp_path / "a.py").write_text(saves_itself)
    command = [sys.executable, "-m", "tensel", "play", "a.py", "--frames", "600", "-o", "a.png"]
    done = subprocess.run(command, cwd=tmp_path, env=display, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    picture = read(tmp_path / "a.png")
    graph = picture[-72:-8, 8:208]
    assert count(picture, (0, 0, 255)) == 640 * 480 - 200 * 64
    assert count(graph, (0, 0, 255)) == 0
    bars = min(int(done.stdout.split()[1]) - 1, 100)  # one for each frame before the last
    # A bar is two pixels wide. After very slow frames, the dotted rule lies on one of them.
    is_bar = (graph[-1] == panels.SCRIPT_COLOR).all(axis=1).reshape(100, 2).any(axis=1)
    assert is_bar.tolist() == [False] * (100 - bars) + [True] * bars


def test_the_graphs_bars_are_to_scale(ctx):
    graph = panels.FrameGraph(ctx)
    for frame_ms in (1000 / 60, 1000 / 60, 25, 500):
        graph.add(frame_ms / 2, 4.1)
    plot = graph.pixels()[16:]
    columns = [plot[:, [x]] for x in (195, 197, 199)]
    assert [count(column, panels.SCRIPT_COLOR) for column in columns] == [6] * 3
    assert [count(column, panels.FRAME_COLOR) for column in columns] == [6, 12, 42]


def test_arguments_source_and_leaving(cli):
    cv2.imwrite("red.png", np.full((3, 5, 3), (0, 0, 255), np.uint8))
    Path("a.py").write_text(
        "import sys\n"
        "def draw(app):\n"
        "    app.ctx.clear(*(byte / 255 for byte in app.frame.read()[:3]))\n"
        "    if app.time > 0.04: sys.exit(int(app.args[1]))\n"
        "def stop(app): print('stopped', app.args, app.input.mouse)\n"
    )
    options = ["--headless", "--source", "red.png", "--size", "32x16", "--no-graph", "-o", "out.png"]
    output = cli("play", "a.py", "x y", "0", *options)
    assert output == "stopped ('x y', '0') (16.0, 8.0)\nDrew 3 frames.\nWrote out.png\n"
    assert count(read("out.png"), (255, 0, 0)) == 32 * 16
    cli("play", "a.py", "x", "7", *options, status=7)


def test_an_error_is_shown_once_as_text_and_on_screen(cli):
    Path("a.py").write_text(BLUE + "    raise ValueError('\\x1b[2J é')\n", encoding="utf-8")
    output = cli("play", "a.py", "--headless", "--frames", 3, "-o", "out.png", status=1)
    assert output.count("a.py:3: ValueError: \\x1b[2J é") == 1
    assert "Traceback" not in output
    banner = read("out.png")[:36]
    assert count(banner, panels.ERROR_COLOR) > 20_000
    assert (banner.min(axis=2) > 180).sum() > 50


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("b.py", 1, "no script file"),
        ("a.py --source clip.mp4", 1, "no file 'clip.mp4'"),
        ("a.py --budget 0", 2, "--budget"),
        ("a.py --budget nan", 1, "positive"),
        ("a.py --size 3x2 --frames 2", 0, "Drew 2 frames"),
    ],
)
def test_mistakes_get_a_message(cli, arguments, status, message):
    Path("a.py").write_text(BLUE)
    assert message in cli("play", "--headless", *arguments.split(), status=status)
