"""`pytest --opengl=4.1` or `3.3`: Mesa stands in for a Mac, or for the oldest OpenGL that tensel takes.

Mesa's settings make its compiler refuse what is newer, but it still obeys newer calls. So those fail here.
"""

import moderngl
import pytest

from tensel._gl import api

_NEWER_THAN_41 = """compute_shader compute_variable_group_size shader_storage_buffer_object
    shader_image_load_store shader_image_size shader_atomic_counters shader_atomic_counter_ops
    shading_language_420pack shading_language_packing explicit_uniform_location arrays_of_arrays
    enhanced_layouts texture_buffer_range texture_view buffer_storage clear_texture copy_image clip_control
    query_buffer_object framebuffer_no_attachments base_instance transform_feedback_instanced gl_spirv
    ES3_compatibility ES3_1_compatibility ES3_2_compatibility texture_barrier"""
_NEWER_THAN_33 = """gpu_shader5 gpu_shader_fp64 viewport_array draw_buffers_blend transform_feedback2
    transform_feedback3 texture_gather tessellation_shader draw_indirect"""

# What OpenGL 3.3 has, of the functions that tensel declares. A new one is forbidden until it is listed.
_IN_33 = """ActiveTexture BeginQuery BeginTransformFeedback BindBuffer BindBufferBase BindBufferRange
    BindFramebuffer BindRenderbuffer BindSampler BindTexture BindVertexArray BlendEquationSeparate
    BlendFuncSeparate BlitFramebuffer BufferData BufferSubData CheckFramebufferStatus ClearBufferfv
    ClientWaitSync ColorMaski CopyBufferSubData DeleteBuffers DeleteQueries DeleteSync DeleteTextures
    Disable Disablei DrawArrays DrawArraysInstanced DrawBuffer Enable Enablei EndQuery EndTransformFeedback
    FenceSync Finish Flush FramebufferRenderbuffer FramebufferTexture FramebufferTextureLayer
    GenFramebuffers GenQueries GenSamplers GenTextures GenVertexArrays GetBufferParameteri64v
    GetBufferSubData GetError GetFramebufferAttachmentParameteriv GetInteger64i_v GetInteger64v
    GetIntegeri_v GetIntegerv GetQueryObjectui64v GetQueryiv GetRenderbufferParameteriv
    GetSamplerParameteriv GetString GetTexImage GetTexLevelParameteriv GetTexParameteriv GetVertexAttribiv
    IsBuffer IsEnabled IsEnabledi IsFramebuffer IsProgram IsQuery IsRenderbuffer IsSampler IsTexture
    IsVertexArray PixelStorei PolygonMode PrimitiveRestartIndex ReadBuffer ReadPixels SamplerParameteri
    Scissor TexBuffer TexImage2D TexParameteri TexSubImage2D Uniform1i Uniform4iv UseProgram
    VertexAttribDivisor Viewport"""
# glQueryCounter is in neither list: a Mac has it, but it does not work there.
_IN_41 = "BlendEquationSeparatei BlendFuncSeparatei GetFloati_v ScissorIndexed ViewportIndexedf"
_NEWER_TARGETS = (api.SHADER_STORAGE_BUFFER, api.QUERY_BUFFER)
_NEWER_METHODS = (
    (moderngl.Context, "compute_shader"),
    (moderngl.Context, "memory_barrier"),
    (moderngl.Buffer, "bind_to_storage_buffer"),
    (moderngl.Texture, "bind_to_image"),
)


class NotOnAMac(AssertionError):
    pass


def environment(version):
    """For a process whose contexts are to have this version."""
    lacking = _NEWER_THAN_41.split() + _NEWER_THAN_33.split() * (version == "3.3")
    others = ["-GL_EXT_shader_integer_mix", "-GL_EXT_shader_image_load_store", "-GL_OES_viewport_array"]
    return {
        "MESA_GL_VERSION_OVERRIDE": f"{version}FC",
        "MESA_GLSL_VERSION_OVERRIDE": version.replace(".", "") + "0",
        "MESA_EXTENSION_OVERRIDE": " ".join([f"-GL_ARB_{name}" for name in lacking] + others),
    }


def _forbidden(name):
    def call(*arguments, **keywords):
        raise NotOnAMac(f"{name} was called")

    return call


def enforce(patch, version):
    """Call it before the first context is made. `patch` is a pytest.MonkeyPatch."""
    for name, value in environment(version).items():
        patch.setenv(name, value)
    allowed, load = {*_IN_33.split(), *_IN_41.split() * (version == "4.1")}, api.GL.__getattr__

    def loaded(gl, name):
        function = checked = load(gl, name)
        if name not in allowed:
            checked = _forbidden(f"gl{name}")
        elif name.startswith("BindBuffer"):

            def checked(target, *arguments):
                if target in _NEWER_TARGETS:
                    raise NotOnAMac(f"a buffer was bound to 0x{target:X}")
                function(target, *arguments)

        setattr(gl, name, checked)
        return checked

    patch.setattr(api.GL, "__getattr__", loaded)
    for owner, name in _NEWER_METHODS:
        patch.setattr(owner, name, _forbidden(name))


def pytest_runtest_setup(item):
    if "compute" in item.keywords:
        pytest.skip("is about OpenGL 4.3")
