"""An overlay's draws of pictures, masks and maps."""

from __future__ import annotations

from typing import Any

import moderngl

from tensel._gl.hosts import is_in_memory
from tensel._gl.surfaces import Holder
from tensel._media.camera import Camera, holder_of
from tensel.vision._core import arguments
from tensel.vision._core.pictures import Picture
from tensel.vision._core.results import (
    ClassMap,
    DepthMap,
    FilteredImage,
    Segmentation,
    Size,
)
from tensel.vision._drawing import options, palette
from tensel.vision._drawing.board import Board
from tensel.vision._drawing.matte import Backdrop
from tensel.vision._drawing.options import Color
from tensel.vision._drawing.painter import Four

_WHOLE_AND_OPAQUE = (1, 1, 1, 0)  # the settings of picture.frag


class Maps(Board):
    def picture(self, picture: Picture | FilteredImage | None) -> None:
        """Draws a camera's frame, a texture, an array, or the result of an ImageFilter."""
        if picture is None:
            return
        holder = picture.texture if isinstance(picture, FilteredImage) else self._holder_of(picture)
        with self._stage(self._size_of(holder), holder) as stage:
            self._painter.draw(stage.scope, "picture", [stage.corners, *stage.sources, _WHOLE_AND_OPAQUE])

    def background(
        self,
        picture: Picture,
        result: Segmentation | None,
        *,
        blur: float = 0.03,
        replace: Picture | Color | None = None,
        feather: float = 0,
        light_wrap: float = 0,
    ) -> None:
        """Draws the picture with all but its people blurred, or replaced by a colour or another picture.

        With no result, all of it is. `blur` and `feather`, which softens the edge, are standard deviations in
        picture heights. `light_wrap`, from 0 to 1, lets the backdrop's light spill over the edge.
        """
        holder, strength = self._holder_of(picture), arguments.number("blur", blur, 0.001, 0.3)
        size, wrap = self._size_of(holder), arguments.number("light_wrap", light_wrap)
        edges = self._edges(holder, result, feather)
        if replace is None:
            backdrop = Backdrop(blurred=self._matte.blurred(holder, strength))
        elif _is_picture(replace):
            backdrop = self._draw_backdrop(holder_of(replace, self._backdrop_upload), size)
        else:
            backdrop = Backdrop(options.color(replace, "replace"))
        glow = self._matte.glow(backdrop) if wrap else edges
        with self._stage(
            size, holder, edges, backdrop.blurred or edges, glow, blends=replace is not None
        ) as stage:
            settings = [stage.corners, stage.sources[0], backdrop.color, (replace is None, wrap, 0, 0)]
            self._painter.draw(stage.scope, "background", settings)

    def matte(self, picture: Picture, result: Segmentation | None, *, feather: float = 0) -> moderngl.Texture:
        """The mask as `background` refines it: one channel at the picture's size, for your own shaders.

        It draws nothing. The next call refills the texture.
        """
        holder = self._holder_of(picture)
        return self._matte.whole(holder, self._edges(holder, result, feather))

    def _edges(self, picture: Holder, result: Segmentation | None, feather: float) -> moderngl.Texture:
        mask = self._empty.fit((1, 1)) if result is None else _mask_of(result)
        return self._matte.fit(picture, mask, arguments.number("feather", feather))

    def _draw_backdrop(self, holder: Holder, size: Size) -> Backdrop:
        """Fills the place of a picture of that size, without stretching, and blends by its own alpha."""
        width, height = self._size_of(holder)
        stretch = (size[0] / size[1]) / (width / height)
        share = min(stretch, 1), min(1 / stretch, 1)
        with self._stage(size, holder, blends=True) as stage:
            self._painter.draw(stage.scope, "picture", [stage.corners, *stage.sources, (*share, 0, 0)])
        return Backdrop(picture=holder, share=share)

    def mask(
        self,
        result: Segmentation | None,
        picture: Picture | None = None,
        *,
        color: Color = (0.1, 0.8, 0.5, 0.5),
    ) -> None:
        """Tints the mask. Given the picture, the tint follows its edges."""
        if result is None:
            return
        self._tint(
            _mask_of(result),
            result.picture_size,
            options.color(color),
            None if picture is None else self._holder_of(picture),
        )

    def _tint(self, mask: moderngl.Texture, size: Size, tint: Four, guide: Holder | None = None) -> None:
        self._enter()
        edges = mask if guide is None else self._matte.fit(guide, mask)
        with self._stage(size, guide or mask, edges, blends=True) as stage:
            settings = [stage.corners, stage.sources[0], tint, (guide is not None, 0, 0, 0)]
            self._painter.draw(stage.scope, "tint", settings)

    def classes(self, result: ClassMap | None, *, opacity: float = 0.5) -> None:
        """Tints each class in its own colour. Class 0 is left clear, unless it is named as a thing."""
        if result is None:
            return
        if not isinstance(result, ClassMap):
            raise options.not_a_result("the result of a Segmenter", result)
        first = not result.labels or result.labels[0].strip("_").lower() in ("", "background")
        levels = 255 if result.classes.dtype == "f1" else 65535
        hues = palette.FIRST_HUE, palette.GOLDEN_TURN, palette.SATURATION, 0
        rest = levels, first, arguments.number("opacity", opacity), 0
        self._draw_map("classes", result.classes, result.picture_size, hues, rest)

    def depth(self, result: DepthMap | None, *, opacity: float = 1) -> None:
        """Shows depth as colours, from dark blue (far) to pale yellow (near)."""
        if result is None:
            return
        if not isinstance(result, DepthMap):
            raise options.not_a_result("the result of a DepthEstimator", result)
        setting = arguments.number("opacity", opacity), 0, 0, 0
        self._draw_map("ramp", result.texture, result.picture_size, setting)

    def _draw_map(self, shader: str, texture: moderngl.Texture, size: Size, *settings: Four) -> None:
        with self._stage(size, texture, blends=True) as stage:
            self._painter.draw(stage.scope, shader, [stage.corners, *stage.sources, *settings])


def _is_picture(value: Any) -> bool:
    """And not a colour, which may be an array too."""
    return isinstance(value, Camera | Holder) or (is_in_memory(value) and getattr(value, "ndim", 2) > 1)


def _mask_of(result: Any) -> moderngl.Texture:
    if not isinstance(result, Segmentation):
        raise options.not_a_result("the result of a PersonSegmenter or a Segmenter", result)
    return result.mask
