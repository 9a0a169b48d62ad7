"""Textures made and read by moderngl alone, and the arithmetic that tensel's should match."""

from types import SimpleNamespace

import cv2
import numpy as np

import tensel as ts

SRGB8, SRGB8_ALPHA8 = 0x8C41, 0x8C43
_TYPES = {"uint8": "f1", "uint16": "nu2", "float16": "f2", "float32": "f4"}


def noise(width, height, channels, dtype="float32", seed=0):
    values = np.random.default_rng(seed).random((height, width, channels))
    return (values * (white(dtype) + 1 if np.dtype(dtype).kind == "u" else 1)).astype(dtype)


def white(dtype):
    return np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1


def upload(ctx, picture, **options):
    height, width, channels = picture.shape
    data = picture[::-1].tobytes()
    return ctx.texture((width, height), channels, data, dtype=_TYPES[picture.dtype.name], **options)


def read(texture):
    dtype = next(name for name, code in _TYPES.items() if code == texture.dtype)
    return np.frombuffer(texture.read(), dtype).reshape(texture.height, texture.width, -1)[::-1]


def region_of(owner, x, y, width, height, z=0):
    """With what pyglet's TextureRegion has. `owner` is another, or a texture of moderngl's."""
    if hasattr(owner, "glo"):
        owner = SimpleNamespace(id=owner.glo, tex_coords=())
    return SimpleNamespace(id=owner.id, tex_coords=(), owner=owner, x=x, y=y, z=z, width=width, height=height)


def seen(ctx, source, size, channels, dtype="float32", **fields):
    """What a net would see of `source`, as (height, width, channels)."""
    nhwc = fields.get("layout") == "nhwc"
    shape = (1, size[1], size[0], channels) if nhwc else (1, channels, size[1], size[0])
    with ts.Tensor(ctx, shape, dtype) as tensor:
        ts.to_tensor(source, tensor, ts.TextureTransform(**fields))
        return tensor.numpy()[0] if nhwc else tensor.numpy()[0].transpose(1, 2, 0)


def draw(ctx, values, target, **fields):
    """Draws (height, width, channels) values into `target`."""
    array = values if fields.get("layout") == "nhwc" else values.transpose(2, 0, 1)
    with ts.Tensor.from_numpy(ctx, array[None]) as tensor:
        ts.to_texture(tensor, target, ts.TextureTransform(**fields))


def drawn(ctx, values, size, channels, dtype="float32", **fields):
    """The same into a new texture that is 0.25 all over, and that texture's pixels."""
    target = upload(ctx, np.full((size[1], size[0], channels), white(dtype) / 4, dtype))
    draw(ctx, values, target, **fields)
    picture = read(target)
    target.release()
    return picture


def resized(picture, size, interpolation=cv2.INTER_LINEAR):
    return cv2.resize(picture, size, interpolation=interpolation).reshape(size[1], size[0], -1)


def encoded(light):
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055)


def decoded(coded):
    return np.where(coded <= 0.04045, coded / 12.92, ((np.maximum(coded, 0) + 0.055) / 1.055) ** 2.4)
