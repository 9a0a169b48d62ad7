"""Linear quantisation, and the operators on quantised tensors."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensel._base.errors import Misfit, UnsupportedError
from tensel._ir import dtypes, expr, maths
from tensel._ir.expr import Expr
from tensel._ir.onnx_graph import dtype_of
from tensel._ir.value import Value, ceil_div, strides_of
from tensel._ops.builder import Builder
from tensel._ops.convolution import conv, conv_window, exact_conv
from tensel._ops.registry import op
from tensel._ops.windows import Window, sliding_window

UINT8 = np.dtype(np.uint8)
# Of weights. A power of two changes no digit, and keeps the sums in range where they are stored as float16.
_SHRINK = 2.0**-14
_FloatType = Literal[0, 1, 10, 11]

# The integers of under eight bits, by name: what holds one between two operators, and its range.
_NARROW = {
    "int4": (np.dtype(np.int8), -8, 7),
    "uint4": (UINT8, 0, 15),
    "int2": (np.dtype(np.int8), -2, 1),
    "uint2": (UINT8, 0, 3),
}


def _lined_up(b: Builder, value: Value | None, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or zero point, per tensor, per axis or per block, as it broadcasts against x."""
    if value is None:
        return b.constant(0, dtypes.INT32)
    if value.dtype not in dtypes.SUPPORTED:
        value = b.cast(value, dtypes.FLOAT32)
    if value.size == 1:
        return b.reshape(value, ())
    axis = normalize_axis_index(axis, x.rank)
    length, after = x.shape[axis], x.shape[axis + 1 :]
    wanted = (*x.shape[:axis], ceil_div(length, block_size), *after) if block_size else (length,)
    if value.shape != wanted:
        raise Misfit(f"a scale or zero point along axis {axis} needs shape {wanted}, not {value.shape}")
    if block_size:
        return b.take(value, b.constant(np.arange(length) // block_size), axis)
    return b.reshape(value, (length,) + (1,) * len(after))


def _float(a: Expr) -> Expr:
    return a.cast(dtypes.FLOAT32)


def _times(b: Builder, value: Value, factor: float) -> Value:
    return b.map(lambda a: _float(a) * factor, value)


def saturated(b: Builder, steps: Value, zero_point: Value, dtype: np.dtype) -> Value:
    """Rounds a float count of steps from the zero point to the quantised type."""
    if dtype.name in _NARROW:
        dtype, low, high = _NARROW[dtype.name]
    elif dtype.kind in "iu":
        # The largest float32 that fits 32 bits.
        low, high = max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 - 128)
    else:
        raise UnsupportedError(f"{b.node.describe()}: quantising to {dtype} is not supported. Use integers.")
    return b.map(
        lambda a, z: maths.clamp(maths.round_even(_float(a)) + z, low, high).cast(dtype),
        steps,
        b.cast(zero_point, dtypes.FLOAT32),
    )


def centred(b: Builder, x: Value, zero_point: Value, dtype: np.dtype) -> Value:
    return b.map(expr.subtract, b.cast(x, dtype), b.cast(zero_point, dtype))


@op("QuantizeLinear")
@op("QuantizeLinear", domain="com.microsoft")
def quantize_linear(
    b: Builder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: _FloatType = 0,
    saturate: int = 1,
) -> Value:
    dtype = dtype_of(output_dtype) if output_dtype else UINT8 if zero_point is None else zero_point.dtype
    is_half = (dtype_of(precision) if precision else scale.dtype) == dtypes.FLOAT16

    def divided(a: Expr, step: Expr) -> Expr:
        if is_half:
            return (_float(a.cast(dtypes.FLOAT16)) / _float(step.cast(dtypes.FLOAT16))).cast(dtypes.FLOAT16)
        return _float(a) / _float(step)

    steps = b.map(divided, x, _lined_up(b, scale, x, axis, block_size))
    y = saturated(b, steps, _lined_up(b, zero_point, x, axis, block_size), dtype)
    return y if y.const is None else b.constant(y.const, dtype)  # the host can hold the narrow types


@op("DequantizeLinear")
@op("DequantizeLinear", domain="com.microsoft")
def dequantize_linear(
    b: Builder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: _FloatType = 0,
) -> Value:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    steps = centred(b, x, _lined_up(b, zero_point, x, axis, block_size), dtypes.FLOAT32)
    return b.map(lambda a, s: (a * _float(s)).cast(dtype), steps, _lined_up(b, scale, x, axis, block_size))


@op("DynamicQuantizeLinear")
def dynamic_quantize_linear(b: Builder, x: Value) -> list[Value]:
    low = b.map(lambda a: expr.at_most(a, 0), b.reduce("min", x, keep=False))
    high = b.map(lambda a: expr.at_least(a, 0), b.reduce("max", x, keep=False))
    scale = b.map(lambda lo, hi: expr.where(hi > lo, (hi - lo) / expr.uniform(255, hi.dtype), 1), low, high)
    zero_point = saturated(b, b.map(lambda lo, s: -lo / s, low, scale), b.constant(0), UINT8)
    return [quantize_linear(b, x, scale, zero_point), scale, zero_point]


def per_line(b: Builder, value: Value | None, *, rows: bool) -> Value:
    """A scale or zero point of a matrix: one number, or one for each row or for each column."""
    if value is None or value.size == 1:
        return b.constant(0, dtypes.INT32) if value is None else b.reshape(value, ())
    return b.reshape(value, (-1, 1)) if rows and value.rank == 1 else value


@op("MatMulInteger")
def matmul_integer(
    b: Builder, x: Value, y: Value, x_zero: Value | None = None, y_zero: Value | None = None
) -> Value:
    left = centred(b, x, per_line(b, x_zero, rows=True), dtypes.INT32)
    return b.matmul(left, centred(b, y, per_line(b, y_zero, rows=False), dtypes.INT32))


def requantised(b: Builder, total: Value, scales: Sequence[Value], zero_point: Value) -> Value:
    """From a sum of products of two quantised tensors, given their scales and the result's."""
    factor = b.map(lambda left, right, result: _float(left) * _float(right) / _float(result), *scales)
    return saturated(b, b.map(lambda a, f: _float(a) * f, total, factor), zero_point, zero_point.dtype)


@op("QLinearMatMul")
def qlinear_matmul(
    b: Builder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    y_scale: Value,
    y_zero: Value,
) -> Value:
    if x.dtype.kind not in "iu" or w.dtype.kind not in "iu":
        raise UnsupportedError(
            f"{b.node.describe()}: only integers are supported, not {x.dtype} by {w.dtype}."
        )
    scales = [
        per_line(b, x_scale, rows=True),
        per_line(b, w_scale, rows=False),
        per_line(b, y_scale, rows=True),
    ]
    return requantised(b, matmul_integer(b, x, w, x_zero, w_zero), scales, per_line(b, y_zero, rows=True))


@op("QLinearConv", passes_to=sliding_window)
def qlinear_conv(
    b: Builder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    y_scale: Value,
    y_zero: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    **geometry: Any,
) -> Value:
    """A float convolution of the whole numbers, whose rounding is far below one step of the result."""
    total = conv(
        b,
        centred(b, x, b.reshape(x_zero, ()), dtypes.FLOAT32),
        _times(b, centred(b, w, _lined_up(b, w_zero, w, 0), dtypes.FLOAT32), _SHRINK),
        None if bias is None else _times(b, bias, _SHRINK),
        group=group,
        **geometry,
    )
    scales = [
        _times(b, b.reshape(x_scale, ()), 1 / _SHRINK),
        _lined_up(b, w_scale, total, 1),
        b.reshape(y_scale, ()),
    ]
    return requantised(b, total, scales, b.reshape(y_zero, ()))


@op("ConvInteger", passes_to=sliding_window)
def conv_integer(
    b: Builder,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    group: int = 1,
    **geometry: Any,
) -> Value:
    """A float convolution where that is exact, and else an integer matrix product over the windows."""
    window, are_bytes = conv_window(x, w, group, **geometry), x.dtype.itemsize == w.dtype.itemsize == 1
    x = centred(b, x, _lined_up(b, x_zero, x, 1), dtypes.INT32)
    w = centred(b, w, _lined_up(b, w_zero, w, 0), dtypes.INT32)
    if are_bytes and w.size and (total := _in_floats(b, x, w, window, group)):
        return total
    x = b.pad(x, (0, 0, *window.before), (0, 0, *window.after))
    image, channel, *spatial = strides_of(x.shape)
    taps, moves = (np.multiply(spatial, steps).tolist() for steps in (window.dilations, window.strides))
    patches = b.view(x, (*x.shape[:2], *w.shape[2:], *window.output), (image, channel, *taps, *moves))
    n, depth = x.shape[0], math.prod(w.shape[1:])
    patches = b.reshape(patches, (n, group, depth, math.prod(window.output)))
    product = b.matmul(b.reshape(w, (group, w.shape[0] // group, depth)), patches)
    return b.reshape(product, (n, w.shape[0], *window.output))


def _in_floats(b: Builder, x: Value, w: Value, window: Window, groups: int) -> Value | None:
    """Floats hold 24 bits, so a sum that may be larger goes in halves. Both are centred bytes."""
    depth = w.shape[1]
    weights = (
        255 * w.size / w.shape[0]
        if w.const is None
        else np.abs(w.const).reshape(len(w.const), -1).sum(1).max()
    )
    if 255 * weights <= 2**24:
        total = exact_conv(b, _times(b, x, 1), _times(b, w, _SHRINK), window, groups)
        return total and b.cast(_times(b, total, 1 / _SHRINK), dtypes.INT32)
    if groups > 1 or depth < 8:
        return None
    middle = depth // 8 * 4
    first, second = (
        _in_floats(b, b.narrow(x, 1, *span), b.narrow(w, 1, *span), window, 1)
        for span in ((0, middle), (middle, depth))
    )
    return first and second and b.map(expr.add, first, second)
