"""Models: reading, checking, optimising, describing and saving them. None of it needs OpenGL."""

from tensel._model.loader import load
from tensel._model.model import Model

__all__ = ["Model", "load"]
