"""Elementwise mathematics. Where the result is not a whole number, integers become float32."""

import math

import numpy as np

from tensel._base.errors import InputError
from tensel._ir.dtypes import BOOL, INT64
from tensel.functional._arguments import choice, integer, number
from tensel.functional._build import as_float, as_tensor, as_type, elementwise, known_values, promoted
from tensel.functional._logic import isinf, isnan, where
from tensel.functional._tensor import FunctionalTensor, TensorLike

# Below this, exp(x) - 1 and log(1 + x) lose digits, and seven terms of their series lose none.
_SERIES_LIMIT = 0.125


def _scaled(value: TensorLike, alpha: float) -> TensorLike:
    if alpha == 1:
        return value
    return mul(value, alpha)


def _series(x: FunctionalTensor, coefficients: list[float]) -> FunctionalTensor:
    """c[0] x + c[1] x^2 + ..."""
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = (total + coefficient) * x
    return total


def _whole(op_type: str, input: TensorLike) -> FunctionalTensor:
    x = as_tensor(input)
    return elementwise(op_type, x) if x.dtype.kind == "f" else x


def _division_operands(input: TensorLike, other: TensorLike) -> list[FunctionalTensor]:
    x, y = promoted(input, other)
    divisors = known_values(y)
    if y.dtype.kind != "f" and divisors is not None and not divisors.all():
        raise InputError("This divides integers by zero. Use another divisor, or floats.")
    return [x, y]


def add(input: TensorLike, other: TensorLike, *, alpha: float = 1) -> FunctionalTensor:
    """`input + alpha * other`."""
    return elementwise("Add", input, _scaled(other, alpha))


def sub(input: TensorLike, other: TensorLike, *, alpha: float = 1) -> FunctionalTensor:
    """`input - alpha * other`."""
    return elementwise("Sub", input, _scaled(other, alpha))


