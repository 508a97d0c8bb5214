"""Splitting 32-bit words around a pivot, from one buffer into another."""

from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.registers import lanes_above, split_lanes
from kvsort._jit.dialect.scalar import bit_count, least, most
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    Vector,
    highest_lane,
    lane,
    load_whole,
    load_whole_wide,
    lowest_lane,
    maximum,
    minimum,
)
from kvsort._jit.dialect.span import Span
from kvsort._jit.target import REGISTER_LANES

# A split is lopsided if it takes off less than one word in this many.
WORDS_PER_SMALLER_SIDE = 8


@routine
def split(words: Span, riders: Span, pivot: int, new_words: Span, new_riders: Span) -> int:
    """Write the words up to `pivot` in their order, then the others in reverse. Returns the border.

    `riders`, if any, move as the words do. There must be two registers of words at least.
    """
    # The odd words go first, so that the gap between the sides is always whole registers.
    odd = words.size & (REGISTER_LANES - 1)
    above = lanes_above(words, 0, pivot) & ((1 << odd) - 1)
    split_lanes(words, 0, above, new_words, 0, words.size)
    moved = bit_count(above)
    if not riders.size:
        for i in range(odd, words.size, REGISTER_LANES):
            above = lanes_above(words, i, pivot)
            split_lanes(words, i, above, new_words, i - moved, words.size - moved)
            moved += bit_count(above)
        return words.size - moved
    split_lanes(riders, 0, above, new_riders, 0, words.size)
    for i in range(odd, words.size, REGISTER_LANES):
        above = lanes_above(words, i, pivot)
        split_lanes(words, i, above, new_words, i - moved, words.size - moved)
        split_lanes(riders, i, above, new_riders, i - moved, words.size - moved)
        moved += bit_count(above)
    return words.size - moved


@inline
def _middle(first: int, second: int, third: int) -> int:
    return most(least(first, second), least(most(first, second), third))


@routine
def choose_pivot(words: Span, low: int, high: int, strikes: int) -> tuple[int, int, int]:
    """A pivot for words from `low` to `high`, and those bounds, perhaps closer. Both may be equal.

    `strikes` counts the lopsided splits just before. After two in a row, the range of values is
    halved, which can happen 32 times at most.
    """
    quarter = words.size >> 2
    first, last = load_whole(words, quarter - LANES), load_whole(words, 3 * quarter)
    sample: Vector = minimum(maximum(first, last), load_whole(words, 2 * quarter))
    sample = maximum(minimum(first, last), sample)
    one = _middle(lane(sample, 0), lane(sample, 3), lane(sample, 6))
    two = _middle(lane(sample, 1), lane(sample, 4), lane(sample, 7))
    pivot = _middle(one, two, (lane(sample, 2) + lane(sample, 5)) >> 1)
    if strikes or one == two:
        lows = highs = load_whole_wide(words, words.size - WIDE)
        for i in range(0, words.size - WIDE, WIDE):
            some = load_whole_wide(words, i)
            lows, highs = minimum(lows, some), maximum(highs, some)
        low, high = lowest_lane(lows), highest_lane(highs)
        pivot = (low + high) >> 1 if strikes and not strikes & 1 else pivot
    return most(least(pivot, high - 1), low), low, high


@inline
def strikes_after(strikes: int, border: int, size: int) -> int:
    return strikes + 1 if least(border, size - border) * WORDS_PER_SMALLER_SIDE < size else 0
