"""`app.slider`: numbers that the mouse sets, in a panel at the target's bottom right."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import moderngl

from tensel._base.arguments import checked_number, checked_positive
from tensel._base.errors import InputError
from tensel._media.input import Input
from tensel._scripting import panels
from tensel.vision import Overlay

_WIDTH, _HEIGHT, _INSET, _KNOB, _TEXT = 200, 36, 12, 6, 18
_PLAIN_HEIGHT = 720  # of the target; a multiple of it enlarges the panel
_LARGEST = 1e30
_PLATE, _TRACK, _FILLED = (
    [byte / 255 for byte in color] for color in (panels.BACKGROUND, panels.FRAME_COLOR, panels.SCRIPT_COLOR)
)


@dataclass
class _Range:
    low: float
    high: float
    step: float | None
    start: float

    def nearest(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.step is None:
            return float(value)
        most = math.floor((self.high - self.low) / self.step + 1e-9)
        return round(self.low + self.step * min(round((value - self.low) / self.step), most), 12)


class Sliders:
    def __init__(self, ctx: moderngl.Context) -> None:
        self._ctx = ctx
        self._overlay: Overlay | None = None
        self._shown: dict[str, _Range] = {}
        self._chosen: dict[str, float] = {}
        self._held: str | None = None

    def ask(self, name: Any, low: Any, high: Any, value: Any, step: Any) -> float:
        if not isinstance(name, str):
            raise InputError(f"A slider's `name` must be a string; got {type(name).__name__}.")
        checked_number("low", low, -_LARGEST, _LARGEST)
        if checked_number("high", high, -_LARGEST, _LARGEST) <= low:
            raise InputError(f"A slider's `low` must be less than its `high`; got {low!r} and {high!r}.")
        if step is not None:
            checked_positive("step", step)
        start = (low + high) / 2 if value is None else checked_number("value", value, low, high)
        self._shown[name] = _Range(low, high, step, start)
        return self._value(name)

    def hide(self) -> None:
        """Until they are asked for again. Their values stay."""
        self._shown.clear()

    @contextmanager
    def following(self, input: Input, target: moderngl.Framebuffer | None) -> Iterator[None]:
        """Moves the slider that the mouse holds. Within the block, `input` does not show that button."""
        (x, y), buttons = input.mouse, input.buttons
        boxes = self._boxes(target.size) if target else {}
        if "left" in input.clicked:
            under = (name for name, (x0, y0, x1, y1) in boxes.items() if x0 <= x < x1 and y0 <= y < y1)
            self._held = next(under, None)
        elif "left" not in buttons:
            self._held = None
        if self._held in boxes:
            (left, right), span = _ends(boxes[self._held]), self._shown[self._held]
            self._chosen[self._held] = span.nearest(
                span.low + (span.high - span.low) * (x - left) / (right - left)
            )
            input.clicked.discard("left")
            input.buttons = buttons - {"left"}
        try:
            yield
        finally:
            input.buttons = buttons

    def draw(self, target: moderngl.Framebuffer | None) -> None:
        if target is None or not self._shown:
            return
        overlay = self._overlay = self._overlay or Overlay(self._ctx)
        overlay.target, boxes, scale = target, self._boxes(target.size), _scale(target.size)
        overlay.boxes(list(boxes.values()), color=(*_PLATE, 0.85), fill=True)
        for name, box in boxes.items():
            span, value, (left, right) = self._shown[name], self._value(name), _ends(box)
            y = box[3] - scale * (_KNOB + 4)
            knob = left + (right - left) * (value - span.low) / (span.high - span.low), y
            overlay.lines([(left, y), (right, y)], color=_TRACK, width=3 * scale)
            overlay.circles(knob, _KNOB * scale, color=_FILLED, fill=True)
            corner = left - 4 * scale, box[1] + 2 * scale
            overlay.text(f"{name}  {value:.4g}", corner, color=(0, 0, 0, 0), height=_TEXT * scale)

    def release(self) -> None:
        if self._overlay is not None:
            self._overlay.release()

    def _value(self, name: str) -> float:
        return self._shown[name].nearest(self._chosen.get(name, self._shown[name].start))

    def _boxes(self, size: tuple[int, int]) -> dict[str, tuple[int, int, int, int]]:
        """From the top down, and on in a column to the left where they do not fit."""
        width, height, margin = (_scale(size) * each for each in (_WIDTH, _HEIGHT, panels.MARGIN))
        rows = max(min((size[1] - 2 * margin) // height, len(self._shown)), 1)
        boxes = {}
        for index, name in enumerate(self._shown):
            right, top = (
                size[0] - margin - index // rows * width,
                size[1] - margin - (rows - index % rows) * height,
            )
            boxes[name] = right - width, top, right, top + height
        return boxes


def _scale(size: tuple[int, int]) -> int:
    return max(size[1] // _PLAIN_HEIGHT, 1)


def _ends(box: tuple[int, int, int, int]) -> tuple[float, float]:
    inset = (box[2] - box[0]) * _INSET / _WIDTH
    return box[0] + inset, box[2] - inset
