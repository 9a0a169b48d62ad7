"""Matrix products."""

from dataclasses import dataclass

from tensel._ir.primitives import MatMul, View
from tensel._ir.value import Step, ceil_div, strides_of
from tensel._kernels.blocks import Load, choose_block, group_size
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.movement import rearrange
from tensel._kernels.operands import MOST_CAPTURED_FOURS
from tensel._kernels.parameters import Divisor

_BLOCKS = [(1, 1), (2, 1), (4, 1), (4, 2), (8, 2), (8, 3)]
_SIDE = 8  # a group that shares tiles is this many threads each way


@dataclass(frozen=True)
class _Block:
    rows: int
    fours: int
    shared: bool

    def __str__(self) -> str:
        return f"{self.rows} rows x {4 * self.fours} columns" + ", shared" * self.shared


@kernel(MatMul)
def matmul(k: Emitter, primitive: MatMul, step: Step) -> None:
    (a, b), y = step.inputs, step.output
    count, rows, columns = y.shape
    depth, fours = a.shape[2] // 4, columns // 4

    def tiles(block: _Block) -> tuple[int, int]:
        side = _SIDE if block.shared else 1
        return ceil_div(rows, side * block.rows), ceil_div(fours, side * block.fours)

    loads = []
    for height, width in _BLOCKS:
        if k.target.feedback and height * width > MOST_CAPTURED_FOURS:
            continue
        can_share = rows >= _SIDE * height and fours >= _SIDE * width and height * width <= 8
        for shared in {False, can_share} if height <= rows and width <= fours else ():
            block = _Block(height, width, shared)
            down, across = tiles(block)
            threads = count * down * across * (_SIDE * _SIDE if shared else 1)
            loads.append(
                (block, Load(threads, depth, height + 4 * width, 16 * height * width, height * width))
            )
    block, load = choose_block(k, f"matmul {a.shape} {b.shape}", ("matmul", y.dtype.kind), loads)
    down, across = tiles(block)
    # Feedback stores a thread's block in one piece, so the blocks are put in their places afterwards.
    is_tiled = k.target.feedback and (block.rows > 1 or fours % block.fours > 0)
    result = k.scratch((count, down, across, block.rows, 4 * block.fours), y.dtype) if is_tiled else y
    k.dispatch(
        "matmul",
        load.threads,
        reads={"a": Fours(a), "b": Fours(b)},
        writes={"y": Fours(result)},
        parameters={
            "across": Divisor(across),
            "down": Divisor(down),
            "rows": rows,
            "fours": fours,
            "depth": depth,
            "a_batch": rows * depth if a.shape[0] > 1 else 0,
            "b_batch": depth * columns if b.shape[0] > 1 else 0,
        },
        defines={"ROWS": block.rows, "FOURS": block.fours, "SHARED": block.shared, "SIDE": _SIDE},
        group_size=_SIDE * _SIDE if block.shared else group_size(k, load),
        work=load.work,
        stores=load.stores,
    )
    if is_tiled:
        order, steps = (0, 1, 3, 2, 4), strides_of(result.shape)
        whole = View(tuple(result.shape[axis] for axis in order), tuple(steps[axis] for axis in order))
        line = across * 4 * block.fours
        rearrange(k, result, y, whole, View(y.shape, (down * block.rows * line, line, 1)))
