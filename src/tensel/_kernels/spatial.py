"""Pooling, resizing and softmax."""

import math

from tensel._ir.spatial import Pool, PoolIndices, Resample, Softmax
from tensel._ir.value import Step, Value, strides_of
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.expressions import epilogue
from tensel._kernels.parameters import Divisor, divisors

_MOST_UNROLLED = 3


def _bound(count: int, parameter: str) -> int | str:
    """A short loop's count is a constant, so that it is unrolled; longer ones share a program."""
    return count if count <= _MOST_UNROLLED else parameter


@kernel(Pool)
def pool(k: Emitter, primitive: Pool, step: Step) -> None:
    (x,), y = step.inputs, step.output
    rows, columns = primitive.kernel
    counts_padding = primitive.kind == "padded_mean"
    k.dispatch(
        "pool",
        math.prod(y.stored_shape),
        reads={"x": x},
        writes={"y": y},
        parameters={
            "size": divisors(y.stored_shape),
            "extent": x.shape[2:],
            "kernel": primitive.kernel,
            "stride": primitive.strides,
            "gap": primitive.dilations,
            "before": primitive.before,
            "after": primitive.after,
        },
        defines={
            "ROWS": _bound(rows, "p_kernel(0)"),
            "COLUMNS": _bound(columns, "p_kernel(1)"),
            "MAX": primitive.kind == "max",
            "MEAN": primitive.kind == "mean" or counts_padding,
            "COUNTS_PADDING": counts_padding,
        },
        code=epilogue(step),
        work=20 * rows * columns,
        loop_trips=rows * (columns + 2),
    )


@kernel(PoolIndices)
def pool_indices(k: Emitter, primitive: PoolIndices, step: Step) -> None:
    x, pooled = step.inputs
    taps = math.prod(primitive.kernel)
    k.dispatch(
        "pool_indices",
        pooled.size,
        reads={"x": x, "pooled": pooled},
        writes={"y": step.output},
        parameters={
            "taps": taps,
            "plane": math.prod(x.shape[2:]),
            "size": divisors(pooled.shape[2:]),
            "kernel": divisors(primitive.kernel),
            "extent": x.shape[2:],
            "x_stride": strides_of(x.shape[2:]),
            "index_stride": primitive.index_strides,
            "stride": primitive.strides,
            "gap": primitive.dilations,
            "before": primitive.before,
        },
        defines={"RANK": len(primitive.kernel)},
        work=32 * taps,
        loop_trips=taps,
    )


@kernel(Resample)
def resample(k: Emitter, primitive: Resample, step: Step) -> None:
    (x, rows, columns), y = step.inputs, step.output
    down, across = rows.shape[1], columns.shape[1]
    k.dispatch(
        "resample",
        math.prod(y.stored_shape),
        reads={"x": x, "rows": Fours(rows), "columns": Fours(columns)},
        writes={"y": y},
        parameters={"size": divisors(y.stored_shape), "extent": x.shape[2:], "pairs": (down, across)},
        defines={
            "PICKS": primitive.picks,
            "ROW_PAIRS": _bound(down, "p_pairs(0)"),
            "COLUMN_PAIRS": _bound(across, "p_pairs(1)"),
        },
        code=epilogue(step),
        work=0 if primitive.picks else 80 * down * across,
        loop_trips=down * (across + 2),
    )


@kernel(Softmax)
def softmax(k: Emitter, primitive: Softmax, step: Step) -> None:
    (x,), y = step.inputs, step.output
    length = x.stored_shape[primitive.axis]
    elements = math.prod(x.stored_shape)

    def run_pass(threads: int, result: Value | Fours, work: int, **totals: Fours) -> None:
        k.dispatch(
            "softmax",
            threads,
            reads={"x": x, **totals},
            writes={"y": result},
            parameters={
                "inner": Divisor(math.prod(x.shape[primitive.axis + 1 :])),
                "line": Divisor(length),
                "length": length,
                "channels": x.shape[primitive.axis],
            },
            defines={
                "PACKED": x.packed,
                "LOG": primitive.log,
                "LENGTH": _bound(length, "p_length"),
                "TOTALS": result is not y,
            },
            work=work,
        )

    if k.target.feedback:
        totals = Fours(k.scratch((elements // length, 4)))
        run_pass(elements // length, totals, 50 * length)
        run_pass(elements, y, 30, totals=totals)
    else:
        run_pass(elements // length, y, 80 * length)
