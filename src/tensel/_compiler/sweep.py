"""Places blocks in the order of time, as a heap would. It packs less tightly, but its time is linear."""

from bisect import bisect_left, insort
from collections.abc import Sequence


class _Heap:
    def __init__(self, buffer_bytes: int) -> None:
        self.tops: list[int] = []
        self._buffer_bytes = buffer_bytes
        self._gaps: list[tuple[int, int, int]] = []  # size, buffer and start, sorted
        self._size_from: dict[tuple[int, int], int] = {}
        self._size_until: dict[tuple[int, int], int] = {}

    def take(self, size: int) -> tuple[int, int]:
        if (index := bisect_left(self._gaps, (size,))) < len(self._gaps):
            room, buffer, start = self._gaps[index]
            self._close(buffer, start, room)
            self.give(buffer, start + size, room - size)
            return buffer, start
        buffer = len(self.tops) - 1
        room = self._size_until.get((buffer, self.tops[-1]), 0) if self.tops else 0
        if not self.tops or self.tops[-1] - room + size > self._buffer_bytes:
            self.tops.append(size)
            return buffer + 1, 0
        start = self.tops[-1] - room
        if room:
            self._close(buffer, start, room)
        self.tops[-1] = start + size
        return buffer, start

    def give(self, buffer: int, start: int, size: int) -> None:
        if not size:
            return
        if after := self._size_from.get((buffer, start + size), 0):
            self._close(buffer, start + size, after)
        if before := self._size_until.get((buffer, start), 0):
            self._close(buffer, start - before, before)
        start, size = start - before, before + size + after
        insort(self._gaps, (size, buffer, start))
        self._size_from[buffer, start] = self._size_until[buffer, start + size] = size

    def _close(self, buffer: int, start: int, size: int) -> None:
        del self._gaps[bisect_left(self._gaps, (size, buffer, start))]
        del self._size_from[buffer, start], self._size_until[buffer, start + size]


def sweep(
    sizes: Sequence[int], lifetimes: Sequence[tuple[int, int]], buffer_bytes: int
) -> tuple[list[tuple[int, int]], list[int]]:
    """Each block's (buffer, offset), and each buffer's size. A lifetime includes both of its ends."""
    heap = _Heap(buffer_bytes)
    places = [(0, 0)] * len(sizes)
    events = [(time, is_end, i) for i, ends in enumerate(lifetimes) for is_end, time in enumerate(ends)]
    for _, is_end, index in sorted(events):
        if is_end:
            heap.give(*places[index], sizes[index])
        else:
            places[index] = heap.take(sizes[index])
    return places, heap.tops
