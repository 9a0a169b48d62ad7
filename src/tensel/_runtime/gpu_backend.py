"""Computes with shaders."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tensel._base.errors import TenselError
from tensel._base.profile import without_compute
from tensel._gl.device import Barrier, Device
from tensel._gl.scope import StateScope
from tensel._gl.stale_samplers import settle_for_kernels
from tensel._ir.graph import Graph
from tensel._ir.value import Shape
from tensel._kernels.dispatch import Target
from tensel._runtime.arena import Arena
from tensel._runtime.backend import Input, WarmUp
from tensel._runtime.budget.allowance import UNLEARNT, Allowance
from tensel._runtime.budget.pace import Profiler
from tensel._runtime.gpu_inference import Answers, GpuInference
from tensel._runtime.loaded_plan import LoadedPlan
from tensel._runtime.plan_cache import PlanCache
from tensel._runtime.results import Results
from tensel._runtime.trial import TrialAnswers, unknown_size_inputs

_WARM_UP_PIECE_SECONDS = 0.008
# Kernels choose their variant by whether a size is 0, 1, small, large or a multiple of four.
_TRIAL_COUNTS = (0, 1, 2, 3, 4, 5, 8, 17, 64, 67, 261)
_MOST_TRIAL_BREAKS = 256
_FEWEST_GROUPS_TO_PROBE = 64
_USEFUL_TEXTURE_BUFFER = 1 << 22
_MOST_BUFFER_BYTES = (1 << 31) - 256


def target_for(device: Device) -> Target:
    limits, profile = device.limits, device.profile
    if not device.has_compute:
        buffer_bytes = min(4 * limits.texture_buffer_texels, _MOST_BUFFER_BYTES)
        return Target(without_compute(profile), buffer_bytes, glsl_version=device.glsl_version)
    buffer_bytes = min(limits.block_bytes, _MOST_BUFFER_BYTES)
    if profile.texture_reads and limits.texture_buffer_texels >= _USEFUL_TEXTURE_BUFFER:
        return Target(profile, min(buffer_bytes, 4 * limits.texture_buffer_texels))
    return Target(replace(profile, texture_reads=False), buffer_bytes)


@dataclass(frozen=True)
class _Trial:
    """How a trial inference ended: in which part, and whether before the model's end."""

    answers: TrialAnswers
    part: LoadedPlan
    error: TenselError | None = None


