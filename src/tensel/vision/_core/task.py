"""The shape that all tasks share."""

from __future__ import annotations

import itertools
import math
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Generic, Literal, Protocol, Self, TypeVar

import moderngl

from tensel._base.errors import InputError
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.hosts import is_in_memory
from tensel._gl.surfaces import Holder, Surfaces
from tensel._media.camera import Camera, holder_of, shown_frame
from tensel._media.images import Upload
from tensel._runtime.budget.allowance import Allowance, Paced, checked_seconds
from tensel._runtime.budget.costs import Cost
from tensel._runtime.readback import Readback
from tensel._runtime.worker import Worker
from tensel._textures import TextureTransform
from tensel.vision._core import arguments
from tensel.vision._core.conversions import Conversions
from tensel.vision._core.pictures import USUAL_SIZE, Picture, stand_ins
from tensel.vision._core.results import Clock, Result, Size, Stamp

R = TypeVar("R", bound=Result)
T = TypeVar("T")
Backend = Literal["gpu", "cpu"]

# A job pauses for a worker to finish, for a readback to arrive, before a named piece of work that cannot be
# divided, or with None until the next call. The Python between two pauses starts only if it fits.
Need = Worker | Readback | str | None
Job = Generator[Need, None, T]

# A camera, or None for textures, and the frame's number. A dead reference equals no later camera's.
_Frame = tuple[weakref.ref | None, int]
_PIECE = 64  # items that the host works on between two looks at the clock


class Releasable(Protocol):
    def release(self) -> None: ...


Owned = TypeVar("Owned", bound=Releasable)


def in_pieces(name: str, count: int, work: Callable[[slice], list[T]]) -> Job[list[T]]:
    """Joins what `work` makes of each few of `count` items, and pauses between them."""
    results: list[T] = []
    for start in range(0, count, _PIECE):
        if start:
            yield name
        results += work(slice(start, start + _PIECE))
    return results


