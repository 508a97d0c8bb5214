"""Runs of tied keys in sorted columns."""

import numpy as np
from numba import literal_unroll

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyArrays, KeyOrder
from kvsort._grouping.tally import Distinct
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load, store
from kvsort._jit.dialect.moves import compress
from kvsort._jit.dialect.scalar import bit_count, chunk_range, least
from kvsort._jit.dialect.simd import LANES, lane_bits, lane_numbers
from kvsort._jit.dialect.span import Span, Span64, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import CHUNKS_PER_THREAD, threads_for
from kvsort._sort.compound import sort_columns
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, rows_of_length
from kvsort._sort.take import PREFETCH_DISTANCE, take


@parallel
@kernel
def _mark_changes(start: int, stop: int, sorted_keys: Span, order: KeyOrder, marks: Span) -> None:
    """For each neighbouring pair `i`, `i + 1` that does not tie, set `marks[i + 1]`."""
    size = stop - start
    earlier, later = subspan(sorted_keys, start, size), subspan(sorted_keys, start + 1, size)
    target = subspan(marks, start + 1, size)
    for i in range(0, size, LANES):
        differ = code_of(load(earlier, i), order) != code_of(load(later, i), order)
        store(target, i, load(target, i) | differ)


@driver
def mark_runs(sorted_columns: KeyArrays, threads: int) -> np.ndarray:
    """Mark the first key, each that does not tie with the one before, and the end."""
    size = sorted_columns[0][0].size
    marks = np.zeros(size + 1, np.bool_)
    marks[0] = marks[size] = True
    if size:
        for column in literal_unroll(sorted_columns):
            _mark_changes.in_parallel(
                threads_for(size, threads), size - 1, column[0], column[1], marks
            )
    return marks


@kernel
def first_of_runs(sorted_keys: Span, order: KeyOrder, starts: Span64) -> int:
    """Move the first key of each run of ties to the front, and count them. There is at least one.

    `starts`, if present, gets where each run starts, and then the end.
    """
    count, size = 1, sorted_keys.size - 1
    earlier = load(sorted_keys, 0)
    for i in range(0, size, LANES):
        keys = load(sorted_keys, i + 1)
        differ = lane_bits(code_of(earlier, order) != code_of(keys, order))
        differ &= (1 << least(size - i, LANES)) - 1
        earlier = load(sorted_keys, least(i + LANES, size))  # Before its first key is overwritten.
        if count <= i or differ != (1 << LANES) - 1:
            store(sorted_keys, count, compress(keys, differ))
        if is_present(starts):
            store(starts, count, compress(lane_numbers() + (i + 1), differ))
        count += bit_count(differ)
    if is_present(starts):
        starts[0], starts[count] = 0, sorted_keys.size
    return count


@kernel
def lengths_of_runs(starts: Span64) -> None:
    """In place. The last item stays."""
    for i in range(starts.size - 1):
        starts[i] = starts[i + 1] - starts[i]


@driver
def _mark_in_order(
    keys: np.ndarray, order: KeyOrder, positions: np.ndarray, marks: np.ndarray, threads: int
) -> None:
    size, in_order = keys.size, empty(keys.size, keys.dtype)
    take.in_parallel(threads, size, keys, positions, rows_of_length(size), in_order)
    _mark_changes.in_parallel(threads, size - 1, in_order, order, marks)


@driver
def sorted_runs(columns: KeyArrays, positions: np.ndarray, threads: int) -> np.ndarray:
    """Fill `positions` with the stable argsort of one row, and return its `mark_runs`."""
    size, keys = positions.size, columns[0][0]
    rows = rows_of_length(size)
    if len(columns) == 1:
        done = Outputs(positions, empty(size, keys.dtype), 0)
        sort_rows(keys, columns[0][1], rows, done, threads)
        return mark_runs(((done.keys, columns[0][1]),), threads)
    sort_columns(columns, rows, Outputs(positions, absent(keys), 0), threads)
    marks, useful = np.zeros(size + 1, np.bool_), threads_for(size, threads)
    marks[0] = marks[size] = True
    if size:
        for column in literal_unroll(columns):
            _mark_in_order(column[0], column[1], positions, marks, useful)
    return marks


@parallel
@kernel
def _count_marks(first: int, end: int, marks: Span, totals: Span) -> None:
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, totals.size, marks.size - 1)
        total = 0
        for i in range(start, stop):
            total += marks[i]
        totals[chunk] = total


@parallel
@kernel
def _describe_runs(
    first: int, end: int, done: Outputs, marks: Span, totals: Span, result: Distinct, inverse: Span
) -> None:
    """Each chunk describes the runs that begin in it."""
    positions, sorted_keys, _ = done
    keys, firsts, counts = result
    size, number = marks.size - 1, -1
    for chunk in range(first):
        number += totals[chunk]
    start, stop = chunk_range(first, totals.size, size)[0], chunk_range(end, totals.size, size)[0]
    for i in range(start, stop):
        if marks[i]:
            number += 1
            if is_present(keys):
                keys[number] = sorted_keys[i]
            if is_present(firsts):
                firsts[number] = positions[i]
            if is_present(counts):
                count = 1
                while not marks[i + count]:
                    count += 1
                counts[number] = count
        if is_present(inverse):
            prefetch(inverse, positions[least(i + PREFETCH_DISTANCE, size - 1)])
            inverse[positions[i]] = number


@kernel
def total_of(counts: Span) -> int:
    total = 0
    for i in range(counts.size):
        total += counts[i]
    return total


@driver
def describe_runs(
    done: Outputs, marks: np.ndarray, wants_counts: bool, inverse: np.ndarray, threads: int
) -> Distinct:
    """From a sort and its `mark_runs`. It fills `inverse`, if that is present."""
    threads = threads_for(marks.size, threads)
    totals = empty(1 if threads == 1 else threads * CHUNKS_PER_THREAD, np.int64)
    _count_marks.in_parallel(threads, totals.size, marks, totals)
    count = total_of(totals)
    result = Distinct(
        empty(min(count, done.keys.size), done.keys.dtype),
        empty(min(count, done.positions.size), np.int64),
        empty(count * wants_counts, np.int64),
    )
    _describe_runs.in_parallel(threads, totals.size, done, marks, totals, result, inverse)
    return result
