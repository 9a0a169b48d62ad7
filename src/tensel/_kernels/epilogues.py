"""The GLSL of elementwise work that runs inside another kernel, and of where that kernel stores."""

import numpy as np

from tensel._ir.expr import Expr
from tensel._ir.value import Step, Value
from tensel._kernels.dispatch import Code, Fours
from tensel._kernels.expressions import broadcast_strides, lanes_of, vector_function
from tensel._kernels.parameters import Divisor


def on_picture(name: str, work: Expr | None, extras: list[Value], picture: Value) -> Code:
    """`name(value, index, position)` does `work` on one vec4 of a packed picture, and on the extras there."""
    code, call = Code(), "value"
    if work is not None:
        code = vector_function(f"{name}_of", work, [picture.dtype] * (1 + len(extras)))
        numbers = [extra for extra in extras if extra.is_channel_constant_of(picture)]
        if numbers:  # as one operand, since a kernel can have few
            table = np.concatenate([np.asarray(extra.const) for extra in numbers], 3)
            code.reads[f"{name}_numbers"] = Value(table.shape, picture.dtype, table, packed=True)
        arguments = [
            f"{name}_numbers({len(numbers)} * position[1] + {numbers.index(extra)})"
            if extra in numbers
            else _read_extra(code, f"{name}_extra{number}", extra, picture)
            for number, extra in enumerate(extras)
        ]
        call = f"{name}_of({', '.join(['value', *arguments])})"
        if picture.shape[1] % 4:
            code.parameters[f"{name}_channels"] = picture.shape[1]
            call = f"without_spare_lanes({call}, p_{name}_channels - 4 * position[1])"
    code.text += f"vec4 {name}(vec4 value, int index, ivec4 position) {{\n    return {call};\n}}\n"
    return code


def _read_extra(code: Code, name: str, extra: Value, picture: Value) -> str:
    code.reads[name] = extra
    if extra.stored_shape == picture.stored_shape:
        return f"{name}(index){lanes_of(extra, picture)}"
    strides = broadcast_strides(extra)
    if extra.shape[2:] == picture.shape[2:]:
        strides[3] = 1  # a kernel may run all pixels as one row, even those of a single column
    axes = [axis for axis, stride in enumerate(strides) if stride]
    code.parameters.update({f"{name}_{axis}": strides[axis] for axis in axes})
    index = " + ".join(f"position[{axis}] * p_{name}_{axis}" for axis in axes) or "0"
    if 1 < extra.shape[1] < picture.shape[1]:
        code.parameters[f"{name}_slices"] = extra.stored_shape[1]
        has_slice = f"position[1] < p_{name}_slices"
        return f"mix(vec4(0.0), {name}({has_slice} ? {index} : 0), bvec4({has_slice}))"
    return f"{name}({index}){lanes_of(extra, picture)}"


def epilogue(step: Step) -> Code:
    """What shaders/include/emit.glsl needs: `finish`, the output and its extents."""
    y = step.output
    code = on_picture("finish", step.epilogue, step.extras, y)
    _, slices, height, width = y.stored_shape
    code.parameters.update(out_channels=y.shape[1], out_slices=slices, out_height=height, out_width=width)
    if step.placement is None:
        code.writes["y"] = y
        return code
    target, view = step.placement
    if fours := view.in_fours(target, 1):
        code.text += "#define PLACED 4\n"
        code.writes["y"], strides, offset = Fours(target), list(fours.strides), fours.offset
    else:
        code.text += f"#define PLACED 1\n#define PLACED_LANES {min(y.shape[1], 4)}\n"
        code.writes["y"], strides, offset = target, list(view.strides), view.offset
        code.parameters["place_lane"], strides[1] = strides[1], 4 * strides[1]
    code.parameters.update({f"place_{axis}": stride for axis, stride in enumerate(strides)}, place=offset)
    return code


def can_flatten(*steps: Step) -> bool:
    """Whether their epilogues still work if all pixels of the picture are taken for one row."""
    for step in steps:
        if any(extra.shape[2:] not in ((1, 1), step.output.shape[2:]) for extra in step.extras):
            return False
        if step.placement is not None:
            (*_, height, width), (*_, down, across) = step.placement.view.shape, step.placement.view.strides
            if height > 1 and (width == 1 or down != width * across):
                return False
    return True


def row_epilogue(step: Step, by_fours: bool = True) -> Code:
    """The macro `FINISH(value, row, column)`, for a row-major result. Columns count in what `value` is."""
    if step.epilogue is None:
        return Code("#define FINISH(value, row, column) (value)\n")
    code = vector_function("finish", step.epilogue, [step.output.dtype] * (1 + len(step.extras)))
    length, arguments = step.output.shape[-1], ["value"]
    code.parameters["row_length"] = length
    for number, extra in enumerate(step.extras):
        name = f"extra{number}"
        is_aligned = by_fours and (length % 4 == 0 or extra.size == length)
        code.reads[name] = Fours(extra) if is_aligned else extra
        start = "0" if extra.size == length else "row * p_row_length"
        if length < extra.size < step.output.size:
            code.parameters[f"{name}_rows"] = Divisor(extra.size // length)
            start = f"peel(row, p_{name}_rows) * p_row_length"
        if by_fours and not is_aligned:
            lanes = (f"{name}(start + min(4 * column + {lane}, p_row_length - 1))" for lane in range(4))
            read = f"vec4({', '.join(lanes)})"
        else:
            read = f"{name}((start >> {2 * by_fours}) + column)"
        kind = "vec4" if by_fours else "float"
        code.text += f"{kind} {name}_at(int row, int column) {{ int start = {start}; return {read}; }}\n"
        arguments.append(f"{name}_at(row, column)")
    code.text += f"#define FINISH(value, row, column) finish({', '.join(arguments)})\n"
    return code
