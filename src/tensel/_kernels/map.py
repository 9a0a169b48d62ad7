"""Elementwise maps."""

import math
from collections.abc import Sequence

from tensel._ir.primitives import Map
from tensel._ir.value import Step, ceil_div
from tensel._ir.views import View
from tensel._kernels import expressions
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.parameters import Divisor, divisors

# Shorter index spaces are filled up to this rank, so that they share programs.
COMMON_RANK = 4


def merge_axes(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[list[int], list[list[int]]]:
    """Joins the axes that every list of strides walks as one, then fills up to the common rank."""
    axes: list[tuple[int, list[int]]] = []
    for axis, size in enumerate(shape):
        steps = [each[axis] for each in strides]
        if axes and axes[-1][1] == [step * size for step in steps]:
            axes[-1] = (axes[-1][0] * size, steps)
        elif size > 1:
            axes.append((size, steps))
    axes = [(1, [0] * len(strides))] * (COMMON_RANK - len(axes)) + axes
    return [size for size, _ in axes], [[steps[i] for _, steps in axes] for i in range(len(strides))]


@kernel(Map)
def map_(k: Emitter, primitive: Map, step: Step) -> None:
    result, inputs = step.output, step.inputs
    all_float = all(value.dtype.kind == "f" for value in (*inputs, result))
    # What is broadcast, or has a view or a placement, is found from the thread's position.
    walks = {
        f"x{number}": step.views.get(number)
        or View(result.shape, tuple(expressions.broadcast_strides(value)))
        for number, value in enumerate(inputs)
        if number in step.views or value.stored_shape != result.stored_shape
    }
    if step.placement is not None:
        walks["y"] = step.placement.view
    by_fours = all_float and not result.packed and not walks
    write = expressions.vector_function if result.packed or by_fours else expressions.scalar_function
    code = write("apply", primitive.expr, [value.dtype for value in inputs])

    sizes, strides = merge_axes(result.stored_shape, [view.strides for view in walks.values()])
    indices = {}
    for (name, view), steps in zip(walks.items(), strides, strict=True):
        code.parameters |= {f"{name}_stride": steps, f"{name}_offset": view.offset}
        terms = (f"position[{axis}] * p_{name}_stride({axis})" for axis in range(len(sizes)))
        indices[name] = " + ".join([f"p_{name}_offset", *terms])
    arguments = []
    for number, value in enumerate(inputs):
        name = f"x{number}"
        code.reads[name] = Fours(value) if by_fours else value
        arguments.append(f"{name}({indices.get(name, 'index')}){expressions.lanes_of(value, result)}")
    code.text += f"#define RESULT apply({', '.join(arguments)})\n#define PLACE {indices.get('y', 'index')}\n"
    if walks:
        code.parameters["size"] = divisors(sizes)
    is_ragged = result.packed and result.shape[1] % 4 != 0
    if is_ragged:
        _, slices, height, width = result.stored_shape
        code.parameters.update(
            pixels=Divisor(height * width), slices=Divisor(slices), channels=result.shape[1]
        )
    count = math.prod(result.stored_shape)
    k.dispatch(
        "map",
        ceil_div(count, 4) if by_fours else count,
        writes={"y": Fours(result) if by_fours else step.placement.target if step.placement else result},
        defines={"RANK": len(sizes) if walks else 0, "RAGGED": is_ragged},
        code=code,
    )
