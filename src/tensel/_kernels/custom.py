"""A user's own layer: accessors that cannot leave their tensor, and the user's function."""

import re

import numpy as np

from tensel._base import glsl
from tensel._ir import dtypes
from tensel._ir.custom import Custom
from tensel._ir.value import Step, Value
from tensel._kernels.dispatch import Code, Emitter, kernel
from tensel._kernels.parameters import divisors


@kernel(Custom)
def custom(k: Emitter, layer: Custom, step: Step) -> None:
    y, code = step.output, Code()
    opening = ["float users_function(int i) {"]
    if y.rank:
        code.parameters["size"] = divisors(y.shape)
        peels = " ".join(f"at[{axis}] = peel(rest, p_size({axis}));" for axis in reversed(range(y.rank)))
        opening.append(f"int at[{y.rank}]; {{ int rest = i; {peels} }}")
    for number, (name, tensor) in enumerate(zip(layer.names, step.inputs, strict=True)):
        operand = f"tensor{number}"
        code.reads[operand] = tensor if tensor.size else Value.of(np.zeros(1, tensor.dtype))
        code.parameters[f"{operand}_last"] = max(tensor.size - 1, 0)
        code.text += _accessors(glsl.USERS_PREFIX + name, operand, tensor)
        if tensor.rank:
            code.parameters[f"{operand}_size"] = tensor.shape
            sizes = ", ".join(f"p_{operand}_size({axis})" for axis in range(tensor.rank))
            opening.append(f"int {name}_shape[{tensor.rank}] = int[]({sizes});")
    keywords = [*layer.names, *(constant.split()[1] for constant in layer.constants)]
    opening += [f"const {_prefixed(constant, keywords)};" for constant in layer.constants]
    body = _prefixed(glsl.without_comments(layer.body), keywords)
    code.users_part = glsl.users_part(layer.label, "\n".join(opening), body)
    # A guess from the text's length, as loops cannot be counted. The budget measures the real cost.
    k.dispatch("custom", y.size, writes={"y": y}, code=code, work=16 * body.count("(") + len(body))


def _accessors(name: str, operand: str, tensor: Value) -> str:
    head = f"{dtypes.glsl_type(tensor.dtype)} {name}"
    flat = f"{head}(int i) {{ return {operand}(clamp(i, 0, p_{operand}_last)); }}\n"
    if tensor.rank == 1:
        return flat
    index = "0"
    for axis in range(tensor.rank):
        size = f"p_{operand}_size({axis})"
        index = f"({index}) * {size} + max(min(c{axis}, {size} - 1), 0)"
    coordinates = ", ".join(f"int c{axis}" for axis in range(tensor.rank))
    return f"{flat}{head}({coordinates}) {{ return {name}({index}); }}\n"


def _prefixed(text: str, keywords: list[str]) -> str:
    """So that a keyword may be any word, such as `input` or `length`. After a dot, `x` is a swizzle."""
    return re.sub(
        r"(?<![\w.])[A-Za-z]\w*", lambda word: glsl.USERS_PREFIX * (word[0] in keywords) + word[0], text
    )
