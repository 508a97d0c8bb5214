"""Sorting every row of one column. `strategy_for` picks by shape, and `long` goes on by content."""

import numpy as np

from kvsort._encoding.rules import KeyArray, KeyOrder
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.parallel import parallel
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
    slice_outputs,
    write_single_keys,
)
from kvsort._sort.long.dispatch import sort_long_row, threads_in_row
from kvsort._sort.presorted import first_row_has_strays

# Waking a thread takes about as long as sorting a third of this many keys.
MIN_KEYS_PER_THREAD = 1 << 15
# With this many jobs each, threads that take whole jobs finish close together. With fewer, they
# share each job instead.
MIN_JOBS_PER_THREAD = 4
# Memory is quick in stretches of a few cache lines, so a panel is that wide if it then still fits
# the second-level cache. It is also large enough to hide the cost of its calls.
MIN_PANEL_ROWS, WIDE_PANEL_ROWS = 16, 64
PANEL_KEYS = 1 << 16
# From Python, looking for strays costs a microsecond, and merging them about ten for each row.
MIN_LENGTH_TO_EXAMINE = 1 << 13

SEGMENTS, SINGLE_KEYS, LANES, PANELS, SHEETS, CACHED, ONE_BY_ONE = range(7)


@driver
def threads_for(key_count: int, threads: int) -> int:
    return 1 if threads == 1 else max(1, min(threads, key_count // MIN_KEYS_PER_THREAD))


@driver
def share_threads(jobs: int, threads: int) -> tuple[int, int]:
    """The threads that take whole jobs, and those that share each job."""
    return (threads, 1) if jobs >= MIN_JOBS_PER_THREAD * threads else (1, threads)


@driver
def strategy_for(key_count: int, rows: Rows) -> int:
    length, stride = rows.length, rows.stride
    if rows.offsets.size:
        return SEGMENTS  # Each goes by its own length.
    if length == 1:
        return SINGLE_KEYS
    if stride > 1:
        # Eight short ones share each step, wherever they lie. Others are copied to be contiguous.
        return LANES if length <= MAX_LANE_LENGTH else PANELS
    if length <= MAX_PACKED_LENGTH:
        return SHEETS  # A key and its index fit one word, and neighbouring rows share each step.
    if length > MAX_CACHED_LENGTH or key_count == length >= MIN_LENGTH_TO_EXAMINE:
        return ONE_BY_ONE  # Worth a look at its content, and threads of its own.
    return CACHED


@driver
def sort_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, outputs: Outputs, threads: int
) -> None:
    """Write each row's stable argsort, its sorted keys, or both."""
    size = keys.size
    if not size:
        return
    strategy = strategy_for(size, rows)
    if strategy == CACHED and rows.length >= MIN_LENGTH_TO_EXAMINE:
        strategy = ONE_BY_ONE if first_row_has_strays(keys, order, rows.length) else CACHED
    if threads > 1 and strategy != ONE_BY_ONE:
        threads = threads_for(size, threads)
    if strategy == SHEETS:
        sort_sheets(threads, size, keys, order, rows.length, outputs, rows.offsets, rows.offsets)
    elif strategy == CACHED:
        sort_cached_rows(threads, size, keys, order, rows, rows.length, outputs)
    elif strategy == LANES:
        sort_short_rows(threads, size, keys, order, rows, outputs)
    elif strategy == SINGLE_KEYS:
        write_single_keys(threads, size, keys, outputs)
    elif strategy == ONE_BY_ONE:
        _sort_long_rows(keys, order, rows, rows.length, outputs, threads)
    elif strategy == PANELS:
        panels = panels_in(size, rows.length)
        outer, inner = share_threads(panels, threads)
        _sort_panels(outer, panels, (keys, order), rows, outputs, inner)
    else:
        longest = longest_segment(rows.offsets)
        sort_short_rows(threads, size, keys, order, rows, outputs)
        if longest > MAX_LANE_LENGTH:
            sort_cached_rows(threads, size, keys, order, rows, 0, outputs)
        if longest > MAX_CACHED_LENGTH:
            _sort_long_rows(keys, order, rows, longest, outputs, threads)


@driver
def _sort_long_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, longest: int, outputs: Outputs, threads: int
) -> None:
    if rows.length == keys.size and not rows.offsets.size:
        sort_long_row(keys, order, outputs, threads)
        return
    listed = long_rows(keys.size, rows, min(longest - 1, MAX_CACHED_LENGTH))
    shared = threads_in_row(longest, threads) == threads
    shared = shared and longest * MIN_JOBS_PER_THREAD * threads > keys.size
    outer, inner = (1, threads) if shared or len(listed) == 1 else (threads, 1)
    _sort_listed_rows(
        outer, len(listed), keys, order, listed, rows.offsets.size > 0, outputs, inner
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
def rows_in_panel(length: int) -> int:
    rows = max(PANEL_KEYS // length, min(2 * PANEL_KEYS // length, WIDE_PANEL_ROWS))
    return max(rows // MIN_PANEL_ROWS, 1) * MIN_PANEL_ROWS


@driver
def panels_in(key_count: int, length: int) -> int:
    return -(-key_count // (rows_in_panel(length) * length))


@driver
def sort_panel(
    column: KeyArray, rows: Rows, number: int, outputs: Outputs, for_payloads: bool, threads: int
) -> np.ndarray:
    """Fill the outputs for one panel. Returns its own positions, if they are wanted."""
    (keys, order), (positions, sorted_keys, _), (length, _, nothing) = column, outputs, rows
    first = number * rows_in_panel(length)
    size = min(rows_in_panel(length) * length, keys.size - first * length)
    panel, useful = empty(size, keys.dtype), threads_for(size, threads)
    found = empty(size if for_payloads or positions.size else 0, positions.dtype)
    done = Outputs(found, empty(min(size, sorted_keys.size), keys.dtype), 0)
    copy_panel(useful, length, keys, rows, first, panel, True)
    if length <= MAX_PACKED_LENGTH:
        sort_sheets(useful, size, panel, order, length, done, nothing, nothing)
    elif length <= MAX_CACHED_LENGTH:
        sort_cached_rows(useful, size, panel, order, Rows(length, 1, nothing), length, done)
    else:
        _sort_long_rows(panel, order, Rows(length, 1, nothing), length, done, useful)
    if positions.size:
        copy_panel(useful, length, positions, rows, first, found, False)
    if sorted_keys.size:
        copy_panel(useful, length, sorted_keys, rows, first, done.keys, False)
    return found


@parallel
@driver
def _sort_panels(
    start: int, stop: int, column: KeyArray, rows: Rows, outputs: Outputs, threads: int
) -> None:
    for number in range(start, stop):
        sort_panel(column, rows, number, outputs, False, threads)
