"""Matrix products."""

from dataclasses import dataclass

from tensel._ir.primitives import MatMul
from tensel._ir.value import Step, ceil_div
from tensel._kernels.blocks import Load, choose_block, group_size
from tensel._kernels.dispatch import Emitter, Fours, kernel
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
    k.dispatch(
        "matmul",
        load.threads,
        reads={"a": Fours(a), "b": Fours(b)},
        writes={"y": Fours(y)},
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
    )
