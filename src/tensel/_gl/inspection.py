"""Asks OpenGL what a texture, a renderbuffer or a framebuffer holds."""

from __future__ import annotations

from typing import NamedTuple

from tensel._base.errors import InputError
from tensel._gl import api, formats
from tensel._gl.device import Device
from tensel._gl.formats import Format
from tensel._gl.hosts import Box, Handle
from tensel._gl.scope import StateScope
from tensel._gl.wrapped import Attachment

PLAIN_SWIZZLE = "RGBA"

_TEXTURE_TARGETS = (api.TEXTURE_2D, api.TEXTURE_2D_MULTISAMPLE, api.TEXTURE_2D_ARRAY, api.TEXTURE_RECTANGLE)
_WIDTH, _HEIGHT, _LAYERS, _INTERNAL_FORMAT = 0x1000, 0x1001, 0x8071, 0x1003
_TEXTURE_BITS = (0x805C, 0x805D, 0x805E, 0x805F)
_TEXTURE_DEPTH_BITS, _TEXTURE_STENCIL_BITS = 0x884A, 0x88F1
_TEXTURE_RED_TYPE, _TEXTURE_DEPTH_TYPE = 0x8C10, 0x8C16
_BASE_LEVEL, _SWIZZLE = 0x813C, 0x8E46
_SWIZZLE_LETTERS = {0: "0", 1: "1", 0x1903: "R", 0x1904: "G", 0x1905: "B", 0x1906: "A"}

_RENDERBUFFER_WIDTH, _RENDERBUFFER_HEIGHT, _RENDERBUFFER_DEPTH_BITS = 0x8D42, 0x8D43, 0x8D54

_ATTACHMENT_TYPE, _ATTACHMENT_NAME, _ATTACHMENT_LEVEL = 0x8CD0, 0x8CD1, 0x8CD2
_ATTACHMENT_LAYER, _ATTACHMENT_IS_LAYERED = 0x8CD4, 0x8DA7
_ATTACHMENT_ENCODING, _ATTACHMENT_COMPONENT_TYPE = 0x8210, 0x8211
_ATTACHMENT_BITS = (0x8212, 0x8213, 0x8214, 0x8215)
_ATTACHMENT_DEPTH_BITS, _ATTACHMENT_STENCIL_BITS = 0x8216, 0x8217
_MOST_COLOR_ATTACHMENTS, _FIRST_DRAW_BUFFER = 0x8CDF, 0x8825
_SRGB, _TEXTURE = 0x8C40, 0x1702
_FRONT_LEFT, _BACK_LEFT = 0x0400, 0x0402
_COMPLETE = 0x8CD5


class Surface(NamedTuple):
    """What GL says of a picture now. It is good until its scope ends."""

    name: int
    target: int  # a texture target, RENDERBUFFER or READ_FRAMEBUFFER
    size: tuple[int, int]
    format: Format
    swizzle: str = PLAIN_SWIZZLE  # the texture's own, as moderngl spells it
    top_first: bool = False
    corner: tuple[int, int] | None = None  # where it begins in memory, if it is only a part of the object
    layers: range = range(1)  # those of an array texture that are meant

    @property
    def is_fetchable(self) -> bool:
        """Whether a shader can read it as it is: all but a whole, plain 2D texture need a copy."""
        return self.target == api.TEXTURE_2D and self.corner is None

    @property
    def channels(self) -> int:
        """How many channels a shader sees: a grey texture that is swizzled to RRR1 has four."""
        stored = self.format.channels
        if self.swizzle == PLAIN_SWIZZLE:
            return 4 if self.name == 0 else stored
        present = "01" + PLAIN_SWIZZLE[:stored]
        return max((i + 1 for i, letter in enumerate(self.swizzle) if letter in present), default=stored)

    @property
    def about(self) -> tuple[float, float, float, float]:
        """What shaders/vision/about.glsl needs to know of it."""
        width, height = self.size
        return width, -height if self.top_first else height, self.format.is_srgb, self.channels == 1

    def in_memory(self, box: Box | None = None) -> Box:
        """The viewport for a box that is counted from the picture's bottom left; by default all of it."""
        left, bottom, width, height = box or (0, 0, *self.size)
        x, y = self.corner or (0, 0)
        return x + left, y + (self.size[1] - bottom - height if self.top_first else bottom), width, height

    def part(self, box: Box) -> Surface:
        x, y, width, height = box
        if min(x, y, width - 1, height - 1, self.size[0] - x - width, self.size[1] - y - height) < 0:
            raise InputError(
                f"The region of {width}x{height} pixels at ({x}, {y}) does not lie in its texture, which is "
                f"{self.size[0]}x{self.size[1]}."
            )
        return self if (width, height) == self.size else self._replace(size=(width, height), corner=(x, y))

    def layer(self, index: int) -> Surface:
        if not 0 <= index < len(self.layers):
            has = f"layers 0 to {len(self.layers) - 1}" if len(self.layers) > 1 else "only layer 0"
            raise InputError(f"layer is {index}, and this picture has {has}.")
        return self._replace(layers=self.layers[index : index + 1])


