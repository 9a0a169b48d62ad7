"""What drivers other than llvmpipe do, acted out on this one."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensel as ts
from tensel._gl import api
from tensel._gl.device import Device, Limits
from tests.support.host import RawGL

_BUFFER_USAGE, _UPPER_LEFT, _ZERO_TO_ONE = 0x8765, 0x8CA2, 0x935F


@pytest.fixture
def other(ctx):
    context = ts.create_context()
    yield context
    context.release()


def test_contexts_whose_objects_have_the_same_numbers_are_told_apart(ctx, monkeypatch):
    device, other = Device.of(ctx), ts.create_context()
    try:
        monkeypatch.setattr(device, "_marker", Device.of(other)._marker)
        assert Device.of(other).is_current and not device.is_current
    finally:
        other.release()


def test_later_features_count_where_they_are_only_extensions(other):
    if not {"GL_ARB_clip_control", "GL_ARB_query_buffer_object"} <= other.extensions:
        pytest.skip("needs the extensions")
    other.version_code = 430
    RawGL(other).ClipControl(_UPPER_LEFT, _ZERO_TO_ONE)
    assert Device.of(other).gl.has_query_buffers
    tensor, target = ts.Tensor.from_numpy(other, np.float32([[[[1], [0]]]])), other.texture((1, 2), 1)
    ts.to_texture(tensor, target)
    assert ts.image_from_texture(target).tolist() == [[255], [0]]


@pytest.mark.compute
def test_a_group_count_that_overflows_is_no_limit_of_one(ctx, monkeypatch):
    gl = Device.of(ctx).gl
    monkeypatch.setattr(gl, "indexed", lambda name, index: -1)
    assert Limits.query(gl).groups == 65535


def test_the_driver_is_told_that_the_gpu_fills_a_buffer(ctx):
    gl, usage = RawGL(ctx), np.zeros(1, np.int32)
    with ts.Tensor(ctx, (4,)) as tensor:
        gl.BindBuffer(api.COPY_READ_BUFFER, tensor.buffer.glo)
        gl.GetBufferParameteriv(api.COPY_READ_BUFFER, _BUFFER_USAGE, usage.ctypes.data)
    assert usage[0] == api.DYNAMIC_COPY


_NO_ZINK = 77
_HOSTS_CONTEXT = f"""
import sys
import moderngl
import numpy as np

try:
    ctx = moderngl.create_context(require=430, standalone=True, backend="egl")
except Exception:
    sys.exit({_NO_ZINK})
if not ctx.info["GL_RENDERER"].startswith("zink"):
    sys.exit({_NO_ZINK})
"""


def on_zink(code):
    """What `code` prints. It finds a context, `ctx`, that was made before tensel was imported."""
    zink = {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "LIBGL_ALWAYS_SOFTWARE": "1", "ZINK_INLINE_UNIFORMS": "1"}
    run = subprocess.run(
        [sys.executable, "-c", _HOSTS_CONTEXT + code],
        env={**os.environ, **zink},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )
    if run.returncode == _NO_ZINK:
        pytest.skip("needs Mesa's zink and lavapipe")
    assert run.returncode == 0, run.stderr
    return run.stdout


_SLICED_NETWORK = """
import tensel as ts
from tensel._gl.device import Device
from tests.runtime import models
from tests.support.oracle import assert_close, run_onnxruntime

assert not Device.of(ctx).profile.is_synchronous
model, x = models.network(), models.noise(1, 8, 24, 24)
with ts.Worker(ts.load(model), ctx) as worker:
    for budget_ms in 0.05, 0.05, 1000:
        worker.begin(ts.Tensor.from_numpy(ctx, x))
        while not worker.step(budget_ms):
            pass
        results = [worker.peek_output(index).read_async().result() for index in range(2)]
        assert_close(results, run_onnxruntime(model, {"x": x}), atol=1e-4)
assert ctx.error == "GL_NO_ERROR"
"""


def test_a_software_driver_that_queues_its_work_is_run_as_a_gpu():
    on_zink(_SLICED_NETWORK)


_TWO_KERNELS_IN_TURN = """
source = '''#version 430
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Result { int y; };
uniform ivec4 n[1];
void main() { y = %d; for (int i = 0; i < n[0].x; i++) y++; }'''
a, b = compile_kernel(source % 0), compile_kernel(source % 100)
result = ctx.buffer(reserve=4)
result.bind_to_storage_buffer(0)
for kernel, n in (a, 1), (b, 1), (a, 1), (a, 2), (b, 2), (a, 2):
    kernel["n"].write(np.int32([n, 0, 0, 0]).tobytes())
    kernel.run()
    ctx.memory_barrier()
    print(np.frombuffer(result.read(), np.int32)[0])
"""
_COUNTS = ["1", "101", "1", "2", "102", "2"]


def test_zink_runs_the_right_copy_of_a_kernel_from_the_program_cache():
    setup = """
from tensel._gl.device import Device
from tensel._gl.programs import Programs
compile_kernel = lambda source: Device.of(ctx).service(Programs).acquire(source, "test").shader
"""
    assert on_zink(setup + _TWO_KERNELS_IN_TURN).split() == _COUNTS


_SELF_TEST = """
from dataclasses import replace
import tensel as ts
from tensel._cli.doctor import _self_test
from tensel._gl.device import Device

print(_self_test(ctx))
ctx = ts.create_context()
Device.of(ctx).profile = replace(Device.of(ctx).profile, hides_uniforms=False)
try:
    print(_self_test(ctx))
except ts.DeviceError as error:
    print(error)
"""


def test_the_self_test_notices_zinks_fault_unless_it_is_worked_round():
    without_tensel = on_zink("compile_kernel = ctx.compute_shader" + _TWO_KERNELS_IN_TURN).split()
    if without_tensel == _COUNTS:
        pytest.skip("this zink does not have the fault")
    as_shipped, without_workaround = on_zink(_SELF_TEST).splitlines()
    assert "ran correctly" in as_shipped and "share a shader wrongly" in without_workaround
