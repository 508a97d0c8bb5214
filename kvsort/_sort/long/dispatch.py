"""Strategies for one row, chosen by its content. Each uses the threads that are worth waking."""

import numpy as np

from kvsort._encoding.codes import decodes_exactly
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_windows
from kvsort._sort.layout import Outputs
from kvsort._sort.long.counting import sort_by_counting
from kvsort._sort.long.plan import sort_by_partition
from kvsort._sort.presorted import (
    KEYS_PER_STRAY,
    UNORDERED,
    Strays,
    count_falls,
    find_gaps,
    keep_rising,
    keep_runs,
    list_strays,
    mark_falls,
    trend,
    write_merged,
    write_run,
)

# The phases of one long row each wake their threads anew.
MIN_KEYS_PER_THREAD_IN_ROW = 1 << 16
# Each window repeats the row's first splits, so more threads than this add nothing.
MAX_WINDOWS = 4
# A shorter one is done before its thread has woken.
MIN_KEYS_PER_WINDOW = 24_000

WINDOWS, COUNTING, PARTITION = range(3)


@driver
def threads_in_row(length: int, threads: int) -> int:
    return max(1, min(threads, length // MIN_KEYS_PER_THREAD_IN_ROW))


@driver
def _places_wanted(outputs: Outputs) -> int:
    return max(outputs.positions.size, outputs.keys.size)


@driver
def strategy_for_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs) -> int:
    """For a row that has no order to use."""
    if keys.size <= MAX_CACHED_LENGTH:
        return WINDOWS  # Each thread splits off its own stretch of the result.
    # Positions scattered to 65,536 places miss the cache, but 16-bit keys alone need no scatter.
    narrow = keys.itemsize == 1 or (keys.itemsize == 2 and not outputs.positions.size)
    narrow = narrow and _places_wanted(outputs) == keys.size
    if narrow and (not outputs.keys.size or not order.nan_mask or decodes_exactly(keys, order)):
        return COUNTING  # One pass, and the keys are made from their codes.
    return PARTITION  # One scatter into buckets, and then each in cache.


@driver
def _sort_unordered(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    strategy = strategy_for_row(keys, order, outputs)
    if strategy == WINDOWS:
        windows = max(1, min(threads, MAX_WINDOWS, keys.size // MIN_KEYS_PER_WINDOW))
        sort_windows(windows, windows, windows, keys, order, outputs)
    elif strategy == COUNTING:
        sort_by_counting(keys, order, outputs, threads_in_row(keys.size, threads))
    else:
        sort_by_partition(keys, order, outputs, threads_in_row(keys.size, threads))


@driver
def _merge_strays(
    keys: np.ndarray, order: KeyOrder, runs: np.ndarray, count: int, outputs: Outputs, threads: int
) -> None:
    indices = empty(3 * count, np.uint64)
    strays = Strays(runs, indices[:count], indices[count : 2 * count], indices[2 * count :])
    if count:
        stray_keys = empty(count, keys.dtype)
        list_strays(keys, strays, stray_keys)
        ranking = Outputs(strays.ranking, stray_keys[:0], 0)
        _sort_unordered(stray_keys, order, ranking, threads_in_row(count, threads))
        find_gaps(threads_in_row(count * KEYS_PER_STRAY, threads), count, keys, order, strays)
        keep_rising(strays.gaps)
    write_merged(threads, _places_wanted(outputs), keys, strays, outputs)


@driver
def sort_presorted(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> bool:
    """Use the order that the row already has, if that is nearly all of it. Says whether it was."""
    if trend(keys, order) == UNORDERED:
        return False
    # These passes are several times quicker than a sort, and so is each thread's share.
    marks, threads = (
        empty((keys.size + 62) >> 6, np.uint64),
        threads_in_row(keys.size >> 2, threads),
    )
    mark_falls(threads, marks.size, keys, order, marks)
    falls = count_falls(marks)
    if falls == 0 or falls == keys.size - 1:
        write_run(threads, _places_wanted(outputs), keys, falls > 0, outputs)
        return True
    if 2 * falls * KEYS_PER_STRAY > keys.size + 2 * KEYS_PER_STRAY:
        return False
    runs = empty(2 * falls + 2, np.uint64)
    used, count = keep_runs(keys, order, marks, runs)
    if count * KEYS_PER_STRAY > keys.size:
        return False
    _merge_strays(keys, order, runs[:used], count, outputs, threads)
    return True


@driver
def sort_long_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """The outputs may be shorter than the row: then they get the start of its result."""
    if not sort_presorted(keys, order, outputs, threads):
        _sort_unordered(keys, order, outputs, threads)
