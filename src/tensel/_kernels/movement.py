"""Copies, concatenation, padding and picking by index."""

import math
from typing import get_args

import numpy as np

from tensel._ir.primitives import Concat, Copy, Pad, PadMode, Slices, Take
from tensel._ir.value import Step, Value, ceil_div, strides_of
from tensel._ir.views import View, single_view
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.expressions import stored_number
from tensel._kernels.map import COMMON_RANK, merge_axes
from tensel._kernels.operands import ELEMENT_BYTES
from tensel._kernels.parameters import Divisor, Parameter, divisors


def _is_row_major(k: Emitter, value: Value) -> bool:
    """Packing changes nothing for whole slices of a single pixel."""
    return not value.packed or (not k.target.half and value.shape[1] % 4 == 0 and value.shape[2:] == (1, 1))


def _offset_if_part(k: Emitter, primitive: Copy, x: Value, y: Value) -> int | None:
    """Where the bytes of `y` already stand within those of `x`, if they do."""
    views = primitive.views
    if x.const is not None or len(views) > 1 or (views and views[0].strides != (1,)):
        return None
    start = views[0].offset if views else 0
    if _is_row_major(k, x) and _is_row_major(k, y):
        return 4 * start if start % 4 == 0 else None
    if not (x.packed and y.packed):
        return None
    pixels = math.prod(x.shape[2:])
    if pixels != math.prod(y.shape[2:]) or start % (4 * pixels):
        return None
    whole_slices = x.shape[1] % 4 == y.shape[1] % 4 == 0
    to_the_end = x.shape[0] == y.shape[0] == 1 and (y.shape[1] % 4 == 0 or start + y.size == x.size)
    return start * (2 if k.target.half else 4) if whole_slices or to_the_end else None


def _repack(k: Emitter, x: Value, y: Value, picture: Value, interleaved: bool) -> None:
    batch, slices, height, width = picture.stored_shape
    quads = height * width // 4
    k.dispatch(
        "repack",
        batch * slices * quads,
        reads={"x": Fours(x)},
        writes={"y": Fours(y)},
        parameters={"quads": Divisor(quads), "slices": Divisor(slices), "channels": picture.shape[1]},
        defines={"PACKS": y.packed, "INTERLEAVED": interleaved},
        work=300,
        stores=4,
    )


def _packs_rgb_pixels(primitive: Copy, y: Value) -> bool:
    """Whether this is the transpose of three channels from NHWC, with which most mobile networks begin."""
    if not y.packed or y.shape[1] != 3:
        return False
    _, _, height, width = y.shape
    from_nhwc = View(y.shape, (3 * height * width, 1, 3 * width, 3))
    return [view.collapsed() for view in primitive.views] == [from_nhwc.collapsed()]


def _in_whole_fours(primitive: Copy, x: Value, y: Value) -> View | None:
    """The copy as a view of vec4s, if it takes none apart."""
    view = single_view(primitive.views, y.size)
    view = view and (view.reshaped(y.shape) if y.packed else view.collapsed())
    return view and view.in_fours(x, 1 if y.packed else len(view.shape) - 1)


@kernel(Copy)
def copy(k: Emitter, primitive: Copy, step: Step) -> None:
    (x,), y = step.inputs, step.output
    offset = _offset_if_part(k, primitive, x, y)
    if offset is not None:
        k.alias(y, x, offset)
        return
    picture = x if x.packed else y
    can_repack = x.packed != y.packed and (y.packed or not k.target.feedback)
    interleaved = _packs_rgb_pixels(primitive, y)
    if (interleaved or not primitive.views) and can_repack and math.prod(picture.shape[2:]) % 4 == 0:
        _repack(k, x, y, picture, interleaved)
        return
    parameters: dict[str, Parameter] = {"last": y.size - 1}
    fours = _in_whole_fours(primitive, x, y)
    views = (fours,) if fours else primitive.views
    defines = {
        "VIEWS": len(views),
        "WHOLE_FOURS": bool(fours),
        "X_PACKED": x.packed and not fours,
        "Y_PACKED": y.packed,
    }
    for number, view in enumerate(views):
        sizes, (strides,) = merge_axes(view.shape, [view.strides])
        defines[f"RANK{number}"] = len(sizes)
        parameters.update(
            {f"size{number}": divisors(sizes), f"stride{number}": strides, f"offset{number}": view.offset}
        )
    for name, value in (("x", x), ("y", y)):
        if value.packed:
            _, slices, height, width = value.stored_shape
            extents = {"pixels": height * width, "slices": slices, "channels": value.shape[1]}
            parameters.update({f"{name}_{key}": Divisor(size) for key, size in extents.items()})
    work = (1 if fours else 4) * (16 + 8 * len(views))
    threads = math.prod(y.stored_shape) if y.packed else ceil_div(y.size, 4)
    k.dispatch(
        "copy",
        threads,
        reads={"x": Fours(x) if fours else x},
        writes={"y": Fours(y)},
        parameters=parameters,
        defines=defines,
        work=work,
    )


