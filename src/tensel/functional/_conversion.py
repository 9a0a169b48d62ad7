"""Changes of type. These names hide Python's own, so they have a module to themselves."""

import numpy.typing as npt

from tensel._ir.dtypes import FLOAT32, INT32
from tensel.functional._arguments import dtype_of
from tensel.functional._build import as_type
from tensel.functional._tensor import FunctionalTensor, TensorLike


def type(input: TensorLike, dtype: npt.DTypeLike) -> FunctionalTensor:
    """The values as `dtype`. Floats become integers by rounding towards zero."""
    return as_type(input, dtype_of(dtype))


def float(input: TensorLike) -> FunctionalTensor:
    """The values as float32."""
    return as_type(input, FLOAT32)


def int(input: TensorLike) -> FunctionalTensor:
    """The values as int32, rounded towards zero."""
    return as_type(input, INT32)
