"""Notices that files were saved, however the editor goes about it, on a thread so that no frame waits."""

from __future__ import annotations

import io
import logging
import os
import sys
import threading
import time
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
        self._latest = {path: _snapshot(path)}
        self._unclaimed = dict(self._latest)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        changes = watchfiles.watch(
            *{path.parent, path.resolve().parent},  # folders, since editors replace the file
            recursive=False,
            watch_filter=lambda *_: bool(self._changes()),
            step=20,
            debounce=200,
            # No event comes from other folders, a network drive, a replaced folder or a link's new target.
            rust_timeout=250,
            yield_on_timeout=True,
            # To send events Windows holds the folder open, and then nobody could replace it.
            force_polling=sys.platform == "win32" or None,
            stop_event=self._stop,
        )
        self._thread = threading.Thread(target=self._run, args=[changes], name="tensel watcher", daemon=True)
        self._thread.start()

    def add(self, path: Path) -> Snapshot:
        """Watches one more file, and gives it as it was last seen."""
        if path not in self._latest:
            snapshot = _snapshot(path)
            with self._lock:
                self._latest = self._latest | {path: snapshot}
        return self._latest[path]

    def take(self) -> dict[Path, Snapshot]:
        """The first file as it was at first, and then each file once after each change."""
        with self._lock:
            saves, self._unclaimed = self._unclaimed, {}
        return saves

    def stop(self) -> None:
        self._stop.set()
        if threading.current_thread() is not self._thread:  # a finaliser may run on any thread
            self._thread.join(timeout=5)

    def _run(self, changes: Iterator[object]) -> None:
        try:
            for _ in changes:
                if self._changes():
                    saves = self._settled()
                    with self._lock:
                        self._unclaimed |= saves
                        self._latest = self._latest | saves
        except OSError as error:
            _log.error("Cannot watch %s for saves: %s. Set WATCHFILES_FORCE_POLLING=1.", self._path, error)

    def _settled(self) -> dict[Path, Snapshot]:
        """The changed files, once the editor has finished with them."""
        deadline, latest = time.monotonic() + _SAVE_SECONDS, self._changes()
        while not self._stop.wait(_WRITE_SECONDS):
            earlier, latest = _contents(latest), self._changes()
            if _contents(latest) == earlier and (all(earlier.values()) or time.monotonic() >= deadline):
                break
        return latest

    def _changes(self) -> dict[Path, Snapshot]:
        return {path: now for path, last in self._latest.items() if (now := _snapshot(path)) != last}


def _contents(snapshots: dict[Path, Snapshot]) -> dict[Path, bytes]:
    return {path: snapshot.content for path, snapshot in snapshots.items()}


def _snapshot(path: Path) -> Snapshot:
    try:
        with io.FileIO(path) as file:  # `open` would count as the script's own reading
            status = os.fstat(file.fileno())
            return Snapshot(file.read(), (status.st_mtime_ns, status.st_ino))
    except OSError as error:
        return Snapshot(problem=f"Cannot read {path}: {error.strerror}. It is loaded when it is back.")
