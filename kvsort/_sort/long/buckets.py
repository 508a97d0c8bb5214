"""Finishing the sample sort: each bucket is sorted while it is in cache.

Each kernel takes the buckets that begin in its range of the output.
"""

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.loads_and_stores import load, store_whole
from kvsort._jit.dialect.scalar import least, most, quotient
from kvsort._jit.dialect.simd import LANES, as_lanes, highest_lane, lowest_lane, maximum, minimum
from kvsort._jit.dialect.span import Bytes, Span, allocate, copy, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import CUT, Part, buffers_in, scratch_needed
from kvsort._sort.cached.rows import sort_between
from kvsort._sort.cached.stable import sort_parts
from kvsort._sort.layout import Outputs, outputs_at
from kvsort._sort.long.scatter import Classification
from kvsort._sort.long.splitters import cut_of
from kvsort._sort.take import fetch_items

# A bucket of one code needs no sorting, and is written this many keys at a time.
_TIED_AT_ONCE = 2048


@inline
def _needs_sorting(start: int, stop: int, bounds: Span, starts: Span, bucket: int) -> bool:
    first = starts[bucket]
    several_codes = bounds[bucket] + 1 != bounds[bucket + 1]
    return several_codes & (start <= first) & (first < least(stop, starts[bucket + 1]))


@inline
def _longest_bucket(start: int, stop: int, bounds: Span, starts: Span) -> int:
    longest = 0
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            longest = most(longest, starts[bucket + 1] - starts[bucket])
    return longest


@parallel
@kernel
def sort_pair_buckets(
    start: int,
    stop: int,
    keys: Span,
    order: KeyOrder,
    classified: Classification,
    pairs: Span,
    outputs: Outputs,
) -> None:
    """Sort what `scatter_pairs` wrote into the outputs, whose positions may be `pairs` itself."""
    bounds, _, _, starts = classified
    longest = most(_longest_bucket(start, stop, bounds, starts), _TIED_AT_ONCE)
    scratch = allocate(scratch_needed(longest), 32)
    for bucket in range(starts.size - 1):
        first, end, step = starts[bucket], starts[bucket + 1], longest
        if bounds[bucket] + 1 == bounds[bucket + 1]:
            # Cut at the range's ends, so that threads share a dominant value.
            first, end, step = most(first, start), least(end, stop), _TIED_AT_ONCE
        elif not _needs_sorting(start, stop, bounds, starts, bucket):
            continue
        while first < end:
            run = subspan(pairs, first, least(step, end - first))
            buffers, lows, highs = buffers_in(scratch, run.size), as_lanes(-1, 32), as_lanes(0, 32)
            for i in range(0, run.size, LANES):
                both = load(run, i)
                prefixes = as_lanes(both >> 32, 32)
                store_whole(buffers.prefixes, i, prefixes)
                store_whole(buffers.indices, i, both)
                lows, highs = minimum(lows, prefixes), maximum(highs, prefixes)
            state = CUT if cut_of(bounds, bucket) else 0
            whole = Part(0, run.size, lowest_lane(lows), highest_lane(highs), state)
            results = outputs_at(outputs, first, run.size, outputs.origin)
            sort_parts(keys, order, buffers, whole, output_range(results, 0))
            first += run.size
    release(scratch)


@parallel
@kernel
def sort_key_buckets(
    start: int, stop: int, keys: Span, order: KeyOrder, classified: Classification, moves: Span
) -> None:
    """Sort scattered keys in place. `moves`, if present, gets where in its bucket each was."""
    bounds, _, _, starts = classified
    longest = _longest_bucket(start, stop, bounds, starts)
    scratch, spare = allocate(scratch_needed(longest), 32), allocate(longest, keys)
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            first, size = starts[bucket], starts[bucket + 1] - starts[bucket]
            results = outputs_at(Outputs(moves, keys, 0), first, size, 0)
            copy(results.keys, spare)
            low, high = bounds[bucket] + 1, bounds[bucket + 1]
            sort_between(
                subspan(spare, 0, size), order, low, high, output_range(results, 0), scratch
            )
    release(spare)
    release(scratch)


@parallel
@kernel
def repeat_moves(
    start: int, stop: int, classified: Classification, moves: Span, items: Bytes
) -> None:
    """Rearrange scattered items as `sort_key_buckets` did their keys."""
    bounds, _, _, starts = classified
    size = quotient(items.size, moves.size)
    spare = allocate(_longest_bucket(start, stop, bounds, starts) * size, 8)
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            first, count = starts[bucket], starts[bucket + 1] - starts[bucket]
            run = subspan(items, first * size, count * size)
            copy(run, spare)
            fetch_items(spare, subspan(moves, first, count), size, run)
    release(spare)
