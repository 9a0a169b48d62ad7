"""How a FrameBudget shares frames, in simulated time."""

import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tests.support.simulated_gpu import SimulatedGpu, SimulatedLoop
from tests.vision import toys

DEVICES = {0: {"lag": 0, "rate": 2e-10, "width": 2}, 2: {"lag": 2, "rate": 2.6e-11}}
every_device = pytest.mark.parametrize("lag", [0, 2])


def ticks(gpu, budget, count):
    return np.array([gpu.frame_ms(budget.tick) for _ in range(count)]) / budget.budget_ms


@every_device
@pytest.mark.parametrize("seed", range(4))
def test_busy_workers_get_their_shares_and_together_keep_the_budget(ctx, trace, endless, lag, seed):
    gpu, budget = SimulatedGpu(trace, **DEVICES[lag]), ts.FrameBudget(ctx, 4)
    shares = np.random.default_rng(seed).choice([0.5, 1, 2, 3], 2 + seed % 2)
    for share in shares:
        budget.attach(*endless(192), share=share)
    used = ticks(gpu, budget, 150)
    assert np.mean(used <= 1.25) >= 0.95 and np.median(used) >= 0.7
    spent = np.array([stats.ms_per_frame for stats in budget.stats.values()])
    np.testing.assert_allclose(spent / spent.sum(), shares / shares.sum(), atol=0.03)
    assert spent.sum() == pytest.approx(4 * used[-120:].mean(), rel=0.1)


@every_device
def test_a_light_worker_finishes_in_every_frame_and_leaves_the_rest_to_a_heavy_one(ctx, trace, endless, lag):
    gpu, budget = SimulatedGpu(trace, **DEVICES[lag]), ts.FrameBudget(ctx, 4)
    heavy, light = budget.attach(*endless(192)), budget.attach(*endless(4, channels=4))
    SimulatedLoop(gpu, 1, 1, vsync=True).run(budget.tick, 150)
    assert budget.stats[light].results_per_second == pytest.approx(60, abs=1) and budget.stats[light].age == 0
    assert budget.stats[heavy].ms_per_frame > 0.7 * 4 and budget.stats[heavy].age > 1


@pytest.mark.parametrize("rate", [7, 15, 25])
@pytest.mark.parametrize("kind", ["worker", "task"])
def test_max_rate_caps_results_and_does_not_age_them(ctx, trace, endless, rate, kind):
    gpu, budget, ages = SimulatedGpu(trace, rate=1e-11), ts.FrameBudget(ctx, 4), []
    if kind == "worker":
        subject = budget.attach(*endless(8), max_rate=rate)
    else:
        task = vision.PersonSegmenter(ctx, toys.selfie()).prepare((64, 64))
        source = ctx.texture((64, 64), 4)
        subject = budget.attach(task, lambda result: ages.append(result.age), source=source, max_rate=rate)
    SimulatedLoop(gpu, 1, 1, vsync=True).run(budget.tick, 130)
    assert budget.stats[subject].results_per_second == pytest.approx(rate, abs=0.6)
    assert not any(ages) and budget.stats[subject].age <= 60 / rate


@every_device
def test_conversions_of_large_pictures_are_charged_and_spread(ctx, trace, lag):
    gpu, budget = SimulatedGpu(trace, rate=1e-12, lag=lag, pixel=2e-8), ts.FrameBudget(ctx, 2)
    picture, results = ctx.texture((768, 512), 4), []  # each of the two conversions takes 8 ms
    with vision.ImageFilter(ctx, toys.negative()).prepare(picture) as task:
        budget.attach(task, results.append, source=picture)
        gpu.waits = 0
        used = ticks(gpu, budget, 200)
    assert np.mean(used <= 1.25) >= 0.95 and np.median(used) >= 0.7
    assert len(results) >= 12 and gpu.waits == 0


class OwnTask:
    """It takes `seconds` whatever it is offered."""

    busy, result = False, None

    def __init__(self, gpu, seconds):
        self.gpu, self.seconds, self.calls = gpu, seconds, 0

    def update(self, picture, budget_ms, frame):
        assert budget_ms > 0
        self.gpu.host_seconds += self.seconds
        self.calls += 1
        return True


@pytest.mark.parametrize("times", [(12, 12, 12), (8, 8, 0.5)])
def test_tasks_that_do_not_fit_into_one_frame_together_take_turns(ctx, trace, endless, times):
    gpu, budget = SimulatedGpu(trace, rate=2e-10), ts.FrameBudget(ctx, 10)
    budget.attach(endless(8)[0]).cancel()  # one that is idle must not keep the first place
    tasks = [budget.attach(OwnTask(gpu, ms / 1000), source=ctx.texture((1, 1), 1)) for ms in times]
    assert max(ticks(gpu, budget, 90)[3:]) <= max(*times, 10) / 10 + 0.01
    assert min(task.calls for task in tasks) >= 28


def test_a_users_task_may_step_its_worker_to_the_end(ctx, trace, endless):
    gpu, budget, (worker, _) = SimulatedGpu(trace, rate=2e-10), ts.FrameBudget(ctx, 1), endless(192)

    class Blocking(OwnTask):
        def update(self, picture, budget_ms, frame):
            return any(worker.step(budget_ms) for _ in range(10_000))

    task = budget.attach(Blocking(gpu, 0), source=ctx.texture((1, 1), 1))
    spent = gpu.frame_ms(budget.tick)
    assert not worker.busy and budget.stats[task].ms_per_frame == pytest.approx(spent, rel=0.3)


def test_callbacks_may_detach_and_an_error_in_one_loses_no_other_result(ctx, endless):
    budget, seen = ts.FrameBudget(ctx, 10_000), []
    first, second, third = (endless(8)[0] for _ in range(3))
    budget.attach(first, lambda worker: budget.detach(second) or 1 / 0)
    budget.attach(second, seen.append)
    budget.attach(third, seen.append)
    with pytest.raises(ZeroDivisionError):
        budget.tick()
    budget.tick()
    assert seen == [third] and list(budget.stats) == [first, third]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda ctx, budget, task: ts.FrameBudget(ctx, 0), "budget_ms"),
        (lambda ctx, budget, task: ts.FrameBudget(ctx, fps="60"), "fps"),
        (lambda ctx, budget, task: budget.attach(task), "`source` must be"),
        (lambda ctx, budget, task: budget.attach(task, source=ctx.texture((1, 1), 1), share=0), "share"),
        (
            lambda ctx, budget, task: budget.attach(task, source=ctx.texture((1, 1), 1), max_rate=-1),
            "max_rate",
        ),
        (lambda ctx, budget, task: budget.attach("person"), "Expected a Worker or a task"),
    ],
)
def test_mistakes_are_named(ctx, call, words):
    budget = ts.FrameBudget(ctx)
    with pytest.raises(ts.InputError, match=words):
        call(ctx, budget, OwnTask(None, 0))
    assert not budget.stats
