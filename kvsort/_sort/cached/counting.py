"""One counting pass, by the *digit* that a prefix begins with."""

from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.histograms import counting_scatter, histogram
from kvsort._jit.dialect.loads_and_stores import load_whole, load_whole_wide, store, store_whole
from kvsort._jit.dialect.scalar import bit_length, least, most
from kvsort._jit.dialect.simd import LANES, WIDE, as_lanes, highest_lane, lane, maximum, running_sum
from kvsort._jit.dialect.span import Span, clear, subspan
from kvsort._jit.dialect.tuning import counts_quickly
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH

# With more, the counters and the places written outgrow the first-level cache.
DIGIT_BITS = 11
DIGITS = 1 << DIGIT_BITS
# Counting takes two scalar passes, so partitions are quicker for fewer values than this.
MIN_VALUES_TO_COUNT = 9
# Fewer keys than this, or than there are values, take less time as words, in a few networks.
MIN_LENGTH_TO_COUNT = 3 * MAX_NETWORK_LENGTH
assert MIN_LENGTH_TO_COUNT >= WIDE  # A hard limit: `place_digits` reads whole vectors.
# In a longer part, the index would take too much of a word.
MAX_LENGTH_FOR_DIGITS = 1 << 15
# A pass by digits stands for several levels of partitions, which wider registers make cheaper.
MIN_LENGTH_FOR_DIGITS = 256 * REGISTER_LANES
# A part looks evenly spread if each side of its pivot has at least this share of its values.
VALUES_PER_SMALLER_SIDE = 5


@inline
def is_one_digit(size: int, values: int) -> bool:
    """Whether a pass on whole prefixes is the best way to sort them."""
    is_long = size >= most(MIN_LENGTH_TO_COUNT, values)
    return is_long & (values >= MIN_VALUES_TO_COUNT) & (values <= DIGITS)


@inline
def digits_pay() -> bool:
    """With 16 lanes, only a CPU that counts quickly beats partitions at any length."""
    return (REGISTER_LANES < 16) | counts_quickly()


@inline
def suits_digits(size: int, low: int, pivot: int, high: int) -> bool:
    is_even = least(pivot - low, high - pivot) * VALUES_PER_SMALLER_SIDE > high - low
    return (
        is_even & (size >= MIN_LENGTH_FOR_DIGITS) & (size <= MAX_LENGTH_FOR_DIGITS) & digits_pay()
    )


@inline
def digit_bits(size: int) -> int:
    """For a pass that leaves 8 to 16 keys with each digit."""
    return least(bit_length(size) - 4, DIGIT_BITS)


@routine
def place_digits(prefixes: Span, low: int, shift: int, digits: Span, places: Span) -> int:
    """Write each prefix's digit, and where each digit starts. Returns the largest count.

    `places` is a power of two long.
    """
    mask, last = places.size - 1, prefixes.size - WIDE
    for i in range(0, prefixes.size, WIDE):
        # The mask matters only if another thread has changed the keys.
        some = ((load_whole_wide(prefixes, least(i, last)) - low) >> shift) & mask
        store_whole(digits, least(i, last), some)
    clear(places)
    histogram(subspan(digits, 0, prefixes.size), places)
    before, largest = as_lanes(0, places), as_lanes(0, places)
    for digit in range(0, places.size, LANES):
        counts = load_whole(places, digit)
        through = running_sum(counts)
        store_whole(places, digit, before + through - counts)
        before, largest = before + lane(through, LANES - 1), maximum(largest, counts)
    return highest_lane(largest)


@routine
def scatter_by_digits(items: Span, digits: Span, places: Span, target: Span) -> None:
    """Each digit's place moves on to its end."""
    counting_scatter(items, 4, subspan(digits, 0, items.size), places, target, 0)


@routine
def write_values(ends: Span, low: int, prefixes: Span) -> None:
    """Write sorted prefixes that were one digit each, from where each digit but the last ends."""
    start = 0
    for digit in range(ends.size + 1):
        end = ends[digit] if digit < ends.size else prefixes.size
        for i in range(start, end, LANES):
            store(prefixes, i, low + digit)
        start = end
