"""Argsort by several columns: pack as many as fit in 64 bits, sort, and go on with the rest.

Columns are added from the least significant, and each sort is stable, so earlier sorts break the
ties of later ones. Their types differ, so the caller has the loop:

    progress = START
    for column, order in reversed(columns):
        progress = add_column(column, order, progress, packed, ...)
    sort_packed(progress, packed, ...)
"""

import numpy as np

from kvsort._encoding.packing import code_range, find_extremes, pack_column
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver
from kvsort._sort.dispatch import sort_rows, threads_for
from kvsort._sort.layout import take

# How many bits of `packed` are in use, and how many sorts `positions` has been through.
Progress = tuple[int, int]
START = (0, 0)


@driver
def sort_packed(
    progress: Progress,
    packed: np.ndarray,
    length: int,
    stride: int,
    offsets: np.ndarray,
    positions: np.ndarray,
    threads: int,
) -> None:
    used, sorts = progress
    if not used:  # Every column was constant.
        packed[:] = 0
    if not sorts:
        sort_rows(packed, UNSIGNED, length, stride, offsets, positions, packed[:0], threads)
        return
    threads, size = threads_for(packed.size, threads), packed.size
    arranged, moves = np.empty(size, np.uint64), np.empty(size, positions.dtype)
    take(threads, size, packed, positions, length, stride, 1, arranged)
    sort_rows(arranged, UNSIGNED, length, stride, offsets, moves, packed[:0], threads)
    take(threads, size, positions.copy(), moves, length, stride, 1, positions)


@driver
def add_column(
    column: np.ndarray,
    order: KeyOrder,
    progress: Progress,
    packed: np.ndarray,
    length: int,
    stride: int,
    offsets: np.ndarray,
    positions: np.ndarray,
    threads: int,
) -> Progress:
    used, sorts = progress
    threads = threads_for(column.size, threads)
    extremes = np.empty(2 * threads, np.uint64)
    find_extremes(threads, threads, column, order, extremes)
    low, bits = code_range(extremes)
    if used + bits > 64:
        sort_packed(progress, packed, length, stride, offsets, positions, threads)
        used, sorts = 0, sorts + 1
    if bits:
        pack_column(threads, column.size, column, order, low, used, packed)
    return used + bits, sorts
