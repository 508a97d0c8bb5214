"""Spreading one long row over buckets: label each key, count the labels, scatter by them.

The row is cut into equal chunks, and each chunk has a counter for each bucket.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel, routine
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.histograms import counting_scatter, histogram
from kvsort._jit.dialect.loads_and_stores import load, load_whole, store, store_whole
from kvsort._jit.dialect.scalar import below, chunk_range, least, quotient, shift_right
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_bits, lane_numbers
from kvsort._jit.dialect.span import (
    Bytes,
    Span,
    as_items,
    bits_of,
    copy,
    on_stack,
    prefetch,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._sort.long.cells import Cells, cell_of
from kvsort._sort.long.splitters import MAX_BUCKETS, cut_of

# Codes are made by vector code a block at a time, and used by scalar code while in the first-level
# cache. A block whose keys all go to one bucket, as in nearly sorted rows, is moved whole.
BLOCK = 256
assert BLOCK % LANES == 0  # Blocks on the stack are written by whole vectors.
# Hardware follows a few dozen write streams at most, so each prefetches its own next cache line.
WRITE_AHEAD_BYTES = 64


class Classification(NamedTuple):
    bounds: Span  # Bucket `b` has the codes above `bounds[b]`, up to `bounds[b + 1]`.
    labels: Span  # Each key's bucket.
    places: Span  # For each chunk and bucket, its count of keys, and then where they go.
    starts: Span  # Of each bucket, and the end of the last.


@inline
def chunk_of(chunk: int, size: int, places: Span, buckets: int) -> tuple[int, int, Span]:
    """A chunk's start and end, and its line of `places`."""
    first, end = chunk_range(chunk, quotient(places.size, buckets), size)
    return first, end, subspan(places, chunk * buckets, buckets)


@routine
def code_block(keys: Span, start: int, stop: int, order: KeyOrder, codes: Span) -> int:
    """Code up to `BLOCK` keys from `start`, and return how many."""
    block = subspan(keys, start, least(BLOCK, stop - start))
    for i in range(0, block.size, LANES):
        # Hardware does not run ahead of reads that come in bursts, with scalar work in between.
        prefetch(block, i + BLOCK)
        store_whole(codes, i, code_of(load(block, i), order))
    return block.size


@inline
def _all_within(items: Span, low: int, high: int) -> bool:
    """An item below `low` wraps around to above the range. `load` pads with a real item."""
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
    table: Span,
    classified: Classification,
) -> None:
    """Write each key's bucket, and count those.

    `table` has the first bucket of each *cell*, a fixed range of codes. From there, `cells.depth`
    steps of binary search find the bucket itself.
    """
    bounds, labels, counts, starts = classified
    codes, numbers = on_stack(BLOCK, keys), on_stack(BLOCK, 32)
    previous = 0
    for chunk in range(first_chunk, end_chunk):
        first, end, line = chunk_of(chunk, keys.size, counts, starts.size - 1)
        for start in range(first, end, BLOCK):
            size = code_block(keys, start, end, order, codes)
            block = subspan(labels, start, size)
            if _all_within(subspan(codes, 0, size), bounds[previous] + 1, bounds[previous + 1]):
                for i in range(0, size, LANES):
                    store(block, i, previous)
                line[previous] += size
                continue
            for i in range(0, size, LANES):
                store_whole(numbers, i, cell_of(load_whole(codes, i), cells))
            for i in range(size):
                block[i] = table[numbers[i]]
            # One step for the whole block at a time: no key waits for its own previous step.
            for level in range(cells.depth - 1, -1, -1):
                for i in range(size):
                    bucket = block[i]
                    block[i] = bucket + (below(bounds[bucket + (1 << level)], codes[i]) << level)
            # Counting has a loop of its own, since among the lookups it takes twice as long.
            histogram(block, line)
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


@parallel
@kernel
def _count_codes(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, classified: Classification
) -> None:
    (_, labels, counts, starts), codes = classified, on_stack(BLOCK, keys)
    for chunk in range(first_chunk, end_chunk):
        first, end, line = chunk_of(chunk, keys.size, counts, starts.size - 1)
        for start in range(first, end, BLOCK):
            block = subspan(codes, 0, code_block(keys, start, end, order, codes))
            histogram(block, line)
            if is_present(labels):
                copy(as_items(block, labels), subspan(labels, start, block.size))


