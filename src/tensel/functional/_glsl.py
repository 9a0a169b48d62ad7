"""Layers that users write in GLSL."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensel._base.errors import InputError
from tensel._ir import custom
from tensel._ir.dtypes import FLOAT32
from tensel._ir.graph import INTERNAL_DOMAIN
from tensel._passes.inference import Fact
from tensel.functional._arguments import listed
from tensel.functional._build import as_tensor
from tensel.functional._record import Operator, Symbol
from tensel.functional._sizes import ShapeLike, Size, as_size, shape_of, size_of, vector
from tensel.functional._tensor import FunctionalTensor, TensorLike


def glsl(body: str, /, *, shape: ShapeLike, **keywords: TensorLike) -> FunctionalTensor:
    """A float32 tensor of `shape`, each element of which is what the GLSL statements of `body` return.

    In the body, `int i` is the element's row-major index, and `at[k]` its coordinates. A keyword that is a
    tensor or an array becomes a function of a flat index, or of one coordinate for each axis; both are
    clamped. `name_shape[k]` is its size. A keyword that is a number becomes a constant.
    """
    if not isinstance(body, str) or "return" not in body:
        raise InputError(f'`body` must be GLSL that returns a float, such as "return src(i);", not {body!r}.')
    for name in keywords:
        if not custom.KEYWORD.fullmatch(name):
            raise InputError(
                f"{name!r} cannot be a keyword of F.glsl. Use ASCII letters and digits, with single "
                "underscores between them, and neither `i` nor `at`."
            )
    is_number = {name: isinstance(value, numbers.Real | np.bool_) for name, value in keywords.items()}
    tensors = {name: as_tensor(value) for name, value in keywords.items() if not is_number[name]}
    if len(tensors) > custom.MOST_TENSORS:
        raise InputError(
            f"F.glsl takes at most {custom.MOST_TENSORS} tensors, not {len(tensors)}. Join some with F.cat."
        )
    constants = [_constant(name, value) for name, value in keywords.items() if is_number[name]]
    sizes = [_size(shape, axis, tensors) for axis in range(len(listed(shape)))]
    attributes = {"body": body, "names": list(tensors), "constants": constants}
    operator = Operator(
        custom.OP_TYPE,
        tuple(tensor._symbol for tensor in (vector(sizes), *tensors.values())),
        {key: value for key, value in attributes.items() if value},
        domain=INTERNAL_DOMAIN,
    )
    return FunctionalTensor(Symbol(operator, Fact(FLOAT32, shape_of(sizes))))


def _constant(name: str, number: Any) -> str:
    if isinstance(number, bool | np.bool_):
        return f"bool {name} = {str(number).lower()}"
    if isinstance(number, numbers.Integral):
        if not abs(int(number)) < 2**31:
            raise InputError(f"{name}={number} does not fit GLSL's 32-bit int. Give it as a float.")
        return f"int {name} = {number}"
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return f"float {name} = " + (
        str(single) if np.isfinite(single) else f"uintBitsToFloat({single.view(np.uint32)}u)"
    )


def _size(shape: Any, axis: int, tensors: Mapping[str, FunctionalTensor]) -> Size:
    """A size without a name can come only from a keyword's `shape`, so it is that tensor's."""
    size = listed(shape)[axis]
    if size is not None:
        return as_size(size, "shape")
    owners = [x for x in tensors.values() if x.shape is shape][:1] or [
        x for x in tensors.values() if x.ndim == len(shape) and x.shape[axis] is None
    ]
    return size_of(owners[0], axis) if len(owners) == 1 else as_size(None, "shape")
