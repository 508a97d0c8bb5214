"""Strategies for one row that is too long for the cache, each using all the threads it is given."""

import numpy as np

from kvsort._encoding.codes import restore_ties
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_cached_rows
from kvsort._sort.layout import Outputs, Rows, slice_outputs
from kvsort._sort.long.counting import count_codes, filled_exactly, repeat_keys, scatter_positions
from kvsort._sort.long.plan import (
    CHUNKS_PER_THREAD,
    carry,
    needs_whole_keys,
    plan_partition,
    sample_codes,
    sort_as_words,
    sort_keys_apart,
)
from kvsort._sort.long.presorted import (
    FALLING,
    KEYS_PER_TAIL_KEY,
    RISING,
    ROTATED,
    UNORDERED,
    find_turns,
    merge_tail,
    trend,
    write_reversed,
)
from kvsort._sort.long.scatter import counts_to_places
from kvsort._sort.search import search

# The phases of one long row each wake their threads anew.
MIN_KEYS_PER_THREAD_IN_ROW = 1 << 16


@driver
def threads_in_row(length: int, threads: int) -> int:
    return max(1, min(threads, length // MIN_KEYS_PER_THREAD_IN_ROW))


@driver
def _sort_by_counting(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    positions, sorted_keys, origin = outputs
    buckets = 1 << (8 * keys.itemsize)
    counts, starts = np.zeros(threads * buckets, np.uint64), empty(buckets + 1, np.uint64)
    count_codes(threads, threads, keys, order, counts)
    counts_to_places(counts, starts)
    if positions.size:
        cursors = counts.copy()
        scatter_positions(threads, threads, keys, order, cursors, outputs)
        if not filled_exactly(counts, cursors, buckets):
            # Another thread changed the keys. Any order will do, but positions serve as addresses.
            _write_run(keys, Outputs(positions, sorted_keys[:0], origin), threads)
    if sorted_keys.size:
        repeat_keys(threads, keys.size, order, starts, sorted_keys)
        restore_ties(keys, order, sorted_keys)


@driver
def _sort_unordered_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    positions, sorted_keys, origin = outputs
    # Positions scattered to 65,536 places miss the cache, but 16-bit keys alone need no scatter.
    if keys.itemsize == 1 or (keys.itemsize == 2 and not positions.size):
        _sort_by_counting(keys, order, outputs, threads)
        return
    sample = sample_codes(keys, order)
    partition = plan_partition(keys, order, sample, threads)
    if positions.size and needs_whole_keys(partition, sample, keys.itemsize, sorted_keys.size > 0):
        moved = sorted_keys if sorted_keys.size else empty(keys.size, keys.dtype)
        moves = sort_keys_apart(partition, keys, order, moved, threads)
        carry(partition, moves, positions[:0], origin, positions, threads)
    # Otherwise one word does for both, made in the output's own memory if that is wide enough.
    elif not positions.size:
        sort_as_words(partition, keys, order, sorted_keys, outputs, threads)
    else:
        wide = positions.view(np.uint64) if positions.itemsize == 8 else empty(keys.size, np.uint64)
        sort_as_words(partition, keys, order, wide, outputs, threads)


@driver
def _sort_tail(
    keys: np.ndarray, order: KeyOrder, head: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the keys after the sorted `head`, in order, and their places within it."""
    tail = keys[head:]
    found, gaps = empty(tail.size, np.uint64), empty(tail.size, np.uint64)
    outputs = Outputs(found, empty(tail.size, keys.dtype), head)
    threads = threads_in_row(tail.size, threads)
    if tail.size > MAX_CACHED_LENGTH:
        _sort_unordered_row(tail, order, outputs, threads)
    elif tail.size:
        sort_cached_rows(1, tail.size, tail, order, Rows(tail.size, 1, gaps[:0]), outputs)
    search(threads, tail.size, keys[:head], order, outputs.keys, True, gaps)
    return found, gaps


@driver
def _run_length(keys: np.ndarray, order: KeyOrder, rising: bool, threads: int) -> int:
    turns = empty(threads * CHUNKS_PER_THREAD, np.int64)
    find_turns(threads, turns.size, keys, order, rising, turns)
    return int(turns.min())


@driver
def _write_run(keys: np.ndarray, outputs: Outputs, threads: int) -> None:
    no_tail = empty(0, np.uint64)
    merge_tail(threads, keys.size, keys, no_tail, no_tail, outputs)


@driver
def sort_long_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """Use the order that the row already has, if that is nearly all of it."""
    size, shape = keys.size, trend(keys, order)
    head = 0 if shape == UNORDERED else _run_length(keys, order, shape != FALLING, threads)
    rest, origin = size - head, outputs.origin
    if shape == FALLING and not rest:
        write_reversed(threads, size, keys, outputs)
    elif shape == RISING and rest * KEYS_PER_TAIL_KEY <= size:
        found, gaps = _sort_tail(keys, order, head, threads)
        merge_tail(threads, size, keys, found, gaps, outputs)
    elif shape == ROTATED and rest and _run_length(keys[head:], order, True, threads) == rest:
        _write_run(keys[head:], slice_outputs(outputs, 0, rest, origin + head), threads)
        _write_run(keys[:head], slice_outputs(outputs, rest, size, origin), threads)
    else:
        _sort_unordered_row(keys, order, outputs, threads)
