"""Which function lowers which operator.

A lowering takes a Builder, then the node's inputs in order (None for one left out), then its attributes
by name. Its signature is therefore the list of attributes that it handles, and a `Literal[...]`
annotation the list of their values: anything else is refused at load. One that passes `**attributes` on
handles those of the function that takes them too. It sees only the form of opset 20 and later, since the
loader upgrades older ones.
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


@dataclass(frozen=True)
class Lowering:
    function: Callable[..., Any]
    passes_to: Callable[..., Any] | None = None

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The annotation of each."""
        return {
            name: parameter.annotation
            for function in filter(None, (self.passes_to, self.function))
            for name, parameter in inspect.signature(function, eval_str=True).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }

    def refusal(self, node: Node) -> str | None:
        """Why this cannot lower `node`, as far as that shows without shapes."""
        for name, value in node.attributes.items():
            if name not in self.attributes:
                return f"attribute {name!r} is not supported"
            if typing.get_origin(self.attributes[name]) is Literal:
                allowed = typing.get_args(self.attributes[name])
                if not isinstance(value, str | int) or value not in allowed:
                    return f"{name}={value!r} is not supported (only {', '.join(map(repr, allowed))})"
        return None


LOWERINGS: dict[tuple[str, str], Lowering] = {}


def op(*names: str, domain: str = "", passes_to: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """Registers a lowering for these operators."""

    def register(function: F) -> F:
        for name in names:
            assert (domain, name) not in LOWERINGS, f"{name} is registered twice"
            LOWERINGS[domain, name] = Lowering(function, passes_to)
        return function

    return register


def find(node: Node) -> Lowering | None:
    return LOWERINGS.get((node.domain, node.op_type))
