"""Random numbers."""

from dataclasses import dataclass

from tensel._ir.value import Primitive


@dataclass(frozen=True)
class Random(Primitive):
    """Standard normal numbers, or uniform ones strictly between 0 and 1. It has no inputs and never folds.

    Each is a function of the 32-bit `key`, its index, and how many inferences the Worker has begun.
    """

    key: int
    normal: bool = False
