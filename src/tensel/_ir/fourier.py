"""The fast Fourier transform, one pass at a time."""

from dataclasses import dataclass

from tensel._ir.value import Primitive


@dataclass(frozen=True)
class FourierPass(Primitive):
    """One pass of Stockham's transform over (lines, N, 2), given the N roots of unity as (N, 2).

    It joins `radix` transforms of length `done` into each one of length `done * radix`.
    """

    radix: int
    done: int
