"""The task that turns a picture into another."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Literal

import moderngl

import tensel.functional as F
from tensel._base.errors import InputError, ModelError, TenselError
from tensel._base.resources import ASSETS
from tensel._gl.canvas import Canvas
from tensel._gl.formats import FLOAT
from tensel._gl.surfaces import Holder, Surface, Surfaces
from tensel._runtime.tensor import Tensor, resize
from tensel._textures import TextureTransform
from tensel._textures.parts import part_of
from tensel._textures.transform import one_of
from tensel.functional import FunctionalTensor
from tensel.vision._core import arguments
from tensel.vision._core.results import FilteredImage, Size
from tensel.vision._core.task import Backend, Job
from tensel.vision._finding import FamilyArgument, Found, ModelArgument, Role
from tensel.vision._models.feeding import colours, luma
from tensel.vision._models.layouts import ANY_SIZE, picture_shape, rearranged
from tensel.vision._models.probing import Probe
from tensel.vision._models.sizes import TRIAL_SIZES, Sizes
from tensel.vision._models.tiles import Options, Tile, TileOption, Tiler, Tiling
from tensel.vision._motion.task import MovingTask
from tensel.vision._stages.stage import Stage, adopt

_EMBEDDED = ASSETS / "upscale_x2.onnx"
_OPTIONS = Options("`tile`", "`size=(width, height)`")
_OPAQUE = (None, None, None, 1)
_check_dtype = one_of("f1", "nu1", "nu2", "f2", "f4")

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
        network, count = found.network, colours(found.network, self.transform)
        self._size = None if size is None else network.size
        back = self.transform if output_transform is None else output_transform
        back = arguments.transform("output_transform", back).with_layout(network.layout)

        stage, output, sizes = self._network(found)
        axis = network.layout.index("c")
        if network.channels < count:
            output = output + _resized(
                stage.pixels - luma(self.transform, stage.pixels), network.layout, sizes
            )
        if count == 1:
            back = back.with_broadcast(True).with_color_mask(_OPAQUE)
        # What is read from the picture, into the worker's inputs, and how the result is drawn.
        self._reads, self._opaque, self._translucent = [self.transform], back, back
        if alpha:
            self._reads.append(_for_alpha(self.transform))
            opacity = stage.graph.add_input("float32", network.input_shape(_size_of(stage), 1))
            black, white = back.value_range
            opacity = black + (white - black) * _resized(opacity, network.layout, sizes)
            output = F.concat([*[output] * (3 // count), opacity], axis)
            self._translucent = _with_alpha(back, count)
            self._opaque = self._translucent.with_color_mask((*(back.color_mask or _OPAQUE)[:3], 1))
        stage.build([output], backend, precision=precision)
        if alpha:
            stage.tensors.append(self._own(Tensor(ctx, network.input_shape(network.size, 1))))
        self._stage = stage
        probe = Probe(stage.model, network.layout, network.layout)
        self._tiler = Tiler(self._device, probe, sizes, tile, _OPTIONS)
        # Light needs more than 8 bits.
        dtype = "f2" if dtype == "f1" and back.color_space == "linear" else dtype
        self._canvas = self._own(Canvas(self._device, 4, dtype))
        self._clamping = _clamping(dtype, network.picture_input.dtype.kind != "f")

    def _network(self, found: Found) -> tuple[Stage, FunctionalTensor, Sizes]:
        """The network with its feeding and decoding: for any size if it takes more than one."""
        network = found.network

        def probed(size: tuple | None) -> tuple[Stage, FunctionalTensor, Probe]:
            stage = Stage(self, found, self.transform, size)
            outputs = stage.forward(model=network.resized(size) if size else None)
            # A network that takes bytes gives bytes, which the transform turns back as they are.
            takes_bytes = network.picture_input.dtype.kind in "iu"
            outputs = [F.float(each) for each in outputs] if takes_bytes else network.real_values(outputs)
            output = stage.decode(FunctionalTensor, outputs)
            return stage, output, Probe(stage.graph.compile(output), network.layout, network.layout)

        with suppress(TenselError, TypeError):  # a family's functions may need sizes that are numbers
            stage, output, probe = probed(ANY_SIZE)
            if sizes := Sizes.of(probe, dict.fromkeys([TRIAL_SIZES[0], network.size])):
                return stage, output, sizes
        stage, output, probe = probed(None)
        if (sizes := Sizes.fixed(probe, network.size)) is None:
            raise ModelError(
                f"At {network.size[0]}x{network.size[1]}, the family {self.family!r} gives the shape "
                f"{output.shape}, and ImageFilter needs a picture in the model's layout, {network.layout}."
            )
        return stage, output, sizes

    def _tiling(self, picture_size: Size) -> Tiling:
        return self._tiler.tiling(self._size or picture_size)

    def _shapes(self, tiling: Tiling) -> list[tuple]:
        layout = self._stage.network.layout
        return [picture_shape(layout, tiling.size, x.shape[layout.index("c")]) for x in self._stage.tensors]

    def _prepare_workers(self) -> None:
        tiling = self._tiling(self._picture_size())
        with tiling.explaining():
            self._stage.worker.prepare(*self._shapes(tiling))

    def _warm_up(self) -> Job[object]:
        return (yield from self._run(most_tiles=2))

    def _run(self, most_tiles: int | None = None) -> Job[FilteredImage]:
        yield "take"
        holder, stamp = self._take()
        surface, tiling = self._device.service(Surfaces).describe(holder), self._tiling(stamp.picture_size)
        self._warn_of_clamping(surface)
        back = self._translucent if surface.channels == 4 else self._opaque
        is_placed = back.fit != "stretch" or back.region is not None
        size = tiling.result if self._size and not is_placed else self._tiler.sizes.result(surface.size)
        conversions, canvas, is_whole = self._conversions, self._canvas, len(tiling.tiles) == 1
        if not is_whole:
            holder = conversions.keep(holder)
        for tile in tiling.tiles[:most_tiles]:
            if not is_whole:
                yield "tile"
            output = yield from self._infer(holder, tiling, tile)
            part = part_of(back, tiling.result, tile.target, tile.kept)
            if is_whole:
                return FilteredImage(stamp, (yield from conversions.to_canvas(output, canvas, size, part)))
            yield from conversions.to_spare(output, canvas, size, part)
        return FilteredImage(stamp, (yield from conversions.show([canvas], size))[0])

    def _infer(self, holder: Holder, tiling: Tiling, tile: Tile) -> Job[Tensor]:
        worker, tensors = self._stage.worker, self._stage.tensors
        with tiling.explaining():
            for tensor, shape in zip(tensors, self._shapes(tiling), strict=True):
                resize(tensor, shape)
            parts = [part_of(read, tiling.picture, tile.corner) for read in self._reads]
            yield from self._conversions.to_tensors(holder, *zip(tensors, parts, strict=True))
            yield "begin"
            worker.begin(*tensors)
        yield worker
        return worker.peek_output()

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


def _size_of(stage: Stage) -> tuple:
    _, height, width = stage.network.channels_first(stage.pixels.shape)
    return width, height


def _resized(planes: FunctionalTensor, layout: str, sizes: Sizes) -> FunctionalTensor:
    """Planes of the input, interpolated so that they lie on the network's output."""
    (x, y), planes = sizes.sides, rearranged(planes, layout, "nchw")
    if sizes.is_fixed:
        planes = F.interpolate(
            planes, [side.output(side.known) + side.lost for side in (y, x)], mode="bilinear"
        )
    elif (x.scale, y.scale) != (1, 1):
        planes = F.interpolate(planes, scale_factor=(float(y.scale), float(x.scale)), mode="bilinear")
    planes = F.pad(planes, [-x.shift, x.shift - x.lost, -y.shift, y.shift - y.lost], "replicate")
    return rearranged(planes, "nchw", layout)


def _for_alpha(transform: TextureTransform) -> TextureTransform:
    plain = transform.with_value_range((0, 1)).with_mean(None).with_std(None)
    return plain.with_swizzle("a").with_color_space("stored")


def _with_alpha(back: TextureTransform, count: int) -> TextureTransform:
    """For three colours and then alpha, from one for `count` colours."""

    def extended(values: object, last: float) -> tuple | None:
        return (*(values * 3)[:3], last) if isinstance(values, tuple) else None

    letters = "rgb" if count == 1 else back.swizzle[:3].ljust(3, "_")
    back = back.with_swizzle(f"{letters}a").with_color_mask(back.color_mask and (*back.color_mask[:3], None))
    return back.with_mean(extended(back.mean, 0)).with_std(extended(back.std, 1))
