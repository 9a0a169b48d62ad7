"""Reads and draws into whatever holds a picture: a texture, a framebuffer, the window, or a host's own."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import moderngl

from tensel._base.errors import DeviceError, InputError
from tensel._gl import api
from tensel._gl.canvas import Canvas
from tensel._gl.device import Barrier, Device, is_released
from tensel._gl.formats import Format
from tensel._gl.hosts import Box, Handle, reader_of
from tensel._gl.inspection import Inspector, Surface, is_complete
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope
from tensel._gl.window import window_size
from tensel._gl.wrapped import Wrapped

_Moderngl = moderngl.Texture | moderngl.TextureArray | moderngl.Renderbuffer | moderngl.Framebuffer
Holder = _Moderngl | Wrapped

_COLOR_BIT, _DEPTH_BIT, _NEAREST = 0x4000, 0x100, 0x2600
_VIEWPORT = 0x0BA2
_DRAW_BUFFERS = 8


def check_holder(holder: Any) -> None:
    if not isinstance(holder, Holder):
        if holder is None:
            hint = "A context without a window has no ctx.screen."
        elif isinstance(getattr(holder, "texture", None), moderngl.Texture):
            hint = "Pass its `texture`."
        elif reader_of(holder) is not None:
            hint = "tensel.wrap(ctx, texture) makes a picture of a texture name, or of another library's."
        else:
            hint = "tensel.texture_from_image makes a texture from a file, an array or a pygame surface."
        raise InputError(f"Expected a moderngl Texture or Framebuffer, got {type(holder).__name__}. {hint}")


class Surfaces:
    """Get it with `device.service(Surfaces)`. A method that takes a scope leaves its state set."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._gl = gl = device.gl
        self._inspector = device.service(Inspector)
        self._framebuffer = gl.generate(gl.GenFramebuffers)
        self._source_framebuffer = gl.generate(gl.GenFramebuffers)
        self._copies: defaultdict[tuple[int, Format, str], Canvas] = defaultdict(lambda: Canvas(device))

    def describe(self, holder: Any) -> Surface:
        with StateScope(self._device) as scope:
            return self.inspect(scope, holder)

    def inspect(self, scope: StateScope, holder: Any, unit: int = 0) -> Surface:
        """Describes one picture, and leaves it bound: a texture, on `unit`."""
        surface = self.inspect_layers(scope, holder, unit)
        if len(surface.layers) > 1:
            raise InputError(
                f"This array texture has {len(surface.layers)} layers. Choose one with "
                "tensel.wrap(ctx, texture, layer=0)."
            )
        return surface

    def inspect_layers(self, scope: StateScope, holder: Any, unit: int = 0) -> Surface:
        """As `inspect`, but it also takes all layers of an array texture."""
        self._check(holder)
        if isinstance(holder, moderngl.Texture):
            target = api.TEXTURE_2D_MULTISAMPLE if holder.samples else api.TEXTURE_2D
            surface = self._inspector.texture(scope, holder.glo, unit, target)
        elif isinstance(holder, moderngl.TextureArray):
            surface = self._inspector.texture(scope, holder.glo, unit, api.TEXTURE_2D_ARRAY)
        elif isinstance(holder, moderngl.Renderbuffer):
            surface = self._inspector.renderbuffer(holder.glo)
        elif isinstance(holder, moderngl.Framebuffer):
            surface = self._inspect_framebuffer(scope, holder, unit)
        else:
            surface = self._inspect_wrapped(scope, holder, unit)
        if surface.format.is_integer:
            raise InputError(
                f"The format {surface.format.name} holds raw integers, not colours. Use a normalised or "
                'float format: in moderngl, dtype "f1" (8 bits), "nu2" (16 bits), "f2" or "f4".'
            )
        return surface

    def fetchable(self, scope: StateScope, holder: Any, unit: int = 0, is_linear: bool = False) -> Surface:
        """Binds the picture as a 2D texture on `unit`, at the start of a copy where it is none."""
        surface = self.inspect(scope, holder, unit)
        scope.read_texture(unit, self.as_texture(surface, unit).name, is_linear)
        return surface

    def as_texture(self, surface: Surface, unit: int = 0) -> Surface:
        """A 2D texture that begins with the picture's rows, in their order. A copy lasts until the next."""
        if surface.is_fetchable:
            return surface
        canvas = self._copies[unit, surface.format, surface.swizzle]
        width, height = canvas.texture.size if canvas.texture else (0, 0)  # it only ever grows
        size = max(width, surface.size[0]), max(height, surface.size[1])
        name = canvas.fit(size, surface.format, surface.swizzle).glo
        self._blit(surface, name)
        return surface._replace(name=name, target=api.TEXTURE_2D, corner=None, layers=range(1))

    def snapshot(self, holder: Any, canvas: Canvas) -> moderngl.Texture:
        """A copy of the picture as it is now, which converts to the same values. It is upright in GL."""
        with StateScope(self._device) as scope:
            surface = self.inspect(scope, holder)
            if surface.is_fetchable and not self._can_attach(surface):
                channels = 4 if surface.channels > 2 else surface.channels
                copy = canvas.fit(surface.size, replace(surface.format, channels=channels))
                self.draw_into(scope, self.inspect(scope, copy))
                scope.encode_srgb()
                scope.read_texture(0, surface.name)
                self._device.barrier(Barrier.DRAWS)
                programs = self._device.service(Programs)
                scope.draw(programs.lasting("textures/copy.frag", FLIPS=surface.top_first))
            else:
                is_opaque_window = surface.name == 0 and surface.format.channels == 3
                copy = canvas.fit(
                    surface.size, surface.format, "RGB1" if is_opaque_window else surface.swizzle
                )
                # A blit that resolves samples need not be able to flip as well.
                source = self.as_texture(surface) if surface.top_first else surface
                self._blit(source, copy.glo, flips=surface.top_first)
        return copy

    def copy(self, source: moderngl.Texture, target: moderngl.Texture) -> None:
        """Between two textures of one size and format."""
        with StateScope(self._device) as scope:
            self._blit(self.inspect(scope, source), target.glo)

    def draw_into(self, scope: StateScope, surface: Surface, box: Box | None = None) -> None:
        """`scope.draw_to` for any colour surface: all of it, or a box counted from its bottom left."""
        if surface.format.is_depth:
            raise InputError(
                f"The target's format is {surface.format.name}, which holds depth. Use a colour texture."
            )
        if surface.target == api.READ_FRAMEBUFFER:
            self._draw_to_hosts(scope, surface.name, surface.in_memory(box))
            return
        scope.draw_to(self._framebuffer, surface.in_memory(box))
        if surface.corner is not None:
            scope.scissor(surface.in_memory())
        self._attach(scope, api.DRAW_FRAMEBUFFER, surface)
        if not is_complete(self._gl, api.DRAW_FRAMEBUFFER):
            raise DeviceError(
                f"{self._device.renderer} cannot draw into this {surface.format.name} texture. "
                "Use an uncompressed format of one, two or four channels."
            )

    def draw_into_bound(self, scope: StateScope, viewport: Box | None = None) -> Box:
        """`scope.draw_to` for the framebuffer that the host has bound, by default in its viewport."""
        if not self.has_bound():
            raise InputError(
                "No framebuffer is in use. Bind one, as moderngl's `use()` does, or give a `target`."
            )
        framebuffer = scope.bound(api.DRAW_FRAMEBUFFER)
        viewport = viewport or self._viewport_in(framebuffer)
        self._draw_to_hosts(scope, framebuffer, viewport)
        return viewport

    def has_bound(self) -> bool:
        """Whether the host's own draws would land somewhere. A context without a window starts with none."""
        return is_complete(self._gl, api.DRAW_FRAMEBUFFER)

    def redirect(self, scope: StateScope, texture: moderngl.Texture) -> None:
        """After `draw_into` on a texture: goes on into all of one of tensel's own, at little cost."""
        self._gl.FramebufferTexture(api.DRAW_FRAMEBUFFER, api.COLOR_ATTACHMENT0, texture.glo, 0)
        scope.narrow_viewport((0, 0, texture.width, texture.height))

    def _viewport_in(self, framebuffer: int) -> Box:
        x, y, width, height = self._gl.ask(self._gl.GetIntegerv, _VIEWPORT)
        screen = self._device.ctx.screen
        # An app that draws nothing itself never sets one, and OpenGL does not follow a resized window.
        if not framebuffer and screen is not None and (x, y, width, height) == (0, 0, *screen.size):
            width, height = window_size(screen)
        return x, y, width, height

    def _draw_to_hosts(self, scope: StateScope, framebuffer: int, viewport: Box) -> None:
        scope.draw_to(framebuffer, viewport, _DRAW_BUFFERS if framebuffer else 1)

    def _check(self, holder: Any) -> None:
        check_holder(holder)
        kind = "picture" if isinstance(holder, Wrapped) else type(holder).__name__.lower()
        if not isinstance(holder, Wrapped) and is_released(holder):
            raise InputError(f"This {kind} was released. Release it after its last use.")
        if holder.ctx.mglo is not self._device.ctx.mglo:  # a script has its own handle to it
            raise InputError(
                f"This {kind} belongs to another moderngl context. Use one for textures and tensors."
            )

    def _inspect_framebuffer(
        self, scope: StateScope, framebuffer: moderngl.Framebuffer, unit: int
    ) -> Surface:
        colors = framebuffer.color_attachments
        first = colors[0] if colors else framebuffer.depth_attachment
        if isinstance(first, moderngl.Texture):
            return self.inspect(scope, first, unit)
        name = framebuffer.glo
        return self._inspector.framebuffer(
            scope, name, framebuffer.size if name else window_size(framebuffer)
        )

    def _inspect_wrapped(self, scope: StateScope, wrapped: Wrapped, unit: int) -> Surface:
        source, attachment = wrapped.source, wrapped.attachment
        if isinstance(source, _Moderngl) and attachment is None:
            surface = self.inspect_layers(scope, source, unit)
        else:
            if isinstance(source, _Moderngl):
                self._check(source)
            handle = wrapped.handle()
            if handle.kind == "framebuffer" and handle.name:
                handle = self._inspector.attached(handle.name, attachment)
            elif attachment is not None:
                raise InputError(
                    "Only a framebuffer other than the window's has an `attachment`. Leave it out."
                )
            surface = self._inspect_handle(scope, handle, source, unit)
        if wrapped.layer is not None:
            surface = surface.layer(wrapped.layer)
        return surface._replace(top_first=wrapped.top_first)

    def _inspect_handle(self, scope: StateScope, handle: Handle, source: Any, unit: int) -> Surface:
        if handle.kind == "framebuffer":
            if not hasattr(source, "color_attachments"):  # only these have an object for the window
                raise InputError(f"This {type(source).__name__} has no framebuffer yet, or was released.")
            return self._inspector.framebuffer(scope, 0, window_size(source))
        if handle.kind == "renderbuffer":
            return self._inspector.renderbuffer(handle.name)
        surface = self._inspector.texture(scope, handle.name, unit)
        surface = surface if handle.box is None else surface.part(handle.box)
        return surface if handle.layer is None else surface.layer(handle.layer)

    def _attach(self, scope: StateScope, target: int, surface: Surface) -> None:
        gl = self._gl
        point = api.DEPTH_ATTACHMENT if surface.format.is_depth else api.COLOR_ATTACHMENT0
        # A texture that stayed attached would outlive its owner's release.
        scope.on_exit(gl.FramebufferTexture, target, point, 0, 0)
        if surface.target == api.RENDERBUFFER:
            gl.FramebufferRenderbuffer(target, point, api.RENDERBUFFER, surface.name)
        elif surface.target == api.TEXTURE_2D_ARRAY:
            gl.FramebufferTextureLayer(target, point, surface.name, 0, surface.layers[0])
        else:
            gl.FramebufferTexture(target, point, surface.name, 0)

    def _read_from(self, scope: StateScope, surface: Surface) -> bool:
        """Says whether the driver can."""
        scope.bind_framebuffer(api.READ_FRAMEBUFFER, self._source_framebuffer)
        self._attach(scope, api.READ_FRAMEBUFFER, surface)
        return is_complete(self._gl, api.READ_FRAMEBUFFER)

    def _can_attach(self, surface: Surface) -> bool:
        with StateScope(self._device) as scope:
            return self._read_from(scope, surface)

    def _blit(self, surface: Surface, texture: int, flips: bool = False) -> None:
        """Copies what `inspect` has bound, and resolves its samples."""
        with StateScope(self._device) as scope:
            if surface.target != api.READ_FRAMEBUFFER and not self._read_from(scope, surface):
                raise DeviceError(
                    f"{self._device.renderer} cannot copy a part of this {surface.format.name} texture. "
                    "Use an uncompressed format of one, two or four channels."
                )
            scope.blit_to(self._framebuffer)
            self._attach(
                scope, api.DRAW_FRAMEBUFFER, Surface(texture, api.TEXTURE_2D, surface.size, surface.format)
            )
            self._device.barrier(api.FRAMEBUFFER_BARRIER)
            x, y, width, height = surface.in_memory()
            box = (0, height, width, 0) if flips else (0, 0, width, height)
            bits = _DEPTH_BIT if surface.format.is_depth else _COLOR_BIT
            self._gl.BlitFramebuffer(x, y, x + width, y + height, *box, bits, _NEAREST)
