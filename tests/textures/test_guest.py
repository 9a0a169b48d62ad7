"""Conversions share a context with a host, and sit in its frame path."""

import gc
import itertools
import shutil
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensel as ts
from tensel._base import glsl, profile
from tensel._gl import api
from tensel._gl.device import Device, Limits
from tensel._gl.programs import Program, Programs
from tensel._gl.scope import StateScope
from tensel._textures.convert import ConversionPrograms
from tensel._textures.plans import Path
from tests.support.host import Host, RawGL, live_objects, snapshot
from tests.textures.pictures import SRGB8_ALPHA8, draw, noise, read, resized, seen, upload


@pytest.fixture
def new_ctx(ctx):
    """A context in which tensel has made nothing yet, so that first calls are tested too."""
    context = ts.create_context()
    yield context
    assert context.error == "GL_NO_ERROR"
    context.release()


def test_hostile_state_changes_no_result_and_is_left_as_it_was(new_ctx):
    ctx, picture = new_ctx, noise(13, 7, 4, "uint8")
    targets = [
        ctx.texture((13, 7), 4),
        ctx.texture((13, 7), 4, internal_format=SRGB8_ALPHA8),
        ctx.texture((13, 7), 4, samples=4),
        ctx.framebuffer(ctx.renderbuffer((13, 7)), ctx.depth_renderbuffer((13, 7))),
        ctx.simple_framebuffer((13, 7), samples=4),
    ]
    with Host(ctx) as host:
        frame, state = host.draw_frame(), snapshot(ctx)

        def guest(call, *arguments):
            result = call(*arguments)
            assert snapshot(ctx) == state, call.__name__
            return result

        source = guest(ts.texture_from_image, ctx, picture)
        for target in targets:
            tensor = ts.Tensor(ctx, (1, 4, 7, 13))
            guest(ts.to_tensor, source, tensor)
            assert_allclose(tensor.numpy()[0].transpose(1, 2, 0), picture / 255, atol=1e-6)
            guest(ts.to_texture, tensor, target)
            assert_array_equal(guest(ts.image_from_texture, target), picture)
            source = target
        with pytest.raises(ts.InputError):
            ts.to_tensor(source, tensor, batch=3)
        assert snapshot(ctx) == state
        assert host.draw_frame() == frame
    assert_array_equal(read(targets[0]), picture)


@pytest.mark.compute
def test_the_host_notices_a_change_of_state_or_a_leak(ctx):
    with Host(ctx) as host:
        frame, state, objects = host.draw_frame(), snapshot(ctx), live_objects(ctx)
        buffer = ctx.buffer(bytes(16))
        buffer.bind_to_storage_buffer(0)
        assert snapshot(ctx) != state and host.draw_frame() != frame
        assert live_objects(ctx) - objects == {"Buffer": 1}


def test_a_scope_blends_over_the_hosts_picture_and_restores_the_blend_state(ctx):
    device, target = Device.of(ctx), ctx.framebuffer(upload(ctx, np.full((2, 2, 4), 0.5, np.float32)))
    fragment = "#version 330\nout vec4 color; void main() { color = vec4(0.25, 0, 0, 0.25); }"
    program = ctx.program(glsl.assemble("textures/cover.vert", version=330), fragment)
    with Host(ctx):
        state = snapshot(ctx)
        with StateScope(device) as scope:
            scope.draw_to(target.glo, (0, 0, 2, 2))
            scope.blend_over()
            scope.draw(Program(fragment, program))
        assert snapshot(ctx) == state
    assert_allclose(read(target.color_attachments[0]), np.tile([0.625, 0.375, 0.375, 0.625], (2, 2, 1)))


@pytest.mark.compute
def test_a_program_that_the_host_released_while_current_is_not_bound_again(ctx):
    program = ctx.compute_shader("#version 430\nlayout(local_size_x = 1) in; void main() {}")
    program.run()
    program.release()
    seen(ctx, ctx.texture((1, 1), 1), (1, 1), 1)
    assert RawGL(ctx).get(api.CURRENT_PROGRAM) == 0


def test_another_thread_is_refused(ctx):
    texture, tensor = ctx.texture((1, 1), 1), ts.Tensor(ctx, (1, 1, 1, 1))
    with ThreadPoolExecutor(1) as pool:
        for call in [
            (ts.to_tensor, texture, tensor),
            (ts.to_texture, tensor, texture),
            (ts.image_from_texture, texture),
            (ts.texture_from_image, ctx, np.zeros((1, 1))),
        ]:
            assert isinstance(pool.submit(*call).exception(), ts.InputError)


@pytest.fixture
def gl_calls(ctx, monkeypatch):
    """The raw GL calls that tensel makes, as (name, *arguments)."""
    gl, calls = Device.of(ctx).gl, []

    def spy(name, function):
        return lambda *arguments: (calls.append((name, *arguments)), function(*arguments))[1]

    for name in api._SIGNATURES:
        monkeypatch.setattr(gl, name, spy(name, getattr(gl, name)))
    return calls


