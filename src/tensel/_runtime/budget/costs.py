"""Learns what work costs on a device. Times are seconds."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Sequence
from typing import Any

# Before a dispatch is measured, it is taken to cost this many times what its relatives suggest.
_CAUTION_SAME_PROGRAM = 2
_CAUTION_OTHER_PROGRAM = 4

# A variance is that of an estimate's logarithm: 0.01 means "right to about 10%".
_TIMER_NOISE = 0.01
_FIRST_VARIANCE = 0.1
_SETTLED_VARIANCE = 0.05
_COST_DRIFT = 2e-4  # variance added at each measurement
_FIXED_DRIFT = 2e-4
_LOAD_DRIFT = 0.004  # variance added for each budget's worth of work
_LOAD_JUMP = 0.1  # the share of a repeated surprise that is added to the load's variance
_MOST_SURPRISE = math.log(2.5)  # the host may have been descheduled, or the GPU lent to another program
_PULL_TO_REST = 0.002  # hands a lasting change of load over to the dispatches' own costs
_BATCH_PERIOD = 7  # sharing a batch's time out among its members is slow, so it is done only this seldom


class Cost:
    """What one of the `groups` of a piece of work costs. Pieces of one `kind` run the same code."""

    __slots__ = ("groups", "kind", "seconds", "variance", "work")

    def __init__(self, kind: Any, work: float, groups: int = 1) -> None:
        self.kind, self.work, self.groups = kind, max(work, 1), groups
        self.forget()

    def forget(self) -> None:
        self.seconds = math.inf  # at a load of 1
        self.variance = math.inf

    @property
    def is_settled(self) -> bool:
        return self.variance < _SETTLED_VARIANCE


class CostModel:
    """A range takes `load * (fixed + groups * cost.seconds)`.

    A Kalman filter on the logarithms blames each surprise on these three by how uncertain they are. So a new
    dispatch learns its own cost, while a change that surprises settled ones goes to `load`, and is then
    known for dispatches that have not run since.
    """

    def __init__(self, fixed: float, operation_seconds: float, is_wall_time: bool = True) -> None:
        self._is_wall_time = is_wall_time
        self.load, self._load_variance = 1.0, 0.0
        self.fixed, self._fixed_variance = fixed, _FIRST_VARIANCE
        self._first_rate = operation_seconds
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

    def groups_within(self, cost: Cost, seconds: float) -> float:
        return (seconds / self.load - self.fixed) / self._group_seconds(cost)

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
        if forecast == math.inf:  # forgotten while the measurement was in flight
            return
        surprise = math.log(seconds / (self.load * forecast))
        usual_surprise = min(max(surprise, -_MOST_SURPRISE), _MOST_SURPRISE)
        if groups is not None and surprise < usual_surprise and not costs[0].is_settled:
            self._meet(costs[0], groups, seconds / self.load)  # the first time held a stall
            return
        if all(cost.is_settled for cost in costs):
            surprise = usual_surprise
            self._load_variance += _LOAD_JUMP * max(surprise * self._last_surprise, 0)
            self._last_surprise = surprise
        share_of_budget = min(self.load * forecast / budget, 1)
        self._load_variance += _LOAD_DRIFT * share_of_budget
        fixed_share = overhead / forecast
        variance = self._load_variance + self._fixed_variance * fixed_share**2
        variance += sum(
            [cost.variance * (part / forecast) ** 2 for cost, part in zip(costs, parts, strict=True)]
        )
        variance += _TIMER_NOISE + _FIRST_VARIANCE * (self.fixed / forecast) ** 2

        for cost, part in zip(costs, parts, strict=True):
            gain = cost.variance * part / forecast / variance
            cost.seconds = max(cost.seconds * math.exp(min(gain, 1) * surprise), 1e-12)
            cost.variance = min(
                cost.variance * (1 - gain * part / forecast) + _COST_DRIFT, max(cost.variance, 0.01)
            )
        gain = self._fixed_variance * fixed_share / variance
        self.fixed = max(self.fixed * math.exp(min(gain, 1) * surprise), 1e-7)
        self._fixed_variance = min(
            self._fixed_variance * (1 - gain * fixed_share) + _FIXED_DRIFT, _FIRST_VARIANCE
        )
        gain = self._load_variance / variance
        self.load = (self.load * math.exp(gain * usual_surprise)) ** (1 - _PULL_TO_REST * share_of_budget)
        self._load_variance *= 1 - gain

    def _meet(self, cost: Cost, groups: int, seconds: float) -> None:
        working = max(seconds - self.fixed, seconds / 4)
        # A short range is mostly overhead, and one of few groups leaves much of the device idle.
        # On the host's clock, any one measurement may hold another process's turn.
        is_sample = groups < cost.groups / 2 or self._is_wall_time
        cost.variance = _TIMER_NOISE + min((4 * self.fixed / working) ** 2, 1) + _FIRST_VARIANCE * is_sample
        cost.seconds = working / groups  # last, since it marks the cost as measured
        if working > 4 * self.fixed:
            self._rates[cost.kind] = cost.seconds / cost.work
            self._all_seconds += working
            self._all_work += groups * cost.work
