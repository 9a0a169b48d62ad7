"""Every kind of source and target."""

import ctypes

import moderngl
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensel as ts
from tensel._base import glsl
from tests.support.host import RawGL
from tests.textures.pictures import SRGB8, SRGB8_ALPHA8, draw, noise, read, resized, seen, upload, white

TEXTURE_2D = 0x0DE1


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32"])
def test_a_texture_matches_numpy_and_comes_back_with_the_same_bytes(ctx, dtype, channels):
    for size in ((541, 3), (5, 3), (1, 1)):
        picture = noise(*size, channels, dtype)
        values = seen(ctx, upload(ctx, picture), size, channels)
        assert_allclose(values, picture / white(dtype), atol=1e-6)
        target = upload(ctx, 0 * picture)
        draw(ctx, values, target)
        assert_array_equal(read(target), picture)


def test_bytes_are_resized_without_rounding(ctx):
    picture = noise(31, 17, 3, "uint8")
    assert_allclose(seen(ctx, upload(ctx, picture), (50, 11), 3), resized(picture / 255, (50, 11)), atol=1e-5)


@pytest.mark.parametrize("color_space", ["stored", "linear"])
@pytest.mark.parametrize(("channels", "internal_format"), [(3, SRGB8), (4, SRGB8_ALPHA8)])
def test_an_srgb_texture_gives_and_takes_its_stored_bytes(ctx, channels, internal_format, color_space):
    ramp = np.dstack([np.roll(np.arange(256, dtype=np.uint8), 60 * shift) for shift in range(channels)])
    texture = upload(ctx, ramp, internal_format=internal_format)
    values = seen(ctx, texture, (256, 1), channels, color_space=color_space)
    assert_allclose(values, ramp / 255, atol=1e-6)
    assert_allclose(seen(ctx, texture, (100, 1), channels), resized(ramp / 255, (100, 1)), atol=1e-5)
    target = upload(ctx, 0 * ramp, internal_format=internal_format)
    draw(ctx, values, target, color_space=color_space)
    assert_array_equal(read(target), ramp)
    assert_array_equal(ts.image_from_texture(target), ramp)


def test_a_textures_own_swizzle_is_seen_once_and_undone(ctx):
    picture = noise(5, 3, 4, "uint8")
    for internal_format in (None, SRGB8_ALPHA8):
        texture = upload(ctx, picture, internal_format=internal_format)
        texture.swizzle = "GBAR"
        values = seen(ctx, texture, (5, 3), 4)
        assert_allclose(values, picture[..., [1, 2, 3, 0]] / 255, atol=1e-6)
        texture.write(bytes(60))
        draw(ctx, values, texture)
        assert_array_equal(read(texture), picture)
        assert texture.swizzle == "GBAR"


def test_a_textures_own_filter_and_levels_change_nothing_and_are_kept(ctx):
    picture = noise(8, 8, 4)
    incomplete, from_level_one = upload(ctx, picture), upload(ctx, picture)
    from_level_one.build_mipmaps()
    gl, base_level = RawGL(ctx), (ctypes.c_int * 1)()
    gl.TexParameteri(TEXTURE_2D, 0x813C, 1)
    for texture in (incomplete, from_level_one):
        texture.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.NEAREST
        assert_array_equal(seen(ctx, texture, (8, 8), 4), picture)
        draw(ctx, 1 - picture, texture)
        assert_array_equal(read(texture), 1 - picture)
    gl.GetTexParameteriv(TEXTURE_2D, 0x813C, base_level)
    assert base_level[0] == 1


def holders(ctx, dtype="f1", channels=4, size=(13, 7)):
    """A framebuffer of each kind, and the multisampled texture of one."""
    multisampled = ctx.texture(size, channels, dtype=dtype, samples=4)
    detected = ctx.framebuffer(ctx.texture(size, channels, dtype=dtype))
    detected.use()
    return {
        "texture": (ctx.framebuffer(ctx.texture(size, channels, dtype=dtype)), None),
        "renderbuffer": (ctx.simple_framebuffer(size, channels, dtype=dtype), None),
        "multisampled renderbuffer": (ctx.simple_framebuffer(size, channels, dtype=dtype, samples=4), None),
        "multisampled texture": (ctx.framebuffer(multisampled), multisampled),
        "detected": (detected, ctx.detect_framebuffer(detected.glo)),
    }


