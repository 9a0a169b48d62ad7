"""Frames from a picture or a video file."""

from __future__ import annotations

import logging
import time
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path

import numpy as np

from tensel._media.feed import Feed, in_color
from tensel._media.video_reader import TimedPicture, VideoReader

_log = logging.getLogger("tensel")


class PictureFeed(Feed):
    def __init__(self, pixels: np.ndarray, is_rgb: bool = False) -> None:
        super().__init__()
        self.frame_count, self.is_rgb = 1, is_rgb
        self._publish(in_color(pixels).copy())
        self._report("still")


class VideoFeed(Feed):
    """Plays by its time stamps from when its first frame is taken; if `stepped`, as fast as frames are."""

    def __init__(self, path: Path, loop: bool, stepped: bool) -> None:
        super().__init__()
        self._video, self._stepped = VideoReader(path), stepped
        self.fps = float(self._video.fps) if self._video.fps else None
        self.frame_count = self._video.frame_count
        pictures = self._pictures(loop)
        first = next(pictures)
        self._publish(first.pixels, self._damage())
        self._start(self._play, pictures, first.seconds)

    def _pictures(self, loop: bool) -> Generator[TimedPicture, None, None]:
        start = Fraction(0)
        while True:
            for picture in self._video.pictures():
                yield picture._replace(seconds=start + picture.seconds)
            if not loop:
                return
            start += picture.seconds + picture.duration

    def _play(self, pictures: Generator[TimedPicture, None, None], first_seconds: Fraction) -> None:
        failure = ""
        try:
            self._wait_until_taken()
            started = time.perf_counter() - first_seconds
            for picture in pictures:
                if self._stepped:
                    self._wait_until_taken()
                else:
                    self._closed.wait(started + picture.seconds - time.perf_counter())
                if self._closed.is_set():
                    break
                self._publish(picture.pixels, self._damage())
        except Exception as error:  # on this thread nobody else could see it
            failure = f"{str(self._video.path)!r} cannot be read to its end: {error}"
            _log.warning("%s", failure)
        finally:
            pictures.close()
            self._wait_until_taken()  # so that a loop which stops at the end has seen the last frame
            self._report("ended", failure or self._damage())

    def _damage(self) -> str:
        if self._video.damage and not self.message and not self._closed.is_set():
            _log.warning("%s", self._video.damage)
        return self._video.damage
