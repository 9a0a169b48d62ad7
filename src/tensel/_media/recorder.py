"""Records pictures to a video file."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import moderngl

from tensel._base.arguments import checked_size
from tensel._base.errors import InputError
from tensel._base.files import checked_output, replacing, write_errors
from tensel._base.packages import require
from tensel._gl.device import Device
from tensel._media.video_out import VideoOut, checked_rate
from tensel._media.video_writer import VideoWriter, even
from tensel._media.yuv import YuvFrame

# Each frame is written at once as a part that plays by itself. MP4 gets its usual index at the end.
_MP4 = {"movflags": "hybrid_fragmented+frag_every_frame", "flush_packets": "1"}
_MUXING = {".mp4": _MP4, ".mov": _MP4, ".mkv": {"cluster_size_limit": "1", "flush_packets": "1"}}
_HEADER_BYTES = 4096
_DEPTH = 8

_log = logging.getLogger("tensel")


class Recorder(VideoOut):
    """Records H.264 to an .mp4, .mov or .mkv file. Call `write(picture)` each frame, then `release()`.

    `write` never waits: each picture goes in at the time it came, at most `fps` a second, and is dropped if
    the encoder is behind. With `wait=True` it blocks instead, and every picture is the next frame at `fps`.
    The video has the size of the first picture, or `size`. Other pictures are fitted into that.
    """

    def __init__(
        self,
        ctx: moderngl.Context,
        path: str | os.PathLike[str],
        fps: float = 30,
        *,
        wait: bool = False,
        size: tuple[int, int] | None = None,
    ) -> None:
        device, fps = Device.of(ctx), checked_rate(fps)
        size = None if size is None else even(checked_size(size))
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"A Recorder needs a path, not {type(path).__name__}.")
        check_recording_path(Path(path))
        device.enter()
        self._file = _VideoFile(Path(path), Fraction(fps).limit_denominator(1001))
        super().__init__(device, self._file, size, fps, wait=bool(wait), depth=_DEPTH)

    @property
    def seconds(self) -> float:
        """How much of the video is in the file so far."""
        return float(self._file.seconds)

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        super().__exit__(kind, *exception)
        if kind is not None and kind is not SystemExit and self.seconds and not self.message:
            cause = "Ctrl-C" if kind is KeyboardInterrupt else "An error"
            _log.warning("%s stopped the recording. %s", cause, self._file.outcome)


def check_recording_path(path: Path) -> None:
    require("av", purpose="Recording a video")
    if path.suffix.lower() not in _MUXING:
        raise InputError(
            f"Cannot tell a video format from the name {path.name!r}. End it in .mp4, .mov or .mkv."
        )
    checked_output(path)


class _NothingSaved(Exception):
    """Leaves the path as it was."""


class _VideoFile:
    """A file that plays at every moment, so that a recording which cannot go on is kept."""

    def __init__(self, path: Path, fps: Fraction) -> None:
        self._path, self._fps = path, fps
        self._writer: VideoWriter | None = None
        self._held: YuvFrame | None = None  # until the next one tells how long it is shown
        self._header, self._whole_bytes = b"", 0  # of the file when it last played
        self._packets = self.delivered = 0
        self.seconds = Fraction(0)
        self._destination = ExitStack()
        self._name = self._destination.enter_context(_growing(path))

    @property
    def outcome(self) -> str:
        if not self.seconds:
            return "Nothing was recorded."
        return f"{str(self._path)!r} holds the first {float(self.seconds):.1f} s, and plays."

    def send(self, frame: YuvFrame) -> None:
        with self._keeping_what_plays():
            self._write_held(until=frame.number)
        self._held = frame

    def close(self, length: int) -> None:
        with self._keeping_what_plays():
            self._write_held(until=length)
            if self._writer is not None:
                self._writer.finish()
                self.seconds = length / self._fps
        self._leave()

    def _write_held(self, until: int) -> None:
        if (frame := self._held) is None:
            return
        if self._writer is None:
            muxing = _MUXING[self._path.suffix.lower()]
            self._writer = VideoWriter(
                self._path, self._name, frame.size, self._fps, muxing, self._note_whole
            )
        self._writer.write_planar(
            frame.planar(), frame.number / self._fps, (until - frame.number) / self._fps
        )

    def _note_whole(self, seconds: Fraction) -> None:
        """A packet has been given to the muxer, which has then written all that came before `seconds`."""
        with write_errors(self._path), self._name.open("rb") as file:
            self._header, self._whole_bytes = file.read(_HEADER_BYTES), file.seek(0, os.SEEK_END)
        self.seconds, self.delivered = seconds, self._packets
        self._packets += 1

    @contextmanager
    def _keeping_what_plays(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._writer is not None:
                self._writer.abandon()
            with write_errors(self._path), self._name.open("r+b") as file:
                file.truncate(self._whole_bytes)
                file.write(self._header)  # the muxer points it to the index before it has written that
            self._leave()
            raise InputError(f"{error} {self.outcome}") from error

    def _leave(self) -> None:
        with suppress(_NothingSaved), self._destination:
            if not self.seconds:
                raise _NothingSaved


@contextmanager
def _growing(path: Path) -> Iterator[Path]:
    """The file to write. A new one has its name from the start, so that it outlives a crash."""
    target = checked_output(path)
    if target.exists():
        with replacing(path) as file:
            yield Path(file.name)
        return
    with write_errors(path):
        target.touch()
    try:
        yield target
    except _NothingSaved:
        target.unlink(missing_ok=True)
        raise
