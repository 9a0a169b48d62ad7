"""The concrete walk: graph nodes to steps, finding shapes and folding constants on the way."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensel import _ops
from tensel._base import limits
from tensel._base.errors import DeviceError, ModelError, TenselError, UnsupportedError
from tensel._compiler.blame import FAULTS, INTERNAL_NAME, label_within, misfit_message
from tensel._ir import dtypes
from tensel._ir.graph import INTERNAL_DOMAIN, Graph, Node
from tensel._ir.names import renamed
from tensel._ir.value import Shape, Step, Value
from tensel._ops import functions, registry
from tensel._ops.builder import Allowance, Builder, Inline, NeedsHost, OutOfOperations, Trimmed

# At load each node may take a few operations, and one that unrolls draws more from the allowance.
_FREE_OPERATIONS = 16
_MOST_DRAWN = 1000


@dataclass(frozen=True)
class Work:
    """What is left to compute: `nodes`, each with its layer, over the named `values`."""

    nodes: Sequence[tuple[Node, int]]
    values: dict[str, Value]
    inputs: list[Value]
    outputs: list[str]
    names_made: int = 0

    @classmethod
    def of(cls, graph: Graph, shapes: Sequence[Shape]) -> Work:
        """A whole graph."""
        ports = zip(graph.inputs, shapes, strict=True)
        inputs = {port.name: Value(shape, port.dtype) for port, shape in ports if port.dtype is not None}
        constants = {name: Value.of(array) for name, array in graph.constants.items()}
        nodes = [(node, layer) for layer, node in enumerate(graph.nodes)]
        return cls(nodes, constants | inputs, list(inputs.values()), [port.name for port in graph.outputs])


@dataclass(frozen=True)
class GraphBreak:
    """The plan stops here until the host has read its output number `asked`.

    The outputs of the part before are the inputs of the part after.
    """

    rest: Work
    asked: int

    def resume(self, answer: np.ndarray) -> Work:
        rest, known = self.rest, Value.of(answer)
        values = {name: known if v is rest.inputs[self.asked] else v for name, v in rest.values.items()}
        return Work(rest.nodes, values, rest.inputs, rest.outputs, rest.names_made)


@dataclass
class Trace:
    inputs: list[Value]
    steps: list[Step]
    outputs: list[Value]
    graph_break: GraphBreak | None = None


def lower(work: Work) -> Trace:
    """Lowers all of `work`, or as much as comes before the first size that depends on data."""
    walk = _Walk(work)
    while walk.pending:
        try:
            walk.lower_next()
        except NeedsHost as need:
            return walk.graph_break(need.value)
    return Trace(work.inputs, walk.builder.steps, [walk.values[name] for name in work.outputs])


def load_allowance() -> Allowance:
    """A few seconds of work, for all of a file's calls of `evaluate` together."""
    return Allowance(operations=100_000, folded_bytes=2 * limits.MAX_FOLDED_BYTES)


def evaluate(node: Node, inputs: dict[str, Value], allowance: Allowance) -> dict[str, Value]:
    """The values that are known after `node`, which lack its outputs if their shapes depend on data.

    This runs at load, so it also leaves out a node that unrolls far. Calls may share one `allowance`.
    """
    walk = _Walk(Work([(node, 0)], inputs, [], []))
    drawn = min(allowance.operations, _MOST_DRAWN)
    share = walk.builder.allowance = Allowance(_FREE_OPERATIONS + drawn, allowance.folded_bytes)
    try:
        walk.lower_what_is_known()
    except OutOfOperations:
        pass
    except DeviceError as error:
        raise ModelError(str(error)) from error
    allowance.operations -= drawn - min(max(share.operations, 0), drawn)
    allowance.folded_bytes = share.folded_bytes
    return walk.values


