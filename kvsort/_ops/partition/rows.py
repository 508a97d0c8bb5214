"""Partitions in one pass. A sample brackets the wanted places, and only that sliver is sorted.

The sliver's sort is stable, so ties fall as in a sort of the row. The sample has fixed positions,
and so the result is the same on any CPU and any count of threads. If the bracket misses, the row
is sorted.
"""

import numpy as np

from kvsort._encoding.nulls import as_nullable
from kvsort._encoding.rules import KeyOrder
from kvsort._grouping.runs import total_of
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import chunk_range, least, most, quotient
from kvsort._jit.dialect.span import Span, Span64, allocate, clear, on_stack, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import CHUNKS_PER_THREAD, share_threads, threads_for
from kvsort._ops.selection.brackets import Brackets, bracket_around
from kvsort._ops.selection.sliver import BLOCK, Targets, count_lower, keep_sliver, split_row
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_row
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, Rows, outputs_at, rows_of_length, slice_outputs
from kvsort._sort.long.dispatch import sort_presorted
from kvsort._sort.panels import contiguous_rows, copy_rows
from kvsort._sort.presorted import FALLING, UNORDERED, whole_trend, write_run
from kvsort._sort.strategies import suits_bracket

# A long row's sliver has room for the wanted stretch, and for this part of the row. Only common
# keys need more, and a sort of those is quick.
KEYS_PER_SPARE = 4


@kernel
def _fetch(items: Span, positions: Span, target: Span) -> None:
    """`target` may be `positions`. One is out of range only if the keys have been changed."""
    for i in range(target.size):
        target[i] = items[least(most(positions[i], 0), items.size - 1)]


@parallel
@kernel
def _partition_cached_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, length: int, kth: Span64, outputs: Outputs
) -> None:
    """Each on one thread, with none of `_partition_long_rows`' Python between the steps."""
    scratch, chosen = allocate(scratch_needed(length), 32), allocate(length, keys)
    origins, first, last = allocate(length, outputs.positions), kth[0], kth[kth.size - 1]
    for number in range(start, stop):
        row = subspan(keys, number * length, length)
        results = outputs_at(outputs, number * length, length, 0)
        shape = whole_trend(row, order)
        if shape != UNORDERED:
            write_run(0, length, row, shape == FALLING, results)
            continue
        if is_present(results.keys):
            lower, within = split_row(
                row, order, first, last, Targets(chosen, results.keys, 0, False)
            )
        else:
            targets = Targets(origins, results.positions, 0, True)
            lower, within = split_row(row, order, first, last, targets)
            _fetch(row, origins, subspan(chosen, 0, within))
        if within:
            middle = outputs_at(results, lower, within, 0)
            sort_row(subspan(chosen, 0, within), order, output_range(middle, 0), scratch)
            _fetch(origins, middle.positions, middle.positions)
        else:
            sort_row(row, order, output_range(results, 0), scratch)
    release(origins)
    release(chosen)
    release(scratch)


@parallel
@kernel
def _split_chunks(
    first: int, end: int, row: Span, order: KeyOrder, bracket: Brackets, given: Targets
) -> None:
    """`bracket.above` has each chunk's counts of keys below the bracket, and then within it.

    Without sides, this counts them. With sides, it needs those of all chunks but the last.
    """
    (bounds, kept, counts), above = bracket, on_stack(3, 64)
    own, chunks, blocks = (
        Brackets(bounds, kept, above),
        counts.size >> 1,
        quotient(row.size + BLOCK - 1, BLOCK),
    )
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, blocks)
        start, stop, lower, within = start * BLOCK, least(stop * BLOCK, row.size), 0, 0
        for earlier in range(chunk if is_present(given.sides) else 0):
            lower, within = lower + counts[earlier], within + counts[chunks + earlier]
        clear(above)
        above[bounds.size - 1] = within
        targets = Targets(given.sliver, given.sides, lower, given.are_positions)
        keep_sliver(start, stop, as_nullable(row, order), own, targets)
        if chunk + 1 == chunks or not is_present(given.sides):
            counts[chunk] = count_lower(own, stop - start)
            counts[chunks + chunk] = above[bounds.size - 1] - within


@driver
def _split_in_chunks(
    row: np.ndarray, order: KeyOrder, kth: np.ndarray, targets: Targets, threads: int
) -> tuple[int, int]:
    """As `split_row`. A sliver that has too little room counts as a miss."""
    chunks, bounds = 1 if threads == 1 else threads * CHUNKS_PER_THREAD, empty(3, np.uint64)
    first, last, counts = int(kth[0]), int(kth[-1]), empty(2 * chunks, np.int64)
    count, kept = bracket_around(row, order, first, last, bounds)
    bracket, none = Brackets(bounds[:count], kept, counts), absent(targets.sides)
    if chunks > 1:
        counting = Targets(none, none, 0, targets.are_positions)
        _split_chunks.in_parallel(threads, chunks - 1, row, order, bracket, counting)
    _split_chunks.in_parallel(threads, chunks, row, order, bracket, targets)
    lower, within = total_of(counts[:chunks]), total_of(counts[chunks:])
    is_found = lower <= first and last < lower + within and within <= targets.sliver.size
    return (lower, within) if is_found else (0, 0)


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
    threads, room = threads_for(length, threads), int(kth[-1] - kth[0]) + length // KEYS_PER_SPARE
    chosen = empty(min(room, outputs.keys.size), keys.dtype)
    origins = empty(min(room, outputs.positions.size), outputs.positions.dtype)
    for at in range(start * length, stop * length, length):
        row, results = keys[at : at + length], slice_outputs(outputs, at, at + length, 0)
        if is_present(results.keys):
            targets = Targets(chosen, results.keys, 0, False)
            lower, within = _split_in_chunks(row, order, kth, targets, threads)
        else:
            by_position = Targets(origins, results.positions, 0, True)
            lower, within = _split_in_chunks(row, order, kth, by_position, threads)
            chosen = empty(within, keys.dtype)
            _fetch(row, origins, chosen)
        if within:
            middle = slice_outputs(results, lower, lower + within, 0)
            sort_rows(chosen[:within], order, rows_of_length(within), middle, threads)
            _fetch(origins, middle.positions, middle.positions)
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
