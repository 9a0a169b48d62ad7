"""Converts between ONNX's protobuf messages and Graph. Checking a file is the loader's job."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from tensel._ir.graph import Graph, Node, Port


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def dtype_of(element_type: int) -> np.dtype:
    return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))


def graph_from_proto(proto: onnx.GraphProto, opsets: Mapping[str, int]) -> Graph:
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.initializer}
    constants.update((sparse.values.name, _dense(sparse)) for sparse in proto.sparse_initializer)
    return Graph(
        nodes=[node_from_proto(node, opsets) for node in proto.node],
        inputs=[_port(info) for info in proto.input if info.name not in constants],
        outputs=[_port(info) for info in proto.output],
        constants=constants,
    )


def node_from_proto(proto: onnx.NodeProto, opsets: Mapping[str, int]) -> Node:
    domain = domain_of(proto.domain)
    attributes = {attribute.name: _attribute(attribute, opsets) for attribute in proto.attribute}
    opset = opsets.get(domain, 1)
    return Node(proto.op_type, list(proto.input), list(proto.output), opset, attributes, proto.name, domain)


def _port(info: onnx.ValueInfoProto) -> Port:
    tensor = info.type.tensor_type
    dtype = dtype_of(tensor.elem_type) if tensor.elem_type else None
    if not tensor.HasField("shape"):
        return Port(info.name, dtype)
    sizes = (d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim)
    return Port(info.name, dtype, tuple(sizes))


def _dense(sparse: onnx.SparseTensorProto) -> np.ndarray:
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    if indices.ndim == 2:
        dense[tuple(indices.T)] = values
    else:
        dense.reshape(-1)[indices] = values
    return dense


def _attribute(attribute: AttributeProto, opsets: Mapping[str, int]) -> Any:
    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return [convert(item) for item in value]
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        if isinstance(value, onnx.SparseTensorProto):
            return _dense(value)
        if isinstance(value, onnx.GraphProto):
            return graph_from_proto(value, opsets)
        return value

    return convert(helper.get_attribute_value(attribute))


def graph_to_proto(graph: Graph, name: str = "graph") -> onnx.GraphProto:
    return helper.make_graph(
        [node_to_proto(node) for node in graph.nodes],
        name,
        [port_to_proto(port) for port in graph.inputs],
        [port_to_proto(port) for port in graph.outputs],
        [numpy_helper.from_array(np.asarray(array), key) for key, array in graph.constants.items()],
    )


def port_to_proto(port: Port) -> onnx.ValueInfoProto:
    if port.dtype is None:
        return helper.make_empty_tensor_value_info(port.name)
    return helper.make_tensor_value_info(port.name, helper.np_dtype_to_tensor_dtype(port.dtype), port.shape)


def node_to_proto(node: Node) -> onnx.NodeProto:
    proto = helper.make_node(node.op_type, node.inputs, node.outputs, node.name, domain=node.domain)
    for key, value in node.attributes.items():
        kind = None
        if isinstance(value, np.ndarray):
            value = numpy_helper.from_array(value)
        elif isinstance(value, Graph):
            value = graph_to_proto(value, key)
        elif isinstance(value, list | tuple) and not value:
            # An empty list does not show its element type.
            schema = onnx.defs.get_schema(node.op_type, node.opset, node.domain)
            kind = AttributeProto.AttributeType.Value(schema.attributes[key].type.name)
        proto.attribute.append(helper.make_attribute(key, value, attr_type=kind))  # type: ignore[arg-type]
    return proto
