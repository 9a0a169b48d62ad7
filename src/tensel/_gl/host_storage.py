"""A buffer of the host's, which tensel reads and writes but never allocates or frees."""

from __future__ import annotations

from typing import Any

import moderngl

from tensel._base.errors import InputError
from tensel._gl import api
from tensel._gl.device import Device, is_released
from tensel._gl.scope import StateScope
from tensel._gl.storage import Storage


class HostStorage(Storage):
    """The host may resize or delete its buffer between any two calls, so call `follow` before each use."""

    def __init__(self, device: Device, buffer: Any) -> None:
        if not isinstance(buffer, moderngl.Buffer):
            raise InputError(
                f"Expected a moderngl.Buffer, got {type(buffer).__name__}. For an OpenGL buffer's name, pass "
                "ctx.external_buffer(name, size); for values on the host, use Tensor.from_numpy."
            )
        if buffer.ctx.mglo is not device.ctx.mglo:
            raise InputError("This buffer belongs to another OpenGL context. Pass the context that made it.")
        self.device, self.buffer, self.name = device, buffer, buffer.glo
        self.size = 0
        self._views = {}

    def follow(self) -> None:
        """Takes the size that the buffer has now."""
        if is_released(self.buffer) or not self.device.gl.IsBuffer(self.name):
            raise InputError(
                "The buffer that was given to Tensor.from_buffer is released. "
                "Keep it for as long as you use the tensor."
            )
        with StateScope(self.device) as scope:
            scope.bind_buffer(api.COPY_READ_BUFFER, self.name)
            size = self.device.gl.buffer_size(api.COPY_READ_BUFFER)
        if size != self.size:
            self._drop_views()  # a driver may keep the old size in them
            self.size = size

    def release(self) -> None:
        self._drop_views()
