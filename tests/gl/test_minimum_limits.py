"""Each check of `--minimum-limits` can fail, and tensel passes them all."""

import numpy as np
import pytest

import tensel as ts
from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.storage import Storage
from tests.support.minimum_limits import PastMinimum, enforce
from tests.support.oracle import Const, check_operator, one_operator, run_gpu

pytestmark = pytest.mark.compute


@pytest.fixture
def small(ctx, monkeypatch):
    enforce(monkeypatch)
    context = ts.create_context()
    yield context
    context.release()


def shader(ctx, declarations="", value="1.0"):
    return ctx.compute_shader(
        "#version 430\nlayout(local_size_x = 1) in;\nlayout(std430, binding = 0) buffer Y { float y[]; };\n"
        f"{declarations}\nvoid main() {{ y[0] = {value}; }}"
    )


def many(count, declaration, value):
    return "\n".join(map(declaration.format, range(count))), " + ".join(map(value.format, range(count)))


@pytest.mark.parametrize(
    ("what", "parts"),
    [
        ("9 storage blocks", many(8, "buffer B{0} {{ float b{0}[]; }};", "b{0}[0]")),
        ("17 samplers", many(17, "uniform samplerBuffer s{0};", "texelFetch(s{0}, 0).x")),
        ("516 uniform components", ("uniform vec4 u[129];", "u[int(y[1])].x")),
        ("32,784 bytes of shared", ("#define N (683)\nshared vec4 s[3][N];", "1.0")),
    ],
)
def test_a_program_past_a_limit_is_caught(small, what, parts):
    with pytest.raises(PastMinimum, match=what):
        shader(small, *parts)


def test_a_dispatch_past_a_limit_is_caught(small):
    program, buffer = shader(small), small.buffer(reserve=(1 << 24) + 256)
    for binding, groups, what in [
        ({}, 1, "bytes in a storage block"),
        ({"offset": 128, "size": 16}, 1, "past an aligned offset"),
        ({"size": 16}, 65536, "work groups"),
    ]:
        buffer.bind_to_storage_buffer(0, **binding)
        with pytest.raises(PastMinimum, match=what):
            program.run(groups)
    device = Device.of(small)
    device.gl.ActiveTexture(api.TEXTURE0 + 3)
    device.gl.BindTexture(api.TEXTURE_BUFFER, Storage(device, 4 * 65537).view())
    device.gl.ActiveTexture(api.TEXTURE0)
    with pytest.raises(PastMinimum, match="65,537 texels"):
        shader(small, "layout(binding = 3) uniform usamplerBuffer s;", "float(texelFetch(s, 0).x)").run(1)


def test_the_largest_tensor_runs_and_one_more_element_is_refused(small):
    x = np.arange(1 << 22, dtype=np.int32)
    check_operator(small, "Add", x, Const(1, np.int32))
    with pytest.raises(ts.DeviceError, match=r"can address 16\.0 MiB"):
        run_gpu(small, *one_operator("Neg", np.zeros(x.size + 1, np.int32)))


def test_a_small_item_of_a_large_buffer_is_drawn_within_the_limits(small):
    batch, target = np.zeros((5000, 1, 4, 4), np.float32), small.texture((4, 4), 1)
    batch[1] = 1
    ts.to_texture(ts.Tensor.from_numpy(small, batch), target, batch=1)
    assert target.read() == b"\xff" * 16
