"""Textures from files, arrays and pygame surfaces, and arrays and surfaces from textures."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import moderngl
import numpy as np

from tensel._base.errors import InputError
from tensel._gl import api, pixels
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.hosts import is_pygame_surface
from tensel._gl.inspection import PLAIN_SWIZZLE, Surface
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder, Surfaces, check_holder
from tensel._gl.wrapped import Wrapped
from tensel._media.picture_reader import read_picture
from tensel._media.picture_writer import save_picture
from tensel._textures.channels import stored_order
from tensel._textures.transform import one_of

if TYPE_CHECKING:
    import pygame

_TEXTURE_TYPES = {"uint8": "f1", "uint16": "nu2", "float16": "f2", "float32": "f4"}
_GREY = "RRR1"
_BGRA = [2, 1, 0, 3]
_check_order = one_of("rgb", "bgr")


@overload
def texture_from_image(
    ctx: moderngl.Context, image: Any, *, order: str = "rgb", out: moderngl.Texture | None = None
) -> moderngl.Texture: ...
@overload
def texture_from_image(ctx: moderngl.Context, image: Any, *, order: str = "rgb", out: Wrapped) -> Wrapped: ...
def texture_from_image(
    ctx: moderngl.Context, image: Any, *, order: str = "rgb", out: moderngl.Texture | Wrapped | None = None
) -> moderngl.Texture | Wrapped:
    """A texture that is upright in GL, from a path, an array with its top row first, or a pygame surface.

    `order="bgr"` is for arrays from OpenCV. `out` is a texture of the same size to fill and return.
    """
    device = Device.of(ctx)
    picture, is_bgr = _picture(image, _check_order("order", order) == "bgr")
    height, width, count = picture.shape
    device.enter()
    if out is None:
        swizzle = _GREY if count == 1 else PLAIN_SWIZZLE
        out = pixels.create_texture(
            device, (width, height), count, _TEXTURE_TYPES[picture.dtype.name], swizzle
        )
        out.ctx = ctx  # a script's handle to the context frees what the script drops
    elif not isinstance(out, moderngl.Texture | Wrapped):
        raise InputError(f"`out` must be a moderngl.Texture or a wrapped one, got {type(out).__name__}.")
    surface = device.service(Surfaces).describe(out)
    _check_fits(picture, surface)
    stored = _as_stored(picture if surface.top_first else picture[::-1], is_bgr, surface)
    pixels.upload_into(device, surface.name, stored, surface.in_memory()[:2])
    return out


class Upload:
    """Sends arrays and pygame surfaces to a texture of its own, which shows the last of them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._canvases: dict[tuple[int, str], Canvas] = {}

    def send(self, image: Any) -> moderngl.Texture:
        picture, swizzle = _as_they_lie(image) or (_picture(image, False)[0], PLAIN_SWIZZLE)
        height, width, count = picture.shape
        kind = count, _TEXTURE_TYPES[picture.dtype.name]
        canvas = self._canvases.setdefault(kind, Canvas(self._device, *kind))
        texture = canvas.fit((width, height), swizzle=_GREY if count == 1 else swizzle)
        pixels.upload(self._device, texture, picture[::-1])
        return texture

    def release(self) -> None:
        for canvas in self._canvases.values():
            canvas.release()


def image_from_texture(source: Holder, *, order: str = "rgb") -> np.ndarray:
    """The picture as an array with its top row first: (height, width, channels), or (height, width) for one.

    Its type is uint8, uint16, float16 or float32, as the source's format is. Waits for the GPU.
    """
    is_bgr = _check_order("order", order) == "bgr"
    picture, swizzle = _download(source)
    count = picture.shape[2]
    if count < 3:
        return (picture[..., 0] if count == 1 else picture).copy()
    return _shown(picture, [swizzle[_BGRA[color] if is_bgr else color] for color in range(count)])


