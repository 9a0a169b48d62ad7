"""Checks a plan's barriers and memory with no context, and with none of the planner's own logic."""

from itertools import accumulate
from unittest import mock

import numpy as np

from tensel._compiler import arena
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan


def plan_twice(model, shapes, target):
    """The plan, and its twin in which no memory is used a second time."""

    def end_to_end(blocks, buffer_bytes):
        starts = list(accumulate((block.size for block in blocks), initial=0))
        return [(0, start) for start in starts[:-1]], starts[-1:]

    plan = build_plan(Work.of(model._graph, shapes), target)
    with mock.patch.object(arena, "place", end_to_end):
        return plan, build_plan(Work.of(model._graph, shapes), target)


def _accesses(plan):
    """The time, first byte, end and direction of each access. The host writes at -1 and reads last."""
    uses = [(-1, value, True) for value in plan.inputs]
    uses += [(t, o.value, o.is_written) for t, d in enumerate(plan.dispatches) for o in d.operands]
    uses += [(len(plan.dispatches), value, False) for value in plan.outputs]
    captured = {t: d.threads * d.captured_bytes for t, d in enumerate(plan.dispatches) if d.captured_bytes}
    placed = [(time, plan.places[value], writes) for time, value, writes in uses if value.const is None]
    rows = [
        (time, (p.buffer << 40) + p.offset, captured.get(time, p.size) if writes else p.size, writes)
        for time, p, writes in placed
        if p.size
    ]
    time, start, size, writes = np.array(rows, np.int64).reshape(-1, 4).T
    return time, start, start + size, writes.astype(bool)


def _overlaps(start, end):
    return (start[:, None] < end) & (start < end[:, None])


def missing_barriers(plan):
    """Two dispatches with no barrier between them may run in either order."""
    time, start, end, writes = _accesses(plan)
    epoch = np.cumsum([0, 1, *plan.barriers[1:], 1])[time + 1]
    racing = _overlaps(start, end) & (time[:, None] < time) & (epoch[:, None] == epoch)
    kind = np.where(writes, "write", "read")
    return [
        f"{kind[b]} after {kind[a]}: dispatches {time[a]} and {time[b]}"
        for a, b in np.argwhere(racing & (writes[:, None] | writes))
    ]


def clobbered_tensors(plan, twin):
    """In the twin, bytes are shared only on purpose. No other write may come before their last reader."""
    time, start, end, writes = _accesses(plan)
    _, twin_start, twin_end, _ = _accesses(twin)
    shared, meant = _overlaps(start, end), _overlaps(twin_start, twin_end)
    shift = start - twin_start
    faults = [f"dispatch {time[a]} lost an alias" for a, _ in np.argwhere(meant & (shift[:, None] != shift))]
    for read in np.flatnonzero(~writes):
        makers = meant[read] & writes & (time < time[read])
        if not (meant[read] & writes).any():
            faults.append(f"dispatch {time[read]} reads what nothing writes")
        strangers = shared[read] & ~meant[read] & writes & (time <= time[read])
        for other in np.flatnonzero(strangers):
            if (makers & shared[other] & (time <= time[other])).any():
                faults.append(f"dispatch {time[other]} overwrites what dispatch {time[read]} reads")
    together = shared & ~meant & (time[:, None] == time) & writes[:, None] & writes
    return faults + [f"dispatch {time[a]} writes two tensors to one place" for a, _ in np.argwhere(together)]


def misplaced_tensors(plan, target):
    faults = [f"a buffer of {size} bytes" for size in plan.buffer_sizes if size > target.buffer_bytes]
    # Feedback stores just so many bytes, from any multiple of four.
    captured = {
        d.operands[0].value: d.threads * d.captured_bytes for d in plan.dispatches if d.captured_bytes
    }
    read = {o.value for d in plan.dispatches for o in d.operands if not o.is_written} | set(plan.outputs)
    for value, place in plan.places.items():
        alignment, size = 8 if value.packed and target.half else 16, place.size
        if value in captured and value not in read:
            alignment, size = 4, captured[value]
        if place.offset % alignment or place.offset + size > plan.buffer_sizes[place.buffer]:
            faults.append(f"{value.shape} at {place}")
    return faults


def read_while_captured(plan):
    """Feedback may not write to a buffer that the draw reads."""
    faults = []
    for time, dispatch in enumerate(plan.dispatches):
        written, *read = (plan.places[o.value].buffer for o in dispatch.operands if o.value.const is None)
        if dispatch.captured_bytes and written in read:
            faults.append(f"dispatch {time} reads the buffer that it writes")
    return faults


def faults_of(model, shapes, target):
    plan, twin = plan_twice(model, shapes, target)
    ordering = missing_barriers(plan) + read_while_captured(plan)
    return ordering + clobbered_tensors(plan, twin) + misplaced_tensors(plan, target)
