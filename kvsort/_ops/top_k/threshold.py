"""Top-k by a threshold that one pass finds, so that only about `k` keys need sorting.

Spread a row's keys over `2 * k` groups. The `k`-th lowest of the groups' lowest codes is no lower
than the row's own `k`-th, and for most rows it is close. Unlike a running threshold, it is as good
on rising keys as on random ones.
"""

from kvsort._encoding.codes import code_of
from kvsort._encoding.nulls import Nullable, key_at, last_key, nullable_at, with_fill
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import inline, kernel, unrolled
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.loads_and_stores import (
    load,
    load_whole,
    load_whole_wide,
    load_wide,
    store_whole,
)
from kvsort._jit.dialect.scalar import below, least, quotient, remainder, trailing_zeros
from kvsort._jit.dialect.simd import LANES, WIDE, as_lanes, lane_bits, lowest_lane, minimum, select
from kvsort._jit.dialect.span import Span, allocate, bits_of, prefetch, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import sort_row
from kvsort._sort.layout import Outputs
from kvsort._sort.take import READ_AHEAD_KEYS, prefetch_items

# The first pass leaves a vector of minima for each block, and the second reads only the blocks that
# those let through. Larger blocks leave fewer minima, but cost more to read for one candidate.
BLOCK = 8 * LANES
assert BLOCK <= 64 and BLOCK % LANES == 0  # A hard limit: its vectors share a 64-bit mask.
# More groups give a closer threshold, but have to be sorted. Two let through about 1.4 * k keys.
GROUPS_PER_WANTED = 2
# For `select_best`. A longer stretch takes fewer reductions across lanes, but longer to read again.
_STRETCH = 32 * WIDE


@inline
def _find_minima(piece: Nullable, has_nulls: bool, minima: Span, groups: Span) -> None:
    row, nulls, order = piece
    for group in range(0, groups.size, LANES):
        store_whole(groups, group, -1)
    group = 0
    for block in range(quotient(row.size, BLOCK)):
        lows = as_lanes(-1, row)
        for i in range(0, BLOCK, LANES):
            prefetch(row, block * BLOCK + i + READ_AHEAD_KEYS)
            codes = code_of(load_whole(row, block * BLOCK + i), order)
            if has_nulls:
                codes = select(load_whole(nulls, block * BLOCK + i) != 0, -1, codes)
            lows = minimum(lows, codes)
        store_whole(minima, block * LANES, lows)
        store_whole(groups, group, minimum(load_whole(groups, group), lows))
        group = group + LANES if group + LANES < groups.size else 0


@inline
def _find_candidates(piece: Nullable, minima: Span, threshold: int, k: int, found: Span) -> int:
    """Note where the codes up to `threshold` are. Once there are `k`, later ties cannot win."""
    (row, nulls, order), count, ties_count = piece, 0, 1
    for start in range(0, row.size, BLOCK):
        at = quotient(start, BLOCK) * LANES
        if start + BLOCK <= row.size and not lane_bits(load_whole(minima, at) <= threshold):
            continue
        block, passed = subspan(row, start, least(BLOCK, row.size - start)), 0
        for i in range(0, block.size, LANES):
            codes = with_fill(code_of(load(block, i), order), nulls, start + i, -1)
            passed |= lane_bits(codes <= threshold) << i
        while passed and trailing_zeros(passed) < block.size:
            found[count] = start + trailing_zeros(passed)
            count += 1
            passed &= passed - 1
        if ties_count and count >= k:
            if not threshold:
                break
            threshold, ties_count = threshold - 1, 0
    return count


@parallel
@kernel
def select_in_pieces(
    start: int, stop: int, whole: Nullable, length: int, pieces: int, k: int, outputs: Outputs
) -> None:
    """Write the first `k` of each piece. A row's last piece takes what the division leaves over."""
    (keys, nulls, order), (positions, values, _) = whole, outputs
    size, fill = quotient(length, pieces), last_key(keys, order)
    longest, group_count = size + pieces, (GROUPS_PER_WANTED * k + LANES - 1) & -LANES
    codes, indices = allocate(2 * longest + group_count + 1, keys), allocate(longest + k, 64)
    minima, chosen = subspan(codes, 0, longest), subspan(codes, longest, longest)
    groups, threshold = subspan(codes, 2 * longest, group_count), subspan(codes, codes.size - 1, 1)
    found, ranking = subspan(indices, 0, longest), subspan(indices, longest, k)
    scratch = allocate(scratch_needed(longest), 32)
    for number in range(start, stop):
        piece = remainder(number, pieces)
        origin = piece * size
        first = quotient(number, pieces) * length + origin
        row = nullable_at(whole, first, size if piece + 1 < pieces else length - origin)
        if is_present(nulls):
            _find_minima(row, True, minima, groups)
        else:
            _find_minima(row, False, minima, groups)
        kth = Outputs(absent(ranking), threshold, 0)
        sort_row(groups, UNSIGNED, output_range(kth, k - 1), scratch)
        count = _find_candidates(row, minima, threshold[0], k, found)
        while count < k:  # Only if another thread is changing the keys.
            found[count], count = 0, count + 1
        for i in range(count):
            chosen[i] = key_at(row, found[i], fill)
        best = Outputs(ranking, subspan(values, number * k, k), 0)
        sort_row(subspan(chosen, 0, count), order, output_range(best, 0), scratch)
        for i in range(k):
            positions[number * k + i] = origin + found[ranking[i]]
    release(scratch)
    release(indices)
    release(codes)


@parallel
@kernel
def keep_first(
    first_row: int,
    end_row: int,
    keys: Span,
    ranking: Span,
    length: int,
    origins: Span,
    outputs: Outputs,
) -> None:
    """Write the start of each row of `ranking`. Keys that were selected before have `origins`."""
    positions, values, _ = outputs
    k = quotient(values.size, quotient(keys.size, length))
    for row in range(first_row, end_row):
        for i in range(k):
            index = ranking[row * length + i]
            values[row * k + i] = keys[row * length + index]
            positions[row * k + i] = origins[row * length + index] if is_present(origins) else index


@parallel
@unrolled
@kernel
def select_best(
    start: int, stop: int, keys: Span, order: KeyOrder, length: int, outputs: Outputs
) -> None:
    """The first key of each row's sort. One pass finds its stretch, and a second reads that."""
    positions, values, _ = outputs
    for number in range(start, stop):
        row, lowest, best = subspan(keys, number * length, length), -1, 0
        for first in range(0, length, _STRETCH):
            lows = code_of(load_wide(row, first), order)
            if first + _STRETCH > length:
                for i in range(first + WIDE, length, WIDE):
                    lows = minimum(lows, code_of(load_wide(row, i), order))
            else:
                for i in range(first + WIDE, first + _STRETCH, WIDE):
                    prefetch_items(row, i + READ_AHEAD_KEYS, WIDE, bits_of(row) >> 3)
                    lows = minimum(lows, code_of(load_whole_wide(row, i), order))
            if below(lowest_lane(lows), lowest):
                lowest, best = lowest_lane(lows), first
                if not lowest:  # Nothing can beat it.
                    break
        for i in range(best, length, LANES):
            found = lane_bits(code_of(load(row, i), order) == lowest)
            if found:
                best = least(i + trailing_zeros(found), length - 1)
                break
        positions[number], values[number] = best, row[best]
