"""Whole inferences: with the default kernels, in half precision, and tuned."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict

import tensel as ts
from tensel._gl.device import Device
from tensel._runtime.tuning import Tuner
from tensel._runtime.worker import gpu_backend_of
from tensel._tools.bench_report import median_seconds, plan_facts
from tensel._tools.suite.case import Case, Figures

_SLOWEST_LAYERS = 5
_LEAST_TUNING_ROUNDS = 2  # the first times the defaults


def default(case: Case, seconds: float, limits: Figures) -> Figures:
    started = time.perf_counter()
    worker = case.worker
    prepare_seconds = time.perf_counter() - started
    (median,) = median_seconds(case.ctx, [case.inference(worker)], seconds)
    check, facts = case.check(worker), plan_facts(worker, [case.input.shape])
    layers = sorted(worker.profile(case.input), key=lambda layer: -layer.milliseconds)
    return {
        **check,
        "milliseconds": 1000 * median,
        "share_of_multiply_add_rate": facts.flops / median / limits["flops_per_second"],
        "share_of_bandwidth": facts.traffic_bytes / median / limits["bytes_per_second"],
        "prepare_seconds": prepare_seconds,
        **asdict(facts),
        "slowest_layers": [asdict(layer) for layer in layers[:_SLOWEST_LAYERS]],
    }


def half(case: Case, seconds: float) -> Figures:
    with case.new_worker("float16") as worker:
        times = _against_default(case, worker, seconds)
        memory = worker.memory_bytes / case.worker.memory_bytes
        return {**case.check(worker, "float16"), **times, "memory_over_default": memory}


def tuned(case: Case, seconds: float, tuning_seconds: float) -> Figures:
    """It stops before a round that would overrun `tuning_seconds`. The winners are not saved."""
    backend = gpu_backend_of(case.worker)
    tuner = Tuner(Device.of(case.ctx), backend.graph, backend.plans.target, [case.input.shape])
    last = time.perf_counter()
    end, tried = last + tuning_seconds, 0.0
    for rounds, progress in enumerate(tuner.rounds(), 1):
        tried, before, last = progress, last, time.perf_counter()
        if rounds >= _LEAST_TUNING_ROUNDS and last + (last - before) > end:
            break
    winners, changes = tuner.winners(), {}

    def choose(key: str, names: Sequence[str]) -> str:
        if winners.get(key) not in names[1:]:
            return names[0]
        changes[key] = {"default": names[0], "tuned": winners[key]}
        return winners[key]

    with case.new_worker(choose=choose) as worker:
        times = _against_default(case, worker, seconds)
        return {**case.check(worker), **times, "share_of_variants_tried": tried, "changes": changes}


def _against_default(case: Case, worker: ts.Worker, seconds: float) -> Figures:
    usual, other = median_seconds(case.ctx, [case.inference(case.worker), case.inference(worker)], seconds)
    return {"milliseconds": 1000 * other, "time_over_default": other / usual}
