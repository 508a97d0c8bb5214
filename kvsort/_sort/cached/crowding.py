"""Spreading out keys that crowd together, and would tie in the few bits that a word has for them.

Floats of both signs crowd at the two ends of their range, because tiny numbers fill its middle.
Such a gap is closed. Keys with a few outliers crowd round a centre, and are measured from there on
a scale that widens with the distance. Neither changes the order.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.loads_and_stores import load_whole, load_whole_wide, store_whole
from kvsort._jit.dialect.scalar import bit_count, bit_length, least, most
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    Vector,
    as_lanes,
    highest_bit,
    highest_lane,
    lane_bits,
    lowest_lane,
    maximum,
    minimum,
    select,
    wide_numbers,
)
from kvsort._jit.dialect.span import Span, bits_of

# Finding gaps takes a pass, and shorter rows have too few ties to pay for it. A float64 spends
# three more bits on its exponent, so eight times as many of those tie.
MAX_SHORT_FLOAT32_ROW, MAX_SHORT_FLOAT64_ROW = 256, 32
# From zero to 1.0 is a quarter of all prefixes. This is half of that.
_MIN_EXTENT_TO_ZERO = 1 << 29
# A little of each gap stays, or a run of zeros would tie with its neighbours and be sorted again.
_KEPT_SHIFT = 10
# Outliers are looked for if a sample's middle half spans this many fewer bits than the sheet.
_BITS_LOST_TO_OUTLIERS = 10
# They are the keys beyond a range that has this many more bits than that half.
_MARGIN_BITS = 12
# They may be a second crowd, which then ties and is sorted again. That pays only if they are few.
_KEYS_PER_OUTLIER = 4
# A widened distance has a sign, and six bits of exponent that imply its leading digit.
BITS_BESIDE_DIGITS = 6


class Gaps(NamedTuple):
    """Two stretches of values that no prefix has. Each is a value within it, and its width."""

    lower: int
    lower_width: int
    upper: int
    upper_width: int


@inline
def may_have_gaps(keys: Span, order: KeyOrder, length: int, extent: int) -> bool:
    """Whether these are floats that reach zero, in rows long enough for many of them to tie."""
    is_long = length > (MAX_SHORT_FLOAT32_ROW if bits_of(keys) <= 32 else MAX_SHORT_FLOAT64_ROW)
    return is_long & (order.flip != 0) & (extent >= _MIN_EXTENT_TO_ZERO)


@routine
def gaps_among(prefixes: Span, low: int, high: int) -> Gaps:
    """Those at a quarter and at three quarters of the range: for floats, on each side of zero.

    There are at least `WIDE` prefixes, and `low` and `high` are among them.
    """
    lower, upper = low + ((high - low) >> 2), high - ((high - low) >> 2)
    # On the wrong side of a value a difference wraps round, to more than any on the right side.
    last, none = prefixes.size - WIDE, wide_numbers() | -1
    under_lower, over_lower, under_upper, over_upper = none, none, none, none
    for i in range(0, prefixes.size, WIDE):
        some = load_whole_wide(prefixes, least(i, last))
        under_lower = minimum(under_lower, lower - some)
        over_lower = minimum(over_lower, some - (lower + 1))
        under_upper = minimum(under_upper, upper - some)
        over_upper = minimum(over_upper, some - (upper + 1))
    first = lowest_lane(under_lower) + lowest_lane(over_lower)
    are_one = lower + lowest_lane(over_lower) >= upper
    second = 0 if are_one else lowest_lane(under_upper) + lowest_lane(over_upper)
    kept = (high - low - first - second) >> _KEPT_SHIFT
    return Gaps(lower, most(first - kept, 0), upper, most(second - kept, 0))


@inline
def without_gaps(prefixes: Vector, gaps: Gaps) -> Vector:
    """The prefixes stay in order and distinct, and the lowest stays as it is."""
    closer = select(prefixes > gaps.lower, prefixes - gaps.lower_width, prefixes)
    return select(prefixes > gaps.upper, closer - gaps.upper_width, closer)


@inline
def has_outliers(prefixes: Span, low: int, high: int) -> bool:
    """For at least two vectors of prefixes."""
    last = prefixes.size - LANES
    first, second = load_whole(prefixes, 0), load_whole(prefixes, last)
    one, other = lowest_lane(maximum(first, second)), highest_lane(minimum(first, second))
    spread, bits = bit_length(most(one - other, other - one)), bit_length(high - low)
    if spread + _BITS_LOST_TO_OUTLIERS > bits:
        return False
    width, outliers = 1 << least(spread + _MARGIN_BITS, bits - 2), 0
    for i in range(0, last, LANES):
        outliers += bit_count(lane_bits(load_whole(prefixes, i) - (one - (width >> 1)) > width))
    return outliers * _KEYS_PER_OUTLIER <= last


@inline
def widened(codes: Vector, centre: int, digits: int) -> Vector:
    """Each code's signed distance from `centre`, as a 32-bit float with that many binary `digits`.

    It has `BITS_BESIDE_DIGITS` more bits, in two's complement. From `-2**digits` to just under
    `2**digits`, it is the distance itself.
    """
    before = codes < centre
    distance = select(before, (centre - 1) - codes, codes - centre)
    dropped = highest_bit(distance >> (digits - 1) | 1)
    magnitude = as_lanes((dropped << (digits - 1)) + (distance >> dropped), 32)
    return select(before, magnitude ^ -1, magnitude)


@inline
def widen(keys: Span, order: KeyOrder, bits: int, prefixes: Span) -> None:
    """Write prefixes of that many `bits`, with a usual key in the middle, for `WIDE` or more."""
    last = keys.size - WIDE
    if bits_of(keys) < 32:  # Kernels are compiled for such keys too, but those always fit a word.
        return
    first, second = load_whole(keys, 0), load_whole(keys, keys.size - LANES)
    centre = lowest_lane(maximum(code_of(first, order), code_of(second, order)))
    for i in range(0, keys.size, WIDE):
        codes = code_of(load_whole_wide(keys, least(i, last)), order)
        found = widened(codes, centre, bits - BITS_BESIDE_DIGITS)
        store_whole(prefixes, least(i, last), found + (1 << (bits - 1)))
