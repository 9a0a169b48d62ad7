"""Covers a picture with equal tiles that overlap so far that they give the result of the whole."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from tensel._base.errors import DeviceError, InputError
from tensel._compiler.reach import Reach
from tensel._gl.device import Device
from tensel._runtime.gpu_backend import target_for
from tensel.vision._core.results import Size
from tensel.vision._models.probing import Probe
from tensel.vision._models.sizes import Side, Sizes, pair

TileOption = int | Literal["auto"] | None

# Both are for the largest tensor. The first holds even on a device that can address more.
_MOST_WHOLE_BYTES = 1 << 28
_TILE_BYTES = 1 << 24
_LEAST_SIDE = 4  # of an automatic tile, in overlaps
_TRIAL_SIDES = (256, 512, 1024, 2048)
_LEAST_PERIODS = 8
_REMEMBERED = 32
_SIZE_MATTERS = "what it does depends on the picture's size"


class Tile(NamedTuple):
    """Its input starts at `corner` of the picture, and its output at `target` of the result.

    Both may reach outside. The box `kept` of its output, (left, top, right, bottom), goes into the result.
    """

    corner: Size
    target: Size
    kept: tuple[int, int, int, int]


@dataclass(frozen=True)
class Tiling:
    """The picture is read at the size `picture`, in tiles of `size`, which together give `result`."""

    picture: Size
    result: Size
    size: Size
    tiles: list[Tile]
    too_large: str = ""  # what to say if the device cannot hold a tile

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            if not self.too_large:
                raise
            raise DeviceError(self.too_large) from error


class Options(NamedTuple):
    """The user's words for the options, in messages."""

    tile: str
    size: str


@dataclass(frozen=True)
class _Cut:
    """For one side. A tile's output is right but for `head` pixels at its start and `tail` at its end."""

    side: Side
    head: int = 0
    tail: int = 0

    @property
    def overlap(self) -> int:
        return math.ceil((self.head + self.tail + self.side.lost) / self.side.scale)

    def advance(self, length: int) -> int:
        return (length - max(self.overlap, 0)) // self.side.period * self.side.period

    def length_for(self, advance: int) -> int:
        period = self.side.period
        return self.side.next_from(max(self.overlap, 0) + max(advance + -advance % period, period))

    def pieces(self, picture: int, padded: int, length: int) -> list[tuple[int, int, int, int]]:
        """For each tile: its corner, its target, and the two ends of what is kept."""
        side, last = self.side, padded - length
        starts = [*range(0, last, self.advance(length)), last] if last else [0]
        targets = [int(start * side.scale) - side.skipped for start in starts]
        result = side.result(picture)
        seams = [0, *(min(max(target + self.head, 0), result) for target in targets[1:]), result]
        return [
            (start - side.before, target, low - target, high - target)
            for start, target, (low, high) in zip(starts, targets, itertools.pairwise(seams), strict=True)
            if low < high
        ]


class _Refusal(Exception):
    """Why the model cannot run in tiles."""


