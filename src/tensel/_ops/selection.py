"""Operators that sort or select. Where the data decides a size, the GPU fills the largest possible result."""

from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_index

from tensel._base.errors import Misfit
from tensel._ir import dtypes, expr
from tensel._ir.expr import Expr
from tensel._ir.graph import INTERNAL_DOMAIN
from tensel._ir.indexing import ListKept, Suppress
from tensel._ir.value import Value, strides_of
from tensel._ops.builder import Builder, Trimmed
from tensel._ops.positions import first_writers, integer, running, single_int, sort_order, take_along
from tensel._ops.registry import op


@op("TopK")
def top_k(
    b: Builder, x: Value, k: Value, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[Value]:
    count, axis = single_int(b, k), normalize_axis_index(axis, x.rank)
    if not 0 <= count <= x.shape[axis]:
        raise Misfit(f"k is {count}, and axis {axis} has {x.shape[axis]} elements")
    order = b.move_axis(sort_order(b, b.move_axis(x, axis, -1), count, bool(largest)), -1, axis)
    return [take_along(b, x, order, axis), order]


@op("PaddedNonMaxSuppression", domain=INTERNAL_DOMAIN)
def suppress(
    b: Builder,
    boxes: Value,
    scores: Value,
    limit: Value | None = None,
    overlap: Value | None = None,
    threshold: Value | None = None,
    *,
    center_point_box: Literal[0, 1] = 0,
) -> tuple[Value, Value]:
    """Needs no graph break. Gives (batch * classes * min(limit, n), 3), ending in zeros, and a count (1,).

    A limit that is not a constant is obeyed, and counts as n in that shape.
    """
    batches, classes, count = scores.shape
    if boxes.shape != (batches, count, 4) or boxes.dtype.kind != "f" or scores.dtype.kind != "f":
        raise Misfit("it needs float boxes (batch, n, 4) and float scores (batch, classes, n)")
    limit, overlap, threshold = (
        b.reshape(v, ()) if v is not None and v.size else None for v in (limit, overlap, threshold)
    )
    limit = b.cast(limit or integer(b, 0), dtypes.INT64)
    capacity = count if limit.const is None else min(max(single_int(b, limit), 0), count)
    rows = batches * classes
    if rows * capacity == 0:
        return b.full((0, 3), 0, dtypes.INT64), b.constant([0], dtypes.INT64)
    floats = [b.cast(v, dtypes.FLOAT32) for v in (overlap or b.constant(0.0), threshold) if v is not None]
    results = (((rows, capacity), dtypes.INT32), ((rows,), dtypes.INT64))
    kept, counts = b.emit_many(Suppress(bool(center_point_box)), [boxes, scores, limit, *floats], results)
    ends = running(b, "sum", counts, 0)
    selected = b.emit(ListKept(classes), [kept, ends], (rows * capacity, 3), dtypes.INT64)
    return selected, b.narrow(ends, 0, -1, None)


@op("NonMaxSuppression", passes_to=suppress)
def non_max_suppression(b: Builder, *inputs: Value, **attributes: Any) -> Trimmed:
    selected, count = suppress(b, *inputs, **attributes)
    return Trimmed(selected, 0, count)


def _true_positions(b: Builder, x: Value) -> tuple[Value, Value]:
    """The flat positions of the elements that are not zero, then -1s; and their count."""
    if x.size == 0:
        return b.full((0,), 0, dtypes.INT64), integer(b, 0)
    flags = b.map(lambda a: a.cast(dtypes.BOOL).cast(dtypes.INT64), b.reshape(x, (-1,)))
    totals = running(b, "sum", flags, 0)
    targets = b.map(lambda flag, total: flag * total - 1, flags, totals)
    return first_writers(b, targets, x.size), b.narrow(totals, 0, -1, None)


@op("NonZero")
def non_zero(b: Builder, x: Value) -> Trimmed:
    positions, count = _true_positions(b, x)
    strides, sizes = (
        b.reshape(b.constant(n, dtypes.INT64), (x.rank, 1)) for n in (strides_of(x.shape), x.shape)
    )
    coordinates = b.map(
        lambda at, stride, size: at / stride - at / (stride * size) * size, positions, strides, sizes
    )
    return Trimmed(coordinates, 1, count)


@op("Compress")
def compress(b: Builder, x: Value, condition: Value, *, axis: int | None = None) -> Trimmed:
    if axis is None:
        x, axis = b.reshape(x, (x.size,)), 0
    axis = normalize_axis_index(axis, x.rank)
    positions, count = _true_positions(
        b, b.narrow(b.reshape(condition, (condition.size,)), 0, 0, x.shape[axis])
    )
    return Trimmed(b.take(x, positions, axis), axis, count)


def _differ(a: Expr, other: Expr) -> Expr:
    """All NaNs count as one value."""
    return ~expr.equal(a, other) & (expr.equal(a, a) | expr.equal(other, other))


def _group_numbers(b: Builder, *keys: Value) -> Value:
    """Numbers the runs of equal keys along the last axis, from 0."""
    starts = b.constant(0, dtypes.INT64)
    for key in keys:
        previous = b.concat([b.narrow(key, -1, 0, 1), b.narrow(key, -1, 0, -1)], -1)
        starts = b.map(lambda s, a, p: s | _differ(a, p).cast(dtypes.INT64), starts, key, previous)
    return running(b, "sum", starts, -1)


def _column_keys(b: Builder, columns: Value) -> Value:
    """One key for each column of a matrix, in their lexicographic order. Each round ranks pairs of rows."""
    if columns.shape[0] == 0:
        return b.full(columns.shape[1:], 0, dtypes.INT64)
    while columns.shape[0] > 1:
        columns = b.pad(columns, (0, 0), (columns.shape[0] % 2, 0))
        major, minor = (b.narrow(columns, 0, first, None, 2) for first in (0, 1))
        order = sort_order(b, minor)
        order = take_along(b, order, sort_order(b, take_along(b, major, order, 1)), 1)
        ranks = _group_numbers(b, take_along(b, major, order, 1), take_along(b, minor, order, 1))
        columns = take_along(b, ranks, sort_order(b, order), 1)
    return b.reshape(columns, (-1,))


@op("Unique")
def unique(b: Builder, x: Value, *, axis: int | None = None, sorted: int = 1) -> list[Value | Trimmed]:
    if axis is None:
        x, axis = b.reshape(x, (x.size,)), 0
    axis = normalize_axis_index(axis, x.rank)
    n = x.shape[axis]
    if n == 0:
        return [x, *[b.full((0,), 0, dtypes.INT64)] * 3]
    keys = _column_keys(b, b.reshape(b.move_axis(x, axis, -1), (x.size // n, n)))
    order = sort_order(b, keys)
    groups = _group_numbers(b, b.take(keys, order, 0))
    count = b.map(lambda last: last + 1, b.narrow(groups, 0, -1, None))

    def or_end(writer: Expr, position: Expr, end: Expr) -> Expr:
        return expr.where(writer < 0, end, position)

    writers = first_writers(b, groups, n + 1)
    edges = b.map(or_end, writers, writers, integer(b, n))
    sizes = b.map(expr.subtract, b.narrow(edges, 0, 1, None), b.narrow(edges, 0, 0, n))
    writers = b.narrow(writers, 0, 0, n)
    firsts = b.take(order, writers, 0)
    inverse = b.take(groups, first_writers(b, order, n), 0)
    if not sorted:
        by_arrival = sort_order(b, b.map(or_end, writers, firsts, integer(b, n)))
        firsts, sizes = b.take(firsts, by_arrival, 0), b.take(sizes, by_arrival, 0)
        inverse = b.take(first_writers(b, by_arrival, n), inverse, 0)
    values = Trimmed(b.take(x, firsts, axis), axis, count)
    return [values, Trimmed(firsts, 0, count), inverse, Trimmed(sizes, 0, count)]