@pytest.mark.parametrize(("dtype", "code", "channels"), [("uint8", "f1", 3), ("float16", "f2", 1)])
def test_framebuffers_of_every_kind_are_targets_and_sources(ctx, dtype, code, channels):
    picture = noise(13, 7, channels, dtype)
    plain = ctx.framebuffer(upload(ctx, picture))
    for name, (framebuffer, alias) in holders(ctx, code, channels).items():
        draw(ctx, (picture / white(dtype)).astype(np.float32), alias or framebuffer)
        plain.clear()
        ctx.copy_framebuffer(plain, framebuffer)
        assert_array_equal(read(plain.color_attachments[0]), picture, name)
        values = seen(ctx, alias or framebuffer, (13, 7), channels)
        assert_allclose(values, picture / white(dtype), atol=1e-6, err_msg=name)
        assert_array_equal(ts.image_from_texture(alias or framebuffer).reshape(picture.shape), picture, name)


def test_samples_are_averaged(ctx):
    framebuffer, gl = ctx.simple_framebuffer((4, 4), samples=4, dtype="f4"), RawGL(ctx)
    program = ctx.program(
        glsl.assemble("textures/cover.vert", version=330),
        "#version 330\n#extension GL_ARB_sample_shading : require\n"
        "out vec4 color; void main() { color = vec4(gl_SampleID); }",
    )
    framebuffer.use()
    ctx.vertex_array(program, []).render(vertices=3)
    gl.UseProgram(0)
    assert_allclose(seen(ctx, framebuffer, (4, 4), 1), 1.5, atol=1e-6)


def test_a_small_framebuffer_after_a_large_one_shows_nothing_of_it(ctx):
    large, small = ctx.simple_framebuffer((40, 30)), ctx.simple_framebuffer((4, 3))
    large.clear(1, 1, 1, 1)
    small.clear(0, 0, 0, 0)
    assert_allclose(seen(ctx, large, (9, 9), 4), 1, atol=1e-6)
    assert_array_equal(seen(ctx, small, (9, 9), 4), 0)


@pytest.mark.parametrize("make", ["texture", "renderbuffer"])
def test_only_the_first_of_several_attachments_is_used(ctx, make):
    framebuffer = ctx.framebuffer([getattr(ctx, make)((2, 2), 4) for _ in range(2)])
    framebuffer.clear(1, 0, 1, 0)
    draw(ctx, np.zeros((2, 2, 4), np.float32), framebuffer)
    assert framebuffer.read(components=4, attachment=1) == bytes([255, 0, 255, 0] * 4)
    assert_array_equal(seen(ctx, framebuffer, (2, 2), 4), 0)


@pytest.mark.parametrize("samples", [0, 4])
@pytest.mark.parametrize("make", ["depth_texture", "depth_renderbuffer"])
def test_depth_is_a_source_of_one_channel_and_no_target(ctx, make, samples):
    depth = getattr(ctx, make)((4, 2), samples=samples)
    framebuffer = ctx.framebuffer(depth_attachment=depth)
    framebuffer.clear(depth=0.25)
    framebuffer.clear(depth=0.75, viewport=(0, 1, 4, 1))
    source = depth if make == "depth_texture" else framebuffer
    expected = np.repeat([[0.75], [0.25]], 4, axis=1)
    assert_allclose(seen(ctx, source, (4, 2), 1)[..., 0], expected, atol=1e-6)
    assert_allclose(ts.image_from_texture(source), expected, atol=1e-6)
    with pytest.raises(ts.InputError, match="DEPTH_COMPONENT24"):
        draw(ctx, noise(4, 2, 1), source)


@pytest.mark.parametrize("internal_format", [0x1908, 0x8058, 0x8059, 0x8C3A, 0x8F9B], ids=hex)
def test_a_raw_texture_works_as_an_external_one_even_after_it_is_resized(ctx, internal_format):
    gl = RawGL(ctx)
    name = gl.new("Textures")
    texture = ctx.external_texture(name, (2, 2), 4, 0, "f1")
    picture = np.round(noise(6, 4, 3))
    gl.BindTexture(TEXTURE_2D, name)
    gl.TexImage2D(TEXTURE_2D, 0, internal_format, 6, 4, 0, 0x1907, 0x1406, picture[::-1].tobytes())
    assert_allclose(seen(ctx, texture, (6, 4), 3), picture, atol=1e-6)
    draw(ctx, 1 - picture, texture)
    stored = (ctypes.c_float * picture.size)()
    gl.GetTexImage(TEXTURE_2D, 0, 0x1907, 0x1406, stored)
    assert_array_equal(np.reshape(stored, picture.shape)[::-1], 1 - picture)
    gl.delete("Textures", name)
    with pytest.raises(ts.InputError, match="deleted"):
        seen(ctx, texture, (6, 4), 3)


