"""The raw OpenGL calls that moderngl lacks, through ctypes on moderngl's own loader."""

import ctypes
from collections.abc import Callable
from typing import Any

import moderngl

ARRAY_BUFFER = 0x8892
ARRAY_BUFFER_BINDING = 0x8894
BUFFER_SIZE = 0x8764
COPY_READ_BUFFER = 0x8F36
COPY_WRITE_BUFFER = 0x8F37
CURRENT_PROGRAM = 0x8B8D
VERTEX_ARRAY_BINDING = 0x85B5
BLEND_FACTORS = (0x80C9, 0x80C8, 0x80CB, 0x80CA)
SHADER_STORAGE_BUFFER = 0x90D2
SHADER_STORAGE_BUFFER_BINDING = 0x90D3
SHADER_STORAGE_BUFFER_START = 0x90D4
SHADER_STORAGE_BUFFER_SIZE = 0x90D5
FEEDBACK_BUFFER = 0x8C8E
FEEDBACK_BUFFER_BINDING = 0x8C8F
FEEDBACK_BUFFER_START = 0x8C84
FEEDBACK_BUFFER_SIZE = 0x8C85
ACTIVE_TEXTURE = 0x84E0
TEXTURE0 = 0x84C0
TEXTURE_BUFFER = 0x8C2A
TEXTURE_BINDING_BUFFER = 0x8C2C
R32UI = 0x8236
RGBA32UI = 0x8D70
RGBA32F = 0x8814
RGBA16F = 0x881A
RED_INTEGER = 0x8D94
UNSIGNED_INT = 0x1405
VENDOR = 0x1F00
RENDERER = 0x1F01
VERSION = 0x1F02
STREAM_READ = 0x88E1
DYNAMIC_COPY = 0x88EA
QUERY_BUFFER = 0x9192
QUERY_BUFFER_BINDING = 0x9193

TEXTURE_2D = 0x0DE1
TEXTURE_2D_ARRAY = 0x8C1A
TEXTURE_RECTANGLE = 0x84F5
TEXTURE_2D_MULTISAMPLE = 0x9100
RENDERBUFFER = 0x8D41
READ_FRAMEBUFFER = 0x8CA8
DRAW_FRAMEBUFFER = 0x8CA9
COLOR_ATTACHMENT0 = 0x8CE0
DEPTH_ATTACHMENT = 0x8D00
POINTS = 0x0
TRIANGLES = 0x4
TRIANGLE_STRIP = 0x5

TEXTURE_FETCH_BARRIER = 0x8
TEXTURE_UPDATE_BARRIER = 0x100
FRAMEBUFFER_BARRIER = 0x400
BUFFER_UPDATE_BARRIER = 0x200
SHADER_STORAGE_BARRIER = 0x2000
ALL_BARRIERS = 0xFFFFFFFF

_TYPES: dict[str, Any] = {
    "v": None,
    "b": ctypes.c_ubyte,
    "i": ctypes.c_int,
    "u": ctypes.c_uint,
    "f": ctypes.c_float,
    "z": ctypes.c_ssize_t,
    "q": ctypes.c_uint64,
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
}

