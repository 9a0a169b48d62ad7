"""Lowers ONNX operators to primitives: one module for each family, found by importing them all."""

import pkgutil
from importlib import import_module

from tensel._ir.graph import Graph, Node
from tensel._ops import functions, registry

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def refusal(node: Node) -> str | None:
    """Why `node` cannot run, or None if it can."""
    lowering = registry.find(node)
    return lowering.refusal(node) if lowering else functions.refusal(node)


def find_unsupported(graph: Graph) -> list[tuple[Node, str]]:
    return [(node, reason) for node in graph.all_nodes() if (reason := refusal(node))]
