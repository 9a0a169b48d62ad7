"""A plan: for given input shapes, a flat list of dispatches over an arena."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tensel._base.errors import DeviceError
from tensel._compiler import arena, fuse, reorder, siblings, strided
from tensel._compiler.layout import lay_out
from tensel._compiler.lower import GraphBreak, Trace, Work, lower
from tensel._ir.value import Value
from tensel._kernels import Emitter
from tensel._kernels.dispatch import Dispatch, Target


@dataclass(frozen=True)
class Place:
    """Where a value's bytes are in the arena."""

    buffer: int
    offset: int
    size: int

    def overlaps(self, other: Place) -> bool:
        return (
            self.buffer == other.buffer
            and self.offset < other.offset + other.size
            and other.offset < self.offset + self.size
        )


@dataclass
class Plan:
    """The inputs are copied to their places before the first dispatch, and the outputs from theirs after
    the last. Each value is in `places` or, if the host knows it, in `constants`, as it is to be uploaded.

    `barriers[i]` says that dispatch i must wait for the ones before it.
    """

    inputs: list[Value]
    outputs: list[Value]
    dispatches: list[Dispatch]
    barriers: list[bool]
    places: dict[Value, Place]
    constants: dict[Value, np.ndarray]
    buffer_sizes: list[int]
    peak_bytes: int  # the largest sum of tensors that are alive at once
    graph_break: GraphBreak | None


def build_plan(work: Work, target: Target) -> Plan:
    trace = fuse.without_dead_steps(lower(work))
    trace = _optimised(trace, target) if target.optimise else lay_out(trace)
    emitter = Emitter(target)
    for step in trace.steps:
        emitter.emit(step)

    dispatches = emitter.dispatches
    used = [*trace.inputs, *(operand.value for d in dispatches for operand in d.operands), *trace.outputs]
    values = list(dict.fromkeys(used))
    for value in values:
        _check_size(emitter.home(value)[0], target)
    constants = {value: target.encode(value) for value in values if value.const is not None}
    places, sizes, peak = _place(trace, emitter, [value for value in values if value.const is None])
    barriers = _barriers(dispatches, places)
    return Plan(
        trace.inputs, trace.outputs, dispatches, barriers, places, constants, sizes, peak, trace.graph_break
    )


def _optimised(trace: Trace, target: Target) -> Trace:
    trace = fuse.fuse_maps(fuse.fuse_copies(siblings.join_selections(fuse.fuse_copies(trace))))
    trace = reorder.map_parts(reorder.hoist_above_copies(fuse.hold_bytes_as_floats(trace), target), target)
    trace = fuse.fuse_epilogues(fuse.fuse_maps(fuse.fuse_copies(trace)), target)
    trace = lay_out(reorder.shuffle_weights(trace, target))
    trace = fuse.fuse_copies(strided.read_through_views(trace, target))
    if not target.feedback:
        trace = strided.place_results(trace, target)
    return fuse.attach_feeders(siblings.join_heads(trace, target))


def _check_size(value: Value, target: Target) -> None:
    size = target.nbytes(value)
    if size > target.buffer_bytes:
        raise DeviceError(
            f"A tensor of shape {value.shape} needs {size / 2**20:,.1f} MiB, and this device's shaders can "
            f"address {target.buffer_bytes / 2**20:,.1f} MiB. "
            "Use a smaller input or batch. A picture filter can run in tiles: see `tile` of "
            "vision.ImageFilter, and --tile of `tensel run`."
        )


def _place(trace: Trace, emitter: Emitter, values: list[Value]) -> tuple[dict[Value, Place], list[int], int]:
    target, end = emitter.target, len(emitter.dispatches)
    homes = {value: emitter.home(value) for value in values}
    times: dict[Value, list[int]] = {root: [] for root, _ in homes.values()}
    uses = [(value, 0) for value in trace.inputs] + [(value, end) for value in trace.outputs]
    uses += [(operand.value, time) for time, d in enumerate(emitter.dispatches) for operand in d.operands]
    for value, time in uses:
        if value.const is None:
            times[homes[value][0]].append(time)
    blocks = [arena.Block(target.nbytes(root), min(when), max(when)) for root, when in times.items()]
    if target.feedback:
        spots, sizes = arena.place_apart(blocks, _written_and_read(emitter, list(times)), target.buffer_bytes)
    else:
        spots, sizes = arena.place(blocks, target.buffer_bytes)
    starts = dict(zip(times, spots, strict=True))
    places = {
        value: Place(starts[root][0], starts[root][1] + offset, target.nbytes(value))
        for value, (root, offset) in homes.items()
    }
    return places, sizes, arena.peak(blocks)


def _written_and_read(emitter: Emitter, roots: list[Value]) -> Iterator[tuple[int, int]]:
    """The pairs of `roots` that must lie in two buffers: feedback may not write to one that it reads."""
    numbers = {root: number for number, root in enumerate(roots)}
    for dispatch in emitter.dispatches:
        written, *read = (
            numbers[emitter.home(o.value)[0]] for o in dispatch.operands if o.value.const is None
        )
        yield from ((written, other) for other in read)


def _barriers(dispatches: list[Dispatch], places: dict[Value, Place]) -> list[bool]:
    most_pending = 32  # keeps the search linear
    barriers = []
    pending: list[tuple[Place, bool]] = []
    for dispatch in dispatches:
        touched = [(places[o.value], o.is_written) for o in dispatch.operands if o.value.const is None]
        waits = len(pending) > most_pending or any(
            (writes or wrote) and place.overlaps(earlier)
            for place, writes in touched
            for earlier, wrote in pending
        )
        barriers.append(waits)
        pending = touched if waits else pending + touched
    return barriers
