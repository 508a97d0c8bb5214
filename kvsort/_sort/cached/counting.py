"""One counting pass, by the *digit* that a prefix begins with."""

from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import bit_length, least, most
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    highest_lane,
    lane,
    load_whole,
    maximum,
    running_sum,
    store_whole,
)
from kvsort._jit.span import Span, clear
from kvsort._sort.cached.parts import REVERSED, Part

# With more, the counters and the places written outgrow the first-level cache.
DIGIT_BITS = 11
DIGITS = 1 << DIGIT_BITS
# Counting takes two scalar passes. Splits are quicker for fewer values.
MIN_VALUES_TO_COUNT = 9
# Fewer keys than this, or than there are values, take less time as words.
MIN_LENGTH_TO_COUNT = 384


@inline
def is_one_digit(size: int, values: int) -> bool:
    """Whether a pass on whole prefixes is the best way to sort them."""
    is_long = size >= most(MIN_LENGTH_TO_COUNT, values)
    return is_long & (values >= MIN_VALUES_TO_COUNT) & (values <= DIGITS)


@inline
def digit_bits(size: int) -> int:
    """For a pass that leaves 8 to 16 keys with each digit."""
    return least(bit_length(size) - 4, DIGIT_BITS)


@routine
def place_digits(prefixes: Span, low: int, shift: int, places: Span) -> int:
    """Find where each digit starts, and return the largest count. `places` is a power of two long."""
    clear(places)
    mask = places.size - 1  # It matters only if another thread has changed the keys.
    for i in range(prefixes.size):
        places[((prefixes[i] - low) >> shift) & mask] += 1
    before, largest = as_lanes(0, places), as_lanes(0, places)
    for digit in range(0, places.size, LANES):
        counts = load_whole(places, digit)
        through = running_sum(counts)
        store_whole(places, digit, before + through - counts)
        before, largest = before + lane(through, LANES - 1), maximum(largest, counts)
    return highest_lane(largest)


@inline
def scatter_indices(
    prefixes: Span, indices: Span, current: Part, places: Span, new_prefixes: Span, new: Span
) -> None:
    """Sort a part whose prefixes are one digit each. `new_prefixes` may be empty."""
    i, step = (prefixes.size - 1, -1) if current.state & REVERSED else (0, 1)
    for _ in range(prefixes.size):
        prefix = prefixes[i]
        digit = (prefix - current.low) & (places.size - 1)
        place = places[digit]
        places[digit], new[place], i = place + 1, indices[i], i + step
        if new_prefixes.size:
            new_prefixes[place] = prefix
