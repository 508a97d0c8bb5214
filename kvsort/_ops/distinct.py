"""The distinct keys: where each first occurs, how often, and which of them each key is."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.rules import Columns, KeyOrder
from kvsort._jit.declare import driver, kernel, unrolled
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import chunk_range, least, quotient
from kvsort._jit.dialect.span import Span, copy, part, prefetch
from kvsort._jit.parallel import parallel
from kvsort._ops.runs import mark_runs, sorted_runs
from kvsort._ops.table import look_up
from kvsort._sort.dispatch import sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.long.plan import CHUNKS_PER_THREAD
from kvsort._sort.long.splitters import draw_sample
from kvsort._sort.take import PREFETCH_DISTANCE

# A sample of this size tells whether there are few distinct keys. It pays from a few times that.
SAMPLE = 1 << 12
MIN_LENGTH_FOR_TABLE = 8 * SAMPLE
# With more distinct keys in the sample, it has missed too many. A table's labels have 16 bits.
MAX_DISTINCT_IN_SAMPLE = SAMPLE // 3
MAX_LABELS = (1 << 16) - 1


class Distinct(NamedTuple):
    """In sorted order. A part that was not asked for may be empty."""

    keys: Span
    firsts: Span
    inverse: Span
    counts: Span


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
    first: int, end: int, done: Outputs, marks: Span, totals: Span, result: Distinct
) -> None:
    """Each chunk describes the runs that begin in it."""
    positions, sorted_keys, _ = done
    keys, firsts, inverse, counts = result
    size, number = marks.size - 1, -1
    for chunk in range(first):
        number += totals[chunk]
    start, stop = chunk_range(first, totals.size, size)[0], chunk_range(end, totals.size, size)[0]
    for i in range(start, stop):
        if marks[i]:
            number += 1
            if keys.size:
                keys[number] = sorted_keys[i]
            if firsts.size:
                firsts[number] = positions[i]
            if counts.size:
                count = 1
                while not marks[i + count]:
                    count += 1
                counts[number] = count
        if inverse.size:
            prefetch(inverse, positions[least(i + PREFETCH_DISTANCE, size - 1)])
            inverse[positions[i]] = number


@kernel
def _total(counts: Span) -> int:
    total = 0
    for i in range(counts.size):
        total += counts[i]
    return total


@driver
def describe_runs(
    done: Outputs, marks: np.ndarray, wanted: tuple[bool, bool, bool], threads: int
) -> Distinct:
    """From a sort and its `mark_runs`. `wanted` asks for firsts, the inverse and counts."""
    size, threads = marks.size - 1, threads_for(marks.size, threads)
    totals = empty(1 if threads == 1 else threads * CHUNKS_PER_THREAD, np.int64)
    _count_marks(threads, totals.size, marks, totals)
    count = _total(totals)
    result = Distinct(
        empty(min(count, done.keys.size), done.keys.dtype),
        empty(count * wanted[0], np.int64),
        empty(size * wanted[1], np.int64),
        empty(count * wanted[2], np.int64),
    )
    _describe_runs(threads, totals.size, done, marks, totals, result)
    return result


@driver
def _by_sorting(
    keys: np.ndarray, order: KeyOrder, wanted: tuple[bool, bool, bool], threads: int
) -> Distinct:
    positions = empty(keys.size if wanted[0] or wanted[1] else 0, np.uint64)
    done = Outputs(positions, empty(keys.size, keys.dtype), 0)
    sort_rows(keys, order, Rows(keys.size, 1, positions[:0]), done, threads)
    return describe_runs(done, mark_runs(((done.keys, order),), threads), wanted, threads)


@parallel
@unrolled
@kernel
def _tally(first: int, end: int, labels: Span, chunks: int, tallies: Span, inverse: Span) -> None:
    """Each chunk has a line with each label's count and first position, side by side."""
    width = quotient(tallies.size, chunks)
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, labels.size)
        line = part(tallies, chunk * width, width)
        for i in range(stop - 1, start - 1, -1):
            label = labels[i]
            line[2 * label] += 1
            line[2 * label + 1] = i
        for i in range(start, stop if inverse.size else start):
            inverse[i] = labels[i] - 1


@kernel
def _join_tallies(keys: Span, tallies: Span, result: Distinct) -> int:
    """Returns how many keys have no label."""
    width, missed = 2 * result.keys.size + 2, 0
    for line in range(tallies.size - width, -1, -width):
        missed += tallies[line]
        for number in range(result.keys.size):
            count, first = tallies[line + 2 * number + 2], tallies[line + 2 * number + 3]
            if count:
                result.counts[number] += count
                result.keys[number], result.firsts[number] = keys[first], first
    return missed


@kernel
def _add_missed(keys: Span, labels: Span, known: Span, target: Span) -> None:
    copy(known, target)
    at = known.size
    for i in range(labels.size):
        if not labels[i]:
            target[at], at = keys[i], at + 1


@driver
def distinct_keys(
    keys: np.ndarray, order: KeyOrder, wanted: tuple[bool, bool, bool], threads: int
) -> Distinct:
    """Of keys that tie, the first stands for all. A few distinct keys are counted, not sorted."""
    if keys.size < MIN_LENGTH_FOR_TABLE:
        return _by_sorting(keys, order, wanted, threads)
    candidates, limit = empty(SAMPLE, keys.dtype), MAX_DISTINCT_IN_SAMPLE
    draw_sample(keys, int(np.int64(candidates.ctypes.data)), candidates)
    chunks = threads = threads_for(keys.size, threads)
    # The second round has the keys that the sample missed.
    for _ in range(2):
        known = _by_sorting(candidates, order, (False, False, False), threads).keys
        if known.size > limit:
            break
        labels, inverse = empty(keys.size, np.uint16), empty(keys.size * wanted[1], np.int64)
        look_up(keys, known, order, labels, threads)
        tallies = np.zeros(chunks * (2 * known.size + 2), np.int64)
        _tally(threads, chunks, labels, chunks, tallies, inverse)
        firsts, counts = np.zeros(known.size, np.int64), np.zeros(known.size, np.int64)
        result = Distinct(known, firsts, inverse, counts)
        missed = _join_tallies(keys, tallies, result)
        if not missed:
            return result
        candidates, limit = empty(known.size + missed, keys.dtype), MAX_LABELS
        _add_missed(keys, labels, known, candidates)
    return _by_sorting(keys, order, wanted, threads)


@driver
def distinct_of_columns(
    columns: Columns, wanted: tuple[bool, bool, bool], threads: int
) -> Distinct:
    """As `distinct_keys`, for any number of columns. The result's `keys` may be empty."""
    keys, order = columns[0]
    if len(columns) == 1:
        return distinct_keys(keys, order, wanted, threads)
    positions = empty(keys.size, np.uint64)
    marks = sorted_runs(columns, positions, threads)
    return describe_runs(Outputs(positions, keys[:0], 0), marks, wanted, threads)
