"""*Prefixes*: the leading 32 bits of codes, counted from the lowest among them."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import bit_length, least, most, shift_right
from kvsort._jit.simd import (
    LANES,
    Vector,
    as_lanes,
    gather,
    highest_lane,
    load,
    lowest_lane,
    maximum,
    minimum,
    store,
)
from kvsort._jit.span import Span, bits_of

# The upper halves of 64-bit codes serve as they are, which saves a pass, if they have this many
# more bits of range than an index has. Few keys then tie.
SPARE_BITS = 13


@inline
def _codes_at(keys: Span, order: KeyOrder, indices: Span, at: int) -> Vector:
    return code_of(gather(keys, load(indices, at)) if indices.size else load(keys, at), order)


@routine
def write_prefixes(
    keys: Span, order: KeyOrder, indices: Span, prefixes: Span
) -> tuple[int, int, int, int]:
    """For the keys at `indices`, or for all. A prefix is `(code - base) >> cut`.

    Returns the lowest and the highest prefix, `base` and `cut`. Those are 0 for narrower keys.
    """
    cut, last = most(bits_of(keys) - 32, 0), most(prefixes.size - LANES, 0)
    lows, highs = as_lanes(-1, keys), as_lanes(0, keys)
    for i in range(0, prefixes.size, LANES):
        codes = _codes_at(keys, order, indices, least(i, last))
        store(prefixes, least(i, last), codes >> cut)
        lows, highs = minimum(lows, codes), maximum(highs, codes)
    low, high = lowest_lane(lows), highest_lane(highs)
    extent = bit_length(high - low)
    if not cut or extent - cut >= least(bit_length(prefixes.size) + SPARE_BITS, 30):
        return shift_right(low, cut), shift_right(high, cut), 0, cut
    cut = most(extent - 32, 0)
    for i in range(0, prefixes.size, LANES):
        codes = _codes_at(keys, order, indices, least(i, last))
        store(prefixes, least(i, last), (codes - low) >> cut)
    return 0, shift_right(high - low, cut), low, cut
