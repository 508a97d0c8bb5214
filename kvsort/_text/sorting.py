"""Numbering strings in order, by their leading bytes first, so that most bytes are never read.

A *fragment* is a string's next few characters and their count, as one 64-bit key. Strings are
sorted by their fragments, and those that tie go on to the next, after skipping what they all share.
That takes time in proportion to the bytes that tell them apart.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.rules import UNSIGNED
from kvsort._grouping.distinct import label_dtype
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.foreign import bytes_at, leading_bytes
from kvsort._jit.dialect.scalar import below, bit_count, bit_length, least, quotient
from kvsort._jit.dialect.span import (
    Span,
    Span64,
    allocate,
    as_items,
    copy,
    prefetch,
    release,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import sort_row
from kvsort._sort.layout import NO_POSITIONS, Outputs, rows_of_length
from kvsort._sort.pairs import sort_pairs
from kvsort._sort.take import PREFETCH_DISTANCE

# A run of ties up to this long is finished by one thread, while its strings stay in cache.
MAX_RUN_FOR_ONE_THREAD = 1 << 16
# Up to here, the Python between the steps of a long run would take much of the time.
MAX_STRINGS_IN_ONE_CALL = 1 << 13
# Insertion beats the calls that a sort takes up to here.
MAX_RUN_TO_INSERT = 12
_GOES_ON = 255  # In a fragment, in place of the count, if more characters follow.
# `_finish_run` needs this many numbers a string: a fragment, two to sort by, and three to wait.
_ROOM = 6


class Located(NamedTuple):
    """UTF-8 and UTF-32 both order by code point, so neither is decoded."""

    extents: Span64
    unit: int  # The bytes of a character: 1, or 4.
    bits: int  # No character has more.


class Run(NamedTuple):
    """Strings that share their first `depth` bytes."""

    positions: Span
    starts: Span  # Whether each differs from the one before, once they are sorted.
    depth: int


@inline
def _fragment_bytes(strings: Located) -> int:
    return 7 if strings.unit == 1 else 4 * quotient(56, strings.bits)


@parallel
@kernel
def _read_fragments(start: int, stop: int, strings: Located, run: Run, fragments: Span) -> None:
    extents, positions, step = strings.extents, run.positions, _fragment_bytes(strings)
    for i in range(start, stop):
        prefetch(extents, 2 * positions[least(i + PREFETCH_DISTANCE, stop - 1)])
        ahead = extents[2 * positions[least(i + (PREFETCH_DISTANCE >> 1), stop - 1)]]
        prefetch(bytes_at(ahead, 0), run.depth)
        address = extents[2 * positions[i]] + run.depth
        left, fragment = extents[2 * positions[i] + 1] - run.depth, 0
        if strings.unit == 4:
            characters = as_items(bytes_at(address, least(left, step)), 32)
            for at in range(characters.size):
                fragment |= characters[at] << (64 - (at + 1) * strings.bits)
        elif left > 0:
            fragment = leading_bytes(address, least(left, 7))
        fragments[i] = fragment & -256 | (_GOES_ON if left > step else left)


@kernel
def _shared_depth(strings: Located, run: Run) -> int:
    """How many bytes all share. Each look is twice as far, which bounds what is read in vain."""
    extents, depth, reach = strings.extents, run.depth, 16
    first = 2 * run.positions[0]
    while True:
        end = least(depth + reach, extents[first + 1])
        for i in range(1, run.positions.size):
            other, at = 2 * run.positions[i], depth
            later = 2 * run.positions[least(i + PREFETCH_DISTANCE, run.positions.size - 1)]
            prefetch(bytes_at(extents[later], 0), end - 1)
            end = least(end, extents[other + 1])
            while at < end:
                count = least(end - at, 8)
                differing = leading_bytes(extents[first] + at, count)
                differing ^= leading_bytes(extents[other] + at, count)
                end = at + ((64 - bit_length(differing)) >> 3) if differing else end
                at += 8
            if end == depth:
                break
        if end < depth + reach:
            return end & -strings.unit
        depth, reach = end, 2 * reach


@inline
def _end_of_ties(fragments: Span, start: int) -> int:
    end = start + 1
    while end < fragments.size and fragments[end] == fragments[start]:
        end += 1
    return end


@inline
def _sort_fragments(fragments: Span, positions: Span, spare: Span, scratch: Span) -> None:
    size = fragments.size
    if size <= MAX_RUN_TO_INSERT:
        for i in range(1, size):
            fragment, position = fragments[i], positions[i]
            while i and below(fragment, fragments[i - 1]):
                fragments[i], positions[i] = fragments[i - 1], positions[i - 1]
                i -= 1
            fragments[i], positions[i] = fragment, position
        return
    given, moves = subspan(spare, 0, size), subspan(spare, size, size)
    copy(fragments, given)
    sort_row(given, UNSIGNED, output_range(Outputs(moves, fragments, 0), 0), scratch)
    former = as_items(given, positions)
    copy(positions, former)
    for i in range(size):
        positions[i] = former[moves[i]]


@kernel
def _finish_run(strings: Located, whole: Run, room: Span, scratch: Span) -> None:
    """For one string or more. The runs that wait are disjoint, so their three numbers each fit."""
    total, step = whole.positions.size, _fragment_bytes(strings)
    spare, waiting = subspan(room, total, 2 * total), subspan(room, 3 * total, 3 * total)
    waiting[0], waiting[1], waiting[2], count = 0, total, whole.depth, 3
    while count:
        count -= 3
        first, size, depth = waiting[count], waiting[count + 1], waiting[count + 2]
        positions, fragments = subspan(whole.positions, first, size), subspan(room, 0, size)
        _read_fragments(0, size, strings, Run(positions, whole.starts, depth), fragments)
        depth += step
        if _end_of_ties(fragments, 0) < size:
            _sort_fragments(fragments, positions, spare, scratch)
        elif fragments[0] & _GOES_ON == _GOES_ON:
            depth = _shared_depth(strings, Run(positions, whole.starts, depth))
        start = 0
        while start < size:
            end = _end_of_ties(fragments, start)
            whole.starts[first + start] = True
            if end - start > 1 and fragments[start] & _GOES_ON == _GOES_ON:
                waiting[count], waiting[count + 1] = first + start, end - start
                waiting[count + 2], count = depth, count + 3
            start = end


@parallel
@kernel
def _finish_runs(
    start: int, stop: int, strings: Located, run: Run, fragments: Span, ends: Span
) -> None:
    """Finish the runs of sorted `fragments` that begin in the range. Long ones go to `ends`."""
    longest, depth = (
        least(fragments.size, MAX_RUN_FOR_ONE_THREAD),
        run.depth + _fragment_bytes(strings),
    )
    room, scratch = allocate(_ROOM * longest, 64), allocate(scratch_needed(longest), 32)
    if start and fragments[start] == fragments[start - 1]:
        start = _end_of_ties(subspan(fragments, 0, stop), start)
    while start < stop:
        end = _end_of_ties(fragments, start)
        size, run.starts[start] = end - start, True
        if size > 1 and fragments[start] & _GOES_ON == _GOES_ON:
            if size > longest:
                slot = 3 * quotient(start, longest)
                ends[slot], ends[slot + 1], ends[slot + 2] = start, end, depth
            else:
                tied = Run(
                    subspan(run.positions, start, size), subspan(run.starts, start, size), depth
                )
                _finish_run(strings, tied, room, scratch)
        start = end
    release(scratch)
    release(room)


def _sort_long_run(strings: Located, run: Run, threads: int) -> list[Run]:
    """One round on all threads. Returns the runs that need another."""
    size, threads = run.positions.size, threads_for(run.positions.size, threads)
    run = run._replace(depth=_shared_depth(strings, run))
    fragments, in_order = np.empty(size, np.uint64), np.empty(size, np.uint64)
    _read_fragments.in_parallel(threads, size, strings, run, fragments)
    payloads = [(run.positions.copy(), run.positions)]
    rows, outputs = rows_of_length(size), Outputs(NO_POSITIONS, in_order, 0)
    sort_pairs(((fragments, UNSIGNED),), rows, outputs, payloads, threads)
    del fragments, payloads
    ends = np.zeros((size // MAX_RUN_FOR_ONE_THREAD + 1, 3), np.int64)
    _finish_runs.in_parallel(threads, size, strings, run, in_order, ends)
    return [Run(run.positions[a:b], run.starts[a:b], depth) for a, b, depth in ends.tolist() if b]


@parallel
@kernel
def _write_numbers(start: int, stop: int, done: Run, numbers: Span) -> None:
    words, number = as_items(done.starts, 64), 0
    for word in range(start >> 3):  # The earlier starts are counted eight at a time.
        number += bit_count(words[word])
    for i in range(start & -8, stop):
        number += done.starts[i]
        if i >= start:
            numbers[done.positions[i]] = number


def number_strings(strings: Located, threads: int) -> tuple[np.ndarray, int]:
    """Each string's number among the distinct ones in order, from 1, and how many those are.

    It takes 27 bytes of scratch a string, beside the extents and the result.
    """
    size = strings.extents.size // 2
    whole = Run(np.arange(size, dtype=label_dtype(size)), np.zeros(size, np.bool_), 0)
    if size > MAX_STRINGS_IN_ONE_CALL:
        waiting = [whole]
        while waiting:
            waiting += _sort_long_run(strings, waiting.pop(), threads)
    elif size:
        room, scratch = np.empty(_ROOM * size, np.uint64), np.empty(scratch_needed(size), np.uint32)
        _finish_run(strings, whole, room, scratch)
    numbers = np.empty_like(whole.positions)
    _write_numbers.in_parallel(threads_for(size, threads), size, whole, numbers)
    return numbers, int(numbers[whole.positions[-1]]) if size else 0
