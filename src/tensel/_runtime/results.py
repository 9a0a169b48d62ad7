"""A worker's last finished result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensel._base.errors import InputError
from tensel._base.interrupts import Held, run_to_the_end
from tensel._gl.device import Barrier, Device
from tensel._gl.storage import Storage
from tensel._ir.value import Shape
from tensel._runtime.tensor import Tensor

# A finished output: its shape and type, and the buffer and offset where it lies.
Output = tuple[Shape, np.dtype, Storage, int]


class Results:
    """One tensor for each output. They keep their identity, and change together."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._tensors: list[Tensor] = []
        self._is_whole = False
        self.tag: Any = None
        self.published = 0  # rises with each result

    @property
    def memory_bytes(self) -> int:
        return sum(tensor._storage.size for tensor in self._tensors if tensor._finalizer.alive)

    def tensor(self, index: int) -> Tensor:
        if not self._is_whole:
            raise InputError(
                "This worker has no finished result yet. "
                "Wait until `step` returns True, or call `schedule` or `finish` first."
            )
        return self._tensors[index]

    def reserve(self, outputs: Sequence[Output]) -> None:
        """Makes the tensors ahead of their first use. A result that is already there stays."""
        if not self._is_whole:
            self._shape(outputs)
            return
        for tensor, (shape, *_) in zip(self._tensors, outputs, strict=True):
            tensor._make_room(shape)

    def publish(self, outputs: Sequence[Output], tag: Any) -> None:
        def replace() -> None:
            self._is_whole = False
            self._shape(outputs)
            # What a copy writes needs no barrier after it, so the host may draw with the result at once.
            self._device.barrier(Barrier.TRANSFERS)
            for tensor, (_, _, storage, offset) in zip(self._tensors, outputs, strict=True):
                tensor._storage.copy_from(storage, tensor._nbytes, 0, offset)
            self.published += 1
            self.tag, self._is_whole = tag, True

        with Held():
            run_to_the_end(replace)

    def _shape(self, outputs: Sequence[Output]) -> None:
        for index, (shape, dtype, _, _) in enumerate(outputs):
            if index < len(self._tensors) and self._tensors[index]._finalizer.alive:
                self._tensors[index]._become(shape, dtype)
            else:
                self._tensors[index : index + 1] = [Tensor(self._device.ctx, shape, dtype)]

    def release(self) -> None:
        self._is_whole = False
        while self._tensors:
            self._tensors.pop().release()
