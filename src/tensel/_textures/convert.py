"""`to_tensor` and `to_texture`. Each is a `bind_` function, whose bands a task may spread over frames."""

from __future__ import annotations

import operator
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import moderngl

from tensel._base.errors import InputError
from tensel._gl import compute, feedback
from tensel._gl.device import Barrier, Device
from tensel._gl.programs import Program, Programs
from tensel._gl.scope import StateScope
from tensel._gl.stale_samplers import settle_for_draw
from tensel._gl.storage import fetchable_size
from tensel._gl.surfaces import Holder, Surfaces
from tensel._runtime.budget.allowance import Bands
from tensel._runtime.tensor import Tensor, storage_of
from tensel._textures.plans import GROUP_HEIGHT, GROUP_WIDTH, Path, Slot, plan_draw, plan_writes
from tensel._textures.transform import TextureTransform

_DEFAULT = TextureTransform()
# The host's shaders, or a worker's, may have written either side just before.
_BARRIERS_BEFORE = Barrier.KERNELS | Barrier.DRAWS
_DRAWN_ROWS = 8  # in one band
_PIXEL_WORK = {Path.ONE_TAP: 100, Path.FOUR_TAPS: 200, Path.GENERAL: 400}
_LAST_WORD = struct.Struct("ii8x")


def to_tensor(
    source: moderngl.Texture | moderngl.Framebuffer,
    tensor: Tensor,
    transform: TextureTransform | None = None,
    *,
    batch: int = 0,
) -> None:
    """Fills item `batch` of a rank-4 tensor from a texture or framebuffer. Never waits for the GPU."""
    device, transform, batch = _checked("to_tensor(source, tensor)", tensor, transform, batch)
    with StateScope(device) as scope:
        bands = bind_to_tensor(scope, source, tensor, transform, batch)
        bands.queue(0, bands.total)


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
    device, transform, batch = _checked("to_texture(tensor, target)", tensor, transform, batch)
    with StateScope(device) as scope:
        bands = bind_to_texture(scope, tensor, target, transform, batch)
        bands.queue(0, bands.total)


def bind_to_tensor(
    scope: StateScope,
    source: Holder,
    tensor: Tensor,
    transform: TextureTransform,
    batch: int = 0,
    is_finite: bool = False,
) -> Bands:
    """With `is_finite`, a value that is NaN or infinite is read as black."""
    device, storage = scope.device, storage_of(tensor)
    surface = device.service(Surfaces).fetchable(scope, source)
    plan = plan_writes(transform, surface, Slot(tensor.shape, tensor.dtype, batch), device.limits)
    program = device.service(ConversionPrograms).to_tensor(plan.channels, surface.format.is_srgb, plan.keeps)[
        plan.path
    ]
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
            words += _LAST_WORD.pack(start - rows.start, is_finite)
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
    device, storage, surfaces = scope.device, storage_of(tensor), scope.device.service(Surfaces)
    surface, limits = surfaces.inspect(scope, target), device.limits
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
    surfaces.draw_into(scope, surface)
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
        scope.narrow_viewport((x0, start, max(x1 - x0, 0), max(stop - start, 0)))
        device.barrier(_BARRIERS_BEFORE)
        scope.draw(program, words)
        device.barrier(Barrier.KERNELS)  # the next write to the tensor must follow these reads

    return Bands(program, max(-(-height // _DRAWN_ROWS), 1), width * _DRAWN_ROWS * _PIXEL_WORK[path], queue)


class ConversionPrograms:
    """The programs for all paths are made together, so that a later change of transform makes none."""

    def __init__(self, device: Device) -> None:
        self._programs = device.service(Programs)
        self._paths = lru_cache(None)(self._make_paths)

    def to_tensor(self, channels: int, is_srgb: bool, keeps: bool = False) -> list[Program]:
        group = {"GROUP_WIDTH": GROUP_WIDTH, "GROUP_HEIGHT": GROUP_HEIGHT}
        return self._paths("to_tensor.comp", CHANNELS=channels, SRGB_TEXTURE=is_srgb, KEEPS=keeps, **group)

    def to_texture(self, channels: int, is_fetched: bool) -> list[Program]:
        return self._paths("to_texture.frag", CHANNELS=channels, BUFFER_TEXTURE=is_fetched)

    def _make_paths(self, shader: str, **defines: Any) -> list[Program]:
        defines |= {way.name: way.value for way in Path}
        return [self._programs.lasting(f"textures/{shader}", PATH=way.value, **defines) for way in Path]


def _checked(call: str, tensor: Any, transform: Any, batch: Any) -> tuple[Device, TextureTransform, int]:
    if not isinstance(tensor, Tensor):
        raise InputError(
            f"`tensor` must be a tensel.Tensor, got {type(tensor).__name__}. The call is {call}."
        )
    if transform is not None and not isinstance(transform, TextureTransform):
        raise InputError(f"`transform` must be a tensel.TextureTransform, got {type(transform).__name__}.")
    try:
        index = operator.index(batch)
    except TypeError:
        raise InputError(f"`batch` must be a whole number, got {batch!r}.") from None
    return storage_of(tensor).device, transform or _DEFAULT, index
