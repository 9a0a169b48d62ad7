"""Everything that `print(model)` and the inspector show, as data that JSON can hold."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tensel._base.errors import ModelError
from tensel._formats.header import Header
from tensel._formats.metadata import for_display, stated
from tensel._ir.custom import is_glsl
from tensel._ir.graph import Graph, Port, SymbolicShape
from tensel._ir.names import all_constants, weight_bytes
from tensel._passes.inference import ShapeInference
from tensel._passes.settings import named_dims
from tensel._passes.support import Problem

Report = dict[str, Any]

# An attribute with more values is summarised.
_MOST_LISTED_VALUES = 32


def describe(graph: Graph, header: Header, problems: Sequence[Problem] = ()) -> Report:
    reasons = defaultdict(list)
    for problem in problems:
        reasons[problem.node].append(problem.reason)
    facts = ShapeInference(graph, [node for node in reasons if node])
    layers = []
    for index, node in enumerate(graph.nodes):
        with suppress(ModelError):
            facts.visit(node)
        layers.append(
            {
                "index": index,
                "type": f"{node.domain}.{node.op_type}" if node.domain else node.op_type,
                "name": node.name,
                "inputs": node.inputs + [name for g in node.subgraphs for name in g.free_names()],
                "outputs": list(node.outputs),
                "output_shapes": [_shape(facts[name].shape) for name in node.outputs],
                "properties": {
                    key: _property(value)
                    for key, value in node.attributes.items()
                    if not (is_glsl(node) and key == "body")
                },
                "problems": [reason for inner in node.all_nodes() for reason in reasons.get(inner, ())],
            }
        )
    constants, said = all_constants(graph), stated(header)
    return {
        "producer": header.producer,
        "opset": header.opsets.get(""),
        "problems": [str(problem) for problem in problems],
        "dynamic_dimensions": {**dict.fromkeys(named_dims(graph.inputs)), **header.pinned},
        "inputs": _tensors(graph.inputs),
        "outputs": _tensors(graph.outputs),
        "layers": layers,
        "constants": _tensors(Port(name, array.dtype, array.shape) for name, array in constants.items()),
        "glsl": [
            {"layer": index, "source": str(inner.attributes.get("body", ""))}
            for index, node in enumerate(graph.nodes)
            for inner in filter(is_glsl, node.all_nodes())
        ],
        "constant_count": len(constants),
        "weight_count": sum(array.size for array in constants.values()),
        "weight_bytes": weight_bytes(graph),
        "metadata": for_display(header.metadata, said),
        "label_count": len(said.labels),
    }


def add_times(report: Report, timings: Iterable[Any], device: str) -> None:
    """`timings` is what `Worker.profile` returns. A layer that was fused into another has no time."""
    for layer in report["layers"]:
        layer.update(milliseconds=0.0, dispatches=0)
    for timing in timings:
        if 0 <= timing.index < len(report["layers"]):
            layer = report["layers"][timing.index]
            layer["milliseconds"] += timing.milliseconds
            layer["dispatches"] += timing.dispatches
    report["profile"] = {"device": device, "milliseconds": sum(x["milliseconds"] for x in report["layers"])}


def _shape(shape: SymbolicShape) -> list[int | str | None] | None:
    return None if shape is None else list(shape)


def _tensors(ports: Iterable[Port]) -> list[dict[str, Any]]:
    return [
        {"name": port.name, "index": index, "shape": _shape(port.shape), "dtype": _type_name(port.dtype)}
        for index, port in enumerate(ports)
    ]


def _type_name(dtype: np.dtype | None) -> str | None:
    return None if dtype is None else "string" if dtype.kind == "O" else dtype.name


def _property(value: Any) -> Any:
    if isinstance(value, Graph):
        return f"<graph of {sum(1 for _ in value.all_nodes())} layers>"
    if isinstance(value, np.ndarray):
        listed = value.size <= _MOST_LISTED_VALUES
        return _property(value.ravel().tolist()) if listed else f"<{value.dtype} tensor {value.shape}>"
    if isinstance(value, list):
        return list(map(_property, value)) if len(value) <= _MOST_LISTED_VALUES else f"<{len(value)} values>"
    if isinstance(value, float):
        # ONNX holds 32 bits, whose shortest spelling is what the author typed. JSON has no infinity.
        with np.errstate(over="ignore"):
            short = str(np.float32(value))
        return float(short) if math.isfinite(float(short)) else short
    return value if isinstance(value, int | str) else f"<{type(value).__name__}>"
