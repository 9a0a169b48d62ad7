"""Packs the `words` of shaders/textures/resample.glsl. All that a transform can vary is in them."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

import numpy as np

from tensel._gl.inspection import Surface
from tensel._ir import dtypes
from tensel._textures.channels import Route
from tensel._textures.geometry import Affine, Box, Placement, Size

_MOST_TAPS = 250  # on each axis; llvmpipe silently ends a shader's loops after 65,535 trips
_COARSE_STEPS = 256
_TIE = 1e-5  # a centre on the line between two texels is nearest to the second, whatever the rounding
_EXACT = 1e-9
_NARROWEST_BOX = 1e-3
_EVERYWHERE = (-1e30, -1e30, 1e30, 1e30)

_SAMPLING = struct.Struct("16f4i")
_ROUTES = struct.Struct("4i12f4i")
_FOUR_INTEGERS = struct.Struct("4i")
_FOUR_FLOATS = struct.Struct("4f")


class _Axis:
    """The filter's box along one axis of the source, in units of `step` texels."""

    def __init__(self, per_x: float, per_y: float, offset: float, filter_name: str) -> None:
        width = max(math.hypot(per_x, per_y), _NARROWEST_BOX) if filter_name == "area" else 1.0
        self.step = step = math.ceil(width / _MOST_TAPS)
        self.width = width / step
        self._lead = -_TIE if filter_name == "nearest" else width / 2
        terms = per_x / step, per_y / step, self.corner(offset + (per_x + per_y) / 2)
        self.coarse = [round(term * _COARSE_STEPS) / _COARSE_STEPS for term in terms]
        self.fine = [term - coarse for term, coarse in zip(terms, self.coarse, strict=True)]
        if filter_name == "nearest":
            self.taps = 1
        elif max(map(abs, self.fine)) < _EXACT and all(coarse.is_integer() for coarse in self.coarse):
            self.fine = [0.0, 0.0, 0.0]  # every box starts on a texel's edge, so a same-size copy is exact
            self.taps = math.ceil(self.width - _EXACT)
        else:
            self.taps = math.ceil(self.width) + 1

    def corner(self, centre: float) -> float:
        return (centre - self._lead) / self.step


def _sampling(to_source: Affine, filter_name: str) -> tuple[bytes, _Axis, _Axis]:
    x, y = _Axis(*to_source[:3], filter_name), _Axis(*to_source[3:], filter_name)
    words = _SAMPLING.pack(
        *(x.coarse[0], y.coarse[0], x.coarse[1], y.coarse[1]),
        *(x.fine[0], y.fine[0], x.fine[1], y.fine[1]),
        *(x.coarse[2], y.coarse[2], x.fine[2], y.fine[2]),
        *(x.width, y.width, filter_name != "nearest", 1 / (x.width * y.width)),
        *(x.taps, y.taps, x.step, y.step),
    )
    return words, x, y


def picture_sampling(placement: Placement, filter_name: str, readable: tuple[int, int, int, int]) -> bytes:
    """Words 0 to 6 for reading a picture. No tap reaches outside `readable`."""
    words, _, _ = _sampling(placement.to_picture, filter_name)
    left, top, right, bottom = readable
    texels = _FOUR_INTEGERS.pack(left, top, right - 1, bottom - 1)
    return words + texels + _FOUR_INTEGERS.pack(*placement.content_pixels)


def tensor_sampling(placement: Placement, filter_name: str, shown: Box | None) -> bytes:
    """Words 0 to 6 for reading a tensor. No tap reaches into its letterbox bars. None shows it everywhere."""
    words, x, y = _sampling(placement.to_picture.inverse(), filter_name)
    left, top, right, bottom = placement.content_pixels
    covered = shown and [axis.corner(edge) for axis, edge in zip((x, y, x, y), shown, strict=True)]
    texels = _FOUR_INTEGERS.pack(left, top, right - 1, bottom - 1)
    return words + texels + _FOUR_FLOATS.pack(*(covered or _EVERYWHERE))


def routing(routes: Sequence[Route]) -> bytes:
    """Words 7 to 11."""
    return _ROUTES.pack(*[value for field in zip(*_four(routes), strict=True) for value in field])


def addressing(offsets: Sequence[int], strides: Size, picture: Surface, dtype: np.dtype) -> bytes:
    """Words 12 and 13."""
    element_type = "fiu".index(dtypes.storage_dtype(dtype).kind)
    top_row = 0 if picture.top_first else picture.size[1] - 1
    return _FOUR_INTEGERS.pack(*_four(offsets)) + _FOUR_INTEGERS.pack(*strides, top_row, element_type)


def tensor_writing(
    source: Surface, dtype: np.dtype, band: tuple[int, int, int, int], is_warp: bool, fades: bool
) -> bytes:
    """Words 14 to 16, which only to_tensor has."""
    is_decoded = _FOUR_INTEGERS.pack(*[letter in "RGB" for letter in source.swizzle])
    return is_decoded + _FOUR_FLOATS.pack(*_integer_range(dtype), is_warp, fades) + _FOUR_INTEGERS.pack(*band)


def picture_drawing(target: Surface) -> bytes:
    """Word 14 of to_texture."""
    return _FOUR_INTEGERS.pack(*(target.corner or (0, 0)), 0, 0)


def _integer_range(dtype: np.dtype) -> tuple[int, int]:
    if dtype.kind not in "iu":
        return 0, 1
    bits = min(8 * dtype.itemsize, 32) - (dtype.kind == "i")
    largest_float = (1 << bits) - (1 << max(bits - 24, 0))
    return -(1 << bits) if dtype.kind == "i" else 0, largest_float


def _four(items: Sequence) -> list:
    return [*items, *[items[-1]] * (4 - len(items))]
