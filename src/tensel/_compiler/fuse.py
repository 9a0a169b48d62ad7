"""Merges steps, so that fewer tensors go through memory."""

from collections import defaultdict
from dataclasses import replace

from tensel._base.profile import Fusion
from tensel._compiler.lower import Trace
from tensel._ir import expr
from tensel._ir.dtypes import FLOAT32
from tensel._ir.expr import Expr
from tensel._ir.primitives import Conv, Copy, Map, Pad, is_depthwise, is_pointwise
from tensel._ir.value import Step, Value
from tensel._ir.views import View, picked_channels
from tensel._kernels.dispatch import Target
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


def agreed(target: Target, kind: Fusion, *steps: Step) -> bool:
    """Whether the target wants this fusion of these steps. They note the choice, for tuning to time."""
    key, is_fused = target.fuses(kind, " ".join(str(step.output.shape) for step in steps))
    for step in steps:
        step.choices += (key,)
    return is_fused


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
            step = replace(step, primitive=Copy(_without_reshape(views, source)), inputs=[source])
        steps.append(step)
    return without_dead_steps(replace(trace, steps=steps))


def _without_reshape(views: tuple[View, ...], source: Value) -> tuple[View, ...]:
    """Two transposes may have undone each other."""
    return () if views == (View((source.size,), (1,)),) else views


def _joined(views: tuple[View, ...]) -> tuple[View, ...]:
    joined: list[View] = []
    for view in views:
        if joined and (both := joined[-1].then(view)):
            joined.pop()
            view = both.collapsed()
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
            step.primitive, step.inputs, step.choices = Map(merged), inputs, step.choices + inner.choices
            return inner
    return None


def _arguments(values: list[Value]) -> dict[Value, Expr]:
    return {value: expr.argument(index, value.dtype) for index, value in enumerate(values)}


def hold_bytes_as_floats(trace: Trace) -> Trace:
    """A quantised picture between maps stays a float, which can be packed and be made by an epilogue."""
    readers = readers_of(trace)
    floats: dict[Value, Value] = {}
    steps = []
    for step in trace.steps:
        if isinstance(step.primitive, Map):
            y, inputs = step.output, [floats.get(value, value) for value in step.inputs]
            pairs = enumerate(zip(inputs, step.inputs, strict=True))
            work = step.primitive.expr.substitute(
                [expr.argument(i, a.dtype).cast(b.dtype) for i, (a, b) in pairs]
            )
            has_only_maps = all(reader and isinstance(reader.primitive, Map) for reader in readers[y])
            if y.rank == 4 and y.dtype.kind in "iu" and y.dtype.itemsize == 1 and has_only_maps:
                floats[y], work = Value(y.shape, FLOAT32), work.cast(FLOAT32)
            step = replace(step, primitive=Map(work), inputs=inputs, outputs=[floats.get(y, y)])
        steps.append(step)
    return replace(trace, steps=steps)


def fuse_epilogues(trace: Trace, target: Target) -> Trace:
    """A map becomes the last thing that the convolution, the matrix product or the like before it does."""
    readers, makers = readers_of(trace), makers_of(trace)
    order = {step: position for position, step in enumerate(trace.steps)}
    replaced: dict[Step, Step | None] = {}
    for step in trace.steps:
        if not isinstance(step.primitive, Map) or len(step.primitive.expr.nodes()) > _MAX_EPILOGUE:
            continue
        hosts = [
            makers[value]
            for value in step.inputs
            if value in makers and readers[value] == {step} and _can_host(makers[value], step)
        ]
        if not hosts:
            continue
        host = max(hosts, key=order.__getitem__)
        extras = list(dict.fromkeys(value for value in step.inputs if value is not host.output))
        arguments = _arguments([host.output, *extras])
        epilogue = step.primitive.expr.substitute([arguments[value] for value in step.inputs])
        if host.primitive.takes_epilogue:
            extras = [_unpadded(extra, makers.get(extra), step, target) for extra in extras]
        # In the map's place, where the extras are ready.
        replaced[host] = None
        replaced[step] = replace(
            host, outputs=step.outputs, epilogue=epilogue, extras=extras, choices=host.choices + step.choices
        )
    steps = [new for step in trace.steps if (new := replaced.get(step, step))]
    return without_dead_steps(replace(trace, steps=steps))


def _can_host(host: Step, step: Step) -> bool:
    y, extras = step.output, {value for value in step.inputs if value is not host.output}
    if host.output.shape != y.shape or any(value.dtype.kind != "f" for value in (*step.inputs, y)):
        return False
    if host.primitive.takes_epilogue:
        numbers = {extra for extra in extras if extra.is_channel_constant_of(y)}  # they share an operand
        return len(extras - numbers) + bool(numbers) <= _MAX_EXTRAS
    # An extra has whole rows, and repeats only along the first axes.
    shapes = [(1,) * axis + y.shape[axis:] for axis in range(y.rank)]
    is_along_rows = y.shape[-1:] == (host.primitive.row_length(host),)
    return is_along_rows and len(extras) <= _MAX_EXTRAS and all(extra.shape in shapes for extra in extras)


def _unpadded(extra: Value, maker: Step | None, step: Step, target: Target) -> Value:
    """An epilogue can supply the zeros that a residual gets as further channels."""
    if maker is None or maker.primitive != Pad((0, 0, 0, 0)) or extra.shape != step.output.shape:
        return extra
    (source,) = maker.inputs
    only_channels = (
        source.shape[1] > 1 and source.shape[:1] + source.shape[2:] == extra.shape[:1] + extra.shape[2:]
    )
    return source if only_channels and agreed(target, "padding", maker, step) else extra


def attach_feeders(trace: Trace) -> Trace:
    """Hands a pointwise convolution the step before it, where its kernel may do that work too."""
    readers, makers = readers_of(trace), makers_of(trace)
    feeders = set()
    for step in trace.steps:
        if isinstance(step.primitive, Conv) and step.primitive.groups == 1 and is_pointwise(step):
            x, maker = step.inputs[0], makers.get(step.inputs[0])
            if maker and readers[x] == {step} and step.reads.count(x) == 1 and _can_feed(maker):
                step.feeder = maker
                feeders.add(maker)
    return replace(trace, steps=[step for step in trace.steps if step not in feeders])


def _can_feed(step: Step) -> bool:
    primitive, y = step.primitive, step.output
    if isinstance(primitive, Conv):
        is_dense_layer = y.shape[2:] == (1, 1) and is_pointwise(step) and primitive.groups == 1
        return step.feeder is None and (is_depthwise(step) or is_dense_layer)
    if isinstance(primitive, Map):
        is_short = len(primitive.expr.nodes()) <= _MAX_EPILOGUE
        return is_short and any(value.shape == y.shape for value in step.inputs)
    if isinstance(primitive, Copy) and step.inputs[0].packed:
        picks = picked_channels(primitive.views, step.inputs[0], y)
        # A run of whole slices costs nothing as it is.
        return picks is not None and (picks[0] % 4 > 0 or any(picks[1:] - picks[:-1] != 1))
    return False
