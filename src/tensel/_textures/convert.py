"""`to_tensor` and `to_texture`."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import moderngl
import numpy as np

from tensel._errors import DeviceError, InputError
from tensel._gl import api
from tensel._gl.scope import StateScope
from tensel._gl.storage import Storage
from tensel._gl.surfaces import Surface, Surfaces
from tensel._runtime.tensor import Tensor
from tensel._textures import channels, shaders, uniforms
from tensel._textures.geometry import Size, place
from tensel._textures.shaders import Path, Shaders
from tensel._textures.transform import TextureTransform

_DEFAULT = TextureTransform()
_ALIGNMENT = 64  # in elements: a storage range may have to start on 256 bytes
_REMEMBERED_CALLS = 64
# The host's shaders, or a worker's, may have written either side just before.
_BARRIERS_BEFORE = api.TEXTURE_FETCH_BARRIER | api.SHADER_STORAGE_BARRIER | api.FRAMEBUFFER_BARRIER


def to_tensor(
    source: moderngl.Texture | moderngl.Framebuffer,
    tensor: Tensor,
    transform: TextureTransform | None = None,
    *,
    batch: int = 0,
) -> None:
    """Fills item `batch` of a rank-4 tensor from a texture or framebuffer. Never waits for the GPU."""
    storage, transform, batch = _checked("to_tensor(source, tensor)", tensor, transform, batch)
    device = storage.device
    gl = device.gl
    with StateScope(device) as scope:
        surface = device.service(Surfaces).fetchable(scope, source)
        limit = device.limits.block_bytes // 4
        count, path, dispatches = _plan_writes(transform, surface, tensor.shape, tensor.dtype, batch, limit)
        scope.use_program(device.service(Shaders).to_tensor(count, surface.format.is_srgb, path))
        gl.MemoryBarrier(_BARRIERS_BEFORE)
        for words, (start, end), groups in dispatches:
            scope.bind_storage(0, storage.name, 4 * start, 4 * (end - start))
            gl.Uniform4iv(0, uniforms.TO_TENSOR_WORDS, words)
            gl.DispatchCompute(*groups, 1)
        gl.MemoryBarrier(api.ALL_BARRIERS)  # the host may use the tensor's buffer in any way


def to_texture(
    tensor: Tensor,
    target: moderngl.Texture | moderngl.Framebuffer,
    transform: TextureTransform | None = None,
    *,
    batch: int = 0,
) -> None:
    """Draws item `batch` of a tensor into a texture or framebuffer, undoing `to_tensor`. Never waits.

    Pixels that a region or crop leaves out keep their colour.
    """
    storage, transform, batch = _checked("to_texture(tensor, target)", tensor, transform, batch)
    device = storage.device
    gl, limits, surfaces = device.gl, device.limits, device.service(Surfaces)
    with StateScope(device) as scope:
        surface = surfaces.inspect(scope, target)
        draw = _plan_draw(transform, surface, tensor.shape, tensor.dtype, batch, limits.texture_buffer_texels)
        if draw.span is None:
            scope.fetch_from(0, api.TEXTURE_BUFFER, storage.view(api.R32UI))
        else:
            start, end = draw.span
            if 4 * (end - start) > limits.block_bytes:
                raise _too_large(tensor.shape, 4 * (end - start), limits.block_bytes)
            scope.bind_storage(0, storage.name, 4 * start, 4 * (end - start))
        surfaces.draw_into(scope, surface, draw.viewport)
        scope.use_program(device.service(Shaders).to_texture(draw.channels, draw.span is None, draw.path))
        gl.Uniform4iv(0, uniforms.TO_TEXTURE_WORDS, draw.words)
        gl.MemoryBarrier(_BARRIERS_BEFORE)
        gl.DrawArrays(api.TRIANGLES, 0, 3)
        gl.MemoryBarrier(api.SHADER_STORAGE_BARRIER)  # the next write to the tensor must follow these reads


class _Item(NamedTuple):
    """Where one picture of a batch lies in a tensor, in elements."""

    channels: int
    size: Size
    start: int
    channel_stride: int
    strides: Size

    @classmethod
    def of(cls, shape: tuple[int, ...], layout: str, batch: int) -> _Item:
        if len(shape) != 4 or 0 in shape:
            raise InputError(
                f"A picture needs a tensor of four axes ({', '.join(layout.upper())}), none of them empty; "
                f"this one has shape {shape}."
            )
        if not 0 <= batch < shape[0]:
            raise InputError(
                f"batch is {batch}, and a tensor of shape {shape} has items 0 to {shape[0] - 1}."
            )
        if layout == "nchw":
            _, count, height, width = shape
            return cls(count, (width, height), batch * count * height * width, height * width, (1, width))
        _, height, width, count = shape
        return cls(count, (width, height), batch * count * height * width, 1, (count, width * count))

    def locate(self, used: list[int], first_row: int, end_row: int) -> tuple[list[int], tuple[int, int]]:
        """Where each used channel of these rows starts, and an aligned range of elements around them all."""
        starts = [self.start + c * self.channel_stride + first_row * self.strides[1] for c in used]
        last = max(starts) + (end_row - first_row) * self.strides[1] - self.strides[0]
        return starts, (min(starts) // _ALIGNMENT * _ALIGNMENT, last + 1)


class _Dispatch(NamedTuple):
    words: bytes
    span: tuple[int, int]
    groups: tuple[int, int]


class _Draw(NamedTuple):
    words: bytes
    span: tuple[int, int] | None  # None where a buffer texture reaches all that is read
    channels: int
    path: Path
    viewport: tuple[int, int, int, int]


@lru_cache(_REMEMBERED_CALLS)
def _plan_writes(
    transform: TextureTransform,
    source: Surface,
    shape: tuple[int, ...],
    dtype: np.dtype,
    batch: int,
    limit: int,
) -> tuple[int, Path, list[_Dispatch]]:
    """The channels that a dispatch writes, its path, and the dispatches: one, if `limit` elements allow."""
    item = _Item.of(shape, transform.layout, batch)
    used, routes = channels.into_tensor(transform, item.channels, source)
    sampling = uniforms.picture_sampling(
        place(transform, source.size, item.size), transform.filter, source.size
    )
    dispatches = []
    for part, first_row, end_row in _parts(item, used, limit, shape):
        starts, span = item.locate(used[part], first_row, end_row)
        words = (
            sampling
            + uniforms.routing(routes[part])
            + uniforms.addressing([start - span[0] for start in starts], item.strides, source.size[1], dtype)
            + uniforms.tensor_writing(source, dtype, (0, first_row, item.size[0], end_row))
        )
        group_width, group_height = shaders.TO_TENSOR_GROUP
        groups = -(-item.size[0] // group_width), -(-(end_row - first_row) // group_height)
        dispatches.append(_Dispatch(words, span, groups))
    return len(starts), _path(transform, dtype, source.size == item.size), dispatches


def _parts(
    item: _Item, used: list[int], limit: int, shape: tuple[int, ...]
) -> Iterator[tuple[slice, int, int]]:
    """Channels and rows that fit one storage block: everything, or else bands of one channel."""
    height = item.size[1]
    _, (start, end) = item.locate(used, 0, height)
    if end - start <= limit:
        yield slice(None), 0, height
        return
    rows = (limit - _ALIGNMENT) // item.strides[1]
    if rows < 1:
        raise _too_large(shape, 4 * item.strides[1], 4 * limit)
    for index in range(len(used)):
        for first_row in range(0, height, rows):
            yield slice(index, index + 1), first_row, min(first_row + rows, height)


@lru_cache(_REMEMBERED_CALLS)
def _plan_draw(
    transform: TextureTransform,
    target: Surface,
    shape: tuple[int, ...],
    dtype: np.dtype,
    batch: int,
    texels: int,
) -> _Draw:
    item = _Item.of(shape, transform.layout, batch)
    used, routes = channels.into_texture(transform, item.channels, target)
    starts, span = item.locate(used, 0, item.size[1])
    fits_view = span[1] <= texels
    offsets = starts if fits_view else [start - span[0] for start in starts]
    placement = place(transform, target.size, item.size)
    covers_picture = transform.region is None and transform.fit != "crop"
    words = (
        uniforms.tensor_sampling(placement, transform.filter, covers_picture)
        + uniforms.routing(routes)
        + uniforms.addressing(offsets, item.strides, target.size[1], dtype)
    )
    left, top, right, bottom = placement.picture_pixels(target.size)
    viewport = left, target.size[1] - bottom, max(right - left, 0), max(bottom - top, 0)
    path = _path(transform, dtype, target.size == item.size) if covers_picture else Path.GENERAL
    return _Draw(words, None if fits_view else span, len(used), path, viewport)


def _path(transform: TextureTransform, dtype: np.dtype, is_same_size: bool) -> Path:
    is_copy = is_same_size and transform.region is None
    if dtype.kind != "f" or transform.color_space != "stored" or (transform.filter == "area" and not is_copy):
        return Path.GENERAL
    return Path.ONE_TAP if is_copy or transform.filter == "nearest" else Path.FOUR_TAPS


def _checked(call: str, tensor: Any, transform: Any, batch: Any) -> tuple[Storage, TextureTransform, int]:
    if not isinstance(tensor, Tensor):
        raise InputError(
            f"`tensor` must be a tensel.Tensor, got {type(tensor).__name__}. The call is {call}."
        )
    if transform is not None and not isinstance(transform, TextureTransform):
        raise InputError(
            f"`transform` must be a tensel.TextureTransform or None, got {type(transform).__name__}."
        )
    try:
        index = operator.index(batch)
    except TypeError:
        raise InputError(f"`batch` must be a whole number, got {batch!r}.") from None
    return tensor._use(), transform or _DEFAULT, index


def _too_large(shape: tuple[int, ...], needed: int, limit: int) -> DeviceError:
    return DeviceError(
        f"Converting a tensor of shape {shape} needs {needed:,} bytes in one storage block, and this device "
        f"allows {limit:,}. Use a smaller tensor."
    )
