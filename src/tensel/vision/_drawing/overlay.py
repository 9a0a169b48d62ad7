"""Draws pictures and results into the host's framebuffer."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Self

from tensel._gl.canvas import Canvas
from tensel._gl.surfaces import Holder, Surfaces
from tensel.vision._core.pictures import USUAL_SIZE, Picture, stand_ins
from tensel.vision._core.results import (
    ClassMap,
    Clock,
    DepthMap,
    Detection,
    FilteredImage,
    Items,
    Landmarks,
    Result,
    Segmentation,
    Size,
    Stamp,
    Velocities,
)
from tensel.vision._core.topology import FACE_POINTS
from tensel.vision._drawing import options, palette
from tensel.vision._drawing.maps import Maps
from tensel.vision._drawing.marks import Marks
from tensel.vision._drawing.stickers import Stickers

_OFF_THE_TARGET = (-2, -2, 1, 1)
# llvmpipe compiles a shader for each side of a texture that is a power of two, and for each that is not.
_MASK_SIZES = ((4, 4), (4, 3), (3, 4), (3, 3))


class Overlay(Maps, Marks, Stickers):
    """Draws over what `target` holds, and leaves all GL state as it was. A result of None draws nothing.

    `target` is a framebuffer or a texture; by default the framebuffer that OpenGL has bound. The picture
    fills `viewport` (x, y, width, height from the bottom left) as `fit` says: by default all of `target`, or
    without one the viewport that is set. All three are attributes that you may change between draws. Colours
    are (r, g, b) or (r, g, b, a) from 0 to 1. `font` is the path of a TrueType or OpenType file.
    """

    def prepare(self, picture: Picture | Size = USUAL_SIZE) -> Self:
        """Compiles for the target, and for pictures like this one or of this (width, height). Draws nothing.

        It blocks, so that no later draw hitches.
        """
        self._enter()
        target, viewport, scratch, mask = (
            self.target,
            self.viewport,
            Canvas(self._device),
            Canvas(self._device, 1),
        )
        try:
            self.viewport = _OFF_THE_TARGET
            if target is None and not self._device.service(Surfaces).has_bound():
                self.target = scratch.fit((3, 3))
            self.text("?")
            self._rehearse_maps()
            with stand_ins(self._device, picture, self._picture_upload) as pictures:
                for number, holder in enumerate(pictures):
                    stamp = Stamp(0, self._size_of(holder), 0.0, Clock())
                    for size in _MASK_SIZES[-1:] if number else _MASK_SIZES:
                        self._rehearse(holder, Segmentation(stamp, mask.fit(size)))
            self._device.finish()
        finally:
            self.target, self.viewport = target, viewport
            scratch.release()
            mask.release()
        return self

    def _rehearse(self, picture: Holder, result: Segmentation) -> None:
        self.picture(picture)
        self.background(picture, result)
        self.background(picture, result, replace=picture, feather=0.01, light_wrap=1)
        self.matte(picture, result)
        self.mask(result)
        self.mask(result, picture)

    def _rehearse_maps(self) -> None:
        """Draws each kind of texture that tasks give, and the usual kind of sprite."""
        kinds: list[tuple[Callable[..., Result], int, str]] = [(DepthMap, 1, "f4"), (Velocities, 2, "f4")]
        kinds += [(FilteredImage, 4, dtype) for dtype in ("f1", "f2")]
        kinds += [
            (lambda stamp, texture: ClassMap(stamp, texture, texture), 1, dtype) for dtype in ("f1", "nu2")
        ]
        for (kind, channels, dtype), size in itertools.product(kinds, _MASK_SIZES):
            canvas = Canvas(self._device, channels, dtype)
            try:
                self.draw(kind(Stamp(0, size, 0.0, Clock()), canvas.fit(size)))
                if (channels, dtype) == (4, "f1"):
                    self.sprite(canvas.fit(size), (0, 0))
            finally:
                canvas.release()

    def draw(self, result: Result | None) -> None:
        """Draws any task's result in its usual way."""
        if isinstance(result, Items):
            for item in reversed(result):
                if isinstance(item, Detection) and item.mask is not None:
                    self._tint(item.mask, result.picture_size, (*palette.color_of(item, None)[:3], 0.45))
        if isinstance(result, ClassMap):
            self.classes(result)
        elif isinstance(result, DepthMap):
            self.depth(result)
        elif isinstance(result, Velocities):
            with self._stage(result.picture_size, result.texture, blends=True) as stage:
                self._painter.draw(stage.scope, "flow", [stage.corners, *stage.sources])
        elif isinstance(result, Segmentation):
            self.mask(result)
        elif isinstance(result, FilteredImage):
            self.picture(result)
        elif result is not None and not isinstance(result, Items):
            raise options.not_a_result("a task's result", result)
        elif result and isinstance(result[0], Landmarks):
            # A mask has the item's own colour, which would hide the bones.
            self.connections(result, color=None if result[0].mask is None else (1, 1, 1))
            self.points(result, color=(1, 1, 1), radius=0.7 if len(result[0].points) >= FACE_POINTS else 2.5)
            self.axes(result)
            self.labels(result.where(lambda item: item.gesture or item.blendshapes))
        elif result:
            if isinstance(result[0], Detection):
                self.boxes(result)
                if len(result[0].points):
                    self.connections(result)
                self.points(result)
            self.labels(result)
