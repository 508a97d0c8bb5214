"""Selection in a long row. A sample brackets each place, and one pass keeps what the brackets hold.

That *sliver* leaves out common keys at a bracket's ends, which are only counted. So it is a small
part of the row, whatever the duplicates.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_at, key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.scalar import below, least, most, quotient, shift_right, truncate
from kvsort._jit.dialect.simd import as_lanes, lane
from kvsort._jit.dialect.span import Span, bits_of
from kvsort._sort.sampling import margin_for

# Each bound costs three instructions a vector. With more of them, another pass adds little.
MAX_BOUNDS = 32
# A bracket's two ends may each be a range of one code, with a bound on either side of it.
_BOUNDS_OF_BRACKET = 4
assert _BOUNDS_OF_BRACKET < MAX_BOUNDS < 64  # A hard limit: `kept` has a bit for each range.
# The sample may underrate a sliver by about this many of its own keys.
_SPARE_SAMPLES = 48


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
        middle = least(quotient(places[taken], stretch), size - 1)
        # The margin is rounded up, and one more makes up for rounding `middle` down.
        margin = truncate(margin_for(middle / size, size, deviations)) + 2
        first, last = middle - margin, middle + margin
        more = least(last + 1, size) - most(first, end)
        if taken and (covered + more) * stretch > limit:
            break
        low = code_at(sample, first, order) if first > 0 else 0
        high = code_at(sample, last, order) if last < size - 1 else highest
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
