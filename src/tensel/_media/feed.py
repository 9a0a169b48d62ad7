"""What all sources of frames share: a thread's newest frame waits here. Nothing here touches OpenGL."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from tensel._base.errors import DeviceError, TenselError
from tensel._media.images import checked_pixels

Status = Literal["connecting", "live", "stalled", "lost", "ended", "still", "closed"]

_CLOSING_SECONDS = 0.25


class Frame(NamedTuple):
    pixels: np.ndarray  # BGR or BGRA unless its feed `is_rgb`, top row first
    number: int


class Feed:
    """Holds the newest frame until it is taken."""

    is_rgb = False
    error: type[TenselError] = DeviceError  # what it is when no first frame comes

    def __init__(self) -> None:
        self.status: Status = "connecting"
        self.message = ""
        self.dropped = 0
        self.fps: float | None = None
        self.frame_count: int | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._newest: Frame | None = None
        self._published = 0
        self._threads: list[threading.Thread] = []

    def peek(self) -> Frame | None:
        return self._newest

    def take(self) -> Frame | None:
        with self._changed:
            frame, self._newest = self._newest, None
            self._changed.notify_all()
        return frame

    def wait(self) -> None:
        """Returns once there is a frame to take, or none is on its way."""
        with self._changed:
            while self._newest is None and self.status in ("connecting", "live"):
                self._changed.wait(0.1)  # in rounds, so that Ctrl-C is noticed

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self.status, self.message, self._newest = "closed", "", None
            self._changed.notify_all()
        # A thread that is stuck in a driver is left behind, and lets go of the device if it ever returns.
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(deadline - time.monotonic(), 0))

    def _start(self, work: Callable[..., None], *arguments: Any) -> threading.Thread:
        thread = threading.Thread(target=work, args=arguments, name="tensel-camera", daemon=True)
        with self._changed:
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        return thread

    def _publish(self, pixels: np.ndarray, message: str = "") -> None:
        with self._changed:
            if not self._closed.is_set():
                self.dropped += self._newest is not None
                self._newest = Frame(pixels, self._published)
                self._published += 1
                self._report("live", message)

    def _report(self, status: Status, message: str = "") -> None:
        with self._changed:
            if not self._closed.is_set():
                self.status, self.message = status, message
                self._changed.notify_all()

    def _wait_until_taken(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest is None)


def in_color(pixels: Any) -> np.ndarray:
    picture = checked_pixels(pixels)
    return np.ascontiguousarray(picture if picture.shape[2] >= 3 else picture[..., [0, 0, 0]])
