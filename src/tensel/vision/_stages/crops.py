"""The turned squares that landmark models look at, in picture pixels."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tensel._textures import Region, TextureTransform
from tensel.vision._core.results import Box, Size
from tensel.vision._core.topology import SHOULDERS_AND_HIPS

EYE_CORNERS = ((33, 133), (362, 263))  # the eye on the left of an upright picture, then the other
_PALM_AND_KNUCKLES = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # fingertips would make the crop pump
_GUIDING_VISIBILITY = 0.2
_DETECTED_GUIDES = 4


class Crop(NamedTuple):
    x: float
    y: float
    side: float
    angle: float  # clockwise

    @property
    def box(self) -> Box:
        """The square before it is turned."""
        half = self.side / 2
        return self.x - half, self.y - half, self.x + half, self.y + half

    def shifted(self, shift: complex) -> Crop:
        return self._replace(x=self.x + shift.real, y=self.y + shift.imag)

    def is_usable(self, picture: Size) -> bool:
        reach = 8 * max(picture)
        return 1 <= self.side <= reach and abs(self.x) <= reach and abs(self.y) <= reach

    def applied_to(self, transform: TextureTransform, picture: Size) -> TextureTransform:
        width, height = picture
        region = Region(self.x / width, self.y / height, self.side / width, self.side / height, self.angle)
        return transform.with_region(region)


class Flips(NamedTuple):
    """A transform's mirror and row order, for the rules below, which are for a picture as a network sees it.

    Each method goes from the picture to that view, and also back.
    """

    signs: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, transform: TextureTransform, picture: Size) -> Flips:
        is_flipped = np.array([transform.mirror, transform.origin == "bottom-left"])
        return cls(1 - 2 * is_flipped, is_flipped * picture)

    def points(self, points: np.ndarray) -> np.ndarray:
        return points * self.signs + self.shift

    def box(self, box: np.ndarray) -> np.ndarray:
        return np.sort(self.points(np.reshape(box, (2, 2))), axis=0).ravel()

    def world(self, points: np.ndarray) -> np.ndarray:
        return points * (*self.signs, 1)

    def crop(self, crop: Crop) -> Crop:
        x, y = self.points(np.array(crop[:2])).tolist()
        return Crop(x, y, crop.side, crop.angle * int(self.signs.prod()))

    def tilt(self, crop: Crop) -> float:
        """How the thing in a crop of the picture leans there. With the rows flipped, it is on its head."""
        return math.remainder(crop.angle + math.pi, math.tau) if self.signs[1] < 0 else crop.angle


def _direction(start: np.ndarray, end: np.ndarray) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


def _upwards(start: np.ndarray, end: np.ndarray) -> float:
    return math.remainder(_direction(start, end) + math.pi / 2, math.tau)


def _grown(centre: np.ndarray, size: np.ndarray, angle: float, growth: float, rise: float) -> Crop:
    """`rise` moves the crop along its own upward axis, in heights."""
    x, y = centre + rise * size[1] * np.array([math.sin(angle), -math.cos(angle)])
    return Crop(float(x), float(y), float(growth * size.max()), angle)


def _around_box(box: np.ndarray, angle: float, growth: float, rise: float = 0) -> Crop:
    low, high = np.reshape(box, (2, 2))
    return _grown((low + high) / 2, high - low, angle, growth, rise)


def _around_points(points: np.ndarray, angle: float, growth: float, rise: float = 0) -> Crop:
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    upright = points @ axes.T
    low, high = upright.min(axis=0), upright.max(axis=0)
    return _grown((low + high) / 2 @ axes, high - low, angle, growth, rise)


def around_detected_face(box: np.ndarray, points: np.ndarray) -> Crop:
    return _around_box(box, _direction(*points[:2]) if len(points) else 0.0, 1.5)


def around_face(points: np.ndarray) -> Crop:
    return _around_points(points, _direction(points[EYE_CORNERS[0][0]], points[EYE_CORNERS[1][1]]), 1.5)


def around_eye(left: np.ndarray, right: np.ndarray) -> Crop:
    x, y = (left + right) / 2
    return Crop(float(x), float(y), max(2.3 * math.dist(left, right), 1), _direction(left, right))


def around_detected_palm(box: np.ndarray, points: np.ndarray, lean: float = 0) -> Crop:
    return _around_box(box, _upwards(points[0], points[2]) + lean, 2.6, 0.5)


def around_hand(points: np.ndarray) -> Crop:
    knuckles = (points[5] + 2 * points[9] + points[13]) / 4
    return _around_points(points[_PALM_AND_KNUCKLES], _upwards(points[0], knuckles), 2.0, 0.1)


def around_picture(picture: Size) -> Crop:
    return Crop(picture[0] / 2, picture[1] / 2, max(picture), 0.0)


def around_detected_body(box: np.ndarray, points: np.ndarray) -> Crop:
    """BlazePose's detector boxes only the face, and gives guides. Another's box holds all of the body."""
    return around_guides(points) if len(points) == _DETECTED_GUIDES else _around_box(box, 0.0, 1.25)


def around_guides(points: np.ndarray) -> Crop:
    """The first guide is between the hips, and the second above the head, on a circle round the body."""
    x, y = points[0].tolist()
    return Crop(x, y, 2.5 * math.dist(points[0], points[1]), _upwards(points[0], points[1]))


def around_body(points: np.ndarray, visibility: np.ndarray | None, picture: Size) -> Crop:
    """MoveNet's crop: upright round the hips, or all of the picture if the trunk is unseen or too large."""
    shoulders, hips = SHOULDERS_AND_HIPS[len(points)]
    is_seen = np.ones(len(points), bool) if visibility is None else visibility > _GUIDING_VISIBILITY
    if not (is_seen[shoulders].any() and is_seen[hips].any()):
        return around_picture(picture)
    centre = points[hips].mean(axis=0)
    reaches = np.abs(points - centre).max(axis=1)
    side = 2 * max(1.9 * reaches[shoulders + hips].max(), 1.2 * reaches[is_seen].max())
    return (
        Crop(float(centre[0]), float(centre[1]), float(side), 0.0)
        if side <= max(picture)
        else around_picture(picture)
    )


def tilt_of_body(points: np.ndarray) -> float:
    shoulders, hips = SHOULDERS_AND_HIPS[len(points)]
    return _upwards(points[hips].mean(axis=0), points[shoulders].mean(axis=0))
