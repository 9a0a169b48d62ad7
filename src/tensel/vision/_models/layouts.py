"""The orders that a picture's axes may have in a model's input or output."""

from __future__ import annotations

import tensel.functional as F
from tensel.functional import FunctionalTensor
from tensel.vision._core.results import Size

# One letter an axis, the usual ones first.
LAYOUTS = ("nchw", "nhwc", "chw", "hwc", "nhw", "hw")
ANY_SIZE = ("width", "height")

# A map much coarser than the input is a detector's grid of cells, not a picture.
_LEAST_SCALE = 1 / 8


def picture_shape(layout: str, size: tuple, channels: int, batch: int = 1) -> tuple:
    sizes = {"n": batch, "c": channels, "w": size[0], "h": size[1]}
    return tuple(sizes[axis] for axis in layout)


def size_in(layout: str, shape: tuple) -> Size:
    return shape[layout.index("w")], shape[layout.index("h")]


def picture_layout(
    shape: tuple[int, ...], input_layout: str, input_size: Size, most_stretch: float, channels: int = 0
) -> str | None:
    """The axes of an output with the proportions of the input, or None if it is no picture.

    A list of points, such as (1, 1, 17, 3), has a picture's axes too, but not its proportions.
    """
    stretches = {}
    for layout in sorted(LAYOUTS, key=lambda axes: axes.endswith("c") != input_layout.endswith("c")):
        sizes = dict(zip(layout, shape, strict=False))
        if len(layout) == len(shape) and 0 not in shape and channels in (0, sizes.get("c", 1)):
            scales = sizes["w"] / input_size[0], sizes["h"] / input_size[1]
            is_line = min(sizes["w"], sizes["h"]) == 1 < min(input_size)
            if min(scales) >= max(_LEAST_SCALE, max(scales) / most_stretch) and not is_line:
                stretches[layout] = max(scales) / min(scales)
    return min(stretches, key=stretches.__getitem__, default=None)


def rearranged(x: FunctionalTensor, layout: str, wanted: str) -> FunctionalTensor:
    """An axis that only one of the layouts has is of size 1."""
    for axis in "nc":
        if axis in wanted and axis not in layout:
            x, layout = F.unsqueeze(x, 0), axis + layout
        elif axis in layout and axis not in wanted:
            x, layout = F.squeeze(x, layout.index(axis)), layout.replace(axis, "")
    return x if layout == wanted else F.permute(x, [layout.index(axis) for axis in wanted])
