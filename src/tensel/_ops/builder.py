"""What lowerings are written with. Like them, it raises Misfit for a node that is inconsistent."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tensel._base import limits
from tensel._base.errors import DeviceError, Misfit, ModelError
from tensel._ir import dtypes, expr
from tensel._ir.expr import Expr
from tensel._ir.graph import Graph, Node
from tensel._ir.primitives import Concat, Copy, Map, MatMul, Pad, PadMode, Reduce, ReduceKind, Take
from tensel._ir.value import Primitive, Shape, Step, Value, ceil_div, strides_of
from tensel._ir.views import View

MAX_MAP_INPUTS = 7  # OpenGL 4.3 promises eight storage blocks, and the output takes one
_FOLD_GROWTH = 1 << 20  # a fold may always give this many elements, and more only from inputs as large
_SHAPE_SIZED = 4 * limits.MAX_RANK  # so few elements fold even when the allowance is spent
_IOTA_ROW = 1 << 15
_MATMUL_DEPTH = 4096  # longer sums go in pieces, which bounds a work group's time and its loop count


class NeedsHost(Exception):
    """A lowering needs the elements of a node's input that only the GPU will know. This breaks the graph."""

    def __init__(self, value: Value) -> None:
        self.value = value


class OutOfOperations(ModelError):
    """Loops, recurrent layers and function bodies have unrolled past the allowance."""


@dataclass
class Allowance:
    """What a walk over a graph may still spend. Past its bytes, the GPU computes constants instead."""

    operations: int = limits.MAX_LOWERED_OPERATIONS
    folded_bytes: int = limits.MAX_FOLDED_BYTES

    def spend_operation(self) -> None:
        self.operations -= 1
        if self.operations < 0:
            raise OutOfOperations(
                f"The model unrolls to over {limits.MAX_LOWERED_OPERATIONS:,} operations. "
                "Shorten its loops or sequences."
            )


@dataclass(frozen=True)
class Inline:
    """A lowering's result that means: this node is `graph` applied to `arguments`."""

    graph: Graph
    arguments: Sequence[Value | None] = ()


@dataclass(frozen=True)
class Trimmed:
    """An output whose size depends on data: the first `count` (one integer) of `value` along `axis`."""

    value: Value
    axis: int
    count: Value


def lowest(dtype: np.dtype) -> float:
    return -math.inf if dtype.kind == "f" else 0 if dtype.kind == "b" else np.iinfo(dtype).min


def highest(dtype: np.dtype) -> float:
    return math.inf if dtype.kind == "f" else 1 if dtype.kind == "b" else np.iinfo(dtype).max


