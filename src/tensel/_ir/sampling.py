"""Primitives that read a picture at places that another tensor gives."""

from dataclasses import dataclass
from typing import Literal

from tensel._ir.value import Primitive

GridPadding = Literal["zeros", "border", "reflection"]


@dataclass(frozen=True)
class SampleGrid(Primitive):
    """(N, C, *sizes) at points (N, P, axes), last axis first, to (N, C, P), with 1, 2 or 4 taps on an axis.

    A coordinate runs from -1 to 1 if `normalised`, and is otherwise in pixels.
    """

    taps: int
    padding: GridPadding = "zeros"
    aligned: bool = False
    normalised: bool = True


@dataclass(frozen=True)
class PoolRegions(Primitive):
    """(N, C, H, W), corners (R, 4) and batch numbers (R,) to (R, C, rows, columns, parts), to be reduced.

    "pixels" is MaxRoiPool; the others are RoiAlign's modes. A bin visits at most `reach`: rows and columns.
    """

    mode: Literal["avg", "max", "pixels"]
    scale: float
    reach: tuple[int, int]
    samples: int = 0
    half_pixel: bool = False
