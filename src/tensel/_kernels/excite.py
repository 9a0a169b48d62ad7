"""Two small dense layers in one dispatch, as the middle of a squeeze-and-excite block has them."""

import numpy as np

from tensel._ir.value import Step, ceil_div
from tensel._kernels.dispatch import Code, Emitter
from tensel._kernels.epilogues import epilogue, on_picture
from tensel._kernels.weights import arranged, in_fours

_TEAM = 64
_MOST_HIDDEN = 256  # slices
_MOST_WEIGHTS = 1 << 18  # beyond this, one work group is too few


def _code(first: Step, step: Step) -> Code:
    return epilogue(step) + on_picture("inner", first.epilogue, first.extras, first.output)


def can_excite(k: Emitter, first: Step, step: Step) -> bool:
    weights = first.inputs[1].size + step.inputs[1].size
    is_small = first.output.stored_shape[1] <= _MOST_HIDDEN and weights <= _MOST_WEIGHTS
    return is_small and not k.target.feedback and k.can_bind(5, _code(first, step))


def _by_input(weights: np.ndarray) -> np.ndarray:
    """(input channels, output slices, 4), with zeros up to whole slices."""
    return in_fours(in_fours(weights[:, :, 0, 0]).transpose(2, 0, 1))


def excite(k: Emitter, first: Step, step: Step) -> None:
    (x, inner_w, inner_bias), (middle, w, bias) = first.inputs, step.inputs
    in_slices, hidden, slices = (value.stored_shape[1] for value in (x, middle, step.output))
    trips = ceil_div(hidden, _TEAM) * (in_slices + 2) + ceil_div(slices, _TEAM) * (hidden + 2)
    k.dispatch(
        "excite",
        x.shape[0] * _TEAM,
        reads={
            "x": x,
            "inner_w": arranged(k, inner_w, _by_input, may_halve=True),
            "inner_bias": arranged(k, inner_bias, in_fours),
            "w": arranged(k, w, _by_input, may_halve=True),
            "bias": arranged(k, bias, in_fours),
        },
        parameters={"in_slices": in_slices, "hidden": hidden, "hidden_channels": middle.shape[1]},
        defines={"MOST_HIDDEN": _MOST_HIDDEN},
        code=_code(first, step),
        group_size=_TEAM,
        work=96 * trips,
        loop_trips=trips,
    )
