"""Counting sorts: of keys so narrow that each code is a bucket, and of a range of integers."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at, code_of, key_of
from kvsort._encoding.nulls import as_nullable
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel, unrolled
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.histograms import histogram
from kvsort._jit.dialect.loads_and_stores import load, store, store_whole
from kvsort._jit.dialect.moves import compress
from kvsort._jit.dialect.scalar import (
    below,
    bit_count,
    chunk_range,
    least,
    least_unsigned,
    most,
    quotient,
    shift_right,
)
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_bits, lane_numbers
from kvsort._jit.dialect.span import Span, Span64, bits_of, copy, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.layout import Outputs
from kvsort._sort.long.scatter import BLOCK, classify_by_code, counts_to_places, scatter_items
from kvsort._sort.sampling import draw_into
from kvsort._sort.take import READ_AHEAD_KEYS

# A thread's counters must be cleared, cross to its core and back, and be added up. That takes as
# long as counting this many keys for each.
MIN_KEYS_PER_OWN_COUNTER = 8
# Writing a code out costs as much as sorting two keys, so a dense range is at most this part of the
# row's length. With more codes than the last, their counters leave the second-level cache.
KEYS_PER_DENSE_CODE, MAX_DENSE_CODES = 32, 1 << 15
# Counting a key costs half of what sorting it does, and setting the others apart a sixth. So it
# pays if this many of a sample are in the range.
_SAMPLE_LENGTH, _MIN_DENSE_SAMPLES = 64, 42
_ROOM = BLOCK + LANES


@parallel
@kernel
def repeat_keys(start: int, stop: int, distinct: Span, starts: Span, sorted_keys: Span) -> None:
    """Write a range of the output, knowing where each distinct key starts."""
    for number in range(distinct.size):
        key = as_lanes(distinct[number], distinct)
        for i in range(most(starts[number], start), least(starts[number + 1], stop), LANES):
            # Lanes past this key's end are written again by the next ones.
            store(subspan(sorted_keys, 0, stop), i, key)


@kernel
def _list_keys(order: KeyOrder, low: int, distinct: Span) -> None:
    """A key for each code from `low`."""
    for code in range(0, distinct.size, LANES):
        store(distinct, code, key_of(as_lanes(lane_numbers(), distinct) + (low + code), order))


@driver
def sort_by_counting(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """Positions are for 8-bit keys only, and take a byte of scratch a key."""
    positions, sorted_keys, origin = outputs
    buckets = 1 << (8 * keys.itemsize)
    threads = max(1, min(threads, keys.size // (MIN_KEYS_PER_OWN_COUNTER * buckets)))
    classified = classify_by_code(keys, order, buckets, threads, is_present(positions))
    if is_present(positions):
        # The labels are a copy, so this meets just what was counted, even if the keys change.
        no_items = absent(classified.labels)
        scatter_items.in_parallel(threads, threads, no_items, origin, classified, positions)
    if is_present(sorted_keys):
        distinct = empty(buckets, keys.dtype)
        _list_keys(order, 0, distinct)
        repeat_keys.in_parallel(threads, keys.size, distinct, classified.starts, sorted_keys)


class Range(NamedTuple):
    """Of codes, with most of the keys."""

    low: int
    size: int  # 0 if there is no such range.
    common: int  # The excess over `low` of the commonest code in a sample.


@kernel
def dense_range(keys: Span, order: KeyOrder) -> tuple[int, int, int]:
    """Returns the fields of a `Range`."""
    sample, size = (
        on_stack(_SAMPLE_LENGTH, keys),
        least(quotient(keys.size, KEYS_PER_DENSE_CODE), MAX_DENSE_CODES),
    )
    draw_into(as_nullable(keys, order), 0, sample)
    first, best, low, extent = 0, 0, 0, 0
    for last in range(sample.size):
        while not below(code_at(sample, last, order) - code_at(sample, first, order), size):
            first += 1
        if last - first >= best:
            best, low = last - first + 1, code_at(sample, first, order)
            extent = code_at(sample, last, order) - low
    common, repeats = low, 0
    for last in range(sample.size):
        code = code_at(sample, last, order)
        if (
            last > repeats
            and sample[last] == sample[last - repeats - 1]
            and not below(extent, code - low)
        ):
            common, repeats = code, repeats + 1
    # The keys reach further than a sample shows.
    size = least(size, 4 * extent + LANES)
    low -= least_unsigned(low, (size - 1 - extent) >> 1)
    low = least_unsigned(low, shift_right(-1, 64 - bits_of(keys)) - (size - 1))
    return low, size if best >= _MIN_DENSE_SAMPLES else 0, common - low


@parallel
@unrolled
@kernel
def _count_range(
    first: int,
    end: int,
    keys: Span,
    order: KeyOrder,
    dense: Range,
    counts: Span64,
    rest: Span,
    used: Span64,
) -> None:
    """Each chunk has a line of counts. Its other keys go to its own stretch of `rest`."""
    (low, size, common), digits, others = dense, on_stack(_ROOM, 32), on_stack(_ROOM, keys)
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, used.size, keys.size)
        line, place = subspan(counts, chunk * size, size), start
        for at in range(start, stop, BLOCK):
            block, inside, outside = subspan(keys, at, least(BLOCK, stop - at)), 0, 0
            for i in range(0, block.size, LANES):
                prefetch(block, i + READ_AHEAD_KEYS)
                bits, due = load(block, i), (1 << least(block.size - i, LANES)) - 1
                excess = code_of(bits, order) - low
                beyond = ~lane_bits(excess < size) & due
                counted = lane_bits(excess != common) & due ^ beyond
                store_whole(digits, inside, compress(as_lanes(excess, 32), counted))
                store_whole(others, outside, compress(bits, beyond))
                inside, outside = inside + bit_count(counted), outside + bit_count(beyond)
            histogram(subspan(digits, 0, inside), line)
            # One at a time, each count of the common code would wait for the one before.
            line[common] += block.size - inside - outside
            copy(subspan(others, 0, outside), subspan(rest, place, outside))
            place += outside
        used[chunk] = place - start


@kernel
def join_shares(rest: Span, used: Span64) -> int:
    """Close the gaps between chunks' equal shares. Returns the length, or 0 if one has used -1."""
    size = 0
    for chunk in range(used.size):
        if used[chunk] < 0:
            return 0
        start = chunk_range(chunk, used.size, rest.size)[0]
        copy(subspan(rest, start, used[chunk]), subspan(rest, size, used[chunk]))
        size += used[chunk]
    return size


