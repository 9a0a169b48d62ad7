"""Runs kernels where there are no compute shaders: as vertex shaders, through transform feedback.

A thread is a vertex, and what it stores lands straight after what the thread before it stored.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensel._base.interrupts import Held, run_to_the_end
from tensel._gl import api
from tensel._gl.canvas import Canvas
from tensel._gl.compute import Binding, Call, Launch
from tensel._gl.device import Device
from tensel._gl.programs import Program
from tensel._gl.scope import StateScope
from tensel._gl.storage import Storage, fetchable_size


class Capture(NamedTuple):
    """Where the stores of a kernel's threads go. The kernel may read nothing else of this buffer."""

    storage: Storage
    offset: int
    threads: int
    thread_bytes: int

    def run(self, first: int, count: int) -> None:
        """Runs the program in use as that range of the threads, in a scope that has had `prepare`."""
        gl, size = self.storage.device.gl, self.thread_bytes
        count = min(count, self.threads - first)
        gl.BindBufferRange(
            api.FEEDBACK_BUFFER, 0, self.storage.name, self.offset + first * size, count * size
        )
        with Held():  # feedback that is left running bars every other program, the host's too
            gl.BeginTransformFeedback(api.POINTS)
            try:
                gl.DrawArrays(api.POINTS, 0, count)
            finally:
                run_to_the_end(gl.EndTransformFeedback)


class FeedbackLaunch(Launch):
    """All its bindings are textures. OpenGL orders such draws by itself, so it has no barrier."""

    def __init__(
        self,
        device: Device,
        program: Program,
        words: Sequence[int],
        bindings: Sequence[Binding],
        groups: int,
        work: float,
        previous: Launch | None,
        capture: Capture,
        group_size: int,
    ) -> None:
        self.capture, self._group_size = capture, group_size
        super().__init__(device, program, words, bindings, groups, work, False, previous)

    def _call_for(self, first: int, count: int) -> Call:
        return self.capture.run, (first * self._group_size, count * self._group_size)


def prepare(scope: StateScope) -> None:
    """Sets the state that feedback needs, beside the program and its textures."""
    scope.capture_only(scope.device.service(_UnusedTarget).framebuffer)


def dispatch(scope: StateScope, program: Program, words: bytes, capture: Capture) -> None:
    """After `prepare`: runs a kernel on what `scope` has bound, for work that is not part of a plan."""
    scope.use_program(program, words)
    capture.run(0, capture.threads)
    program.has_run = True


def scratch(device: Device) -> Storage:
    """Get it with `device.service`. It holds a copy of what a kernel must read from the buffer it writes."""
    return Storage(device, fetchable_size(device, 16))


class _UnusedTarget:
    """A headless context has no framebuffer of its own, and the host's may be incomplete."""

    def __init__(self, device: Device) -> None:
        gl, self._canvas = device.gl, Canvas(device)
        self.framebuffer = gl.generate(gl.GenFramebuffers)
        with StateScope(device) as scope:
            scope.bind_framebuffer(api.DRAW_FRAMEBUFFER, self.framebuffer)
            gl.FramebufferTexture(
                api.DRAW_FRAMEBUFFER, api.COLOR_ATTACHMENT0, self._canvas.fit((1, 1)).glo, 0
            )
