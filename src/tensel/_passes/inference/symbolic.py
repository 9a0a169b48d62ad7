"""Nodes with a dynamic input: ONNX's inference, one node at a time, and rules for where it gives up early."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensel._base.errors import ModelError
from tensel._ir.custom import is_glsl
from tensel._ir.dtypes import FLOAT32, INT32, INT64
from tensel._ir.graph import Node, SymbolicShape
from tensel._ir.onnx_graph import node_to_proto, type_from_proto
from tensel._ops.resize import scaled_length
from tensel._passes.bounds import check_rank
from tensel._passes.inference.fact import UNKNOWN, Fact, Size
from tensel._passes.inference.partial import entries_of
from tensel._passes.schemas import first_opset, signature_of

# Larger constants are weights, which say nothing about shapes.
_LARGEST_PARAMETER = 1024
# No axis is this long, so a slice that ends here runs to the end.
_FAR = 2**31 - 1


def symbolic_facts(
    node: Node, inputs: Mapping[str, Fact], reused_names: Collection[str] = ()
) -> dict[str, Fact]:
    """Each of `reused_names` is on several axes of the model's inputs, and so may stand for several sizes."""
    arguments = [inputs.get(name, UNKNOWN) for name in node.inputs]
    if node.op_type == "Reshape":
        return {node.outputs[0]: _reshape(node, arguments, reused_names)}
    if is_glsl(node):
        return {node.outputs[0]: Fact(FLOAT32, _sizes_in(node, arguments[0]) if arguments else None)}
    if rule := _RULES.get(node.op_type):
        return {node.outputs[0]: rule(node, arguments)}
    facts = _ask_onnx(node, inputs)
    if node.op_type == "Split":
        return _split(node, arguments, facts)
    if correct := _CORRECTIONS.get(node.op_type):
        return {name: correct(node, arguments, fact) for name, fact in facts.items()}
    return facts


def _ask_onnx(node: Node, inputs: Mapping[str, Fact]) -> dict[str, Fact]:
    signature = signature_of(node.op_type, max(node.opset, first_opset(node)))
    if signature is None or any(fact.dtype is None for fact in inputs.values()):
        return {}
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(fact.dtype)), fact.shape)
        for name, fact in inputs.items()
    }
    largest = max(_LARGEST_PARAMETER, len(node.outputs))  # Split lists a size for each output
    data = {
        name: numpy_helper.from_array(fact.const, name)
        for name, fact in inputs.items()
        if fact.const is not None and fact.const.size <= largest
    }
    try:
        results = onnx.shape_inference.infer_node_outputs(signature.schema, node_to_proto(node), types, data)
        facts = {name: Fact(*type_from_proto(result)) for name, result in results.items() if name}
    except onnx.shape_inference.InferenceError as error:
        narrow = [name for name in data if name != node.inputs[0] and inputs[name].dtype == INT32]
        if narrow and "ParseData" in str(error):
            # ONNX reads some parameters as int64 only, although it allows int32.
            widened = {name: Fact.of(np.asarray(inputs[name].const, INT64)) for name in narrow}
            return _ask_onnx(node, {**inputs, **widened})
        shapes = ", ".join(str(fact.shape) for fact in inputs.values())
        reason = repr(re.sub(r"\[\w+Error\] *", "", str(error)).strip(". \n"))[1:-1]
        raise ModelError(f"{node.describe()} does not fit its inputs {shapes}: {reason}.") from None
    except (onnx.checker.ValidationError, LookupError, RuntimeError, TypeError, ValueError):
        # ONNX cannot say. The compiler judges the node once the shapes are known.
        return {}
    return facts


def _sizes_in(node: Node, fact: Fact) -> SymbolicShape:
    """The contents of an input that holds a shape."""
    if fact.shape is None or len(fact.shape) != 1 or not isinstance(fact.shape[0], int):
        return None
    check_rank(fact.shape[0], f"The output of {node.describe()}")
    entries = entries_of(fact)
    if entries is None or fact.dtype is None or fact.dtype.kind not in "iu":
        return (None,) * fact.shape[0]
    return tuple(entries.tolist())


