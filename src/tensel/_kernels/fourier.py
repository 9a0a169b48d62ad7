"""Passes of the fast Fourier transform."""

from tensel._ir.fourier import FourierPass
from tensel._ir.value import Step
from tensel._kernels.dispatch import Emitter, kernel
from tensel._kernels.parameters import Divisor


@kernel(FourierPass)
def fourier_pass(k: Emitter, primitive: FourierPass, step: Step) -> None:
    x, roots = step.inputs
    lines, length, _ = x.shape
    k.dispatch(
        "fourier",
        lines * length,
        reads={"x": x, "roots": roots},
        writes={"y": step.output},
        parameters={
            "length": Divisor(length),
            "done": Divisor(primitive.done),
            "radix": Divisor(primitive.radix),
            "stride": length // primitive.radix,
            "groups": length // (primitive.done * primitive.radix),
        },
        work=72 * primitive.radix,
        loop_trips=primitive.radix,
        stores=2,
    )
