"""The input of an image model, and the options of `tensel run` as the transform that feeds it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import tensel.functional as F
from tensel import FunctionalGraph, Model, TextureTransform
from tensel._base.errors import InputError
from tensel._cli.common import format_shape
from tensel._model import with_shapes
from tensel._textures.channels import normalisation
from tensel.vision._models.feeding import as_input, natural_range
from tensel.vision._models.layouts import LAYOUTS, picture_shape, rearranged

# Also by preference, should two axes look like channels. None is a dynamic count, which is fed as colour.
_CHANNEL_COUNTS = (3, 1, 4, None)


@dataclass(frozen=True)
class ImagePort:
    """A model's input, read as a picture. `sizes` has the axes that the model fixes."""

    name: str
    dtype: np.dtype
    layout: str
    sizes: dict[str, int]

    @classmethod
    def of(cls, model: Model, layout: str | None = None) -> ImagePort:
        takes = ", ".join(f"{port.name!r} ({format_shape(port.shape)})" for port in model.inputs)
        refusal = InputError(
            f"`tensel run` needs a model whose one input is a picture of 1, 3 or 4 channels"
            f"{f' in {layout.upper()} order' if layout else ''}, and this one takes {takes or 'nothing'}. "
            "Run other models with tensel.Worker."
        )
        if len(model.inputs) != 1:
            raise refusal
        (port,) = model.inputs
        shape = (None,) * 4 if port.shape is None else port.shape
        readings = [
            cls(
                port.name,
                port.dtype,
                axes,
                {a: n for a, n in zip(axes, shape, strict=True) if isinstance(n, int)},
            )
            for axes in LAYOUTS
            if len(axes) == len(shape) and (layout is None or axes in layout)
        ]
        for count in _CHANNEL_COUNTS:
            for reading in readings:
                channels = reading.sizes.get("c") if "c" in reading.layout else 1
                if channels == count and all(reading.sizes.get(axis, 2) > 1 for axis in "hw"):
                    return reading
        raise refusal

    @property
    def channels(self) -> int:
        return self.sizes.get("c", 3) if "c" in self.layout else 1

    def size_for(self, wanted: tuple) -> tuple:
        return self.sizes.get("w", wanted[0]), self.sizes.get("h", wanted[1])

    def shape(self, size: tuple) -> tuple:
        return picture_shape(self.layout, size, self.channels, self.sizes.get("n", 1))


@dataclass(frozen=True)
class Feeding:
    """`transform` makes the float pixels, channels first, that the models from `model_for` take."""

    port: ImagePort
    transform: TextureTransform

    @classmethod
    def of(
        cls,
        port: ImagePort,
        value_range: tuple[float, ...] | None,
        mean: tuple[float, ...],
        std: tuple[float, ...],
        order: str,
    ) -> Feeding:
        for option, values in (("--mean", mean), ("--std", std)):
            if len(values) not in (1, port.channels):
                raise InputError(
                    f"{option} has {len(values)} values for a model of {port.channels} channel(s). "
                    "Give one value, or one a channel."
                )
        if 0 in std:
            raise InputError("--std cannot be 0: the values are divided by it.")
        ends = value_range or natural_range(port.dtype)
        return cls(port, TextureTransform(swizzle=f"{order}a", value_range=ends, mean=mean, std=std))

    @property
    def order(self) -> str:
        return self.transform.swizzle[:3]

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """What black and white become in each channel of the model."""
        count = self.port.channels
        scales, black = np.transpose([normalisation(self.transform, index, count) for index in range(count)])
        return black, black + scales

    def pixel_shape(self, size: tuple) -> tuple:
        return picture_shape("nchw", size, max(self.port.channels, 3))

    def model_for(self, model: Model, size: tuple) -> Model:
        """`size` may have names in place of numbers. Each item of a batch gets the same picture."""
        port, graph = self.port, FunctionalGraph()
        pixels = graph.add_input("float32", self.pixel_shape(size))
        picture = rearranged(as_input(pixels, self.transform, port.channels, port.dtype), "nchw", port.layout)
        batch = F.concat([picture] * port.sizes.get("n", 1), 0)
        return graph.compile(F.forward(with_shapes(model, {port.name: port.shape(size)}), batch))
