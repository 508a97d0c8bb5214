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
from kvsort._ops.selection.sliver import keep_sliver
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
    rows_of_length,
)
from kvsort._sort.long.dispatch import sort_presorted
from kvsort._sort.sampling import draw_sorted
from kvsort._sort.strategies import (
    AS_THEY_ARE,
    BY_BRACKETS,
    BY_SORTING,
    MAX_LENGTH_TO_MERGE,
    MAX_QUICKSELECT_LENGTH,
    MIN_LENGTH_TO_EXAMINE,
    selection_strategy,
)

# A sliver is filtered again while it is longer than this.
MAX_FINAL_LENGTH = 1 << 15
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
    """Sort the stretch from each row's lowest wanted place to its highest."""
    places, found, count = wanted
    room = least(rows.length, longest)
    scratch, stretch = allocate(scratch_needed(room), 32), allocate(room, keys)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if not 0 < size <= longest:
            continue
        own = subspan(places, row * count if places.size > count else 0, count)
        given, low, high = subspan(keys, first, size), size, 0
        for i in range(count):
            low, high = least(low, own[i]), most(high, own[i])
        outputs = Outputs(absent(places), subspan(stretch, 0, high - low + 1), 0)
        sort_row(given, order, output_range(outputs, low), scratch)
        for i in range(count):
            found[row * count + i] = stretch[own[i] - low]
    release(stretch)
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
def _hand_out(keys: Span, order: KeyOrder, slots: Span, target: Span) -> None:
    """Of keys that tie, give the usual one, so that the result does not depend on the sample."""
    for i in range(slots.size):
        target[slots[i]] = lane(key_of(code_of(as_lanes(keys[i], keys), order), order), 0)


@driver
def sample_stretch(key_count: int, places: int) -> int:
    """One key in this many is sampled. A sliver thins with the root of the sample's size."""
    return int(
        key_count / (key_count * min(places, COST_OF_SAMPLING) / COST_OF_SAMPLING) ** (2 / 3)
    )


@driver
def _filter_once(
    row: Nullable, pending: Pending, found: np.ndarray, limit: int, threads: int
) -> tuple[int, Pending, np.ndarray]:
    """One pass, for the first few places. Returns how many, those left to find, and the sliver."""
    (places, slots), (keys, _, order), deviations = pending, row, DEVIATIONS
    size, useful = keys.size, threads_in_row(keys.size, threads)
    stretch, bounds = sample_stretch(size, places.size), empty(MAX_BOUNDS, np.uint64)
    while True:
        sample = draw_sorted(row, size // stretch)
        plan = Plan(*choose_brackets(sample, order, stretch, places, deviations, limit, bounds))
        brackets = Brackets(bounds[: plan.bounds], plan.kept, np.zeros(plan.bounds, np.uint64))
        sliver = empty(plan.room, keys.dtype)
        keep_sliver.in_parallel(useful, size, row, brackets, sliver, absent(places))
        served = Pending(places[: plan.places], slots[: plan.places])
        left, used = place_in_sliver(brackets, order, size, plan.room, served, found)
        if left >= 0:
            return plan.places, Pending(places[:left], slots[:left]), sliver[:used]
        sample = sliver = empty(0, keys.dtype)  # Or the next try would need room beside these.
        deviations *= 4  # In the end a bracket holds every code.


@driver
def _select_in_sliver(
    sliver: np.ndarray, order: KeyOrder, pending: Pending, found: np.ndarray
) -> None:
    if pending.places.size:
        count, size = pending.places.size, sliver.size
        wanted = Wanted(pending.places, empty(count, sliver.dtype), count)
        _quickselect_rows(0, size, sliver, order, rows_of_length(size), wanted, size)
        _hand_out(wanted.found, order, pending.slots, found)


@driver
def _select_some(row: Nullable, rest: Pending, found: np.ndarray, threads: int) -> int:
    """Find the keys at as many of the first places as one pass serves, and return how many."""
    size, order = row.keys.size, row.order
    count, pending, sliver = _filter_once(row, rest, found, size // KEYS_PER_SLIVER_KEY, threads)
    # With many places a sliver stops shrinking, and a sort is then the quickest way.
    while pending.places.size and MAX_FINAL_LENGTH < sliver.size < size // 2:
        rest, size = pending, sliver.size
        taken, pending, thinner = _filter_once(
            Nullable(sliver, absent(row.nulls), order), rest, found, size // 2, threads
        )
        _select_in_sliver(sliver, order, Pending(rest.places[taken:], rest.slots[taken:]), found)
        sliver = thinner
    _select_in_sliver(sliver, order, pending, found)
    return count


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
    is_one_row = size == length and not (is_present(rows.offsets) or is_present(nulls))
    if is_one_row and MIN_LENGTH_TO_EXAMINE <= size <= MAX_LENGTH_TO_MERGE:
        merged = Outputs(absent(wanted.places), empty(size, keys.dtype), 0)
        if sort_presorted(keys, order, merged, threads):
            _pick(0, size, merged.keys, rows, wanted)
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
