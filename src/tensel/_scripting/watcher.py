"""Notices that a file was saved, however the editor goes about it."""

from __future__ import annotations

import time
from pathlib import Path

# File systems round times by up to two seconds, so a second save can look like the first for this long.
_COARSEST_STAMP_SECONDS = 3.0
# Editors rename the file away or empty it before they write. Only a longer absence is meant.
_SAVE_SECONDS = 1.0
_WRITE_SECONDS = 0.01


class Watcher:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: tuple[int, ...] | None = None
        self._stamped_at = time.monotonic()
        self._content: bytes | None = None
        self._blank_since: float | None = None

    def poll(self) -> bytes | None:
        """The file's content, once for each save. Raises OSError while the file stays unreadable."""
        now = time.monotonic()
        try:
            status = self._path.stat()
            stamp = (status.st_mtime_ns, status.st_size, status.st_ino)
            if stamp == self._stamp and now - self._stamped_at > _COARSEST_STAMP_SECONDS:
                return None
            content = self._path.read_bytes()
        except OSError:
            if self._may_be_saving(now):
                return None
            self._stamp = None
            raise
        if not content and self._may_be_saving(now):
            return None
        self._blank_since = None
        if (stamp, content) == (self._stamp, self._content):
            return None
        if not self._stays(content):
            return None
        self._stamp, self._content, self._stamped_at = stamp, content, now
        return content

    def _stays(self, content: bytes) -> bool:
        """Half of a script may well compile, so an editor gets a moment to write more."""
        time.sleep(_WRITE_SECONDS)
        try:
            return self._path.read_bytes() == content
        except OSError:
            return False

    def _may_be_saving(self, now: float) -> bool:
        if self._blank_since is None:
            self._blank_since = now
        return now - self._blank_since < _SAVE_SECONDS
