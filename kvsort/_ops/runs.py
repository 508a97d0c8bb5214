"""Runs of tied keys in sorted columns."""

import numpy as np
from numba import literal_unroll

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import Columns, KeyOrder
from kvsort._jit.declare import driver, kernel, parallel
from kvsort._jit.simd import LANES, load, store
from kvsort._jit.span import Span, part
from kvsort._sort.dispatch import threads_for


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
