"""Partitions. Selection finds each pivot, and then keys move to its sides in their input order.

So ties fall as in the stable sort, and the result does not depend on how threads share the row.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at
from kvsort._encoding.limits import comparable, is_above, set_limits
from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load, store
from kvsort._jit.dialect.moves import compress
from kvsort._jit.dialect.scalar import bit_count, chunk_range, least, quotient, remainder
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, lane_numbers, top_bits
from kvsort._jit.dialect.span import Span, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import CHUNKS_PER_THREAD, share_threads, threads_for
from kvsort._ops.selection.places import Wanted, select_places
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.long.dispatch import sort_presorted
from kvsort._sort.panels import contiguous_rows, copy_rows
from kvsort._sort.strategies import suits_pivots
from kvsort._sort.take import READ_AHEAD_KEYS


class _Round(NamedTuple):
    """The work of moving keys around one pivot of each row. A job is one chunk of a row."""

    pivots: Span  # A line of rising keys for each row.
    each: int
    number: int  # Which of a line this is. Keys up to the one before are in place already.
    length: int
    chunks: int
    counts: Span  # For each job, its keys before the pivot, tied with it, and after it.


@inline
def _chunk_of(job: int, step: _Round) -> tuple[int, int, int]:
    start, stop = chunk_range(remainder(job, step.chunks), step.chunks, step.length)
    return quotient(job, step.chunks), start, stop - start


class _Limits(NamedTuple):
    earlier: int  # The pivot before, if there is one.
    under: int  # The code below the pivot, if there is one.
    pivot: int
    can_be_before: int  # A mask of all lanes, or none.
    as_floats: bool


@inline
def _limits_of(row: int, order: KeyOrder, step: _Round) -> _Limits:
    at, codes, limits = row * step.each + step.number, on_stack(3, 64), on_stack(3, step.pivots)
    codes[0], codes[2] = (
        code_at(step.pivots, at - (step.number > 0), order),
        code_at(step.pivots, at, order),
    )
    codes[1] = codes[2] - (codes[2] != 0)
    as_floats = set_limits(codes, order, limits)
    return _Limits(limits[0], limits[1], limits[2], -(codes[2] != 0), as_floats)


@inline
def _sides(
    bits: Vector, order: KeyOrder, left: int, limits: _Limits, step: _Round
) -> tuple[int, int, int]:
    """Masks of the lanes before, at and after the pivot, among the `left` keys that remain."""
    earlier, under, pivot, can_be_before, as_floats = limits
    keys, due = comparable(bits, order, as_floats), (1 << least(left, LANES)) - 1
    if step.number:
        due &= top_bits(is_above(keys, earlier, as_floats))
    before = ~top_bits(is_above(keys, under, as_floats)) & due & can_be_before
    after = top_bits(is_above(keys, pivot, as_floats)) & due
    return before, due ^ before ^ after, after


@parallel
@kernel
def _count_sides(first: int, end: int, keys: Span, order: KeyOrder, step: _Round) -> None:
    for job in range(first, end):
        row, start, size = _chunk_of(job, step)
        chunk, limits = subspan(keys, row * step.length + start, size), _limits_of(row, order, step)
        lower, tied, higher = 0, 0, 0
        for i in range(0, size, LANES):
            prefetch(chunk, i + READ_AHEAD_KEYS)
            a, b, c = _sides(load(chunk, i), order, size - i, limits, step)
            lower, tied, higher = lower + bit_count(a), tied + bit_count(b), higher + bit_count(c)
        step.counts[3 * job], step.counts[3 * job + 1] = lower, tied
        step.counts[3 * job + 2] = higher


@inline
def _share(job: int, side: int, step: _Round, target: Span) -> Span:
    """Where one side of a job goes: before all that follows it in the row."""
    end = (quotient(job, step.chunks) + 1) * step.chunks
    place = quotient(end, step.chunks) * step.length
    for later in range(side, 3):
        for other in range(job if later == side else end - step.chunks, end):
            place -= step.counts[3 * other + later]
    return subspan(target, place, step.counts[3 * job + side])


@inline
def _append(target: Span, count: int, bits: Vector, mask: int, position: int) -> int:
    """Write the chosen keys, or their positions if that of the first lane is not negative."""
    if count < target.size:
        if position < 0:
            store(target, count, compress(bits, mask))
        else:
            lanes = compress(as_lanes(lane_numbers(), 32), mask)
            store(target, count, as_lanes(lanes, target) + position)
    return count + bit_count(mask)


@parallel
@kernel
def _write_sides(
    first: int, end: int, keys: Span, order: KeyOrder, step: _Round, out: Span, positions: bool
) -> None:
    """Write the keys to `out`, or else their positions."""
    for job in range(first, end):
        row, start, size = _chunk_of(job, step)
        chunk, limits = subspan(keys, row * step.length + start, size), _limits_of(row, order, step)
        lows, ties = _share(job, 0, step, out), _share(job, 1, step, out)
        highs, lower, tied, higher = _share(job, 2, step, out), 0, 0, 0
        for i in range(0, size, LANES):
            prefetch(chunk, i + READ_AHEAD_KEYS)
            bits = load(chunk, i)
            a, b, c = _sides(bits, order, size - i, limits, step)
            at = start + i if positions else -1
            lower, higher = _append(lows, lower, bits, a, at), _append(highs, higher, bits, c, at)
            if b:
                tied = _append(ties, tied, bits, b, at)


@driver
def _partition_contiguous(
    keys: np.ndarray, order: KeyOrder, rows: Rows, kth: np.ndarray, outputs: Outputs, threads: int
) -> None:
    count = keys.size // rows.length
    pivots = empty(count * kth.size, keys.dtype)
    select_places(without_nulls(keys, order), rows, Wanted(kth, pivots, kth.size), threads)
    sharing = threads_for(rows.length, share_threads(count, threads)[1])
    chunks = 1 if sharing == 1 else sharing * CHUNKS_PER_THREAD
    counts = empty(3 * count * chunks, np.uint64)
    for number in range(kth.size):
        step = _Round(pivots, kth.size, number, rows.length, chunks, counts)
        _count_sides.in_parallel(threads, count * chunks, keys, order, step)
        if is_present(outputs.keys):
            _write_sides.in_parallel(
                threads, count * chunks, keys, order, step, outputs.keys, False
            )
        else:
            _write_sides.in_parallel(
                threads, count * chunks, keys, order, step, outputs.positions, True
            )


@driver
def partition_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, kth: np.ndarray, outputs: Outputs, threads: int
) -> None:
    """`kth` is rising places, as uint64. One of the outputs is wanted."""
    if not suits_pivots(keys, order, rows, kth.size):
        sort_rows(keys, order, rows, outputs, threads)
        return
    if keys.size == rows.length and sort_presorted(keys, order, outputs, threads):
        return
    threads = threads_for(keys.size, threads)
    if rows.stride == 1:
        _partition_contiguous(keys, order, rows, kth, outputs, threads)
        return
    positions, moved, _ = outputs
    copied, lines = contiguous_rows(keys, rows, threads)
    found = Outputs(empty(positions.size, positions.dtype), empty(moved.size, moved.dtype), 0)
    _partition_contiguous(copied, order, lines, kth, found, threads)
    copy_rows(positions, rows, found.positions, False, threads)
    copy_rows(moved, rows, found.keys, False, threads)
