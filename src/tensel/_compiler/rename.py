"""Renames the values that a node uses and makes."""

from collections.abc import Mapping
from dataclasses import replace

from tensel._ir.graph import Graph, Node


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    """A copy of `node`. In a subgraph, only what it takes from outside is renamed."""
    attributes = {
        key: _with_captures_renamed(value, names) if isinstance(value, Graph) else value
        for key, value in node.attributes.items()
    }
    inputs, outputs = ([names.get(name, name) for name in part] for part in (node.inputs, node.outputs))
    label = node.name or next(filter(None, node.outputs), "")  # errors keep speaking of the model's names
    return replace(node, inputs=inputs, outputs=outputs, attributes=attributes, name=label)


def _with_captures_renamed(graph: Graph, names: Mapping[str, str]) -> Graph:
    captures = {name: names[name] for name in graph.free_names() if name in names}
    if not captures:
        return graph
    outputs = [replace(port, name=captures.get(port.name, port.name)) for port in graph.outputs]
    return replace(graph, nodes=[renamed(node, captures) for node in graph.nodes], outputs=outputs)
