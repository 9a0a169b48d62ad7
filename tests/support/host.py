"""Stands in for a game that shares its context with tensel.

It reads and sets GL state with its own raw calls, so a fault in tensel's GL layer cannot hide itself.

    with Host(ctx) as host:      # sets hostile state, and puts the earlier state back at the end
        before = snapshot(ctx)
        ...                      # calls to tensel
        assert snapshot(ctx) == before
"""

import ctypes
from collections import Counter
from contextlib import ExitStack

import moderngl
import numpy as np

POINTS = 8  # how many units and binding points of each kind are set and read

_ARGUMENT_TYPES = {float: ctypes.c_float, int: ctypes.c_ssize_t}
_FUNCTION = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)


class RawGL:
    """`RawGL(ctx).Enable(0x0BE2)`. Arguments are ints, floats, bytes or ctypes arrays."""

    def __init__(self, ctx):
        loader = ctx.mglo._context
        self._load = getattr(loader, "load_opengl_function", None) or loader.load

    def __getattr__(self, name):
        address = self._load("gl" + name)
        result = ctypes.c_ubyte if name.startswith("Is") else ctypes.c_uint

        def call(*arguments):
            types = [_ARGUMENT_TYPES.get(type(argument), ctypes.c_void_p) for argument in arguments]
            return _FUNCTION(result, *types)(address)(*arguments)

        setattr(self, name, call)
        return call

    def get(self, name, index=None, count=1):
        values = (ctypes.c_int * 16)()
        if index is None:
            self.GetIntegerv(name, values)
        else:
            self.GetIntegeri_v(name, index, values)
        return values[0] if count == 1 else tuple(values[:count])

    def new(self, kind):
        """A new name, for a kind such as "Textures"."""
        name = (ctypes.c_uint * 1)()
        getattr(self, "Gen" + kind)(1, name)
        return name[0]

    def delete(self, kind, name):
        getattr(self, "Delete" + kind)(1, (ctypes.c_uint * 1)(name))


_SWITCHES = {
    "cull face": 0x0B44,
    "depth test": 0x0B71,
    "stencil test": 0x0B90,
    "dither": 0x0BD0,
    "logic op": 0x0BF2,
    "polygon smooth": 0x0B41,
    "alpha to coverage": 0x809E,
    "alpha to one": 0x809F,
    "sample coverage": 0x80A0,
    "sample mask": 0x8E51,
    "rasterizer discard": 0x8C89,
    "framebuffer sRGB": 0x8DB9,
    "primitive restart": 0x8F9D,
    "clip distance 0": 0x3000,
    "clip distance 5": 0x3005,
}
_BLEND, _SCISSOR_TEST = 0x0BE2, 0x0C11
_PIXEL_STORE = {
    f"{way} {name}": (base + offset, hostile)
    for way, base in (("unpack", 0x0CF0), ("pack", 0x0D00))
    for name, offset, hostile in (
        ("swap bytes", 0, 1),
        ("row length", 2, 3),
        ("skip rows", 3, 1),
        ("skip pixels", 4, 2),
        ("alignment", 5, 8),
    )
}
# The target, and the query for what is bound to it.
_BUFFERS = {
    "array buffer": (0x8892, 0x8894),
    "copy read buffer": (0x8F36, 0x8F36),
    "copy write buffer": (0x8F37, 0x8F37),
    "pixel pack buffer": (0x88EB, 0x88ED),
    "pixel unpack buffer": (0x88EC, 0x88EF),
    "dispatch indirect buffer": (0x90EE, 0x90EF),
    "draw indirect buffer": (0x8F3F, 0x8F43),
    "storage buffer": (0x90D2, 0x90D3),
    "uniform buffer": (0x8A11, 0x8A28),
    "feedback buffer": (0x8C8E, 0x8C8F),
}
_TEXTURES = {"2D": (0x0DE1, 0x8069), "multisample": (0x9100, 0x9104), "buffer": (0x8C2A, 0x8C2C)}
_IMAGE = (0x8F3A, 0x8F3B, 0x8F3C, 0x8F3D, 0x8F3E, 0x906E)
_VALUES = {
    "program": 0x8B8D,
    "vertex array": 0x85B5,
    "draw framebuffer": 0x8CA6,
    "read framebuffer": 0x8CAA,
    "read buffer": 0x0C02,
    "draw buffer": 0x0C01,
    "renderbuffer": 0x8CA7,
    "active texture": 0x84E0,
    "polygon mode": 0x0B40,
    "culled face": 0x0B45,
    "depth function": 0x0B74,
    "depth mask": 0x0B72,
    "stencil function": 0x0B92,
    "logic operation": 0x0BF0,
}
_TEXTURE0 = 0x84C0


