"""The keys that a sort would put at given places of each row, in linear time."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_of, key_of
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import least, most
from kvsort._jit.dialect.simd import as_lanes, lane
from kvsort._jit.dialect.span import Span, allocate, part, release
from kvsort._jit.parallel import parallel
from kvsort._ops.brackets import MAX_BOUNDS, Brackets, Pending, choose_brackets, locate
from kvsort._ops.sliver import keep_sliver
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.parts import room_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_in_cache, sort_row
from kvsort._sort.cached.window import window_of
from kvsort._sort.dispatch import share_threads, sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows, contiguous_row, long_rows, rows_before
from kvsort._sort.long.dispatch import threads_in_row
from kvsort._sort.long.plan import draw_sorted

# A row that fits one network gains nothing from a window.
MAX_LENGTH_SORTED_WHOLE = MAX_NETWORK_LENGTH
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
def _pick(first_row: int, end_row: int, sorted_keys: Span, length: int, wanted: Wanted) -> None:
    places, found, count = wanted
    for row in range(first_row, end_row):
        own = row * count if places.size > count else 0
        for i in range(count):
            found[row * count + i] = sorted_keys[row * length + places[own + i]]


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
def _narrow(
    keys: np.ndarray, order: KeyOrder, pending: Pending, found: np.ndarray, limit: int, threads: int
) -> tuple[int, Pending, np.ndarray]:
    """One pass, for the first few places. Returns how many, those left to find, and the sliver."""
    (places, slots), size, reach = pending, keys.size, DEVIATIONS
    stretch, bounds = sample_stretch(size, places.size), empty(MAX_BOUNDS, np.uint64)
    while True:
        sample = draw_sorted(keys, order, size // stretch)
        taken, count, kept, room = choose_brackets(
            sample, order, stretch, places, reach, limit, bounds
        )
        brackets, sliver = (
            Brackets(bounds[:count], kept, np.zeros(count, np.uint64)),
            empty(room, keys.dtype),
        )
        keep_sliver(threads_in_row(size, threads), size, keys, order, brackets, sliver, places[:0])
        left, used = locate(
            brackets, order, size, room, Pending(places[:taken], slots[:taken]), found
        )
        if left >= 0:
            return taken, Pending(places[:left], slots[:left]), sliver[:used]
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
def _select_some(
    keys: np.ndarray, order: KeyOrder, rest: Pending, found: np.ndarray, threads: int
) -> int:
    """Find the keys at as many of the first places as one pass serves, and return how many."""
    size, limit = keys.size, keys.size // KEYS_PER_SLIVER_KEY
    count, pending, sliver = _narrow(keys, order, rest, found, limit, threads)
    # With many places a sliver stops shrinking, and a sort is then the quickest way.
    while pending.places.size and MAX_FINAL_LENGTH < sliver.size < size // 2:
        rest, size = pending, sliver.size
        taken, pending, thinner = _narrow(sliver, order, rest, found, size // 2, threads)
        _select_in_sliver(sliver, order, Pending(rest.places[taken:], rest.slots[taken:]), found)
        sliver = thinner
    _select_in_sliver(sliver, order, pending, found)
    return count


@driver
def _select_in_long_row(keys: np.ndarray, order: KeyOrder, wanted: Wanted, threads: int) -> None:
    places, slots, first = empty(wanted.each, np.uint64), empty(wanted.each, np.uint64), 0
    sort_in_cache(wanted.places, UNSIGNED, Outputs(slots, places, 0))
    while first < wanted.each:
        rest = Pending(places[first:], slots[first:])
        first += _select_some(keys, order, rest, wanted.found, threads)


@parallel
@driver
def _select_in_long_rows(
    start: int,
    stop: int,
    keys: np.ndarray,
    order: KeyOrder,
    listed: np.ndarray,
    wanted: Wanted,
    threads: int,
) -> None:
    places, found, count = wanted
    for i in range(start, stop):
        at, first, end = int(listed[i, 0]) * count, int(listed[i, 1]), int(listed[i, 2])
        own = places[at : at + count] if places.size > count else places
        some = Wanted(own, found[at : at + count], count)
        _select_in_long_row(keys[first:end], order, some, threads)


@driver
def select_places(
    keys: np.ndarray, order: KeyOrder, rows: Rows, wanted: Wanted, threads: int
) -> None:
    """For contiguous rows. Of keys that tie, any may be found, but always the same one."""
    size, length, threads = keys.size, rows.length, threads_for(keys.size, threads)
    if not size or not wanted.each:
        return
    if length <= MAX_LENGTH_SORTED_WHOLE and not rows.offsets.size:
        in_order = empty(size, keys.dtype)
        sort_rows(keys, order, rows, Outputs(wanted.places[:0], in_order, 0), threads)
        _pick(threads, size // length, in_order, length, wanted)
        return
    if length <= MAX_WINDOW_LENGTH or rows.offsets.size:
        _select_in_windows(threads, size, keys, order, rows, wanted, MAX_WINDOW_LENGTH)
    if length > MAX_WINDOW_LENGTH:
        listed = long_rows(size, rows, MAX_WINDOW_LENGTH)
        outer, inner = share_threads(len(listed), threads)
        _select_in_long_rows(outer, len(listed), keys, order, listed, wanted, inner)
