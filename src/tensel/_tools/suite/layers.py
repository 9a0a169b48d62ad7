"""Layers with seeded weights, on `tensel.functional` or on PyTorch's functions of the same names."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

import tensel as ts
import tensel.functional


class Layers:
    """The nth weight that a network asks for is always the same. `convert` makes it a tensor for `F`."""

    def __init__(self, F: Any = tensel.functional, convert: Callable[[np.ndarray], Any] = np.asarray) -> None:
        self.F, self._convert = F, convert
        self._weights: list[Any] = []
        self._used = 0

    def rewound(self) -> Layers:
        """For another pass through the same network."""
        self._used = 0
        return self

    def weight(self, shape: tuple[int, ...], spread: float, mean: float = 0) -> Any:
        if self._used == len(self._weights):
            noise = np.random.default_rng(self._used).standard_normal(shape, np.float32)
            self._weights.append(self._convert(mean + spread * noise))
        self._used += 1
        return self._weights[self._used - 1]

    def conv(
        self, x: Any, channels: int, size: int = 1, stride: int = 1, groups: int = 1, gain: float = 2
    ) -> Any:
        """It multiplies the variance by `gain`: 2 makes up for an activation."""
        shape = (channels, x.shape[1] // groups, size, size)
        weight = self.weight(shape, math.sqrt(gain / math.prod(shape[1:])))
        return self.F.conv2d(x, weight, self.weight((channels,), 0.1), stride, size // 2, 1, groups)

    def depthwise(self, x: Any, size: int = 3, stride: int = 1) -> Any:
        return self.conv(x, x.shape[1], size, stride, groups=x.shape[1])

    def linear(self, x: Any, features: int) -> Any:
        weight = self.weight((features, x.shape[-1]), x.shape[-1] ** -0.5)
        return self.F.linear(x, weight, self.weight((features,), 0.1))

    def norm(self, x: Any) -> Any:
        shape = (x.shape[-1],)
        return self.F.layer_norm(x, shape, self.weight(shape, 0.1, mean=1), self.weight(shape, 0.1))


class QuantisedLayers:
    """Eight-bit layers as exporters write them: float ones between QuantizeLinear and DequantizeLinear.

    Every scale is a power of two, so all sums are exact in float32, in whatever order. Otherwise a last bit
    could tip a rounding, the difference would grow from layer to layer, and no tight check would hold.
    """

    _STEP = np.float32(1 / 32)

    def __init__(self, layers: Layers) -> None:
        self._layers = layers

    def rounded(self, x: Any, zero_point: int = 0) -> Any:
        """To 256 steps. With a zero point of 0 that is also a ReLU."""
        scale, zero = np.array(self._STEP), np.array(zero_point, np.uint8)
        steps = _operator("QuantizeLinear", x, scale, zero, np.dtype(np.uint8))
        return _operator("DequantizeLinear", steps, scale, zero, np.dtype(np.float32))

    def conv(
        self, x: Any, channels: int, size: int = 1, stride: int = 1, groups: int = 1, gain: float = 2
    ) -> Any:
        shape = (channels, x.shape[1] // groups, size, size)
        spread = math.sqrt(gain / math.prod(shape[1:]))
        scale = np.array(2.0 ** round(math.log2(spread / 32)), np.float32)
        steps = np.clip(np.rint(self._layers.weight(shape, spread) / scale), -127, 127).astype(np.int8)
        F = self._layers.F
        weight = _operator("DequantizeLinear", F.constant(steps), scale, np.array(0, np.int8), scale.dtype)
        bias = np.rint(self._layers.weight((channels,), 0.1) / self._STEP) * self._STEP
        return F.conv2d(x, weight, bias, stride, size // 2, 1, groups)


def _operator(op_type: str, x: Any, scale: np.ndarray, zero_point: np.ndarray, gives: np.dtype) -> Any:
    """`tensel.functional` has no function for these two, but runs a model of one node."""
    ports = [
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), x.shape)]
        for name, dtype in (("x", x.dtype), ("y", gives))
    ]
    constants = [numpy_helper.from_array(scale, "scale"), numpy_helper.from_array(zero_point, "zero")]
    node = helper.make_node(op_type, ["x", "scale", "zero"], ["y"])
    graph = helper.make_graph([node], op_type, ports[0], ports[1], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return tensel.functional.forward(ts.load(model), x)[0]
