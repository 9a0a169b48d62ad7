"""Opens webcams through OpenCV."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tensel._base.packages import require
from tensel._media.live_feed import LiveFeed

BACKENDS = ("v4l2", "msmf", "dshow")
# Uncompressed, about this many pixels a second fit through USB 2.
_RAW_SIZE, _RAW_FPS = (640, 480), 30
# OpenCV reads the hundreds of an index as a back end.
_PLAIN_INDICES = range(100)


class WebcamWishes(NamedTuple):
    size: tuple[int, int] | None
    fps: float | None
    backend: str | None


def webcam_feed(device: int | str, wishes: WebcamWishes, timeout: float) -> LiveFeed:
    require("cv2", purpose="A webcam")  # here the caller sees a failure, and the time is not the opening's
    node = Path(device if isinstance(device, str) else f"/dev/video{device}")
    return LiveFeed(lambda: _connect(device, wishes), f"Camera {device}", lambda: _advice(node), timeout)


def _connect(device: int | str, wishes: WebcamWishes) -> Any:
    import cv2

    size, fps, backend = wishes
    # Left to choose, OpenCV gives the device to FFmpeg, which ignores the size and the rate.
    if backend is None and sys.platform == "linux" and (isinstance(device, str) or device in _PLAIN_INDICES):
        backend = "v4l2"
    with _quiet_opencv():
        capture = cv2.VideoCapture(device, getattr(cv2, f"CAP_{backend or 'any'}".upper()))
    width, height = size or _RAW_SIZE
    needs_jpeg = width * height * (fps or _RAW_FPS) > _RAW_SIZE[0] * _RAW_SIZE[1] * _RAW_FPS
    codec = [(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))] if needs_jpeg else []
    sides = [(cv2.CAP_PROP_FRAME_WIDTH, width), (cv2.CAP_PROP_FRAME_HEIGHT, height)] if size else []
    rate = [(cv2.CAP_PROP_FPS, fps)] if fps else []
    # V4L2 offers the sizes and rates of the codec in use. DirectShow forgets the codec at each other
    # setting, and Media Foundation picks it by itself.
    settings = {"v4l2": [*codec, *sides, *rate], "dshow": [*rate, *sides, *codec]}
    for name, value in settings.get(backend or "", [*sides, *rate]):
        capture.set(name, value)
    return capture


def _advice(node: Path) -> str:
    if sys.platform != "linux":
        other = " If other programs can use it, try backend='dshow'." if sys.platform == "win32" else ""
        return f"Plug it in, close other programs that use it, and allow it in the privacy settings.{other}"
    if not node.exists():
        return f"There is no {node}: plug the camera in, or give another index or a video file."
    if not os.access(node, os.R_OK | os.W_OK):
        return f"You may not use {node}: join the group that owns it, usually 'video'."
    return "It may be busy: close other programs that use it."


@contextmanager
def _quiet_opencv() -> Iterator[None]:
    """Each attempt at a missing webcam would log ten lines, and bury our own message."""
    import cv2

    log = cv2.utils.logging
    level = log.getLogLevel()
    # Silence may be another camera's doing, which is then that camera's to end.
    if level == log.LOG_LEVEL_SILENT:
        yield
        return
    log.setLogLevel(log.LOG_LEVEL_SILENT)
    try:
        yield
    finally:
        log.setLogLevel(level)
