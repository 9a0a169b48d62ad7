"""A model that takes a picture, as its family sees it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

import tensel.functional as F
from tensel._base.errors import InputError, ModelError
from tensel._formats.metadata import Stated, stated
from tensel._model import Model, graph_of, header_of, with_shapes
from tensel._model.model import TensorInfo
from tensel.functional import FunctionalTensor
from tensel.vision._core.results import Size
from tensel.vision._models.layouts import picture_shape
from tensel.vision._models.lineage import Lineage, Tracer

Shape = tuple[int, ...]

_CHANNELS = (1, 3, 4)
_PROBE = 3.0  # as a logit it passes any usual threshold, and it is itself no probability
_RESHAPES = {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Identity"}


class NotAPictureModel(ModelError):
    pass


class Network:
    """A model at the size that a task runs it at. A `Family` is given one to judge and to decode.

    `size` is the picture input's (width, height), `layout` its order of axes, and `channels` their number.
    `shapes` are the outputs' shapes, with 0 for a size that depends on data.
    """

    def __init__(self, model: Model, default_size: Size, size: Size | None = None) -> None:
        self.original = model
        self.picture_input, self.layout = _picture_input(model.inputs)
        shape: Any = self.picture_input.shape
        if isinstance(shape[0], int) and shape[0] != 1:
            raise NotAPictureModel(f"it takes {shape[0]} pictures at once")
        channels, height, width = self.channels_first(shape)
        self.channels: int = channels if isinstance(channels, int) else 3
        default_size = self.metadata.size or default_size
        self.size: Size = size or (
            width if isinstance(width, int) else default_size[0],
            height if isinstance(height, int) else default_size[1],
        )
        self.model = model if shape == self.input_shape(self.size) else self.resized(self.size)
        self.shapes: list[Shape] = [
            tuple(n if isinstance(n, int) else 0 for n in output.shape or ()) for output in self.model.outputs
        ]
        self._tracer = Tracer(graph_of(self.model))
        self._probes: dict[int, np.ndarray | None] = {}

    @cached_property
    def metadata(self) -> Stated:
        """What the file says of itself: `labels`, `task`, `name`, `mean`, `std`, `anchors` and more."""
        return stated(header_of(self.original))

    @property
    def counts(self) -> list[int]:
        """How many values each output has."""
        return [math.prod(shape) for shape in self.shapes]

    def has_layer(self, op_type: str) -> bool:
        return any(layer.type == op_type for layer in self.model.layers)

    def lineage(self, output: int = 0, part: Any = None) -> Lineage:
        """The operators that lead to an output, or to a `part` of it such as `np.s_[..., :4]`."""
        return self._tracer.lineage(output, part)

    def probe(self, output: int = 0) -> np.ndarray | None:
        """The output if the last layers with weights gave 3 everywhere; None if that cannot be worked out.

        It shows a head's own arithmetic: its grid, its units, and which columns are probabilities.
        """
        if output not in self._probes:
            values, (scale, zero) = self._tracer.probe(output, _PROBE), self._quantisation(output)
            self._probes[output] = None if values is None else (values.astype(np.float32) - zero) * scale
        return self._probes[output]

    def channels_first(self, shape: tuple) -> tuple:
        """(channels, height, width) of a shape in this model's layout."""
        return shape[1:] if self.layout == "nchw" else (shape[3], *shape[1:3])

    def input_shape(self, size: tuple, channels: int | None = None) -> tuple:
        """The shape of a picture of this (width, height), in this model's layout."""
        return picture_shape(self.layout, size, channels or self.channels)

    def resized(self, size: tuple) -> Model:
        try:
            return with_shapes(self.original, {self.picture_input.name: self.input_shape(size)})
        except (InputError, ModelError) as error:
            raise InputError(
                f"The model cannot run at {size[0]}x{size[1]}. Give a `size` that it can, "
                f"such as a multiple of 32. {error}"
            ) from None

    def real_values(self, outputs: Sequence[FunctionalTensor]) -> list[FunctionalTensor]:
        """The outputs as float32, with those that are quantised turned into what they stand for."""
        values = [F.type(output, "float32") for output in outputs]
        for index, value in enumerate(values):
            scale, zero = self._quantisation(index)
            if (scale, zero) != (1, 0):
                values[index] = (value - zero) * scale
        return values

    def _quantisation(self, output: int) -> tuple[float, float]:
        """The output's scale and zero point."""
        graph = graph_of(self.model)
        producers = {name: node for node in graph.nodes for name in node.outputs}
        node = producers.get(graph.outputs[output].name)
        while node is not None and node.op_type in _RESHAPES:
            node = producers.get(node.inputs[0])
        if node is None or node.op_type != "QuantizeLinear":
            return 1.0, 0.0
        scale, zero, *_ = [*(graph.constants.get(name) for name in node.inputs[1:] if name), np.zeros(1)]
        if scale is None or zero is None or scale.size != 1:
            raise ModelError("The model's output is quantised without one fixed scale. Export it as float.")
        return float(scale.item()), float(zero.item())


def _picture_input(inputs: Sequence[TensorInfo]) -> tuple[TensorInfo, Literal["nchw", "nhwc"]]:
    # A recurrent network's state may come first, and look like a grey picture.
    for port in sorted(inputs, key=lambda port: 3 not in (port.shape or ())[1::2]):
        if port.shape is None or len(port.shape) != 4:
            continue
        second, last = port.shape[1], port.shape[3]
        if second in (1, 3) or (last not in _CHANNELS and (second == 4 or not isinstance(second, int))):
            return port, "nchw"
        if last in _CHANNELS:
            return port, "nhwc"
    raise NotAPictureModel("none of its inputs is a picture of 1, 3 or 4 channels")
