"""Softmax and layer normalisation."""

import math

from tensel._ir.spatial import Normalise
from tensel._ir.value import Step, Value, ceil_div
from tensel._kernels.dispatch import Code, Emitter, Fours, kernel
from tensel._kernels.epilogues import row_epilogue
from tensel._kernels.parameters import Divisor, loop_bound

_TEAM = 64


@kernel(Normalise)
def normalise(k: Emitter, primitive: Normalise, step: Step) -> None:
    (x,), y = step.inputs, step.output
    channels, inner = x.shape[primitive.axis], math.prod(x.shape[primitive.axis + 1 :])
    by_fours = x.packed or (inner == 1 and channels % 4 == 0)
    length, lines = ceil_div(channels, 4) if by_fours else channels, x.size // channels
    source, target = (Fours(value) if by_fours else value for value in (x, y))

    def run_pass(threads: int, result: Value | Fours, work: int, team: int = 1, **measured: Fours) -> None:
        k.dispatch(
            "normalise",
            threads * team,
            reads={"x": source, **measured},
            writes={"y": result},
            parameters={
                "inner": Divisor(inner),
                "line": Divisor(length),
                "length": length,
                "channels": channels,
                "epsilon": float(primitive.epsilon),
            },
            defines={
                "ACROSS": by_fours,
                "SOFTMAX": "softmax" in primitive.kind,
                "LOG": primitive.kind == "log_softmax",
                "CENTRES": primitive.kind == "standard",
                "LENGTH": loop_bound(length, "p_length"),
                "TEAM": team,
                "TOTALS": result is not target,
            },
            code=row_epilogue(step, by_fours) if result is target else Code(),
            group_size=team if team > 1 else k.profile.group_size if length > 8 else 64,
            work=work,
        )

    if k.target.feedback:
        totals = Fours(k.scratch((lines, 4)))
        run_pass(lines, totals, 50 * length)
        run_pass(lines * length, target, 30, lines=totals)
        return
    team = 1
    if length >= _TEAM:
        # A team reads neighbouring memory only where nothing lies between the elements of a line.
        wants_team = length > k.profile.longest_serial_line or (inner == 1 and k.profile.reduces_in_teams)
        methods = ["tree", "serial"] if wants_team else ["serial", "tree"]
        if (
            not k.can_loop(3 * length)
            or k.choose(f"{primitive.kind} {x.shape} {primitive.axis}", methods) == "tree"
        ):
            team = _TEAM
    run_pass(lines, target, (160 if by_fours else 80) * ceil_div(length, team), team)
