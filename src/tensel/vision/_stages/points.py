"""A landmark network, which reads turned crops of a picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

import tensel.functional as F
from tensel._base.errors import InputError
from tensel._gl.surfaces import Holder
from tensel._runtime.tensor import Tensor
from tensel._textures import Region, TextureTransform
from tensel.functional import FunctionalTensor
from tensel.vision._core.results import Size, Stamp
from tensel.vision._core.task import Backend, Job, Task
from tensel.vision._finding import Found
from tensel.vision._models.decoded import Points
from tensel.vision._models.feeding import padded
from tensel.vision._stages.crops import Crop, Flips
from tensel.vision._stages.stage import Stage


class Reading(NamedTuple):
    """`Points` for one crop. `points` and `depth` are in picture pixels, and `world` is turned upright.

    `mask` lasts until the next read. It has a black edge, and comes with its place in the picture.
    """

    crop: Crop
    points: np.ndarray
    depth: np.ndarray
    presence: float
    visibility: np.ndarray | None
    world: np.ndarray | None
    handedness: float | None
    guides: np.ndarray | None = None
    mask: tuple[Tensor, TextureTransform] | None = None


class PointStage:
    """Reads up to `capacity` crops of one picture.

    Past the picture, a crop repeats its edge, or with `pads` has the transform's `pad_color`.
    """

    def __init__(
        self,
        task: Task,
        found: Found,
        transform: TextureTransform,
        capacity: int,
        backend: Backend,
        *,
        masks: bool = False,
        pads: bool = False,
    ) -> None:
        self.transform, self._stage = transform, Stage(task, found, transform)
        stage, pixels = self._stage, self._stage.pixels
        if pads:
            pixels = padded(
                found.network,
                transform,
                pixels,
                partial(_is_in_picture, stage.graph.add_input("float32", (3, 2))),
            )
        decoded = stage.decode(Points, found.network.real_values(stage.forward(pixels)))
        parts = {name: part for name, part in vars(decoded).items() if part is not None and name != "mask"}
        self._shapes = {name: tuple(int(side or 0) for side in part.shape) for name, part in parts.items()}
        if self._shapes["points"][1:] not in ((2,), (3,)):
            raise InputError(
                f"The family's points have shape {parts['points'].shape}. Give (k, 2) or (k, 3)."
            )
        self.point_count = self._shapes["points"][0]
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])[:-1]
        self.has_depth = self._shapes["points"][1] == 3
        framed = [_framed(decoded.mask)] if masks and decoded.mask is not None else []
        stage.build([F.concat([F.ravel(part) for part in parts.values()]), *framed], backend, capacity)
        self._frames = [task._own(Tensor(task._device.ctx, (3, 2))) for _ in range(capacity * pads)]
        self._masks = [
            task._own(Tensor(task._device.ctx, cast(Any, mask.shape))) for mask in framed * capacity
        ]

    def read(
        self,
        holder: Holder,
        picture: Size,
        crops: Sequence[Crop],
        transforms: Sequence[TextureTransform] | None = None,
    ) -> Job[list[Reading]]:
        """Takes all crops at once, before its first pause. A reading that is not finite has no presence."""
        stage, ways = self._stage, transforms or [self.transform] * len(crops)
        placed = [crop.applied_to(way, picture) for crop, way in zip(crops, ways, strict=True)]
        yield from stage.task._conversions.to_tensors(holder, *zip(stage.tensors, placed, strict=False))
        readbacks = []
        for number, transform in enumerate(placed):
            inputs = [stage.tensors[number]]
            if self._frames:
                self._frames[number].write(_axes(transform, picture, stage.network.size) / picture)
                inputs.append(self._frames[number])
            stage.worker.begin(*inputs)
            yield stage.worker
            readbacks.append(stage.worker.peek_output().read_async())
            if self._masks:
                stage.worker.copy_output(1, out=self._masks[number])
        readings = []
        for number, (readback, crop, transform) in enumerate(zip(readbacks, crops, placed, strict=True)):
            yield readback
            reading = self._reading(readback.result().astype(np.float64), crop, transform, picture)
            if self._masks:
                mask = self._masks[number]
                reading = reading._replace(mask=(mask, self._placement(mask, crop, transform, picture)))
            readings.append(reading)
        return readings

    def warm_up(self, holder: Holder, stamp: Stamp) -> Job[list[Reading]]:
        crops = [Crop(0, 0, min(stamp.picture_size), 0.1)] * len(self._stage.tensors)
        return self.read(holder, stamp.picture_size, crops)

    def _reading(self, values: np.ndarray, crop: Crop, transform: TextureTransform, picture: Size) -> Reading:
        is_finite = bool(np.isfinite(values).all())
        pieces = zip(
            self._shapes.items(),
            np.split(values if is_finite else np.zeros_like(values), self._ends),
            strict=True,
        )
        parts = {name: piece.reshape(shape) for (name, shape), piece in pieces}
        size, points, world = self._stage.network.size, parts["points"], parts.get("world")
        if world is not None:
            cos, sin = math.cos(crop.angle), math.sin(crop.angle)
            world = Flips.of(transform, picture).world(world) @ np.array(
                [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
            )
        return Reading(
            crop,
            transform.to_source(points[:, :2], picture, size),
            points[:, 2:].sum(axis=1) * crop.side / size[0],
            (parts["presence"].item() if "presence" in parts else 1.0) if is_finite else -1.0,
            parts.get("visibility"),
            world,
            parts["handedness"].item() if "handedness" in parts else None,
            transform.to_source(parts["guides"], picture, size) if "guides" in parts else None,
        )

    def _placement(
        self, mask: Tensor, crop: Crop, transform: TextureTransform, picture: Size
    ) -> TextureTransform:
        """All of the network's input, and the mask's edge around it."""
        size, sides = self._stage.network.size, np.array(mask.shape[:1:-1])
        steps = np.linalg.norm(_axes(transform, picture, size)[:2], axis=1)
        width, height = steps * size * sides / (sides - 2) / picture
        region = Region(crop.x / picture[0], crop.y / picture[1], width, height, crop.angle)
        return TextureTransform(
            filter=transform.filter, origin=transform.origin, mirror=transform.mirror, region=region
        )


def _axes(transform: TextureTransform, picture: Size, size: Size) -> np.ndarray:
    """In the picture: a step along the input's x, one along its y, and its top left corner."""
    right, down, corner = transform.to_source([(1, 0), (0, 1), (0, 0)], picture, size)
    return np.array([right - corner, down - corner, corner])


def _is_in_picture(axes: FunctionalTensor, x: np.ndarray, y: np.ndarray) -> FunctionalTensor:
    across, down = (F.abs(axes[0, i] * x + axes[1, i] * y + axes[2, i] - 0.5) for i in range(2))
    return F.less(F.max(across, down), 0.5)


def _framed(mask: FunctionalTensor) -> FunctionalTensor:
    if mask.ndim != 2:
        raise InputError(f"The family's mask has shape {mask.shape}. Give (height, width).")
    return F.pad(mask[None, None], (1, 1, 1, 1))
