"""Packs a dispatch's numbers into its one uniform array, and names them for the shader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Divisor:
    """A positive number that a shader divides by with `quotient` or `peel`, which only multiply."""

    number: int

    def words(self) -> list[int]:
        number = max(self.number, 1)
        shift = (number - 1).bit_length()
        return [number, (((1 << shift) - number) << 32) // number + 1, shift, 0]


Scalar = int | float | np.generic
Parameter = Scalar | Divisor | Sequence[Scalar] | Sequence[Divisor]


def divisors(numbers: Sequence[int]) -> list[Divisor]:
    return [Divisor(number) for number in numbers]


def loop_bound(count: int, parameter: str) -> int | str:
    """A short loop's count is a constant, so that it is unrolled; longer ones share a program."""
    return count if count <= 3 else parameter


def _word(number: Scalar) -> int:
    if isinstance(number, float | np.floating):
        with np.errstate(over="ignore"):
            return int(np.float32(number).view(np.uint32))
    return int(number) & 0xFFFFFFFF


def _typed(number: Scalar, word: str) -> str:
    if isinstance(number, float | np.floating):
        return f"intBitsToFloat({word})"
    return f"uint({word})" if isinstance(number, np.unsignedinteger) else word


def pack(parameters: Mapping[str, Parameter]) -> tuple[list[int], dict[str, int], list[str]]:
    """The words, where each single number is among them, and the GLSL that declares them.

    Number `n` becomes `p_n`, of the GLSL type that matches its Python type; a list becomes `p_n(i)`.
    Single numbers come first, in order.
    """
    words: list[int] = []
    positions: dict[str, int] = {}
    lines: list[str] = []
    for name, number in parameters.items():
        if isinstance(number, Scalar):
            positions[name] = at = len(words)
            lines.append(f"#define p_{name} {_typed(number, f'parameters[{at // 4}][{at % 4}]')}")
            words.append(_word(number))
    for name, items in parameters.items():
        if isinstance(items, Scalar):
            continue
        words += [0] * (-len(words) % 4)
        row = len(words) // 4
        if isinstance(items, Divisor):
            lines.append(f"#define p_{name} parameters[{row}]")
            words += items.words()
            continue
        for item in items:
            words += item.words() if isinstance(item, Divisor) else [_word(item), 0, 0, 0]
        entry = f"parameters[{row} + (i)]"
        lines.append(
            f"#define p_{name}(i) {entry if isinstance(item, Divisor) else _typed(item, entry + '.x')}"
        )
    words += [0] * (-len(words) % 4)
    return words, positions, [f"uniform ivec4 parameters[{len(words) // 4}];", *lines]
