"""A model as plain Python data: an ONNX graph without protobuf."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

INTERNAL_DOMAIN = "tensel"  # of the operators that are tensel's own

# A size is a number, a name, or unknown; a whole shape is None where the rank is unknown.
SymbolicShape = tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class Port:
    """An input or output of a graph. A subgraph's may leave the type out."""

    name: str
    dtype: np.dtype | None = None
    shape: SymbolicShape = None


@dataclass(eq=False)
class Node:
    """One operator. An input or output that is left out has the name "".

    An attribute is an int, float, str, array or Graph, or a list of these. The default domain is "".
    """

    op_type: str
    inputs: list[str]
    outputs: list[str]
    opset: int
    attributes: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    domain: str = ""
    label: str = ""  # what messages call an inlined node, whose own names mean nothing to the user

    @property
    def subgraphs(self) -> list[Graph]:
        return [value for value in self.attributes.values() if isinstance(value, Graph)]

    def reads(self) -> list[str]:
        """Its inputs, and the outer values that its subgraphs use."""
        names = [name for name in self.inputs if name]
        for graph in self.subgraphs:
            names += graph.free_names()
        return names

    def all_nodes(self) -> Iterator[Node]:
        """This node, and those of its subgraphs."""
        yield self
        for graph in self.subgraphs:
            yield from graph.all_nodes()

    def describe(self) -> str:
        """For error messages. `repr` keeps control characters in names out of the terminal."""
        name = self.name or next((name for name in self.outputs if name), "")
        return self.label or f"{repr(self.op_type)[1:-1]} node {name!r}"


@dataclass(eq=False)
class Graph:
    """Nodes are in execution order."""

    nodes: list[Node]
    inputs: list[Port]
    outputs: list[Port]
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def free_names(self) -> list[str]:
        """The values that this graph takes from the graphs around it."""
        own = {port.name for port in self.inputs} | set(self.constants)
        own.update(name for node in self.nodes for name in node.outputs)
        used = [name for node in self.nodes for name in node.reads()] + [port.name for port in self.outputs]
        return [name for name in dict.fromkeys(used) if name not in own]

    def all_nodes(self) -> Iterator[Node]:
        """Every node, those of subgraphs too."""
        for node in self.nodes:
            yield from node.all_nodes()
