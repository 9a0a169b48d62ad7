"""`to_tensor` and `to_texture`. Each is a `bind_` function, whose bands a task may spread over frames."""

from __future__ import annotations

import operator
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tensel._base.errors import InputError
from tensel._gl import api, compute, feedback
from tensel._gl.device import Barrier, Device
from tensel._gl.inspection import Surface
from tensel._gl.programs import Program, Programs
from tensel._gl.scope import StateScope
from tensel._gl.stale_samplers import settle_for_draw
from tensel._gl.storage import fetchable_size
from tensel._gl.surfaces import Holder, Surfaces
from tensel._runtime.budget.allowance import Bands
from tensel._runtime.tensor import Tensor, storage_of
from tensel._textures.plans import GROUP_HEIGHT, GROUP_WIDTH, Path, Slot, plan_draw, plan_writes, with_channel
from tensel._textures.transform import TextureTransform

_DEFAULT = TextureTransform()
# The host's shaders, or a worker's, may have written either side just before.
_BARRIERS_BEFORE = Barrier.KERNELS | Barrier.DRAWS
_DRAWN_ROWS = 8  # in one band
_PIXEL_WORK = {Path.ONE_TAP: 100, Path.FOUR_TAPS: 200, Path.GENERAL: 400}
_LAST_WORD = struct.Struct("iii4x")


def to_tensor(
    source: Holder,
    tensor: Tensor,
    transform: TextureTransform | None = None,
    *,
    batch: int = 0,
    channel: int | None = None,
    layer: int | None = None,
) -> None:
    """Fills item `batch` of a rank-4 tensor from a texture or framebuffer. Never waits for the GPU.

    `channel` is the first tensor channel to fill, by default 0. `layer` is one layer of an array texture;
    without it, all layers fill the items from `batch` on.
    """
    device, transform = _checked("to_tensor(source, tensor)", tensor, transform)
    with StateScope(device) as scope:
        for surface, way, item in _pictures(scope, source, tensor, transform, batch, channel, layer):
            bands = _bind_writes(scope, surface, tensor, way, item)
            bands.queue(0, bands.total)


def to_texture(
    tensor: Tensor,
    target: Holder,
    transform: TextureTransform | None = None,
    *,
    batch: int = 0,
    channel: int | None = None,
    layer: int | None = None,
) -> None:
    """Draws item `batch` of a tensor into a texture or framebuffer, undoing `to_tensor`. Never waits.

    `channel` and `layer` are as there. Pixels that a region or crop leaves out keep their colour.
    """
    device, transform = _checked("to_texture(tensor, target)", tensor, transform)
    with StateScope(device) as scope:
        for surface, way, item in _pictures(scope, target, tensor, transform, batch, channel, layer):
            bands = _bind_draw(scope, tensor, surface, way, item)
            bands.queue(0, bands.total)


def _pictures(
    scope: StateScope,
    holder: Holder,
    tensor: Tensor,
    transform: TextureTransform,
    batch: Any,
    channel: Any,
    layer: Any,
) -> list[tuple[Surface, TextureTransform, int]]:
    """Each layer that a call converts, with its transform and its item of the tensor."""
    first = _whole("batch", batch)
    surface = scope.device.service(Surfaces).inspect_layers(scope, holder)
    if layer is not None:
        surface = surface.layer(_whole("layer", layer))
    count = len(surface.layers)
    if count > 1 and tensor.shape and first + count > tensor.shape[0]:
        raise InputError(
            f"The array texture has {count} layers, which need items {first} to {first + count - 1}, and the "
            f"tensor has shape {tensor.shape}. Use a larger batch, or choose one `layer`."
        )
    channel = None if channel is None else _whole("channel", channel)
    transform = with_channel(transform, channel, tensor.shape, surface)
    return [(surface.layer(n), transform, first + n) for n in range(count)]


def bind_to_tensor(
    scope: StateScope,
    source: Holder,
    tensor: Tensor,
    transform: TextureTransform,
    batch: int = 0,
    is_finite: bool = False,
) -> Bands:
    """With `is_finite`, a value that is NaN or infinite is read as black."""
    surface = scope.device.service(Surfaces).inspect(scope, source)
    return _bind_writes(scope, surface, tensor, transform, batch, is_finite)


