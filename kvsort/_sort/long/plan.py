"""Sorting a long row by partition: one scatter into buckets that fit in cache, then each one."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import restore_ties
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver
from kvsort._sort.long.buckets import repeat_moves, sort_key_buckets, sort_word_buckets
from kvsort._sort.long.cells import (
    MAX_DEPTH_OF_EVEN_CELLS,
    MIN_CELLS,
    Cells,
    even_shift,
    fill_cells,
    find_centre,
)
from kvsort._sort.long.scatter import counts_to_places, label_keys, scatter_items, scatter_words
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


class Plan(NamedTuple):
    sample: np.ndarray
    bounds: np.ndarray
    buckets: int
    chunks: int
    labels: np.ndarray  # Each key's bucket.
    places: np.ndarray  # For each chunk and bucket, where its keys go.
    starts: np.ndarray


@driver
def _position_bits(count: int) -> int:
    bits = 0
    while (1 << bits) < count:
        bits += 1
    return bits


@driver
def _choose_cells(bounds: np.ndarray, buckets: int, count: int) -> tuple[Cells, int, np.ndarray]:
    size = min(max(1 << _position_bits(count // MIN_KEYS_PER_CELL), MIN_CELLS), MAX_CELLS)
    table = np.empty(size, np.uint16)
    best = fill_cells(bounds, buckets, even_shift(bounds, buckets, size), 0, table)
    if best[0] > MAX_DEPTH_OF_EVEN_CELLS:
        other_table = np.empty(MIN_CELLS, np.uint16)
        other = fill_cells(bounds, buckets, -1, find_centre(bounds, buckets), other_table)
        if other[0] + 1 < best[0]:
            best, table = other, other_table
    return Cells(*best[1:]), best[0], table


@driver
def plan_partition(keys: np.ndarray, order: KeyOrder, threads: int) -> Plan:
    wanted = min(max(keys.size // BUCKET_LENGTH, 2), MAX_SAMPLED_BUCKETS)
    sample, bounds = (
        np.empty(wanted * SAMPLES_PER_BUCKET, np.uint64),
        np.empty(4 * wanted + 1, np.uint64),
    )
    labels = np.empty(keys.size, np.uint16)
    # An address varies from run to run, so no input can be built to defeat the sample.
    draw_sample(keys, order, np.int64(labels.ctypes.data), sample)
    buckets = choose_bounds(sample, 8 * keys.itemsize, bounds)
    cells, depth, table = _choose_cells(bounds, buckets, keys.size)

    chunks = 1 if threads == 1 else threads * CHUNKS_PER_THREAD
    counts, starts = np.zeros(chunks * buckets, np.uint64), np.empty(buckets + 1, np.uint64)
    label_keys(threads, chunks, keys, order, cells, depth, table, bounds, buckets, labels, counts)
    counts_to_places(counts, starts)
    return Plan(sample, bounds, buckets, chunks, labels, counts, starts)


@driver
def needs_whole_keys(plan: Plan, key_bytes: int, with_keys: bool) -> bool:
    """Whether so many keys would be fetched again for their cut bits that words do not pay."""
    if key_bytes < 8:
        return 8 * key_bytes + _position_bits(plan.labels.size) > 64
    if with_keys:
        return True
    # A pair of near ties has a chance of `share ** 2` to be sampled.
    share = plan.sample.size / plan.labels.size
    ties = count_near_ties(plan.sample, plan.bounds, _position_bits(plan.labels.size))
    return ties > 1 and ties * KEYS_PER_NEAR_TIE > plan.labels.size * share * share


@driver
def sort_as_words(
    plan: Plan,
    keys: np.ndarray,
    order: KeyOrder,
    words: np.ndarray,
    origin: int,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
    threads: int,
) -> None:
    _, bounds, buckets, chunks, labels, places, starts = plan
    bits = _position_bits(positions.size)
    scatter_words(threads, chunks, keys, order, bounds, buckets, labels, places, bits, words)
    sort_word_buckets(
        threads, keys.size, keys, order, bounds, starts, bits, words, origin, positions, sorted_keys
    )
    if sorted_keys.size:
        restore_ties(keys, order, sorted_keys)


@driver
def sort_keys_apart(
    plan: Plan, keys: np.ndarray, order: KeyOrder, sorted_keys: np.ndarray, threads: int
) -> np.ndarray:
    """Sort the keys, and return the moves with which `carry` makes anything else follow them."""
    moves = np.empty(keys.size, np.uint32)
    scatter_items(
        threads, plan.chunks, keys, 0, plan.buckets, plan.labels, plan.places, sorted_keys
    )
    sort_key_buckets(threads, keys.size, sorted_keys, order, plan.bounds, plan.starts, moves)
    return moves


@driver
def carry(
    plan: Plan, moves: np.ndarray, items: np.ndarray, origin: int, target: np.ndarray, threads: int
) -> None:
    """Put `items` in their keys' order. Empty `items` stand for the positions from `origin` on."""
    scatter_items(
        threads, plan.chunks, items, origin, plan.buckets, plan.labels, plan.places, target
    )
    repeat_moves(threads, moves.size, plan.bounds, plan.starts, moves, target)
