"""Knows the pictures of other libraries by what they expose. It imports none of them."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from numbers import Integral
from typing import Any, Literal, NamedTuple

import moderngl

from tensel._base.errors import InputError

Box = tuple[int, int, int, int]  # x, y, width and height, from the first pixel in memory


class Handle(NamedTuple):
    """One OpenGL object, or the `box` and `layer` of it that are the picture."""

    kind: Literal["texture", "renderbuffer", "framebuffer"]
    name: int
    box: Box | None = None
    layer: int | None = None


Reader = Callable[[Any], Handle]


def reader_of(thing: Any) -> Reader | None:
    """What gives its handle. Call that at each use: a library replaces its object when it resizes it."""
    if isinstance(thing, Integral | ctypes.c_uint) and not isinstance(thing, bool):
        return lambda name: Handle("texture", _number(name))
    if isinstance(thing, moderngl.Renderbuffer):
        return lambda buffer: Handle("renderbuffer", buffer.glo)
    return next((read for names, read in _READERS if all(hasattr(thing, name) for name in names)), None)


def is_in_memory(picture: Any) -> bool:
    """Whether it is an array, an image of Pillow's or a pygame surface."""
    return hasattr(type(picture), "__array_interface__") or is_pygame_surface(picture)


def is_pygame_surface(picture: Any) -> bool:
    pygame = sys.modules.get("pygame")
    return pygame is not None and isinstance(picture, pygame.Surface)


def _number(name: Any) -> int:
    """pyglet leaves None for the name of what it has deleted."""
    return int(getattr(name, "value", name) or 0)


def _pyglet_texture(texture: Any) -> Handle:
    """pyglet packs the images that it loads into atlases, and a region may lie in another region."""
    whole, x, y, layer = texture, 0, 0, 0
    while hasattr(whole, "owner"):
        whole, x, y, layer = whole.owner, x + whole.x, y + whole.y, layer + whole.z
    if whole is texture:
        return Handle("texture", _number(whole.id))
    return Handle("texture", _number(whole.id), (x, y, texture.width, texture.height), layer)


def _panda_texture(texture: Any) -> Handle:
    guardian = sys.modules["panda3d.core"].GraphicsStateGuardianBase.get_default_gsg()
    if guardian is None or not texture.is_prepared(guardian.prepared_objects):
        raise InputError(
            "Panda3D has not put this texture on the GPU yet. Render a frame that draws it or draws into it, "
            "or one after `texture.prepare(base.win.gsg.prepared_objects)`."
        )
    name = texture.prepare_now(0, guardian.prepared_objects, guardian).get_native_id()
    # Panda3D may pad a render target to a power of two.
    width, height = texture.x_size - texture.get_pad_x_size(), texture.y_size - texture.get_pad_y_size()
    return Handle("texture", name, (0, 0, width, height))


# The attributes that tell a class, and how to read it. The first that fits is taken.
_READERS: tuple[tuple[tuple[str, ...], Reader], ...] = (
    # moderngl and arcade
    (("glo", "components"), lambda texture: Handle("texture", _number(texture.glo))),
    (("glo", "color_attachments"), lambda buffer: Handle("framebuffer", _number(buffer.glo))),
    # pyglet
    (("id", "tex_coords"), _pyglet_texture),
    (("id", "attach_texture"), lambda buffer: Handle("framebuffer", _number(buffer.id))),
    # raylib
    (("id", "mipmaps"), lambda texture: Handle("texture", texture.id)),
    (("id", "texture", "depth"), lambda buffer: Handle("framebuffer", buffer.id)),
    # Qt
    (("textureId",), lambda texture: Handle("texture", texture.textureId())),
    (("handle", "takeTexture"), lambda buffer: Handle("framebuffer", buffer.handle())),
    (("paintGL", "grabFramebuffer"), lambda widget: Handle("framebuffer", widget.defaultFramebufferObject())),
    # Panda3D
    (("prepare_now", "get_pad_x_size"), _panda_texture),
)
