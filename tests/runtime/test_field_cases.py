"""Faults that users of other engines met, where a case spans several parts.

The others stand with their part: tests/textures/test_field_cases.py and test_camera.py, tests/ops/,
tests/model/, tests/litert/test_custom_operators.py and tests/runtime/.
"""

import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from onnx.helper import make_node as node

import tensel as ts
from tests.runtime import models
from tests.support.oracle import assert_close, make_model, noise, run_onnxruntime
from tests.support.tracing import Trace


def check_sliced(ctx, monkeypatch, proto, x):
    """Runs whole and in steps of 2 ms, and gives the dispatches of the second run."""
    trace = Trace(ctx, monkeypatch)
    with ts.Worker(ts.load(proto), ctx) as worker:
        (whole,) = worker.run(x)
        worker._backend.arena.buffers[0].fill(0)
        trace.calls.clear()
        worker.begin(ts.Tensor.from_numpy(ctx, x))
        while not worker.step(2):
            pass
        assert worker.peek_output().numpy().tobytes() == whole.tobytes()
    assert_close([whole], run_onnxruntime(proto, {"x0": x}), atol=2e-4)
    return trace.runs()


def test_a_divided_convolution_after_twenty_light_layers_gives_the_same_bits(ctx, monkeypatch):
    x = noise(np.random.default_rng(0), 1, 8, 256, 256)
    runs = check_sliced(ctx, monkeypatch, models.heavy_after_light(256), x)
    assert sum(run.dispatch.kernel == "pool" and not run.first for run in runs) == 20
    assert any(run.first for run in runs if run.dispatch.kernel == "conv")


def test_a_sliced_upscale_by_four_has_no_seams(ctx, monkeypatch):
    rng = np.random.default_rng(0)
    nodes = [
        node("Conv", ["x0", "w"], ["c"], pads=[1] * 4),
        node("DepthToSpace", ["c"], ["y"], blocksize=4, mode="CRD"),
    ]
    x = noise(rng, 1, 3, 131, 257)
    proto = make_model(nodes, {"x0": x}, ["y"], {"w": noise(rng, 48, 3, 3, 3) / 5})
    assert any(run.first for run in check_sliced(ctx, monkeypatch, proto, x))


def test_sixty_distinct_layers_warm_up_in_steps_and_never_compile_again(ctx, monkeypatch):
    functions = ("Abs", "Neg", "Relu", "Floor", "Ceil", "Sign", "Softsign", "Exp")
    nodes = []
    for number, (first, second) in enumerate(itertools.islice(itertools.product(functions, repeat=2), 60)):
        nodes += [node(first, [f"x{number}"], [f"t{number}"]), node(second, [f"t{number}"], [f"y{number}"])]
    feeds = {f"x{number}": np.float32([-1.2, 0.1, 0.7, 1.3]) for number in range(60)}
    proto = make_model(nodes, feeds, [f"y{number}" for number in range(60)])
    trace = Trace(ctx, monkeypatch)
    with ts.Worker(ts.load(proto), ctx) as worker:
        progress = list(worker.prepare_iter())
        assert len({run.dispatch.source for run in trace.runs()}) == 60
        assert len(progress) > 2 and progress == sorted(progress) and (progress[0], progress[-1]) == (0, 1)
        trace.calls.clear()
        assert_close(worker.run(feeds), run_onnxruntime(proto, feeds))
        assert not trace.compiles()


def test_a_macs_legacy_context_gets_one_plain_error(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ts.DeviceError, match=r"only to a request for a core"):
        ts.Tensor(SimpleNamespace(version_code=210), (1,))