@driver
def count_range(
    keys: np.ndarray, order: KeyOrder, dense: Range, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each code of the range starts among those in it, and the end. And the other keys."""
    size = dense.size
    chunks = max(1, min(threads, keys.size // (MIN_KEYS_PER_OWN_COUNTER * size)))
    counts, used = np.zeros(chunks * size, np.int64), empty(chunks, np.int64)
    rest, starts = empty(keys.size, keys.dtype), empty(size + 1, np.int64)
    _count_range.in_parallel(chunks, chunks, keys, order, dense, counts, rest, used)
    counts_to_places(counts, starts)
    return starts, rest[: join_shares(rest, used)]


@kernel
def _move_lower_keys(order: KeyOrder, low: int, start: int, sorted_keys: Span) -> int:
    """Of the keys from `start`, move those below the code to the front, and count them."""
    end = start
    while end < sorted_keys.size and below(code_at(sorted_keys, end, order), low):
        end += 1
    copy(subspan(sorted_keys, start, end - start), sorted_keys)
    return end - start


@driver
def write_range(
    order: KeyOrder, low: int, starts: np.ndarray, sorted_keys: np.ndarray, threads: int
) -> None:
    """Write what `count_range` counted, among the other keys, which are sorted at the end."""
    size, distinct = int(starts[-1]), empty(starts.size - 1, sorted_keys.dtype)
    first = _move_lower_keys(order, low, size, sorted_keys)
    _list_keys(order, low, distinct)
    repeat_keys.in_parallel(threads, size, distinct, starts, sorted_keys[first:])