# The result's type, then the arguments', in the letters of _TYPES.
_SIGNATURES = {
    "ActiveTexture": "v u",
    "BeginQuery": "v uu",
    "BeginTransformFeedback": "v u",
    "BindBuffer": "v uu",
    "BindBufferBase": "v uuu",
    "BindBufferRange": "v uuuzz",
    "BindFramebuffer": "v uu",
    "BindRenderbuffer": "v uu",
    "BindSampler": "v uu",
    "BindTexture": "v uu",
    "BindVertexArray": "v u",
    "BlendEquationSeparate": "v uu",
    "BlendEquationSeparatei": "v uuu",
    "BlendFuncSeparate": "v uuuu",
    "BlendFuncSeparatei": "v uuuuu",
    "BlitFramebuffer": "v iiiiiiiiuu",
    "BufferData": "v uzpu",
    "BufferSubData": "v uzzp",
    "CheckFramebufferStatus": "u u",
    "ClearBufferSubData": "v uuzzuup",
    "ClearBufferfv": "v uip",
    "ClientWaitSync": "u puq",
    "ClipControl": "v uu",
    "ColorMaski": "v ubbbb",
    "CopyBufferSubData": "v uuzzz",
    "DeleteQueries": "v ip",
    "DeleteSync": "v p",
    "DeleteTextures": "v ip",
    "Disable": "v u",
    "Disablei": "v uu",
    "DispatchCompute": "v uuu",
    "DrawArrays": "v uii",
    "DrawArraysInstanced": "v uiii",
    "DrawBuffer": "v u",
    "Enable": "v u",
    "Enablei": "v uu",
    "EndQuery": "v u",
    "EndTransformFeedback": "v ",
    "FenceSync": "p uu",
    "Finish": "v ",
    "Flush": "v ",
    "FramebufferRenderbuffer": "v uuuu",
    "FramebufferTexture": "v uuui",
    "FramebufferTextureLayer": "v uuuii",
    "GenFramebuffers": "v ip",
    "GenQueries": "v ip",
    "GenSamplers": "v ip",
    "GenTextures": "v ip",
    "GenVertexArrays": "v ip",
    "GetBufferParameteri64v": "v uup",
    "GetBufferSubData": "v uzzp",
    "GetError": "u ",
    "GetFloati_v": "v uup",
    "GetFramebufferAttachmentParameteriv": "v uuup",
    "GetInteger64i_v": "v uup",
    "GetInteger64v": "v up",
    "GetIntegeri_v": "v uup",
    "GetIntegerv": "v up",
    "GetQueryObjectui64v": "v uup",
    "GetQueryiv": "v uup",
    "GetSamplerParameteriv": "v uup",
    "GetString": "s u",
    "GetRenderbufferParameteriv": "v uup",
    "GetTexImage": "v uiuup",
    "GetTexLevelParameteriv": "v uiup",
    "GetTexParameteriv": "v uup",
    "GetVertexAttribiv": "v uup",
    "IsBuffer": "b u",
    "IsEnabled": "b u",
    "IsEnabledi": "b uu",
    "IsFramebuffer": "b u",
    "IsRenderbuffer": "b u",
    "IsProgram": "b u",
    "IsQuery": "b u",
    "IsSampler": "b u",
    "IsTexture": "b u",
    "IsVertexArray": "b u",
    "MemoryBarrier": "v u",
    "PixelStorei": "v ui",
    "PolygonMode": "v uu",
    "PrimitiveRestartIndex": "v u",
    "QueryCounter": "v uu",
    "ReadBuffer": "v u",
    "SamplerParameteri": "v uui",
    "Scissor": "v iiii",
    "ScissorIndexed": "v uiiii",
    "TexBuffer": "v uuu",
    "TexImage2D": "v uiiiiiuup",
    "TexParameteri": "v uui",
    "TexSubImage2D": "v uiiiiiuup",
    "Uniform1i": "v ii",
    "Uniform4iv": "v iip",
    "UseProgram": "v u",
    "VertexAttribDivisor": "v uu",
    "Viewport": "v iiii",
    "ViewportIndexedf": "v uffff",
}

_MAY_WAIT = {"ClientWaitSync", "Finish", "GetBufferSubData", "GetTexImage"}
_RELEASES_GIL = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
# A quick call keeps the GIL: giving it to a busy thread costs milliseconds. Only 32-bit Windows has a
# calling convention that PYFUNCTYPE cannot make.
_KEEPS_GIL = ctypes.PYFUNCTYPE if ctypes.sizeof(ctypes.c_void_p) == 8 else _RELEASES_GIL


def has_feature(ctx: moderngl.Context, version: int, extension: str) -> bool:
    """Drivers other than Mesa report just the version that was asked for, and the rest as extensions."""
    return ctx.version_code >= version or extension in ctx.extensions


class Calls:
    """`gl.BindBuffer(...)` calls glBindBuffer, at the address that `load` gives for that name."""

    def __init__(self, load: Callable[[str], int]) -> None:
        self._load = load
        self._word = (ctypes.c_int * 4)()
        self._long = (ctypes.c_int64 * 4)()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        result, arguments = _SIGNATURES[name].split(" ")
        kind = _RELEASES_GIL if name in _MAY_WAIT else _KEEPS_GIL
        function = kind(_TYPES[result], *(_TYPES[letter] for letter in arguments))(self._load("gl" + name))
        setattr(self, name, function)
        return function

    def integer(self, name: int) -> int:
        self.GetIntegerv(name, self._word)
        return self._word[0]

    def ask(self, function: Callable[..., Any], *arguments: int) -> list[int]:
        """The answer of a glGet*iv function: four integers, of which most queries set only the first."""
        function(*arguments, self._word)
        return self._word[:]

    def integer64(self, name: int) -> int:
        self.GetInteger64v(name, self._long)
        return self._long[0]

    def indexed(self, name: int, index: int) -> int:
        self.GetInteger64i_v(name, index, self._long)
        return self._long[0]

    def buffer_size(self, target: int) -> int:
        self.GetBufferParameteri64v(target, BUFFER_SIZE, self._long)
        return self._long[0]

    def generate(self, function: Callable[..., Any]) -> int:
        """One new name from a glGen* function."""
        function(1, self._word)
        return self._word[0]

    def delete(self, function: Callable[..., Any], name: int) -> None:
        """Deletes one name with a glDelete* function."""
        self._word[0] = name
        function(1, self._word)


class GL(Calls):
    """The calls of a moderngl context."""

    def __init__(self, ctx: moderngl.Context) -> None:
        loader = ctx.mglo._context  # moderngl has no public way to its function loader
        super().__init__(getattr(loader, "load_opengl_function", None) or loader.load)
        self.has_query_buffers = has_feature(ctx, 440, "GL_ARB_query_buffer_object")
