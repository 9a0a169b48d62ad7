"""Turns steps into dispatches: one module for each family of primitives. Importing one registers it."""

from tensel._kernels import (  # noqa: F401
    arg_reduce,
    conv,
    custom,
    fourier,
    indexing,
    map,
    matmul,
    movement,
    normalise,
    random,
    reduce,
    sampling,
    sorting,
    spatial,
    suppression,
)
from tensel._kernels.dispatch import Emitter

__all__ = ["Emitter"]
