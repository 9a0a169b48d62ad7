"""Operators that move elements, or give shapes and constants."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tensel._base.errors import Misfit
from tensel._ir import dtypes, expr
from tensel._ir.graph import INTERNAL_DOMAIN
from tensel._ir.primitives import PadMode
from tensel._ir.value import Value, ceil_div, strides_of
from tensel._ops.builder import Builder, broadcast_shapes
from tensel._ops.registry import op


# The two operators on optional values also take plain tensors.
@op("Identity", "OptionalGetElement")
def identity(b: Builder, x: Value) -> Value:
    return x


@op("OptionalHasElement")
def optional_has_element(b: Builder, x: Value | None = None) -> Value:
    return b.constant(x is not None)


@op("Constant")
def constant(
    b: Builder,
    *,
    value: np.ndarray | None = None,
    sparse_value: np.ndarray | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Value:
    forms: list[tuple[Any, np.dtype | None]] = [
        (value, None),
        (sparse_value, None),
        (value_float, dtypes.FLOAT32),
        (value_floats, dtypes.FLOAT32),
        (value_int, dtypes.INT64),
        (value_ints, dtypes.INT64),
    ]
    (result,) = [b.constant(given, dtype) for given, dtype in forms if given is not None]
    return result


@op("ConstantOfShape")
def constant_of_shape(b: Builder, shape: Value, *, value: np.ndarray | None = None) -> Value:
    fill = b.constant(np.float32(0) if value is None else value.reshape(()))
    return b.broadcast(fill, b.ints(shape))


@op("Shape")
def shape_of(b: Builder, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return b.constant(x.shape[start:end], dtypes.INT64)


@op("Size")
def size_of(b: Builder, x: Value) -> Value:
    return b.constant(x.size, dtypes.INT64)


@op("Reshape")
def reshape(b: Builder, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    sizes = [
        x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(b.ints(shape))
    ]
    return b.reshape(x, sizes)


@op("Flatten")
def flatten(b: Builder, x: Value, *, axis: int = 1) -> Value:
    return b.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@op("Squeeze")
def squeeze(b: Builder, x: Value, axes: Value | None = None) -> Value:
    given = [] if axes is None else b.ints(axes)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    dropped = normalize_axis_tuple(given or ones, x.rank, allow_duplicate=True)
    return b.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@op("Unsqueeze")
def unsqueeze(b: Builder, x: Value, axes: Value) -> Value:
    given = b.ints(axes)
    shape = list(x.shape)
    for axis in sorted(normalize_axis_tuple(given, x.rank + len(given))):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


@op("Transpose")
def transpose(b: Builder, x: Value, *, perm: Sequence[int] | None = None) -> Value:
    return b.transpose(x, perm or range(x.rank)[::-1])


@op("Expand")
def expand(b: Builder, x: Value, shape: Value) -> Value:
    return b.broadcast(x, broadcast_shapes(x.shape, tuple(b.ints(shape))))


@op("Tile")
def tile(b: Builder, x: Value, repeats: Value) -> Value:
    pairs = list(zip(b.ints(repeats), x.shape, strict=True))
    strides = [step for stride in strides_of(x.shape) for step in (0, stride)]
    return b.reshape(b.view(x, [size for pair in pairs for size in pair], strides), [n * m for n, m in pairs])


@op("Slice")
def slice_(
    b: Builder, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    firsts, lasts = b.ints(starts), b.ints(ends)
    chosen = normalize_axis_tuple(range(len(firsts)) if axes is None else b.ints(axes), x.rank)
    strides = [1] * len(firsts) if steps is None else b.ints(steps)
    slices = [slice(None)] * x.rank
    for axis, start, end, step in zip(chosen, firsts, lasts, strides, strict=True):
        # Going backwards from before the start, ONNX begins at element 0 and Python gives nothing.
        slices[axis] = slice(max(start, -x.shape[axis]), end, step)
    return b.slice(x, slices)


@op("Trim", domain=INTERNAL_DOMAIN)
def trim(b: Builder, x: Value, count: Value, *, axis: int) -> Value:
    return b.narrow(x, axis, 0, max(b.ints(count)[0], 0))


@op("Split")
def split_(
    b: Builder, x: Value, split: Value | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> list[Value]:
    length = x.shape[normalize_axis_index(axis, x.rank)]
    count = len(b.node.outputs)
    sizes = [] if split is None else b.ints(split)
    if sizes and (sum(sizes) != length or len(sizes) != count or min(sizes) < 0):
        raise Misfit(f"an axis of {length} cannot be split into {count} parts of sizes {sizes}")
    edges = np.cumsum([0, *(sizes or [ceil_div(length, num_outputs or count)] * count)]).tolist()
    return [b.narrow(x, axis, edges[part], edges[part + 1]) for part in range(count)]


@op("Concat")
def concat(b: Builder, *parts: Value, axis: int) -> Value:
    return b.concat(parts, axis)


@op("Gather")
def gather(b: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return b.take(x, indices, axis)


@op("Pad")
def pad(
    b: Builder,
    x: Value,
    pads: Value,
    value: Value | None = None,
    axes: Value | None = None,
    *,
    mode: PadMode = "constant",
) -> Value:
    amounts = b.ints(pads)
    chosen = normalize_axis_tuple(range(x.rank) if axes is None else b.ints(axes), x.rank)
    if len(amounts) != 2 * len(chosen):
        raise Misfit(f"{len(chosen)} axes need {2 * len(chosen)} pads, not {len(amounts)}")
    before, after = [0] * x.rank, [0] * x.rank
    for position, axis in enumerate(chosen):
        before[axis], after[axis] = amounts[position], amounts[position + len(chosen)]
    if mode != "constant" or value is None or value.size == 0:
        return b.pad(x, before, after, mode)
    if value.const is None:
        inside = b.pad(b.full(x.shape, True, dtypes.BOOL), before, after)
        return b.map(expr.where, inside, b.pad(x, before, after), b.reshape(value, ()))
    return b.pad(x, before, after, fill=b.host(value).item())


@op("DepthToSpace")
def depth_to_space(b: Builder, x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Value:
    n, c, h, w = x.shape
    depth = c // blocksize**2
    if mode == "DCR":
        blocks = b.transpose(b.reshape(x, (n, blocksize, blocksize, depth, h, w)), (0, 3, 4, 1, 5, 2))
    else:
        blocks = b.transpose(b.reshape(x, (n, depth, blocksize, blocksize, h, w)), (0, 1, 4, 2, 5, 3))
    return b.reshape(blocks, (n, depth, h * blocksize, w * blocksize))


@op("SpaceToDepth")
def space_to_depth(b: Builder, x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Value:
    n, c, h, w = x.shape
    rows, columns = h // blocksize, w // blocksize
    blocks = b.reshape(x, (n, c, rows, blocksize, columns, blocksize))
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return b.reshape(b.transpose(blocks, order), (n, c * blocksize**2, rows, columns))
