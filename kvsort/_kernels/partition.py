"""One long row: label each key with its bucket, scatter words to the buckets, sort each in cache.

The row is cut into equal chunks, and `counts` has a line of one counter per bucket for each.
"""

from kvsort._kernels.declare import inline, kernel, parallel
from kvsort._kernels.ranks import rank_of
from kvsort._kernels.scalar import below, bit_length, least, most, quotient, shift_right
from kvsort._kernels.simd import LANES, load, maximum, minimum, store_whole
from kvsort._kernels.span import Span, allocate, bits_of, on_stack, part, prefetch, release
from kvsort._kernels.splitters import Cells
from kvsort._kernels.words import settle_cut_bits, sort_words, write_keys, write_positions
from kvsort._ordering import KeyOrder

# Ranks are made by vector code a block at a time, and used by scalar code while in the first-level
# cache.
BLOCK = 512
# Hardware follows a few dozen write streams at most, so each asks for its own next cache line.
WRITE_AHEAD_BYTES = 64


@inline
def chunk_range(chunk: int, size: int, counts: Span, buckets: int) -> tuple[int, int]:
    chunks = quotient(counts.size, buckets)
    return quotient(size * chunk, chunks), quotient(size * (chunk + 1), chunks)


@inline
def rank_block(keys: Span, start: int, stop: int, order: KeyOrder, ranks: Span) -> int:
    """Rank up to `BLOCK` keys from `start`, and return how many."""
    block = part(keys, start, least(BLOCK, stop - start))
    for i in range(0, block.size, LANES):
        store_whole(ranks, i, rank_of(load(block, i), order))
    return block.size


@inline
def _cut(bounds: Span, bucket: int, position_bits: int) -> int:
    return most(bit_length(bounds[bucket + 1] - bounds[bucket] - 1) + position_bits - 64, 0)


@parallel
@kernel
def label_keys(
    first_chunk: int,
    end_chunk: int,
    keys: Span,
    order: KeyOrder,
    cells: Cells,
    table: Span,
    bounds: Span,
    buckets: int,
    labels: Span,
    counts: Span,
) -> None:
    ranks, cell_of = on_stack(BLOCK, keys), on_stack(BLOCK, 32)
    first_cell = shift_right(cells.low, cells.shift)
    for chunk in range(first_chunk, end_chunk):
        tally = part(counts, chunk * buckets, buckets)
        first, end = chunk_range(chunk, keys.size, counts, buckets)
        for start in range(first, end, BLOCK):
            block = part(labels, start, rank_block(keys, start, end, order, ranks))
            for i in range(0, block.size, LANES):
                clamped = minimum(maximum(load(ranks, i), cells.low), cells.high)
                store_whole(cell_of, i, (clamped >> cells.shift) - first_cell)
            for i in range(block.size):
                block[i] = table[cell_of[i]]
            # One step for the whole block at a time: no key waits for its own previous step.
            for level in range(cells.depth - 1, -1, -1):
                for i in range(block.size):
                    bucket = block[i]
                    block[i] = bucket + (below(bounds[bucket + (1 << level)], ranks[i]) << level)
            for i in range(block.size):
                tally[block[i]] += 1


@kernel
def counts_to_places(counts: Span, starts: Span) -> None:
    """Replace each count by where its keys go, and note where each bucket starts and all end."""
    buckets = starts.size - 1
    place = 0
    for bucket in range(buckets):
        starts[bucket] = place
        at = bucket
        while at < counts.size:
            counts[at], place = place, place + counts[at]
            at += buckets
    starts[buckets] = place


@parallel
@kernel
def scatter_words(
    first_chunk: int,
    end_chunk: int,
    keys: Span,
    order: KeyOrder,
    bounds: Span,
    buckets: int,
    labels: Span,
    places: Span,
    position_bits: int,
    words: Span,
) -> None:
    ranks, cuts = on_stack(BLOCK, keys), allocate(buckets, 8)
    for bucket in range(buckets):
        cuts[bucket] = _cut(bounds, bucket, position_bits)
    position_mask = (1 << position_bits) - 1
    ahead = quotient(8 * WRITE_AHEAD_BYTES, bits_of(words))
    for chunk in range(first_chunk, end_chunk):
        cursors = part(places, chunk * buckets, buckets)
        first, end = chunk_range(chunk, keys.size, places, buckets)
        for start in range(first, end, BLOCK):
            block = part(labels, start, rank_block(keys, start, end, order, ranks))
            for i in range(block.size):
                bucket = block[i]
                place = cursors[bucket]
                cursors[bucket] = place + 1
                prefix = shift_right(ranks[i] - bounds[bucket] - 1, cuts[bucket])
                words[place] = prefix << position_bits | ((start + i) & position_mask)
                prefetch(words, place + ahead)
    release(cuts)


@parallel
@kernel
def sort_buckets(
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
    """Finish the buckets that begin in a range of the output. Either output may be `words` itself.

    A bucket of one rank is cut at the range's ends instead, so that threads share a dominant value.
    """
    spare = allocate(0, words)
    for bucket in range(starts.size - 1):
        first, end, low = starts[bucket], starts[bucket + 1], bounds[bucket] + 1
        one_rank = low == bounds[bucket + 1]
        if one_rank:
            first, end = most(first, start), least(end, stop)
        if first >= end or not start <= first < stop:
            continue
        run = part(words, first, end - first)
        cut = _cut(bounds, bucket, position_bits)
        if not one_rank:
            if spare.size < run.size:
                release(spare)
                spare = allocate(2 * run.size, words)
            sort_words(run, spare, position_bits)
        if cut:
            settle_cut_bits(run, spare, position_bits, low, cut, keys, order)
        if sorted_keys.size:
            write_keys(
                run, position_bits, low, cut, keys, order, part(sorted_keys, first, run.size)
            )
        if positions.size:
            write_positions(run, position_bits, origin, part(positions, first, run.size))
    release(spare)
