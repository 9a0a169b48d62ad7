"""Scalar functions beyond arithmetic. Each gives IEEE 754's result at NaN, the infinities and zero."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensel._ir import expr
from tensel._ir.expr import Expr, Function


def _of_float(glsl: str, numpy: Callable[..., Any], include: str = "") -> Function:
    return Function(glsl.removeprefix("safe_"), {"f": f"{glsl}({{0}})"}, numpy, include=include)


def _rounding(glsl: str, numpy: Callable[..., Any]) -> Function:
    return Function(
        glsl, {"f": f"{glsl}({{0}})", "iu": "{0}"}, lambda x: numpy(x) if x.dtype.kind == "f" else x
    )


def _power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "i":
        return np.power(x, y)
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.abs(y)))


_erfc = np.vectorize(math.erfc, otypes=[np.float64])

absolute = Function("abs", {"fi": "abs({0})", "u": "{0}"}, np.abs)
sign = Function("sign", {"f": "isnan({0}) ? {0} : sign({0})", "i": "sign({0})", "u": "min({0}, 1u)"}, np.sign)
floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
round_even = _rounding("roundEven", np.rint)
is_nan = Function("is_nan", {"f": "int(isnan({0}))"}, np.isnan, is_test=True)
is_infinite = Function("is_infinite", {"f": "int(isinf({0}))"}, np.isinf, is_test=True)

expm1 = _of_float("exp_minus_one", np.expm1, "exponential")
log1p = _of_float("log_one_plus", np.log1p, "exponential")
softplus = _of_float("softplus", lambda x: np.logaddexp(x, 0), "exponential")
sinh = _of_float("safe_sinh", np.sinh, "exponential")
cosh = _of_float("safe_cosh", np.cosh, "exponential")
tanh = _of_float("safe_tanh", np.tanh, "exponential")
asinh = _of_float("safe_asinh", np.arcsinh, "exponential")
acosh = _of_float("safe_acosh", np.arccosh, "exponential")
atanh = _of_float("safe_atanh", np.arctanh, "exponential")

sin = _of_float("safe_sin", np.sin, "trigonometry")
cos = _of_float("safe_cos", np.cos, "trigonometry")
tan = _of_float("safe_tan", np.tan, "trigonometry")
asin = _of_float("safe_asin", np.arcsin, "trigonometry")
acos = _of_float("safe_acos", np.arccos, "trigonometry")
atan = _of_float("safe_atan", np.arctan, "trigonometry")

erf = _of_float("error_function", np.vectorize(math.erf, otypes=[np.float64]), "erf")
normal_share = _of_float("normal_share", lambda x: _erfc(-x / math.sqrt(2)) / 2, "erf")

power = Function("power", {"fiu": "power({0}, {1})"}, _power, include="power")
_fractional_power = Function("power", {"f": "fractional_power({0}, {1})"}, np.power, include="power")
remainder = Function("remainder", {"fiu": "remainder({0}, {1})"}, np.fmod, include="remainder")
modulo = Function("modulo", {"fiu": "modulo({0}, {1})"}, np.mod, include="remainder")

# A count that is negative, or 32 and more, shifts every bit out.
shift_left = Function(
    "shift_left",
    {"i": "uint({1}) < 32u ? {0} << {1} : 0", "u": "{1} < 32u ? {0} << {1} : 0u"},
    np.left_shift,
)
shift_right = Function(
    "shift_right", {"i": "{0} >> min(uint({1}), 31u)", "u": "{1} < 32u ? {0} >> {1} : 0u"}, np.right_shift
)


def sigmoid(x: Expr) -> Expr:
    return 1 / (1 + expr.exp(-x))


def clamp(x: Expr, low: Expr | float, high: Expr | float) -> Expr:
    return expr.at_most(expr.at_least(x, low), high)


def finite_or(x: Expr, other: float) -> Expr:
    return expr.where(is_nan(x) | is_infinite(x), other, x)


def constant_power(x: Expr, exponent: float) -> Expr:
    """A float to a power that is known while planning, which is cheaper than `power`."""
    if exponent in (1, 2, 3, 4):
        square = x * x
        return (x, square, square * x, square * square)[int(exponent) - 1]
    is_fraction = math.isfinite(exponent) and exponent != int(exponent)
    return (_fractional_power if is_fraction else power)(x, expr.uniform(exponent, x.dtype))
