"""Dispatches that are ready to be queued. This is the hot loop: all that can be worked out is, beforehand."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.programs import Program
from tensel._gl.storage import Storage
from tensel._kernels.dispatch import Dispatch
from tensel._runtime.costs import Cost

SHADER_BARRIERS = api.SHADER_STORAGE_BARRIER | api.TEXTURE_FETCH_BARRIER
# Operations in one GL dispatch, and between two flushes: some 50 ms on a weak GPU. Drivers reset after 2 s.
MAX_WORK = 2**31

Call = tuple[Callable[..., Any], tuple[Any, ...]]
_WORD = struct.Struct("I")


class Command:
    """`blocks` and `textures` are by slot. `previous` is the command that is queued before this one."""

    def __init__(
        self,
        device: Device,
        dispatch: Dispatch,
        program: Program,
        words: Sequence[int],
        blocks: dict[int, Storage],
        textures: dict[int, int],
        needs_barrier: bool,
        previous: Command | None,
    ) -> None:
        self._gl = gl = device.gl
        self.program, self.groups, self.layer = program, dispatch.groups, dispatch.layer
        self.cost = Cost(program, dispatch.work, dispatch.groups)
        self._blocks, self._textures = blocks, textures
        self._most_groups = max(1, min(device.limits.groups, int(MAX_WORK / max(dispatch.work, 1))))

        uniform: Any = program.shader["parameters"]
        self._write, self._run = uniform.write, program.shader.run
        count = 4 * uniform.array_length  # a driver may drop the unused end of the array
        self._parameters = bytearray(struct.pack(f"{count}I", *words[:count]))
        self.run_word = dispatch.run_word if (dispatch.run_word or count) < count else None

        work = dispatch.work * dispatch.groups
        unflushed = previous._unflushed_work if previous else 0
        flushes = unflushed > 0 and unflushed + work > MAX_WORK
        self._unflushed_work: float = work if flushes else unflushed + work
        self._lead_in: list[Call] = [(gl.Flush, ())] * flushes
        self._lead_in += [(gl.MemoryBarrier, (SHADER_BARRIERS,))] * needs_barrier
        self._all_binds = self._binds({}, {})
        self._new_binds = self._binds(previous._blocks, previous._textures) if previous else self._all_binds

        # The whole dispatch, when it comes straight after the previous one.
        self.calls: list[Call] = self._lead_in + self._new_binds
        if self.groups <= self._most_groups:
            self.calls += [(self._write, (self._parameters,)), (self._run, (self.groups,))]
        else:
            self.calls.append((self._dispatch, (0, self.groups)))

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

    def set_run(self, run: int) -> None:
        assert self.run_word is not None
        _WORD.pack_into(self._parameters, 4 * self.run_word, run & 0xFFFFFFFF)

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
            self._run(min(self._most_groups, stop - start))


class Cursor:
    """How far a list of commands has been queued. Use it inside a block that saves the host's state."""

    def __init__(self, commands: Sequence[Command], costs: Sequence[Cost]) -> None:
        self.commands, self.costs = commands, costs
        self.index = 0
        self.group = 0
        self.is_resumed = True

    @property
    def is_done(self) -> bool:
        return self.index == len(self.commands)

    def queue_groups(self, count: int) -> None:
        command = self.commands[self.index]
        command.queue(self.group, count, self.is_resumed)
        command.program.has_run = True
        self.is_resumed = False
        self.group += count
        if self.group == command.groups:
            self.index, self.group = self.index + 1, 0

    def queue_until(self, stop: int) -> None:
        """Queues all that is left of the commands before number `stop`."""
        if self.index < stop and (self.is_resumed or self.group):
            self.queue_groups(self.commands[self.index].groups - self.group)
        for command in self.commands[self.index : stop]:
            for function, arguments in command.calls:
                function(*arguments)
            command.program.has_run = True
        self.index = max(self.index, stop)
