"""Partitions in one pass. A sample brackets the wanted places, and only that sliver is sorted.

The keys below the bracket go to the front in their input order. Those above it go to the back, a
block at a time from the end. The sliver's sort is stable, so ties fall as in a sort of the row.
The sample has fixed positions, and so the result is the same on any CPU and any count of threads.
If the bracket misses, the row is sorted.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at
from kvsort._encoding.limits import comparable, is_above, set_limits
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load_whole, store_whole
from kvsort._jit.dialect.moves import compress
from kvsort._jit.dialect.scalar import (
    bit_count,
    bit_length,
    chunk_range,
    least,
    most,
    quotient,
    shift_right,
    trailing_zeros,
    truncate,
)
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_numbers, top_bits
from kvsort._jit.dialect.span import (
    Span,
    Span64,
    allocate,
    bits_of,
    copy,
    on_stack,
    prefetch,
    release,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import CHUNKS_PER_THREAD, share_threads, threads_for
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_row
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, Rows, outputs_at, rows_of_length, slice_outputs
from kvsort._sort.long.dispatch import sort_presorted
from kvsort._sort.panels import contiguous_rows, copy_rows
from kvsort._sort.presorted import FALLING, UNORDERED, whole_trend, write_run
from kvsort._sort.sampling import draw_into, margin_for
from kvsort._sort.strategies import suits_bracket
from kvsort._sort.take import READ_AHEAD_KEYS, prefetch_items

# The two sides of a block stay in the first-level cache. It decides the order of the high side.
_BLOCK = 512
# This many keys are compared before any is moved, so that no read waits for a write's address.
_WORD = 64
assert _BLOCK % _WORD == 0  # A hard limit: only a row's last word of marks may be short.
_ROOM = _BLOCK + LANES
_FIXED_SEED = 1
# A miss costs a sort, beside which a wide bracket is cheap in a long row. So the margin gains one
# standard deviation with each this many bits of the length.
_BITS_PER_DEVIATION = 5.0


class _Split(NamedTuple):
    """The work on one row."""

    low: int  # The codes of the bracket, inclusive.
    high: int
    counts: Span64  # For each chunk, its keys below the bracket, within it and above it.
    sliver: Span  # The positions of those within, as uint32.


@kernel
def _choose_bracket(row: Span, order: KeyOrder, first: int, last: int) -> tuple[int, int]:
    """For the places from `first` to `last`. The sliver is a few times as long as the sample."""
    size = 1 << quotient(2 * bit_length(row.size), 3)
    sample, deviations = allocate(size, row), bit_length(row.size) / _BITS_PER_DEVIATION
    draw_into(row, order, _FIXED_SEED, sample)
    bottom, top = quotient(first * size, row.size), quotient(last * size, row.size)
    bottom -= truncate(margin_for(bottom / size, size, deviations)) + 1
    top += truncate(margin_for(top / size, size, deviations)) + 1
    low = code_at(sample, bottom, order) if bottom >= 0 else 0
    high = code_at(sample, top, order) if top < size else shift_right(-1, 64 - bits_of(row))
    release(sample)
    return low, high


class _Limits(NamedTuple):
    under: int  # The code below the bracket, if there is one.
    high: int
    can_be_below: int  # A mask of all lanes, or none.
    as_floats: bool


@inline
def _limits_of(row: Span, order: KeyOrder, split: _Split) -> _Limits:
    codes, limits = on_stack(2, 64), on_stack(2, row)
    codes[0], codes[1] = split.low - (split.low != 0), split.high
    as_floats = set_limits(codes, order, limits)
    return _Limits(limits[0], limits[1], -(split.low != 0), as_floats)


@inline
def _marks_of(keys: Span, order: KeyOrder, limits: _Limits, as_floats: bool) -> tuple[int, int]:
    not_lower, higher = 0, 0
    for i in range(0, _WORD, LANES):
        prefetch(keys, i + READ_AHEAD_KEYS)
        some = comparable(load_whole(keys, i), order, as_floats)
        not_lower |= top_bits(is_above(some, limits.under, as_floats)) << i
        higher |= top_bits(is_above(some, limits.high, as_floats)) << i
    return ~not_lower & limits.can_be_below, higher


@inline
def _sides(
    row: Span, first: int, order: KeyOrder, limits: _Limits, spare: Span
) -> tuple[Span, int, int, int]:
    """`_WORD` keys from `first`, and masks of those below, within and above the bracket."""
    size = least(_WORD, row.size - first)
    keys, due = subspan(row, first, size), shift_right(-1, _WORD - size)
    if size < _WORD:
        copy(keys, spare)
        keys = spare
    if limits.as_floats:  # As a constant, it costs the loop nothing.
        lower, higher = _marks_of(keys, order, limits, True)
    else:
        lower, higher = _marks_of(keys, order, limits, False)
    return keys, lower & due, ~(lower | higher) & due, higher & due


@inline
def _chunk_of(chunk: int, split: _Split, length: int) -> tuple[int, int]:
    blocks = quotient(length + _BLOCK - 1, _BLOCK)
    first, end = chunk_range(chunk, quotient(split.counts.size, 3), blocks)
    return least(first * _BLOCK, length), least(end * _BLOCK, length)


@parallel
@unrolled
@kernel
def _count_sides(first: int, end: int, row: Span, order: KeyOrder, split: _Split) -> None:
    limits, counts, spare = _limits_of(row, order, split), split.counts, on_stack(_WORD, row)
    for chunk in range(first, end):
        (start, stop), lower, higher = _chunk_of(chunk, split, row.size), 0, 0
        for i in range(start, stop, _WORD):
            _, a, _, c = _sides(row, i, order, limits, spare)
            lower, higher = lower + bit_count(a), higher + bit_count(c)
        counts[3 * chunk], counts[3 * chunk + 2] = lower, higher
        counts[3 * chunk + 1] = stop - start - lower - higher


@kernel
def _totals(counts: Span64, chunks: int) -> tuple[int, int, int]:
    lower, within, higher = 0, 0, 0
    for at in range(0, 3 * chunks, 3):
        lower, within, higher = lower + counts[at], within + counts[at + 1], higher + counts[at + 2]
    return lower, within, higher


@inline
def _append(target: Span, count: int, keys: Span, marks: int, origin: int) -> int:
    """Write the marked ones among `_WORD` keys, or their positions if `origin` is not negative."""
    for i in range(0, _WORD, LANES):
        mask, places = (
            marks >> i & (1 << LANES) - 1,
            as_lanes(lane_numbers(), target) + (origin + i),
        )
        items = places if origin >= 0 else as_lanes(load_whole(keys, i), target)
        store_whole(target, count, compress(items, mask))
        count += bit_count(mask)
    return count


@parallel
@unrolled
@kernel
def _write_sides(
    first: int, end: int, row: Span, order: KeyOrder, split: _Split, out: Span, positions: bool
) -> None:
    """Write the keys to `out`, or else their positions. All chunks but the last must be counted.

    No side outgrows the keys that were read up to it, so no copy leaves its target, even if the
    keys have changed since they were counted.
    """
    limits, (_, _, counts, sliver) = _limits_of(row, order, split), split
    size = bits_of(out) >> 3
    lows, highs, spare = on_stack(_ROOM, out), on_stack(_ROOM, out), on_stack(_WORD, row)
    for chunk in range(first, end):
        start, stop = _chunk_of(chunk, split, row.size)
        lower, within, higher = before = _totals(counts, chunk)
        for origin in range(start, stop, _BLOCK):
            low_count, high_count = 0, 0
            for i in range(origin, least(origin + _BLOCK, stop), _WORD):
                keys, a, b, c = _sides(row, i, order, limits, spare)
                # Hardware does not foresee the copies, least of all those that go backwards.
                prefetch_items(out, lower + low_count + _BLOCK, _WORD, size)
                later = out.size - (higher + high_count + _BLOCK + _WORD)
                prefetch_items(out, later, _WORD, size)
                if positions:
                    low_count = _append(lows, low_count, keys, a, most(i, 0))
                    high_count = _append(highs, high_count, keys, c, most(i, 0))
                else:
                    low_count = _append(lows, low_count, keys, a, -1)
                    high_count = _append(highs, high_count, keys, c, -1)
                while b:
                    sliver[within], within, b = i + trailing_zeros(b), within + 1, b & (b - 1)
            copy(subspan(lows, 0, low_count), subspan(out, lower, low_count))
            lower, higher = lower + low_count, higher + high_count
            copy(subspan(highs, 0, high_count), subspan(out, out.size - higher, high_count))
        if 3 * chunk + 3 == counts.size:
            counts[3 * chunk], counts[3 * chunk + 1] = lower - before[0], within - before[1]
            counts[3 * chunk + 2] = higher - before[2]


@kernel
def _fetch(items: Span, positions: Span, target: Span) -> None:
    """`target` may be `positions`. One is out of range only if the keys have been changed."""
    for i in range(target.size):
        target[i] = items[least(positions[i], items.size - 1)]


@parallel
@kernel
def _partition_cached_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, length: int, kth: Span64, outputs: Outputs
) -> None:
    """The steps of `_partition_long_rows`, without the Python between them."""
    words, chosen = allocate(length + scratch_needed(length), 32), allocate(length, keys)
    sliver, scratch = subspan(words, 0, length), subspan(words, length, words.size - length)
    counts, first, last = on_stack(3, 64), kth[0], kth[kth.size - 1]
    for number in range(start, stop):
        row = subspan(keys, number * length, length)
        results = outputs_at(outputs, number * length, length, 0)
        shape = whole_trend(row, order)
        if shape != UNORDERED:
            write_run(0, length, row, shape == FALLING, results)
            continue
        low, high = _choose_bracket(row, order, first, last)
        if is_present(results.keys):
            _write_sides(0, 1, row, order, _Split(low, high, counts, sliver), results.keys, False)
        else:
            split = _Split(low, high, counts, sliver)
            _write_sides(0, 1, row, order, split, results.positions, True)
        if counts[0] <= first and last < counts[0] + counts[1]:
            some, middle = (
                subspan(chosen, 0, counts[1]),
                outputs_at(results, counts[0], counts[1], 0),
            )
            _fetch(row, sliver, some)
            sort_row(some, order, output_range(middle, 0), scratch)
            _fetch(sliver, middle.positions, middle.positions)
        else:
            sort_row(row, order, output_range(results, 0), scratch)
    release(chosen)
    release(words)


@parallel
@driver
def _partition_long_rows(
    start: int,
    stop: int,
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    kth: np.ndarray,
    outputs: Outputs,
    threads: int,
) -> None:
    threads, first, last = threads_for(length, threads), int(kth[0]), int(kth[kth.size - 1])
    chunks = 1 if threads == 1 else threads * CHUNKS_PER_THREAD
    counts, sliver = empty(3 * chunks, np.int64), empty(length, np.uint32)
    for at in range(start * length, stop * length, length):
        row, results = keys[at : at + length], slice_outputs(outputs, at, at + length, 0)
        low, high = _choose_bracket(row, order, first, last)
        split = _Split(low, high, counts, sliver)
        _count_sides.in_parallel(threads, chunks - 1, row, order, split)
        if is_present(results.keys):
            _write_sides.in_parallel(threads, chunks, row, order, split, results.keys, False)
        else:
            _write_sides.in_parallel(threads, chunks, row, order, split, results.positions, True)
        lower, within, _ = _totals(counts, chunks)
        if lower <= first and last < lower + within:
            some, middle = (
                empty(within, keys.dtype),
                slice_outputs(results, lower, lower + within, 0),
            )
            _fetch(row, sliver, some)
            sort_rows(some, order, rows_of_length(within), middle, threads)
            _fetch(sliver, middle.positions, middle.positions)
        else:
            sort_rows(row, order, rows_of_length(length), results, threads)


@driver
def _partition_contiguous(
    keys: np.ndarray, order: KeyOrder, length: int, kth: np.ndarray, outputs: Outputs, threads: int
) -> None:
    count = keys.size // length
    if length <= MAX_CACHED_LENGTH:
        useful = min(threads, count)
        _partition_cached_rows.in_parallel(useful, count, keys, order, length, kth, outputs)
    else:
        outer, inner = share_threads(count, threads)
        _partition_long_rows.in_parallel(outer, count, keys, order, length, kth, outputs, inner)


@driver
def partition_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, kth: np.ndarray, outputs: Outputs, threads: int
) -> None:
    """`kth` is rising places, as uint64. One of the outputs is wanted."""
    if not suits_bracket(keys, rows.length, kth):
        sort_rows(keys, order, rows, outputs, threads)
        return
    if keys.size == rows.length and sort_presorted(keys, order, outputs, threads):
        return
    threads = threads_for(keys.size, threads)
    if rows.stride == 1:
        _partition_contiguous(keys, order, rows.length, kth, outputs, threads)
        return
    positions, moved, _ = outputs
    copied = contiguous_rows(keys, rows, threads)[0]
    found = Outputs(empty(positions.size, positions.dtype), empty(moved.size, moved.dtype), 0)
    _partition_contiguous(copied, order, rows.length, kth, found, threads)
    copy_rows(positions, rows, found.positions, False, threads)
    copy_rows(moved, rows, found.keys, False, threads)
