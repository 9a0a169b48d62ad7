"""Learns what work costs on a device. Times are seconds."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Sequence
from typing import Any

from tensel._gl.timers import Timer

# Before a dispatch is measured, it is taken to cost this many times what its relatives suggest.
_CAUTION_SAME_PROGRAM = 2
_CAUTION_OTHER_PROGRAM = 4

# A doubt is the variance of an estimate's logarithm: 0.01 means "right to about 10%".
_LAP_NOISE = 0.01
_FIRST_DOUBT = 0.1
_SETTLED_DOUBT = 0.05
_COST_DRIFT = 2e-4  # doubt added at each lap
_FIXED_DRIFT = 2e-4
_LOAD_DRIFT = 0.004  # doubt added for each budget's worth of work
_LOAD_JUMP = 0.1  # the share of a repeated surprise that is added to the doubt in the load
_MOST_SURPRISE = math.log(2.5)  # the host may have been descheduled, or the GPU lent to another program
_PULL_TO_REST = 0.002  # hands a lasting change of load over to the dispatches' own costs
_BATCH_PERIOD = 7  # sharing a batch's time out among its members is slow, so it is done only this seldom


class Cost:
    """What one of a dispatch's `groups` costs. `kind` is shared by dispatches that run the same code."""

    __slots__ = ("doubt", "groups", "kind", "seconds", "work")

    def __init__(self, kind: Any, work: float, groups: int = 1) -> None:
        self.kind, self.work, self.groups = kind, max(work, 1), groups
        self.forget()

    def forget(self) -> None:
        self.seconds = math.inf  # at a load of 1
        self.doubt = math.inf

    @property
    def is_settled(self) -> bool:
        return self.doubt < _SETTLED_DOUBT


class CostModel:
    """A slice takes `load * (fixed + groups * cost.seconds)`.

    A Kalman filter on the logarithms blames each surprise on these three by how doubtful they are. So a new
    dispatch learns its own cost, while a change that surprises settled ones goes to `load`, and is then
    known for dispatches that have not run since.
    """

    def __init__(self, timer: Timer) -> None:
        self.load, self._load_doubt = 1.0, 0.0
        self.fixed, self._fixed_doubt = timer.dispatch_seconds, _FIRST_DOUBT
        self._timer = timer
        self._first_rate = timer.operation_seconds
        self._rates: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
        self._all_seconds = self._all_work = 0.0
        self._last_surprise = 0.0
        self._batches = 0

    def _group_seconds(self, cost: Cost) -> float:
        if cost.seconds < math.inf:
            return cost.seconds
        if cost.kind in self._rates:
            return _CAUTION_SAME_PROGRAM * self._rates[cost.kind] * cost.work
        rate = self._all_seconds / self._all_work if self._all_work else self._first_rate
        return _CAUTION_OTHER_PROGRAM * rate * cost.work

    def seconds(self, cost: Cost, groups: int) -> float:
        return self.load * (self.fixed + groups * self._group_seconds(cost))

    def groups_within(self, cost: Cost, seconds: float, left: int) -> int:
        """How many of `left` groups fit: all, enough to fill the device, or none."""
        groups = (seconds / self.load - self.fixed) / self._group_seconds(cost)
        lanes = self._timer.lanes
        if groups >= left:
            return left
        if groups < lanes:
            return 0
        # A rasteriser deals groups out evenly to its threads, and waits for the one that got most.
        return int(groups) // lanes * lanes if self._timer.is_synchronous else int(groups)

    def batch_within(
        self, costs: Sequence[Cost], start: int, seconds: float, extra: float
    ) -> tuple[int, float]:
        """Where the measured dispatches from `start` on stop fitting whole, and the time of those that do.

        Each needs `extra` seconds of room beside its own time.
        """
        room, each, total, stop = seconds / self.load, self.fixed + extra / self.load, 0.0, start
        for cost in itertools.islice(costs, start, None):
            more = total + each + cost.groups * cost.seconds
            if more >= room:
                break
            total, stop = more, stop + 1
        return stop, self.load * total - extra * (stop - start)

    def learn(self, costs: Sequence[Cost], groups: int | None, seconds: float, budget: float) -> None:
        """Takes in the time of `groups` of one dispatch or, with None, of a batch of whole ones."""
        seconds = max(seconds, 1e-9)
        if groups is None:
            self._batches += 1
            if len(costs) > _BATCH_PERIOD and self._batches % _BATCH_PERIOD:
                return
            parts = [cost.groups * cost.seconds for cost in costs]
        elif costs[0].seconds < math.inf:
            parts = [groups * costs[0].seconds]
        else:
            self._meet(costs[0], groups, seconds / self.load)
            return
        overhead = len(costs) * self.fixed
        forecast = overhead + sum(parts)
        if forecast == math.inf:  # forgotten while the lap was in flight
            return
        surprise = math.log(seconds / (self.load * forecast))
        if all(cost.is_settled for cost in costs):
            surprise = min(max(surprise, -_MOST_SURPRISE), _MOST_SURPRISE)
            self._load_doubt += _LOAD_JUMP * max(surprise * self._last_surprise, 0)
            self._last_surprise = surprise
        share_of_budget = min(self.load * forecast / budget, 1)
        self._load_doubt += _LOAD_DRIFT * share_of_budget
        fixed_share = overhead / forecast
        doubt = self._load_doubt + self._fixed_doubt * fixed_share**2
        doubt += sum([cost.doubt * (part / forecast) ** 2 for cost, part in zip(costs, parts, strict=True)])
        doubt += _LAP_NOISE + _FIRST_DOUBT * (self.fixed / forecast) ** 2

        for cost, part in zip(costs, parts, strict=True):
            gain = cost.doubt * part / forecast / doubt
            cost.seconds = max(cost.seconds * math.exp(min(gain, 1) * surprise), 1e-12)
            cost.doubt = min(cost.doubt * (1 - gain * part / forecast) + _COST_DRIFT, max(cost.doubt, 0.01))
        gain = self._fixed_doubt * fixed_share / doubt
        self.fixed = max(self.fixed * math.exp(min(gain, 1) * surprise), 1e-7)
        self._fixed_doubt = min(self._fixed_doubt * (1 - gain * fixed_share) + _FIXED_DRIFT, _FIRST_DOUBT)
        gain = self._load_doubt / doubt
        self.load = (self.load * math.exp(gain * surprise)) ** (1 - _PULL_TO_REST * share_of_budget)
        self._load_doubt *= 1 - gain

    def _meet(self, cost: Cost, groups: int, seconds: float) -> None:
        working = max(seconds - self.fixed, seconds / 4)
        cost.seconds = working / groups
        # A short slice is mostly overhead, and one of few groups leaves much of the device idle.
        # On the host's clock, any one lap may hold another process's turn.
        is_sample = groups < cost.groups / 2 or self._timer.is_synchronous
        cost.doubt = _LAP_NOISE + min((4 * self.fixed / working) ** 2, 1) + _FIRST_DOUBT * is_sample
        if working > 4 * self.fixed:
            self._rates[cost.kind] = cost.seconds / cost.work
            self._all_seconds += working
            self._all_work += groups * cost.work
