"""Networks of the usual kinds. Their weights are noise, so their results mean nothing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import tensel as ts
from tensel._tools.suite.layers import Layers, QuantisedLayers

_CLASSES = 80
# The upscaler's input, by the least multiply-add rate in FLOP/s of a device that gets it.
_UPSCALER_SIZES = {2e12: (640, 360), 3e11: (320, 180), 0: (160, 90)}


@dataclass(frozen=True)
class Network:
    name: str
    size: tuple[int, int]  # of its RGB picture, whose values are 0 to 1
    forward: Callable[[Layers, Any], list[Any]]
    gives_picture: bool = False  # and uses only functions that PyTorch has too
    is_sliced: bool = False  # the frame budget is tried on it

    def model(self) -> ts.Model:
        graph = ts.FunctionalGraph()
        return graph.compile(*self.forward(Layers(), graph.add_input("float32", (1, 3, *self.size[::-1]))))

    def picture(self) -> np.ndarray:
        """Seeded blocks of colour with grain, as rows of RGB bytes."""
        rng, (width, height) = np.random.default_rng(0), self.size
        y, x = np.indices((height, width)) // 13
        return rng.integers(0, 192, (height, width, 3), np.uint8)[y, x] + rng.integers(
            0, 64, (height, width, 3), np.uint8
        )


def networks_for(flops_per_second: float) -> list[Network]:
    """Only the upscaler grows with the device. The others have one size, as their kinds do."""
    upscaler_size = next(size for least, size in _UPSCALER_SIZES.items() if flops_per_second >= least)
    return [
        Network("mobile", (256, 256), mobile, gives_picture=True),
        Network("detector", (320, 320), detector, is_sliced=True),
        Network("upscaler", upscaler_size, upscaler, gives_picture=True, is_sliced=True),
        Network("transformer", (224, 224), transformer),
        Network("quantised", (224, 224), quantised),
    ]


def mobile(layers: Layers, x: Any) -> list[Any]:
    """A segmenter in the manner of MobileNetV3: inverted residuals with squeeze-and-excite."""
    F = layers.F

    def block(x: Any, wide: int, channels: int, size: int, stride: int, activation: Any) -> Any:
        y = activation(layers.depthwise(activation(layers.conv(x, wide)), size, stride))
        squeezed = F.relu(layers.conv(F.reduce_mean(y, (2, 3), True), wide // 4))
        y = layers.conv(y * F.hardsigmoid(layers.conv(squeezed, wide)), channels, gain=5)
        return x + y if x.shape == y.shape else y

    def enlarged(x: Any, factor: int) -> Any:
        return F.interpolate(x, scale_factor=factor, mode="bilinear")

    x = F.hardswish(layers.conv(2 * x - 1, 16, 3, stride=2))
    for wide, channels, stride in ((16, 16, 2), (64, 24, 2), (96, 24, 1)):
        x = block(x, wide, channels, 3, stride, F.relu)
    skip = x
    for wide, channels, stride in ((96, 40, 2), (240, 40, 1), (128, 48, 1), (144, 48, 1)):
        x = block(x, wide, channels, 5, stride, F.hardswish)
    x = F.relu(enlarged(layers.conv(x, 24), 2) + skip)
    return [F.sigmoid(enlarged(layers.conv(x, 1, gain=1), 8))]


def detector(layers: Layers, x: Any) -> list[Any]:
    """In the manner of NanoDet and YOLOX-Nano: channel shuffles, a feature pyramid, and three heads."""
    F = layers.F

    def separable(x: Any, channels: int, stride: int = 1) -> Any:
        return F.silu(layers.conv(layers.depthwise(x, 3, stride), channels, gain=1.6))

    def shuffled(x: Any) -> Any:
        _, channels, height, width = x.shape
        half = channels // 2
        x = F.concat([x[:, :half], separable(F.silu(layers.conv(x[:, half:], half)), half)], 1)
        return F.reshape(F.transpose(F.reshape(x, (1, 2, half, height, width)), 1, 2), x.shape)

    def head(x: Any, values: int) -> Any:
        return F.reshape(F.permute(layers.conv(separable(x, 64), values), (0, 2, 3, 1)), (1, -1, values))

    x = F.max_pool2d(F.silu(layers.conv(2 * x - 1, 24, 3, stride=2)), 3, 2, 1)
    levels = []
    for channels in (48, 96, 192):
        x = shuffled(shuffled(separable(x, channels, stride=2)))
        levels.append(x)
    pyramid = [F.silu(layers.conv(levels.pop(), 64))]
    while levels:
        pyramid.append(separable(F.concat([F.interpolate(pyramid[-1], scale_factor=2), levels.pop()], 1), 64))
    return [
        F.concat([F.sigmoid(head(level, _CLASSES)) for level in pyramid], 1),
        F.concat([head(level, 4) for level in pyramid], 1),
    ]


def upscaler(layers: Layers, x: Any) -> list[Any]:
    """Dense 3x3 convolutions and a pixel shuffle, in the manner of Real-ESRGAN's compact network."""
    F, y = layers.F, x
    for _ in range(5):
        y = F.leaky_relu(layers.conv(y, 32, 3), 0.1)
    return [F.pixel_shuffle(layers.conv(y, 12, 3, gain=0.05), 2) + F.interpolate(x, scale_factor=2)]


def transformer(layers: Layers, x: Any) -> list[Any]:
    """Four blocks of ViT-Tiny."""
    F, width, heads, patch = layers.F, 192, 3, 16
    x = F.conv2d(2 * x - 1, layers.weight((width, 3, patch, patch), 0.07), stride=patch)
    x = F.concat([layers.weight((1, 1, width), 1), F.transpose(F.reshape(x, (1, width, -1)), 1, 2)], 1)
    x = x + layers.weight(x.shape, 0.5)
    for _ in range(4):
        parts = F.reshape(layers.linear(layers.norm(x), 3 * width), (1, -1, 3, heads, width // heads))
        parts = F.permute(parts, (2, 0, 3, 1, 4))
        query, key, value = parts[0], parts[1], parts[2]
        attention = F.softmax(query @ F.transpose(key, 2, 3) * (width // heads) ** -0.5, -1)
        x = x + layers.linear(F.reshape(F.transpose(attention @ value, 1, 2), x.shape), width)
        x = x + layers.linear(F.gelu(layers.linear(layers.norm(x), 4 * width)), width)
    return [layers.norm(x)]


def quantised(layers: Layers, x: Any) -> list[Any]:
    """An eight-bit classifier in the manner of MobileNetV1. It gives its last feature map too."""
    eight_bit = QuantisedLayers(layers)
    x = eight_bit.rounded(eight_bit.conv(eight_bit.rounded(4 * x - 2, 128), 16, 3, stride=2))
    for channels, stride in ((32, 1), (64, 2), (64, 1), (128, 2), (128, 1), (256, 2)):
        x = eight_bit.rounded(eight_bit.conv(x, x.shape[1], 3, stride, groups=x.shape[1]))
        x = eight_bit.rounded(eight_bit.conv(x, channels))
    return [x, layers.linear(layers.F.reduce_mean(x, (2, 3)), _CLASSES)]
