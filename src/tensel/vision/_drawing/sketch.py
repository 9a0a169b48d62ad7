"""An overlay's plain lines, circles, boxes, text and sprites."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import numpy.typing as npt

from tensel._base.errors import InputError
from tensel._gl.surfaces import Holder
from tensel._media.camera import holder_of
from tensel.vision._core import arguments
from tensel.vision._core.pictures import Picture
from tensel.vision._core.results import Result, Size
from tensel.vision._drawing import options, shapes
from tensel.vision._drawing.board import Board, Stage
from tensel.vision._drawing.lettering import Caption
from tensel.vision._drawing.options import Color

Space = Result | Picture | Size | None
WHITE = (1, 1, 1)
_POINTS = "points as (x, y)"
_TWO_TRIANGLES = np.array([[(-1, -1), (1, -1), (-1, 1)], [(1, -1), (1, 1), (-1, 1)]])


class Sketch(Board):
    """Positions are in pixels from the top left of the viewport.

    With `on`, which is a result, a picture or a picture's size, they are in that picture's pixels.
    """

    def lines(
        self,
        points: npt.ArrayLike,
        *,
        color: Color = WHITE,
        width: float = 2,
        closed: bool = False,
        on: Space = None,
    ) -> None:
        """Joins the points of a path, of shape (points, 2), or of several, of shape (paths, points, 2)."""
        paths = np.atleast_2d(options.numbers(points, "points", _POINTS, 2))
        if closed:
            paths = np.concatenate([paths, paths[..., :1, :]], axis=-2)
        starts, ends = paths[..., :-1, :].reshape(-1, 2), paths[..., 1:, :].reshape(-1, 2)
        paint, width = options.color(color), options.pixels(width)
        with self._space(on) as stage:
            self._draw_rows(stage, [shapes.strokes(stage.place(starts), stage.place(ends), paint, width)])

    def circles(
        self,
        centers: npt.ArrayLike,
        radius: npt.ArrayLike,
        *,
        color: Color = WHITE,
        width: float = 2,
        fill: bool = False,
        on: Space = None,
    ) -> None:
        """Outlines or fills one circle or many. `radius` is one number, or one for each."""
        middles = options.numbers(centers, "centers", _POINTS, 2).reshape(-1, 2)
        radii = options.numbers(radius, "radius", "a number, or one for each circle").ravel()
        if len(radii) not in (1, len(middles)) or (radii < 0).any():
            raise InputError(
                f"`radius` must be a number from 0 up, or {len(middles)} of them; got {radius!r}."
            )
        paint, outline = options.color(color), None if fill else options.pixels(width)
        with self._space(on) as stage:
            radii = radii * math.sqrt(stage.scale.prod())
            self._draw_rows(stage, [shapes.circles(stage.place(middles), radii, paint, outline)])

    def _plain_boxes(self, boxes: Any, color: Color, width: float | None, on: Space) -> None:
        wanted = "a result, such as `task.result`, or boxes as (x0, y0, x1, y1)"
        corners = options.numbers(boxes, "result", wanted, 4).reshape(-1, 2, 2)
        with self._space(on) as stage:
            self._draw_rows(stage, [shapes.boxes(stage.place(corners), options.color(color), width)])

    def text(
        self,
        text: str,
        position: tuple[float, float] = (8, 8),
        *,
        color: Color = (0, 0, 0, 0.6),
        height: float = 18,
        ink: Color | None = None,
        on: Space = None,
    ) -> None:
        """Writes lines of text on a plate of `color`, with its top left corner at `position`."""
        corner, height = options.point(position, "position"), options.pixels(height, "height")
        plate, letters = options.color(color), None if ink is None else options.color(ink, "ink")
        lines = enumerate(str(text).expandtabs().splitlines())
        with self._space(on) as stage:
            x, y = stage.place(corner).tolist()
            self._write(
                stage, [Caption(line, (x, y + n * height), height, plate, ink=letters) for n, line in lines]
            )

    def sprite(
        self,
        picture: Picture,
        center: Sequence[float],
        size: float | Sequence[float] | None = None,
        *,
        angle: float = 0,
        opacity: float = 1,
        on: Space = None,
    ) -> None:
        """Draws a picture by its alpha, turned clockwise by `angle` radians.

        `size` is (width, height), or a width that keeps its shape;
        by default its own. A negative side flips.
        """
        holder, middle = self._holder_of(picture), options.point(center, "center")
        sides = np.array(self._size_of(holder), np.float64)
        if isinstance(size, tuple | list | np.ndarray):
            sides = options.point(size, "size")
        elif size is not None:
            width = arguments.number("size", size, -1e6, 1e6)
            sides = np.array([width, abs(width) * sides[1] / sides[0]])
        angle = arguments.number("angle", angle, -1e9, 1e9)
        axes = sides[:, None] * [(math.cos(angle), math.sin(angle)), (-math.sin(angle), math.cos(angle))]
        with self._space(on, holder) as stage:
            self._paste(stage, [rectangle(stage, middle, axes)], opacity)

    def _paste(self, stage: Stage, triangles: list[np.ndarray], opacity: float) -> None:
        """Each corner is (x, y) in the target, and then its place in the picture, from the top left."""
        rows = [each.reshape(-1, shapes.ROW).astype(np.float32) for each in triangles]
        setting = arguments.number("opacity", opacity), 0, 0, 0
        self._draw_rows(stage, rows, "sprites", stage.sources[0], setting)

    @contextmanager
    def _space(self, on: Any, sprite: Holder | None = None) -> Iterator[Stage]:
        if on is None:
            size = 1, 1
        elif isinstance(on, Result):
            size = on.picture_size
        elif isinstance(on, tuple | list):
            size = arguments.size("on", on)
        elif isinstance(on, np.ndarray) and on.ndim > 1:
            size = on.shape[1], on.shape[0]
        else:
            size = self._size_of(holder_of(on, self._backdrop_upload))
        with (
            self._shape_stage(size)
            if sprite is None
            else self._stage(size, sprite, self._table, blends=True) as stage
        ):
            yield stage._replace(origin=np.zeros(2), scale=np.ones(2)) if on is None else stage


def rectangle(stage: Stage, center: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The triangles of a whole picture, whose top and left sides are `axes`."""
    lengths = np.linalg.norm(axes * stage.scale, axis=1)
    if not lengths.all():
        return np.empty((0, 3, 4))
    corners = _TWO_TRIANGLES * (0.5 + 1 / lengths)  # a pixel more, for a smooth edge
    return np.concatenate([stage.place(center + corners @ axes), corners + 0.5], axis=2)
