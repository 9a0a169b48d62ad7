"""Pictures that raw OpenGL or another library holds, in either row order."""

import ctypes
from types import SimpleNamespace

import cv2
import numpy as np
import pygame
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensel as ts
from tests.support.host import Host, RawGL, live_objects, snapshot
from tests.textures.pictures import draw, noise, read, region_of, seen, upload

either_order = pytest.mark.parametrize("top_first", [False, True])
RECTANGLE, RENDERBUFFER_BINDING = 0x84F5, 0x8CA7


def stored(ctx, picture, top_first, **options):
    return upload(ctx, picture[::-1] if top_first else picture, **options)


@either_order
@pytest.mark.parametrize("as_name", [int, np.uint32, ctypes.c_uint])
def test_a_name_is_a_source_in_a_hostile_host(ctx, top_first, as_name, tmp_path):
    picture = noise(7, 5, 3, "uint8")
    texture = stored(ctx, picture, top_first)
    wrapped = ts.wrap(ctx, as_name(texture.glo), top_first=top_first)
    with Host(ctx):
        state = snapshot(ctx)
        assert_allclose(seen(ctx, wrapped, (7, 5), 3), picture / 255, atol=1e-6)
        assert_array_equal(ts.image_from_texture(wrapped), picture)
        ts.save_image(wrapped, tmp_path / "saved.png")
        ts.texture_from_image(ctx, 255 - picture, out=wrapped)
        assert snapshot(ctx) == state
    assert_array_equal(cv2.imread(str(tmp_path / "saved.png"))[..., ::-1], picture)
    del wrapped
    assert_array_equal(read(texture)[:: -1 if top_first else 1], 255 - picture)


@pytest.mark.parametrize("seed", range(12))
def test_the_row_order_changes_no_conversion(ctx, seed):
    rng = np.random.default_rng(seed)
    region = ts.Region(*rng.uniform(0.2, 0.8, 4), rng.uniform(-3, 3))
    fields = {
        "filter": ("linear", "nearest", "area", "warp")[seed % 4],
        "fit": ("stretch", "letterbox", "crop")[seed % 3],
        "origin": rng.choice(["top-left", "bottom-left"]),
        "region": region if rng.random() < 0.5 else None,
    }
    picture, values = noise(*rng.integers(3, 30, 2), 3, seed=seed), noise(9, 14, 3)
    upright, flipped = upload(ctx, picture), stored(ctx, picture, True)
    wrapped = ts.wrap(ctx, flipped.glo, top_first=True)
    assert_array_equal(seen(ctx, wrapped, (9, 14), 3, **fields), seen(ctx, upright, (9, 14), 3, **fields))
    for target in wrapped, upright:
        draw(ctx, values, target, **fields)
    assert_array_equal(read(flipped)[::-1], read(upright))
    assert (read(upright) != picture).any()


@either_order
def test_a_draw_into_a_region_of_an_atlas_leaves_the_rest(ctx, top_first):
    atlas, values = noise(16, 12, 3), noise(3, 2, 3, seed=1)
    texture = stored(ctx, atlas, top_first)
    draw(ctx, values, ts.wrap(ctx, region_of(texture, 3, 2, 9, 6), top_first=top_first))
    atlas[slice(2, 8) if top_first else slice(4, 10), 3:12] = cv2.resize(values, (9, 6))
    assert_allclose(read(texture)[:: -1 if top_first else 1], atlas, atol=1e-5)


def test_a_wrapper_follows_its_source_to_a_new_texture(ctx):
    first, second = noise(4, 3, 4), noise(6, 2, 4, seed=1)
    textures = upload(ctx, first), upload(ctx, second)
    source = SimpleNamespace(glo=ctypes.c_uint(textures[0].glo), components=4)
    wrapped = ts.wrap(ctx, source)
    assert_array_equal(ts.image_from_texture(wrapped), first)
    source.glo = ctypes.c_uint(textures[1].glo)
    assert_array_equal(ts.image_from_texture(wrapped), second)


def test_the_kind_of_a_name_is_found_and_leaves_no_error(ctx):
    gl, picture = RawGL(ctx), noise(6, 4, 4)
    rectangle = gl.new("Textures")
    gl.BindTexture(RECTANGLE, rectangle)
    gl.TexImage2D(RECTANGLE, 0, 0x8814, 6, 4, 0, 0x1908, 0x1406, picture.tobytes())
    gl.BindTexture(RECTANGLE, 0)
    layers = ctx.texture_array((6, 4, 2), 4, np.stack([1 - picture, picture]).tobytes(), dtype="f4")
    samples = ctx.texture((6, 4), 4, samples=4, dtype="f4")
    draw(ctx, picture[::-1], samples)
    hosts = ctx.texture_array((1, 1, 1), 1)
    hosts.use(0)
    for name, layer in (rectangle, None), (layers.glo, 1), (samples.glo, None):
        for _ in range(2):
            wrapped = ts.wrap(ctx, name, top_first=True, layer=layer)
            assert_allclose(ts.image_from_texture(wrapped), picture, atol=1e-6)
            assert ctx.error == "GL_NO_ERROR"
    assert (gl.get(0x8C1D), gl.get(0x84F6)) == (hosts.glo, 0)  # what the host had bound
    gl.delete("Textures", rectangle)


def test_a_region_of_an_atlas_is_a_picture_of_its_own(ctx):
    atlas = noise(16, 12, 4, "uint8")
    texture = upload(ctx, atlas)
    texture.swizzle = "BGRA"
    sprite = ts.wrap(ctx, region_of(region_of(texture, 2, 1, 12, 10), 1, 2, 5, 4))
    part = atlas[5:9, 3:8, [2, 1, 0, 3]]
    assert_array_equal(ts.image_from_texture(sprite), part)
    assert_allclose(seen(ctx, sprite, (15, 9), 4), cv2.resize(np.float32(part / 255), (15, 9)), atol=1e-5)
    ts.texture_from_image(ctx, 255 - part, out=sprite)
    atlas[5:9, 3:8] = 255 - atlas[5:9, 3:8]
    assert_array_equal(read(texture), atlas)


