"""Runs a model in each way that the compiler and the worker can, and compares with onnxruntime."""

import random
from dataclasses import replace

import numpy as np
import pytest

import tensel as ts
from tensel._base import profile
from tensel._gl.device import Device
from tensel._kernels.dispatch import Target
from tensel._model.loader import finish, read_draft
from tensel._runtime.budget.pace import Pace
from tensel._runtime.gpu_backend import target_for
from tests.compiler.hazards import faults_of
from tests.support.oracle import run_onnxruntime

NAN = 0x7FC07FC0  # as float32, and as two float16
GPU = Target()
HALF = Target(half=True)
NVIDIA = Target(
    replace(profile.NVIDIA, threads_to_fill=64, least_winograd_load=256)
)  # wide blocks even on small layers


def own_target(ctx, **changes):
    return replace(target_for(Device.of(ctx)), **changes)


def always(target, answer="fused", kind=""):
    """The target, with this answer to each choice of a fusion of this kind."""
    return replace(target, choose=lambda key, names: answer if key.startswith(f"fuse {kind}") else names[0])


def broadcasting(ctx):
    """The kernels of Mesa 26's llvmpipe, which older ones run too."""
    device = Device.of(ctx)
    if not device.has_compute or "256 bits" not in device.renderer:
        pytest.skip("needs compute shaders that run eight threads in step")
    return own_target(ctx, profile=profile.NEW_SOFTWARE)


def runnable(ctx, target):
    """The target, through transform feedback if the context has nothing else."""
    device = Device.of(ctx)
    if device.has_compute:
        return target
    return replace(target, profile=profile.without_compute(target.profile), glsl_version=device.glsl_version)


def load_unoptimised(proto):
    draft = read_draft(proto, None, None, None)
    draft.is_saved = True  # a saved model is taken as it is
    return finish(draft)


class _Slices(Pace):
    """Stops after every few work groups."""

    def __init__(self):
        super().__init__()
        self._random = random.Random(0)

    def queue(self, cursor):
        left = cursor.commands[cursor.index].groups - cursor.group
        cursor.queue_groups(self._random.randint(1, (left + 1) // 2))
        return cursor.is_done


def _run_on_nan(worker, feeds, pace):
    backend = worker._backend
    sources = worker._sources([feeds], takes_arrays=True)
    backend.arena.reserve(backend.plans.first_part([source.shape for source in sources]).plan.buffer_sizes)
    for storage in backend.arena.buffers:
        storage.fill(NAN)
    inference = backend.begin(sources, None)
    while not inference.advance(pace):
        pass
    return [worker.peek_output(index).numpy() for index in range(len(worker._model.outputs))]


def compare(ctx, proto, feeds, targets=None):
    """By default on this device's target and a GPU's. Each run starts with NaN all over the arena."""
    expected = run_onnxruntime(proto, feeds)
    for target in targets or (own_target(ctx), GPU):
        target = runnable(ctx, target)
        model = ts.load(proto) if target.optimise else load_unoptimised(proto)
        faults = faults_of(model, [feeds[port.name].shape for port in model.inputs], target)
        assert not faults, f"{faults} on {target}"
        with ts.Worker(model, ctx) as worker:
            worker._target = target
            whole, sliced = (_run_on_nan(worker, feeds, pace) for pace in (Pace(), _Slices()))
        for port, result, again, wanted in zip(model.outputs, whole, sliced, expected, strict=True):
            label = f"{port.name} on {target}"
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), label
            assert result.tobytes() == again.tobytes(), f"slicing changed {label}"
            margin = (2e-2 if target.half else 1e-4) * max(np.abs(wanted).max(initial=0), 1)
            np.testing.assert_allclose(result, wanted, 0, margin * (wanted.dtype.kind == "f"), err_msg=label)
