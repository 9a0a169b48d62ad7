"""Runs kernels as compute shaders. This is the hot loop: all that can be worked out is, beforehand.

Only this module and feedback.py bind a kernel's operands or start one.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensel._gl import api
from tensel._gl.device import Barrier, Device
from tensel._gl.programs import Program
from tensel._gl.scope import StateScope
from tensel._gl.storage import Storage

# Operations in one GL dispatch, and between two flushes: some 50 ms on a weak GPU. Drivers reset after 2 s.
MAX_WORK = 2**31

Call = tuple[Callable[..., Any], tuple[Any, ...]]
_WORD = struct.Struct("I")


class Binding(NamedTuple):
    """A buffer of `element`s, at a texture unit or a storage block."""

    slot: int
    storage: Storage
    element: str
    is_texture: bool


class Launch:
    """A kernel that is ready to be queued, whole or a range of its groups at a time, after `previous`.

    `words` are its parameters, of which the first is the range's first group. `work` is that of one group.
    """

    def __init__(
        self,
        device: Device,
        program: Program,
        words: Sequence[int],
        bindings: Sequence[Binding],
        groups: int,
        work: float,
        needs_barrier: bool,
        previous: Launch | None,
    ) -> None:
        self._gl = gl = device.gl
        self.program, self.groups = program, groups
        self._blocks = {each.slot: each.storage for each in bindings if not each.is_texture}
        self._textures = {each.slot: each.storage.view(each.element) for each in bindings if each.is_texture}
        self._most_groups = max(1, min(device.limits.groups, int(MAX_WORK / max(work, 1))))

        self._shader: Any = program.shader
        # A driver may drop the unused end of the array, or all of it where the result is a constant.
        uniform: Any = self._shader.get("parameters", None)
        self._write = uniform.write if uniform else lambda words: device.gl.UseProgram(program.shader.glo)
        count = 4 * uniform.array_length if uniform else 0
        self._parameters = bytearray(struct.pack(f"{count}I", *words[:count]))

        unflushed = previous._unflushed_work if previous else 0
        flushes = unflushed > 0 and unflushed + work * groups > MAX_WORK
        self._unflushed_work: float = work * groups + (0 if flushes else unflushed)
        self._lead_in: list[Call] = [(gl.Flush, ())] * flushes
        self._lead_in += [(gl.MemoryBarrier, (Barrier.KERNELS,))] * needs_barrier
        self._all_binds = self._binds({}, {})
        self._new_binds = self._binds(previous._blocks, previous._textures) if previous else self._all_binds

        # The whole dispatch, when it comes straight after the previous one.
        self.calls: list[Call] = self._lead_in + self._new_binds
        if groups <= self._most_groups:
            self.calls += [(self._write, (self._parameters,)), self._call_for(0, groups)]
        else:
            self.calls.append((self._dispatch, (0, groups)))

    def _call_for(self, first: int, count: int) -> Call:
        """What starts these groups, once `first` is among the parameters."""
        return self._shader.run, (count,)

    def _binds(self, blocks: dict[int, Storage], textures: dict[int, int]) -> list[Call]:
        calls: list[Call] = [
            (storage.buffer.bind_to_storage_buffer, (slot,))
            for slot, storage in self._blocks.items()
            if blocks.get(slot) is not storage
        ]
        for slot, texture in self._textures.items():
            if textures.get(slot) != texture:
                calls.append((self._gl.ActiveTexture, (api.TEXTURE0 + slot,)))
                calls.append((self._gl.BindTexture, (api.TEXTURE_BUFFER, texture)))
        return calls

    def set_word(self, index: int, value: int) -> None:
        if 4 * index < len(self._parameters):
            _WORD.pack_into(self._parameters, 4 * index, value & 0xFFFFFFFF)

    def queue(self, first: int, count: int, is_resumed: bool) -> None:
        """Queues `count` groups from `first` on. `is_resumed` says that the bindings may be anyone's."""
        calls = self._all_binds if is_resumed else self._new_binds if first == 0 else []
        for function, arguments in self._lead_in + calls if first == 0 else calls:
            function(*arguments)
        self._dispatch(first, count)

    def _dispatch(self, first: int, count: int) -> None:
        rest, stop = self._parameters[4:], first + count
        for start in range(first, stop, self._most_groups):
            if start and self._unflushed_work > MAX_WORK:
                self._gl.Flush()
            self._write(_WORD.pack(start) + rest)
            function, arguments = self._call_for(start, min(self._most_groups, stop - start))
            function(*arguments)


def save_bindings(scope: StateScope, blocks: int, units: int) -> None:
    """Has `scope` put back all that launches change, given how many slots of each kind they use."""
    scope.save_program()
    if blocks:
        scope.save_ranges(api.SHADER_STORAGE_BUFFER, range(blocks))
    scope.save_textures(range(units), api.TEXTURE_BUFFER)


def dispatch(scope: StateScope, program: Program, words: bytes, groups: tuple[int, int]) -> None:
    """Runs a kernel on what `scope` has bound, for work that is not part of a plan."""
    scope.use_program(program, words)
    scope.device.gl.DispatchCompute(*groups, 1)
    program.has_run = True