def _has_compute(ctx):
    return ctx.version_code >= 430


def _buffers(ctx):
    newer = (
        () if _has_compute(ctx) else ("dispatch indirect buffer", "draw indirect buffer", "storage buffer")
    )
    return {name: codes for name, codes in _BUFFERS.items() if name not in newer}


def _indexed_buffers(ctx, index):
    """The queries for the name, the start and the size of each kind that has this index."""
    found = {"feedback buffer": (0x8C8F, 0x8C84, 0x8C85)} if index < 4 else {}
    for name in {"storage buffer", "uniform buffer"} & _buffers(ctx).keys():
        found[name] = tuple(_BUFFERS[name][1] + part for part in range(3))
    return found


def _indices(ctx):
    """Of viewports, scissor boxes and blend functions. OpenGL 3.3 has one of each, with no index."""
    return range(POINTS) if ctx.version_code >= 410 else [None]


def _units(ctx):
    return [*range(POINTS), ctx.default_texture_unit]


def snapshot(ctx):
    """The context's state, as a dict whose differences pytest can name."""
    gl = RawGL(ctx)
    state = {name: gl.get(code) for name, code in _VALUES.items()}
    state |= {name: bool(gl.IsEnabled(code)) for name, code in _SWITCHES.items()}
    state |= {name: gl.get(code) for name, (code, _) in _PIXEL_STORE.items()}
    state |= {name: gl.get(binding) for name, (_, binding) in _buffers(ctx).items()}
    if ctx.version_code >= 450:
        state["clip control"] = gl.get(0x935C), gl.get(0x935D)
    for index in range(POINTS):
        state["blend", index] = bool(gl.IsEnabledi(_BLEND, index))
        for name, queries in _indexed_buffers(ctx, index).items():
            state[name, index] = tuple(gl.get(query, index) for query in queries)
        if _has_compute(ctx):
            state["image", index] = tuple(gl.get(code, index) for code in _IMAGE)
        state["colour mask", index] = gl.get(0x0C23, index, 4)
    for index in _indices(ctx):
        state["scissor test", index] = bool(gl.IsEnabledi(_SCISSOR_TEST, index or 0))
        state["viewport", index] = gl.get(0x0BA2, index, 4)
        state["scissor box", index] = gl.get(0x0C10, index, 4)
        state["blend factors", index] = tuple(
            gl.get(code, index) for code in (0x80C9, 0x80C8, 0x80CB, 0x80CA)
        )
        state["blend equations", index] = gl.get(0x8009, index), gl.get(0x883D, index)
    for unit in _units(ctx):
        gl.ActiveTexture(_TEXTURE0 + unit)
        state["sampler", unit] = gl.get(0x8919)
        for name, (_, binding) in _TEXTURES.items():
            state[f"{name} texture", unit] = gl.get(binding)
    gl.ActiveTexture(state["active texture"])
    return state


