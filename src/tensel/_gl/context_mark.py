"""Tells an OpenGL context from the others that share its objects, as pyglet's and Qt's windows do."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from tensel._base.interrupts import Held
from tensel._gl import api

_DIVISOR = 0x88FE
_divisors = itertools.count(0x7E0000)  # no host draws that many instances with one value


class ContextMark:
    """A vertex array, which contexts never share. A native handle would not do, since drivers reuse those."""

    def __init__(self, gl: api.GL) -> None:
        self._gl, self._divisor = gl, next(_divisors)
        self._name = gl.generate(gl.GenVertexArrays)
        with self._bound():
            gl.VertexAttribDivisor(1, self._divisor)

    @property
    def is_in_current_context(self) -> bool:
        gl = self._gl
        if not gl.IsVertexArray(self._name):
            return False
        with self._bound():
            return gl.ask(gl.GetVertexAttribiv, 1, _DIVISOR)[0] == self._divisor

    @contextmanager
    def _bound(self) -> Iterator[None]:
        with Held():
            previous = self._gl.integer(api.VERTEX_ARRAY_BINDING)
            self._gl.BindVertexArray(self._name)
            try:
                yield
            finally:
                self._gl.BindVertexArray(previous)
