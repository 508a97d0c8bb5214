"""Sorting by several columns: pack as many as fit in 64 bits, sort, and go on with the rest.

Columns are added from the least significant, and each sort is stable, so earlier sorts break the
ties of later ones.
"""

import numpy as np
from numba import literal_unroll

from kvsort._encoding.packing import code_range, pack_column
from kvsort._encoding.rules import UNSIGNED, Columns
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver
from kvsort._sort.dispatch import sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.take import take


@driver
def _sort_packed(
    packed: np.ndarray, rows: Rows, positions: np.ndarray, is_first: bool, threads: int
) -> None:
    if is_first:
        sort_rows(packed, UNSIGNED, rows, Outputs(positions, packed[:0], 0), threads)
        return
    size = packed.size
    arranged, moves = empty(size, packed.dtype), empty(size, positions.dtype)
    take(threads, size, packed, positions, rows, arranged)
    sort_rows(arranged, UNSIGNED, rows, Outputs(moves, packed[:0], 0), threads)
    take(threads, size, positions.copy(), moves, rows, positions)


@driver
def _sort_compound(backwards: Columns, rows: Rows, positions: np.ndarray, threads: int) -> None:
    size, threads = positions.size, threads_for(positions.size, threads)
    packed, used, is_first = empty(size, np.uint64), 0, True
    for column in literal_unroll(backwards):
        low, bits = code_range(column[0], column[1], threads)
        if used + bits > 64:
            _sort_packed(packed, rows, positions, is_first, threads)
            used, is_first = 0, False
        if bits or not used:
            pack_column(threads, size, column[0], column[1], low, used, packed)
        used += bits
    _sort_packed(packed, rows, positions, is_first, threads)


@driver
def sort_columns(columns: Columns, rows: Rows, outputs: Outputs, threads: int) -> None:
    """As `sort_rows`, with the first column primary. Several columns give positions only."""
    if len(columns) == 1:
        keys, order = columns[0]
        sort_rows(keys, order, rows, outputs, threads)
    elif outputs.positions.size:
        _sort_compound(columns[::-1], rows, outputs.positions, threads)
