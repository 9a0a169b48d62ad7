"""The budget's margins, in simulated time."""

import numpy as np
import pytest

import tensel as ts
from tensel._gl.timers import rasteriser_threads
from tests.runtime import models
from tests.support.simulated_gpu import SimulatedGpu

MODELS = {
    "one convolution": lambda size: models.convolutions(64, size, [3]),
    "mixed layers": lambda size: models.convolutions(32, size, [3, 1, 1, 5, 1, 3, 1, 1, 3, 1] * 2),
}
SIZES = {"two frames behind": 256, "synchronous": 96}  # a GPU needs more groups to be filled
DEVICES = {"two frames behind": {"lag": 2}, "synchronous": {"lag": 0, "width": 2, "fixed": 30e-6}}


def simulate(ctx, trace, proto, whole_ms, prepare=True, **device):
    """A worker on a simulated device on which the whole inference takes `whole_ms`."""
    gpu = SimulatedGpu(trace, rate=1e-12, **device)
    model = ts.load(proto)
    worker = ts.Worker(model, ctx)
    worker.set_input(0, ts.Tensor(ctx, model.inputs[0].shape))
    fixed, gpu.fixed = gpu.fixed, 0
    worker.schedule()
    gpu.rate *= whole_ms / 1000 / gpu.gpu_seconds / 0.6  # that run was at the idle clock
    gpu.fixed = fixed
    if prepare:
        worker.prepare()
    gpu.waits = 0
    trace.calls.clear()
    return gpu, worker


def steps_of(gpu, worker, budget):
    worker.begin()
    steps = []
    while worker.busy:
        steps.append(gpu.frame_ms(worker.step, budget))
    return steps


def whole_of(gpu, worker):
    return np.mean([gpu.frame_ms(worker.schedule) for _ in range(8)])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("change", [2, 0.5])
def test_margins_hold_when_noisy_costs_change_midway(ctx, trace, name, device, change):
    gpu, worker = simulate(ctx, trace, MODELS[name](SIZES[device]), 60, **DEVICES[device])
    with worker:
        budget, steps, unsliced = 3, [], 0
        for _ in range(2):
            unsliced += 4 * whole_of(gpu, worker)
            steps += [step for _ in range(4) for step in steps_of(gpu, worker, budget)]
            gpu.slowdown = change
        shares = np.array(steps) / budget
        assert np.mean(shares <= 1.25) >= 0.95
        assert np.median(shares) >= 0.7
        assert sum(steps) <= 1.15 * unsliced
        assert gpu.waits == 0 and not trace.waits() and not trace.created()


@pytest.mark.parametrize("device", DEVICES)
def test_it_is_careful_before_it_has_measured(ctx, trace, device):
    gpu, worker = simulate(
        ctx, trace, MODELS["mixed layers"](SIZES[device]), 200, prepare=False, **DEVICES[device]
    )
    with worker:
        first, _, third = (np.array(steps_of(gpu, worker, 4)) / 4 for _ in range(3))
        assert np.mean(first <= 1.25) >= 0.9 and first.max() < 2.5
        assert np.mean(third <= 1.25) >= 0.95 and np.median(third) >= 0.7
        assert gpu.waits == 0


@pytest.mark.parametrize("device", DEVICES)
def test_a_heavy_layer_after_light_ones_is_divided(ctx, trace, device):
    gpu, worker = simulate(ctx, trace, models.heavy_after_light(256), 100, **DEVICES[device])
    with worker:
        assert max(steps_of(gpu, worker, 2)) <= 1.5 * 2
        assert sum(run.dispatch.kernel == "pool" and not run.first for run in trace.runs()) == 20
        heavy = [run for run in trace.runs() if run.dispatch.kernel == "conv"]
        assert len({id(run.dispatch) for run in heavy}) == 1 and len(heavy) > 20


