"""Works out what a conversion sends to the GPU, and remembers it. Nothing here needs a context."""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tensel._base.errors import DeviceError, InputError
from tensel._gl.device import Limits
from tensel._gl.inspection import Surface
from tensel._textures import channels, uniforms
from tensel._textures.geometry import Size, readable_pixels
from tensel._textures.parts import place_drawn, place_part, whole_size
from tensel._textures.transform import TextureTransform

GROUP_WIDTH, GROUP_HEIGHT = 32, 4  # of to_tensor
_ALIGNMENT = 64  # in elements: a storage range may have to start on 256 bytes
_LONGEST_SIDE = 65535
_REMEMBERED = 64

Span = tuple[int, int]  # a range of the tensor's buffer: offset and size in bytes


class Path(IntEnum):
    """The ways through resample.glsl."""

    GENERAL = 0
    ONE_TAP = 1
    FOUR_TAPS = 2


class Slot(NamedTuple):
    """One picture of a tensor."""

    shape: tuple[int, ...]
    dtype: np.dtype
    batch: int

    @property
    def nbytes(self) -> int:
        return 4 * math.prod(self.shape)


def with_channel(
    transform: TextureTransform, channel: int | None, shape: tuple[int, ...], picture: Surface
) -> TextureTransform:
    """Without a `channel`, what is likely a mistake is left for the plan to refuse."""
    if len(shape) != 4:
        count, width, height = 1, 0, 0
    else:
        count, height, width = shape[1:] if transform.layout == "nchw" else (shape[3], *shape[1:3])
    if channel is None:
        other_count = width if transform.layout == "nchw" else height
        has_other_layout = other_count <= 4 and (width, height) != picture.size
        if count <= len(transform.swizzle) or has_other_layout:
            return transform
    return channels.from_channel(transform, channel or 0, count, picture.channels)


class Dispatch(NamedTuple):
    words: bytes
    span: Span
    rows: range


class Writes(NamedTuple):
    dispatches: list[Dispatch]  # one, unless the picture is larger than a storage block
    channels: int  # that each dispatch writes
    path: Path
    size: Size
    keeps: bool  # feedback writes whole rows, and these have channels that must stay as they are


class Draw(NamedTuple):
    words: bytes
    span: Span | None  # None where a buffer texture reaches all that is read
    channels: int
    path: Path
    viewport: tuple[int, int, int, int]


@lru_cache(_REMEMBERED)
def plan_writes(transform: TextureTransform, source: Surface, slot: Slot, limits: Limits) -> Writes:
    size, count, dispatches, keeps = _channel_writes(
        transform.with_region(None), _fades(transform), source, slot, limits
    )
    placement = place_part(transform, source.size, size)
    if _fades(transform):
        placement = placement._replace(content=(0, 0, *size))
    sampling = uniforms.picture_sampling(placement, transform.filter, readable_pixels(transform, source.size))
    whole = [Dispatch(sampling + words, span, rows) for words, span, rows in dispatches]
    path = Path.GENERAL if transform.filter == "warp" else _path(transform, slot.dtype, source.size, size)
    return Writes(whole, count, path, size, keeps)


def _fades(transform: TextureTransform) -> bool:
    """Whether the picture's edge is blended with the letterbox bars."""
    return transform.filter == "warp" and transform.fit == "letterbox" and transform.region is None


@lru_cache(_REMEMBERED)
def plan_draw(
    transform: TextureTransform, target: Surface, slot: Slot, limits: Limits, covers: bool = False
) -> Draw:
    size, count, words, span = _channel_reads(transform.with_region(None), target, slot, limits)
    placement, shown = place_drawn(transform, target.size, size)
    covers_picture = covers or (transform.region is None and transform.fit != "crop")
    sampling = uniforms.tensor_sampling(
        placement, transform.filter, None if covers_picture else shown.content
    )
    left, top, right, bottom = (0, 0, *target.size) if covers else shown.picture_pixels(target.size)
    viewport = left, target.size[1] - bottom, max(right - left, 0), max(bottom - top, 0)
    path = _path(transform, slot.dtype, target.size, size) if covers_picture else Path.GENERAL
    return Draw(sampling + words, span, count, path, viewport)


def _path(transform: TextureTransform, dtype: np.dtype, picture: Size, tensor: Size) -> Path:
    is_copy = picture == whole_size(transform, tensor) and transform.region is None
    if dtype.kind != "f" or transform.color_space != "stored" or (transform.filter == "area" and not is_copy):
        return Path.GENERAL
    return Path.ONE_TAP if is_copy or transform.filter == "nearest" else Path.FOUR_TAPS


