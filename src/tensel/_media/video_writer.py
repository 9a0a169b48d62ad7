"""Writes video files, with each picture at its own time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tensel._base.errors import InputError
from tensel._base.files import replacing, write_errors
from tensel._base.packages import require
from tensel._media.picture_writer import as_bgr
from tensel._media.video_sound import SoundTrack, sound_tracks

if TYPE_CHECKING:
    import av


class VideoFormat(NamedTuple):
    container: str
    codec: str
    sound_codecs: Sequence[str]  # those that players take in it; any other is converted to the first


_MP4_SOUND = ("aac", "mp3", "ac3", "eac3", "alac")
VIDEO_FORMATS = {
    ".mp4": VideoFormat("mp4", "libx264", _MP4_SOUND),
    ".mov": VideoFormat("mov", "libx264", (*_MP4_SOUND, "pcm_s16le")),
    ".mkv": VideoFormat("matroska", "libx264", (*_MP4_SOUND, "opus", "vorbis", "flac", "pcm_s16le")),
    ".avi": VideoFormat("avi", "mjpeg", ("pcm_s16le", "mp3", "ac3")),
}
# Every usual rate, 24000/1001 among them, is a whole number of these.
_TICK = Fraction(1, 120_000)
# Matroska rounds time stamps to this, which would make a steady rate look like one that varies.
_ROUNDING_SECONDS = Fraction(1, 1000)
_BT601, _VIDEO_RANGE, _FULL_RANGE = 6, 1, 2


def even(size: tuple[int, int]) -> tuple[int, int]:
    """The size of a video of such pictures, since colour is stored for squares of four pixels."""
    return max(size[0] // 2 * 2, 2), max(size[1] // 2 * 2, 2)


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: Fraction, sound_from: Path | None = None
) -> Iterator[VideoWriter]:
    """The video replaces `path` if the block ends without an error. Its suffix is one of VIDEO_FORMATS."""
    require("av", purpose="Writing a video")
    with replacing(path) as file, ExitStack() as stack:
        writer = VideoWriter(path, Path(file.name), size, fps)
        stack.callback(writer.abandon)
        if sound_from is not None:
            with _encoding(path):
                tracks = sound_tracks(sound_from, writer.container, writer.kind.sound_codecs)
                writer.sound = stack.enter_context(tracks)
        yield writer
        writer.finish()


class VideoWriter:
    """Writes to `file` the video that is to be `path`. `on_packet` gets the time of each muxed picture."""

    def __init__(
        self,
        path: Path,
        file: Path,
        size: tuple[int, int],
        fps: Fraction,
        muxing: dict[str, str] | None = None,
        on_packet: Callable[[Fraction], None] = lambda seconds: None,
    ) -> None:
        import av
        from av.video.reformatter import VideoReformatter
        from av.video.stream import VideoStream

        self._path, self._fps, self._on_packet = path, fps.limit_denominator(1001) or fps, on_packet
        self.kind = kind = VIDEO_FORMATS[path.suffix.lower()]
        self._reformatter = VideoReformatter()
        self.size = even(size)
        self.sound: list[SoundTrack] = []
        is_jpeg = kind.codec == "mjpeg"
        # Without B-frames, packets come in the order of their pictures.
        options = {"qmin": "3", "qmax": "3"} if is_jpeg else {"crf": "18", "preset": "veryfast", "bf": "0"}
        self._tick = 1 / self._fps if kind.container == "avi" else _TICK  # AVI has a place for each tick
        with _encoding(path):
            # By name: through a file object FFmpeg would call into Python, and lose a Ctrl-C there.
            self.container = av.open(str(file), "w", format=kind.container, container_options=muxing)
            stream = self.container.add_stream(kind.codec, self._fps, options, time_base=self._tick)
        assert isinstance(stream, VideoStream)
        stream.width, stream.height = self.size
        stream.pix_fmt = "yuv420p"
        # Readers that ignore the tag mostly assume BT.601, so it is right in both kinds.
        stream.colorspace, stream.color_range = _BT601, _FULL_RANGE if is_jpeg else _VIDEO_RANGE
        self._stream = stream
        self._last_tick = -1
        self._durations: dict[int | None, int] = {}

    def write(self, picture: np.ndarray, seconds: Fraction, duration: Fraction) -> None:
        """Adds 8-bit grey or RGB pixels, top row first, and the sound until their end."""
        import av
        from av.video.reformatter import Colorspace, Interpolation

        width, height = self.size
        frame = av.VideoFrame.from_ndarray(as_bgr(picture[:height, :width]), "bgr24")
        with _encoding(self._path):
            frame = self._reformatter.reformat(
                frame,
                width,
                height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU601,
                interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND,  # or white comes out grey
                dst_color_range=self._stream.color_range,
            )
        self._add(frame, seconds, duration)

    def write_planar(self, planes: np.ndarray, seconds: Fraction, duration: Fraction) -> None:
        """Adds a picture of this size that is I420 already, in BT.601's video range."""
        import av

        self._add(av.VideoFrame.from_ndarray(planes, "yuv420p"), seconds, duration)

    def add_sound(self, until: Fraction | None = None) -> None:
        """With no time given, adds all that is left, which may outlast the pictures."""
        with _encoding(self._path):
            for track in self.sound:
                track.copy(until)

    def finish(self) -> None:
        with _encoding(self._path):
            self._encode(None)
            for track in self.sound:
                track.finish()
            self.container.close()

    def abandon(self) -> None:
        """Closing after an error may fail again. After `finish` it does nothing."""
        import av

        with suppress(av.FFmpegError):
            self.container.close()

    def _add(self, frame: av.VideoFrame, seconds: Fraction, duration: Fraction) -> None:
        self._last_tick = max(self._ticks(seconds), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, self._tick
        self._durations[frame.pts] = max(self._ticks(duration), 1)
        with _encoding(self._path):
            self._encode(frame)
        self.add_sound(seconds + duration)

    def _ticks(self, seconds: Fraction) -> int:
        steady = round(seconds * self._fps) / self._fps
        return round((steady if abs(steady - seconds) <= _ROUNDING_SECONDS else seconds) / self._tick)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            seconds = (packet.pts or 0) * self._tick
            self.container.mux(packet)
            self._on_packet(seconds)


@contextmanager
def _encoding(path: Path) -> Iterator[None]:
    import av

    try:
        with write_errors(path):
            yield
    except av.FFmpegError as error:
        raise InputError(
            f"Cannot write the video {str(path)!r}: {error.strerror}. Try a smaller size, or another suffix."
        ) from None
