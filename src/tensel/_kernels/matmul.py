"""Matrix products."""

from tensel._ir.primitives import MatMul
from tensel._ir.value import Step, ceil_div
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.parameters import Divisor


@kernel(MatMul)
def matmul(k: Emitter, primitive: MatMul, step: Step) -> None:
    (a, b), y = step.inputs, step.output
    count, rows, columns = y.shape
    depth = a.shape[2] // 4
    block_rows = 1 if rows < 4 else 4
    block_fours = 1 if columns < 64 else 2
    across, down = ceil_div(columns // 4, block_fours), ceil_div(rows, block_rows)
    k.dispatch(
        "matmul",
        count * down * across,
        reads={"a": Fours(a), "b": Fours(b)},
        writes={"y": Fours(y)},
        parameters={
            "across": Divisor(across),
            "down": Divisor(down),
            "rows": rows,
            "fours": columns // 4,
            "depth": depth,
            "a_batch": rows * depth if a.shape[0] > 1 else 0,
            "b_batch": depth * columns if b.shape[0] > 1 else 0,
        },
        defines={"ROWS": block_rows, "FOURS": block_fours},
        group_size=16 if k.target.software else 64,
        work=depth * 16 * (block_rows * block_fours + block_rows + 4 * block_fours),
    )
