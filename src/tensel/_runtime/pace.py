"""Decides how much of an inference one call queues."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable

from tensel._gl.sync import Fence
from tensel._gl.timers import Timer
from tensel._runtime.commands import Cursor
from tensel._runtime.costs import Cost, CostModel

# The share of a budget to plan for. A GPU's step cannot be corrected while it runs, so it gets more margin.
_AIM_SYNCHRONOUS = 0.97
_AIM_ASYNCHRONOUS = 0.9
_CHORE_SHARE = 0.5  # host work of unknown length starts only in this first part of a step
_FIRST_PART = 0.7  # the share of the time left that is queued before another look at the clock
_LEAST_SLICE = 4  # a slice that only fills up a step must be worth this many times a dispatch's fixed cost
_LONG_SLICE = 64  # from this many times that cost, such a look is worth cutting a slice in two
_FIRST_HOST_SECONDS = 20e-6
_AS_FORECAST = 0.06  # a lap this close to its forecast is not worth the time to learn from
_LONGEST_FRAME = 0.02


class Pace:
    """Lets everything through up to a layer, and waits where it must. A method's False means: not now."""

    def __init__(self, last_layer: float = math.inf) -> None:
        self._last_layer = last_layer

    def allows_chore(self) -> bool:
        """Whether to plan, upload or compile one more thing."""
        return True

    def queue(self, cursor: Cursor) -> bool:
        stop = len(cursor.commands)
        if self._last_layer < math.inf:
            later = (i for i in range(cursor.index, stop) if cursor.commands[i].layer > self._last_layer)
            stop = next(later, stop)
        cursor.queue_until(stop)
        return cursor.is_done

    def transfer(self, cost: Cost, copy: Callable[[], None], layer: float) -> bool:
        """Makes copies that cannot be divided, which come before `layer`."""
        if layer > self._last_layer:
            return False
        copy()
        return True

    def has_passed(self, fence: Fence) -> bool:
        fence.wait()
        return True


class Profiler(Pace):
    """Times each dispatch alone, and adds up the seconds and dispatches of each layer."""

    def __init__(self, time: Callable[[Callable[[], None]], float]) -> None:
        super().__init__()
        self._time = time
        self.seconds: defaultdict[int, float] = defaultdict(float)
        self.dispatches: defaultdict[int, int] = defaultdict(int)

    def queue(self, cursor: Cursor) -> bool:
        while not cursor.is_done:
            layer = cursor.commands[cursor.index].layer
            self.seconds[layer] += self._time(lambda: cursor.queue_until(cursor.index + 1))
            self.dispatches[layer] += 1
        return True


class Budget(Pace):
    """Spends a time on the host's work and the device's together. Never waits, and always does some."""

    def __init__(self, timer: Timer) -> None:
        super().__init__()
        self.timer, self.costs = timer, CostModel(timer)
        self._seconds = self._deadline = math.inf
        self._has_worked = False
        self.forecast_seconds = 0.0  # of the GPU work that this step has queued
        # What it takes the host to queue a dispatch, where the timer does not see that.
        self._host_seconds = 0.0 if timer.is_synchronous else _FIRST_HOST_SECONDS

    def open(self, seconds: float) -> None:
        timer = self.timer
        timer.settle()
        self._seconds = max(seconds, 1e-9) * (_AIM_SYNCHRONOUS if timer.is_synchronous else _AIM_ASYNCHRONOUS)
        self._deadline = timer.now() + self._seconds
        self._has_worked, self.forecast_seconds = False, 0.0
        self.learn()

    def learn(self) -> None:
        for (costs, groups, forecast), seconds in self.timer.finished():
            if not (abs(seconds - forecast) < _AS_FORECAST * forecast and costs[0].is_settled):
                self.costs.learn(costs, groups, seconds, min(self._seconds, _LONGEST_FRAME))

    def _left(self) -> float:
        return self._deadline - self.timer.now()

    def _spend(self, forecast: float) -> None:
        self._has_worked = True
        if not self.timer.is_synchronous:
            self._deadline -= forecast
            self.forecast_seconds += forecast

    def allows_chore(self) -> bool:
        if self._has_worked and self._left() < (1 - _CHORE_SHARE) * self._seconds:
            return False
        self._has_worked = True
        return True

    def queue(self, cursor: Cursor) -> bool:
        self.timer.start()
        while not cursor.is_done:
            if not (self._queue_batch(cursor) or self._queue_slice(cursor)):
                return False
        return True

    def _queue_batch(self, cursor: Cursor) -> bool:
        if cursor.group:
            return False
        timer, start, started = self.timer, cursor.index, self.timer.now()
        room = self._deadline - started
        if room > self._seconds / 2:
            room *= _FIRST_PART
        stop, forecast = self.costs.batch_within(cursor.costs, start, room, self._host_seconds)
        if stop == start:
            return False
        cursor.queue_until(stop)
        timer.lap((cursor.costs[start:stop], None, forecast))
        self._spend(forecast)
        if not timer.is_synchronous:
            each = min((timer.now() - started) / (stop - start), 4 * self._host_seconds)
            self._host_seconds += (each - self._host_seconds) * min((stop - start) / 16, 0.5)
        return True

    def _queue_slice(self, cursor: Cursor) -> bool:
        command, costs, timer = cursor.commands[cursor.index], self.costs, self.timer
        cost, left = command.cost, command.groups - cursor.group
        least = min(timer.lanes, left)
        if not command.program.has_run:
            # The driver finishes compiling inside this dispatch, so its time teaches nothing.
            if not self.allows_chore():
                return False
            cursor.queue_groups(least)
            timer.start()
            self._spend(costs.seconds(cost, least))
            return True
        room, fixed = self._left(), costs.load * costs.fixed
        groups = costs.groups_within(cost, room, left)
        if groups < left and self._has_worked and (not groups or room < _LEAST_SLICE * fixed):
            return False
        is_long = room > max(_LONG_SLICE * fixed, self._seconds / 2)
        if timer.is_synchronous and (is_long or (not cost.is_settled and room > self._seconds / 4)):
            groups = costs.groups_within(cost, _FIRST_PART * room, left)
        groups = max(groups, least)
        forecast = costs.seconds(cost, groups)
        cursor.queue_groups(groups)
        timer.lap(((cost,), groups, forecast))
        self._spend(forecast)
        if timer.is_synchronous and not cost.is_settled:
            self.learn()
        return True

    def transfer(self, cost: Cost, copy: Callable[[], None], layer: float) -> bool:
        forecast = self.costs.seconds(cost, 1)
        if self._has_worked and forecast > self._left():
            return False
        self.timer.start()
        copy()
        self.timer.lap(((cost,), 1, forecast))
        self._spend(forecast)
        return True

    def has_passed(self, fence: Fence) -> bool:
        return fence.poll()
