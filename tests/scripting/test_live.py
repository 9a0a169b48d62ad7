"""Shader files, the modules beside a script, and sliders."""

import builtins
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tensel as ts
from tensel._scripting import panels, watcher
from tests.support.host import Host, live_objects, snapshot
from tests.support.waiting import until

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
OWN_PROGRAM = """
    from pathlib import Path
    COVER = "#version 330\\nvoid main() { gl_Position = vec4(gl_VertexID & 1, gl_VertexID / 2, 0, 0) * 4.0"
    COVER += " - vec4(1, 1, 0, -1); }"
    def start(app):
        path = Path(__file__).with_name("a.frag")
        app.triangle = app.ctx.vertex_array(app.ctx.program(COVER, "#version 330\\n" + READ), [])
    def draw(app):
        app.triangle.render(vertices=3)
        app.state["log"].append("first")
"""


def flat(color):
    return f"out vec4 color;\nvoid main() {{\n    color = vec4({color}, 1);\n}}\n"


def save(script, name, content):
    path = script.path.parent / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    script.wait()


def shown(script, target):
    target.clear()
    script.tick()
    return tuple(target.read()[:3])


@pytest.mark.parametrize("read", ["path.read_text()", "open(path, 'rb').read().decode()"])
def test_a_typo_in_a_shader_that_the_script_reads_keeps_the_last_good_one(script, target, read):
    text, opens = OWN_PROGRAM.replace("READ", read), (builtins.open, io.open, list(sys.meta_path))
    save(script, "a.frag", flat("1, 0, 0"))
    host = script.open(text)
    assert shown(script, target) == RED
    save(script, "a.frag", flat("0, 1, O"))
    assert [shown(script, target) for _ in range(2)] == [RED, RED]
    script.save(text.replace("first", "second"))
    assert (shown(script, target), script.log) == (RED, ["second"])
    assert "GLSL" in host.error
    save(script, "a.frag", flat("0, 1, 0"))
    assert (shown(script, target), script.log, host.error) == (GREEN, ["second"], None)
    assert (builtins.open, io.open, sys.meta_path) == opens


def test_a_script_that_writes_its_shader_does_not_restart_itself(script):
    script.open(
        """
        from pathlib import Path
        def start(app):
            Path(__file__).with_name("a.frag").write_text("text")
            app.state["log"].append(Path(__file__).with_name("a.frag").read_text())
        """
    )
    assert script.tick() == ["text"]
    script.save(script.path.read_text())
    assert script.tick() == ["text"]
    script.wait()
    assert script.tick() == []


def test_each_module_reloads_and_keeps_its_last_good_text(script, monkeypatch):
    monkeypatch.setattr(watcher, "_SAVE_SECONDS", 0.1)
    save(script, "live_a.py", "def value(): return 1")
    save(script, "live_parts/b.py", "VALUE = 1")
    host = script.open(
        """
        import live_a
        from live_parts import b
        def draw(app): app.state["log"].append((live_a.value(), b.VALUE))
        """
    )
    assert script.tick() == [(1, 1)]
    for name, text, expected, error in (
        ("live_parts/b.py", "VALUE = 2", (1, 2), None),
        ("live_a.py", "def value(: return 2", (1, 2), "live_a.py:1: SyntaxError"),
        ("live_parts/b.py", "VALUE = 3", (1, 3), "live_a.py:1: SyntaxError"),
        ("live_a.py", "\ndef value(): return 1 / 0", (1, 3), "live_a.py:2: ZeroDivisionError"),
        ("live_parts/b.py", "VALUE = 4", (1, 4), "live_a.py:2: ZeroDivisionError"),
        ("live_a.py", "def value(): return 5", (5, 4), None),
    ):
        save(script, name, text)
        assert script.tick(2) == [expected] * 2, text
        assert host.error is None if error is None else error in host.error
    script.path.with_name("live_a.py").unlink()
    script.wait()
    save(script, "live_parts/b.py", "VALUE = 6")
    assert script.tick() == [(5, 6)]
    host.release()
    assert not {"live_a", "live_parts", "live_parts.b"} & sys.modules.keys()


def test_a_shader_gets_pictures_and_numbers_by_name_whatever_the_hosts_state(script, ctx, target):
    picture, mask = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    code = """// café
        uniform sampler2D picture, mask, nothing;
        uniform float time, gain = 0.5;
        uniform vec2 resolution, mouse;
        uniform int steps[2];
        uniform bool is_on;
        in vec2 uv;
        out vec4 color;
        void main() {
            float red = texture(picture, uv).r * gain + texture(nothing, uv).r;
            float green = texture(mask, gl_FragCoord.xy / resolution).g * time;
            color = vec4(red, green, (mouse.y + float(steps[0] * steps[1])) / 51.0, is_on ? 0.8 : 0.0);
        }"""
    save(script, "fx/a.frag", code.replace("\n", "\r\n").encode("utf-8-sig"))
    source = ts.texture_from_image(ctx, picture)
    host = script.open(
        """
        def draw(app):
            app.shader("fx/a.frag", mask=app.state["mask"], nothing=None, steps=(3, 4), is_on=True, unused=1)
        """,
        source=source,
    )
    host.state["mask"] = ts.wrap(ctx, ts.texture_from_image(ctx, mask[::-1]), top_first=True)
    host.input.mouse = 0, 3
    target.clear(1, 1, 1, 1)
    script.tick()
    assert host.error is None
    expected = 51 + 0.8 * np.dstack([picture[..., 0] / 2, mask[..., 1] / 4, np.full((8, 8), 85)])
    np.testing.assert_allclose(ts.image_from_texture(target)[..., :3], expected, atol=1.5)
    with Host(ctx):
        before = snapshot(ctx)
        script.tick()
        assert (snapshot(ctx), host.error) == (before, None)


