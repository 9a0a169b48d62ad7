"""Divides one frame's budget among jobs."""

from __future__ import annotations

from collections.abc import Sequence

# A job always does some work, so an offer of less than this much of an equal share would be overrun.
_LEAST_SHARE = 0.25
_OVERRUN = 1.25  # past this many times its offer, a job has shown how little it can do
_FORGETTING = 0.1
_GRACE = 0.1  # how much of the budget a job's smallest step may go over by


class Job:
    def __init__(self) -> None:
        self.spent_ms = 0.0  # in the latest frame
        self.frames_waited = 0
        self.smallest_step_ms = 0.0
        self.excess_ms = 0.0  # by how much it usually goes over what it is asked for

    @property
    def has_work(self) -> bool:
        raise NotImplementedError

    def work(self, budget_ms: float) -> float:
        """Works for about `budget_ms`, and says how much of it that took."""
        raise NotImplementedError


def share(jobs: Sequence[Job], budget_ms: float) -> None:
    """Each job with work is offered an equal part of what is left when its turn comes.

    Those that took least in the last frame go first, so the time that they leave is passed on. A job that
    cannot fit into what is left waits, and then goes before all others.
    """
    queue = sorted((job for job in jobs if job.has_work), key=lambda job: (-job.frames_waited, job.spent_ms))
    for job in jobs:
        job.spent_ms = 0.0
    left, least = budget_ms, _LEAST_SHARE * budget_ms / max(len(queue), 1)

    def fits(job: Job) -> bool:
        return left >= least and job.smallest_step_ms <= left + _GRACE * budget_ms

    hungry = []
    for index, job in enumerate(queue):
        if index and not fits(job):
            job.frames_waited += 1
            continue
        offer = max(left / (len(queue) - index), least)
        left -= _run(job, offer)
        if job.spent_ms > offer / 2:  # one that took less is done, or waits for a readback
            hungry.append(job)
    for job in hungry:
        if fits(job) and job.has_work:
            left -= _run(job, left)


def _run(job: Job, offer: float) -> float:
    asked = max(offer - job.excess_ms, offer / 2)
    spent = job.work(asked)
    if spent > asked / 2:
        job.excess_ms += _FORGETTING * (min(max(spent - asked, 0), offer / 2) - job.excess_ms)
    job.spent_ms += spent
    job.frames_waited = 0
    job.smallest_step_ms = spent if spent > _OVERRUN * offer else min(job.smallest_step_ms, spent)
    return spent
