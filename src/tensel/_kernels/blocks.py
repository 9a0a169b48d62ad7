"""Ranks the block shapes that a register-blocked kernel can take, by the prices of the device's profile."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tensel._base.profile import Profile
from tensel._ir.value import ceil_div
from tensel._kernels.dispatch import Code, Emitter
from tensel._kernels.operands import MOST_CAPTURED_FOURS
from tensel._kernels.parameters import Divisor, Parameter

# How a thread gets its weights. Each has its own; or all of a work group load the same ones, or stage them in
# shared memory; or each eight threads hand them round, as include/weights.glsl does.
Supply = Literal["own", "uniform", "shared", "broadcast"]

SHARING_GROUP = 64  # threads, in a group with uniform or shared weights
BROADCAST_LANES = 8
_CHUNK_TILES = 32
_GROUP_WORK = 24_000  # less, and starting groups shows; much more, and a frame budget cannot be met closely
# Pixels and slices that other engines find best on GPUs, so tuning tries them early.
_KNOWN_SHAPES = ((2, 4), (1, 4), (2, 2))


class Block(NamedTuple):
    """What one thread makes. For a matrix, pixels are rows, and slices are fours of columns."""

    rows: int
    pixels: int
    slices: int
    supply: Supply

    def __str__(self) -> str:
        pixels = f"{self.rows}x{self.pixels}" if self.rows > 1 else self.pixels
        return f"{pixels} pixels x {self.slices} slices" + f", {self.supply}" * (self.supply != "own")

    @property
    def sums(self) -> int:
        return self.rows * self.pixels * self.slices

    @property
    def defines(self) -> dict[str, int | str]:
        flags = {
            "own": [],
            "uniform": ["UNIFORM"],
            "shared": ["UNIFORM", "SHARED"],
            "broadcast": ["BROADCAST"],
        }
        sizes = {"ROWS": self.rows, "PIXELS": self.pixels, "SLICES": self.slices}
        return {**sizes, "POINTS": self.rows * self.pixels, **dict.fromkeys(flags[self.supply], 1)}


class Load(NamedTuple):
    """What one thread does in each of `steps` trips. Reads and weights are vec4s."""

    threads: int
    steps: int
    reads: int
    weights: int
    products: int
    held: int  # vec4s beside the sums that are in registers at one time


@dataclass
class Variants:
    """The blocks that fit one layer. `program` is all else that makes its shader differ from another's."""

    key: str
    program: Hashable
    loads: dict[Block, Load]
    code: Code
    dispatch: Callable[[Block, int, int], None]  # given a block, its group's size and a thread's work
    _works: dict[Block, int] = field(default_factory=dict)

    def work(self, profile: Profile, block: Block) -> int:
        if block not in self._works:
            self._works[block] = self._work(profile, block)
        return self._works[block]

    def _work(self, profile: Profile, block: Block) -> int:
        prices, load = profile.prices, self.loads[block]
        if block.supply == "broadcast":
            weights = ceil_div(load.weights, BROADCAST_LANES) * prices.read + load.weights * prices.weight
        else:
            weights = load.weights * (prices.read if block.supply == "own" else prices.weight)
        carries = block.sums * prices.carry * (load.steps > 1)
        products = load.products + max(load.products - prices.cached_products, 0) // 2
        step = load.reads * prices.read + weights + products + carries + prices.step
        return load.steps * step + block.sums * prices.store + prices.thread

    def time(self, profile: Profile, block: Block) -> float:
        """Of the whole dispatch, in the unit of the prices."""
        prices, threads = profile.prices, self.loads[block].threads
        waves = max(ceil_div(threads, prices.lanes) + 1, profile.threads_to_fill / prices.lanes)
        return prices.dispatch + waves * self.work(profile, block)

    def fits(self, profile: Profile, block: Block) -> bool:
        load = self.loads[block]
        own_weights = min(load.weights, 6) * (block.supply != "uniform")  # else they are in scalar registers
        return block.sums + load.held + own_weights <= profile.most_registers

    def least_time(self, profile: Profile) -> float:
        times = (self.time(profile, block) for block in self.loads if self.fits(profile, block))
        return min(times, default=float("inf"))

    def group_size(self, profile: Profile, block: Block) -> int:
        if block.supply in ("uniform", "shared"):
            return SHARING_GROUP
        small, large = profile.block_group_sizes
        return (
            small if self.work(profile, block) >= _GROUP_WORK or self.loads[block].threads <= 256 else large
        )

    def emit(self, k: Emitter) -> None:
        profile = k.profile

        def rank(block: Block) -> tuple[bool, bool, float]:
            load, compiling = self.loads[block], 0.0
            if (self.program, block, self.group_size(profile, block)) not in k.programs_planned:
                text = 100 + load.products + 4 * (load.reads + load.weights)
                compiling = profile.prices.compiling * (text + block.sums * (12 + self.code.work))
            wants_shared = profile.shared_tiles and load.steps >= 4
            time = (self.time(profile, block) + compiling) * (0.9 if block.supply == "shared" else 1)
            return not self.fits(profile, block), block.supply == "shared" and not wants_shared, time

        best, *others = ranked = sorted(self.loads, key=rank)
        # Tuning tries the first few, so those hold the known shapes and another supply.
        known = [best._replace(rows=1, pixels=pixels, slices=slices) for pixels, slices in _KNOWN_SHAPES]
        early = [block for block in known if block in self.loads and profile.spreads_pixels]
        early += [block for block in others if block.supply != best.supply][:1]
        block = k.choose(self.key, list(dict.fromkeys([best, *early, *ranked])))
        group = self.group_size(profile, block)
        k.programs_planned.add((self.program, block, group))
        self.dispatch(block, group, self.work(profile, block))