@pytest.mark.parametrize("device", DEVICES)
def test_frames_follow_the_cost_and_not_the_count_of_layers(ctx, trace, device):
    gpu, worker = simulate(ctx, trace, models.tiny_layers(200), 10, **DEVICES[device])
    with worker:
        assert len(steps_of(gpu, worker, 4)) <= whole_of(gpu, worker) / 4 / 0.8 + 1


def test_the_hosts_time_counts(ctx, trace):
    gpu, worker = simulate(ctx, trace, models.tiny_layers(200), 10, host_call=50e-6)
    with worker:
        steps = [step for _ in range(3) for step in steps_of(gpu, worker, 4)]
        assert max(steps) <= 1.25 * 4


def test_one_stall_does_not_spoil_the_estimates(ctx, trace):
    gpu, worker = simulate(ctx, trace, MODELS["mixed layers"](256), 60)
    with worker:
        usual = steps_of(gpu, worker, 3) + steps_of(gpu, worker, 3)
        worker.begin()
        gpu.slowdown = 100
        gpu.frame_ms(worker.step, 3)
        gpu.slowdown = 1
        worker.cancel()
        steps = steps_of(gpu, worker, 3) + steps_of(gpu, worker, 3)
        assert len(steps) <= len(usual) + 6 and np.mean(np.array(steps) <= 1.25 * 3) >= 0.95


def test_slices_fill_the_rasterisers_threads(ctx, trace):
    gpu, worker = simulate(ctx, trace, MODELS["one convolution"](96), 60, lag=0, width=6)
    with worker:
        steps_of(gpu, worker, 3)
        inner = [run for run in trace.runs() if run.first + run.groups < run.dispatch.groups]
        assert len(inner) > 10 and all(run.groups % 6 == 0 for run in inner)


def test_slices_fill_a_wide_gpu_even_past_the_budget(ctx, trace):
    gpu, worker = simulate(ctx, trace, MODELS["one convolution"](320), 10, width=600)
    with worker:
        steps = steps_of(gpu, worker, 0.2)
        assert sum(steps) <= 1.5 * whole_of(gpu, worker)


@pytest.mark.parametrize(("setting", "threads"), [("0", 1), ("3", 3), ("500", 32)])
def test_rasteriser_threads_follow_mesas_setting(monkeypatch, setting, threads):
    monkeypatch.setenv("LP_NUM_THREADS", setting)
    assert rasteriser_threads() == threads


def test_a_gpu_that_never_answers_still_gets_work(ctx, trace):
    gpu, worker = simulate(ctx, trace, models.tiny_layers(200), 10)
    with worker:
        gpu.lag = 10**9
        for _ in range(4):
            assert len(steps_of(gpu, worker, 0.001)) >= 200
        assert gpu.waits == 0 and not trace.created()


def test_a_poll_does_not_wait_for_a_heavy_network(ctx, trace):
    gpu, worker = simulate(ctx, trace, models.network(), 100)
    with worker:
        worker.schedule()
        readback = worker.peek_output("scores").read_async()
        polls = []
        for _ in range(4):
            gpu.frame_ms(lambda: polls.append(readback.ready))
        assert polls == [False, False, False, True]
        assert readback.result().shape == (1, 4) and gpu.waits == 0


def test_timestamps_that_are_not_ready_after_a_finish_are_waited_for(ctx, trace):
    gpu, worker = simulate(ctx, trace, MODELS["one convolution"](256), 60, lag=2, width=64)
    with worker:
        assert worker._backend.lanes == 64
        assert all(cost.seconds < np.inf for plan in worker._backend.plans for cost in plan.costs)
        worker.begin()
        worker.step(1000)  # its timestamps are still in flight, and are no layer's time
        times = []
        whole = gpu.frame_ms(lambda: times.extend(layer.milliseconds for layer in worker.profile()))
        assert sum(times) == pytest.approx(whole / 2, rel=0.2)  # it runs the model twice, and times one
