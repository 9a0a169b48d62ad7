"""Checks of arguments that several packages take."""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from numbers import Real
from types import CodeType
from typing import Any

from tensel._base.errors import InputError

_LONGEST_SIDE = 1 << 14  # of a window, a camera or a video


def checked_number(name: str, value: Any, low: float = 0, high: float = 1) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"`{name}` must be a number from {low:g} to {high:g}; got {value!r}.")
    return float(value)


def checked_positive(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"`{name}` must be a positive number; got {value!r}.")
    return float(value)


def checked_size(size: Any, name: str = "size", longest: float = _LONGEST_SIDE) -> tuple[int, int]:
    try:
        width, height = map(operator.index, size)
    except (TypeError, ValueError):
        width = height = 0
    if min(width, height) < 1:
        raise InputError(f"`{name}` must be (width, height) in pixels, such as (640, 480); got {size!r}.")
    if max(width, height) > longest:
        raise InputError(f"`{name}` can be {longest} pixels a side; got {size!r}. Choose a smaller size.")
    return width, height


class CallbackError(InputError):
    code: CodeType | None = None


def check_callback(function: Callable[..., Any], name: str, parameters: Sequence[str]) -> None:
    """Refuses it now: a call with the wrong arguments would fail inside tensel, with no line to show."""
    deferred = inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function)
    try:
        inspect.signature(function).bind(*parameters)
        fits = not deferred
    except TypeError:
        fits = False
    except ValueError:  # a built-in that does not tell its signature
        fits = True
    if not fits:
        error = CallbackError(
            f"`{name}` must be a plain function that can be called as {name}({', '.join(parameters)})."
        )
        error.code = getattr(function, "__code__", None)
        raise error
