"""Changing input shapes, and sizes that depend on data."""

import numpy as np
import pytest

import tensel as ts
from tensel._runtime import plan_cache
from tests.runtime import models
from tests.runtime.models import node, noise, tensor
from tests.support.oracle import assert_close, run_onnxruntime
from tests.support.simulated_gpu import SimulatedGpu


@pytest.fixture
def plans_built(monkeypatch):
    built, build = [], plan_cache.build_plan
    monkeypatch.setattr(plan_cache, "build_plan", lambda *arguments: built.append(1) or build(*arguments))
    return built


def test_a_shape_seen_before_plans_compiles_and_allocates_nothing(ctx, trace, plans_built):
    proto = models.network((1, 8, "h", "w"))
    inputs = [noise(1, 8, *size) for size in ((24, 24), (33, 47), (8, 6))]
    with ts.Worker(ts.load(proto), ctx) as worker:
        for x in inputs:
            worker.run(x)
        trace.calls.clear()
        for x in inputs:
            assert_close(worker.run(x), run_onnxruntime(proto, {"x": x}), atol=1e-4)
        assert len(plans_built) == 3 and not trace.created() and not trace.allocations()


def test_the_cache_is_bounded_and_keeps_programs_and_recent_shapes(ctx, trace, plans_built, monkeypatch):
    monkeypatch.setattr(plan_cache, "MAX_SHAPES", 2)
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    w = noise(4, 4)
    with ts.Worker(ts.load(models.build(nodes, {"x": ("n", 4)}, ["y"], {"w": w})), ctx) as worker:
        for rows in (1, 40, 8, 40, 9, 40, 10, 40):
            worker.run(noise(rows, 4))
        assert len(plans_built) == 5 and len(list(worker._backend.plans)) == 2
        trace.calls.clear()
        assert_close(worker.run(noise(1, 4)), [noise(1, 4) @ w])
        assert len(plans_built) == 6 and not trace.created()


def policy():
    nodes = [
        node("Gemm", ["x", "w", "b"], ["hidden"]),
        node("Mul", ["hidden", "gain"], ["scaled"]),
        node("Softmax", ["scaled"], ["y"]),
    ]
    return models.build(nodes, {"x": ("n", 8), "gain": ("n", 1)}, ["y"], {"w": noise(8, 20), "b": noise(20)})


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_no_size_of_a_prepared_range_plans_compiles_or_allocates(ctx, trace, plans_built, backend):
    proto, sizes = policy(), range(plan_cache.MAX_SHAPES + 4)
    feeds = {"x": noise(sizes[-1], 8), "gain": noise(sizes[-1], 1)}
    buffers = {name: ctx.buffer(array) for name, array in feeds.items()}
    with ts.Worker(ts.load(proto), ctx, backend=backend) as worker:
        before = worker.run(noise(2, 8), noise(2, 1))
        progress = list(worker.prepare_iter({"x": (sizes, 8), "gain": (list(sizes), 1)}))
        assert progress == sorted(progress) and (progress[0], progress[-1]) == (0, 1)
        np.testing.assert_array_equal(worker.peek_output(), before[0])
        plans_built.clear(), trace.calls.clear()
        for n in np.random.default_rng(0).permutation(sizes):
            worker.schedule({k: ts.Tensor.from_buffer(ctx, buffers[k], feeds[k][:n].shape) for k in feeds})
            expected = run_onnxruntime(proto, {name: array[:n] for name, array in feeds.items()})
            assert_close([worker.peek_output().numpy()], expected)
        assert not plans_built and not trace.created() and not trace.allocations()


def test_prepared_plans_outlast_other_shapes_with_the_parts_that_a_value_sets(ctx, plans_built, monkeypatch):
    monkeypatch.setattr(plan_cache, "MAX_SHAPES", 1)
    monkeypatch.setattr(plan_cache, "MAX_PARTS", 1)
    proto = models.build([node("Tile", ["x", "times"], ["y"])], {"x": ("n", 3), "times": ((2,), 7)}, ["y"])
    times = np.int64([2, 1])
    with ts.Worker(ts.load(proto), ctx) as worker:
        worker.prepare(([3, 1], 3), times)
        worker.prepare((2, 3), times)
        for rows in (7, 8, 9):
            worker.run(noise(rows, 3), times)
        plans_built.clear()
        for rows in (1, 2, 3):
            assert_close(worker.run(noise(rows, 3), times), [np.tile(noise(rows, 3), times)])
        assert not plans_built and len(list(worker._backend.plans)) == 2 * (3 + 1)


