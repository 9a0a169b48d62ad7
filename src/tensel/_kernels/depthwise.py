"""Depthwise convolution: one filter for each channel."""

from dataclasses import dataclass

from tensel._ir.primitives import Conv
from tensel._ir.value import Step, ceil_div
from tensel._kernels.blocks import Load, choose_block, group_size, neighbours
from tensel._kernels.dispatch import Emitter
from tensel._kernels.expressions import epilogue
from tensel._kernels.parameters import Divisor
from tensel._kernels.weights import arranged, in_fours

_BLOCKS = [(1, 1), (1, 2), (2, 2), (1, 4), (2, 3), (3, 3), (2, 4), (4, 4)]
_MOST_PRODUCTS = 640


@dataclass(frozen=True)
class _Block:
    rows: int
    pixels: int
    shared = False

    def __str__(self) -> str:
        return f"{self.rows}x{self.pixels} pixels"


def unrolled_taps(count: int) -> int:
    """How many of a kernel row's taps one step of a loop takes."""
    return max(taps for taps in range(1, 8) if count % taps == 0)


def distinct_reads(outputs: int, stride: int, taps: int, gap: int) -> int:
    return len({output * stride + tap * gap for output in range(outputs) for tap in range(taps)})


def depthwise(k: Emitter, conv: Conv, step: Step) -> None:
    (x, w, bias), y = step.inputs, step.output
    batch, slices, height, width = y.stored_shape
    kernel_rows, kernel_columns = w.shape[2:]
    taps = unrolled_taps(kernel_columns)
    tap_rows = kernel_rows if taps == kernel_columns and kernel_rows * taps <= 9 else 1
    steps = kernel_rows * kernel_columns // (tap_rows * taps)
    structure: dict[str, int | str] = {
        "TAP_ROWS": tap_rows,
        "TAPS": taps,
        "LOOPS": steps > 1,
        "STEPS": "p_steps" if steps > 1 else 1,
        "ROW_STRIDE": conv.strides[0],
        "STRIDE": conv.strides[1],
        "ROW_GAP": conv.dilations[0],
        "GAP": conv.dilations[1],
    }
    loads = []
    for rows, pixels in [(1, count) for count in neighbours(width)] if k.target.feedback else _BLOCKS:
        products = 4 * rows * pixels * tap_rows * taps
        if rows <= height and pixels <= width and products <= _MOST_PRODUCTS:
            down = distinct_reads(rows, conv.strides[0], tap_rows, conv.dilations[0])
            across = distinct_reads(pixels, conv.strides[1], taps, conv.dilations[1])
            threads = batch * slices * ceil_div(height, rows) * ceil_div(width, pixels)
            reads = down * across + tap_rows * taps
            loads.append((_Block(rows, pixels), Load(threads, steps, reads, products, rows * pixels)))
    code = epilogue(step)
    key = f"depthwise {x.shape} {w.shape} {y.shape} {conv.strides} {conv.dilations}"
    block, load = choose_block(k, key, ("depthwise", *structure.values(), code.text), loads)
    k.dispatch(
        "depthwise",
        load.threads,
        reads={
            "x": x,
            "w": arranged(k, w, lambda array: in_fours(array).transpose(0, 2, 3, 4, 1), may_halve=True),
            "bias": arranged(k, bias, in_fours),
        },
        writes={"y": y},
        parameters={
            "row_tiles": Divisor(ceil_div(width, block.pixels)),
            "column_tiles": Divisor(ceil_div(height, block.rows)),
            "slices": Divisor(slices),
            "row_steps": Divisor(kernel_columns // taps),
            "steps": steps,
            "height": x.shape[2],
            "width": x.shape[3],
            "top": conv.pads[0],
            "left": conv.pads[1],
        },
        defines={"ROWS": block.rows, "PIXELS": block.pixels, **structure},
        code=code,
        group_size=group_size(k, load),
        work=load.work,
        loop_trips=steps,
        stores=block.pixels,
    )
