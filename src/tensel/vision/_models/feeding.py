"""From a picture's pixels to a network's outputs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import tensel.functional as F
from tensel._textures import TextureTransform
from tensel._textures.channels import normalisation
from tensel.functional import FunctionalTensor
from tensel.vision._core import arguments
from tensel.vision._models.family import Family
from tensel.vision._models.layouts import picture_shape
from tensel.vision._models.network import Network

LUMA = {"r": 0.299, "g": 0.587, "b": 0.114}


def transform_for(
    family: Family, network: Network, given: TextureTransform | None = None
) -> TextureTransform:
    """The user's transform, or else the family's as the model's own type and metadata correct it."""
    if given is not None:
        return arguments.transform("transform", given).with_layout(network.layout)
    transform = family.transform(network) if callable(family.transform) else family.transform
    facts, dtype = network.metadata, network.picture_input.dtype
    if dtype.kind in "iu":
        transform = transform.with_value_range(natural_range(dtype)).with_mean(None).with_std(None)
    elif facts.mean and facts.std and len(facts.mean) in (1, 3):
        transform = transform.with_value_range((0, 255)).with_mean(facts.mean).with_std(facts.std)
    if facts.channel_order:
        transform = transform.with_swizzle(facts.channel_order)
    return transform.with_layout(network.layout)


def natural_range(dtype: np.dtype) -> tuple[float, float]:
    """Black and white, as pictures of this type are usually stored."""
    if dtype.kind in "fb":
        return 0, 1
    return (-128, 127) if dtype == np.int8 else (0, 255)


def colours(network: Network, transform: TextureTransform) -> int:
    """How many channels to take from the picture: a grey model gets their luma, unless one is chosen."""
    return 1 if network.channels == 1 and len(transform.swizzle) < 3 else 3


def luma(transform: TextureTransform, pixels: FunctionalTensor) -> FunctionalTensor:
    weights = np.array([LUMA.get(letter, 0) for letter in transform.swizzle[:3]], np.float32)
    weighted = pixels * (weights / (weights.sum() or 1)).reshape(picture_shape(transform.layout, (1, 1), 3))
    return F.reduce_sum(weighted, transform.layout.index("c"), keepdim=True)


def padded(
    network: Network,
    transform: TextureTransform,
    pixels: FunctionalTensor,
    is_inside: Callable[[np.ndarray, np.ndarray], FunctionalTensor],
) -> FunctionalTensor:
    """Paints the transform's `pad_color` over each pixel whose centre (x, y) is not inside."""
    (width, height), count = network.size, colours(network, transform)
    x = (np.arange(width, dtype=np.float32) + 0.5).reshape(network.input_shape((width, 1), 1))
    y = (np.arange(height, dtype=np.float32) + 0.5).reshape(network.input_shape((1, height), 1))
    colour = dict(zip("rgba", np.ravel(transform.pad_color), strict=True))
    lines = [normalisation(transform, channel, count) for channel in range(count)]
    bar = [
        colour.get(c, 0) * scale + bias for c, (scale, bias) in zip(transform.swizzle, lines, strict=False)
    ]
    return F.where(
        is_inside(x, y), pixels, np.array(bar, np.float32).reshape(network.input_shape((1, 1), count))
    )


def inputs_for(
    family: Family, network: Network, transform: TextureTransform, pixels: FunctionalTensor
) -> list:
    """All of the model's inputs, from float pixels."""
    pixels = as_input(pixels, transform, network.channels, network.picture_input.dtype)
    return [pixels] if family.feed is None else list(family.feed(network, pixels))


def as_input(
    pixels: FunctionalTensor, transform: TextureTransform, channels: int, dtype: np.dtype
) -> FunctionalTensor:
    """Float pixels as a picture of that many channels and that type."""
    if channels == 1 and pixels.shape[transform.layout.index("c")] == 3:
        pixels = luma(transform, pixels)
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        pixels = F.clamp(F.round(pixels), float(low), float(high))
    return F.type(pixels, dtype)
