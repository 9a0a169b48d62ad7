"""Checks what a caller passes against a model's inputs and outputs."""

from __future__ import annotations

import math
import operator
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from tensel._base.errors import InputError
from tensel._ir.graph import Port
from tensel._ir.value import Shape
from tensel._runtime.tensor import Tensor, as_array, checked_shape, encode

MAX_PREPARED_SIZES = 10_000
_Series = range | list


def describe(port: Port) -> str:
    if port.shape is None:
        return f"{port.name!r} ({port.dtype}, any shape)"
    return f"{port.name!r} ({port.dtype}, shape {port.shape})"


def index_of(ports: Sequence[Port], key: Any, kind: str) -> int:
    """The position of the input or output that `key` names or numbers."""
    if isinstance(key, str):
        for index, port in enumerate(ports):
            if port.name == key:
                return index
    elif isinstance(key, int | np.integer) and 0 <= key < len(ports):
        return operator.index(key)
    choices = ", ".join(f"{index}: {port.name!r}" for index, port in enumerate(ports)) or "it has none"
    raise InputError(f"The model has no {kind} {key!r}. Give the name or index of one ({choices}).")


def passed_index(ports: Sequence[Port], key: Any, state: Container[int]) -> int:
    """The position of an input that the caller gives a value for."""
    index = index_of(ports, key, "input")
    if index in state:
        raise InputError(
            f"Input {ports[index].name!r} is state, which the worker fills itself. Leave it out; "
            "`reset_state` sets it to zeros."
        )
    return index


def in_order(
    ports: Sequence[Port],
    given: Sequence[Any],
    defaults: Mapping[int, Any],
    state: Mapping[int, Any] | None = None,
) -> list[Any]:
    """One item for each input, from items by position or one dict by name, and else from `defaults`.

    The inputs in `state` get its items, and have no position.
    """
    state = state or {}
    passed = {index: port for index, port in enumerate(ports) if index not in state}
    takes = f"The model takes {len(passed)} input{'s' * (len(passed) != 1)}" + " besides its state" * bool(
        state
    )
    if len(given) == 1 and isinstance(given[0], Mapping):
        items = {passed_index(ports, key, state): item for key, item in given[0].items()}
    elif len(given) > len(passed):
        listed = ", ".join(map(describe, passed.values()))
        raise InputError(f"{takes} and got {len(given)}. Pass {listed or 'none'}.")
    else:
        items = dict(zip(passed, given, strict=False))
    items = {**defaults, **items, **state}
    if len(items) == len(ports):
        return [items[index] for index in range(len(ports))]
    missing = ", ".join(describe(port) for index, port in enumerate(ports) if index not in items)
    raise InputError(f"{takes}; missing: {missing}. Pass them by position, or in one dict by name.")


def check_shapes(ports: Sequence[Port], shapes: Sequence[Shape]) -> None:
    """A named dimension may have several sizes: exporters reuse names, and onnxruntime allows it."""
    for port, shape in zip(ports, shapes, strict=True):
        if port.shape is None or port.shape == shape:
            continue
        if len(shape) != len(port.shape):
            raise InputError(
                f"Input {port.name!r} has {len(port.shape)} dimensions, {port.shape}, and got {len(shape)}, "
                f"{shape}. Reshape it; a single picture still needs its batch axis."
            )
        for wanted, size in zip(port.shape, shape, strict=True):
            if isinstance(wanted, int) and size != wanted:
                raise InputError(
                    f"Input {port.name!r} has shape {port.shape} and got {shape}. {_remedy(port, shape)}"
                )


def _remedy(port: Port, shape: Shape) -> str:
    if port.shape is not None and len(shape) == 4:
        for layout, place, axes in ("nchw", "first", (0, 3, 1, 2)), ("nhwc", "last", (0, 2, 3, 1)):
            pairs = zip(port.shape, axes, strict=True)
            if all(wanted == shape[axis] for wanted, axis in pairs if isinstance(wanted, int)):
                return (
                    f"It takes its channels {place}: transpose an array by {axes}, or fill a tensor of that "
                    f"shape with TextureTransform(layout={layout!r})."
                )
    return (
        "Pass that shape, or load a fully convolutional model at another size with "
        f"shapes={{{port.name!r}: {shape}}}."
    )