def restore(ctx, state):
    """Sets the state of an earlier `snapshot`."""
    gl = RawGL(ctx)
    gl.UseProgram(state["program"] if gl.IsProgram(state["program"]) else 0)
    gl.BindVertexArray(state["vertex array"])
    gl.BindFramebuffer(0x8CA9, state["draw framebuffer"])
    gl.BindFramebuffer(0x8CA8, state["read framebuffer"])
    gl.PolygonMode(0x0408, state["polygon mode"])
    gl.CullFace(state["culled face"])
    gl.DepthFunc(state["depth function"])
    gl.DepthMask(state["depth mask"])
    gl.StencilFunc(state["stencil function"], 0, 0xFF)
    gl.LogicOp(state["logic operation"])
    if "clip control" in state:
        gl.ClipControl(*state["clip control"])
    for name, code in _SWITCHES.items():
        (gl.Enable if state[name] else gl.Disable)(code)
    for name, (code, _) in _PIXEL_STORE.items():
        gl.PixelStorei(code, state[name])
    for index in range(POINTS):
        (gl.Enablei if state["blend", index] else gl.Disablei)(_BLEND, index)
        for name in _indexed_buffers(ctx, index):
            buffer, start, size = state[name, index]
            if size and gl.IsBuffer(buffer):
                gl.BindBufferRange(_BUFFERS[name][0], index, buffer, start, size)
            else:
                gl.BindBufferBase(_BUFFERS[name][0], index, buffer if gl.IsBuffer(buffer) else 0)
        if _has_compute(ctx):
            image, *view = state["image", index]
            gl.BindImageTexture(index, image if gl.IsTexture(image) else 0, *view)
        gl.ColorMaski(index, *state["colour mask", index])
    for index in _indices(ctx):
        (gl.Enablei if state["scissor test", index] else gl.Disablei)(_SCISSOR_TEST, index or 0)
        if index is None:
            gl.Viewport(*state["viewport", index])
            gl.Scissor(*state["scissor box", index])
            gl.BlendFuncSeparate(*state["blend factors", index])
            gl.BlendEquationSeparate(*state["blend equations", index])
        else:
            gl.ViewportIndexedf(index, *map(float, state["viewport", index]))
            gl.ScissorIndexed(index, *state["scissor box", index])
            gl.BlendFuncSeparatei(index, *state["blend factors", index])
            gl.BlendEquationSeparatei(index, *state["blend equations", index])
    for name, (target, _) in _buffers(ctx).items():
        gl.BindBuffer(target, state[name] if gl.IsBuffer(state[name]) else 0)
    for unit in _units(ctx):
        gl.ActiveTexture(_TEXTURE0 + unit)
        gl.BindSampler(unit, state["sampler", unit])
        for name, (target, _) in _TEXTURES.items():
            texture = state[f"{name} texture", unit]
            gl.BindTexture(target, texture if gl.IsTexture(texture) else 0)
    gl.ActiveTexture(state["active texture"])


_OBJECT_KINDS = ("Buffer", "Texture", "Framebuffer", "Renderbuffer", "Sampler", "VertexArray", "Query")


def live_objects(ctx):
    """How many GL objects of each kind exist. Fences cannot be listed, so they are not counted."""
    gl = RawGL(ctx)
    counts = Counter()
    # Drivers give out names from 1 up, some of them reusing freed ones, so a new name bounds the search.
    for kind in (*_OBJECT_KINDS, "Program"):
        if kind == "Program":
            newest = gl.CreateProgram()
            gl.DeleteProgram(newest)
        else:
            plural = "Queries" if kind == "Query" else kind + "s"
            newest = gl.new(plural)
            gl.delete(plural, newest)
        exists = _FUNCTION(ctypes.c_ubyte, ctypes.c_uint)(gl._load("glIs" + kind))
        start = 1
        while (found := sum(map(exists, range(start, start + 4096)))) or start <= newest:
            counts[kind] += found
            start += 4096
    return counts


_VERTEX_SHADER = """
out vec2 place;
void main() {
    place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
    gl_Position = vec4(place * 2.0 - 1.0, 0.0, 1.0);
}"""
_FRAGMENT_SHADER = """
#if __VERSION__ >= 430
layout(binding = 1) uniform samplerBuffer table;
layout(std430, binding = 0) readonly buffer Storage { vec4 stored; };
#define NEWER (texelFetch(table, 1) + stored)
#else
#define NEWER vec4(0.5)
#endif
uniform sampler2D picture;
layout(std140) uniform Block { vec4 given; };
in vec2 place;
out vec4 color;
void main() { color = (texture(picture, place) + NEWER + given) / 4.0; }"""


