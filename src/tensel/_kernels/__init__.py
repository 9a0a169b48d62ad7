"""Turns steps into dispatches: one module for each family of primitives. Importing one registers it."""

from tensel._ir.value import Step
from tensel._kernels import (  # noqa: F401
    arg_reduce,
    conv,
    custom,
    fourier,
    indexing,
    map,
    matmul,
    movement,
    random,
    reduce,
    sampling,
    sorting,
    spatial,
    suppression,
)
from tensel._kernels.dispatch import KERNELS, Emitter


def emit(emitter: Emitter, step: Step) -> None:
    emitter.begin_step(step.layer)
    KERNELS[type(step.primitive)](emitter, step.primitive, step)
