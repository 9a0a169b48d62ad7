"""Figures about a device and a plan, for `tensel bench` and the benchmarks."""

from __future__ import annotations

import math
import statistics
import struct
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import moderngl

from tensel._compiler.lower import Work, lower
from tensel._gl import compute, feedback
from tensel._gl.device import Device
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope
from tensel._ir.primitives import Conv, MatMul
from tensel._ir.value import Shape
from tensel._runtime.tensor import Tensor, storage_of
from tensel._runtime.worker import Worker, gpu_backend_of

_PROBE_GROUPS = 4096
_PROBE_PRODUCTS = 384
_PROBE_SECONDS = 0.03
_COPY_BYTES = 1 << 27
_LEAST_ROUNDS = 5


@dataclass(frozen=True)
class PlanFacts:
    """They cover the work up to the first size that depends on data."""

    dispatches: int
    programs: int
    flops: int  # of the convolutions and matrix products as the model states them: two for a multiply-add
    traffic_bytes: int  # every operand of every dispatch, once
    arena_bytes: int
    peak_bytes: int
    memory_bytes: int


def plan_facts(worker: Worker, shapes: Sequence[Shape]) -> PlanFacts:
    backend = gpu_backend_of(worker)
    plan = backend.plans.first_part(shapes).plan
    flops = 0
    for step in lower(Work.of(backend.graph, shapes)).steps:
        if isinstance(step.primitive, Conv):
            flops += 2 * step.output.size * math.prod(step.inputs[1].shape[1:])
        elif isinstance(step.primitive, MatMul):
            flops += 2 * step.output.size * step.inputs[0].shape[2]
    # A layer that runs in chunks touches its input and output once, however many dispatches it takes.
    touched = {(d.layer, operand.value) for d in plan.dispatches for operand in d.operands}
    return PlanFacts(
        dispatches=len(plan.dispatches),
        programs=len({dispatch.source for dispatch in plan.dispatches}),
        flops=flops,
        traffic_bytes=sum(backend.plans.target.nbytes(value) for _, value in touched),
        arena_bytes=sum(plan.buffer_sizes),
        peak_bytes=plan.peak_bytes,
        memory_bytes=worker.memory_bytes,
    )


def seconds_of(ctx: moderngl.Context, work: Callable[[], object], repeats: int) -> list[float]:
    """The time of each call of `work`, until the GPU is done with it."""
    times = []
    for _ in range(repeats):
        ctx.finish()
        start = time.perf_counter()
        work()
        ctx.finish()
        times.append(time.perf_counter() - start)
    return times


def median_seconds(
    ctx: moderngl.Context, works: Sequence[Callable[[], object]], seconds: float
) -> list[float]:
    """Of each work, over about `seconds`. They run in turns, so that a change in load reaches them all."""
    for work in works:
        work()
    end, rounds = time.perf_counter() + seconds, list[list[float]]()
    while len(rounds) < _LEAST_ROUNDS or time.perf_counter() < end:
        rounds.append([seconds_of(ctx, work, 1)[0] for work in works])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@dataclass(frozen=True)
class BudgetFigures:
    """How well steps kept to a budget. The two about one step are shares of it."""

    steps_within: float  # the share of steps that took at most 1.25 times the budget
    median_step: float
    worst_step: float
    sum_over_whole: float  # what slicing costs

    @classmethod
    def of(cls, budget: float, inferences: Sequence[tuple[float, Sequence[float]]]) -> BudgetFigures:
        """Each of `inferences` is the time of a whole one, and the times of a sliced one's steps."""
        shares = [step / budget for _, steps in inferences for step in steps]
        return cls(
            statistics.fmean(share <= 1.25 for share in shares),
            statistics.median(shares),
            max(shares),
            statistics.median(sum(steps) / whole for whole, steps in inferences),
        )

    @property
    def meet_aims(self) -> bool:
        return self.steps_within >= 0.95 and self.median_step >= 0.7 and self.sum_over_whole <= 1.15


def flops_per_second(ctx: moderngl.Context) -> float:
    """The rate of a shader of nothing but multiply-adds."""
    device, threads = Device.of(ctx), 64 * _PROBE_GROUPS
    program = device.service(Programs).lasting("kernels/multiply_add_probe.comp")
    with Tensor(ctx, (threads,)) as results:
        storage, trips = storage_of(results), 1

        def run() -> None:
            words = struct.pack("if8x", trips, 1e-6)
            with StateScope(device) as scope:
                if device.has_compute:
                    scope.bind_storage(0, storage.name, 0, 4 * threads)
                    compute.dispatch(scope, program, words, (_PROBE_GROUPS, 1))
                else:
                    feedback.prepare(scope)
                    feedback.dispatch(scope, program, words, feedback.Capture(storage, 0, threads, 4))

        while True:
            trips *= 2
            seconds = min(seconds_of(ctx, run, 5))
            if seconds > _PROBE_SECONDS and trips >= 32:
                return 2 * _PROBE_PRODUCTS * trips * threads / seconds


def bytes_per_second(ctx: moderngl.Context) -> float:
    """The bytes read plus those written by a copy between two large buffers."""
    with Tensor(ctx, (_COPY_BYTES // 4,)) as source, Tensor(ctx, source.shape) as target:
        return (
            2 * _COPY_BYTES / min(seconds_of(ctx, lambda: ctx.copy_buffer(target.buffer, source.buffer), 6))
        )
