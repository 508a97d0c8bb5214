"""Quicksort's two steps on 32-bit words: choosing a pivot, and partitioning around it."""

from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import load_whole, load_whole_wide
from kvsort._jit.dialect.registers import lanes_above, partition_register
from kvsort._jit.dialect.scalar import bit_count, least, most
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    Vector,
    highest_lane,
    lane,
    lowest_lane,
    maximum,
    minimum,
)
from kvsort._jit.dialect.span import Span
from kvsort._jit.target import REGISTER_LANES

# A pivot is *bad* if one side gets less than one word in this many.
WORDS_PER_SMALLER_SIDE = 8


@routine
def partition_words(
    words: Span, payload: Span, pivot: int, new_words: Span, new_payload: Span
) -> int:
    """Write the words up to `pivot` in their order, and then the others in reverse.

    Returns how many the first are. The `payload`, if present, moves as the words do. All the spans
    have one size, of at least two registers.

    Each step writes a whole register at both ends of the gap between the two sides. The gap is as
    long as what is still to be read, so neither write leaves it.
    """
    # The odd words go first, so that the gap is a whole number of registers from then on.
    odd = words.size & (REGISTER_LANES - 1)
    above = lanes_above(words, 0, pivot) & ((1 << odd) - 1)
    partition_register(words, 0, above, new_words, 0, words.size)
    moved = bit_count(above)
    if not is_present(payload):
        for i in range(odd, words.size, REGISTER_LANES):
            above = lanes_above(words, i, pivot)
            partition_register(words, i, above, new_words, i - moved, words.size - moved)
            moved += bit_count(above)
        return words.size - moved
    partition_register(payload, 0, above, new_payload, 0, words.size)
    for i in range(odd, words.size, REGISTER_LANES):
        above = lanes_above(words, i, pivot)
        partition_register(words, i, above, new_words, i - moved, words.size - moved)
        partition_register(payload, i, above, new_payload, i - moved, words.size - moved)
        moved += bit_count(above)
    return words.size - moved


@inline
def _median_of_three(first: int, second: int, third: int) -> int:
    return most(least(first, second), least(most(first, second), third))


@routine
def word_range(words: Span) -> tuple[int, int]:
    """The lowest and the highest of at least `WIDE` words."""
    lows = highs = load_whole_wide(words, words.size - WIDE)
    for i in range(0, words.size - WIDE, WIDE):
        some = load_whole_wide(words, i)
        lows, highs = minimum(lows, some), maximum(highs, some)
    return lowest_lane(lows), highest_lane(highs)


@routine
def choose_pivot(words: Span, low: int, high: int, bad_pivots: int) -> tuple[int, int, int]:
    """A pivot for at least 32 words from `low` to `high`, and those bounds, perhaps closer.

    The pivot is below `high`, unless the bounds turn out to be equal. `bad_pivots` counts those
    that came in a row just before. Every second one is followed by the middle of the range of
    values, which can be halved only 32 times. That bounds the sort's time by O(n log n).
    """
    quarter = words.size >> 2
    first, last = load_whole(words, quarter - LANES), load_whole(words, 3 * quarter)
    medians: Vector = minimum(maximum(first, last), load_whole(words, 2 * quarter))
    medians = maximum(minimum(first, last), medians)
    one = _median_of_three(lane(medians, 0), lane(medians, 3), lane(medians, 6))
    two = _median_of_three(lane(medians, 1), lane(medians, 4), lane(medians, 7))
    pivot = _median_of_three(one, two, (lane(medians, 2) + lane(medians, 5)) >> 1)
    # A common value may be the only one. At either bound, one partition would set it apart anyway.
    if bad_pivots or (one == two and low < pivot < high):
        low, high = word_range(words)
        pivot = (low + high) >> 1 if bad_pivots and not bad_pivots & 1 else pivot
    return most(least(pivot, high - 1), low), low, high


@inline
def bad_pivots_after(bad_pivots: int, border: int, size: int) -> int:
    return bad_pivots + 1 if least(border, size - border) * WORDS_PER_SMALLER_SIDE < size else 0
