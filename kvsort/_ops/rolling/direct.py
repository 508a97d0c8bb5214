"""Moving ranks in a short window, by comparing each key with all the others in its window."""

from kvsort._encoding.codes import are_nans, code_of
from kvsort._encoding.nulls import Nullable
from kvsort._jit.declare import routine, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.scalar import float_bits, least
from kvsort._jit.dialect.simd import LANES, load_whole, select, store_whole
from kvsort._jit.dialect.span import Span64, on_stack
from kvsort._ops.quantile.definition import NAN
from kvsort._ops.rolling.slides import Statistic, rank_between

# The comparisons grow with the window, and pass the cost of sorting a block about here.
MAX_DIRECT_OVERLAP = 32
DIRECT_RESULTS = 256  # Of one call.
_ROOM = MAX_DIRECT_OVERLAP + DIRECT_RESULTS + LANES


@unrolled
@routine
def rank_directly(
    whole: Nullable,
    first: int,
    stride: int,
    earlier: int,
    before: int,
    statistic: Statistic,
    results: Span64,
) -> None:
    """Rank the keys from `first` on. A window has `before` more, of which `earlier` exist at first.

    Keys that are missing or do not exist get the highest code, so they are below nothing. Lanes
    past the last result read the spare `LANES` of the stack, and are dropped.
    """
    (keys, nulls, order), size = whole, before + results.size
    codes, present = on_stack(_ROOM, keys), on_stack(_ROOM, keys)
    lows, highs, counts = on_stack(LANES, keys), on_stack(LANES, keys), on_stack(LANES, keys)
    for i in range(size + LANES):
        exists, at = before - earlier <= i < size, first + (i - before) * stride
        codes[i] = keys[at] if exists else 0
        present[i] = exists and not (is_present(nulls) and nulls[at])
    for i in range(0, size, LANES):
        bits, flags = load_whole(codes, i), load_whole(present, i)
        flags = select(are_nans(bits, order), 0, flags) if order.nan_limit else flags
        store_whole(present, i, flags)
        store_whole(codes, i, select(flags != 0, code_of(bits, order), -1))
    for j in range(0, results.size, LANES):
        own = load_whole(codes, j + before)
        lower = tied = count = own & 0
        for i in range(j, j + before + 1):
            other, flags = load_whole(codes, i), load_whole(present, i)
            lower, tied = lower + (other < own), tied + select(other == own, flags, 0)
            count += flags
        store_whole(lows, 0, lower + 1)
        store_whole(highs, 0, lower + tied)
        store_whole(counts, 0, select(load_whole(present, j + before) != 0, count, 0))
        for i in range(least(LANES, results.size - j)):
            rank = rank_between(lows[i], highs[i], statistic.rank_method)
            results[j + i] = float_bits(rank if counts[i] >= statistic.min_count else NAN)
