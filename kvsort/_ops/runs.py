"""Runs of tied keys in sorted columns."""

import numpy as np
from numba import literal_unroll

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import Columns, KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.simd import LANES, load, store
from kvsort._jit.dialect.span import Span, part
from kvsort._jit.parallel import parallel
from kvsort._sort.compound import sort_columns
from kvsort._sort.dispatch import sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.take import take


@parallel
@kernel
def _mark_changes(start: int, stop: int, sorted_keys: Span, order: KeyOrder, marks: Span) -> None:
    """For each neighbouring pair `i`, `i + 1` that does not tie, set `marks[i + 1]`."""
    size = stop - start
    earlier, later = part(sorted_keys, start, size), part(sorted_keys, start + 1, size)
    target = part(marks, start + 1, size)
    for i in range(0, size, LANES):
        differ = code_of(load(earlier, i), order) != code_of(load(later, i), order)
        store(target, i, load(target, i) | differ)


@driver
def mark_runs(sorted_columns: Columns, threads: int) -> np.ndarray:
    """Mark the first key, each that does not tie with the one before, and the end."""
    size = sorted_columns[0][0].size
    marks = np.zeros(size + 1, np.bool_)
    marks[0] = marks[size] = True
    if size:
        for column in literal_unroll(sorted_columns):
            _mark_changes(threads_for(size, threads), size - 1, column[0], column[1], marks)
    return marks


@driver
def _mark_in_order(
    keys: np.ndarray, order: KeyOrder, positions: np.ndarray, marks: np.ndarray, threads: int
) -> None:
    size, in_order = keys.size, empty(keys.size, keys.dtype)
    take(threads, size, keys, positions, Rows(size, 1, empty(0, np.uint64)), in_order)
    _mark_changes(threads, size - 1, in_order, order, marks)


@driver
def sorted_runs(columns: Columns, positions: np.ndarray, threads: int) -> np.ndarray:
    """Fill `positions` with the stable argsort of one row, and return its `mark_runs`."""
    size, keys = positions.size, columns[0][0]
    rows = Rows(size, 1, empty(0, np.uint64))
    if len(columns) == 1:
        done = Outputs(positions, empty(size, keys.dtype), 0)
        sort_rows(keys, columns[0][1], rows, done, threads)
        return mark_runs(((done.keys, columns[0][1]),), threads)
    sort_columns(columns, rows, Outputs(positions, keys[:0], 0), threads)
    marks, useful = np.zeros(size + 1, np.bool_), threads_for(size, threads)
    marks[0] = marks[size] = True
    if size:
        for column in literal_unroll(columns):
            _mark_in_order(column[0], column[1], positions, marks, useful)
    return marks
