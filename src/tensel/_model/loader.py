"""ts.load."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from tensel._ir.onnx_graph import domain_of, graph_from_proto
from tensel._model.model import Header, Model


def load(
    source: str | os.PathLike[str] | bytes | onnx.ModelProto,
    *,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
) -> Model:
    if isinstance(source, onnx.ModelProto):
        proto = source
    else:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        if data[4:8] == b"TFL3":
            from tensel._model.litert import import_litert

            proto = import_litert(data, signature)
        else:
            proto = onnx.load_model_from_string(data)
    opsets = {domain_of(entry.domain): entry.version for entry in proto.opset_import}
    graph = graph_from_proto(proto.graph, opsets)
    for node in graph.nodes:
        if node.op_type == "Constant":
            ((key, value),) = node.attributes.items()
            graph.constants[node.outputs[0]] = np.asarray(value, np.float32 if "float" in key else None)
    graph.nodes = [node for node in graph.nodes if node.op_type != "Constant"]
    for index, port in enumerate(graph.inputs):
        shape = port.shape and tuple((dims or {}).get(size, size) for size in port.shape)
        graph.inputs[index] = replace(port, shape=(shapes or {}).get(port.name, shape))
    return Model(graph, Header(opsets, proto.producer_name, proto.producer_version))
