"""Where a tensor's pixels lie in a picture. Coordinates run from the top left corner of the first pixel."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tensel._textures.transform import TextureTransform

Size = tuple[int, int]
Box = tuple[float, float, float, float]  # left, top, right, bottom

_ROUNDING = 1e-9
_ON_EDGE = 0.02  # of a pixel: fractions are often typed with a few digits, or come from float32


class Affine(NamedTuple):
    """(x, y) becomes (xx * x + xy * y + x0, yx * x + yy * y + y0)."""

    xx: float
    xy: float
    x0: float
    yx: float
    yy: float
    y0: float

    def apply(self, x: float, y: float) -> tuple[float, float]:
        return self.xx * x + self.xy * y + self.x0, self.yx * x + self.yy * y + self.y0

    def inverse(self) -> Affine:
        xx, xy, x0, yx, yy, y0 = self
        det = xx * yy - xy * yx
        return Affine(
            yy / det, -xy / det, (xy * y0 - yy * x0) / det, -yx / det, xx / det, (yx * x0 - xx * y0) / det
        )


class Placement(NamedTuple):
    to_picture: Affine
    content: Box  # the part of the tensor that is not letterbox bars

    @property
    def content_pixels(self) -> tuple[int, int, int, int]:
        """The tensor pixels whose centres are in `content`, and never none. The ends are exclusive."""
        left, top, right, bottom = [math.ceil(edge - 0.5 - _ROUNDING) for edge in self.content]
        return min(left, right - 1), min(top, bottom - 1), right, bottom

    def picture_pixels(self, picture: Size) -> tuple[int, int, int, int]:
        """Bounds on the picture pixels that `content` covers."""
        left, top, right, bottom = self.content
        if left == right or top == bottom:
            return 0, 0, 0, 0
        xs, ys = zip(
            *[self.to_picture.apply(x, y) for x in (left, right) for y in (top, bottom)], strict=True
        )
        return (
            max(math.floor(min(xs)), 0),
            max(math.floor(min(ys)), 0),
            min(math.ceil(max(xs)), picture[0]),
            min(math.ceil(max(ys)), picture[1]),
        )


def place(
    transform: TextureTransform, picture: tuple[float, float], tensor: tuple[float, float]
) -> Placement:
    width, height = picture
    cx, cy, cos, sin = width / 2, height / 2, 1.0, 0.0
    if region := transform.region:
        cx, cy, width, height = (
            region.cx * width,
            region.cy * height,
            region.width * width,
            region.height * height,
        )
        cos, sin = math.cos(region.angle), math.sin(region.angle)
    step_x, step_y = width / tensor[0], height / tensor[1]
    if transform.fit != "stretch":
        step_x = step_y = max(step_x, step_y) if transform.fit == "letterbox" else min(step_x, step_y)
    bar_x, bar_y = max(tensor[0] - width / step_x, 0) / 2, max(tensor[1] - height / step_y, 0) / 2
    if transform.mirror:
        step_x = -step_x
    if transform.origin == "bottom-left":
        step_y = -step_y
    xx, xy, yx, yy = cos * step_x, -sin * step_y, sin * step_x, cos * step_y
    half_x, half_y = tensor[0] / 2, tensor[1] / 2
    return Placement(
        Affine(xx, xy, cx - xx * half_x - xy * half_y, yx, yy, cy - yx * half_x - yy * half_y),
        (bar_x, bar_y, tensor[0] - bar_x, tensor[1] - bar_y),
    )


def readable_pixels(transform: TextureTransform, picture: Size) -> tuple[int, int, int, int]:
    """What a filter may reach. A region of whole pixels is a picture of its own, as a cell of an atlas is."""
    whole = 0, 0, *picture
    if (region := transform.region) is None:
        return whole
    width, height = region.width * picture[0], region.height * picture[1]
    turns = region.angle / (math.pi / 2)
    if abs(turns - round(turns)) * max(width, height) > _ON_EDGE:
        return whole
    if round(turns) % 2:
        width, height = height, width
    x, y = region.cx * picture[0], region.cy * picture[1]
    edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if any(abs(edge - round(edge)) > _ON_EDGE for edge in edges) or min(width, height) < 0.5:
        return whole
    left, top = (min(max(round(edge), 0), side - 1) for edge, side in zip(edges[:2], picture, strict=True))
    right, bottom = (min(max(round(edge), 1), side) for edge, side in zip(edges[2:], picture, strict=True))
    return left, top, right, bottom


def place_samples(transform: TextureTransform, picture: Size, tensor: Size) -> Placement:
    """Where pixels are read. A warp matches up their top left corners, and other filters their centres."""
    placement = place(transform, picture, tensor)
    if transform.filter != "warp":
        return placement
    m = placement.to_picture
    x, y = -0.5 if transform.mirror else 0.5, -0.5 if transform.origin == "bottom-left" else 0.5
    moved = m._replace(x0=m.x0 + 0.5 - m.xx * x - m.xy * y, y0=m.y0 + 0.5 - m.yx * x - m.yy * y)
    return placement._replace(to_picture=moved)
