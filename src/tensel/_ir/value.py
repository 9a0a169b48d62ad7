"""The values and steps of a graph that has been lowered for known shapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from tensel._ir.expr import Expr

if TYPE_CHECKING:
    from tensel._ir.views import View

Shape = tuple[int, ...]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def strides_of(shape: Sequence[int]) -> Shape:
    """Row-major strides, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False)
class Value:
    """A tensor of known shape and declared type. `const` holds its elements if the host knows them.

    It is row-major, unless `packed`: then a float (N, C, H, W) is stored as (N, C/4, H, W) vec4s. Four
    channels are a *slice*. The lanes past C are always zero, because a NaN there survives a zero weight.
    """

    shape: Shape
    dtype: np.dtype
    const: np.ndarray | None = None
    packed: bool = False

    @classmethod
    def of(cls, array: np.ndarray) -> Value:
        return cls(array.shape, array.dtype, array)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def can_pack(self) -> bool:
        return self.rank == 4 and self.dtype.kind == "f"

    @property
    def stored_shape(self) -> Shape:
        """The shape in what a shader reads at once: vec4s if packed, else scalars."""
        if not self.packed:
            return self.shape
        n, c, h, w = self.shape
        return (n, ceil_div(c, 4), h, w)

    def is_channel_constant_of(self, picture: Value) -> bool:
        return self.const is not None and self.shape == (1, picture.shape[1], 1, 1)


IsPacked = Callable[[Value], bool]


class Primitive:
    """What a kernel computes. Subclasses are frozen dataclasses."""

    # Whether its kernel writes a packed result through `emit`, so that a Map after it can be fused in.
    takes_epilogue: ClassVar[bool] = False

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray] | None:
        """The results for constant inputs, or None to leave the work to the GPU."""
        return None

    def row_length(self, step: Step) -> int:
        """Of its row-major result, if its kernel can do the work of a Map along such rows. Else 0."""
        return 0

    def packed_inputs(self, step: Step, is_packed: IsPacked) -> Sequence[int]:
        """Which inputs its kernel wants packed, given how they arrive. If any, output 0 is packed too."""
        return (0,) if self.takes_epilogue else ()


class Placement(NamedTuple):
    """A result goes straight into `target`, which `view` of it then equals."""

    target: Value
    view: View


@dataclass(eq=False)
class Step:
    """A primitive applied to values. `layer` is the index of the model's node that it came from.

    An `epilogue` is applied to each result before it is stored: its input 0 is that result, and the
    others are `extras`, broadcast. An extra with fewer channels than a picture, but several, ends in zeros.

    The last passes set the rest. An input with one of `views` is read through it. A `feeder` makes input 0,
    for this step alone, and its kernel is to run that too. `choices` name the fusions that it had a part in.
    """

    primitive: Primitive
    inputs: list[Value]
    outputs: list[Value]
    layer: int
    epilogue: Expr | None = None
    extras: list[Value] = field(default_factory=list)
    views: dict[int, View] = field(default_factory=dict)
    placement: Placement | None = None
    feeder: Step | None = None
    choices: tuple[str, ...] = ()

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def reads(self) -> list[Value]:
        return self.inputs + self.extras
