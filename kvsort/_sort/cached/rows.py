"""Contiguous rows that fit in cache, one at a time."""

from kvsort._encoding.codes import decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, routine
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.loads_and_stores import store_whole
from kvsort._jit.dialect.scalar import least, most, quotient
from kvsort._jit.dialect.simd import LANES, WIDE, wide_numbers
from kvsort._jit.dialect.span import Span, allocate, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.cached.output_range import OutputRange, output_range, write_decoded
from kvsort._sort.cached.parts import CUT, UNMOVED, Part, buffers_in, scratch_needed
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.stable import sort_parts
from kvsort._sort.cached.words import sort_words
from kvsort._sort.lanes import MAX_LANE_LENGTH
from kvsort._sort.layout import Outputs, Rows, contiguous_row, outputs_at, rows_before
from kvsort._sort.presorted import (
    FALLING,
    KEYS_PER_STRAY,
    RISING,
    UNORDERED,
    Strays,
    count_descents,
    find_gaps,
    keep_rising,
    keep_runs,
    list_strays,
    mark_descents,
    trend,
    whole_trend,
    write_merged,
    write_run,
)

# Partitions cost more with each doubling of a row, and more again outside the second-level cache.
# From here on, a row is first cut into buckets.
MAX_CACHED_LENGTH = 1 << 17
# A shorter row is sorted in about the time that the calls of a merge take.
MIN_LENGTH_TO_MERGE = 512
assert MIN_LENGTH_TO_MERGE > LANES  # A hard limit: `mark_descents` reads whole vectors.


@routine
def sort_between(
    keys: Span, order: KeyOrder, bottom: int, top: int, wanted: OutputRange, scratch: Span
) -> None:
    """As `sort_row`, for keys whose codes are known to be from `bottom` to `top`."""
    size, buffers = keys.size, buffers_in(scratch, keys.size)
    prefixes = subspan(buffers.prefixes, 0, size)
    low, high, base, cut = write_prefixes(keys, order, absent(scratch), bottom, top, prefixes)
    # If no positions are wanted and the prefixes decode to the very keys, nothing need go along.
    are_words = not is_present(wanted.positions) and not cut
    if are_words and has_tied_code(keys, order, base + low, base + high):
        are_words = decodes_exactly(keys, order)
    if are_words:
        sort_words(buffers.prefixes, size, low, high, wanted.first, wanted.end, buffers.indices)
        write_decoded(subspan(buffers.indices, wanted.first, size + WIDE), base, order, wanted.keys)
        return
    for i in range(0, size, WIDE):
        store_whole(buffers.indices, i, wide_numbers() + i)
    whole = Part(0, size, low, high, UNMOVED | (CUT if cut else 0))
    sort_parts(keys, order, buffers, whole, wanted)


@inline
def sort_row(keys: Span, order: KeyOrder, wanted: OutputRange, scratch: Span) -> None:
    """Sort a row that is not empty, in `scratch_needed` of scratch and O(n log n) time at worst."""
    sort_between(keys, order, 0, -1, wanted, scratch)


@kernel
def sort_in_cache(keys: Span, order: KeyOrder, outputs: Outputs) -> None:
    """One row, on one thread."""
    scratch = allocate(scratch_needed(keys.size), 32)
    sort_between(keys, order, 0, -1, output_range(outputs, 0), scratch)
    release(scratch)


@routine
def _merge_strays(keys: Span, order: KeyOrder, outputs: Outputs, scratch: Span) -> bool:
    """Sort a row that has few strays by merging those back in. Otherwise it returns False.

    These are the steps of `sort_presorted`, without the Python between them, which would take
    longer than a short row's merge. That one has threads, and sorts strays that outgrow the cache.
    """
    words, most_strays = (keys.size + 62) >> 6, quotient(keys.size, KEYS_PER_STRAY)
    room, stray_keys = allocate(words + 4 * most_strays + 4, 64), allocate(most_strays, keys)
    marks, used, count = subspan(room, 0, words), 0, most_strays + 1
    mark_descents(0, words, keys, order, marks)
    descents = count_descents(marks)
    if 2 * descents <= most_strays + 2:
        used, count = keep_runs(keys, order, marks, subspan(room, words, 2 * descents + 2))
    if count <= most_strays:
        runs, lists = subspan(room, words, used), subspan(room, words + used, 3 * count)
        positions, gaps = subspan(lists, 0, count), subspan(lists, 2 * count, count)
        strays = Strays(runs, positions, subspan(lists, count, count), gaps)
        if count:
            list_strays(keys, strays, subspan(stray_keys, 0, count))
            ranking = Outputs(strays.ranking, absent(keys), 0)
            sort_between(
                subspan(stray_keys, 0, count), order, 0, -1, output_range(ranking, 0), scratch
            )
            find_gaps(0, count, keys, order, strays)
            keep_rising(strays.gaps)
        write_merged(0, most(outputs.positions.size, outputs.keys.size), keys, strays, outputs)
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
    segments = is_present(rows.offsets)
    scratch = allocate(scratch_needed(least(rows.length, MAX_CACHED_LENGTH)), 32)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if segments and not MAX_LANE_LENGTH < size <= MAX_CACHED_LENGTH:
            continue
        place, count, origin = (first, size, first) if segments else (row * kept, kept, 0)
        results = outputs_at(outputs, place, count, origin)
        given = subspan(keys, first, size)
        shape = whole_trend(given, order)
        if shape != UNORDERED:
            write_run(0, count, given, shape == FALLING, results)
        elif not (
            size >= MIN_LENGTH_TO_MERGE
            and trend(given, order) == RISING
            and _merge_strays(given, order, results, scratch)
        ):
            sort_between(given, order, 0, -1, output_range(results, 0), scratch)
    release(scratch)
