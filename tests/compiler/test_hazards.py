from dataclasses import replace

import numpy as np
import pytest

import tensel as ts
from tensel._base import profile
from tensel._compiler import arena
from tensel._compiler.sweep import sweep
from tensel._kernels.dispatch import Target
from tests.compiler.generator import RandomGraph
from tests.compiler.hazards import clobbered_tensors, faults_of, missing_barriers, plan_twice
from tests.support.samples import model_entries, shared_file

SOFTWARE = Target(profile.SOFTWARE, buffer_bytes=1 << 27)


def random_model(seed):
    graph = RandomGraph(seed)
    return ts.load(graph.model), [array.shape for array in graph.feeds.values()]


QUICK = ["yolox_nano.onnx", "fastestdet.onnx", "selfie_segmentation.tflite", "vww_96_int8.tflite"]


@pytest.mark.parametrize("entry", model_entries(quick=QUICK))
def test_real_models_have_no_hazard(entry):
    model = ts.load(shared_file(f"models/{entry['file']}"))
    assert not faults_of(model, [tuple(shape) for shape in entry["test_shapes"].values()], SOFTWARE)


def test_random_graphs_have_no_hazard_in_small_buffers():
    for seed in range(100, 160):
        target = Target(buffer_bytes=1 << 17, half=seed % 2 == 1)
        assert not faults_of(*random_model(seed), target), seed


def test_the_check_finds_each_kind_of_missing_barrier():
    found = set()
    for seed in range(6):
        plan, _ = plan_twice(*random_model(seed), Target())
        for index in np.flatnonzero(plan.barriers):
            barriers = [waits and other != index for other, waits in enumerate(plan.barriers)]
            found |= {fault.split(":")[0] for fault in missing_barriers(replace(plan, barriers=barriers))}
    assert found == {"read after write", "write after read", "write after write"}


@pytest.mark.parametrize(("later", "earlier"), [(1, 0), (0, 1)])
def test_the_check_finds_a_lifetime_that_is_one_dispatch_short(monkeypatch, later, earlier):
    def shortened(size, first, last, block=arena.Block):
        return block(size, min(first + later, last), max(last - earlier, first))

    monkeypatch.setattr(arena, "Block", shortened)
    assert any(clobbered_tensors(*plan_twice(*random_model(seed), Target())) for seed in range(3))


@pytest.mark.parametrize("seed", range(5))
def test_the_sweep_keeps_live_blocks_apart_and_reuses_the_rest(seed):
    rng = np.random.default_rng(seed)
    sizes, first = 256 * rng.integers(0, 20, 600), rng.integers(0, 400, 600)
    last = first + rng.geometric(0.05, 600) - 1
    places, buffers = sweep(sizes.tolist(), list(zip(first, last, strict=True)), 1 << 15)
    buffer, start = np.array(places).T
    assert max(buffers) <= 1 << 15 and (start + sizes <= np.take(buffers, buffer)).all()
    below = (first[:, None] <= last) & (start[:, None] < start + sizes) & (buffer[:, None] == buffer)
    assert np.array_equal(below & below.T & np.outer(sizes > 0, sizes > 0), np.diag(sizes > 0))
    assert sum(buffers) < 1.5 * arena.peak(list(map(arena.Block, sizes, first, last)))
