"""Changes GL state for the length of a `with` block, saving only what it changes."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, Self

from tensel._gl import api
from tensel._gl.device import Device

_BINDING_OF = {
    api.TEXTURE_2D: 0x8069,
    api.TEXTURE_2D_MULTISAMPLE: 0x9104,
    api.TEXTURE_BUFFER: api.TEXTURE_BINDING_BUFFER,
    api.DRAW_FRAMEBUFFER: 0x8CA6,
    api.READ_FRAMEBUFFER: 0x8CAA,
}
_SAMPLER_BINDING = 0x8919
_VERTEX_ARRAY_BINDING = 0x85B5
_READ_BUFFER = 0x0C02
_VIEWPORT = 0x0BA2
_COLOR_WRITEMASK = 0x0C23
_BLEND, _SCISSOR_TEST = 0x0BE2, 0x0C11
_BLEND_FACTORS = (0x80C9, 0x80C8, 0x80CB, 0x80CA)
_BLEND_EQUATIONS = (0x8009, 0x883D)
_ONE, _ONE_MINUS_SRC_ALPHA, _FUNC_ADD = 1, 0x0303, 0x8006
_POLYGON_MODE, _FILL = 0x0B40, 0x1B02
_FRONT, _BACK, _FRONT_AND_BACK = 0x0404, 0x0405, 0x0408
_CLIP_ORIGIN, _CLIP_DEPTH_MODE, _LOWER_LEFT = 0x935C, 0x935D, 0x8CA1
_CONTEXT_PROFILE_MASK, _COMPATIBILITY_PROFILE = 0x9126, 2

_RASTERIZER_DISCARD, _FRAMEBUFFER_SRGB = 0x8C89, 0x8DB9
_DRAW_SWITCHES = (
    0x0B44,  # face culling
    0x0B71,  # depth test
    0x0B90,  # stencil test
    0x0BD0,  # dithering
    0x0BF2,  # logic op
    0x0B41,  # polygon smoothing
    0x809E,  # alpha to coverage
    0x809F,  # alpha to one
    0x80A0,  # sample coverage
    0x8E51,  # sample mask
    *range(0x3000, 0x3008),  # clip distances
)
_COMPATIBILITY_SWITCHES = (0x0BC0, 0x0B42)  # alpha test, polygon stipple

# The pixel buffer's target and binding; then byte swapping, row length, skipped rows and skipped pixels.
_UNPACK = (0x88EC, 0x88EF, (0x0CF0, 0x0CF2, 0x0CF3, 0x0CF4))
_PACK = (0x88EB, 0x88ED, (0x0D00, 0x0D02, 0x0D03, 0x0D04))
_ALIGNMENTS = (0x0CF5, 0x0D05)


class _Defaults:
    """The objects and facts that scopes of one context share."""

    def __init__(self, device: Device) -> None:
        gl = device.gl
        self.vertex_array = gl.generate(gl.GenVertexArrays)
        self.sampler = gl.generate(gl.GenSamplers)
        for texture_filter in (0x2800, 0x2801):
            gl.SamplerParameteri(self.sampler, texture_filter, 0x2600)  # nearest, which needs no mipmaps
        profile = gl.integer(_CONTEXT_PROFILE_MASK)  # may be 0 where no version was asked for
        compatibility = (
            profile & _COMPATIBILITY_PROFILE if profile else "GL_ARB_compatibility" in device.ctx.extensions
        )
        self.draw_switches = _DRAW_SWITCHES + (_COMPATIBILITY_SWITCHES if compatibility else ())
        self.has_clip_control = api.has_feature(device.ctx, 450, "GL_ARB_clip_control")


class StateScope:
    """Each method sets some state; leaving the block puts it all back, last change first.

    with StateScope(device) as scope:
        scope.draw_to(framebuffer, (0, 0, width, height))
        scope.blend_over()
        scope.use_program(program.glo)
        scope.fetch_from(0, api.TEXTURE_2D, texture.glo)
        device.gl.DrawArrays(api.TRIANGLES, 0, 3)
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self._gl = device.gl
        self._defaults = device.service(_Defaults)
        self._undo: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._restore()
        except KeyboardInterrupt:
            self._restore()
            raise

    def _restore(self) -> None:
        undo = self._undo
        while undo:
            function, arguments = undo[-1]
            function(*arguments)
            undo.pop()

    def on_exit(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._undo.append((function, arguments))

    def use_program(self, name: int) -> None:
        self.on_exit(self._return_to_program, self._gl.integer(api.CURRENT_PROGRAM))
        self._gl.UseProgram(name)

    def _return_to_program(self, name: int) -> None:
        # A program that the host deleted while it was current is gone once another has been used.
        self._gl.UseProgram(name if self._gl.IsProgram(name) else 0)

    def bind_texture(self, unit: int, target: int, name: int) -> None:
        """Also makes `unit` the active one."""
        gl = self._gl
        self.on_exit(gl.ActiveTexture, gl.integer(api.ACTIVE_TEXTURE))
        gl.ActiveTexture(api.TEXTURE0 + unit)
        self.on_exit(gl.BindTexture, target, gl.integer(_BINDING_OF[target]))
        gl.BindTexture(target, name)

    def fetch_from(self, unit: int, target: int, name: int) -> None:
        """Binds a texture for texelFetch, which then works whatever its filter and the host's sampler."""
        self.bind_texture(unit, target, name)
        if target == api.TEXTURE_2D:
            gl = self._gl
            self.on_exit(gl.BindSampler, unit, gl.integer(_SAMPLER_BINDING))
            gl.BindSampler(unit, self._defaults.sampler)

    def bind_storage(self, index: int, name: int, offset: int, size: int) -> None:
        gl, target = self._gl, api.SHADER_STORAGE_BUFFER
        self.on_exit(gl.BindBuffer, target, gl.integer(api.SHADER_STORAGE_BUFFER_BINDING))
        previous = gl.indexed(api.SHADER_STORAGE_BUFFER_BINDING, index)
        length = previous and gl.indexed(api.SHADER_STORAGE_BUFFER_SIZE, index)
        if length:
            start = gl.indexed(api.SHADER_STORAGE_BUFFER_START, index)
            self.on_exit(gl.BindBufferRange, target, index, previous, start, length)
        else:
            self.on_exit(gl.BindBufferBase, target, index, previous)
        gl.BindBufferRange(target, index, name, offset, size)

    def bind_framebuffer(self, target: int, name: int) -> None:
        gl = self._gl
        self.on_exit(gl.BindFramebuffer, target, gl.integer(_BINDING_OF[target]))
        gl.BindFramebuffer(target, name)

    def read_buffer(self, buffer: int) -> None:
        """Chooses the colour buffer that the bound read framebuffer gives."""
        gl = self._gl
        previous = gl.integer(_READ_BUFFER)
        if previous != buffer:
            self.on_exit(gl.ReadBuffer, previous)
            gl.ReadBuffer(buffer)

    def tight_pixels(self, pack: bool) -> None:
        """Makes uploads, or downloads if `pack`, use plain client memory with no gaps between rows."""
        gl = self._gl
        target, binding, settings = _PACK if pack else _UNPACK
        self.on_exit(gl.BindBuffer, target, gl.integer(binding))
        gl.BindBuffer(target, 0)
        for setting in settings:
            if previous := gl.integer(setting):
                self.on_exit(gl.PixelStorei, setting, previous)
                gl.PixelStorei(setting, 0)
        for alignment in _ALIGNMENTS:  # both, since moderngl sets both when it makes a texture
            self.on_exit(gl.PixelStorei, alignment, gl.integer(alignment))
            gl.PixelStorei(alignment, 1)

    def blit_to(self, framebuffer: int) -> None:
        """Binds the draw framebuffer so that a blit stores its values whole and unconverted."""
        self.bind_framebuffer(api.DRAW_FRAMEBUFFER, framebuffer)
        self._switch_first(_SCISSOR_TEST, False)
        self._disable((_RASTERIZER_DISCARD, _FRAMEBUFFER_SRGB))

    def draw_to(self, framebuffer: int, viewport: tuple[int, int, int, int], buffers: int = 1) -> None:
        """Sets up a draw without vertex buffers whose fragments all land, unconverted, in draw buffer 0.

        `buffers` is how many draw buffers the framebuffer may have; the others are masked.
        """
        gl = self._gl
        self.blit_to(framebuffer)
        self._switch_first(_BLEND, False)
        self._disable(self._defaults.draw_switches)
        self._fill_polygons()
        for index in range(buffers):
            mask = gl.ask(gl.GetIntegeri_v, _COLOR_WRITEMASK, index)
            wanted = [int(index == 0)] * 4
            if mask != wanted:
                self.on_exit(gl.ColorMaski, index, *mask)
                gl.ColorMaski(index, *wanted)
        if self._defaults.has_clip_control and (origin := gl.integer(_CLIP_ORIGIN)) != _LOWER_LEFT:
            depth_mode = gl.integer(_CLIP_DEPTH_MODE)
            self.on_exit(gl.ClipControl, origin, depth_mode)
            gl.ClipControl(_LOWER_LEFT, depth_mode)
        previous = (ctypes.c_float * 4)()
        gl.GetFloati_v(_VIEWPORT, 0, previous)
        self.on_exit(gl.ViewportIndexedf, 0, *previous)
        gl.ViewportIndexedf(0, *viewport)
        self.on_exit(gl.BindVertexArray, gl.integer(_VERTEX_ARRAY_BINDING))
        gl.BindVertexArray(self._defaults.vertex_array)

    def blend_over(self) -> None:
        """After `draw_to`: lays fragments with premultiplied alpha over what is there."""
        gl = self._gl
        self._switch_first(_BLEND, True)
        self.on_exit(gl.BlendFuncSeparatei, 0, *(gl.indexed(factor, 0) for factor in _BLEND_FACTORS))
        gl.BlendFuncSeparatei(0, _ONE, _ONE_MINUS_SRC_ALPHA, _ONE, _ONE_MINUS_SRC_ALPHA)
        self.on_exit(gl.BlendEquationSeparatei, 0, *(gl.indexed(name, 0) for name in _BLEND_EQUATIONS))
        gl.BlendEquationSeparatei(0, _FUNC_ADD, _FUNC_ADD)

    def _disable(self, switches: tuple[int, ...]) -> None:
        gl = self._gl
        for switch in filter(gl.IsEnabled, switches):
            self.on_exit(gl.Enable, switch)
            gl.Disable(switch)

    def _switch_first(self, switch: int, on: bool) -> None:
        """Sets index 0 of a switch that the host may have set per draw buffer or per viewport."""
        gl = self._gl
        if bool(gl.IsEnabledi(switch, 0)) != on:
            self.on_exit(gl.Disablei if on else gl.Enablei, switch, 0)
            (gl.Enablei if on else gl.Disablei)(switch, 0)

    def _fill_polygons(self) -> None:
        gl = self._gl
        modes = (ctypes.c_int * 2)(_FILL)  # some of AMD's core profiles do not answer
        gl.GetIntegerv(_POLYGON_MODE, modes)
        front, back = modes[0], modes[1] or modes[0]  # a core profile may answer with one value
        if front != back:
            self.on_exit(gl.PolygonMode, _FRONT, front)
            self.on_exit(gl.PolygonMode, _BACK, back)
        elif front != _FILL:
            self.on_exit(gl.PolygonMode, _FRONT_AND_BACK, front)
        else:
            return
        gl.PolygonMode(_FRONT_AND_BACK, _FILL)
