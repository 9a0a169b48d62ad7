"""Frames from the user's own arrays, such as a screen grabber's."""

from __future__ import annotations

import logging
import time
from collections.abc import Generator, Iterable, Sized
from contextlib import closing
from typing import Any

import numpy as np

from tensel._base.errors import InputError
from tensel._media.feed import Feed, in_color

# An iterator that never waits would keep a core, and the GIL, to itself.
_FASTEST_FPS = 60

_log = logging.getLogger("tensel")


class ArrayFeed(Feed):
    """An iterator is live, and read at up to `fps`. A collection waits for each frame to be taken, unless it
    has an `fps` to play at. All reading is on one thread, since many grabbers are bound to theirs."""

    is_rgb = True
    error = InputError

    def __init__(self, arrays: Iterable[Any], fps: float | None, loop: bool, stepped: bool) -> None:
        super().__init__()
        self.fps, self.frame_count = fps, len(arrays) if isinstance(arrays, Sized) else None
        self._is_recording = self.frame_count is not None
        self._stepped = stepped or (self._is_recording and fps is None)
        self._start(self._play, _pictures(arrays, loop))

    def _play(self, pictures: Generator[np.ndarray, None, None]) -> None:
        failure, due = "", time.perf_counter()
        try:
            with closing(pictures):
                for number, pixels in enumerate(pictures):
                    self._publish(pixels)
                    if self._stepped or (self._is_recording and number == 0):
                        self._wait_until_taken()
                        due = time.perf_counter()
                    if not self._stepped:
                        due = max(due + 1 / (self.fps or _FASTEST_FPS), time.perf_counter())
                    if self._closed.wait(due - time.perf_counter()):
                        break
        except Exception as error:  # on this thread nobody else could see it
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            failure = f"The camera's iterable failed at frame {self._published}. {cause}"
            if self._published:  # else the Camera raises it, or nobody has asked for it
                _log.warning("%s", failure)
        self._wait_until_taken()  # so that a loop which stops at the end has seen the last frame
        self._report("ended", failure)


def _pictures(arrays: Iterable[Any], loop: bool) -> Generator[np.ndarray, None, None]:
    has_any = False
    while True:
        is_spent = True
        for array in arrays:
            has_any, is_spent = True, False
            yield in_color(array).copy()  # a grabber may fill its array again
        if not has_any:
            raise InputError("It is empty. Give it at least one picture.")
        if is_spent or not loop:
            return