class Task(Paced, Generic[R]):
    """Base of the vision tasks. `family`, `model_path` and `transform` tell what a task made of its model."""

    family: str
    model_path: Path | None
    transform: TextureTransform

    def __init__(self, ctx: moderngl.Context, keep_frame: bool = False) -> None:
        self._device = Device.of(ctx)
        self._device.enter()
        self._owned: list[Releasable] = []
        self._is_released = False
        self._clock = Clock()
        self._picture: Picture | None = None  # for the length of a call
        self._upload = self._own(Upload(self._device))
        self._shown: _Frame | None = None  # what the current call brought
        self._taken: _Frame | None = None
        self._job: Job[R] | None = None
        self._need: Need = ""
        self._costs: defaultdict[object, Cost] = defaultdict(lambda: Cost(Task, 1))
        self._conversions = self._own(Conversions(self._device))
        self._result: R | None = None
        # The frame of the inference in progress, and that of the result.
        self._pictures = [self._own(Canvas(self._device)) for _ in range(2 if keep_frame else 0)]

    def update(
        self,
        picture: Picture,
        budget_ms: float = 4,
        *,
        frame: int | None = None,
        start: bool = True,
        motion: Holder | None = None,
    ) -> bool:
        """Works for about `budget_ms`, and says whether `result` is new. Never waits for the GPU.

        A frame of a `Camera` is inferred at most once. Any other picture counts as a new frame at every call,
        unless you number its frames yourself with `frame`. With `start=False` it only goes on with one it has
        begun. `motion` is the host's velocity buffer, for a task with `reproject=True`.
        """
        seconds = checked_seconds(budget_ms)
        self._show(picture, frame, motion)
        before = self._result
        try:
            self._spend(seconds, start)
        except BaseException:
            self._cancel()
            raise
        finally:
            self._picture = None
        return self._result is not before

    def __call__(self, picture: Picture, *, follow: bool = False) -> R:
        """Waits for the result of this picture. With `follow`, tracking and smoothing go on from the last."""
        self._show(picture, None, None)
        try:
            self._cancel()
            if not follow:
                self._start_afresh()
            return self._infer_now()
        finally:
            self._picture = None

    @property
    def result(self) -> R | None:
        """The newest finished result; None until the first."""
        return self._result

    @property
    def busy(self) -> bool:
        """Whether a frame is being worked on."""
        return self._job is not None

    def prepare(self, picture: Picture | Size = USUAL_SIZE) -> Self:
        """Compiles and allocates for pictures like this one, or of this (width, height), then resets.

        It blocks, so that no later `update` hitches.
        """
        self._enter()
        self.reset()
        with stand_ins(self._device, picture, self._upload) as pictures:
            try:
                self._picture = first = next(pictures)
                self._prepare_workers()
                with self._conversions.warming_up():
                    self._complete(self._warm_up())
                for holder in itertools.chain([first], pictures):
                    self._picture = holder
                    self._rehearse(holder)
            finally:
                self._picture = None
                self.reset()
        return self

    def reset(self) -> None:
        """Drops the result, the frame being worked on, and all that tracking and smoothing remember."""
        self._cancel()
        self._start_afresh()
        self._result = self._taken = None

    def release(self) -> None:
        """Frees all that the task holds, the textures of its results too. Releasing twice is harmless."""
        self._cancel()
        self._is_released, self._result = True, None
        while self._owned:
            self._owned.pop().release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    # For the tasks

    def _run(self) -> Job[R]:
        raise NotImplementedError

    def _prepare_workers(self) -> None:
        for owned in self._owned:
            if isinstance(owned, Worker):
                owned.prepare()

    def _warm_up(self) -> Job[object]:
        return (yield from self._run())

    def _forget(self) -> None:
        """Drops what links one result to the next."""

    def _own(self, thing: Owned) -> Owned:
        self._owned.append(thing)
        return thing

    def _take(self) -> tuple[Holder, Stamp]:
        """The newest frame. A job must be done with it before its next pause."""
        holder, self._taken = self._holder(), self._shown
        kept = self._conversions.keep(holder, self._pictures[0]) if self._pictures else None
        return holder, Stamp(self._clock.frame, self._picture_size(), time.perf_counter(), self._clock, kept)

    def _holder(self) -> Holder:
        """The newest frame. An array is uploaded only in a call that reads it, and only once there."""
        self._picture = holder = holder_of(self._picture, self._upload)
        return holder

    def _picture_size(self) -> Size:
        return self._device.service(Surfaces).describe(self._holder()).size

    # What a task that reprojects adds to

    def _spend(self, seconds: float, may_start: bool) -> None:
        if self._has_work(may_start):
            self._device.service(Allowance).within(seconds, self._work, may_start)

    def _infer_now(self) -> R:
        self._result = self._complete(self._inference())
        return self._result

    def _inference(self) -> Job[R]:
        result = yield from self._run()
        yield from self._adopt(result)
        self._pictures.reverse()
        return result

    def _adopt(self, result: R) -> Job[None]:
        """The last work on a result before it is shown."""
        yield from ()

    def _start_afresh(self) -> None:
        self._forget()

    def _rehearse(self, picture: Holder) -> None:
        self._conversions.rehearse(picture)
        for canvas in self._pictures:
            self._conversions.keep(picture, canvas)

    def _expect_masks(self, canvases: list[Canvas]) -> None:
        """The items of results will have masks like these, and no more."""

    def _shifts(self) -> dict[int | None, complex]:
        """For each id of the result, how far its thing is known to have moved since: x + yj."""
        return {}

    def _check_motion(self, motion: Holder) -> None:
        raise InputError("`motion` needs a task that was made with `reproject=True`.")

    # Running jobs

    def _enter(self) -> None:
        if self._is_released:
            raise InputError("This task was released. Make a new one, or release it after its last use.")
        self._device.enter()

    def _show(self, picture: Picture, frame: int | None, motion: Holder | None) -> None:
        self._enter()
        shown = picture if is_in_memory(picture) else holder_of(picture, self._upload)
        if motion is not None:
            self._check_motion(motion)
        camera = picture if isinstance(picture, Camera) else None
        if frame is not None:
            number = arguments.whole("frame", frame, 0)
        else:
            number = self._clock.frame + 1 if camera is None else shown_frame(camera)
        self._picture, self._clock.frame = shown, max(number, 0)
        self._shown = None if camera is None else weakref.ref(camera), number

    def _cancel(self) -> None:
        job, self._job = self._job, None
        if job is not None:
            job.close()
            self._taken = None
        for owned in self._owned:
            if isinstance(owned, Worker):
                owned.cancel()

    def _complete(self, job: Job[T]) -> T:
        try:
            return self._device.service(Allowance).within(math.inf, _finished, job)
        finally:
            self._cancel()

    def _has_work(self, may_start: bool) -> bool:
        return self._job is not None or (may_start and self._shown != self._taken)

    def _work(self, may_start: bool) -> None:
        allowance = self._device.service(Allowance)
        while self._has_work(may_start):
            if self._job is None:
                self._job = self._inference()
                self._resume()
                continue
            need = self._need
            if isinstance(need, Worker) and need.busy and not need.step(math.inf):
                return
            if isinstance(need, Readback) and not need.ready:
                return
            cost = self._costs[need if isinstance(need, str) else type(need)]
            if not allowance.compute(cost, self._resume) or self._need is None:
                return

    def _resume(self) -> None:
        assert self._job is not None
        try:
            self._need = next(self._job)
        except StopIteration as stop:
            self._job, self._need, self._result = None, "", stop.value


def _finished(job: Job[T]) -> T:
    try:
        while True:
            if isinstance(need := next(job), Worker):
                need.finish()
    except StopIteration as stop:
        return stop.value
