"""If, Loop and Scan. A loop is unrolled one trip at a time: its body, then a node for the remaining trips.

A condition that only the GPU knows breaks the graph, once for each trip.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensel._base import limits
from tensel._base.errors import Misfit, ModelError
from tensel._ir import dtypes
from tensel._ir.graph import INTERNAL_DOMAIN, Graph, Node, Port
from tensel._ir.value import Value
from tensel._ops.builder import Builder, Inline
from tensel._ops.positions import single_int
from tensel._ops.registry import op

_PIECES_TO_JOIN = 16


def check_trips(node: Node, trips: int) -> None:
    if trips > limits.MAX_LOOP_TRIPS:
        raise ModelError(
            f"{node.describe()} repeats more often than the limit of {limits.MAX_LOOP_TRIPS:,}. "
            "Run it on shorter pieces from Python."
        )


@op("If")
def if_(b: Builder, condition: Value, *, then_branch: Graph, else_branch: Graph) -> Inline:
    return Inline(then_branch if b.host(condition).item() else else_branch)


@dataclass(frozen=True)
class _Progress:
    """Where a Loop or a Scan stands. A Loop's first state is its condition."""

    origin: Node
    states: int
    most_trips: int | None
    obeys_condition: bool = False
    backwards: tuple[bool, ...] = ()  # for each sequence that a Scan reads
    stacking: tuple[tuple[int, bool], ...] = ()  # each scan output's axis, and whether it is reversed
    trip: int = 0
    pieces: int = 0  # what each scan output is held in, before the last trip's slice


@op("Repeat", domain=INTERNAL_DOMAIN)
def repeat(b: Builder, *values: Value, body: Graph, progress: _Progress) -> Inline | list[Value]:
    """Takes the states, the last trip's slices, the earlier pieces of each scan output, and the sequences."""
    b.node = progress.origin
    is_loop, outputs = progress.origin.op_type == "Loop", len(progress.stacking)
    states, rest = list(values[: progress.states]), list(values[progress.states :])
    is_over = progress.most_trips is not None and progress.trip >= progress.most_trips
    is_over = is_over or (progress.obeys_condition and not b.host(states[0]).item())

    stacks: list[list[Value]] = [[] for _ in range(outputs)]
    for index, stack in enumerate(stacks if progress.trip else []):
        stack += rest[outputs + index * progress.pieces :][: progress.pieces]
        _push(b, stack, rest[index])
    sequences = rest[len(rest) - len(progress.backwards) :]
    if is_over:
        ports = body.outputs[progress.states :]
        return states[is_loop:] + [
            _stacked(b, stack, port, *how)
            for stack, port, how in zip(stacks, ports, progress.stacking, strict=True)
        ]

    check_trips(b.node, progress.trip + 1)
    arguments = [b.constant(progress.trip, dtypes.INT64), *states] if is_loop else states
    for sequence, is_backwards in zip(sequences, progress.backwards, strict=True):
        arguments.append(
            b.take(sequence, b.constant(-1 - progress.trip if is_backwards else progress.trip), 0)
        )
    if len(arguments) != len(body.inputs):
        raise Misfit(f"its body takes {len(body.inputs)} inputs, not {len(arguments)}")
    held = [piece for stack in stacks for piece in stack] + sequences
    held_names = [f"\0held {index}" for index in range(len(held))]
    results = [f"\0result {index}" for index in range(len(body.outputs) - is_loop)]
    later = replace(progress, trip=progress.trip + 1, pieces=len(stacks[0]) if stacks else 0)
    inputs = [port.name for port in body.outputs] + held_names
    remaining = Node("Repeat", inputs, results, 1, {"body": body, "progress": later}, domain=INTERNAL_DOMAIN)
    ports = [*body.inputs, *map(Port, held_names)]
    return Inline(
        Graph([*body.nodes, remaining], ports, list(map(Port, results)), body.constants), arguments + held
    )


def _push(b: Builder, stack: list[Value], item: Value) -> None:
    """Joins equal pieces as a counter carries, so that a trip holds few values and copies few."""
    if stack and stack[0].shape[1:] != item.shape:
        raise Misfit(f"a scan output changes its shape from {stack[0].shape[1:]} to {item.shape}")
    stack.append(b.reshape(item, (1, *item.shape)))
    while len(stack) >= _PIECES_TO_JOIN and stack[-_PIECES_TO_JOIN].shape == stack[-1].shape:
        stack[-_PIECES_TO_JOIN:] = [b.concat(stack[-_PIECES_TO_JOIN:], 0)]


def _stacked(b: Builder, stack: list[Value], port: Port, axis: int, is_reversed: bool) -> Value:
    if not stack:
        sizes = [size if isinstance(size, int) else 0 for size in port.shape or ()]
        stack = [b.full((0, *sizes), 0, dtypes.FLOAT32 if port.dtype is None else port.dtype)]
        axis = axis if port.shape is not None else 0
    whole = b.concat(stack, 0)
    return b.move_axis(b.narrow(whole, 0, -1, None, -1) if is_reversed else whole, 0, axis)


@op("Loop")
def loop(
    b: Builder, trips: Value | None = None, condition: Value | None = None, *states: Value, body: Graph
) -> Inline | list[Value]:
    scan_outputs = len(body.outputs) - 1 - len(states)
    if scan_outputs < 0:
        raise Misfit(f"its body gives {len(body.outputs)} outputs, for a condition and {len(states)} states")
    most = None if trips is None else single_int(b, trips)
    progress = _Progress(b.node, 1 + len(states), most, True, stacking=((0, False),) * scan_outputs)
    return repeat(b, condition or b.constant(np.True_), *states, body=body, progress=progress)


def _each(name: str, given: Sequence[int] | None, count: int) -> Sequence[int]:
    if given and len(given) != count:
        raise Misfit(f"{name} must have {count} entries, not {len(given)}")
    return given or [0] * count


@op("Scan")
def scan(
    b: Builder,
    *values: Value,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] | None = None,
    scan_input_directions: Sequence[int] | None = None,
    scan_output_axes: Sequence[int] | None = None,
    scan_output_directions: Sequence[int] | None = None,
) -> Inline | list[Value]:
    states = len(values) - num_scan_inputs
    outputs = len(body.outputs) - states
    if num_scan_inputs < 1 or states < 0 or outputs < 0:
        raise Misfit(f"{num_scan_inputs} scan inputs do not fit its inputs and its body")
    axes = _each("scan_input_axes", scan_input_axes, num_scan_inputs)
    sequences = [
        b.move_axis(x, normalize_axis_index(axis, x.rank), 0)
        for x, axis in zip(values[states:], axes, strict=True)
    ]
    trips = sequences[0].shape[0]
    if any(sequence.shape[0] != trips for sequence in sequences):
        raise Misfit("its sequences differ in length")
    check_trips(b.node, trips)
    backwards = map(bool, _each("scan_input_directions", scan_input_directions, num_scan_inputs))
    reversals = map(bool, _each("scan_output_directions", scan_output_directions, outputs))
    stacking = zip(_each("scan_output_axes", scan_output_axes, outputs), reversals, strict=True)
    progress = _Progress(b.node, states, trips, False, tuple(backwards), tuple(stacking))
    return repeat(b, *values[:states], *sequences, body=body, progress=progress)
