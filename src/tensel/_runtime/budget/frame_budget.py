"""Shares each frame's time among workers and tasks."""

from __future__ import annotations

from typing import Any, TypeVar

import moderngl

from tensel._base.arguments import check_callback, checked_positive
from tensel._base.errors import InputError
from tensel._gl import timers
from tensel._gl.device import Device
from tensel._gl.hosts import is_in_memory
from tensel._gl.surfaces import Holder
from tensel._runtime.budget.allowance import Allowance, Paced
from tensel._runtime.budget.attachment import Attachment, Callback, Stats
from tensel._runtime.budget.free_time import FreeTime

T = TypeVar("T")

_LEAST_REST = 0.25  # the share of a budget that is worth a second turn


def is_task(subject: Any) -> bool:
    """One of `tensel.vision`, or the user's own with the same three members."""
    return not isinstance(subject, type) and all(
        hasattr(subject, name) for name in ("update", "busy", "result")
    )


class FrameBudget:
    """Runs all that is attached for `budget_ms` at each `tick`, counting the host's time and the GPU's.

    With `fps`, `budget_ms` is only where it starts: it finds how much of a frame at that rate is free, and
    backs off when the host's own work grows.
    """

    def __init__(self, ctx: moderngl.Context, budget_ms: float = 4, *, fps: float | None = None) -> None:
        self._device = Device.of(ctx)
        self.budget_ms = budget_ms
        self._free_time = None
        if fps is not None:
            self._device.enter()
            self._free_time = FreeTime(self._frame_timer(), checked_positive("fps", fps))
        self._attached: list[Attachment] = []
        self._is_ticking = False

    @property
    def budget_ms(self) -> float:
        return self._budget_ms

    @budget_ms.setter
    def budget_ms(self, value: float) -> None:
        self._budget_ms = checked_positive("budget_ms", value)

    @property
    def stats(self) -> dict[Any, Stats]:
        """For each attached task or worker: `ms_per_frame`, `results_per_second` and `age`."""
        return {each.subject: each.stats() for each in self._attached}

    def attach(
        self,
        task_or_worker: T,
        on_result: Callback | None = None,
        *,
        source: Any = None,
        share: float = 1,
        max_rate: float | None = None,
        motion: Holder | None = None,
    ) -> T:
        """Runs it at each `tick`, and returns it.

        A task works on `source`, and `on_result` gets each result. A Worker is stepped whenever you have
        begun an inference, and `on_result` gets the Worker. `share` weighs its part of the time, and
        `max_rate` caps its results a second. `motion` is the velocity buffer for a task that reprojects.
        """
        subject: Any = task_or_worker
        if on_result is not None:
            check_callback(on_result, "on_result", ["result"])
        if any(each.subject is subject for each in self._attached):
            raise InputError(f"This {type(subject).__name__} is attached already. Attach it once.")
        if isinstance(subject, Paced) and not is_task(subject):
            if source is not None or motion is not None:
                raise InputError("A Worker takes no `source` or `motion`. Give it its inputs with `begin`.")
        elif not is_task(subject):
            raise InputError(
                f"Expected a Worker or a task, such as FaceDetector(ctx, model); got {subject!r:.60}."
            )
        elif not (isinstance(getattr(source, "texture", source), Holder) or is_in_memory(source)):
            raise InputError(
                f"`source` must be a texture, a framebuffer or a Camera, or an array, a "
                f" pygame surface or what tensel.wrap gives; got {source!r:.60}."
            )
        rate = None if max_rate is None else checked_positive("max_rate", max_rate)
        attachment = Attachment(subject, on_result, source, checked_positive("share", share), rate, motion)
        attachment.used = min((each.used for each in self._attached), default=0.0)
        self._attached.append(attachment)
        return task_or_worker

    def detach(self, task_or_worker: Any) -> None:
        """Stops running it. It is not released, and can be attached again."""
        self._attached = [each for each in self._attached if each.subject is not task_or_worker]

    def _frame_timer(self) -> timers.Timer:
        """Without timestamps it is the host's clock: a query that spanned the frame would bar all others."""
        device = self._device
        if device.has_compute:
            return timers.timer_for(device)
        return timers.WallTimer(device, 1, device.service(Allowance).timer.now)

    def tick(self) -> None:
        """Call it once a frame. It does the frame's work, then calls `on_result` for what has finished."""
        if self._is_ticking:
            raise InputError("A callback cannot tick the budget that called it. Call `tick` once a frame.")
        self._device.enter()
        allowance = self._device.service(Allowance)
        if self._free_time is not None:
            spent = sum(each.last_seconds for each in self._attached)
            self._budget_ms = 1000 * self._free_time.next_budget(self._budget_ms / 1000, spent)
        if not self._attached:
            return
        try:
            self._is_ticking, allowance.tick = True, object()
            allowance.within(self._budget_ms / 1000, self._share, allowance)
        finally:
            self._is_ticking, allowance.tick = False, None

    def _share(self, allowance: Allowance) -> None:
        """Whoever has had least for its share goes first, and may take all. The next gets what is left.

        Over a few frames that comes to the shares, with fewer and longer ranges than splitting each frame.
        """
        budget, now = self._budget_ms / 1000, allowance.timer.now()
        queue = sorted(self._attached, key=lambda each: (not each.is_held_up, each.used))
        reserved = sum(upkeeps := [allowance.upkeep_of(each.subject) for each in queue])
        for each, upkeep in zip(queue, upkeeps, strict=True):
            reserved -= upkeep
            each.take_turn(allowance, now, budget, reserved)
        allowance.apart(self._deliver)
        for each in queue:
            if each.was_begun_again and each in self._attached and allowance.left > _LEAST_REST * budget:
                allowance.timer.settle()
                each.go_on(allowance, now)
        # Time that one had no use for, or that another lost to a stall, is soon forgotten.
        level = max(queue, key=lambda each: each.last_seconds).used
        reach = 2 * budget / min(each.share for each in queue)
        for each in queue:
            each.used = min(max(each.used, level - reach), level + reach)

    def _deliver(self) -> None:
        for attachment in self._attached[:]:
            if attachment in self._attached:  # a callback may attach and detach
                attachment.deliver()
