"""Each fusion gives what onnxruntime gives, saves dispatches, and can be declined."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tensel._base import profile
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._ir.value import Value
from tensel._ir.views import View, picked_channels
from tensel._kernels.dispatch import Target
from tests.compiler.harness import GPU, HALF, NVIDIA, always, broadcasting, compare, own_target
from tests.support.oracle import Const, check_operator, noise, one_operator

RNG = np.random.default_rng(0)


def conv(x, channels, size=1, groups=1, **options):
    weights = noise(RNG, channels, x.shape[1] // groups, size, size)
    weights /= np.sqrt(weights[0].size)
    return F.conv2d(x, weights, noise(RNG, channels), padding=size // 2, groups=groups, **options)


def depthwise(x, size=3, **options):
    return conv(x, x.shape[1], size, x.shape[1], **options)


def by_channel(x):
    return noise(RNG, 1, x.shape[1], 1, 1)


def shuffled(x):
    n, channels, *size = x.shape
    return F.reshape(F.transpose(F.reshape(x, (n, 2, channels // 2, *size)), 1, 2), x.shape)


def linear(x, columns):
    return x @ (noise(RNG, x.shape[-1], columns) / np.sqrt(x.shape[-1])) + noise(RNG, columns)


def separable(x):
    x = F.relu(conv(F.prelu(depthwise(x, stride=2), by_channel(x).ravel()), 10))
    return conv(F.sigmoid(depthwise(x, 5) + x), 10) + x


def squeeze_and_excite(x):
    x = conv(x, 14)
    return conv(x * F.sigmoid(conv(F.sigmoid(conv(F.reduce_mean(x, (2, 3), True), 5)), 14)), 9)


def picked(x):
    x = conv(x, 14)
    return conv(x[:, 1::2], 6), x


def parts(x):
    x = conv(x, 12)
    joined = F.cat([conv(x, 4), depthwise(conv(x, 8))], 1)
    return depthwise(F.prelu((joined + x) * by_channel(x) + by_channel(x), by_channel(x).ravel()))


def padded_residual(x):
    x = conv(x, 6)
    return F.relu(conv(x, 13, 3) + F.pad(x, (0, 0, 0, 0, 0, 7)))


def heads(x):
    x = conv(x, 8, 3)
    return [depthwise(conv(x, channels)) for channels in (1, 4, 10)]


def detection_outputs(x):
    levels = [F.cat([conv(y, 4), F.sigmoid(conv(y, 3))], 1) for y in (x, F.max_pool2d(x, 2))]
    return F.transpose(F.cat([F.reshape(y, (x.shape[0], 7, -1)) for y in levels], 2), 1, 2)


def activated_outputs(x):
    scores = F.permute(F.softmax(F.permute(conv(x, 5), (0, 2, 3, 1)), 3), (0, 3, 1, 2))
    return scores, F.sigmoid(F.reshape(F.permute(conv(x, 6), (0, 2, 3, 1)), (x.shape[0], -1, 2)))


def attention(x):
    n, tokens, width = x.shape
    normal = F.layer_norm(x, (width,), noise(RNG, width), noise(RNG, width))
    q, k, v = (F.transpose(F.reshape(linear(normal, width), (n, tokens, 2, -1)), 1, 2) for _ in range(3))
    weights = F.softmax((q * 0.5) @ F.transpose(k, 2, 3) + noise(RNG, tokens, tokens), -1)
    x = x + linear(F.reshape(F.transpose(weights @ v, 1, 2), x.shape), width)
    return x + linear(F.gelu(linear(x, 20)), width)


def tokens_as_a_picture(x):
    picture = depthwise(F.reshape(F.transpose(linear(x, 8), 1, 2), (1, 8, 3, 4)))
    return linear(F.transpose(F.reshape(F.relu(picture), (1, 8, 12)), 1, 2), 4)


def decoded_boxes(x):
    return F.cat([x[..., :2] - F.exp(x[..., 2:]), x[..., :2] + x[..., 2:]], -1)


def space_to_depth(x):
    return conv(F.cat([x[:, :, i::2, j::2] for j in (0, 1) for i in (0, 1)], 1), 4)


# The fusion, a network, its input's shape, and the dispatches that are left of it.
CASES = [
    ("separable", separable, (2, 7, 13, 18), 3),
    ("excite", squeeze_and_excite, (2, 3, 5, 6), 5),
    ("prologue", squeeze_and_excite, (1, 3, 4, 7), 5),
    ("prologue", picked, (2, 3, 4, 5), 4),
    ("parts", parts, (1, 3, 6, 6), 6),
    ("shuffle", lambda x: depthwise(shuffled(F.prelu(conv(x, 12, 3), noise(RNG, 12)))), (1, 6, 4, 5), 3),
    ("shuffle", lambda x: depthwise(shuffled(conv(x, 12, groups=2))), (2, 6, 4, 5), 3),
    ("padding", padded_residual, (2, 3, 4, 5), 3),
    ("heads", heads, (1, 3, 5, 5), 6),
    ("placement", detection_outputs, (2, 3, 6, 4), 6),
    ("hoist", activated_outputs, (2, 3, 4, 4), 5),
    ("views", attention, (2, 17, 16), 10),
    ("placement", tokens_as_a_picture, (1, 12, 4), 3),
    ("views", decoded_boxes, (2, 9, 4), 2),
]


def compiled(network, shape):
    graph = ts.FunctionalGraph()
    return graph.compile(network(graph.add_input("float32", shape)))


def dispatches(model, target):
    return len(build_plan(Work.of(model._graph, [port.shape for port in model.inputs]), target).dispatches)


@pytest.mark.parametrize(
    ("kind", "network", "shape", "left"), CASES, ids=lambda case: getattr(case, "__name__", None)
)
def test_a_fusion(ctx, kind, network, shape, left):
    model = compiled(network, shape)
    assert dispatches(model, always(GPU)) == left
    declining = Target(replace(profile.GPU, declines=frozenset([kind])))
    assert dispatches(model, declining) > left < dispatches(model, always(GPU, "split", kind))
    compare(ctx, model.to_onnx(), {"input_0": noise(RNG, *shape)}, [always(own_target(ctx))])


@pytest.mark.parametrize(
    "style",
    ["gpu", "broadcast", *(pytest.param(s, marks=pytest.mark.slow) for s in ("nvidia", "half", "split"))],
)
@pytest.mark.parametrize(("network", "shape"), [case[1:3] for case in CASES[:2] + CASES[9:12]])
def test_fusions_with_the_kernels_of_other_devices(ctx, network, shape, style):
    targets = {
        "gpu": always(GPU),
        "nvidia": always(NVIDIA),
        "half": always(HALF),
        "split": always(GPU, "split"),
    }
    target = targets.get(style) or always(broadcasting(ctx))
    compare(ctx, compiled(network, shape).to_onnx(), {"input_0": noise(RNG, *shape)}, [target])


def test_each_fusion_has_a_case():
    assert {kind for kind, *_ in CASES} == set(get_args(profile.Fusion))


def test_selections_on_a_grid_are_one_copy(ctx):
    model = compiled(space_to_depth, (2, 3, 6, 8))
    assert dispatches(model, GPU) == 2
    compare(ctx, model.to_onnx(), {"input_0": noise(RNG, 2, 3, 6, 8)}, [own_target(ctx)])


def test_a_channel_that_is_not_picked_may_be_infinite(ctx):
    x = noise(RNG, 1, 8, 3, 3)
    x[:, ::2] = np.inf
    model = compiled(lambda x: conv(F.max_pool2d(x, 1)[:, 1::2], 4), x.shape)
    compare(ctx, model.to_onnx(), {"input_0": x}, [always(own_target(ctx))])


@pytest.mark.parametrize("length", [3, 200, 1401, 27_000])
def test_softmax_and_layer_normalisation_are_one_dispatch(ctx, length):
    x, scale = 3 * noise(RNG, 3, length) + 50, Const(noise(RNG, length))
    for op_type, inputs in ("Softmax", [x]), ("LayerNormalization", [x, scale, scale]):
        model = ts.load(one_operator(op_type, *inputs)[0])
        assert dispatches(model, GPU) == 1 == dispatches(model, Target(profile.SOFTWARE))
        check_operator(ctx, op_type, *inputs, atol=2e-4)


def test_layer_normalisation_that_is_written_out_is_one_dispatch_too(ctx):
    def written_out(x):
        centred = x - F.reduce_mean(x, -1, True)
        return centred / F.sqrt(F.reduce_mean(centred**2, -1, True) + 0.25) * np.arange(12.0)

    model, x = compiled(written_out, (2, 5, 12)), noise(RNG, 2, 5, 12)
    assert dispatches(model, GPU) == 1
    with ts.Worker(model, ctx) as worker:
        wanted = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.25) * np.arange(12)
        np.testing.assert_allclose(worker.run(x)[0], wanted, atol=1e-5)


@pytest.mark.parametrize(("channels", "groups", "size"), [(8, 8, 3), (32, 1, 3), (700, 1, 1)])
def test_an_integer_convolution_is_a_float_one_and_exact_at_the_extremes(ctx, channels, groups, size):
    x, w = (
        np.full((1, channels, 5, 5), 255, np.uint8),
        np.full((8, channels // groups, size, size), 255, np.uint8),
    )
    x[0, 0, 2], w[1, 0] = 254, 3
    inputs = x, Const(w)
    plan = build_plan(
        Work.of(ts.load(one_operator("ConvInteger", *inputs, group=groups)[0])._graph, [x.shape]), GPU
    )
    assert "matmul" not in {dispatch.kernel for dispatch in plan.dispatches}
    check_operator(ctx, "ConvInteger", *inputs, group=groups)


def random_view(rng, size):
    """A reshape, a transpose and a slice of so many elements, and the same by NumPy."""
    shape = []
    while size > 1:
        shape.append(int(rng.choice([n for n in range(2, size + 1) if size % n == 0])))
        size //= shape[-1]
    whole = np.arange(np.prod(shape, dtype=np.int64)).reshape(shape or 1)
    picks = tuple(
        slice(None) if rng.random() < 0.7 else slice(rng.integers(n), None, rng.choice([1, 2, -1]))
        for n in whole.shape
    )
    part = whole[picks].transpose(rng.permutation(whole.ndim))
    return View(part.shape, tuple(stride // 8 for stride in part.strides), int(part.flat[0])), part


def test_the_algebra_of_views_agrees_with_numpy():
    rng, found = np.random.default_rng(1), dict.fromkeys(["then", "inverse", "reshaped", "fours", "picks"], 0)
    picture = Value((2, 8, 2, 3), np.dtype("float32"), packed=True)
    packed = np.arange(96).reshape(2, 2, 4, 6).transpose(0, 1, 3, 2).reshape(-1, 4)
    for _ in range(3000):
        view, elements = random_view(rng, 96)
        later, order = random_view(rng, elements.size)
        results = {"then": view.then(later), "inverse": view.inverse(96)}
        results["reshaped"] = view.reshaped(order.shape) if order.size == elements.size else None
        if results["then"]:
            assert (results["then"].apply(np.arange(96)).ravel() == elements.ravel()[order].ravel()).all()
        if results["inverse"]:
            assert (results["inverse"].apply(elements).ravel() == np.arange(96)).all()
        if results["reshaped"]:
            assert (results["reshaped"].apply(np.arange(96)) == elements.reshape(order.shape)).all()
        for axis in range(elements.ndim):
            if fours := view.in_fours(picture, axis):
                lanes = np.moveaxis(packed[fours.apply(np.arange(24))], -1, axis + 1)
                assert (lanes.reshape(elements.shape) == elements).all()
                results["fours"] = fours
        if elements.size % 12 == 0:
            result = Value((2, elements.size // 12, 2, 3), picture.dtype)
            if (picks := picked_channels([view], picture, result)) is not None:
                assert (np.arange(96).reshape(picture.shape)[:, picks].ravel() == elements.ravel()).all()
                results["picks"] = True
        for name, result in results.items():
            found[name] += bool(result)
    assert min(found.values()) > 10, found
