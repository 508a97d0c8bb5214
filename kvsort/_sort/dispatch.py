"""Sorting every row of one array of keys, by the strategy that suits their shape."""

import numpy as np

from kvsort._encoding.rules import KeyArray, KeyOrder
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import (
    MIN_JOBS_PER_THREAD,
    share_threads,
    threads_for,
    threads_in_row,
)
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_cached_rows
from kvsort._sort.cached.sheets import sort_sheets
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH
from kvsort._sort.lanes import MAX_LANE_LENGTH, sort_short_rows
from kvsort._sort.layout import (
    Outputs,
    Rows,
    copy_panel,
    long_rows,
    longest_segment,
    panels_in,
    rows_in_panel,
    rows_of_length,
    slice_outputs,
    write_single_keys,
)
from kvsort._sort.long.dispatch import sort_long_row
from kvsort._sort.strategies import (
    ACROSS_LANES,
    CACHED,
    ONE_BY_ONE,
    PANELS,
    SHEETS,
    SINGLE_KEYS,
    strategy_for,
)


@driver
def sort_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, outputs: Outputs, threads: int
) -> None:
    """Write each row's stable argsort, its sorted keys, or both."""
    size = keys.size
    if not size:
        return
    strategy = strategy_for(size, rows)
    if threads > 1 and strategy != ONE_BY_ONE:
        threads = threads_for(size, threads)
    if strategy == SHEETS:
        length, no_items = rows.length, absent(keys)
        sort_sheets.in_parallel(threads, size, keys, order, length, outputs, no_items, no_items)
    elif strategy == CACHED:
        sort_cached_rows.in_parallel(threads, size, keys, order, rows, rows.length, outputs)
    elif strategy == ACROSS_LANES:
        sort_short_rows.in_parallel(threads, size, keys, order, rows, outputs)
    elif strategy == SINGLE_KEYS:
        write_single_keys.in_parallel(threads, size, keys, outputs)
    elif strategy == ONE_BY_ONE:
        _sort_long_rows(keys, order, rows, rows.length, outputs, threads)
    elif strategy == PANELS:
        panels = panels_in(size, rows.length)
        outer, inner = share_threads(panels, threads)
        _sort_panels.in_parallel(outer, panels, (keys, order), rows, outputs, inner)
    else:
        longest = longest_segment(rows.offsets)
        sort_short_rows.in_parallel(threads, size, keys, order, rows, outputs)
        if longest > MAX_LANE_LENGTH:
            sort_cached_rows.in_parallel(threads, size, keys, order, rows, 0, outputs)
        if longest > MAX_CACHED_LENGTH:
            _sort_long_rows(keys, order, rows, longest, outputs, threads)


@driver
def _sort_long_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, longest: int, outputs: Outputs, threads: int
) -> None:
    if rows.length == keys.size and not is_present(rows.offsets):
        sort_long_row(keys, order, outputs, threads)
        return
    listed = long_rows(keys.size, rows, min(longest - 1, MAX_CACHED_LENGTH))
    shared = threads_in_row(longest, threads) == threads
    shared = shared and longest * MIN_JOBS_PER_THREAD * threads > keys.size
    outer, inner = (1, threads) if shared or len(listed) == 1 else (threads, 1)
    _sort_listed_rows.in_parallel(
        outer, len(listed), keys, order, listed, is_present(rows.offsets), outputs, inner
    )


@parallel
@driver
def _sort_listed_rows(
    start: int,
    stop: int,
    keys: np.ndarray,
    order: KeyOrder,
    listed: np.ndarray,
    absolute: bool,
    outputs: Outputs,
    threads: int,
) -> None:
    for row in range(start, stop):
        first, end = int(listed[row, 1]), int(listed[row, 2])
        results = slice_outputs(outputs, first, end, first if absolute else 0)
        sort_long_row(keys[first:end], order, results, threads)


@driver
def sort_panel(
    column: KeyArray, rows: Rows, number: int, outputs: Outputs, for_payloads: bool, threads: int
) -> np.ndarray:
    """Fill the outputs for one panel. Returns its own positions, if they are wanted."""
    (keys, order), (positions, sorted_keys, _), length = column, outputs, rows.length
    lines, no_items = rows_of_length(length), absent(keys)
    first = number * rows_in_panel(length)
    size = min(rows_in_panel(length) * length, keys.size - first * length)
    panel, useful = empty(size, keys.dtype), threads_for(size, threads)
    found = empty(size if for_payloads or is_present(positions) else 0, positions.dtype)
    done = Outputs(found, empty(min(size, sorted_keys.size), keys.dtype), 0)
    copy_panel.in_parallel(useful, length, keys, rows, first, panel, True)
    if length <= MAX_PACKED_LENGTH:
        sort_sheets.in_parallel(useful, size, panel, order, length, done, no_items, no_items)
    elif length <= MAX_CACHED_LENGTH:
        sort_cached_rows.in_parallel(useful, size, panel, order, lines, length, done)
    else:
        _sort_long_rows(panel, order, lines, length, done, useful)
    if is_present(positions):
        copy_panel.in_parallel(useful, length, positions, rows, first, found, False)
    if is_present(sorted_keys):
        copy_panel.in_parallel(useful, length, sorted_keys, rows, first, done.keys, False)
    return found


@parallel
@driver
def _sort_panels(
    start: int, stop: int, column: KeyArray, rows: Rows, outputs: Outputs, threads: int
) -> None:
    for number in range(start, stop):
        sort_panel(column, rows, number, outputs, False, threads)
