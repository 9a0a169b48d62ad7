"""Strided views of a tensor's elements, and their algebra. A result is None where no view can say it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensel._ir.value import Shape, Step, Value, strides_of


@dataclass(frozen=True)
class View:
    """Element (i, j, ...) of `shape` is element `offset + i * strides[0] + ...` of a flat source."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def whole(cls, shape: Sequence[int]) -> View:
        return cls(tuple(shape), strides_of(shape))

    def collapsed(self) -> View:
        """The same order of elements with the fewest axes, and at least one."""
        shape: list[int] = []
        strides: list[int] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size == 1:
                continue
            if shape and strides[-1] == size * stride:
                shape[-1] *= size
                strides[-1] = stride
            else:
                shape.append(size)
                strides.append(stride)
        return View(tuple(shape) or (1,), tuple(strides) or (1,), self.offset)

    def apply(self, source: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(source).reshape(-1)
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat.view(np.uint8), self.offset * flat.itemsize, strides)

    def reshaped(self, shape: Sequence[int]) -> View | None:
        """The same order of elements in another shape. An axis of one element has the stride 0."""
        own = self.collapsed()
        axes, strides = list(zip(own.shape, own.strides, strict=True)), []
        left, stride = 1, 0
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = axes.pop()
            if left % size:
                return None
            strides.append(stride if size > 1 else 0)
            left, stride = left // size, stride * size
        return View(tuple(shape), tuple(strides[::-1]), self.offset)

    def then(self, later: View) -> View | None:
        """One view for `later` of the elements that this one gives."""
        own = self.collapsed()
        if len(own.shape) == 1:
            (step,) = own.strides
            return View(later.shape, tuple(step * s for s in later.strides), own.offset + step * later.offset)
        units = strides_of(own.shape)
        reached = [later.offset // unit % size for unit, size in zip(units, own.shape, strict=True)]
        offset = own.offset + sum(place * step for place, step in zip(reached, own.strides, strict=True))
        pending, shape, strides = list(zip(later.shape, later.strides, strict=True))[::-1], [], []
        while pending:
            size, stride = pending.pop()
            axis = next((axis for axis, unit in enumerate(units) if unit <= stride), len(units) - 1)
            steps, rest = divmod(stride, units[axis])
            if rest or stride < 0:
                return None
            if (size - 1) * steps >= own.shape[axis]:  # it runs on into the next axis, so it is two
                inner, rest = divmod(own.shape[axis], steps)
                if rest or inner == 1 or size % inner:
                    return None
                pending += [(inner, stride), (size // inner, stride * inner)]
                continue
            reached[axis] += (size - 1) * steps
            if reached[axis] >= own.shape[axis]:
                return None
            shape.append(size)
            strides.append(steps * own.strides[axis])
        return View(tuple(shape), tuple(strides), offset)

    def inverse(self, source_size: int) -> View | None:
        """The view that undoes this one, if it gives each element of its source once."""
        own = self.collapsed()
        axes = sorted(zip(own.strides, own.shape, strides_of(own.shape), strict=True), reverse=True)
        strides, shape, back = zip(*axes, strict=True)
        is_whole = not own.offset and math.prod(shape) == source_size and strides == strides_of(shape)
        return View(shape, back) if is_whole else None

    def in_fours(self, source: Value, axis: int) -> View | None:
        """The same in the vec4s of `source` as it is stored, if those lie along `axis`."""
        unit = math.prod(source.shape[2:]) if source.packed else 1  # from one lane to the next
        is_ragged = source.packed and source.shape[1] % 4
        if is_ragged or self.shape[axis] % 4 or self.strides[axis] != unit:
            return None
        first, reach = divmod(self.offset, 4 * unit)
        offset, strides = first * unit + reach, []
        for index, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            if index == axis:
                strides.append(unit)
            elif size == 1 or stride % (4 * unit) == 0:
                strides.append(stride // 4)
            else:  # it must stay among the pixels of one channel
                reach += (size - 1) * stride if stride > 0 else unit
                strides.append(stride)
        shape = tuple(size // 4 if index == axis else size for index, size in enumerate(self.shape))
        return View(shape, tuple(strides), offset) if reach < unit else None


def view_of(step: Step, index: int) -> View:
    """How the step reads that input."""
    return step.views.get(index) or View.whole(step.inputs[index].shape)


def single_view(views: Sequence[View], size: int) -> View | None:
    """Of a copy whose result has `size` elements."""
    return None if len(views) > 1 else views[0] if views else View((size,), (1,))


def picked_channels(views: Sequence[View], source: Value, result: Value) -> np.ndarray | None:
    """The channel of `source` that each of `result` is, if a copy between two pictures does nothing else."""
    pixels = math.prod(source.shape[2:])
    if (
        source.rank != result.rank
        or source.shape[:1] + source.shape[2:] != result.shape[:1] + result.shape[2:]
    ):
        return None
    planes = np.arange(source.size // pixels)
    for view in (view.collapsed() for view in views):
        if pixels > 1:
            *outer, last = view.strides
            if last != 1 or any(number % pixels for number in (*outer, view.shape[-1], view.offset)):
                return None
            strides = (*(stride // pixels for stride in outer), 1)
            view = View((*view.shape[:-1], view.shape[-1] // pixels), strides, view.offset // pixels)
        planes = view.apply(planes)
    picks = planes.reshape(result.shape[:2]) - source.shape[1] * np.arange(source.shape[0])[:, None]
    is_same = (picks == picks[0]).all() and picks.min() >= 0 and picks.max() < source.shape[1]
    return picks[0] if is_same else None
