"""Writes expressions as GLSL."""

import numpy as np

from tensel._ir import dtypes
from tensel._ir.expr import Expr
from tensel._ir.value import Value, strides_of
from tensel._kernels.dispatch import Code


def stored_number(number: float, dtype: np.dtype) -> np.generic:
    """A number as the GPU holds it in a tensor of `dtype`."""
    wide = np.float64 if dtype.kind == "f" else np.uint64 if dtype.kind == "u" else np.int64
    return dtypes.to_storage(np.asarray(number).astype(wide)).flat[0]


def _literal(number: float, dtype: np.dtype) -> str:
    stored = stored_number(number, dtype)
    if dtype.kind == "f":
        return (
            f"({stored.item():.9e})" if np.isfinite(stored) else f"uintBitsToFloat({stored.view(np.uint32)}u)"
        )
    return f"{stored}u" if dtype.kind == "u" else f"int({stored.view(np.uint32)}u)"


def _narrowed(text: str, dtype: np.dtype) -> str:
    """Wraps an 8 or 16-bit integer as its own type would."""
    if dtype.kind in "iu" and dtype.itemsize < 4:
        return f"bitfieldExtract({text}, 0, {8 * dtype.itemsize})"
    return text


def _cast(text: str, source: np.dtype, dtype: np.dtype) -> str:
    if dtype.kind == "b":
        return f"int({text} != {_literal(0, source)})"
    if dtype == dtypes.FLOAT16:
        return f"round_to_half(float({text}))"
    if source.kind == "f" and dtype == dtypes.INT64:
        return f"to_saturated({text})"
    if source.kind == "f" and dtype.kind == "u":
        return _narrowed(f"to_unsigned({text})", dtype)
    return _narrowed(f"{dtypes.glsl_type(dtype)}({text})", dtype)


def scalar_function(name: str, root: Expr, inputs: list[np.dtype]) -> Code:
    """A GLSL function of one element of each input."""
    code = Code()
    names: dict[Expr, str] = {}
    includes = ["maths"]
    lines: list[str] = []
    for node in root.nodes():
        arguments = [names[argument] for argument in node.args]
        if node.kind == "input":
            names[node] = f"a{node.what}"
        elif node.kind == "literal":
            names[node] = _literal(node.what, node.dtype)
        elif node.kind == "uniform":
            parameter = f"{name}{len(code.parameters)}"
            code.parameters[parameter] = stored_number(node.what, node.dtype)
            names[node] = f"p_{parameter}"
        else:
            if node.kind == "cast":
                text = _cast(arguments[0], node.args[0].dtype, node.dtype)
            else:
                template = node.what.template(node.args[-1].dtype)
                if node.what.include:
                    includes.append(f"maths/{node.what.include}")
                text = _narrowed(template.format(*arguments), node.dtype)
            names[node] = f"t{len(lines)}"
            lines.append(f"    {dtypes.glsl_type(node.dtype)} {names[node]} = {text};")
    signature = ", ".join(f"{dtypes.glsl_type(dtype)} a{index}" for index, dtype in enumerate(inputs))
    head = [f'#include "include/{include}.glsl"' for include in includes]
    head.append(f"{dtypes.glsl_type(root.dtype)} {name}({signature}) {{")
    code.text = "\n".join([*head, *lines, f"    return {names[root]};", "}", ""])
    code.work = 2 * len(lines)
    return code


def vector_function(name: str, root: Expr, inputs: list[np.dtype]) -> Code:
    """The same, with an overload that takes four floats of each input."""
    code = scalar_function(name, root, inputs)
    signature = ", ".join(f"vec4 a{index}" for index in range(len(inputs)))
    lanes = (f"{name}({', '.join(f'a{index}.{lane}' for index in range(len(inputs)))})" for lane in "xyzw")
    code.text += f"vec4 {name}({signature}) {{\n    return vec4({', '.join(lanes)});\n}}\n"
    code.work *= 4
    return code


def broadcast_strides(value: Value) -> list[int]:
    """The strides of a value as it is stored, with 0 on each axis of size 1."""
    shape = value.stored_shape
    return [stride if size > 1 else 0 for size, stride in zip(shape, strides_of(shape), strict=True)]


def lanes_of(value: Value, result: Value) -> str:
    """The swizzle that broadcasts a packed value of one channel."""
    return ".xxxx" if value.packed and value.shape[1] == 1 < result.shape[1] else ""
