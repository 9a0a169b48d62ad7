"""Times the variants of each kernel on the device."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tensel._base.interrupts import Interruptible
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._gl.device import Barrier, Device
from tensel._gl.scope import StateScope
from tensel._ir.graph import Graph
from tensel._ir.value import Shape
from tensel._kernels.dispatch import Target
from tensel._runtime.arena import Arena
from tensel._runtime.loaded_plan import LoadedPlan

_VARIANTS_TRIED = 6
_PASSES = 5
_NOISE = 0.97  # a variant must beat the default by more than this


class Tuner:
    """Each round runs the whole model with the next variant of every layer."""

    def __init__(self, device: Device, graph: Graph, target: Target, shapes: Sequence[Shape]) -> None:
        self._device, self._graph, self._shapes = device, graph, shapes
        self._target = replace(target, choose=self._choose)
        self._candidates: dict[str, Sequence[str]] = {}
        self._rounds_in: Counter[str] = Counter()
        self._chosen: dict[str, str] = {}
        self._seconds: defaultdict[str, dict[str, float]] = defaultdict(dict)

    def _choose(self, key: str, names: Sequence[str]) -> str:
        if key not in self._chosen:
            candidates = self._candidates.setdefault(key, names[:_VARIANTS_TRIED])
            # Going round again reaches the choices that exist only under one of these.
            self._chosen[key] = candidates[self._rounds_in[key] % len(candidates)]
            self._rounds_in[key] += 1
        # Layers of one shape differ in what is fused into them, so a variant may not fit them all.
        return self._chosen[key] if self._chosen[key] in names else names[0]

    def rounds(self) -> Iterator[float]:
        """Yields its progress, from 0 to 1."""
        while True:
            self._run_round()
            wanted = sum(map(len, self._candidates.values()))
            tried = sum(min(self._rounds_in[key], len(names)) for key, names in self._candidates.items())
            yield tried / wanted if wanted else 1
            if tried == wanted:
                return

    def _run_round(self) -> None:
        self._chosen.clear()
        arena = Arena(self._device)
        loaded = LoadedPlan(self._device, build_plan(Work.of(self._graph, self._shapes), self._target), arena)
        try:
            arena.reserve(loaded.plan.buffer_sizes)
            for storage in arena.buffers:
                storage.fill()
            while loaded.loaded_share < 1:
                loaded.load_next()
            passes = [self._time(loaded) for _ in range(_PASSES)]
        finally:
            loaded.release()
            arena.release()
        totals: defaultdict[str, float] = defaultdict(float)
        for dispatch, *times in zip(loaded.plan.dispatches, *passes, strict=True):
            for key in dispatch.choices:
                totals[key] += min(times)
        for key, total in totals.items():
            name = self._chosen[key]
            self._seconds[key][name] = min(total, self._seconds[key].get(name, total))

    def _time(self, loaded: LoadedPlan) -> list[float]:
        device, times = self._device, []
        with StateScope(device) as scope:
            loaded.save_bindings(scope)
            for command, dispatch in zip(loaded.commands, loaded.plan.dispatches, strict=True):
                with Interruptible():
                    device.finish()
                    start = time.perf_counter()
                    for _ in range(device.profile.tuning_repeats if dispatch.choices else 1):
                        device.barrier(Barrier.KERNELS)
                        command.queue(0, command.groups, True)
                    device.finish()
                    times.append(time.perf_counter() - start)
        return times

    def winners(self) -> dict[str, str]:
        winners = {}
        for key, seconds in self._seconds.items():
            default, best = self._candidates[key][0], min(seconds, key=seconds.__getitem__)
            winners[key] = best if seconds[best] < _NOISE * seconds[default] else default
        return winners
