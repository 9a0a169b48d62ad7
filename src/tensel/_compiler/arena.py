"""Places blocks of memory so that those alive at the same time do not overlap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, count

from tensel._compiler.sweep import sweep

ALIGNMENT = 256
_GOOD_ENOUGH = 1.05
_MOST_ATTEMPTS = 12
_MOST_BLOCKS_TO_RETRY = 800
_MOST_COMPARISONS = 200  # for each block
_BUCKET = 8  # dispatches to a bucket of the index that finds a block's contemporaries


@dataclass(frozen=True)
class Block:
    """`size` bytes that are in use from dispatch `first` to dispatch `last`, both included."""

    size: int
    first: int
    last: int


def place(blocks: Sequence[Block], buffer_bytes: int) -> tuple[list[tuple[int, int]], list[int]]:
    """Each block's (buffer, offset), and each buffer's size.

    The largest goes first. While that wastes memory, the blocks that ended up on top are moved forward in
    the order, and it is tried again.
    """
    sizes = [-(-block.size // ALIGNMENT) * ALIGNMENT for block in blocks]
    if _is_crowded(blocks):
        return sweep(sizes, [(block.first, block.last) for block in blocks], buffer_bytes)
    priorities = [float(size) for size in sizes]
    least = peak(blocks)
    attempts = []
    for _ in range(_MOST_ATTEMPTS if len(blocks) <= _MOST_BLOCKS_TO_RETRY else 1):
        order = sorted(range(len(blocks)), key=lambda i: (-priorities[i], blocks[i].first))
        places, buffers = _place_in_order(blocks, sizes, order, buffer_bytes)
        attempts.append((places, buffers))
        if sum(buffers) <= _GOOD_ENOUGH * least + ALIGNMENT * 16:
            break
        for index, (buffer, offset) in enumerate(places):
            if sum(buffers[:buffer]) + offset + sizes[index] > _GOOD_ENOUGH * least:
                priorities[index] *= 1.7
    return min(attempts, key=lambda attempt: sum(attempt[1]))


def place_apart(
    blocks: Sequence[Block], pairs: Iterable[tuple[int, int]], buffer_bytes: int
) -> tuple[list[tuple[int, int]], list[int]]:
    """As `place`, but the two blocks of each pair are in different buffers."""
    partners: defaultdict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        assert one != other
        partners[one].add(other)
        partners[other].add(one)
    sides: dict[int, int] = {}
    for index in sorted(range(len(blocks)), key=lambda i: blocks[i].first):
        taken = {sides.get(partner) for partner in partners[index]}
        sides[index] = next(side for side in count() if side not in taken)
    places = [(0, 0)] * len(blocks)
    buffers: list[int] = []
    for side in sorted(set(sides.values())):
        members = [index for index in sides if sides[index] == side]
        spots, sizes = place([blocks[index] for index in members], buffer_bytes)
        for index, (buffer, offset) in zip(members, spots, strict=True):
            places[index] = len(buffers) + buffer, offset
        buffers += sizes
    return places, buffers


def peak(blocks: Sequence[Block]) -> int:
    """The most bytes that are in use at once, which no placement can go under."""
    changes: Counter[int] = Counter()
    for block in blocks:
        changes[block.first] += block.size
        changes[block.last + 1] -= block.size
    return max(accumulate(changes[time] for time in sorted(changes)), default=0)


def _is_crowded(blocks: Sequence[Block]) -> bool:
    """Whether so many are alive together that comparing each with the others would take too long."""
    changes = [0] * (max((block.last for block in blocks), default=0) // _BUCKET + 2)
    for block in blocks:
        changes[block.first // _BUCKET] += 1
        changes[block.last // _BUCKET + 1] -= 1
    return sum(alive**2 for alive in accumulate(changes)) > _MOST_COMPARISONS * (len(blocks) + 1000)


def _place_in_order(
    blocks: Sequence[Block], sizes: Sequence[int], order: Sequence[int], buffer_bytes: int
) -> tuple[list[tuple[int, int]], list[int]]:
    """Each goes into the tightest gap among the blocks that are alive with it."""
    places = [(0, 0)] * len(blocks)
    buffers: list[int] = []
    alive: defaultdict[int, list[int]] = defaultdict(list)
    for index in order:
        block, size = blocks[index], sizes[index]
        buckets = range(block.first // _BUCKET, block.last // _BUCKET + 1)
        taken: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for other in {other for bucket in buckets for other in alive[bucket]}:
            if blocks[other].first <= block.last and block.first <= blocks[other].last:
                buffer, offset = places[other]
                taken[buffer].append((offset, offset + sizes[other]))
        buffer = 0
        while (start := _tightest_gap(taken[buffer], size)) + size > buffer_bytes and start:
            buffer += 1
        if buffer == len(buffers):
            buffers.append(0)
        buffers[buffer] = max(buffers[buffer], start + size)
        places[index] = (buffer, start)
        for bucket in buckets:
            alive[bucket].append(index)
    return places, buffers


def _tightest_gap(taken: list[tuple[int, int]], size: int) -> int:
    gaps = []
    end = 0
    for start, stop in sorted(taken):
        if start - end >= size:
            gaps.append((start - end, end))
        end = max(end, stop)
    return min(gaps)[1] if gaps else end
