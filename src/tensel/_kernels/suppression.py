"""Non-maximum suppression.

The boxes that pass the threshold are listed and sorted, then taken block by block: a parallel pass finds
the overlaps, and one thread a row makes the greedy choice from bits. The dispatches suffice for every box
to pass, and a thread leaves at once where its row's list has ended. Their `work` assumes short lists.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from tensel._ir import dtypes
from tensel._ir.indexing import ListKept, Suppress
from tensel._ir.primitives import Reduce
from tensel._ir.value import Step, Value, ceil_div
from tensel._ir.views import View
from tensel._kernels.dispatch import MAX_LOOP_TRIPS, Emitter, Fours, kernel
from tensel._kernels.indexing import fill
from tensel._kernels.movement import rearrange
from tensel._kernels.parameters import Divisor, Parameter
from tensel._kernels.reduce import reduce
from tensel._kernels.sorting import Entries, merge_sort

_FIRST_BLOCK = 128
_LARGEST_BLOCK = 1024  # one word tells which of a candidate's 32 words of overlaps are in use
_CHOICE_WORDS = 33  # as in notes.glsl
_NOTE_BYTES = 12 << 20
_ENOUGH_THREADS = 1024


def _note_words(block: int) -> int:
    return 2 + ceil_div(block, 32)


def _blocks(rows: int, boxes: int) -> Iterator[tuple[int, int]]:
    """(start, size). The first ones are small, so that a row that is soon full skips most comparisons."""
    start, size = 0, _FIRST_BLOCK
    while start < boxes:
        yield start, min(size, boxes - start)
        start += size
        if size < _LARGEST_BLOCK and 4 * rows * 2 * size * _note_words(2 * size) <= _NOTE_BYTES:
            size *= 2


def _sorted_candidates(
    k: Emitter, scores: Value, threshold: Value, has_threshold: bool
) -> tuple[Value, Value]:
    """Each row's box numbers, best first, and how many there are."""
    rows, boxes = scores.shape[0] * scores.shape[1], scores.shape[2]
    counts, found = k.scratch((rows,), dtypes.INT32), Entries.scratch(k, rows, boxes)
    assert found.ids is not None
    if k.target.feedback:
        passed = k.scratch((rows, boxes), dtypes.INT32)
        k.dispatch(
            "suppression/keys",
            scores.size,
            reads={"scores": scores, "threshold": threshold},
            writes={"keys": found.keys, "passed": passed},
            parameters={"has_threshold": int(has_threshold)},
        )
        total = Reduce("sum", 1, 2)
        reduce(k, total, Step(total, [passed], [counts], k.layer))
        return merge_sort(k, Entries(found.keys), boxes, counts=counts), counts
    fill(k, counts, 0)
    k.dispatch(
        "suppression/candidates",
        ceil_div(scores.size, 32),
        reads={"scores": scores, "score_fours": Fours(scores), "threshold": threshold},
        writes={"keys": found.keys, "ids": found.ids},
        updates={"counts": counts},
        parameters={"size": scores.size, "boxes": Divisor(boxes), "has_threshold": int(has_threshold)},
        work=200 if has_threshold else 2500,
    )
    return merge_sort(k, found, boxes, counts=counts), counts


