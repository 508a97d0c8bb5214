"""Windows of time. Once the places are in order of group and time, each window is a stretch."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at, is_nan_at
from kvsort._encoding.nulls import Nullable
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.floats import float_at
from kvsort._jit.dialect.scalar import below, least, most, quotient, remainder
from kvsort._jit.dialect.span import Span, Span64, prefetch
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, Rows, rows_before
from kvsort._sort.presorted import are_sorted
from kvsort._sort.take import PREFETCH_DISTANCE

CLOSED = ("right", "left", "both", "neither")
RIGHT, _LEFT, _BOTH, _NEITHER = range(len(CLOSED))


class Duration(NamedTuple):
    """A window's length, exactly. The first two fields serve integers, and the others floats."""

    ticks: int  # Rounded down, and unsigned.
    is_whole: bool
    nearest: float  # Or 0, unless the times are floats.
    error: float


class Timeline(NamedTuple):
    """Each has an item for each place that has a time, in order."""

    positions: Span64  # Along the axis. Absent if every place is in order already.
    starts: Span64  # Of the windows, in this order. Neither ever moves back.
    ends: Span64


@inline
def _reaches(
    times: Span, order: KeyOrder, own: int, earlier: int, duration: Duration, has_start: bool
) -> bool:
    """Whether the window of one time holds an earlier one."""
    ticks, is_whole, nearest, error = duration
    gap = code_at(times, own, order) - code_at(times, earlier, order)
    if not (nearest and gap):
        return not below(ticks - (is_whole & (not has_start)), gap)
    late, early = float_at(times, own), float_at(times, earlier)
    rounded = late - early
    if rounded != nearest:
        return rounded < nearest
    # Knuth's two-sum gives what the subtraction lost.
    late_part = rounded + early
    lost = (late - late_part) - (early + (rounded - late_part))
    return lost <= error if has_start else lost < error


@kernel
def _ends_in_nan(times: Span, order: KeyOrder) -> bool:
    return (order.nan_limit != 0) & is_nan_at(times, times.size - 1, order)


@kernel
def _drop_missing(times: Nullable, done: Outputs, borders: Span64) -> int:
    """Close the gaps in the sorted times, and move the groups' borders. Returns the count left."""
    (_, nulls, order), (positions, in_order, _), count, start = times, done, 0, 0
    for group in range(1, borders.size):
        for i in range(start, borders[group]):
            is_missing = (order.nan_limit != 0) & is_nan_at(in_order, i, order)
            is_missing |= is_present(nulls) and nulls[positions[i]] != 0
            positions[count], in_order[count] = positions[i], in_order[i]
            count += not is_missing
        start, borders[group] = borders[group], count
    return count


@parallel
@kernel
def _find_windows(
    start: int,
    stop: int,
    times: Span64,
    order: KeyOrder,
    groups: Rows,
    duration: Duration,
    closed: int,
    timeline: Timeline,
) -> None:
    """Each end of the window is a cursor that follows the place. Both stay within its group."""
    (_, starts, ends), borders = timeline, groups.offsets
    has_start, has_end = (
        (closed == _LEFT) | (closed == _BOTH),
        (closed == RIGHT) | (closed == _BOTH),
    )
    for group in range(most(rows_before(start + 1, groups) - 1, 0), rows_before(stop, groups)):
        low, high = borders[group], borders[group + 1]
        first = tied = most(low, start)
        # Another thread's range may have ended within this group, or within a run of equal times.
        while first > low and _reaches(times, order, tied, first - 1, duration, has_start):
            first -= 1
        while tied > low and code_at(times, tied - 1, order) == code_at(times, tied, order):
            tied -= 1
        while tied < least(high, stop):
            later = tied + 1
            while later < high and code_at(times, later, order) == code_at(times, tied, order):
                later += 1
            while first < tied and not _reaches(times, order, tied, first, duration, has_start):
                first += 1
            for i in range(most(tied, start), least(later, stop)):
                starts[i], ends[i] = first, later if has_end else tied
            tied = later


@kernel
def widest_window(timeline: Timeline) -> int:
    widest = 0
    for i in range(timeline.starts.size):
        widest = most(widest, timeline.ends[i] - timeline.starts[i])
    return widest


@driver
def timeline_of(
    times: Nullable, borders: np.ndarray, duration: Duration, closed: int, threads: int
) -> Timeline:
    """The times have 64 bits. `borders` has the offsets of their groups, and is overwritten."""
    (keys, nulls, order), count = times, times.keys.size
    done = Outputs(absent(np.uint64), keys, 0)
    is_one_series = borders.size == 2 and count > 0 and not is_present(nulls)
    if not (is_one_series and are_sorted(keys, order, count) and not _ends_in_nan(keys, order)):
        done = Outputs(empty(count, np.uint64), empty(count, keys.dtype), 0)
        sort_rows(keys, order, Rows(count, 1, borders), done, threads)
        count = _drop_missing(times, done, borders)
    timeline = Timeline(done.positions[:count], empty(count, np.uint64), empty(count, np.uint64))
    if count:
        useful, groups = threads_for(count, threads), Rows(count, 1, borders)
        _find_windows.in_parallel(
            useful, count, done.keys, order, groups, duration, closed, timeline
        )
    return timeline


@parallel
@kernel
def move_in_time(
    start: int, stop: int, positions: Span64, rows: Rows, given: Span, ordered: Span, gathers: bool
) -> None:
    """Copy `given` rows into the timeline's order, or back. The range counts steps along rows."""
    length, stride, _ = rows
    block, i = quotient(start, positions.size), remainder(start, positions.size)
    for step in range(start, stop):
        ahead = positions[least(i + PREFETCH_DISTANCE, positions.size - 1)]
        prefetch(given, (block * length + ahead) * stride)
        at = (block * length + positions[i]) * stride
        for series in range(stride):
            if gathers:
                ordered[step * stride + series] = given[at + series]
            else:
                given[at + series] = ordered[step * stride + series]
        block, i = (block, i + 1) if i + 1 < positions.size else (block + 1, 0)
