"""Elapsed-time queries cannot nest, so tensel's must keep out of the host's way."""

import numpy as np
import pytest

import tensel as ts
from tensel._base import profile
from tensel._gl import timers
from tensel._gl.device import Device
from tensel._runtime.budget.allowance import Allowance
from tests.runtime import models

_TIME_ELAPSED, _CURRENT_QUERY = 0x88BF, 0x8865


def running_query(gl):
    return gl.ask(gl.GetQueryiv, _TIME_ELAPSED, _CURRENT_QUERY)[0]


@pytest.fixture
def device(ctx):
    return Device.of(ctx)


def timed(timer):
    timer.start()
    timer.mark("work")
    timer.stop()
    return [label for label, _ in timer.finished(wait=True)]


def test_it_gives_way_to_the_hosts_query_and_then_times_again(ctx, device):
    earlier = timers.ElapsedTimer(device)
    with ctx.query(time=True):
        hosts, later = running_query(device.gl), timers.ElapsedTimer(device)
        assert timed(earlier) == timed(later) == []
        assert running_query(device.gl) == hosts != 0
    assert timed(earlier) == timed(later) == ["work"]
    assert running_query(device.gl) == 0


def test_a_worker_leaves_no_query_running_but_the_hosts(ctx, device, trace, monkeypatch):
    monkeypatch.setattr(device, "profile", profile.GPU)
    monkeypatch.setattr(timers, "timer_for", timers.ElapsedTimer)
    monkeypatch.setitem(device._services, Allowance, Allowance(device))

    def queries_begun(worker):
        before = running_query(device.gl)
        trace.calls.clear()
        worker.begin(models.tensor(ctx, np.ones((2, 4), np.float32)))
        while worker.busy:
            worker.step(1e-3)
            assert running_query(device.gl) == before
        assert (worker.peek_output().numpy() == 3).all()
        return sum(name == "BeginQuery" for name, _ in trace.calls)

    with ts.Worker(ts.load(models.affine()), ctx) as worker:
        worker.prepare((2, 4))
        assert running_query(device.gl) == 0 and queries_begun(worker)
        with ctx.query(time=True):
            assert not queries_begun(worker)
        trace.fakes["run"] = lambda run: 1 / 0
        with pytest.raises(ZeroDivisionError):
            queries_begun(worker)
        assert running_query(device.gl) == 0
