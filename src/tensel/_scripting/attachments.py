"""Workers and tasks as jobs that share a frame's budget."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from tensel._gl.device import Device
from tensel._runtime.worker import Worker
from tensel._scripting.sharing import Job

Callback = Callable[[Any], object]


class Attachment(Job):
    def __init__(self, device: Device, subject: Any, on_result: Callback | None) -> None:
        super().__init__()
        self._device, self.subject, self._on_result = device, subject, on_result
        self.has_delivered = False
        self._finished: list[Any] = []

    @property
    def has_work(self) -> bool:
        return bool(self.subject.busy)

    def work(self, budget_ms: float) -> float:
        device = self._device
        started, queued = time.perf_counter(), device.forecast_seconds
        self._advance(budget_ms)
        return 1000 * (time.perf_counter() - started + device.forecast_seconds - queued)

    def _advance(self, budget_ms: float) -> None:
        raise NotImplementedError

    def deliver(self) -> None:
        while self._finished:
            self.has_delivered = True
            result = self._finished.pop(0)
            if self._on_result is not None:
                self._on_result(result)


class WorkerAttachment(Attachment):
    """Steps the inferences that the script begins."""

    subject: Worker

    def _advance(self, budget_ms: float) -> None:
        if self.subject.step(budget_ms):
            self._finished.append(self.subject)


class TaskAttachment(Attachment):
    """`frame` gives a picture, and a number that changes with it, or None if that is not known."""

    def __init__(
        self,
        device: Device,
        task: Any,
        on_result: Callback | None,
        frame: Callable[[], tuple[Any, int | None]],
    ) -> None:
        super().__init__(device, task, on_result)
        self._frame = frame
        self._begun_on: int | None = None

    @property
    def has_work(self) -> bool:
        if self.subject.busy:
            return True
        _, number = self._frame()
        return not self._finished and (number is None or number != self._begun_on)

    def _advance(self, budget_ms: float) -> None:
        task = self.subject
        picture, number = self._frame()
        if not task.busy:
            self._begun_on = number
        if task.update(picture, budget_ms):
            self._finished.append(task.result)
