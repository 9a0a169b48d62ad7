"""Chooses the method of a convolution, and whether it also does the work of the step that feeds it."""

from collections.abc import Callable
from functools import partial

from tensel._base.profile import Fusion
from tensel._ir.primitives import Conv, is_depthwise
from tensel._ir.value import Step
from tensel._kernels.dense import dense
from tensel._kernels.depthwise import depthwise, separable
from tensel._kernels.dispatch import Emitter, kernel
from tensel._kernels.excite import can_excite, excite
from tensel._kernels.winograd import chunk_tiles, winograd


@kernel(Conv)
def convolution(k: Emitter, conv: Conv, step: Step) -> None:
    x, y = step.inputs[0], step.output
    if step.feeder is not None:
        _with_feeder(k, step.feeder, step)
    elif is_depthwise(step):
        depthwise(k, step).emit(k)
    elif chunk := chunk_tiles(k, conv, step):
        pays = chunk * min(x.shape[1], y.shape[1]) >= k.profile.least_winograd_load
        methods = ["winograd", "direct"] if pays else ["direct", "winograd"]
        if k.choose(f"3x3 {x.shape} {y.shape}", methods) == "winograd":
            winograd(k, conv, step, chunk)
        else:
            dense(k, step).emit(k)
    else:
        dense(k, step).emit(k)


def _with_feeder(k: Emitter, feeder: Step, step: Step) -> None:
    profile, prices, alone = k.profile, k.profile.prices, dense(k, step)
    kind: Fusion
    fuse: Callable[[], None]
    if isinstance(feeder.primitive, Conv) and not is_depthwise(feeder):
        kind, fuse = "excite", partial(excite, k, feeder, step)
        is_possible = pays = can_excite(k, feeder, step)
    else:
        if is_depthwise(feeder):
            kind, fused = "separable", separable(k, feeder, step)
            saved = depthwise(k, feeder).least_time(profile)
        else:
            kind, fused = "prologue", dense(k, step, feeder)
            each = prices.thread + prices.store + prices.read * max(len(feeder.inputs), 2)
            saved = prices.dispatch + feeder.output.size / 4 / prices.lanes * each
        fuse, is_possible = partial(fused.emit, k), bool(fused.loads)
        pays = fused.least_time(profile) < saved + alone.least_time(profile)
    if is_possible and k.fuses(
        kind, f"{feeder.inputs[0].shape} {step.inputs[1].shape} {step.output.shape}", pays
    ):
        fuse()
    else:
        k.emit_first(feeder)
        alone.emit(k)
