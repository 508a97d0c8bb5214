"""The keys that a sort would put at given places of each row, in linear time."""

import math
from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_of, key_of
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver, kernel, parallel
from kvsort._jit.scalar import least, most
from kvsort._jit.simd import LANES, load, store
from kvsort._jit.span import Span, allocate, part, release
from kvsort._ops.sliver import Bracket, bracket_of, fetch_sliver, mark_sliver, write_key
from kvsort._sort.cached.parts import room_needed
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_row, sort_windows
from kvsort._sort.cached.window import window_of
from kvsort._sort.dispatch import share_threads, threads_for
from kvsort._sort.lanes import MAX_LANE_LENGTH, MIN_ROWS_FOR_LANES, sort_short_rows
from kvsort._sort.layout import Outputs, Rows, contiguous_row, long_rows, rows_before
from kvsort._sort.long.dispatch import threads_in_row
from kvsort._sort.long.splitters import draw_sample

# From here on, a sample and one pass cost less than the splits of a window.
MAX_WINDOW_LENGTH = MAX_CACHED_LENGTH // 2
# A larger sample gives a thinner sliver, but each of its keys is a cache miss and must be sorted.
KEYS_PER_SAMPLE = 256
MIN_SAMPLE = 1024
# A bracket reaches this many standard deviations each way, and so misses once in 15,000 calls.
DEVIATIONS = 4
# Places share a pass while their bracket is under this part of the row, which bounds the scratch.
KEYS_PER_SLIVER_KEY = 16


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
def _hand_out(found: Span, order: KeyOrder, ranking: Span, target: Span) -> None:
    """Of keys that tie, give the usual one, so that the result does not depend on the sample."""
    for i in range(0, found.size, LANES):
        store(found, i, key_of(code_of(load(found, i), order), order))
    for i in range(found.size):
        target[ranking[i]] = found[i]


@kernel
def _at(places: Span, index: int) -> int:
    """As a signed number: compiled code would mix an unsigned one into floats."""
    return places[index]


@kernel
def _places_below(rising: Span, limit: int) -> int:
    count = 0
    while count < rising.size and rising[count] < limit:
        count += 1
    return count


@kernel
def _count_from(places: Span, origin: int) -> None:
    for i in range(places.size):
        places[i] -= origin


@driver
def _select_in_bracket(
    keys: np.ndarray, order: KeyOrder, ends: Bracket, wanted: Wanted, threads: int
) -> bool:
    """Find the keys at rising places, and say so, if the bracket holds them all."""
    places, found, count = wanted
    marked = mark_sliver(keys, order, ends, threads)
    if _at(places, 0) < marked.first or _at(places, count - 1) >= marked.end:
        return False
    sliver, start = fetch_sliver(keys, marked, threads), marked.start
    low, high = _places_below(places, start), _places_below(places, start + sliver.size)
    write_key(ends.low, order, found[:low])
    write_key(ends.high, order, found[high:])
    if low < high:
        inside, size = Wanted(places[low:high], found[low:high], high - low), sliver.size
        _count_from(inside.places, start)
        _select_in_windows(1, size, sliver, order, Rows(size, 1, places[:0]), inside, size)
    return True


@driver
def _select_in_long_row(keys: np.ndarray, order: KeyOrder, wanted: Wanted, threads: int) -> None:
    count = wanted.each  # Several brackets share the cost of a larger sample.
    size = max(keys.size // KEYS_PER_SAMPLE * (1 if count <= 2 else 2), MIN_SAMPLE)
    by_place = Outputs(empty(count, np.uint64), empty(count, np.uint64), 0)
    sort_windows(1, 1, 1, wanted.places, UNSIGNED, by_place)
    drawn, sample = empty(size, keys.dtype), empty(size, keys.dtype)
    # An address varies from run to run, so no input can be built to defeat the sample.
    draw_sample(keys, int(np.int64(drawn.ctypes.data)), drawn)
    sort_windows(1, 1, 1, drawn, order, Outputs(wanted.places[:0], sample, 0))
    places, found, stretch = by_place.keys, empty(count, keys.dtype), keys.size // size
    first, usual_reach = 0, int(DEVIATIONS * math.sqrt(size) / 2)
    while first < count:
        end, lowest = first + 1, _at(places, first)
        while (
            end < count
            and _at(places, end) - _at(places, end - 1) < 2 * usual_reach * stretch
            and _at(places, end) - lowest < keys.size // KEYS_PER_SLIVER_KEY
        ):
            end += 1
        some, reach = Wanted(places[first:end], found[first:end], end - first), usual_reach
        low, high = lowest // stretch, _at(places, end - 1) // stretch
        while True:
            codes = bracket_of(sample, order, min(low, size - 1) - reach, high + reach)
            if _select_in_bracket(keys, order, Bracket(codes[0], codes[1]), some, threads):
                break
            reach *= 4  # In the end a bracket holds every code.
        first = end
    _hand_out(found, order, by_place.positions, wanted.found)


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
        _select_in_long_row(keys[first:end], order, some, threads_in_row(end - first, threads))


@driver
def select_places(
    keys: np.ndarray, order: KeyOrder, rows: Rows, wanted: Wanted, threads: int
) -> None:
    """For contiguous rows. Of keys that tie, any may be found, but always the same one."""
    size, length, threads = keys.size, rows.length, threads_for(keys.size, threads)
    if not size or not wanted.each:
        return
    if length <= MAX_LANE_LENGTH and size >= MIN_ROWS_FOR_LANES * length:
        in_order = empty(size, keys.dtype)
        sort_short_rows(threads, size, keys, order, rows, Outputs(wanted.places[:0], in_order, 0))
        _pick(threads, size // length, in_order, length, wanted)
        return
    if length <= MAX_WINDOW_LENGTH or rows.offsets.size:
        _select_in_windows(threads, size, keys, order, rows, wanted, MAX_WINDOW_LENGTH)
    if length > MAX_WINDOW_LENGTH:
        listed = long_rows(size, rows, MAX_WINDOW_LENGTH)
        outer, inner = share_threads(len(listed), threads)
        _select_in_long_rows(outer, len(listed), keys, order, listed, wanted, inner)
