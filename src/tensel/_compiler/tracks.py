"""Where one axis of a picture lies in a tensor, and what each kind of step does to that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from tensel._ir.primitives import View
from tensel._ir.value import ceil_div, strides_of

_LONGEST_CYCLE = 64  # outputs after which a resize's weights repeat
_ROUNDING = 2e-3  # of an element; a resize works out its places in float32


class NotLocal(Exception):
    """The step gives a tile other values than it gives that part of the whole picture."""

    WHOLE = "looks at the whole picture"
    MOVES = "moves pixels across the picture"
    PLACES = "treats each place of the picture differently"
    RESIZES = "resizes in a way that depends on the picture's size"

    def __init__(self, reason: str = WHOLE) -> None:
        super().__init__(reason)


@dataclass(frozen=True)
class Track:
    """The element with the row-major index i is at place `i // stride % count` along the picture's axis.

    That holds through any reshape. Places are `step` pixels of the input apart, and the first begins at pixel
    `origin`. The first `head` and the last `tail` of them depend on what a layer takes to lie past the edge.
    """

    stride: int
    count: int
    step: Fraction = Fraction(1)
    origin: float = 0
    head: int = 0
    tail: int = 0

    def runs_along(self, shape: Sequence[int], axis: int) -> bool:
        """Whether that axis of the tensor spans the picture."""
        stride = strides_of(shape)[axis]
        return stride < self.stride * self.count == stride * shape[axis]

    def along(self, shape: Sequence[int], axis: int) -> Track:
        """With one place for each element of an axis that spans the picture."""
        if not self.runs_along(shape, axis):
            raise NotLocal(NotLocal.MOVES)
        stride = strides_of(shape)[axis]
        if stride >= self.stride:
            return self._coarsened(stride)
        split = _quotient(self.stride, stride)
        return Track(
            stride, shape[axis], self.step / split, self.origin, self.head * split, self.tail * split
        )

    def across(self, shape: Sequence[int], axis: int, length: int | None = None) -> Track:
        """After a step that mixes all of one axis, and gives it a new `length`."""
        low = strides_of(shape)[axis]
        high, new_high = low * shape[axis], low * (length or shape[axis])
        if self.stride * self.count <= low:
            return self
        if self.stride * self.count <= high:
            raise NotLocal
        track = self._coarsened(max(high, self.stride))
        return replace(track, stride=_quotient(track.stride, high) * new_high)

    def slid(self, count: int, width: int = 1, stride: int = 1, before: int = 0) -> Track:
        """After `count` windows of `width` places, of which the first starts `before` places early."""
        if count < 2:
            raise NotLocal
        head = max(ceil_div(self.head + before, stride), 0)
        tail = max(count - ceil_div(self.count - self.tail + before - width + 1, stride), 0)
        shift = (width - stride) / 2 - before
        return Track(self.stride, count, self.step * stride, self.origin + shift * self.step, head, tail)

    def resampled(self, count: int, indices: np.ndarray, weights: np.ndarray) -> Track:
        """After weighted sums of places, a row for each. But for the ends, the rows must form a cycle."""
        centres = (indices * weights.astype(float)).sum(1)
        spreads = (abs(indices - centres[:, None]) * weights).sum(1)
        first, last = (np.where(weights != 0, indices, far) for far in (self.count, -1))
        first, last, middle = first.min(1), last.max(1), count // 2
        for cycle in range(1, min(_LONGEST_CYCLE, count // 4) + 1):
            advance = round(centres[middle + cycle] - centres[middle])
            turns, phases = np.divmod(np.arange(count) - middle, cycle)
            errors = abs(centres - centres[middle + phases] - advance * turns)
            is_odd = np.maximum(errors, abs(spreads - spreads[middle + phases])) > _ROUNDING
            start, end = _through_last(is_odd[:middle]), _through_last(is_odd[middle:][::-1])
            if advance < 1 or math.gcd(advance, cycle) > 1 or start + end > count / 2:
                continue
            if (last[:start] > last[middle]).any() or (first[count - end :] < first[middle]).any():
                break
            head = max(start, _through_last(first < self.head))
            tail = max(end, _through_last(last[::-1] >= self.count - self.tail))
            ratio = Fraction(advance, cycle)
            shift = centres[middle : middle + cycle].mean() + 0.5 - (middle + cycle / 2) * ratio
            return Track(self.stride, count, self.step * ratio, self.origin + shift * self.step, head, tail)
        raise NotLocal(NotLocal.RESIZES)

    def viewed(self, view: View) -> Track:
        """In the result of a view, which may crop, thin out and split the picture's axis."""
        low, high = self.stride, self.stride * self.count
        axes = _split(_split(list(zip(view.shape, view.strides, strict=True)), low), high)
        start, within = divmod(view.offset % high, low)
        inner = [(size - 1) * stride for size, stride in axes if abs(stride) < low]
        ours = {index: stride for index, (_, stride) in enumerate(axes) if low <= abs(stride) < high}
        if not ours:
            raise NotLocal
        top = max(ours, key=ours.__getitem__)
        width = 1 + sum((axes[index][0] - 1) * ours[index] // low for index in ours if index != top)
        count, stride = axes[top][0], ours[top] // low
        if (
            not -sum(min(reach, 0) for reach in inner) <= within < low - sum(max(reach, 0) for reach in inner)
            or any(step < 0 or step % low for step in ours.values())
            or any(step % high for _, step in axes if abs(step) >= high)
            or start + (count - 1) * stride + width > self.count
        ):
            raise NotLocal(NotLocal.MOVES)
        track = self.slid(count, width, stride, -start)
        return replace(track, stride=math.prod(size for size, _ in axes[top + 1 :]))

    @staticmethod
    def joined(tracks: Sequence[Track]) -> Track:
        """For a tensor whose elements each combine those of tensors of its shape."""
        tracks = [track._coarsened(max(track.stride for track in tracks)) for track in tracks]
        if len({(track.count, track.step) for track in tracks}) > 1:
            raise NotLocal(NotLocal.MOVES)
        return replace(tracks[0], head=max(t.head for t in tracks), tail=max(t.tail for t in tracks))

    def _coarsened(self, stride: int) -> Track:
        """Takes neighbouring places for one."""
        group = _quotient(stride, self.stride)
        if group == 1:
            return self
        return replace(self.slid(_quotient(self.count, group), group, group), stride=stride)


def _quotient(whole: int, part: int) -> int:
    if whole % part:
        raise NotLocal(NotLocal.MOVES)
    return whole // part


def _through_last(flags: np.ndarray) -> int:
    """How many there are up to the last that is set."""
    return int(np.flatnonzero(flags).max(initial=-1)) + 1


def _split(axes: list[tuple[int, int]], boundary: int) -> list[tuple[int, int]]:
    """Axes as (size, stride), of which none steps over `boundary` on its way, or has one element."""
    parts = []
    for size, stride in axes:
        if abs(stride) < boundary <= (size - 1) * abs(stride):
            inner = _quotient(boundary, abs(stride))
            parts += [(_quotient(size, inner), inner * stride), (inner, stride)]
        elif size > 1:
            parts.append((size, stride))
    return parts
