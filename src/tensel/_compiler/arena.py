"""Places blocks of memory so that those alive at the same time do not overlap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

ALIGNMENT = 256
_BUCKET = 8  # dispatches to a bucket of the index that finds a block's contemporaries


@dataclass(frozen=True)
class Block:
    """`size` bytes that are in use from dispatch `first` to dispatch `last`, both included."""

    size: int
    first: int
    last: int


def place(blocks: Sequence[Block], buffer_bytes: int) -> tuple[list[tuple[int, int]], list[int]]:
    """Each block's (buffer, offset), and each buffer's size. Largest first, into the tightest gap."""
    places = [(0, 0)] * len(blocks)
    sizes = [-(-block.size // ALIGNMENT) * ALIGNMENT for block in blocks]
    buffers: list[int] = []
    alive: defaultdict[int, list[int]] = defaultdict(list)
    for index in sorted(range(len(blocks)), key=lambda i: (-sizes[i], blocks[i].first)):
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
