"""The size of the window, which OpenGL cannot tell and moderngl notes only once."""

import sys
import warnings

import moderngl


def window_size(screen: moderngl.Framebuffer) -> tuple[int, int]:
    """Asks the window library that the host has loaded, so that a resized window is followed."""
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
    return screen.size
