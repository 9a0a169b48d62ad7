"""From a ModelProto to a checked, flat Graph that is not optimised yet."""

from __future__ import annotations

import onnx
from google.protobuf.message import DecodeError

from tensel._errors import ModelError, UnsupportedError
from tensel._ir.graph import Graph, Node
from tensel._ir.onnx_graph import graph_from_proto, text_of
from tensel._model.bounds import check_weight_bytes
from tensel._model.flatten import flatten
from tensel._model.header import Header, model_to_proto
from tensel._model.names import all_graphs
from tensel._model.onnx_reader import ModelReader, read_opsets
from tensel._model.schemas import check_node, signature_of
from tensel._model.sources import SideFiles

OLDEST_OPSET = 7


def parse_onnx(data: bytes) -> onnx.ModelProto | None:
    """None for data that is not an ONNX model."""
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        return None
    return proto if proto.HasField("graph") else None


def import_onnx(proto: onnx.ModelProto, side_files: SideFiles) -> tuple[Graph, Header]:
    header = Header(
        _opsets_of(proto),
        text_of(proto.producer_name),
        text_of(proto.producer_version),
        {text_of(entry.key): text_of(entry.value) for entry in proto.metadata_props},
    )
    reader = ModelReader(side_files)
    graph = flatten(reader.graph(proto.graph, header.opsets), reader.functions(proto, header.opsets))
    if not graph.outputs:
        raise ModelError("The model has no outputs. It may be truncated; download or export it again.")
    check_weight_bytes(sum(array.nbytes for part in all_graphs(graph) for array in part.constants.values()))
    for node in graph.all_nodes():
        _adopt_model_opset(node, header.opsets)
        check_node(node)
    if header.opsets.setdefault("", OLDEST_OPSET) < OLDEST_OPSET:
        graph = _lifted(graph, header)
    return graph, header


def _opsets_of(proto: onnx.ModelProto) -> dict[str, int]:
    opsets = read_opsets(proto.opset_import)
    if not opsets:
        if proto.ir_version >= 3:
            raise ModelError("The model names no opset. It may be truncated; download or export it again.")
        opsets[""] = 1
    for function in proto.functions:
        opsets = {**read_opsets(function.opset_import), **opsets}
    version, newest = opsets.get("", OLDEST_OPSET), onnx.defs.onnx_opset_version()
    if version < 1:
        raise ModelError(f"The model names opset {version}, which does not exist. The file is damaged.")
    if version > newest:
        raise UnsupportedError(
            f"The model uses opset {version}, and the installed onnx package knows opsets up to {newest}. "
            "Upgrade onnx and tensel, or export with an older opset."
        )
    return opsets


def _version_of(node: Node, opset: int) -> int | None:
    signature = signature_of(node.op_type, opset, node.domain)
    return signature.schema.since_version if signature else None


def _adopt_model_opset(node: Node, opsets: dict[str, int]) -> None:
    """A function may name another opset than its model, if its operators mean the same in both."""
    opset = opsets.setdefault(node.domain, node.opset)
    if (
        opset != node.opset
        and node.op_type != "Identity"
        and _version_of(node, opset) != _version_of(node, node.opset)
    ):
        raise ModelError(
            f"{node.describe()} is in a function of opset {node.opset}, and means something else in the "
            f"model's opset {opset}. Export the model with one opset."
        )
    node.opset = opset


def _lifted(graph: Graph, header: Header) -> Graph:
    """The graph in the oldest opset that tensel runs."""
    own = [node for node in graph.all_nodes() if not node.domain]
    changed = [node for node in own if _version_of(node, node.opset) != _version_of(node, OLDEST_OPSET)]
    if changed:
        try:
            lifted = onnx.version_converter.convert_version(model_to_proto(graph, header), OLDEST_OPSET)
        except Exception as error:  # C++ failures arrive as several unrelated types.
            kinds = ", ".join(sorted({node.op_type for node in changed}))
            raise UnsupportedError(
                f"The model uses opset {header.opsets['']}, and onnx cannot convert it ({kinds}) to opset "
                f"{OLDEST_OPSET}, the oldest that tensel runs. Export it with a newer opset."
            ) from error
        converted = flatten(graph_from_proto(lifted.graph, {**header.opsets, "": OLDEST_OPSET}), {})
        graph = Graph(converted.nodes, graph.inputs, graph.outputs, converted.constants)
    header.opsets[""] = OLDEST_OPSET
    for node in graph.all_nodes():
        if not node.domain:
            node.opset = OLDEST_OPSET
        check_node(node)
    return graph
