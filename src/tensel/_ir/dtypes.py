"""Element types, and how each is held in 32 bits on the GPU."""

import numpy as np

BOOL = np.dtype(np.bool_)
FLOAT16 = np.dtype(np.float16)
FLOAT32 = np.dtype(np.float32)
INT32 = np.dtype(np.int32)
INT64 = np.dtype(np.int64)
UINT32 = np.dtype(np.uint32)

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SUPPORTED = frozenset(np.dtype(name) for name in ("bool", "float16", "float32", "float64", *_INTEGERS))


def storage_dtype(dtype: np.dtype) -> np.dtype:
    """float32, int32 or uint32. A bool is an int32 that is 0 or 1."""
    return {"f": FLOAT32, "u": UINT32}.get(dtype.kind, INT32)


def glsl_type(dtype: np.dtype) -> str:
    return {"f": "float", "u": "uint"}.get(dtype.kind, "int")


def to_storage(array: np.ndarray) -> np.ndarray:
    """A C-contiguous 32-bit array. 64-bit integers saturate, so that "to the end" survives."""
    stored = storage_dtype(array.dtype)
    if array.dtype.kind in "iu" and array.dtype.itemsize > 4:
        limits = np.iinfo(stored)
        array = np.clip(array, limits.min, limits.max)
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype=stored, order="C")
