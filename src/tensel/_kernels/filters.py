"""How a convolution's filters fall into the steps and blocks of its kernel."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tensel._ir.value import Value, ceil_div
from tensel._kernels.dispatch import Emitter, Fours
from tensel._kernels.weights import arranged, in_fours


def unrolled_taps(count: int) -> int:
    """How many of a kernel row's taps one step of a loop takes."""
    return max(taps for taps in range(1, 8) if count % taps == 0)


@cache
def distinct_reads(outputs: int, stride: int, taps: int, gap: int) -> int:
    return len({output * stride + tap * gap for output in range(outputs) for tap in range(taps)})


@dataclass(frozen=True)
class Channels:
    """How the output slices fall into blocks, and which input slices each block reads."""

    inputs: int  # of one group
    outputs: int
    groups: int

    def starts(self, slices: int) -> np.ndarray:
        """The first output slice of each block."""
        count = ceil_div(self.outputs, 4)
        return np.minimum(np.arange(0, count, slices), count - slices)

    def windows(self, slices: int) -> tuple[np.ndarray, int]:
        """The first input slice of each block, and how many they all read from there."""
        first = 4 * self.starts(slices)
        last = np.minimum(first + 4 * slices, self.outputs) - 1
        per_group = self.outputs // self.groups
        low = first // per_group * self.inputs // 4
        span = int((((last // per_group + 1) * self.inputs + 3) // 4 - low).max())
        return np.minimum(low, ceil_div(self.groups * self.inputs, 4) - span), span

    def span(self, slices: int) -> int:
        return ceil_div(self.inputs, 4) if self.groups == 1 else self.windows(slices)[1]

    def filters(self, w: np.ndarray, slices: int) -> np.ndarray:
        """(blocks, slices, 4, input slices, 4, KH, KW), with zeros between groups."""
        origins, span = self.windows(slices)
        picked = self.starts(slices)[:, None] + np.arange(slices)
        own = in_fours(w)[picked]
        if self.groups == 1 and self.inputs % 4 == 0:
            return own.reshape(*own.shape[:3], span, 4, *w.shape[2:])
        spread = np.zeros((*own.shape[:3], 4 * span, *w.shape[2:]), w.dtype)
        channels = np.minimum(4 * picked[..., None] + np.arange(4), self.outputs - 1)
        offsets = channels // (self.outputs // self.groups) * self.inputs - 4 * origins[:, None, None]
        block, member, lane = (index[..., None] for index in np.indices(offsets.shape))
        spread[block, member, lane, offsets[..., None] + np.arange(self.inputs)] = own
        return spread.reshape(*own.shape[:3], span, 4, *w.shape[2:])

    def operands(
        self, k: Emitter, w: Value, bias: Value, slices: int, taps: int, lanes: int
    ) -> dict[str, Value | Fours]:
        """Those that include/products.glsl reads, for blocks of so many slices."""

        def in_reading_order(array: np.ndarray) -> np.ndarray:
            filters = self.filters(array, slices)[:, :, :, :, :lanes]
            return filters.reshape(*filters.shape[:-1], -1, taps).transpose(0, 3, 5, 6, 1, 7, 4, 2)

        picked = self.starts(slices)[:, None] + np.arange(slices)
        return {
            "w": arranged(k, w, in_reading_order, may_halve=True),
            "bias": arranged(k, bias, lambda array: in_fours(array)[picked]),
        }
