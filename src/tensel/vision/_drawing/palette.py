"""The colours of classes and tracked things."""

from __future__ import annotations

import colorsys

from tensel.vision._core.results import (
    Category,
    Detection,
    Landmarks,
)
from tensel.vision._drawing import options
from tensel.vision._drawing.options import Color
from tensel.vision._drawing.painter import Four

FIRST_HUE, GOLDEN_TURN, SATURATION = 0.42, 0.381966, 0.7


def color_of(item: Detection | Category, given: Color | None) -> Four:
    if given is not None:
        return options.color(given)
    number = item.class_id if (tracked := track_of(item)) is None else tracked
    return (*colorsys.hsv_to_rgb((FIRST_HUE + number * GOLDEN_TURN) % 1, SATURATION, 1), 1.0)


def track_of(item: Detection | Category) -> int | None:
    """The id of a tracked object. Landmarks always have one, and are drawn alike whatever it is."""
    return None if isinstance(item, Category | Landmarks) else item.id
