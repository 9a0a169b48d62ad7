"""Moves pixels between arrays and 2D textures. Rows are in GL's order, bottom first."""

import moderngl
import numpy as np

from tensel._base.errors import DeviceError
from tensel._gl import api, formats
from tensel._gl.device import Device
from tensel._gl.formats import Format
from tensel._gl.scope import StateScope

_WIDTH, _HEIGHT = 0x1000, 0x1001


def create_texture(
    device: Device,
    size: tuple[int, int],
    components: int,
    dtype: str = "f1",
    swizzle: str = "RGBA",
    is_linear: bool = True,
) -> moderngl.Texture:
    """An edge-clamped texture with undefined pixels. The host's state is left alone."""
    limit = device.limits.texture_size
    if max(size) > limit:
        raise DeviceError(
            f"The picture is {size[0]}x{size[1]}, and the limit here is {limit}x{limit}. Shrink it first."
        )
    with StateScope(device) as scope:
        scope.tight_pixels(pack=False)
        scope.bind_texture(device.ctx.default_texture_unit, api.TEXTURE_2D, 0)  # moderngl works on this unit
        texture = device.ctx.texture(size, components, dtype=dtype)
        if _bound_size(device.gl) != size:
            texture.release()
            raise DeviceError(
                f"The GPU is out of memory for a {size[0]}x{size[1]} texture. Release some, or shrink it."
            )
        texture.filter = (moderngl.LINEAR if is_linear else moderngl.NEAREST,) * 2
        texture.repeat_x = texture.repeat_y = False
        texture.swizzle = swizzle
    return texture


def upload(device: Device, texture: moderngl.Texture, pixels: np.ndarray) -> None:
    """Fills a texture, from its first pixel on, with a (height, width, channels) array."""
    upload_into(device, texture.glo, pixels, (0, 0))


def upload_into(device: Device, name: int, pixels: np.ndarray, corner: tuple[int, int]) -> None:
    pixels = np.ascontiguousarray(pixels)
    height, width, channels = pixels.shape
    layout = formats.PIXEL_FORMATS[channels], formats.PIXEL_TYPES[pixels.dtype.name]
    with StateScope(device) as scope:
        scope.bind_texture(0, api.TEXTURE_2D, name)
        scope.tight_pixels(pack=False)
        device.barrier(api.TEXTURE_UPDATE_BARRIER)
        device.gl.TexSubImage2D(api.TEXTURE_2D, 0, *corner, width, height, *layout, pixels.ctypes.data)


def download(scope: StateScope, stored: Format) -> np.ndarray:
    """The bound texture as a (height, width, channels) array. Waits for the GPU."""
    gl = scope.device.gl
    width, height = _bound_size(gl)
    pixels = np.empty((height, width, stored.channels), stored.array_type)
    pixel_format = formats.DEPTH_COMPONENT if stored.is_depth else formats.PIXEL_FORMATS[stored.channels]
    scope.tight_pixels(pack=True)
    scope.device.barrier(api.TEXTURE_UPDATE_BARRIER)
    gl.GetTexImage(
        api.TEXTURE_2D, 0, pixel_format, formats.PIXEL_TYPES[stored.array_type], pixels.ctypes.data
    )
    return pixels


def _bound_size(gl: api.GL) -> tuple[int, int]:
    width, height = (
        gl.ask(gl.GetTexLevelParameteriv, api.TEXTURE_2D, 0, side)[0] for side in (_WIDTH, _HEIGHT)
    )
    return width, height
