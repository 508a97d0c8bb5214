"""The second look at keys whose words tie because their lowest bits were cut off."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import bit_count, trailing_zeros
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    gather,
    lane_bits,
    lane_numbers,
    load_whole,
    select,
    store_whole,
)
from kvsort._jit.span import Span, as_items, on_stack, part

# Two vectors. Counting takes quadratic time, and passes the cost of a network about here.
MAX_FEW = 2 * LANES
# With more, too many words of a row of floats tie. With fewer, more levels of splits move two
# words for a key in place of one.
MAX_PACKED_LENGTH = 1024
_CODES = MAX_PACKED_LENGTH + 2 * MAX_FEW
_MARKS = MAX_PACKED_LENGTH // 64 + 1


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


@routine
def settle_ties(
    keys: Span, order: KeyOrder, words: Span, size: int, mask: int, indices: Span, runs: Span
) -> int:
    """Reorder `indices` within the runs of sorted `words` that tie above `mask`.

    Longer runs that are out of order are left: their starts and ends go to `runs`, and the count of
    those numbers is returned. `words` and `indices` have room past `size`.
    """
    codes, falls = on_stack(_CODES, keys), on_stack(_MARKS, 64)
    # In a long row each key is a trip to memory, so only those that tie are fetched, and no branch
    # waits for them.
    tied_before = 0
    for i in range(0, size, LANES):
        word = load_whole(words, i)
        tied = ((word ^ load_whole(words, i + 1)) <= mask) & (
            as_lanes(lane_numbers(), 32) < size - 1 - i
        )
        bits = lane_bits(tied)
        if bits | tied_before:
            wanted = (
                as_lanes(bits | bits << 1 | tied_before, 32) >> as_lanes(lane_numbers(), 32)
            ) & 1
            found = gather(keys, select(wanted != 0, load_whole(indices, i), indices[0]))
            store_whole(codes, i, code_of(found, order))
        as_items(falls, 8)[i >> 3], tied_before = bits, bits >> (LANES - 1)
    count, end = 0, 0
    for i in range(0, size, LANES):
        bits = as_items(falls, 8)[i >> 3]
        if bits:
            bits &= lane_bits(load_whole(codes, i + 1) < load_whole(codes, i))
        while bits:
            start = i + trailing_zeros(bits)
            bits &= bits - 1
            if start < end:
                continue
            word, end = words[start], start + 2
            while start and words[start - 1] ^ word <= mask:
                start -= 1
            while end < size and words[end] ^ word <= mask:
                end += 1
            if end - start == 2:  # The commonest by far.
                indices[start], indices[start + 1] = indices[start + 1], indices[start]
            elif end - start <= MAX_FEW:
                _sort_few(part(codes, start, MAX_FEW), end - start, part(indices, start, MAX_FEW))
            else:
                runs[count], runs[count + 1] = start, end
                count += 2
    return count
