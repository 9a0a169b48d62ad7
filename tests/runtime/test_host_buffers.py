"""`Tensor.from_buffer`: tensors over buffers that stay the host's."""

import gc

import numpy as np
import pytest

import tensel as ts
from tensel._gl.device import Device
from tests.runtime import models
from tests.runtime.models import node, noise
from tests.support.host import RawGL
from tests.support.oracle import assert_close

WEIGHT = noise(3, 5)
GUARD = b"the host's own"


def layer():
    return ts.load(models.build([node("MatMul", ["x", "w"], ["y"])], {"x": ("n", 3)}, ["y"], {"w": WEIGHT}))


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
@pytest.mark.parametrize("rest", [b"", GUARD], ids=["exact", "longer"])
def test_a_worker_reads_and_fills_the_hosts_buffers(ctx, backend, rest):
    x = noise(7, 3)
    source, target = ctx.buffer(bytes(x.nbytes) + rest), ctx.buffer(bytes(4 * 7 * 5) + rest)
    given, out = ts.Tensor.from_buffer(ctx, source, (7, 3)), ts.Tensor.from_buffer(ctx, target, (7, 5))
    assert given.buffer is source
    source.write(x)
    with ts.Worker(layer(), ctx, backend=backend) as worker:
        worker.schedule(given)
        worker.copy_output(out=out)
    assert_close([np.frombuffer(target.read(4 * 7 * 5), np.float32).reshape(7, 5)], [x @ WEIGHT])
    assert target.read()[4 * 7 * 5 :] == rest and source.read() == x.tobytes() + rest


@pytest.mark.parametrize("rest", [b"", GUARD], ids=["exact", "longer"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_conversions_stay_inside_the_tensor(ctx, layout, rest):
    pixels = np.random.default_rng(1).integers(0, 256, (5, 7, 3), np.uint8)
    expected = np.float32(pixels if layout == "nhwc" else pixels.transpose(2, 0, 1))[None] / 255
    buffer, transform = ctx.buffer(bytes(expected.nbytes) + rest), ts.TextureTransform(layout=layout)
    tensor, drawn = ts.Tensor.from_buffer(ctx, buffer, expected.shape), ctx.texture((7, 5), 4)
    ts.to_tensor(ts.texture_from_image(ctx, pixels), tensor, transform)
    assert_close([np.frombuffer(buffer.read(expected.nbytes), np.float32)], [expected.ravel()])
    assert buffer.read()[expected.nbytes :] == rest

    for size in buffer.size, buffer.size, 5000:  # as a host streams: new memory under the old name
        buffer.orphan(size)
        buffer.write(np.ascontiguousarray(1 - expected))
        ts.to_texture(tensor, drawn, transform)
        pixels, expected = 255 - pixels, 1 - expected
        np.testing.assert_array_equal(ts.image_from_texture(drawn)[..., :3], pixels)


def test_the_buffer_outlives_its_tensors(ctx):
    buffer = ctx.buffer(np.int32([1, -2, 3]))
    with ts.Tensor.from_buffer(ctx, buffer, (3,), "int32") as tensor:
        assert tensor.read_async().result().tolist() == [1, -2, 3]
    ts.Tensor.from_buffer(ctx, buffer, (2,), "int64").write([7, -8])
    gc.collect()
    Device.of(ctx).enter()
    assert buffer.read() == np.int32([7, -8, 3]).tobytes()


def test_another_tensors_buffer_takes_a_new_shape(ctx):
    with ts.Tensor.from_numpy(ctx, WEIGHT) as whole:
        view = ts.Tensor.from_buffer(ctx, whole.buffer, (2, 5))
        np.testing.assert_array_equal(view, WEIGHT[:2])
    with pytest.raises(ts.InputError, match="is released"):
        view.numpy()


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("is released", lambda buffer, gl: (buffer.release(), buffer.ctx.buffer(reserve=99))),
        ("is released", lambda buffer, gl: gl.delete("Buffers", buffer.glo)),
        ("takes 24 bytes.* has 20", lambda buffer, gl: buffer.orphan(20)),
    ],
    ids=["released", "deleted", "shrunk"],
)
def test_a_buffer_that_the_host_took_away_is_refused(ctx, message, change):
    buffer, picture = ctx.buffer(reserve=24), ctx.texture((2, 1), 4)
    rows, pixels = (ts.Tensor.from_buffer(ctx, buffer, shape) for shape in [(2, 3), (1, 3, 1, 2)])
    with ts.Worker(layer(), ctx) as worker:
        worker.set_input(0, rows)
        change(buffer, RawGL(ctx))
        conversions = lambda: ts.to_tensor(picture, pixels), lambda: ts.to_texture(pixels, picture)
        for use in (worker.schedule, rows.numpy, rows.read_async, *conversions):
            with pytest.raises(ts.InputError, match=message):
                use()
    rows.release()


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("moderngl.Buffer, got bytes", lambda ctx: (bytes(8), (2,))),
        ("external_buffer", lambda ctx: (1, (2,))),
        ("takes 8 bytes.* has 7", lambda ctx: (ctx.buffer(reserve=7), (2,))),
        ("four for each element", lambda ctx: (ctx.buffer(np.uint8([1, 2])), (2,), "uint8")),
        ("has 4", lambda ctx: (ctx.external_buffer(ctx.buffer(reserve=4).glo, 400), (100,))),
        ("with float32 values", lambda ctx: (ctx.buffer(np.ones(2)), (2,), "float64")),
    ],
)
def test_mistakes(ctx, message, arguments):
    with pytest.raises(ts.InputError, match=message):
        ts.Tensor.from_buffer(ctx, *arguments(ctx))


def test_a_buffer_of_another_context_is_refused(ctx):
    buffer, other = ctx.buffer(reserve=8), ts.create_context()
    with pytest.raises(ts.InputError, match="another OpenGL context"):
        ts.Tensor.from_buffer(other, buffer, (2,))
    other.release()
