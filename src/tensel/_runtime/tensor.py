"""Tensors on the GPU."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Iterable
from typing import Any, Self

import moderngl
import numpy as np
import numpy.typing as npt

from tensel._base.errors import DeviceError, InputError
from tensel._base.interrupts import Held
from tensel._base.limits import MAX_RANK, MAX_TENSOR_ELEMENTS
from tensel._gl.device import Barrier, Device
from tensel._gl.host_storage import HostStorage
from tensel._gl.storage import Storage
from tensel._ir import dtypes
from tensel._runtime.readback import Readback, download

_DLPACK_CPU = (1, 0)
_NO_VIEW = "A tensor is in GPU memory, so an array of it is always a copy. Leave out copy=False."


class Tensor:
    """A zero-filled array in GPU memory: row-major, four bytes an element whatever its type."""

    def __init__(self, ctx: moderngl.Context, shape: Iterable[int], dtype: npt.DTypeLike = "float32") -> None:
        self._declare(ctx, shape, dtype)
        self._hold(Storage(self._device, self._nbytes))
        self._storage.fill()

    def _declare(self, ctx: moderngl.Context, shape: Iterable[int], dtype: npt.DTypeLike) -> None:
        self._device = Device.of(ctx)
        self._shape = checked_shape(shape)
        self._dtype = _checked_dtype(dtype)
        self._device.enter()

    def _hold(self, storage: Storage) -> None:
        self._storage = storage
        self._finalizer = weakref.finalize(self, self._device.garbage.append, storage.release)

    @classmethod
    def from_numpy(cls, ctx: moderngl.Context, array: npt.ArrayLike) -> Tensor:
        """A tensor with the shape, type and values of `array`."""
        values = as_array(array)
        stored = encode(values, _checked_dtype(values.dtype))
        tensor = cls(ctx, values.shape, values.dtype)
        tensor._storage.write(stored)
        return tensor

    @classmethod
    def from_buffer(
        cls,
        ctx: moderngl.Context,
        buffer: moderngl.Buffer,
        shape: Iterable[int],
        dtype: npt.DTypeLike = "float32",
    ) -> Tensor:
        """A tensor over the start of your own buffer, four bytes an element. It copies and frees nothing."""
        tensor = cls.__new__(cls)
        tensor._declare(ctx, shape, dtype)
        tensor._hold(HostStorage(tensor._device, buffer))
        size = tensor._use().size
        if tensor.dtype.itemsize == 8 and size == 2 * tensor._nbytes:
            raise InputError(
                f"The buffer has eight bytes for each element, and the GPU holds {tensor.dtype} in four. "
                f"Fill it with {dtypes.storage_dtype(tensor.dtype)} values, and give that as the dtype."
            )
        return tensor

    @property
    def ctx(self) -> moderngl.Context:
        return self._device.ctx

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def buffer(self) -> moderngl.Buffer:
        """The values, for your own shaders: float, int (also for bool) or uint."""
        self._check_alive()
        return self._storage.buffer

    def write(self, array: npt.ArrayLike) -> None:
        """Replaces the values with those of an array of the same shape."""
        storage = self._use()
        values = as_array(array)
        if values.shape != self._shape:
            raise InputError(
                f"The array has shape {values.shape} and the tensor {self._shape}. "
                "Reshape the array, or make a tensor of its shape."
            )
        stored = encode(values, self._dtype)
        self._device.barrier(Barrier.TRANSFERS)
        storage.write(stored)

    def numpy(self, out: np.ndarray | None = None) -> np.ndarray:
        """The values, in `out` if given. Waits for the GPU: in a frame loop use `read_async`."""
        storage = self._use()
        self._device.barrier(Barrier.TRANSFERS)
        return download(storage, self._shape, self._dtype, out)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise InputError(_NO_VIEW)
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        """Exports a copy on the host: no consumer of DLPack takes OpenGL's memory."""
        if options.pop("copy", None) is False:
            raise BufferError(_NO_VIEW)
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def read_async(self) -> Readback:
        """Starts reading the values as they are now, and returns at once."""
        return Readback(self._use(), self._shape, self._dtype)

    def release(self) -> None:
        """Frees the GPU memory, unless it came from `from_buffer`. Releasing twice is harmless."""
        if self._finalizer.detach():
            self._device.dispose(self._storage.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        state = "" if self._finalizer.alive else ", released"
        return f"Tensor(shape={self._shape}, dtype={self._dtype}{state})"

    @property
    def _nbytes(self) -> int:
        return 4 * math.prod(self._shape)

    def _check_alive(self) -> None:
        if not self._finalizer.alive:
            raise InputError("This tensor was released. Make a new one, or release it after its last use.")

    def _use(self, device: Device | None = None) -> Storage:
        """Its storage, after checking that it can be used now, and on `device`."""
        self._check_alive()
        if device is not None and device is not self._device:
            raise InputError(
                "This tensor belongs to another OpenGL context. Make it with the context that you use here."
            )
        self._device.enter()
        if isinstance(self._storage, HostStorage):
            self._storage.follow()
            if self._storage.size < self._nbytes:
                raise InputError(
                    f"A tensor of shape {self._shape} takes {self._nbytes:,} bytes, four for each element of "
                    f"any type, and its buffer has {self._storage.size:,}. Use a larger buffer, or a smaller "
                    "shape."
                )
        return self._storage

    def _make_room(self, shape: tuple[int, ...]) -> None:
        """Grows the buffer ahead of `_become`, and keeps the values."""
        size = 4 * math.prod(shape)
        if not self._finalizer.alive or size <= self._storage.size:
            return
        with Held(), Tensor(self.ctx, self._shape) as kept:
            self._device.barrier(Barrier.TRANSFERS)
            kept._storage.copy_from(self._storage, self._nbytes)
            self._storage.resize(size)
            self._storage.copy_from(kept._storage, self._nbytes)

    def _become(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        """Takes another shape and type, with undefined values. The buffer only ever grows."""
        self._storage.reserve(4 * math.prod(shape))
        self._shape, self._dtype = shape, dtype


def storage_of(tensor: Tensor) -> Storage:
    """For the rest of tensel. It checks that the tensor can be used now."""
    return tensor._use()


def resize(tensor: Tensor, shape: tuple[int, ...]) -> None:
    """For tensors that tensel owns. The values are undefined afterwards."""
    tensor._become(shape, tensor.dtype)


def checked_shape(shape: Any) -> tuple[int, ...]:
    try:
        sizes = tuple(operator.index(size) for size in shape)
    except TypeError:
        raise InputError(
            f"A shape is a tuple of whole numbers, such as (1, 3, 64, 64); got {shape!r}."
        ) from None
    if any(size < 0 for size in sizes):
        raise InputError(f"Shape {sizes} has a negative size. Give every size as a number from 0 up.")
    if len(sizes) > MAX_RANK:
        raise InputError(f"A tensor has at most {MAX_RANK} dimensions; got {len(sizes)}. Merge some of them.")
    if math.prod(sizes) > MAX_TENSOR_ELEMENTS:
        raise DeviceError(
            f"Shape {sizes} has {math.prod(sizes):,} elements, and a tensor holds at most "
            f"{MAX_TENSOR_ELEMENTS:,}. Use a smaller shape."
        )
    return sizes


def _checked_dtype(dtype: Any) -> np.dtype:
    try:
        checked = np.dtype(dtype).newbyteorder("=")
    except (TypeError, ValueError, SyntaxError):
        checked = None
    if checked is None or checked not in dtypes.SUPPORTED:
        raise InputError(f"A tensor cannot hold {dtype!r}. Use bool, an integer type, or float16, 32 or 64.")
    return checked


def as_array(array: Any) -> np.ndarray:
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise InputError(f"Expected an array of numbers: {error}") from None
    if values.dtype.kind not in "biuf":
        kind = values.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise InputError(f"Expected a NumPy array of numbers, got {kind}.")
    return values


def encode(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The 32-bit form of `values` as elements of `dtype`. Refuses what would lose its meaning."""
    if values.dtype.kind == "f" and dtype.kind != "f" and values.size:
        raise InputError(f"Got {values.dtype} values where {dtype} is needed. Round them and use astype().")
    if dtype.kind != "f" and values.size and (values.dtype != dtype or dtype.itemsize > 4):
        low, high = 0, 1
        if dtype.kind != "b":
            limits = np.iinfo(dtype if dtype.itemsize <= 4 else dtypes.storage_dtype(dtype))
            low, high = limits.min, limits.max
        for value in (int(values.min()), int(values.max())):
            if not low <= value <= high:
                raise InputError(
                    f"{value} does not fit: on the GPU, {dtype} holds {low} to {high}. "
                    "Clip or rescale the values."
                )
    with np.errstate(over="ignore"):
        return dtypes.to_storage(values.astype(dtype, copy=False))
