"""Winograd's F(4x4, 3x3): a quarter of the multiplications of a 3x3 convolution."""

import math
from dataclasses import replace

import numpy as np

from tensel._ir import dtypes
from tensel._ir.primitives import Conv
from tensel._ir.value import Step, Value, ceil_div
from tensel._kernels.dense import dense
from tensel._kernels.dispatch import Emitter
from tensel._kernels.epilogues import epilogue
from tensel._kernels.parameters import Divisor, Parameter
from tensel._kernels.weights import arranged, in_fours

_WEIGHT_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
)
_POSITIONS = 36
_TILE_MULTIPLE = 8
_LEAST_CHANNELS = 24


def chunk_tiles(k: Emitter, conv: Conv, step: Step) -> int:
    """How many tiles to transform at a time, or 0 if the method does not suit this layer."""
    w, y = step.inputs[1], step.output
    fits = w.shape[2:] == (3, 3) and conv.strides == conv.dilations == (1, 1) and conv.groups == 1
    is_possible = w.const is not None and not (conv.is_exact or k.target.half or k.target.feedback)
    if not fits or not is_possible or min(w.shape[:2]) < _LEAST_CHANNELS:
        return 0
    tiles = y.shape[0] * math.prod(ceil_div(size, 4) for size in y.shape[2:])
    # Transformed values are 2.25 times the size, so tiles go in chunks.
    most = int(k.profile.winograd_scratch * y.shape[0] * math.prod(y.shape[2:]) / _POSITIONS)
    fitting = k.target.buffer_bytes // (16 * _POSITIONS * ceil_div(max(w.shape[:2]), 4))
    most = min(most, fitting, k.profile.most_winograd_tiles)
    most -= most % _TILE_MULTIPLE
    return most and _TILE_MULTIPLE * ceil_div(tiles, _TILE_MULTIPLE * ceil_div(tiles, most))


def winograd(k: Emitter, conv: Conv, step: Step, chunk: int) -> None:
    (x, w, bias), y = step.inputs, step.output
    assert w.const is not None
    in_slices, (batch, slices, height, width) = x.stored_shape[1], y.stored_shape
    filters = np.zeros((_POSITIONS, 4 * slices, 4 * in_slices), np.float32)
    taps = dtypes.to_storage(w.const).reshape(-1, 9).T
    transformed = np.kron(_WEIGHT_TRANSFORM, _WEIGHT_TRANSFORM) @ taps
    filters[:, : w.shape[0], : w.shape[1]] = transformed.reshape(_POSITIONS, *w.shape[:2])
    spread, products = (
        k.scratch((1, 4 * _POSITIONS * n, 1, chunk), packed=True) for n in (in_slices, slices)
    )
    weights = Value.of(filters.reshape(-1, 4 * in_slices, 1, 1))
    zeros = Value.of(np.zeros(products.shape[1], np.float32))
    pointwise = Conv(groups=_POSITIONS)

    row_tiles, column_tiles = ceil_div(width, 4), ceil_div(height, 4)
    tiles = batch * row_tiles * column_tiles
    offsets, code = arranged(k, bias, in_fours), epilogue(step)
    group, by_rows = k.profile.group_size, k.profile.most_registers < _POSITIONS
    product = None
    for first in range(0, tiles, chunk):
        tiling: dict[str, Parameter] = {
            "first_tile": first,
            "tiles": tiles,
            "chunk_tiles": Divisor(chunk),
            "row_tiles": Divisor(row_tiles),
            "column_tiles": Divisor(column_tiles),
            "terms": 4,
        }
        source = {"slices": in_slices, "height": x.shape[2], "width": x.shape[3]}
        k.dispatch(
            "winograd_in",
            in_slices * chunk * (6 if by_rows else 1),
            reads={"x": x},
            writes={"y": spread},
            parameters={
                **tiling,
                **source,
                "top": conv.pads[0],
                "left": conv.pads[1],
                "position": Divisor(in_slices * chunk),
            },
            defines={"BY_ROWS": by_rows},
            group_size=group,
            work=700 if by_rows else 4000,
        )
        if product is None:
            dense(k, Step(pointwise, [spread, weights, zeros], [products], step.layer)).emit(k)
            product = k.dispatches[-1]
        else:
            k.dispatches.append(replace(product))
        k.dispatch(
            "winograd_out",
            slices * chunk * (4 if by_rows else 1),
            reads={"x": products, "bias": offsets},
            parameters={**tiling, "position": Divisor(slices * chunk)},
            defines={"BY_ROWS": by_rows},
            code=code,
            group_size=group,
            work=700 if by_rows else 2200,
        )
