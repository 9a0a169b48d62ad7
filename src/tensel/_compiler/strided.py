"""Lets kernels read and write through strides, so that transposes and concatenations need no dispatch."""

import math
from dataclasses import replace

from tensel._compiler.fuse import Readers, agreed, makers_of, readers_of, without_dead_steps
from tensel._compiler.lower import Trace
from tensel._ir.primitives import Concat, Copy, Map, MatMul
from tensel._ir.value import Placement, Step, Value
from tensel._ir.views import View, single_view, view_of
from tensel._kernels.dispatch import Target

_MOST_MOVES = 200  # which bounds the recursion


def _is_free(copy: Step) -> bool:
    """Whether the result is only another name for memory."""
    assert isinstance(copy.primitive, Copy)
    view = single_view(copy.primitive.views, copy.output.size)
    is_run = view is not None and view.strides == (1,) and view.offset % 4 == 0
    return is_run and copy.inputs[0].packed == copy.output.packed


def _as_matrices(view: View, shape: tuple[int, ...]) -> View | None:
    """`shape` is (count, rows, columns). The count may become two axes."""
    count, *matrix = shape
    outer = view.collapsed().shape[0]
    return view.reshaped(shape) or (
        None if count % outer else view.reshaped((outer, count // outer, *matrix))
    )


def read_through_views(trace: Trace, target: Target) -> Trace:
    """A map or a matrix product reads what a copy before it would have read."""
    makers = makers_of(trace)
    for step in trace.steps:
        for index, value in enumerate(step.inputs):
            copy = makers.get(value)
            if copy is None or not isinstance(copy.primitive, Copy) or _is_free(copy):
                continue
            view = single_view(copy.primitive.views, value.size)
            view = view and _reading(step, index, copy.inputs[0], view)
            if view and agreed(target, "views", copy, step):
                step.inputs = [*step.inputs[:index], copy.inputs[0], *step.inputs[index + 1 :]]
                step.views = {**step.views, index: view}
    return without_dead_steps(trace)


def _reading(step: Step, index: int, source: Value, view: View) -> View | None:
    value = step.inputs[index]
    if isinstance(step.primitive, Map) and not (source.packed or value.packed):
        return view.reshaped(value.shape)
    if (
        isinstance(step.primitive, MatMul)
        and source.const is None
        and (found := _as_matrices(view, value.shape))
    ):
        # A product reads each element many times, so it must not lose its vec4s.
        axes = range(len(found.shape) - 1 - index, len(found.shape))
        has_fours = any(found.in_fours(source, axis) for axis in axes)
        return found if has_fours or (value.shape[-1] % 4 and not source.packed) else None
    return None


def place_results(trace: Trace, target: Target) -> Trace:
    """Kernels store their results where the transposes and concatenations after them would have."""
    readers, makers = readers_of(trace), makers_of(trace)
    gone: set[Step] = set()
    for last in reversed(trace.steps):
        if last in gone or not _costs_a_dispatch(last):
            continue
        search = _Search(last.output, readers, makers)
        if search.follow(last, View.whole(last.output.shape)) and agreed(
            target, "placement", *search.placed, last
        ):
            gone.update(search.moves)
            for step, view in search.placed.items():
                step.placement = Placement(last.output, view)
    return replace(trace, steps=[step for step in trace.steps if step not in gone])


def _costs_a_dispatch(step: Step) -> bool:
    if isinstance(step.primitive, Concat):
        return math.prod(step.output.shape[: step.primitive.axis]) > 1
    return isinstance(step.primitive, Copy) and not _is_free(step)


class _Search:
    """Goes back from a result, through the copies and concatenations that nothing else reads."""

    def __init__(self, target: Value, readers: Readers, makers: dict[Value, Step]) -> None:
        self._target, self._readers, self._makers = target, readers, makers
        self.moves: list[Step] = []
        self.placed: dict[Step, View] = {}

    def follow(self, step: Step, view: View | None) -> bool:
        """`view` of the target is the step's result. Says whether all that makes it can write there."""
        if view is None or len(self.moves) > _MOST_MOVES:
            return False
        if isinstance(step.primitive, Copy):
            (source,), own = step.inputs, single_view(step.primitive.views, step.output.size)
            back = own and own.inverse(source.size)
            return self._follow_input(step, source, back and view.then(back))
        if isinstance(step.primitive, Concat):
            axis, whole, start = step.primitive.axis, view.reshaped(step.output.shape), 0
            for part in step.inputs:
                if whole is None or not self._follow_input(
                    step, part, View(part.shape, whole.strides, whole.offset + start * whole.strides[axis])
                ):
                    return False
                start += part.shape[axis]
            return True
        if found := self._writing(step, view):
            self.placed[step] = found
        return found is not None

    def _follow_input(self, move: Step, value: Value, view: View | None) -> bool:
        self.moves.append(move)
        is_private = (
            value in self._makers and self._readers[value] == {move} and move.inputs.count(value) == 1
        )
        return is_private and self.follow(self._makers[value], view)

    def _writing(self, step: Step, view: View) -> View | None:
        y, target = step.output, self._target
        if step.primitive.takes_epilogue:
            found, lanes = view.reshaped(y.shape), 1
        elif isinstance(step.primitive, MatMul):
            rows, columns = view_of(step, 0).shape[-2], view_of(step, 1).shape[-1]
            found = _as_matrices(view, (y.size // (rows * columns), rows, columns))
            lanes = len(found.shape) - 1 if found else 0
        elif isinstance(step.primitive, Map) and not (y.packed or target.packed):
            return view.reshaped(y.shape)
        else:
            return None
        return found if found and (not target.packed or found.in_fours(target, lanes)) else None
