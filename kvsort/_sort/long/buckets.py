"""Finishing a partitioned row: each bucket is sorted while it is in cache.

Each kernel takes the buckets that begin in its range of the output.
"""

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel
from kvsort._jit.scalar import least, most, quotient
from kvsort._jit.simd import LANES, load, store
from kvsort._jit.span import Bytes, Span, allocate, bits_of, copy, part, release
from kvsort._sort.cached.cut_bits import settle_cut_bits
from kvsort._sort.cached.rows import sort_row
from kvsort._sort.cached.strays import sort_adaptively
from kvsort._sort.cached.words import write_keys, write_positions
from kvsort._sort.layout import Outputs
from kvsort._sort.long.scatter import Partition
from kvsort._sort.long.splitters import cut_of
from kvsort._sort.take import fetch_items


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
def sort_word_buckets(
    start: int,
    stop: int,
    keys: Span,
    order: KeyOrder,
    partition: Partition,
    position_bits: int,
    words: Span,
    outputs: Outputs,
) -> None:
    """Sort what `scatter_words` wrote, and write the outputs. Either may be `words` itself."""
    bounds, _, _, starts = partition
    positions, sorted_keys, origin = outputs
    spare = allocate(_longest_bucket(start, stop, bounds, starts), words)
    for bucket in range(starts.size - 1):
        first, end, low = starts[bucket], starts[bucket + 1], bounds[bucket] + 1
        unsorted = _needs_sorting(start, stop, bounds, starts, bucket)
        if low == bounds[bucket + 1]:
            # One code: cut at the range's ends, so that threads share a dominant value.
            first, end = most(first, start), least(end, stop)
        elif not unsorted:
            continue
        if first >= end:
            continue
        run, cut = part(words, first, end - first), cut_of(bounds, bucket, position_bits)
        if bits_of(keys) + position_bits <= 64:
            for i in range(0, run.size, LANES):
                store(run, i, load(run, i) - (low << position_bits))
        if unsorted:
            sort_adaptively(run, spare, position_bits)
        if cut:
            settle_cut_bits(run, spare, position_bits, low, cut, keys, order)
        if sorted_keys.size:
            target = part(sorted_keys, first, run.size)
            write_keys(run, position_bits, low, cut, keys, order, target)
        if positions.size:
            write_positions(run, position_bits, origin, part(positions, first, run.size))
    release(spare)


@parallel
@kernel
def sort_key_buckets(
    start: int, stop: int, keys: Span, order: KeyOrder, partition: Partition, moves: Span
) -> None:
    """Sort scattered keys in place, and note in `moves` where in its bucket each one was."""
    bounds, _, _, starts = partition
    spare = allocate(_longest_bucket(start, stop, bounds, starts), keys)
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            first, size = starts[bucket], starts[bucket + 1] - starts[bucket]
            run = part(keys, first, size)
            copy(run, spare)
            sort_row(part(spare, 0, size), order, Outputs(part(moves, first, size), run, 0))
    release(spare)


@parallel
@kernel
def repeat_moves(start: int, stop: int, partition: Partition, moves: Span, items: Bytes) -> None:
    """Rearrange scattered items as `sort_key_buckets` did their keys."""
    bounds, _, _, starts = partition
    size = quotient(items.size, moves.size)
    spare = allocate(_longest_bucket(start, stop, bounds, starts) * size, 8)
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            first, count = starts[bucket], starts[bucket + 1] - starts[bucket]
            run = part(items, first * size, count * size)
            copy(run, spare)
            fetch_items(spare, part(moves, first, count), size, run)
    release(spare)
