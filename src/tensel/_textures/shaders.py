"""The programs that convert pictures. Only formats and channel counts choose among them."""

from collections.abc import Callable

import moderngl

from tensel import _glsl
from tensel._gl.device import Device
from tensel._gl.programs import Programs, compile_error
from tensel._textures import uniforms

TO_TENSOR_GROUP = (32, 4)


def to_tensor_source(channels: int, srgb_texture: bool) -> str:
    defines = {
        "WORDS": uniforms.TO_TENSOR_WORDS,
        "GROUP_WIDTH": TO_TENSOR_GROUP[0],
        "GROUP_HEIGHT": TO_TENSOR_GROUP[1],
        "CHANNELS": channels,
        "SRGB_TEXTURE": srgb_texture,
    }
    return _glsl.assemble("textures/to_tensor.comp", defines)


def to_texture_source(channels: int, buffer_texture: bool) -> str:
    defines = {"WORDS": uniforms.TO_TEXTURE_WORDS, "CHANNELS": channels, "BUFFER_TEXTURE": buffer_texture}
    return _glsl.assemble("textures/to_texture.frag", defines)


def camera_frame_source(mirror: bool) -> str:
    return _glsl.assemble("textures/camera_frame.frag", {"MIRROR": mirror})


def cover_source() -> str:
    return _glsl.assemble("textures/cover.vert")


class Shaders:
    """Get it with `device.service(Shaders)`. Its programs live as long as the context."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._programs: dict[tuple, moderngl.Program | moderngl.ComputeShader] = {}

    def compute(self, source: Callable[..., str], *variant: int) -> int:
        """The GL name of the compute program `source(*variant)`."""
        key = source, variant
        if key not in self._programs:
            self._programs[key] = self._device.service(Programs).acquire(source(*variant), "texture").shader
        return self._programs[key].glo

    def covering(self, source: Callable[..., str], *variant: int) -> int:
        """The GL name of a program whose three vertices cover the viewport with `source(*variant)`."""
        key = source, variant
        if key not in self._programs:
            try:
                self._programs[key] = self._device.ctx.program(cover_source(), source(*variant))
            except moderngl.Error as error:
                raise compile_error(self._device, "texture", error) from error
        return self._programs[key].glo
