"""Puts what users' functions build in the place of a model's own operators."""

from collections.abc import Callable, Mapping
from typing import Any

from tensel._base.errors import InputError
from tensel._formats.header import Header
from tensel._ir.graph import Graph, Node
from tensel._ir.graph_builder import GraphBuilder
from tensel._ir.names import all_graphs, names_in
from tensel._passes.inference import Fact, ShapeInference
from tensel._passes.support import find_problems
from tensel._passes.upgrade import upgrade
from tensel.functional._build import as_tensor, literal
from tensel.functional._export import export
from tensel.functional._record import Input, Symbol
from tensel.functional._tensor import FunctionalTensor

Operators = Mapping[str, Callable[..., Any]]


class Replacer:
    """Call it with a graph and its header, which it changes."""

    def __init__(self, operators: Operators) -> None:
        if not isinstance(operators, Mapping) or not all(
            isinstance(key, str) and callable(function) for key, function in operators.items()
        ):
            raise InputError(f'`operators` must be like {{"domain::Name": function}}, not {operators!r}.')
        self._functions = {}
        for key, function in operators.items():
            domain, _, name = key.rpartition("::")
            self._functions["" if domain == "ai.onnx" else domain, name] = function

    def _is_replaced(self, node: Node) -> bool:
        return (node.domain, node.op_type) in self._functions

    def __call__(self, graph: Graph, header: Header) -> None:
        waiting = set(filter(self._is_replaced, graph.all_nodes()))
        unsupported = {problem.node for problem in find_problems(graph, {}) if problem.node} - waiting
        facts, names = ShapeInference(graph, unsupported | waiting), names_in(graph)
        pending, graph.nodes = graph.nodes[::-1], []
        while pending:
            node = pending.pop()
            if node not in waiting:
                facts.visit(node)  # also for the types of the values in its subgraphs
            target = next((inner for inner in node.all_nodes() if inner in waiting), None)
            if target is None:
                graph.nodes.append(node)
                continue
            waiting.remove(target)
            given = [facts[name] if name else None for name in target.inputs]
            if any(fact and fact.dtype is None for fact in given):
                if not unsupported:
                    raise InputError(f"The type of an input of {target.describe()} cannot be inferred.")
                graph.nodes += [node, *pending[::-1]]  # the loader names the operator that hides it
                break
            parts = Graph([], [], [])
            self._build(target, given, GraphBuilder(parts, header.opsets[""], names), header)
            graph.constants.update(parts.constants)
            facts.add_constants(parts)
            if target is node:
                pending += parts.nodes[::-1]
            else:
                home = next(g for body in node.subgraphs for g in all_graphs(body) if target in g.nodes)
                place = home.nodes.index(target)
                home.nodes[place : place + 1] = parts.nodes
                pending.append(node)
        header.opsets[""] = upgrade(graph, header.opsets[""])

    def _build(self, node: Node, given: list[Fact | None], builder: GraphBuilder, header: Header) -> None:
        arguments = list(map(_argument, given, node.inputs))
        # Before the call, since the function may assign into an argument.
        inputs = {
            index: argument._symbol
            for index, argument in enumerate(arguments)
            if argument is not None and isinstance(argument._symbol.source, Input)
        }
        try:
            built = self._functions[node.domain, node.op_type](*arguments, **node.attributes)
            results = [as_tensor(each) for each in (built if isinstance(built, list | tuple) else [built])]
        except Exception as error:
            error.add_note(f"This came from the function that `operators` gives for {node.describe()}.")
            raise
        if any(node.outputs[len(results) :]):
            raise InputError(
                f"{node.describe()} has {len(node.outputs)} outputs, and its function in `operators` gave "
                f"{len(results)}. Return one tensor for each."
            )
        body, own = export(
            {f"input_{index}": symbol for index, symbol in inputs.items()},
            {f"output_{index}": result._symbol for index, result in enumerate(results)},
        )
        header.opsets |= {key: max(opset, header.opsets.get(key, 1)) for key, opset in own.opsets.items()}
        made = builder.inline(body, [node.inputs[index] for index in inputs])
        for source, name in zip(made, node.outputs, strict=False):
            if name:
                builder.add_node("Identity", [source], [name], {})
        for part in builder.graph.nodes:
            part.label = node.describe()


def _argument(fact: Fact | None, name: str) -> FunctionalTensor | None:
    if fact is None:
        return None
    if fact.const is not None:
        return literal(fact.const, fact.const.dtype)
    return FunctionalTensor(Symbol(Input(name, name), Fact(fact.dtype, fact.shape)))
