"""Every variant of every kernel that has them, whichever this device would pick."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

import tensel as ts
from tensel._base.profile import SOFTWARE, Profile
from tensel._gl.device import Device
from tensel._kernels.dispatch import Target
from tests.compiler.harness import GPU, broadcasting, runnable
from tests.support.oracle import Const, assert_close, make_model, noise, one_operator, run_onnxruntime


def check_variants(ctx, model, feeds, kind, wanted=lambda name: True, target=None, atol=1e-4):
    """Runs the model once with each variant of the choices whose key starts with `kind`."""
    expected, loaded = run_onnxruntime(model, feeds), ts.load(model)
    tried, untried = [], [None]

    def choose(key, names):
        if not key.startswith(kind):
            return "fused" if "fused" in names else names[0]
        untried[:] = [name for name in names if name not in tried and wanted(name)]
        tried.append(untried.pop(0))
        return tried[-1]

    while untried:
        with ts.Worker(loaded, ctx) as worker:
            worker._target = replace(runnable(ctx, target or worker._target), choose=choose)
            assert_close(worker.run(feeds), expected, atol=atol)
        assert tried
    return tried


def convolution(x_shape, w_shape, **attributes):
    rng = np.random.default_rng(0)
    weights, bias = Const(noise(rng, *w_shape)), Const(noise(rng, w_shape[0]))
    return one_operator("Conv", noise(rng, *x_shape), weights, bias, **attributes)


@pytest.fixture(params=["llvmpipe", "broadcast", "gpu"])
def target(request, ctx):
    if request.param == "broadcast":
        return broadcasting(ctx)
    return GPU if request.param == "gpu" else Target(SOFTWARE)


def a_sample(request, share):
    """Takes one variant in `share`, by its name, and with --slow all."""
    return lambda name: request.config.getoption("--slow") or zlib.crc32(name.encode()) % share == 0


def supplies(names):
    return {name.partition(", ")[2] for name in names}


@pytest.mark.compute
def test_dense_blocks(ctx, target, request):
    case = convolution((2, 1, 9, 19), (18, 1, 2, 2), pads=[1, 0, 0, 1])
    tried = check_variants(ctx, *case, "conv", a_sample(request, 4), target)
    assert len(tried) >= 8 and ("shared" in supplies(tried)) != target.profile.broadcasts_weights
    assert ("uniform" in supplies(tried)) == target.profile.groups_share_weights
    assert ("broadcast" in supplies(tried)) == target.profile.broadcasts_weights


@pytest.mark.compute
def test_pointwise_blocks_with_more_weights_than_are_staged_at_once(ctx):
    case = convolution((1, 280, 13, 11), (10, 280, 1, 1))
    tried = check_variants(ctx, *case, "conv", lambda name: name.startswith("2 pixels x 2"), GPU, atol=3e-4)
    assert supplies(tried) == {"", "uniform", "shared"}


def test_grouped_blocks(ctx, target):
    case = convolution((1, 18, 9, 9), (15, 6, 3, 3), group=3, pads=[1] * 4)
    assert check_variants(
        ctx, *case, "conv", lambda name: name.startswith(("1 pixels x 1", "1 pixels x 3")), target
    )


def test_depthwise_blocks(ctx, target, request):
    case = convolution((2, 5, 11, 12), (5, 1, 3, 2), group=5, pads=[1, 1, 1, 0], strides=[2, 1])
    assert len(check_variants(ctx, *case, "depthwise", a_sample(request, 2), target)) >= 2


def test_separable_blocks(ctx, target, request):
    rng = np.random.default_rng(5)
    feeds = {"x": noise(rng, 2, 6, 11, 12)}
    nodes = [
        helper.make_node("Conv", ["x", "d"], ["c"], group=6, pads=[1, 0, 0, 1]),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("Conv", ["r", "w"], ["y"]),
    ]
    model = make_model(nodes, feeds, ["y"], {"d": noise(rng, 6, 1, 2, 2), "w": noise(rng, 18, 6, 1, 1)})
    share = 9 if Device.of(ctx).has_compute else 1
    assert len(check_variants(ctx, model, feeds, "separable", a_sample(request, share), target)) >= 3


@pytest.mark.parametrize("sizes", [(67, 45, 70), (64, 40, 68)])
def test_matmul_blocks(ctx, target, request, sizes):
    rng, (rows, depth, columns) = np.random.default_rng(1), sizes
    case = one_operator("MatMul", noise(rng, 2, rows, depth), noise(rng, depth, columns))
    assert len(check_variants(ctx, *case, "matmul", a_sample(request, 7), target)) >= 2


@pytest.mark.compute
@pytest.mark.parametrize("shape", [(3, 260, 1), (2, 257, 3)])
def test_every_softmax(ctx, shape):
    case = one_operator("LogSoftmax", noise(np.random.default_rng(2), *shape), axis=1)
    assert len(check_variants(ctx, *case, "log_softmax")) == 2


@pytest.mark.compute
@pytest.mark.parametrize("kind", ["ReduceSum", "ReduceMax"])
@pytest.mark.parametrize("shape", [(3, 64, 1), (2, 9001, 3)])
def test_every_reduction(ctx, kind, shape):
    case = one_operator(kind, noise(np.random.default_rng(2), *shape), Const([1]))
    assert len(check_variants(ctx, *case, "reduce", atol=1e-3)) == 2


def residual_block(rng, size):
    feeds = {"x": noise(rng, 2, 26, *size)}
    constants = {"w": noise(rng, 26, 26, 3, 3) / 15, "b": noise(rng, 26)}
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["c"], pads=[2, 1, 0, 1]),
        helper.make_node("Add", ["c", "x"], ["s"]),
        helper.make_node("Sigmoid", ["s"], ["y"]),
    ]
    return make_model(nodes, feeds, ["y"], constants), feeds


@pytest.mark.compute
def test_winograd_and_direct(ctx, target):
    case = residual_block(np.random.default_rng(3), (45, 39))
    assert len(check_variants(ctx, *case, "3x3", target=target, atol=2e-5)) == 2


@pytest.mark.compute
@pytest.mark.parametrize("shared_tiles", [False, True])
def test_the_defaults_of_a_gpu(ctx, shared_tiles):
    target = Target(Profile(shared_tiles=shared_tiles, threads_to_fill=512, least_winograd_load=2048))
    case = residual_block(np.random.default_rng(4), (9, 7))
    picked = []

    def is_first(name):
        picked.append(name)
        return name == picked[0]

    check_variants(ctx, *case, "conv", is_first, target)
    assert ("shared" in picked[0]) == shared_tiles
