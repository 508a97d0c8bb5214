"""Spreading one long row over buckets: label each key, count the labels, scatter by them.

The row is cut into equal chunks, and `counts` has a line of one counter per bucket for each.
"""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel, routine
from kvsort._jit.scalar import below, least, quotient, shift_right
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    lane_bits,
    lane_numbers,
    load,
    load_whole,
    store,
    store_whole,
)
from kvsort._jit.span import Span, bits_of, copy, on_stack, part, prefetch
from kvsort._sort.long.cells import Cells, cell_of
from kvsort._sort.long.splitters import MAX_BUCKETS, cut_of

# Codes are made by vector code a block at a time, and used by scalar code while in the first-level
# cache. A block whose keys all go to one bucket, as in nearly sorted rows, is moved whole.
BLOCK = 256
# Hardware follows a few dozen write streams at most, so each asks for its own next cache line.
WRITE_AHEAD_BYTES = 64


@inline
def chunk_range(chunk: int, size: int, counts: Span, buckets: int) -> tuple[int, int]:
    chunks = quotient(counts.size, buckets)
    return quotient(size * chunk, chunks), quotient(size * (chunk + 1), chunks)


@routine
def code_block(keys: Span, start: int, stop: int, order: KeyOrder, codes: Span) -> int:
    """Code up to `BLOCK` keys from `start`, and return how many."""
    block = part(keys, start, least(BLOCK, stop - start))
    for i in range(0, block.size, LANES):
        # Hardware does not run ahead of reads that come in bursts, with scalar work in between.
        prefetch(block, i + BLOCK)
        store_whole(codes, i, code_of(load(block, i), order))
    return block.size


@inline
def _all_within(items: Span, low: int, high: int) -> bool:
    i = 0
    while i < items.size and not lane_bits(load(items, i) - low > high - low):
        i += LANES
    return i >= items.size


@parallel
@kernel
def label_keys(
    first_chunk: int,
    end_chunk: int,
    keys: Span,
    order: KeyOrder,
    cells: Cells,
    depth: int,
    table: Span,
    bounds: Span,
    buckets: int,
    labels: Span,
    counts: Span,
) -> None:
    codes, numbers = on_stack(BLOCK, keys), on_stack(BLOCK, 32)
    previous = 0
    for chunk in range(first_chunk, end_chunk):
        tally = part(counts, chunk * buckets, buckets)
        first, end = chunk_range(chunk, keys.size, counts, buckets)
        for start in range(first, end, BLOCK):
            size = code_block(keys, start, end, order, codes)
            block = part(labels, start, size)
            if _all_within(part(codes, 0, size), bounds[previous] + 1, bounds[previous + 1]):
                for i in range(0, size, LANES):
                    store(block, i, previous)
                tally[previous] += size
                continue
            for i in range(0, size, LANES):
                store_whole(numbers, i, cell_of(load_whole(codes, i), cells))
            if not depth:
                for i in range(size):
                    previous = table[numbers[i]]
                    block[i] = previous
                    tally[previous] += 1
                continue
            for i in range(size):
                block[i] = table[numbers[i]]
            # One step for the whole block at a time: no key waits for its own previous step.
            for level in range(depth - 1, -1, -1):
                for i in range(size):
                    bucket = block[i]
                    block[i] = bucket + (below(bounds[bucket + (1 << level)], codes[i]) << level)
            for i in range(size):
                tally[block[i]] += 1
            previous = block[size - 1]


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


@routine
def _scatter_block(items: Span, labels: Span, cursors: Span, target: Span) -> None:
    bucket = labels[0]
    if _all_within(labels, bucket, bucket):
        copy(part(items, 0, labels.size), part(target, cursors[bucket], labels.size))
        cursors[bucket] += labels.size
        return
    ahead = quotient(8 * WRITE_AHEAD_BYTES, bits_of(target))
    for i in range(labels.size):
        bucket = labels[i]
        place = cursors[bucket]
        cursors[bucket] = place + 1
        target[place] = items[i]
        prefetch(target, place + ahead)


@parallel
@kernel
def scatter_items(
    first_chunk: int,
    end_chunk: int,
    items: Span,
    origin: int,
    buckets: int,
    labels: Span,
    places: Span,
    target: Span,
) -> None:
    """Move `items` to their buckets. If there are none, move positions, counted from `origin`."""
    cursors, positions = on_stack(MAX_BUCKETS, 64), on_stack(BLOCK, items)
    for chunk in range(first_chunk, end_chunk):
        copy(part(places, chunk * buckets, buckets), cursors)
        first, end = chunk_range(chunk, labels.size, places, buckets)
        for start in range(first, end, BLOCK):
            size, block = least(BLOCK, end - start), positions
            if items.size:
                block = part(items, start, size)
            else:
                for i in range(0, size, LANES):
                    store_whole(positions, i, lane_numbers() + (origin + start + i))
            _scatter_block(block, part(labels, start, size), cursors, target)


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
    """Move a word for each key to its bucket.

    Where whole codes fit, their bucket's `low` is left for `sort_word_buckets` to subtract, which
    can do it with vectors.
    """
    codes, made = on_stack(BLOCK, keys), on_stack(BLOCK, words)
    cursors, cuts = on_stack(MAX_BUCKETS, 64), on_stack(MAX_BUCKETS, 8)
    fit = bits_of(keys) + position_bits <= 64
    for bucket in range(buckets):
        cuts[bucket] = cut_of(bounds, bucket, position_bits)
    for chunk in range(first_chunk, end_chunk):
        copy(part(places, chunk * buckets, buckets), cursors)
        first, end = chunk_range(chunk, keys.size, places, buckets)
        for start in range(first, end, BLOCK):
            block = part(labels, start, code_block(keys, start, end, order, codes))
            bucket = block[0]
            if fit or _all_within(block, bucket, bucket):
                low, cut = (0, 0) if fit else (bounds[bucket] + 1, cuts[bucket])
                for i in range(0, block.size, LANES):
                    prefix = as_lanes(load_whole(codes, i) - low, words) >> cut
                    position = as_lanes(lane_numbers(), words) + (start + i)
                    position &= (1 << position_bits) - 1
                    store_whole(made, i, prefix << position_bits | position)
            else:
                for i in range(block.size):
                    kept = shift_right(codes[i] - bounds[block[i]] - 1, cuts[block[i]])
                    made[i] = kept << position_bits | (start + i)
            _scatter_block(made, block, cursors, words)
