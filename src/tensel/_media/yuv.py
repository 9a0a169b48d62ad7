"""Converts pictures to YUV 4:2:0 on the GPU, and reads them back without waiting."""

from __future__ import annotations

import math
import struct
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensel._gl.canvas import Canvas, Size
from tensel._gl.device import Barrier, Device
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder, Surfaces
from tensel._gl.sync import Fence
from tensel._media.video_writer import even
from tensel._runtime.readback import Readback, StagingPool

_MOST_TAPS = 8


class YuvFrame(NamedTuple):
    texels: np.ndarray  # as media/yuv.frag lays them out
    size: Size
    number: int  # its time, in frames

    def planar(self) -> np.ndarray:
        """I420: the planes Y, U and V one after the other, in rows as long as the video is wide."""
        (width, height), samples = self.size, self.texels.view(np.uint8)
        u, v = (half[:, : width // 2] for half in np.hsplit(samples[height:], 2))
        return np.concatenate([samples[:height, :width], u, v], axis=None).reshape(-1, width)


@dataclass
class _Conversion:
    canvas: Canvas
    size: Size
    number: int
    drawn: Fence
    readback: Readback | None = None


class YuvConverter:
    """Its length is the number of frames that are on their way, or have arrived and not been taken."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._conversions: deque[_Conversion] = deque()
        self.arrived: deque[YuvFrame] = deque()
        self._spare: list[Canvas] = []
        device.service(StagingPool).add_user()

    def __len__(self) -> int:
        return len(self._conversions) + len(self.arrived)

    def start(self, picture: Holder, size: Size, number: int) -> None:
        """Queues the conversion to an even `size`. A picture of another shape gets black bars."""
        device, surfaces = self._device, self._device.service(Surfaces)
        half_row = math.ceil(size[0] / 8)
        canvas = self._spare.pop() if self._spare else Canvas(device)
        texture = canvas.fit((2 * half_row, size[1] * 3 // 2))
        with StateScope(device) as scope:
            device.barrier(Barrier.DRAWS)  # the host's shaders may have written the picture
            source = surfaces.fetchable(scope, picture, is_linear=True)
            taps, to_picture = _fitting(source.size, size)
            surfaces.draw_into(scope, surfaces.inspect(scope, texture, 1))
            words = struct.pack("16f", -1, -1, 1, 1, *source.about, size[1], half_row, taps, 0, *to_picture)
            defines = {"SRGB": source.format.is_srgb, "SHRINKS": taps > 1}
            scope.draw(
                device.service(Programs).lasting("media/yuv.frag", "vision/cover.vert", **defines), words, 1
            )
            self._conversions.append(_Conversion(canvas, size, number, device.fence()))
            self._start_reading()

    def collect(self, most_left: int) -> None:
        """Adds to `arrived` what the GPU has finished. It waits only while more than `most_left` are not."""
        while self._conversions:
            first, waits = self._conversions[0], len(self._conversions) > most_left
            if waits:
                first.drawn.wait()
            self._start_reading()
            if first.readback is None or not (waits or first.readback.ready):
                return
            self.arrived.append(YuvFrame(first.readback.result(), first.size, first.number))
            self._conversions.popleft().drawn.release()
            self._spare.append(first.canvas)

    def release(self) -> None:
        while self._conversions:
            conversion = self._conversions.pop()
            conversion.drawn.release()
            self._spare.append(conversion.canvas)
        while self._spare:
            self._spare.pop().release()
        self._device.service(StagingPool).remove_user()

    def _start_reading(self) -> None:
        # A software device would make the copy at once, and wait for the draw to do so.
        queues_copies = not self._device.profile.is_synchronous
        for each in self._conversions:
            if each.readback is None and (queues_copies or each.drawn.poll()):
                assert each.canvas.texture is not None
                each.readback = Readback(each.canvas, each.canvas.texture.size[::-1], np.dtype(np.uint32))


def _fitting(picture: Size, video: Size) -> tuple[int, tuple[float, ...]]:
    """The taps and `to_picture` of media/yuv.frag."""
    if even(picture) == video and min(picture) > 1:  # losing an odd pixel is better than resampling
        return 1, (1 / picture[0], -1 / picture[1], 0, 1)
    shrink = max(picture[0] / video[0], picture[1] / video[1])
    across, down = shrink / picture[0], -shrink / picture[1]
    offset = (1 - across * video[0]) / 2, (1 - down * video[1]) / 2
    return min(math.ceil(shrink), _MOST_TAPS), (across, down, *offset)
