"""Chooses the feed for what a Camera is given as its source."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tensel._base.errors import InputError
from tensel._base.packages import require
from tensel._media.array_feed import ArrayFeed
from tensel._media.feed import Feed
from tensel._media.file_feeds import PictureFeed, VideoFeed
from tensel._media.live_feed import LiveFeed
from tensel._media.picture_reader import read_picture
from tensel._media.stream import is_url, stream_feed
from tensel._media.webcam import WebcamWishes, webcam_feed


def open_feed(source: Any, wishes: WebcamWishes, *, loop: bool, stepped: bool, timeout: float) -> Feed:
    if callable(source):
        return LiveFeed(source, "The camera", lambda: "Check that it is connected and free.", timeout)
    if is_url(source):
        return stream_feed(source, timeout)
    if isinstance(source, np.ndarray) and (source.ndim == 2 or (source.ndim == 3 and source.shape[2] <= 4)):
        return PictureFeed(source, is_rgb=True)
    if isinstance(source, Iterable) and not isinstance(source, str | bytes | os.PathLike):
        return ArrayFeed(source, wishes.fps, loop, stepped)
    if isinstance(source, str) and source.isdecimal() and not os.path.exists(source):
        source = int(source)  # as typed on a command line
    if isinstance(source, int | np.integer) and not isinstance(source, bool) and 0 <= source < 1 << 16:
        return webcam_feed(int(source), wishes, timeout)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "A camera's source is a webcam index from 0 up, the path of a video or picture, a stream's "
            f"URL, an iterable of arrays, or a function that opens a cv2.VideoCapture; got {source!r}."
        )
    path = Path(os.path.abspath(os.path.expanduser(source)))
    if not os.path.exists(path) or path.is_dir():
        raise InputError(
            f"There is no file {os.fspath(source)!r}. Give a video, a picture, a URL or a webcam index."
        )
    if path.is_char_device():
        return webcam_feed(str(path), wishes, timeout)
    if _is_picture(path):
        return PictureFeed(read_picture(path))
    return VideoFeed(path, loop, stepped)


def _is_picture(path: Path) -> bool:
    require("cv2", purpose="A Camera on a file")
    import cv2

    try:
        # Mapped, so that a long video is not read only to find that it is no picture.
        data = np.memmap(path, mode="r")[: 2**31 - 1]
    except (OSError, ValueError):
        return False  # unreadable, empty or a pipe: the video reader plays it, or says why not
    # As bytes, because OpenCV ends the process on the str of a name that is not valid UTF-8.
    name: Any = os.fsencode(path)
    try:
        if data[:4].tobytes() == b"GIF8":
            return len(cv2.imdecodemulti(data, cv2.IMREAD_COLOR, range=(0, 2))[1]) <= 1
        # By its name OpenCV also knows a damaged picture, but on Windows it opens none that is not ASCII.
        return cv2.haveImageReader(name) or cv2.imdecode(data, cv2.IMREAD_UNCHANGED) is not None
    except cv2.error:
        return True  # one that is too large
