"""Model, and the read-only descriptions of its parts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tensel._ir.graph import Graph, Port, SymbolicShape
from tensel._ir.onnx_graph import graph_to_proto


@dataclass(frozen=True)
class TensorInfo:
    """An input, output or constant. A size is a number, a name, or None where it is unknown."""

    name: str
    index: int
    dtype: np.dtype
    shape: SymbolicShape


@dataclass(frozen=True)
class Layer:
    type: str
    index: int
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    properties: Mapping[str, Any]


@dataclass
class Header:
    """What a model says of itself, beside its graph."""

    opsets: dict[str, int]
    producer_name: str = ""
    producer_version: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    pinned: dict[str, int] = field(default_factory=dict)


class Model:
    def __init__(self, graph: Graph, header: Header) -> None:
        self._graph = graph
        self._header = header

    @property
    def _labels(self) -> tuple[str, ...]:
        return self._header.labels

    @property
    def _metadata(self) -> dict[str, str]:
        return self._header.metadata

    @cached_property
    def inputs(self) -> list[TensorInfo]:
        return _describe(self._graph.inputs)

    @cached_property
    def outputs(self) -> list[TensorInfo]:
        return _describe(self._graph.outputs)

    @cached_property
    def layers(self) -> list[Layer]:
        return [
            Layer(node.op_type, index, node.name, tuple(node.inputs), tuple(node.outputs), node.attributes)
            for index, node in enumerate(self._graph.nodes)
        ]

    @cached_property
    def constants(self) -> list[TensorInfo]:
        return _describe([Port(name, a.dtype, a.shape) for name, a in self._graph.constants.items()])

    @property
    def weight_bytes(self) -> int:
        return sum(array.nbytes for array in self._graph.constants.values())

    @property
    def producer(self) -> str:
        return f"{self._header.producer_name} {self._header.producer_version}".strip()

    def to_onnx(self) -> onnx.ModelProto:
        opsets = [onnx.helper.make_opsetid(*item) for item in self._header.opsets.items()]
        version = max(4, onnx.helper.find_min_ir_version_for(opsets, ignore_unknown=True))
        return onnx.helper.make_model(graph_to_proto(self._graph), opset_imports=opsets, ir_version=version)


def _describe(ports: list[Port]) -> list[TensorInfo]:
    return [
        TensorInfo(port.name, index, np.dtype(port.dtype), port.shape) for index, port in enumerate(ports)
    ]
