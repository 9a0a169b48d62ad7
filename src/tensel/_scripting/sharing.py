"""Divides one frame's budget among jobs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

# A job always does some work, so less than this much of the budget is not worth the risk of going over.
_LEAST_SHARE = 0.25


class Job(Protocol):
    spent_ms: float  # in the latest frame

    @property
    def has_work(self) -> bool: ...

    def work(self, budget_ms: float) -> float:
        """Works for about `budget_ms`, and says how much of it that took."""


def share(jobs: Sequence[Job], budget_ms: float) -> None:
    """Each job with work gets an equal part of what is left when its turn comes.

    Those that took least in the last frame go first. So the time that a light job leaves is passed on, and a
    job that another's overrun crowded out is the next to run.
    """
    waiting = sorted((job for job in jobs if job.has_work), key=lambda job: job.spent_ms)
    for job in jobs:
        job.spent_ms = 0.0
    left = budget_ms
    least = _LEAST_SHARE * budget_ms / max(len(waiting), 1)
    hungry: list[Job] = []
    for index, job in enumerate(waiting):
        if left < least:
            return
        offer = max(left / (len(waiting) - index), least)
        job.spent_ms = job.work(offer)
        left -= job.spent_ms
        if job.spent_ms > offer / 2:
            hungry.append(job)
    # A job late in the order may have finished early.
    for job in hungry:
        if left >= least and job.has_work:
            spent = job.work(left)
            job.spent_ms += spent
            left -= spent
