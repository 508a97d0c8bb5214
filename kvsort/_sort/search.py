"""Binary search: of many queries at once in contiguous keys, or of any keys where they lie."""

from typing import NamedTuple

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, routine
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import gather, load, load_whole, store, store_whole
from kvsort._jit.dialect.moves import strided_item
from kvsort._jit.dialect.scalar import below
from kvsort._jit.dialect.simd import LANES, as_lanes, lane, select
from kvsort._jit.dialect.span import Span, as_items, clear, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.long.scatter import BLOCK, code_block

# Where a query goes beside the keys that have its code. One that had to be rounded to their dtype
# is before or after them all, as the sign of its rounding error says.
AMONG, AFTER, BEFORE = 0, 1, -1


class StridedKeys(NamedTuple):
    """Sorted keys of any stride and byte order."""

    keys: Span
    stride: int  # In bytes.
    swapped: bool
    sorter: Span  # The keys' positions in sorted order, or absent if that is their own.


@parallel
@kernel
def search(
    start: int,
    stop: int,
    sorted_keys: Span,
    order: KeyOrder,
    queries: Span,
    error_signs: Span,
    places: Span,
) -> None:
    """A block of queries takes each step together, so their cache misses overlap.

    `error_signs` has one byte for all queries, or one each. `AFTER` passes the equal keys.
    """
    codes, lows = on_stack(BLOCK, queries), on_stack(BLOCK, 64)
    for first in range(start, stop, BLOCK):
        size = code_block(queries, first, stop, order, codes)
        clear(lows)
        # Each answer is one of the `choices` places from its `low`.
        choices = sorted_keys.size + 1
        while choices > 1:
            half = choices >> 1
            for i in range(0, size, LANES):
                low, query = load_whole(lows, i), load_whole(codes, i)
                probe = code_of(gather(sorted_keys, low + (half - 1)), order)
                right = (
                    load(error_signs, first + i)
                    if error_signs.size > 1
                    else as_lanes(error_signs[0], 8)
                )
                beyond = (probe < query) | ((probe == query) & (right == AFTER))
                store_whole(lows, i, select(beyond, low + half, low))
            choices -= half
        for i in range(0, size, LANES):
            store(subspan(places, first, size), i, load_whole(lows, i))


@routine
def _bisect(
    among: StridedKeys, order: KeyOrder, code: int, right: bool, low: int, high: int
) -> int:
    """The code's place from `low` to `high`, or -1 if the sorter leads outside the keys."""
    keys, stride, swapped, sorter = among
    while low < high:
        middle = low + ((high - low) >> 1)
        # The next step has no branch to speculate on, so both its keys are fetched ahead.
        prefetch(as_items(keys, 8), ((low + middle) >> 1) * stride)
        prefetch(as_items(keys, 8), ((middle + high) >> 1) * stride)
        position = sorter[middle] if is_present(sorter) else middle
        if not below(position, keys.size):
            return -1
        key = as_lanes(strided_item(keys, position, stride, swapped), keys)
        probe = lane(code_of(key, order), 0)
        if below(probe, code) | (right & (probe == code)):
            low = middle + 1
        else:
            high = middle
    return low


@parallel
@kernel
def bisect_queries(
    start: int,
    stop: int,
    among: StridedKeys,
    order: KeyOrder,
    queries: Span,
    error_signs: Span,
    ranges: Span,
) -> None:
    """Shrink each query's range of places to the keys that equal it in this column too.

    `ranges` has all the starts and then all the ends. A bad sorter leaves -1 in one of them.
    """
    for i in range(start, stop):
        error_sign, code = error_signs[i if error_signs.size > 1 else 0], code_at(queries, i, order)
        low, high = ranges[i], ranges[queries.size + i]
        if low >= 0:
            low = _bisect(among, order, code, error_sign == AFTER, low, high)
            is_done = low < 0 or error_sign != AMONG
            high = low if is_done else _bisect(among, order, code, True, low, high)
            ranges[i], ranges[queries.size + i] = low if high >= 0 else -1, high
