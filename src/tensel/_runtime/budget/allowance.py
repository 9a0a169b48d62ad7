"""Spends a stretch of time on the host's work and the device's together. Times are seconds."""

from __future__ import annotations

import math
import numbers
import weakref
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from tensel._base.errors import InputError
from tensel._gl import timers
from tensel._gl.device import Device
from tensel._gl.programs import Program
from tensel._gl.sync import Fence
from tensel._runtime.budget.costs import Cost, CostModel
from tensel._runtime.budget.cursor import Cursor
from tensel._runtime.budget.pace import Pace

T = TypeVar("T")

_LOADING_SHARE = 0.5  # host work of unknown length starts only in this first part of an allowance
_FIRST_PART = 0.7  # the share of the time left that is queued before another look at the clock
_LEAST_RANGE = 4  # a range that only fills up the time must be worth this many times a dispatch's fixed cost
_LONG_RANGE = 64  # from this many times that cost, such a look is worth cutting a range in two
_HOST_CALL_SECONDS = 1e-6
_FIRST_QUEUEING_SECONDS = 20e-6
_AS_FORECAST = 0.06  # a time this close to its forecast is not worth the time to learn from
# The aim falls after a call that overran, and creeps back. That settles where one in twenty overruns.
_OVERRUN, _HITCH = 1.1, 3
_LEAST_AIM, _AIM_FALL, _AIM_RISE = 0.72, 0.04, 0.002
_LONGEST_FRAME = 0.02
_REMEMBERED_COSTS = 512
LEAST_SHARE = 0.25  # of an allowance, that upkeep leaves to the inference
# The label of another's interval on the allowance's timer, which an interrupt may leave there.
UNLEARNT = (), None, 0.0


class Bands(NamedTuple):
    """A conversion or a draw whose state is bound. `queue(first, count)` does that range of its bands."""

    program: Program
    total: int
    work: float  # the operations of one band
    queue: Callable[[int, int], None]


class Paced:
    """A worker or a task. All its work goes through the allowance, so a call with no time left is cheap."""


def checked_seconds(budget_ms: Any) -> float:
    if not isinstance(budget_ms, numbers.Real) or isinstance(budget_ms, bool) or not float(budget_ms) > 0:
        raise InputError(f"budget_ms must be a positive number of milliseconds, got {budget_ms!r}.")
    return float(budget_ms) / 1000


def _usual(mean: float, seconds: float) -> float:
    """A running mean that one compile cannot spoil."""
    return mean + 0.25 * (min(seconds, 2 * mean + 0.001) - mean)


