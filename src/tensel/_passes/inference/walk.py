"""Takes nodes in execution order and gives each the most exact rule that its inputs allow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from tensel._base.errors import ModelError
from tensel._compiler.lower import load_allowance
from tensel._ir.custom import is_glsl
from tensel._ir.graph import Graph, Node
from tensel._ops.builder import Allowance
from tensel._passes.bounds import check_shape
from tensel._passes.inference.control_flow import control_flow_facts
from tensel._passes.inference.exact import exact_facts
from tensel._passes.inference.fact import UNKNOWN, Fact
from tensel._passes.inference.partial import partial_facts
from tensel._passes.inference.symbolic import symbolic_facts
from tensel._passes.schemas import check_input_types


class ShapeInference:
    """`inference[name]` is what is known of a value, once its node has been visited."""

    def __init__(self, graph: Graph, unsupported: Collection[Node] = ()) -> None:
        self._facts = {port.name: Fact(port.dtype, port.shape) for port in graph.inputs}
        self._unsupported = set(unsupported)
        uses = Counter(size for port in graph.inputs for size in port.shape or () if isinstance(size, str))
        self._reused_names = {name for name, count in uses.items() if count > 1}
        self._allowance = load_allowance()
        self.add_constants(graph)

    def __getitem__(self, name: str) -> Fact:
        return self._facts.get(name, UNKNOWN)

    def add_constants(self, graph: Graph) -> None:
        self._facts.update((name, Fact.of(array)) for name, array in graph.constants.items())

    def visit(self, node: Node) -> None:
        """Raises ModelError for a node that does not fit its inputs."""
        check_input_types(node, [self[name].dtype for name in node.inputs])
        inputs = {name: self[name] for name in node.reads()}
        facts = self._infer(node, inputs)
        for fact in facts.values():
            check_shape(fact.shape, f"The output of {node.describe()}")
        self._facts.update(facts)

    def _infer(self, node: Node, inputs: dict[str, Fact]) -> dict[str, Fact]:
        if not any(node.outputs):
            return {}
        if node not in self._unsupported and (facts := _computed_facts(node, inputs, self._allowance)):
            return facts
        if node.domain and not is_glsl(node):
            return {}
        if node.subgraphs:
            results = control_flow_facts(node, [self[name] for name in node.inputs], self._walk)
            facts = dict(zip(node.outputs, results, strict=False))
        else:
            facts = symbolic_facts(node, inputs, self._reused_names)
        return {name: fact for name, fact in facts.items() if name}

    def _walk(self, subgraph: Graph, inputs: list[Fact]) -> list[Fact]:
        self._facts.update(zip((port.name for port in subgraph.inputs), inputs, strict=False))
        self.add_constants(subgraph)
        for node in subgraph.nodes:
            # A branch that does not fit these shapes may be one that is never taken.
            with suppress(ModelError):
                self.visit(node)
        return [self[port.name] for port in subgraph.outputs]


def output_facts(node: Node, inputs: Mapping[str, Fact]) -> list[Fact]:
    """What is known of the outputs of one standard node without subgraphs. Only shape arithmetic is folded.

    Raises ModelError for a node that does not fit its inputs.
    """
    facts = _computed_facts(node, inputs, Allowance(folded_bytes=0)) or symbolic_facts(node, inputs)
    return [facts.get(name, UNKNOWN) for name in node.outputs]


def _computed_facts(node: Node, inputs: Mapping[str, Fact], allowance: Allowance) -> dict[str, Fact] | None:
    if not node.domain and (facts := partial_facts(node, inputs)):
        return facts
    return exact_facts(node, inputs, allowance) if all(fact.is_static for fact in inputs.values()) else None
