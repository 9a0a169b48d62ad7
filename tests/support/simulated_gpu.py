"""A device in simulated time, behind the GL calls of a Trace. Its dispatches and draws compute nothing."""

import math
from collections import deque
from functools import partial

import numpy as np

from tensel._base import profile
from tensel._gl import api, timers
from tensel._gl.timers import ElapsedTimer, TimestampTimer, WallTimer
from tensel._runtime.budget.allowance import Allowance

_AVAILABLE, _VIEWPORT = 0x8867, 0x0BA2
_SIGNALLED, _TIMEOUT = 0x911A, 0x911B
_IDLE_CLOCK = 0.6


class SimulatedGpu:
    """With `lag` frames it is asynchronous: nothing is known of a frame's work until that many have passed.

    Each dispatch has its own hidden speed, within a factor of three of `rate` seconds an operation, and
    `slowdown` multiplies every cost. The scheduler's model has none of the rest:

    - Groups run in waves of `width`, and no dispatch takes less than three times `fixed`.
    - The clock starts low, rises under load, and then wanders by a tenth.
    - One timestamp in twenty comes up to three frames late, and none is ready straight after glFinish.

    A pixel of a conversion takes `pixel` seconds, and one of a copy a tenth of that.
    """

    def __init__(self, trace, rate, lag=2, width=None, fixed=6e-6, noise=0.08, host_call=3e-6, pixel=0.0):
        width = width or (12 if lag or trace.device.has_compute else 1)  # llvmpipe's vertices have one thread
        self.rate, self.lag, self.width, self.fixed, self.noise = rate, lag, width, fixed, noise
        self.host_call, self.pixel = host_call, pixel
        self.slowdown = 1.0
        self.host_seconds = self.gpu_seconds = 0.0
        self.other_seconds = 0.0  # that the GPU has spent on the host's drawing, or idle
        self.frame = 0
        self.waits = 0
        self._warmth = _IDLE_CLOCK
        self._rng = np.random.default_rng(0)
        self._speeds, self._stamps, self._fences = {}, {}, []
        self._gl, self._query = trace.device.gl, None
        trace.fakes |= {
            "run": self._run,
            "DispatchCompute": lambda x, y, z: self._work(128 * x * y * self.pixel),
            "DrawArrays": self._draw,
            "BlitFramebuffer": lambda *box: self._work(box[2] * box[3] * self.pixel / 10),
            "CopyBufferSubData": lambda *arguments: self._work(arguments[4] * self.rate),
            "QueryCounter": self._stamp,
            "BeginQuery": self._begin_query,
            "EndQuery": self._end_query,
            "GetQueryObjectui64v": self._ask,
            "FenceSync": self._fence,
            "ClientWaitSync": self._poll,
            "DeleteSync": lambda sync: None,
            "Finish": self._drain,
        }
        device = trace.device
        trace.patch.setattr(device, "profile", profile.GPU if lag else profile.SOFTWARE)
        timer = (
            partial(TimestampTimer if device.has_compute else ElapsedTimer, clock=self.now)
            if lag
            else partial(WallTimer, threads=width, clock=self.now)
        )
        trace.patch.setattr(timers, "timer_for", timer)
        trace.patch.setitem(device._services, Allowance, Allowance(device))

    def now(self):
        return self.host_seconds + (0 if self.lag else self.gpu_seconds)

    def frame_ms(self, call, *arguments):
        """The host's and the GPU's time for a call, which ends a frame."""
        before = self.host_seconds + self.gpu_seconds
        call(*arguments)
        assert self._query is None, "a query of tensel's would bar the host's own"
        self.frame += 1
        return 1000 * (self.host_seconds + self.gpu_seconds - before)

    def _work(self, seconds):
        clock = self._warmth * (1 + 0.1 * math.sin(self.gpu_seconds / 0.03))
        seconds = max(self.fixed + seconds, 3 * self.fixed) * self.slowdown / clock
        self._warmth = 1 - (1 - self._warmth) * math.exp(-seconds / 0.1)
        self.host_seconds += self.host_call
        self.gpu_seconds += seconds * self._rng.lognormal(0, self.noise)

    def _run(self, run):
        speed = self._speeds.setdefault(id(run.dispatch), 3 ** self._rng.uniform(-1, 1))
        groups = self.width * math.ceil(run.groups / self.width)
        self._work(groups * run.dispatch.work * self.rate * speed)

    def _draw(self, mode, first, count):
        """A point is one of a pixel's three elements, in `to_tensor`."""
        _, _, width, height = self._gl.ask(self._gl.GetIntegerv, _VIEWPORT)
        self._work((count / 3 if mode == api.POINTS else width * height) * self.pixel)

    def _begin_query(self, target, name):
        assert self._query is None, "elapsed-time queries do not nest"
        self._stamp(name, target)
        self._query = name, self._stamps[name][1]

    def _end_query(self, target):
        (name, begun), self._query = self._query, None
        self._stamp(name, target)
        self._stamps[name] = self._stamps[name][0], self._stamps[name][1] - begun

    def _stamp(self, name, target):
        self.host_seconds += self.host_call / 3
        late = int(self._rng.integers(1, 4)) if self._rng.random() < 0.05 else 0
        self._stamps[name] = (
            self.frame + self.lag + 1 + late,
            round((self.gpu_seconds + self.other_seconds) * 1e9),
        )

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
            self.frame = max(self.frame, self._fences[sync - 1])
        return _SIGNALLED if self.frame >= self._fences[sync - 1] else _TIMEOUT

    def _drain(self):
        self.waits += 1
        self.frame += self.lag


