"""Rows that are sorted but for a few *strays* or a rotation, or that descend but for a few ties.

A *descent* is a key that is lower than the one before. Strays are taken out at the descents,
sorted, and merged back. That covers late arrivals, swaps, and random keys at either end.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import load, load_whole, store
from kvsort._jit.dialect.scalar import below, bit_count, least, most, quotient, trailing_zeros
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_bits, lane_numbers
from kvsort._jit.dialect.span import Span, copy, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.layout import Outputs

# A stray costs about ten times what sorting a key does, and threads share less of that.
KEYS_PER_STRAY = 16
# One vector of neighbours is probed for this many keys. One random row in 350 looks ordered.
KEYS_PER_PROBE = 1 << 12
MAX_PROBES = 16
# Between strays that are far apart, one key in this many is read.
_LEAP = 256
# Each descent is a trip to memory, so they are prefetched this many marks, or ends of runs, ahead.
_AHEAD = 24

UNORDERED, RISING, FALLING = range(3)


class Strays(NamedTuple):
    runs: Span  # For each run of kept keys, its start and its end.
    positions: Span  # Of the strays, rising.
    ranking: Span  # The argsort of their keys.
    gaps: Span  # In that order, how many kept keys come before each.


@inline
def _descents_at(keys: Span, order: KeyOrder, index: int) -> int:
    """Bit i says whether key `index + i + 1` is a descent."""
    later, earlier = load_whole(keys, index + 1), load_whole(keys, index)
    return lane_bits(code_of(later, order) < code_of(earlier, order))


@kernel
def trend(keys: Span, order: KeyOrder) -> int:
    """What a few neighbours suggest: one of the three trends above."""
    if keys.size <= LANES:
        return UNORDERED
    probes, descents = least(quotient(keys.size, KEYS_PER_PROBE), MAX_PROBES) | 1, 0
    step = (keys.size - LANES - 1) >> 1 if probes == 1 else quotient(keys.size - LANES, probes + 1)
    for probe in range(probes):
        descents += bit_count(_descents_at(keys, order, (probe + 1) * step))
    if descents <= probes:
        return RISING
    return FALLING if descents >= probes * (LANES - 1) else UNORDERED


@inline
def whole_trend(keys: Span, order: KeyOrder) -> int:
    """RISING if no key descends, FALLING if all do. Most other rows take one vector."""
    last, expected = keys.size - LANES - 1, 0
    for i in range(0, keys.size - 1 if last >= 0 else 0, LANES):
        descents = _descents_at(keys, order, least(i, last))
        expected = descents if not i and descents == (1 << LANES) - 1 else expected
        if descents != expected:
            return UNORDERED
    return UNORDERED if last < 0 else FALLING if expected else RISING


@kernel
def are_sorted(keys: Span, order: KeyOrder, length: int) -> bool:
    """Whether every contiguous row of that length ascends already."""
    first = 0
    while first < keys.size and whole_trend(subspan(keys, first, length), order) == RISING:
        first += length
    return first >= keys.size


@parallel
@kernel
def mark_descents(first: int, end: int, keys: Span, order: KeyOrder, marks: Span) -> None:
    """Set bit i of `marks` if key i + 1 is a descent. There are over `LANES` keys."""
    last = keys.size - LANES - 1
    for word in range(first, end):
        descents = 0
        for i in range(word << 6, least((word + 1) << 6, keys.size - 1), LANES):
            descents |= (_descents_at(keys, order, least(i, last)) >> most(i - last, 0)) << (i & 63)
        marks[word] = descents


@kernel
def count_descents(marks: Span) -> int:
    descents = 0
    for word in range(marks.size):
        descents += bit_count(marks[word])
    return descents


@inline
def _overlap(keys: Span, order: KeyOrder, kept_end: int, start: int, longest: int) -> int:
    """How many keys to drop both before `kept_end` and from `start`, so that the rest rises."""
    low, high = 0, 1
    while low < longest:
        # Doubling until one pair is in order, and then halving.
        probe = least(high, longest) - 1
        if below(code_at(keys, start + probe, order), code_at(keys, kept_end - 1 - probe, order)):
            low, high = probe + 1, least(2 * probe + 2, (probe + longest + 2) >> 1)
        else:
            longest, high = probe, (low + probe + 2) >> 1
    return low


@kernel
def keep_runs(keys: Span, order: KeyOrder, marks: Span, runs: Span) -> tuple[int, int]:
    """Choose runs that rise throughout. Returns the length used of `runs`, and the count of strays.

    A descent is dropped with the last key that was kept, since one of the two must be a stray. It
    gives up once there are too many. `runs` has room for two numbers a descent, and two more.
    """
    used, strays, start, word, descents = 0, 0, 0, 0, marks[0]
    while start < keys.size and strays * KEYS_PER_STRAY <= keys.size:
        while not descents and word + 1 < marks.size:
            word += 1
            descents, later = marks[word], least(word + _AHEAD, marks.size - 1)
            prefetch(keys, (later << 6) + trailing_zeros(marks[later]) if marks[later] else 0)
        end = (word << 6) + trailing_zeros(descents) + 1 if descents else keys.size
        descents &= descents - 1
        is_second_of_two = runs.size == 4 and used == 2
        if is_second_of_two and below(code_at(keys, end - 1, order), code_at(keys, 0, order)):
            runs[0], runs[1], runs[2], runs[3] = start, end, 0, start  # A rotation.
            return 4, 0
        while used and start < end:
            kept = runs[used - 1] - runs[used - 2]
            dropped = _overlap(keys, order, runs[used - 1], start, least(kept, end - start))
            runs[used - 1] -= dropped
            start, strays = start + dropped, strays + 2 * dropped
            if dropped < kept:
                break
            used -= 2
        if start < end:
            runs[used], runs[used + 1] = start, end
            used += 2
        start = end
    return used, strays


@kernel
def list_strays(keys: Span, strays: Strays, stray_keys: Span) -> None:
    runs, positions, _, _ = strays
    count, start = 0, 0
    for run in range(0, runs.size + 2, 2):
        prefetch(keys, runs[least(run + _AHEAD, runs.size - 1)])
        for position in range(start, runs[run] if run < runs.size else keys.size):
            positions[count], stray_keys[count] = position, keys[position]
            count += 1
        start = runs[run + 1] if run < runs.size else 0


@inline
def _run_to_start_at(keys: Span, order: KeyOrder, runs: Span, code: int) -> int:
    """The last run that begins below the code, or the first."""
    low, high = 0, (runs.size >> 1) - 1
    while low < high:
        middle = (low + high + 1) >> 1
        is_below = below(code_at(keys, runs[2 * middle], order), code)
        low, high = (middle, high) if is_below else (low, middle - 1)
    return 2 * low


@parallel
@kernel
def find_gaps(first: int, stop: int, keys: Span, order: KeyOrder, strays: Strays) -> None:
    """Walk the kept keys once, beside a range of the sorted strays."""
    runs, positions, ranking, gaps = strays
    run = _run_to_start_at(keys, order, runs, code_at(keys, positions[ranking[first]], order))
    at, passed = runs[run], 0
    for earlier in range(0, run, 2):
        passed += runs[earlier + 1] - runs[earlier]
    for number in range(first, stop):
        position = positions[ranking[number]]
        code = code_at(keys, position, order)
        while run < runs.size:
            start, end = at, runs[run + 1]
            while at + _LEAP < end and below(code_at(keys, at + _LEAP, order), code):
                at += _LEAP
            while at < end:
                prefetch(keys, at + 2 * _LEAP)
                codes = code_of(load(keys, at), order)
                later = lane_bits(codes > code if at < position else as_lanes(code, keys) <= codes)
                if later:
                    at += trailing_zeros(later)
                    break
                at += LANES
            passed += least(at, end) - start
            if at < end:
                break
            run += 2
            at = runs[run] if run < runs.size else 0
        gaps[number] = passed


@kernel
def keep_rising(gaps: Span) -> None:
    """The gaps rise already, unless another thread of the program has changed the keys."""
    for i in range(1, gaps.size):
        gaps[i] = most(gaps[i], gaps[i - 1])


@parallel
@kernel
def write_merged(start: int, stop: int, keys: Span, strays: Strays, outputs: Outputs) -> None:
    """Write a range of the outputs, which begin with the lowest key."""
    runs, stray_positions, ranking, gaps = strays
    positions, sorted_keys, origin = outputs
    taken, high = 0, gaps.size
    while taken < high:
        middle = (taken + high) >> 1
        taken, high = (middle + 1, high) if gaps[middle] + middle < start else (taken, middle)
    run, before = 0, 0  # `before` counts the keys of the runs before this one.
    while start < stop:
        end = least(gaps[taken] + taken, stop) if taken < gaps.size else stop
        if end <= start:
            source, end, taken = stray_positions[ranking[taken]], start + 1, taken + 1
        else:
            while before + runs[run + 1] - runs[run] <= start - taken:
                run, before = run + 2, before + runs[run + 1] - runs[run]
            source = runs[run] + start - taken - before
            end = least(end, start + runs[run + 1] - source)
        if is_present(positions):
            # Lanes past `end` are written again by the next turn.
            for i in range(start, end, LANES):
                store(
                    subspan(positions, 0, stop), i, lane_numbers() + (origin + source + i - start)
                )
        if is_present(sorted_keys):
            copy(subspan(keys, source, end - start), subspan(sorted_keys, start, end - start))
        start = end


@parallel
@kernel
def write_run(start: int, stop: int, keys: Span, falling: bool, outputs: Outputs) -> None:
    """Write a range of the outputs, for keys that never descend, or that always do."""
    positions, sorted_keys, origin = outputs
    last = most(stop - LANES, start)
    if is_present(positions):
        for i in range(start, stop, LANES):
            places = lane_numbers() + least(i, last)
            found = (origin + keys.size - 1) - places if falling else places + origin
            store(subspan(positions, 0, stop), least(i, last), found)
    if is_present(sorted_keys) and not falling:
        copy(subspan(keys, start, stop - start), subspan(sorted_keys, start, stop - start))
    elif is_present(sorted_keys):
        for i in range(start, stop):
            sorted_keys[i] = keys[keys.size - 1 - i]


@kernel
def turn_ties_back(keys: Span, order: KeyOrder, marks: Span, outputs: Outputs) -> bool:
    """After a descending `write_run`, put equal keys in their first order. False if a key rises."""
    positions, sorted_keys, origin = outputs
    last = -1  # Of the latest run of equal keys.
    for word in range(marks.size):
        others = ~marks[word]
        while others:
            first, others = (word << 6) + trailing_zeros(others), others & (others - 1)
            if first < last or first >= keys.size - 1:
                continue
            if first == last:
                return False
            code, last = code_at(keys, first, order), first
            while last + 1 < keys.size and code_at(keys, last + 1, order) == code:
                last += 1
            if first == last:
                return False
            shift = keys.size - 1 - last - first
            for i in range(first, least(last + 1, positions.size - shift)):
                positions[i + shift] = origin + i
            for i in range(first, least(last + 1, sorted_keys.size - shift)):
                sorted_keys[i + shift] = keys[i]
    return True
