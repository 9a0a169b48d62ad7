"""Reductions, in passes: each is short, parallel and can be sliced."""

from tensel._ir.primitives import Reduce
from tensel._ir.value import Step, ceil_div
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.parameters import Divisor

_COMBINE = {"sum": "(a + b)", "prod": "(a * b)", "max": "maximum(a, b)", "min": "minimum(a, b)"}


@kernel(Reduce)
def reduce(k: Emitter, primitive: Reduce, step: Step) -> None:
    (x,), y = step.inputs, step.output
    outer, length, inner = primitive.extents(x.stored_shape)
    per_thread = 128 if k.target.software else 32
    while True:
        parts = ceil_div(length, per_thread)
        # Partial results stay in 32 bits, also where packed values are stored as halves.
        partial = k.scratch((outer, parts, inner, 4 if x.packed or y.packed else 1), y.dtype)
        result = y if parts == 1 else partial
        k.dispatch(
            "reduce",
            outer * parts * inner,
            reads={"x": Fours(x) if y.packed else x},
            writes={"y": Fours(result) if y.packed else result},
            parameters={"inner": Divisor(inner), "parts": Divisor(parts), "length": length},
            defines={"COMBINE(a, b)": _COMBINE[primitive.kind]},
            group_size=16 if k.target.software else 64,
            work=18 * ceil_div(length, parts),
        )
        if parts == 1:
            return
        x, length = result, parts
