"""Strategies for one row, chosen by its content. Each uses the threads that are worth waking."""

import numpy as np

from kvsort._encoding.codes import decodes_exactly
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import empty
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_in_cache
from kvsort._sort.layout import Outputs, slice_outputs
from kvsort._sort.long.chunks import sort_by_chunks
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
    turn_ties_back,
    write_merged,
    write_run,
)

# With fewer, one row's sort is nearly done by the time that a thread has woken.
MIN_KEYS_PER_THREAD_IN_ROW = 20_000
# Counting or merging this many keys takes as long as sorting one.
LIGHT_KEYS = 4
# Each thread's counter for a code costs about as much as splitting this many keys.
KEYS_PER_COUNTER = 2
# Chunks lose to a scatter once their levels of splits cost as much. That is soon where indices are
# split too, and sooner for 64-bit keys, which are fetched again from all over the row.
MAX_CHUNKED_LENGTH = 1 << 22
MAX_CHUNKED_BYTES_WITH_INDICES = 3 << 19

IN_CACHE, COUNTING, CHUNKS, PARTITION = range(4)


@driver
def threads_in_row(length: int, threads: int) -> int:
    return max(1, min(threads, length // MIN_KEYS_PER_THREAD_IN_ROW))


@driver
def _places_wanted(outputs: Outputs) -> int:
    return max(outputs.positions.size, outputs.keys.size)


@driver
def strategy_for_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> int:
    """For a row that has no order to use."""
    size = keys.size
    if size <= MAX_CACHED_LENGTH and threads == 1:
        return IN_CACHE
    # Positions scattered to 65,536 places miss the cache, but 16-bit keys alone need no scatter.
    narrow = keys.itemsize == 1 or (keys.itemsize == 2 and not outputs.positions.size)
    if narrow and _places_wanted(outputs) == size:
        is_exact = not outputs.keys.size or not order.nan_mask or decodes_exactly(keys, order)
        if size > KEYS_PER_COUNTER * (threads << 8 * keys.itemsize) and is_exact:
            return COUNTING  # One pass, and the keys are made from their codes.
    are_words = keys.itemsize <= 4 and not outputs.positions.size
    longest = MAX_CHUNKED_BYTES_WITH_INDICES // max(keys.itemsize, 4)
    if size <= (MAX_CHUNKED_LENGTH if are_words else longest):
        return CHUNKS  # Vector splits into buckets, and then each in cache.
    return PARTITION  # One scatter into buckets, and then each in cache.


@driver
def _sort_unordered(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    threads = threads_in_row(keys.size // (LIGHT_KEYS if keys.itemsize == 1 else 1), threads)
    strategy = strategy_for_row(keys, order, outputs, threads)
    if strategy == IN_CACHE:
        sort_in_cache(keys, order, outputs)
    elif strategy == CHUNKS:
        sort_by_chunks(keys, order, outputs, threads)
    elif strategy == COUNTING:
        sort_by_counting(keys, order, outputs, threads)
    else:
        sort_by_partition(keys, order, outputs, threads)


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
        _sort_unordered(stray_keys, order, ranking, threads)
        find_gaps(threads_in_row(count * KEYS_PER_STRAY, threads), count, keys, order, strays)
        keep_rising(strays.gaps)
    write_merged(threads, _places_wanted(outputs), keys, strays, outputs)


@driver
def sort_presorted(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> bool:
    """Use the order that the row already has, if that is nearly all of it. Says whether it was."""
    if trend(keys, order) == UNORDERED:
        return False
    marks = empty((keys.size + 62) >> 6, np.uint64)
    threads = threads_in_row(keys.size // LIGHT_KEYS, threads)
    mark_falls(threads, marks.size, keys, order, marks)
    falls = count_falls(marks)
    if falls == 0 or falls == keys.size - 1:
        write_run(threads, _places_wanted(outputs), keys, falls > 0, outputs)
        return True
    if (keys.size - falls) * KEYS_PER_STRAY <= keys.size:
        if not turn_ties_back(keys, order, marks, slice_outputs(outputs, 0, 0, 0)):
            return False
        write_run(threads, _places_wanted(outputs), keys, True, outputs)
        return turn_ties_back(keys, order, marks, outputs)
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
