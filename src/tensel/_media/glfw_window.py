"""The window on the desktop, through glfw."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import moderngl

from tensel._base import glsl
from tensel._base.errors import DeviceError
from tensel._base.packages import require
from tensel._gl.device import remedy
from tensel._media.input import Input

_BUTTONS = ("left", "right", "middle")
_MINIMISED_FRAME_SECONDS = 1 / 60


def has_display() -> bool:
    require("glfw", purpose="A window")
    import glfw

    with warnings.catch_warnings(action="ignore", category=glfw.GLFWError):
        return bool(glfw.init())


class GlfwWindow:
    """Also moderngl's function loader: glfw knows whether it chose GLX, EGL or WGL."""

    def __init__(self, title: str, size: tuple[int, int], state: Input, resizable: bool) -> None:
        import glfw

        self._glfw, self._input = glfw, state
        # Polling one window brings the events of all, so each keeps its own until its turn.
        self._events: list[Callable[[], None]] = []
        glfw.default_window_hints()
        glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
        glfw.window_hint(glfw.OPENGL_FORWARD_COMPAT, sys.platform == "darwin")
        glfw.window_hint(glfw.RESIZABLE, resizable)
        glfw.window_hint(glfw.SCALE_TO_MONITOR, True)  # as Wayland and macOS do unasked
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
        glfw.set_key_callback(self._handle, self._deferred(self._on_key))
        glfw.set_mouse_button_callback(self._handle, self._deferred(self._on_button))
        glfw.set_cursor_pos_callback(self._handle, self._deferred(self._on_move))
        glfw.set_scroll_callback(self._handle, self._deferred(self._on_scroll))
        self._follow_size()

    @property
    def scale(self) -> float:
        return self._glfw.get_window_content_scale(self._handle)[0]

    def _follow_size(self) -> None:
        """moderngl reads the screen's size only once. A minimised window keeps the last that it had."""
        screen, size = self.ctx.screen, self._glfw.get_framebuffer_size(self._handle)
        if all(size) and size != screen.size:
            screen._size, screen.viewport = size, (0, 0, *size)  # type: ignore[attr-defined]

    def poll(self) -> bool:
        """Updates the input and the size. False if the user has closed the window."""
        glfw = self._glfw
        self._input.pressed.clear()
        self._input.clicked.clear()
        self._input.scroll = 0.0
        if glfw.get_window_attrib(self._handle, glfw.ICONIFIED):  # its swaps may not wait for the screen
            glfw.wait_events_timeout(_MINIMISED_FRAME_SECONDS)
        else:
            glfw.poll_events()
        self._follow_size()
        while self._events:
            self._events.pop(0)()
        return not glfw.window_should_close(self._handle)

    def swap(self) -> None:
        self._glfw.swap_buffers(self._handle)

    def set_title(self, title: str) -> None:
        self._glfw.set_window_title(self._handle, title)

    def destroy(self) -> None:
        if self._handle:
            self._glfw.destroy_window(self._handle)
            self._handle = None

    def _deferred(self, handler: Callable[..., None]) -> Callable[..., None]:
        return lambda _window, *event: self._events.append(partial(handler, *event))

    def _on_key(self, code: int, _scancode: int, action: int, _modifiers: int) -> None:
        self._track(self._key_names.get(code, "unknown"), action, self._input.keys, self._input.pressed)

    def _on_button(self, code: int, action: int, _modifiers: int) -> None:
        if code < len(_BUTTONS):
            self._track(_BUTTONS[code], action, self._input.buttons, self._input.clicked)

    def _track(self, name: str, action: int, held: set[str], new: set[str]) -> None:
        if action == self._glfw.PRESS:
            held.add(name)
            new.add(name)
        elif action == self._glfw.RELEASE:
            held.discard(name)

    def _on_move(self, x: float, y: float) -> None:
        density = self.ctx.screen.width / max(self._glfw.get_window_size(self._handle)[0], 1)
        self._input.mouse = (x * density, y * density)

    def _on_scroll(self, _x: float, y: float) -> None:
        self._input.scroll += y

    def load_opengl_function(self, name: str) -> Any:
        return self._glfw.get_proc_address(name) or 0

    def __enter__(self) -> None:
        self._glfw.make_context_current(self._handle)

    def __exit__(self, *_: object) -> None:
        pass

    def release(self) -> None:
        """moderngl calls this for a context of its own making; ours goes with the window."""
