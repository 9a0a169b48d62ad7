"""Lines, dots and text as rows for shaders/vision/shapes.vert, in target pixels from the top left."""

from __future__ import annotations

import unicodedata
from functools import cache

import numpy as np

from tensel._base.packages import require
from tensel.vision._drawing.painter import Four

ROW = 12  # two corners or ends, a colour, and then the kind with its radius or its place in the font
_STROKE, _PLATE, _GLYPH = 0, 1, 2
_CHARACTERS = "".join(map(chr, range(32, 127)))
_CELL, _MARGIN = 40, 4


def strokes(starts: np.ndarray, ends: np.ndarray, color: Four, width: float) -> np.ndarray:
    """Lines with round ends. A line of no length is a dot."""
    rows = np.empty((len(starts), ROW), np.float32)
    rows[:, :2], rows[:, 2:4], rows[:, 4:] = starts, ends, (*color, _STROKE, width / 2, 0, 0)
    return rows


@cache
def font() -> tuple[np.ndarray, dict[str, tuple[int, int]]]:
    """A strip of OpenCV's letters, top row first, with where each begins and how wide it is."""
    require("cv2", purpose="An Overlay")
    import cv2

    face, thickness = cv2.FONT_HERSHEY_SIMPLEX, 2
    scale = cv2.getFontScaleFromHeight(face, round(0.58 * _CELL), thickness)

    def length(text: str) -> int:
        return cv2.getTextSize(text, face, scale, thickness)[0][0]

    cells, places, start = [], {}, 0
    for character in _CHARACTERS:
        advance = length(f"|{character}|") - length("||")
        cell = np.zeros((_CELL, advance + 2 * _MARGIN), np.uint8)
        cv2.putText(
            cell, character, (_MARGIN, round(0.74 * _CELL)), face, scale, (255,), thickness, cv2.LINE_AA
        )
        places[character] = start, advance
        cells.append(cell)
        start += cell.shape[1]
    return np.hstack(cells), places


def caption(text: str, corner: Four, height: float, color: Four, bounds: Four) -> np.ndarray:
    """Text on a plate of `color`, moved as far as needed to stay within `bounds`."""
    strip, places = font()
    letters = [c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)]
    glyphs = [places.get(letter, places["?"]) for letter in letters]
    scale, padding = height / _CELL, height / 5
    width = scale * sum(advance for _, advance in glyphs) + 2 * padding
    x = round(max(min(corner[0], bounds[2] - width), bounds[0]))
    y = round(max(min(corner[1], bounds[3] - height), bounds[1]))
    is_light = 0.299 * color[0] + 0.587 * color[1] + 0.114 * color[2] > 0.5
    ink = (0, 0, 0, 1) if is_light else (1, 1, 1, 1)
    rows = [(x, y, x + width, y + height, *color, _PLATE, 0, 0, 0)]
    pen = x + padding
    for start, advance in glyphs:
        left, right = pen - scale * _MARGIN, pen + scale * (advance + _MARGIN)
        span = start / strip.shape[1], (start + advance + 2 * _MARGIN) / strip.shape[1]
        rows.append((left, y, right, y + height, *ink, _GLYPH, 0, *span))
        pen += scale * advance
    return np.array(rows, np.float32)
