"""Contiguous rows that fit in cache, one at a time."""

from kvsort._encoding.codes import code_of, restore_ties
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, parallel, routine
from kvsort._jit.scalar import bit_length, least
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    highest_lane,
    lane_numbers,
    load,
    load_whole,
    lowest_lane,
    maximum,
    minimum,
    store_whole,
)
from kvsort._jit.span import Span, allocate, part, release
from kvsort._sort.cached.cut_bits import settle_cut_bits
from kvsort._sort.cached.radix import DIGIT_BITS
from kvsort._sort.cached.strays import sort_adaptively
from kvsort._sort.cached.words import write_keys, write_positions
from kvsort._sort.layout import Outputs, Rows, contiguous_row, part_of_outputs, rows_before
from kvsort._sort.short.lanes import MAX_LANE_LENGTH

# A row takes 16 bytes of scratch a key. A partition into buckets costs about what the radix passes
# lose by leaving the second-level cache, and from here on lets a second thread help.
MAX_CACHED_LENGTH = 1 << 17
# Where codes do not fit whole, words keep three digits of them. More would rarely be looked at, and
# near ties would have to be settled twice: within the words, and then by the cut bits.
PREFIX_BITS = 3 * DIGIT_BITS


@routine
def sort_row(keys: Span, order: KeyOrder, outputs: Outputs) -> None:
    """Sort one row that is not empty, in linear time, with 16 bytes of scratch a key."""
    positions, sorted_keys, origin = outputs
    scratch = allocate(2 * keys.size + LANES, 64)
    words, spare = part(scratch, 0, keys.size), part(scratch, keys.size, keys.size)
    lows, highs = as_lanes(-1, keys), as_lanes(0, keys)
    for i in range(0, keys.size, LANES):
        code = code_of(load(keys, i), order)
        store_whole(scratch, i, code)
        lows, highs = minimum(lows, code), maximum(highs, code)
    low = lowest_lane(lows)
    position_bits = bit_length(keys.size - 1) if positions.size else 0
    extent = bit_length(highest_lane(highs) - low)
    cut = extent - least(PREFIX_BITS, 63 - position_bits) if extent + position_bits > 64 else 0
    low &= -1 << cut  # Or borrowing would spread small differences over all the cut bits.
    for i in range(0, keys.size, LANES):
        position = (lane_numbers() + i) & ((1 << position_bits) - 1)
        store_whole(scratch, i, ((load_whole(scratch, i) - low) >> cut) << position_bits | position)

    sort_adaptively(words, spare, position_bits)
    if cut:
        settle_cut_bits(words, spare, position_bits, low, cut, keys, order)
    if sorted_keys.size:
        write_keys(words, position_bits, low, cut, keys, order, sorted_keys)
        if not cut:
            restore_ties(keys, order, sorted_keys)
    if positions.size:
        write_positions(words, position_bits, origin, positions)
    release(scratch)


@parallel
@kernel
def sort_cached_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, outputs: Outputs
) -> None:
    """Sort contiguous rows of up to `MAX_CACHED_LENGTH` keys, but no segment that suits lanes."""
    segments = rows.offsets.size > 0
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if not segments or MAX_LANE_LENGTH < size <= MAX_CACHED_LENGTH:
            results = part_of_outputs(outputs, first, size, first if segments else outputs.origin)
            sort_row(part(keys, first, size), order, results)
