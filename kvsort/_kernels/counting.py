"""Counting sort, for keys so narrow that every rank can be a bucket of its own."""

from kvsort._kernels.declare import kernel, parallel
from kvsort._kernels.partition import BLOCK, WRITE_AHEAD_BYTES, chunk_range, rank_block
from kvsort._kernels.ranks import key_of
from kvsort._kernels.scalar import least, most, quotient
from kvsort._kernels.simd import LANES, as_lanes, store
from kvsort._kernels.span import Span, bits_of, on_stack, part, prefetch
from kvsort._ordering import KeyOrder


@parallel
@kernel
def count_ranks(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, counts: Span
) -> None:
    ranks, buckets = on_stack(BLOCK, keys), 1 << bits_of(keys)
    for chunk in range(first_chunk, end_chunk):
        tally = part(counts, chunk * buckets, buckets)
        first, end = chunk_range(chunk, keys.size, counts, buckets)
        for start in range(first, end, BLOCK):
            for i in range(rank_block(keys, start, end, order, ranks)):
                tally[ranks[i]] += 1


@parallel
@kernel
def scatter_positions(
    first_chunk: int,
    end_chunk: int,
    keys: Span,
    order: KeyOrder,
    places: Span,
    origin: int,
    positions: Span,
) -> None:
    ranks, buckets = on_stack(BLOCK, keys), 1 << bits_of(keys)
    ahead = quotient(8 * WRITE_AHEAD_BYTES, bits_of(positions))
    for chunk in range(first_chunk, end_chunk):
        cursors = part(places, chunk * buckets, buckets)
        first, end = chunk_range(chunk, keys.size, places, buckets)
        for start in range(first, end, BLOCK):
            for i in range(rank_block(keys, start, end, order, ranks)):
                rank = ranks[i]
                place = cursors[rank]
                cursors[rank] = place + 1
                # The keys may not be the ones counted, if another thread is changing them.
                positions[least(place, positions.size - 1)] = origin + start + i
                prefetch(positions, place + ahead)


@kernel
def filled_exactly(places: Span, cursors: Span, buckets: int) -> bool:
    """Whether each cursor of a scatter stopped at the place where the next one began."""
    end = 0
    for bucket in range(buckets):
        for at in range(bucket, places.size, buckets):
            if places[at] != end:
                return False
            end = cursors[at]
    return True


@parallel
@kernel
def repeat_keys(start: int, stop: int, order: KeyOrder, starts: Span, sorted_keys: Span) -> None:
    """Write a range of the output, knowing where each rank starts."""
    for rank in range(starts.size - 1):
        first, end = most(starts[rank], start), least(starts[rank + 1], stop)
        if first < end:
            key = key_of(as_lanes(rank, sorted_keys), order)
            for i in range(first, end, LANES):
                # Lanes past `end` are written again by the next ranks.
                store(part(sorted_keys, 0, stop), i, key)
