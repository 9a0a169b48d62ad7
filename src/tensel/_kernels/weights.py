"""Puts weights in the order that a kernel reads them."""

from collections.abc import Callable

import numpy as np

from tensel._ir import dtypes
from tensel._ir.value import Value
from tensel._kernels.dispatch import Emitter, Fours


def arranged(
    k: Emitter, value: Value, arrange: Callable[[np.ndarray], np.ndarray], may_halve: bool = False
) -> Value | Fours:
    """`arrange` only moves and repeats elements and adds zeros; its result is read as vec4s."""
    if value.const is None:
        order = arrange(np.arange(1, value.size + 1, dtype=np.int32).reshape(value.shape))
        result = k.scratch((order.size,))
        k.dispatch("arrange", order.size, reads={"x": value, "order": Value.of(order)}, writes={"y": result})
        return Fours(result)
    array = arrange(dtypes.to_storage(value.const))
    # Each trip of an unrolled loop arranges the same weights again: keep one copy.
    earlier = k.arrangements.get(value)
    if earlier is not None and np.array_equal(earlier, array):
        array = earlier
    k.arrangements[value] = array = np.ascontiguousarray(array)
    if may_halve and k.target.half:
        lanes = array.reshape(-1, 4).T[None, :, None]
        return Value(lanes.shape, lanes.dtype, lanes, packed=True)
    return Fours(Value.of(array))


def in_fours(array: np.ndarray) -> np.ndarray:
    """Axis 0, filled up with zeros, as (slices, 4, ...)."""
    if len(array) % 4:
        array = np.concatenate([array, np.zeros((-len(array) % 4, *array.shape[1:]), array.dtype)])
    return array.reshape(-1, 4, *array.shape[1:])