def _reshape(node: Node, arguments: list[Fact], reused_names: Collection[str]) -> Fact:
    source, target = arguments[0].shape, _sizes_in(node, arguments[1])
    if target is None:
        return Fact(arguments[0].dtype)
    sizes = list(target)
    for axis, size in enumerate(sizes):
        if size == 0 and not node.attributes.get("allowzero"):
            sizes[axis] = source[axis] if source is not None and axis < len(source) else None
    if -1 in sizes:
        axis = sizes.index(-1)
        is_ambiguous = any(size in reused_names for size in target)
        sizes[axis] = None if is_ambiguous else _quotient(source, sizes[:axis] + sizes[axis + 1 :])
    return Fact(arguments[0].dtype, tuple(sizes))


def _quotient(total: SymbolicShape, known: list[Size]) -> Size:
    if total is None or None in total or None in known:
        return None
    names = Counter(size for size in total if isinstance(size, str))
    names.subtract(size for size in known if isinstance(size, str))
    above, below = (math.prod(size for size in sizes if isinstance(size, int)) for sizes in (total, known))
    if below <= 0 or above % below or -names:
        return None
    left = list(names.elements())
    if not left:
        return above // below
    return left[0] if len(left) == 1 and above == below else None


def _expand(node: Node, arguments: list[Fact]) -> Fact:
    source, target = arguments[0].shape, _sizes_in(node, arguments[1])
    if source is None or target is None:
        return Fact(arguments[0].dtype)
    pairs = zip_longest(reversed(source), reversed(target), fillvalue=1)
    return Fact(arguments[0].dtype, tuple(_broadcast(a, b) for a, b in pairs)[::-1])


def _broadcast(a: Size, b: Size) -> Size:
    if a == 1 or b == 1 or a == b:
        return b if a == 1 else a
    return a if isinstance(a, int) else b if isinstance(b, int) else None


def _constant_of_shape(node: Node, arguments: list[Fact]) -> Fact:
    value = node.attributes.get("value")
    return Fact(FLOAT32 if value is None else value.dtype, _sizes_in(node, arguments[0]))


def _same_as_input(node: Node, arguments: list[Fact]) -> Fact:
    return Fact(arguments[0].dtype, arguments[0].shape) if arguments else UNKNOWN


