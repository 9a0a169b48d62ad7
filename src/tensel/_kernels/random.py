"""Random numbers."""

import numpy as np

from tensel._ir.random import Random
from tensel._ir.value import Step
from tensel._kernels.dispatch import Emitter, kernel


@kernel(Random)
def random(k: Emitter, primitive: Random, step: Step) -> None:
    k.dispatch(
        "random",
        step.output.size,
        writes={"y": step.output},
        parameters={"run": 0, "key": np.uint32(primitive.key)},  # the Worker fills in `run`
        defines={"NORMAL": primitive.normal},
        work=80,
    )
