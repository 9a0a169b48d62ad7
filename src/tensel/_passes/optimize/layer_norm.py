"""Finds layer normalisation where an exporter has written it out, as all do before opset 17."""

from __future__ import annotations

import numpy as np

from tensel._ir.graph import Graph, Node
from tensel._ir.names import names_in
from tensel._passes.inference import ShapeInference


def join_layer_norms(graph: Graph, facts: ShapeInference) -> None:
    """Replaces the division of `(x - mean) / sqrt(mean((x - mean)^2) + epsilon)`. The rest is then dead."""
    makers = {node.outputs[0]: node for node in graph.nodes if node.outputs and not node.domain}
    names = names_in(graph)

    def inputs_of(name: str, op_type: str) -> list[str]:
        node = makers.get(name)
        return node.inputs if node and node.op_type == op_type else ["", ""]

    def number(name: str) -> float | None:
        const = facts[name].const
        return float(const.item()) if const is not None and const.size == 1 and const.ndim <= 1 else None

    def averaged(name: str) -> str:
        """What `name` is the mean of, over the last axis."""
        x, axes = [*inputs_of(name, "ReduceMean"), ""][:2]
        is_last = number(axes) in (-1, len(facts[x].shape or ()) - 1)
        return x if x and is_last and makers[name].attributes.get("keepdims", 1) else ""

    def normalised(division: Node) -> tuple[str, float] | None:
        centred, root = division.inputs
        variance, epsilon = inputs_of(inputs_of(root, "Sqrt")[0], "Add")
        squares, (x, mean) = averaged(variance), inputs_of(centred, "Sub")
        base, exponent = inputs_of(squares, "Pow")
        is_squared = (base == centred and number(exponent) == 2) or inputs_of(squares, "Mul") == [centred] * 2
        small = number(epsilon)
        return (x, small) if x and is_squared and averaged(mean) == x and small is not None else None

    for node in graph.nodes:
        if node.op_type == "Div" and not node.domain and (found := normalised(node)):
            dtype, length = facts[found[0]].dtype, (facts[found[0]].shape or (None,))[-1]
            if dtype == np.float32 and isinstance(length, int):
                ones = names.fresh("ones")
                graph.constants[ones] = np.ones(length, dtype)
                facts.add_constants(Graph([], [], [], {ones: graph.constants[ones]}))
                node.op_type, node.inputs = "LayerNormalization", [found[0], ones]
                node.attributes = {"axis": -1, "epsilon": found[1]}