class Allowance(Pace):
    """Get it with `device.service(Allowance)`. It never waits, and always lets some work through."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self._profile = profile = device.profile
        self.timer = timers.timer_for(device)
        self.on_device = CostModel(
            profile.dispatch_seconds, profile.operation_seconds, profile.is_synchronous
        )
        self.on_host = CostModel(_HOST_CALL_SECONDS, _FIRST_QUEUEING_SECONDS)
        # Equal conversions and copies share what is known of them.
        self.cost_of = lru_cache(_REMEMBERED_COSTS)(Cost)
        self._queueing = Cost(Cursor, 1)  # the host's time for one dispatch, where the timer does not see it
        self._queueing.seconds, self._queueing.variance = _FIRST_QUEUEING_SECONDS, 0.1
        self._is_open = self._has_worked = False
        self._aim = profile.budget_aim
        # The usual time of each task's upkeep before and after its other work.
        self._upkeep: weakref.WeakKeyDictionary[Paced, tuple[float, float]] = weakref.WeakKeyDictionary()
        self.tick: object = None  # stands for the frame, during a FrameBudget's tick
        self._apart = 0.0  # the time of the user's code: a running total
        self._seconds = self._deadline = math.inf
        self._after_upkeep = math.inf  # what a task's upkeep has left to its inference
        self._queued = 0.0  # the GPU's time that the host's clock does not show: a running total
        self._optional = 0.0  # the time of bands that were let in because they fitted: a running total

    def now(self) -> float:
        """A clock that also runs for the GPU's time, as soon as the work is queued."""
        return self.timer.now() + self._queued

    @property
    def left(self) -> float:
        return self._deadline - self._queued - self.timer.now()

    def within(self, seconds: float, action: Callable[..., T], *arguments: Any) -> T:
        """Calls `action` with that much time to spend. In a nested call, it has no more than is left."""
        was_open, deadline = self._is_open, self._deadline
        try:
            if was_open:
                self._deadline = min(deadline, self.now() + seconds)
                return action(*arguments)
            self._is_open, self._has_worked = True, False
            self.timer.settle()
            started, apart = self.now(), self._apart
            self._seconds = max(seconds, 1e-9) * self._aim
            self._deadline = started + self._seconds
            self.learn()
            result = action(*arguments)
            self._adjust_aim((self.now() - started - (self._apart - apart)) / max(seconds, 1e-9))
            return result
        finally:
            self._is_open, self._deadline = was_open, deadline
            if not was_open:
                self.timer.stop()

    def _adjust_aim(self, used: float) -> None:
        """Leaves more room on a machine whose times scatter. No margin would have prevented a hitch."""
        aim = self._aim - _AIM_FALL if _OVERRUN < used < _HITCH else self._aim + _AIM_RISE
        self._aim = min(max(aim, _LEAST_AIM), self._profile.budget_aim)

    def apart(self, action: Callable[..., T], *arguments: Any) -> T:
        """Calls the user's code. Its steps keep their own budgets and always do some work, on this clock."""
        state, started = (self._is_open, self._seconds, self._deadline), self.now() - self._apart
        try:
            self._is_open, self._deadline = False, math.inf
            self.timer.stop()
            return action(*arguments)
        finally:
            self._is_open, self._seconds, self._deadline = state
            self._apart = self.now() - started

    def with_upkeep(
        self, subject: Paced, before: Callable[[], None], work: Callable[[], None], after: Callable[[], None]
    ) -> None:
        """`before` and `after` run in every frame, fit or not. `work` gets the rest, but is never starved."""
        left, deadline, has_worked = self.left, self._deadline, self._has_worked
        usual_before, usual_after = self._upkeep.get(subject, (0.0, 0.0))
        started = self.now()
        before()
        first, self._has_worked = self.now() - started, has_worked
        try:
            self._deadline = max(
                deadline - usual_after, self.now() + (0 if has_worked else LEAST_SHARE * left)
            )
            self._after_upkeep = self.left
            work()
        finally:
            self._deadline, self._after_upkeep = deadline, math.inf
        started = self.now()
        after()
        self._upkeep[subject] = _usual(usual_before, first), _usual(usual_after, self.now() - started)

    def upkeep_of(self, subject: Any) -> float:
        return sum(self._upkeep.get(subject, ())) if isinstance(subject, Paced) else 0.0

    def learn(self, wait: bool = False) -> None:
        for (costs, groups, forecast), seconds in self.timer.finished(wait):
            if costs and not (abs(seconds - forecast) < _AS_FORECAST * forecast and costs[0].is_settled):
                self.on_device.learn(costs, groups, seconds, min(self._seconds, _LONGEST_FRAME))

    def _charge(self, forecast: float) -> None:
        self._has_worked = True
        if not self._profile.is_synchronous:
            self._queued += forecast

    # The host's work

    def allows_loading(self) -> bool:
        if self._has_worked and self.left < (1 - _LOADING_SHARE) * min(self._seconds, self._after_upkeep):
            return False
        self._has_worked = True
        return True

    def compute(self, cost: Cost, action: Callable[[], object]) -> bool:
        """Runs Python that cannot be divided, if it fits. Bands that it must queue count towards its time."""
        if self._has_worked and self.on_host.seconds(cost, 1) > self.left:
            return False
        started = self.now() - self._optional
        action()
        self._has_worked = True
        self.on_host.learn([cost], 1, self.now() - self._optional - started, _LONGEST_FRAME)
        return True

    def has_passed(self, fence: Fence) -> bool:
        return fence.poll()

    # Dispatches

    @property
    def has_room(self) -> bool:
        return not self._has_worked or self.left > _LEAST_RANGE * self.on_device.load * self.on_device.fixed

    def queue(self, cursor: Cursor) -> bool:
        self.timer.start()
        while not cursor.is_done:
            if not self._queue_batch(cursor):
                command, cost = cursor.commands[cursor.index], cursor.costs[cursor.index]
                if not self._queue_range(
                    command.program, cost, cursor.group, cursor.lanes, cursor.queue_groups
                ):
                    return False
        return True

    def _queue_batch(self, cursor: Cursor) -> bool:
        """Queues the whole dispatches that fit, as one interval of the timer."""
        if cursor.group:
            return False
        timer, start, room = self.timer, cursor.index, self.left
        if room > self._seconds / 2:
            room *= _FIRST_PART
        each = 0.0 if self._profile.is_synchronous else self.on_host.seconds(self._queueing, 1)
        stop, forecast = self.on_device.batch_within(cursor.costs, start, room, each)
        if stop == start:
            return False
        started = timer.now()
        cursor.queue_until(stop)
        timer.mark((cursor.costs[start:stop], None, forecast))
        self._charge(forecast)
        if each and abs((spent := timer.now() - started) / (each * (stop - start)) - 1) > 0.25:
            self.on_host.learn([self._queueing], stop - start, spent, _LONGEST_FRAME)
        return True

    def _queue_range(
        self, program: Program, cost: Cost, first: int, lanes: int, queue: Callable[[int], None]
    ) -> int:
        """Has `queue` take as many groups from `first` on as fit, and says how many that was."""
        model, is_synchronous, left = self.on_device, self._profile.is_synchronous, cost.groups - first
        least = min(lanes, left)
        if not program.has_run:
            # The driver finishes compiling inside this dispatch, so its time teaches nothing.
            if not self.allows_loading():
                return 0
            queue(least)
            self.timer.start()
            self._charge(model.seconds(cost, least))
            return least
        room = self.left
        groups = model.groups_within(cost, room)
        if groups < left and self._has_worked and (groups < lanes or not self.has_room):
            return 0
        is_long = room > max(_LONG_RANGE * model.load * model.fixed, self._seconds / 2)
        if is_synchronous and (is_long or (not cost.is_settled and room > self._seconds / 4)):
            groups = model.groups_within(cost, _FIRST_PART * room)
        if is_synchronous and groups < left:
            groups -= groups % lanes  # a rasteriser waits for the thread that was dealt the most groups
        count = int(min(max(groups, least), left))
        self._timed(cost, count, partial(queue, count))
        return count

    def _timed(self, cost: Cost, groups: int, queue: Callable[[], T]) -> T:
        forecast = self.on_device.seconds(cost, groups)
        result = queue()
        self.timer.mark(((cost,), groups, forecast))
        self._charge(forecast)
        if self._profile.is_synchronous and not cost.is_settled:
            self.learn()
        return result

    # Copies, conversions and draws

    def forecast(self, cost: Cost) -> float:
        return self.on_device.seconds(cost, cost.groups)

    def transfer(self, cost: Cost, copy: Callable[[], object], layer: float = 0) -> bool:
        if self._has_worked and self.forecast(cost) > self.left:
            return False
        self.queue_whole(cost, copy)
        return True

    def queue_whole(self, cost: Cost, queue: Callable[[], T]) -> T:
        """For work that cannot wait. Inside `within`, it is charged whether it fits or not."""
        if not self._is_open:
            return queue()
        started, fits = self.now(), self.forecast(cost) <= self.left
        self.timer.start()
        result = self._timed(cost, cost.groups, queue)
        self._optional += fits * (self.now() - started)
        return result

    def cost_of_bands(self, bands: Bands) -> Cost:
        return self.cost_of(bands.program, bands.work, bands.total)

    def queue_bands(self, bands: Bands, first: int) -> int:
        """Queues the bands that fit from `first` on, and returns the first that did not."""
        started, cost = self.now(), self.cost_of_bands(bands)
        self.timer.start()
        while first < bands.total:
            if not (count := self._queue_range(bands.program, cost, first, 1, partial(bands.queue, first))):
                break
            first += count
        self._optional += self.now() - started
        return first
