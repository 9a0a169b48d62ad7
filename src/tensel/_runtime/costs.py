"""Learns what work costs on a device. Times are seconds."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

from tensel._gl.timers import Timer

# Before a dispatch is measured, it is taken to cost this many times what its relatives suggest.
_CAUTION_SAME_PROGRAM = 2
_CAUTION_OTHER_PROGRAM = 4
_MOST_SURPRISE = 3  # one lap counts as at most this many times its forecast, or this many times less
_MEMORY = 0.75  # the weight that a dispatch's earlier laps keep at each new one
_PULL_TO_REST = 0.03  # hands a lasting change of load over to the dispatches' own costs


class Cost:
    """The cost of one group of a dispatch. `kind` is shared by dispatches that run the same code."""

    __slots__ = ("groups", "kind", "seconds", "work")

    def __init__(self, kind: Any, work: float) -> None:
        self.kind, self.work = kind, max(work, 1)
        self.seconds = 0.0  # at a load of 1
        self.groups = 0.0  # how many groups `seconds` stands on: none until it is measured


Lap = Sequence[tuple[Cost, int]]  # what was timed together: costs, each with its count of groups


class CostModel:
    """A slice costs `load * (fixed + groups * seconds)`.

    Each dispatch's own `seconds` is learnt slowly, once or a few times an inference. `load` is common to all
    and follows within a step, so a change is known for dispatches that have not run since.
    """

    def __init__(self, timer: Timer) -> None:
        self.load = 1.0
        self.fixed = timer.dispatch_seconds
        self._lanes = timer.lanes
        self._first_rate = timer.operation_seconds
        self._rates: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
        self._all_seconds = self._all_work = 0.0
        self._recent_seconds = self._recent_forecast = 0.0

    def group_seconds(self, cost: Cost) -> float:
        if cost.groups:
            return self.load * cost.seconds
        if cost.kind in self._rates:
            return self.load * _CAUTION_SAME_PROGRAM * self._rates[cost.kind] * cost.work
        rate = self._all_seconds / self._all_work if self._all_work else self._first_rate
        return self.load * _CAUTION_OTHER_PROGRAM * rate * cost.work

    def seconds(self, cost: Cost, groups: int) -> float:
        return self.load * self.fixed + groups * self.group_seconds(cost)

    def groups_within(self, cost: Cost, seconds: float, left: int) -> int:
        """How many of `left` groups fit: all, or a multiple of the device's lanes, which may be none."""
        groups = (seconds - self.load * self.fixed) / self.group_seconds(cost)
        return left if groups >= left else max(int(groups) // self._lanes * self._lanes, 0)

    def learn(self, lap: Lap, seconds: float, horizon: float) -> None:
        """`horizon` is about how much of the latest time the load should reflect."""
        seconds = max(seconds, 1e-9)
        first, first_groups = lap[0]
        if len(lap) == 1 and not first.groups:
            self._meet(first, first_groups, seconds / self.load)
            return
        forecast = len(lap) * self.fixed + sum([cost.seconds * groups for cost, groups in lap])
        # The host may have been descheduled, or the GPU lent to another program.
        surprise = min(max(seconds / (self.load * forecast), 1 / _MOST_SURPRISE), _MOST_SURPRISE)
        seconds = surprise * self.load * forecast
        kept = math.exp(-seconds / horizon)
        self._recent_seconds = kept * self._recent_seconds + seconds
        self._recent_forecast = kept * self._recent_forecast + forecast
        rest = _PULL_TO_REST * self._recent_seconds
        self.load = (self._recent_seconds + rest) / (self._recent_forecast + rest)
        error = seconds / (self.load * forecast) - 1
        for cost, groups in lap:
            cost.groups = _MEMORY * cost.groups + groups
            cost.seconds = max(cost.seconds * (1 + error * groups / cost.groups), 1e-12)

    def _meet(self, cost: Cost, groups: int, seconds: float) -> None:
        # A dispatch that is quicker than the assumed fixed cost shows that to be too high.
        self.fixed = max(min(self.fixed, seconds), 1e-7)
        working = max(seconds - self.fixed, seconds / 8)
        cost.seconds, cost.groups = working / groups, groups / 4
        # Tiny dispatches are all overhead, and say nothing of the speed of their code.
        if working > 4 * self.fixed:
            self._rates[cost.kind] = cost.seconds / cost.work
            self._all_seconds += working
            self._all_work += groups * cost.work
