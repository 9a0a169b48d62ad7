"""Reads video files as a player shows them: upright, with square pixels, on time, and past any damage."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tensel._base.files import note_input
from tensel._base.packages import require
from tensel._media.video_packets import Clock, Packets, open_container, unreadable

if TYPE_CHECKING:
    import av
    from av.container import InputContainer
    from av.video.stream import VideoStream

USUAL_FPS = Fraction(30)
# No real format stretches its pixels further, so a file that says so is wrong.
_MOST_STRETCH = 8
_PIXELS_A_CORE = 1920 * 1080 * 30  # a second


class TimedPicture(NamedTuple):
    pixels: np.ndarray  # 8-bit BGR, top row first
    seconds: Fraction  # from the start of the file; always later than the picture before
    duration: Fraction


class VideoReader:
    """Holds nothing open: each call of `pictures` reads the file anew, since not every format can seek."""

    def __init__(self, path: Path) -> None:
        require("av", "cv2", purpose="Reading a video")
        note_input(path)
        self.path = path
        self.damage = ""
        """What the user should be told, once reading has met damage."""
        with open_container(path) as container:
            stream = self._stream(container)
            self.fps: Fraction | None = stream.average_rate or stream.guessed_rate or None
            estimate = Packets(container).declared_seconds * (self.fps or 0)
            self.frame_count: int | None = stream.frames or round(estimate) or None

    def pictures(self) -> Iterator[TimedPicture]:
        """At least one, or an InputError."""
        with open_container(self.path) as container:
            pictures = self._decode(container)
            first = next(pictures, None)
            if first is None:
                raise unreadable(self.path)
            yield first
            yield from pictures

    def sample(self) -> np.ndarray:
        """A picture from the middle, or the first one if the file cannot seek."""
        import av

        with open_container(self.path) as container, suppress(av.FFmpegError, StopIteration):
            middle = Fraction(container.duration or 0, 2 * av.time_base)
            container.seek((container.start_time or 0) + int(middle * av.time_base))
            # The seek lands on a key frame, and a clip may have none but its first.
            decoded = self._decode(container, notes_damage=False)
            return next(picture.pixels for picture in decoded if picture.seconds >= middle)
        return next(self.pictures()).pixels

    def _stream(self, container: InputContainer) -> VideoStream:
        best = container.streams.best("video")
        stream = next((each for each in container.streams.video if each is best), None)
        # FFmpeg would play a text file, as a terminal recording.
        if stream is None or stream.codec_context is None or container.format.name == "tty":
            raise unreadable(self.path)
        return stream

    def _decode(self, container: InputContainer, notes_damage: bool = True) -> Iterator[TimedPicture]:
        import av

        stream, packets = self._stream(container), Packets(container)
        step, clock, presenter = 1 / (self.fps or USUAL_FPS), Clock(container), Presenter(stream)
        # Several frames at once only where one core is too slow: damage then costs those still on their way.
        stream.thread_type = "AUTO" if stream.width * stream.height / step > _PIXELS_A_CORE else "SLICE"

        def note_damage() -> None:
            if notes_damage and not self.damage:
                self.damage = (
                    f"{str(self.path)!r} is damaged or cut short, from about {float(clock.seconds):.1f} s. "
                    "All that can be read is used, but frames may be spoilt or missing. Copy the file again."
                )

        for packet in packets.of(stream):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                frames = []
                note_damage()
            for frame in frames:
                # AVI stores no times of showing, and FFmpeg's guesses at them come out of order.
                stamp = frame.dts if container.format.name == "avi" else frame.pts
                duration = frame.duration * stream.time_base if frame.duration and stream.time_base else step
                seconds = clock.time_of(stamp, stream.time_base, duration)
                if frame.is_corrupt:
                    note_damage()
                yield TimedPicture(presenter.pixels(frame), seconds, duration)
            if packets.is_damaged:
                note_damage()


class Presenter:
    """Makes a stream's frames upright BGR, with square pixels."""

    def __init__(self, stream: VideoStream) -> None:
        from av.video.reformatter import VideoReformatter

        stretch = stream.sample_aspect_ratio or 1
        self._stretch = stretch if 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH else 1
        self._reformatter = VideoReformatter()
        self._turn: _Turn | None = None

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        self._turn = self._turn or _Turn.of(frame)
        width = max(round(frame.width * self._stretch), 1)
        shown = self._reformatter.reformat(frame, width, format="bgr24", interpolation="BICUBIC")
        return self._turn.apply(shown.to_ndarray())


class _Turn(NamedTuple):
    """A file's display matrix, to the nearest quarter turn. Phones record sideways, and some mirrored."""

    swaps_axes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> _Turn:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        if any(self):
            import cv2  # NumPy moves three-byte pixels too slowly for a video's rate

            pixels = cv2.transpose(pixels) if self.swaps_axes else pixels
            pixels = cv2.flip(pixels, 0) if self.flips_rows else pixels
            pixels = cv2.flip(pixels, 1) if self.flips_columns else pixels
        return np.ascontiguousarray(pixels)
