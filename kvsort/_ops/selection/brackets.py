"""A sample brackets each wanted place, and one pass keeps what the brackets hold.

In a long row that *sliver* leaves out common keys at a bracket's ends, which are only counted. So
it is a small part of the row, whatever the duplicates.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_at, key_of
from kvsort._encoding.nulls import as_nullable
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.scalar import (
    below,
    bit_length,
    least,
    most,
    quotient,
    shift_right,
    truncate,
)
from kvsort._jit.dialect.simd import as_lanes, lane
from kvsort._jit.dialect.span import Span, allocate, bits_of, release
from kvsort._sort.sampling import draw_into, margin_for

# Each bound costs a comparison of every key. With more of them, another pass adds little.
MAX_BOUNDS = 32
# A bracket's two ends may each be a range of one code, with a bound on either side of it.
_BOUNDS_OF_BRACKET = 4
assert _BOUNDS_OF_BRACKET < MAX_BOUNDS < 64  # A hard limit: `kept` has a bit for each range.
# The sample may underrate a sliver by about this many of its own keys.
_SPARE_SAMPLES = 48
_FIXED_SEED = 1
# A miss costs a sort, beside which a wide bracket is cheap in a long row. So the margin of a lone
# bracket gains one standard deviation with each this many bits of the length.
_BITS_PER_DEVIATION = 6.0


class Brackets(NamedTuple):
    """Range `i` holds the codes above `bounds[i - 1]`, up to `bounds[i]`. They cover all codes."""

    bounds: Span
    kept: int  # Bit i says whether range i goes to the sliver.
    above: Span  # The count of keys above each bound. The last, which has none, counts the sliver.


class Pending(NamedTuple):
    """What is still to be found."""

    places: Span  # Rising.
    slots: Span  # Where each one's key goes.


class Plan(NamedTuple):
    """Of one pass."""

    places: int  # How many of the first places it serves.
    bounds: int  # How many it uses.
    kept: int  # As in `Brackets`.
    room: int  # Enough for the sliver, unless the sample is unusual.


@inline
def _add_range(bounds: Span, count: int, kept: int, bound: int, is_kept: bool) -> tuple[int, int]:
    if count and not below(bounds[count - 1], bound):
        return count, kept
    bounds[count] = bound
    return count + 1, kept | is_kept << count


@inline
def _samples_around(place: int, stretch: int, size: int, deviations: float) -> tuple[int, int]:
    """The two keys of a sorted sample that bracket a place. They may lie beyond its ends."""
    middle = least(quotient(place, stretch), size - 1)
    # The margin is rounded up, and one more makes up for rounding `middle` down.
    margin = truncate(margin_for(middle / size, size, deviations)) + 2
    return middle - margin, middle + margin


@inline
def _codes_at(sample: Span, order: KeyOrder, first: int, last: int) -> tuple[int, int]:
    highest = shift_right(-1, 64 - bits_of(sample))
    low = code_at(sample, first, order) if first > 0 else 0
    return low, code_at(sample, last, order) if last < sample.size - 1 else highest


@kernel
def bracket_between(
    sample: Span, order: KeyOrder, first: int, last: int, bounds: Span
) -> tuple[int, int]:
    """One bracket, with the codes of both those samples. Returns `Plan`'s `bounds` and `kept`."""
    (low, high), count, kept = _codes_at(sample, order, first, last), 0, 0
    if low:
        count, kept = _add_range(bounds, count, kept, low - 1, False)
    count, kept = _add_range(bounds, count, kept, high, True)
    return _add_range(bounds, count, kept, shift_right(-1, 64 - bits_of(sample)), False)


@kernel
def bracket_around(
    keys: Span, order: KeyOrder, first: int, last: int, bounds: Span
) -> tuple[int, int]:
    """The same for the places from `first` to `last`, from a sample at fixed positions.

    The sliver is a few times as long as the sample.
    """
    stretch = 1 << quotient(bit_length(keys.size) + 1, 3)
    size, deviations = quotient(keys.size, stretch), bit_length(keys.size) / _BITS_PER_DEVIATION
    sample = allocate(size, keys)
    draw_into(as_nullable(keys, order), _FIXED_SEED, sample)
    bottom = _samples_around(first, stretch, size, deviations)[0]
    top = _samples_around(last, stretch, size, deviations)[1]
    count, kept = bracket_between(sample, order, bottom, top, bounds)
    release(sample)
    return count, kept


@kernel
def choose_brackets(
    sample: Span,
    order: KeyOrder,
    stretch: int,
    places: Span,
    deviations: float,
    limit: int,
    bounds: Span,
) -> tuple[int, int, int, int]:
    """For the first place, and as many more as keep the sliver under `limit` keys.

    The sorted sample has one key in `stretch`. It fills `bounds`, and returns a `Plan`'s fields.
    """
    size, highest = sample.size, shift_right(-1, 64 - bits_of(sample))
    taken, count, kept, covered, end = 0, 0, 0, _SPARE_SAMPLES, 0
    # One bound stays free for the last range, which reaches the highest code.
    while taken < places.size and count + _BOUNDS_OF_BRACKET < MAX_BOUNDS:
        first, last = _samples_around(places[taken], stretch, size, deviations)
        more = least(last + 1, size) - most(first, end)
        if taken and (covered + more) * stretch > limit:
            break
        low, high = _codes_at(sample, order, first, last)
        # A bracket that meets the one before lengthens it.
        if count and first < end and kept >> (count - 1):
            count -= 1
            kept ^= 1 << count
        elif low:
            count, kept = _add_range(bounds, count, kept, low - 1, False)
        # An end whose code goes on outside the bracket is common, and so is only counted.
        if code_at(sample, most(first - 1, 0), order) == low and first >= end:
            count, kept = _add_range(bounds, count, kept, low, False)
        is_common = code_at(sample, least(last + 1, size - 1), order) == high
        if high or not is_common:
            count, kept = _add_range(bounds, count, kept, high - is_common, True)
        count, kept = _add_range(bounds, count, kept, high, False)
        taken, covered, end = taken + 1, covered + most(more, 0), most(end, least(last + 1, size))
    count, kept = _add_range(bounds, count, kept, highest, False)
    return taken, count, kept, (covered + (covered >> 3)) * stretch


@kernel
def place_in_sliver(
    brackets: Brackets, order: KeyOrder, size: int, room: int, pending: Pending, found: Span
) -> tuple[int, int]:
    """Write the keys of places in ranges of one code, and make the others places in the sliver.

    Returns how many of those remain, and the sliver's size. If a place was in no bracket, or the
    sliver had too little `room`, nothing is changed and the first is -1.
    """
    bounds, kept, above = brackets
    places, slots = pending
    last, left = bounds.size - 1, 0
    for is_checked in range(2):
        number, start, dropped, low = 0, 0, 0, 0
        for i in range(places.size):
            while number < last and places[i] >= size - above[number]:
                end = size - above[number]
                dropped += 0 if kept >> number & 1 else end - start
                number, start, low = number + 1, end, bounds[number] + 1
            is_known = low == bounds[number]
            if above[last] > room or not (is_known or kept >> number & 1):
                return -1, 0
            if is_checked and is_known:
                found[slots[i]] = lane(key_of(as_lanes(low, found), order), 0)
            elif is_checked:
                places[left], slots[left], left = places[i] - dropped, slots[i], left + 1
    return left, above[last]
