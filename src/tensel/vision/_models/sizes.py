"""Which sizes a picture-to-picture model takes, and how a picture is padded to one and its result cropped."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from tensel._compiler.reach import Reach
from tensel.vision._core.results import Size
from tensel.vision._models.probing import Probe

# Large enough for the coarsest map of most networks. The others are for those that cannot take the first.
TRIAL_SIZES = tuple((side, side) for side in range(256, 321))

_MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128, 256)


@dataclass(frozen=True)
class Side:
    """The model takes the length `known`, and those that differ from it by multiples of `period`.

    Its output is `scale` times as long, less `lost` pixels, of which `shift` are at the start.
    """

    known: int
    period: int
    scale: Fraction
    lost: int
    shift: int

    @classmethod
    def of(cls, known: int, output: int, period: int, scale: Fraction, reach: Reach) -> Side:
        lost = math.floor(known * scale) - output
        shift = round(reach.end.origin * scale) if reach.end else lost // 2
        return cls(known, period, scale, lost, min(max(shift, min(lost, 0)), max(lost, 0)))

    @property
    def before(self) -> int:
        """The padding at the start."""
        return math.ceil(max(self.shift, 0) / self.scale)

    @property
    def skipped(self) -> int:
        """The pixels of the output that come before the result."""
        return round(self.before * self.scale) - self.shift

    def output(self, length: int) -> int:
        return math.floor(length * self.scale) - self.lost

    def result(self, length: int) -> int:
        """For a picture of that length."""
        return max(round(length * self.scale), 1)

    def padded(self, length: int) -> int:
        least = math.ceil((self.skipped + self.result(length) + self.lost) / self.scale)
        return self.next_from(max(least, self.before + length))

    def next_from(self, length: int) -> int:
        return length + (self.known - length) % self.period

    def covered(self) -> int:
        """The longest picture that needs no more than `known`."""
        return max(
            min(int((self.output(self.known) - self.skipped) / self.scale), self.known - self.before), 1
        )


@dataclass(frozen=True)
class Sizes:
    """`sides` are the width and the height. A model that `is_fixed` takes only their `known` lengths."""

    sides: tuple[Side, ...]
    is_fixed: bool

    @classmethod
    def of(cls, probe: Probe, candidates: Iterable[Size]) -> Sizes | None:
        """From the first candidate past which the output grows with the input; None if there is none."""
        for size in candidates:
            if (measures := probe.measures(size)) and (growth := _growth(probe, size)):
                parts = zip(size, measures.output, *growth, measures.reaches, strict=True)
                return cls(_losing_least(probe, tuple(Side.of(*part) for part in parts)), False)
        return None

    @classmethod
    def fixed(cls, probe: Probe, size: Size) -> Sizes | None:
        if (measures := probe.measures(size)) is None:
            return None
        sides = []
        for known, output, reach in zip(size, measures.output, measures.reaches, strict=True):
            scale = 1 / reach.end.step if reach.end else Fraction(output, known)
            sides.append(Side.of(known, output, reach.period, scale, reach))
        return cls(tuple(sides), True)

    @property
    def known(self) -> Size:
        return pair(side.known for side in self.sides)

    def output(self, size: Size) -> Size:
        return pair(map(Side.output, self.sides, size))

    def result(self, picture: Size) -> Size:
        return pair(map(Side.result, self.sides, picture))

    def inputs(self, probe: Probe, picture: Size) -> list[Size]:
        """The sizes that the picture can be padded to, the best first."""
        padded = pair(map(Side.padded, self.sides, picture))
        if self.is_fixed:
            return [pair(map(max, padded, self.known))]
        scaled = tuple(length * side.scale for side, length in zip(self.sides, picture, strict=True))
        if padded != picture and probe.output_size(picture) == self.output(picture) == scaled:
            return [picture, self.enlarged(probe, padded)]
        return [self.enlarged(probe, padded)]

    def takes(self, probe: Probe, size: Size) -> bool:
        return probe.output_size(size) == self.output(size)

    def enlarged(self, probe: Probe, size: Size) -> Size:
        """`size`, with whole periods added where it is too small for a layer."""
        lengths = list(size)
        for axis, side in enumerate(() if self.takes(probe, size) else self.sides):
            trial, step = list(self.known), side.period
            while lengths[axis] < side.known:
                trial[axis] = lengths[axis]
                if self.takes(probe, pair(trial)):
                    break
                lengths[axis], step = lengths[axis] + step, 2 * step
        return pair(lengths)


def pair(lengths: Iterable[int]) -> Size:
    width, height = lengths
    return width, height


def _growth(probe: Probe, size: Size) -> tuple[Size, list[Fraction]] | None:
    """The periods and the scales. Where the steps hide a stride, the true period is a multiple of theirs."""
    measures = probe.measures(size)
    assert measures is not None
    for multiple in _MULTIPLES:
        periods = pair(multiple * reach.period for reach in measures.reaches)
        once = probe.output_size((size[0] + periods[0], size[1] + periods[1]))
        twice = once and probe.output_size((size[0] + 2 * periods[0], size[1] + 2 * periods[1]))
        if once and twice:
            outputs = list(zip(measures.output, once, twice, periods, strict=True))
            if all(c - b == b - a > 0 for a, b, c, _ in outputs):
                return periods, [Fraction(b - a, period) for a, b, _, period in outputs]
    return None


def _losing_least(probe: Probe, sides: tuple[Side, ...]) -> tuple[Side, ...]:
    """A stride drops what is left over, so a size nearby may lose less."""
    best = list(sides)
    for extra in range(1, max(side.period for side in sides)):
        if not any(side.lost for side in best):
            break
        size = pair(side.known + extra for side in sides)
        if measures := probe.measures(size):
            for axis, side in enumerate(sides):
                other = Side.of(
                    size[axis], measures.output[axis], side.period, side.scale, measures.reaches[axis]
                )
                best[axis] = min(best[axis], other, key=lambda each: abs(each.lost))
    return tuple(best)