def _bind_writes(
    scope: StateScope,
    source: Surface,
    tensor: Tensor,
    transform: TextureTransform,
    batch: int,
    is_finite: bool = False,
) -> Bands:
    device, storage = scope.device, storage_of(tensor)
    is_layered = source.target == api.TEXTURE_2D_ARRAY and source.corner is None
    texture = source if is_layered else device.service(Surfaces).as_texture(source)
    scope.read_texture(0, texture.name, target=texture.target)
    plan = plan_writes(transform, source, Slot(tensor.shape, tensor.dtype, batch), device.limits)
    programs = device.service(ConversionPrograms)
    program = programs.to_tensor(plan.channels, source.format.is_srgb, plan.keeps, is_layered)[plan.path]
    width, height = plan.size
    columns = -(-width // GROUP_WIDTH)
    if not device.has_compute:
        feedback.prepare(scope)

    def queue(first: int, count: int) -> None:
        device.barrier(_BARRIERS_BEFORE)
        for words, span, rows in plan.dispatches:
            start, stop = (
                max(first * GROUP_HEIGHT, rows.start),
                min((first + count) * GROUP_HEIGHT, rows.stop),
            )
            if start >= stop:
                continue
            words += _LAST_WORD.pack(start - rows.start, is_finite, texture.layers[0])
            if device.has_compute:
                scope.bind_storage(0, storage.name, *span)
                compute.dispatch(scope, program, words, (columns, -((start - stop) // GROUP_HEIGHT)))
            else:
                row_bytes = span[1] // height
                band = feedback.Capture(
                    storage, span[0] + start * row_bytes, (stop - start) * row_bytes // 4, 4
                )
                if plan.keeps:
                    _bind_copy(scope, band, span[1])
                feedback.dispatch(scope, program, words, band)
        device.barrier(Barrier.ANYTHING)  # the host may use the tensor's buffer in any way

    work = width * GROUP_HEIGHT * _PIXEL_WORK[plan.path]
    return Bands(program, -(-height // GROUP_HEIGHT), work, queue)


def _bind_copy(scope: StateScope, band: feedback.Capture, most_bytes: int) -> None:
    """Lets a kernel read the elements that it is about to replace."""
    copy = scope.device.service(feedback.scratch)
    copy.reserve(fetchable_size(scope.device, most_bytes))
    copy.copy_from(band.storage, 4 * band.threads, 0, band.offset)
    scope.read_buffer_texture(1, copy.view())


def bind_to_texture(
    scope: StateScope,
    tensor: Tensor,
    target: Holder,
    transform: TextureTransform,
    batch: int = 0,
    covers: bool = False,
    within: Sequence[int] | None = None,
) -> Bands:
    """With `covers`, the tensor's edge is repeated over what a region or a crop leaves out.

    `within` is (left, top, right, bottom) in the target's pixels. All that lies outside it becomes zero.
    """
    surface = scope.device.service(Surfaces).inspect(scope, target)
    return _bind_draw(scope, tensor, surface, transform, batch, covers, within)


def _bind_draw(
    scope: StateScope,
    tensor: Tensor,
    surface: Surface,
    transform: TextureTransform,
    batch: int,
    covers: bool = False,
    within: Sequence[int] | None = None,
) -> Bands:
    device, storage, limits = scope.device, storage_of(tensor), scope.device.limits
    slot = Slot(tensor.shape, tensor.dtype, batch)
    if storage.size > 4 * limits.texture_buffer_texels and slot.nbytes <= limits.block_bytes:
        limits = replace(limits, texture_buffer_texels=0)  # a view spans all of a buffer, read or not
    words, span, channels, path, (left, bottom, width, height) = plan_draw(
        transform, surface, slot, limits, covers
    )
    if span is None:
        scope.read_buffer_texture(0, storage.view())
    else:
        scope.bind_storage(0, storage.name, *span)
    device.service(Surfaces).draw_into(scope, surface)
    settle_for_draw(scope)
    program = device.service(ConversionPrograms).to_texture(channels, span is None)[path]
    x0, y0, x1, y1 = left, bottom, left + width, bottom + height
    if within is not None:
        x0, x1 = max(x0, within[0]), min(x1, within[2])
        y0, y1 = max(y0, surface.size[1] - within[3]), min(y1, surface.size[1] - within[1])

    def queue(first: int, count: int) -> None:
        if within is not None and not first:
            scope.clear()
        start, stop = max(bottom + first * _DRAWN_ROWS, y0), min(bottom + (first + count) * _DRAWN_ROWS, y1)
        scope.narrow_viewport(surface.in_memory((x0, start, max(x1 - x0, 0), max(stop - start, 0))))
        device.barrier(_BARRIERS_BEFORE)
        scope.draw(program, words)
        device.barrier(Barrier.KERNELS)  # the next write to the tensor must follow these reads

    return Bands(program, max(-(-height // _DRAWN_ROWS), 1), width * _DRAWN_ROWS * _PIXEL_WORK[path], queue)


class ConversionPrograms:
    """The programs for all paths are made together, so that a later change of transform makes none."""

    def __init__(self, device: Device) -> None:
        self._programs = device.service(Programs)
        self._paths = lru_cache(None)(self._make_paths)

    def to_tensor(self, channels: int, is_srgb: bool, keeps: bool, is_layered: bool) -> list[Program]:
        group = {"GROUP_WIDTH": GROUP_WIDTH, "GROUP_HEIGHT": GROUP_HEIGHT}
        return self._paths(
            "to_tensor.comp",
            CHANNELS=channels,
            SRGB_TEXTURE=is_srgb,
            KEEPS=keeps,
            LAYERED=is_layered,
            **group,
        )

    def to_texture(self, channels: int, is_fetched: bool) -> list[Program]:
        return self._paths("to_texture.frag", CHANNELS=channels, BUFFER_TEXTURE=is_fetched)

    def _make_paths(self, shader: str, **defines: Any) -> list[Program]:
        defines |= {way.name: way.value for way in Path}
        return [self._programs.lasting(f"textures/{shader}", PATH=way.value, **defines) for way in Path]


def _checked(call: str, tensor: Any, transform: Any) -> tuple[Device, TextureTransform]:
    if not isinstance(tensor, Tensor):
        raise InputError(
            f"`tensor` must be a tensel.Tensor, got {type(tensor).__name__}. The call is {call}."
        )
    if transform is not None and not isinstance(transform, TextureTransform):
        raise InputError(f"`transform` must be a tensel.TextureTransform, got {type(transform).__name__}.")
    return storage_of(tensor).device, transform or _DEFAULT


def _whole(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"`{name}` must be a whole number, got {value!r}.") from None
