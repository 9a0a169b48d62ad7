"""Prepares, at low resolution, what the last draw of a mask or a background needs."""

from __future__ import annotations

import moderngl

from tensel._gl.device import Device
from tensel._gl.scope import StateScope
from tensel.vision._drawing import WHOLE_TARGET, Canvas, Four, Holder, Painter, described
from tensel.vision._results import Size

_FINEST_GUIDE = 256
_BLUR_SIGMA = 2.5  # in texels of the small picture; blur.frag reaches three times as far
_BLUR_HEIGHTS = (8, 16, 32, 64, 128, 256, 512)


class Matte:
    def __init__(self, device: Device) -> None:
        self._device, self._painter = device, device.service(Painter)
        self._guides = [Canvas(device, 4, "f2") for _ in range(2)]
        self._blurs = [Canvas(device, 4, "f2") for _ in range(2)]

    def edge_model(self, picture: Holder, mask: moderngl.Texture) -> moderngl.Texture:
        """A guided filter: near each texel, the mask is dot(colour, rgb) + a of the picture's colour."""
        size = min(mask.width, _FINEST_GUIDE), min(mask.height, _FINEST_GUIDE)
        guide, fitted = (canvas.fit(size) for canvas in self._guides)
        self._shrink(guide, picture, mask, leaves_out_mask=False)
        self._filter("fit_edges", fitted, guide, [])
        self._filter("soften", guide, fitted, [])
        return guide

    def blurred(
        self, picture: Holder, size: Size, mask: moderngl.Texture, strength: float
    ) -> moderngl.Texture:
        """The picture without the masked part, which would glow into it. Divide its rgb by its alpha."""
        height = max([_BLUR_HEIGHTS[0], *(h for h in _BLUR_HEIGHTS if h * strength <= _BLUR_SIGMA)])
        width = min(max(round(height * size[0] / size[1]), 1), 8 * height)
        small, across = (canvas.fit((width, height)) for canvas in self._blurs)
        self._shrink(small, picture, mask, leaves_out_mask=True)
        self._filter("blur", across, small, [(1, 0, strength * height, 0)])
        self._filter("blur", small, across, [(0, 1, strength * height, 0)])
        return small

    def _shrink(
        self, target: moderngl.Texture, picture: Holder, mask: moderngl.Texture, leaves_out_mask: bool
    ) -> None:
        painter = self._painter
        with StateScope(self._device) as scope:
            painter.target(scope, target)
            source = described(painter.sample(scope, 0, picture))
            painter.sample(scope, 1, mask)
            settings = [WHOLE_TARGET, source, (1 / target.width, 1 / target.height, 0, 0)]
            painter.draw(scope, "shrink_background" if leaves_out_mask else "shrink_guide", settings)

    def _filter(
        self, name: str, target: moderngl.Texture, source: moderngl.Texture, more: list[Four]
    ) -> None:
        with StateScope(self._device) as scope:
            self._painter.target(scope, target)
            self._painter.sample(scope, 0, source)
            self._painter.draw(scope, name, [WHOLE_TARGET, *more])

    def release(self) -> None:
        for canvas in self._guides + self._blurs:
            canvas.release()
