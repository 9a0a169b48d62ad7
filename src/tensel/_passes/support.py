"""Finds everything in a model that tensel cannot run, for one error or for the inspector."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tensel._base.errors import UnsupportedError
from tensel._ir.dtypes import SUPPORTED
from tensel._ir.graph import Graph, Node
from tensel._ir.names import all_graphs
from tensel._ops import refusal
from tensel._passes.schemas import stray_attribute


@dataclass(frozen=True)
class Problem:
    subject: str
    reason: str
    node: Node | None = None

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}" if self.subject else self.reason


def find_problems(graph: Graph, non_tensors: Mapping[str, str]) -> list[Problem]:
    """`non_tensors` says what each input or output is that a Port cannot describe, such as "a sequence"."""
    problems = []
    for node in graph.all_nodes():
        stray = stray_attribute(node)
        if reason := f"attribute {stray!r} does not exist in opset {node.opset}" if stray else refusal(node):
            problems.append(Problem(node.describe(), reason, node))
    problems += port_problems(graph, non_tensors)
    for part in all_graphs(graph):
        odd = {name: array for name, array in part.constants.items() if array.dtype.kind in "Oc"}
        read = {name for node in part.all_nodes() for name in node.inputs} if odd else set()
        problems += [Problem(f"constant {n!r}", _dtype_problem(a.dtype)) for n, a in odd.items() if n in read]
    return problems


def port_problems(graph: Graph, non_tensors: Mapping[str, str]) -> list[Problem]:
    problems = []
    for role, ports in (("input", graph.inputs), ("output", graph.outputs)):
        for port in ports:
            subject = f"{role} {port.name!r}"
            if kind := non_tensors.get(port.name):
                problems.append(Problem(subject, f"it is {kind}; only tensors are supported"))
            elif port.dtype is None and role == "input":
                problems.append(Problem(subject, "it has no type"))
            elif port.dtype is not None and port.dtype not in SUPPORTED:
                problems.append(Problem(subject, _dtype_problem(port.dtype)))
    return problems


def _dtype_problem(dtype: np.dtype) -> str:
    return f"the type {'string' if dtype.kind == 'O' else dtype.name} is not supported"


def unsupported_error(problems: list[Problem]) -> UnsupportedError:
    """One line for each kind of problem, with the first place where it occurs."""
    kinds: dict[tuple[str, ...], list[Problem]] = {}
    for problem in problems:
        place = (problem.node.domain, problem.node.op_type) if problem.node else (problem.subject,)
        kinds.setdefault((*place, problem.reason), []).append(problem)
    lines = [
        f"  - {same[0]}" + (f" (and {len(same) - 1} more)" if same[1:] else "") for same in kinds.values()
    ]
    remedy = (
        "Export it without these parts and do that work in Python. 'tensel inspect' shows where they are."
    )
    if foreign := [p.node for p in problems if p.node and p.node.domain]:
        key = f"{foreign[0].domain}::{foreign[0].op_type}"
        remedy += f" Or build an operator yourself, with load(..., operators={{{key!r}: function}})."
    return UnsupportedError("\n".join(["tensel cannot run this model:", *lines, remedy]))
