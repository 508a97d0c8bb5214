"""Sorting every row of an array. `sort_rows` and `sort_long_row` between them pick the strategy."""

import numpy as np

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, parallel
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_cached_rows
from kvsort._sort.layout import copy_panel, list_rows, longest_segment
from kvsort._sort.long.dispatch import sort_long_row, threads_in_row
from kvsort._sort.short.bare_rows import sort_bare_rows, suits_bare_network
from kvsort._sort.short.lanes import MAX_LANE_LENGTH, sort_short_rows

# Waking a thread takes about as long as sorting a third of this many keys.
MIN_KEYS_PER_THREAD = 1 << 15
# With this many jobs each, threads that take whole jobs finish close together. With fewer, they
# share each job instead.
MIN_JOBS_PER_THREAD = 4
# A panel uses whole cache lines of 32-bit keys, and is large enough to hide the cost of its calls.
MIN_PANEL_ROWS = 16
PANEL_KEYS = 1 << 16


@driver
def threads_for(key_count: int, threads: int) -> int:
    return max(1, min(threads, key_count // MIN_KEYS_PER_THREAD))


@driver
def sort_rows(
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    stride: int,
    offsets: np.ndarray,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    """Write each row's stable argsort, its sorted keys, or both. `layout` explains the rows."""
    if not keys.size:
        return
    threads = threads_for(keys.size, threads)
    bare = sorted_keys.size > 0 and not positions.size and not offsets.size and stride == 1
    if bare and suits_bare_network(keys.itemsize, length):
        # With no positions to keep, a network can take whole keys and has no ties to settle.
        sort_bare_rows(threads, keys.size, keys, order, length, offsets, sorted_keys)
        return
    longest = longest_segment(offsets) if offsets.size else length
    if offsets.size or longest <= MAX_LANE_LENGTH:
        # Too short to pay for a call each: eight rows go through one network, wherever they lie.
        sort_short_rows(
            threads, keys.size, keys, order, length, stride, offsets, positions, sorted_keys
        )
    if longest <= MAX_LANE_LENGTH:
        return
    if stride == 1:
        _sort_contiguous(keys, order, length, offsets, longest, positions, sorted_keys, threads)
        return
    # Longer rows along other axes are copied out, a panel at a time, to be contiguous.
    rows = max(MIN_PANEL_ROWS, PANEL_KEYS // length // MIN_PANEL_ROWS * MIN_PANEL_ROWS)
    panels = -(-keys.size // (rows * length))
    outer, inner = (threads, 1) if panels >= MIN_JOBS_PER_THREAD * threads else (1, threads)
    _sort_panels(
        outer, panels, keys, order, length, stride, offsets, rows, positions, sorted_keys, inner
    )


@driver
def _sort_contiguous(
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    offsets: np.ndarray,
    longest: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    if offsets.size or longest <= MAX_CACHED_LENGTH:
        sort_cached_rows(threads, keys.size, keys, order, length, offsets, positions, sorted_keys)
    if longest <= MAX_CACHED_LENGTH:
        return
    if length == keys.size and not offsets.size:
        sort_long_row(keys, order, 0, positions, sorted_keys, threads_in_row(length, threads))
        return
    firsts = np.empty(keys.size // MAX_CACHED_LENGTH, np.uint64)
    sizes = np.empty(firsts.size, np.uint64)
    count = list_rows(keys.size, length, offsets, MAX_CACHED_LENGTH, firsts, sizes)
    shared = threads_in_row(longest, threads) == threads
    shared = shared and longest * MIN_JOBS_PER_THREAD * threads > keys.size
    outer, inner = (1, threads) if shared or count == 1 else (threads, 1)
    absolute = offsets.size > 0
    _sort_long_rows(
        outer, count, keys, order, firsts, sizes, absolute, positions, sorted_keys, inner
    )


@parallel
@driver
def _sort_long_rows(
    start: int,
    stop: int,
    keys: np.ndarray,
    order: KeyOrder,
    firsts: np.ndarray,
    sizes: np.ndarray,
    absolute: bool,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    for row in range(start, stop):
        first, size = int(np.int64(firsts[row])), int(np.int64(sizes[row]))
        where = slice(first, first + size)
        useful = threads_in_row(size, threads)
        origin = first if absolute else 0
        sort_long_row(keys[where], order, origin, positions[where], sorted_keys[where], useful)


@parallel
@driver
def _sort_panels(
    start: int,
    stop: int,
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    stride: int,
    no_offsets: np.ndarray,
    rows: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    for first in range(start * rows, stop * rows, rows):
        size = min(rows * length, keys.size - first * length)
        panel = np.empty(size, keys.dtype)
        found = np.empty(min(size, positions.size), positions.dtype)
        moved = np.empty(min(size, sorted_keys.size), keys.dtype)
        useful = threads_for(size, threads)
        copy_panel(useful, length, keys, length, stride, first, panel, True)
        _sort_contiguous(panel, order, length, no_offsets, length, found, moved, useful)
        if found.size:
            copy_panel(useful, length, positions, length, stride, first, found, False)
        if moved.size:
            copy_panel(useful, length, sorted_keys, length, stride, first, moved, False)
