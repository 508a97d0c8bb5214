"""Counting sort, for keys so narrow that every code can be a bucket of its own."""

import numpy as np

from kvsort._encoding.codes import key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel, unrolled
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.histograms import histogram
from kvsort._jit.dialect.loads_and_stores import store
from kvsort._jit.dialect.scalar import least, most, quotient
from kvsort._jit.dialect.simd import LANES, as_lanes
from kvsort._jit.dialect.span import Span, bits_of, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.layout import Outputs
from kvsort._sort.long.scatter import (
    BLOCK,
    WRITE_AHEAD_BYTES,
    chunk_of,
    code_block,
    counts_to_places,
)
from kvsort._sort.presorted import write_run

# A thread's counters must be cleared, cross to its core and back, and be added up. That takes as
# long as counting this many keys for each.
MIN_KEYS_PER_OWN_COUNTER = 8


@parallel
@kernel
def count_codes(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, counts: Span
) -> None:
    codes, buckets = on_stack(BLOCK, keys), 1 << bits_of(keys)
    for chunk in range(first_chunk, end_chunk):
        first, end, line = chunk_of(chunk, keys.size, counts, buckets)
        for start in range(first, end, BLOCK):
            histogram(subspan(codes, 0, code_block(keys, start, end, order, codes)), line)


@parallel
@unrolled
@kernel
def scatter_positions(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, places: Span, outputs: Outputs
) -> None:
    positions, _, origin = outputs
    codes, buckets = on_stack(BLOCK, keys), 1 << bits_of(keys)
    ahead = quotient(8 * WRITE_AHEAD_BYTES, bits_of(positions))
    for chunk in range(first_chunk, end_chunk):
        first, end, cursors = chunk_of(chunk, keys.size, places, buckets)
        for start in range(first, end, BLOCK):
            for i in range(code_block(keys, start, end, order, codes)):
                code = codes[i]
                place = cursors[code]
                cursors[code] = place + 1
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
    """Write a range of the output, knowing where each code starts."""
    for code in range(starts.size - 1):
        first, end = most(starts[code], start), least(starts[code + 1], stop)
        if first < end:
            key = key_of(as_lanes(code, sorted_keys), order)
            for i in range(first, end, LANES):
                # Lanes past `end` are written again by the next codes.
                store(subspan(sorted_keys, 0, stop), i, key)


@driver
def sort_by_counting(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    positions, sorted_keys, origin = outputs
    buckets = 1 << (8 * keys.itemsize)
    threads = max(1, min(threads, keys.size // (MIN_KEYS_PER_OWN_COUNTER * buckets)))
    counts, starts = np.zeros(threads * buckets, np.uint64), empty(buckets + 1, np.uint64)
    count_codes.in_parallel(threads, threads, keys, order, counts)
    counts_to_places(counts, starts)
    if is_present(positions):
        cursors = counts.copy()
        scatter_positions.in_parallel(threads, threads, keys, order, cursors, outputs)
        if not filled_exactly(counts, cursors, buckets):
            # Another thread changed the keys. Any order will do, but positions serve as addresses.
            write_run.in_parallel(
                threads, keys.size, keys, False, Outputs(positions, absent(sorted_keys), origin)
            )
    if is_present(sorted_keys):
        repeat_keys.in_parallel(threads, keys.size, order, starts, sorted_keys)
