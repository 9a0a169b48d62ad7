"""Checks what an overlay is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensel._base.errors import InputError
from tensel._textures.transform import one_of
from tensel.vision._core import arguments
from tensel.vision._core.results import (
    Detection,
    Items,
)
from tensel.vision._drawing.painter import Four, Viewport

Color = Sequence[float]
fit = one_of("stretch", "letterbox", "crop")


def not_a_result(wanted: str, given: Any) -> InputError:
    return InputError(f"Expected {wanted}, such as `task.result`; got {type(given).__name__}.")


def viewport(given: Any) -> Viewport:
    if np.shape(given) != (4,):
        raise InputError(f"`viewport` must be (x, y, width, height) in pixels; got {given!r}.")
    x, y = (arguments.whole("viewport", value, -(1 << 15), 1 << 15) for value in given[:2])
    return x, y, *arguments.size("viewport's size", given[2:])


def pixels(value: Any, name: str = "width") -> float:
    return arguments.number(name, value, 0, 4096)


def color(value: Any, name: str = "color") -> Four:
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(value) not in ((3,), (4,)):
        raise InputError(f"`{name}` takes a colour as (r, g, b) or (r, g, b, a) from 0 to 1; got {value!r}.")
    return (*(arguments.number(name, part) for part in value), 1.0)[:4]


def point(value: Any, name: str) -> np.ndarray:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise InputError(f"`{name}` must be (x, y); got {value!r}.")
    return np.array([arguments.number(name, part, -1e6, 1e6) for part in value])


def numbers(value: Any, name: str, wanted: str, last: int | None = None) -> np.ndarray:
    """An array whose last axis has the size `last`. It may hold NaN, as for a point that is not known."""
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be {wanted}; got {type(value).__name__}.") from None
    if last is None:
        return array
    if array.size and array.shape[-1:] != (last,):
        raise InputError(f"`{name}` must be {wanted}; got the shape {array.shape}.")
    return array if array.size else array.reshape(0, last)


def items_of(result: Any, kinds: tuple[type, ...] = (Detection,)) -> list[Any]:
    if result is None:
        return []
    if not isinstance(result, Items) or not all(isinstance(item, kinds) for item in result):
        raise not_a_result("the result of a detector or a landmark task", result)
    return list(result)
