"""GPU buffers. Every operation here leaves the host's bindings as they were."""

from __future__ import annotations

import ctypes

import moderngl
import numpy as np

from tensel._base.errors import DeviceError
from tensel._base.interrupts import Held
from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.scope import StateScope

_LEAST_BYTES = 4  # GL has no empty buffers
_FILLED_AT_ONCE = 1 << 20
_FROM, _TO = api.COPY_READ_BUFFER, api.COPY_WRITE_BUFFER
# How a buffer texture reads each kind of element. Scalars are R32UI.
_TEXEL_FORMATS = {"vec4": api.RGBA32F, "half4": api.RGBA16F, "ivec4": api.RGBA32UI, "uvec4": api.RGBA32UI}


def fetchable_size(device: Device, size: int) -> int:
    """The size to give a buffer that shaders will fetch from: at least `size`.

    llvmpipe compiles a shader anew for each mix of two facts about its buffer textures: whether the size is a
    power of two, and whether its second byte is zero. So there, neither ever holds if the device has room.
    """
    padded = size if size & 0xFF00 else size + 256
    padded += 16 * (padded.bit_count() == 1)
    most = device.limits.block_bytes or 4 * device.limits.texture_buffer_texels
    return padded if device.profile.uneven_buffers and padded <= most else size


class Storage:
    """A buffer, and the buffer textures that read it. Offsets and sizes are bytes."""

    def __init__(self, device: Device, size: int, is_read_by_host: bool = False) -> None:
        self.device = device
        self.size = _LEAST_BYTES
        self._usage = api.STREAM_READ if is_read_by_host else api.DYNAMIC_COPY
        self._views: dict[int, int] = {}
        with StateScope(device) as scope:
            scope.save_buffer(api.ARRAY_BUFFER)  # moderngl works on this target
            self.buffer: moderngl.Buffer = device.own(device.ctx.buffer(reserve=_LEAST_BYTES, dynamic=True))
        self.name: int = self.buffer.glo
        try:
            self.resize(size)
        except BaseException:
            self.release()
            raise

    def resize(self, size: int) -> None:
        """Gives the same GL name new memory with undefined contents."""
        size, gl = max(size, _LEAST_BYTES), self.device.gl
        with StateScope(self.device) as scope:
            self.size = 0  # if this is cut short, the next `reserve` does it again
            scope.save_buffer(api.ARRAY_BUFFER)
            self.buffer.orphan(size)  # keeps moderngl's idea of the size right
            # moderngl's hint says that the host writes it, which may place it in the host's memory.
            scope.bind_buffer(_TO, self.name)
            gl.BufferData(_TO, size, None, self._usage)
            # Asking glGetError would swallow the host's own errors.
            allocated = gl.buffer_size(_TO)
            for texel_format, texture in self._views.items():
                self._attach(texture, texel_format)
            self.size = allocated
        if self.size != size:
            raise DeviceError(
                f"The GPU is out of memory: {size / 2**20:,.1f} MiB could not be allocated. "
                "Release workers and tensors that you no longer need, or use a smaller input."
            )

    def reserve(self, size: int) -> None:
        """Grows to at least `size`, losing the contents if it does."""
        if size > self.size:
            self.resize(size)

    def view(self, element: str = "uint") -> int:
        """The name of a buffer texture over all of this buffer, for a shader that reads such elements."""
        texel_format = _TEXEL_FORMATS.get(element, api.R32UI)
        if texel_format not in self._views:
            gl = self.device.gl
            with Held():
                texture = gl.generate(gl.GenTextures)
                self._attach(texture, texel_format)
                self._views[texel_format] = texture
        return self._views[texel_format]

    def make_all_views(self) -> None:
        for element in ("uint", *_TEXEL_FORMATS):
            self.view(element)

    def _attach(self, texture: int, texel_format: int) -> None:
        with StateScope(self.device) as scope:
            scope.read_buffer_texture(0, texture)
            self.device.gl.TexBuffer(api.TEXTURE_BUFFER, texel_format, self.name)

    def fill(self, word: int = 0) -> None:
        """Sets every four bytes to `word`."""
        if not self.device.has_compute:  # nor can it clear a buffer
            words = np.full(min(self.size, _FILLED_AT_ONCE) // 4, word, np.uint32)
            for start in range(0, self.size, _FILLED_AT_ONCE):
                self.write(words[: (self.size - start) // 4], start)
            return
        pattern = api.RED_INTEGER, api.UNSIGNED_INT, ctypes.byref(ctypes.c_uint(word))
        with StateScope(self.device) as scope:
            scope.bind_buffer(_TO, self.name)
            self.device.gl.ClearBufferSubData(_TO, api.R32UI, 0, self.size & ~3, *pattern)

    def write(self, array: np.ndarray, offset: int = 0) -> None:
        """Uploads a C-contiguous array."""
        if array.nbytes:
            with StateScope(self.device) as scope:
                scope.bind_buffer(_TO, self.name)
                self.device.gl.BufferSubData(_TO, offset, array.nbytes, array.ctypes.data)

    def read_into(self, array: np.ndarray, offset: int = 0) -> None:
        """Fills a C-contiguous array. Waits for queued work that writes this buffer."""
        if array.nbytes:
            with StateScope(self.device) as scope:
                scope.bind_buffer(_FROM, self.name)
                self.device.gl.GetBufferSubData(_FROM, offset, array.nbytes, array.ctypes.data)

    def copy_from(self, source: Storage, size: int, offset: int = 0, source_offset: int = 0) -> None:
        """Queues a copy on the GPU. What shaders wrote to either needs `Barrier.TRANSFERS` first."""
        if size:
            with StateScope(self.device) as scope:
                scope.bind_buffer(_FROM, source.name)
                scope.bind_buffer(_TO, self.name)
                self.device.gl.CopyBufferSubData(_FROM, _TO, source_offset, offset, size)

    def _drop_views(self) -> None:
        gl = self.device.gl
        while self._views:
            gl.delete(gl.DeleteTextures, self._views.popitem()[1])

    def release(self) -> None:
        self._drop_views()
        self.buffer.release()
