"""Which channel goes where, and the arithmetic on its way."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensel._base.errors import InputError
from tensel._gl.inspection import PLAIN_SWIZZLE, Surface
from tensel._textures.transform import SKIP, TextureTransform

_ALPHA = 3
_MISSING = (0.0, 0.0, 0.0, 1.0)


class Route(NamedTuple):
    """How one destination channel gets its value."""

    pick: int = -1  # the source channel; -1 for none
    scale: float = 1.0
    bias: float = 0.0
    constant: float = 0.0  # for a letterbox bar, or where there is no source channel
    is_gamma: bool = False


class Routing(NamedTuple):
    tensor_channels: list[int]  # the ones that are written or read
    routes: list[Route]


def into_tensor(transform: TextureTransform, count: int, source: Surface) -> Routing:
    """A route for each tensor channel that the swizzle names."""
    if count > len(transform.swizzle):
        other = "nhwc" if transform.layout == "nchw" else "nchw"
        raise InputError(
            f"Read as {transform.layout}, the tensor has {count} channels, and swizzle {transform.swizzle!r} "
            f"names {len(transform.swizzle)}. Give a letter for each channel, or use layout={other!r}."
        )
    named = _named_channels(transform, count)
    available = source.channels
    if len(named) > available and max(named.values()) >= available:
        raise InputError(
            f"The tensor has {count} channels and the {source.format.name} texture {available}. Use a tensor "
            "with fewer, or repeat a channel with a swizzle such as 'rrr'."
        )
    pad_color: Any = transform.pad_color
    routes = [
        Route(
            min(color, available - 1),
            *normalisation(transform, channel, count),
            pad_color[color],
            _converts_light(transform, source) and min(color, available - 1) != _ALPHA,
        )
        for channel, color in named.items()
    ]
    return Routing(list(named), routes)


def into_texture(transform: TextureTransform, count: int, target: Surface) -> Routing:
    """A route for each of the target's four stored channels. Picks index `tensor_channels`."""
    if target.top_first or target.corner:
        raise InputError("to_texture draws only into a whole texture whose bottom row comes first.")
    named = _named_channels(transform, count)
    channels = list(named)
    origins: dict[int, int] = {}
    for channel, color in named.items():
        origins.setdefault(color, channel)
    available = target.channels
    if len(named) <= available:  # to_tensor reads the last channel in place of one that is missing
        for channel, color in named.items():
            origins.setdefault(min(color, available - 1), channel)

    routes = []
    for color, masked in enumerate(transform.color_mask or (None,) * 4):
        origin = origins.get(color, channels[-1] if transform.broadcast else None)
        if masked is not None or origin is None:
            routes.append(Route(constant=_MISSING[color] if masked is None else masked))
        else:
            scale, bias = normalisation(transform, origin, count)
            is_gamma = _converts_light(transform, target) and color != _ALPHA
            routes.append(Route(channels.index(origin), 1 / scale, -bias / scale, 0.0, is_gamma))
    return Routing(channels, [routes[color] for color in stored_order(target.swizzle)])


def stored_order(texture_swizzle: str) -> list[int]:
    """For each stored channel, the colour to put there so that a texture with this swizzle shows it right."""
    return [
        texture_swizzle.index(letter) if letter in texture_swizzle else index
        for index, letter in enumerate(PLAIN_SWIZZLE)
    ]


def _named_channels(transform: TextureTransform, count: int) -> dict[int, int]:
    """The colour, 0 to 3, of each tensor channel that has one."""
    named = {i: "rgba".index(letter) for i, letter in enumerate(transform.swizzle[:count]) if letter != SKIP}
    if not named:
        raise InputError(
            f"swizzle {transform.swizzle!r} passes over all {count} channels of the tensor. Name one of them."
        )
    return named


def normalisation(transform: TextureTransform, channel: int, count: int) -> tuple[float, float]:
    """The scale and bias from a colour to the tensor's value."""
    black, white = transform.value_range
    mean = _of_channel("mean", transform.mean or (0.0,), channel, count)
    std = _of_channel("std", transform.std or (1.0,), channel, count)
    return (white - black) / std, (black - mean) / std


def _of_channel(name: str, values: Any, channel: int, count: int) -> float:
    if len(values) not in (1, count):
        raise InputError(
            f"{name} has {len(values)} values and the tensor {count} channels. Give one, or one for each."
        )
    return values[channel % len(values)]


def _converts_light(transform: TextureTransform, surface: Surface) -> bool:
    # What an sRGB texture stores is already the sRGB form of its light.
    return transform.color_space == "linear" and not surface.format.is_srgb
