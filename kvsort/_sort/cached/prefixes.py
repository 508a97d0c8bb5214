"""*Prefixes*: the leading 32 bits of codes, counted from the lowest among them."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import gather, load_wide, store
from kvsort._jit.dialect.scalar import bit_length, least, most
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    as_lanes,
    highest_lane,
    lowest_lane,
    maximum,
    minimum,
    wide_numbers,
)
from kvsort._jit.dialect.span import Span, bits_of, prefetch

# Prefixes are made again, within closer bounds, unless they have this many more bits of range than
# an index has. Few keys then tie.
SPARE_BITS = 13
# This is the first read of a row. The hardware's own prefetching starts anew on each page.
_KEYS_AHEAD = 512


@inline
def cut_codes(
    keys: Span, order: KeyOrder, indices: Span, base: int, cut: int, prefixes: Span
) -> tuple[int, int]:
    """`(code - base) >> cut` for the keys at `indices`, or for all. Returns the extremes."""
    last, highs = most(prefixes.size - WIDE, 0), wide_numbers() & 0
    lows = highs - 1
    for i in range(0, prefixes.size, WIDE):
        at = least(i, last)
        if not is_present(indices):
            prefetch(keys, at + _KEYS_AHEAD)
            prefetch(keys, at + _KEYS_AHEAD + WIDE - LANES)
        bits = gather(keys, load_wide(indices, at)) if is_present(indices) else load_wide(keys, at)
        some = as_lanes((code_of(bits, order) - base) >> cut, 32)
        store(prefixes, at, some)
        lows, highs = minimum(lows, some), maximum(highs, some)
    return lowest_lane(lows), highest_lane(highs)


@routine
def write_prefixes(
    keys: Span, order: KeyOrder, indices: Span, base: int, top: int, prefixes: Span
) -> tuple[int, int, int, int]:
    """For the keys at `indices`, or for all, whose codes are from `base` to `top`.

    A prefix is `(code - base) >> cut`. Returns the lowest and the highest, and the `base` and `cut`
    used. For keys of up to 32 bits, those two are 0.
    """
    cut = 0
    while True:
        if bits_of(keys) <= 32:
            base = 0
        else:
            cut = most(bit_length(top - base) - 32, 0)
        low, high = cut_codes(keys, order, indices, base, cut, prefixes)
        if not cut or bit_length(high - low) >= least(bit_length(prefixes.size) + SPARE_BITS, 30):
            return low, high, base, cut
        base, top = base + (low << cut), base + ((high + 1) << cut) - 1
