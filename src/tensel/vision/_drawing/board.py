"""What all the draws of an overlay share: its target, its textures, and where a picture lies."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, NamedTuple, Self

import moderngl
import numpy as np

from tensel._base.errors import InputError
from tensel._gl import pixels
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.inspection import Inspector
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder
from tensel._media.camera import holder_of
from tensel._media.images import Upload
from tensel.vision._core.pictures import Picture
from tensel.vision._core.results import (
    Size,
)
from tensel.vision._drawing import options, shapes
from tensel.vision._drawing.lettering import Caption, Lettering
from tensel.vision._drawing.matte import Matte
from tensel.vision._drawing.painter import Four, Painter, View, Viewport

_BATCH = 4096


class Stage(NamedTuple):
    """Where a picture lies in the target."""

    scope: StateScope
    sources: list[Four]  # as `Surface.about`
    view: View  # the rest counts its pixels from the top left
    origin: np.ndarray
    scale: np.ndarray
    corners: Four  # of the picture, in clip space

    def place(self, points: Any) -> np.ndarray:
        return self.origin + self.scale * np.asarray(points, np.float64)


class Board:
    """The base of `Overlay` and of its parts."""

    def __init__(
        self,
        ctx: moderngl.Context,
        target: Holder | None = None,
        *,
        viewport: Viewport | None = None,
        fit: Literal["stretch", "letterbox", "crop"] = "stretch",
        font: str | os.PathLike[str] | None = None,
    ) -> None:
        self._device = device = Device.of(ctx)
        device.enter()
        self._letters = Lettering(device, font)
        self.target, self.viewport, self.fit = target, viewport, options.fit("fit", fit)
        self._painter, self._matte = device.service(Painter), Matte(device)
        self._rows, self._empty = Canvas(device, 4, "f4"), Canvas(device, 1)
        self._picture_upload, self._backdrop_upload = Upload(device), Upload(device)
        self._painter.make_programs()
        self._meshes: dict[int, np.ndarray] = {}
        self._is_released = False
        self._table = self._rows.fit((shapes.ROW // 4, _BATCH))

    def release(self) -> None:
        """Frees the overlay's textures. Releasing twice is harmless."""
        self._is_released = True
        for owned in (
            self._matte,
            self._rows,
            self._letters,
            self._empty,
            self._picture_upload,
            self._backdrop_upload,
        ):
            owned.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _enter(self) -> None:
        if self._is_released:
            raise InputError("This overlay was released. Make a new one, or release it after its last use.")
        self._device.enter()

    def _size_of(self, holder: Holder) -> Size:
        self._enter()
        return self._painter.inspect(holder).size

    def _holder_of(self, picture: Picture) -> Holder:
        self._enter()
        return holder_of(picture, self._picture_upload)

    @contextmanager
    def _stage(self, picture_size: Size, *sources: Holder, blends: bool = False) -> Iterator[Stage]:
        self._enter()
        with StateScope(self._device) as scope:
            sampled = self._painter.sample(scope, sources)
            if self._table in sources:
                # A vertex shader reads it, and leaves its sampler to the kernels: see stale_samplers.py.
                scope.read_texture(sources.index(self._table), self._table.glo)
            view = self._painter.target(
                scope, self.target, None if self.viewport is None else options.viewport(self.viewport)
            )
            if any(self._device.service(Inspector).is_drawn_into(scope, surface) for surface in sampled):
                raise InputError(
                    "An overlay cannot read the picture that it draws into. Give it another `target`."
                )
            if blends:
                scope.blend_over()
            size = np.maximum(view.size, 1)  # a minimised window has no viewport
            scale = size / picture_size
            if (fit := options.fit("fit", self.fit)) != "stretch":
                scale[:] = scale.min() if fit == "letterbox" else scale.max()
            extent = scale * picture_size
            x, y = extent / size * (1, view.up)
            yield Stage(
                scope, [each.about for each in sampled], view, (size - extent) / 2, scale, (-x, -y, x, y)
            )

    def _shape_stage(self, picture_size: Size) -> AbstractContextManager[Stage]:
        return self._stage(picture_size, self._table, self._letters.sheet, blends=True)

    def _draw_rows(
        self, stage: Stage, parts: list[np.ndarray], shader: str = "shapes", *settings: Four
    ) -> None:
        rows = np.concatenate([np.empty((0, shapes.ROW), np.float32), *parts])
        rows = rows[np.isfinite(rows).all(axis=1)].reshape(-1, shapes.ROW // 4, 4)
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            pixels.upload(self._device, self._table, batch)
            self._painter.draw(
                stage.scope, shader, [(*stage.view.size, stage.view.up, 0), *settings], len(batch)
            )

    def _write(self, stage: Stage, captions: list[Caption]) -> None:
        for rows in self._letters.batches(captions):
            self._draw_rows(stage, [rows])
