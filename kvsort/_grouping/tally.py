"""Distinct keys whose codes span a small range, which a table indexed by code can count."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_of
from kvsort._encoding.nulls import with_fill
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import gather, load, store, store_whole
from kvsort._jit.dialect.scalar import chunk_range, least, quotient
from kvsort._jit.dialect.simd import LANES, as_lanes, minimum
from kvsort._jit.dialect.span import Bytes, Span, Span64, clear, on_stack, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for

# Each thread clears and reads a table of its own, which pays only with this many keys to an entry.
MIN_KEYS_PER_CODE = 2
_BLOCK = 64 * LANES  # Whole vectors.
# With fewer, the counters that two threads use most would share a cache line.
_MIN_CODES = 64


class Distinct(NamedTuple):
    """In sorted order. A part that was not asked for may be empty."""

    keys: Span
    firsts: Span
    counts: Span


@parallel
@unrolled
@kernel
def _count_codes(
    first: int, end: int, keys: Span, order: KeyOrder, low: int, chunks: int, tallies: Span64
) -> None:
    """Each chunk has a line with each code's count and first position, side by side."""
    width, places = quotient(tallies.size, chunks), on_stack(_BLOCK, 32)
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, keys.size)
        line = subspan(tallies, chunk * width, width)
        clear(line)
        while start < stop:  # Backwards, so that the last position written is the first.
            size = least(_BLOCK, stop - start)
            stop -= size
            block = subspan(keys, stop, size)
            for i in range(0, size, LANES):
                # Only a key that another thread has changed can be out of range.
                place = as_lanes(code_of(load(block, i), order) - low, 32)
                store_whole(places, i, minimum(place, (width >> 1) - 1))
            for i in range(size - 1, -1, -1):
                at = 2 * places[i]
                line[at], line[at + 1] = line[at] + 1, stop + i


@kernel
def _join_tallies(keys: Span, tallies: Span64, numbers: Span, result: Distinct) -> int:
    """Describe the codes that occur, give each its number, and return how many they are."""
    width, count = 2 * numbers.size, 0
    for code in range(numbers.size):
        total, first = 0, 0
        for at in range(tallies.size - width + 2 * code, -1, -width):
            total, first = total + tallies[at], tallies[at + 1] if tallies[at] else first
        result.firsts[count], result.counts[count], numbers[code] = first, total, count
        count += total > 0
    for number in range(count):
        result.keys[number] = keys[result.firsts[number]]
    for code in range(numbers.size):
        numbers[code] = least(numbers[code], count - 1)
    return count


@parallel
@kernel
def look_up_codes(
    start: int, stop: int, keys: Span, order: KeyOrder, low: int, table: Span, target: Span
) -> None:
    """`target[i] = table[code - low]`. A code outside the table gets the last item."""
    own = subspan(target, start, stop - start)
    for i in range(start, stop, LANES):
        place = as_lanes(code_of(load(keys, i), order) - low, 64)
        store(own, i - start, gather(table, minimum(place, table.size - 1)))


@parallel
@kernel
def look_up_indices(
    start: int, stop: int, indices: Span, nulls: Bytes, table: Span, target: Span
) -> None:
    """`target[i] = table[indices[i]]`. A null, or an index past the end, gets the last item."""
    own, last = subspan(target, start, stop - start), table.size - 1
    for i in range(start, stop, LANES):
        place = with_fill(minimum(as_lanes(load(indices, i), 32), last), nulls, i, last)
        store(own, i - start, gather(table, place))


@driver
def suits_tally(key_count: int, bits: int) -> bool:
    """For codes whose range takes that many bits."""
    return bits < 32 and MIN_KEYS_PER_CODE << bits <= key_count


@driver
def tally(
    keys: np.ndarray, order: KeyOrder, low: int, bits: int, inverse: np.ndarray, threads: int
) -> Distinct:
    """For codes from `low` that `suits_tally`. It fills `inverse`, if that is present."""
    size, threads = max(1 << bits, _MIN_CODES), threads_for(keys.size, threads)
    chunks = max(min(threads, keys.size // (MIN_KEYS_PER_CODE * size)), 1)
    tallies, numbers = empty(2 * size * chunks, np.uint64), empty(size, np.uint32)
    _count_codes.in_parallel(chunks, chunks, keys, order, low, chunks, tallies)
    found = Distinct(empty(size, keys.dtype), empty(size, np.int64), empty(size, np.int64))
    count = _join_tallies(keys, tallies, numbers, found)
    if is_present(inverse):
        look_up_codes.in_parallel(threads, keys.size, keys, order, low, numbers, inverse)
    return Distinct(
        found.keys[:count].copy(), found.firsts[:count].copy(), found.counts[:count].copy()
    )
