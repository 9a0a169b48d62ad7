"""The one guard of the host's GL state. It saves only what is changed, for the length of a `with` block."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from tensel._base.interrupts import Held, run_to_the_end
from tensel._gl import api
from tensel._gl.device import Device

if TYPE_CHECKING:
    from tensel._gl.programs import Program

_UNPACK_BUFFER, _PACK_BUFFER = 0x88EC, 0x88EB
_BINDING_OF = {
    api.TEXTURE_2D: 0x8069,
    api.TEXTURE_2D_ARRAY: 0x8C1D,
    api.TEXTURE_RECTANGLE: 0x84F6,
    api.RENDERBUFFER: 0x8CA7,
    api.TEXTURE_2D_MULTISAMPLE: 0x9104,
    api.TEXTURE_BUFFER: api.TEXTURE_BINDING_BUFFER,
    api.ARRAY_BUFFER: api.ARRAY_BUFFER_BINDING,
    api.COPY_READ_BUFFER: api.COPY_READ_BUFFER,
    api.COPY_WRITE_BUFFER: api.COPY_WRITE_BUFFER,
    api.QUERY_BUFFER: api.QUERY_BUFFER_BINDING,
    api.SHADER_STORAGE_BUFFER: api.SHADER_STORAGE_BUFFER_BINDING,
    api.FEEDBACK_BUFFER: api.FEEDBACK_BUFFER_BINDING,
    _UNPACK_BUFFER: 0x88EF,
    _PACK_BUFFER: 0x88ED,
    api.DRAW_FRAMEBUFFER: 0x8CA6,
    api.READ_FRAMEBUFFER: 0x8CAA,
}
_RANGE_OF = {
    api.SHADER_STORAGE_BUFFER: (api.SHADER_STORAGE_BUFFER_START, api.SHADER_STORAGE_BUFFER_SIZE),
    api.FEEDBACK_BUFFER: (api.FEEDBACK_BUFFER_START, api.FEEDBACK_BUFFER_SIZE),
}
_SAMPLER_BINDING = 0x8919
_NEAREST, _LINEAR, _CLAMP_TO_EDGE = 0x2600, 0x2601, 0x812F
_FILTERS, _WRAPS = (0x2800, 0x2801), (0x2802, 0x2803)
_READ_BUFFER = 0x0C02
_COLOR = 0x1800
_VIEWPORT = 0x0BA2
_COLOR_WRITEMASK = 0x0C23
_BLEND, _SCISSOR_TEST, _SCISSOR_BOX = 0x0BE2, 0x0C11, 0x0C10
_BLEND_EQUATIONS = (0x8009, 0x883D)
_ONE, _SRC_ALPHA, _ONE_MINUS_SRC_ALPHA, _FUNC_ADD = 1, 0x0302, 0x0303, 0x8006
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

# The pixel buffer's target; then byte swapping, row length, skipped rows and skipped pixels.
_UNPACK = (_UNPACK_BUFFER, (0x0CF0, 0x0CF2, 0x0CF3, 0x0CF4))
_PACK = (_PACK_BUFFER, (0x0D00, 0x0D02, 0x0D03, 0x0D04))
_ALIGNMENTS = (0x0CF5, 0x0D05)


class _Defaults:
    """The objects and facts that scopes of one context share."""

    def __init__(self, device: Device) -> None:
        gl = device.gl
        self.vertex_array = gl.generate(gl.GenVertexArrays)
        self.nearest, self.linear = gl.generate(gl.GenSamplers), gl.generate(gl.GenSamplers)
        for sampler, way in (self.nearest, _NEAREST), (self.linear, _LINEAR):  # neither needs mipmaps
            for setting in _FILTERS + _WRAPS:
                gl.SamplerParameteri(sampler, setting, way if setting in _FILTERS else _CLAMP_TO_EDGE)
        profile = gl.integer(_CONTEXT_PROFILE_MASK)  # may be 0 where no version was asked for
        compatibility = (
            profile & _COMPATIBILITY_PROFILE if profile else "GL_ARB_compatibility" in device.ctx.extensions
        )
        self.draw_switches = _DRAW_SWITCHES + (_COMPATIBILITY_SWITCHES if compatibility else ())
        self.has_clip_control = api.has_feature(device.ctx, 450, "GL_ARB_clip_control")
        # Where a host can set several viewports and blend functions, only the first are touched.
        self.has_viewports = api.has_feature(device.ctx, 410, "GL_ARB_viewport_array")
        self.has_blend_functions = device.ctx.version_code >= 400
        self.set_viewport = partial(gl.ViewportIndexedf, 0) if self.has_viewports else gl.Viewport
        self.set_scissor = partial(gl.ScissorIndexed, 0) if self.has_viewports else gl.Scissor


class StateScope(Held):
    """Each method sets some state; leaving the block puts it all back, last change first.

    Ctrl-C waits for the end of the block, so a long part of one is `Interruptible`.

    with StateScope(device) as scope:
        scope.draw_to(framebuffer, (0, 0, width, height))
        scope.blend_over()
        scope.read_texture(0, texture.glo)
        scope.draw(program, words)
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self._gl = device.gl
        self._undo: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self._saved: set[object] = set()  # so that a run of passes saves each thing once

    def __exit__(self, *exception: object) -> None:
        try:
            run_to_the_end(self._restore)
        finally:
            super().__exit__()

    def _restore(self) -> None:
        undo = self._undo
        while undo:
            function, arguments = undo[-1]
            function(*arguments)
            undo.pop()

    def on_exit(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._undo.append((function, arguments))

    def _is_first(self, *change: object) -> bool:
        is_first = change not in self._saved
        self._saved.add(change)
        return is_first

    def bound(self, target: int) -> int:
        return self._gl.integer(_BINDING_OF[target])

    def save_program(self) -> None:
        if self._is_first(api.CURRENT_PROGRAM):
            self.on_exit(self._return_to_program, self._gl.integer(api.CURRENT_PROGRAM))

    def use_program(self, program: Program, words: bytes) -> None:
        """`words` fill the program's array of ivec4s of that name."""
        self.save_program()
        self._gl.UseProgram(program.shader.glo)
        if words:
            self._gl.Uniform4iv(program.words_location, len(words) // 16, words)

    def _return_to_program(self, name: int) -> None:
        # A program that the host deleted while it was current is gone once another has been used.
        self._gl.UseProgram(name if name and self._gl.IsProgram(name) else 0)

    def save_buffer(self, target: int) -> None:
        self._undo.append((self._gl.BindBuffer, (target, self._gl.integer(_BINDING_OF[target]))))

    def bind_buffer(self, target: int, name: int) -> None:
        self.save_buffer(target)
        self._gl.BindBuffer(target, name)

    def save_textures(self, units: Iterable[int], target: int) -> None:
        """Leaves the last of `units` active."""
        gl, undo = self._gl, self._undo
        undo.append((gl.ActiveTexture, (gl.integer(api.ACTIVE_TEXTURE),)))
        for unit in units:
            gl.ActiveTexture(api.TEXTURE0 + unit)
            bound = gl.integer(_BINDING_OF[target])
            undo += (gl.BindTexture, (target, bound)), (gl.ActiveTexture, (api.TEXTURE0 + unit,))

    def bind_texture(self, unit: int, target: int, name: int) -> None:
        """Also makes `unit` the active one."""
        if self._is_first(target, unit):
            self.save_textures((unit,), target)
        else:
            self._gl.ActiveTexture(api.TEXTURE0 + unit)
        self._gl.BindTexture(target, name)

    def read_texture(
        self, unit: int, name: int, is_linear: bool = False, target: int = api.TEXTURE_2D
    ) -> None:
        """Binds a texture so that shaders can read it, whatever its filter and the host's sampler."""
        gl, defaults = self._gl, self.device.service(_Defaults)
        self.bind_texture(unit, target, name)
        if self._is_first(_SAMPLER_BINDING, unit):
            self.on_exit(gl.BindSampler, unit, gl.integer(_SAMPLER_BINDING))
        gl.BindSampler(unit, defaults.linear if is_linear else defaults.nearest)

    def read_buffer_texture(self, unit: int, name: int) -> None:
        self.bind_texture(unit, api.TEXTURE_BUFFER, name)

    def save_ranges(self, target: int, indices: Iterable[int]) -> None:
        """Of a target whose bindings have an index."""
        gl, (start_query, size_query) = self._gl, _RANGE_OF[target]
        self.save_buffer(target)
        for index in indices:
            name = gl.indexed(_BINDING_OF[target], index)
            # A whole-buffer binding reports size 0, which glBindBufferRange refuses.
            if length := name and gl.indexed(size_query, index):
                start = gl.indexed(start_query, index)
                self.on_exit(gl.BindBufferRange, target, index, name, start, length)
            else:
                self.on_exit(gl.BindBufferBase, target, index, name)

    def bind_storage(self, index: int, name: int, offset: int, size: int) -> None:
        self.save_ranges(api.SHADER_STORAGE_BUFFER, (index,))
        self._gl.BindBufferRange(api.SHADER_STORAGE_BUFFER, index, name, offset, size)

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

    def tight_pixels(self, pack: bool, buffer: int = 0) -> None:
        """Makes uploads, or downloads if `pack`, use client memory or `buffer`, with no gaps between rows."""
        gl = self._gl
        target, settings = _PACK if pack else _UNPACK
        self.bind_buffer(target, buffer)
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
        gl, defaults = self._gl, self.device.service(_Defaults)
        self.blit_to(framebuffer)
        self._switch_first(_BLEND, False)
        self._disable(defaults.draw_switches)
        self._fill_polygons()
        for index in range(buffers):
            mask = gl.ask(gl.GetIntegeri_v, _COLOR_WRITEMASK, index)
            wanted = [int(index == 0)] * 4
            if mask != wanted:
                self.on_exit(gl.ColorMaski, index, *mask)
                gl.ColorMaski(index, *wanted)
        if defaults.has_clip_control and (origin := gl.integer(_CLIP_ORIGIN)) != _LOWER_LEFT:
            depth_mode = gl.integer(_CLIP_DEPTH_MODE)
            self.on_exit(gl.ClipControl, origin, depth_mode)
            gl.ClipControl(_LOWER_LEFT, depth_mode)
        self.on_exit(defaults.set_viewport, *self._viewport())
        defaults.set_viewport(*viewport)
        self._without_vertex_buffers()

    def _viewport(self) -> list[Any]:
        gl = self._gl
        if not self.device.service(_Defaults).has_viewports:
            return gl.ask(gl.GetIntegerv, _VIEWPORT)
        corner_and_size = (ctypes.c_float * 4)()
        gl.GetFloati_v(_VIEWPORT, 0, corner_and_size)
        return corner_and_size[:]

    def _without_vertex_buffers(self) -> None:
        self.on_exit(self._gl.BindVertexArray, self._gl.integer(api.VERTEX_ARRAY_BINDING))
        self._gl.BindVertexArray(self.device.service(_Defaults).vertex_array)

    def capture_only(self, framebuffer: int) -> None:
        """Sets up draws that only feed back their vertices. Even they need a complete `framebuffer`."""
        gl = self._gl
        self.bind_framebuffer(api.DRAW_FRAMEBUFFER, framebuffer)
        if not gl.IsEnabled(_RASTERIZER_DISCARD):
            self.on_exit(gl.Disable, _RASTERIZER_DISCARD)
            gl.Enable(_RASTERIZER_DISCARD)
        self._without_vertex_buffers()
        self.save_ranges(api.FEEDBACK_BUFFER, (0,))

    def blend_over(self, is_premultiplied: bool = True) -> None:
        """After `draw_to`: lays fragments over what is there, by their alpha."""
        gl = self._gl
        self._switch_first(_BLEND, True)
        factors, equations = gl.BlendFuncSeparate, gl.BlendEquationSeparate
        if self.device.service(_Defaults).has_blend_functions:
            factors, equations = partial(gl.BlendFuncSeparatei, 0), partial(gl.BlendEquationSeparatei, 0)
        # A query without an index answers for the first draw buffer.
        self.on_exit(factors, *map(gl.integer, api.BLEND_FACTORS))
        factors(_ONE if is_premultiplied else _SRC_ALPHA, _ONE_MINUS_SRC_ALPHA, _ONE, _ONE_MINUS_SRC_ALPHA)
        self.on_exit(equations, *map(gl.integer, _BLEND_EQUATIONS))
        equations(_FUNC_ADD, _FUNC_ADD)

    def scissor(self, box: tuple[int, int, int, int]) -> None:
        """After `draw_to`: nothing lands outside the box, whatever the viewport."""
        gl, set_scissor = self._gl, self.device.service(_Defaults).set_scissor
        self._switch_first(_SCISSOR_TEST, True)
        self.on_exit(set_scissor, *gl.ask(gl.GetIntegerv, _SCISSOR_BOX))
        set_scissor(*box)

    def encode_srgb(self) -> None:
        """After `draw_to`: an sRGB target takes fragments for light, and encodes them."""
        self.on_exit(self._gl.Disable, _FRAMEBUFFER_SRGB)
        self._gl.Enable(_FRAMEBUFFER_SRGB)

    def draw(self, program: Program, words: bytes = b"", quads: int | None = None) -> None:
        """After `draw_to`: draws one triangle, or that many rectangles."""
        self.use_program(program, words)
        if quads is None:
            self._gl.DrawArrays(api.TRIANGLES, 0, 3)
        else:
            self._gl.DrawArraysInstanced(api.TRIANGLE_STRIP, 0, 4, quads)
        program.has_run = True

    def clear(self) -> None:
        """After `draw_to`: makes all of the target zero."""
        self._gl.ClearBufferfv(_COLOR, 0, (ctypes.c_float * 4)())

    def narrow_viewport(self, viewport: tuple[int, int, int, int]) -> None:
        """After `draw_to`, which has saved the host's."""
        self.device.service(_Defaults).set_viewport(*viewport)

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
