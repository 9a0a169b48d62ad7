"""Moves work past copies and concatenations, to where it can be fused."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from tensel._compiler.fuse import agreed, makers_of, readers_of, without_dead_steps
from tensel._compiler.lower import Trace
from tensel._ir.primitives import Concat, Conv, Copy, Map, is_depthwise, is_pointwise
from tensel._ir.spatial import Normalise
from tensel._ir.value import Step, Value, strides_of
from tensel._ir.views import picked_channels, single_view
from tensel._kernels.dispatch import Target
from tensel._ops.builder import Builder

_MOST_DENSE_GROUPS = 2  # a shuffle makes a grouped layer dense, which multiplies its work
_MOST_PARTS = 4


def _can_take_map(step: Step | None) -> bool:
    if step is None:
        return False
    return (
        isinstance(step.primitive, Map)
        or step.primitive.takes_epilogue
        or step.primitive.row_length(step) > 0
    )


def hoist_above_copies(trace: Trace, target: Target) -> Trace:
    """An activation goes before a transpose to join the layer there, and a softmax to undo the next one."""
    readers, makers = readers_of(trace), makers_of(trace)
    steps = []
    for step in trace.steps:
        copy = makers.get(step.inputs[0]) if len(step.inputs) == 1 else None
        if copy and isinstance(copy.primitive, Copy) and readers[copy.output] == {step}:
            (source,), primitive = copy.inputs, None
            if isinstance(step.primitive, Normalise) and "softmax" in step.primitive.kind:
                axis = _axis_before(copy.primitive, source, step.output, step.primitive.axis)
                primitive = None if axis is None else replace(step.primitive, axis=axis)
            elif isinstance(step.primitive, Map) and step.output.shape == copy.output.shape:
                is_worthwhile = readers[source] == {copy} and _can_take_map(makers.get(source))
                if is_worthwhile and source.size <= 1.25 * step.output.size and step.output.dtype.kind == "f":
                    primitive = step.primitive  # type: ignore[assignment]
            if primitive is not None and agreed(target, "hoist", copy, step):
                early = Value(source.shape, step.output.dtype)
                steps.append(replace(step, primitive=primitive, inputs=[source], outputs=[early]))
                step = replace(copy, inputs=[early], outputs=step.outputs)
        steps.append(step)
    return without_dead_steps(replace(trace, steps=steps))


def _axis_before(copy: Copy, source: Value, result: Value, axis: int) -> int | None:
    """The axis of `source` that a transpose makes `axis` of `result`."""
    view = single_view(copy.views, result.size)
    view = view.reshaped(result.shape) if view and copy.views and view.inverse(source.size) else None
    axes = list(zip(source.shape, strides_of(source.shape), strict=True))
    wanted = view and (view.shape[axis], view.strides[axis])
    return axes.index(wanted) if wanted and wanted in axes else None


def map_parts(trace: Trace, target: Target) -> Trace:
    """A map of a concatenation of pictures is done to each part, by the layer that makes it."""
    readers, makers = readers_of(trace), makers_of(trace)
    steps: list[Step] = []
    for step in trace.steps:
        y = step.output
        concats = [
            makers[value]
            for value in step.inputs
            if value in makers and makers[value].primitive == Concat(1) and readers[value] == {step}
        ]
        is_picture = y.shape[:1] == (1,) and all(value.can_pack for value in (*step.inputs, y))
        if isinstance(step.primitive, Map) and is_picture and concats and concats[0].output.shape == y.shape:
            parts = concats[0].inputs
            are_free = len(set(parts)) == len(parts) <= _MOST_PARTS and all(
                part.shape[1] % 4 == 0 and readers[part] == {concats[0]} and _can_take_map(makers.get(part))
                for part in parts
            )
            if are_free and agreed(target, "parts", concats[0], step):
                steps += _part_by_part(step, concats[0])
                continue
        steps.append(step)
    return without_dead_steps(replace(trace, steps=steps))


def _part_by_part(step: Step, concat: Step) -> Iterator[Step]:
    start, results = 0, []
    for part in concat.inputs:
        b, stop = Builder(), start + part.shape[1]
        b.layer = step.layer
        inputs = [
            part if x is concat.output else x if x.shape[1] == 1 else b.narrow(x, 1, start, stop)
            for x in step.inputs
        ]
        results.append(Value(part.shape, step.output.dtype))
        yield from b.steps
        yield replace(step, inputs=inputs, outputs=results[-1:])
        start = stop
    yield replace(concat, inputs=results, outputs=step.outputs)


def shuffle_weights(trace: Trace, target: Target) -> Trace:
    """A shuffle of a convolution's channels is one of its filters."""
    readers, makers = readers_of(trace), makers_of(trace)
    steps = []
    for step in trace.steps:
        if isinstance(step.primitive, Copy) and (conv := makers.get(step.inputs[0])):
            is_possible = readers[conv.output] == {step} and _can_shuffle(conv)
            picks = picked_channels(step.primitive.views, conv.output, step.output) if is_possible else None
            if (
                picks is not None
                and len(picks) <= conv.output.shape[1]
                and agreed(target, "shuffle", conv, step)
            ):
                step = replace(_with_channels(conv, picks), outputs=step.outputs)
        steps.append(step)
    return without_dead_steps(replace(trace, steps=steps))


def _can_shuffle(step: Step) -> bool:
    if not isinstance(step.primitive, Conv) or any(value.const is None for value in step.inputs[1:]):
        return False
    groups = step.primitive.groups
    is_cheap = groups == 1 or (groups <= _MOST_DENSE_GROUPS and is_pointwise(step) and not is_depthwise(step))
    return is_cheap and all(extra.is_channel_constant_of(step.output) for extra in step.extras)


def _with_channels(step: Step, picks: np.ndarray) -> Step:
    conv, x = cast(Conv, step.primitive), step.inputs[0]
    w, bias, *extras = (np.asarray(value.const) for value in step.reads[1:])
    filters = np.zeros((conv.groups, len(w) // conv.groups, conv.groups, *w.shape[1:]), w.dtype)
    for group, own in enumerate(np.split(w, conv.groups)):
        filters[group, :, group] = own
    arrays = (
        filters.reshape(len(w), x.shape[1], *w.shape[2:])[picks],
        bias[picks],
        *(a[:, picks] for a in extras),
    )
    values = list(map(Value.of, arrays))
    return replace(step, primitive=replace(conv, groups=1), inputs=[x, *values[:2]], extras=values[2:])