class _Walk:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.pending = deque(work.nodes)
        self.values = dict(work.values)
        self.builder = Builder()
        self._names_made = work.names_made

    def lower_what_is_known(self) -> None:
        """Skips each node that waits for data, and all that follows from it."""
        while self.pending:
            if any(name not in self.values for name in self.pending[0][0].reads()):
                self.pending.popleft()
                continue
            try:
                self.lower_next()
            except NeedsHost:
                self.pending.popleft()

    def lower_next(self) -> None:
        """Lowers the first pending node. If that raises NeedsHost, the node is still pending."""
        node, layer = self.pending[0]
        self.builder.allowance.spend_operation()
        self.builder.node, self.builder.layer = node, layer
        result = self._call(node)
        self.pending.popleft()
        if isinstance(result, Inline):
            self._inline(node, layer, result)
            return
        results = list(result) if isinstance(result, list | tuple) else [result]
        if any(node.outputs[len(results) :]):
            raise UnsupportedError(
                f"{node.describe()} has {len(node.outputs)} outputs; it can give {len(results)}."
            )
        for name, value in zip(node.outputs, results, strict=False):
            if name and isinstance(value, Trimmed):
                inputs = [self._name(value.value), self._name(value.count)]
                trim = Node("Trim", inputs, [name], 1, {"axis": value.axis}, domain=INTERNAL_DOMAIN)
                trim.label = node.describe()
                self.pending.appendleft((trim, layer))
            elif name:
                if value.const is None and value.dtype not in dtypes.SUPPORTED:
                    raise UnsupportedError(
                        f"{node.describe()} gives {value.dtype}, which the GPU cannot hold."
                    )
                self.values[name] = value

    def _call(self, node: Node) -> Any:
        if reason := _ops.refusal(node):
            raise UnsupportedError(f"{node.describe()}: {reason}.")
        try:
            inputs = [self.values[name] if name else None for name in node.inputs]
            while inputs and inputs[-1] is None:
                inputs.pop()
            lowering = registry.find(node)
            if lowering is None:
                return functions.expand(node, inputs)
            return lowering.function(self.builder, *inputs, **node.attributes)
        except DeviceError as error:
            raise DeviceError(f"{node.describe()}: {error}") from error
        except TenselError:
            raise
        except FAULTS as error:
            shapes = [self.values[name].shape for name in node.inputs if name in self.values]
            raise ModelError(misfit_message(node, shapes, error)) from error

    def _fresh_name(self) -> str:
        self._names_made += 1
        return f"{INTERNAL_NAME}{self._names_made}"

    def _name(self, value: Value) -> str:
        name = self._fresh_name()
        self.values[name] = value
        return name

    def _inline(self, node: Node, layer: int, inline: Inline) -> None:
        graph = inline.graph
        names = {name: self._fresh_name() for inner in graph.nodes for name in inner.outputs if name}
        # A body writes straight to outputs that the walk named, so a loop leaves no tail that grows with its
        # trips. A name from the model could be hidden by one in a subgraph.
        for port, name in zip(graph.outputs, node.outputs, strict=False):
            if name.startswith(INTERNAL_NAME) and port.name in names:
                names[port.name] = name
        names.update((name, self._name(Value.of(array))) for name, array in graph.constants.items())
        names.update((port.name, "") for port in graph.inputs)
        for port, value in zip(graph.inputs, inline.arguments, strict=False):
            if value is not None:
                names[port.name] = self._name(value)
        nodes = [renamed(inner, names, scoped=True) for inner in graph.nodes]
        for copy, inner in zip(nodes, graph.nodes, strict=True):
            copy.label = label_within(node, inner)
        if any(node.outputs[len(graph.outputs) :]):
            raise ModelError(
                f"{node.describe()} has {len(node.outputs)} outputs and its body {len(graph.outputs)}."
            )
        for port, name in zip(graph.outputs, node.outputs, strict=False):
            if name and name != names.get(port.name):
                nodes.append(Node("Identity", [names.get(port.name, port.name)], [name], 1))
        self.pending.extendleft((inner, layer) for inner in reversed(nodes))

    def graph_break(self, asked: Value) -> Trace:
        used = [name for node, _ in self.pending for name in node.reads()] + self.work.outputs
        live = {name: self.values[name] for name in used if name in self.values}
        carried = list(dict.fromkeys(value for value in live.values() if value.const is None))
        assert asked in carried, "only a node's own inputs can be read by the host"
        rest = Work(list(self.pending), live, carried, self.work.outputs, self._names_made)
        return Trace(self.work.inputs, self.builder.steps, carried, GraphBreak(rest, carried.index(asked)))
