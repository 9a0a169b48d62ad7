"""Ranks the block shapes that a register-blocked kernel can take."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tensel._ir.value import ceil_div
from tensel._kernels.dispatch import Emitter
from tensel._kernels.operands import MOST_CAPTURED_FOURS

# What llvmpipe spends on each thing, in multiply-adds.
_READ = 15
_STORE = 80
_CARRY = 8  # keeping one vec4 sum from one trip of a loop to the next
_THREAD = 120
_CACHED_PRODUCTS = 450  # a longer loop falls out of the processor's instruction cache
_LANES = 8
# What a new program must save in each inference, for each multiply-add in its text: it is slow to compile.
_WORTH_COMPILING = 700
_GROUP_WORK = 24_000  # less, and starting groups shows; much more, and a frame budget cannot be met closely


@dataclass(frozen=True)
class Load:
    """What one thread does: `steps` trips of `reads` and `products`, then `stores`."""

    threads: int
    steps: int
    reads: int
    products: int
    stores: int

    @property
    def work(self) -> int:
        carries = self.stores * _CARRY * (self.steps > 1)
        products = self.products + max(self.products - _CACHED_PRODUCTS, 0) // 2
        return self.steps * (self.reads * _READ + products + carries) + self.stores * _STORE + _THREAD

    @property
    def text(self) -> int:
        return 100 + self.products + 4 * self.reads + 12 * self.stores


class Block(Protocol):
    @property
    def shared(self) -> bool: ...


B = TypeVar("B", bound=Block)


def neighbours(columns: int) -> list[int]:
    """The pixels that a thread can make through feedback: no tile may end past its row, or move back."""
    return [count for count in range(1, MOST_CAPTURED_FOURS + 1) if columns % count == 0]


def choose_block(k: Emitter, key: str, program: Hashable, loads: Sequence[tuple[B, Load]]) -> tuple[B, Load]:
    """`program` is everything beside the block that makes this layer's shader differ from another's."""
    profile = k.profile
    loads = [(block, load) for block, load in loads if not (block.shared and k.target.feedback)]

    def by_instructions(option: tuple[B, Load]) -> tuple[bool, int]:
        block, load = option
        is_new = (program, block, group_size(k, load)) not in k.programs_planned
        time = (ceil_div(load.threads, _LANES) + 1) * load.work
        return block.shared, time + is_new * _WORTH_COMPILING * load.text

    def by_occupancy(option: tuple[B, Load]) -> tuple[bool, int, bool, int]:
        # Few registers, enough threads to fill the device, and then the least work.
        block, load = option
        wants_shared = profile.shared_tiles and load.steps >= 4
        idle = max(profile.threads_to_fill - load.threads, 0)
        return load.stores > 8, idle, block.shared != wants_shared, load.threads * load.work

    ranked = sorted(
        loads, key={"instructions": by_instructions, "occupancy": by_occupancy}[profile.ranks_blocks_by]
    )
    # Tuning tries the first few, so those hold both kinds.
    other_kind = [option for option in ranked if option[0].shared != ranked[0][0].shared]
    options = dict(ranked[:5] + other_kind[:1] + ranked)
    block = k.choose(key, list(options))
    k.programs_planned.add((program, block, group_size(k, options[block])))
    return block, options[block]


def group_size(k: Emitter, load: Load) -> int:
    small, large = k.profile.block_group_sizes
    return small if load.work >= _GROUP_WORK or load.threads <= 256 else large
