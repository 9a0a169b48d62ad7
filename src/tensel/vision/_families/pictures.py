"""Networks that turn a picture into another."""

from __future__ import annotations

from functools import partial

from tensel._textures import TextureTransform
from tensel.functional import FunctionalTensor
from tensel.vision._families.common import SIGNED
from tensel.vision._models.family import Family, Outputs
from tensel.vision._models.layouts import picture_layout, rearranged
from tensel.vision._models.network import Network

_MOST_STRETCH = 4  # of one side, against the other


def _output_layout(network: Network) -> str | None:
    """Converters may give the output another layout than the input, or no batch axis."""
    return picture_layout(network.shapes[0], network.layout, network.size, _MOST_STRETCH, network.channels)


def _is_picture(network: Network, channels: int) -> bool:
    return len(network.shapes) == 1 and network.channels == channels and _output_layout(network) is not None


def _has_no_classes(network: Network) -> bool:
    return not network.lineage().has_classes


def _ends_in_tanh(network: Network) -> bool:
    return network.lineage().last == {"Tanh"}


def _is_style(network: Network) -> bool:
    return (
        network.has_layer("InstanceNormalization") and _has_no_classes(network) and not _ends_in_tanh(network)
    )


def _plain(network: Network) -> TextureTransform:
    return SIGNED if _ends_in_tanh(network) else TextureTransform()


def _decode(network: Network, outputs: Outputs) -> FunctionalTensor:
    return rearranged(outputs[0], str(_output_layout(network)), network.layout)


_family = partial(
    Family,
    transform=_plain,
    fits=partial(_is_picture, channels=3),
    recognises=_has_no_classes,
    roles=("image filter",),
)

FAMILIES = (
    _family(
        "style",
        _decode,
        transform=TextureTransform(value_range=(0, 255)),
        recognises=_is_style,
        looks="a colour picture in and out, through InstanceNormalization",
    ),
    _family("colour", _decode, looks="any other colour picture in and out"),
    _family("luma", _decode, fits=partial(_is_picture, channels=1), looks="a grey picture in and out"),
)
