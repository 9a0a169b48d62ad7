"""Matrix products."""

from tensel._ir import dtypes, expr
from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.registry import op


@op("MatMul")
def matmul(b: Builder, x: Value, y: Value) -> Value:
    return b.matmul(x, y)


@op("Gemm")
def gemm(
    b: Builder,
    x: Value,
    y: Value,
    offset: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    def scaled(value: Value, factor: float) -> Value:
        if factor == 1:
            return value
        scale = expr.uniform(factor, dtypes.FLOAT32)
        if value.dtype.kind == "f":
            return b.map(lambda a: scale * a, value)
        return b.map(lambda a: (scale * a.cast(dtypes.FLOAT32)).cast(a.dtype), value)

    x = b.move_axis(x, -1, -2) if transA and x.rank > 1 else x
    y = b.transpose(y, (1, 0) if transB else (0, 1))
    product = scaled(b.matmul(x, y), alpha)
    return product if offset is None or beta == 0 else b.map(expr.add, product, scaled(offset, beta))
