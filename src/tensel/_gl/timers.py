"""Times queued work without waiting for it."""

from __future__ import annotations

import ctypes
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from tensel._gl import api
from tensel._gl.device import Device

Clock = Callable[[], float]

_TIMESTAMP = 0x8E28
_QUERY_RESULT = 0x8866
_QUERY_RESULT_AVAILABLE = 0x8867
_QUERIES = 512
_MOST_RASTERISER_THREADS = 32


class Timer(Protocol):
    """A stopwatch for the device. Times are seconds."""

    now: Clock  # the host's time
    is_synchronous: bool  # whether a dispatch is over when its call returns
    lanes: int  # groups that run side by side: a smaller slice is no quicker
    dispatch_seconds: float  # about what a dispatch costs before it does any work
    operation_seconds: float  # what one operation costs on a slow device of this kind

    def settle(self) -> None:
        """Keeps the host's own queued work out of the time of a step."""

    def start(self) -> None:
        """Starts a lap."""

    def lap(self, label: Any) -> None:
        """Ends the lap, for `finished` to report under `label`, and starts the next."""

    def finished(self) -> Iterator[tuple[Any, float]]:
        """The laps that the device has completed since the last call. Never waits."""

    def release(self) -> None: ...


def timer_for(device: Device) -> Timer:
    return WallTimer(device.gl, rasteriser_threads()) if device.is_software else TimestampTimer(device.gl)


def rasteriser_threads() -> int:
    """llvmpipe's own rule, since OpenGL has no way to ask."""
    setting = os.environ.get("LP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(int(setting) if setting.isdecimal() else cores, 1), _MOST_RASTERISER_THREADS)


class WallTimer:
    """For software renderers, which run a dispatch inside its call and whose timer queries are false."""

    is_synchronous = True
    dispatch_seconds = 20e-6
    operation_seconds = 0.25e-9

    def __init__(self, gl: api.GL, threads: int, clock: Clock = time.perf_counter) -> None:
        self._gl = gl
        self.now = clock
        self.lanes = threads
        self._started = 0.0
        self._laps: deque[tuple[Any, float]] = deque()

    def settle(self) -> None:
        # llvmpipe draws what the host has queued at the first barrier, whichever dispatch that belongs to.
        self._gl.MemoryBarrier(api.SHADER_STORAGE_BARRIER)

    def start(self) -> None:
        self._started = self.now()

    def lap(self, label: Any) -> None:
        started, self._started = self._started, self.now()
        self._laps.append((label, self._started - started))

    def finished(self) -> Iterator[tuple[Any, float]]:
        while self._laps:
            yield self._laps.popleft()

    def release(self) -> None:
        self._laps.clear()


class TimestampTimer:
    """For GPUs. Timestamps, unlike elapsed-time queries, cannot collide with a query of the host's.

    It owns a fixed set of query objects; while all are in flight, laps go untimed.
    """

    is_synchronous = False
    lanes = 16  # a weak GPU; `prepare` measures it
    dispatch_seconds = 4e-6
    operation_seconds = 0.01e-9

    def __init__(self, gl: api.GL, clock: Clock = time.perf_counter) -> None:
        self._gl = gl
        self.now = clock
        self._names: list[int] = []
        self._idle: deque[int] = deque()
        self._in_flight: deque[tuple[int, Any]] = deque()  # the label None marks a start
        self._is_running = False
        self._last_nanoseconds = 0
        self._answer = (ctypes.c_uint64 * 1)()

    def settle(self) -> None:
        gl = self._gl
        while len(self._names) < _QUERIES:
            name = gl.generate(gl.GenQueries)
            self._names.append(name)
            gl.QueryCounter(name, _TIMESTAMP)  # a name becomes an object at its first use
            self._idle.append(name)

    def start(self) -> None:
        self._stamp(None)

    def lap(self, label: Any) -> None:
        self._stamp(label if self._is_running else None)

    def _stamp(self, label: Any) -> None:
        self._is_running = bool(self._idle)
        if self._is_running:
            name = self._idle.popleft()
            self._gl.QueryCounter(name, _TIMESTAMP)
            self._in_flight.append((name, label))

    def finished(self) -> Iterator[tuple[Any, float]]:
        if not self._in_flight:
            return
        gl = self._gl
        # With a query buffer bound, OpenGL 4.4 takes our pointer for an offset into that buffer.
        host_buffer = gl.integer(api.QUERY_BUFFER_BINDING) if gl.has_query_buffers else 0
        laps = []
        try:
            if host_buffer:
                gl.BindBuffer(api.QUERY_BUFFER, 0)
            while self._in_flight and self._ask(_QUERY_RESULT_AVAILABLE):
                started, self._last_nanoseconds = self._last_nanoseconds, self._ask(_QUERY_RESULT)
                name, label = self._in_flight.popleft()
                self._idle.append(name)
                if label is not None and self._last_nanoseconds >= started:  # a narrow counter wraps
                    laps.append((label, (self._last_nanoseconds - started) * 1e-9))
        finally:
            if host_buffer:
                gl.BindBuffer(api.QUERY_BUFFER, host_buffer)
        yield from laps

    def _ask(self, question: int) -> int:
        self._gl.GetQueryObjectui64v(self._in_flight[0][0], question, self._answer)
        return self._answer[0]

    def release(self) -> None:
        self._idle.clear()
        self._in_flight.clear()
        while self._names:
            self._gl.delete(self._gl.DeleteQueries, self._names.pop())
