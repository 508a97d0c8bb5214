"""The first k keys of each row's stable sort, without sorting the rest."""

import numpy as np

from kvsort._encoding.nulls import Nullable, without_nulls
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import least
from kvsort._jit.dialect.span import Span, allocate, part, release
from kvsort._jit.parallel import parallel
from kvsort._ops.top_k.threshold import keep_first, select_in_pieces
from kvsort._sort.cached.parts import room_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_cached_rows, sort_row
from kvsort._sort.cached.window import window_of
from kvsort._sort.dispatch import sort_rows, threads_for
from kvsort._sort.lanes import MAX_LANE_LENGTH
from kvsort._sort.layout import (
    Outputs,
    Rows,
    contiguous_row,
    copy_panel,
    long_rows,
    part_of_outputs,
    rows_before,
    slice_outputs,
)
from kvsort._sort.long.dispatch import sort_long_row

# With fewer keys than this for each one wanted, some of the groups that give the threshold are
# empty, every key passes it, and sorting the whole row is quicker.
MIN_KEYS_PER_WANTED = 16
# A shorter row takes no longer in one network than the two sorts that a threshold needs.
MIN_LENGTH_FOR_THRESHOLD = 128
# Longer rows are cut into pieces, for threads to share and to bound the scratch. All that the
# pieces select is then sorted, so they must select a small part of themselves.
MIN_PIECE_LENGTH = 1 << 18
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
    sort_rows(keys, order, rows, Outputs(ranking, keys[:0], 0), threads)
    useful = threads_for(outputs.keys.size, threads)
    keep_first(useful, keys.size // rows.length, keys, ranking, rows.length, origins, outputs)


@driver
def suits_threshold(length: int, k: int) -> bool:
    return length >= k * MIN_KEYS_PER_WANTED and length >= MIN_LENGTH_FOR_THRESHOLD


@driver
def select_by_threshold(
    whole: Nullable, rows: Rows, k: int, outputs: Outputs, threads: int
) -> None:
    """For contiguous rows that suit it. A null ties with the last key that there can be."""
    length, count = rows.length, whole.keys.size // rows.length
    pieces = length // max(MIN_PIECE_LENGTH, k * MIN_PIECE_KEYS_PER_WANTED)
    if pieces <= 1:
        select_in_pieces(threads, count, whole, length, 1, k, outputs)
        return
    origins = empty(count * pieces * k, outputs.positions.dtype)
    best = Outputs(origins, empty(origins.size, whole.keys.dtype), 0)
    select_in_pieces(threads, count * pieces, whole, length, pieces, k, best)
    chosen = Rows(pieces * k, 1, rows.offsets)
    _sort_and_cut(best.keys, whole.order, chosen, origins, outputs, threads)


@driver
def _select_contiguous(
    keys: np.ndarray, order: KeyOrder, rows: Rows, k: int, outputs: Outputs, threads: int
) -> None:
    length, count = rows.length, keys.size // rows.length
    if length <= MAX_LANE_LENGTH:
        _sort_and_cut(keys, order, rows, outputs.positions[:0], outputs, threads)
        return
    if not suits_threshold(length, k):
        # A sort leaves out the parts and the buckets that are not wanted.
        if length <= MAX_CACHED_LENGTH:
            sort_cached_rows(threads, keys.size, keys, order, rows, k, outputs)
            return
        for row in range(count):
            results = slice_outputs(outputs, row * k, (row + 1) * k, 0)
            sort_long_row(keys[row * length : (row + 1) * length], order, results, threads)
        return
    select_by_threshold(without_nulls(keys, order), rows, k, outputs, threads)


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
    copied = empty(keys.size, keys.dtype)
    found = Outputs(empty(values.size, positions.dtype), empty(values.size, keys.dtype), 0)
    copy_panel(threads, length, keys, rows, 0, copied, True)
    _select_contiguous(copied, order, Rows(length, 1, no_offsets), k, found, threads)
    copy_panel(1, k, positions, Rows(k, stride, no_offsets), 0, found.positions, False)
    copy_panel(1, k, values, Rows(k, stride, no_offsets), 0, found.keys, False)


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
    scratch = allocate(room_needed(least(rows.length, MAX_CACHED_LENGTH)), 32)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if 0 < size <= MAX_CACHED_LENGTH:
            kept = part_of_outputs(outputs, starts[row], starts[row + 1] - starts[row], first)
            sort_row(part(keys, first, size), order, window_of(kept, 0), scratch)
    release(scratch)


@kernel
def _add_origin(positions: Span, origin: int) -> None:
    for i in range(positions.size):
        positions[i] += origin


@driver
def select_in_segments(
    keys: np.ndarray, order: KeyOrder, rows: Rows, k: int, threads: int
) -> np.ndarray:
    """The positions, in the whole array, of up to `k` keys of each segment in turn."""
    starts, threads = empty(rows.offsets.size, np.uint64), threads_for(keys.size, threads)
    positions = empty(_count_kept(rows.offsets, k, starts), np.uint64)
    if not positions.size:
        return positions
    outputs = Outputs(positions, keys[:0], 0)
    _select_in_cached_segments(threads, keys.size, keys, order, rows, starts, outputs)
    for listed in long_rows(keys.size, rows, MAX_CACHED_LENGTH):
        row, first, end = int(listed[0]), int(listed[1]), int(listed[2])
        kept = positions[int(starts[row]) : int(starts[row + 1])]
        best, whole = (
            Outputs(kept, empty(kept.size, keys.dtype), 0),
            Rows(end - first, 1, starts[:0]),
        )
        _select_contiguous(keys[first:end], order, whole, kept.size, best, threads)
        _add_origin(kept, first)
    return positions
