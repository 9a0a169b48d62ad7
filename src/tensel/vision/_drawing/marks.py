"""An overlay's draws of what detectors and landmark tasks find."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from tensel.vision._core import topology
from tensel.vision._core.results import (
    Category,
    Detection,
    Items,
    Landmarks,
    Result,
)
from tensel.vision._core.topology import FACE_POINTS, NOSE_TIP
from tensel.vision._drawing import options, palette, shapes
from tensel.vision._drawing.board import Stage
from tensel.vision._drawing.lettering import Caption
from tensel.vision._drawing.options import Color
from tensel.vision._drawing.sketch import WHITE, Sketch, Space

_AXES = (1.0, 0.2, 0.2, 1.0), (0.2, 1.0, 0.2, 1.0), (0.2, 0.4, 1.0, 1.0)
_REMEMBERED_MESHES = 32


class Marks(Sketch):
    """Sizes are in pixels of the target, and the default colour goes by class or track."""

    def boxes(
        self,
        result: Items | npt.ArrayLike | None,
        *,
        color: Color | None = None,
        width: float = 2,
        fill: bool = False,
        on: Space = None,
    ) -> None:
        """Outlines or fills the box of each item, or plain boxes as (x0, y0, x1, y1)."""

        def outline(stage: Stage, item: Detection) -> np.ndarray:
            corners = stage.place(np.reshape(item.box, (1, 2, 2)))
            return shapes.boxes(
                corners, palette.color_of(item, color), None if fill else options.pixels(width)
            )

        if result is None or isinstance(result, Result):
            self._draw_items(result, outline)
        else:
            self._plain_boxes(
                result, WHITE if color is None else color, None if fill else options.pixels(width), on
            )

    def points(self, result: Items | None, *, color: Color | None = None, radius: float = 2) -> None:
        """Puts a dot on each key point or landmark that is visible."""

        def dots(stage: Stage, item: Detection) -> np.ndarray:
            points = stage.place(item.points)[topology.visible(item.points, item.visibility)]
            return shapes.strokes(
                points, points, palette.color_of(item, color), 2 * options.pixels(radius, "radius")
            )

        self._draw_items(result, dots)

    def connections(self, result: Items | None, *, color: Color | None = None, width: float = 1.5) -> None:
        """Draws the contours of faces, and the bones of hands and bodies between points that are visible."""
        self._draw_edges(result, lambda item: topology.connections(item.points), color, width)

    def mesh(self, result: Items | None, *, color: Color = (1, 1, 1, 0.4), width: float = 0.8) -> None:
        """Draws a net of triangles over faces, and the bones of hands."""
        self._draw_edges(result, self._mesh_of, color, width)

    def axes(self, result: Items | None, *, width: float = 2) -> None:
        """Draws the x, y and z of each head's `matrix` from its nose, in red, green and blue."""

        def lines(stage: Stage, item: Detection) -> np.ndarray:
            if not isinstance(item, Landmarks) or item.matrix is None:
                return np.empty((0, shapes.ROW), np.float32)
            x0, y0, x1, y1 = item.box
            length = max(x1 - x0, y1 - y0) / 2 / np.linalg.norm(item.matrix[:3, 0])
            nose = item.points[[NOSE_TIP] * 3]
            starts, ends = stage.place(nose), stage.place(nose + item.matrix[:2, :3].T * (length, -length))
            return np.concatenate(
                [
                    shapes.strokes(starts[[n]], ends[[n]], tint, options.pixels(width))
                    for n, tint in enumerate(_AXES)
                ]
            )

        self._draw_items(result, lines)

    def labels(self, result: Items | None, *, color: Color | None = None, height: float = 18) -> None:
        """Writes each item's label, id and score: above its box, or for a classifier from the top left."""
        height, captions = options.pixels(height, "height"), []
        if result is None or not options.items_of(result, (Detection, Category)):
            return
        with self._shape_stage(result.picture_size) as stage:
            for line, item in enumerate(result):
                if isinstance(item, Category):
                    corner = np.maximum(stage.origin, 0) + np.array([0, line * height])
                else:
                    corner = stage.place(item.box[:2]) - (1, height)
                plate = palette.color_of(item, color)
                captions.append(Caption(_caption_of(item), corner.tolist(), height, plate, stage.view.size))
            self._write(stage, captions)

    def _draw_edges(
        self, result: Any, edges: Callable[[Detection], np.ndarray], color: Color | None, width: float
    ) -> None:
        def lines(stage: Stage, item: Detection) -> np.ndarray:
            pairs, is_visible = edges(item), topology.visible(item.points, item.visibility)
            starts, ends = stage.place(item.points)[pairs[is_visible[pairs].all(axis=1)].T]
            return shapes.strokes(starts, ends, palette.color_of(item, color), options.pixels(width))

        self._draw_items(result, lines)

    def _draw_items(self, result: Any, rows_of: Callable[[Stage, Any], np.ndarray]) -> None:
        if options.items_of(result):
            with self._shape_stage(result.picture_size) as stage:
                self._draw_rows(stage, [rows_of(stage, item) for item in result])

    def _mesh_of(self, item: Detection) -> np.ndarray:
        """A face without a mesh keeps the triangles of its first drawing, so that they do not flicker."""
        if not isinstance(item, Landmarks) or len(item.points) < FACE_POINTS:
            return topology.connections(item.points)
        if item.mesh is not None:
            return item.mesh.edges
        if item.id not in self._meshes:
            if len(self._meshes) == _REMEMBERED_MESHES:
                del self._meshes[next(iter(self._meshes))]
            self._meshes[item.id] = topology.triangulation(item.points)
        return self._meshes[item.id]


def _caption_of(item: Detection | Category) -> str:
    if not isinstance(item, Landmarks):
        number = "" if (tracked := palette.track_of(item)) is None else f" #{tracked}"
        return f"{item.label}{number} {item.score:.0%}"
    name = f"{item.handedness} hand" if item.handedness else item.label
    if item.gesture:
        return f"{name}: {item.gesture} {item.gesture_score or 0:.0%}"
    if item.blendshapes:
        shape, score = max(item.blendshapes.items(), key=lambda pair: pair[1])
        return f"{name}: {shape} {score:.0%}"
    return f"{name} {item.score:.0%}"
