"""Strategies for one row that is too long for the cache, each using all the threads it is given."""

import numpy as np

from kvsort._kernels.counting import count_ranks, repeat_keys, scatter_positions
from kvsort._kernels.declare import driver
from kvsort._kernels.partition import counts_to_places, label_keys, scatter_words, sort_buckets
from kvsort._kernels.presorted import copy_if_monotone, trend
from kvsort._kernels.ranks import restore_ties
from kvsort._kernels.rows import sort_row
from kvsort._kernels.splitters import (
    SAMPLES_PER_BUCKET,
    Cells,
    choose_bounds,
    draw_sample,
    fill_cells,
)
from kvsort._ordering import UNSIGNED, KeyOrder

# A bucket's words and their spare copy take half of a 512 KiB second-level cache.
BUCKET_LENGTH = 1 << 14
# Each bucket is a write stream that holds two cache lines. Past this many, larger buckets are the
# lesser cost.
MAX_BUCKETS = 2048
# A larger table saves steps of binary search, but has to be filled first.
KEYS_PER_CELL = 16
MAX_CELLS = 1 << 21
# Spare chunks let a thread that started late catch up; each adds a line of counters to sum.
CHUNKS_PER_THREAD = 4


@driver
def finish_if_monotone(
    keys: np.ndarray,
    order: KeyOrder,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> bool:
    """Write the result if the keys are sorted, or strictly reversed, and say whether they were."""
    step = trend(keys, order)
    if not step:
        return False
    broken = np.zeros(1, np.uint64)
    copy_if_monotone(threads, keys.size, keys, order, step, broken, origin, positions, sorted_keys)
    return not broken[0]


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
    count_ranks(threads, threads, keys, order, counts)
    counts_to_places(counts, starts)
    if positions.size:
        scatter_positions(threads, threads, keys, order, counts, origin, positions)
    if sorted_keys.size:
        repeat_keys(threads, keys.size, order, starts, sorted_keys)
        restore_ties(keys, order, sorted_keys)


@driver
def sort_by_partition(
    keys: np.ndarray,
    order: KeyOrder,
    words: np.ndarray,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    wanted = min(max(keys.size // BUCKET_LENGTH, 2), MAX_BUCKETS)
    drawn = np.empty(wanted * SAMPLES_PER_BUCKET, keys.dtype)
    sample = np.empty(drawn.size, keys.dtype)
    # An address varies from run to run, so no input can be built to defeat the sample.
    draw_sample(keys, order, np.int64(drawn.ctypes.data), drawn)
    sort_row(drawn, UNSIGNED, 0, positions[:0], sample)
    bounds = np.empty(4 * wanted + 1, np.uint64)
    buckets = choose_bounds(sample, bounds)
    table_size = MAX_CELLS
    while table_size * KEYS_PER_CELL > 4 * keys.size:
        table_size >>= 1
    table = np.empty(table_size, np.uint16)
    low, high, shift, depth = fill_cells(bounds, buckets, table)

    chunks = 1 if threads == 1 else threads * CHUNKS_PER_THREAD
    labels = np.empty(keys.size, np.uint16)
    counts, starts = np.zeros(chunks * buckets, np.uint64), np.empty(buckets + 1, np.uint64)
    cells = Cells(low, high, shift, depth)
    label_keys(threads, chunks, keys, order, cells, table, bounds, buckets, labels, counts)
    counts_to_places(counts, starts)
    bits = 0
    while (1 << bits) < positions.size:
        bits += 1
    scatter_words(threads, chunks, keys, order, bounds, buckets, labels, counts, bits, words)
    sort_buckets(
        threads, keys.size, keys, order, bounds, starts, bits, words, origin, positions, sorted_keys
    )
    if sorted_keys.size:
        restore_ties(keys, order, sorted_keys)


@driver
def sort_long_row(
    keys: np.ndarray,
    order: KeyOrder,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    """Pick the strategy for a long row."""
    if finish_if_monotone(keys, order, origin, positions, sorted_keys, threads):
        return
    # Positions scattered to 65,536 places miss the cache, but 16-bit keys alone need no scatter.
    if keys.itemsize == 1 or (keys.itemsize == 2 and not positions.size):
        sort_by_counting(keys, order, origin, positions, sorted_keys, threads)
    # Otherwise the words are made in the output's own memory, where that is wide enough.
    elif not positions.size:
        sort_by_partition(keys, order, sorted_keys, origin, positions, sorted_keys, threads)
    elif positions.itemsize == 8:
        sort_by_partition(keys, order, positions, origin, positions, sorted_keys, threads)
    else:
        words = np.empty(keys.size, np.uint64)
        sort_by_partition(keys, order, words, origin, positions, sorted_keys, threads)
