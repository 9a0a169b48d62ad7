"""A layer that a user wrote in GLSL."""

import re
from dataclasses import dataclass

from tensel._ir.graph import INTERNAL_DOMAIN, Graph, Node
from tensel._ir.value import Primitive

OP_TYPE = "Glsl"
# GLSL reserves names with two underscores in a row, and the body has its own `i` and `at`.
KEYWORD = re.compile(r"(?!(?:i|at)$|.*__)[A-Za-z][A-Za-z0-9_]*(?<!_)")
MOST_TENSORS = 7  # OpenGL 4.3 promises eight storage blocks, and the result takes one


@dataclass(frozen=True)
class Custom(Primitive):
    """`body` gives one float. It calls the inputs by `names`; a constant is such as "float gain = 2.0"."""

    body: str
    names: tuple[str, ...]
    constants: tuple[str, ...]
    label: str


def is_glsl(node: Node) -> bool:
    return (node.domain, node.op_type) == (INTERNAL_DOMAIN, OP_TYPE)


def glsl_layers(graph: Graph) -> list[Node]:
    return list(filter(is_glsl, graph.all_nodes()))