def broadcast_shapes(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError as error:
        raise Misfit("the sizes on each axis must be equal, or 1") from error


class Builder:
    """Collects steps. What can be folded is folded, and nothing is emitted for an empty result."""

    node: Node  # the one being lowered

    def __init__(self, allowance: Allowance | None = None) -> None:
        self.allowance = allowance or Allowance()
        self.steps: list[Step] = []
        self.layer = 0

    def emit_many(
        self, primitive: Primitive, inputs: Sequence[Value], results: Sequence[tuple[Sequence[int], np.dtype]]
    ) -> list[Value]:
        """Applies a primitive that has one output for each (shape, dtype)."""
        self.allowance.spend_operation()
        outputs = [_new_value(shape, dtype) for shape, dtype in results]
        size = sum(output.size for output in outputs)
        if size == 0:
            return [self.constant(np.zeros(output.shape, output.dtype)) for output in outputs]
        arrays = [value.const for value in inputs if value.const is not None]
        if len(arrays) == len(inputs) and (cost := self._fold_cost(primitive, arrays, outputs)) is not None:
            with np.errstate(all="ignore"):
                folded = primitive.fold(arrays, outputs)
                if folded is not None:
                    self.allowance.folded_bytes -= cost
                    return [self.constant(a, out.dtype) for a, out in zip(folded, outputs, strict=True)]
        self.steps.append(Step(primitive, list(inputs), outputs, self.layer))
        return outputs

    def _fold_cost(self, primitive: Primitive, arrays: list[np.ndarray], outputs: list[Value]) -> int | None:
        """The bytes that a fold would take from the allowance, or None if it is past the limits."""
        size, given = sum(output.size for output in outputs), sum(array.size for array in arrays)
        if max(size, given) <= _SHAPE_SIZED or (primitive == Copy() and arrays[0].flags.c_contiguous):
            return 0
        # Reading takes time too, unless a view or an index picks a part.
        touched = size if isinstance(primitive, Copy | Take) else max(size, given // 2)
        cost = touched * outputs[0].dtype.itemsize
        is_small = size <= min(max(_FOLD_GROWTH, 4 * given), limits.MAX_FOLDED_ELEMENTS)
        return cost if is_small and (cost <= self.allowance.folded_bytes or touched <= _SHAPE_SIZED) else None

    def emit(
        self,
        primitive: Primitive,
        inputs: Sequence[Value],
        shape: Sequence[int],
        dtype: np.dtype | None = None,
    ) -> Value:
        """Applies a primitive with one output, by default of the first input's type."""
        return self.emit_many(primitive, inputs, [(shape, inputs[0].dtype if dtype is None else dtype)])[0]

    # Values on the host

    def constant(self, array: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Value:
        values = np.asarray(array).astype(dtype, copy=False) if dtype is not None else np.asarray(array)
        return Value.of(values)

    def host(self, value: Value) -> np.ndarray:
        """The elements of a node's input. Only for shapes, as it may break the graph."""
        if value.const is None:
            raise NeedsHost(value)
        return value.const

    def ints(self, value: Value) -> list[int]:
        return [int(item) for item in self.host(value).reshape(-1)]

    def full(self, shape: Sequence[int], fill: float, dtype: np.dtype) -> Value:
        return self.broadcast(self.constant(fill, dtype), shape)

    def iota(self, shape: Sequence[int], axis: int, dtype: np.dtype = dtypes.INT64) -> Value:
        """0, 1, 2, ... along `axis`, with size 1 on the other axes of `shape`."""
        sizes = [size if i == axis % len(shape) else 1 for i, size in enumerate(shape)]
        count = _new_value(sizes, dtype).size
        if count <= _IOTA_ROW:
            return self.constant(np.arange(count, dtype=dtype).reshape(sizes))
        # A long one is a sum of two short ones, so that it folds within the limits or not at all.
        starts = self.constant(np.arange(0, count, _IOTA_ROW)[:, None])
        rows = self.map(lambda s, i: (s + i).cast(dtype), starts, self.iota((_IOTA_ROW,), 0))
        return self.reshape(self.narrow(self.reshape(rows, (-1,)), 0, 0, count), sizes)

    # Arithmetic

    def map(self, function: Callable[..., Expr], *inputs: Value) -> Value:
        """Applies `function` to the elements of `inputs`, broadcast. Chains of maps are fused later."""
        shape = broadcast_shapes(*(value.shape for value in inputs))
        all_constant = all(value.const is not None for value in inputs)
        tensors: list[Value] = []
        arguments = []
        for value in inputs:
            if value.const is not None and value.size == 1 and not all_constant:
                arguments.append(expr.uniform(value.const.item(), value.dtype))
            else:
                arguments.append(expr.argument(len(tensors), value.dtype))
                tensors.append(self.reshape(value, (1,) * (len(shape) - value.rank) + value.shape))
        assert len(tensors) <= MAX_MAP_INPUTS
        result = function(*arguments)
        if result.kind == "input" and tensors[result.what].shape == shape:
            return tensors[result.what]
        return self.emit(Map(result), tensors, shape, result.dtype)

    def cast(self, x: Value, dtype: np.dtype) -> Value:
        if x.const is not None and x.dtype not in dtypes.SUPPORTED:
            return self.constant(x.const, dtype)
        return self.map(lambda a: a.cast(dtype), x)

    def reduce(
        self, kind: ReduceKind, x: Value, axes: Sequence[int] | None = None, keep: bool = True
    ) -> Value:
        """Reduces `axes`, or all of them."""
        chosen = sorted(normalize_axis_tuple(range(x.rank) if axes is None else tuple(axes), x.rank))
        kept = [1 if axis in chosen else size for axis, size in enumerate(x.shape)]
        if x.size == 0:
            neutral = {"sum": 0, "prod": 1, "max": lowest(x.dtype), "min": highest(x.dtype)}[kind]
            x = self.full(kept, neutral, x.dtype)
        left = [axis for axis in chosen if x.shape[axis] > 1]
        while left:
            stop = first = left.pop() + 1
            first -= 1
            while left and left[-1] == first - 1:
                first = left.pop()
            shape = x.shape[:first] + (1,) * (stop - first) + x.shape[stop:]
            x = self.emit(Reduce(kind, first, stop), [x], shape)
        return x if keep else self.reshape(x, [size for axis, size in enumerate(kept) if axis not in chosen])

    def mean(self, x: Value, axes: Sequence[int] | None = None, keep: bool = True) -> Value:
        if x.dtype.kind == "f" and x.size:
            return self.reduce("mean", x, axes, keep)
        total = self.reduce("sum", x, axes, keep)
        count = x.size // max(total.size, 1)
        return self.map(lambda a: a / expr.uniform(count, a.dtype), total)

    def matmul(self, a: Value, b: Value) -> Value:
        """`a @ b` as in NumPy."""
        if a.rank == 0 or b.rank == 0 or a.shape[-1] != b.shape[max(b.rank - 2, 0)]:
            raise Misfit(f"shapes {a.shape} and {b.shape} cannot be multiplied as matrices")
        batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        shape = batch + a.shape[-2:-1] + (b.shape[-1:] if b.rank > 1 else ())
        depth, columns = a.shape[-1], b.shape[-1] if b.rank > 1 else 1
        if depth == 0 or math.prod(shape) == 0:
            return self.full(shape, 0, a.dtype)
        rows = a.shape[-2] if a.rank > 1 else 1

        def stacked(x: Value, *matrix: int) -> Value:
            if x.size == math.prod(matrix):
                return self.reshape(x, (1, *matrix))
            return self.reshape(self.broadcast(x, (*batch, *matrix)), (-1, *matrix))

        a, b = stacked(a, rows, depth), stacked(b, depth, columns)
        if b.shape[0] == 1:
            a = self.reshape(a, (1, -1, depth))
        pieces = ceil_div(depth, _MATMUL_DEPTH)
        if pieces == 1:
            return self.emit(MatMul(), [a, b], shape)
        piece = 4 * ceil_div(depth, 4 * pieces)
        a = self.pad(a, (0, 0, 0), (0, 0, piece * pieces - depth))
        b = self.pad(b, (0, 0, 0), (0, piece * pieces - depth, 0))
        count, rows = max(a.shape[0], b.shape[0]), a.shape[1]
        a = self.reshape(self.broadcast(a, (count, *a.shape[1:])), (count, rows, pieces, piece))
        a = self.reshape(self.transpose(a, (0, 2, 1, 3)), (-1, rows, piece))
        product = self.emit(
            MatMul(), [a, self.reshape(b, (-1, piece, columns))], (count, pieces, rows, columns)
        )
        return self.reshape(self.reduce("sum", product, [1]), shape)

    # Movement

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        """One size may be -1."""
        known = math.prod(size for size in shape if size != -1)
        sizes = tuple(x.size // max(known, 1) if size == -1 else size for size in shape)
        if math.prod(sizes) != x.size or list(shape).count(-1) > 1:
            raise Misfit(f"shape {x.shape} cannot be reshaped to {tuple(shape)}")
        return x if sizes == x.shape else self.emit(Copy(), [x], sizes)

    def view(self, x: Value, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        """Any strided selection of the elements of `x` in row-major order, as NumPy's as_strided."""
        view = View(tuple(shape), tuple(strides), offset).collapsed()
        if view == View((x.size,), (1,)):
            return self.reshape(x, shape)
        reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
        low, high = (offset + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        if math.prod(shape) and (low < 0 or high >= x.size):
            raise Misfit(f"it would read outside its input of shape {x.shape}")
        return self.emit(Copy((view,)), [x], shape)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        axes = normalize_axis_tuple(tuple(order), x.rank)
        if len(axes) != x.rank:
            raise Misfit(f"{list(order)} is not an order of the {x.rank} axes of shape {x.shape}")
        strides = strides_of(x.shape)
        return self.view(x, [x.shape[axis] for axis in axes], [strides[axis] for axis in axes])

    def move_axis(self, x: Value, source: int, destination: int) -> Value:
        order = list(range(x.rank))
        order.insert(normalize_axis_index(destination, x.rank), order.pop(source))
        return self.transpose(x, order)

    def broadcast(self, x: Value, shape: Sequence[int]) -> Value:
        if broadcast_shapes(x.shape, tuple(shape)) != tuple(shape):
            raise Misfit(f"shape {x.shape} cannot be broadcast to {tuple(shape)}")
        own = (1,) * (len(shape) - x.rank) + x.shape
        return self.view(
            x, shape, [s if size > 1 else 0 for size, s in zip(own, strides_of(own), strict=True)]
        )

    def slice(self, x: Value, slices: Sequence[slice]) -> Value:
        """`x[slices]`, with one Python slice for each axis."""
        ranges = [range(*part.indices(size)) for part, size in zip(slices, x.shape, strict=True)]
        pairs = list(zip(ranges, strides_of(x.shape), strict=True))
        offset = sum(part.start * stride for part, stride in pairs)
        return self.view(x, [len(part) for part in ranges], [part.step * s for part, s in pairs], offset)

    def narrow(self, x: Value, axis: int, start: int, stop: int | None, step: int = 1) -> Value:
        """A slice of one axis."""
        slices = [slice(None)] * x.rank
        slices[normalize_axis_index(axis, x.rank)] = slice(start, stop, step)
        return self.slice(x, slices)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        axis = normalize_axis_index(axis, parts[0].rank)
        filled = [part for part in parts if part.size] or list(parts)
        if len({(p.rank, p.shape[:axis], p.shape[axis + 1 :], p.dtype) for p in filled}) > 1:
            shapes = ", ".join(f"{part.dtype} {part.shape}" for part in parts)
            raise Misfit(f"{shapes} cannot be joined along axis {axis}")
        if len(filled) == 1:
            return filled[0]
        shape = list(filled[0].shape)
        shape[axis] = sum(part.shape[axis] for part in filled)
        return self.emit(Concat(axis), filled, shape)

    def pad(
        self,
        x: Value,
        before: Sequence[int],
        after: Sequence[int],
        mode: PadMode = "constant",
        fill: float = 0,
    ) -> Value:
        """A negative amount crops."""
        sizes = list(zip(x.shape, before, after, strict=True))
        shape = [size + low + high for size, low, high in sizes]
        x = self.slice(x, [slice(max(-low, 0), max(size + min(high, 0), 0)) for size, low, high in sizes])
        if list(x.shape) == shape:
            return x
        if x.size == 0:
            return self.full(shape, fill, x.dtype)
        return self.emit(Pad(tuple(max(low, 0) for low in before), mode, fill), [x], shape)

    def take(self, x: Value, indices: Value, axis: int) -> Value:
        """`np.take`. A negative index counts from the end, and one out of range is clamped."""
        axis = normalize_axis_index(axis, x.rank)
        shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
        if indices.dtype.kind not in "iu" or (x.shape[axis] == 0 and 0 not in shape):
            raise Misfit(f"{indices.dtype} indices cannot pick from axis {axis} of shape {x.shape}")
        if indices.const is not None and indices.size == 1 and x.size:
            index = indices.const.item()
            index = min(max(index + x.shape[axis] if index < 0 else index, 0), x.shape[axis] - 1)
            return self.reshape(self.narrow(x, axis, index, index + 1), shape)
        return self.emit(Take(axis), [x, indices], shape)


def _new_value(shape: Sequence[int], dtype: np.dtype) -> Value:
    sizes: Shape = tuple(int(size) for size in shape)
    if any(size < 0 for size in sizes):
        raise Misfit(f"its result would have shape {sizes}")
    if math.prod(max(size, 1) for size in sizes) > limits.MAX_TENSOR_ELEMENTS:
        raise DeviceError(
            f"a tensor of shape {sizes} is past the limit of {limits.MAX_TENSOR_ELEMENTS:,} elements. "
            "Use a smaller input."
        )
    return Value(sizes, np.dtype(dtype))
