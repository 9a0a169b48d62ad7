"""Merges steps, so that fewer tensors go through memory."""

from collections import defaultdict
from dataclasses import replace

from tensel._compiler.lower import Trace
from tensel._ir import expr
from tensel._ir.expr import Expr
from tensel._ir.primitives import Copy, Map, View
from tensel._ir.value import Step, Value
from tensel._ops.builder import MAX_MAP_INPUTS

_MAX_EXPRESSION = 96
_MAX_EPILOGUE = 40  # it is written out once for each value of a thread's block
_MAX_EXTRAS = 3  # a grouped convolution has five other operands, and eight are guaranteed
_MAX_VIEWS = 3

Readers = defaultdict[Value, set[Step | None]]


def without_dead_steps(trace: Trace) -> Trace:
    needed = set(trace.outputs)
    steps = []
    for step in reversed(trace.steps):
        if not needed.isdisjoint(step.outputs):
            needed.update(step.reads)
            steps.append(step)
    return replace(trace, steps=steps[::-1])


def readers_of(trace: Trace) -> Readers:
    """The steps that read each value. None stands for the world outside."""
    readers: Readers = defaultdict(set)
    for step in trace.steps:
        for value in step.reads:
            readers[value].add(step)
    for value in trace.outputs:
        readers[value].add(None)
    return readers


def makers_of(trace: Trace) -> dict[Value, Step]:
    return {value: step for step in trace.steps for value in step.outputs}


def fuse_copies(trace: Trace) -> Trace:
    """A copy of a copy reads the first one's source."""
    readers = readers_of(trace)
    copies: dict[Value, tuple[Value, tuple[View, ...]]] = {}
    steps = []
    for step in trace.steps:
        if isinstance(step.primitive, Copy):
            source, views = step.inputs[0], step.primitive.views
            if source in copies:
                origin, earlier = copies[source]
                joined = _joined(earlier + views)
                # A shared copy is done again only for readers that each take a part of it.
                is_cheap = len(readers[source]) == 1 or not earlier or 2 * step.output.size <= source.size
                if is_cheap and len(joined) <= _MAX_VIEWS:
                    source, views = origin, joined
            copies[step.output] = source, views
            step = replace(step, primitive=Copy(views), inputs=[source])
        steps.append(step)
    return without_dead_steps(replace(trace, steps=steps))


def _joined(views: tuple[View, ...]) -> tuple[View, ...]:
    joined: list[View] = []
    for view in views:
        if joined and len(joined[-1].shape) == 1:
            line = joined.pop()
            strides = tuple(stride * line.strides[0] for stride in view.strides)
            view = View(view.shape, strides, line.offset + view.offset * line.strides[0]).collapsed()
        joined.append(view)
    return tuple(joined)


def fuse_maps(trace: Trace) -> Trace:
    """Each map takes in the maps that only it reads."""
    trace = replace(trace, steps=[replace(step) for step in trace.steps])
    readers, makers = readers_of(trace), makers_of(trace)
    absorbed: set[Step] = set()
    for step in reversed(trace.steps):
        if step in absorbed or not isinstance(step.primitive, Map):
            continue
        while inner := _absorb_one(step, readers, makers):
            absorbed.add(inner)
            for value in inner.inputs:
                readers[value].discard(inner)
                readers[value].add(step)
    return replace(trace, steps=[step for step in trace.steps if step not in absorbed])


def _absorb_one(step: Step, readers: Readers, makers: dict[Value, Step]) -> Step | None:
    assert isinstance(step.primitive, Map)
    for value in step.inputs:
        inner = makers.get(value)
        if inner is None or not isinstance(inner.primitive, Map):
            continue
        if readers[value] != {step} or value.shape != step.output.shape:
            continue
        inputs = list(dict.fromkeys([*inner.inputs, *(other for other in step.inputs if other is not value)]))
        arguments = _arguments(inputs)
        arguments[value] = inner.primitive.expr.substitute([arguments[v] for v in inner.inputs])
        merged = step.primitive.expr.substitute([arguments[v] for v in step.inputs])
        if len(inputs) <= MAX_MAP_INPUTS and len(merged.nodes()) <= _MAX_EXPRESSION:
            step.primitive, step.inputs = Map(merged), inputs
            return inner
    return None


def _arguments(values: list[Value]) -> dict[Value, Expr]:
    return {value: expr.argument(index, value.dtype) for index, value in enumerate(values)}


def fuse_epilogues(trace: Trace) -> Trace:
    """A map becomes the last thing that the convolution, or the like, before it does."""
    readers, makers = readers_of(trace), makers_of(trace)
    order = {step: position for position, step in enumerate(trace.steps)}
    replaced: dict[Step, Step | None] = {}
    for step in trace.steps:
        if not isinstance(step.primitive, Map) or not all(v.can_pack for v in (*step.inputs, step.output)):
            continue
        hosts = [
            makers[value]
            for value in step.inputs
            if value in makers
            and makers[value].primitive.takes_epilogue
            and readers[value] == {step}
            and value.shape == step.output.shape
        ]
        if (
            not hosts
            or len(step.primitive.expr.nodes()) > _MAX_EPILOGUE
            or len(step.inputs) > _MAX_EXTRAS + 1
        ):
            continue
        host = max(hosts, key=order.__getitem__)
        extras = list(dict.fromkeys(value for value in step.inputs if value is not host.output))
        arguments = _arguments([host.output, *extras])
        epilogue = step.primitive.expr.substitute([arguments[value] for value in step.inputs])
        # In the map's place, where the extras are ready.
        replaced[host] = None
        replaced[step] = replace(host, outputs=step.outputs, epilogue=epilogue, extras=extras)
    return replace(trace, steps=[new for step in trace.steps if (new := replaced.get(step, step))])
