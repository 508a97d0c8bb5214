"""Sorting one row by the strategy that suits its content, on the threads that it is worth."""

import numpy as np

from kvsort._encoding.codes import decodes_exactly, restore_tied_keys
from kvsort._encoding.packing import code_range
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.thread_counts import threads_in_row
from kvsort._sort.cached.rows import sort_in_cache
from kvsort._sort.layout import Outputs, places_wanted, slice_outputs
from kvsort._sort.long.chunks import sort_by_chunks
from kvsort._sort.long.counting import (
    Range,
    count_range,
    dense_range,
    repeat_keys,
    sort_by_counting,
    write_range,
)
from kvsort._sort.long.repeats import (
    MIN_LENGTH_TO_COUNT_REPEATS,
    Counted,
    count_repeats,
    place_rest,
    scatter_repeats,
)
from kvsort._sort.long.sample_sort import sample_sort
from kvsort._sort.presorted import (
    KEYS_PER_STRAY,
    UNORDERED,
    Strays,
    count_descents,
    find_gaps,
    keep_rising,
    keep_runs,
    list_strays,
    mark_descents,
    trend,
    turn_ties_back,
    write_merged,
    write_run,
)
from kvsort._sort.strategies import (
    CHUNKS,
    COUNTING,
    IN_CACHE,
    MAX_CHUNKED_BYTES_WITH_INDICES,
    strategy_for_row,
)

# Counting or merging this many keys takes as long as sorting one.
LIGHT_KEYS = 4
# Codes of a smaller range fit a word beside an index, so their ties cost an argsort nothing, and
# counting them would be slower. The first few keys tell.
MIN_BITS_TO_LABEL, _FEW = 23, 64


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
        sample_sort(keys, order, outputs, threads)


@driver
def _merge_strays(
    keys: np.ndarray, order: KeyOrder, runs: np.ndarray, count: int, outputs: Outputs, threads: int
) -> None:
    indices = empty(3 * count, np.uint64)
    strays = Strays(runs, indices[:count], indices[count : 2 * count], indices[2 * count :])
    if count:
        stray_keys = empty(count, keys.dtype)
        list_strays(keys, strays, stray_keys)
        ranking = Outputs(strays.ranking, absent(stray_keys), 0)
        _sort_unordered(stray_keys, order, ranking, threads)
        find_gaps.in_parallel(
            threads_in_row(count * KEYS_PER_STRAY, threads), count, keys, order, strays
        )
        keep_rising(strays.gaps)
    write_merged.in_parallel(threads, places_wanted(outputs), keys, strays, outputs)


@driver
def sort_presorted(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> bool:
    """Use the order that the row already has, if that is nearly all of it. Says whether it was."""
    if trend(keys, order) == UNORDERED:
        return False
    marks = empty((keys.size + 62) >> 6, np.uint64)
    threads = threads_in_row(keys.size // LIGHT_KEYS, threads)
    mark_descents.in_parallel(threads, marks.size, keys, order, marks)
    descents = count_descents(marks)
    if descents == 0 or descents == keys.size - 1:
        write_run.in_parallel(threads, places_wanted(outputs), keys, descents > 0, outputs)
        return True
    if (keys.size - descents) * KEYS_PER_STRAY <= keys.size:
        if not turn_ties_back(keys, order, marks, slice_outputs(outputs, 0, 0, 0)):
            return False
        write_run.in_parallel(threads, places_wanted(outputs), keys, True, outputs)
        return turn_ties_back(keys, order, marks, outputs)
    if 2 * descents * KEYS_PER_STRAY > keys.size + 2 * KEYS_PER_STRAY:
        return False
    runs = empty(2 * descents + 2, np.uint64)
    used, count = keep_runs(keys, order, marks, runs)
    if count * KEYS_PER_STRAY > keys.size:
        return False
    _merge_strays(keys, order, runs[:used], count, outputs, threads)
    return True


@driver
def repeated_keys(counted: Counted, order: KeyOrder, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The first key of each run of ties in the sort, and where each run starts, and the end."""
    size = counted.rest.size
    done = Outputs(empty(size, np.uint64), empty(size, counted.rest.dtype), 0)
    _sort_unordered(counted.rest, order, done, threads)
    starts = empty(size + 1, np.int64)
    count = place_rest(counted.counts, order, done, starts)
    return done.keys[:count], starts[: count + 1]


@driver
def _suits_labels(keys: np.ndarray, order: KeyOrder) -> bool:
    """Keys of 32 bits are whole prefixes, so only the scatter of a sample sort is slower."""
    if keys.itemsize <= 4 and keys.nbytes <= MAX_CHUNKED_BYTES_WITH_INDICES:
        return False
    return code_range(keys[:_FEW], order, 1)[1] >= MIN_BITS_TO_LABEL


@driver
def sort_repeats(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> bool:
    """Sort keys by counting them, if they repeat enough. Says whether they did."""
    (positions, sorted_keys, origin), has_positions = outputs, is_present(outputs.positions)
    if has_positions and not (positions.size == keys.size and _suits_labels(keys, order)):
        return False
    counted = count_repeats(keys, order, has_positions, threads)
    if not is_present(counted.rest):
        return False
    (distinct, starts), chunks = repeated_keys(counted, order, threads), counted.used.size
    if has_positions:
        scatter_repeats.in_parallel(chunks, chunks, counted, origin, positions)
    if is_present(sorted_keys):
        useful = threads_in_row(keys.size // LIGHT_KEYS, threads)
        repeat_keys.in_parallel(useful, sorted_keys.size, distinct, starts, sorted_keys)
        if order.nan_mask and not decodes_exactly(keys if has_positions else counted.rest, order):
            restore_tied_keys(keys, order, sorted_keys)
    return True


@driver
def _sort_dense(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> bool:
    """Sort integers alone by counting a range that has most of them. Says whether one has."""
    positions, sorted_keys, _ = outputs
    is_wanted = sorted_keys.size == keys.size >= MIN_LENGTH_TO_COUNT_REPEATS
    if order.flip or is_present(positions) or keys.itemsize == 1 or not is_wanted:
        return False
    dense = Range(*dense_range(keys, order))
    if not dense.size:
        return False
    useful = threads_in_row(keys.size // LIGHT_KEYS, threads)
    starts, rest = count_range(keys, order, dense, useful)
    if rest.size:
        _sort_unordered(
            rest, order, slice_outputs(outputs, keys.size - rest.size, keys.size, 0), threads
        )
    write_range(order, dense.low, starts, sorted_keys, useful)
    return True


@driver
def sort_long_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """The outputs may be shorter than the row: then they get the start of its result."""
    if not (
        sort_presorted(keys, order, outputs, threads)
        or _sort_dense(keys, order, outputs, threads)
        or sort_repeats(keys, order, outputs, threads)
    ):
        _sort_unordered(keys, order, outputs, threads)
