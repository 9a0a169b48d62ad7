"""Keeps a copy of every shader that a test run makes, for .ci/validate-shaders."""

import functools
import hashlib
import inspect
from pathlib import Path

import moderngl

from tensel._base import glsl

# glslangValidator tells a shader's stage by its suffix.
_SUFFIXES = {
    "source": ".comp",
    "vertex_shader": ".vert",
    "geometry_shader": ".geom",
    "fragment_shader": ".frag",
}


def record_shaders(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)

    def record(source, suffix):
        data = source.encode() if isinstance(source, str) else source
        if isinstance(data, bytes) and suffix in _SUFFIXES.values():
            Path(folder, hashlib.sha256(data).hexdigest()[:20] + suffix).write_bytes(data)

    def recording(compile_shaders):
        @functools.wraps(compile_shaders)
        def wrapper(*args, **kwargs):
            # A shader that a test breaks on purpose raises here, and so is left out.
            program = compile_shaders(*args, **kwargs)
            for name, source in inspect.signature(compile_shaders).bind(*args, **kwargs).arguments.items():
                record(source, _SUFFIXES.get(name))
            return program

        return wrapper

    # Plans are also built with no context, for devices other than this one.
    def assemble(name, *args, _assemble=glsl.assemble, **kwargs):
        source = _assemble(name, *args, **kwargs)
        record(source, ".vert" if "#define FEEDBACK 1" in source else Path(name).suffix)
        return source

    moderngl.Context.compute_shader = recording(moderngl.Context.compute_shader)
    moderngl.Context.program = recording(moderngl.Context.program)
    glsl.assemble = assemble
