"""Checks the options of tasks and overlays."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

from tensel._base.arguments import checked_number, checked_size
from tensel._base.errors import InputError
from tensel._textures import TextureTransform
from tensel.vision._core.results import Size

number = checked_number


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        end = "up" if high == math.inf else f"to {high}"
        raise InputError(f"`{name}` must be a whole number from {low} {end}; got {value!r}.")
    return int(value)


def size(name: str, value: Any) -> Size:
    return checked_size(value, name, math.inf)


def transform(name: str, value: Any) -> TextureTransform:
    if not isinstance(value, TextureTransform):
        raise InputError(f"`{name}` must be a tensel.TextureTransform; got {type(value).__name__}.")
    return value


def smoothing(value: Any) -> float:
    return number("smoothing", value, 0, 0.99)