def surface_from_texture(source: Holder, *, out: pygame.Surface | None = None) -> pygame.Surface:
    """The picture as a pygame surface, with alpha if it has that. Waits for the GPU.

    `out` is a surface of the same size to fill and return, such as the display's.
    """
    import pygame

    if out is not None and not is_pygame_surface(out):
        raise InputError(f"`out` must be a pygame surface, got {type(out).__name__}.")
    levels = _as_bytes(source)
    height, width, count = levels.shape
    if out is not None and out.get_size() != (width, height):
        raise InputError(
            f"The picture is {width}x{height}, and `out` is {out.get_width()}x{out.get_height()}. Use a "
            "surface of that size, or omit `out` and scale the result."
        )
    # A blit blends by alpha, so what is opaque goes in without it, and all else into a cleared surface.
    has_alpha = count == 4 and (out is None or bool(out.get_flags() & pygame.SRCALPHA))
    layout: Any = "RGB" if count < 4 else "RGBA" if has_alpha else "RGBX"
    shown = pygame.image.frombuffer(
        levels.repeat(3, 2).data if count == 1 else levels.data, (width, height), layout
    )
    if out is None:
        out = pygame.Surface((width, height), pygame.SRCALPHA if has_alpha else 0, 32)
    if has_alpha:
        out.fill((0, 0, 0, 0))
    out.blit(shown, (0, 0), special_flags=pygame.BLEND_RGBA_ADD if has_alpha else 0)
    return out


