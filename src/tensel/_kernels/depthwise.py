"""Depthwise convolution, with one filter for each channel: alone, or inside the pointwise one after it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from tensel._ir.primitives import Conv
from tensel._ir.value import Step, Value, ceil_div
from tensel._kernels.blocks import Block, Load, Tiling, Variants, neighbours, slice_counts, supplies
from tensel._kernels.dispatch import Code, Emitter, Fours
from tensel._kernels.epilogues import epilogue, on_picture
from tensel._kernels.filters import Channels, distinct_reads, unrolled_taps
from tensel._kernels.parameters import Divisor
from tensel._kernels.weights import arranged, in_fours

_NEIGHBOURS = [(1, 1), (1, 2), (1, 3), (2, 2), (1, 4), (2, 3), (3, 3), (2, 4), (4, 4)]
_COLUMNS = [
    (1, 1),
    (2, 1),
    (3, 1),
    (4, 1),
    (1, 2),
    (2, 2),
]  # so neighbouring threads read neighbouring memory
_MOST_PRODUCTS = 640
_MOST_FUSED_PRODUCTS = 1100


class _Window:
    """A depthwise step as include/window.glsl runs it."""

    def __init__(self, k: Emitter, step: Step) -> None:
        self._k, self._step, self._conv = k, step, cast(Conv, step.primitive)
        conv, (kernel_rows, kernel_columns) = self._conv, step.inputs[1].shape[2:]
        self._taps = taps = unrolled_taps(kernel_columns)
        is_whole = taps == kernel_columns and kernel_rows * taps <= k.profile.most_window_taps
        self._tap_rows = kernel_rows if is_whole else 1
        self.steps = kernel_rows * kernel_columns // (self._tap_rows * taps)
        self.weights = self._tap_rows * taps
        self.key = f"{step.inputs[0].shape} {step.inputs[1].shape} {conv.strides} {conv.dilations}"
        self.structure: dict[str, int | str] = {
            "TAP_ROWS": self._tap_rows,
            "TAPS": taps,
            "LOOPS": self.steps > 1,
            "STEPS": "p_steps" if self.steps > 1 else 1,
            "ROW_STRIDE": conv.strides[0],
            "STRIDE": conv.strides[1],
            "ROW_GAP": conv.dilations[0],
            "GAP": conv.dilations[1],
        }

    def tiles(self) -> Iterator[tuple[int, int, int, int]]:
        """The rows and pixels of each tile that fits, how many of it there are, and its reads in a step."""
        k, conv, (batch, _, height, width) = self._k, self._conv, self._step.output.shape
        shapes = _COLUMNS if k.profile.spreads_pixels else _NEIGHBOURS
        for rows, pixels in [(1, count) for count in neighbours(width)] if k.target.feedback else shapes:
            if rows <= height and pixels <= width and 4 * rows * pixels * self.weights <= _MOST_PRODUCTS:
                down = distinct_reads(rows, conv.strides[0], self._tap_rows, conv.dilations[0])
                across = distinct_reads(pixels, conv.strides[1], self._taps, conv.dilations[1])
                yield rows, pixels, batch * ceil_div(height, rows) * ceil_div(width, pixels), down * across

    def dispatch(
        self,
        shader: str,
        block: Block,
        blocks: int,
        code: Code,
        group: int,
        work: int,
        reads: dict[str, Value | Fours] | None = None,
        **defines: int,
    ) -> None:
        k, conv, (x, w, bias) = self._k, self._conv, self._step.inputs
        batch, slices, height, width = self._step.output.stored_shape
        across, down = ceil_div(width, block.pixels), ceil_div(height, block.rows)
        tiling = Tiling.of(k, block.supply, batch, batch * down * across, blocks)
        k.dispatch(
            shader,
            tiling.threads,
            reads={
                "x": x,
                "window": arranged(
                    k, w, lambda array: in_fours(array).transpose(0, 2, 3, 4, 1), may_halve=True
                ),
                "window_bias": arranged(k, bias, in_fours),
                **(reads or {}),
            },
            parameters={
                **tiling.parameters,
                "row_tiles": Divisor(across),
                "column_tiles": Divisor(down),
                "slices": Divisor(slices),
                "row_steps": Divisor(w.shape[3] // self._taps),
                "steps": self.steps,
                "height": x.shape[2],
                "width": x.shape[3],
                "top": conv.pads[0],
                "left": conv.pads[1],
            },
            defines={**block.defines, **self.structure, **defines},
            code=code,
            group_size=group,
            work=work,
            loop_trips=(self.steps + 2) * (slices if reads else 1),
            stores=block.pixels,
        )


def depthwise(k: Emitter, step: Step) -> Variants:
    window, code, (batch, slices, _, _) = _Window(k, step), epilogue(step), step.output.stored_shape
    loads = {
        Block(rows, pixels, 1, supply): Load(
            Tiling.of(k, supply, batch, tiles, slices).threads,
            window.steps,
            reads,
            window.weights,
            4 * rows * pixels * window.weights,
            held=reads,
        )
        for rows, pixels, tiles, reads in window.tiles()
        for supply in supplies(k, tiles)
    }
    return Variants(
        f"depthwise {window.key} {step.output.shape}",
        ("depthwise", *window.structure.values(), code.text),
        loads,
        code,
        lambda block, group, work: window.dispatch("depthwise", block, slices, code, group, work),
    )


def separable(k: Emitter, first: Step, step: Step) -> Variants:
    """`step` is pointwise, and the only reader of `first`. Each block of its slices makes `first` anew."""
    window, (middle, w, bias), y = _Window(k, first), step.inputs, step.output
    code = epilogue(step) + on_picture("inner", first.epilogue, first.extras, middle)
    channels, (batch, slices, _, _), steps = (
        Channels(w.shape[1], w.shape[0], 1),
        y.stored_shape,
        middle.stored_shape[1],
    )
    lanes = {"LANES": min(middle.shape[1], 4), "OUT_LANES": min(y.shape[1], 4)}
    loads = {}
    for rows, pixels, tiles, reads in window.tiles():
        points = rows * pixels
        for members in slice_counts(k, slices):
            weights = window.steps * window.weights + 1 + members * lanes["LANES"]
            products = 4 * points * weights + points * (4 + 4 * len(first.extras))
            text = products - 4 * points * (window.steps - 1) * window.weights
            if text > _MOST_FUSED_PRODUCTS or points * members > k.profile.most_sums:
                continue
            for supply in supplies(k, tiles):
                threads = Tiling.of(k, supply, batch, tiles, ceil_div(slices, members)).threads
                load = Load(threads, steps, window.steps * reads, weights, products, held=points + reads)
                loads[Block(rows, pixels, members, supply)] = load

    def dispatch(block: Block, group: int, work: int) -> None:
        reads = channels.operands(k, w, bias, block.slices, taps=1, lanes=lanes["LANES"])
        window.dispatch("separable", block, ceil_div(slices, block.slices), code, group, work, reads, **lanes)

    is_possible = k.can_bind(5, code) and k.can_loop((window.steps + 2) * steps)
    program = "separable", *window.structure.values(), *lanes.values(), code.text
    return Variants(
        f"separable {window.key} {y.shape}", program, loads if is_possible else {}, code, dispatch
    )
