"""Dense, pointwise and grouped convolution."""

from dataclasses import replace
from typing import cast

import numpy as np

from tensel._ir import expr
from tensel._ir.primitives import Conv, Copy, Map, is_pointwise
from tensel._ir.value import Step, Value, ceil_div
from tensel._ir.views import picked_channels
from tensel._kernels.blocks import Block, Load, Tiling, Variants, neighbours, slice_counts, supplies
from tensel._kernels.dispatch import Code, Emitter, Fours
from tensel._kernels.epilogues import can_flatten, epilogue, on_picture
from tensel._kernels.filters import Channels, distinct_reads, unrolled_taps
from tensel._kernels.parameters import Divisor

_PIXELS = (1, 2, 3, 4, 6, 7, 8, 12, 14, 16)
_MOST_PRODUCTS = 1600
_MOST_STAGED_SUMS = 8
_STAGED_WEIGHTS = 256


def _is_padded(conv: Conv, x: Value, w: Value, y: Value) -> bool:
    geometry = zip(
        x.shape[2:], w.shape[2:], y.shape[2:], conv.strides, conv.dilations, conv.pads, strict=True
    )
    return any(
        pad > 0 or (count - 1) * stride + (taps - 1) * gap - pad >= size
        for size, taps, count, stride, gap, pad in geometry
    )


def _prologue(feeder: Step) -> tuple[Value, Code, int, bool]:
    """What the kernel reads in place of the feeder's result, how, with how many reads, and if as one row."""
    picture = feeder.output
    if isinstance(feeder.primitive, Copy):
        picks = picked_channels(feeder.primitive.views, feeder.inputs[0], picture)
        assert picks is not None
        table = Fours(Value.of(np.pad(picks.astype(np.int32), (0, -len(picks) % 4), "edge")))
        return feeder.inputs[0], Code("#define PICKS\n", {"picks": table}), 4, True
    x = next(value for value in feeder.inputs if value.shape == picture.shape)
    extras = [value for value in dict.fromkeys(feeder.inputs) if value is not x]
    order = [expr.argument([x, *extras].index(value), value.dtype) for value in feeder.inputs]
    code = on_picture("prologue", cast(Map, feeder.primitive).expr.substitute(order), extras, picture)
    code.text += "#define PROLOGUE\n"
    reads = 1 + sum(extra.shape[2:] != (1, 1) for extra in extras)
    return x, code, reads, can_flatten(replace(feeder, extras=extras))


def dense(k: Emitter, step: Step, feeder: Step | None = None) -> Variants:
    """With a `feeder`, which is a map or picks channels, the layer is pointwise and does that work too."""
    conv, (x, w, bias), y = cast(Conv, step.primitive), step.inputs, step.output
    channels, code = Channels(w.shape[1], w.shape[0], conv.groups), epilogue(step)
    batch, slices, rows, columns = y.stored_shape
    kernel_rows, kernel_columns = w.shape[2:]
    is_flat, source, source_reads, source_work = is_pointwise(step) and can_flatten(step), x, 1, 0
    if feeder is not None:
        source, prologue, source_reads, stays_flat = _prologue(feeder)
        code, source_work, is_flat = code + prologue, int(prologue.work) + 8, is_flat and stays_flat
    if is_flat:
        rows, columns = 1, rows * columns
    spreads = k.profile.spreads_pixels and not k.target.feedback
    taps = 1 if spreads else unrolled_taps(kernel_columns)
    lanes, out_lanes = min(x.shape[1], 4), min(y.shape[1], 4)
    structure: dict[str, int | str] = {
        "TAPS": taps,
        "LANES": lanes,
        "OUT_LANES": out_lanes,
        "STRIDE": conv.strides[1],
        "GAP": conv.dilations[1],
        "POINTWISE": w.shape[2:] == (1, 1),
        "PADDED": _is_padded(conv, x, w, y),
        "GROUPED": conv.groups > 1,
        "SPREAD": spreads,
    }

    def row_tiles(pixels: int) -> int:
        return columns - (pixels - 1) * (columns // pixels) if spreads else ceil_div(columns, pixels)

    loads = {}
    widths = neighbours(columns) if k.target.feedback else [p for p in _PIXELS if p <= columns]
    for members in slice_counts(k, slices):
        steps = channels.span(members) * kernel_rows * kernel_columns // taps
        weights, blocks = members * taps * lanes, ceil_div(slices, members)
        for pixels in widths:
            tiles, products = batch * rows * row_tiles(pixels), pixels * (out_lanes * weights + source_work)
            if products > _MOST_PRODUCTS or pixels * members > k.profile.most_sums:
                break
            reads = source_reads * distinct_reads(pixels, conv.strides[1], taps, conv.dilations[1])
            for supply in supplies(k, tiles, can_stage=pixels * members <= _MOST_STAGED_SUMS):
                threads = Tiling.of(k, supply, batch, tiles, blocks).threads
                loads[Block(1, pixels, members, supply)] = Load(
                    threads, steps, reads, weights, products, reads
                )

    def dispatch(block: Block, group: int, work: int) -> None:
        across, steps = row_tiles(block.pixels), loads[block].steps
        tiling = Tiling.of(k, block.supply, batch, batch * rows * across, ceil_div(slices, block.slices))
        reads = {"x": source, **channels.operands(k, w, bias, block.slices, taps, lanes)}
        if conv.groups > 1:
            reads["origins"] = Value.of(channels.windows(block.slices)[0])
        k.dispatch(
            "conv",
            tiling.threads,
            reads=reads,
            parameters={
                **tiling.parameters,
                "row_tiles": Divisor(across),
                "rows": Divisor(rows),
                "row_steps": Divisor(kernel_columns // taps),
                "kernel_rows": Divisor(kernel_rows),
                "columns": columns,
                "spacing": columns // block.pixels,
                "steps": steps,
                "in_slices": source.stored_shape[1],
                "height": x.shape[2],
                "width": x.shape[3],
                "plane": x.shape[2] * x.shape[3],
                "row_stride": conv.strides[0],
                "row_gap": conv.dilations[0],
                "top": conv.pads[0],
                "left": conv.pads[1],
            },
            defines={**block.defines, "STAGE": _STAGED_WEIGHTS // loads[block].weights, **structure},
            code=code,
            group_size=group,
            work=work,
            loop_trips=steps * (3 if block.supply == "shared" else 1),
            stores=block.pixels,
        )

    key = f"conv {x.shape} {w.shape} {y.shape} {conv.strides} {conv.dilations}" + " fed" * bool(feeder)
    is_possible = feeder is None or k.can_bind(3, code)
    return Variants(
        key, ("conv", *structure.values(), code.text), loads if is_possible else {}, code, dispatch
    )
