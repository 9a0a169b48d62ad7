"""`FrameBudget(fps=60)` in simulated games."""

import numpy as np
import pytest

import tensel as ts
from tests.support.simulated_gpu import SimulatedGpu, SimulatedLoop

PACING = {
    "vsync": {"vsync": True},
    "free-running": {"vsync": False},
    "limiter": {"vsync": False, "limited": True},
}
DEVICES = {
    "two frames behind": {"lag": 2, "rate": 2.7e-11},
    "synchronous": {"lag": 0, "width": 2, "rate": 1e-10},
}
every_loop = pytest.mark.parametrize(("pacing", "device"), [(p, d) for p in PACING for d in DEVICES])


def game(ctx, trace, endless, pacing, device, gpu_ms):
    gpu = SimulatedGpu(trace, **DEVICES[device])
    budget = ts.FrameBudget(ctx, fps=60)
    budget.attach(*endless(256))
    trace.calls = Discarded()
    return SimulatedLoop(gpu, cpu_ms=1, gpu_ms=gpu_ms, **PACING[pacing]), budget


class Discarded(list):
    def append(self, call):
        pass


def missed(periods):
    """A frame that is shown a refresh late or, without vsync, five that are too slow together."""
    return (periods > 1.5) | (np.convolve(np.minimum(periods, 1.5), np.ones(5) / 5)[: len(periods)] > 1.11)


@every_loop
def test_it_fills_the_free_time_and_backs_off_when_the_host_doubles(ctx, trace, endless, pacing, device):
    loop, budget = game(ctx, trace, endless, pacing, device, gpu_ms=5)
    loop.run(budget.tick, 200)
    used, periods = loop.run(budget.tick, 1200)
    print(f"uses {used.mean() / loop.free_ms:.0%}, misses {missed(periods).mean():.2%}")
    assert used.mean() >= 0.7 * loop.free_ms
    assert missed(periods).mean() < 0.01 and periods.mean() < 1.01

    loop.cpu_ms, loop.gpu_ms = 2 * loop.cpu_ms, 2 * loop.gpu_ms
    loop.run(budget.tick, 10)
    used, periods = loop.run(budget.tick, 40)
    assert not missed(periods).any() and periods.mean() < 1.01
    loop.run(budget.tick, 150)
    used, periods = loop.run(budget.tick, 400)
    print(f"then {used.mean() / loop.free_ms:.0%}, misses {missed(periods).mean():.2%}")
    assert used.mean() >= 0.7 * loop.free_ms and missed(periods).mean() < 0.01


@pytest.mark.parametrize("pacing", PACING)
def test_it_takes_time_that_the_host_gives_up(ctx, trace, endless, pacing):
    loop, budget = game(ctx, trace, endless, pacing, "two frames behind", gpu_ms=13)
    loop.run(budget.tick, 200)
    loop.gpu_ms = 3
    loop.run(budget.tick, 500)
    assert loop.run(budget.tick, 100)[0].mean() >= 0.7 * loop.free_ms


def test_a_host_that_is_too_slow_by_itself_still_gets_results(ctx, trace, endless):
    loop, budget = game(ctx, trace, endless, "vsync", "two frames behind", gpu_ms=25)
    loop.run(budget.tick, 50)
    assert 0.1 < loop.run(budget.tick, 50)[0].mean() < 1


@pytest.mark.parametrize("device", DEVICES)
def test_a_host_far_from_the_rate_gives_a_share_of_its_time_until_it_recovers(ctx, trace, endless, device):
    loop, budget = game(ctx, trace, endless, "vsync", device, gpu_ms=100)
    loop.run(budget.tick, 30)
    assert 15 < loop.run(budget.tick, 20)[0].mean() < 30
    loop.gpu_ms = 5
    loop.run(budget.tick, 30)
    assert missed(loop.run(budget.tick, 100)[1]).sum() <= 1


def test_the_budget_does_not_grow_while_nothing_uses_it(ctx, trace):
    loop = SimulatedLoop(SimulatedGpu(trace, rate=2e-10), cpu_ms=1, gpu_ms=5, vsync=True)
    budget = ts.FrameBudget(ctx, 3, fps=60)
    loop.run(budget.tick, 100)
    assert budget.budget_ms == pytest.approx(3)
