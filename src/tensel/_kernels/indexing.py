"""Inverting an index list, and running totals."""

from tensel._ir.indexing import Cumulate, FirstWriter, RunTotals
from tensel._ir.value import Step, Value, ceil_div
from tensel._kernels.dispatch import Emitter, kernel
from tensel._kernels.parameters import Divisor
from tensel._kernels.sorting import Entries, merge_sort

_COMBINE = {"sum": "(a + b)", "prod": "(a * b)", "max": "maximum(a, b)", "min": "minimum(a, b)"}
_RUN_WAYS = 32
_CHUNK = 128
_FEEDBACK_CHUNK = 16  # each of its elements goes through it anew


def fill(k: Emitter, y: Value, number: int) -> None:
    k.dispatch("indexing/fill", y.size, writes={"y": y}, parameters={"number": number})


@kernel(FirstWriter)
def first_writer(k: Emitter, primitive: FirstWriter, step: Step) -> None:
    (targets,), y = step.inputs, step.output
    if k.target.feedback and targets.size:
        k.dispatch(
            "indexing/find_writer",
            y.size,
            reads={"targets": targets, "order": merge_sort(k, Entries(targets), targets.size)},
            writes={"y": y},
            parameters={"count": targets.size},
            work=36 * targets.size.bit_length(),
        )
        return
    fill(k, y, -1)
    k.dispatch(
        "indexing/first_writer",
        targets.size,
        reads={"targets": targets},
        updates={"y": y},
        parameters={"slots": y.size},
        work=32,
    )


@kernel(RunTotals)
def run_totals(k: Emitter, primitive: RunTotals, step: Step) -> None:
    (keys, x), span = step.inputs, 1
    rows, width = x.shape
    while x is not step.output:
        y = step.output if span * _RUN_WAYS >= rows else k.scratch(x.shape, x.dtype)
        k.dispatch(
            "indexing/run_totals",
            x.size,
            reads={"keys": keys, "x": x},
            writes={"y": y},
            parameters={"width": Divisor(width), "rows": rows, "span": span, "ways": _RUN_WAYS},
            defines={"COMBINE(a, b)": _COMBINE[primitive.kind]},
            work=128,
        )
        x, span = y, span * _RUN_WAYS


@kernel(Cumulate)
def cumulate(k: Emitter, primitive: Cumulate, step: Step) -> None:
    _cumulate(k, primitive, step.inputs[0], step.output)


def _cumulate(k: Emitter, primitive: Cumulate, x: Value, y: Value) -> None:
    outer, length, inner = x.shape
    chunk = _FEEDBACK_CHUNK if k.target.feedback else _CHUNK
    chunks = ceil_div(length, chunk)

    def run_pass(result: Value, **seeds: Value) -> None:
        k.dispatch(
            "indexing/cumulate",
            result.size if k.target.feedback else outer * chunks * inner,
            reads={"x": x, **seeds},
            writes={"y": result},
            parameters={
                "inner": Divisor(inner),
                "chunks": Divisor(chunks),
                "chunk": Divisor(chunk),
                "line": Divisor(length),
                "length": length,
                "reverse": int(primitive.reverse),
                "exclusive": int(primitive.exclusive),
            },
            defines={
                "COMBINE(a, b)": _COMBINE[primitive.kind],
                "NEUTRAL": int(primitive.kind == "prod"),
                "TOTALS": result is not y,
                "SEEDED": bool(seeds),
            },
            work=40 * min(length, chunk),
        )

    if chunks == 1:
        run_pass(y)
        return
    totals, before = (k.scratch((outer, chunks, inner), y.dtype) for _ in range(2))
    run_pass(totals)
    _cumulate(k, Cumulate(primitive.kind, exclusive=True), totals, before)
    run_pass(y, seeds=before)