class Tiler:
    """`tile` is the side of the part of the picture that one tile gives. With None there is one tile."""

    def __init__(
        self, device: Device, probe: Probe, sizes: Sizes, tile: TileOption, options: Options
    ) -> None:
        self._probe, self.sizes, self._tile, self._options = probe, sizes, tile, options
        self._limit, self._longest = target_for(device).buffer_bytes, device.limits.texture_size
        self.tiling = lru_cache(_REMEMBERED)(self._tiling)
        if isinstance(tile, int):
            try:
                self._cuts(sizes.known)
            except _Refusal as refusal:
                raise InputError(
                    f"This model cannot run in tiles, which would show seams: {refusal}. Leave out "
                    f"{options.tile}, and if the picture is too large, give a smaller {options.size}."
                ) from None

    def _tiling(self, picture: Size) -> Tiling:
        inputs = self.sizes.inputs(self._probe, picture)
        fits = self._probe.largest(inputs[0]) <= min(self._limit, _MOST_WHOLE_BYTES)
        fits &= max(picture) <= self._longest
        remedy = f"Give a smaller {self._options.size}, or run it in tiles with {self._options.tile}"
        if self._tile is not None and (self._tile != "auto" or self.sizes.is_fixed or not fits):
            for padded in inputs:
                try:
                    cuts = self._cuts(padded)
                except _Refusal as refusal:
                    remedy = f"It cannot run in tiles: {refusal}. Give a smaller {self._options.size}"
                    continue
                size = self._tile_size(cuts, padded)
                return self._covering(picture, padded, size, cuts, f"Give a smaller {self._options.tile}")
        if self.sizes.is_fixed:
            picture, inputs = pair(side.covered() for side in self.sizes.sides), [self.sizes.known]
        return self._covering(
            picture, inputs[0], inputs[0], [_Cut(side) for side in self.sizes.sides], remedy
        )

    def _covering(self, picture: Size, padded: Size, size: Size, cuts: list[_Cut], remedy: str) -> Tiling:
        columns, rows = map(_Cut.pieces, cuts, picture, padded, size)
        tiles = [
            Tile((x, y), (to_x, to_y), (left, top, right, bottom))
            for y, to_y, top, bottom in rows
            for x, to_x, left, right in columns
        ]
        too_large = (
            f"At {size[0]}x{size[1]}, this model needs a larger tensor than this device can hold. {remedy}."
        )
        may_fail = self._probe.largest(size) > self._limit
        return Tiling(picture, self.sizes.result(picture), size, tiles, too_large if may_fail else "")

    def _tile_size(self, cuts: list[_Cut], padded: Size) -> Size:
        """Smaller tiles would save work at the picture's end, but with one size a single plan serves all."""
        if self.sizes.is_fixed:
            return self.sizes.known
        sizes = replace(self.sizes, sides=tuple(cut.side for cut in cuts))

        def size_for(advance: int) -> Size:
            size = sizes.enlarged(self._probe, pair(cut.length_for(advance) for cut in cuts))
            return pair(map(min, size, padded))

        if isinstance(self._tile, int):
            return size_for(self._tile)
        overlap = max(cut.overlap for cut in cuts)
        pixels = _TILE_BYTES * math.prod(sizes.known) / self._probe.largest(sizes.known)
        advance = max(math.isqrt(int(pixels)), _LEAST_SIDE * overlap) - overlap
        while advance > 1 and self._probe.largest(size_for(advance)) > self._limit:
            advance = advance * 15 // 16
        return size_for(advance)

    def _cuts(self, padded: Size) -> list[_Cut]:
        """For tiles that differ from `padded` by whole periods, so that the model treats them alike."""
        sides = self.sizes.sides
        if self.sizes.is_fixed:
            cuts = _cuts_of(sides, self._reaches(self.sizes.known))
            if all(cut.advance(cut.side.known) > 0 for cut in cuts):
                return cuts
            raise _Refusal(
                "it takes one size only, and each pixel of its result depends on nearly all of that"
            )
        sides = tuple(map(_known_at, sides, padded))
        longest = max(side.period for side in sides)
        # A small picture may be all margin, or leave too little of the coarsest map to judge by.
        for least in (max(side, _LEAST_PERIODS * longest) for side in _TRIAL_SIDES):
            small, large = (pair(side.next_from(n) for side in sides) for n in (least, least * 3 // 2))
            reaches = self._reaches(small)
            if all(
                reach.history == other.history and side.period % reach.period == 0
                for side, reach, other in zip(sides, reaches, self._reaches(large), strict=True)
            ):
                return _cuts_of(tuple(map(_known_at, sides, small)), reaches)
        raise _Refusal(_SIZE_MATTERS)

    def _reaches(self, size: Size) -> tuple[Reach, ...]:
        if (measures := self._probe.measures(size)) is None:
            raise _Refusal(_SIZE_MATTERS)
        if obstacles := [reach.obstacle for reach in measures.reaches if reach.obstacle]:
            raise _Refusal(self._probe.describe(min(obstacles, key=lambda obstacle: obstacle.layer)))
        return measures.reaches


def _known_at(side: Side, length: int) -> Side:
    return replace(side, known=length)


def _cuts_of(sides: tuple[Side, ...], reaches: tuple[Reach, ...]) -> list[_Cut]:
    """A draw that resamples reads one pixel further."""
    ends = [reach.end for reach in reaches if reach.end]
    return [_Cut(side, end.head + 1, end.tail + 1) for side, end in zip(sides, ends, strict=True)]