def is_complete(gl: api.GL, target: int) -> bool:
    """Of the bound framebuffer."""
    return gl.CheckFramebufferStatus(target) == _COMPLETE


class Inspector:
    """Get it with `device.service(Inspector)`. It works on names, whichever library made them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._gl = gl = device.gl
        self._framebuffer = gl.generate(gl.GenFramebuffers)
        self._formats: dict[int, Format] = {}
        self._unusual_targets: dict[int, int] = {}

    def texture(self, scope: StateScope, name: int, unit: int, target: int | None = None) -> Surface:
        """Leaves it bound on `unit`. Give `target` where it is known."""
        gl = self._gl
        if not (0 < name < 1 << 32 and gl.IsTexture(name)):
            raise InputError(
                f"OpenGL has no texture {name}. It has no pixels yet, was deleted, or belongs to "
                "another context."
            )
        if target is None:
            target = self._bind_to_its_target(scope, name, unit)
        else:
            scope.bind_texture(unit, target, name)
        # Its owner may have given it another size or format since the last call.
        ask, of_level = gl.ask, gl.GetTexLevelParameteriv
        size = ask(of_level, target, 0, _WIDTH)[0], ask(of_level, target, 0, _HEIGHT)[0]
        if not all(size):
            raise InputError(f"Texture {name} has no pixels yet. Give it storage first.")
        internal_format = ask(of_level, target, 0, _INTERNAL_FORMAT)[0]
        if internal_format not in self._formats:
            self._formats[internal_format] = self._texture_format(target, internal_format)
        swizzle = PLAIN_SWIZZLE
        if target != api.TEXTURE_2D_MULTISAMPLE:
            swizzle = "".join(
                [_SWIZZLE_LETTERS[code] for code in ask(gl.GetTexParameteriv, target, _SWIZZLE)]
            )
            if base_level := ask(gl.GetTexParameteriv, target, _BASE_LEVEL)[0]:
                scope.on_exit(gl.TexParameteri, target, _BASE_LEVEL, base_level)
                scope.on_exit(gl.BindTexture, target, name)
                scope.on_exit(gl.ActiveTexture, api.TEXTURE0 + unit)
                gl.TexParameteri(target, _BASE_LEVEL, 0)
        layers = ask(of_level, target, 0, _LAYERS)[0] if target == api.TEXTURE_2D_ARRAY else 1
        return Surface(name, target, size, self._formats[internal_format], swizzle, layers=range(layers))

    def renderbuffer(self, name: int) -> Surface:
        gl, reading = self._gl, api.READ_FRAMEBUFFER
        if not gl.IsRenderbuffer(name):
            raise InputError(
                f"OpenGL has no renderbuffer {name}. It was deleted, or belongs to another context."
            )
        with StateScope(self._device) as scope:
            scope.on_exit(gl.BindRenderbuffer, api.RENDERBUFFER, scope.bound(api.RENDERBUFFER))
            gl.BindRenderbuffer(api.RENDERBUFFER, name)
            width, height, depth_bits = (
                gl.ask(gl.GetRenderbufferParameteriv, api.RENDERBUFFER, what)[0]
                for what in (_RENDERBUFFER_WIDTH, _RENDERBUFFER_HEIGHT, _RENDERBUFFER_DEPTH_BITS)
            )
            if not width or not height:
                raise InputError(f"Renderbuffer {name} has no pixels yet. Give it storage first.")
            # Only a framebuffer tells the type of its values.
            point = api.DEPTH_ATTACHMENT if depth_bits else api.COLOR_ATTACHMENT0
            scope.bind_framebuffer(reading, self._framebuffer)
            scope.on_exit(gl.FramebufferRenderbuffer, reading, point, api.RENDERBUFFER, 0)
            gl.FramebufferRenderbuffer(reading, point, api.RENDERBUFFER, name)
            return Surface(name, api.RENDERBUFFER, (width, height), self._attached_format(point))

    def framebuffer(self, scope: StateScope, name: int, size: tuple[int, int]) -> Surface:
        """Its first colour buffer, or else its depth. Leaves it bound for reading."""
        scope.bind_framebuffer(api.READ_FRAMEBUFFER, name)
        point = 0
        if is_complete(self._gl, api.READ_FRAMEBUFFER):
            choices = (api.COLOR_ATTACHMENT0, api.DEPTH_ATTACHMENT) if name else (_BACK_LEFT, _FRONT_LEFT)
            point = next((choice for choice in choices if self._ask(choice, _ATTACHMENT_TYPE)), 0)
        if not point or not all(size):
            raise InputError(
                "This framebuffer holds no picture: it is incomplete or has no size, or is the screen of a "
                "context without a window. Use one with a 2D texture or a renderbuffer attached."
            )
        if point != api.DEPTH_ATTACHMENT:
            scope.read_buffer(point)
        return Surface(name, api.READ_FRAMEBUFFER, size, self._attached_format(point))

    def attached(self, framebuffer: int, attachment: Attachment | None) -> Handle:
        """By default the first colour attachment, or else the depth."""
        gl = self._gl
        if not gl.IsFramebuffer(framebuffer):
            raise InputError(
                f"OpenGL has no framebuffer {framebuffer}. It has nothing attached yet, was deleted, or "
                "belongs to another context."
            )
        colors = range(gl.integer(_MOST_COLOR_ATTACHMENTS))
        points: dict[Attachment, int] = {n: api.COLOR_ATTACHMENT0 + n for n in colors}
        points["depth"] = api.DEPTH_ATTACHMENT
        with StateScope(self._device) as scope:
            scope.bind_framebuffer(api.READ_FRAMEBUFFER, framebuffer)
            present = [each for each, point in points.items() if self._ask(point, _ATTACHMENT_TYPE)]
            wanted = next(iter(present), 0) if attachment is None else attachment
            if wanted not in present:
                raise InputError(f"This framebuffer has no attachment {wanted!r}. It has {present}.")
            point = points[wanted]
            name = self._ask(point, _ATTACHMENT_NAME)
            if self._ask(point, _ATTACHMENT_TYPE) == api.RENDERBUFFER:
                return Handle("renderbuffer", name)
            if level := self._ask(point, _ATTACHMENT_LEVEL):
                raise InputError(
                    f"This attachment is mipmap level {level}. Only level 0 is read and written."
                )
            is_layered = self._ask(point, _ATTACHMENT_IS_LAYERED)
            return Handle("texture", name, layer=None if is_layered else self._ask(point, _ATTACHMENT_LAYER))

    def is_drawn_into(self, scope: StateScope, surface: Surface) -> bool:
        """Whether a draw would land in it now."""
        drawing = api.DRAW_FRAMEBUFFER
        if surface.target == api.READ_FRAMEBUFFER:
            return surface.name == scope.bound(drawing)
        point = self._gl.integer(_FIRST_DRAW_BUFFER)
        kind = api.RENDERBUFFER if surface.target == api.RENDERBUFFER else _TEXTURE
        return (
            point >= api.COLOR_ATTACHMENT0
            and self._ask(point, _ATTACHMENT_TYPE, drawing) == kind
            and self._ask(point, _ATTACHMENT_NAME, drawing) == surface.name
            and (kind != _TEXTURE or self._ask(point, _ATTACHMENT_LAYER, drawing) in surface.layers)
        )

    def _bind_to_its_target(self, scope: StateScope, name: int, unit: int) -> int:
        """Before OpenGL 4.5, only a refused binding tells that a texture is of another kind."""
        for target in self._unusual_targets.pop(name, api.TEXTURE_2D), *_TEXTURE_TARGETS:
            scope.bind_texture(unit, target, name)
            if scope.bound(target) == name:
                if target != api.TEXTURE_2D:
                    self._unusual_targets[name] = target
                return target
            self._gl.GetError()  # pyglet and PyOpenGL would raise it from their next call
        raise InputError(
            f"Texture {name} is a cube map, a 3D texture or another kind that holds no single picture. "
            "Use a 2D texture or an array of them."
        )

    def _texture_format(self, target: int, internal_format: int) -> Format:
        def ask(name: int) -> int:
            return self._gl.ask(self._gl.GetTexLevelParameteriv, target, 0, name)[0]

        if depth := ask(_TEXTURE_DEPTH_BITS):
            stencil = bool(ask(_TEXTURE_STENCIL_BITS))
            return Format(1, depth, ask(_TEXTURE_DEPTH_TYPE), is_depth=True, has_stencil=stencil)
        bits = [ask(name) for name in _TEXTURE_BITS]
        if not bits[0]:
            raise InputError(
                f"The texture's format 0x{internal_format:04X} has no red channel. Use R, RG, RGB or RGBA."
            )
        is_srgb = internal_format in formats.SRGB_FORMATS
        return Format(4 - bits.count(0), bits[0], ask(_TEXTURE_RED_TYPE), is_srgb)

    def _attached_format(self, point: int) -> Format:
        component_type = self._ask(point, _ATTACHMENT_COMPONENT_TYPE)
        if point == api.DEPTH_ATTACHMENT:
            depth, stencil = (self._ask(point, n) for n in (_ATTACHMENT_DEPTH_BITS, _ATTACHMENT_STENCIL_BITS))
            return Format(1, depth, component_type, is_depth=True, has_stencil=bool(stencil))
        bits = [self._ask(point, what) for what in _ATTACHMENT_BITS]
        is_srgb = self._ask(point, _ATTACHMENT_ENCODING) == _SRGB
        return Format(4 - bits.count(0), bits[0], component_type, is_srgb)

    def _ask(self, point: int, what: int, target: int = api.READ_FRAMEBUFFER) -> int:
        """About an attachment of the bound framebuffer."""
        return self._gl.ask(self._gl.GetFramebufferAttachmentParameteriv, target, point, what)[0]
