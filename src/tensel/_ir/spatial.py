"""Primitives of pooling, resizing and normalising."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tensel._ir.value import IsPacked, Primitive, Shape, Step

LONGEST_LINE = 28_000  # without teams, a thread goes through one twice, and its loops are capped
PoolKind = Literal["max", "sum", "mean", "padded_mean"]


@dataclass(frozen=True)
class Pool(Primitive):
    """2-D pooling. "mean" counts the taps inside the input; "padded_mean" also those in its padding."""

    kind: PoolKind
    kernel: Shape
    strides: Shape
    dilations: Shape
    before: Shape
    after: Shape

    takes_epilogue = True


@dataclass(frozen=True)
class PoolIndices(Primitive):
    """For (x, its max pool): where in x each maximum first occurs, counted with `index_strides`."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    before: Shape
    index_strides: Shape


@dataclass(frozen=True)
class Resample(Primitive):
    """Weighted sums of rows and columns, for (x, row taps, column taps).

    A table has shape (outputs, pairs, 4): two indices, then their weights. With `picks`, an output is
    the one input at the first index.
    """

    picks: bool

    takes_epilogue = True


@dataclass(frozen=True)
class Normalise(Primitive):
    """Along one axis of at most LONGEST_LINE: softmax, its logarithm, or division by the root mean square.

    "standard" takes the mean off first.
    """

    kind: Literal["softmax", "log_softmax", "standard", "root_mean_square"]
    axis: int
    epsilon: float = 0

    def row_length(self, step: Step) -> int:
        return step.output.shape[-1] if self.axis == step.output.rank - 1 else 0

    def packed_inputs(self, step: Step, is_packed: IsPacked) -> Sequence[int]:
        return (0,) if self.axis == 1 and step.epilogue is None and is_packed(step.inputs[0]) else ()
