"""A picture-to-picture network, with the colour and alpha that go around it."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

import tensel.functional as F
from tensel._base.errors import ModelError, TenselError
from tensel._gl.surfaces import Holder
from tensel._runtime.tensor import Tensor, resize
from tensel._textures import TextureTransform
from tensel._textures.parts import part_of
from tensel.functional import FunctionalTensor
from tensel.vision._core.results import Size
from tensel.vision._core.task import Backend, Job, Task
from tensel.vision._finding import Found
from tensel.vision._models.feeding import colours, luma
from tensel.vision._models.layouts import ANY_SIZE, picture_shape, rearranged, size_in
from tensel.vision._models.probing import Probe
from tensel.vision._models.sizes import TRIAL_SIZES, Sizes
from tensel.vision._models.tiles import Options, Tile, TileOption, Tiler, Tiling
from tensel.vision._stages.stage import Stage

_OPTIONS = Options("`tile`", "`size=(width, height)`")
_OPAQUE = (None, None, None, 1)


class FilterStage:
    """`back` is the output's transform. `size` is what pictures are stretched to, if anything."""

    def __init__(
        self,
        task: Task,
        found: Found,
        back: TextureTransform,
        *,
        size: Size | None,
        tile: TileOption,
        alpha: bool,
        backend: Backend,
        precision: Literal["float32", "float16"],
    ) -> None:
        network, transform, layout = found.network, task.transform, found.network.layout
        self._task, self._layout, self._size, count = task, layout, size, colours(network, transform)
        stage, output, self.sizes = _for_most_sizes(task, found)
        if network.channels < count:
            output = output + _resized(stage.pixels - luma(transform, stage.pixels), layout, self.sizes)
        if count == 1:
            back = back.with_broadcast(True).with_color_mask(_OPAQUE)
        self._reads = [transform]  # one for each input of the worker
        self.opaque = self.translucent = back  # for pictures without alpha and with it
        if alpha:
            opacity = stage.graph.add_input(
                "float32", picture_shape(layout, size_in(layout, stage.pixels.shape), 1)
            )
            black, white = back.value_range
            opacity = black + (white - black) * _resized(opacity, layout, self.sizes)
            output = F.concat([*[output] * (3 // count), opacity], layout.index("c"))
            self._reads.append(_for_alpha(transform))
            self.translucent = _with_alpha(back, count)
            self.opaque = self.translucent.with_color_mask((*(back.color_mask or _OPAQUE)[:3], 1))
        stage.build([output], backend, precision=precision)
        self.worker, self.tensors = stage.worker, stage.tensors
        if alpha:
            self.tensors.append(task._own(Tensor(task._device.ctx, network.input_shape(network.size, 1))))
        self._tiler = Tiler(task._device, Probe(stage.model, layout, layout), self.sizes, tile, _OPTIONS)

    def tiling(self, picture_size: Size) -> Tiling:
        return self._tiler.tiling(self._size or picture_size)

    def prepare(self, tiling: Tiling) -> None:
        with tiling.explaining():
            self.worker.prepare(*self._shapes(tiling))

    def infer(self, holder: Holder, tiling: Tiling, tile: Tile) -> Job[Tensor]:
        """It is done with the picture before its first pause."""
        with tiling.explaining():
            for tensor, shape in zip(self.tensors, self._shapes(tiling), strict=True):
                resize(tensor, shape)
            parts = [part_of(read, tiling.picture, tile.corner) for read in self._reads]
            yield from self._task._conversions.to_tensors(holder, *zip(self.tensors, parts, strict=True))
            yield "begin"
            self.worker.begin(*self.tensors)
        yield self.worker
        return self.worker.peek_output()

    def _shapes(self, tiling: Tiling) -> list[tuple]:
        layout = self._layout
        return [
            picture_shape(layout, tiling.size, tensor.shape[layout.index("c")]) for tensor in self.tensors
        ]


def _for_most_sizes(task: Task, found: Found) -> tuple[Stage, FunctionalTensor, Sizes]:
    """The network with its feeding and decoding: for any size, if it takes more than one."""
    network = found.network

    def probed(size: tuple | None) -> tuple[Stage, FunctionalTensor, Probe]:
        stage = Stage(task, found, task.transform, size)
        outputs = stage.forward(model=network.resized(size) if size else None)
        # A network that takes bytes gives bytes, which the transform turns back as they are.
        takes_bytes = network.picture_input.dtype.kind in "iu"
        outputs = [F.float(each) for each in outputs] if takes_bytes else network.real_values(outputs)
        output = stage.decode(FunctionalTensor, outputs)
        return stage, output, Probe(stage.graph.compile(output), network.layout, network.layout)

    with suppress(TenselError, TypeError):  # a family's functions may need sizes that are numbers
        stage, output, probe = probed(ANY_SIZE)
        if sizes := Sizes.of(probe, [TRIAL_SIZES[0], network.size]):
            return stage, output, sizes
    stage, output, probe = probed(None)
    if (sizes := Sizes.fixed(probe, network.size)) is None:
        raise ModelError(
            f"At {network.size[0]}x{network.size[1]}, the family {task.family!r} gives the shape "
            f"{output.shape}, and ImageFilter needs a picture in the model's layout, {network.layout}."
        )
    return stage, output, sizes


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
