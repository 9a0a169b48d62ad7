import numpy as np
import pytest

import tensel as ts
from tensel._compiler.lower import Work, lower
from tensel._formats.header import Header
from tensel._ir.graph import Graph, Node, Port
from tensel._kernels.dispatch import Target
from tensel._model.model import Model
from tests.support.oracle import (
    Const,
    assert_close,
    check_operator,
    noise,
    one_operator,
    run_gpu,
    run_onnxruntime,
)

INT64_MAX = np.iinfo(np.int64).max


@pytest.mark.parametrize("seed", range(10))
def test_top_k_with_ties(ctx, seed):
    rng = np.random.default_rng(seed)
    shape, axis = rng.integers(1, 4, 3), int(rng.integers(-3, 3))
    shape[axis] = rng.choice([1, 7, 70, 900, 5000])
    x = rng.integers(-20, 20, shape).astype([np.float32, np.int64][seed % 2])
    for k in {1, min(5, shape[axis]), rng.integers(1, shape[axis] + 1), shape[axis]}:
        check_operator(ctx, "TopK", x, Const([k]), outputs=2, axis=axis, largest=seed // 2 % 2)


@pytest.mark.parametrize("k", [1, 300])
def test_top_k_of_a_detectors_scores(ctx, k):
    check_operator(ctx, "TopK", noise(np.random.default_rng(k), 1, 8400 * 80 + 3), Const([k]), outputs=2)


def test_top_k_among_the_values_that_pad_a_row(ctx):
    x = np.full((2, 1001), np.iinfo(np.int32).min, np.int32)
    x[:, -1] = 0
    check_operator(ctx, "TopK", x, Const([9]), outputs=2)


@pytest.mark.parametrize("given", [np.asarray, Const])
def test_top_k_orders_special_floats(ctx, given):
    x = np.array([-0.0, np.inf, 0.0, np.nan, -np.inf, -1, -0.0], np.float32)
    values, order = run_gpu(ctx, *one_operator("TopK", given(x), outputs=2, opset=9, k=7))
    assert order.tolist() == [3, 1, 0, 2, 6, 5, 4]
    np.testing.assert_array_equal(values, x[order])


def scene(rng, batches, classes, count, size):
    corners = rng.uniform(0, 100, (batches, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(-size / 4, size, corners.shape)], -1)
    return boxes.astype(np.float32), rng.random((batches, classes, count), np.float32)


@pytest.mark.parametrize("seed", range(10))
def test_suppression(ctx, seed):
    rng = np.random.default_rng(seed)
    boxes, scores = scene(rng, *rng.integers(1, 4, 2), rng.choice([1, 33, 129, 700]), 40)
    limit = Const([rng.choice([1, 20, INT64_MAX])])
    threshold = None if seed % 3 == 0 else np.float32([rng.random()])
    overlap = np.float32([rng.random()])
    inputs = boxes, scores.round(2), limit, overlap, threshold
    check_operator(ctx, "NonMaxSuppression", *inputs, center_point_box=seed % 2)


@pytest.mark.parametrize(
    ("classes", "count", "size", "threshold"),
    [(80, 9000, 20, 0.999), (80, 9000, 20, 1), (1, 4000, 3, 0), (1, 70_000, 500, 0)],
    ids=["few pass", "none passes", "most are kept", "past the loop cap"],
)
def test_suppression_of_many_boxes(ctx, classes, count, size, threshold):
    boxes, scores = scene(np.random.default_rng(0), 1, classes, count, size)
    settings = Const([INT64_MAX]), Const([0.2], np.float32), Const([threshold], np.float32)
    check_operator(ctx, "NonMaxSuppression", boxes, scores, *settings)


def test_suppression_keeps_nothing_without_a_limit_or_boxes(ctx):
    rng = np.random.default_rng(0)
    check_operator(ctx, "NonMaxSuppression", *scene(rng, 1, 2, 5, 9))
    check_operator(ctx, "NonMaxSuppression", *scene(rng, 1, 2, 0, 9), Const([3]))


def test_padded_suppression_does_not_cut_the_plan(ctx):
    boxes, scores = scene(np.random.default_rng(0), 2, 3, 200, 50)
    settings = {"limit": np.array([10]), "overlap": np.float32([0.3]), "least": np.float32([0.97])}
    names = ["boxes", "scores", *settings]
    node = Node("PaddedNonMaxSuppression", names, ["rows", "count"], 1, domain="tensel")
    inputs = [Port("boxes", boxes.dtype), Port("scores", scores.dtype)]
    graph = Graph([node], inputs, [Port("rows"), Port("count")], settings)
    assert lower(Work.of(graph, [boxes.shape, scores.shape])).graph_break is None
    (kept,) = run_onnxruntime(*one_operator("NonMaxSuppression", boxes, scores, *settings.values()))
    assert 0 < len(kept) < 60
    padded = np.pad(kept, [(0, 60 - len(kept)), (0, 0)])
    with ts.Worker(Model(graph, Header({"": 21, "tensel": 1})), ctx) as worker:
        assert_close(worker.run(boxes, scores), [padded, np.array([len(kept)])])


@pytest.mark.parametrize("shape", [(5,), (3, 0), (2, 3, 70), (300, 400)])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_non_zero_and_compress(ctx, shape, share):
    rng = np.random.default_rng(0)
    x = noise(rng, *shape) * (rng.random(shape) < share)
    check_operator(ctx, "NonZero", x)
    check_operator(ctx, "Compress", x, rng.random(x.size // 2) < share)
    check_operator(ctx, "Compress", x, rng.random(shape[-1] + 2) < share, axis=-1)


@pytest.mark.parametrize("seed", range(8))
def test_unique(ctx, seed):
    rng = np.random.default_rng(seed)
    axis = [None, 0, 1, -1][seed % 4]
    shape = rng.integers(1, 4, 3)
    shape[axis or 0] = 60
    x = rng.integers(-1, 1 if axis is not None else 30, shape).astype(np.float32)
    check_operator(ctx, "Unique", x, outputs=4, sorted=seed // 4, **({} if axis is None else {"axis": axis}))


def test_unique_past_the_loop_cap(ctx):
    x = np.random.default_rng(0).integers(0, 3, 70_000).astype(np.float32)
    check_operator(ctx, "Unique", x, outputs=4)


@pytest.mark.parametrize(
    "target", [None, pytest.param(Target(), marks=pytest.mark.compute)], ids=["this device", "any GPU"]
)
def test_suppression_in_slices_over_changing_scenes(ctx, target):
    rng = np.random.default_rng(0)
    settings = Const([INT64_MAX]), Const([0.4], np.float32), Const([0.5], np.float32)
    model, feeds = one_operator("NonMaxSuppression", *scene(rng, 1, 3, 900, 20), *settings)
    with ts.Worker(ts.load(model), ctx) as worker:
        worker._target = target or worker._target
        for scale in (2, 0.51, 0, 1):
            boxes, scores = scene(rng, 1, 3, 900, 20)
            feeds = dict(zip(feeds, (boxes, scale * scores), strict=True))
            worker.begin(*(ts.Tensor.from_numpy(ctx, array) for array in feeds.values()))
            while not worker.step(budget_ms=0.01):
                pass
            assert_close([worker.peek_output().numpy()], run_onnxruntime(model, feeds))