@kernel(Slices)
def slices(k: Emitter, primitive: Slices, step: Step) -> None:
    (x,) = step.inputs
    k.alias(step.output, x, primitive.first * k.target.nbytes(x) // x.stored_shape[1])


def rearrange(k: Emitter, x: Value, y: Value, *views: View) -> None:
    """A copy through views, as a part of another kernel."""
    primitive = Copy(tuple(view.collapsed() for view in views))
    copy(k, primitive, Step(primitive, [x], [y], k.layer))


@kernel(Concat)
def concat(k: Emitter, primitive: Concat, step: Step) -> None:
    y = step.output
    if k.target.feedback:
        _concat_in_order(k, primitive.axis, step.inputs, y)
        return
    rows = math.prod(y.stored_shape[: primitive.axis])
    row = math.prod(y.stored_shape[primitive.axis :])
    unit = k.target.nbytes(y) // row if y.packed else 4
    start = 0
    for part in step.inputs:
        length = math.prod(part.stored_shape[primitive.axis :])
        owner, _ = k.home(part)
        size = length * unit
        is_movable = part.const is None and owner is not y and k.target.nbytes(owner) == size
        if rows == 1 and is_movable and (start * unit) % 16 == size % 16 == 0:
            k.alias(owner, y, start * unit)  # its maker writes it in place
        else:
            parameters = _part(length, row, start)
            k.dispatch("concat", rows * length, reads={"x": part}, writes={"y": y}, parameters=parameters)
        start += length


def _concat_in_order(k: Emitter, axis: int, parts: list[Value], y: Value) -> None:
    """For feedback. No part is made in place, since its maker may read another part, in the same buffer."""
    rows, inner = math.prod(y.stored_shape[:axis]), math.prod(y.stored_shape[axis + 1 :])
    joined = y if rows == 1 else k.scratch(y.shape, y.dtype, y.packed)
    origins: list[int] = []
    start, lengths = 0, []
    for part in parts:
        piece, length = k.scratch(part.shape, y.dtype, y.packed), part.stored_shape[axis]
        k.alias(piece, joined, start * inner * ELEMENT_BYTES[k.element(y)])
        size = rows * length * inner
        k.dispatch("concat", size, reads={"x": part}, writes={"y": piece}, parameters=_part(size, size, 0))
        origins += range(start, start + length)
        lengths += [length] * length
        start += rows * length
    if joined is not y:
        tables = {"origins": origins, "lengths": lengths}
        k.dispatch(
            "interleave",
            math.prod(y.stored_shape),
            reads={
                "x": joined,
                **{name: Value.of(np.array(each, np.int32)) for name, each in tables.items()},
            },
            writes={"y": y},
            parameters={"inner": Divisor(inner), "length": Divisor(len(origins))},
        )


def _part(length: int, row: int, start: int) -> dict[str, Parameter]:
    return {"length": Divisor(length), "row": row, "start": start}


@kernel(Pad)
def pad(k: Emitter, primitive: Pad, step: Step) -> None:
    (x,), y = step.inputs, step.output
    before = list(primitive.before)
    if x.packed:
        before[1] //= 4
    ones = (1,) * max(COMMON_RANK - x.rank, 0)
    inner, outer = ones + x.stored_shape, ones + y.stored_shape
    periods = [max(2 * size - 2, 1) if primitive.mode == "reflect" else size for size in inner]
    before = [0] * len(ones) + before
    k.dispatch(
        "pad",
        math.prod(outer),
        reads={"x": x},
        writes={"y": y},
        parameters={
            "size": divisors(outer),
            "inner": inner,
            "stride": strides_of(inner),
            "before": before,
            "period": divisors(periods),
            "phase": [-amount % period for amount, period in zip(before, periods, strict=True)],
            "fill": stored_number(primitive.fill, x.dtype),
        },
        defines={"RANK": len(outer), **{mode.upper(): mode == primitive.mode for mode in get_args(PadMode)}},
        work=32,
    )


@kernel(Take)
def take(k: Emitter, primitive: Take, step: Step) -> None:
    x, indices = step.inputs
    k.dispatch(
        "take",
        step.output.size,
        reads={"x": x, "indices": indices},
        writes={"y": step.output},
        parameters={
            "inner": Divisor(math.prod(x.shape[primitive.axis + 1 :])),
            "count": Divisor(indices.size),
            "length": x.shape[primitive.axis],
        },
        defines={"UNSIGNED": indices.dtype.kind == "u"},
    )
