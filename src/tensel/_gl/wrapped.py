"""`wrap`, which makes a picture of what another library or raw OpenGL holds."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import moderngl
import numpy as np

from tensel._base.errors import InputError
from tensel._gl.device import Device
from tensel._gl.hosts import Handle, is_in_memory, reader_of

Attachment = int | Literal["depth"]


@dataclass(frozen=True, eq=False)
class Wrapped:
    """What `wrap` gives. It keeps `source` alive, and never frees it."""

    ctx: moderngl.Context
    source: Any
    top_first: bool = False
    attachment: Attachment | None = None
    layer: int | None = None

    def handle(self) -> Handle:
        read = reader_of(self.source)
        assert read is not None
        return read(self.source)


def wrap(
    ctx: moderngl.Context,
    texture: Any,
    *,
    top_first: bool = False,
    attachment: Attachment | None = None,
    layer: int | None = None,
) -> Wrapped:
    """A picture or target from an OpenGL texture name, or from a texture or framebuffer of a host library.

    With `top_first`, every call treats memory row 0 as the top. `attachment` is the number of a framebuffer's
    colour attachment, or "depth". `layer` is one layer of an array texture.
    """
    Device.of(ctx)
    if not isinstance(top_first, int | np.bool_):
        raise InputError(f"`top_first` must be True or False; got {top_first!r}.")
    if not (attachment is None or _is_index(attachment) or attachment == "depth"):
        raise InputError(f"`attachment` must be a whole number from 0 up, or 'depth'; got {attachment!r}.")
    if not (layer is None or _is_index(layer)):
        raise InputError(f"`layer` must be a whole number from 0 up; got {layer!r}.")
    if isinstance(texture, Wrapped):
        raise InputError("This picture is wrapped already. Use it as it is, or wrap its `source`.")
    if reader_of(texture) is None:
        raise InputError(
            "Expected an OpenGL texture name, or a texture or framebuffer of moderngl, pyglet, arcade.gl, "
            f"Qt, Panda3D or raylib; got {type(texture).__name__}. {_advice(texture)}"
        )
    attachment = attachment if attachment is None or attachment == "depth" else int(attachment)
    return Wrapped(ctx, texture, bool(top_first), attachment, None if layer is None else int(layer))


def _is_index(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _advice(thing: Any) -> str:
    if is_in_memory(thing):
        return "Tasks take it as it is, and tensel.texture_from_image makes a texture of it."
    if hasattr(thing, "get_texture"):
        return "Wrap its `get_texture()`."
    if is_in_memory(getattr(thing, "image", None)):  # arcade.Texture
        return "It is not on the GPU: give its `image` to a task or to tensel.texture_from_image."
    return "Pass the number that glGenTextures gave for it."
