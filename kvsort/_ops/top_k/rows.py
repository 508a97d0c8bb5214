"""The first k keys of each row's stable sort, without sorting the rest."""

import numpy as np

from kvsort._encoding.nulls import Nullable, without_nulls
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import least
from kvsort._jit.dialect.span import Span, allocate, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._ops.top_k.threshold import keep_first, select_best, select_in_pieces
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_cached_rows, sort_row
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import (
    Outputs,
    Rows,
    contiguous_row,
    copy_panel,
    long_rows,
    outputs_at,
    rows_before,
    rows_of_length,
    slice_outputs,
)
from kvsort._sort.long.dispatch import sort_long_row
from kvsort._sort.strategies import (
    BY_MINIMUM,
    BY_SORTING,
    BY_THRESHOLD,
    MIN_PIECE_LENGTH,
    top_k_strategy,
)

# All that the pieces of a row select is then sorted, so each must select a small part of itself.
MIN_PIECE_KEYS_PER_WANTED = 64


@driver
def _sort_and_cut(
    keys: np.ndarray,
    order: KeyOrder,
    rows: Rows,
    origins: np.ndarray,
    outputs: Outputs,
    threads: int,
) -> None:
    ranking = empty(keys.size, outputs.positions.dtype)
    sort_rows(keys, order, rows, Outputs(ranking, absent(keys), 0), threads)
    useful = threads_for(outputs.keys.size, threads)
    keep_first.in_parallel(
        useful, keys.size // rows.length, keys, ranking, rows.length, origins, outputs
    )


@driver
def select_by_threshold(
    whole: Nullable, rows: Rows, k: int, outputs: Outputs, threads: int
) -> None:
    """For contiguous rows that suit it. A null ties with the last key that there can be."""
    length, count = rows.length, whole.keys.size // rows.length
    pieces = length // max(MIN_PIECE_LENGTH, k * MIN_PIECE_KEYS_PER_WANTED)
    if pieces <= 1:
        select_in_pieces.in_parallel(threads, count, whole, length, 1, k, outputs)
        return
    origins = empty(count * pieces * k, outputs.positions.dtype)
    best = Outputs(origins, empty(origins.size, whole.keys.dtype), 0)
    select_in_pieces.in_parallel(threads, count * pieces, whole, length, pieces, k, best)
    chosen = Rows(pieces * k, 1, rows.offsets)
    _sort_and_cut(best.keys, whole.order, chosen, origins, outputs, threads)


@driver
def _select_contiguous(
    keys: np.ndarray, order: KeyOrder, rows: Rows, k: int, outputs: Outputs, threads: int
) -> None:
    length, count = rows.length, keys.size // rows.length
    strategy = top_k_strategy(count, length, k, threads)
    if strategy == BY_MINIMUM:
        select_best.in_parallel(threads, count, keys, order, length, outputs)
    elif strategy == BY_SORTING:
        _sort_and_cut(keys, order, rows, absent(outputs.positions), outputs, threads)
    elif strategy == BY_THRESHOLD:
        select_by_threshold(without_nulls(keys, order), rows, k, outputs, threads)
    elif length <= MAX_CACHED_LENGTH:  # The sort leaves out the parts that are not wanted.
        sort_cached_rows.in_parallel(threads, keys.size, keys, order, rows, k, outputs)
    else:
        for row in range(count):
            results = slice_outputs(outputs, row * k, (row + 1) * k, 0)
            sort_long_row(keys[row * length : (row + 1) * length], order, results, threads)


@driver
def select_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, k: int, outputs: Outputs, threads: int
) -> None:
    """Both outputs are wanted, and are blocks `[outer, k, stride]`."""
    positions, values, _ = outputs
    if not values.size:
        return
    if threads > 1:
        threads = threads_for(keys.size, threads)
    length, stride, no_offsets = rows
    if stride == 1:
        _select_contiguous(keys, order, rows, k, outputs, threads)
        return
    # One panel for all: `copy_rows` would take up to a third longer, beside so light a selection.
    copied = empty(keys.size, keys.dtype)
    found = Outputs(empty(values.size, positions.dtype), empty(values.size, keys.dtype), 0)
    copy_panel.in_parallel(threads, length, keys, rows, 0, copied, True)
    _select_contiguous(copied, order, Rows(length, 1, no_offsets), k, found, threads)
    copy_panel(0, k, positions, Rows(k, stride, no_offsets), 0, found.positions, False)
    copy_panel(0, k, values, Rows(k, stride, no_offsets), 0, found.keys, False)


@kernel
def _count_kept(offsets: Span, k: int, starts: Span) -> int:
    starts[0] = 0
    for i in range(1, offsets.size):
        starts[i] = starts[i - 1] + least(k, offsets[i] - offsets[i - 1])
    return starts[offsets.size - 1]


@parallel
@kernel
def _select_in_cached_segments(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, starts: Span, outputs: Outputs
) -> None:
    scratch = allocate(scratch_needed(least(rows.length, MAX_CACHED_LENGTH)), 32)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if 0 < size <= MAX_CACHED_LENGTH:
            kept = outputs_at(outputs, starts[row], starts[row + 1] - starts[row], first)
            sort_row(subspan(keys, first, size), order, output_range(kept, 0), scratch)
    release(scratch)


@driver
def select_in_segments(
    keys: np.ndarray, order: KeyOrder, rows: Rows, k: int, threads: int
) -> np.ndarray:
    """The positions, in the whole array, of up to `k` keys of each segment in turn."""
    starts, threads = empty(rows.offsets.size, np.uint64), threads_for(keys.size, threads)
    positions = empty(_count_kept(rows.offsets, k, starts), np.uint64)
    if not positions.size:
        return positions
    outputs = Outputs(positions, absent(keys), 0)
    _select_in_cached_segments.in_parallel(threads, keys.size, keys, order, rows, starts, outputs)
    for listed in long_rows(keys.size, rows, MAX_CACHED_LENGTH):
        row, first, end = int(listed[0]), int(listed[1]), int(listed[2])
        kept = positions[int(starts[row]) : int(starts[row + 1])]
        best, whole = (Outputs(kept, empty(kept.size, keys.dtype), 0), rows_of_length(end - first))
        _select_contiguous(keys[first:end], order, whole, kept.size, best, threads)
        kept += np.uint64(first)
    return positions
