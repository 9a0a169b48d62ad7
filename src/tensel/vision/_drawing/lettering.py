"""Text. OpenCV sets each line whole, so that letters join and run from right to left where they should."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensel._base.errors import InputError
from tensel._base.packages import require
from tensel._gl import pixels
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel.vision._drawing import shapes
from tensel.vision._drawing.painter import Four

_SHEET_WIDTH, _SHEET_HEIGHT = 1023, 511
_TALLEST = 160  # taller lines are enlarged
_SHORTEST = 8
_MOST_LETTERS = 1000  # in a line
_BASELINE, _LETTER_SIZE = 0.76, 0.66  # in line heights
_FONT_SIGNATURES = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf")


class Caption(NamedTuple):
    """A line of text on a plate of `color`, moved as far as needed to stay within `bounds`."""

    text: str
    corner: Sequence[float]
    height: float
    color: Four
    bounds: tuple[int, int] | None = None
    ink: Four | None = None  # by default black or white, whichever shows on the plate


class Font:
    """OpenCV's own, or that of a file."""

    def __init__(self, path: Any) -> None:
        require("cv2", purpose="An Overlay")
        self._face = None if path is None else _face_of(path)
        self.line = lru_cache(128)(self._line)
        self._letter = lru_cache(4096)(self._nearest_letter)

    def _line(self, text: str, height: int) -> np.ndarray:
        """Its ink, top row first, with a margin at either end."""
        return self._set("".join(map(self._letter, unicodedata.normalize("NFC", text))), height)

    def _nearest_letter(self, letter: str) -> str:
        """One that the font lacks loses its accents, or else becomes a question mark."""
        kind = unicodedata.category(letter)
        if kind in ("Cc", "Cs"):  # OpenCV stops at a null, and takes no lone surrogate
            return " " if letter.isspace() else "?"
        if letter.isascii() or self._has(letter):
            return letter
        parts = unicodedata.normalize("NFKD", letter)
        if parts != letter:
            return "".join(map(self._letter, parts))
        return "" if kind in ("Mn", "Cf") else "?"

    def _has(self, letter: str) -> bool:
        """OpenCV shows what it lacks as a question mark; before version 5, as one for each byte."""
        marks = {"?", "?" * len(letter.encode())}
        return not any(np.array_equal(self._set(letter, 24), self._set(mark, 24)) for mark in marks)

    def _set(self, text: str, height: int) -> np.ndarray:
        import cv2

        margin, size = round(height / 5), round(_LETTER_SIZE * height)
        pen = margin, round(_BASELINE * height)
        if self._face is None:
            face, thickness = cv2.FONT_HERSHEY_SIMPLEX, 1 + height // 30
            scale = cv2.getFontScaleFromHeight(face, size, thickness)
            ink = np.zeros(
                (height, cv2.getTextSize(text, face, scale, thickness)[0][0] + 2 * margin), np.uint8
            )
            cv2.putText(ink, text, pen, face, scale, (255,), thickness, cv2.LINE_AA)
        else:
            width = cv2.getTextSize((0, 0), text, (0, 0), self._face, size)[2]
            ink = np.zeros((height, width + 2 * margin), np.uint8)
            cv2.putText(ink, text, pen, (255,), self._face, size)
        return ink


class Lettering:
    """Puts lines of text into a texture, for the draw that follows."""

    def __init__(self, device: Device, font: Any) -> None:
        self._font = Font(font)
        self._device, self._canvas = device, Canvas(device, 1)
        self.sheet = self._canvas.fit((_SHEET_WIDTH, _SHEET_HEIGHT))

    def batches(self, captions: list[Caption]) -> Iterator[np.ndarray]:
        """Rows of shapes. Draw each batch before you ask for the next, which refills the sheet."""
        rows: list[Four] = []
        pieces: list[np.ndarray] = []
        for caption in captions:
            height = min(max(round(caption.height), _SHORTEST), _TALLEST)
            line, scale = self._font.line(caption.text[:_MOST_LETTERS], height), caption.height / height
            x, y = _placed(caption, scale * line.shape[1])
            bottom, ink = y + caption.height, caption.ink or _ink_for(caption.color)
            rows.append((x, y, x + scale * line.shape[1], bottom, *caption.color, shapes.PLATE, 0, 0, 0))
            bordered, step = np.pad(line, 1), _SHEET_WIDTH - 2  # for the filter to read
            for start in range(0, line.shape[1], step):
                piece = bordered[:, start : start + _SHEET_WIDTH]
                if sum(map(len, pieces)) + len(piece) > _SHEET_HEIGHT:
                    yield self._send(pieces, rows)
                    rows, pieces = [], []
                top, width = sum(map(len, pieces)) + 1, piece.shape[1] - 2
                left = x + scale * start
                rows.append((left, y, left + scale * width, bottom, *ink, shapes.TEXT, top, width, height))
                pieces.append(piece)
        if pieces:
            yield self._send(pieces, rows)

    def release(self) -> None:
        self._canvas.release()

    def _send(self, pieces: list[np.ndarray], rows: list[Four]) -> np.ndarray:
        width = max(piece.shape[1] for piece in pieces)
        sheet = np.vstack([np.pad(piece, ((0, 0), (0, width - piece.shape[1]))) for piece in pieces])
        pixels.upload(self._device, self.sheet, sheet[..., None])
        return np.array(rows, np.float32)


def _placed(caption: Caption, width: float) -> tuple[int, int]:
    x, y = caption.corner
    if caption.bounds is not None:
        x, y = max(min(x, caption.bounds[0] - width), 0), max(min(y, caption.bounds[1] - caption.height), 0)
    return round(x), round(y)


def _ink_for(plate: Four) -> Four:
    return (0, 0, 0, 1) if 0.299 * plate[0] + 0.587 * plate[1] + 0.114 * plate[2] > 0.5 else (1, 1, 1, 1)


def _face_of(path: Any) -> Any:
    import cv2

    if not isinstance(path, str | os.PathLike):
        raise InputError(f"`font` must be the path of a .ttf or .otf file; got {type(path).__name__}.")
    if not hasattr(cv2, "FontFace"):
        raise InputError('`font` needs OpenCV 5. Install it with `pip install "opencv-python>=5"`.')
    path = Path(path).expanduser().absolute()
    try:
        with path.open("rb") as file:
            is_font = file.read(4) in _FONT_SIGNATURES
    except OSError as error:
        raise InputError(f"Cannot read the font {str(path)!r}: {error.strerror}. Check the path.") from None
    face = cv2.FontFace()
    if not (is_font and face.set(str(path))):
        raise InputError(f"{str(path)!r} is not a font that OpenCV reads. Use a .ttf or .otf file.")
    return face
