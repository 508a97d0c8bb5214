"""The second look at keys whose words tie because they lost some of their bits."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.loads_and_stores import gather, load_whole, load_whole_wide, store_whole
from kvsort._jit.dialect.scalar import bit_count, bit_length, least, most, trailing_zeros
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    as_lanes,
    highest_lane,
    lane_bits,
    lane_numbers,
    lowest_lane,
    maximum,
    minimum,
    select,
)
from kvsort._jit.dialect.span import Span, as_items, copy, on_stack, subspan
from kvsort._sort.cached.words import SLACK, sort_all_words

# Two vectors. Counting takes quadratic time, and passes the cost of a network about here.
MAX_FEW = 2 * LANES
# With more, too many words of a row of floats tie. With fewer, more partitions must move both a
# prefix and an index, rather than one word.
MAX_PACKED_LENGTH = 1024
TILE = MAX_PACKED_LENGTH + SLACK
TWO_TILES = 2 * TILE
# Runs that wait do not overlap, and have three numbers each.
_STACK = 3 * (MAX_PACKED_LENGTH // MAX_FEW)


@inline
def ties_at(words: Span, index: int, end: int, mask: int) -> int:
    """Bit i says whether word `index + i` and the next, both before `end`, tie above `mask`."""
    tied = lane_bits((load_whole_wide(words, index) ^ load_whole_wide(words, index + 1)) <= mask)
    return tied & ((1 << least(end - 1 - index, WIDE)) - 1)


@inline
def _sort_few(codes: Span, size: int, indices: Span) -> None:
    """Count the codes that come before each one. No branch depends on their values."""
    first, second, given = load_whole(codes, 0), load_whole(codes, LANES), on_stack(MAX_FEW, 32)
    store_whole(given, 0, load_whole(indices, 0))
    store_whole(given, LANES, load_whole(indices, LANES))
    for i in range(size):
        less = lane_bits(first < codes[i]) | lane_bits(second < codes[i]) << LANES
        equal = lane_bits(first == codes[i]) | lane_bits(second == codes[i]) << LANES
        indices[bit_count((less | equal & ((1 << i) - 1)) & ((1 << size) - 1))] = given[i]


@inline
def _sort_many(codes: Span, words: Span, indices: Span, room: Span) -> int:
    """Sort a run by new words, within its own range. Returns their mask, if they too lost bits."""
    size, last = codes.size, codes.size - LANES
    in_order, given = on_stack(TILE, 32), as_items(room, codes)
    lows = highs = load_whole(codes, last)
    for i in range(0, last, LANES):
        lows, highs = minimum(lows, load_whole(codes, i)), maximum(highs, load_whole(codes, i))
    low, bits = lowest_lane(lows), bit_length(size - 1)
    cut, mask = most(bit_length(highest_lane(highs) - low) + bits - 32, 0), (1 << bits) - 1
    for i in range(0, size, LANES):
        at = least(i, last)
        prefix = as_lanes((load_whole(codes, at) - low) >> cut, 32)
        store_whole(room, at, prefix << bits | as_lanes(lane_numbers(), 32) + at)
    sort_all_words(room, size, in_order)
    copy(indices, room)
    for i in range(size):
        words[i], indices[i] = in_order[i], room[in_order[i] & mask]
    if cut:
        copy(codes, given)
        for i in range(size):
            codes[i] = given[in_order[i] & mask]
    return mask if cut else 0


@inline
def _fetch_tied_codes(
    keys: Span, order: KeyOrder, words: Span, size: int, mask: int, indices: Span, codes: Span
) -> None:
    """In a long row each key is a trip to memory, so only those whose words tie are fetched."""
    tied_before = 0
    for i in range(0, size, LANES):
        tied = ties_at(words, i, least(i + LANES + 1, size), mask)
        if tied | tied_before:
            is_tied = as_lanes(tied | tied << 1 | tied_before, 32) >> as_lanes(lane_numbers(), 32)
            # The other lanes, and those past `size`, read the first key again.
            found = gather(keys, select((is_tied & 1) != 0, load_whole(indices, i), indices[0]))
            store_whole(codes, i, code_of(found, order))
        tied_before = tied >> (LANES - 1)


@routine
def settle_ties(
    keys: Span, order: KeyOrder, words: Span, size: int, mask: int, indices: Span, room: Span
) -> None:
    """Reorder `indices` within the runs of sorted `words` that tie above `mask`.

    Both have `SLACK` past `size`. The words are overwritten, and so are the `TWO_TILES` of `room`.
    A run is in input order already, so it needs work only if its codes descend somewhere. If its
    new words tie again, it waits on the stack as a start, a stop and their mask.
    """
    codes, waiting, depth = on_stack(TILE, keys), on_stack(_STACK, 32), 3
    _fetch_tied_codes(keys, order, words, size, mask, indices, codes)
    waiting[0], waiting[1], waiting[2] = 0, size, mask
    while depth:
        depth -= 3
        end, stop, mask = waiting[depth], waiting[depth + 1], waiting[depth + 2]
        for i in range(end, stop - 1, WIDE):
            descents = lane_bits(load_whole_wide(codes, i + 1) < load_whole_wide(codes, i))
            descents &= ties_at(words, i, stop, mask)
            while descents:
                start, done = i + trailing_zeros(descents), end
                descents &= descents - 1
                if start < done:  # It is in the run that has just been sorted.
                    continue
                # Widen the pair to its whole run.
                word, end = words[start], start + 2
                while start > done and words[start - 1] ^ word <= mask:
                    start -= 1
                while end < stop and words[end] ^ word <= mask:
                    end += 1
                count = end - start
                if count == 2:  # The commonest by far.
                    indices[start], indices[start + 1] = indices[start + 1], indices[start]
                elif count <= MAX_FEW:
                    few = subspan(codes, start, MAX_FEW)
                    _sort_few(few, count, subspan(indices, start, MAX_FEW))
                else:
                    run, moved = subspan(codes, start, count), subspan(indices, start, count)
                    waiting[depth + 2] = _sort_many(run, subspan(words, start, count), moved, room)
                    waiting[depth], waiting[depth + 1] = start, end
                    depth += 3 if waiting[depth + 2] else 0
