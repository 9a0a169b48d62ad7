"""What a picture-to-picture model makes of a size, found without running it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from tensel._base.errors import DeviceError, InputError, ModelError
from tensel._compiler.fuse import without_dead_steps
from tensel._compiler.lower import Trace, Work, lower
from tensel._compiler.reach import Obstacle, Reach, reach_along
from tensel._ir.primitives import Pad
from tensel._ir.value import Shape, Step
from tensel._kernels.dispatch import Target
from tensel._model import Model, graph_of, with_shapes
from tensel.vision._core.results import Size
from tensel.vision._models.layouts import picture_shape, size_in

_REMEMBERED = 64


@dataclass(frozen=True)
class Measures:
    """`largest` is the most bytes that one tensor may take. `reaches` are for the width and the height."""

    output: Size
    largest: int
    reaches: tuple[Reach, ...]


class Probe:
    """All of the model's inputs are pictures in `layout`. Its output number `output` has `output_layout`."""

    def __init__(self, model: Model, layout: str, output_layout: str, output: int = 0) -> None:
        self.model, self._layout, self._output_layout, self._output = model, layout, output_layout, output
        self._measures = lru_cache(_REMEMBERED)(self._measure)

    def measures(self, size: Size) -> Measures | None:
        """None if the model cannot take that size, or no device could hold its tensors."""
        return self._measures(size)

    def output_size(self, size: Size) -> Size | None:
        return measures.output if (measures := self.measures(size)) else None

    def largest(self, size: Size) -> float:
        return measures.largest if (measures := self.measures(size)) else math.inf

    def describe(self, obstacle: Obstacle) -> str:
        return f"its {graph_of(self.model).nodes[obstacle.layer].describe()} {obstacle.reason}"

    def _measure(self, size: Size) -> Measures | None:
        if (lowered := lowered_at(self.model, self._layout, size)) is None:
            return None
        trace, shapes = lowered
        if len(shape := shapes[self._output]) != len(self._output_layout) or 0 in shape:
            return None
        values = [*trace.inputs, *(value for step in trace.steps for value in step.outputs)]
        largest = max(Target().nbytes(replace(value, packed=value.can_pack)) for value in values)
        return Measures(size_in(self._output_layout, shape), largest, self._reaches(trace))

    def _reaches(self, trace: Trace) -> tuple[Reach, ...]:
        if trace.graph_break:
            obstacle = Obstacle(
                trace.graph_break.rest.nodes[0][1], "depends on the values of all the picture"
            )
            return (Reach(None, 1, obstacle, ()),) * 2
        output = trace.outputs[self._output]
        trace = without_dead_steps(replace(trace, outputs=[output]))
        return tuple(
            reach_along(trace, self._layout.index(axis), output, self._output_layout.index(axis))
            for axis in "wh"
        )


def lowered_at(model: Model, layout: str, size: Size) -> tuple[Trace, list[Shape]] | None:
    """The steps for that size, and the outputs' shapes, with 0 for a size that depends on data."""
    shapes: dict = {
        port.name: picture_shape(layout, size, int((port.shape or ())[layout.index("c")] or 0))
        for port in model.inputs
    }
    try:
        trace = lower(Work.of(graph_of(model), list(shapes.values())))
        outputs = with_shapes(model, shapes).outputs if trace.graph_break else trace.outputs
    except (ModelError, InputError, DeviceError):
        return None
    if any(map(_mirrors_too_far, trace.steps)):
        return None
    return trace, [tuple(n if isinstance(n, int) else 0 for n in each.shape or ()) for each in outputs]


def _mirrors_too_far(step: Step) -> bool:
    """Other runtimes refuse to mirror more than there is."""
    if not isinstance(step.primitive, Pad) or step.primitive.mode != "reflect":
        return False
    sizes = zip(step.inputs[0].shape, step.primitive.before, step.output.shape, strict=True)
    return any(max(before, padded - size - before) >= size for size, before, padded in sizes)