@driver
def classify_by_code(
    keys: np.ndarray, order: KeyOrder, buckets: int, chunks: int, keeps_labels: bool
) -> Classification:
    """Each code is a bucket, and none is beyond them. Only 8-bit keys can have labels kept."""
    places, starts = np.zeros((chunks, buckets), np.int64), empty(buckets + 1, np.int64)
    labels = empty(keys.size if keeps_labels else 0, np.uint8)
    classified = Classification(absent(starts), labels, places, starts)
    _count_codes.in_parallel(chunks, chunks, keys, order, classified)
    counts_to_places(places, starts)
    return classified


@routine
def _scatter_block(
    items: Bytes, labels: Span, cursors: Span, item_bytes: int, target: Bytes
) -> None:
    """Items have 1, 2, 4 or 8 bytes."""
    bucket = labels[0]
    if _all_within(labels, bucket, bucket):
        count = labels.size * item_bytes
        copy(subspan(items, 0, count), subspan(target, cursors[bucket] * item_bytes, count))
        cursors[bucket] += labels.size
    elif item_bytes == 8:
        counting_scatter(items, 8, labels, cursors, target, WRITE_AHEAD_BYTES)
    elif item_bytes == 4:
        counting_scatter(items, 4, labels, cursors, target, WRITE_AHEAD_BYTES)
    elif item_bytes == 2:
        counting_scatter(items, 2, labels, cursors, target, WRITE_AHEAD_BYTES)
    else:
        counting_scatter(items, 1, labels, cursors, target, WRITE_AHEAD_BYTES)


@inline
def scatter_positions(
    first: int, labels: Span, cursors: Span, item_bytes: int, target: Bytes
) -> None:
    """Move the positions from `first` on, of 4 or 8 bytes, for a block of labels."""
    positions = on_stack(BLOCK, 64)
    for i in range(0, labels.size, LANES):
        if item_bytes == 8:
            store_whole(positions, i, lane_numbers() + (first + i))
        else:
            store_whole(as_items(positions, 32), i, lane_numbers() + (first + i))
    _scatter_block(positions, labels, cursors, item_bytes, target)


@parallel
@kernel
def scatter_items(
    first_chunk: int,
    end_chunk: int,
    items: Bytes,
    origin: int,
    classified: Classification,
    target: Bytes,
) -> None:
    """Move `items` to their buckets. If there are none, move positions, counted from `origin`."""
    _, labels, places, starts = classified
    cursors, item_bytes = on_stack(MAX_BUCKETS, 64), quotient(target.size, labels.size)
    for chunk in range(first_chunk, end_chunk):
        first, end, line = chunk_of(chunk, labels.size, places, starts.size - 1)
        copy(line, cursors)
        for start in range(first, end, BLOCK):
            block = subspan(labels, start, least(BLOCK, end - start))
            if is_present(items):
                some = subspan(items, start * item_bytes, block.size * item_bytes)
                _scatter_block(some, block, cursors, item_bytes, target)
            else:
                scatter_positions(origin + start, block, cursors, item_bytes, target)


@parallel
@kernel
def scatter_pairs(
    first_chunk: int,
    end_chunk: int,
    keys: Span,
    order: KeyOrder,
    classified: Classification,
    pairs: Span,
) -> None:
    """Move each key's prefix and position to its bucket, as 64 bits with the prefix above.

    The prefixes of 64-bit keys count from their bucket's lowest code.
    """
    bounds, labels, places, starts = classified
    codes, made = on_stack(BLOCK, keys), on_stack(BLOCK, 64)
    cursors, cuts = on_stack(MAX_BUCKETS, 64), on_stack(MAX_BUCKETS, 8)
    for bucket in range(starts.size - 1):
        cuts[bucket] = cut_of(bounds, bucket)
    for chunk in range(first_chunk, end_chunk):
        first, end, line = chunk_of(chunk, keys.size, places, starts.size - 1)
        copy(line, cursors)
        for start in range(first, end, BLOCK):
            block = subspan(labels, start, code_block(keys, start, end, order, codes))
            if bits_of(keys) <= 32:
                for i in range(0, block.size, LANES):
                    prefix = as_lanes(load_whole(codes, i), 64)
                    store_whole(made, i, prefix << 32 | lane_numbers() + (start + i))
            else:
                for i in range(block.size):
                    kept = shift_right(codes[i] - bounds[block[i]] - 1, cuts[block[i]])
                    made[i] = kept << 32 | (start + i)
            _scatter_block(made, block, cursors, 8, pairs)
