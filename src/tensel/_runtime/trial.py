"""What the trial inferences of `prepare` do at graph breaks, and what they could not cover."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from tensel._compiler.lower import GraphBreak
from tensel._ir.graph import Graph

_MOST_TRIPS = 3


class TrialAnswers:
    """Answers graph breaks with a made-up count, and takes branches and a few loop trips unless that is 0.

    Any other value, such as a scale, stays as it was computed.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._trips = min(count, _MOST_TRIPS)
        self.given = 0
        self.computed: list[GraphBreak] = []

    @property
    def made_up(self) -> int:
        return self.given - len(self.computed)

    def __call__(self, graph_break: GraphBreak, answer: np.ndarray) -> np.ndarray:
        self.given += 1
        if not is_made_up(graph_break, answer):
            self.computed.append(graph_break)
            return answer
        node, _ = graph_break.rest.nodes[0]
        if node.op_type == "Trim":
            capacity = graph_break.rest.values[node.inputs[0]].shape[node.attributes["axis"]]
            return np.full_like(answer, min(self._count, capacity))
        self._trips -= 1
        return np.full_like(answer, self._trips >= 0)


def is_made_up(graph_break: GraphBreak, answer: np.ndarray) -> bool:
    """Whether this is a count or a condition, for which a trial tries values of its own."""
    return graph_break.rest.nodes[0][0].op_type == "Trim" or (answer.dtype == np.bool_ and answer.size == 1)


def unknown_size_inputs(graph: Graph, breaks: Iterable[GraphBreak], known: Collection[int]) -> list[str]:
    """The inputs, apart from those numbered in `known`, whose values lead to what these breaks read."""
    needed: set[str] = set()
    own = {port.name for port in graph.inputs}.union(*(node.outputs for node in graph.nodes))
    for graph_break in breaks:
        rest = graph_break.rest
        names = own.intersection(n for n, v in rest.values.items() if v is rest.inputs[graph_break.asked])
        needed.update(names or graph.nodes[rest.nodes[0][1]].reads())  # inside a body, all that it reads
    for node in reversed(graph.nodes):
        if node.op_type not in ("Shape", "Size") and not needed.isdisjoint(node.outputs):
            needed.update(node.reads())
    return [
        port.name for index, port in enumerate(graph.inputs) if port.name in needed and index not in known
    ]
