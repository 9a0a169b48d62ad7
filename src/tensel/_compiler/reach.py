"""Follows one axis of a picture through a network's steps, to learn whether it can run in tiles.

It can if every step treats all places alike, apart from a few at each end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tensel._compiler.lower import Trace
from tensel._compiler.tracks import NotLocal, Track
from tensel._ir.indexing import ArgReduce
from tensel._ir.primitives import Concat, Conv, Copy, Map, MatMul, Pad, Reduce, Take
from tensel._ir.spatial import Normalise, Pool, Resample
from tensel._ir.value import Shape, Step, Value, strides_of
from tensel._ir.views import View


@dataclass(frozen=True)
class Obstacle:
    """Why a network cannot run in tiles. `reason` follows the name of the node at `layer`."""

    layer: int
    reason: str


@dataclass(frozen=True)
class Reach:
    """`end` is the track of the output, if the axis arrives there. It may do so despite an `obstacle`.

    Shifting the input by `period` pixels shifts every tensor by whole elements. `history` is equal for two
    sizes of input that the network treats alike.
    """

    end: Track | None
    period: int
    obstacle: Obstacle | None
    history: tuple


def reach_along(trace: Trace, input_axis: int, output: Value, output_axis: int) -> Reach:
    """All inputs of `trace` are pictures of one size. It is as lowered, less its dead steps."""
    length = trace.inputs[0].shape[input_axis]
    walk = _Walk({x: Track(strides_of(x.shape)[input_axis], length) for x in trace.inputs})
    obstacle, history = None, []
    for step in trace.steps:
        try:
            track = walk.follow(step)
        except NotLocal as error:
            obstacle = obstacle or Obstacle(step.layer, str(error))
            continue
        if track is not None:
            growth = track.count * track.step - length
            history.append((track.step, track.head, track.tail, growth, _numbers_in(step)))
    period = math.lcm(*(track.step.numerator for track in walk.tracks.values()))
    try:
        end = walk.tracks[output].along(output.shape, output_axis)
    except (KeyError, NotLocal):
        end = None
        obstacle = obstacle or Obstacle(trace.steps[-1].layer if trace.steps else 0, NotLocal.MOVES)
    return Reach(end, period, obstacle, tuple(history))


def _numbers_in(step: Step) -> list[str]:
    """They may have been worked out from the input's shape. As text, so that NaN equals itself."""
    nodes = step.primitive.expr.nodes() if isinstance(step.primitive, Map) else []
    return [str(node.what) for node in nodes if node.kind == "uniform"]


class _Walk:
    def __init__(self, tracks: dict[Value, Track]) -> None:
        self.tracks = tracks
        self._origins = {track.count * track.step: track.origin for track in tracks.values()}
        self._unfolded: dict[Value, np.ndarray] = {}  # constants that were too large for the lowering to fold

    def follow(self, step: Step) -> Track | None:
        """None for a step that does not read the picture, or reads only what an obstacle made of it."""
        rule = _RULES.get(type(step.primitive))
        if rule is None:
            raise NotLocal
        if not any(value in self.tracks for value in step.inputs):
            arrays = [array for value in step.inputs if (array := self._elements(value)) is not None]
            if len(arrays) == len(step.inputs):
                self._unfolded.update(
                    zip(step.outputs, step.primitive.fold(arrays, step.outputs) or (), strict=False)
                )
            return None
        track = rule(self, step, step.primitive)
        # Layers that together keep the picture's extent are meant to keep its place, however they round.
        origin = self._origins.setdefault(track.count * track.step, track.origin)
        self.tracks[step.output] = track = replace(track, origin=origin)
        return track

    def first(self, step: Step) -> Track:
        """For a step whose other inputs are its parameters."""
        if any(value in self.tracks for value in step.inputs[1:]):
            raise NotLocal
        return self.tracks[step.inputs[0]]

    def beside(self, track: Track, shape: Shape, others: Sequence[Value], axes: Sequence[int]) -> Track:
        """`track` in a tensor of `shape` that is combined with `others`, which must not tell places apart."""
        for value in others:
            array = self._elements(value)
            for axis in axes if value not in self.tracks else ():
                if value.shape[axis] > 1 and (array is None or (array != array.take([0], axis)).any()):
                    try:
                        track = track.across(shape, axis)
                    except NotLocal:
                        raise NotLocal(NotLocal.PLACES) from None
        return track

    def _elements(self, value: Value) -> np.ndarray | None:
        return self._unfolded.get(value, value.const)


def _map(walk: _Walk, step: Step, _: Map) -> Track:
    shape, tracks = step.output.shape, []
    for value in step.inputs:
        if value in walk.tracks:
            pairs = zip(value.shape, strides_of(value.shape), strict=True)
            spread = View(shape, tuple(stride * (size > 1) for size, stride in pairs))
            tracks.append(walk.tracks[value].viewed(spread))
    return walk.beside(Track.joined(tracks), shape, step.inputs, range(len(shape)))


def _copy(walk: _Walk, step: Step, copy: Copy) -> Track:
    track, shape = walk.first(step), step.inputs[0].shape
    if not copy.views:
        return track
    (view,) = copy.views
    try:
        return track.viewed(view)
    except NotLocal:
        # After a pixel shuffle one place is several elements, which a crop may part.
        for axis in range(len(shape)):
            if track.runs_along(shape, axis):
                return track.along(shape, axis).viewed(view)
        raise