@kernel(Suppress)
def suppress(k: Emitter, primitive: Suppress, step: Step) -> None:
    boxes, scores, limit, most_overlap, *threshold = step.inputs
    rows, capacity = step.output.shape
    ids, counts = _sorted_candidates(k, scores, step.inputs[-1], bool(threshold))
    blocks = list(_blocks(rows, boxes.shape[1]))
    # Feedback cannot update in place, so there each block makes them anew.
    states = [[k.scratch(v.shape, v.dtype) for v in step.outputs] for _ in blocks if k.target.feedback]
    states += [step.outputs] * (len(blocks) + 1 - len(states))
    if k.target.feedback:
        fill(k, states[0][0], 0)
    fill(k, states[0][1], 0)
    for (start, block), (kept, kept_counts), after in zip(blocks, states, states[1:], strict=False):
        words = _note_words(_LARGEST_BLOCK if k.target.feedback else block)  # all share one program
        notes = k.scratch((rows, block, words), dtypes.UINT32)
        sizes: dict[str, Parameter] = {
            "start": start,
            "block": block,
            "note_words": words,
            "boxes": boxes.shape[1],
            "capacity": capacity,
        }
        lists = {"ids": ids, "counts": counts, "kept": kept, "kept_counts": kept_counts}
        reads = {"boxes": Fours(boxes), **lists, "most_overlap": most_overlap}
        kinds: dict[str, Parameter] = {"classes": Divisor(scores.shape[1]), "centred": int(primitive.centred)}
        _compare(k, reads, notes, start, min(start, capacity), {**sizes, **kinds})
        choose = partial(
            k.dispatch,
            "suppression/choose",
            rows,
            parameters=sizes,
            group_size=k.profile.group_size // 2,
            work=2048 if start == 0 else 64,
            loop_trips=block * (words + 1),
        )
        totals = {"counts": counts, "kept_counts": kept_counts}
        if not k.target.feedback:
            choose(reads={"ids": ids, "notes": notes, "limit": limit}, writes={"kept": kept}, updates=totals)
            continue
        choices = k.scratch((rows, _CHOICE_WORDS), dtypes.INT32)
        choose(
            reads={"notes": notes, "limit": limit, **totals},
            writes={"choices": choices},
            stores=_CHOICE_WORDS,
        )
        k.dispatch(
            "suppression/append",
            kept.size,
            reads={"choices": choices, "ids": ids, "kept": kept, "kept_counts": kept_counts},
            writes={"y": after[0]},
            parameters={**sizes, "slots": Divisor(capacity)},
            work=64,
        )
        rearrange(k, choices, after[1], View((rows,), (_CHOICE_WORDS,)))


def _compare(
    k: Emitter,
    reads: Mapping[str, Any],
    notes: Value,
    start: int,
    most_kept: int,
    sizes: dict[str, Parameter],
) -> None:
    rows, block, words = notes.shape
    block_trips, per_thread = block + 2 * words, 1
    if k.profile.idle_threads_cost and not k.target.feedback:
        fitting = max(MAX_LOOP_TRIPS // (most_kept + block_trips + 1), 4)
        per_thread = min(ceil_div(rows * block, _ENOUGH_THREADS), fitting)
    lanes, kept_at_once = ceil_div(block, per_thread), MAX_LOOP_TRIPS // per_thread - block_trips
    firsts = range(0, max(most_kept, 1), kept_at_once)
    earlier: dict[str, Value] = {}
    # Through feedback a pass writes all of its notes, so the one that has most to note comes last.
    for first_kept in reversed(firsts) if k.target.feedback else firsts:
        stop_kept = min(first_kept + kept_at_once, most_kept)
        result = k.scratch(notes.shape, notes.dtype) if k.target.feedback and first_kept else notes
        k.dispatch(
            "suppression/compare",
            rows * lanes,
            reads={**reads, **earlier},
            writes={"notes": result},
            defines={"RESUMES": bool(earlier)},
            parameters={**sizes, "lanes": Divisor(lanes), "first_kept": first_kept, "stop_kept": stop_kept},
            group_size=k.profile.group_size,
            work=1024 if start == 0 else 64,
            loop_trips=per_thread * (stop_kept - first_kept + block_trips),
            stores=words,
        )
        if result is not notes:
            earlier = {"earlier": result}


@kernel(ListKept)
def list_kept(k: Emitter, primitive: ListKept, step: Step) -> None:
    (kept, ends), y = step.inputs, step.output
    rows, capacity = kept.shape
    k.dispatch(
        "suppression/list",
        y.size // 3,
        reads={"kept": kept, "ends": ends},
        writes={"y": y},
        parameters={"rows": rows, "classes": Divisor(primitive.classes), "capacity": capacity},
        work=64 + 20 * rows.bit_length(),
        stores=3,
    )
