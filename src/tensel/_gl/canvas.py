"""Textures that tensel draws into."""

from __future__ import annotations

import weakref

import moderngl
import numpy as np

from tensel._gl import api, formats, pixels
from tensel._gl.device import Device, is_released
from tensel._gl.formats import Format
from tensel._gl.scope import StateScope
from tensel._gl.storage import Storage

Size = tuple[int, int]


class Canvas:
    """A texture that is replaced only when another size or format is wanted.

    A texture lives as long as anything refers to it, since users keep the textures of results.
    """

    def __init__(self, device: Device, channels: int = 4, dtype: str = "f1", is_linear: bool = True) -> None:
        self.device, self._channels, self._dtype = device, channels, dtype
        self._is_linear = is_linear
        self._kind: object = None
        self.texture: moderngl.Texture | None = None

    def fit(self, size: Size, stored: Format | None = None, swizzle: str = "RGBA") -> moderngl.Texture:
        """A new texture is black, unless it is to hold the copy of a picture in the format `stored`."""
        if self.texture is None or is_released(self.texture) or self._kind != (size, stored, swizzle):
            device = self.device
            texture = pixels.create_texture(
                device, size, self._channels, self._dtype, swizzle, self._is_linear
            )
            weakref.finalize(texture, device.garbage.append, texture.mglo.release)
            if stored is None:
                pixels.upload(device, texture, np.zeros((size[1], size[0], self._channels), np.uint8))
            else:
                self._reformat(texture, stored)
            self.texture, self._kind = texture, (size, stored, swizzle)
        return self.texture

    def _reformat(self, texture: moderngl.Texture, stored: Format) -> None:
        """moderngl cannot make every format."""
        layout = formats.DEPTH_COMPONENT if stored.is_depth else formats.PIXEL_FORMATS[4]
        with StateScope(self.device) as scope:
            scope.tight_pixels(pack=False)
            scope.bind_texture(0, api.TEXTURE_2D, texture.glo)
            self.device.gl.TexImage2D(
                api.TEXTURE_2D, 0, stored.internal_format, *texture.size, 0, layout, formats.FLOAT, None
            )

    def copy_to(self, storage: Storage) -> None:
        """Queues a copy of what was drawn, as four bytes a texel."""
        assert self.texture is not None
        with StateScope(self.device) as scope:
            scope.bind_texture(0, api.TEXTURE_2D, self.texture.glo)
            scope.tight_pixels(pack=True, buffer=storage.name)
            layout = formats.PIXEL_FORMATS[4], formats.PIXEL_TYPES["uint8"]
            self.device.gl.GetTexImage(api.TEXTURE_2D, 0, *layout, None)

    def release(self) -> None:
        texture, self.texture = self.texture, None
        if texture is not None:
            self.device.dispose(texture.release)
