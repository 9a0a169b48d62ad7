"""The tensors of a dispatch, and the GLSL that gives a kernel access to them."""

from dataclasses import dataclass
from typing import Literal

from tensel._ir.value import Value

Element = Literal["float", "int", "uint", "vec4", "ivec4", "uvec4", "half4"]
ELEMENT_BYTES = {"float": 4, "int": 4, "uint": 4, "vec4": 16, "ivec4": 16, "uvec4": 16, "half4": 8}
# The macros of include/access.glsl and include/capture.glsl.
Mode = Literal["READ", "FETCH", "WRITE", "UPDATE", "CAPTURE", "DROP"]
MOST_CAPTURED_FOURS = 16  # of one vertex, as OpenGL 3.3 guarantees


@dataclass(frozen=True)
class Operand:
    """A value bound at `slot`: a texture unit or a storage block, over the whole buffer that holds it.

    Word `base` of the parameters is to hold where the value starts, counted in `element`s.
    """

    value: Value
    element: Element
    is_written: bool
    is_texture: bool
    slot: int
    base: int


def declaration(mode: Mode, name: str, element: Element, slot: int) -> list[str]:
    kind = "vec4" if element == "half4" else element
    lines = [f"#define {name}_type {kind}"]
    if mode == "FETCH":
        sampler = "samplerBuffer" if kind == "vec4" else "usamplerBuffer"
        return [
            *lines,
            f"layout(binding = {slot}) uniform {sampler} {name}_data;",
            f"FETCH_{element}({name})",
        ]
    if mode == "CAPTURE":
        return [*lines, f"CAPTURE_{element}({name})"]
    return [*lines, f"DROP({name}, {kind})" if mode == "DROP" else f"{mode}_{element}({name}, {slot})"]


def captured_outputs(words: int) -> list[str]:
    """The vertex's outputs, and the statements that fill them. Each has a name: drivers mishandle arrays."""
    assert words <= 4 * MOST_CAPTURED_FOURS
    lines, sends = [], []
    for first in range(0, words, 4):
        parts = [f"captured[{word}]" for word in range(first, min(first + 4, words))]
        kind = f"uvec{len(parts)}" if len(parts) > 1 else "uint"
        lines.append(f"flat out {kind} words_from_{first};")
        sends.append(f"words_from_{first} = {kind}({', '.join(parts)});")
    return [*lines, f"#define SEND_CAPTURED {' '.join(sends)}"]
