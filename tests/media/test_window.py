import shutil
import subprocess
import sys

import cv2
import pytest

import tensel as ts


def run(program, folder, environment):
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return [line for line in done.stdout.splitlines() if not line.startswith("Warning: extension")]  # Mesa's


@pytest.mark.parametrize(("frames", "close_at", "count"), [(3, None, 3), (9, 1, 2), (None, 99, 100)])
def test_headless_counts_frames_and_keeps_the_last_upright(ctx, frames, close_at, count):
    with ts.Window((5, 4), "test", headless=True, frames=frames) as window:
        for dt in window:
            assert dt == 1 / 60 and not any(window.ctx.screen.read())
            window.ctx.clear(window.frame / 255, 0, 0)
            window.target.clear(0, 0, 1, viewport=(0, 3, 5, 1))
            if window.frame == close_at:
                window.close()
        picture = ts.image_from_texture(window.ctx.screen)
        assert not list(window)
    assert (window.frame, window.size, window.scale, window.input.mouse) == (count, (5, 4), 1, (2.5, 2))
    assert window.seconds == pytest.approx((count - 1) / 60)
    assert picture[:, 0, :3].tolist() == [[0, 0, 255]] + [[count - 1, 0, 0]] * 3
    window.release()


def test_two_windows_each_draw_in_their_own_context(ctx):
    with ts.Window((2, 2), headless=True, frames=3) as red, ts.Window((3, 3), headless=True) as green:
        greens = iter(green)
        for _ in red:
            red.ctx.clear(1, 0, 0)
            assert ts.image_from_texture(red.target)[0, 0, :3].tolist() == [255, 0, 0]
            next(greens)
            green.ctx.clear(0, 1, 0)
            assert ts.image_from_texture(green.target)[2, 2, :3].tolist() == [0, 255, 0]


def test_mistakes_get_a_message(monkeypatch):
    monkeypatch.setattr("tensel._media.window.has_display", lambda: False)
    with pytest.raises(ts.DeviceError, match=r"no display.*headless=True"):
        ts.Window((8, 8), "unseen")
    for arguments, options, message in [(["title", (8, 8)], {}, "size"), ([(8, 8)], {"frames": 0}, "frames")]:
        with pytest.raises(ts.InputError, match=message):
            ts.Window(*arguments, headless=True, **options)


# Windows makes no window narrower than its buttons.
_RESIZED = """
import glfw, numpy as np, tensel as ts
with ts.Window((60, 40), "caf\\udce9", frames=500) as window:
    ctx, handle, sizes = window.ctx, glfw.get_current_context(), [(200, 120), (150, 90)]
    vertex = "void main() { gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2. - 1., 0, 1); }"
    fragment = "out vec4 color; void main() { color = vec4(1, 0, 0, 1); }"
    half = ctx.vertex_array(ctx.program(*("#version 330\\n" + each for each in (vertex, fragment))), [])
    for _ in window:
        ctx.clear(0, 0, 1)
        half.render(vertices=3)
        if window.size == sizes[0]:
            shares = (ts.image_from_texture(ctx.screen)[..., :3] / 255).mean(axis=(0, 1))
            print(sizes.pop(0), ctx.screen.size, len(ctx.screen.read()), shares.round(1))
        glfw.set_window_size(handle, *sizes[0]) if sizes else window.close()
"""


def test_the_screen_follows_a_resize(tmp_path, display):
    assert run(_RESIZED, tmp_path, display) == [
        "(200, 120) (200, 120) 72000 [0.5 0.  0.5]",
        "(150, 90) (150, 90) 40500 [0.5 0.  0.5]",
    ]


# Prints each new state of the input, and sends the next event only once the last has been handled.
_TYPIST = """
import subprocess
import glfw
import tensel as ts

steps = iter(["keydown a", "", "mousedown 1", "", "keyup a", "mouseup 1", "click 4", "", "keydown Escape"])
with ts.Window((80, 40), "typist") as window:
    handle = str(glfw.get_x11_window(glfw.get_current_context()))
    subprocess.run(["xdotool", "windowfocus", "--sync", handle, "mousemove", "--window", handle, "30", "10"])
    state, before = window.input, None
    for _ in window:
        window.target.clear(0, 1, 0)
        now = [*map(sorted, (state.keys, state.pressed, state.buttons, state.clicked)), state.scroll]
        if now != before:
            print(*(before := now))
            if step := next(steps, ""):
                subprocess.run(["xdotool", *step.split()], check=True)
    ts.save_image(window.target, "last.png")
subprocess.run(["xdotool", "keyup", "Escape", "mousemove", "640", "360"])  # as other tests expect them
print(state.mouse)
"""


@pytest.mark.skipif(not shutil.which("xdotool"), reason="needs xdotool")
def test_a_window_follows_the_keyboard_and_mouse_and_ends_on_escape(tmp_path, display):
    assert run(_TYPIST, tmp_path, display) == [
        "[] [] [] [] 0.0",
        "['a'] ['a'] [] [] 0.0",
        "['a'] [] [] [] 0.0",
        "['a'] [] ['left'] ['left'] 0.0",
        "['a'] [] ['left'] [] 0.0",
        "[] [] ['left'] [] 0.0",
        "[] [] [] [] 0.0",
        "[] [] [] [] 1.0",
        "[] [] [] [] 0.0",
        "['escape'] ['escape'] [] [] 0.0",
        "(30.0, 10.0)",
    ]
    assert (cv2.imread(str(tmp_path / "last.png")) == (0, 255, 0)).all()
