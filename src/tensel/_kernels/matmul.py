"""Matrix products."""

import math
from typing import NamedTuple

import numpy as np

from tensel._ir import dtypes
from tensel._ir.primitives import MatMul
from tensel._ir.value import Step, Value, ceil_div, strides_of
from tensel._ir.views import View, view_of
from tensel._kernels.blocks import BROADCAST_LANES, Block, Load, Supply, Variants, slice_counts
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.epilogues import row_epilogue
from tensel._kernels.movement import rearrange
from tensel._kernels.operands import MOST_CAPTURED_FOURS
from tensel._kernels.parameters import Divisor, Parameter
from tensel._kernels.weights import arranged

_ROWS = (1, 2, 3, 4, 6, 8)
_SIDE = 8  # a group that shares tiles is this many threads each way
_MOST_STAGED_SUMS = 8
_MOST_STAGED_FOURS = 2048  # the 32 KiB of shared memory that OpenGL guarantees


class _Matrices(NamedTuple):
    """An operand as the kernel walks it. `view` is (outer, inner, rows, columns), in its own elements."""

    access: Value | Fours
    view: View

    @classmethod
    def of(cls, value: Value, view: View, axis: int) -> "_Matrices":
        """Four at a time along `axis`, where it lies so."""
        ones = 4 - len(view.shape)
        view = View((1,) * ones + view.shape, (0,) * ones + view.strides, view.offset)
        fours = view.in_fours(value, axis)
        return cls(value, view) if fours is None else cls(Fours(value), fours)

    @property
    def has_fours(self) -> bool:
        return isinstance(self.access, Fours)

    def parameters(self, name: str) -> dict[str, Parameter]:
        view = self.view
        strides = (stride if size > 1 else 0 for size, stride in zip(view.shape, view.strides, strict=True))
        names = (f"{name}_{axis}" for axis in ("outer", "inner", "row", "column"))
        found: dict[str, Parameter] = dict(zip(names, strides, strict=True))
        return found | {f"{name}_count": Divisor(view.shape[1]), f"{name}_offset": view.offset}


def _right(k: Emitter, step: Step) -> tuple[_Matrices, bool]:
    """And whether its fours run down its columns."""
    b, view = step.inputs[1], view_of(step, 1)
    count, depth, columns = b.shape if b.const is not None else (0, 0, 0)
    if columns % 4:
        padded = arranged(k, b, lambda array: np.pad(array, [(0, 0), (0, 0), (0, -columns % 4)]))
        return _Matrices(padded, View.whole((1, count, depth, ceil_div(columns, 4)))), False
    across, down = _Matrices.of(b, view, 3), _Matrices.of(b, view, 2)
    return (down, True) if down.has_fours and not across.has_fours else (across, False)


@kernel(MatMul)
def matmul(k: Emitter, primitive: MatMul, step: Step) -> None:
    y, (*_, rows, depth), columns = step.output, view_of(step, 0).shape, view_of(step, 1).shape[-1]
    count, steps, fours = y.size // (rows * columns), ceil_div(depth, 4), ceil_div(columns, 4)
    left = _Matrices.of(step.inputs[0], view_of(step, 0), 3)
    right, runs_down = _right(k, step)
    result = _Matrices.of(*(step.placement or (y, View.whole((count, rows, columns)))), 3)
    code, scalar = row_epilogue(step), dtypes.glsl_type(y.dtype)
    structure: dict[str, int | str] = {
        "A_FOURS": left.has_fours,
        "B_FOURS": right.has_fours,
        "B_DOWN": runs_down,
        "Y_FOURS": result.has_fours or k.target.feedback,
        "SCALAR": scalar,
        "FOUR": {"float": "vec4", "int": "ivec4", "uint": "uvec4"}[scalar],
        "MULTIPLY_ADD(a, b, c)": "fma(a, b, c)" if scalar == "float" else "((a) * (b) + (c))",
    }

    def tiles(block: Block) -> tuple[int, int, int]:
        """Those in a chunk, the chunks down, and the tiles across."""
        side = _SIDE if block.supply == "shared" else 1
        chunk = BROADCAST_LANES if block.supply == "broadcast" else 1
        return chunk, ceil_div(rows, side * chunk * block.pixels), ceil_div(fours, side * block.slices)

    loads = {}
    most_sums = MOST_CAPTURED_FOURS if k.target.feedback else k.profile.most_sums
    for height in (height for height in _ROWS if height <= rows):
        for width in range(1, min(fours, 4) + 1) if k.target.feedback else slice_counts(k, fours):
            kinds: dict[Supply, bool] = {
                "own": True,
                "broadcast": k.profile.broadcasts_weights and scalar == "float" and rows > height,
                "shared": not k.target.feedback
                and rows >= _SIDE * height
                and fours >= _SIDE * width
                and height * width <= _MOST_STAGED_SUMS
                and _SIDE * _SIDE * (height + 4 * width) <= _MOST_STAGED_FOURS,
            }
            for supply in (kind for kind, fits in kinds.items() if fits and height * width <= most_sums):
                block = Block(1, height, width, supply)
                threads = count * math.prod(tiles(block)) * (_SIDE * _SIDE if supply == "shared" else 1)
                reads, weights = (
                    height * (1 if left.has_fours else 4),
                    4 * width * (1 if right.has_fours else 4),
                )
                loads[block] = Load(threads, steps, reads, weights, 16 * height * width, height)

    def dispatch(block: Block, group: int, work: int) -> None:
        chunk, down, across = tiles(block)
        # Feedback stores a thread's block in one piece, so the blocks are put in their places afterwards.
        is_tiled = k.target.feedback and (block.pixels > 1 or columns % (4 * block.slices) > 0)
        blocks = k.scratch((count, down, across, block.pixels, 4 * block.slices), y.dtype)
        k.dispatch(
            "matmul",
            loads[block].threads,
            reads={"a": left.access, "b": right.access},
            writes={"y": Fours(blocks) if is_tiled else result.access},
            parameters={
                "chunk": Divisor(chunk),
                "across": Divisor(across),
                "down": Divisor(down),
                "rows": rows,
                "columns": columns,
                "fours": fours,
                "depth": depth,
                "steps": steps,
                **left.parameters("a"),
                **right.parameters("b"),
                **result.parameters("y"),
            },
            defines={
                **block.defines,
                "ROWS": block.pixels,
                "FOURS": block.slices,
                "SIDE": _SIDE,
                **structure,
            },
            code=code,
            group_size=group,
            work=work,
            stores=block.sums,
        )
        if is_tiled:
            order, strides = (0, 1, 3, 2, 4), strides_of(blocks.shape)
            whole = View(tuple(blocks.shape[axis] for axis in order), tuple(strides[axis] for axis in order))
            line = across * 4 * block.slices
            rearrange(
                k, blocks, y, whole, View((count, rows, columns), (down * block.pixels * line, line, 1))
            )

    key = f"matmul {count} {rows} {depth} {columns} {int(left.has_fours)}{int(right.has_fours)}"
    Variants(key, ("matmul", *structure.values(), code.text), loads, code, dispatch).emit(k)
