"""The keys that a sort would put at given places of each row, in linear time."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_of, key_of
from kvsort._encoding.nulls import Nullable, fill_nulls, find_last_key
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import least, most
from kvsort._jit.dialect.simd import as_lanes, lane
from kvsort._jit.dialect.span import Span, allocate, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import share_threads, threads_for, threads_in_row
from kvsort._ops.selection.brackets import (
    MAX_BOUNDS,
    Brackets,
    Pending,
    Plan,
    choose_brackets,
    place_in_sliver,
)
from kvsort._ops.selection.sliver import Targets, keep_sliver, split_row
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import sort_in_cache, sort_row
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import (
    Outputs,
    Rows,
    contiguous_row,
    long_rows,
    rows_before,
)
from kvsort._sort.sampling import draw_sorted
from kvsort._sort.strategies import (
    AS_THEY_ARE,
    BY_BRACKETS,
    BY_SORTING,
    KEYS_PER_BRACKETED_PLACE,
    MAX_QUICKSELECT_LENGTH,
    MIN_LENGTH_TO_BRACKET,
    selection_strategy,
)

# A sampled key is a cache miss and must be sorted, which costs as much as this many in a sliver.
COST_OF_SAMPLING = 12
# A bracket reaches this many standard deviations each way, and misses about once in 2,000 times.
DEVIATIONS = 3.5
# Places share a pass while their sliver is under this part of the row, which bounds the scratch.
KEYS_PER_SLIVER_KEY = 8


class Wanted(NamedTuple):
    places: Span  # As uint64: a line for each row, or one for all. All are within their rows.
    found: Span  # The keys there: a line for each row. An empty row leaves its line alone.
    each: int  # The length of a line.


@parallel
@kernel
def _quickselect_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, wanted: Wanted, longest: int
) -> None:
    """Sort the stretch from each row's lowest wanted place to its highest.

    If those are close, only a sliver around them is partitioned for that.
    """
    places, found, count = wanted
    room = least(rows.length, longest)
    scratch, spare = allocate(scratch_needed(room), 32), allocate(2 * room, keys)
    stretch, sliver = subspan(spare, 0, room), subspan(spare, room, room)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if not 0 < size <= longest:
            continue
        own = subspan(places, row * count if places.size > count else 0, count)
        given, low, high, lower = subspan(keys, first, size), size, 0, 0
        for i in range(count):
            low, high = least(low, own[i]), most(high, own[i])
        if size >= most(MIN_LENGTH_TO_BRACKET, (high - low) * KEYS_PER_BRACKETED_PLACE):
            lower, within = split_row(
                given, order, low, high, Targets(sliver, absent(keys), 0, False)
            )
            given = subspan(sliver, 0, within) if within else given
        outputs = Outputs(absent(places), subspan(stretch, 0, high - low + 1), 0)
        sort_row(given, order, output_range(outputs, low - lower), scratch)
        for i in range(count):
            found[row * count + i] = stretch[own[i] - low]
    release(spare)
    release(scratch)


@parallel
@kernel
def _pick(start: int, stop: int, sorted_keys: Span, rows: Rows, wanted: Wanted) -> None:
    places, found, count = wanted
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        own = row * count if places.size > count else 0
        for i in range(count if size else 0):
            found[row * count + i] = sorted_keys[first + places[own + i]]


@kernel
def _select_in_sliver(sliver: Span, order: KeyOrder, pending: Pending, found: Span) -> None:
    """Of keys that tie, give the usual one, so that the result does not depend on the sample."""
    (places, slots), first, size = pending, 0, sliver.size
    keys, rows = allocate(places.size, sliver), Rows(size, 1, absent(places))
    for end in range(1, places.size + 1):
        # Places that are far apart each get a bracket of their own.
        if end == places.size or (places[end] - places[first]) * KEYS_PER_SLIVER_KEY > size:
            count = end - first
            wanted = Wanted(subspan(places, first, count), subspan(keys, first, count), count)
            _quickselect_rows(0, size, sliver, order, rows, wanted, size)
            first = end
    for i in range(places.size):
        found[slots[i]] = lane(key_of(code_of(as_lanes(keys[i], keys), order), order), 0)
    release(keys)


@driver
def sample_stretch(key_count: int, places: int) -> int:
    """One key in this many is sampled. A sliver thins with the root of the sample's size."""
    return int(
        key_count / (key_count * min(places, COST_OF_SAMPLING) / COST_OF_SAMPLING) ** (2 / 3)
    )


