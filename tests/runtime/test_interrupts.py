"""After Ctrl-C everything still works, and a forked process is told that nothing can."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensel as ts
from tests.runtime import models
from tests.runtime.random_interrupts import at_each_call, is_in_tensel
from tests.support.oracle import assert_close, run_onnxruntime
from tests.support.simulated_gpu import SimulatedGpu


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def python(*arguments, timeout=300):
    run = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "MESA_SHADER_CACHE_DISABLE": "true"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert run.returncode == 0, run.stdout[-200:] + run.stderr
    return run.stdout


@pytest.mark.parametrize("count", [24, pytest.param(500, marks=pytest.mark.slow)])
def test_interrupts_at_random_moments(count):
    report = python("-m", "tests.runtime.random_interrupts", f"--count={count}", timeout=10 * count)
    assert f"{count} interrupts did no harm" in report


_INTERRUPTED_COMPILES = """
import signal
import _moderngl
import tensel as ts
from tensel._gl.programs import compile_program
from tensel._scripting.context import ScriptContext

def interrupted(*arguments, make=_moderngl.make_uniform):
    signal.raise_signal(signal.SIGINT)
    return make(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)
_moderngl.make_uniform = interrupted
ctx = ts.create_context()
vertex = "#version 330\\nuniform vec4 at; void main() { gl_Position = at; }"
kernel = "#version 430\\nlayout(local_size_x = 1) in;"
kernel += "uniform int n; buffer B { int y; }; void main() { y = n; }"
has_compute = ctx.version_code >= 430
for call in (
    lambda: ts.to_texture(ts.Tensor(ctx, (1, 1, 1, 1)), ctx.texture((1, 1), 1)),
    lambda: compile_program(ctx, kernel if has_compute else vertex),
    lambda: ScriptContext(ctx).program(vertex_shader=vertex),
    *[lambda: ScriptContext(ctx).compute_shader(kernel)] * has_compute,
):
    try:
        call()
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_ctrl_c_while_moderngl_compiles_is_no_crash(ctx):
    assert python("-c", _INTERRUPTED_COMPILES).split() == ["interrupted"] * (3 + (ctx.version_code >= 430))


def test_ctrl_c_does_not_wait_for_the_rest_of_an_inference(ctx, trace, ctrl_c):
    with ts.Worker(ts.load(models.tiny_layers(5)), ctx) as worker:
        trace.fakes["run"] = lambda run: ctrl_c()
        with pytest.raises(KeyboardInterrupt):
            worker.run(np.zeros((4, 4)))
        assert len(trace.runs()) == 1 and not worker.busy


def test_ctrl_c_leaves_no_transform_feedback_running(ctx, trace, ctrl_c):
    if trace.device.has_compute:
        pytest.skip("needs --opengl")
    begin = trace.device.gl.BeginTransformFeedback.__wrapped__
    with ts.Worker(ts.load(models.affine()), ctx) as worker:
        worker.prepare((1, 4))
        trace.fakes["BeginTransformFeedback"] = lambda mode: (begin(mode), ctrl_c())
        with pytest.raises(KeyboardInterrupt):
            worker.run(np.zeros((1, 4)))
        trace.fakes.clear()
        assert (worker.run(np.ones((1, 4)))[0] == 3).all()


def test_an_exception_anywhere_in_the_making_or_growing_of_a_buffer(ctx):
    proto = models.affine()
    model, small, large = ts.load(proto), {"x": models.noise(2, 4)}, {"x": models.noise(300, 4)}
    expected = run_onnxruntime(proto, large)

    def interrupt(frame):
        in_storage = is_in_tensel(frame) and frame.f_code.co_filename.endswith("storage.py")
        if in_storage and next(calls) == moment:
            raise KeyboardInterrupt

    with ts.Worker(model, ctx) as keeps_programs:
        keeps_programs.run(large)
        for moment in itertools.count():  # noqa: B007 (`interrupt` reads it)
            with ts.Worker(model, ctx) as worker:
                calls = itertools.count()
                try:
                    with at_each_call(interrupt):
                        worker.run(small)
                        worker.run(large)
                    break
                except KeyboardInterrupt:
                    assert_close(worker.run(large), expected)
    assert moment > 20


def test_ctrl_c_while_a_gpu_is_being_timed(ctx, trace, ctrl_c):
    SimulatedGpu(trace, rate=1e-12)
    with ts.Worker(ts.load(models.affine((2, 4))), ctx) as worker:
        waits, drain = itertools.count(), trace.fakes["Finish"]
        trace.fakes["Finish"] = lambda: ctrl_c() if next(waits) == 1 else drain()
        with pytest.raises(KeyboardInterrupt):
            worker.profile(np.zeros((2, 4)))
        (milliseconds,) = [
            layer.milliseconds for layer in worker.profile(np.zeros((2, 4))) if layer.dispatches
        ]
        assert 0 < milliseconds < 1


_FORKS = """
import os, signal, sys
import moderngl
import tensel as ts

def in_child(*calls):
    if not os.fork():
        signal.alarm(60)
        for call in calls:
            try:
                call()
                print("worked", flush=True)
            except ts.DeviceError as error:
                print("spawn" if "spawn" in str(error) else error, flush=True)
        os._exit(0)
    os.wait()

def fresh():
    assert ts.Tensor.from_numpy(ts.create_context(), [7]).numpy() == [7]

in_child(fresh)
ctx = moderngl.create_context(standalone=True, backend="egl", require=330)
in_child(fresh, lambda: ts.Tensor(ctx, (1,)))
tensor = ts.Tensor.from_numpy(ctx, [7])
in_child(tensor.numpy, tensor.release)
assert tensor.numpy() == [7]
ctx.release()
in_child(fresh)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and EGL")
def test_a_process_forked_after_opengl_was_used_is_told_to_spawn():
    assert python("-c", _FORKS).split() == ["worked", "spawn", "spawn", "spawn", "worked", "spawn"]
