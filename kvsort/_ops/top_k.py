"""The first k keys of each row's stable sort, without sorting the rest."""

from typing import Any, NamedTuple

import numpy as np

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver
from kvsort._ops.threshold import BLOCK, keep_first, select_in_pieces
from kvsort._sort.dispatch import sort_rows, threads_for
from kvsort._sort.layout import copy_panel

# With fewer keys than this for each one wanted, some of the groups that give the threshold are
# empty, every key passes it, and sorting the whole row is quicker.
MIN_KEYS_PER_WANTED = 16
# Longer rows are cut into pieces, for threads to share and to bound the scratch. All that the
# pieces select is then sorted, so they must select a small part of themselves.
MIN_PIECE_LENGTH = 1 << 18
MIN_PIECE_KEYS_PER_WANTED = 64


class TopK(NamedTuple):
    """The chosen keys in order, and where they were along the axis."""

    values: Any
    indices: Any


@driver
def _sort_and_cut(
    keys: np.ndarray,
    order: KeyOrder,
    length: int,
    k: int,
    origins: np.ndarray,
    positions: np.ndarray,
    values: np.ndarray,
    threads: int,
) -> None:
    ranking = np.empty(keys.size, positions.dtype)
    sort_rows(keys, order, length, 1, np.empty(0, np.uint64), ranking, values[:0], threads)
    useful = threads_for(values.size, threads)
    keep_first(useful, keys.size // length, keys, ranking, length, k, origins, positions, values)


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
    rows, origins = keys.size // length, positions[:0]
    if length >= k * MIN_KEYS_PER_WANTED and length >= BLOCK:
        pieces = max(length // max(MIN_PIECE_LENGTH, k * MIN_PIECE_KEYS_PER_WANTED), 1)
        if pieces == 1:
            select_in_pieces(threads, rows, keys, order, length, 1, k, positions, values)
            return
        origins = np.empty(rows * pieces * k, positions.dtype)
        best = np.empty(origins.size, keys.dtype)
        select_in_pieces(threads, rows * pieces, keys, order, length, pieces, k, origins, best)
        _sort_and_cut(best, order, pieces * k, k, origins, positions, values, threads)
    else:
        _sort_and_cut(keys, order, length, k, origins, positions, values, threads)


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
