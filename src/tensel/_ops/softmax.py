"""Softmax, and instance normalisation."""

from numpy.lib.array_utils import normalize_axis_index

from tensel._base.errors import Misfit
from tensel._ir import expr
from tensel._ir.primitives import Reduce
from tensel._ir.spatial import LONGEST_LINE, Normalise
from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.registry import op


@op("Softmax", "LogSoftmax")
def softmax(b: Builder, x: Value, *, axis: int = -1) -> Value:
    axis, log = normalize_axis_index(axis, x.rank), b.node.op_type == "LogSoftmax"
    if x.dtype.kind != "f":
        raise Misfit(f"it needs floats, not {x.dtype}")
    if x.shape[axis] <= LONGEST_LINE:
        return b.emit(Normalise("log_softmax" if log else "softmax", axis), [x], x.shape)
    shifted = b.map(expr.subtract, x, b.reduce("max", x, [axis]))
    powers = b.map(expr.exp, shifted)
    total = b.reduce("sum", powers, [axis])
    return b.map(lambda a, t: a - expr.log(t), shifted, total) if log else b.map(expr.divide, powers, total)


@op("InstanceNormalization")
def instance_normalization(
    b: Builder, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5
) -> Value:
    axes = range(2, x.rank)
    scale, bias = (b.reshape(value, (x.shape[1],) + (1,) * len(axes)) for value in (scale, bias))
    mean = b.mean(x, axes)
    deviation = b.emit(Reduce("deviation", 2, x.rank), [x, mean], mean.shape) if x.size else mean
    gain = b.map(lambda s, d: s / expr.sqrt(d * d + epsilon), scale, deviation)
    return b.map(lambda a, m, g, c: (a - m) * g + c, x, mean, gain, bias)
