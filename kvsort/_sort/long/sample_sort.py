"""The sample sort of a long row: one scatter makes buckets, and each is then sorted in cache."""

import numpy as np

from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.thread_counts import CHUNKS_PER_THREAD
from kvsort._sort.layout import Outputs, copy_bytes
from kvsort._sort.long.buckets import repeat_moves, sort_key_buckets, sort_pair_buckets
from kvsort._sort.long.cells import (
    MAX_DEPTH_OF_EVEN_CELLS,
    MIN_CELLS,
    Cells,
    even_shift,
    fill_cells,
    find_centre,
)
from kvsort._sort.long.scatter import (
    Classification,
    counts_to_places,
    label_keys,
    scatter_items,
    scatter_pairs,
)
from kvsort._sort.long.splitters import (
    MAX_SAMPLED_BUCKETS,
    SAMPLES_PER_BUCKET,
    bounds_for,
    choose_bounds,
    count_near_ties,
)
from kvsort._sort.sampling import draw_sorted

# A bucket's scratch takes half of a 512 KiB second-level cache. Smaller ones mean more streams.
BUCKET_LENGTH = 1 << 14
# A larger table of cells saves steps of binary search, but has to be filled first.
MIN_KEYS_PER_CELL = 2
MAX_CELLS = 1 << 22
# Fetching one key in this many again costs as much as moving all keys apart from their positions.
KEYS_PER_NEAR_TIE = 8
# A hard limit: a position shares 64 bits with a prefix.
MAX_LENGTH_FOR_PAIRS = 1 << 32
assert MAX_LENGTH_FOR_PAIRS <= 1 << 32


@driver
def _choose_cells(bounds: np.ndarray, buckets: int, count: int) -> tuple[Cells, np.ndarray]:
    size = MIN_CELLS
    while size < min(count // MIN_KEYS_PER_CELL, MAX_CELLS):
        size *= 2
    table = empty(size, np.uint16)
    best = Cells(*fill_cells(bounds, buckets, even_shift(bounds, buckets, size), 0, table))
    if best.depth > MAX_DEPTH_OF_EVEN_CELLS:
        other_table = empty(MIN_CELLS, np.uint16)
        other = Cells(*fill_cells(bounds, buckets, -1, find_centre(bounds, buckets), other_table))
        if other.depth + 1 < best.depth:
            return other, other_table
    return best, table


@driver
def sorted_sample(keys: np.ndarray, order: KeyOrder) -> np.ndarray:
    buckets = min(max(keys.size // BUCKET_LENGTH, 2), MAX_SAMPLED_BUCKETS)
    return draw_sorted(without_nulls(keys, order), SAMPLES_PER_BUCKET * buckets)


@driver
def classify_keys(
    keys: np.ndarray, order: KeyOrder, sample: np.ndarray, threads: int
) -> Classification:
    bounds = bounds_for(sample.size // SAMPLES_PER_BUCKET)
    buckets = choose_bounds(sample, order, bounds)
    cells, table = _choose_cells(bounds, buckets, keys.size)
    chunks = 1 if threads == 1 else threads * CHUNKS_PER_THREAD
    counts, starts = np.zeros(chunks * buckets, np.uint64), empty(buckets + 1, np.uint64)
    classified = Classification(bounds, empty(keys.size, np.uint16), counts, starts)
    label_keys.in_parallel(threads, chunks, keys, order, cells, table, classified)
    counts_to_places(counts, starts)
    return classified


@driver
def _chunks(classified: Classification) -> int:
    return classified.places.size // (classified.starts.size - 1)


@driver
def _suits_pairs(
    classified: Classification, sample: np.ndarray, order: KeyOrder, outputs: Outputs
) -> bool:
    """Whether prefixes can stand for the keys, or too many would have to be fetched again."""
    size = classified.labels.size
    if not is_present(outputs.positions) or size > MAX_LENGTH_FOR_PAIRS:
        return False
    if sample.itemsize < 8 or outputs.positions.size < size:
        return True
    # A pair of near ties has a chance of `share ** 2` to be sampled.
    share, ties = sample.size / size, count_near_ties(sample, order, classified.bounds)
    return not is_present(outputs.keys) and (
        ties < 2 or ties * KEYS_PER_NEAR_TIE <= size * share * share
    )


@driver
def sort_keys_apart(
    classified: Classification,
    keys: np.ndarray,
    order: KeyOrder,
    sorted_keys: np.ndarray,
    moves: np.ndarray,
    threads: int,
) -> None:
    """Sort the keys. With the 32-bit `moves`, if not empty, `carry` makes anything follow them."""
    scatter_items.in_parallel(threads, _chunks(classified), keys, 0, classified, sorted_keys)
    sort_key_buckets.in_parallel(threads, keys.size, sorted_keys, order, classified, moves)


@driver
def carry(
    classified: Classification,
    moves: np.ndarray,
    items: np.ndarray,
    origin: int,
    target: np.ndarray,
    threads: int,
) -> None:
    """Put `items` in their keys' order. Empty `items` stand for the positions from `origin` on."""
    scatter_items.in_parallel(threads, _chunks(classified), items, origin, classified, target)
    repeat_moves.in_parallel(threads, moves.size, classified, moves, target)


@driver
def sample_sort(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """Takes 2 bytes of scratch a key for labels, and up to 12 more where pairs do not serve."""
    positions, sorted_keys, origin = outputs
    size, sample = keys.size, sorted_sample(keys, order)
    classified = classify_keys(keys, order, sample, threads)
    if _suits_pairs(classified, sample, order, outputs):
        # They are made in the output's own memory, if that is large enough.
        pairs = (
            positions.view(np.uint64) if positions.nbytes == 8 * size else empty(size, np.uint64)
        )
        scatter_pairs.in_parallel(threads, _chunks(classified), keys, order, classified, pairs)
        sort_pair_buckets.in_parallel(
            threads, positions.size, keys, order, classified, pairs, outputs
        )
        return
    moved = sorted_keys if sorted_keys.size == size else empty(size, keys.dtype)
    moves = empty(size if is_present(positions) else 0, np.uint32)
    sort_keys_apart(classified, keys, order, moved, moves, threads)
    if 0 < sorted_keys.size < size:
        copy_bytes(moved[: sorted_keys.size], sorted_keys)
    if is_present(positions):
        found = positions if positions.size == size else empty(size, positions.dtype)
        carry(classified, moves, absent(positions), origin, found, threads)
        if positions.size < size:
            copy_bytes(found[: positions.size], positions)
