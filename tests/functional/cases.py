"""For each function: calls of it, and the same in NumPy.

`call` gets the function and the input tensors; `reference` gets the arrays, with floats as float64.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.functional import references as ref


@dataclass
class Case:
    name: str
    inputs: list[np.ndarray]
    call: Callable
    reference: Callable
    static_only: bool  # it needs static input shapes
    data_sized: bool  # the result's shape depends on the values
    atol: float

    def expected(self):
        with np.errstate(all="ignore"):
            return self.reference(*(x.astype(float) if x.dtype.kind == "f" else x for x in self.inputs))


CASES = []
rng = np.random.default_rng(5)


def case(name, inputs, reference, call=None, *, static_only=False, data_sized=False, atol=1e-5):
    call = call or (lambda f, *tensors: f(*tensors))
    CASES.append(Case(name, inputs, call, reference, static_only, data_sized, atol))


def with_arguments(name, inputs, reference, *arguments, **keywords):
    case(name, inputs, reference, lambda f, *tensors: f(*tensors, *arguments, **keywords))


def floats(*shape, low=-2.0, high=2.0):
    return np.asarray(rng.uniform(low, high, shape), np.float32)


def f32(*values):
    return np.array(values, np.float32)


X, Y, ROW, CUBE, SCALAR = floats(3, 4), floats(3, 4), floats(4), floats(2, 3, 4), floats()
POSITIVE, UNIT = floats(3, 4, low=0.1, high=5), floats(3, 4, low=-0.95, high=0.95)
WIDE = f32([-30, -7, -3, -0.5], [0, 1e-3, 0.5, 2], [3, 6.5, 25, 100])
HALVES = f32([-2.5, -1.5, -0.5, 0], [0.5, 1.5, 2.5, 3], [-2.7, 2.7, -1, 0.2])
TINY = f32([1e-9, -1e-7, 1e-5, -1e-3], [0.05, -0.12, 0.13, -0.13], [0, 0.5, -0.9, 3])
SPECIAL = f32(0, 1, np.inf, -np.inf, np.nan)
INTS = np.array([[7, -7, 7, -7], [0, 6, -6, 1], [12, 5, -3, 2]], np.int32)
DIVISORS = np.array([2, 2, -3, -3], np.int32)
BYTES = np.array([[0, 1, 100, 255], [200, 17, 3, 128]], np.uint8)
P, Q = np.array([True, True, False, False]), np.array([True, False, True, False])
LINE, PICTURE, VOLUME = floats(2, 4, 9), floats(2, 4, 6, 7), floats(1, 2, 4, 5, 6)

# Elementwise
for name, x, reference in [
    *(
        (name, X, getattr(np, name))
        for name in ["abs", "atan", "asinh", "cos", "cosh", "exp", "sin", "sinh", "square"]
    ),
    *((name, X, getattr(np, name)) for name in ["deg2rad", "rad2deg", "positive", "reciprocal"]),
    *((name, UNIT, getattr(np, name)) for name in ["acos", "asin", "atanh", "tan"]),
    *((name, POSITIVE, getattr(np, name)) for name in ["log", "log2", "log10", "sqrt"]),
    *((name, HALVES, getattr(np, name)) for name in ["ceil", "floor", "round", "trunc", "sign"]),
    *((name, SPECIAL, getattr(np, name)) for name in ["isfinite", "isinf", "isnan"]),
    ("acosh", POSITIVE + 1, np.acosh),
    ("tanh", WIDE, np.tanh),
    ("erf", X, ref.erf),
    ("neg", X, np.negative),
    ("neg", BYTES, np.negative),
    ("abs", INTS, np.abs),
    ("floor", INTS, lambda x: x),
    ("sqrt", BYTES, lambda x: np.sqrt(x.astype(float))),
    ("frac", HALVES, lambda x: np.modf(x)[0]),
    ("rsqrt", POSITIVE, lambda x: x**-0.5),
    ("logical_not", INTS, np.logical_not),
    ("bitwise_not", INTS, np.invert),
    ("bitwise_not", BYTES, np.invert),
    ("bitwise_not", P, np.invert),
    ("clone", X, np.copy),
    ("float", INTS, np.float32),
    ("int", HALVES, np.int32),
    ("relu", WIDE, lambda x: np.maximum(x, 0)),
    ("relu", INTS, lambda x: np.maximum(x, 0)),
    ("relu6", WIDE, lambda x: np.clip(x, 0, 6)),
    ("sigmoid", WIDE, lambda x: 1 / (1 + np.exp(-x))),
    ("selu", WIDE, lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))),
    ("gelu", WIDE, lambda x: x * (1 + ref.erf(x / 2**0.5)) / 2),
    ("hardsigmoid", WIDE, lambda x: np.clip(x + 3, 0, 6) / 6),
    ("hardswish", WIDE, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    ("silu", WIDE, lambda x: x / (1 + np.exp(-x))),
    ("nan_to_num", SPECIAL, lambda x: np.nan_to_num(x.astype(np.float32))),
    ("nan_to_num", INTS, np.nan_to_num),
    ("mish", WIDE, lambda x: x * np.tanh(ref.softplus(x))),
    ("softplus", WIDE, ref.softplus),
    ("softsign", WIDE, lambda x: x / (1 + abs(x))),
]:
    case(name, [x], reference)
case("expm1", [TINY], np.expm1, atol=0)
case("log1p", [TINY], np.log1p, atol=0)
with_arguments("round", [X * 10], lambda x: x.round(1), decimals=1)
with_arguments("round", [X * 100], lambda x: x.round(-1), decimals=-1)
case("type", [POSITIVE], np.uint8, lambda f, x: f(x, "uint8"))
with_arguments("leaky_relu", [WIDE], lambda x: np.where(x > 0, x, 0.2 * x), 0.2)
with_arguments("elu", [WIDE], lambda x: np.where(x > 0, x, 2 * np.expm1(x)), 2.0)
with_arguments("celu", [WIDE], lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2)), 2.0)
with_arguments("celu", [X], lambda x: np.where(x > 0, x, -2 * np.expm1(x / -2)), -2.0)
with_arguments(
    "gelu",
    [WIDE],
    lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    approximate="tanh",
)
with_arguments("softplus", [WIDE], lambda x: np.where(2 * x > 3, x, ref.softplus(2 * x) / 2), 2, 3)
case("prelu", [LINE, ROW], lambda x, w: np.where(x > 0, x, x * w[:, None]))
case("prelu", [ROW, f32(0.3)], lambda x, w: np.where(x > 0, x, x * w), static_only=True)
with_arguments("softmax", [CUBE], lambda x: ref.softmax(x, 1), dim=1)
with_arguments("log_softmax", [CUBE], lambda x: np.log(ref.softmax(x, -1)), dim=-1)

for name, reference in [
    *((name, getattr(np, name)) for name in ["add", "fmod", "remainder", "floor_divide"]),
    ("sub", np.subtract),
    ("mul", np.multiply),
    ("div", np.divide),
    ("max", np.maximum),
    ("min", np.minimum),
]:
    case(name, [X, ROW], reference)
    case(name, [INTS, DIVISORS], reference)
for name in ["equals", "not_equal", "less", "less_equal", "greater", "greater_equal"]:
    case(name, [HALVES, HALVES[1]], getattr(np, name.replace("equals", "equal")))
for name in ["and", "or", "xor"]:
    case(f"logical_{name}", [INTS, Q], getattr(np, f"logical_{name}"))
    case(f"bitwise_{name}", [INTS, DIVISORS], getattr(np, f"bitwise_{name}"))
    case(f"bitwise_{name}", [P, Q], getattr(np, f"bitwise_{name}"))
case("add", [BYTES, BYTES], np.add)
case("add", [P, Q], np.add)
with_arguments("add", [X, Y], lambda x, y: x + 3 * y, alpha=3)
with_arguments("sub", [X, Y], lambda x, y: x - 0.5 * y, alpha=0.5)
with_arguments("div", [INTS, DIVISORS], lambda x, y: np.int32(x / y), rounding_mode="trunc")
with_arguments("div", [X, ROW], lambda x, y: np.trunc(x / y), rounding_mode="trunc")
with_arguments("div", [INTS, DIVISORS], np.floor_divide, rounding_mode="floor")
case("floor_divide", [f32(1, -1, 6, 0), f32(0.1, 0.1, -3, 2)], np.floor_divide)
case("pow", [POSITIVE, ROW], np.power)
with_arguments("pow", [X], lambda x: x**3, 3)
with_arguments("pow", [INTS], lambda x: x**2, 2)
case("float_power", [abs(INTS) + 1, DIVISORS], np.float_power)
case("atan2", [f32(-2, 0, 1)[:, None], f32(-1, 0, 0.5, 2)], np.atan2)
case("logaddexp", [f32(1, 1000, -1000, -np.inf, -np.inf), f32(2, 1001, -1000, -np.inf, 3)], np.logaddexp)
case("lerp", [X, Y, ROW], lambda x, y, w: x + w * (y - x))
with_arguments("clamp", [X], lambda x: np.clip(x, -1, 0.5), -1, 0.5)
with_arguments("clamp", [X], lambda x: np.full_like(x, -1), 1, -1)
with_arguments("clamp", [INTS], lambda x: np.minimum(x, 2.5), max=2.5)
case("clamp", [X, Y, ROW], lambda x, low, high: np.minimum(np.maximum(x, low), high))
case("where", [P, X, Y], np.where)
case("where", [P, Q, ~Q], np.where)
with_arguments("where", [P], lambda p: np.where(p, 1.5, 0), 1.5, 0)

# Reductions
for name, reference in {
    "reduce_sum": np.sum,
    "reduce_prod": np.prod,
    "reduce_mean": np.mean,
    "reduce_max": np.max,
    "reduce_min": np.min,
    "reduce_l1": lambda x, *a, **k: abs(x).sum(*a, **k),
    "reduce_l2": lambda x, *a, **k: (x * x).sum(*a, **k) ** 0.5,
    "reduce_sum_square": lambda x, *a, **k: (x * x).sum(*a, **k),
    "reduce_log_sum_exp": lambda x, *a, **k: np.log(np.exp(x).sum(*a, **k)),
    "reduce_variance": lambda x, *a, **k: x.var(*a, **k, ddof=1),
}.items():
    case(
        name,
        [CUBE],
        lambda x, r=reference: (r(x), r(x, 1), r(x, (0, -1), keepdims=True)),
        lambda f, x: (f(x), f(x, dim=1), f(x, (0, -1), keepdim=True)),
    )
case("reduce_sum", [P], np.sum)
case("reduce_sum", [BYTES], lambda x: x.sum(dtype=np.int64))
case("reduce_l2", [SCALAR], abs)
with_arguments("reduce_sum", [floats(0, 3)], lambda x: x.sum(0), 0)
with_arguments("reduce_max", [BYTES], lambda x: x.max(0), 0)
with_arguments("reduce_variance", [X], lambda x: x.var(1), 1, correction=0)
for name in ("max", "min"):
    value, place = getattr(np, name), getattr(np, f"arg{name}")
    case(name, [X], lambda x, v=value, p=place: (v(x), v(x, 1), p(x, 1)), lambda f, x: (f(x), *f(x, 1)))
    case(
        f"arg{name}",
        [INTS],
        lambda x, p=place: (p(x), p(x, 0), p(x, -1, keepdims=True)),
        lambda f, x: (f(x), f(x, 0), f(x, -1, keepdim=True)),
    )
with_arguments("cumsum", [CUBE], lambda x: x.cumsum(1), 1)
with_arguments("cumsum", [P], np.cumsum, 0)
with_arguments("topk", [CUBE], lambda x: ref.topk(x, 2, -1), 2)
with_arguments("topk", [CUBE], lambda x: ref.topk(x, 3, 1, largest=False), 3, dim=1, largest=False)

# Products
for shapes in [((4,), (4,)), ((3, 4), (4,)), ((3,), (2, 3, 4)), ((2, 1, 3, 4), (5, 4, 2))]:
    case("matmul", [floats(*shape) for shape in shapes], np.matmul)
case("matmul", [INTS, DIVISORS], np.matmul)
with_arguments(
    "addbmm",
    [floats(5), CUBE, floats(2, 4, 5)],
    lambda x, a, b: 2 * x + 0.5 * (a @ b).sum(0),
    beta=2,
    alpha=0.5,
)
for equation, *shapes in [
    ("bij, bjk -> bik", (2, 3, 4), (2, 4, 5)),
    ("ba", (3, 4)),
    ("ii", (3, 3)),
    ("...i,...i", (2, 1, 4), (3, 4)),
    ("Ab,b,c->cA", (3, 4), (4,), (2,)),
    ("ij,ij,->j", (3, 4), (1, 4), ()),
]:
    case(
        "einsum",
        [floats(*shape) for shape in shapes],
        lambda *arrays, e=equation: np.einsum(e, *arrays),
        lambda f, *tensors, e=equation: f(e, *tensors),
        static_only=any(1 in shape for shape in shapes),
    )

# Shapes
with_arguments("reshape", [CUBE], lambda x: x.reshape(4, -1), (4, -1))
with_arguments("reshape", [floats(3, 0)], lambda x: x.reshape(0, 5), (0, 5))
case("reshape", [CUBE], lambda x: x.reshape(4, -1, 2), lambda f, x: f(x, (x.size(2), -1, x.shape[0])))
case("ravel", [CUBE], np.ravel)
case("squeeze", [floats(1, 3, 1)], np.squeeze, static_only=True)
with_arguments("squeeze", [floats(1, 3, 1)], lambda x: x[..., 0], -1)
case("squeeze", [X], lambda x: x, lambda f, x: f(x, 0), static_only=True)
with_arguments("unsqueeze", [X], lambda x: x[:, None], -2)
for name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    case(name, [SCALAR, ROW, X, CUBE], getattr(np, name))
with_arguments("permute", [CUBE], lambda x: x.transpose(2, 0, 1), (-1, 0, 1))
with_arguments("transpose", [CUBE], lambda x: x.swapaxes(0, 2), 0, -1)
with_arguments("movedim", [PICTURE], lambda x: np.moveaxis(x, (0, 3), (2, 1)), (0, -1), (2, 1))
with_arguments("broadcast_to", [floats(3, 1)], lambda x: np.broadcast_to(x, (2, 3, 4)), (2, -1, 4))
with_arguments("tile", [X], lambda x: np.tile(x, (2, 1, 3)), (2, 1, 3))
with_arguments("tile", [X], lambda x: np.tile(x, 2), (2,))
case("concat", [X, INTS, floats(3, 1)], lambda *a: np.concatenate(a, 1), lambda f, *a: f(a, -1))
case("stack", [X, Y], lambda *a: np.stack(a, 1), lambda f, *a: f(a, dim=1))
case("split", [LINE], lambda x: np.split(x, [4, 8], 2), lambda f, x: f(x, 4, 2), static_only=True)
with_arguments("split", [X], lambda x: np.split(x, [1]), [1, 2])
with_arguments("narrow", [LINE], lambda x: x[..., 2:5], 2, 2, 3)
with_arguments("narrow", [LINE], lambda x: x[..., -2:], -1, -2, 2)
with_arguments("flip", [CUBE], lambda x: x[::-1, :, ::-1], (0, -1))
case("fliplr", [CUBE], np.fliplr)
case("flipud", [CUBE], np.flipud)
with_arguments("pad", [X], lambda x: np.pad(x, [(0, 3), (1, 2)], constant_values=7), (1, 2, 0, 3), value=7)
with_arguments("pad", [BYTES], lambda x: np.pad(x[:, 1:], [(0, 0), (0, 2)]), (-1, 2))
for mode, numpy_mode in {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}.items():
    with_arguments(
        "pad", [CUBE], lambda x, m=numpy_mode: np.pad(x, [(0, 0), (2, 0), (1, 3)], m), (1, 3, 2, 0), mode
    )
with_arguments("tril", [CUBE], lambda x: np.tril(x, 1), 1)
with_arguments("triu", [INTS], lambda x: np.triu(x, -1), diagonal=-1)
with_arguments("pixel_shuffle", [PICTURE], lambda x: ref.pixel_shuffle(x, 2), 2)
with_arguments("pixel_shuffle", [floats(8, 2, 3)], lambda x: ref.pixel_shuffle(x, 2), 2)
with_arguments("pixel_unshuffle", [floats(2, 1, 2, 6, 3)], lambda x: ref.pixel_unshuffle(x, 3), 3)

# Indices
INDEX = np.array([[3, 0, 1], [2, 1, 0]])
REPEATS = np.array([[1, 1, 3], [0, 2, 0]])
with_arguments("select", [CUBE], lambda x: x[:, -1], 1, -1)
case("index_select", [CUBE, INDEX[0]], lambda x, i: x[..., i], lambda f, x, i: f(x, 2, i))
case("take", [X, INDEX * 3 - 1], np.take)
case("gather", [X, INDEX], lambda x, i: np.take_along_axis(x[:2], i, 1), lambda f, x, i: f(x, 1, i))
case("scatter", [X, INDEX, Y], lambda x, i, s: ref.scatter(x, 1, i, s), lambda f, x, i, s: f(x, 1, i, s))
case(
    "scatter",
    [X, REPEATS],
    lambda x, i: ref.scatter(x, 1, i, 3, np.multiply),
    lambda f, x, i: f(x, 1, i, value=3, reduce="multiply"),
)
case(
    "scatter_add",
    [X, REPEATS, Y],
    lambda x, i, s: ref.scatter(x, 1, i, s, np.add),
    lambda f, x, i, s: f(x, -1, i, s),
)
with_arguments("select_scatter", [CUBE, floats(2, 4)], lambda x, s: ref.assigned(x, np.s_[:, -1], s), 1, -1)
with_arguments("slice_scatter", [X, floats(3, 2)], lambda x, s: ref.assigned(x, np.s_[:, 1:3], s), 1, 1, 3)
with_arguments("slice_scatter", [X, floats(2, 4)], lambda x, s: ref.assigned(x, np.s_[::2], s), step=2)
with_arguments("as_strided", [X], lambda x: x.ravel()[[[1, 3, 5], [6, 8, 10]]], (2, 3), (5, 2), 1)
with_arguments("diagonal", [CUBE], lambda x: x.diagonal(1, 1, 2), 1, 1, 2)
with_arguments("diagonal", [CUBE], lambda x: x.diagonal(-3, 2, 0), -3, 2, 0)
with_arguments("diagonal", [X], lambda x: x.diagonal(9), 9)
case("nonzero", [INTS % 3], np.argwhere, data_sized=True)
case("nonzero", [INTS % 3], np.nonzero, lambda f, x: f(x, as_tuple=True), data_sized=True)
with_arguments("one_hot", [INDEX], lambda i: np.eye(6, dtype=int)[i], 6)
case("one_hot", [INDEX], lambda i: np.eye(4, dtype=int)[i], data_sized=True)

# Creation
with_arguments("constant", [], lambda: np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]])
with_arguments("constant", [], lambda: 0.25, 0.25)
with_arguments("zeros", [], lambda: np.zeros((2, 3)), 2, 3)
with_arguments("ones", [], lambda: np.ones((2, 3)), (2, 3))
with_arguments("full", [], lambda: np.full(3, 7), (3,), 7)
case("full", [X], lambda x: np.full((4, 2), 0.5), lambda f, x: f((x.shape[1], 2), 0.5))
case("zeros_like", [INTS], np.zeros_like)
case("ones_like", [P], np.ones_like)
with_arguments("full_like", [X], lambda x: np.full_like(x, 3), 3)
with_arguments("arange", [], lambda: np.arange(5), 5)
with_arguments("arange", [], lambda: np.arange(2, -1, -0.75), 2, -1, -0.75)
case(
    "arange",
    [X],
    lambda x: (np.arange(3), np.arange(1, 4, 2)),
    lambda f, x: (f(x.shape[0]), f(1, x.size(1), 2)),
)
with_arguments("linspace", [], lambda: np.linspace(-1, 2, 7), -1, 2, 7)
with_arguments("logspace", [], lambda: np.logspace(-1, 2, 4, base=2), -1, 2, 4, 2)
for name, window in {"hann": np.hanning, "hamming": np.hamming, "blackman": np.blackman}.items():
    case(
        f"{name}_window",
        [],
        lambda w=window: (w(9)[:-1], w(8), w(1)),
        lambda f: (f(8), f(8, periodic=False), f(1)),
    )

# Layers
for x, w, options in [
    (LINE, floats(3, 4, 4), {"padding": "same"}),
    (PICTURE, floats(6, 2, 3, 2), {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2), "groups": 2}),
    (VOLUME, floats(3, 2, 2, 3, 2), {"stride": 2, "padding": 1}),
]:
    b = floats(len(w))
    with_arguments(
        f"conv{x.ndim - 2}d", [x], lambda x, w=w, b=b, o=options: ref.conv(x, w, b, **o), w, b, **options
    )
case("conv2d", [PICTURE[0], floats(2, 4, 3, 3)], lambda x, w: ref.conv(x[None], w)[0], static_only=True)
for x, w, options in [
    (LINE, floats(4, 3, 3), {"stride": 2, "dilation": 2}),
    (
        PICTURE,
        floats(4, 3, 3, 2),
        {"stride": (2, 3), "padding": (1, 0), "output_padding": (1, 2), "groups": 2},
    ),
    (VOLUME, floats(2, 3, 2, 2, 2), {"stride": 2}),
    (LINE, floats(4, 2, 2), {"padding": 1, "output_padding": 2, "dilation": 3}),
]:
    b = floats(w.shape[1] * options.get("groups", 1))
    with_arguments(
        f"conv_transpose{x.ndim - 2}d",
        [x],
        lambda x, w=w, b=b, o=options: ref.conv_transpose(x, w, b, **o),
        w,
        b,
        **options,
    )
for x, *arguments in [
    (LINE, 3, 2, 1),
    (LINE, 2, 2, 1, True),
    (PICTURE, (3, 2), (2, 3), (1, 0), True, False),
    (PICTURE, 3, 2, 1, True, True),
    (PICTURE, 3, 2, 1, True, True, 5),
    (VOLUME, 2),
]:
    with_arguments(f"avg_pool{x.ndim - 2}d", [x], lambda x, a=arguments: ref.avg_pool(x, *a), *arguments)
for x, *arguments in [
    (LINE, 2, 2, 1, 1, True),
    (PICTURE, (3, 2), 2, (1, 0), (1, 2)),
    (PICTURE, 2, 2, 0, 1, True, True),
    (VOLUME, 2),
]:
    with_arguments(f"max_pool{x.ndim - 2}d", [x], lambda x, a=arguments: ref.max_pool(x, *a), *arguments)

WEIGHT, BIAS, VARIANCE = floats(4), floats(4), POSITIVE[0]
case(
    "batch_norm",
    [LINE, ROW, VARIANCE, WEIGHT, BIAS],
    lambda x, m, v, w, b: (x - m[:, None]) / (v[:, None] + 1e-5) ** 0.5 * w[:, None] + b[:, None],
)
with_arguments("batch_norm", [X], lambda x: ref.normalize(x, 0, 0.1), None, None, training=True, eps=0.1)
case("instance_norm", [PICTURE], lambda x: ref.normalize(x, (2, 3)))
with_arguments(
    "instance_norm",
    [LINE],
    lambda x: ref.normalize(x, 2) * WEIGHT[:, None] + BIAS[:, None],
    weight=WEIGHT,
    bias=BIAS,
)
with_arguments("layer_norm", [CUBE], lambda x: ref.normalize(x, (1, 2)) * X + Y, (3, 4), X, Y)
with_arguments("layer_norm", [CUBE], lambda x: ref.normalize(x, 2, 0.1), (4,), eps=0.1)
with_arguments(
    "local_response_norm", [PICTURE], lambda x: ref.local_response_norm(x, 3, 0.5, 0.75, 2), 3, 0.5, 0.75, 2
)
with_arguments(
    "local_response_norm", [LINE], lambda x: ref.local_response_norm(x, 2, 0.5, 0.6, 1), 2, 0.5, 0.6
)

for x, size, mode, options in [
    (PICTURE, (12, 21), "nearest", {}),
    (PICTURE, (5, 10), "nearest", {}),
    (PICTURE, (5, 9), "nearest-exact", {}),
    (LINE, (14,), "linear", {}),
    (PICTURE, (1, 10), "bilinear", {}),
    (PICTURE, (9, 4), "bilinear", {"align_corners": True}),
    (PICTURE, (3, 4), "bilinear", {"antialias": True}),
    (PICTURE, (9, 4), "bicubic", {}),
    (PICTURE, (3, 9), "bicubic", {"antialias": True}),
    (VOLUME, (6, 3, 7), "trilinear", {}),
    (PICTURE, (3, 1), "area", {}),
    (PICTURE, (4, 9), "area", {}),
]:
    with_arguments(
        "interpolate",
        [x],
        lambda x, s=size, m=mode, o=options: ref.interpolate(x, s, m, **o),
        size,
        mode=mode,
        **options,
    )
case(
    "interpolate",
    [LINE],
    lambda x: x.repeat(2, 2),
    lambda f, x: f(x[..., None], scale_factor=(2.1, 1))[..., 0],
    static_only=True,
)
with_arguments("interpolate", [PICTURE], lambda x: x.repeat(2, 2).repeat(2, 3), scale_factor=2)
with_arguments(
    "interpolate",
    [PICTURE],
    lambda x: ref.interpolate(x, (9, 10), "bilinear", scale=1.5),
    None,
    1.5,
    "bilinear",
)
with_arguments(
    "interpolate",
    [PICTURE],
    lambda x: ref.interpolate(x, (9, 10), "bilinear"),
    None,
    1.5,
    "bilinear",
    None,
    True,
)
with_arguments(
    "interpolate",
    [floats(1, 1, 10)],
    lambda x: ref.interpolate(x, (7,), "linear", scale=0.7),
    None,
    0.7,
    "linear",
)
for x, *arguments in [
    (PICTURE,),
    (PICTURE, "nearest", "border", True),
    (PICTURE, "bilinear", "reflection", False),
    (PICTURE, "bicubic", "zeros", True),
    (VOLUME, "bilinear", "border", True),
]:
    grid = floats(len(x), *[3] * (x.ndim - 2), x.ndim - 2, low=-1.4, high=1.4)
    with_arguments("grid_sample", [x, grid], lambda x, g, a=arguments: ref.grid_sample(x, g, *a), *arguments)

CORNERS = floats(30, 2, low=0, high=10)
BOXES, SCORES = np.hstack([CORNERS, CORNERS + floats(30, 2, low=3, high=6)]), floats(30)
case("nms", [BOXES, SCORES], lambda b, s: ref.nms(b, s, 0.3), lambda f, b, s: f(b, s, 0.3), data_sized=True)
case(
    "nms",
    [BOXES, SCORES],
    lambda b, s: ref.nms(b, s, 0.5)[:4],
    lambda f, b, s: f(b, s, 0.5, max_output=4),
    data_sized=True,
)
case("nms", [BOXES, SCORES, f32(0.2)[0, ...], f32(0.5)[0, ...]], ref.nms, data_sized=True)
case(
    "nms",
    [BOXES, SCORES],
    lambda b, s: ref.nms(b, s, 0.5, 9),
    lambda f, b, s: f(b, s, 0.5, 9),
    data_sized=True,
)
with_arguments("stft", [floats(2, 20)], lambda x: ref.stft(x, 8, 2, np.ones(8), "reflect"), 8)
case(
    "stft",
    [floats(20), floats(5)],
    lambda x, w: ref.stft(x, 6, 3, w, onesided=False) / 6**0.5,
    lambda f, x, w: f(x, 6, 3, 5, w, center=False, normalized=True, onesided=False),
)

# PyTorch's everyday layers
with_arguments("nan_to_num", [SPECIAL], lambda x: np.nan_to_num(x, nan=5, posinf=6, neginf=-7), 5, 6, -7)
with_arguments("nan_to_num", [SPECIAL], lambda x: f32(0, 1, np.nan, 3, np.inf), np.inf, np.nan, 3)
case("nan_to_num", [SPECIAL.astype(np.float16)], lambda x: np.nan_to_num(x.astype(np.float16)))
case("linear", [CUBE, X, floats(3)], lambda x, w, b: x @ w.T + b)
with_arguments("linear", [ROW], lambda x: X @ x + X[:, 0], X, X[:, 0])
case("linear", [X, ROW], np.matmul)
with_arguments("group_norm", [PICTURE], lambda x: ref.group_norm(x, 2, 0.1), 2, eps=0.1)
with_arguments("group_norm", [X], lambda x: ref.group_norm(x, 1), 1)
case(
    "group_norm",
    [floats(2, 6, 5), floats(6), floats(6)],
    lambda x, w, b: ref.group_norm(x, 3) * w[:, None] + b[:, None],
    lambda f, x, w, b: f(x, 3, w, b),
)
