"""A plan with its programs, weights and bindings on a device."""

from __future__ import annotations

import itertools
from collections import deque

import numpy as np

from tensel._compiler.arena import ALIGNMENT
from tensel._compiler.plan import Plan
from tensel._gl import compute, feedback
from tensel._gl.device import Device
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope
from tensel._gl.storage import Storage, fetchable_size
from tensel._ir.value import Value
from tensel._kernels.dispatch import Dispatch
from tensel._kernels.operands import ELEMENT_BYTES
from tensel._runtime.arena import Arena, with_headroom
from tensel._runtime.budget.costs import Cost
from tensel._runtime.budget.cursor import Cursor
from tensel._runtime.weights import Weight, Weights

_DISPATCH_WORK = 50_000  # what a dispatch or copy counts for beside its operations
_MOST_PASSING_CONSTANT = 1 << 18
_MOST_PASSING_CONSTANTS = 1 << 22
_serials = itertools.count()


class LoadedPlan:
    """It loads one weight or program at each `load_next`, so that loading can be spread over frames.

    Constants after a graph break may depend on the answer. With `passing_constants`, small ones that are
    not on the GPU yet get no buffer of their own, and are uploaded each time that the plan is entered.
    """

    def __init__(self, device: Device, plan: Plan, arena: Arena, passing_constants: bool = False) -> None:
        self.device, self.plan, self._arena = device, plan, arena
        self.serial = next(_serials)
        self.commands: list[compute.Launch] = []
        self.weights: dict[Value, Weight] = {}
        self._unloaded = deque(plan.constants)
        self._to_load = len(plan.constants) + len(plan.dispatches)
        self._passing_limit = _MOST_PASSING_CONSTANTS if passing_constants else 0
        self._passing_offsets: dict[Value, int] = {}
        self._passing = bytearray()
        self._random: list[tuple[compute.Launch, int]] = []  # with the word that holds the run's number
        self.costs: list[Cost] = []
        self._layers = [dispatch.layer for dispatch in plan.dispatches]

        operands = [operand for dispatch in plan.dispatches for operand in dispatch.operands]
        self._blocks = max((o.slot + 1 for o in operands if not o.is_texture), default=0)
        self._units = max((o.slot + 1 for o in operands if o.is_texture), default=0)
        self.entry_cost, self.exit_cost = (
            Cost(Storage, sum(_DISPATCH_WORK + 8 * value.size for value in values))
            for values in (plan.inputs, plan.outputs)
        )
        works = (_DISPATCH_WORK + d.groups * d.work for d in plan.dispatches)
        self._work_before = list(itertools.accumulate(works, initial=0.0))

    @property
    def loaded_share(self) -> float:
        left = len(self._unloaded) + len(self.plan.dispatches) - len(self.commands)
        return 1 - left / self._to_load if left else 1

    def load_next(self) -> None:
        if self._unloaded:
            self._load_constant(self._unloaded[0])
            del self.plan.constants[self._unloaded.popleft()]  # packed weights are a second copy
        else:
            index = len(self.commands)
            self._load_dispatch(self.plan.dispatches[index], self.plan.barriers[index])

    def _load_constant(self, value: Value) -> None:
        if value in self.weights:
            return
        array, weights = self.plan.constants[value], self.device.service(Weights)
        room = min(_MOST_PASSING_CONSTANT, self._passing_limit - len(self._passing) - ALIGNMENT)
        if array.nbytes <= room and array not in weights:
            self._passing += bytes(-len(self._passing) % ALIGNMENT)
            self._passing_offsets[value] = len(self._passing)
            self._passing += array.tobytes()
        else:
            self.weights[value] = weights.acquire(array)

    def _load_dispatch(self, dispatch: Dispatch, needs_barrier: bool) -> None:
        words, bindings, capture = list(dispatch.words), [], None
        for operand in dispatch.operands:
            storage, offset = self.locate(operand.value)
            words[operand.base] = offset // ELEMENT_BYTES[operand.element]
            if dispatch.captured_bytes and operand.is_written:
                capture = feedback.Capture(storage, offset, dispatch.threads, dispatch.captured_bytes)
            else:
                bindings.append(compute.Binding(operand.slot, storage, operand.element, operand.is_texture))
        previous = self.commands[-1] if self.commands else None
        programs = self.device.service(Programs)
        program = programs.acquire(dispatch.source, dispatch.kernel)
        try:
            launch = self.device, program, words, bindings, dispatch.groups, dispatch.work
            command = (
                compute.Launch(*launch, needs_barrier, previous)
                if capture is None
                else feedback.FeedbackLaunch(*launch, previous, capture, dispatch.group_size)
            )
            if dispatch.run_word is not None:
                self._random.append((command, dispatch.run_word))
        except BaseException:
            programs.release(program)
            raise
        self.costs[len(self.commands) :] = [Cost(program, dispatch.work, dispatch.groups)]
        self.commands.append(command)
        dispatch.source = program.source  # one copy of the text for all cached plans

    def locate(self, value: Value) -> tuple[Storage, int]:
        if value.const is None:
            place = self.plan.places[value]
            return self._arena.buffers[place.buffer], place.offset
        if value in self.weights:
            return self.weights[value].storage, 0
        return self._arena.constants, self._passing_offsets[value]

    def start(self, run: int, lanes: int) -> Cursor:
        """Readies the loaded plan for inference number `run`."""
        if self._passing:
            self._arena.constants.reserve(fetchable_size(self.device, with_headroom(len(self._passing))))
            self._arena.constants.write(np.frombuffer(self._passing, np.uint8))
        for command, word in self._random:
            command.set_word(word, run)
        return Cursor(self.commands, self.costs, self._layers, lanes)

    def save_bindings(self, scope: StateScope) -> None:
        if self.device.has_compute:
            compute.save_bindings(scope, self._blocks, self._units)
        else:
            compute.save_bindings(scope, 0, self._units)
            feedback.prepare(scope)

    def share_before(self, cursor: Cursor) -> float:
        """How much of the plan's work has been queued. The copies at its end keep this below 1."""
        work = self._work_before[cursor.index]
        if cursor.group:
            work += cursor.group * self.plan.dispatches[cursor.index].work
        return work / (self._work_before[-1] + self.exit_cost.work)

    def release(self) -> None:
        self._random.clear()
        while self.commands:
            self.device.service(Programs).release(self.commands.pop().program)
        while self.weights:
            self.device.service(Weights).release(self.weights.popitem()[1])