def supplies(k: Emitter, tiles: int, can_stage: bool = False) -> Iterator[Supply]:
    """Those that can serve a layer of so many tiles."""
    broadcasts = k.profile.broadcasts_weights and tiles > 1
    if not broadcasts or tiles < 3 * BROADCAST_LANES:  # from there on few lanes idle, and planning is quicker
        yield "own"
    if broadcasts:
        yield "broadcast"
    elif not k.target.feedback and tiles >= SHARING_GROUP // 2:
        if k.profile.groups_share_weights:
            yield "uniform"
        if can_stage:
            yield "shared"


class Tiling(NamedTuple):
    """How include/tiles.glsl deals out `tiles` times `blocks`."""

    tiles: int
    blocks: int
    chunk: int

    @classmethod
    def of(cls, k: Emitter, supply: Supply, batch: int, tiles: int, blocks: int) -> Tiling:
        if k.target.feedback:
            return cls(tiles, blocks, tiles // batch)  # which puts the threads in the order of their results
        if supply in ("uniform", "shared"):
            return cls(tiles, blocks, SHARING_GROUP)
        if supply == "broadcast":
            return cls(tiles, blocks, BROADCAST_LANES)
        return cls(tiles, blocks, ceil_div(tiles, ceil_div(tiles, _CHUNK_TILES)))

    @property
    def threads(self) -> int:
        return ceil_div(self.tiles, self.chunk) * self.chunk * self.blocks

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"tiles": self.tiles, "blocks": Divisor(self.blocks), "chunk_tiles": Divisor(self.chunk)}


def neighbours(columns: int) -> list[int]:
    """The pixels that a thread can make through feedback: no tile may end past its row, or move back."""
    return [count for count in range(1, MOST_CAPTURED_FOURS + 1) if columns % count == 0]


def slice_counts(k: Emitter, slices: int) -> list[int]:
    """How many output slices a thread may make."""
    most = 1 if k.target.feedback else min(slices, k.profile.most_slices)
    return [count for count in range(1, most + 1) if count <= 4 or count % 2 == 0 or count == slices]
