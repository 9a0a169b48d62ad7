"""The task that turns a picture into another."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Literal

import moderngl

from tensel._base.errors import InputError
from tensel._base.resources import ASSETS
from tensel._gl.canvas import Canvas
from tensel._gl.formats import FLOAT
from tensel._gl.surfaces import Surface, Surfaces
from tensel._textures import TextureTransform
from tensel._textures.parts import part_of
from tensel._textures.transform import one_of
from tensel.vision._core import arguments
from tensel.vision._core.results import FilteredImage, Size
from tensel.vision._core.task import Backend, Job
from tensel.vision._finding import FamilyArgument, Found, ModelArgument, Role
from tensel.vision._models.sizes import TRIAL_SIZES
from tensel.vision._models.tiles import TileOption
from tensel.vision._motion.task import MovingTask
from tensel.vision._stages.filtering import FilterStage
from tensel.vision._stages.stage import adopt

_EMBEDDED = ASSETS / "upscale_x2.onnx"
_check_dtype = one_of("f1", "nu2", "f2", "f4")

_FILTER = Role(
    "image filter",
    TRIAL_SIZES[0],
    advice="a style or upscaling model, or leave `model` out for the embedded upscaler",
)


class ImageFilter(MovingTask[FilteredImage]):
    """Restyles or upscales a picture, by default to twice its size. docs/vision.md explains the options."""

    def __init__(
        self,
        ctx: moderngl.Context,
        model: ModelArgument = None,
        *,
        family: FamilyArgument = None,
        size: Size | None = None,
        tile: int | Literal["auto"] | None = "auto",
        dtype: str = "f1",
        precision: Literal["float32", "float16"] = "float32",
        alpha: bool = False,
        transform: TextureTransform | None = None,
        output_transform: TextureTransform | None = None,
        reproject: bool = False,
        keep_frame: bool = False,
        backend: Backend = "gpu",
    ) -> None:
        super().__init__(ctx, FilteredImage, reproject, keep_frame)
        tile, dtype = _checked_tile(tile), _check_dtype("`dtype`", dtype)
        found = _find(_EMBEDDED if model is None else model, family, size)
        adopt(self, found, transform)
        network = found.network
        back = self.transform if output_transform is None else output_transform
        back = arguments.transform("output_transform", back).with_layout(network.layout)
        # A result that is placed in the picture has the picture's proportions, whatever `size` is.
        self._follows_picture = size is None or back.fit != "stretch" or back.region is not None
        size = None if size is None else network.size
        self._filter = FilterStage(
            self, found, back, size=size, tile=tile, alpha=alpha, backend=backend, precision=precision
        )
        # Light needs more than 8 bits.
        dtype = "f2" if dtype == "f1" and back.color_space == "linear" else dtype
        self._canvas = self._own(Canvas(self._device, 4, dtype))
        self._clamping = _clamping(dtype, network.picture_input.dtype.kind != "f")

    def _prepare_workers(self) -> None:
        self._filter.prepare(self._filter.tiling(self._picture_size()))

    def _warm_up(self) -> Job[object]:
        return (yield from self._run(most_tiles=2))

    def _run(self, most_tiles: int | None = None) -> Job[FilteredImage]:
        yield "take"
        holder, stamp = self._take()
        stage, conversions, canvas = self._filter, self._conversions, self._canvas
        surface, tiling = self._device.service(Surfaces).describe(holder), stage.tiling(stamp.picture_size)
        self._warn_of_clamping(surface)
        back = stage.translucent if surface.channels == 4 else stage.opaque
        size = stage.sizes.result(surface.size) if self._follows_picture else tiling.result
        is_whole = len(tiling.tiles) == 1
        holder = holder if is_whole else conversions.keep(holder)
        for tile in tiling.tiles[:most_tiles]:
            output = yield from stage.infer(holder, tiling, tile)
            part = part_of(back, tiling.result, tile.target, tile.kept)
            if is_whole:
                return FilteredImage(stamp, (yield from conversions.to_canvas(output, canvas, size, part)))
            yield from conversions.to_spare(output, canvas, size, part)
            yield "tile"
        return FilteredImage(stamp, (yield from conversions.show([canvas], size))[0])

    def _warn_of_clamping(self, picture: Surface) -> None:
        if self._clamping and picture.format.component_type == FLOAT and not picture.format.is_depth:
            message, self._clamping = self._clamping, ""
            warnings.warn(f"The picture is {picture.format.name}, {message}", RuntimeWarning, stacklevel=1)


def _checked_tile(tile: TileOption) -> TileOption:
    if tile is None or tile == "auto":
        return tile
    try:
        return arguments.whole("tile", tile, 1)
    except InputError:
        raise InputError(f'`tile` must be a side in pixels, "auto" or None; got {tile!r}.') from None


def _find(model: ModelArgument, family: FamilyArgument, size: Size | None) -> Found:
    try:
        return _FILTER.find(model, family, size)
    except InputError:
        for other in TRIAL_SIZES[1:] if size is None else ():
            with suppress(InputError):
                return _FILTER.find(model, family, other)
        raise


def _clamping(dtype: str, takes_integers: bool) -> str:
    """What to say of a picture whose values may be past 0 and 1."""
    if takes_integers:
        return "and this model takes integers, so values past 0 to 1 are clamped. A float model keeps them."
    if dtype not in ("f2", "f4"):
        return 'and ImageFilter clamps its result to 0 to 1. Pass dtype="f2" or "f4" to keep the range.'
    return ""
