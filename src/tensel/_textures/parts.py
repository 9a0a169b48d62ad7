"""Conversions of a tensor that is one part of a larger one, such as a tile."""

from __future__ import annotations

from dataclasses import dataclass

from tensel._textures.geometry import Box, Placement, Size, place_samples
from tensel._textures.transform import TextureTransform

_FAR = 1 << 24


@dataclass(frozen=True, kw_only=True)
class Part(TextureTransform):
    """The tensor lies at `corner` in one of the size `whole`, to which the other fields apply.

    It may reach outside that one, where it reads the picture's edge. Only its box `kept` is drawn.
    """

    whole: Size
    corner: Size
    kept: Box

    def __post_init__(self) -> None:
        """Its fields come from a transform that was checked."""


def part_of(transform: TextureTransform, whole: Size, corner: Size, kept: Box = (0, 0, _FAR, _FAR)) -> Part:
    return Part(**vars(transform), whole=whole, corner=corner, kept=kept)


def whole_size(transform: TextureTransform, tensor: Size) -> Size:
    return transform.whole if isinstance(transform, Part) else tensor


def place_part(transform: TextureTransform, picture: Size, tensor: Size) -> Placement:
    """`place_samples` for any transform. The content of a part has no end where the whole has no bar."""
    whole = whole_size(transform, tensor)
    placement = place_samples(transform, picture, whole)
    if not isinstance(transform, Part):
        return placement
    (x, y), (left, top, _, _) = transform.corner, placement.content
    x0, y0 = placement.to_picture.apply(x, y)
    left, top = (bar if round(bar, 6) else -_FAR for bar in (left, top))
    content = left - x, top - y, whole[0] - left - x, whole[1] - top - y
    return Placement(placement.to_picture._replace(x0=x0, y0=y0), content)


def place_drawn(transform: TextureTransform, picture: Size, tensor: Size) -> tuple[Placement, Placement]:
    """The content that a draw may read, and the content that it shows."""
    placement = place_part(transform, picture, tensor)
    if not isinstance(transform, Part):
        return placement, placement
    read = _within(placement, (0, 0, *tensor))
    return read, _within(read, transform.kept)


def _within(placement: Placement, box: Box) -> Placement:
    xs = [min(max(x, box[0]), box[2]) for x in placement.content[::2]]
    ys = [min(max(y, box[1]), box[3]) for y in placement.content[1::2]]
    return placement._replace(content=(xs[0], ys[0], xs[1], ys[1]))
