"""The base of the tasks that follow the picture's motion."""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from functools import partial
from typing import Any

import moderngl

from tensel._base.errors import InputError
from tensel._gl.canvas import Canvas
from tensel._gl.formats import FLOAT, SIGNED_NORMALIZED
from tensel._gl.hosts import is_in_memory
from tensel._gl.surfaces import Holder, Surfaces
from tensel._media.camera import Camera
from tensel._runtime.budget.allowance import Allowance
from tensel.vision._core.pictures import Picture
from tensel.vision._core.results import FilteredImage, Stamp
from tensel.vision._core.task import Job, R, Task
from tensel.vision._motion.reprojector import Reprojector

_VELOCITY_FORMATS = ((2, "f2"), (2, "f4"), (4, "f2"), (4, "f4"))


class WatchingTask(Task[R]):
    """It knows which other tasks are shown the same picture."""

    _key: Hashable = None  # equal for those tasks

    def _show(self, picture: Picture, frame: int | None, motion: Holder | None) -> None:
        super()._show(picture, frame, motion)
        if isinstance(picture, Camera):
            self._key = self._shown
        elif frame is None or is_in_memory(picture):  # nothing tells that it holds what another task saw
            self._key = object()
        else:
            self._key = weakref.ref(picture), self._device.service(Allowance).tick or frame


class MovingTask(WatchingTask[R]):
    """With `reproject`, `result` follows the picture. `kind` is the class of its results."""

    def __init__(
        self, ctx: moderngl.Context, kind: type, reproject: bool, keep_frame: bool, smoothing: float = 0
    ) -> None:
        super().__init__(ctx, keep_frame or (reproject and kind is FilteredImage))
        self._reprojector = self._own(Reprojector[R](self._device, kind, smoothing)) if reproject else None
        self._moved: R | None = None
        self._motion: Holder | None = None
        self._watched: object = None  # the last frame whose motion was followed

    @property
    def result(self) -> R | None:
        """The newest finished result; None until the first. With `reproject`, as the last picture has it."""
        return self._result if self._reprojector is None or self._result is None else self._moved

    def _show(self, picture: Picture, frame: int | None, motion: Holder | None) -> None:
        super()._show(picture, frame, motion)
        self._motion = motion

    def _carried(self, items: list[Any]) -> Job[list[Any]]:
        """For a `Smoother`."""
        return items if self._reprojector is None else (yield from self._reprojector.carried(items))

    def _expect_masks(self, canvases: list[Canvas]) -> None:
        if self._reprojector is not None:
            self._reprojector.expect_masks(canvases)

    def _shifts(self) -> dict[int | None, complex]:
        return {} if self._reprojector is None else self._reprojector.items.shifts()

    def _check_motion(self, motion: Holder) -> None:
        if self._reprojector is None:
            super()._check_motion(motion)
        stored = self._device.service(Surfaces).describe(motion).format
        if stored.channels < 2 or stored.component_type not in (FLOAT, SIGNED_NORMALIZED):
            raise InputError(
                f"`motion` is {stored.name}, and velocities need two signed channels. In moderngl, make it "
                'with 2 components and the dtype "f2" or "f4".'
            )

    def _spend(self, seconds: float, may_start: bool) -> None:
        if self._reprojector is None:
            super()._spend(seconds, may_start)
        else:
            allowance, work = self._device.service(Allowance), partial(self._work, may_start)
            allowance.within(seconds, allowance.with_upkeep, self, self._advance, work, self._present)

    def _infer_now(self) -> R:
        if self._reprojector is None:
            return super()._infer_now()
        self._advance()
        super()._infer_now()
        self._present()
        assert self._moved is not None
        return self._moved

    def _adopt(self, result: R) -> Job[None]:
        if self._reprojector is not None:
            yield "adopt"
            yield from self._reprojector.adopt(result)

    def _take(self) -> tuple[Holder, Stamp]:
        if self._reprojector is not None:
            self._reprojector.take()
        return super()._take()

    def _cancel(self) -> None:
        super()._cancel()
        if self._reprojector is not None:
            self._reprojector.drop()

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._watched = None
        if self._reprojector is not None:
            self._reprojector.forget()

    def _rehearse(self, picture: Holder) -> None:
        super()._rehearse(picture)
        if self._reprojector is None:
            return
        buffers = []
        try:
            if self._result is None:
                buffers = [Canvas(self._device, *stored) for stored in _VELOCITY_FORMATS]
                self._rehearse_frame(None)
                self._result = self._complete(self._inference())
                self._reprojector.allocate()
            for buffer in None, *buffers:
                self._rehearse_frame(None if buffer is None else buffer.fit(self._picture_size()))
                self._reprojector.take()
            if buffers:  # a result that comes late is blended in
                self._result = self._complete(self._inference())
                self._rehearse_frame(None)
        finally:
            for buffer in buffers:
                buffer.release()

    def _rehearse_frame(self, motion: Holder | None) -> None:
        self._key, self._motion, self._watched = object(), motion, object()
        self._advance()
        self._present()

    def _advance(self) -> None:
        assert self._reprojector is not None
        motion, self._motion = self._motion, None
        if self._shown != self._watched:
            self._watched = self._shown
            self._reprojector.advance(self._holder(), self._key, motion)

    def _present(self) -> None:
        assert self._reprojector is not None
        self._moved = self._reprojector.show(
            self._holder(), self._pictures[1].texture if self._pictures else None
        )
