"""Reads GPU memory back, at once or behind a fence."""

from __future__ import annotations

import math
import weakref

import numpy as np

from tensel._base.errors import InputError
from tensel._gl.canvas import Canvas
from tensel._gl.device import Barrier, Device
from tensel._gl.storage import Storage
from tensel._gl.sync import Fence
from tensel._ir import dtypes

_IDLE_STAGING_BUFFERS = 16


def download(storage: Storage, shape: tuple[int, ...], dtype: np.dtype, out: np.ndarray | None) -> np.ndarray:
    stored = dtypes.storage_dtype(dtype)
    if out is None:
        out = np.empty(shape, dtype)
    elif not (
        isinstance(out, np.ndarray) and (out.shape, out.dtype) == (shape, dtype) and out.flags.writeable
    ):
        raise InputError(f"`out` must be a writable {dtype} array of shape {shape}.")
    if dtype == stored and out.flags.c_contiguous:
        storage.read_into(out)
    else:
        words = np.empty(shape, stored)
        storage.read_into(words)
        with np.errstate(over="ignore"):
            np.copyto(out, words, casting="unsafe")
    return out


class StagingPool:
    """Staging buffers that wait to be used again."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._idle: list[Storage] = []
        self._users = 0

    def take(self, size: int) -> Storage:
        if not self._idle:
            return Storage(self._device, size, is_read_by_host=True)
        fitting = [storage for storage in self._idle if storage.size >= size]
        storage = min(fitting, key=lambda s: s.size) if fitting else max(self._idle, key=lambda s: s.size)
        storage.reserve(size)
        self._idle.remove(storage)
        return storage

    def give_back(self, storage: Storage, fence: Fence | None = None) -> None:
        if fence is not None:
            fence.release()
        self._idle.append(storage)
        if len(self._idle) > _IDLE_STAGING_BUFFERS:
            self._idle.pop(0).release()

    def add_user(self) -> None:
        self._users += 1

    def remove_user(self) -> None:
        """The context's last worker or recorder takes the idle buffers with it."""
        self._users -= 1
        while self._idle and not self._users:
            self._idle.pop().release()


class Readback:
    """A read in flight, from `Tensor.read_async()`. One that is dropped unread costs nothing more."""

    def __init__(self, source: Storage | Canvas, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._device = device = source.device
        self._shape, self._dtype = shape, dtype
        self._values: np.ndarray | None = None
        size = 4 * math.prod(shape)
        pool = device.service(StagingPool)
        self._staging = staging = pool.take(size)
        if isinstance(source, Canvas):
            source.copy_to(staging)
        else:
            device.barrier(Barrier.TRANSFERS)
            staging.copy_from(source, size)
        self._fence = fence = device.fence()
        self._recycle = weakref.finalize(self, device.garbage.append, lambda: pool.give_back(staging, fence))

    @property
    def ready(self) -> bool:
        """Whether `result()` would return without waiting. Never blocks."""
        if self._values is not None:
            return True
        self._device.enter()
        return self._fence.poll()

    def result(self) -> np.ndarray:
        """The values as they were when the read began. Waits if they are not `ready`."""
        if self._values is None:
            self._device.enter()
            self._fence.wait()
            self._values = download(self._staging, self._shape, self._dtype, None)
            self._recycle()
            self._device.enter()
        return self._values