class SimulatedLoop:
    """A game at 60 Hz on a SimulatedGpu. Its own frame takes `cpu_ms` and then `gpu_ms`, give or take 5%.

    The swap blocks while the GPU is more than `lag` frames behind. With `vsync`, a frame is shown at the
    first refresh after it is done. With `limited`, the loop sleeps away what is left of each frame.
    """

    PERIOD = 1 / 60

    def __init__(self, gpu, cpu_ms, gpu_ms, vsync, limited=False):
        self.gpu, self.cpu_ms, self.gpu_ms, self.vsync, self.limited = gpu, cpu_ms, gpu_ms, vsync, limited
        self._rng = np.random.default_rng(1)
        self._shown = deque([gpu.now()] * (gpu.lag + 1), maxlen=gpu.lag + 1)
        self._gpu_free = 0.0

    @property
    def free_ms(self):
        return 1000 * self.PERIOD - self.gpu_ms - self.cpu_ms * (not self.gpu.lag)

    def run(self, tick, frames):
        """For each frame: the GPU's milliseconds in `tick`, and the periods since the last frame."""
        return np.array([self._frame(tick) for _ in range(frames)]).T

    def _frame(self, tick):
        gpu, started = self.gpu, self.gpu.now()
        cpu_seconds, own = np.array([self.cpu_ms, self.gpu_ms]) / 1000 * self._rng.uniform(0.95, 1.05, 2)
        gpu.host_seconds += cpu_seconds + own * (not gpu.lag)
        # The GPU starts a frame when the last is done, the host has sent it, and there is a buffer for it.
        begun = max(self._gpu_free, gpu.now(), self._shown[0] if self.vsync else 0)
        before, gpu.other_seconds = gpu.gpu_seconds, begun + own - gpu.gpu_seconds
        gpu.frame_ms(tick)
        used = gpu.gpu_seconds - before
        done = gpu.now()
        if gpu.lag:
            done = self._gpu_free = begun + own + used
        previous = self._shown[-1]
        if self.vsync:
            done = previous + self.PERIOD * max(math.ceil((done - previous) / self.PERIOD), 1)
        self._shown.append(done)
        gpu.host_seconds += max(
            self._shown[0] - gpu.now(), self.limited * (started + self.PERIOD - gpu.now()), 0
        )
        return 1000 * used, (done - previous if self.vsync else gpu.now() - started) / self.PERIOD
