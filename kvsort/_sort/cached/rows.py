"""Contiguous rows that fit in cache, one at a time."""

from kvsort._encoding.codes import decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, routine
from kvsort._jit.dialect.scalar import least
from kvsort._jit.dialect.simd import (
    WIDE,
    store_whole,
    wide_numbers,
)
from kvsort._jit.dialect.span import Span, allocate, part, release
from kvsort._jit.parallel import parallel
from kvsort._sort.cached.parts import CUT, UNMOVED, Part, room_in, room_needed
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.stable import sort_parts
from kvsort._sort.cached.window import Window, window_of, write_decoded
from kvsort._sort.cached.words import sort_words
from kvsort._sort.lanes import MAX_LANE_LENGTH
from kvsort._sort.layout import Outputs, Rows, contiguous_row, part_of_outputs, rows_before
from kvsort._sort.presorted import (
    FALLING,
    UNORDERED,
    whole_trend,
    write_run,
)

# Splits cost more with each doubling of a row, and more again outside the second-level cache. From
# here on, it is first cut into buckets.
MAX_CACHED_LENGTH = 1 << 17


@routine
def sort_between(
    keys: Span, order: KeyOrder, bottom: int, top: int, window: Window, scratch: Span
) -> None:
    """As `sort_row`, for keys whose codes are known to be from `bottom` to `top`."""
    size, room = keys.size, room_in(scratch, keys.size)
    nothing, prefixes = part(scratch, 0, 0), part(room.prefixes, 0, size)
    low, high, base, cut = write_prefixes(keys, order, nothing, bottom, top, prefixes)
    bare = not window.positions.size and not cut
    if bare and has_tied_code(keys, order, base + low, base + high):
        bare = decodes_exactly(keys, order)
    if bare:
        # With no indices, a key is one word, and equal words need no order.
        sort_words(room.prefixes, size, window.first, window.end, room.indices)
        write_decoded(part(room.indices, window.first, size + WIDE), base, order, window.keys)
        return
    for i in range(0, size, WIDE):
        store_whole(room.indices, i, wide_numbers() + i)
    whole = Part(0, size, low, high, UNMOVED | (CUT if cut else 0))
    sort_parts(keys, order, room, whole, window)


@inline
def sort_row(keys: Span, order: KeyOrder, window: Window, scratch: Span) -> None:
    """Sort a row that is not empty, in `room_needed` of scratch and O(n log n) time at worst."""
    sort_between(keys, order, 0, -1, window, scratch)


@kernel
def sort_in_cache(keys: Span, order: KeyOrder, outputs: Outputs) -> None:
    """One row, on one thread."""
    scratch = allocate(room_needed(keys.size), 32)
    sort_between(keys, order, 0, -1, window_of(outputs, 0), scratch)
    release(scratch)


@parallel
@kernel
def sort_cached_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, kept: int, outputs: Outputs
) -> None:
    """Sort contiguous rows of up to `MAX_CACHED_LENGTH` keys, but no segment that suits lanes.

    The outputs have the first `kept` of each row, or all of each segment.
    """
    segments = rows.offsets.size > 0
    scratch = allocate(room_needed(least(rows.length, MAX_CACHED_LENGTH)), 32)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if segments and not MAX_LANE_LENGTH < size <= MAX_CACHED_LENGTH:
            continue
        place, count, origin = (first, size, first) if segments else (row * kept, kept, 0)
        results = part_of_outputs(outputs, place, count, origin)
        given = part(keys, first, size)
        shape = whole_trend(given, order)
        if shape == UNORDERED:
            sort_between(given, order, 0, -1, window_of(results, 0), scratch)
        else:
            write_run(1, count, given, shape == FALLING, results)
    release(scratch)
