"""The keys that a sort would put at given places of each row, in linear time."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_of, key_of
from kvsort._encoding.nulls import Nullable, fill_nulls, find_last_key
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import least, most
from kvsort._jit.dialect.simd import as_lanes, lane
from kvsort._jit.dialect.span import Span, allocate, part, release
from kvsort._jit.parallel import parallel
from kvsort._ops.selection.brackets import MAX_BOUNDS, Brackets, Pending, choose_brackets, locate
from kvsort._ops.selection.sliver import keep_sliver
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.parts import room_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_in_cache, sort_row
from kvsort._sort.cached.window import window_of
from kvsort._sort.dispatch import share_threads, sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows, contiguous_row, long_rows, rows_before
from kvsort._sort.long.dispatch import threads_in_row
from kvsort._sort.long.splitters import draw_sample

# A row that fits one network gains nothing from a window.
MAX_LENGTH_SORTED_WHOLE = MAX_NETWORK_LENGTH
# Segments this short on average cost less sorted eight at a time than each by a call of its own.
MAX_MEAN_SEGMENT_SORTED_WHOLE = 16
# From here on, a sample and one pass cost less than the splits of a window.
MAX_WINDOW_LENGTH = MAX_CACHED_LENGTH // 2
# A sliver is narrowed again while it is longer than this.
MAX_FINAL_LENGTH = 1 << 15
# A sampled key is a cache miss and must be sorted, which costs as much as this many in a sliver.
COST_OF_SAMPLING = 12
# A bracket reaches this many standard deviations each way, and so misses once in 2,000 times.
DEVIATIONS = 3.5
# Places share a pass while their sliver is under this part of the row, which bounds the scratch.
KEYS_PER_SLIVER_KEY = 8


class Wanted(NamedTuple):
    places: Span  # As uint64: a line for each row, or one for all. All are within their rows.
    found: Span  # The keys there: a line for each row. An empty row leaves its line alone.
    each: int  # The length of a line.


@parallel
@kernel
def _select_in_windows(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, wanted: Wanted, longest: int
) -> None:
    """Sort the stretch from each row's lowest wanted place to its highest."""
    places, found, count = wanted
    room = least(rows.length, longest)
    scratch, stretch = allocate(room_needed(room), 32), allocate(room, keys)
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        if not 0 < size <= longest:
            continue
        own = part(places, row * count if places.size > count else 0, count)
        low, high = size, 0
        for i in range(count):
            low, high = least(low, own[i]), most(high, own[i])
        outputs = Outputs(part(places, 0, 0), part(stretch, 0, high - low + 1), 0)
        sort_row(part(keys, first, size), order, window_of(outputs, low), scratch)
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
def _sorted_sample(row: Nullable, size: int) -> np.ndarray:
    keys, nulls, order = row
    drawn, in_order = empty(size, keys.dtype), empty(size, keys.dtype)
    # An address varies from run to run, so no input can be built to defeat the sample.
    seed = int(np.int64(drawn.ctypes.data))
    draw_sample(keys, seed, drawn)
    if nulls.size:
        drawn_nulls = empty(size, np.bool_)
        draw_sample(nulls, seed, drawn_nulls)
        fill_nulls(1, size, drawn, drawn_nulls, find_last_key(keys, order), drawn)
    sort_in_cache(drawn, order, Outputs(empty(0, np.uint64), in_order, 0))
    return in_order


@driver
def _narrow(
    row: Nullable, pending: Pending, found: np.ndarray, limit: int, threads: int
) -> tuple[int, Pending, np.ndarray]:
    """One pass, for the first few places. Returns how many, those left to find, and the sliver."""
    (places, slots), (keys, _, order), reach = pending, row, DEVIATIONS
    size = keys.size
    stretch, bounds = sample_stretch(size, places.size), empty(MAX_BOUNDS, np.uint64)
    while True:
        sample = _sorted_sample(row, size // stretch)
        taken, count, kept, room = choose_brackets(
            sample, order, stretch, places, reach, limit, bounds
        )
        brackets, sliver = (
            Brackets(bounds[:count], kept, np.zeros(count, np.uint64)),
            empty(room, keys.dtype),
        )
        keep_sliver(threads_in_row(size, threads), size, row, brackets, sliver, places[:0])
        left, used = locate(
            brackets, order, size, room, Pending(places[:taken], slots[:taken]), found
        )
        if left >= 0:
            return taken, Pending(places[:left], slots[:left]), sliver[:used]
        sample = sliver = empty(0, keys.dtype)  # Or the next try would need room beside these.
        reach *= 4  # In the end a bracket holds every code.


@driver
def _select_in_sliver(
    sliver: np.ndarray, order: KeyOrder, pending: Pending, found: np.ndarray
) -> None:
    if pending.places.size:
        count, size = pending.places.size, sliver.size
        wanted = Wanted(pending.places, empty(count, sliver.dtype), count)
        _select_in_windows(1, size, sliver, order, Rows(size, 1, pending.slots[:0]), wanted, size)
        _hand_out(wanted.found, order, pending.slots, found)


@driver
def _select_some(row: Nullable, rest: Pending, found: np.ndarray, threads: int) -> int:
    """Find the keys at as many of the first places as one pass serves, and return how many."""
    size, order = row.keys.size, row.order
    count, pending, sliver = _narrow(row, rest, found, size // KEYS_PER_SLIVER_KEY, threads)
    # With many places a sliver stops shrinking, and a sort is then the quickest way.
    while pending.places.size and MAX_FINAL_LENGTH < sliver.size < size // 2:
        rest, size = pending, sliver.size
        taken, pending, thinner = _narrow(
            Nullable(sliver, row.nulls[:0], order), rest, found, size // 2, threads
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
    start: int,
    stop: int,
    whole: Nullable,
    listed: np.ndarray,
    wanted: Wanted,
    threads: int,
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
    """In those rows that are longer than `MAX_WINDOW_LENGTH`."""
    listed = long_rows(whole.keys.size, rows, MAX_WINDOW_LENGTH)
    outer, inner = share_threads(len(listed), threads)
    _select_in_long_rows(outer, len(listed), whole, listed, wanted, inner)


@driver
def select_places(whole: Nullable, rows: Rows, wanted: Wanted, threads: int) -> None:
    """For contiguous rows, in which nulls come last. Of keys that tie, it always finds the same."""
    keys, nulls, order = whole
    size, length, threads = keys.size, rows.length, threads_for(keys.size, threads)
    if not size or not wanted.each:
        return
    if length > MAX_WINDOW_LENGTH and not rows.offsets.size:
        _select_in_rows_over(whole, rows, wanted, threads)
        return
    if nulls.size:
        keys = empty(size, keys.dtype)
        fill_nulls(threads, size, whole.keys, nulls, find_last_key(keys, order), keys)
    are_short = size <= MAX_MEAN_SEGMENT_SORTED_WHOLE * rows.offsets.size
    if are_short or (length <= MAX_LENGTH_SORTED_WHOLE and not rows.offsets.size):
        in_order = empty(size, keys.dtype)
        sort_rows(keys, order, rows, Outputs(wanted.places[:0], in_order, 0), threads)
        _pick(threads, size, in_order, rows, wanted)
        return
    _select_in_windows(threads, size, keys, order, rows, wanted, MAX_WINDOW_LENGTH)
    if length > MAX_WINDOW_LENGTH:
        _select_in_rows_over(whole, rows, wanted, threads)
