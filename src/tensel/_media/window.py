"""Where the commands draw: a glfw window or, with no display, an offscreen target."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import moderngl

from tensel._base import glsl
from tensel._base.errors import DeviceError
from tensel._base.packages import require
from tensel._gl.context import create_context
from tensel._gl.device import remedy
from tensel._media.picture_writer import check_picture_path, save_picture

# Nobody can close a headless run, so it ends by itself. Its clock is fixed, which makes it repeatable.
HEADLESS_FRAMES = 30
HEADLESS_FRAME_SECONDS = 1 / 60


@dataclass
class Input:
    """The keyboard and the mouse. Names are glfw's in lower case: "a", "space", "left", "f1"."""

    keys: set[str] = field(default_factory=set)
    """The keys that are held down."""
    pressed: set[str] = field(default_factory=set)
    """The keys that went down since the last frame."""
    buttons: set[str] = field(default_factory=set)
    """The mouse buttons that are held down: "left", "right" and "middle"."""
    clicked: set[str] = field(default_factory=set)
    """The mouse buttons that went down since the last frame."""
    mouse: tuple[float, float] = (0.0, 0.0)
    """The pointer, in pixels of the target from its top left corner."""
    scroll: float = 0.0
    """How far the wheel turned since the last frame; up is positive."""


class Window:
    """A context, a framebuffer to draw to, and a frame loop.

        with Window("title", (800, 450), frames=3, output=path) as window:
            for dt in window.frames():
                draw(window.target)

    The loop ends after `frames`, on Escape, on `close()` or when the user closes the window, and then saves
    the last frame to `output`.
    """

    def __init__(
        self,
        title: str,
        size: tuple[int, int],
        *,
        headless: bool = False,
        frames: int | None = None,
        output: Path | None = None,
    ) -> None:
        if output is not None:
            check_picture_path(output)
        self.output = output
        self.input = Input(mouse=(size[0] / 2, size[1] / 2))
        self.frame = 0
        """The number of frames finished."""
        self.seconds = 0.0
        self._closing = False
        self._native = _GlfwWindow(title, size, self.input) if not headless and has_display() else None
        self._limit = frames or (None if self._native else HEADLESS_FRAMES)
        if self._native:
            self.ctx = self._native.ctx
            self.target = self.ctx.screen
        else:
            self.ctx = create_context()
            largest = self.ctx.info["GL_MAX_TEXTURE_SIZE"]
            if max(size) > largest:
                self.ctx.release()
                raise DeviceError(
                    f"This device draws at most {largest} pixels a side. Choose a smaller size."
                )
            self.target = self.ctx.framebuffer(self.ctx.texture(size, 4), self.ctx.depth_renderbuffer(size))

    @property
    def is_headless(self) -> bool:
        return self._native is None

    @property
    def size(self) -> tuple[int, int]:
        """The target's size in pixels, which on a dense display is more than was asked for."""
        return self.target.size

    def set_title(self, title: str) -> None:
        if self._native:
            self._native.set_title(title)

    def close(self) -> None:
        """Makes this frame the last."""
        self._closing = True

    def frames(self) -> Iterator[float]:
        """Yields once per frame, with `target` bound, the seconds since the frame before."""
        dt = HEADLESS_FRAME_SECONDS
        while True:
            start = time.perf_counter()
            self.target.use()
            yield dt
            self.frame += 1
            # Swapping discards the picture, so it must be known before then whether this one is the last.
            if self._native and not self._native.poll():
                self.close()
            if self._closing or self.frame == self._limit:
                break
            if self._native:
                self._native.swap()
                dt = time.perf_counter() - start
            self.seconds += dt
        if self.output is not None:
            from tensel._media.images import image_from_texture

            save_picture(self.output, image_from_texture(self.target))

    def release(self) -> None:
        self.ctx.release()
        if self._native:
            self._native.destroy()

    def __enter__(self) -> Window:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def has_display() -> bool:
    require("glfw", purpose="A window")
    import glfw

    with warnings.catch_warnings(action="ignore", category=glfw.GLFWError):
        return bool(glfw.init())


class _GlfwWindow:
    """Also moderngl's function loader: glfw knows whether it chose GLX, EGL or WGL."""

    def __init__(self, title: str, size: tuple[int, int], state: Input) -> None:
        import glfw

        self._glfw, self._input = glfw, state
        glfw.default_window_hints()
        glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
        glfw.window_hint(glfw.OPENGL_FORWARD_COMPAT, sys.platform == "darwin")
        # moderngl reads the screen's size once.
        glfw.window_hint(glfw.RESIZABLE, False)
        with warnings.catch_warnings(record=True, action="always", category=glfw.GLFWError) as errors:
            for version in glsl.VERSIONS:
                glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, version // 100)
                glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, version // 10 % 10)
                self._handle: Any = glfw.create_window(*size, title, None, None)
                if self._handle:
                    break
            else:
                causes = "; ".join(dict.fromkeys(str(error.message) for error in errors))
                raise DeviceError(f"No OpenGL 3.3 window could be opened ({causes}). {remedy()}")
        self.__enter__()
        glfw.swap_interval(1)
        moderngl.init_context(self)
        self.ctx = moderngl.get_context()
        self._key_names = {
            code: name[4:].lower()
            for name, code in vars(glfw).items()
            if name.startswith("KEY_") and name != "KEY_LAST"
        }
        glfw.set_key_callback(self._handle, self._on_key)
        glfw.set_mouse_button_callback(self._handle, self._on_button)
        glfw.set_cursor_pos_callback(self._handle, self._on_move)
        glfw.set_scroll_callback(self._handle, self._on_scroll)

    def poll(self) -> bool:
        """Updates the input. False if the user asked to leave."""
        self._input.pressed.clear()
        self._input.clicked.clear()
        self._input.scroll = 0.0
        self._glfw.poll_events()
        return not (self._glfw.window_should_close(self._handle) or "escape" in self._input.pressed)

    def swap(self) -> None:
        self._glfw.swap_buffers(self._handle)

    def set_title(self, title: str) -> None:
        self._glfw.set_window_title(self._handle, title)

    def destroy(self) -> None:
        if self._handle:
            self._glfw.destroy_window(self._handle)
            self._handle = None

    def _on_key(self, _window: Any, code: int, _scancode: int, action: int, _modifiers: int) -> None:
        self._track(self._key_names.get(code, "unknown"), action, self._input.keys, self._input.pressed)

    def _on_button(self, _window: Any, code: int, action: int, _modifiers: int) -> None:
        if code < 3:
            self._track(("left", "right", "middle")[code], action, self._input.buttons, self._input.clicked)

    def _track(self, name: str, action: int, held: set[str], new: set[str]) -> None:
        if action == self._glfw.PRESS:
            held.add(name)
            new.add(name)
        elif action == self._glfw.RELEASE:
            held.discard(name)

    def _on_move(self, _window: Any, x: float, y: float) -> None:
        density = self.ctx.screen.width / max(self._glfw.get_window_size(self._handle)[0], 1)
        self._input.mouse = (x * density, y * density)

    def _on_scroll(self, _window: Any, _x: float, y: float) -> None:
        self._input.scroll += y

    def load_opengl_function(self, name: str) -> Any:
        return self._glfw.get_proc_address(name) or 0

    def __enter__(self) -> None:
        self._glfw.make_context_current(self._handle)

    def __exit__(self, *_: object) -> None:
        pass

    def release(self) -> None:
        """moderngl calls this for a context of its own making; ours goes with the window."""
