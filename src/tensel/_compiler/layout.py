"""Decides which values are channel-packed, and converts where a reader insists."""

from dataclasses import replace

from tensel._compiler.fuse import fuse_copies
from tensel._compiler.lower import Trace
from tensel._ir.primitives import Copy
from tensel._ir.value import Step, Value


def lay_out(trace: Trace) -> Trace:
    """Inputs and outputs stay row-major."""
    made: dict[Value, Value] = {}
    converted: dict[Value, Value] = {}
    copied: set[Value] = set()
    steps: list[Step] = []

    def is_packed(value: Value) -> bool:
        return made.get(value, value).packed

    def as_layout(value: Value, packed: bool, layer: int) -> Value:
        source = made.get(value, value)
        if source.packed == packed:
            return source
        if value not in converted:
            converted[value] = replace(source, packed=packed)
            if source.const is None:
                steps.append(Step(Copy(), [source], [converted[value]], layer))
        return converted[value]

    def leans_packed(value: Value) -> bool:
        # A rearranged picture can be written packed at no cost, and usually goes on to a convolution.
        return is_packed(value) or value in copied

    for step in trace.steps:
        if isinstance(step.primitive, Copy):
            source = step.inputs[0]
            if is_packed(source) and step.output.can_pack and step.output.shape[2:] == source.shape[2:]:
                copied.add(step.output)
            steps.append(replace(step, inputs=[made.get(source, source)]))
            continue
        packed = set(step.primitive.packed_inputs(step, leans_packed))
        inputs = [as_layout(value, index in packed, step.layer) for index, value in enumerate(step.inputs)]
        extras = [as_layout(value, bool(packed), step.layer) for value in step.extras]
        outputs = list(step.outputs)
        if packed:
            outputs[0] = made[step.output] = replace(step.output, packed=True)
        steps.append(replace(step, inputs=inputs, outputs=outputs, extras=extras))

    last_layer = trace.steps[-1].layer if trace.steps else 0
    results = [as_layout(value, False, last_layer) for value in trace.outputs]
    return fuse_copies(replace(trace, steps=steps, outputs=results))
