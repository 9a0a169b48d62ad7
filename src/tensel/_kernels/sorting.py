"""Sorting and top-k, by merges in which every entry finds its own place, or every place its entry."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensel._ir import dtypes
from tensel._ir.indexing import SortOrder
from tensel._ir.value import Step, Value, ceil_div
from tensel._kernels.dispatch import Emitter, kernel
from tensel._kernels.parameters import Divisor, Parameter

_COUNTED_PER_THREAD = 256


@dataclass(frozen=True)
class Entries:
    """Rows of (key, id) pairs. Without `ids`, `keys` is a tensor whose ids are the positions in a row."""

    keys: Value
    ids: Value | None = None
    descending: bool = False

    @classmethod
    def scratch(cls, k: Emitter, rows: int, length: int, ids: Value | None = None) -> "Entries":
        return cls(k.scratch((rows, length), dtypes.UINT32), ids or k.scratch((rows, length), dtypes.INT32))

    @property
    def rows(self) -> int:
        return math.prod(self.keys.shape[:-1])

    @property
    def length(self) -> int:
        return self.keys.shape[-1]


def _run_pass(
    k: Emitter,
    shader: str,
    threads: int,
    source: Entries,
    result: Entries,
    parameters: dict[str, Parameter],
    reads: dict[str, Value] | None = None,
    is_counted: bool = False,
    **options: Any,
) -> None:
    assert result.ids is not None
    entries = {"x": source.keys} if source.ids is None else {"keys": source.keys, "ids": source.ids}
    flip = np.uint32(0xFFFFFFFF if source.descending else 0)
    k.dispatch(
        f"sorting/{shader}",
        threads,
        reads=entries | (reads or {}),
        writes={"new_keys": result.keys, "new_ids": result.ids},
        parameters={"length": source.length, "flip": flip, **parameters},
        defines={"RAW": source.ids is None, "COUNTED": is_counted},
        **options,
    )


def merge_sort(
    k: Emitter, entries: Entries, wanted: int, ids: Value | None = None, counts: Value | None = None
) -> Value:
    """The ids of the first `wanted` entries of each row, in `ids` if that is given.

    With `counts`, a row has only so many entries, which makes short rows cheap. Through feedback they may
    stand anywhere, and the others have the last key.
    """
    run = 1
    while True:
        ways = 2 if k.target.feedback else 8 if run == 1 else 4
        merged = min(run * ways, wanted)
        whole, rest = divmod(entries.length, run * ways)
        is_last = entries.length <= run * ways
        result = Entries.scratch(
            k, entries.rows, whole * merged + min(rest, merged), ids if is_last else None
        )
        if k.target.feedback:
            sizes: dict[str, Parameter] = {
                "sorted": run,
                "merged": Divisor(merged),
                "new_length": Divisor(result.length),
            }
            work = 72 * (run.bit_length() + 1)
            _run_pass(
                k, "pick", result.keys.size, entries, result, sizes, None, counts is not None, work=work
            )
        else:
            _merge(k, entries, result, run, ways, merged, counts)
        if is_last:
            assert result.ids is not None
            return result.ids
        entries, run = result, merged


def _merge(
    k: Emitter, entries: Entries, result: Entries, run: int, ways: int, merged: int, counts: Value | None
) -> None:
    lanes = entries.length
    if counts is not None:  # a few threads share a row
        lanes = min(lanes, max(ceil_div(lanes, _COUNTED_PER_THREAD), 2048 // entries.rows))
    searches = ways * (run.bit_length() + 2)
    _run_pass(
        k,
        "merge",
        entries.rows * lanes,
        entries,
        result,
        {
            "lanes": Divisor(lanes),
            "run": Divisor(run),
            "ways": Divisor(ways),
            "merged": merged,
            "new_length": result.length,
        },
        None if counts is None else {"counts": counts},
        counts is not None,
        work=36 * searches,
        loop_trips=ceil_div(entries.length, lanes) * (searches + 2),
    )


def _select(k: Emitter, entries: Entries, wanted: int, span: int, ids: Value | None = None) -> Value:
    """The best k entries lie in the k chunks with the best champions, so only those chunks are sorted."""
    chunk = min(max(128 // wanted, 8), 32)
    if entries.length <= 2 * wanted * chunk:
        return merge_sort(k, entries, wanted, ids)
    champions = Entries.scratch(k, entries.rows, ceil_div(entries.length, chunk))
    sizes: dict[str, Parameter] = {"new_length": Divisor(champions.length), "chunk": chunk}
    _run_pass(k, "champions", champions.keys.size, entries, champions, sizes, work=24 * chunk)
    chosen = _select(k, champions, wanted, span * chunk)
    rivals = Entries.scratch(k, entries.rows, wanted * chunk)
    sizes = {"chunk": Divisor(chunk), "chosen_length": Divisor(wanted), "span": Divisor(span)}
    _run_pass(k, "rivals", rivals.keys.size, entries, rivals, sizes, {"chosen": chosen}, work=16)
    return merge_sort(k, rivals, wanted, ids)


@kernel(SortOrder)
def sort_order(k: Emitter, primitive: SortOrder, step: Step) -> None:
    _select(k, Entries(step.inputs[0], None, primitive.descending), step.output.shape[1], 1, step.output)
