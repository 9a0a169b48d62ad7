"""Saves and restores the host's GL state around compute dispatches."""

from tensel._gl import api

_STORAGE = (
    api.SHADER_STORAGE_BUFFER,
    api.SHADER_STORAGE_BUFFER_BINDING,
    api.SHADER_STORAGE_BUFFER_START,
    api.SHADER_STORAGE_BUFFER_SIZE,
)
_UNIFORM = (api.UNIFORM_BUFFER, api.UNIFORM_BUFFER_BINDING, api.UNIFORM_BUFFER_START, api.UNIFORM_BUFFER_SIZE)


class ComputeState:
    """A `with` block that puts back the program and the first few binding points of each kind."""

    def __init__(self, gl: api.GL, storage: int, buffer_textures: int = 0, uniform: int = 0) -> None:
        self._gl = gl
        self._blocks = [
            (names, count) for names, count in ((_STORAGE, storage), (_UNIFORM, uniform)) if count
        ]
        self._units = buffer_textures

    def __enter__(self) -> None:
        gl = self._gl
        self._program = gl.integer(api.CURRENT_PROGRAM)
        self._buffers = []
        for (target, binding, start, size), count in self._blocks:
            points = []
            for index in range(count):
                name = gl.indexed(binding, index)
                length = name and gl.indexed(size, index)
                points.append((name, length and gl.indexed(start, index), length))
            self._buffers.append((target, gl.integer(binding), points))
        self._textures = []
        if self._units:
            self._active = gl.integer(api.ACTIVE_TEXTURE)
            try:
                for unit in range(self._units):
                    gl.ActiveTexture(api.TEXTURE0 + unit)
                    self._textures.append(gl.integer(api.TEXTURE_BINDING_BUFFER))
            finally:
                gl.ActiveTexture(self._active)

    def __exit__(self, *exception: object) -> None:
        try:
            self._restore()
        except KeyboardInterrupt:
            self._restore()
            raise

    def _restore(self) -> None:
        gl = self._gl
        for target, generic, points in self._buffers:
            for index, (name, start, length) in enumerate(points):
                # A whole-buffer binding reports size 0, which glBindBufferRange refuses.
                if length:
                    gl.BindBufferRange(target, index, name, start, length)
                else:
                    gl.BindBufferBase(target, index, name)
            gl.BindBuffer(target, generic)
        if self._units:
            for unit, texture in enumerate(self._textures):
                gl.ActiveTexture(api.TEXTURE0 + unit)
                gl.BindTexture(api.TEXTURE_BUFFER, texture)
            gl.ActiveTexture(self._active)
        # A program that the host deleted while it was current is gone once another has been used.
        gl.UseProgram(self._program if self._program and gl.IsProgram(self._program) else 0)
