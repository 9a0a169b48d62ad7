"""Times queued work without waiting for it."""

from __future__ import annotations

import ctypes
import os
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from tensel._base.interrupts import Held
from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.scope import StateScope

Clock = Callable[[], float]
Intervals = list[tuple[Any, float]]  # each one's label and seconds

_TIMESTAMP = 0x8E28
_TIME_ELAPSED = 0x88BF
_CURRENT_QUERY = 0x8865
_QUERY_RESULT = 0x8866
_QUERY_RESULT_AVAILABLE = 0x8867
_QUERIES = 512
_MOST_RASTERISER_THREADS = 32


class Timer(Protocol):
    """A stopwatch for the device. Times are seconds."""

    now: Clock  # the host's time
    lanes: int  # groups that run side by side: a shorter range is no quicker

    def settle(self) -> None:
        """Keeps work that was queued earlier out of the next interval."""

    def start(self) -> None:
        """Starts an interval."""

    def mark(self, label: Any) -> None:
        """Ends the interval, for `finished` to report under `label`, and starts the next."""

    def stop(self) -> None:
        """Drops the interval that is running. Call it before the host's own code runs again."""

    def finished(self, wait: bool = False) -> Intervals:
        """The intervals that the device has completed since the last call; with `wait`, all."""


def timer_for(device: Device) -> Timer:
    if device.profile.is_synchronous:  # vertex shaders run on the calling thread
        return WallTimer(device, rasteriser_threads() if device.has_compute else 1)
    return TimestampTimer(device) if device.has_compute else ElapsedTimer(device)


def rasteriser_threads() -> int:
    """llvmpipe's own rule, since OpenGL has no way to ask."""
    setting = os.environ.get("LP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(int(setting) if setting.isdecimal() else cores, 1), _MOST_RASTERISER_THREADS)


class WallTimer:
    """For software renderers, which run a dispatch inside its call and whose timer queries are false."""

    def __init__(self, device: Device, threads: int, clock: Clock = time.perf_counter) -> None:
        self._device = device
        self.now = clock
        self.lanes = threads
        self._started = 0.0
        self._intervals: Intervals = []

    def settle(self) -> None:
        self._device.barrier(api.SHADER_STORAGE_BARRIER)  # llvmpipe puts off its draws until a barrier

    def start(self) -> None:
        self._started = self.now()

    def mark(self, label: Any) -> None:
        started, self._started = self._started, self.now()
        self._intervals.append((label, self._started - started))

    def stop(self) -> None:
        pass

    def finished(self, wait: bool = False) -> Intervals:
        intervals, self._intervals = self._intervals, []
        return intervals


class _QueryTimer:
    """For GPUs. It owns a fixed set of query objects; while all are in flight, intervals go untimed."""

    def __init__(self, device: Device, clock: Clock = time.perf_counter) -> None:
        self._device, self._gl = device, device.gl
        self.now = clock
        self.lanes = 16  # a weak GPU; `prepare` measures it
        self._idle = deque(device.gl.generate(device.gl.GenQueries) for _ in range(_QUERIES))
        weakref.finalize(self, device.garbage.append, partial(_delete, device.gl, list(self._idle)))
        self._in_flight: deque[tuple[int, Any]] = deque()  # the label None is no interval's
        self._answer = (ctypes.c_uint64 * 1)()

    def settle(self) -> None:
        pass  # a query begins when all before it is done

    def _answers(self, wait: bool) -> list[tuple[Any, int]]:
        """The label and the nanoseconds of each query that is done."""
        answers: list[tuple[Any, int]] = []
        if not self._in_flight:
            return answers
        with StateScope(self._device) as scope:
            if self._gl.has_query_buffers:  # our pointer would be taken for an offset into the host's
                scope.bind_buffer(api.QUERY_BUFFER, 0)
            while self._in_flight and (wait or self._ask(_QUERY_RESULT_AVAILABLE)):
                nanoseconds = self._ask(_QUERY_RESULT)
                name, label = self._in_flight.popleft()
                self._idle.append(name)
                answers.append((label, nanoseconds))
        return answers

    def _ask(self, question: int) -> int:
        self._gl.GetQueryObjectui64v(self._in_flight[0][0], question, self._answer)
        return self._answer[0]


class TimestampTimer(_QueryTimer):
    """Timestamps, unlike elapsed-time queries, cannot collide with a query of the host's."""

    def __init__(self, device: Device, clock: Clock = time.perf_counter) -> None:
        super().__init__(device, clock)
        for name in self._idle:
            device.gl.QueryCounter(name, _TIMESTAMP)  # a name becomes an object at its first use
        self._is_running = False
        self._last_nanoseconds = 0

    def start(self) -> None:
        self._stamp(None)

    def mark(self, label: Any) -> None:
        self._stamp(label if self._is_running else None)

    def stop(self) -> None:
        pass

    def _stamp(self, label: Any) -> None:
        self._is_running = bool(self._idle)
        if self._is_running:
            name = self._idle.popleft()
            self._gl.QueryCounter(name, _TIMESTAMP)
            self._in_flight.append((name, label))

    def finished(self, wait: bool = False) -> Intervals:
        intervals: Intervals = []
        for label, nanoseconds in self._answers(wait):
            started, self._last_nanoseconds = self._last_nanoseconds, nanoseconds
            if label is not None and nanoseconds >= started:  # a narrow counter wraps
                intervals.append((label, (nanoseconds - started) * 1e-9))
        return intervals


class ElapsedTimer(_QueryTimer):
    """For a Mac, whose timestamps do not work. Such queries cannot nest, so it gives way to the host's."""

    def __init__(self, device: Device, clock: Clock = time.perf_counter) -> None:
        super().__init__(device, clock)
        self._running: int | None = None
        if not self._host_is_timing():
            for name in self._idle:  # a name becomes an object at its first use
                self._gl.BeginQuery(_TIME_ELAPSED, name)
                self._gl.EndQuery(_TIME_ELAPSED)

    def _host_is_timing(self) -> bool:
        return bool(self._gl.ask(self._gl.GetQueryiv, _TIME_ELAPSED, _CURRENT_QUERY)[0])

    def start(self) -> None:
        self.stop()
        if not self._host_is_timing():
            self._begin()

    def mark(self, label: Any) -> None:
        if self._end(label):
            self._begin()

    def stop(self) -> None:
        self._end(None)

    def _begin(self) -> None:
        if self._idle:
            with Held():
                self._running = self._idle.popleft()
                self._gl.BeginQuery(_TIME_ELAPSED, self._running)

    def _end(self, label: Any) -> bool:
        if self._running is None:
            return False
        with Held():
            self._gl.EndQuery(_TIME_ELAPSED)
            self._in_flight.append((self._running, label))
            self._running = None
        return True

    def finished(self, wait: bool = False) -> Intervals:
        return [
            (label, 1e-9 * nanoseconds) for label, nanoseconds in self._answers(wait) if label is not None
        ]


def _delete(gl: api.GL, queries: list[int]) -> None:
    for name in queries:
        gl.delete(gl.DeleteQueries, name)