def save_image(source: Holder, path: str | os.PathLike[str]) -> None:
    """Writes the picture with 8 bits a channel and no alpha, in the format that the path's suffix names.

    An old file is replaced only by a whole new one. Waits for the GPU.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"save_image needs a path, not {type(path).__name__}.")
    save_picture(Path(path), _as_bytes(source))


def _download(source: Holder) -> tuple[np.ndarray, str]:
    """Its stored channels with the top row first, and its swizzle."""
    check_holder(source)
    device = Device.of(source.ctx)
    device.enter()
    with StateScope(device) as scope:
        surface = device.service(Surfaces).fetchable(scope, source)
        stored = pixels.download(scope, surface.format)
    width, height = surface.size
    return stored[:height, :width][:: 1 if surface.top_first else -1], surface.swizzle


def _shown(picture: np.ndarray, letters: Sequence[str]) -> np.ndarray:
    """What a shader reads through these letters of a swizzle."""
    if "".join(letters) == PLAIN_SWIZZLE[: picture.shape[2]]:
        return picture.copy()
    shown = np.empty((*picture.shape[:2], len(letters)), picture.dtype)
    for color, letter in enumerate(letters):
        index = PLAIN_SWIZZLE[: picture.shape[2]].find(letter)
        shown[..., color] = picture[..., index] if index >= 0 else white_of(picture.dtype) * (letter in "1A")
    return shown


def _as_bytes(source: Holder) -> np.ndarray:
    """Grey, RGB or RGBA."""
    picture, swizzle = _download(source)
    count, white = picture.shape[2], white_of(picture.dtype)
    is_grey, has_alpha = count == 1 and swizzle in (PLAIN_SWIZZLE, _GREY), swizzle[3] in PLAIN_SWIZZLE[:count]
    picture = _shown(picture, swizzle[: 1 if is_grey else 4 if has_alpha else 3])
    if picture.dtype == np.uint8:
        return picture
    return np.rint(np.nan_to_num(picture.astype(np.float32)).clip(0, white) / white * 255).astype(np.uint8)


def _as_they_lie(image: Any) -> tuple[np.ndarray, str] | None:
    """The bytes of a usual pygame surface, and the swizzle that shows them. Converting them is slow."""
    if not is_pygame_surface(image) or image.get_bytesize() != 4 or image.get_colorkey() is not None:
        return None
    *colors, alpha = (mask & 0xFFFFFFFF for mask in image.get_masks())
    if (*colors, alpha | 0xFF000000) != (0xFF0000, 0xFF00, 0xFF, 0xFF000000) or 0 in image.get_size():
        return None
    words = np.asarray(image.get_view("2")).T
    return words[..., None].view(np.uint8), "BGRA" if alpha else "BGR1"


def _picture(image: Any, is_bgr: bool) -> tuple[np.ndarray, bool]:
    """A (height, width, channels) array of a type that textures hold, and whether it is BGR."""
    if isinstance(image, str | os.PathLike):
        image, is_bgr = read_picture(image), True
    elif is_pygame_surface(image):
        import pygame

        has_alpha = image.get_flags() & pygame.SRCALPHA or image.get_colorkey() is not None
        letters: Any = "RGBA" if has_alpha else "RGB"
        data = np.frombuffer(pygame.image.tobytes(image, letters), np.uint8)
        image, is_bgr = data.reshape(image.get_height(), image.get_width(), len(letters)), False
    elif getattr(image, "mode", None) in ("P", "PA", "LA", "CMYK"):  # Pillow's, whose arrays are not colours
        image = image.convert("RGBA")
    return checked_pixels(image), is_bgr


def checked_pixels(image: Any) -> np.ndarray:
    """`image` as a (height, width, channels) array of a type that textures hold."""
    try:
        picture = np.asarray(image)
    except ValueError as error:
        raise InputError(f"Expected an array of pixels: {error}") from None
    if picture.ndim == 0:
        raise InputError(f"Expected a path, an array or a pygame surface, got {type(image).__name__}.")
    if picture.ndim == 2:
        picture = picture[..., None]
    if picture.ndim != 3 or picture.shape[2] > 4 or picture.size == 0:
        raise InputError(
            f"A picture has shape (height, width) or (height, width, 1 to 4 channels); got {np.shape(image)}."
        )
    if picture.dtype.kind == "b":
        return picture * np.uint8(255)
    name = "float32" if picture.dtype.name == "float64" else picture.dtype.name
    if name not in _TEXTURE_TYPES:
        raise InputError(
            f"It is not clear what white is in a picture of {picture.dtype}. "
            "Convert it with astype() to uint8, uint16, or a float type where white is 1."
        )
    return picture.astype(name, copy=False)


def _check_fits(picture: np.ndarray, out: Surface) -> None:
    height, width, count = picture.shape
    if out.target != api.TEXTURE_2D or out.format.is_depth:
        kind = f"a {out.format.name} texture" if out.format.is_depth else "multisampled, or no 2D texture"
        raise InputError(f"`out` is {kind}, and takes no upload. Use a plain colour one.")
    if out.size != (width, height) or out.format.channels < min(count, 3):
        raise InputError(
            f"The picture is {width}x{height} with {count} channels, and `out` is "
            f"{out.size[0]}x{out.size[1]} {out.format.name}. Use a texture that fits, or omit `out`."
        )


def _as_stored(picture: np.ndarray, is_bgr: bool, out: Surface) -> np.ndarray:
    """The channels in the order that makes `out` show the picture, through its own swizzle."""
    count = picture.shape[2]
    colors = [0, 0, 0, 3] if count == 1 else _BGRA if is_bgr and count >= 3 else [0, 1, 2, 3]
    wanted = [colors[color] for color in stored_order(out.swizzle)[: out.format.channels]]
    if wanted[:count] == list(range(count)) and wanted[count:] in ([], [3]):
        return picture  # GL adds the opaque alpha
    stored = np.empty((*picture.shape[:2], len(wanted)), picture.dtype)
    for place, channel in enumerate(wanted):
        stored[..., place] = (
            picture[..., channel] if channel < count else white_of(picture.dtype) * (channel == 3)
        )
    return stored


def white_of(dtype: np.dtype) -> int:
    return np.iinfo(dtype).max if dtype.kind == "u" else 1
