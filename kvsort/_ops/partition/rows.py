"""Partitions. Selection finds each pivot, and then keys are dealt around it in their input order.

So ties fall as in the stable sort, and the result does not depend on how threads share the row.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at
from kvsort._encoding.limits import comparable, is_above, set_limits
from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._grouping.runs import mark_runs
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.moves import closed_up
from kvsort._jit.dialect.scalar import bit_count, chunk_range, least, quotient, remainder
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, lane_numbers, load, store, top_bits
from kvsort._jit.dialect.span import Span, on_stack, part, prefetch
from kvsort._jit.parallel import parallel
from kvsort._ops.selection.places import Wanted, select_places
from kvsort._ops.selection.sliver import READ_AHEAD_KEYS
from kvsort._sort.dispatch import share_threads, sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.long.plan import CHUNKS_PER_THREAD
from kvsort._sort.panels import contiguous_rows, copy_rows

# A row this short is sorted by one network, in less time than it takes to find a pivot.
MAX_LENGTH_TO_SORT = 256
# Each pivot takes passes of its own. With more of them, a sort's one scatter is quicker.
MAX_PIVOTS = 6


class _Deal(NamedTuple):
    """The work of dealing around one pivot of each row. A job is one chunk of a row."""

    pivots: Span  # A line of rising keys for each row.
    each: int
    number: int  # Which of a line this is. Keys up to the one before are in place already.
    length: int
    chunks: int
    counts: Span  # For each job, its keys before the pivot, tied with it, and after it.


@inline
def _chunk_of(job: int, deal: _Deal) -> tuple[int, int, int]:
    start, stop = chunk_range(remainder(job, deal.chunks), deal.chunks, deal.length)
    return quotient(job, deal.chunks), start, stop - start


class _Limits(NamedTuple):
    earlier: int  # The pivot before, if there is one.
    under: int  # The code below the pivot, if there is one.
    pivot: int
    can_be_before: int  # A mask of all lanes, or none.
    as_floats: bool


@inline
def _limits_of(row: int, order: KeyOrder, deal: _Deal) -> _Limits:
    at, codes, limits = row * deal.each + deal.number, on_stack(3, 64), on_stack(3, deal.pivots)
    codes[0], codes[2] = (
        code_at(deal.pivots, at - (deal.number > 0), order),
        code_at(deal.pivots, at, order),
    )
    codes[1] = codes[2] - (codes[2] != 0)
    as_floats = set_limits(codes, order, limits)
    return _Limits(limits[0], limits[1], limits[2], -(codes[2] != 0), as_floats)


@inline
def _sides(
    bits: Vector, order: KeyOrder, left: int, limits: _Limits, deal: _Deal
) -> tuple[int, int, int]:
    """Masks of the lanes before, at and after the pivot, among the `left` keys that remain."""
    earlier, under, pivot, can_be_before, as_floats = limits
    keys, due = comparable(bits, order, as_floats), (1 << least(left, LANES)) - 1
    if deal.number:
        due &= top_bits(is_above(keys, earlier, as_floats))
    before = ~top_bits(is_above(keys, under, as_floats)) & due & can_be_before
    after = top_bits(is_above(keys, pivot, as_floats)) & due
    return before, due ^ before ^ after, after


@parallel
@kernel
def _count_sides(first: int, end: int, keys: Span, order: KeyOrder, deal: _Deal) -> None:
    for job in range(first, end):
        row, start, size = _chunk_of(job, deal)
        chunk, limits = part(keys, row * deal.length + start, size), _limits_of(row, order, deal)
        lower, tied, higher = 0, 0, 0
        for i in range(0, size, LANES):
            prefetch(chunk, i + READ_AHEAD_KEYS)
            a, b, c = _sides(load(chunk, i), order, size - i, limits, deal)
            lower, tied, higher = lower + bit_count(a), tied + bit_count(b), higher + bit_count(c)
        deal.counts[3 * job], deal.counts[3 * job + 1] = lower, tied
        deal.counts[3 * job + 2] = higher


@inline
def _share(job: int, side: int, deal: _Deal, target: Span) -> Span:
    """Where one side of a job goes: before all that follows it in the row."""
    end = (quotient(job, deal.chunks) + 1) * deal.chunks
    place = quotient(end, deal.chunks) * deal.length
    for later in range(side, 3):
        for other in range(job if later == side else end - deal.chunks, end):
            place -= deal.counts[3 * other + later]
    return part(target, place, deal.counts[3 * job + side])


@inline
def _append(target: Span, count: int, bits: Vector, mask: int, position: int) -> int:
    """Write the chosen keys, or their positions if that of the first lane is not negative."""
    if count < target.size:
        if position < 0:
            store(target, count, closed_up(bits, mask))
        else:
            lanes = closed_up(as_lanes(lane_numbers(), 32), mask)
            store(target, count, as_lanes(lanes, target) + position)
    return count + bit_count(mask)


@parallel
@kernel
def _deal(
    first: int, end: int, keys: Span, order: KeyOrder, deal: _Deal, out: Span, positions: bool
) -> None:
    """Write the keys to `out`, or else their positions."""
    for job in range(first, end):
        row, start, size = _chunk_of(job, deal)
        chunk, limits = part(keys, row * deal.length + start, size), _limits_of(row, order, deal)
        lows, ties = _share(job, 0, deal, out), _share(job, 1, deal, out)
        highs, lower, tied, higher = _share(job, 2, deal, out), 0, 0, 0
        for i in range(0, size, LANES):
            prefetch(chunk, i + READ_AHEAD_KEYS)
            bits = load(chunk, i)
            a, b, c = _sides(bits, order, size - i, limits, deal)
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
    chunks = 1 if share_threads(count, threads)[1] == 1 else threads * CHUNKS_PER_THREAD
    counts = empty(3 * count * chunks, np.uint64)
    for number in range(kth.size):
        deal = _Deal(pivots, kth.size, number, rows.length, chunks, counts)
        _count_sides(threads, count * chunks, keys, order, deal)
        if outputs.keys.size:
            _deal(threads, count * chunks, keys, order, deal, outputs.keys, False)
        else:
            _deal(threads, count * chunks, keys, order, deal, outputs.positions, True)


@driver
def rising_places(kth: np.ndarray, length: int) -> np.ndarray:
    """Each place once, as uint64. Negative ones count from the end."""
    places = (kth.astype(np.int64) % max(length, 1)).astype(np.uint64)
    if places.size == 1:
        return places
    done = Outputs(places[:0], empty(places.size, np.uint64), 0)
    sort_rows(places, UNSIGNED, Rows(places.size, 1, places[:0]), done, 1)
    return done.keys[mark_runs(((done.keys, UNSIGNED),), 1)[:-1]]


@driver
def partition_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, kth: np.ndarray, outputs: Outputs, threads: int
) -> None:
    """`kth` is rising places, as uint64. One of the outputs is wanted."""
    if rows.length <= MAX_LENGTH_TO_SORT or not 0 < kth.size <= MAX_PIVOTS or not keys.size:
        sort_rows(keys, order, rows, outputs, threads)
        return
    threads = threads_for(keys.size, threads)
    if rows.stride == 1:
        _partition_contiguous(keys, order, rows, kth, outputs, threads)
        return
    positions, dealt, _ = outputs
    copied, lines = contiguous_rows(keys, rows, threads)
    found = Outputs(empty(positions.size, positions.dtype), empty(dealt.size, dealt.dtype), 0)
    _partition_contiguous(copied, order, lines, kth, found, threads)
    copy_rows(positions, rows, found.positions, False, threads)
    copy_rows(dealt, rows, found.keys, False, threads)