def test_a_format_that_cannot_be_drawn_into_is_named(ctx):
    shared_exponent = ctx.texture((2, 2), 3, dtype="f4", internal_format=0x8C3D)
    with pytest.raises(ts.DeviceError, match="cannot draw into this RGB9F"):
        draw(ctx, noise(2, 2, 3), shared_exponent)


def test_bad_arguments_are_named(ctx):
    texture, tensor = ctx.texture((4, 4), 3), ts.Tensor(ctx, (1, 3, 4, 4))
    released_texture, released_tensor = ctx.texture((4, 4), 3), ts.Tensor(ctx, (1, 3, 4, 4))
    released_texture.release()
    released_tensor.release()
    other = ts.create_context()
    foreign = other.texture((4, 4), 3)
    ctx.__enter__()
    for picture, values, options, message in [
        (np.zeros((4, 4, 3)), tensor, {}, "Texture or Framebuffer, got ndarray"),
        (ctx.texture_array((4, 4, 2), 3), tensor, {}, "2 layers"),
        (released_texture, tensor, {}, "texture was released"),
        (foreign, tensor, {}, "another moderngl context"),
        (ctx.texture((4, 4), 4, dtype="u1"), tensor, {}, "RGBA8UI"),
        (texture, released_tensor, {}, "tensor was released"),
        (texture, np.zeros((1, 3, 4, 4)), {}, "tensel.Tensor, got ndarray"),
        (texture, ts.Tensor(ctx, (3, 4, 4)), {}, r"four axes \(N, C, H, W\)"),
        (texture, ts.Tensor(ctx, (1, 3, 0, 4)), {}, "empty"),
        (texture, ts.Tensor(ctx, (1, 1, 1, 70_000)), {}, "longer than 65,535"),
        (ctx.screen, tensor, {}, "without a window"),
        (texture, tensor, {"batch": 1}, "items 0 to 0"),
        (texture, tensor, {"batch": -1}, "items 0 to 0"),
        (texture, tensor, {"batch": 0.0}, "whole number"),
        (texture, tensor, {"transform": "bgr"}, "TextureTransform"),
        (texture, tensor, {"transform": ts.TextureTransform(mean=(1, 2))}, "mean has 2 values"),
        (texture, tensor, {"transform": ts.TextureTransform(swizzle="___r")}, "passes over all 3"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.to_tensor(picture, values, **options)
        with pytest.raises(ts.InputError, match=message):
            ts.to_texture(values, picture, **options)
    with pytest.raises(ts.InputError, match="4 channels and the RGB8 texture 3"):
        ts.to_tensor(texture, ts.Tensor(ctx, (1, 4, 4, 4)))
    with pytest.raises(ts.InputError, match=r"has 8 channels.*layout='nhwc'"):
        ts.to_tensor(texture, ts.Tensor(ctx, (1, 8, 8, 3)))
    other.release()


def test_a_framebuffer_whose_size_moderngl_cannot_tell_is_refused(ctx):
    gl, layers = RawGL(ctx), ctx.texture_array((5, 3, 2), 4)
    name = gl.new("Framebuffers")
    gl.BindFramebuffer(0x8D40, name)
    gl.FramebufferTextureLayer(0x8D40, 0x8CE0, layers.glo, 0, 1)
    gl.ActiveTexture(0x84C0 + ctx.default_texture_unit)
    gl.BindTexture(TEXTURE_2D, 0)
    ctx.simple_framebuffer((1, 1)).use()
    framebuffer = ctx.detect_framebuffer(name)
    _ = ctx.error  # moderngl takes the layer for a 2D texture
    with pytest.raises(ts.InputError, match="no size"):
        draw(ctx, noise(5, 3, 4), framebuffer)
