"""A few far keys, such as NaNs or a heavy tail, would take the bits that tell the others apart.

So they are clamped to the ends of a narrower range, where they tie and get a second look.
"""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline
from kvsort._jit.dialect.scalar import bit_count, bit_length, least, most
from kvsort._jit.dialect.simd import (
    LANES,
    highest_lane,
    lane_bits,
    load_whole,
    lowest_lane,
    maximum,
    minimum,
    store_whole,
)
from kvsort._jit.dialect.span import Span

# Outliers are looked for if a sample's middle half spans this many fewer bits than the sheet.
_BITS_LOST_TO_OUTLIERS = 10
# They are the keys beyond a range that has this many more bits than that half.
_MARGIN_BITS = 8
# They tie, and are sorted again, which pays only if they are few.
_KEYS_PER_OUTLIER = 4


@inline
def usual_range(prefixes: Span, low: int, high: int, least_bits: int) -> tuple[int, int]:
    """Where all the prefixes but a few outliers are."""
    last = prefixes.size - LANES
    first, second = load_whole(prefixes, 0), load_whole(prefixes, last)
    one, other = lowest_lane(maximum(first, second)), highest_lane(minimum(first, second))
    spread = bit_length(most(one - other, other - one))
    if spread + _BITS_LOST_TO_OUTLIERS > bit_length(high - low):
        return low, high
    width = 1 << most(spread + _MARGIN_BITS, least_bits)
    start = most(least(one - (width >> 1), high + 1 - width), low)
    outliers = 0
    for i in range(0, last, LANES):
        outliers += bit_count(lane_bits(load_whole(prefixes, i) - start > width - 1))
    if outliers * _KEYS_PER_OUTLIER > last:
        return low, high
    return start, least(start + width - 1, high)


@inline
def clamp(keys: Span, order: KeyOrder, base: int, top: int, prefixes: Span) -> int:
    """As `write_prefixes`, with other codes taken as `base` or `top`. Returns the cut."""
    cut = most(bit_length(top - base) - 32, 0)
    for i in range(0, keys.size, LANES):
        at = least(i, keys.size - LANES)
        codes = minimum(maximum(code_of(load_whole(keys, at), order), base), top)
        store_whole(prefixes, at, (codes - base) >> cut)
    return cut
