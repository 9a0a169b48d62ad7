"""Which channel goes where, and the arithmetic on its way."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from tensel._base.errors import InputError
from tensel._gl.inspection import PLAIN_SWIZZLE, Surface
from tensel._textures.transform import SKIP, TextureTransform

_ALPHA = 3
_REMEMBERED = 64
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


@lru_cache(_REMEMBERED)
def from_channel(transform: TextureTransform, channel: int, count: int, available: int) -> TextureTransform:
    """For a picture of `available` channels that is the tensor's from `channel` on, and leaves the rest."""
    if not 0 <= channel < count:
        raise InputError(
            f"channel is {channel}, and read as {transform.layout} the tensor has channels 0 to {count - 1}."
        )
    letters = transform.swizzle[:available] if transform.swizzle == "rgba" else transform.swizzle
    letters = letters[: count - channel]
    if not letters.strip(SKIP):
        raise InputError(
            f"From channel {channel} on, swizzle {transform.swizzle!r} names no channel of the tensor."
        )
    after = count - channel - len(letters)

    def padded(name: str, values: Any) -> Any:
        if values is None or len(values) in (1, count):
            return values
        if len(values) != len(letters):
            raise InputError(
                f"{name} has {len(values)} values. Give one, one for each of the {len(letters)} channels "
                f"that are converted, or one for each of the tensor's {count}."
            )
        return values[:1] * channel + values + values[:1] * after

    shifted = transform.with_swizzle(SKIP * channel + letters + SKIP * after)
    return shifted.with_mean(padded("mean", transform.mean)).with_std(padded("std", transform.std))


def into_tensor(transform: TextureTransform, count: int, source: Surface) -> Routing:
    """A route for each tensor channel that the swizzle names."""
    if count > len(transform.swizzle):
        other = "nhwc" if transform.layout == "nchw" else "nchw"
        raise InputError(
            f"Read as {transform.layout}, the tensor has {count} channels, and swizzle {transform.swizzle!r} "
            f"names {len(transform.swizzle)}. Use layout={other!r}, or `channel=0` to fill only the first."
        )
    named = _named_channels(transform, count)
    available = source.channels
    if len(named) > available and max(named.values()) >= available:
        raise InputError(
            f"The tensor has {count} channels and the {source.format.name} texture {available}. Use a tensor "
            "with fewer, a swizzle such as 'rrr' to repeat a channel, or `channel=0` with a swizzle of only "
            "those that the texture has."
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
