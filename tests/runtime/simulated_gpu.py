"""A device in simulated time, behind the GL calls of a Trace. Its dispatches compute nothing."""

import math

import numpy as np

from tensel._gl.timers import TimestampTimer, WallTimer
from tensel._runtime.pace import Budget

_AVAILABLE = 0x8867
_SIGNALLED, _TIMEOUT = 0x911A, 0x911B


class SimulatedGpu:
    """With `lag` frames it is asynchronous: nothing is known of a frame's work until that many have passed.

    Each dispatch has its own hidden speed, within a factor of three of `rate` seconds an operation. Groups
    run in waves of `width`. `slowdown` multiplies every cost.
    """

    def __init__(self, trace, rate, lag=2, width=12, fixed=6e-6, noise=0.08, host_call=3e-6, seed=0):
        self.rate, self.lag, self.width, self.fixed, self.noise = rate, lag, width, fixed, noise
        self.host_call = host_call
        self.slowdown = 1.0
        self.host_seconds = self.gpu_seconds = 0.0
        self.frame = 0
        self.waits = 0
        self._rng = np.random.default_rng(seed)
        self._speeds, self._stamps, self._fences = {}, {}, []
        trace.fakes |= {
            "run": self._run,
            "CopyBufferSubData": lambda *arguments: self._work(self.fixed + arguments[4] * self.rate),
            "QueryCounter": self._stamp,
            "GetQueryObjectui64v": self._ask,
            "FenceSync": self._fence,
            "ClientWaitSync": self._poll,
            "DeleteSync": lambda sync: None,
            "Finish": self._drain,
        }

    def attach(self, worker):
        gl = worker._device.gl
        timer = TimestampTimer(gl, self.now) if self.lag else WallTimer(gl, self.width, self.now)
        worker._backend.budget = Budget(timer)
        return worker

    def now(self):
        return self.host_seconds + (0 if self.lag else self.gpu_seconds)

    def frame_ms(self, call, *arguments):
        """The host's and the GPU's time for a call, which ends a frame."""
        before = self.host_seconds + self.gpu_seconds
        call(*arguments)
        self.frame += 1
        return 1000 * (self.host_seconds + self.gpu_seconds - before)

    def _work(self, seconds):
        self.host_seconds += self.host_call
        self.gpu_seconds += seconds * self.slowdown * self._rng.lognormal(0, self.noise)

    def _run(self, run):
        speed = self._speeds.setdefault(id(run.dispatch), 3 ** self._rng.uniform(-1, 1))
        groups = self.width * math.ceil(run.groups / self.width)
        self._work(self.fixed + groups * run.dispatch.work * self.rate * speed)

    def _stamp(self, name, target):
        self.host_seconds += self.host_call / 3
        self._stamps[name] = self.frame + self.lag + 1, round(self.gpu_seconds * 1e9)

    def _ask(self, name, question, answer):
        self.host_seconds += self.host_call / 3
        due, nanoseconds = self._stamps[name]
        self.waits += question != _AVAILABLE and self.frame < due
        answer[0] = self.frame >= due if question == _AVAILABLE else nanoseconds

    def _fence(self, *arguments):
        self._fences.append(self.frame + self.lag + bool(self.lag))
        return len(self._fences)

    def _poll(self, sync, flags, nanoseconds):
        if nanoseconds and self.frame < self._fences[sync - 1]:
            self._drain()
        return _SIGNALLED if self.frame >= self._fences[sync - 1] else _TIMEOUT

    def _drain(self):
        self.waits += 1
        self.frame += self.lag + 1
