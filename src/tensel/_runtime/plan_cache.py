"""The plans that a worker has made."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from tensel._base.errors import ModelError, UnsupportedError
from tensel._base.interrupts import Held
from tensel._compiler.lower import Work
from tensel._compiler.plan import Plan, build_plan
from tensel._gl.device import Device
from tensel._gl.programs import Program, Programs
from tensel._ir.graph import Graph
from tensel._ir.value import Shape
from tensel._kernels.dispatch import Target
from tensel._runtime import signature
from tensel._runtime.arena import Arena
from tensel._runtime.loaded_plan import LoadedPlan
from tensel._runtime.trial import is_made_up
from tensel._runtime.weights import Weight

MAX_SHAPES = 32
MAX_PARTS = 128
MAX_IDLE_PROGRAMS = 512


class PlanCache:
    """The latest plans for whole input shapes, and apart from them those for the parts after graph breaks.

    A plan that was prepared is never dropped, nor is a part that follows it whatever the data.
    The programs of a dropped plan stay, because the next shape or count mostly needs the same ones.
    """

    def __init__(self, device: Device, graph: Graph, target: Target, arena: Arena) -> None:
        self._device, self._graph, self._arena = device, graph, arena
        self.target = target
        self._by_shapes: OrderedDict[Hashable, LoadedPlan] = OrderedDict()
        self._parts: OrderedDict[Hashable, LoadedPlan] = OrderedDict()
        self._prepared: dict[Hashable, LoadedPlan] = {}  # by the keys of both
        self._spare_programs: OrderedDict[Program, None] = OrderedDict()

    def __iter__(self) -> Iterator[LoadedPlan]:
        yield from self._prepared.values()
        yield from self._by_shapes.values()
        yield from self._parts.values()

    def weights(self) -> set[Weight]:
        return {weight for loaded in self for weight in loaded.weights.values()}

    def first_part(self, shapes: Sequence[Shape]) -> LoadedPlan:
        key = tuple(shapes)
        if key in self._prepared:
            return self._prepared[key]
        if key not in self._by_shapes:
            plan = self._build(Work.of(self._graph, shapes), shapes)
            self._by_shapes[key] = LoadedPlan(self._device, plan, self._arena)
            if len(self._by_shapes) > MAX_SHAPES:
                self._drop(self._by_shapes.popitem(last=False)[1])
        self._by_shapes.move_to_end(key)
        return self._by_shapes[key]

    def prepare(self, shapes: Sequence[Shape]) -> LoadedPlan:
        """`first_part`, kept for good."""
        return self._keep(tuple(shapes), self.first_part(shapes), self._by_shapes)

    def _keep(self, key: Hashable, loaded: LoadedPlan, latest: dict[Hashable, LoadedPlan]) -> LoadedPlan:
        with Held():
            latest.pop(key, None)
            self._prepared[key] = loaded
        return loaded

    def has_part_after(self, before: LoadedPlan, answer: np.ndarray) -> bool:
        key = (before.serial, answer.tobytes())
        return key in self._parts or key in self._prepared

    def part_after(
        self, before: LoadedPlan, answer: np.ndarray, shapes: Sequence[Shape], depth: int, is_trial: bool
    ) -> LoadedPlan:
        """The part that follows `before`, which was part number `depth` of an inference on these shapes."""
        key = (before.serial, answer.tobytes())
        if key in self._prepared:
            return self._prepared[key]
        graph_break = before.plan.graph_break
        assert graph_break is not None
        if key not in self._parts:
            plan = self._build(graph_break.resume(answer), shapes)
            if len(self._parts) >= MAX_PARTS:
                # A loop that is longer than the cache keeps its first trips, or it would never find any.
                self._drop(self._parts.popitem(last=depth > MAX_PARTS // 2)[1])
            self._parts[key] = LoadedPlan(self._device, plan, self._arena, passing_constants=not is_trial)
        if is_trial and not is_made_up(graph_break, answer) and before in self._prepared.values():
            return self._keep(key, self._parts[key], self._parts)
        self._parts.move_to_end(key)
        return self._parts[key]

    def _build(self, work: Work, shapes: Sequence[Shape]) -> Plan:
        try:
            return build_plan(work, self.target)
        except ModelError as error:
            misfit = signature.misfit(self._graph.inputs, shapes, error)
            if misfit is None or isinstance(error, UnsupportedError):
                raise
            raise misfit from error

    def _drop(self, loaded: LoadedPlan) -> None:
        programs = self._device.service(Programs)
        for command in loaded.commands:
            if command.program not in self._spare_programs:
                self._spare_programs[programs.acquire(command.program.source, "kernel")] = None
            self._spare_programs.move_to_end(command.program)
        while len(self._spare_programs) > MAX_IDLE_PROGRAMS:
            programs.release(self._spare_programs.popitem(last=False)[0])
        loaded.release()

    def release(self) -> None:
        for plans in (self._prepared, self._by_shapes, self._parts):
            while plans:
                plans.popitem()[1].release()
        while self._spare_programs:
            self._device.service(Programs).release(self._spare_programs.popitem()[0])