@driver
def _select_some(row: Nullable, pending: Pending, found: np.ndarray, threads: int) -> int:
    """Find the keys at as many of the first places as one pass serves, and return how many."""
    (places, slots), (keys, _, order), deviations = pending, row, DEVIATIONS
    size, useful = keys.size, threads_in_row(keys.size, threads)
    stretch, bounds = sample_stretch(size, places.size), empty(MAX_BOUNDS, np.uint64)
    while True:
        sample, limit = draw_sorted(row, size // stretch), size // KEYS_PER_SLIVER_KEY
        plan = Plan(*choose_brackets(sample, order, stretch, places, deviations, limit, bounds))
        brackets = Brackets(bounds[: plan.bounds], plan.kept, np.zeros(plan.bounds, np.uint64))
        sliver = empty(plan.room, keys.dtype)
        keep_sliver.in_parallel(useful, size, row, brackets, Targets(sliver, sliver[:0], 0, False))
        served = Pending(places[: plan.places], slots[: plan.places])
        left, used = place_in_sliver(brackets, order, size, plan.room, served, found)
        if left >= 0:
            _select_in_sliver(sliver[:used], order, Pending(places[:left], slots[:left]), found)
            return plan.places
        sample = sliver = empty(0, keys.dtype)  # Or the next try would need room beside these.
        deviations *= 4  # In the end a bracket holds every code.


@driver
def _select_in_long_row(row: Nullable, wanted: Wanted, threads: int) -> None:
    places, slots, first = empty(wanted.each, np.uint64), empty(wanted.each, np.uint64), 0
    sort_in_cache(wanted.places, UNSIGNED, Outputs(slots, places, 0))
    while first < wanted.each:
        rest = Pending(places[first:], slots[first:])
        first += _select_some(row, rest, wanted.found, threads)


@parallel
@driver
def _select_in_long_rows(
    start: int, stop: int, whole: Nullable, listed: np.ndarray, wanted: Wanted, threads: int
) -> None:
    places, found, count = wanted
    for i in range(start, stop):
        at, first, end = int(listed[i, 0]) * count, int(listed[i, 1]), int(listed[i, 2])
        own = places[at : at + count] if places.size > count else places
        some = Wanted(own, found[at : at + count], count)
        row = Nullable(whole.keys[first:end], whole.nulls[first:end], whole.order)
        _select_in_long_row(row, some, threads)


@driver
def _select_in_rows_over(whole: Nullable, rows: Rows, wanted: Wanted, threads: int) -> None:
    """In those rows that are longer than `MAX_QUICKSELECT_LENGTH`."""
    listed = long_rows(whole.keys.size, rows, MAX_QUICKSELECT_LENGTH)
    outer, inner = share_threads(len(listed), threads)
    _select_in_long_rows.in_parallel(outer, len(listed), whole, listed, wanted, inner)


@driver
def select_places(whole: Nullable, rows: Rows, wanted: Wanted, threads: int) -> None:
    """For contiguous rows, in which nulls come last. Of keys that tie, it always finds the same."""
    keys, nulls, order = whole
    size, length, threads = keys.size, rows.length, threads_for(keys.size, threads)
    if not size or not wanted.each:
        return
    strategy = selection_strategy(whole, rows, wanted.each)
    if strategy == AS_THEY_ARE:
        _pick(0, size, keys, rows, wanted)
        return
    if strategy == BY_BRACKETS:
        _select_in_rows_over(whole, rows, wanted, threads)
        return
    if is_present(nulls):
        keys = empty(size, keys.dtype)
        fill_nulls.in_parallel(threads, size, whole.keys, nulls, find_last_key(keys, order), keys)
    if strategy == BY_SORTING:
        in_order = empty(size, keys.dtype)
        sort_rows(keys, order, rows, Outputs(absent(wanted.places), in_order, 0), threads)
        _pick.in_parallel(threads, size, in_order, rows, wanted)
        return
    _quickselect_rows.in_parallel(threads, size, keys, order, rows, wanted, MAX_QUICKSELECT_LENGTH)
    if length > MAX_QUICKSELECT_LENGTH:
        _select_in_rows_over(whole, rows, wanted, threads)
