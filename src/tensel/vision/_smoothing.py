"""Steadies boxes and points from one result to the next."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from tensel.vision._boxes import overlap
from tensel.vision._results import Detection, Landmarks

Item = TypeVar("Item", bound=Detection)

_BRISK_MOVE = 0.1  # of an item's size: at this much in one result, smoothing is halved
_SAME_THING = 0.3


def smoothed(items: Sequence[Item], earlier: Sequence[Item], amount: float) -> list[Item]:
    """Jitter keeps `amount` of its old place. Real movement keeps less, so that it does not lag."""
    if not amount:
        return list(items)
    unclaimed, steadied = list(earlier), []
    for item in items:
        old = max(unclaimed, key=lambda other: _likeness(item, other), default=None)
        if old is None or _likeness(item, old) < _SAME_THING:
            steadied.append(item)
        else:
            unclaimed.remove(old)
            steadied.append(_blended(item, old, amount))
    return steadied


def _likeness(item: Detection, other: Detection) -> float:
    if isinstance(item, Landmarks) and isinstance(other, Landmarks):
        return float(item.id == other.id)
    return overlap(item.box, other.box) if item.class_id == other.class_id else 0.0


def _blended(item: Item, old: Item, amount: float) -> Item:
    x0, y0, x1, y1 = item.box
    box_back, points_back = np.subtract(old.box, item.box), old.points - item.points
    move = np.abs(np.concatenate([box_back, points_back.ravel()])).mean() / max(x1 - x0, y1 - y0, 1)
    kept = amount / (1 + (float(move) / _BRISK_MOVE) ** 2)
    changes = {
        "box": tuple((item.box + kept * box_back).tolist()),
        "points": item.points + kept * points_back,
    }
    if isinstance(item, Landmarks) and isinstance(old, Landmarks):
        changes["depth"] = item.depth + kept * (old.depth - item.depth)
        changes["angle"] = item.angle + kept * math.remainder(old.angle - item.angle, math.tau)
    return replace(item, **changes)