def _resized(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """ONNX drops sizes that are partly known or have a scale of 1, and scales the others in float64."""
    source = arguments[0].shape
    if source is None:
        return result
    by_sizes = len(arguments) > 3 and node.inputs[3] and arguments[3].shape != (0,)
    if by_sizes:
        if node.attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
            return result
        given: Sequence[Any] = _sizes_in(node, arguments[3]) or ()
    else:
        scales = arguments[2].const if len(arguments) > 2 else None
        given = () if scales is None else np.ravel(scales).tolist()
    axes = node.attributes.get("axes", range(len(source)))
    if len(given) != len(axes) or not all(-len(source) <= axis < len(source) for axis in axes):
        return result
    sizes = list(source)
    for axis, entry in zip(axes, given, strict=True):
        sizes[axis] = entry if by_sizes else _scaled(source[axis], entry)
    return Fact(result.dtype, tuple(sizes))


def _scaled(size: Size, scale: float) -> Size:
    if scale == 1:
        return size
    return scaled_length(size, scale) if isinstance(size, int) and 0 < scale < 2**31 else None


def _spread(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """ONNX adds ConvTranspose's `output_padding` to the size that SAME has fixed."""
    is_same = node.attributes.get("auto_pad", "").startswith("SAME") and "output_shape" not in node.attributes
    if result.shape is None or not (is_same and any(node.attributes.get("output_padding", ()))):
        return result
    return Fact(result.dtype, result.shape[:2] + (None,) * len(result.shape[2:]))


def _squeezed(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """An empty list of axes means none to ONNX's inference, and all to the kernels."""
    is_empty = any(axes.shape == (0,) for axes in arguments[1:])
    return Fact(result.dtype) if is_empty else result


def _entries(arguments: list[Fact], index: int) -> list[Any]:
    """The elements of a small input, with a name or None for each that is unknown. Empty if none is known."""
    entries = entries_of(arguments[index]) if index < len(arguments) else None
    return [] if entries is None else entries.ravel().tolist()


def _with_sizes(fact: Fact, sizes: Mapping[int, Size]) -> Fact:
    """Fills in the sizes that are unknown."""
    shape = fact.shape and tuple(sizes.get(a) if size is None else size for a, size in enumerate(fact.shape))
    return Fact(fact.dtype, shape)


def _windowed(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """An axis that the padding keeps as long as it was keeps its name."""
    source, kernel = arguments[0].shape or (), node.attributes.get("kernel_shape", [])
    ones, rank = [1] * len(kernel), len(kernel)
    strides, dilations = (node.attributes.get(key, ones) for key in ("strides", "dilations"))
    pads = node.attributes.get("pads", [0] * 2 * rank)
    axes = zip(source[2:], kernel, strides, dilations, pads[:rank], pads[rank:], strict=False)
    kept = {
        axis: size
        for axis, (size, taps, stride, dilation, before, after) in enumerate(axes, 2)
        if stride == 1 and before + after == (taps - 1) * dilation
    }
    return result if node.attributes.get("auto_pad", "NOTSET") != "NOTSET" else _with_sizes(result, kept)


def _sliced(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """ONNX drops every size if one bound is unknown, and the name of an axis that is taken whole."""
    source = arguments[0].shape
    starts, ends, axes, steps = (_entries(arguments, index) for index in range(1, 5))
    steps = steps if any(node.inputs[4:]) else [1] * len(axes)
    if not source or not axes or not len(starts) == len(ends) == len(axes) == len(steps):
        return result
    if not all(isinstance(axis, int) and -len(source) <= axis < len(source) for axis in axes):
        return result
    sizes = dict(enumerate(source))
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        sizes[axis % len(source)] = _slice_length(source[axis], *bounds)
    return _with_sizes(result, sizes)


def _slice_length(size: Size, start: Size, end: Size, step: Size) -> Size:
    if not (isinstance(start, int) and isinstance(end, int) and isinstance(step, int) and step):
        return None
    if isinstance(size, int):
        return len(range(size)[max(start, -size) : end : step])
    return size if (start, step) in ((0, 1), (-1, -1)) and end * step >= _FAR else None


def _split(node: Node, arguments: list[Fact], facts: dict[str, Fact]) -> dict[str, Fact]:
    """ONNX drops the sizes of the sections if their sum is unknown."""
    sections = arguments[1].const if len(arguments) > 1 and arguments[1].dtype == INT64 else None
    for name, size in zip(node.outputs, [] if sections is None else sections.ravel().tolist(), strict=False):
        if shape := facts.get(name, UNKNOWN).shape:
            facts[name] = _with_sizes(facts[name], {node.attributes.get("axis", 0) % len(shape): size})
    return facts


def _tiled(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """An axis that is not repeated keeps its name."""
    pairs = zip(arguments[0].shape or (), _entries(arguments, 1), strict=False)
    return _with_sizes(result, {axis: size for axis, (size, count) in enumerate(pairs) if count == 1})


def _counted(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """Counting from 0 to a named size gives that many."""
    match [entry for index in range(3) for entry in _entries(arguments, index)]:
        case [0, str(name), 1]:
            return _with_sizes(result, {0: name})
    return result


def _top(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """ONNX drops every size if k is unknown."""
    source, counts = arguments[0].shape, _entries(arguments, 1)
    if not source or len(counts) != 1:
        return result
    axis = node.attributes.get("axis", -1) % len(source)
    return _with_sizes(result, dict(enumerate(source)) | {axis: counts[0]})


def _framed(node: Node, arguments: list[Fact], result: Fact) -> Fact:
    """ONNX gives up on the STFT of a signal of unknown length."""
    match arguments[0].shape, _entries(arguments, 3), result.shape:
        case (batch, *_), [int(length)], None:
            bins = length // 2 + 1 if node.attributes.get("onesided", 1) else length
            return Fact(result.dtype, (batch, None, bins, 2))
    return result


# A Shape after the node is folded from these sizes, so they must be the ones that the lowering gives.
_CORRECTIONS: dict[str, Callable[[Node, list[Fact], Fact], Fact]] = {
    "AveragePool": _windowed,
    "Conv": _windowed,
    "ConvTranspose": _spread,
    "MaxPool": _windowed,
    "Range": _counted,
    "Resize": _resized,
    "STFT": _framed,
    "Slice": _sliced,
    "Squeeze": _squeezed,
    "Tile": _tiled,
    "TopK": _top,
}

_RULES: dict[str, Callable[[Node, list[Fact]], Fact]] = {
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "GroupNormalization": _same_as_input,
    "MeanVarianceNormalization": _same_as_input,
}
