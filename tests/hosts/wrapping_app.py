"""Run by test_wrapping.py with a host's name: draws into its objects, and has the host read them back."""

import sys

import numpy as np
from numpy.testing import assert_array_equal

import tensel as ts
from tensel import vision

SIZE = (50, 30)
PICTURE = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)


def check(target, read, depth=False):
    """`read` gives the host's own RGBA bytes, bottom row first."""
    ctx = ts.current_context()
    wrapped = ts.wrap(ctx, target)
    vision.Overlay(ctx, wrapped).picture(PICTURE)
    assert_array_equal(ts.image_from_texture(wrapped)[..., :3], PICTURE)
    if depth:
        assert ts.image_from_texture(ts.wrap(ctx, target, attachment="depth")).shape == (30, 50)
    assert ctx.error == "GL_NO_ERROR"
    assert_array_equal(np.frombuffer(read(), np.uint8).reshape(30, 50, 4)[::-1, :, :3], PICTURE)


def pyglet():
    from pyglet import image, window

    shown = window.Window(*SIZE, resizable=True)
    texture, framebuffer = image.Texture.create(*SIZE), image.buffer.Framebuffer()
    framebuffer.attach_texture(texture)
    check(framebuffer, lambda: texture.get_image_data().get_bytes("RGBA", 200))
    layers, black = image.TextureArray.create(64, 64, max_depth=3), image.create(*SIZE)
    _, layer = layers.add(black), layers.add(black)

    def second_layer():
        from pyglet import gl

        values = np.zeros((3, 64, 64, 4), np.uint8)
        layers.bind()
        gl.glGetTexImage(layers.target, 0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, values.ctypes.data)
        return values[1, :30, :50].tobytes()

    check(layer, second_layer)
    shown.set_size(80, 60)
    assert ts.image_from_texture(ts.current_context().screen).shape[:2] == (60, 80)


def arcade():
    from arcade import Window

    ctx = Window(*SIZE, antialiasing=False).ctx
    check(ctx.screen, lambda: ctx.screen.read(components=4))
    texture = ctx.texture((9, 9))
    texture.resize(SIZE)
    check(texture, texture.read)
    framebuffer = ctx.framebuffer(
        color_attachments=ctx.texture(SIZE), depth_attachment=ctx.depth_texture(SIZE)
    )
    check(framebuffer, lambda: framebuffer.read(components=4), depth=True)


def pyside6():
    from PySide6.QtOpenGL import QOpenGLFramebufferObject, QOpenGLFramebufferObjectFormat
    from PySide6.QtOpenGLWidgets import QOpenGLWidget
    from PySide6.QtWidgets import QApplication

    def as_bytes(image):
        return bytes(
            c for y in reversed(range(30)) for x in range(50) for c in image.pixelColor(x, y).getRgb()
        )

    _app, widget = QApplication([]), QOpenGLWidget()
    widget.setUpdateBehavior(QOpenGLWidget.PartialUpdate)
    widget.paintGL = lambda: None
    widget.resize(*SIZE)
    widget.grabFramebuffer()
    widget.makeCurrent()
    settings = QOpenGLFramebufferObjectFormat()
    settings.setSamples(4)
    settings.setAttachment(QOpenGLFramebufferObject.CombinedDepthStencil)
    framebuffer = QOpenGLFramebufferObject(*SIZE, settings)
    check(framebuffer, lambda: as_bytes(framebuffer.toImage()), depth=True)
    check(widget, lambda: as_bytes(widget.grabFramebuffer()))


def panda3d():
    from direct.showbase.ShowBase import ShowBase
    from panda3d.core import load_prc_file_data

    load_prc_file_data("", "audio-library-name null\ntextures-power-2 up")
    base = ShowBase()
    texture = base.win.make_texture_buffer("padded", *SIZE).get_texture()
    for _ in range(2):
        base.graphics_engine.render_frame()

    def read():
        base.graphics_engine.extract_texture_data(texture, base.win.gsg)
        return (
            np.frombuffer(texture.get_ram_image_as("RGBA"), np.uint8).reshape(32, 64, 4)[:30, :50].tobytes()
        )

    check(texture, read)


def pyray():
    import pyray as rl

    rl.init_window(*SIZE, "test")
    target = rl.load_render_texture(*SIZE)
    check(target, lambda: rl.ffi.buffer(rl.load_image_from_texture(target.texture).data, 6000), depth=True)
    rl.set_window_size(70, 40)
    for _ in range(1000):
        rl.begin_drawing()
        rl.end_drawing()
        if rl.get_render_width() == 70:
            break
    assert ts.image_from_texture(ts.current_context().screen).shape[:2] == (40, 70)


if __name__ == "__main__":
    globals()[sys.argv[1].lower()]()
