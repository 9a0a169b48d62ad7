"""The primitives that the compiler's passes know by name. Others live beside these, by family."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tensel._ir.expr import Expr
from tensel._ir.value import IsPacked, Primitive, Shape, Step, Value
from tensel._ir.views import View


@dataclass(frozen=True)
class Map(Primitive):
    """An expression over inputs of the output's rank, broadcast."""

    expr: Expr

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        return [np.broadcast_to(self.expr.evaluate(inputs), outputs[0].shape)]

    def packed_inputs(self, step: Step, is_packed: IsPacked) -> Sequence[int]:
        if not all(value.can_pack for value in (*step.inputs, step.output)):
            return ()
        largest = max((value.size for value in step.inputs), default=0)
        follows = any(is_packed(value) and value.size == largest for value in step.inputs)
        return range(len(step.inputs)) if follows else ()


@dataclass(frozen=True)
class Copy(Primitive):
    """Views applied in turn; with none, a reshape. It reads and writes either layout."""

    views: tuple[View, ...] = ()

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        array = inputs[0]
        for view in self.views:
            array = view.apply(array)
        return [array.reshape(outputs[0].shape)]


@dataclass(frozen=True)
class Slices(Primitive):
    """Those of one packed picture from `first` on. Its lanes past the result's channels are zero."""

    first: int


@dataclass(frozen=True)
class Concat(Primitive):
    axis: int

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        return [np.concatenate(inputs, self.axis)]

    def packed_inputs(self, step: Step, is_packed: IsPacked) -> Sequence[int]:
        whole_slices = self.axis != 1 or all(value.shape[1] % 4 == 0 for value in step.inputs[:-1])
        return range(len(step.inputs)) if whole_slices and any(map(is_packed, step.inputs)) else ()


PadMode = Literal["constant", "reflect", "edge", "wrap"]


@dataclass(frozen=True)
class Pad(Primitive):
    """Adds `before` elements on each axis, and as many after as the output's shape asks for."""

    before: Shape
    mode: PadMode = "constant"
    fill: float = 0

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        (x,) = inputs
        pads = [(b, o - i - b) for b, i, o in zip(self.before, x.shape, outputs[0].shape, strict=True)]
        if self.mode == "constant":
            return [np.pad(x, pads, constant_values=self.fill)]
        return [np.pad(x, pads, self.mode)]

    def packed_inputs(self, step: Step, is_packed: IsPacked) -> Sequence[int]:
        (x,) = step.inputs
        if not is_packed(x):
            return ()
        if self.mode != "constant":
            return (0,) if x.shape[1] == step.output.shape[1] else ()
        whole_slices = self.before[1] % 4 == 0
        keeps_zero_lanes = self.fill == 0 or x.shape[1] % 4 == step.output.shape[1] % 4 == 0
        return (0,) if whole_slices and keeps_zero_lanes else ()


@dataclass(frozen=True)
class Take(Primitive):
    """`np.take(data, indices, axis)`. A negative index counts from the end; one out of range is clamped."""

    axis: int

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        data, indices = inputs
        indices = np.where(indices < 0, indices.astype(np.int64) + data.shape[self.axis], indices)
        return [np.take(data, indices.astype(np.int64), self.axis, mode="clip")]


ReduceKind = Literal["sum", "prod", "max", "min", "mean", "deviation"]


@dataclass(frozen=True)
class Reduce(Primitive):
    """Reduces the adjacent axes from `first` up to `stop`, keeping them with size 1.

    "deviation" takes the mean as a second input, and gives the standard deviation. It and "mean" are whole
    kinds because their sums would overflow if stored as float16.
    """

    kind: ReduceKind
    first: int
    stop: int

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        x = inputs[0]
        wide = x.astype(np.float32) if x.dtype == np.float16 else x
        return [
            getattr(np, "std" if self.kind == "deviation" else self.kind)(
                wide, tuple(range(self.first, self.stop)), keepdims=True
            )
        ]

    def packed_inputs(self, step: Step, is_packed: IsPacked) -> Sequence[int]:
        keeps_channels = not self.first <= 1 < self.stop
        return range(len(step.inputs)) if is_packed(step.inputs[0]) and keeps_channels else ()

    def extents(self, shape: Shape) -> tuple[int, int, int]:
        """The sizes before, along and after the reduced axes."""
        parts = shape[: self.first], shape[self.first : self.stop], shape[self.stop :]
        return math.prod(parts[0]), math.prod(parts[1]), math.prod(parts[2])


@dataclass(frozen=True)
class Conv(Primitive):
    """2-D convolution of (x, weights (M, C/groups, KH, KW), bias (M,)). `pads` are top and left."""

    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)
    pads: Shape = (0, 0)
    groups: int = 1
    is_exact: bool = False  # for whole numbers: only a method that adds up the very products will do

    takes_epilogue = True


def is_depthwise(step: Step) -> bool:
    conv = step.primitive
    return isinstance(conv, Conv) and conv.groups == step.inputs[0].shape[1] == step.output.shape[1] > 1


def is_pointwise(step: Step) -> bool:
    """Whether it is a convolution in which each pixel depends on that pixel alone."""
    conv, shapes = step.primitive, [value.shape[2:] for value in (*step.inputs[:2], step.output)]
    is_plain = isinstance(conv, Conv) and conv.strides == (1, 1) and conv.pads == (0, 0)
    return is_plain and shapes[1] == (1, 1) and shapes[0] == shapes[2]


@dataclass(frozen=True)
class MatMul(Primitive):
    """(A, M, K) by (B, K, N), where A and B are equal or one of them is 1. The result may have any shape."""

    def row_length(self, step: Step) -> int:
        return step.inputs[1].shape[-1]

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray] | None:
        a, b = inputs
        # The allowance counts elements, so the host takes only products whose time follows their size.
        if outputs[0].size * a.shape[-1] > 32 * (a.size + b.size + outputs[0].size):
            return None
        return [
            np.matmul(a, b, dtype=np.float32 if a.dtype == np.float16 else None).reshape(outputs[0].shape)
        ]