@pytest.mark.parametrize("kind", ["textures", "renderbuffers", "multisampled"])
def test_each_attachment_of_a_framebuffer_is_a_picture(ctx, kind):
    samples = 4 * (kind == "multisampled")
    color, depth = (
        (ctx.texture, ctx.depth_texture) if kind == "textures" else (ctx.renderbuffer, ctx.depth_renderbuffer)
    )
    colors = [color((6, 4), n, samples=samples, dtype=t) for n, t in ((4, "f2"), (2, "f4"), (1, "f1"))]
    framebuffer = ctx.framebuffer(colors, depth((6, 4), samples=samples))
    framebuffer.clear(depth=0.25)
    pictures = [np.round(noise(6, 4, each.components, seed=n)) for n, each in enumerate(colors)]
    detected = ctx.detect_framebuffer(framebuffer.glo)
    _ = ctx.error  # moderngl's own
    with Host(ctx):
        state = snapshot(ctx), RawGL(ctx).get(RENDERBUFFER_BINDING)
        for number, picture in enumerate(pictures):
            draw(ctx, picture, ts.wrap(ctx, detected, attachment=number))
        objects = []
        for _ in range(2):
            for number, picture in enumerate(pictures):
                for source in ts.wrap(ctx, framebuffer, attachment=number), colors[number]:
                    assert_array_equal(seen(ctx, source, (6, 4), picture.shape[2]), picture)
            assert_allclose(seen(ctx, ts.wrap(ctx, detected, attachment="depth"), (6, 4), 1), 0.25, atol=1e-6)
            objects.append(live_objects(ctx))
        assert objects[0] == objects[1]
        assert (snapshot(ctx), RawGL(ctx).get(RENDERBUFFER_BINDING)) == state
    if not samples:
        second = np.frombuffer(framebuffer.read(components=2, attachment=1, dtype="f4"), np.float32)
        assert_array_equal(second.reshape(4, 6, 2)[::-1], pictures[1])


def test_mistakes_are_named(ctx):
    texture, released = ctx.texture((4, 4), 4), ctx.texture((4, 4), 4)
    framebuffer, layers = ctx.framebuffer(texture), ctx.texture_array((4, 4, 2), 4)
    cube = ctx.texture_cube((4, 4), 4)
    released.release()
    for source, options, message in [
        ("texture", {}, "got str"),
        (True, {}, "got bool"),
        (np.zeros((4, 4, 3)), {}, "Tasks take it as it is"),
        (ts.wrap(ctx, texture), {}, "wrapped already"),
        (texture, {"top_first": "yes"}, "True or False"),
        (framebuffer, {"attachment": "colour"}, "or 'depth'"),
        (layers, {"layer": -1}, "from 0 up"),
        (0, {}, "no texture 0"),
        (texture.glo + (1 << 32), {}, "no texture"),
        (released, {}, "was released"),
        (cube.glo, {}, "cube map"),
        (layers, {}, "has 2 layers. Choose one"),
        (layers, {"layer": 2}, "layers 0 to 1"),
        (texture, {"layer": 1}, "only layer 0"),
        (texture, {"attachment": 1}, "Only a framebuffer"),
        (framebuffer, {"attachment": 1}, r"no attachment 1. It has \[0\]"),
        (region_of(texture, 2, 2, 3, 1), {}, "does not lie in its texture"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.image_from_texture(ts.wrap(ctx, source, **options))
    with pytest.raises(ts.InputError, match=r"got int. tensel\.wrap"):
        ts.image_from_texture(texture.glo)


def test_grey_with_alpha_is_shown_through_its_swizzle(ctx, tmp_path):
    texture = ctx.texture((1, 1), 2, bytes([90, 200]))
    texture.swizzle = "RRRG"  # as raylib and Panda3D store it
    assert ts.surface_from_texture(texture).get_at((0, 0)) == (90, 90, 90, 200)
    ts.save_image(texture, tmp_path / "grey.png")
    assert cv2.imread(str(tmp_path / "grey.png")).tolist() == [[[90, 90, 90]]]


@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (2, "uint16"), (3, "float32"), (4, "uint8")])
def test_a_picture_comes_back_as_a_pygame_surface(ctx, channels, dtype):
    levels = noise(7, 5, channels, "uint8")
    scale = {"uint8": 1, "uint16": 257, "float32": 1 / 255}[dtype]
    source = ts.wrap(ctx, stored(ctx, (levels.astype(float) * scale).astype(dtype), True), top_first=True)
    expected = np.zeros((5, 7, 4), np.uint8) + np.uint8([0, 0, 0, 255])
    expected[..., : 3 if channels == 1 else channels] = levels
    opaque, clear = pygame.Surface((7, 5), 0, 24), pygame.Surface((7, 5), pygame.SRCALPHA)
    for out in None, opaque, clear:
        if out is not None:
            out.fill((9, 99, 199, 77))
        surface = ts.surface_from_texture(source, out=out)
        assert out in (None, surface)
        count = 3 if out is opaque else 4
        pixels = np.array([[surface.get_at((x, y)) for x in range(7)] for y in range(5)])
        assert_array_equal(pixels[..., :count], expected[..., :count])
    with pytest.raises(ts.InputError, match="7x5, and `out` is 5x7"):
        ts.surface_from_texture(source, out=pygame.Surface((5, 7)))
