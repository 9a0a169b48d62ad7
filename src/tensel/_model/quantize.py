"""Shrinks weights for a saved file, and expands them again at load."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tensel._ir.graph import Graph, Node
from tensel._model.names import all_graphs

KINDS = ("float16", "uint8")
# Below this there is little to gain, and a small matrix, such as a colour conversion, may need to be exact.
_FEWEST_ELEMENTS = 128
# Narrower tables that Gather reads hold coordinates or parameters, not embeddings.
_NARROWEST_EMBEDDING = 16
# One scale for each channel is not worth its five bytes on fewer weights than this.
_FEWEST_PER_CHANNEL = 4


@dataclass(frozen=True)
class Packed:
    """The weights are `values`, or `(values - zero_point) * scale` with broadcasting."""

    values: np.ndarray
    scale: np.ndarray | None = None
    zero_point: np.ndarray | None = None

    def unpack(self, dtype: np.dtype) -> np.ndarray:
        if self.scale is None or self.zero_point is None:
            return self.values.astype(dtype)
        with np.errstate(all="ignore"):
            return np.asarray((self.values.astype(np.float32) - self.zero_point) * self.scale, dtype)


def pack_weights(graph: Graph, kind: str) -> dict[str, Packed]:
    """Only the weights of products are rounded. Biases, anchors, sizes and the like stay exact."""
    constants = {name: array for part in all_graphs(graph) for name, array in part.constants.items()}
    axes: defaultdict[str, list[int | None]] = defaultdict(list)
    for part in all_graphs(graph):
        for port in part.outputs:
            axes[port.name].append(None)
        for node in part.nodes:
            for position, name in enumerate(node.inputs):
                if name in constants:
                    axes[name].append(_channel_axis(node, position, constants[name]))
    packed = {}
    for name, array in constants.items():
        axis = axes[name][0] if axes[name] and None not in axes[name] else None
        if axis is None or array.dtype.kind != "f" or array.size < _FEWEST_ELEMENTS:
            continue
        if result := (_as_float16(array) if kind == "float16" else _as_uint8(array, axis)):
            packed[name] = result
    return packed


def _channel_axis(node: Node, position: int, array: np.ndarray) -> int | None:
    """The axis of a weight along which its outputs differ; None for an input that is no weight."""
    if array.ndim < 2:
        return None
    match node.op_type, position:
        case ("Conv" | "DeformConv", 1) | ("Einsum", _):
            return 0
        case "ConvTranspose", 1:
            return 1 if node.attributes.get("group", 1) == 1 else 0
        case "Gemm", 0:
            return 1 if node.attributes.get("transA") else 0
        case "Gemm", 1:
            return 0 if node.attributes.get("transB") else 1
        case "MatMul", _:
            return array.ndim - 2 + position
        case "LSTM" | "GRU" | "RNN", 1 | 2:
            return 1
        case "Gather", 0 if array.shape[-1] >= _NARROWEST_EMBEDDING:
            return 0
    return None


def _as_float16(array: np.ndarray) -> Packed | None:
    limits = np.finfo(np.float16)
    fits = limits.smallest_normal <= float(np.abs(array).max()) <= limits.max
    return Packed(array.astype(np.float16)) if fits and array.dtype != np.float16 else None


def _as_uint8(array: np.ndarray, axis: int) -> Packed | None:
    per_channel = array.size >= _FEWEST_PER_CHANNEL * array.shape[axis]
    others = tuple(other for other in range(array.ndim) if other != axis or not per_channel)
    # The range includes zero, so that pruned weights stay exactly zero.
    low = array.min(others, keepdims=True, initial=0).astype(np.float64)
    high = array.max(others, keepdims=True, initial=0).astype(np.float64)
    if not max(-low.min(), high.max()) <= np.finfo(array.dtype).max / 2 or not np.isfinite(high - low).all():
        return None
    with np.errstate(all="ignore"):
        scale = ((high - low) / 255).astype(np.float32)
    if not np.isfinite(scale).all():
        return None
    scale[scale == 0] = 1
    zero_point = np.rint(-low / scale).clip(0, 255).astype(np.uint8)
    values = (np.rint(array / scale) + zero_point).clip(0, 255).astype(np.uint8)
    return Packed(values, scale, zero_point)
