"""Sampling at the points of a grid, and pooling over regions."""

import math
from typing import get_args

from tensel._ir.sampling import GridPadding, PoolRegions, SampleGrid
from tensel._ir.value import Step, ceil_div, strides_of
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.parameters import Divisor

_USUAL_SAMPLES = 9  # in a bin; the regions decide


@kernel(SampleGrid)
def sample_grid(k: Emitter, primitive: SampleGrid, step: Step) -> None:
    (x, grid), y = step.inputs, step.output
    batches, channels, points = y.shape
    sizes = x.shape[2:]
    corners = primitive.taps ** len(sizes)
    bundle = 1 if k.target.feedback else min(channels, max(64 // corners, 1))
    bundles = ceil_div(channels, bundle)
    k.dispatch(
        "sampling/grid",
        batches * bundles * points,
        reads={"x": x, "grid": grid},
        writes={"y": y},
        parameters={
            "points": Divisor(points),
            "bundles": Divisor(bundles),
            "bundle": bundle,
            "channels": channels,
            "pixels": math.prod(sizes),
            "size": sizes[::-1],
            "stride": strides_of(sizes)[::-1],
            "padding": get_args(GridPadding).index(primitive.padding),
            "aligned": int(primitive.aligned),
            "normalised": int(primitive.normalised),
        },
        defines={"AXES": len(sizes), "TAPS": primitive.taps, "CORNERS": corners},
        work=bundle * (24 * corners + 16) + 24 * len(sizes) * primitive.taps,
        loop_trips=bundle * corners * (len(sizes) + 3),
    )


@kernel(PoolRegions)
def pool_regions(k: Emitter, primitive: PoolRegions, step: Step) -> None:
    (x, regions, batches), y = step.inputs, step.output
    _, channels, rows, columns, parts = y.shape
    down, across = primitive.reach
    k.dispatch(
        "sampling/roi_pool" if primitive.mode == "pixels" else "sampling/roi_align",
        y.size,
        reads={"x": x, "regions": Fours(regions), "batches": batches},
        writes={"y": y},
        parameters={
            "parts": Divisor(parts),
            "columns": Divisor(columns),
            "rows": Divisor(rows),
            "channels": Divisor(channels),
            "batch_count": x.shape[0],
            "height": x.shape[2],
            "width": x.shape[3],
            "scale": float(primitive.scale),
            "samples": primitive.samples,
            "half_pixel": int(primitive.half_pixel),
            "most_down": down,
            "most_across": across,
        },
        defines={"MAXIMUM": primitive.mode != "avg"},
        work=100 * (primitive.samples**2 or _USUAL_SAMPLES) / parts + 60,
        loop_trips=ceil_div(down, parts) * (across + 2),
    )
