"""A plan with its programs, weights and bindings on a device."""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass

from tensel._compiler.plan import Plan
from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.host_state import ComputeState
from tensel._gl.programs import Program, Programs
from tensel._gl.storage import Storage
from tensel._ir.value import Value
from tensel._kernels.dispatch import ELEMENT_BYTES, Dispatch
from tensel._runtime.weights import Weight, Weights

_RGBA32UI = 0x8D70
_TEXEL_FORMATS = {"vec4": api.RGBA32F, "half4": api.RGBA16F, "ivec4": _RGBA32UI, "uvec4": _RGBA32UI}
SHADER_BARRIERS = api.SHADER_STORAGE_BARRIER | api.TEXTURE_FETCH_BARRIER


@dataclass(eq=False)
class Command:
    """A dispatch that is ready to be queued."""

    dispatch: Dispatch
    program: Program
    write_parameters: Callable[[bytes], None]
    parameters: bytes  # without word 0, the first group
    blocks: list[tuple[int, Storage]]
    textures: list[tuple[int, int]]
    needs_barrier: bool


class LoadedPlan:
    """`arena` is the worker's list of buffers, which all its plans share and which only grows."""

    def __init__(self, device: Device, plan: Plan, arena: list[Storage]) -> None:
        self.device, self.plan, self._arena = device, plan, arena
        self.commands: list[Command] = []
        self.weights: dict[Value, Weight] = {}
        try:
            for index, size in enumerate(plan.buffer_sizes):
                if index == len(arena):
                    arena.append(Storage(device, size))
                arena[index].reserve(size)
            for value, array in plan.constants.items():
                self.weights[value] = device.service(Weights).acquire(array)
            for dispatch, needs_barrier in zip(plan.dispatches, plan.barriers, strict=True):
                self.commands.append(self._command(dispatch, needs_barrier))
        except BaseException:
            self.release()
            raise
        blocks = max((len(command.blocks) for command in self.commands), default=0)
        units = max((len(command.textures) for command in self.commands), default=0)
        self.host_state = ComputeState(device.gl, blocks, units)

    def locate(self, value: Value) -> tuple[Storage, int]:
        if value.const is not None:
            return self.weights[value].storage, 0
        place = self.plan.places[value]
        return self._arena[place.buffer], place.offset

    def _command(self, dispatch: Dispatch, needs_barrier: bool) -> Command:
        words = list(dispatch.words)
        blocks, textures = [], []
        for operand in dispatch.operands:
            storage, offset = self.locate(operand.value)
            words[operand.base] = offset // ELEMENT_BYTES[operand.element]
            if operand.is_texture:
                view = storage.view(_TEXEL_FORMATS.get(operand.element, api.R32UI))
                textures.append((api.TEXTURE0 + operand.slot, view))
            else:
                blocks.append((operand.slot, storage))
        program = self.device.service(Programs).acquire(dispatch.source, dispatch.kernel)
        uniform = program.shader["parameters"]
        # A driver may drop the unused end of the array.
        count = 4 * uniform.array_length  # type: ignore[union-attr]
        parameters = struct.pack(f"{count - 1}I", *words[1:count])
        return Command(dispatch, program, uniform.write, parameters, blocks, textures, needs_barrier)  # type: ignore[union-attr]

    def queue(self, command: Command, first: int, count: int) -> None:
        """Queues `count` groups from `first` on. Call it inside `with self.host_state`."""
        gl = self.device.gl
        if command.needs_barrier and first == 0:
            gl.MemoryBarrier(SHADER_BARRIERS)
        for slot, storage in command.blocks:
            storage.buffer.bind_to_storage_buffer(slot)
        for unit, texture in command.textures:
            gl.ActiveTexture(unit)
            gl.BindTexture(api.TEXTURE_BUFFER, texture)
        most = self.device.limits.groups
        for start in range(first, first + count, most):
            command.write_parameters(struct.pack("I", start) + command.parameters)
            command.program.shader.run(min(most, first + count - start))

    def release(self) -> None:
        while self.commands:
            self.device.service(Programs).release(self.commands.pop().program)
        while self.weights:
            self.device.service(Weights).release(self.weights.popitem()[1])
