"""The primitives under sorting, scattering and selecting. Their results do not depend on timing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tensel._ir.primitives import ReduceKind
from tensel._ir.value import Primitive, Value


@dataclass(frozen=True)
class SortOrder(Primitive):
    """(rows, n) to (rows, k): where a row's first k elements in a stable sort stand. NaN is highest."""

    descending: bool = False

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        (x,) = inputs
        if self.descending:
            order = x.shape[1] - 1 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1]
        else:
            order = np.argsort(x, kind="stable")
        return [order[:, : outputs[0].shape[1]]]


@dataclass(frozen=True)
class FirstWriter(Primitive):
    """Element t is the least i with `targets[i] == t`, or -1. A target out of range is ignored."""

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        targets, firsts = np.unique(inputs[0], return_index=True)
        inside = (targets >= 0) & (targets < outputs[0].size)
        writers = np.full(outputs[0].size, -1)
        writers[targets[inside]] = firsts[inside]
        return [writers]


@dataclass(frozen=True)
class RunTotals(Primitive):
    """For sorted keys (n,) and rows (n, width): each row combined with the later ones of the same key."""

    kind: ReduceKind


@dataclass(frozen=True)
class Cumulate(Primitive):
    """The running sum or product along the middle one of three axes."""

    kind: Literal["sum", "prod"]
    exclusive: bool = False
    reverse: bool = False

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        direction = -1 if self.reverse else 1
        x = inputs[0][:, ::direction]
        if self.exclusive:
            x = np.concatenate([np.full_like(x[:, :1], self.kind == "prod"), x[:, :-1]], 1)
        wide = x.astype(np.float32) if x.dtype == np.float16 else x
        return [(np.cumsum if self.kind == "sum" else np.cumprod)(wide, 1)[:, ::direction]]


@dataclass(frozen=True)
class Suppress(Primitive):
    """Greedy non-maximum suppression, in each row: one class of one batch.

    It takes boxes, scores, the most boxes in a row, the most overlap and, if there is one, the score to
    exceed. It gives the kept boxes' numbers (rows, capacity), best first, and how many are valid (rows,).
    """

    centred: bool


@dataclass(frozen=True)
class ListKept(Primitive):
    """Suppress's boxes and its cumulated counts to (batch, class, box) rows, and then zeros."""

    classes: int


@dataclass(frozen=True)
class ArgReduce(Primitive):
    """Of (outer, length, inner), the index along `length` of the first or last extreme. A NaN beats all."""

    largest: bool
    last: bool

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        (x,) = inputs
        found = (np.argmax if self.largest else np.argmin)(x[:, ::-1] if self.last else x, 1, keepdims=True)
        return [x.shape[1] - 1 - found if self.last else found]
