"""Turns steps into dispatches: one module for each family of primitives, found by importing them all."""

import pkgutil
from importlib import import_module

from tensel._ir.value import Step
from tensel._kernels.dispatch import KERNELS, Emitter

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def emit(emitter: Emitter, step: Step) -> None:
    emitter.begin_step(step.layer)
    KERNELS[type(step.primitive)](emitter, step.primitive, step)
