"""llvmpipe runs each dispatch at once and so hides a missing barrier. This looks for one in the calls."""

from dataclasses import dataclass, replace

import pytest

import tensel as ts
from tensel._base.profile import GPU
from tensel._gl import api
from tests.runtime import models
from tests.runtime.models import tensor
from tests.support.samples import model_entries, model_input, shared_file
from tests.support.simulated_gpu import SimulatedGpu

STORAGE, FETCH, UPDATE = api.SHADER_STORAGE_BARRIER, api.TEXTURE_FETCH_BARRIER, api.BUFFER_UPDATE_BARRIER

pytestmark = pytest.mark.compute


@dataclass
class Access:
    buffer: int
    start: int
    size: int
    writes: bool
    path: int  # the barrier bit that makes earlier shader writes visible to it
    dispatch: object = None
    barriers: int = 0  # the bits that were issued since


def accesses(name, arguments, target):
    if name == "run":
        (run,) = arguments
        return [
            Access(
                buffer,
                offset,
                target.nbytes(operand.value),
                operand.is_written,
                FETCH if operand.is_texture else STORAGE,
                run.dispatch,
            )
            for operand, buffer, offset in run.operands
        ]
    if name == "CopyBufferSubData":
        source, destination, source_start, start, size = arguments
        return [
            Access(source, source_start, size, False, UPDATE),
            Access(destination, start, size, True, UPDATE),
        ]
    if name in ("BufferSubData", "GetBufferSubData"):
        return [Access(*arguments[:3], name == "BufferSubData", UPDATE)]
    if name == "ClearBufferSubData":
        return [Access(arguments[0], *arguments[2:4], True, UPDATE)]
    return []


def hazards(calls, target):
    """OpenGL orders everything but what shaders write, and what they write after other shaders read it."""
    found, by_shaders = [], []
    for name, arguments in calls:
        if name == "MemoryBarrier":
            for earlier in by_shaders:
                earlier.barriers |= arguments[0]
            settled = STORAGE | FETCH | UPDATE
            by_shaders = [a for a in by_shaders if a.barriers & settled != settled]
        is_later_slice = name == "run" and arguments[0].first > 0
        for now in (new := accesses(name, arguments, target)):
            assert now.buffer, "an operand was not bound"
            for earlier in by_shaders:
                overlaps = now.start < earlier.start + earlier.size and earlier.start < now.start + now.size
                conflicts = earlier.writes or (now.writes and now.path == STORAGE)
                is_ordered = earlier.barriers & now.path or (
                    is_later_slice and now.dispatch is earlier.dispatch
                )
                if now.buffer == earlier.buffer and overlaps and conflicts and not is_ordered:
                    found.append(
                        f"{'write' if now.writes else 'read'} after {'write' if earlier.writes else 'read'}"
                    )
        by_shaders += new if name == "run" and not is_later_slice else []
        if is_later_slice:
            for earlier in by_shaders:
                earlier.barriers *= earlier.dispatch is not arguments[0].dispatch
            by_shaders += [a for a in new if a not in by_shaders]
    return found


def exercise(ctx, worker, feeds):
    """Inferences of every kind, back to back, one of them cancelled after each count of layers."""
    inputs = {name: tensor(ctx, array) for name, array in feeds.items()}
    worker.prepare(inputs)
    worker.schedule(inputs)
    for count in range(min(len(worker._model.layers), 6)):
        layers = worker.schedule_iter(inputs)
        for _ in range(count):
            next(layers)
        worker.cancel()
    worker.run(feeds)
    worker.begin(inputs)
    while not worker.step(0.1):
        pass
    worker.copy_output().read_async().result()


CASES = {
    "network": lambda: (models.network(), {"x": models.noise(1, 8, 24, 24)}),
    "detector": lambda: (models.detector(), models.detections(9)),
    "loop": lambda: (models.countdown(), {"x": models.noise() + 3}),
}


@pytest.mark.parametrize("name", CASES)
def test_no_hazard_within_or_between_inferences(ctx, trace, name):
    proto, feeds = CASES[name]()
    with ts.Worker(ts.load(proto), ctx) as worker:
        exercise(ctx, worker, feeds)
        assert len(trace.runs()) > 10 and not hazards(trace.calls, worker._target)


@pytest.mark.parametrize("entry", model_entries(quick=["yunet_n_320.onnx", "selfie_segmentation.tflite"]))
def test_no_hazard_in_real_models(ctx, trace, entry):
    SimulatedGpu(trace, rate=1e-12, lag=0)
    with ts.Worker(ts.load(shared_file(f"models/{entry['file']}")), ctx) as worker:
        worker._target = replace(worker._target, profile=GPU)
        for _ in range(2):
            worker.run(model_input(entry))
        assert len(trace.runs()) > 10 and not hazards(trace.calls, worker._target)


def test_the_check_finds_each_kind_of_missing_barrier(ctx, trace):
    with ts.Worker(ts.load(models.tiny_layers(4)), ctx) as worker:
        worker._target = target = replace(worker._target, profile=replace(GPU, texture_reads=True))
        worker.run(models.noise(4, 4))

    def without(bit):
        return [(name, (args[0] & ~bit,) if name == "MemoryBarrier" else args) for name, args in trace.calls]

    assert not hazards(trace.calls, target)
    assert set(hazards(without(FETCH), target)) == {"read after write"}
    assert set(hazards(without(UPDATE), target)) == {"read after write"}
    assert set(hazards(without(STORAGE), target)) == {"write after read", "write after write"}


def test_the_hosts_shader_writes_reach_us_and_no_shader_writes_a_result(ctx, trace):
    """A copy's writes are visible to any later draw, so the host needs no barrier of its own."""
    with ts.Worker(ts.load(models.affine()), ctx) as worker:
        x = ts.Tensor(ctx, (2, 4))
        worker.prepare(x)
        trace.calls.clear()
        worker.schedule(x)
        names = [name for name, _ in trace.calls]
        barrier = names.index("MemoryBarrier")
        assert barrier < names.index("CopyBufferSubData") and trace.calls[barrier][1][0] & UPDATE
        result = worker.peek_output().buffer.glo
        touches = [a for call in trace.calls for a in accesses(*call, worker._target) if a.buffer == result]
        assert [(a.writes, a.path) for a in touches] == [(True, UPDATE)]
