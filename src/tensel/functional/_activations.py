"""Activation functions."""

from tensel._base.errors import InputError
from tensel.functional._arguments import axis_of, choice, number
from tensel.functional._build import as_float, as_tensor, as_type, differ, elementwise, emit, require_rank
from tensel.functional._logic import where
from tensel.functional._math import clamp
from tensel.functional._shaping import reshape
from tensel.functional._tensor import FunctionalTensor, TensorLike


def relu(input: TensorLike) -> FunctionalTensor:
    """`max(input, 0)`."""
    x = as_tensor(input)
    return elementwise("Relu", x) if x.dtype.kind == "f" else clamp(x, 0)


def relu6(input: TensorLike) -> FunctionalTensor:
    """`min(max(input, 0), 6)`."""
    return clamp(input, 0, 6)


def leaky_relu(input: TensorLike, negative_slope: float = 0.01) -> FunctionalTensor:
    """Scales negative values by `negative_slope`."""
    return elementwise("LeakyRelu", as_float(input), alpha=number(negative_slope, "negative_slope"))


def prelu(input: TensorLike, weight: TensorLike) -> FunctionalTensor:
    """Scales negative values by `weight`: one slope, or one for each channel (dimension 1)."""
    x = as_float(input)
    slopes = as_type(weight, x.dtype)
    require_rank(slopes, (0, 1), "The weight of F.prelu")
    if slopes.shape in ((), (1,)):
        return emit("PRelu", [x, reshape(slopes, ())])
    if x.ndim < 2 or differ(x.shape[1], slopes.shape[0]):
        raise InputError(
            f"F.prelu needs one slope, or one for each channel of {x.shape}, not {slopes.shape}."
        )
    return emit("PRelu", [x, reshape(slopes, [-1] + [1] * (x.ndim - 2))])


def elu(input: TensorLike, alpha: float = 1.0) -> FunctionalTensor:
    """`alpha * (exp(x) - 1)` for negative values."""
    return elementwise("Elu", as_float(input), alpha=number(alpha, "alpha"))


def celu(input: TensorLike, alpha: float = 1.0) -> FunctionalTensor:
    """`alpha * (exp(x / alpha) - 1)` for negative values."""
    x = as_float(input)
    if number(alpha, "alpha") == 0:
        raise InputError("`alpha` of F.celu must not be zero.")
    if x.dtype == "float32" and alpha > 0:  # all that ONNX's Celu takes
        return elementwise("Celu", x, alpha=float(alpha))
    return where(x > 0, x, alpha * (elementwise("Exp", x / alpha) - 1))


def gelu(input: TensorLike, approximate: str = "none") -> FunctionalTensor:
    """The Gaussian error linear unit; `approximate="tanh"` takes the tanh form."""
    choice(approximate, dict.fromkeys(["none", "tanh"]), "approximate")
    return elementwise("Gelu", as_float(input), approximate=approximate)


def hardsigmoid(input: TensorLike) -> FunctionalTensor:
    """`clamp(input / 6 + 0.5, 0, 1)`."""
    return elementwise("HardSigmoid", as_float(input), alpha=1 / 6, beta=0.5)


def softplus(input: TensorLike, beta: float = 1.0, threshold: float = 20.0) -> FunctionalTensor:
    """`log(1 + exp(beta * input)) / beta`, or `input` itself where `beta * input > threshold`."""
    x = as_float(input)
    if beta == 1 and number(threshold, "threshold") >= 20:  # past 20 the two forms are equal in float32
        return elementwise("Softplus", x)
    return where(x * beta > threshold, x, elementwise("Softplus", x * beta) / beta)


def softmax(input: TensorLike, dim: int = -1) -> FunctionalTensor:
    """Exponentials scaled to sum to 1 along `dim`."""
    x = as_float(input)
    return elementwise("Softmax", x, axis=axis_of(dim, x.ndim))


def log_softmax(input: TensorLike, dim: int = -1) -> FunctionalTensor:
    """The logarithm of `softmax`, without its underflow."""
    x = as_float(input)
    return elementwise("LogSoftmax", x, axis=axis_of(dim, x.ndim))


def sigmoid(input: TensorLike) -> FunctionalTensor:
    """`1 / (1 + exp(-input))`."""
    return elementwise("Sigmoid", as_float(input))


def silu(input: TensorLike) -> FunctionalTensor:
    """`input * sigmoid(input)`, also called swish."""
    x = as_float(input)
    return x * sigmoid(x)


def selu(input: TensorLike) -> FunctionalTensor:
    """The scaled exponential linear unit."""
    return elementwise("Selu", as_float(input))


def hardswish(input: TensorLike) -> FunctionalTensor:
    """`input * hardsigmoid(input)`."""
    return elementwise("HardSwish", as_float(input))


def mish(input: TensorLike) -> FunctionalTensor:
    """`input * tanh(softplus(input))`."""
    return elementwise("Mish", as_float(input))


def softsign(input: TensorLike) -> FunctionalTensor:
    """`input / (1 + abs(input))`."""
    return elementwise("Softsign", as_float(input))
