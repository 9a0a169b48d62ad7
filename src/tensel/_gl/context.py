"""Headless contexts."""

import itertools
import sys

import moderngl

from tensel._base import glsl
from tensel._base.errors import DeviceError
from tensel._base.interrupts import Held
from tensel._gl.device import Device, remedy
from tensel._gl.forks import check_not_forked


def create_context() -> moderngl.Context:
    """A headless context, current on this thread: OpenGL 4.3 if there is one, and else 4.1 or 3.3.

    An app that has a window passes its own context to tensel and does not call this.
    """
    check_not_forked()
    # EGL needs no display; the platform's default is the way in where EGL is absent.
    backends: list[dict] = [{"backend": "egl"}, {}] if sys.platform.startswith("linux") else [{}]
    causes = []
    for version, backend in itertools.product(glsl.VERSIONS, backends):
        try:
            with Held():
                ctx = moderngl.create_context(require=version, standalone=True, **backend)
        except Exception as error:  # glcontext raises the bare class
            causes.append(str(error).strip())
        else:
            Device.of(ctx)  # marks it now: by its first use, another context may be current
            return ctx
    raise DeviceError(f"No OpenGL 3.3 context could be made ({'; '.join(dict.fromkeys(causes))}). {remedy()}")
