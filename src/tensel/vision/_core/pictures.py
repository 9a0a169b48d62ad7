"""What tasks and overlays take as a picture, and stand-ins to prepare with."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.formats import FLOAT, UNSIGNED_NORMALIZED, Format
from tensel._gl.surfaces import Holder
from tensel._gl.wrapped import Wrapped
from tensel._media.camera import Camera, holder_of
from tensel._media.images import Upload
from tensel.vision._core import arguments

if TYPE_CHECKING:
    import pygame

    Picture = Holder | Camera | np.ndarray | pygame.Surface
else:
    Picture = Holder | Camera | np.ndarray

USUAL_SIZE = (640, 480)

_RGBA8 = Format(4, 8, UNSIGNED_NORMALIZED)
# Each with its swizzle. The likeliest is last, since a task keeps the textures that it made for that one.
_USUAL_FORMATS = (
    (Format(1, 8, UNSIGNED_NORMALIZED), "RRR1"),
    (Format(4, 8, UNSIGNED_NORMALIZED, is_srgb=True), "RGBA"),
    *((Format(channels, bits, FLOAT), "RGBA") for channels in (3, 4) for bits in (16, 32)),
    (_RGBA8, "BGRA"),
    (_RGBA8, "BGR1"),
    (Format(3, 8, UNSIGNED_NORMALIZED), "RGBA"),
    (_RGBA8, "RGBA"),
)


@contextmanager
def stand_ins(device: Device, picture: Any, upload: Upload) -> Iterator[Iterator[Holder]]:
    """The picture itself; or for a size, a black picture and then one in each usual format, one at a time."""
    if not isinstance(picture, tuple | list):
        yield iter([holder_of(picture, upload)])
        return
    size, canvas = arguments.size("picture", picture), Canvas(device)

    def pictures() -> Iterator[Holder]:
        yield canvas.fit(size)
        yield Wrapped(device.ctx, canvas.fit(size), top_first=True)
        for stored, swizzle in _USUAL_FORMATS:
            yield canvas.fit(size, stored, swizzle)

    try:
        yield pictures()
    finally:
        canvas.release()
