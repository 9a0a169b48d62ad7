import json

import numpy as np
import onnx
import pytest

import tensel as ts
import tensel.functional as F
from tensel._gl.device import Device
from tensel._runtime import tuning, tuning_cache
from tensel._tools import bench_report as report
from tests.compiler.harness import own_target
from tests.support.oracle import Const, assert_close, noise, one_operator, run_onnxruntime


@pytest.fixture
def restart(ctx, tmp_path, monkeypatch):
    """Moves the cache to an empty folder. Calling it forgets what was read, as a new process would."""
    monkeypatch.setattr(tuning_cache.platformdirs, "user_cache_path", lambda *a, **k: tmp_path / "cache")

    def forget():
        Device.of(ctx)._services.pop(tuning_cache.Winners, None)

    forget()
    yield forget
    forget()


def small_case():
    rng = np.random.default_rng(0)
    return one_operator("Conv", noise(rng, 1, 1, 9, 19), Const(noise(rng, 8, 1, 2, 2)))


def convolution_of(worker):
    plan = worker._backend.plans.first_part([(1, 1, 9, 19)]).plan
    return next(dispatch for dispatch in plan.dispatches if dispatch.kernel == "conv")


def test_the_fastest_variant_is_kept_for_later_processes(ctx, restart, monkeypatch):
    timed = []

    def third_is_fastest(self, loaded):
        (source,) = [d.source for d in loaded.plan.dispatches if d.kernel == "conv"]
        timed.extend([source] * (source not in timed))
        return [0.5 if timed.index(source) == 2 else 1.0] * len(loaded.commands)

    monkeypatch.setattr(tuning.Tuner, "_time", third_is_fastest)
    model, feeds = small_case()
    with ts.Worker(ts.load(model), ctx) as worker:
        default = convolution_of(worker).source
        worker.tune()
        assert timed[0] == default
        assert convolution_of(worker).source == timed[2]
    restart()
    with ts.Worker(ts.load(model), ctx) as worker:
        assert convolution_of(worker).source == timed[2]
        assert_close(worker.run(feeds), run_onnxruntime(model, feeds))
    restart()
    monkeypatch.setattr(tuning_cache, "_shader_digest", lambda: "other shaders")
    with ts.Worker(ts.load(model), ctx) as worker:
        assert convolution_of(worker).source == default


@pytest.mark.parametrize("damage", [b"", b"\xff\x00{", b"[1]", b"[" * 100_000, None], ids=range(5))
def test_a_damaged_cache_is_ignored_and_mended(ctx, restart, damage):
    model, feeds = small_case()
    path = tuning_cache.Winners(Device.of(ctx)).path
    with ts.Worker(ts.load(model), ctx) as worker:
        key = convolution_of(worker).choices[-1]
    path.parent.mkdir(parents=True)
    path.write_bytes(
        json.dumps({f"float32 {key}": ["no such variant"]}).encode() if damage is None else damage
    )
    restart()
    with ts.Worker(ts.load(model), ctx) as worker:
        assert_close(worker.run(feeds), run_onnxruntime(model, feeds))
        worker.tune(progress_bar=False)
    assert "pixels" in json.loads(path.read_bytes())[f"float32 {key}"]


def test_a_cache_that_cannot_be_written_warns(ctx, restart, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    model, feeds = small_case()
    with ts.Worker(ts.load(model), ctx) as worker:
        with pytest.warns(RuntimeWarning, match="writable folder"):
            worker.tune(progress_bar=False)
        assert_close(worker.run(feeds), run_onnxruntime(model, feeds))


def test_two_processes_keep_each_others_results(ctx, restart):
    first, second = (tuning_cache.Winners(Device.of(ctx)) for _ in range(2))
    first.keep("float32", {"a": "x"})
    second.keep("float32", {"b": "y"})
    later = tuning_cache.Winners(Device.of(ctx))
    assert [later.choose("float32", key, ["default", "x", "y"]) for key in "abc"] == ["x", "y", "default"]


def test_commands(cli, restart, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_PROBE_GROUPS", 64)
    onnx.save(small_case()[0], "model.onnx")
    assert "ms after" in cli("tune", "model.onnx")
    assert list((tmp_path / "cache" / "tuning").glob("*.json"))
    output = cli("bench", "model.onnx", "--runs", "2")
    assert all(word in output for word in ("Conv", "GFLOP/s", "Renderer"))


def test_plan_facts_count_the_models_arithmetic(ctx):
    with ts.Worker(ts.load(small_case()[0]), ctx) as worker:
        assert report.plan_facts(worker, [(1, 1, 9, 19)]).flops == 2 * (8 * 8 * 18) * 4


def test_layers_of_one_shape_may_have_different_variants(ctx, monkeypatch):
    monkeypatch.setattr(tuning.Tuner, "_time", lambda self, loaded: [1.0] * len(loaded.plan.dispatches))
    monkeypatch.setattr(tuning.LoadedPlan, "loaded_share", 1)  # so that nothing is compiled
    rng, graph = np.random.default_rng(0), ts.FunctionalGraph()
    weights, x = noise(rng, 8, 8, 1, 1), graph.add_input("float32", (1, 8, 16, 2))
    # The first can take all pixels for one row. The second must know its row.
    model = graph.compile(F.conv2d(F.relu(F.conv2d(x, weights)), weights) * noise(rng, 16, 1))
    tuner = tuning.Tuner(Device.of(ctx), model._graph, own_target(ctx), [x.shape])
    assert list(tuner.rounds())[-1] == 1
    assert any(key.startswith("conv") for key in tuner.winners())
