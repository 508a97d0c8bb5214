"""The first k keys of each row's stable sort, without sorting the rest."""

from typing import Any, NamedTuple

import numpy as np

from kvsort._engine.sort import sort_rows, threads_for
from kvsort._kernels.declare import driver
from kvsort._kernels.lanes import MAX_LANE_LENGTH
from kvsort._kernels.layout import copy_panel
from kvsort._kernels.selection import block_minima, collect_blocks, keep_first
from kvsort._ordering import UNSIGNED, KeyOrder

# A block is at least one vector. So with fewer keys than this for each one wanted, the chosen
# blocks and the minima come to most of the row, and sorting all of it is as quick.
MIN_KEYS_PER_WANTED = 16
_SMALLEST_BLOCK_SHIFT = 3


class TopK(NamedTuple):
    """The chosen keys in order, and where they were along the axis."""

    values: Any
    indices: Any


@driver
def _select_contiguous(
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    k: int,
    positions: np.ndarray,
    values: np.ndarray,
    threads: int,
) -> None:
    rows, nothing = keys.size // length, np.empty(0, np.uint64)
    candidates, width, shift, chosen = keys, length, _SMALLEST_BLOCK_SHIFT, nothing
    if length >= k * MIN_KEYS_PER_WANTED and length > MAX_LANE_LENGTH // 2:
        # Blocks of about sqrt(length / k) keys make the two sorts equally small.
        while k << (2 * shift + 1) < length:
            shift += 1
        blocks, width = length >> shift, (k << shift) + length % (1 << shift)
        minima, ranking = np.empty(rows * blocks, keys.dtype), np.empty(rows * blocks, np.uint64)
        block_minima(threads, minima.size, keys, order, length, shift, minima)
        sort_rows(minima, UNSIGNED, blocks, 1, nothing, ranking, minima[:0], threads)
        candidates, chosen = np.empty(rows * width, keys.dtype), np.empty(rows * (k + 1), np.uint64)
        useful = threads_for(candidates.size, threads)
        collect_blocks(useful, rows, keys, length, shift, k, minima, ranking, chosen, candidates)
    ranking = np.empty(candidates.size, np.uint64)
    sort_rows(candidates, order, width, 1, nothing, ranking, keys[:0], threads)
    useful = threads_for(values.size, threads)
    keep_first(useful, rows, candidates, ranking, width, shift, k, chosen, positions, values)


@driver
def select_rows(
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    stride: int,
    k: int,
    positions: np.ndarray,
    values: np.ndarray,
    threads: int,
) -> None:
    """The outputs are blocks `[outer, k, stride]`."""
    if not values.size:
        return
    threads = threads_for(keys.size, threads)
    if stride == 1:
        _select_contiguous(keys, order, length, k, positions, values, threads)
        return
    rows = np.empty(keys.size, keys.dtype)
    found, best = np.empty(values.size, positions.dtype), np.empty(values.size, keys.dtype)
    copy_panel(threads, length, keys, length, stride, 0, rows, True)
    _select_contiguous(rows, order, length, k, found, best, threads)
    copy_panel(1, k, positions, k, stride, 0, found, False)
    copy_panel(1, k, values, k, stride, 0, best, False)