@pytest.mark.parametrize(
    ("message", "shapes"),
    [
        ("have 2 and 3 sizes", [(range(2), 8), (range(3), 1)]),
        ("1 to 10,000 sizes", [(range(0), 8), (1, 1)]),
        ("1 to 10,000 sizes", [(range(10**30), 8), (1, 1)]),
        ("negative", [(range(-1, 2), 8), (1, 1)]),
        ("whole numbers", [([1, 2.5], 8), (1, 1)]),
        (r"has shape \('n', 8\) and got \(1, 7\)", [(1, range(7, 9)), (1, 1)]),
        ("as one tuple", [range(1, 3), (1, 1)]),
    ],
)
def test_a_wrong_range_is_refused_before_any_work(ctx, plans_built, message, shapes):
    with ts.Worker(ts.load(policy()), ctx) as worker, pytest.raises(ts.InputError, match=message):
        worker.prepare_iter(*shapes)
    assert not plans_built


def test_a_changing_count_compiles_nothing_and_creates_no_object(ctx, trace, monkeypatch):
    monkeypatch.setattr(plan_cache, "MAX_PARTS", 4)
    proto = models.detector()
    inputs = {name: tensor(ctx, array) for name, array in models.detections(0).items()}
    with ts.Worker(ts.load(proto), ctx) as worker:
        worker.prepare()
        trace.calls.clear()
        for count in (6, 0, 1, 200, 33, 0, 0, 2, 12, 7, 3, 130, 6, 1):
            feeds = models.detections(count)
            for name, array in feeds.items():
                inputs[name].write(array)
            worker.begin(inputs)
            progress = [0]
            while not worker.step(0.5):
                progress.append(worker.progress)
            assert progress == sorted(progress) and progress[-1] < 1
            assert not trace.created() and not trace.waits()
            results = [worker.peek_output(index).numpy() for index in range(3)]
            assert results[2] == count
            assert_close(results, run_onnxruntime(proto, feeds), atol=1e-4)


def test_step_waits_for_a_count_over_frames(ctx, trace):
    gpu = SimulatedGpu(trace, rate=1e-12)
    with ts.Worker(ts.load(models.detector()), ctx) as worker:
        worker.prepare()
        worker.begin({name: tensor(ctx, array) for name, array in models.detections(3).items()})
        gpu.waits, reads = 0, []
        while worker.busy:
            trace.calls.clear()
            gpu.frame_ms(worker.step, 100)
            reads.append(sum(name == "GetBufferSubData" for name, _ in trace.calls))
        assert reads == [0, 0, 0, 1] and gpu.waits == 0


def test_the_part_after_a_cut_may_need_a_larger_arena(ctx):
    nodes = [
        node("NonZero", ["x"], ["at"]),
        node("Cast", ["at"], ["row"], to=1),
        node("Transpose", ["row"], ["column"]),
        node("Mul", ["row", "column"], ["table"]),
        node("Neg", ["x"], ["carried"]),
    ]
    proto = models.build(nodes, {"x": (300,)}, ["table", "carried"])
    with ts.Worker(ts.load(proto), ctx) as worker:
        for threshold in (2, -9, 9, 0):
            x = np.maximum(noise(300) - threshold, 0)
            layers = list(worker.schedule_iter(tensor(ctx, x)))
            assert len(layers) == len(worker._model.layers)
            assert_close([worker.peek_output(i).numpy() for i in (0, 1)], run_onnxruntime(proto, {"x": x}))


def test_a_loop_that_depends_on_data_holds_no_more_for_more_trips(ctx, trace, plans_built, monkeypatch):
    monkeypatch.setattr(plan_cache, "MAX_PARTS", 8)
    with ts.Worker(ts.load(models.countdown()), ctx) as worker:
        worker.prepare()
        assert worker.run(19.5) == [-0.5]
        memory, _ = worker.memory_bytes, trace.calls.clear()
        assert worker.run(99.25) == [-0.75]
        assert worker.memory_bytes == memory and not trace.created()
        assert len(list(worker._backend.plans)) <= 1 + 8
        worker.run(2.5)
        plans_built.clear()
        assert worker.run(2.25) == [-0.75] and not plans_built


def test_prepare_survives_zeros_that_the_model_cannot_take(ctx):
    inputs = {"x": (4, 6), "shape": ((3,), 7)}
    with ts.Worker(
        ts.load(models.build([node("Reshape", ["x", "shape"], ["y"])], inputs, ["y"])), ctx
    ) as worker:
        with pytest.warns(RuntimeWarning, match="values of 'shape'"):
            worker.prepare()
        with pytest.raises(ts.TenselError, match="Reshape"):
            worker.run(noise(4, 6), [5, 5, 5])
        assert_close(worker.run(noise(4, 6), [2, 3, 4]), [noise(4, 6).reshape(2, 3, 4)])
