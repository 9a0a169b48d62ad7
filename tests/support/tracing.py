"""Listens to the GL calls that tensel makes."""

import struct
from collections import Counter
from dataclasses import dataclass
from functools import partial

import _moderngl
import moderngl

from tensel._gl import api
from tensel._gl.device import Device
from tensel._kernels.dispatch import Dispatch
from tensel._kernels.operands import ELEMENT_BYTES
from tensel._runtime.loaded_plan import LoadedPlan

_CREATES = ("GenTextures", "GenQueries", "GenFramebuffers", "GenSamplers", "GenVertexArrays")
_CREATES_AND_ALLOCATES = {*_CREATES, "buffer", "texture", "compute_shader", "program", "framebuffer"}


@dataclass
class Run:
    """A dispatch call. `operands` are (operand, the buffer bound for it, its offset in bytes)."""

    dispatch: Dispatch
    first: int
    groups: int
    operands: list


class Trace:
    """`calls` holds (name, arguments), and a dispatch as ("run", (Run,)). Start it before making a Worker.

    A function in `fakes` stands in for the call of its name.
    """

    def __init__(self, ctx, monkeypatch):
        self.calls, self.fakes, self._is_listening = [], {}, False
        monkeypatch.setattr(self, "_is_listening", True)
        self._buffers, self._unit, self._textures, self._views = {}, 0, {}, {}
        self._words, self._dispatches = (), {}
        self.device, self.patch = Device.of(ctx), monkeypatch
        self._gl = gl = self.device.gl
        for name in api._SIGNATURES:
            if not name.startswith(("GetInteger", "Is", "GetString", "GetSampler")):
                monkeypatch.setattr(gl, name, self._heard(name, getattr(gl, name)))
        for owner, names in (
            (moderngl.Context, ("buffer", "texture", "compute_shader", "program", "framebuffer", "finish")),
            (moderngl.Buffer, ("bind_to_storage_buffer", "orphan", "read")),
        ):
            for name in names:
                monkeypatch.setattr(owner, name, self._heard(name, getattr(owner, name)))
        self._follow_dispatches(monkeypatch)
        if not self.device.has_compute and self.device.profile.is_synchronous:
            # There, glFinish is llvmpipe's barrier, and waits no more than glMemoryBarrier does.
            monkeypatch.setattr(self.device, "barrier", lambda before: gl.Finish.__wrapped__())

    def _heard(self, name, function):
        def call(*arguments, **keywords):
            if not self._is_listening:  # the context's services keep the functions that they were made with
                return function(*arguments, **keywords)
            noted = arguments
            if name == "bind_to_storage_buffer":
                self._buffers[arguments[1]] = arguments[0].glo
            elif name in ("BindBufferBase", "BindBufferRange") and arguments[0] == api.SHADER_STORAGE_BUFFER:
                self._buffers[arguments[1]] = arguments[2]
            elif name == "BindBufferRange" and arguments[0] == api.FEEDBACK_BUFFER:
                self._buffers[0] = arguments[2]
            elif name == "ActiveTexture":
                self._unit = arguments[0] - api.TEXTURE0
            elif name == "BindTexture" and arguments[0] == api.TEXTURE_BUFFER:
                self._textures[self._unit] = arguments[1]
            elif name == "TexBuffer":
                self._views[self._gl.integer(api.TEXTURE_BINDING_BUFFER)] = arguments[2]
            elif name.endswith("BufferSubData"):
                targets = arguments[: 2 if name.startswith("Copy") else 1]
                noted = (*map(self._gl.integer, targets), *arguments[len(targets) :])
            self.calls.append((name, noted))
            return self.fakes.get(name, function)(*arguments, **keywords)

        call.__wrapped__ = function
        return call

    def _follow_dispatches(self, monkeypatch):
        create, write, run = LoadedPlan._load_dispatch, _moderngl.Uniform.write, moderngl.ComputeShader.run
        draw, self._program = self._gl.DrawArrays, None

        def created(loaded, dispatch, *arguments):
            create(loaded, dispatch, *arguments)
            command = loaded.commands[-1]
            key = command.program.shader.glo, bytes(command._parameters[4:])
            blocks = {slot: storage.name for slot, storage in command._blocks.items()}
            if dispatch.captured_bytes:
                blocks = {0: command.capture.storage.name}
            self._dispatches.setdefault(key, []).append((dispatch, blocks, command._textures))

        def written(uniform, data):
            self._words, self._program = bytes(data), uniform.program_obj
            write(uniform, data)

        def ran(shader, *groups):
            return follow(shader.glo, groups[0], partial(run, shader, *groups))

        def drawn(mode, first, count):
            if mode != api.POINTS or self._gl.integer(api.CURRENT_PROGRAM) != self._program:
                return draw(mode, first, count)
            return follow(self._program, count, partial(draw.__wrapped__, mode, first, count))

        def follow(program, count, call):
            if candidates := self._dispatches.get((program, self._words[4:])):
                bound = [
                    dispatch
                    for dispatch, blocks, textures in candidates
                    if blocks.items() <= self._buffers.items() and textures.items() <= self._textures.items()
                ]
                assert bound, "a dispatch ran with the wrong bindings"
                dispatch = bound[-1]
                words = struct.unpack(f"{len(self._words) // 4}I", self._words)
                operands = [
                    (
                        operand,
                        self._views.get(self._textures.get(operand.slot))
                        if operand.is_texture
                        else self._buffers.get(operand.slot),
                        words[operand.base] * ELEMENT_BYTES[operand.element],
                    )
                    for operand in dispatch.operands
                ]
                groups = -(-count // dispatch.group_size) if dispatch.captured_bytes else count
                record = Run(dispatch, words[0], groups, operands)
                self.calls.append(("run", (record,)))
                if "run" in self.fakes:
                    return self.fakes["run"](record)
            return call()

        monkeypatch.setattr(LoadedPlan, "_load_dispatch", created)
        monkeypatch.setattr(_moderngl.Uniform, "write", written)
        monkeypatch.setattr(moderngl.ComputeShader, "run", ran)
        drawn.__wrapped__ = draw.__wrapped__
        monkeypatch.setattr(self._gl, "DrawArrays", drawn)

    def runs(self):
        return [arguments[0] for name, arguments in self.calls if name == "run"]

    def created(self):
        return Counter(name for name, _ in self.calls if name in _CREATES_AND_ALLOCATES)

    def compiles(self):
        return sum(name in ("compute_shader", "program") for name, _ in self.calls)

    def allocations(self):
        return sum(name in ("orphan", "BufferData") for name, _ in self.calls)

    def waits(self):
        """The calls that may wait for the GPU, apart from reading a buffer."""
        return [
            name
            for name, arguments in self.calls
            if name in ("Finish", "finish", "read") or (name == "ClientWaitSync" and arguments[2])
        ]
