"""Everything between pictures, textures and tensors."""

from tensel._textures.convert import to_tensor, to_texture
from tensel._textures.images import image_from_texture, texture_from_image
from tensel._textures.transform import Region, TextureTransform

__all__ = [
    "Region",
    "TextureTransform",
    "image_from_texture",
    "texture_from_image",
    "to_tensor",
    "to_texture",
]
