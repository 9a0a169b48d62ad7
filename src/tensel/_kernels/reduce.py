"""Reductions, in passes: each is short, parallel and can be sliced."""

from tensel._ir.primitives import Reduce
from tensel._ir.value import Step, ceil_div
from tensel._kernels.dispatch import Emitter, Fours, kernel
from tensel._kernels.parameters import Divisor

_TEAM = 64
_FINISH = {"mean": "(total / p_count)", "deviation": "sqrt(total / p_count)"}
_COMBINE = {"prod": "(a * b)", "max": "maximum(a, b)", "min": "minimum(a, b)"}


@kernel(Reduce)
def reduce(k: Emitter, primitive: Reduce, step: Step) -> None:
    (x, *centre), y = step.inputs, step.output
    outer, length, inner = primitive.extents(x.stored_shape)
    count = float(length)
    uses_teams = False
    if length >= _TEAM and not k.target.feedback:
        # A team reads neighbouring memory only where nothing lies between the elements that it joins.
        saves_a_pass = k.profile.reduced_per_thread < length and outer <= _TEAM
        wants_team = inner == 1 and (k.profile.reduces_in_teams or saves_a_pass)
        methods = ["tree", "serial"] if wants_team else ["serial", "tree"]
        uses_teams = k.choose(f"reduce {x.shape} {y.shape}", methods) == "tree"
    while True:
        team = _TEAM if uses_teams and length >= _TEAM else 1
        parts = ceil_div(length, k.profile.reduced_per_thread * team)
        parts = 1 if team > 1 and parts <= 2 else parts  # a longer loop costs less than one more pass
        # Partial results stay in 32 bits, also where packed values are stored as halves.
        partial = k.scratch((outer, parts, inner, 4 if y.packed else 1), y.dtype)
        result = y if parts == 1 else partial
        k.dispatch(
            "reduce",
            outer * parts * inner * team,
            reads={"x": Fours(x) if y.packed else x, **({"centre": centre[0]} if centre else {})},
            writes={"y": Fours(result) if y.packed else result},
            parameters={"inner": Divisor(inner), "parts": Divisor(parts), "length": length, "count": count},
            defines={
                "COMBINE(a, b)": _COMBINE.get(primitive.kind, "(a + b)"),
                "TEAM": team,
                "CENTRED": bool(centre),
                "FINISH(total)": _FINISH.get(primitive.kind, "total") if parts == 1 else "total",
            },
            group_size=k.profile.group_size if team == 1 else _TEAM,
            work=18 * ceil_div(length, parts * team),
        )
        if parts == 1:
            return
        x, length, centre = result, parts, []