def _concat(walk: _Walk, step: Step, concat: Concat) -> Track:
    shape, axis = step.output.shape, concat.axis
    parts = [walk.tracks[x].across(x.shape, axis, shape[axis]) for x in step.inputs if x in walk.tracks]
    return walk.beside(Track.joined(parts), shape, step.inputs, [a for a in range(len(shape)) if a != axis])


def _each_axis(
    track: Track, step: Step, changes: Mapping[int, Callable[[Track, int], Track] | None]
) -> Track:
    """A change gives the track along an axis from its new length. None mixes all of the axis."""
    shape = list(step.inputs[0].shape)
    for axis, change in changes.items():
        length = step.output.shape[axis]
        if change is not None and track.runs_along(shape, axis):
            track = change(track.along(shape, axis), length)
        else:
            track = track.across(shape, axis, length)
        shape[axis] = length
    return track


def _windows(step: Step, window: Conv | Pool, kernel: Shape, before: Shape) -> dict:
    """The changes of a 2-D window, less an axis that it leaves alone."""
    changes = {}
    for axis, taps, gap, stride, pad in zip(
        (2, 3), kernel, window.dilations, window.strides, before, strict=True
    ):
        if (taps, stride, pad, step.output.shape[axis]) != (1, 1, 0, step.inputs[0].shape[axis]):
            changes[axis] = partial(Track.slid, width=(taps - 1) * gap + 1, stride=stride, before=pad)
    return changes


def _conv(walk: _Walk, step: Step, conv: Conv) -> Track:
    windows = _windows(step, conv, step.inputs[1].shape[2:], conv.pads)
    return _each_axis(walk.first(step), step, {1: None, **windows})


def _pool(walk: _Walk, step: Step, pool: Pool) -> Track:
    return _each_axis(walk.first(step), step, _windows(step, pool, pool.kernel, pool.before))


def _pad(walk: _Walk, step: Step, pad: Pad) -> Track:
    changes = {
        axis: None if pad.mode == "wrap" else partial(Track.slid, before=before)
        for axis, before in enumerate(pad.before)
        if step.output.shape[axis] != step.inputs[0].shape[axis]
    }
    return _each_axis(walk.first(step), step, changes)


def _resample(walk: _Walk, step: Step, _: Resample) -> Track:
    changes: dict = {}
    for axis, table in zip((2, 3), step.inputs[1:], strict=True):
        indices, weights = (part.reshape(len(part), -1) for part in np.split(np.asarray(table.const), 2, 2))
        unmoved = np.arange(step.inputs[0].shape[axis])
        if not (np.array_equal(indices[:, 0], unmoved) and (weights[:, 0] == 1).all()):
            changes[axis] = partial(Track.resampled, indices=indices, weights=weights)
    return _each_axis(walk.first(step), step, changes)


def _take(walk: _Walk, step: Step, take: Take) -> Track:
    (data, indices), axis = step.inputs, take.axis
    if data not in walk.tracks:  # a look-up table
        shape = (math.prod(data.shape[:axis]), indices.size, math.prod(data.shape[axis + 1 :]))
        return walk.tracks[indices].viewed(View(shape, (0, 1, 0)))
    track = walk.first(step)
    if indices.const is None or not track.runs_along(data.shape, axis):
        return track.across(data.shape, axis, indices.size)
    picks = indices.const.reshape(-1, 1) % data.shape[axis]
    return track.along(data.shape, axis).resampled(indices.size, picks, np.ones(picks.shape))


def _reduce(walk: _Walk, step: Step, reduce: Reduce) -> Track:
    if step.inputs[0] not in walk.tracks:
        raise NotLocal
    axes = range(reduce.first, reduce.stop)
    return _each_axis(walk.tracks[step.inputs[0]], step, dict.fromkeys(axes))


def _matmul(walk: _Walk, step: Step, _: MatMul) -> Track:
    (a, b), tracks = step.inputs, []
    shape = (max(a.shape[0], b.shape[0]), a.shape[1], b.shape[2])
    step = replace(step, outputs=[Value(shape, a.dtype)])
    for value, summed, other in (a, 2, b), (b, 1, a):
        if value in walk.tracks:
            mixed = (1, 2) if other in walk.tracks else (summed,)
            track = _each_axis(walk.tracks[value], replace(step, inputs=[value]), dict.fromkeys(mixed))
            stacked = (shape[1] * shape[2] * (value.shape[0] > 1), shape[2], 1)
            tracks.append(track.viewed(View(shape, stacked)))
    return walk.beside(Track.joined(tracks), shape, step.inputs, [0])


# Any other primitive counts as looking at the whole picture.
_RULES: dict[type, Callable[[_Walk, Step, Any], Track]] = {
    Map: _map,
    Copy: _copy,
    Concat: _concat,
    Conv: _conv,
    Pool: _pool,
    Pad: _pad,
    Resample: _resample,
    Take: _take,
    Reduce: _reduce,
    MatMul: _matmul,
    Normalise: lambda walk, step, line: _each_axis(walk.first(step), step, {line.axis: None}),
    ArgReduce: lambda walk, step, _: _each_axis(walk.first(step), step, {1: None}),
}
