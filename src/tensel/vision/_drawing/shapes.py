"""Shapes as rows for shaders/vision/shapes.vert, in target pixels from the top left."""

from __future__ import annotations

import numpy as np

from tensel.vision._drawing.painter import Four

ROW = 12  # two corners or ends, a colour, and then the kind with its radii or its place in the sheet of text
STROKE, PLATE, TEXT, RING = range(4)


def _rows(starts: np.ndarray, ends: np.ndarray, color: Four, kind: int, width: float = 0) -> np.ndarray:
    rows = np.empty((len(starts), ROW), np.float32)
    rows[:, :2], rows[:, 2:4], rows[:, 4:] = starts, ends, (*color, kind, width / 2, 0, 0)
    return rows


def strokes(starts: np.ndarray, ends: np.ndarray, color: Four, width: float) -> np.ndarray:
    """Lines with round ends. A line of no length is a dot."""
    return _rows(starts, ends, color, STROKE, width)


def circles(centers: np.ndarray, radii: np.ndarray, color: Four, width: float | None) -> np.ndarray:
    """Filled, with no `width`."""
    rows = _rows(centers, centers, color, STROKE if width is None else RING, width or 0)
    rows[:, 9 if width is None else 10] = radii
    return rows


def boxes(corners: np.ndarray, color: Four, width: float | None) -> np.ndarray:
    """Each is a pair of opposite corners. Filled, with no `width`."""
    if width is None:
        return _rows(corners[:, 0], corners[:, 1], color, PLATE)
    around = corners.reshape(-1, 4)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    return strokes(around.reshape(-1, 2), np.roll(around, 1, 1).reshape(-1, 2), color, width)
