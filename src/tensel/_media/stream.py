"""Opens network streams through PyAV."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from tensel._base.errors import InputError
from tensel._base.packages import require
from tensel._media.live_feed import CaptureError, LiveFeed
from tensel._media.video_packets import Clock
from tensel._media.video_reader import USUAL_FPS, Presenter

_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "srt", "tcp", "udp", "rtp")
# A scheme of one letter is a drive on Windows.
_URL = re.compile(r"\s*(?P<scheme>[a-z][a-z0-9+.-]+)://(?P<rest>.*?)\s*", re.IGNORECASE | re.DOTALL)
_OPTIONS = {
    "analyzeduration": "500000",  # microseconds; by default FFmpeg watches a stream for five seconds first
    "rtsp_flags": "prefer_tcp",  # packets that UDP loses smear the picture
}
_OPENING_SECONDS = 8.0
# These hand over seconds of video at once, as a file on a server does.
_SEGMENTED_FORMATS = ("hls", "dash")


def is_url(source: object) -> bool:
    return isinstance(source, str) and _URL.fullmatch(source) is not None


def stream_feed(source: str, timeout: float) -> LiveFeed:
    parts = _URL.fullmatch(source)
    assert parts is not None
    scheme, rest = parts["scheme"].lower(), parts["rest"]
    if scheme not in _SCHEMES:
        raise InputError(
            f"A Camera cannot read {scheme}:// addresses. Give a file's path, or a URL that starts with one "
            f"of {', '.join(_SCHEMES)}."
        )
    require("av", "cv2", purpose="A Camera on a stream")
    # Messages end up on screens and in logs, and the rest of a URL often holds a password or a key.
    host = re.split("[/?#]", rest.rpartition("@")[2])[0]
    return LiveFeed(
        lambda: _StreamCapture(f"{scheme}://{rest}", timeout),
        f"The stream from {scheme}://{host}",
        lambda: "Check its address and password, and that it is being served.",
        timeout,
        may_freeze=False,
    )


class _StreamCapture:
    """One connection, in the form of a cv2.VideoCapture. Its end is an error, so that it is opened again."""

    def __init__(self, url: str, timeout: float) -> None:
        import av

        self._patience = max(_OPENING_SECONDS, timeout)
        with _failing_as("cannot be opened"):
            self._container = av.open(
                url, container_options=_OPTIONS, timeout=(self._patience, timeout), metadata_errors="replace"
            )
        streams = [each for each in self._container.streams.video if each.codec_context is not None]
        if not streams:
            self.release()
            raise CaptureError("holds no video")
        self._stream = max(streams, key=lambda each: each.width * each.height)
        self._fps = self._stream.average_rate or self._stream.guessed_rate
        self._pictures = self._decode()

    def isOpened(self) -> bool:
        return True

    def get(self, _rate: int) -> float:
        return float(self._fps or 0)

    def read(self) -> tuple[bool, np.ndarray]:
        with _failing_as("was cut"):
            return True, next(self._pictures)

    def release(self) -> None:
        self._container.close()

    def _decode(self) -> Iterator[np.ndarray]:
        import av

        container, stream = self._container, self._stream
        presenter, clock, step = Presenter(stream), Clock(container), 1 / (self._fps or USUAL_FPS)
        # Holding a live stream to its time stamps would turn each hiccup into a lasting delay.
        is_paced = bool(container.duration) or container.format.name in _SEGMENTED_FORMATS
        origin, shown_at = None, time.perf_counter()
        for packet in container.demux(stream):
            frames = []
            with suppress(av.FFmpegError):  # lost packets, or a start between two key frames
                frames = stream.decode(packet)
            for frame in frames:
                pixels, seconds = presenter.pixels(frame), clock.time_of(frame.pts, stream.time_base, step)
                origin = time.perf_counter() - seconds if origin is None else origin
                if is_paced:
                    time.sleep(min(max(origin + seconds - time.perf_counter(), 0), self._patience))
                yield pixels
                shown_at = time.perf_counter()
            if time.perf_counter() > shown_at + self._patience:
                raise CaptureError("gives no picture that can be decoded")
        raise CaptureError("has ended")


@contextmanager
def _failing_as(failure: str) -> Iterator[None]:
    """FFmpeg's own message would hold the whole URL."""
    import av

    try:
        yield
    except av.ExitError:
        raise CaptureError("does not answer") from None
    except av.FFmpegError as error:
        raise CaptureError(f"{failure} ({error.strerror})") from None
