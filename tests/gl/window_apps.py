"""Small hosts for test_contexts.py, each run in a process of its own: `window_apps.py NAME ARGUMENTS`."""

import sys

import moderngl
import numpy as np
import pytest

import tensel as ts

SIZE = (64, 48)
COLORS = [(200, 30, 90), (10, 220, 60), (40, 80, 250)]


def converts(ctx):
    """Draws a tensor and reads it back, which takes objects that contexts do not share."""
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    tensor = ts.Tensor.from_numpy(ctx, np.float32(pixels.transpose(2, 0, 1)[None] / 255))
    texture = ctx.texture((7, 5), 4)
    ts.to_texture(tensor, texture)
    np.testing.assert_array_equal(ts.image_from_texture(texture)[..., :3], pixels)
    assert ctx.error == "GL_NO_ERROR"


def plain_pygame(order, flag):
    """What the window shows is read from the X server."""
    if order == "context first":
        ctx = ts.create_context()
    import pygame
    from PIL import ImageGrab

    flags = pygame.SCALED * (flag == "scaled")
    pygame.display.init()
    screen = pygame.display.set_mode(SIZE, flags)
    if order == "window first":
        with pytest.raises(ts.DeviceError, match=r"pygame\.OPENGL"):
            ts.current_context()
        ctx = ts.create_context()
    kept = ts.Tensor.from_numpy(ctx, [1, 2, 3])
    for number, color in enumerate(COLORS):
        if number == 2:
            pygame.display.quit()
            assert kept.numpy().tolist() == [1, 2, 3]
        if number:
            screen = pygame.display.set_mode((SIZE[0] + number, SIZE[1]), flags)
        for _ in range(3):
            converts(ctx)
            screen.fill(color)
            pygame.display.flip()
            pygame.event.pump()
        assert kept.numpy().tolist() == [1, 2, 3]
        pygame.display.flip()
        assert ts.current_context() is ctx
        x, y = pygame.display.get_window_position()
        assert ImageGrab.grab().getpixel((x + 20, y + 20))[:3] == color


def pygame_opens_again():
    import pygame

    with pytest.raises(ts.DeviceError, match="No OpenGL context is current"):
        ts.current_context()
    contexts = []
    for _ in range(2):
        pygame.display.set_mode(SIZE, pygame.OPENGL)
        contexts.append(ts.current_context())
        assert ts.current_context() is contexts[-1]
        converts(contexts[-1])
        pygame.display.quit()
    assert contexts[0] is not contexts[1]


def glfw_windows(api):
    """Three windows that share their objects. The host has a moderngl context for the first."""
    import glfw

    glfw.init()
    glfw.window_hint(
        glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API if api == "egl" else glfw.NATIVE_CONTEXT_API
    )
    first = glfw.create_window(*SIZE, "", None, None)
    windows = [first, *(glfw.create_window(*SIZE, "", None, first) for _ in range(2))]
    glfw.make_context_current(first)
    hosts, found = moderngl.create_context(), {}
    for number in (1, 0, 2, 1, 0, 2):
        glfw.make_context_current(windows[number])
        ctx = ts.current_context()
        assert found.setdefault(number, ctx) is ctx
        converts(ctx)
    assert len(set(found.values())) == 3 and found[0] is hosts is moderngl.get_context()

    headless = ts.create_context()
    glfw.terminate()
    headless.__enter__()
    converts(headless)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