@pytest.mark.compute
def test_one_dispatch_or_draw_between_the_right_barriers_and_no_wait(ctx, gl_calls, monkeypatch):
    # llvmpipe runs everything at once, so only the calls can show a missing barrier.
    monkeypatch.setattr(Device.of(ctx), "profile", profile.GPU)
    texture, tensor = ctx.texture((9, 9), 4), ts.Tensor(ctx, (2, 3, 4, 4))
    transform = ts.TextureTransform(
        fit="letterbox", region=ts.Region(0.5, 0.5, 1, 0.5, 1), filter="area", mean=1
    )
    fetch, storage, buffer_update, vertex_attribute, framebuffer = 0x8, 0x2000, 0x200, 0x1, 0x400
    for call, work, before, after in [
        (
            (ts.to_tensor, texture, tensor),
            "DispatchCompute",
            fetch | storage,
            fetch | storage | buffer_update | vertex_attribute,
        ),
        ((ts.to_texture, tensor, texture), "DrawArrays", fetch | storage | framebuffer, storage),
    ]:
        gl_calls.clear()
        call[0](*call[1:], transform)
        assert not {name for name, *_ in gl_calls} & {
            "Finish",
            "ClientWaitSync",
            "GetTexImage",
            "GetBufferSubData",
        }
        first, middle, last = (
            c for c in gl_calls if c[0] in ("MemoryBarrier", "DispatchCompute", "DrawArrays")
        )
        assert (first[1] & before, middle[0], last[1] & after) == (before, work, after)


def test_changing_every_value_each_frame_allocates_nothing(ctx, monkeypatch):
    sources = [
        ctx.simple_framebuffer((16, 12), samples=4),
        ctx.texture((9, 5), 4),
        ctx.simple_framebuffer((3, 3)),
    ]
    tensors = [ts.Tensor(ctx, (1, 3, 4, 6)), ts.Tensor(ctx, (1, 3, 5, 9), "uint8")]

    def frames(first, end):
        for frame in range(first, end):
            transform = ts.TextureTransform(
                region=ts.Region(0.5, 0.5, 1, 1, frame / 100),
                mean=frame,
                filter=("linear", "nearest", "area")[frame // 6 % 3],
                fit=("stretch", "letterbox", "crop")[frame // 7 % 3],
                swizzle=("rgb", "bgr")[frame // 8 % 2],
                color_space=("stored", "linear")[frame // 9 % 2],
                mirror=frame // 10 % 2,
            )
            ts.to_tensor(sources[frame % 3], tensors[frame % 2], transform)
            ts.to_texture(tensors[frame % 2], sources[frame % 3], transform)

    frames(0, 2)
    gc.collect()
    frames(2, 3)
    objects = live_objects(ctx)
    gl = Device.of(ctx).gl
    for name in ("GenTextures", "GenFramebuffers", "TexImage2D", "BufferData", "TexBuffer"):
        monkeypatch.setattr(gl, name, None)
    for name in ("program", "compute_shader", "buffer", "texture"):
        monkeypatch.setattr(moderngl.Context, name, None)
    tracemalloc.start()
    sizes = []
    for first in (3, 103):
        frames(first, first + 100)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 8000
    assert live_objects(ctx) == objects


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.compute
def test_small_limits_are_respected(ctx, monkeypatch, gl_calls, layout):
    picture, device = noise(37, 23, 3), Device.of(ctx)
    monkeypatch.setattr(device, "limits", Limits(block_bytes=2048))
    values = seen(ctx, upload(ctx, picture), (31, 29), 3, layout=layout)
    assert_allclose(values, resized(picture, (31, 29)), atol=1e-5)
    ranges = [call[4:] for call in gl_calls if call[0] == "BindBufferRange"]
    assert len(ranges) > 3 and all(offset % 256 == 0 and size <= 2048 for offset, size in ranges)

    monkeypatch.setattr(device, "limits", Limits(texture_buffer_texels=100))
    batch = np.stack([1 - picture, picture]).transpose((0, 3, 1, 2) if layout == "nchw" else (0, 1, 2, 3))
    target = upload(ctx, 0 * picture)
    gl_calls.clear()
    ts.to_texture(ts.Tensor.from_numpy(ctx, batch), target, ts.TextureTransform(layout=layout), batch=1)
    assert_array_equal(read(target), picture)
    assert "TexBuffer" not in {name for name, *_ in gl_calls}

    monkeypatch.setattr(device, "limits", Limits(texture_buffer_texels=100, block_bytes=256))
    with pytest.raises(ts.DeviceError, match=r"10,212 bytes.*256"):
        draw(ctx, picture, target, layout=layout)
    with pytest.raises(ts.DeviceError, match="256"):
        seen(ctx, target, (31, 29), 3, layout=layout)


@pytest.mark.skipif(not shutil.which("glslangValidator"), reason="needs glslangValidator")
@pytest.mark.compute
def test_every_shader_is_strict_glsl(ctx, tmp_path):
    programs, conversions = (Device.of(ctx).service(kind) for kind in (Programs, ConversionPrograms))
    made = {"copy.frag": programs.lasting("textures/copy.frag")}
    for flag in (False, True):
        made[f"camera{flag}.frag"] = programs.lasting("textures/camera_frame.frag", MIRROR=flag)
        for channels, path in itertools.product((1, 4), Path):
            made[f"{channels}{flag}{path}.comp"] = conversions.to_tensor(channels, flag, False, flag)[path]
            made[f"{channels}{flag}{path}.frag"] = conversions.to_texture(channels, flag)[path]
    sources = {"cover.vert": glsl.assemble("textures/cover.vert")}
    sources |= {name: program.source.removeprefix(sources["cover.vert"]) for name, program in made.items()}
    for name, source in sources.items():
        (tmp_path / name).write_text(source, encoding="utf-8")
    result = subprocess.run(["glslangValidator", *sources], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
