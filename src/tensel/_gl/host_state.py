"""Saves and restores the host's GL state around compute dispatches."""

from tensel._gl import api


class ComputeState:
    """A `with` block that puts back the program and the first few storage blocks and buffer textures."""

    def __init__(self, gl: api.GL, storage: int, buffer_textures: int) -> None:
        self._gl = gl
        self._blocks = storage
        self._units = buffer_textures

    def __enter__(self) -> None:
        gl = self._gl
        self._program = gl.integer(api.CURRENT_PROGRAM)
        self._generic = gl.integer(api.SHADER_STORAGE_BUFFER_BINDING)
        self._ranges = []
        for index in range(self._blocks):
            name = gl.indexed(api.SHADER_STORAGE_BUFFER_BINDING, index)
            length = name and gl.indexed(api.SHADER_STORAGE_BUFFER_SIZE, index)
            self._ranges.append((name, length and gl.indexed(api.SHADER_STORAGE_BUFFER_START, index), length))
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
        for index, (name, start, length) in enumerate(self._ranges):
            # A whole-buffer binding reports size 0, which glBindBufferRange refuses.
            if length:
                gl.BindBufferRange(api.SHADER_STORAGE_BUFFER, index, name, start, length)
            else:
                gl.BindBufferBase(api.SHADER_STORAGE_BUFFER, index, name)
        gl.BindBuffer(api.SHADER_STORAGE_BUFFER, self._generic)
        if self._units:
            for unit, texture in enumerate(self._textures):
                gl.ActiveTexture(api.TEXTURE0 + unit)
                gl.BindTexture(api.TEXTURE_BUFFER, texture)
            gl.ActiveTexture(self._active)
        # A program that the host deleted while it was current is gone once another has been used.
        gl.UseProgram(self._program if self._program and gl.IsProgram(self._program) else 0)
