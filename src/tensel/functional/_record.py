"""The record of how each tensor is computed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from tensel._ir.graph import Graph
from tensel._passes.inference import Fact

Dimension: TypeAlias = int | str | None
Shape: TypeAlias = tuple[Dimension, ...]

BASE_OPSET = 21


@dataclass(eq=False)
class Operator:
    """One ONNX operator. An input that is left out is None."""

    op_type: str
    inputs: tuple[Symbol | None, ...]
    attributes: dict[str, Any]
    output_count: int = 1
    domain: str = ""


@dataclass(eq=False)
class Call:
    """A forwarded model."""

    graph: Graph
    inputs: tuple[Symbol, ...]


@dataclass(eq=False)
class Input:
    name: str | None  # chosen by the user, so it never changes
    default_name: str


@dataclass(eq=False)
class NamedSize:
    """The size of a named dimension. `compile` finds the input that has it."""

    name: str


@dataclass(frozen=True, eq=False)
class Symbol:
    """What a tensor stands for. Assigning into a tensor gives it another symbol."""

    source: Operator | Call | Input | NamedSize | np.ndarray = field(repr=False)
    fact: Fact
    index: int = 0  # among the outputs of its source
    measures: tuple[Symbol, int] | None = field(default=None, repr=False)  # it is the size of that axis

    @property
    def dtype(self) -> np.dtype:
        assert self.fact.dtype is not None, "the inference knows the type of every recorded operator"
        return self.fact.dtype

    @property
    def shape(self) -> Shape | None:
        return self.fact.shape
