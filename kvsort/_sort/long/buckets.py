"""Finishing a partitioned row: each bucket is sorted while it is in cache.

Each kernel takes the buckets that begin in its range of the output.
"""

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel
from kvsort._jit.scalar import least, most
from kvsort._jit.simd import LANES, load, store
from kvsort._jit.span import Span, allocate, bits_of, copy, part, release
from kvsort._sort.cached.cut_bits import settle_cut_bits
from kvsort._sort.cached.rows import sort_row
from kvsort._sort.cached.strays import sort_adaptively
from kvsort._sort.cached.words import write_keys, write_positions
from kvsort._sort.long.splitters import cut_of


@inline
def _needs_sorting(start: int, stop: int, bounds: Span, starts: Span, bucket: int) -> bool:
    first = starts[bucket]
    several_codes = bounds[bucket] + 1 != bounds[bucket + 1]
    return several_codes & (start <= first) & (first < least(stop, starts[bucket + 1]))


@inline
def _room_for_buckets(start: int, stop: int, bounds: Span, starts: Span, like: Span) -> Span:
    longest = 0
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            longest = most(longest, starts[bucket + 1] - starts[bucket])
    return allocate(longest, like)


@parallel
@kernel
def sort_word_buckets(
    start: int,
    stop: int,
    keys: Span,
    order: KeyOrder,
    bounds: Span,
    starts: Span,
    position_bits: int,
    words: Span,
    origin: int,
    positions: Span,
    sorted_keys: Span,
) -> None:
    """Sort what `scatter_words` wrote, and write the outputs. Either may be `words` itself."""
    spare = _room_for_buckets(start, stop, bounds, starts, words)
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
    start: int, stop: int, keys: Span, order: KeyOrder, bounds: Span, starts: Span, moves: Span
) -> None:
    """Sort scattered keys in place, and note in `moves` where in its bucket each one was."""
    spare = _room_for_buckets(start, stop, bounds, starts, keys)
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            first, size = starts[bucket], starts[bucket + 1] - starts[bucket]
            run = part(keys, first, size)
            copy(run, spare)
            sort_row(part(spare, 0, size), order, 0, part(moves, first, size), run)
    release(spare)


@parallel
@kernel
def repeat_moves(
    start: int, stop: int, bounds: Span, starts: Span, moves: Span, items: Span
) -> None:
    """Rearrange scattered items as `sort_key_buckets` did their keys."""
    spare = _room_for_buckets(start, stop, bounds, starts, items)
    for bucket in range(starts.size - 1):
        if _needs_sorting(start, stop, bounds, starts, bucket):
            first, end = starts[bucket], starts[bucket + 1]
            copy(part(items, first, end - first), spare)
            for i in range(first, end):
                items[i] = spare[moves[i]]
    release(spare)
