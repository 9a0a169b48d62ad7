"""Notices that a file was saved, however the editor goes about it, on a thread so that no frame waits."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tensel._base.packages import require

_log = logging.getLogger("tensel")
# Editors rename the file away or empty it before they write. Only a longer absence is meant.
_SAVE_SECONDS = 1.0
# Half of a script may well compile, so an editor gets a moment to write more.
_WRITE_SECONDS = 0.02


class Snapshot(NamedTuple):
    content: bytes = b""
    stamp: tuple[int, ...] = ()  # tells two saves of the same text apart
    problem: str | None = None  # why the file cannot be read


class Watcher:
    def __init__(self, path: Path) -> None:
        require("cv2", "watchfiles", purpose="A ScriptHost")  # OpenCV writes a script's errors on the screen
        import watchfiles

        self._path = path
        self._latest = self._read()
        self._unclaimed = deque([self._latest], maxlen=1)
        self._stop = threading.Event()
        changes = watchfiles.watch(
            *{path.parent, path.resolve().parent},  # folders, since editors replace the file
            recursive=False,
            watch_filter=lambda *_: self._read() != self._latest,
            step=20,
            debounce=200,
            # No event comes from a network drive, a folder that was replaced or a link's new target.
            rust_timeout=250,
            yield_on_timeout=True,
            # To send events Windows holds the folder open, and then nobody could replace it.
            force_polling=sys.platform == "win32" or None,
            stop_event=self._stop,
        )
        self._thread = threading.Thread(target=self._run, args=[changes], name="tensel watcher", daemon=True)
        self._thread.start()

    def take(self) -> Snapshot | None:
        """The file as it was at first, and then once after each change."""
        return self._unclaimed.pop() if self._unclaimed else None

    def stop(self) -> None:
        self._stop.set()
        if threading.current_thread() is not self._thread:  # a finaliser may run on any thread
            self._thread.join(timeout=5)

    def _run(self, changes: Iterator[object]) -> None:
        try:
            for _ in changes:
                if self._read() != self._latest and (saved := self._settled()) != self._latest:
                    self._unclaimed.append(saved)
                    self._latest = saved
        except OSError as error:
            _log.error("Cannot watch %s for saves: %s. Set WATCHFILES_FORCE_POLLING=1.", self._path, error)

    def _settled(self) -> Snapshot:
        """The file, once the editor has finished with it."""
        deadline, latest = time.monotonic() + _SAVE_SECONDS, self._read()
        while not self._stop.wait(_WRITE_SECONDS):
            earlier, latest = latest, self._read()
            if latest.content == earlier.content and (latest.content or time.monotonic() >= deadline):
                break
        return latest

    def _read(self) -> Snapshot:
        try:
            status = self._path.stat()
            return Snapshot(self._path.read_bytes(), (status.st_mtime_ns, status.st_ino))
        except OSError as error:
            return Snapshot(
                problem=f"Cannot read {self._path}: {error.strerror}. It is loaded when it is back."
            )
