"""Joins steps that do the same to one source."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tensel._compiler.fuse import agreed, makers_of, readers_of, without_dead_steps
from tensel._compiler.lower import Trace
from tensel._ir.primitives import Concat, Conv, Copy, Slices, is_pointwise
from tensel._ir.value import Step, Value
from tensel._ir.views import View, single_view
from tensel._kernels.dispatch import Target
from tensel._kernels.weights import in_fours


def join_selections(trace: Trace) -> Trace:
    """A concatenation of like selections from one tensor, such as YOLO's space-to-depth, is one copy."""
    makers = makers_of(trace)
    steps = []
    for step in trace.steps:
        if isinstance(step.primitive, Concat):
            copies = [makers.get(part) for part in step.inputs]
            if view := _as_one_view(step, step.primitive.axis, copies):
                step = replace(
                    step, primitive=Copy((view.collapsed(),)), inputs=makers[step.inputs[0]].inputs
                )
        steps.append(step)
    return without_dead_steps(replace(trace, steps=steps))


def _as_one_view(step: Step, axis: int, copies: list[Step | None]) -> View | None:
    views = []
    for copy in copies:
        if copy is None or not isinstance(copy.primitive, Copy) or copy.inputs != copies[0].inputs:  # type: ignore[union-attr]
            return None
        view = single_view(copy.primitive.views, copy.output.size)
        if not (view := view and view.reshaped(copy.output.shape)):
            return None
        views.append(view)
    first, starts = views[0], np.array([view.offset for view in views]) - views[0].offset
    if len({(view.shape, view.strides) for view in views}) > 1:
        return None
    for rows in (rows for rows in range(1, len(views)) if len(views) % rows == 0):
        grid = starts.reshape(rows, -1)
        steps = int(grid[min(1, rows - 1), 0]), int(grid[0, 1])
        if np.array_equal(grid, np.tensordot(steps, np.indices(grid.shape), 1)):
            shape, strides = first.shape, first.strides
            return View(
                shape[:axis] + grid.shape + shape[axis:],
                strides[:axis] + steps + strides[axis:],
                first.offset,
            )
    return None


def join_heads(trace: Trace, target: Target) -> Trace:
    """Pointwise layers on one picture, as a detector's heads begin with, read it once. It is laid out."""
    readers = readers_of(trace)
    families: defaultdict[Value, list[Step]] = defaultdict(list)
    for step in trace.steps:
        is_plain = step.primitive == Conv() and is_pointwise(step) and step.epilogue is None
        if is_plain and step.placement is None and all(value.const is not None for value in step.inputs[1:]):
            # A part of a concatenation is made in its place, which a part of something else cannot be.
            is_part = any(reader and isinstance(reader.primitive, Concat) for reader in readers[step.output])
            if step.output.shape[0] == 1 and not is_part:
                families[step.inputs[0]].append(step)
    replaced: dict[Step, list[Step]] = {}
    for x, heads in families.items():
        if len(heads) > 1 and _fit_one_buffer(heads, target) and agreed(target, "heads", *heads):
            filters, biases = ([in_fours(np.asarray(head.inputs[i].const)) for head in heads] for i in (1, 2))
            w, bias = (
                np.concatenate(filters).reshape(-1, x.shape[1], 1, 1),
                np.concatenate(biases).reshape(-1),
            )
            y = Value((1, len(bias), *x.shape[2:]), x.dtype, packed=True)
            joined = replace(heads[0], inputs=[x, Value.of(w), Value.of(bias)], outputs=[y])
            firsts = np.cumsum([0, *map(len, biases)]).tolist()
            parts = [
                Step(Slices(first), [y], h.outputs, h.layer) for first, h in zip(firsts, heads, strict=False)
            ]
            replaced |= {head: [] for head in heads} | {heads[0]: [joined, *parts]}
    return replace(trace, steps=[new for step in trace.steps for new in replaced.get(step, [step])])


def _fit_one_buffer(heads: list[Step], target: Target) -> bool:
    results = sum(target.nbytes(head.output) for head in heads)
    weights = sum(64 * head.inputs[0].stored_shape[1] * head.output.stored_shape[1] for head in heads)
    # A kernel's last block repeats slices, which can nearly double its weights.
    return max(results, 2 * weights) <= target.buffer_bytes
