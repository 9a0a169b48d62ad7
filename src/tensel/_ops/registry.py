"""Which function lowers which operator.

A lowering takes a Builder, then the node's inputs in order (None for one left out), then its attributes
by name. Its signature is therefore the list of attributes that it handles, and a `Literal[...]`
annotation the list of their values: anything else is refused at load.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from tensel._ir.graph import Node

F = TypeVar("F", bound=Callable[..., Any])

INTERNAL_DOMAIN = "tensel"


@dataclass(frozen=True)
class Lowering:
    since: int
    function: Callable[..., Any]

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    def refusal(self, node: Node) -> str | None:
        """Why this cannot lower `node`, as far as that shows without shapes."""
        for name, value in node.attributes.items():
            parameter = self.signature.parameters.get(name)
            if parameter is None:
                return f"attribute {name!r} is not supported"
            if typing.get_origin(parameter.annotation) is Literal:
                allowed = typing.get_args(parameter.annotation)
                if not isinstance(value, str | int) or value not in allowed:
                    return f"{name}={value!r} is not supported (only {', '.join(map(repr, allowed))})"
        return None


LOWERINGS: dict[tuple[str, str], list[Lowering]] = {}


def op(*names: str, since: int = 1, domain: str = "") -> Callable[[F], F]:
    """Registers a lowering for these operators, from opset `since` until a later one takes over."""

    def register(function: F) -> F:
        for name in names:
            versions = LOWERINGS.setdefault((domain, name), [])
            assert all(version.since != since for version in versions), f"{name} is registered twice"
            versions.append(Lowering(since, function))
            versions.sort(key=lambda version: -version.since)
        return function

    return register


def find(node: Node) -> Lowering | None:
    versions = LOWERINGS.get((node.domain, node.op_type), [])
    return next((version for version in versions if version.since <= node.opset), None)
