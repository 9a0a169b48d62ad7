"""What the GPU back end sends to the driver."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import tensel as ts
from tensel._base.profile import GPU
from tensel._gl import compute
from tests.runtime import models
from tests.runtime.models import node, noise, tensor
from tests.support.oracle import assert_close, run_onnxruntime


def sliced(worker, x, budget):
    worker.begin(x)
    steps = 1
    while not worker.step(budget):
        steps += 1
    return steps


def long_sums():
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("Softmax", ["a"], ["b"]),
        node("Transpose", ["b"], ["y"]),
        node("ReduceSum", ["x"], ["total"]),
    ]
    return models.build(nodes, {"x": (64, 300)}, ["y", "total"], {"w": noise(300, 68)})


@pytest.mark.parametrize("proto", [models.network((1, 8, 65, 47)), long_sums()], ids=["network", "sums"])
def test_sliced_results_are_bit_identical(ctx, trace, proto):
    model = ts.load(proto)
    with ts.Worker(model, ctx) as worker:
        x = tensor(ctx, noise(*model.inputs[0].shape))
        whole = worker.run(x)
        for budget in (1e-6, 0.1, 0.7):
            worker.run(np.full(x.shape, np.nan))
            trace.calls.clear()
            sliced(worker, x, budget)
            for index, expected in enumerate(whole):
                assert worker.peek_output(index).numpy().tobytes() == expected.tobytes()
            done = Counter()
            for run in trace.runs():
                assert run.first == done[id(run.dispatch)]
                done[id(run.dispatch)] += run.groups
            assert budget > 1e-6 or len(trace.runs()) > 3 * len(done)


@pytest.mark.parametrize("way", ["schedule", "step"])
def test_work_between_flushes_is_bounded(ctx, trace, monkeypatch, way):
    most = 400_000
    monkeypatch.setattr(compute, "MAX_WORK", most)
    proto, x = models.network((1, 8, 65, 47)), noise(1, 8, 65, 47)
    with ts.Worker(ts.load(proto), ctx) as worker:
        worker.schedule(tensor(ctx, x)) if way == "schedule" else sliced(worker, tensor(ctx, x), 1000)
        assert_close([worker.peek_output().numpy()], run_onnxruntime(proto, {"x": x})[:1], atol=1e-4)
    work, groups, total = 0, 0, 0
    for name, arguments in trace.calls:
        if name == "Flush":
            work = groups = 0
        elif name == "run":
            (run,) = arguments
            work, groups = work + run.groups * run.dispatch.work, groups + run.groups
            total += run.groups * run.dispatch.work
            assert work <= most or groups == 1
    assert total > 10 * most


def test_more_groups_than_one_dispatch_can_hold(ctx, trace):
    shape = (1, 17, 1024, 1024)
    x = np.full(shape, -1, np.float32)
    x[0, :, -1, -1] = np.arange(1, 18)
    with ts.Worker(ts.load(models.build([node("Relu", ["x"], ["y"])], {"x": shape}, ["y"])), ctx) as worker:
        if x.nbytes > worker._target.buffer_bytes:
            pytest.skip("the device's buffers are too small")
        assert np.array_equal(worker.run(x)[0], np.maximum(x, 0))
    assert sum(run.groups for run in trace.runs()) > 65535 >= max(run.groups for run in trace.runs())


def test_a_tensor_past_the_block_limit_is_refused_with_both_sizes(ctx, trace):
    proto = models.build([node("Relu", ["x"], ["y"])], {"x": (1, 32, "h", "w")}, ["y"])
    with ts.Worker(ts.load(proto), ctx) as worker:
        worker._target = replace(worker._target, buffer_bytes=1 << 27)
        with pytest.raises(ts.DeviceError, match=r"253\.1 MiB.*128\.0 MiB"):
            worker.prepare((1, 32, 1080, 1920))
        assert not trace.allocations()
        assert worker.run(np.ones((1, 32, 2, 2)))[0].all()


@pytest.mark.compute
def test_binds_that_repeat_the_previous_dispatchs_are_skipped(ctx, trace):
    with ts.Worker(ts.load(models.tiny_layers(20)), ctx) as worker:
        worker._target = replace(worker._target, profile=GPU)
        worker.prepare()
        trace.calls.clear()
        worker.schedule(ts.Tensor(ctx, (4, 4)))
    # The arena is bound once for reading and once for writing; only the weights change.
    assert sum(name == "bind_to_storage_buffer" for name, _ in trace.calls) == 2 + 20


def test_schedule_iter_queues_one_layer_at_a_time(ctx, trace):
    with ts.Worker(ts.load(models.tiny_layers(5)), ctx) as worker:
        layers = worker.schedule_iter(ts.Tensor(ctx, (4, 4)))
        assert not trace.runs()
        assert [trace.runs()[-1].dispatch.layer for _ in layers] == [0, 1, 2, 3, 4]
        assert not trace.waits()
        assert [item.dispatches for item in worker.profile(np.eye(4))] == [1] * 5


def test_a_cold_start_is_spread_over_steps(ctx, trace):
    with ts.Worker(ts.load(models.network()), ctx) as worker:
        worker.begin(ts.Tensor(ctx, (1, 8, 24, 24)))
        assert not trace.compiles()
        compiles = []
        while worker.busy:
            trace.calls.clear()
            worker.step(1e-3)
            compiles.append(trace.compiles())
    assert max(compiles) == 1 and sum(compiles) > 3


def test_nothing_is_compiled_or_allocated_after_prepare(ctx, trace):
    with ts.Worker(ts.load(models.network()), ctx) as worker:
        x = ts.Tensor(ctx, (1, 8, 24, 24))
        worker.prepare()
        warmed = {run.dispatch.source for run in trace.runs()}
        trace.calls.clear()
        sliced(worker, x, 0.1)
        worker.schedule(x)
        assert not trace.created() and not trace.allocations() and not trace.waits()
        assert {run.dispatch.source for run in trace.runs()} == warmed


def test_workers_on_one_model_share_weights_and_programs(ctx, trace):
    model, x = ts.load(models.network()), noise(1, 8, 24, 24)
    with ts.Worker(model, ctx) as second:
        with ts.Worker(model, ctx) as first:
            expected = first.run(x)
            trace.calls.clear()
            second.prepare()
            assert not trace.compiles()
            weights = {weight.storage.name for weight in second._backend.plans.weights()}
            assert weights and weights == {weight.storage.name for weight in first._backend.plans.weights()}
            assert not any(name == "BufferSubData" and given[0] in weights for name, given in trace.calls)
        assert_close(second.run(x), expected, 0, 0)


def test_random_operators_draw_anew_in_each_inference(ctx):
    proto = models.build([node("RandomUniformLike", ["x"], ["y"], seed=1.0)], {"x": (1000,)}, ["y"])
    x = ts.Tensor(ctx, (1000,))
    with ts.Worker(ts.load(proto), ctx) as first, ts.Worker(ts.load(proto), ctx) as second:
        draws = [first.run(x)[0] for _ in range(3)]
        assert len({draw.tobytes() for draw in draws}) == 3
        second.prepare()
        for draw in draws:
            sliced(second, x, 1e-6)
            assert np.array_equal(second.peek_output().numpy(), draw)


def test_float16_halves_the_activations(ctx):
    proto, x = models.convolutions(16, 48, [3, 3]), noise(1, 16, 48, 48)
    (expected,) = run_onnxruntime(proto, {"x0": x})
    with ts.Worker(ts.load(proto), ctx, precision="float16") as half, ts.Worker(ts.load(proto), ctx) as full:
        errors = [np.abs(worker.run(x)[0] - expected).max() / expected.max() for worker in (half, full)]
        assert 1e-2 > errors[0] > 10 * errors[1]
        assert half.memory_bytes < full.memory_bytes