class Host:
    """A `with` block in which the context is in a state that breaks any call that trusts it.

    Make textures and read them with moderngl outside the block: moderngl trusts the state too.
    """

    def __init__(self, ctx):
        self.ctx = ctx
        self.gl = RawGL(ctx)

    def __enter__(self):
        ctx, gl = self.ctx, self.gl
        self._exit = ExitStack()
        calm = snapshot(ctx)
        self._pattern = np.random.default_rng(0).random(4096, np.float32).tobytes()
        self._buffers = [self._owned(ctx.buffer(self._pattern)) for _ in range(3)]
        self._texture = self._owned(ctx.texture((4, 4), 4, self._pattern[:256], dtype="f4"))
        self._multisample = self._owned(ctx.texture((4, 4), 4, samples=4))
        self._canvas = self._owned(ctx.texture((16, 16), 4))
        self._framebuffers = [self._owned(ctx.framebuffer(color)) for color in (self._canvas, self._texture)]
        version = f"#version {430 if _has_compute(ctx) else 330} core"
        self._program = self._owned(ctx.program(version + _VERTEX_SHADER, version + _FRAGMENT_SHADER))
        # With this sampler, a texture that has no mipmaps reads as black, even through texelFetch.
        self._sampler = self._owned(ctx.sampler(filter=(moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR)))
        self._texture.build_mipmaps()
        self._vertex_array, self._table = gl.new("VertexArrays"), gl.new("Textures")
        self._exit.callback(gl.delete, "VertexArrays", self._vertex_array)
        self._exit.callback(gl.delete, "Textures", self._table)
        gl.BindTexture(0x8C2A, self._table)
        gl.TexBuffer(0x8C2A, 0x8814, self._buffers[0].glo)
        self._exit.callback(restore, ctx, calm)
        self._calm = calm
        self.disturb()
        return self

    def __exit__(self, *exception):
        self._exit.close()

    def _owned(self, thing):
        self._exit.callback(thing.release)
        return thing

    def disturb(self):
        """Sets the hostile state again, as a host does by drawing its next frame."""
        state = dict(self._calm)
        state |= dict.fromkeys(_SWITCHES, True)
        state |= {name: hostile for name, (_, hostile) in _PIXEL_STORE.items()}
        state |= dict.fromkeys(_buffers(self.ctx), self._buffers[2].glo)
        state |= {
            "program": self._program.glo,
            "vertex array": self._vertex_array,
            "draw framebuffer": self._framebuffers[0].glo,
            "read framebuffer": self._framebuffers[1].glo,
            "active texture": _TEXTURE0 + 5,
            "polygon mode": 0x1B01,  # lines
            "culled face": 0x0408,  # both
            "depth function": 0x0200,  # never
            "depth mask": 0,
            "stencil function": 0x0200,
            "logic operation": 0x150A,  # invert
        }
        if "clip control" in state:
            state["clip control"] = 0x8CA2, 0x935F
        for index in range(POINTS):
            state["blend", index] = index != 1
            for name in _indexed_buffers(self.ctx, index):  # ranges and whole buffers in turn
                span = (0, 0) if index % 2 else (256 * (index + 1), 512)
                state[name, index] = (self._buffers[index % 2].glo, *span)
            state["image", index] = (self._texture.glo, 0, 0, 0, 0x88BA, 0x8814)
            state["colour mask", index] = (1, 0, 1, index % 2)
        for index in _indices(self.ctx):
            state["scissor test", index] = index != 1
            state["viewport", index] = (1 + (index or 0), 2, 12, 11)
            state["scissor box", index] = (3, 4 + (index or 0), 9, 7)
            state["blend factors", index] = (0x0302, 0x0303, 0, 1)
            state["blend equations", index] = (0x8006, 0x800B)
        for unit in _units(self.ctx):
            state["sampler", unit] = self._sampler._glo
            state["2D texture", unit] = self._texture.glo
            state["multisample texture", unit] = self._multisample.glo
            state["buffer texture", unit] = self._table
        restore(self.ctx, state)

    def draw_frame(self):
        """Draws with whatever is bound now, and gives the pixels, then the bytes of all the host's objects.

        Only the state that would draw nothing at all is lifted for the draw.
        """
        gl, state = self.gl, snapshot(self.ctx)
        restore(self.ctx, self._calm)
        self._canvas.write(bytes([60]) * 1024)
        restore(self.ctx, state | dict.fromkeys(_SWITCHES, False) | {"polygon mode": 0x1B02})
        gl.DrawArrays(4, 0, 3)
        restore(self.ctx, self._calm)
        frame = [thing.read() for thing in (self._canvas, self._texture, *self._buffers)]
        restore(self.ctx, state)
        assert len(set(frame[0])) > 8, "the host's own draw failed"
        return b"".join(frame)
