"""Normalisations. Variance is the mean of centred squares, which stays right under a large mean."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Literal

from numpy.lib.array_utils import normalize_axis_index

from tensel._base.errors import Misfit
from tensel._ir import dtypes, expr, maths
from tensel._ir.expr import Expr, uniform
from tensel._ir.spatial import LONGEST_LINE, Normalise
from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.reductions import sum_of_squares
from tensel._ops.registry import op


def _wide(b: Builder, x: Value) -> Value:
    """A float16 constant as float32, so that folding rounds only the final result. The GPU does so anyway."""
    return b.cast(x, dtypes.FLOAT32) if x.const is not None and x.dtype == dtypes.FLOAT16 else x


def _moments(b: Builder, x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    mean = b.mean(x, axes)
    return mean, b.mean(b.map(lambda a, m: (centred := a - m) * centred, x, mean), axes)


def _inverse_root(b: Builder, variance: Value, epsilon: float) -> Value:
    return b.map(lambda v: 1 / expr.sqrt(v + uniform(epsilon, v.dtype)), variance)


def _per_channel(b: Builder, value: Value, x: Value) -> Value:
    """Lines a value up with the channels of x."""
    ones = (1,) * (x.rank - 2)
    return b.broadcast(b.reshape(_wide(b, value), value.shape + ones), (x.shape[1], *ones))


def _affine(b: Builder, x: Value, scale: Value, shift: Value | None) -> Value:
    """Of the type of x, which a result takes from its last argument."""
    y = b.map(expr.multiply, scale, x)
    return b.broadcast(y if shift is None else b.map(expr.add, shift, y), x.shape)


def _standardised(b: Builder, x: Value, mean: Value, factor: Value) -> Value:
    return b.map(lambda a, m, f: f * (-m + a), x, mean, factor)


def _in_one_pass(
    b: Builder, x: Value, kind: Literal["standard", "root_mean_square"], axis: int, epsilon: float
) -> Value | None:
    """Over the axes from `axis` on. None for a constant, which folds, and for too long a line."""
    axis = normalize_axis_index(axis, x.rank)
    lines = (*x.shape[:axis], math.prod(x.shape[axis:]))
    if x.const is not None or x.dtype.kind != "f" or lines[-1] > LONGEST_LINE:
        return None
    return b.reshape(b.emit(Normalise(kind, axis, epsilon), [b.reshape(x, lines)], lines), x.shape)


@op("BatchNormalization")
def batch_normalization(
    b: Builder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> list[Value]:
    data = b.reshape(x, (-1, 1)) if x.rank == 1 else x
    gain, shift, centre, spread = (_per_channel(b, value, data) for value in (scale, bias, mean, variance))
    statistics = []
    if training_mode:
        centre, spread = _moments(b, _wide(b, data), [0, *range(2, data.rank)])
        kept = uniform(momentum, dtypes.FLOAT32)
        for old, new in ((mean, centre), (variance, spread)):
            statistics.append(b.map(lambda o, n: (1 - kept) * n + kept * o, old, b.reshape(new, old.shape)))
    factor = b.map(expr.multiply, gain, _inverse_root(b, spread, epsilon))
    y = _affine(b, data, factor, b.map(lambda s, c, f: s - c * f, shift, centre, factor))
    return [b.reshape(y, x.shape), *statistics]


@op("LayerNormalization")
def layer_normalization(
    b: Builder,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    mean, variance = _moments(b, _wide(b, x), range(normalize_axis_index(axis, x.rank), x.rank))
    factor = _inverse_root(b, variance, epsilon)
    y = _in_one_pass(b, x, "standard", axis, epsilon) or _standardised(b, x, mean, factor)
    return [_affine(b, y, scale, bias), b.cast(mean, dtypes.FLOAT32), b.cast(factor, dtypes.FLOAT32)]


@op("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(
    b: Builder, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    if y := _in_one_pass(b, x, "root_mean_square", axis, epsilon):
        return b.broadcast(b.map(expr.multiply, y, scale), x.shape)
    squares = b.map(lambda a: a * a, _wide(b, x))
    factor = _inverse_root(b, b.mean(squares, range(normalize_axis_index(axis, x.rank), x.rank)), epsilon)
    return b.broadcast(b.map(lambda a, f, s: f * a * s, x, factor, scale), x.shape)


@op("GroupNormalization")
def group_normalization(
    b: Builder,
    x: Value,
    scale: Value,
    bias: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    n, channels = x.shape[:2]
    if num_groups < 1 or channels % num_groups:
        raise Misfit(f"{channels} channels cannot make {num_groups} groups")
    if x.size == 0:
        return x

    def over_channels(value: Value, count: int) -> Value:
        """From one number for each group or for each channel."""
        grouped = b.broadcast(
            b.reshape(value, (count, num_groups, -1)), (count, num_groups, channels // num_groups)
        )
        return b.reshape(grouped, (count, channels) + (1,) * (x.rank - 2))

    def group_mean(value: Value) -> Value:
        # Pixels first, so that a picture is read in the layout that it has.
        means = b.reshape(b.mean(value, range(2, x.rank)), (n, num_groups, -1))
        return over_channels(b.mean(means, [2]), n)

    mean = group_mean(_wide(b, x))
    variance = group_mean(b.map(lambda a, m: (centred := a - m) * centred, x, mean))
    y = _standardised(b, x, mean, _inverse_root(b, variance, epsilon))
    return _affine(b, y, over_channels(scale, 1), over_channels(bias, 1))


@op("MeanVarianceNormalization")
def mean_variance_normalization(
    b: Builder, x: Value, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Value:
    mean, variance = _moments(b, _wide(b, x), axes or range(x.rank))
    return _standardised(
        b, x, mean, b.map(lambda v: 1 / (expr.sqrt(v) + uniform(epsilon, v.dtype)), variance)
    )


@op("LpNormalization")
def lp_normalization(b: Builder, x: Value, *, axis: int = -1, p: Literal[1, 2] = 2) -> Value:
    def divided(a: Expr, divisor: Expr) -> Expr:
        return a / expr.where(expr.equal(divisor, 0), 1, divisor)

    # Scaled by the largest element first, so that the squares neither overflow nor vanish.
    peak = b.reduce("max", b.map(maths.absolute, _wide(b, x)), [axis])
    scaled = b.map(lambda a, top: divided(a, maths.finite_or(top, 1)), x, peak)
    if p == 1:
        norm = b.reduce("sum", b.map(maths.absolute, scaled), [axis])
    else:
        norm = b.map(expr.sqrt, sum_of_squares(b, scaled, [axis]))
    return b.cast(b.map(divided, scaled, norm), x.dtype)


@op("LRN")
def local_response_normalization(
    b: Builder, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    if size < 1:
        raise Misfit(f"size must be positive, not {size}")
    n, channels, pixels = *x.shape[:2], math.prod(x.shape[2:])
    before, after = (min(reach, channels) for reach in ((size - 1) // 2, size // 2))
    squares = b.reshape(b.map(lambda a: a * a, _wide(b, x)), (n, channels, pixels))
    padded = b.pad(squares, (0, before, 0), (0, after, 0))
    shifted = (b.narrow(padded, 1, first, first + channels) for first in range(before + after + 1))
    total = b.reshape(reduce(partial(b.map, expr.add), shifted), x.shape)
    gain, floor = uniform(alpha / size, total.dtype), uniform(bias, total.dtype)
    return b.map(lambda a, t: maths.constant_power(floor + gain * t, -beta) * a, x, total)