class GpuBackend:
    def __init__(self, device: Device, graph: Graph, target: Target, results: Results) -> None:
        self.device, self.graph, self.results = device, graph, results
        device.service(settle_for_kernels)
        self.arena = Arena(device)
        self.plans = PlanCache(device, graph, target, self.arena)
        self.lanes = device.service(Allowance).timer.lanes
        self._runs = 0
        self._arena_users = 0  # rises whenever an inference takes the arena over

    @property
    def memory_bytes(self) -> int:
        return self.arena.memory_bytes + sum(weight.storage.size for weight in self.plans.weights())

    def begin(self, inputs: Sequence[Input], tag: Any) -> GpuInference:
        return self._begin(inputs, tag, None)

    def _begin(self, inputs: Sequence[Input], tag: Any, answers: Answers | None) -> GpuInference:
        self._arena_users += 1
        inference = GpuInference(self, [source.shape for source in inputs], self._runs, tag, answers)
        inference.take(inputs)
        self._runs += answers is None
        return inference

    def warm_up(self, shapes: Sequence[Shape], values: Mapping[int, np.ndarray]) -> WarmUp:
        first = self.plans.prepare(shapes)
        self.arena.reserve(first.plan.buffer_sizes)
        if first.plan.graph_break is not None:
            self.arena.make_all_views()
        yield 0.05
        # The first trial compiles, and touches new memory. The others measure without either.
        trial = yield from self._trial(shapes, values, _TRIAL_COUNTS[0], 0.05, 0.65)
        trials, parts = [trial], [first, trial.part]
        self._measure_lanes(max(parts, key=lambda part: sum(cost.work * cost.groups for cost in part.costs)))
        for part in parts:
            for cost in part.costs:
                cost.forget()
        counts = _TRIAL_COUNTS[1:] if trial.answers.made_up else _TRIAL_COUNTS[1:2]
        for number, count in enumerate(counts):
            span = 0.3 / len(counts)
            trials.append((yield from self._trial(shapes, values, count, 0.7 + number * span, span)))
        self._warn_of_gaps(trials, values)
        ends = [trial.part.plan for trial in trials if trial.part.plan.graph_break is None]
        return [value.shape for value in ends[-1].outputs] if ends else None

    def _warn_of_gaps(self, trials: list[_Trial], values: Mapping[int, np.ndarray]) -> None:
        breaks = [graph_break for trial in trials for graph_break in trial.answers.computed]
        if unknown := unknown_size_inputs(self.graph, breaks, values):
            cause = (
                f"its sizes depend on the values of {', '.join(map(repr, unknown))}. Give `prepare` an array "
                "or a tensor with the real values in place of the shape, or call `set_input` first."
            )
        elif trials[0].error and not trials[0].answers.made_up:
            cause = f"it failed on the values that were given. {trials[0].error}"
        else:
            return
        warnings.warn(
            f"The model is not fully prepared, and will hitch: {cause}", RuntimeWarning, stacklevel=1
        )

    def _trial(
        self, shapes: Sequence[Shape], values: Mapping[int, np.ndarray], count: int, start: float, span: float
    ) -> Generator[float, None, _Trial]:
        """Runs as if each count in the data came out as `count`. Progress covers `span` from `start`."""
        seconds, allowance = _WARM_UP_PIECE_SECONDS, self.device.service(Allowance)
        while True:
            self._arena_users = turn = self._arena_users + 1
            answers = TrialAnswers(count)
            inference = GpuInference(self, shapes, self._runs, None, answers)
            inference.take_zeros(but=values)
            first = inference.part
            loading = 0.5 * (first.loaded_share < 1)
            try:
                while turn == self._arena_users:
                    is_done = allowance.within(seconds, inference.step, allowance)
                    self.device.finish()
                    allowance.learn(wait=True)
                    if is_done or answers.given > _MOST_TRIAL_BREAKS:
                        return _Trial(answers, inference.part)
                    yield start + span * (loading * first.loaded_share + (1 - loading) * inference.progress)
                # An inference came between two pieces. Longer ones get through if that keeps happening.
                if first.loaded_share == 1:
                    seconds *= 2
            except TenselError as error:
                if not answers.given:
                    raise
                # Made-up data may well ask for what the model cannot do.
                return _Trial(answers, first, error)
            finally:
                inference.cancel()

    def _measure_lanes(self, loaded: LoadedPlan) -> None:
        """Doubles a range of the longest-running groups until it takes longer: then the GPU is full."""
        wide = [index for index, cost in enumerate(loaded.costs) if cost.groups >= _FEWEST_GROUPS_TO_PROBE]
        if self.device.profile.is_synchronous or not wide:
            return
        command = loaded.commands[max(wide, key=lambda index: loaded.costs[index].work)]
        groups, quickest = 4, math.inf
        while groups <= command.groups:
            with StateScope(self.device) as scope:
                loaded.save_bindings(scope)
                queue = partial(command.queue, 0, groups, is_resumed=True)
                seconds = min(self._time(queue) for _ in range(3))
            quickest = min(quickest, seconds)
            if not seconds < 1.5 * quickest:
                return
            self.lanes, groups = groups, 2 * groups

    def _time(self, queue: Callable[[], None]) -> float:
        """Waits for all queued work, then times the work of `queue` alone."""
        allowance = self.device.service(Allowance)
        self.device.barrier(Barrier.KERNELS)
        self.device.finish()
        allowance.learn(wait=True)
        allowance.timer.start()
        try:
            queue()
            allowance.timer.mark(UNLEARNT)
        finally:
            allowance.timer.stop()
        self.device.finish()
        return sum(seconds for _, seconds in allowance.timer.finished(wait=True))

    def profile(self, inputs: Sequence[Input]) -> list[tuple[float, int]]:
        self._begin(inputs, None, lambda cut, answer: answer).finish()  # compiling is no layer's time
        profiler = Profiler(self._time)
        self.begin(inputs, None).advance(profiler)
        return [(profiler.seconds[i], profiler.dispatches[i]) for i in range(len(self.graph.nodes))]

    def release(self) -> None:
        self.plans.release()
        self.arena.release()
