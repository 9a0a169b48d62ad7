"""Finds how much of each frame is free. Budgets and lengths are counted in frames at the wanted rate."""

from __future__ import annotations

import math
from collections import deque
from statistics import median

from tensel._gl.timers import Timer

_LEAST, _MOST = 0.03, 0.95  # the budget's bounds
_RISE = 0.007  # in each frame of a search
_RETREAT = 0.9  # of the budget that filled the frames
_LEAST_FALL = 0.045  # after a miss, since the host's own work varies however small the budget is
_FULL = 0.92  # how long frames may grow where nothing holds them to the rate
_LATE, _VERY_LATE, _MISSED = 1.025, 1.1, 1.5
# A host whose own work is this many frames long will never reach the rate, and the least budget would starve
# its tasks. They get a share of its time instead, with a limit for a host that draws only now and then.
_OUT_OF_REACH, _SHARE_OF_HOST, _MOST_OUT_OF_REACH = 2.5, 0.25, 3.0
_WINDOW = 8  # frames that are judged together
_IN_FLIGHT = 3  # frames that a GPU may be behind
_SHORTEST_REST, _FIRST_REST, _LONGEST_REST = 60, 450, 3600  # frames between searches


class FreeTime:
    """A search raises the budget until the frames are full. Then it rests, and falls if frames come late.

    Without vsync the frames grow longer as they fill, so a search ends before one is late. With vsync all are
    equally long until they are too full, so a search may cost a frame, and each rest is longer than the last.
    Frames are timed on the device too, because the host runs ahead of a GPU and would notice much later.
    """

    def __init__(self, timer: Timer, fps: float) -> None:
        self._timer, self._period = timer, 1 / fps
        self._window: deque[tuple[float, float]] = deque(maxlen=_WINDOW)  # what a frame spent; its length
        self._frame = self._rested_from = self._rests_until = 0
        self._last_miss = self._last_work = -_WINDOW
        self._next_rest = _FIRST_REST
        self._ticked = math.inf
        self._hosts: deque[float] = deque([0.0], maxlen=_WINDOW)  # the frames without what was spent here
        self._shortest = math.inf  # the least mean length in this search

    def next_budget(self, seconds: float, spent: float) -> float:
        """Call it once a frame, with the last frame's budget and what was spent of it."""
        budget, now = seconds / self._period, self._timer.now()
        self._hosts.append((now - self._ticked - spent) / self._period)
        is_missed, self._ticked = now - self._ticked > _MISSED * self._period, now
        self._frame += 1
        self._timer.mark((self._frame, spent / self._period))
        if spent > _LEAST / 2 * self._period:
            self._last_work = self._frame
        intervals = self._timer.finished()
        if self._frame - self._last_work >= _WINDOW:
            return seconds  # however the frames go, it is not this budget's doing
        if min(self._hosts) > _OUT_OF_REACH:
            return min(_SHARE_OF_HOST * min(self._hosts), _MOST_OUT_OF_REACH) * self._period
        if is_missed and self._frame > self._rested_from + _IN_FLIGHT:
            budget = self._after_miss(budget)
        for (frame, then), length in intervals:
            if frame > self._rested_from + 1:  # the ones before tell of a budget that is gone
                self._window.append((then, length / self._period))
                budget = self._fitted(budget)
        if self._is_searching and spent > 0.7 * seconds:
            budget += _RISE
        return min(max(budget, _LEAST), _MOST) * self._period

    @property
    def _is_searching(self) -> bool:
        return self._frame >= self._rests_until

    def _after_miss(self, budget: float) -> float:
        is_repeated, self._last_miss = self._frame - self._last_miss < _WINDOW, self._frame
        if is_repeated:
            return self._rest(0.4 * budget, is_at_limit=False)
        if self._is_searching:
            return self._rest(min(_RETREAT * budget, budget - _LEAST_FALL), is_at_limit=True)
        return budget - _LEAST_FALL

    def _fitted(self, budget: float) -> float:
        # A late frame that waited for no refresh has no idle time: what was not spent here is the host's.
        recent = list(self._window)[-3:]
        hosts = [length - spent for spent, length in recent if _VERY_LATE < length < _MISSED]
        if len(hosts) > 1:
            return self._rest(max(min(1 - min(hosts), _RETREAT * budget), 0.4 * budget), self._is_searching)
        if len(self._window) < _WINDOW:
            return budget
        # The median skips the host's own hitches, and the light frames in which an inference ends.
        usual = median(length for _, length in self._window)
        if usual > _LATE:
            return self._rest(_RETREAT * (budget - (usual - 1)), is_at_limit=self._is_searching)
        if usual < 0.8 and self._frame > self._rested_from + _SHORTEST_REST:
            self._rests_until = 0
        if self._is_searching:
            self._shortest = min(self._shortest, usual)
            if self._shortest < _FULL + 0.015 and usual > max(_FULL, self._shortest + 0.025):
                return self._rest(budget - (usual - _FULL), is_at_limit=False)
        return budget

    def _rest(self, budget: float, is_at_limit: bool) -> float:
        frames = self._next_rest if is_at_limit else _SHORTEST_REST
        self._next_rest = min(2 * frames, _LONGEST_REST) if is_at_limit else _FIRST_REST
        self._rested_from, self._rests_until = self._frame, self._frame + frames
        self._window.clear()
        self._shortest = math.inf
        return budget
