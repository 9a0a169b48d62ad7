"""Convolutions of any rank and transposed ones, all as 2-D convolutions."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from tensel._base.errors import Misfit
from tensel._ir import expr
from tensel._ir.primitives import Conv
from tensel._ir.value import Value, ceil_div
from tensel._ops.builder import Builder
from tensel._ops.registry import op
from tensel._ops.windows import AutoPad, Window, per_axis, sliding_window

# Longer sums go in pieces, which bounds a work group's time and its loop count.
_MAX_TAPS = 16384


def _check_weights(
    x: Value, w: Value, group: int, kernel_shape: Sequence[int] | None, transposed: bool = False
) -> None:
    fits = x.rank == w.rank > 2 and group > 0 and w.shape[0] % group == 0
    fits = fits and x.shape[1] == (w.shape[0] if transposed else w.shape[1] * group)
    if not fits or tuple(kernel_shape or w.shape[2:]) != w.shape[2:]:
        raise Misfit(f"weights of shape {w.shape} in {group} group(s) do not fit an input of shape {x.shape}")


def _checked_bias(b: Builder, bias: Value | None, channels: int, like: Value) -> Value:
    if like.dtype.kind != "f":
        raise Misfit(f"it needs floats, not {like.dtype}")
    return b.full((channels,), 0, like.dtype) if bias is None else b.reshape(bias, (channels,))


def conv_window(
    x: Value, w: Value, group: int, kernel_shape: Sequence[int] | None = None, **geometry: Any
) -> Window:
    _check_weights(x, w, group, kernel_shape)
    return sliding_window(x.shape[2:], kernel_shape=w.shape[2:], **geometry)


@op("Conv", passes_to=sliding_window)
def conv(
    b: Builder, x: Value, w: Value, bias: Value | None = None, *, group: int = 1, **geometry: Any
) -> Value:
    window = conv_window(x, w, group, **geometry)
    return _convolve(b, x, w, _checked_bias(b, bias, w.shape[0], x), window, group)


def exact_conv(b: Builder, x: Value, w: Value, window: Window, groups: int) -> Value | None:
    """Of floats whose sums need no rounding, so that the result has none. None unless it is one 2-D layer."""
    shape = (x.shape[0], w.shape[0], *window.output)
    if x.rank != 4 or not x.size or math.prod(w.shape[1:]) > _MAX_TAPS:
        return None
    conv = Conv(window.strides, window.dilations, window.before, groups, is_exact=True)
    return b.emit(conv, [x, w, _checked_bias(b, None, w.shape[0], x)], shape)


def _convolve(b: Builder, x: Value, w: Value, bias: Value, window: Window, groups: int) -> Value:
    """`window.before` may be negative here, and `window.after` is not read."""
    shape = (x.shape[0], w.shape[0], *window.output)
    if x.size == 0 or math.prod(shape) == 0:
        return b.broadcast(b.reshape(bias, (-1,) + (1,) * (x.rank - 2)), shape)
    if x.rank == 3:
        flat = Window(
            *((fill, *part) for fill, part in zip((1, 1, 1, 0, 0, 1), vars(window).values(), strict=True))
        )
        rows = [b.reshape(v, (*v.shape[:2], 1, -1)) for v in (x, w)]
        return b.reshape(_convolve(b, rows[0], rows[1], bias, flat, groups), shape)
    if x.rank > 4:
        return _fold_first_axis(b, x, w, bias, window, groups)
    if math.prod(w.shape[1:]) > _MAX_TAPS:
        return _in_halves(b, x, w, bias, window, groups)
    return b.emit(Conv(window.strides, window.dilations, window.before, groups), [x, w, bias], shape)


def _fold_first_axis(b: Builder, x: Value, w: Value, bias: Value, window: Window, groups: int) -> Value:
    """The first spatial axis joins the batch, and its taps join the channels."""
    taps, stride, gap, before, _, count = (part[0] for part in vars(window).values())
    n, channels, length, *rest = x.shape
    padded = (count - 1) * stride + (taps - 1) * gap + 1
    zeros = [0] * len(rest)
    x = b.pad(x, [0, 0, before, *zeros], [0, 0, padded - length - before, *zeros])
    plane = math.prod(rest)
    strides = (channels * padded * plane, stride * plane, padded * plane, gap * plane, 1)
    x = b.reshape(b.view(x, (n, count, channels, taps, plane), strides), (n * count, channels * taps, *rest))
    w = b.reshape(w, (w.shape[0], -1, *w.shape[3:]))
    y = _convolve(b, x, w, bias, Window(*(part[1:] for part in vars(window).values())), groups)
    return b.move_axis(b.reshape(y, (n, count, *y.shape[1:])), 1, 2)


def _in_halves(b: Builder, x: Value, w: Value, bias: Value, window: Window, groups: int) -> Value:
    axis = max(range(1, 4), key=lambda candidate: w.shape[candidate])
    half = w.shape[axis] // 2
    parts = []
    for start, stop in ((0, half), (half, w.shape[axis])):
        source, before = x, list(window.before)
        if axis == 1:
            grouped = b.narrow(b.reshape(x, (x.shape[0], groups, -1, *x.shape[2:])), 2, start, stop)
            source = b.reshape(grouped, (x.shape[0], -1, *x.shape[2:]))
        else:
            before[axis - 2] -= start * window.dilations[axis - 2]
        offsets = b.full(bias.shape, 0, bias.dtype) if start else bias
        weights = b.narrow(w, axis, start, stop)
        parts.append(_convolve(b, source, weights, offsets, replace(window, before=tuple(before)), groups))
    return b.map(expr.add, *parts)


@op("ConvTranspose")
def conv_transpose(
    b: Builder,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Value:
    """Each phase of the stride is an ordinary convolution: all run as one, and are then interleaved."""
    _check_weights(x, w, group, kernel_shape, transposed=True)
    rank = x.rank - 2
    steps = per_axis("strides", strides, rank, 1, 1)
    gaps = per_axis("dilations", dilations, rank, 1, 1)
    extra = per_axis("output_padding", output_padding, rank, 0, 0)
    given = per_axis("pads", None if auto_pad == "VALID" else pads, 2 * rank, 0, 0)
    wanted = per_axis("output_shape", output_shape[-rank:], rank, 0, 1) if output_shape else None
    crops, sizes = [], []
    for axis, size in enumerate(x.shape[2:]):
        whole = (size - 1) * steps[axis] + (w.shape[axis + 2] - 1) * gaps[axis] + 1 + extra[axis]
        if wanted or auto_pad.startswith("SAME"):
            sizes.append(wanted[axis] if wanted else min(size * steps[axis], whole))
            total = max(whole - sizes[-1], 0)
            crops.append(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2)
        else:
            sizes.append(whole - given[axis] - given[axis + rank])
            crops.append(given[axis])

    channels, phases = w.shape[1] * group, math.prod(steps)
    w = _phase_weights(b, w, steps, gaps, group)
    bias = b.reshape(_checked_bias(b, bias, channels, x), (channels, 1))
    bias = b.reshape(b.broadcast(bias, (channels, phases)), (-1,))
    skipped = [crop // step for crop, step in zip(crops, steps, strict=True)]
    starts = [crop % step for crop, step in zip(crops, steps, strict=True)]
    counts = tuple(
        ceil_div(start + size, step) for start, size, step in zip(starts, sizes, steps, strict=True)
    )
    before = tuple(taps - 1 - skip for taps, skip in zip(w.shape[2:], skipped, strict=True))
    ones = (1,) * rank
    y = _convolve(b, x, w, bias, Window(w.shape[2:], ones, ones, before, before, counts), group)

    n = x.shape[0]
    order = itertools.chain.from_iterable((2 + rank + axis, 2 + axis) for axis in range(rank))
    y = b.transpose(b.reshape(y, (n, channels, *steps, *counts)), (0, 1, *order))
    y = b.reshape(y, (n, channels, *(count * step for count, step in zip(counts, steps, strict=True))))
    return reduce(lambda v, a: b.narrow(v, a + 2, starts[a], starts[a] + sizes[a]), range(rank), y)


def _phase_weights(b: Builder, w: Value, strides: Sequence[int], gaps: Sequence[int], groups: int) -> Value:
    """(C, M/groups, *kernel) to (M * phases, C/groups, *taps): every stride-th weight, reversed."""
    inputs, outputs, *kernel = w.shape
    rank = len(kernel)
    w = b.reshape(w, (inputs, outputs, *itertools.chain.from_iterable((size, 1) for size in kernel)))
    w = b.pad(w, [0] * w.rank, [0, 0, *itertools.chain.from_iterable((0, gap - 1) for gap in gaps)])
    spread = [size * gap for size, gap in zip(kernel, gaps, strict=True)]
    taps = [ceil_div(size - gap + 1, step) for size, gap, step in zip(spread, gaps, strides, strict=True)]
    growth = [count * step - size for count, step, size in zip(taps, strides, spread, strict=True)]
    w = b.pad(b.reshape(w, (inputs, outputs, *spread)), [0] * (rank + 2), [0, 0, *growth])
    split = itertools.chain.from_iterable(zip(taps, strides, strict=True))
    w = b.reshape(w, (groups, inputs // groups, outputs, *split))
    w = b.transpose(w, (0, 2, *range(4, w.rank, 2), 1, *range(3, w.rank, 2)))
    w = b.reshape(w, (-1, inputs // groups, *taps))
    return b.slice(w, [slice(None), slice(None), *[slice(None, None, -1)] * rank])