def mul(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """`input * other`."""
    return elementwise("Mul", input, other)


def div(input: TensorLike, other: TensorLike, *, rounding_mode: str | None = None) -> FunctionalTensor:
    """`input / other`: a float, unless `rounding_mode` is "trunc" or "floor"."""
    choice(rounding_mode, dict.fromkeys([None, "trunc", "floor"]), "rounding_mode")
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode == "trunc":
        return trunc(elementwise("Div", *_division_operands(input, other)))
    return elementwise("Div", *promoted(input, other, floating=True))


def floor_divide(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """`input // other`: the quotient rounded down."""
    x, y = _division_operands(input, other)
    if x.dtype.kind != "f":
        quotient = elementwise("Div", x, y)
        return quotient - as_type(remainder(x, y) != x - quotient * y, x.dtype)
    # floor(x / y) is one too high where the quotient rounds up to a whole number, as in 1 // 0.1.
    return where(y == 0, x / y, round((x - remainder(x, y)) / y))


def fmod(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """The remainder with the sign of `input`, as in C."""
    return elementwise("Mod", *_division_operands(input, other), fmod=1)


def remainder(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """`input % other`: the remainder with the sign of `other`, as in Python."""
    x, y = _division_operands(input, other)
    if x.dtype.kind != "f":
        return elementwise("Mod", x, y)
    rest = fmod(x, y)
    return where((rest != 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


def pow(input: TensorLike, exponent: TensorLike) -> FunctionalTensor:
    """`input ** exponent`."""
    x, y = promoted(input, exponent)
    exponents = known_values(y)
    if x.dtype.kind != "f" and exponents is not None and (exponents < 0).any():
        raise InputError("Integers have no negative integer powers. Use F.float_power.")
    if x.dtype.kind == "u":  # ONNX's Pow has no unsigned form
        return as_type(elementwise("Pow", as_type(x, INT64), as_type(y, INT64)), x.dtype)
    return elementwise("Pow", x, y)


def float_power(input: TensorLike, exponent: TensorLike) -> FunctionalTensor:
    """`input ** exponent` in floats: float32 for integers, where PyTorch gives float64."""
    return elementwise("Pow", *promoted(input, exponent, floating=True))


def square(input: TensorLike) -> FunctionalTensor:
    """`input * input`."""
    return mul(input, input)


def positive(input: TensorLike) -> FunctionalTensor:
    """`+input`: the same values."""
    return as_tensor(input)


def neg(input: TensorLike) -> FunctionalTensor:
    """`-input`."""
    x = as_tensor(input)
    if x.dtype == BOOL:
        raise InputError("Bools have no negative. Use ~ or F.logical_not.")
    return 0 - x if x.dtype.kind == "u" else elementwise("Neg", x)


def abs(input: TensorLike) -> FunctionalTensor:
    """The absolute value."""
    return elementwise("Abs", input)


def sign(input: TensorLike) -> FunctionalTensor:
    """-1, 0 or 1."""
    return elementwise("Sign", input)


def ceil(input: TensorLike) -> FunctionalTensor:
    """Rounds up."""
    return _whole("Ceil", input)


def floor(input: TensorLike) -> FunctionalTensor:
    """Rounds down."""
    return _whole("Floor", input)


def round(input: TensorLike, decimals: int = 0) -> FunctionalTensor:
    """Rounds to `decimals` places, and halves to even."""
    x, decimals = as_tensor(input), integer(decimals, "decimals")
    if decimals < 0:
        return as_type(_whole("Round", x / 10.0**-decimals) * 10.0**-decimals, x.dtype)
    if decimals > 0 and x.dtype.kind == "f":
        return _whole("Round", x * 10.0**decimals) / 10.0**decimals
    return _whole("Round", x)


def trunc(input: TensorLike) -> FunctionalTensor:
    """Rounds towards zero."""
    x = as_tensor(input)
    return where(x < 0, ceil(x), floor(x)) if x.dtype.kind == "f" else x


def frac(input: TensorLike) -> FunctionalTensor:
    """The fractional part, with the sign of `input`."""
    return sub(input, trunc(input))


def clamp(
    input: TensorLike, min: TensorLike | None = None, max: TensorLike | None = None
) -> FunctionalTensor:
    """Limits the values to the range from `min` to `max`; either may be a tensor, or left out."""
    if min is None and max is None:
        raise InputError("F.clamp needs `min`, `max` or both.")
    x, *limits = promoted(input, *(limit for limit in (min, max) if limit is not None))
    values = [known_values(limit) for limit in limits]
    scalars = [value for value in values if value is not None and value.shape == ()]
    if len(scalars) == 2 and scalars[0] <= scalars[1]:
        return elementwise("Clip", x, *limits)
    if min is not None:
        x = elementwise("Max", x, limits[0])
    return x if max is None else elementwise("Min", x, limits[-1])


def nan_to_num(
    input: TensorLike, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> FunctionalTensor:
    """Replaces NaN and the infinities, those by default with the largest and the least finite value."""
    x = as_tensor(input)
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(np.float16 if x.dtype == np.float16 else np.float32).max)
    high = largest if posinf is None else number(posinf, "posinf")
    low = -largest if neginf is None else number(neginf, "neginf")
    finite = where(isinf(x), where(x > 0, as_type(high, x.dtype), low), x)
    return where(isnan(x), 0.0 if nan is None else number(nan, "nan"), finite)


def lerp(input: TensorLike, end: TensorLike, weight: TensorLike) -> FunctionalTensor:
    """`input + weight * (end - input)`."""
    start, end, weight = promoted(input, end, weight, floating=True)
    return start + weight * (end - start)


def rsqrt(input: TensorLike) -> FunctionalTensor:
    """One over the square root."""
    return reciprocal(sqrt(input))


def expm1(input: TensorLike) -> FunctionalTensor:
    """`exp(input) - 1`, accurate near zero too."""
    x = as_float(input)
    return where(abs(x) < _SERIES_LIMIT, _series(x, [1 / math.factorial(n) for n in range(1, 8)]), exp(x) - 1)


def log1p(input: TensorLike) -> FunctionalTensor:
    """`log(1 + input)`, accurate near zero too."""
    x = as_float(input)
    return where(abs(x) < _SERIES_LIMIT, _series(x, [-((-1) ** n) / n for n in range(1, 8)]), log(1 + x))


def log2(input: TensorLike) -> FunctionalTensor:
    """The logarithm to base 2."""
    return log(input) / math.log(2)


def log10(input: TensorLike) -> FunctionalTensor:
    """The logarithm to base 10."""
    return log(input) / math.log(10)


def logaddexp(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    x, y = promoted(input, other, floating=True)
    gap = where(x == y, 0, abs(x - y))  # equal infinities have no difference
    return elementwise("Max", x, y) + log1p(exp(-gap))


def atan2(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """The angle of the point (x=other, y=input), from -pi to pi."""
    y, x = promoted(input, other, floating=True)
    angle = atan(where(abs(x) == abs(y), sign(x) * sign(y), y / x))  # also for 0/0 and inf/inf
    left, below = ((value < 0) | (1 / value < 0) for value in (x, y))  # -0 counts as negative
    return where(left, where(below, angle - math.pi, angle + math.pi), angle)


def deg2rad(input: TensorLike) -> FunctionalTensor:
    """Degrees to radians."""
    return mul(input, math.pi / 180)


def rad2deg(input: TensorLike) -> FunctionalTensor:
    """Radians to degrees."""
    return mul(input, 180 / math.pi)


def sqrt(input: TensorLike) -> FunctionalTensor:
    """The square root."""
    return elementwise("Sqrt", as_float(input))


def reciprocal(input: TensorLike) -> FunctionalTensor:
    """`1 / input`."""
    return elementwise("Reciprocal", as_float(input))


def exp(input: TensorLike) -> FunctionalTensor:
    """e to the power of `input`."""
    return elementwise("Exp", as_float(input))


def log(input: TensorLike) -> FunctionalTensor:
    """The natural logarithm."""
    return elementwise("Log", as_float(input))


def erf(input: TensorLike) -> FunctionalTensor:
    """The error function."""
    return elementwise("Erf", as_float(input))


def sin(input: TensorLike) -> FunctionalTensor:
    """The sine of an angle in radians."""
    return elementwise("Sin", as_float(input))


def cos(input: TensorLike) -> FunctionalTensor:
    """The cosine of an angle in radians."""
    return elementwise("Cos", as_float(input))


def tan(input: TensorLike) -> FunctionalTensor:
    """The tangent of an angle in radians."""
    return elementwise("Tan", as_float(input))


def asin(input: TensorLike) -> FunctionalTensor:
    """The inverse sine, in radians."""
    return elementwise("Asin", as_float(input))


def acos(input: TensorLike) -> FunctionalTensor:
    """The inverse cosine, in radians."""
    return elementwise("Acos", as_float(input))


def atan(input: TensorLike) -> FunctionalTensor:
    """The inverse tangent, in radians."""
    return elementwise("Atan", as_float(input))


def sinh(input: TensorLike) -> FunctionalTensor:
    """The hyperbolic sine."""
    return elementwise("Sinh", as_float(input))


def cosh(input: TensorLike) -> FunctionalTensor:
    """The hyperbolic cosine."""
    return elementwise("Cosh", as_float(input))


def tanh(input: TensorLike) -> FunctionalTensor:
    """The hyperbolic tangent."""
    return elementwise("Tanh", as_float(input))


def asinh(input: TensorLike) -> FunctionalTensor:
    """The inverse hyperbolic sine."""
    return elementwise("Asinh", as_float(input))


def acosh(input: TensorLike) -> FunctionalTensor:
    """The inverse hyperbolic cosine."""
    return elementwise("Acosh", as_float(input))


def atanh(input: TensorLike) -> FunctionalTensor:
    """The inverse hyperbolic tangent."""
    return elementwise("Atanh", as_float(input))
