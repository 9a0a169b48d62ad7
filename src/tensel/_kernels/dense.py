"""Dense, pointwise and grouped convolution."""

from dataclasses import dataclass

import numpy as np

from tensel._ir.primitives import Conv
from tensel._ir.value import Step, Value, ceil_div
from tensel._kernels.blocks import Load, choose_block, group_size, neighbours
from tensel._kernels.depthwise import distinct_reads, unrolled_taps
from tensel._kernels.dispatch import Emitter, Fours
from tensel._kernels.expressions import epilogue
from tensel._kernels.parameters import Divisor
from tensel._kernels.weights import arranged, in_fours

_PIXELS = (1, 2, 3, 4, 6, 7, 8, 12, 14, 16)
_SLICES = (1, 2, 3, 4)
_MOST_PRODUCTS = 1600
_MOST_SUMS = 32
_CHUNK_TILES = 32
_SHARED_GROUP = 64
_STAGED_WEIGHTS = 256


@dataclass(frozen=True)
class _Block:
    pixels: int
    slices: int
    shared: bool

    def __str__(self) -> str:
        return f"{self.pixels} pixels x {self.slices} slices" + ", shared" * self.shared


@dataclass(frozen=True)
class _Channels:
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


def _is_padded(conv: Conv, x: Value, w: Value, y: Value) -> bool:
    geometry = zip(
        x.shape[2:], w.shape[2:], y.shape[2:], conv.strides, conv.dilations, conv.pads, strict=True
    )
    return any(
        pad > 0 or (count - 1) * stride + (taps - 1) * gap - pad >= size
        for size, taps, count, stride, gap, pad in geometry
    )


def dense(k: Emitter, conv: Conv, step: Step) -> None:
    (x, w, bias), y = step.inputs, step.output
    channels = _Channels(w.shape[1], w.shape[0], conv.groups)
    batch, slices, rows, columns = y.stored_shape
    kernel_rows, kernel_columns = w.shape[2:]
    is_pointwise = w.shape[2:] == (1, 1)
    is_padded = _is_padded(conv, x, w, y)
    keeps_rows = any(extra.shape[2:] not in ((1, 1), y.shape[2:]) for extra in step.extras)
    if (
        is_pointwise
        and conv.strides == (1, 1)
        and x.shape[2:] == y.shape[2:]
        and not (is_padded or keeps_rows)
    ):
        rows, columns = 1, rows * columns
    taps = unrolled_taps(kernel_columns)
    lanes, out_lanes = min(x.shape[1], 4), min(y.shape[1], 4)
    structure: dict[str, int | str] = {
        "TAPS": taps,
        "LANES": lanes,
        "OUT_LANES": out_lanes,
        "STRIDE": conv.strides[1],
        "GAP": conv.dilations[1],
        "POINTWISE": is_pointwise,
        "PADDED": is_padded,
        "GROUPED": conv.groups > 1,
    }

    loads = []
    widths = neighbours(columns) if k.target.feedback else [p for p in _PIXELS if p <= columns]
    across = {p: distinct_reads(p, conv.strides[1], taps, conv.dilations[1]) for p in widths}
    for members in _SLICES[: 1 if k.target.feedback else slices]:
        steps = channels.span(members) * kernel_rows * kernel_columns // taps
        weights = members * taps * lanes
        for pixels, inputs in across.items():
            tiles, products = batch * rows * ceil_div(columns, pixels), out_lanes * pixels * weights
            if products > _MOST_PRODUCTS or pixels * members > _MOST_SUMS:
                continue
            load = Load(
                tiles * ceil_div(slices, members), steps, inputs + weights, products, pixels * members
            )
            can_share = tiles >= _SHARED_GROUP and load.stores <= 8
            loads += [(_Block(pixels, members, shared), load) for shared in {False, can_share}]
    code = epilogue(step)
    key = f"conv {x.shape} {w.shape} {y.shape} {conv.strides} {conv.dilations}"
    block, load = choose_block(k, key, ("conv", *structure.values(), code.text), loads)

    def in_reading_order(array: np.ndarray) -> np.ndarray:
        filters = channels.filters(array, block.slices)[:, :, :, :, :lanes]
        filters = filters.reshape(*filters.shape[:-1], kernel_columns // taps, taps)
        return filters.transpose(0, 3, 5, 6, 1, 7, 4, 2)

    row_tiles = ceil_div(columns, block.pixels)
    tiles, blocks = batch * rows * row_tiles, ceil_div(slices, block.slices)
    group = _SHARED_GROUP if block.shared else group_size(k, load)
    whole_groups = block.shared or (k.profile.groups_share_weights and tiles >= 4 * group)
    chunk_tiles = group if whole_groups else ceil_div(tiles, ceil_div(tiles, _CHUNK_TILES))
    if k.target.feedback:
        chunk_tiles = tiles // batch  # which puts the threads in the order of their results
    reads: dict[str, Value | Fours] = {"x": x, "w": arranged(k, w, in_reading_order, may_halve=True)}
    picked = channels.starts(block.slices)[:, None] + np.arange(block.slices)
    reads["bias"] = arranged(k, bias, lambda array: in_fours(array)[picked])
    if conv.groups > 1:
        reads["origins"] = k.constant(channels.windows(block.slices)[0])
    step_weights = block.slices * taps * lanes
    k.dispatch(
        "conv",
        ceil_div(tiles, chunk_tiles) * blocks * chunk_tiles,
        reads=reads,
        writes={"y": y},
        parameters={
            "chunk_tiles": Divisor(chunk_tiles),
            "blocks": Divisor(blocks),
            "row_tiles": Divisor(row_tiles),
            "rows": Divisor(rows),
            "row_steps": Divisor(kernel_columns // taps),
            "kernel_rows": Divisor(kernel_rows),
            "tiles": tiles,
            "columns": columns,
            "steps": load.steps,
            "in_slices": x.stored_shape[1],
            "height": x.shape[2],
            "width": x.shape[3],
            "plane": x.shape[2] * x.shape[3],
            "row_stride": conv.strides[0],
            "row_gap": conv.dilations[0],
            "top": conv.pads[0],
            "left": conv.pads[1],
        },
        defines={
            "PIXELS": block.pixels,
            "SLICES": block.slices,
            "SHARED": block.shared,
            "STAGE": _STAGED_WEIGHTS // step_weights,
            **structure,
        },
        code=code,
        group_size=group,
        work=load.work,
        loop_trips=load.steps * (3 if block.shared else 1),
        stores=block.pixels,
    )
