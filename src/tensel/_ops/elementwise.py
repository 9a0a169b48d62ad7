"""Arithmetic and activations."""

from tensel._ir import expr
from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.registry import op


@op("Add")
def add(b: Builder, x: Value, y: Value) -> Value:
    return b.map(expr.add, x, y)


@op("Sub")
def sub(b: Builder, x: Value, y: Value) -> Value:
    return b.map(expr.subtract, x, y)


@op("Mul")
def mul(b: Builder, x: Value, y: Value) -> Value:
    return b.map(expr.multiply, x, y)


@op("Div")
def div(b: Builder, x: Value, y: Value) -> Value:
    return b.map(expr.divide, x, y)


@op("Exp")
def exp(b: Builder, x: Value) -> Value:
    return b.map(expr.exp, x)


@op("Relu")
def relu(b: Builder, x: Value) -> Value:
    return b.map(lambda a: expr.at_least(a, 0), x)


@op("PRelu")
def prelu(b: Builder, x: Value, slope: Value) -> Value:
    return b.map(lambda a, s: expr.where(a < 0, a * s, a), x, slope)


@op("Sigmoid")
def sigmoid(b: Builder, x: Value) -> Value:
    return b.map(lambda a: 1 / (1 + expr.exp(-a)), x)


@op("Clip")
def clip(b: Builder, x: Value, min: Value | float | None = None, max: Value | float | None = None) -> Value:
    for limit, bound in ((min, expr.at_least), (max, expr.at_most)):
        if limit is not None:
            x = b.map(
                bound, x, b.reshape(limit, ()) if isinstance(limit, Value) else b.constant(limit, x.dtype)
            )
    return x
