"""The size of the window, which OpenGL cannot tell and moderngl notes only once."""

import sys
import warnings
from typing import Any


def window_size(screen: Any) -> tuple[int, int]:
    """Asks the window library that the host has loaded, so that a resized window is followed.

    `screen` is moderngl's or arcade's framebuffer of the window.
    """
    if pygame := sys.modules.get("pygame"):
        surface = pygame.display.get_surface()
        if surface is not None and surface.get_flags() & pygame.OPENGL:
            return pygame.display.get_window_size()
    if glfw := sys.modules.get("glfw"):
        with warnings.catch_warnings(action="ignore"):  # it warns if it was imported and never started
            window = glfw.get_current_context()
        if window:
            width, height = glfw.get_framebuffer_size(window)
            return max(width, 1), max(height, 1)  # a minimised window has no size
    if app := sys.modules.get("pyglet.app"):
        for window in app.windows:
            if window.context is sys.modules["pyglet.gl"].current_context:
                return window.get_framebuffer_size()
    if (raylib := sys.modules.get("raylib")) and raylib.IsWindowReady():
        return raylib.GetRenderWidth(), raylib.GetRenderHeight()
    return screen.size
