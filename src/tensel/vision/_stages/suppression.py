"""Non-maximum suppression with an output of fixed size, as part of a graph."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import tensel.functional as F
from tensel._formats.header import Header
from tensel._ir.dtypes import INT64
from tensel._ir.graph import INTERNAL_DOMAIN, Graph, Port
from tensel._ir.graph_builder import GraphBuilder, Operand
from tensel._ir.names import Names
from tensel._model import Model, model_from_graph
from tensel.functional import FunctionalTensor
from tensel.vision._core import arguments
from tensel.vision._core.task import Backend
from tensel.vision._models.family import Family

_SUPPRESSION_OPSET = 11
_MOST_RESULTS = 1000


class Limits(NamedTuple):
    min_score: float
    max_overlap: float
    capacity: int
    blends: bool = False
    across_classes: bool = False


def limits_for(family: Family, min_score: float | None, max_overlap: float | None, count: int) -> Limits:
    return Limits(
        family.min_score if min_score is None else arguments.number("min_score", min_score),
        family.max_overlap if max_overlap is None else arguments.number("max_overlap", max_overlap),
        arguments.whole("max_results", count, 1, _MOST_RESULTS),
        family.blends_overlaps,
        family.suppresses_across_classes,
    )


def suppressed(
    boxes: FunctionalTensor, scores: FunctionalTensor, limits: Limits, capacity: int, backend: Backend
) -> tuple[FunctionalTensor, FunctionalTensor]:
    """`capacity` box numbers, and how many of them count."""
    inputs = F.unsqueeze(boxes, 0), F.reshape(scores, (1, 1, -1))
    if backend == "cpu":
        (kept,) = F.forward(_suppression(*inputs, limits, capacity, padded=False), *inputs)
        order = F.concat([kept[:, 2], F.constant(np.zeros(capacity, INT64))])[:capacity]
        return F.reshape(order, (capacity,)), F.reduce_sum(F.ones_like(kept[:, 2]))
    kept, count = F.forward(_suppression(*inputs, limits, capacity, padded=True), *inputs)
    return kept[:, 2], count


def blended(
    rows: FunctionalTensor,
    boxes: FunctionalTensor,
    scores: FunctionalTensor,
    order: FunctionalTensor,
    limits: Limits,
) -> FunctionalTensor:
    """For each box of `order`, the mean of its row and the rows of those that it suppressed, by score."""
    kept = F.unsqueeze(F.index_select(boxes, 0, order), 1)
    low = F.max(kept[..., :2] - kept[..., 2:] / 2, boxes[:, :2] - boxes[:, 2:] / 2)
    high = F.min(kept[..., :2] + kept[..., 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2)
    sides = F.relu(high - low)
    shared = sides[..., 0] * sides[..., 1]
    union = kept[..., 2] * kept[..., 3] + boxes[:, 2] * boxes[:, 3] - shared
    is_itself = F.equals(F.unsqueeze(order, 1), F.cum_sum(F.ones_like(scores, dtype=INT64), 0) - 1)
    is_near = F.logical_or(F.greater(shared, union * limits.max_overlap), is_itself)
    is_finite = F.is_finite(F.reduce_sum(rows, 1))
    counts = F.logical_and(F.greater(scores, limits.min_score), is_finite)
    is_near = F.logical_and(is_near, counts)
    # Of the boxes that could suppress another, the best one does.
    is_first = F.equals(F.cum_sum(F.type(is_near, "float32"), 0), 1.0)
    weights = F.where(F.logical_and(is_near, is_first), scores, 0.0)
    total = F.matmul(weights, F.where(F.unsqueeze(counts, 1), rows, 0.0))
    return total / F.reduce_sum(weights, 1, keepdim=True)


def _suppression(
    boxes: FunctionalTensor, scores: FunctionalTensor, limits: Limits, capacity: int, *, padded: bool
) -> Model:
    """A model of one node. The padded operator is tensel's own: its fixed size spares the GPU a readback."""
    inputs = [Port("boxes", boxes.dtype, boxes.shape), Port("scores", scores.dtype, scores.shape)]
    outputs = [Port("kept", INT64, (None, 3)), *([Port("count", INT64, (1,))] if padded else [])]
    graph = Graph([], inputs, outputs)
    builder = GraphBuilder(graph, _SUPPRESSION_OPSET, Names(port.name for port in inputs + outputs))
    thresholds = np.array([[limits.max_overlap], [limits.min_score]], np.float32)
    operands: list[Operand] = ["boxes", "scores", np.array([capacity], INT64), *thresholds]
    op_type = "PaddedNonMaxSuppression" if padded else "NonMaxSuppression"
    node = builder.add_node(op_type, operands, [port.name for port in outputs], {"center_point_box": 1})
    if padded:
        node.domain, node.opset = INTERNAL_DOMAIN, 1
    return model_from_graph(graph, Header({"": _SUPPRESSION_OPSET, node.domain: node.opset}))
