"""Convolution."""


from tensel._ir.primitives import Conv
from tensel._ir.value import Step
from tensel._kernels import expressions
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.parameters import Divisor


@kernel(Conv)
def conv(k: Emitter, primitive: Conv, step: Step) -> None:
    (x, w, bias), y = step.inputs, step.output
    n, slices, height, width = y.stored_shape
    outputs, inputs, rows, columns = w.shape
    k.dispatch(
        "conv",
        n * slices * height * width,
        reads={"x": x, "w": w, "bias": Fours(bias)},
        writes={"y": y},
        parameters={
            "size": [Divisor(s) for s in (slices, height, width)],
            "in": x.stored_shape,
            "w_size": w.shape,
            "stride": primitive.strides,
            "gap": primitive.dilations,
            "pad": primitive.pads,
            "per_group": outputs // primitive.groups,
        },
        code=expressions.epilogue(step),
        work=inputs * rows * columns * 128,
    )
