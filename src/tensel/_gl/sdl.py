"""Lets a headless context share a thread with a pygame window that has no OpenGL.

On Linux, SDL shows such a window through a context of its own. It makes that current when it opens or flips
the window, but only if it does not believe that it still is, and destroys it with the window.
"""

import ctypes
import os
import sys
import threading
from functools import cache

import moderngl

from tensel._gl import api


def expect_egl() -> None:
    """For a window that opens later. X ends a process that asks for GLX while an EGL context is current."""
    if os.environ.get("DISPLAY"):
        os.environ.setdefault("SDL_VIDEO_X11_FORCE_EGL", "1")
        # X11 needs no context to show a plain window, and the other drivers may.
        if not os.environ.get("WAYLAND_DISPLAY") and os.environ.get("SDL_VIDEODRIVER", "x11") == "x11":
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")


def has_hidden_context() -> bool:
    """Whether SDL has made a context current for a window that did not ask for one."""
    if not _is_loaded():
        return False
    # pygame's flags say OPENGL for such a window too, but only it has one of SDL's renderers.
    window = _sdl().SDL_GL_GetCurrentWindow()
    return bool(window and _sdl().SDL_GetRenderer(ctypes.c_void_p(window)))


def put_hidden_context_aside() -> None:
    """SDL then takes the thread back when it next draws, rather than draw with another's context."""
    if has_hidden_context():
        _sdl().SDL_GL_MakeCurrent(None, None)


def take_turn(ctx: moderngl.Context, gl: api.GL, thread: threading.Thread) -> None:
    """Makes `ctx` current again on its own thread, if SDL has taken that or left it without a context."""
    if _is_loaded() and thread is threading.current_thread():
        put_hidden_context_aside()
        if not gl.GetString(api.VERSION):
            ctx.__enter__()


def _is_loaded() -> bool:
    return sys.platform.startswith("linux") and "pygame.display" in sys.modules


@cache
def _sdl() -> ctypes.CDLL:
    library = ctypes.CDLL(sys.modules["pygame.display"].__file__)  # finds the SDL that it is linked with
    library.SDL_GL_GetCurrentWindow.restype = library.SDL_GetRenderer.restype = ctypes.c_void_p
    return library