def test_app_shader_keeps_its_last_good_program_and_never_restarts_the_script(script, ctx, target, caplog):
    text = "def start(app): app.state['log'].append('start')\ndef draw(app): app.shader('a.frag', tint=1)"
    host = script.open(text)
    assert shown(script, target) == (0, 0, 0)
    assert "Cannot read" in host.error
    save(script, "a.frag", flat("1, 0, 0"))
    assert (shown(script, target), host.error) == (RED, None)
    objects = None
    for code, words in (
        (flat("0, 1, O"), "a.frag:3: "),
        ("#version 330 core\n" + flat("0, 1, O"), "a.frag:4: "),
        (flat("0, 1, 0").encode("utf-16"), "UTF-8"),
        ("uniform sampler2D mask;" + flat("texture(mask, vec2(0)).rgb"), "`mask`"),
        ("uniform vec3 tint;" + flat("tint"), "`tint` takes 3 numbers"),
    ):
        caplog.clear()
        save(script, "a.frag", code)
        assert [shown(script, target) for _ in range(2)] == [RED, RED]
        assert words in host.error
        if words == "UTF-8":  # moderngl never frees a program that did not compile
            objects = live_objects(ctx)
        assert (caplog.messages, script.log) == ([host.error], [])
    script.save(text.replace("tint=1", "tint=(0, 0, 1)"))
    assert (shown(script, target), host.error) == (BLUE, None)
    assert live_objects(ctx) == objects


def test_a_slider_follows_the_mouse_and_lasts_over_reloads(script, ctx, target):
    text = """
        def draw(app):
            values = app.slider("gain", 0, HIGH), app.slider("count", 1, 9, 2, step=1)
            app.state["log"].append((*values, bool(app.input.buttons | app.input.clicked)))
    """
    screen = ctx.framebuffer(ctx.texture((308, 108), 4))
    screen.clear()
    screen.use()
    host = script.open(text.replace("HIGH", "4"))
    assert script.tick() == [(2, 2, False)]

    def mouse(x, y, *, clicks=False, holds=True):
        host.input.mouse, host.input.buttons = (x, y), {"left"} if holds else set()
        host.input.clicked = {"left"} if clicks else set()
        return script.tick()[0]

    assert mouse(156, 50, clicks=True) == (1, 2, False)
    assert mouse(244, 90) == (3, 2, False)
    assert mouse(0, 0, holds=False) == (3, 2, False)
    assert mouse(20, 50, clicks=True) == mouse(200, 50) == (3, 2, True)
    assert mouse(295, 90, clicks=True, holds=False) == (3, 9, False)
    script.save(text.replace("HIGH", "6"))
    screen.clear()
    assert script.tick() == [(3, 9, False)]
    assert type(script.log[0][1]) is int
    rows, columns = np.nonzero((ts.image_from_texture(screen)[:64, :, :3] == panels.SCRIPT_COLOR).all(axis=2))
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((200, 54))
    script.save(text.replace("HIGH", "2.5"))
    assert script.tick() == [(2.5, 9, False)]
    script.save(text.replace("HIGH", "0"))
    script.tick()
    assert "less than its `high`" in host.error
    script.save("def draw(app): pass")
    screen.clear()
    script.tick()
    assert not any(screen.read())
    target.use()


@pytest.mark.slow
def test_in_a_window_with_a_real_mouse_and_a_typo(tmp_path, display):
    if not shutil.which("xdotool"):
        pytest.skip("needs xdotool")
    (tmp_path / "a.frag").write_text("uniform float red;\n" + flat("red, 0, 0"))
    (tmp_path / "a.py").write_text(
        "def draw(app):\n"
        "    app.shader('a.frag', red=app.slider('red', 0, 1, 0))\n"
        "    print(*app.target.read((0, 0, 1, 1)), flush=True)\n"
    )
    command = [sys.executable, "-m", "tensel", "play", "a.py"]
    with (tmp_path / "out").open("w") as out:
        player = subprocess.Popen(command, cwd=tmp_path, env=display, stdout=out, stderr=out)

    def see(words):
        until(lambda: words in (tmp_path / "out").read_text())

    try:
        see("0 0 0\n")
        click = "search --name tensel mousemove --window %1 625 460 click 1"
        subprocess.run(["xdotool", *click.split()], env=display, check=True)
        see("255 0 0\n")
        (tmp_path / "a.frag").write_text("uniform float red;\n" + flat("0, rde, 0"))
        see("a.frag:4: ")
        (tmp_path / "a.frag").write_text("uniform float red;\n" + flat("0, red, 0"))
        see("0 255 0\n")
    finally:
        player.kill()
        player.wait()
    assert "0 0 0" not in (tmp_path / "out").read_text().partition("255 0 0")[2]
