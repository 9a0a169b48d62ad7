"""Which operators lead to a part of a model's output. This is the evidence for its family."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tensel._base.errors import ModelError
from tensel._ir.graph import Graph, Node
from tensel._passes.inference import Fact, ShapeInference
from tensel._passes.inference.exact import exact_facts

_WEIGHTED = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul", "QLinearConv", "QLinearMatMul"})
_BOUNDED = frozenset({"Softmax", "Sigmoid", "HardSigmoid", "Clip"})
_MOVES = frozenset(
    {"Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split"}
    | {"Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
_KEEPS_RANGE = _MOVES | {"Cast", "Resize", "QuantizeLinear", "DequantizeLinear"}
_SMALLEST_GRID = 128  # values; a bias or a scale has fewer

Picked = np.ndarray | None  # a mask of a value's elements; None is all of them


@dataclass(frozen=True)
class Lineage:
    """What a model does to some values after its last layers with weights.

    `operators` leaves out those that only move, resize or round values. `last` is the final one on each
    path, which may be the layer with weights itself. `has_grid` says that a large constant, such as a
    table of anchors, takes part. `choices` is the number of classes where the values are class numbers,
    from an ArgMax or a threshold, and otherwise 0. `width` is the number of channels that those layers
    give, or 0 if they differ.
    """

    operators: frozenset[str]
    last: frozenset[str]
    has_grid: bool
    choices: int = 0
    width: int = 0

    @property
    def is_raw(self) -> bool:
        """Whether the values come straight from layers with weights, as logits and offsets do."""
        return bool(self.last) and (self.last <= _WEIGHTED or self.operators == {"Add"}) and not self.has_grid

    @property
    def is_bounded(self) -> bool:
        """Whether they end in a softmax, a sigmoid or a clip, as probabilities do."""
        return bool(self.last) and self.last <= _BOUNDED

    @property
    def has_classes(self) -> bool:
        """Whether they are class numbers, or end in a softmax."""
        return bool(self.choices or self.last & {"Softmax", "LogSoftmax"})

    @property
    def is_decoded(self) -> bool:
        """Whether they pass through a grid or a curve, as finished boxes do."""
        return self.has_grid or bool(self.operators & {"Exp", "Sigmoid", "Softmax", "Tanh", "Pow"})


class Tracer:
    """Walks a graph backwards. Through operators that move values, it follows each element."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def lineage(self, output: int, part: Any = None) -> Lineage:
        name, picked = self._graph.outputs[output].name, None
        if part is not None and self._facts[name].is_static:
            picked = np.zeros(self._shape(name), bool)
            picked[part] = True
        reached = list(self._walk(name, picked, False))
        nodes = [node for node in reached if node.op_type not in _WEIGHTED]
        widths = {self._width(node) for node in reached if node.op_type in _WEIGHTED}
        constants = [self._graph.constants.get(operand) for node in nodes for operand in node.inputs]
        last = list(self._walk(name, picked, True))
        return Lineage(
            frozenset(node.op_type for node in nodes),
            frozenset(node.op_type for node in last),
            any(c is not None and c.size >= _SMALLEST_GRID and c.min() != c.max() for c in constants),
            self._choices(last),
            widths.pop() if len(widths) == 1 else 0,
        )

    def probe(self, output: int, value: float) -> np.ndarray | None:
        """Folds what follows the last layers with weights, as if each of their results were `value`."""
        name, facts = self._graph.outputs[output].name, self._facts
        wanted, head, known = {name}, [], dict[str, Fact]()
        for node in reversed(self._graph.nodes):
            reached = [each for each in node.outputs if each in wanted and facts[each].const is None]
            if reached and node.op_type in _WEIGHTED:
                if not (fact := facts[reached[0]]).is_static:
                    return None
                known[reached[0]] = Fact.of(np.full(self._shape(reached[0]), value, fact.dtype))
            elif reached:
                head.append(node)
                wanted.update(node.reads())
        for node in reversed(head):
            inputs = {each: known.get(each, facts[each]) for each in node.reads()}
            if any(fact.const is None for fact in inputs.values()):
                return None
            known |= _folded(node, inputs)
        return known.get(name, facts[name]).const

    def _choices(self, last: list[Node]) -> int:
        if len(last) == 1 and last[0].op_type == "ArgMax" and (shape := self._shape(last[0].inputs[0])):
            count = shape[last[0].attributes.get("axis", 0)]
            return count if isinstance(count, int) else 0
        return 2 if len(last) == 1 and last[0].op_type in ("Greater", "GreaterOrEqual") else 0

    def _width(self, layer: Node) -> int:
        shape = self._shape(layer.outputs[0])
        count = shape and shape[1 if "Conv" in layer.op_type else -1]
        return count if isinstance(count, int) else 0

    @cached_property
    def _facts(self) -> ShapeInference:
        facts = ShapeInference(self._graph)
        for node in self._graph.nodes:
            facts.visit(node)
        return facts

    def _shape(self, name: str) -> Any:
        return self._facts[name].shape

    def _walk(self, name: str, picked: Picked, stops_at_first: bool) -> Iterator[Node]:
        wanted = {name: picked}
        for node in reversed(self._graph.nodes):
            reached = {output: wanted.pop(output) for output in node.outputs if output in wanted}
            if not reached or node.op_type == "Shape":
                continue
            if node.op_type not in _KEEPS_RANGE:
                yield node
                if stops_at_first or node.op_type in _WEIGHTED:
                    continue
            for source, mask in self._sources(node, reached).items():
                earlier = wanted.get(source, False)
                wanted[source] = None if mask is None or earlier is None else mask | earlier

    def _sources(self, node: Node, reached: dict[str, Picked]) -> dict[str, Picked]:
        has_one_source = node.op_type in _KEEPS_RANGE and node.op_type != "Concat"
        sources = list(dict.fromkeys(filter(None, node.inputs[:1] if has_one_source else node.inputs)))
        masks = {name: mask for name, mask in reached.items() if mask is not None}
        if len(masks) < len(reached):
            return dict.fromkeys(sources)
        if node.op_type in _MOVES:
            return self._moved(node, sources, masks)
        mask = next(iter(masks.values()))
        return {name: mask if self._shape(name) == mask.shape else None for name in sources}

    def _moved(self, node: Node, sources: list[str], masks: dict[str, np.ndarray]) -> dict[str, Picked]:
        """Runs the node on the numbers of its inputs' elements, to see where the picked ones come from."""
        inputs = {name: self._facts[name] for name in filter(None, node.inputs)}
        if not all(fact.is_static for fact in inputs.values()):
            return dict.fromkeys(sources)
        ends = np.cumsum([math.prod(self._shape(name)) for name in sources])
        for name, numbers in zip(sources, np.split(np.arange(ends[-1]), ends[:-1]), strict=True):
            inputs[name] = Fact.of(numbers.reshape(self._shape(name)))
        results, used = exact_facts(node, inputs) or {}, np.zeros(ends[-1], bool)
        for name, mask in masks.items():
            if name not in results or (origins := results[name].const) is None:
                return dict.fromkeys(sources)
            used[origins[mask]] = True
        parts = zip(sources, np.split(used, ends[:-1]), strict=True)
        return {name: part.reshape(self._shape(name)) for name, part in parts if part.any()}


def _folded(node: Node, inputs: dict[str, Fact]) -> dict[str, Fact]:
    if node.op_type == "NonMaxSuppression":  # it keeps the first box
        return {node.outputs[0]: Fact.of(np.zeros((1, 3), np.int64))}
    try:
        return exact_facts(node, inputs) or {}
    except ModelError:
        return {}
