"""Run by test_screen.py: converts to and from a real window. Arguments: glfw or pygame, and samples."""

import sys
import time

import moderngl
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import tensel as ts
from tensel import vision
from tests.support.host import Host, RawGL, snapshot
from tests.textures.pictures import draw, noise, seen


def glfw_window(size, samples):
    import glfw

    glfw.init()
    glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
    glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
    glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
    glfw.window_hint(glfw.SAMPLES, samples)
    window = glfw.create_window(*size, "test", None, None)
    glfw.make_context_current(window)

    def resize(size):
        glfw.set_window_size(window, *size)
        while glfw.get_framebuffer_size(window) != size:
            glfw.wait_events_timeout(0.01)
        glfw.swap_buffers(window)

    return resize


def pygame_window(size, samples):
    import pygame

    pygame.display.init()
    pygame.display.gl_set_attribute(pygame.GL_MULTISAMPLESAMPLES, samples)
    flags = pygame.OPENGL | pygame.DOUBLEBUF | pygame.RESIZABLE
    pygame.display.set_mode(size, flags)

    def resize(size):
        pygame.display.set_mode(size, flags)
        while pygame.display.get_window_size() != size:
            pygame.event.pump()
            time.sleep(0.01)
        pygame.display.flip()

    return resize


def check(ctx, size):
    picture = noise(*size, 3, "uint8")
    gl, stored = RawGL(ctx), np.zeros_like(picture)
    with Host(ctx):
        if not gl.get(0x9126) & 1:  # a compatibility profile has more that can reject a fragment
            gl.Enable(0x0BC0)
            gl.AlphaFunc(0x0200, 0.0)
        state = snapshot(ctx)
        draw(ctx, (picture / 255).astype(np.float32), ctx.screen)
        assert_allclose(seen(ctx, ctx.screen, size, 3), picture / 255, atol=1e-6)
        assert_array_equal(ts.image_from_texture(ctx.screen)[..., :3], picture)
        assert snapshot(ctx) == state
        if not gl.get(0x9126) & 1:
            gl.Disable(0x0BC0)
    gl.BindFramebuffer(0x8D40, 0)
    gl.PixelStorei(0x0D05, 1)
    gl.ReadPixels(0, 0, *size, 0x1907, 0x1401, stored.ctypes.data)
    assert_array_equal(stored[::-1], picture)
    with vision.Overlay(ctx) as overlay:
        overlay.picture(255 - picture)  # the viewport is still the one that the window opened with
    gl.ReadPixels(0, 0, *size, 0x1907, 0x1401, stored.ctypes.data)
    assert_allclose(stored[::-1], 255 - picture, atol=1)
    assert ctx.error == "GL_NO_ERROR"


if __name__ == "__main__":
    resize = {"glfw": glfw_window, "pygame": pygame_window}[sys.argv[1]]((161, 47), int(sys.argv[2]))
    context = moderngl.create_context(require=330)
    check(context, (161, 47))
    for new_size in ((203, 90), (150, 40)):
        resize(new_size)
        check(context, new_size)
