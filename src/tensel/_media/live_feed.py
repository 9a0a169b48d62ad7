"""Frames from a source that runs by itself, and may fail and come back."""

from __future__ import annotations

import logging
import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from tensel._media.feed import Feed, in_color

# Some webcams take seconds to give their first frame, and under Windows as many again for each setting.
_OPENING_SECONDS = 60.0 if sys.platform == "win32" else 10.0
# Others show black, or one picture, for seconds after each opening.
_WARMING_SECONDS = 10.0
# Or their first reads fail. So do a busy camera's, and its user is waiting for the error.
_FAILING_START_TIMEOUTS = 3
_WATCH_SECONDS = 0.02
_FIRST_RETRY_SECONDS, _SLOWEST_RETRY_SECONDS = 0.05, 2.0
_HUNG_READERS = 3
_CAP_PROP_FPS = 5  # a capture of the user's own needs no OpenCV

_log = logging.getLogger("tensel")


class CaptureError(Exception):
    """What a capture says of its own failure: the rest of a sentence that starts with the source's name."""


class _Connection:
    """One opening of a live source, shared by the thread that reads it and the one that watches."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.is_abandoned = False
        self.has_frames = False
        self.changed_at: float | None = None  # when the latest picture was first read
        self.pictures = 0  # that were new and not blank, counted until it has moved
        self.failure = ""

    @property
    def has_moved(self) -> bool:
        return self.pictures > 1


class LiveFeed(Feed):
    """Reads a source, and opens it again when it fails, hangs or freezes.

    `connect` gives a new capture: an object with OpenCV's `isOpened`, `read` and `release`. Unless it
    `may_freeze`, as a driver does, a picture that comes again is a frame like any other.
    """

    def __init__(
        self,
        connect: Callable[[], Any],
        name: str,
        advice: Callable[[], str],
        timeout: float,
        may_freeze: bool = True,
    ) -> None:
        super().__init__()
        self._connect, self._name, self._advice, self._timeout = connect, name, advice, timeout
        self._previous: np.ndarray | None = None
        self._warming_seconds = max(_WARMING_SECONDS, timeout)
        self._may_freeze, self._shows_stills = may_freeze, False
        self.logs = False
        self._start(self._watch)

    def _watch(self) -> None:
        pause, logged = _FIRST_RETRY_SECONDS, ""
        while not self._closed.is_set():
            if sum(thread.is_alive() for thread in self._threads) <= _HUNG_READERS:
                connection = self._follow_connection()
                if connection.has_frames:
                    pause, logged = _FIRST_RETRY_SECONDS, ""
            if self.logs and self.message not in ("", logged):
                logged = self.message
                _log.warning("%s Reconnecting.", logged)
            self._closed.wait(pause)
            pause = min(2 * pause, _SLOWEST_RETRY_SECONDS)

    def _follow_connection(self) -> _Connection:
        connection = _Connection(max(_OPENING_SECONDS, self._timeout))
        reader = self._start(self._read, connection)
        while reader.is_alive() and time.monotonic() < connection.deadline:
            if self._closed.wait(_WATCH_SECONDS):
                break
        with self._changed:
            connection.is_abandoned = True
            if connection.failure:
                self._report("lost", f"{self._name} {connection.failure}. {self._advice()}")
            else:
                self._report_stalled()
        if connection.changed_at is not None and not connection.pictures and not connection.failure:
            self._warming_seconds *= 2  # however slow its start is, some opening outlasts it
        return connection

    def _report_stalled(self) -> None:
        self._report("stalled", f"{self._name} gives no new picture. {self._advice()}")

    def _read(self, connection: _Connection) -> None:
        capture = None
        try:
            capture = self._connect()
            if not capture.isOpened():
                connection.failure = "cannot be opened"
                return
            with suppress(AttributeError):  # a capture of the user's own needs only to read
                self.fps = _positive(capture.get(_CAP_PROP_FPS))
            while not connection.is_abandoned:
                found, pixels = capture.read()
                found = found and pixels is not None
                connection.failure = "" if found else "gives no frames"
                if not found:
                    timeouts = _FAILING_START_TIMEOUTS if connection.changed_at is None else 1
                    connection.deadline = min(
                        connection.deadline, time.monotonic() + timeouts * self._timeout
                    )
                if not (found and self._accept(connection, in_color(pixels))):
                    self._closed.wait(_WATCH_SECONDS)
        except CaptureError as error:
            connection.failure = str(error)
        except Exception as error:  # on this thread nobody else could see it
            connection.failure = f"failed ({type(error).__name__}: {str(error).strip()})"
        finally:
            if capture is not None:
                with suppress(Exception):
                    capture.release()

    def _accept(self, connection: _Connection, pixels: np.ndarray) -> bool:
        """Publishes a frame unless it is the last one again, as some drivers give once unplugged."""
        previous, now = self._previous, time.monotonic()
        if self._may_freeze and previous is not None and _is_same(previous, pixels):
            self._note_repeat(connection, pixels, now)
            return False
        pixels = pixels.copy()  # the capture may fill its array again
        if not connection.has_moved and not _is_blank(pixels):
            connection.pictures += 1
        with self._changed:
            if not connection.is_abandoned:
                connection.deadline, connection.changed_at = now + self._timeout, now
                connection.has_frames, self._previous = True, pixels
                self._publish(pixels)
        return True

    def _note_repeat(self, connection: _Connection, pixels: np.ndarray, now: float) -> None:
        if connection.changed_at is None:
            connection.changed_at = now
            # No sensor gives the same picture in two openings. A shared screen does.
            self._shows_stills |= not _is_blank(pixels)
        patience = self._timeout if connection.has_moved else self._warming_seconds
        frozen_at = math.inf if self._shows_stills else connection.changed_at + patience
        with self._changed:
            if not connection.is_abandoned:
                connection.deadline = min(now + _WATCH_SECONDS + self._timeout, frozen_at)
                if now > connection.changed_at + self._timeout and self.status != "stalled":
                    self._report_stalled()


def _is_blank(pixels: np.ndarray) -> bool:
    return bool((pixels[::8, ::8] == pixels[0, 0]).all() and (pixels == pixels[0, 0]).all())


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    # A sensor's noise shows in a few rows already, which spares comparing the rest.
    return np.array_equal(first[::32], second[::32]) and np.array_equal(first, second)


def _positive(value: float) -> float | None:
    return value if 0 < value < math.inf else None
