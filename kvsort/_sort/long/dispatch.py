"""Strategies for one row that is too long for the cache, each using all the threads it is given."""

import numpy as np

from kvsort._encoding.codes import restore_ties
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_row
from kvsort._sort.long.counting import count_codes, filled_exactly, repeat_keys, scatter_positions
from kvsort._sort.long.plan import (
    CHUNKS_PER_THREAD,
    carry,
    needs_whole_keys,
    plan_partition,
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
def sort_by_counting(
    keys: np.ndarray,
    order: KeyOrder,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    buckets = 1 << (8 * keys.itemsize)
    counts, starts = np.zeros(threads * buckets, np.uint64), np.empty(buckets + 1, np.uint64)
    count_codes(threads, threads, keys, order, counts)
    counts_to_places(counts, starts)
    if positions.size:
        cursors = counts.copy()
        scatter_positions(threads, threads, keys, order, cursors, origin, positions)
        if not filled_exactly(counts, cursors, buckets):
            # Another thread changed the keys. Any order will do, but positions serve as addresses.
            _write_run(keys, origin, positions, sorted_keys[:0], threads)
    if sorted_keys.size:
        repeat_keys(threads, keys.size, order, starts, sorted_keys)
        restore_ties(keys, order, sorted_keys)


@driver
def _sort_unordered_row(
    keys: np.ndarray,
    order: KeyOrder,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    # Positions scattered to 65,536 places miss the cache, but 16-bit keys alone need no scatter.
    if keys.itemsize == 1 or (keys.itemsize == 2 and not positions.size):
        sort_by_counting(keys, order, origin, positions, sorted_keys, threads)
        return
    plan = plan_partition(keys, order, threads)
    if positions.size and needs_whole_keys(plan, keys.itemsize, sorted_keys.size > 0):
        moved = sorted_keys if sorted_keys.size else np.empty(keys.size, keys.dtype)
        moves = sort_keys_apart(plan, keys, order, moved, threads)
        carry(plan, moves, positions[:0], origin, positions, threads)
    # Otherwise one word does for both, made in the output's own memory if that is wide enough.
    elif not positions.size:
        sort_as_words(plan, keys, order, sorted_keys, origin, positions, sorted_keys, threads)
    else:
        wide = (
            positions.view(np.uint64) if positions.itemsize == 8 else np.empty(keys.size, np.uint64)
        )
        sort_as_words(plan, keys, order, wide, origin, positions, sorted_keys, threads)


@driver
def _sort_tail(
    keys: np.ndarray, order: KeyOrder, head: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the keys after the sorted `head`, in order, and their places within it."""
    tail = keys[head:]
    found, gaps = np.empty(tail.size, np.uint64), np.empty(tail.size, np.uint64)
    ordered, threads = np.empty(tail.size, keys.dtype), threads_in_row(tail.size, threads)
    if tail.size > MAX_CACHED_LENGTH:
        _sort_unordered_row(tail, order, head, found, ordered, threads)
    elif tail.size:
        sort_row(tail, order, head, found, ordered)
    search(threads, tail.size, keys[:head], order, ordered, True, gaps)
    return found, gaps


@driver
def _run_length(keys: np.ndarray, order: KeyOrder, rising: bool, threads: int) -> int:
    turns = np.empty(threads * CHUNKS_PER_THREAD, np.int64)
    find_turns(threads, turns.size, keys, order, rising, turns)
    return int(turns.min())


@driver
def _write_run(
    keys: np.ndarray, origin: int, positions: np.ndarray, sorted_keys: np.ndarray, threads: int
) -> None:
    no_tail = np.empty(0, np.uint64)
    merge_tail(threads, keys.size, keys, no_tail, no_tail, origin, positions, sorted_keys)


@driver
def sort_long_row(
    keys: np.ndarray,
    order: KeyOrder,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    """Use the order that the row already has, if that is nearly all of it."""
    size, shape = keys.size, trend(keys, order)
    head = 0 if shape == UNORDERED else _run_length(keys, order, shape != FALLING, threads)
    rest = size - head
    if shape == FALLING and not rest:
        write_reversed(threads, size, keys, origin, positions, sorted_keys)
    elif shape == RISING and rest * KEYS_PER_TAIL_KEY <= size:
        found, gaps = _sort_tail(keys, order, head, threads)
        merge_tail(threads, size, keys, found, gaps, origin, positions, sorted_keys)
    elif shape == ROTATED and rest and _run_length(keys[head:], order, True, threads) == rest:
        _write_run(keys[head:], origin + head, positions[:rest], sorted_keys[:rest], threads)
        _write_run(keys[:head], origin, positions[rest:], sorted_keys[rest:], threads)
    else:
        _sort_unordered_row(keys, order, origin, positions, sorted_keys, threads)
