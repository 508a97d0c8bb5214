"""Short windows, which are not worth sorting a block for. Each step takes the whole window.

A rank compares its key with all the others, for eight neighbouring results at once. A quantile
keeps the window in order, for eight stretches of the block at once, one in each lane.
"""

from typing import NamedTuple

from kvsort._encoding.codes import are_nans, code_of
from kvsort._encoding.nulls import Nullable
from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import load_whole, store_whole
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import below, float_bits, least, quotient
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, select, signed_above
from kvsort._jit.dialect.span import Span64, on_stack
from kvsort._ops.quantile.definition import NAN, blend
from kvsort._ops.rolling.slides import Decoding, Statistic, places_among, rank_between, value_at

# A step's time grows with the window, and passes that of sorting a block about here.
MAX_RANK_OVERLAP, MAX_QUANTILE_OVERLAP = 40, 72
# Hard limits: the second sizes the room for both, and ranks are counted in lanes of a byte or more.
assert min(MAX_QUANTILE_OVERLAP, 254) >= MAX_RANK_OVERLAP
# Of one block. With fewer, each lane spends much of its time filling its first window.
SHORT_RESULTS = 2048
_ROOM = SHORT_RESULTS + LANES * (MAX_QUANTILE_OVERLAP + 2)
_WINDOW_ROOM = LANES * (MAX_QUANTILE_OVERLAP + 2)
# As signed numbers, these are above and below every float's `_ordered` bits.
_MISSING, _LOWEST = 2**63 - 1, -(2**63)


class Stretch(NamedTuple):
    """A block's keys. Its first window begins `padding` places before them, outside the series."""

    whole: Nullable
    first: int
    stride: int
    size: int
    padding: int


@kernel
def is_short(rank_method: int, overlap: int) -> bool:
    return overlap <= (MAX_QUANTILE_OVERLAP if rank_method < 0 else MAX_RANK_OVERLAP)


@inline
def _position_of(stretch: Stretch, place: int) -> int:
    """Where the key is for a place counted from the first window's start, or -1 if it has none."""
    (_, nulls, _), first, stride, count, padding = stretch
    at = first + (place - padding) * stride
    return at if below(place - padding, count) and not (is_present(nulls) and nulls[at]) else -1


@inline
def _slide_rank(stretch: Stretch, overlap: int, statistic: Statistic, results: Span64) -> None:
    """Missing keys get the highest code, so they are below nothing. Spare lanes are dropped."""
    (keys, _, order), size = stretch.whole, overlap + results.size
    codes, present = on_stack(_ROOM, keys), on_stack(_ROOM, keys)
    lows, highs, counts = on_stack(LANES, keys), on_stack(LANES, keys), on_stack(LANES, keys)
    for place in range(size + LANES):
        at = _position_of(stretch, place)
        codes[place], present[place] = keys[at] if at >= 0 else 0, at >= 0
    for i in range(0, size, LANES):
        bits, flags = load_whole(codes, i), load_whole(present, i)
        flags = select(are_nans(bits, order), 0, flags) if order.nan_limit else flags
        store_whole(present, i, flags)
        store_whole(codes, i, select(flags != 0, code_of(bits, order), -1))
    for j in range(0, results.size, LANES):
        own = load_whole(codes, j + overlap)
        lower = tied = count = own & 0
        for i in range(j, j + overlap + 1):
            other, flags = load_whole(codes, i), load_whole(present, i)
            lower, tied = lower + (other < own), tied + select(other == own, flags, 0)
            count += flags
        store_whole(lows, 0, lower + 1)
        store_whole(highs, 0, lower + tied)
        store_whole(counts, 0, select(load_whole(present, j + overlap) != 0, count, 0))
        for i in range(least(LANES, results.size - j)):
            is_ranked = counts[i] >= statistic.min_count
            rank = rank_between(lows[i], highs[i], counts[i], statistic) if is_ranked else NAN
            results[j + i] = float_bits(rank)


@inline
def _ordered(bits: int) -> int:
    """A float64's bits as a signed number that compares as it does, or back again."""
    return bits ^ (bits >> 63) & _MISSING


@inline
def _replace(window: Span64, size: int, old: Vector, new: Vector) -> None:
    """In each lane's sorted window, drop `old` and insert `new`. Missing values follow the rest."""
    lower, current = as_lanes(_LOWEST, 64), load_whole(window, 0)
    for at in range(0, size * LANES, LANES):
        following = load_whole(window, at + LANES)
        kept = select(signed_above(old, current) != 0, current, following)
        smaller = select(signed_above(kept, new) != 0, new, kept)
        store_whole(window, at, select(signed_above(lower, smaller) != 0, lower, smaller))
        lower, current = kept, following


@inline
def _slide_quantile(
    stretch: Stretch, overlap: int, statistic: Statistic, decoding: Decoding, results: Span64
) -> None:
    """Lane `i` has the results from `i * each` on. `values` has a vector for each of its steps."""
    size, keys = quotient(results.size, statistic.lines), stretch.whole.keys
    each = quotient(size + LANES - 1, LANES)
    values, window, counts = on_stack(_ROOM, 64), on_stack(_WINDOW_ROOM, 64), on_stack(LANES, 64)
    for i in range(LANES):
        for step in range(each + overlap):
            at = _position_of(stretch, i * each + step)
            value = value_at(keys, at, decoding) if at >= 0 else NAN
            values[step * LANES + i] = _ordered(float_bits(value)) if value == value else _MISSING
    count, missing = as_lanes(0, 64), as_lanes(_MISSING, 64)
    for at in range(overlap + 2):
        store_whole(window, at * LANES, missing)
    for step in range(each + overlap):
        new = load_whole(values, step * LANES)
        old = load_whole(values, (step - overlap - 1) * LANES) if step > overlap else missing
        _replace(window, least(step, overlap) + 1, old, new)
        count = count + (new != missing) - (old != missing)
        store_whole(counts, 0, count)
        for line in range(statistic.lines if step >= overlap else 0):
            for i in range(LANES):
                j, held, result = i * each + step - overlap, counts[i], NAN
                # A window holds keys of its own series only, so the statistic has its count.
                if held >= statistic.min_count:
                    near, far, share = places_among(statistic, held, line)
                    nearer = as_float(_ordered(window[near * LANES + i]))
                    farther = as_float(_ordered(window[far * LANES + i]))
                    result = blend(nearer, farther, share, statistic.blending)
                if j < size:
                    results[line * size + j] = float_bits(result)


@unrolled
@routine
def slide_short(
    stretch: Stretch, overlap: int, statistic: Statistic, decoding: Decoding, results: Span64
) -> None:
    """For up to `SHORT_RESULTS` windows of `overlap + 1` places, where that `is_short`."""
    if statistic.rank_method < 0:
        _slide_quantile(stretch, overlap, statistic, decoding, results)
    else:
        _slide_rank(stretch, overlap, statistic, results)