class _Item(NamedTuple):
    """Where a slot lies in its tensor, in elements."""

    channels: int
    size: Size
    start: int
    channel_stride: int
    strides: Size

    @classmethod
    def of(cls, slot: Slot, layout: str) -> _Item:
        shape, _, batch = slot
        if len(shape) != 4 or not 0 < min(shape) <= max(shape) <= _LONGEST_SIDE:
            raise InputError(
                f"A picture needs a tensor of four axes ({', '.join(layout.upper())}), none empty or longer "
                f"than {_LONGEST_SIDE:,}; this one has shape {shape}."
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

    def locate(self, used: list[int], first_row: int, end_row: int) -> tuple[list[int], Span]:
        """Where each used channel of these rows starts in an aligned span around them, and that span."""
        starts = [self.start + c * self.channel_stride + first_row * self.strides[1] for c in used]
        first = min(starts) // _ALIGNMENT * _ALIGNMENT
        last = max(starts) + (end_row - first_row) * self.strides[1] - self.strides[0]
        return [start - first for start in starts], (4 * first, 4 * (last + 1 - first))

    def whole_rows(self, used: list[int]) -> tuple[list[int], Span]:
        """For feedback, the span is one channel's plane, or all of an item with its channels last."""
        first = used[0] * self.channel_stride if self.strides[0] == 1 else 0
        span = 4 * (self.start + first), 4 * self.size[1] * self.strides[1]
        return [channel * self.channel_stride - first for channel in used], span


# What does not depend on the region is remembered apart, since a tracker moves the region every frame.
@lru_cache(_REMEMBERED)
def _channel_writes(
    transform: TextureTransform, fades: bool, source: Surface, slot: Slot, limits: Limits
) -> tuple[Size, int, list[Dispatch], bool]:
    item = _Item.of(slot, transform.layout)
    width = item.size[0]
    used, routes = channels.into_tensor(transform, item.channels, source)
    dispatches = []
    is_captured = not limits.block_bytes
    for part, first_row, end_row in _parts(item, used, limits.block_bytes, slot):
        offsets, span = (
            item.whole_rows(used[part]) if is_captured else item.locate(used[part], first_row, end_row)
        )
        words = (
            uniforms.routing(routes[part])
            + uniforms.addressing(offsets, item.strides, source, slot.dtype)
            + uniforms.tensor_writing(
                source, slot.dtype, (0, first_row, width, end_row), transform.filter == "warp", fades
            )
        )
        dispatches.append(Dispatch(words, span, range(first_row, end_row)))
    return item.size, len(offsets), dispatches, is_captured and len(offsets) < item.strides[0]


def _parts(item: _Item, used: list[int], block_bytes: int, slot: Slot) -> Iterator[tuple[slice, int, int]]:
    """Channels and rows that fit one storage block: everything, or else bands of one channel."""
    height = item.size[1]
    if not block_bytes:  # feedback writes one stretch of memory at a time
        planes = [slice(i, i + 1) for i in range(len(used))] if item.strides[0] == 1 else [slice(None)]
        yield from ((part, 0, height) for part in planes)
        return
    _, (_, size) = item.locate(used, 0, height)
    if size <= block_bytes:
        yield slice(None), 0, height
        return
    rows = (block_bytes // 4 - _ALIGNMENT) // item.strides[1]
    if rows < 1:
        raise _too_large(slot, 4 * (item.strides[1] + _ALIGNMENT), block_bytes)
    for index in range(len(used)):
        for first_row in range(0, height, rows):
            yield slice(index, index + 1), first_row, min(first_row + rows, height)


@lru_cache(_REMEMBERED)
def _channel_reads(
    transform: TextureTransform, target: Surface, slot: Slot, limits: Limits
) -> tuple[Size, int, bytes, Span | None]:
    if len(slot.shape) == 3 and slot.shape[0] == 1:  # as depth models give their one channel
        slot, transform = slot._replace(shape=(1, *slot.shape)), transform.with_layout("nchw")
    item = _Item.of(slot, transform.layout)
    used, routes = channels.into_texture(transform, item.channels, target)
    offsets, (start, size) = item.locate(used, 0, item.size[1])
    fits_view = start + size <= 4 * limits.texture_buffer_texels
    if fits_view:
        offsets = [start // 4 + offset for offset in offsets]
    elif size > limits.block_bytes:
        raise _too_large(
            slot,
            size if limits.block_bytes else start + size,
            limits.block_bytes or 4 * limits.texture_buffer_texels,
        )
    words = uniforms.routing(routes) + uniforms.addressing(offsets, item.strides, target, slot.dtype)
    words += uniforms.picture_drawing(target)
    return item.size, len(used), words, None if fits_view else (start, size)


def _too_large(slot: Slot, needed: int, limit: int) -> DeviceError:
    return DeviceError(
        f"Converting a tensor of shape {slot.shape} needs {needed:,} bytes at once, and this "
        f"device allows {limit:,}. Use a smaller tensor."
    )