def misfit(ports: Sequence[Port], shapes: Sequence[Shape], cause: object) -> InputError | None:
    """The error for a model that failed on these shapes, if the caller had any say in them."""
    pairs = zip(ports, shapes, strict=True)
    chosen = [f"{port.name!r} of shape {shape}" for port, shape in pairs if is_dynamic(port)]
    if not chosen:
        return None
    remedy = (
        _name_clash(ports, shapes) or "Use sizes that it was made for; many networks need multiples of 32."
    )
    return InputError(
        f"The model cannot run on input {', '.join(chosen)}: {str(cause).rstrip('.')}. {remedy}"
    )


def _name_clash(ports: Sequence[Port], shapes: Sequence[Shape]) -> str | None:
    named: dict[str, tuple[int, Port]] = {}
    for port, shape in zip(ports, shapes, strict=True):
        for name, size in zip(port.shape or (), shape, strict=False):
            if isinstance(name, str) and named.setdefault(name, (size, port))[0] != size:
                first_size, first_port = named[name]
                return (
                    f"Dimension {name!r} is {first_size} in input {first_port.name!r} and {size} in "
                    f"input {port.name!r}. The model may need it to have one size everywhere."
                )
    return None


def is_dynamic(port: Port) -> bool:
    return port.shape is None or not all(isinstance(size, int) for size in port.shape)


def check_tensor(port: Port, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise InputError(
            f"Input {port.name!r} must be a Tensor, got {type(tensor).__name__}. "
            "Use Tensor.from_numpy, to_tensor for a texture, or Worker.run for arrays."
        )
    if port.dtype is not None and not _reads_as(tensor.dtype, port.dtype):
        raise InputError(
            f"Input {port.name!r} is {port.dtype} and got a {tensor.dtype} tensor. "
            f"Make the tensor with dtype={str(port.dtype)!r}."
        )


def _reads_as(given: np.dtype, wanted: np.dtype) -> bool:
    """Whether every value of one type, as the GPU holds it, is the same value of the other."""
    if given.kind == wanted.kind:
        return given.kind == "f" or min(given.itemsize, 4) <= wanted.itemsize
    return given.kind == "u" and wanted.kind == "i" and given.itemsize < min(wanted.itemsize, 4)


def shapes_to_prepare(items: Sequence[Any]) -> list[list[Shape]]:
    """The input shapes of each inference, smallest first. Sizes that are ranges or lists advance together."""
    shapes = [getattr(item, "shape", item) for item in items]
    shapes = [shape if isinstance(shape, tuple | list) else checked_shape(shape) for shape in shapes]
    series = [size for shape in shapes for size in shape if isinstance(size, _Series)]
    if any(sizes[MAX_PREPARED_SIZES:] or not sizes for sizes in series):
        raise InputError(
            f"A range or list in a shape takes 1 to {MAX_PREPARED_SIZES:,} sizes. For more, give the range a "
            "step, and pad each batch to the next size in it."
        )
    counts = sorted({len(sizes) for sizes in series}) or [1]
    if len(counts) > 1:
        raise InputError(
            f"The ranges in these shapes advance together, and have {' and '.join(map(str, counts))} sizes. "
            "Make them equally long, or call `prepare` once for each size of one of them."
        )
    each = [
        [
            checked_shape([size[n] if isinstance(size, _Series) else size for size in shape])
            for shape in shapes
        ]
        for n in range(counts[0])
    ]
    return sorted(each, key=lambda inputs: sum(map(math.prod, inputs)))


def known_values(port: Port, item: Any) -> np.ndarray | None:
    """What `prepare` can use of an item besides its shape, which is all that has to fit the input."""
    if not isinstance(item, Tensor | np.ndarray):
        return None
    try:
        return stored_array(port, item.numpy() if isinstance(item, Tensor) else item)
    except InputError:
        return None


def stored_array(port: Port, array: Any) -> np.ndarray:
    """`array` as the GPU holds this input."""
    try:
        values = as_array(array)
        return encode(values, values.dtype if port.dtype is None else port.dtype)
    except InputError as error:
        raise InputError(f"Input {port.name!r}: {error}") from None
