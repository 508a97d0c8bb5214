"""Sorting a long row by partition: one scatter into buckets that fit in cache, then each one."""

import numpy as np

from kvsort._encoding.codes import restore_ties
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver
from kvsort._sort.layout import Outputs
from kvsort._sort.long.buckets import repeat_moves, sort_key_buckets, sort_word_buckets
from kvsort._sort.long.cells import (
    MAX_DEPTH_OF_EVEN_CELLS,
    MIN_CELLS,
    Cells,
    even_shift,
    fill_cells,
    find_centre,
)
from kvsort._sort.long.scatter import (
    Partition,
    counts_to_places,
    label_keys,
    scatter_items,
    scatter_words,
)
from kvsort._sort.long.splitters import (
    MAX_SAMPLED_BUCKETS,
    SAMPLES_PER_BUCKET,
    choose_bounds,
    count_near_ties,
    draw_sample,
)

# A bucket's words and their spare copy take half of a 512 KiB second-level cache.
BUCKET_LENGTH = 1 << 14
# A larger table of cells saves steps of binary search, but has to be filled first.
MIN_KEYS_PER_CELL = 2
MAX_CELLS = 1 << 22
# Spare chunks let a thread that started late catch up; each adds a line of counters to sum.
CHUNKS_PER_THREAD = 4
# Fetching one key in this many again costs as much as moving all keys apart from their positions.
KEYS_PER_NEAR_TIE = 8


@driver
def _position_bits(count: int) -> int:
    bits = 0
    while (1 << bits) < count:
        bits += 1
    return bits


@driver
def _choose_cells(bounds: np.ndarray, buckets: int, count: int) -> tuple[Cells, np.ndarray]:
    size = min(max(1 << _position_bits(count // MIN_KEYS_PER_CELL), MIN_CELLS), MAX_CELLS)
    table = empty(size, np.uint16)
    best = Cells(*fill_cells(bounds, buckets, even_shift(bounds, buckets, size), 0, table))
    if best.depth > MAX_DEPTH_OF_EVEN_CELLS:
        other_table = empty(MIN_CELLS, np.uint16)
        other = Cells(*fill_cells(bounds, buckets, -1, find_centre(bounds, buckets), other_table))
        if other.depth + 1 < best.depth:
            return other, other_table
    return best, table


@driver
def sample_codes(keys: np.ndarray, order: KeyOrder) -> np.ndarray:
    buckets = min(max(keys.size // BUCKET_LENGTH, 2), MAX_SAMPLED_BUCKETS)
    sample = empty(buckets * SAMPLES_PER_BUCKET, np.uint64)
    # An address varies from run to run, so no input can be built to defeat the sample.
    draw_sample(keys, order, int(np.int64(sample.ctypes.data)), sample)
    return sample


@driver
def plan_partition(
    keys: np.ndarray, order: KeyOrder, sample: np.ndarray, threads: int
) -> Partition:
    bounds = empty(4 * (sample.size // SAMPLES_PER_BUCKET) + 1, np.uint64)
    buckets = choose_bounds(sample, 8 * keys.itemsize, bounds)
    cells, table = _choose_cells(bounds, buckets, keys.size)
    chunks = 1 if threads == 1 else threads * CHUNKS_PER_THREAD
    counts, starts = np.zeros(chunks * buckets, np.uint64), empty(buckets + 1, np.uint64)
    partition = Partition(bounds, empty(keys.size, np.uint16), counts, starts)
    label_keys(threads, chunks, keys, order, cells, table, partition)
    counts_to_places(counts, starts)
    return partition


@driver
def _chunks(partition: Partition) -> int:
    return partition.places.size // (partition.starts.size - 1)


@driver
def needs_whole_keys(
    partition: Partition, sample: np.ndarray, key_bytes: int, with_keys: bool
) -> bool:
    """Whether so many keys would be fetched again for their cut bits that words do not pay."""
    size = partition.labels.size
    if key_bytes < 8:
        return 8 * key_bytes + _position_bits(size) > 64
    if with_keys:
        return True
    # A pair of near ties has a chance of `share ** 2` to be sampled.
    share = sample.size / size
    ties = count_near_ties(sample, partition.bounds, _position_bits(size))
    return ties > 1 and ties * KEYS_PER_NEAR_TIE > size * share * share


@driver
def sort_as_words(
    partition: Partition,
    keys: np.ndarray,
    order: KeyOrder,
    words: np.ndarray,
    outputs: Outputs,
    threads: int,
) -> None:
    bits = _position_bits(outputs.positions.size)
    scatter_words(threads, _chunks(partition), keys, order, partition, bits, words)
    sort_word_buckets(threads, keys.size, keys, order, partition, bits, words, outputs)
    if outputs.keys.size:
        restore_ties(keys, order, outputs.keys)


@driver
def sort_keys_apart(
    partition: Partition, keys: np.ndarray, order: KeyOrder, sorted_keys: np.ndarray, threads: int
) -> np.ndarray:
    """Sort the keys, and return the moves with which `carry` makes anything else follow them."""
    moves = empty(keys.size, np.uint32)
    scatter_items(threads, _chunks(partition), keys, 0, partition, sorted_keys)
    sort_key_buckets(threads, keys.size, sorted_keys, order, partition, moves)
    return moves


@driver
def carry(
    partition: Partition,
    moves: np.ndarray,
    items: np.ndarray,
    origin: int,
    target: np.ndarray,
    threads: int,
) -> None:
    """Put `items` in their keys' order. Empty `items` stand for the positions from `origin` on."""
    scatter_items(threads, _chunks(partition), items, origin, partition, target)
    repeat_moves(threads, moves.size, partition, moves, target)
