"""After a fault there is a clear error, the host's state is intact, and the worker can go on."""

import gc
import sys
import threading
from collections import Counter

import numpy as np
import pytest

import tensel as ts
from tensel._gl import api, programs
from tensel._gl.device import Device
from tests.runtime import models
from tests.runtime.models import noise, tensor
from tests.support.host import Host, live_objects, snapshot
from tests.support.oracle import assert_close, run_onnxruntime

FEEDS = models.detections(5)


@pytest.fixture
def baseline(ctx):
    """The live objects, with none left over from other tests."""
    gc.collect()
    with ts.Worker(ts.load(models.affine()), ctx) as worker:
        worker.run(np.ones((1, 4)))  # the driver keeps a deleted program until another has run
    return live_objects(ctx)


def test_out_of_memory_at_any_allocation(ctx, baseline, monkeypatch):
    proto, gl = models.detector(), Device.of(ctx).gl
    model, expected = ts.load(proto), run_onnxruntime(proto, FEEDS)
    left = [-1]

    def failing(target, size, *rest, allocate=gl.BufferData):
        left[0] -= 1
        allocate(target, size if left[0] else 1, *rest)  # a failure leaves the buffer without its memory

    monkeypatch.setattr(gl, "BufferData", failing)
    with ts.Worker(model, ctx) as keeps_programs:
        keeps_programs.run(FEEDS)
        for allocation in range(1, 100):
            with ts.Worker(model, ctx) as worker:
                left[0] = allocation
                try:
                    worker.run(FEEDS)
                    if left[0] > 0:
                        break
                except ts.DeviceError as error:
                    assert "out of memory" in str(error) and not worker.busy
                assert_close(worker.run(FEEDS), expected, atol=1e-4)
    assert 5 < allocation < 99 and live_objects(ctx) == baseline


def test_a_failed_growth_does_not_break_the_plans_before_it(ctx, monkeypatch):
    gl = Device.of(ctx).gl

    def failing(target, size, *rest, allocate=gl.BufferData):
        allocate(target, size if size < 1 << 20 else 4, *rest)

    monkeypatch.setattr(gl, "BufferData", failing)
    with ts.Worker(ts.load(models.affine()), ctx) as worker:
        worker.run(np.ones((100, 4)))
        with pytest.raises(ts.DeviceError, match="out of memory"):
            worker.run(np.ones((100_000, 4)))
        assert (worker.peek_output().numpy() == 3).all()
        assert (worker.run(np.zeros((100, 4)))[0] == 1).all()


def test_a_shader_that_does_not_compile(ctx, monkeypatch):
    proto, x, compile_shader = models.network(), noise(1, 8, 24, 24), programs.compile_program
    compiles = iter(range(1000))

    def third_is_refused(ctx, source, *others):
        return compile_shader(ctx, source + "not GLSL" * (next(compiles) == 2), *others)

    with Host(ctx), ts.Worker(ts.load(proto), ctx) as worker:
        monkeypatch.setattr(programs, "compile_program", third_is_refused)
        state, before = snapshot(ctx), live_objects(ctx)
        with pytest.raises(ts.DeviceError, match=r"could not compile.*tensel doctor"):
            worker.run(x)
        assert snapshot(ctx) == state and not worker.busy
        assert_close(worker.run(x), run_onnxruntime(proto, {"x": x}), atol=1e-4)
        worker.release()
        # moderngl keeps the program object of a failed compile, and does not tell its name.
        assert live_objects(ctx) - before in (Counter(), Counter(Program=1))


def test_an_interrupt_at_any_gl_call_of_a_step(ctx, trace):
    proto = models.detector()
    old_feeds = models.detections(3)
    old, new = run_onnxruntime(proto, old_feeds), run_onnxruntime(proto, FEEDS)
    inputs = {name: tensor(ctx, array) for name, array in FEEDS.items()}

    class Interrupting(list):
        left = -1

        def append(self, call):
            self.left -= 1
            if self.left == 0:
                raise KeyboardInterrupt

    trace.calls = calls = Interrupting()
    with Host(ctx), ts.Worker(ts.load(proto), ctx) as worker:
        worker.run(FEEDS)
        state = snapshot(ctx)
        for moment in range(1, 1000, 3):
            worker.run(old_feeds)
            worker.begin(inputs, tag="new")
            calls.left = moment
            try:
                while not worker.step(1000):
                    pass
                break
            except KeyboardInterrupt:
                assert snapshot(ctx) == state, moment
            assert not worker.busy
            shown = [worker.peek_output(index).numpy() for index in range(3)]
            assert_close(shown, new if worker.tag == "new" else old, atol=1e-4)
        calls.left = -1
        assert 50 < moment < 990
        assert_close(worker.run(FEEDS), new, atol=1e-4)


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
@pytest.mark.parametrize("gc_mode", [None, "auto"])
def test_a_dropped_worker_makes_no_gl_call_on_the_collecting_thread(ctx, baseline, trace, backend, gc_mode):
    previous, ctx.gc_mode = ctx.gc_mode, gc_mode
    try:
        worker = ts.Worker(ts.load(models.network()), ctx, backend=backend)
        x = ts.Tensor(ctx, (1, 8, 24, 24))
        worker.schedule(x)
        cycle = [worker, x, worker.peek_output().read_async(), worker.schedule_iter(x)]
        cycle.append(cycle)
        holding = live_objects(ctx)
        gc.disable()
        del worker, x, cycle
        trace.calls.clear()
        collector = threading.Thread(target=gc.collect)
        collector.start()
        collector.join()
        assert not trace.calls and live_objects(ctx) == holding
        Device.of(ctx).enter()
        assert live_objects(ctx) == baseline
    finally:
        gc.enable()
        ctx.gc_mode = previous


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_a_context_that_is_destroyed_first(ctx, backend):
    bystanders = [tensor(ctx, noise(4, seed=seed)) for seed in range(8)]
    before = live_objects(ctx)
    other = ts.create_context()
    other.gc_mode = "auto"
    worker, x = ts.Worker(ts.load(models.affine()), other, backend=backend), ts.Tensor(other, (2, 4))
    worker.schedule(x)
    worker.begin(x)
    other.release()
    ctx.__enter__()
    for call in (lambda: worker.step(1), worker.finish, worker.peek_output):
        with pytest.raises(ts.DeviceError, match="context was released"):
            call()
    worker.release()
    del call
    worker = x = other = None
    gc.collect()
    assert live_objects(ctx) == before
    assert_close([each.numpy() for each in bystanders], [noise(4, seed=seed) for seed in range(8)])


def test_a_lost_gpu_is_reported(ctx, trace):
    with ts.Worker(ts.load(models.detector()), ctx) as worker:
        trace.fakes["ClientWaitSync"] = lambda *arguments: 0x911D
        with pytest.raises(ts.DeviceError, match="stopped answering"):
            worker.run(FEEDS)


def test_a_program_that_the_host_deleted_while_current(ctx):
    shader = ctx.program("#version 330\nvoid main() { gl_Position = vec4(0); }")
    Device.of(ctx).gl.UseProgram(shader.glo)
    shader.release()
    with ts.Worker(ts.load(models.affine()), ctx) as worker:
        assert worker.run(np.zeros((1, 4)))[0].all()
    assert Device.of(ctx).gl.integer(api.CURRENT_PROGRAM) == 0


def test_the_cpu_backend_without_onnxruntime(ctx, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ts.DeviceError, match="pip install onnxruntime"):
        ts.Worker(ts.load(models.affine()), ctx, backend="cpu")
