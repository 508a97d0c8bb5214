"""Contiguous rows that fit in cache, one at a time."""

from kvsort._encoding.codes import decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, routine
from kvsort._jit.dialect.scalar import least, most, quotient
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
    KEYS_PER_STRAY,
    RISING,
    UNORDERED,
    Strays,
    count_falls,
    find_gaps,
    keep_rising,
    keep_runs,
    list_strays,
    mark_falls,
    trend,
    whole_trend,
    write_merged,
    write_run,
)

# Splits cost more with each doubling of a row, and more again outside the second-level cache. From
# here on, it is first cut into buckets.
MAX_CACHED_LENGTH = 1 << 17
# A shorter row is sorted in about the time that the calls of a merge take.
MIN_LENGTH_TO_MERGE = 512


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


@routine
def _merge_strays(keys: Span, order: KeyOrder, outputs: Outputs, scratch: Span) -> bool:
    """Sort a row that has few strays by merging those back in. Otherwise it returns False."""
    words, most_strays = (keys.size + 62) >> 6, quotient(keys.size, KEYS_PER_STRAY)
    room, stray_keys = allocate(words + 4 * most_strays + 4, 64), allocate(most_strays, keys)
    marks, used, count = part(room, 0, words), 0, most_strays + 1
    mark_falls(1, words, keys, order, marks)
    falls = count_falls(marks)
    if 2 * falls <= most_strays + 2:
        used, count = keep_runs(keys, order, marks, part(room, words, 2 * falls + 2))
    if count <= most_strays:
        at = words + used
        lists = (
            part(room, at, count),
            part(room, at + count, count),
            part(room, at + 2 * count, count),
        )
        strays = Strays(part(room, words, used), lists[0], lists[1], lists[2])
        if count:
            list_strays(keys, strays, part(stray_keys, 0, count))
            ranking = Outputs(strays.ranking, part(keys, 0, 0), 0)
            sort_between(part(stray_keys, 0, count), order, 0, -1, window_of(ranking, 0), scratch)
            find_gaps(1, count, keys, order, strays)
            keep_rising(strays.gaps)
        write_merged(1, most(outputs.positions.size, outputs.keys.size), keys, strays, outputs)
    release(stray_keys)
    release(room)
    return count <= most_strays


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
        if shape != UNORDERED:
            write_run(1, count, given, shape == FALLING, results)
        elif not (
            size >= MIN_LENGTH_TO_MERGE
            and trend(given, order) == RISING
            and _merge_strays(given, order, results, scratch)
        ):
            sort_between(given, order, 0, -1, window_of(results, 0), scratch)
    release(scratch)
