"""Corners of fusion, layout and memory, each as the smallest graph that reaches it."""

import numpy as np
import pytest
from onnx.helper import make_node as node

import tensel as ts
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._kernels.dispatch import Target
from tests.compiler.harness import compare, own_target
from tests.support.oracle import make_model, noise


def check(ctx, nodes, feeds, constants=None, outputs=("y",), targets=None):
    rng = np.random.default_rng(0)
    feeds, constants = (
        {name: noise(rng, *given) if isinstance(given, tuple) else given for name, given in group.items()}
        for group in (feeds, constants or {})
    )
    compare(ctx, make_model(nodes, feeds, outputs, constants), feeds, targets)


def test_a_pointwise_convolution_on_a_single_column_reads_each_row_of_a_fused_operand(ctx):
    nodes = [node("Conv", ["x", "w"], ["c"]), node("Mul", ["c", "mask"], ["y"])]
    check(ctx, nodes, {"x": (1, 4, 5, 1), "mask": (1, 1, 5, 1)}, {"w": (8, 4, 1, 1)})


def test_a_concatenation_that_no_shader_touches_must_still_fit_a_buffer():
    nodes = [node("Concat", ["a", "b"], ["both"], axis=0), node("Split", ["both"], ["y", "z"], num_outputs=2)]
    half = np.zeros(256, np.float32)
    model = ts.load(make_model(nodes, {"a": half, "b": half}, ["y", "z"]))
    with pytest.raises(ts.DeviceError, match=r"shape \(512,\)"):
        build_plan(Work.of(model._graph, [half.shape] * 2), Target(buffer_bytes=half.nbytes))


@pytest.mark.compute
def test_winograd_writes_a_ragged_batch_with_its_residual_into_a_concatenation(ctx):
    nodes = [
        node("Conv", ["x", "w"], ["c"], pads=[1] * 4),
        node("Add", ["c", "x"], ["sum"]),
        node("Concat", ["sum", "x"], ["both"], axis=0),
        node("GlobalMaxPool", ["both"], ["y"]),
    ]
    offered = []

    def choose(key, variants):
        offered.extend(variants)
        return "winograd" if "winograd" in variants else variants[0]

    feeds, weights = {"x": (2, 26, 31, 30)}, {"w": (26, 26, 3, 3)}
    check(ctx, nodes, feeds, weights, ["y", "sum"], [Target(choose=choose)])
    assert "winograd" in offered


def test_parts_that_repeat_nest_and_belong_to_two_concatenations(ctx):
    nodes = [
        node("Relu", ["x"], ["r"]),
        node("Concat", ["r", "x", "r"], ["inner"], axis=1),
        node("Concat", ["x", "inner", "r", "inner"], ["outer"], axis=1),
        node("Split", ["outer"], ["y", "z"], axis=1, num_outputs=2),
        node("Concat", ["z", "y"], ["swapped"], axis=1),
    ]
    check(ctx, nodes, {"x": (1, 4, 1, 3)}, outputs=["y", "swapped", "inner", "x", "y"])


def test_a_convolution_may_end_as_a_scalar(ctx):
    nodes = [node("Conv", ["x", "w"], ["c"]), node("Squeeze", ["c"], ["y"])]
    check(ctx, nodes, {"x": (1, 4, 1, 1)}, {"w": (1, 4, 1, 1)}, targets=[own_target(ctx)])


@pytest.mark.parametrize(("shape", "channels"), [((1, 4, 16, 16), 4), ((1, 32, 1, 2), 24)])
def test_heads_stay_apart_where_their_results_or_weights_would_not_fit_one_buffer(ctx, shape, channels):
    nodes = [node("Conv", ["x", "w"], ["a"]), node("Conv", ["x", "v"], ["b"])]
    nodes += [node("GlobalMaxPool", ["a"], ["y"]), node("GlobalMaxPool", ["b"], ["z"])]
    weights = dict.fromkeys("wv", (channels, shape[1], 1, 1))
    check(ctx, nodes, {"x": shape}, weights, ["y", "z"], [own_target(ctx, buffer_bytes=4096)])


def test_the_widest_tiles_of_a_matrix_product_fit_the_shared_memory_that_opengl_promises(ctx):
    def widest(key, names):
        shared = [name for name in names if name.endswith("shared")]
        return max(shared, key=lambda name: int(name.split()[3]), default=names[0])

    nodes = [node("MatMul", ["x", "w"], ["y"])]
    check(ctx, nodes, {"x": (8, 8)}, {"w": (8, 256)}, targets=[Target(choose=widest)])


@pytest.mark.parametrize("shape", [(2, 4, 6, 3), (1, 1, 8, 3), (2, 3, 5, 3), (1, 4, 4, 2)])
def test_pixels_with_their_channels_last_reach_a_convolution(ctx, shape):
    nodes = [node("Transpose", ["x"], ["t"], perm=[0, 3, 1, 2]), node("Conv", ["t", "w"], ["y"])]
    check(ctx, nodes, {"x": shape}, {"w": (5, shape[3], 1, 2)})


@pytest.mark.parametrize(("channels", "mode"), [(7, "linear"), (30, "cubic"), (16, "nearest")])
def test_a_resize_of_many_slices_adds_the_residual_of_each(ctx, channels, mode):
    nodes = [node("Resize", ["x", "", "scales"], ["r"], mode=mode), node("Add", ["r", "skip"], ["y"])]
    feeds = {"x": (2, channels, 3, 4), "skip": (2, channels, 6, 8)}
    check(ctx, nodes, feeds, {"scales": np.array([1, 1, 2, 2], np.float32)})
