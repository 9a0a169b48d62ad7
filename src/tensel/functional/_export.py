"""Turns the record of a functional graph into a graph of ONNX operators."""

from collections.abc import Iterator, Mapping

import numpy as np

from tensel._base.errors import InputError
from tensel._formats.header import Header
from tensel._ir.graph import Graph, Port
from tensel._ir.graph_builder import GraphBuilder
from tensel._ir.names import Names
from tensel._passes.schemas import first_opset
from tensel._passes.upgrade import upgrade
from tensel.functional._record import BASE_OPSET, Call, Input, NamedSize, Operator, Symbol

PRODUCER = "Script"


def export(inputs: Mapping[str, Symbol], outputs: Mapping[str, Symbol]) -> tuple[Graph, Header]:
    graph = _Writer(inputs, outputs).write()
    # No newer than the operators need, so that more runtimes take the file.
    opset = max([BASE_OPSET, *map(first_opset, graph.all_nodes())])
    upgrade(graph, opset)
    opsets = {node.domain: node.opset for node in graph.all_nodes()} | {"": opset}
    return graph, Header(opsets, PRODUCER)


def _operands(value: Symbol) -> list[Symbol]:
    source = value.source
    return [item for item in source.inputs if item] if isinstance(source, Operator | Call) else []


def _in_execution_order(outputs: list[Symbol]) -> Iterator[Symbol]:
    """One value of each source. A loop, as graphs are deeper than Python's stack."""
    seen = set()
    pending = [(value, False) for value in reversed(outputs)]
    while pending:
        value, ready = pending.pop()
        if ready:
            yield value
        elif id(value.source) not in seen:
            seen.add(id(value.source))
            pending += [(value, True), *((operand, False) for operand in reversed(_operands(value)))]


class _Writer:
    def __init__(self, inputs: Mapping[str, Symbol], outputs: Mapping[str, Symbol]) -> None:
        self._outputs = outputs
        self._graph = Graph([], _ports(inputs), _ports(outputs))
        self._builder = GraphBuilder(self._graph, BASE_OPSET, Names([*inputs, *outputs]))
        self._results = {id(value.source): [name] for name, value in inputs.items()}
        self._output_names = {(id(value.source), value.index): name for name, value in outputs.items()}

    def write(self) -> Graph:
        for value in _in_execution_order(list(self._outputs.values())):
            if id(value.source) not in self._results:
                self._results[id(value.source)] = self._add(value.source)
        for name, value in self._outputs.items():
            if self._name(value) != name:
                self._builder.add_node("Identity", [self._name(value)], [name], {})
        return self._graph

    def _name(self, value: Symbol | None) -> str:
        return self._results[id(value.source)][value.index] if value else ""

    def _add(self, source: Operator | Call | Input | NamedSize | np.ndarray) -> list[str]:
        match source:
            case Operator():
                return self._add_operator(source)
            case Call():
                return self._builder.inline(source.graph, [self._name(value) for value in source.inputs])
            case NamedSize():
                return [self._add_size(source.name)]
            case Input():
                raise InputError(
                    f"An output depends on {source.name or source.default_name!r}, an input of another "
                    "FunctionalGraph. Make every input with the graph that you compile."
                )
        return [self._builder.constant(source)]

    def _add_operator(self, source: Operator) -> list[str]:
        outputs = [
            self._output_names.get((id(source), index)) or self._builder.names.fresh(source.op_type.lower())
            for index in range(source.output_count)
        ]
        inputs = [self._name(value) for value in source.inputs]
        node = self._builder.add_node(source.op_type, inputs, outputs, dict(source.attributes))
        if source.domain:
            node.domain, node.opset = source.domain, 1
        return node.outputs

    def _add_size(self, name: str) -> str:
        for port in self._graph.inputs:
            if port.shape and name in port.shape:
                axis = np.array(port.shape.index(name), np.int64)
                return self._builder.add("Gather", self._builder.add("Shape", port.name), axis)
        real = sorted(
            {size for port in self._graph.inputs for size in port.shape or () if isinstance(size, str)}
        )
        raise InputError(f"A shape uses the dimension {name!r}, which no input has. The inputs have {real}.")


def _ports(values: Mapping[str, Symbol]) -> list[Port]:
    return [Port(name, value.dtype, value.shape) for name, value in values.items()]
