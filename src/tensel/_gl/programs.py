"""The one cache of programs in a context."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import moderngl

from tensel._base import glsl
from tensel._base.errors import DeviceError, ModelError
from tensel._base.interrupts import Held
from tensel._gl.device import Device
from tensel._gl.scope import StateScope

_CAPTURED = re.compile(r"^flat out \w+ (\w+);", re.MULTILINE)


def compile_program(ctx: moderngl.Context, source: str, vertex_source: str = "") -> Any:
    """`source` is a fragment shader if there is a `vertex_source`, and else a kernel.

    Without compute shaders, a kernel is a vertex shader whose outputs are captured, side by side.
    """
    with Held():  # moderngl's C code calls Python for each uniform, and crashes if that raises
        if vertex_source:
            return ctx.program(vertex_source, source)
        if ctx.version_code >= glsl.COMPUTE:
            return ctx.compute_shader(source)
        return ctx.program(source, varyings=tuple(_CAPTURED.findall(source)))


def _with_hidden_uniforms(kernel: str, has_compute: bool) -> str:
    """Adds a zero that no compiler can see to each index into the uniform array."""
    zero = "int(gl_WorkGroupID.z)" if has_compute else "gl_InstanceID"  # no kernel has either
    for name in re.findall(r"\buniform ivec4 (\w+)\[", kernel):
        kernel = re.sub(rf"(?<!uniform ivec4 )\b{name}\[", f"{name}[{zero} + ", kernel)
    return kernel


class Program:
    def __init__(self, source: str, shader: moderngl.ComputeShader | moderngl.Program) -> None:
        self.source, self.shader = source, shader
        self.users = 0
        words: Any = shader.get("words", None)
        self.words_location: int = -1 if words is None else words.location
        # Drivers put off much of the compile until the first dispatch or draw.
        self.has_run = False


class Programs:
    """Get it with `device.service(Programs)`. A program lives until its last user releases it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._by_source: dict[str, Program] = {}
        self._lasting: dict[tuple, Program] = {}

    def __iter__(self) -> Iterator[Program]:
        return iter(self._by_source.values())

    def acquire(self, source: str, label: str, vertex_source: str = "") -> Program:
        """The sources are those of `compile_program`."""
        device, key = self._device, vertex_source + source
        if key not in self._by_source:
            if device.profile.hides_uniforms and not vertex_source:
                source = _with_hidden_uniforms(source, device.has_compute)
            try:
                shader = compile_program(device.ctx, source, vertex_source)
            except moderngl.Error as error:
                if mistake := glsl.users_mistake(source, str(error)):
                    raise ModelError(mistake) from None
                raise DeviceError(
                    f"{device.renderer} could not compile tensel's {label} shader. Update the graphics "
                    f"driver; if that does not help, report this with the output of `tensel doctor`.\n{error}"
                ) from error
            self._assign_units(shader, glsl.sampler_units(key))
            self._by_source[key] = Program(key, device.own(shader))
        self._by_source[key].users += 1
        return self._by_source[key]

    def _assign_units(self, shader: Any, units: dict[str, int]) -> None:
        """With raw calls, since moderngl ignores a value for the sampler of a buffer."""
        if units:
            gl = self._device.gl
            with StateScope(self._device) as scope:
                scope.save_program()
                gl.UseProgram(shader.glo)
                for name in units.keys() & set(shader):
                    gl.Uniform1i(shader[name].location, units[name])

    def lasting(self, name: str, vertex: str = "textures/cover.vert", **defines: int) -> Program:
        """The program of shaders/`name`, with `vertex` if that is a fragment shader. It is never freed."""
        key = name, vertex, *defines.items()
        if key not in self._lasting:
            version = self._device.glsl_version
            vertex_source = glsl.assemble(vertex, version=version) if name.endswith(".frag") else ""
            source = glsl.assemble(name, defines, version=version)
            self._lasting[key] = self.acquire(source, name, vertex_source)
        return self._lasting[key]

    def release(self, program: Program) -> None:
        program.users -= 1
        if program.users == 0:
            del self._by_source[program.source]
            program.shader.release()
