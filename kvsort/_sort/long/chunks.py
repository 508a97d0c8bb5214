"""Sorting a row of middling length, with no step that repeats another thread's work.

Each chunk is split among the buckets where it lies, and each bucket then gathers its *slices* from
the chunks. While all stays in the last-level cache, that is quicker than labels and a scatter.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import decodes_exactly, has_tied_code, key_of, restore_tied_keys
from kvsort._encoding.packing import code_range, extremes
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, inline, kernel, routine
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.foreign import address_of
from kvsort._jit.dialect.scalar import chunk_range, least, most, quotient
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    as_lanes,
    load_whole_wide,
    store,
    store_whole,
    wide_numbers,
)
from kvsort._jit.dialect.span import Span, Span64, allocate, copy, on_stack, part, release
from kvsort._jit.parallel import parallel
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort.cached.parts import CUT, REVERSED, Part, room_in, room_needed
from kvsort._sort.cached.prefixes import cut_codes
from kvsort._sort.cached.split import split
from kvsort._sort.cached.stable import sort_parts
from kvsort._sort.cached.window import window_of, write_decoded
from kvsort._sort.cached.words import sort_words
from kvsort._sort.layout import Outputs, part_of_outputs
from kvsort._sort.long.plan import BUCKET_LENGTH
from kvsort._sort.long.splitters import SAMPLES_PER_BUCKET, bounds_for, choose_bounds, draw_sample
from kvsort._sort.take import ask_for

# A chunk's two buffers fit the second-level cache. Shorter ones have slices too short for vectors.
CHUNK_LENGTH = 1 << 15
# Buckets differ in length, and a thread may start late. Each doubling costs a level of splits.
JOBS_PER_THREAD = 4
# Few buckets must be nearly equal, or one thread finishes long after the others.
_MIN_SAMPLES = 256
# Slices are far apart, so they are asked for this many chunks early.
_CHUNKS_AHEAD = 4
# If the first few keys span all but this many of their bits, the exact range is not worth a pass.
_FEW, _BITS_TO_SPARE = 64, 2


class Plan(NamedTuple):
    base: int  # A prefix is `(code - base) >> cut`.
    cut: int
    chunks: int
    buckets: int
    bounds: Span64  # Of prefixes, as in `splitters`.
    slices: Span64  # For each chunk, where each bucket's slice starts, and where the last one ends.
    prefixes: Span  # Both have a vector to spare.
    indices: Span  # Empty if a prefix is a whole key, and nothing goes with it.


class Buffers(NamedTuple):
    prefixes: Span
    indices: Span


@kernel
def _choose_bounds(keys: Span, order: KeyOrder, base: int, cut: int, bounds: Span64) -> int:
    size = (bounds.size >> 2) * most(SAMPLES_PER_BUCKET, quotient(_MIN_SAMPLES, bounds.size >> 2))
    drawn, scratch = allocate(size, keys), allocate(room_needed(size), 32)
    room = room_in(scratch, size)
    draw_sample(keys, address_of(bounds), drawn)
    cut_codes(drawn, order, part(scratch, 0, 0), base, cut, part(room.prefixes, 0, size))
    sort_words(room.prefixes, size, 0, size, room.indices)
    buckets = choose_bounds(part(room.indices, 0, size), UNSIGNED, bounds)
    release(scratch)
    release(drawn)
    return buckets


@inline
def _path_to(bucket: int, buckets: int) -> tuple[int, int]:
    """The splits before a bucket is alone, and how many of those reverse its slices."""
    first, end, splits, reversals = 0, buckets, 0, 0
    while end - first > 1:
        middle, splits = (first + end) >> 1, splits + 1
        reversals += bucket >= middle
        first, end = (middle, end) if bucket >= middle else (first, middle)
    return splits, reversals


@inline
def _split_few(words: Span, riders: Span, pivot: int, new_words: Span, new_riders: Span) -> int:
    """As `split`, for fewer words than it takes."""
    border, end = 0, words.size - 1
    for i in range(words.size):
        is_above = words[i] > pivot
        place = end if is_above else border
        new_words[place], border, end = words[i], border + (not is_above), end - is_above
        if riders.size:
            new_riders[place] = riders[i]
    return border


@inline
def _split_among(bounds: Span, line: Span, home: Buffers, away: Buffers, is_away: bool) -> None:
    """Split a chunk, halving the buckets each time, and leave each slice at home."""
    waiting, depth, first, end = on_stack(64, 32), 0, 0, line.size - 1
    riding = 1 if home.indices.size else 0
    while first < line.size - 1:
        at, count = line[first] - line[0], line[end] - line[first]
        old, new = (away, home) if is_away else (home, away)
        words, riders = part(old[0], at, count), part(old[1], at * riding, count * riding)
        new_words, new_riders = part(new[0], at, count), part(new[1], at * riding, riders.size)
        if end - first > 1:
            middle = (first + end) >> 1
            if count >= 2 * REGISTER_LANES:
                border = split(words, riders, bounds[middle], new_words, new_riders)
            else:
                border = _split_few(words, riders, bounds[middle], new_words, new_riders)
            line[middle], is_away = line[first] + border, not is_away
            waiting[depth], end, depth = end << 1 | is_away, middle, depth + 1
            continue
        if is_away:
            copy(words, new_words)
            copy(riders, new_riders)
        first, depth = end, most(depth - 1, 0)
        end, is_away = waiting[depth] >> 1, waiting[depth] & 1 > 0


@parallel
@kernel
def _split_chunks(
    first: int, end: int, keys: Span, order: KeyOrder, plan: Plan, inexact: Span64
) -> None:
    """Sets `inexact[0]` if there are no indices, and a key differs from its decoded prefix."""
    base, cut, chunks, buckets, bounds, slices, prefixes, indices = plan
    spare, riding = allocate(2 * (quotient(keys.size, chunks) + 1), 32), 1 if indices.size else 0
    is_away = _path_to(0, buckets)[0] & 1 > 0  # So that most slices end at home.
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, keys.size)
        size, line = stop - start, part(slices, chunk * (buckets + 1), buckets + 1)
        home = Buffers(part(prefixes, start, size), part(indices, start * riding, size * riding))
        away = Buffers(part(spare, 0, size), part(spare, size, size * riding))
        given, made = part(keys, start, size), away if is_away else home
        low, high = cut_codes(given, order, part(spare, 0, 0), base, cut, made.prefixes)
        for i in range(0, made.indices.size, WIDE):
            store(made.indices, i, wide_numbers() + (start + i))
        may_differ = not riding and has_tied_code(keys, order, base + low, base + high)
        if may_differ and not decodes_exactly(given, order):
            inexact[0] = 1
        line[0], line[buckets] = start, stop
        _split_among(bounds, line, home, away, is_away)
    release(spare)


@routine
def _gather(items: Span, slices: Span, at: int, step: int, count: int, target: Span) -> None:
    """Join `count` slices, whose ends are listed from `at`, `step` apart."""
    place = 0
    for turn in range(count):
        later = at + least(_CHUNKS_AHEAD, count - 1 - turn) * step
        ask_for(items, slices[later], slices[later + 1] - slices[later] + 2 * WIDE, 4)
        start, size = slices[at], slices[at + 1] - slices[at]
        for i in range(0, size, WIDE):
            store_whole(target, place + i, load_whole_wide(items, start + i))
        place, at = place + size, at + step


@parallel
@kernel
def _sort_buckets(
    first: int, end: int, keys: Span, order: KeyOrder, plan: Plan, outputs: Outputs
) -> None:
    base, cut, chunks, buckets, bounds, slices, prefixes, indices = plan
    for bucket in range(first, end):
        start, size = 0, 0
        for at in range(bucket, slices.size, buckets + 1):
            start += slices[at] - slices[at - bucket]
            size += slices[at + 1] - slices[at]
        window = window_of(part_of_outputs(outputs, start, size, outputs.origin), 0)
        if not window.end or (bounds[bucket] + 1 == bounds[bucket + 1] and not indices.size):
            for i in range(0, window.end, LANES):
                store(window.keys, i, key_of(as_lanes(base + bounds[bucket + 1], keys), order))
            continue
        scratch = allocate(room_needed(size), 32)
        room, is_reversed = room_in(scratch, size), _path_to(bucket, buckets)[1] & 1
        # Reversed slices, from the last chunk to the first, make a part that is reversed whole.
        at, step = bucket + is_reversed * (chunks - 1) * (buckets + 1), buckets + 1
        step = -step if is_reversed else step
        _gather(prefixes, slices, at, step, chunks, room.prefixes)
        if indices.size:
            _gather(indices, slices, at, step, chunks, room.indices)
            low, high = extremes(part(room.prefixes, 0, size), UNSIGNED)
            state = (CUT if cut else 0) | (REVERSED if is_reversed else 0)
            sort_parts(keys, order, room, Part(0, size, low, high, state), window)
        else:
            sort_words(room.prefixes, size, 0, window.end, room.indices)
            write_decoded(part(room.indices, 0, size + WIDE), base, order, window.keys)
        release(scratch)


@driver
def sort_by_chunks(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """Takes 4 bytes of scratch a key, and 4 more for indices."""
    size, jobs = keys.size, JOBS_PER_THREAD * threads
    base, bits = 0, 8 * keys.itemsize
    if bits > 32 and code_range(keys[:_FEW], order, 1)[1] < bits - _BITS_TO_SPARE:
        base, bits = code_range(keys, order, threads)
    cut, chunks = max(bits - 32, 0), max(size // CHUNK_LENGTH, jobs)
    bounds = bounds_for(max(size // BUCKET_LENGTH, jobs))
    buckets = _choose_bounds(keys, order, base, cut, bounds)
    slices, prefixes = empty(chunks * (buckets + 1), np.uint64), empty(size + WIDE, np.uint32)
    indices = empty(size + WIDE if outputs.positions.size or cut else 0, np.uint32)
    plan = Plan(base, cut, chunks, buckets, bounds, slices, prefixes, indices)
    inexact = np.zeros(1, np.uint64)
    _split_chunks(threads, chunks, keys, order, plan, inexact)
    _sort_buckets(threads, buckets, keys, order, plan, outputs)
    if inexact[0]:
        restore_tied_keys(keys, order, outputs.keys)
