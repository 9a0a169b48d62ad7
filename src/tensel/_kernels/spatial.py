"""Pooling and resizing."""

import math

from tensel._ir.spatial import Pool, PoolIndices, Resample
from tensel._ir.value import Step, strides_of
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.epilogues import epilogue
from tensel._kernels.parameters import divisors, loop_bound

_RESAMPLED_SLICES = 4  # by one thread, at most


@kernel(Pool)
def pool(k: Emitter, primitive: Pool, step: Step) -> None:
    (x,), y = step.inputs, step.output
    rows, columns = primitive.kernel
    counts_padding = primitive.kind == "padded_mean"
    k.dispatch(
        "pool",
        math.prod(y.stored_shape),
        reads={"x": x},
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
            "ROWS": loop_bound(rows, "p_kernel(0)"),
            "COLUMNS": loop_bound(columns, "p_kernel(1)"),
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
    batch, slices, height, width = y.stored_shape
    shares_taps = not (k.profile.spreads_pixels or k.target.feedback)
    bundle = math.gcd(slices, _RESAMPLED_SLICES) if shares_taps else 1
    grid = (batch, slices // bundle, height, width)
    code = epilogue(step)
    k.dispatch(
        "resample",
        math.prod(grid),
        reads={"x": x, "rows": Fours(rows), "columns": Fours(columns)},
        parameters={"size": divisors(grid), "extent": x.shape[2:], "pairs": (down, across)},
        defines={
            "PICKS": primitive.picks,
            "SLICES": bundle,
            "ROW_PAIRS": loop_bound(down, "p_pairs(0)"),
            "COLUMN_PAIRS": loop_bound(across, "p_pairs(1)"),
        },
        code=code,
        work=(0 if primitive.picks else 80 * down * across * bundle) + (bundle - 1) * (code.work + 32),
        loop_trips=down * (across * (bundle + 2) + 2) + 2 * bundle,
    )
