"""Chooses the size that `tensel run` feeds a model at, and its tiles."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tensel import InputError, Model, ModelError
from tensel._cli.run_input import Feeding
from tensel._cli.run_output import output_layout
from tensel._gl.device import Device
from tensel._model import graph_of
from tensel.vision._core.results import Size
from tensel.vision._models.layouts import ANY_SIZE
from tensel.vision._models.lineage import Tracer
from tensel.vision._models.probing import Probe, lowered_at
from tensel.vision._models.sizes import TRIAL_SIZES, Sizes
from tensel.vision._models.tiles import Options, Tile, TileOption, Tiler, Tiling

_OPTIONS = Options("--tile", "--size WxH")
# Networks that halve and then double their maps accept only sizes that divide evenly, mostly by this.
_SIZE_STEP = 32


@dataclass(frozen=True)
class Sizing:
    """`model` takes the pixels of one tile. Its output number `cut` is cropped and put together."""

    model: Model
    tiling: Tiling
    cut: int | None = None
    layout: str = ""
    is_filter: bool = False


def sizing(
    device: Device, model: Model, feeding: Feeding, size: Size, drawable: Sequence[int], tile: TileOption
) -> Sizing:
    """A filter, or a model of any size that gives a picture, gets the pixels of a picture of `size`."""
    if chosen := _unstretched(device, model, feeding, size, drawable, tile):
        return chosen
    if isinstance(tile, int):
        raise InputError("--tile needs an output that is a picture, and grows with the input. Leave it out.")
    size = feeding.port.size_for(size)
    try:
        fed = feeding.model_for(model, size)
    except (InputError, ModelError):
        size = feeding.port.size_for(tuple(max(round(side / _SIZE_STEP), 1) * _SIZE_STEP for side in size))
        fed = feeding.model_for(model, size)
    too_large = f"At {size[0]}x{size[1]}, this model is too large for this device. Give a smaller --size WxH."
    return Sizing(fed, Tiling(size, size, size, [Tile((0, 0), (0, 0), (0, 0, *size))], too_large))


def _unstretched(
    device: Device, model: Model, feeding: Feeding, size: Size, drawable: Sequence[int], tile: TileOption
) -> Sizing | None:
    port = feeding.port
    is_dynamic = port.size_for(ANY_SIZE) == ANY_SIZE
    fed = feeding.model_for(model, port.size_for(ANY_SIZE))
    for known in dict.fromkeys(map(port.size_for, TRIAL_SIZES)):
        if lowered := lowered_at(fed, "nchw", known):
            break
    else:
        return None
    shapes = lowered[1]
    layouts = ((index, output_layout(shapes[index], port, known)) for index in drawable)
    cut, layout = next(((index, layout) for index, layout in layouts if layout), (0, ""))
    if not layout:
        return None
    is_filter = (
        len(shapes) == 1
        and dict(zip(layout, shapes[0], strict=True)).get("c", 1) == port.channels
        and not Tracer(graph_of(feeding.model_for(model, known))).lineage(0).has_classes
    )
    # Other networks know things at the scale that they were trained on.
    if not (is_dynamic or is_filter or isinstance(tile, int)):
        return None
    sizes = None
    with suppress(InputError, ModelError):
        probe = Probe(fed if is_dynamic else feeding.model_for(model, ANY_SIZE), "nchw", layout, cut)
        sizes = Sizes.of(probe, [TRIAL_SIZES[0], known])
    if sizes is None and not is_dynamic:
        probe = Probe(fed, "nchw", layout, cut)
        sizes = Sizes.fixed(probe, known)
    if sizes is None:
        return None
    return Sizing(
        probe.model, Tiler(device, probe, sizes, tile, _OPTIONS).tiling(size), cut, layout, is_filter
    )
