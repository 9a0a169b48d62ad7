"""One network on one device: its workers, and the check of their results."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import moderngl
import numpy as np

import tensel as ts
from tensel._runtime.worker import gpu_backend_of
from tensel._tools.comparison import TOLERANCES, worst_difference
from tensel._tools.suite.networks import Network
from tensel._tools.suite.oracle import expected_of

Figures = dict[str, Any]  # what JSON can hold


class Case:
    def __init__(self, ctx: moderngl.Context, network: Network) -> None:
        self.ctx, self.network = ctx, network
        self.model, self.picture = network.model(), network.picture()
        array = as_input(self.picture)
        self.expected = expected_of(self.model, {self.model.inputs[0].name: array})
        self.input = ts.Tensor.from_numpy(ctx, array)

    @cached_property
    def worker(self) -> ts.Worker:
        """With the default kernels, in float32."""
        return self.new_worker()

    def new_worker(
        self,
        precision: Literal["float32", "float16"] = "float32",
        choose: Callable[[str, Sequence[str]], str] | None = None,
    ) -> ts.Worker:
        """Prepared. `choose` takes the place of the user's saved tuning."""
        worker = ts.Worker(self.model, self.ctx, precision=precision)
        plans = gpu_backend_of(worker).plans
        plans.target = replace(plans.target, choose=choose)
        worker.prepare()
        return worker

    def inference(self, worker: ts.Worker) -> Callable[[], None]:
        return lambda: worker.schedule(self.input)

    def check(self, worker: ts.Worker, precision: str = "float32") -> Figures:
        """Of the last inference that `worker` finished."""
        results = [worker.peek_output(port.index).numpy() for port in self.model.outputs]
        expected, tolerance = self.expected, TOLERANCES[precision]
        outcome = worst_difference(self.model, results, expected.outputs, tolerance, expected.oracle)
        return verdict(outcome.error, tolerance, outcome.detail)


def verdict(error: float, tolerance: float, fault: str) -> Figures:
    """`fault` is empty for a right result."""
    return {"error": error if math.isfinite(error) else None, "tolerance": tolerance, "fault": fault or None}


def as_input(picture: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(picture.transpose(2, 0, 1)[None]) / np.float32(255)


def as_picture(output: np.ndarray) -> np.ndarray:
    return np.rint(255 * np.clip(output[0], 0, 1)).astype(np.uint8).transpose(1, 2, 0)
