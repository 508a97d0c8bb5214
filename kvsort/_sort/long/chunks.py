"""Sorting a row of middling length, with no step that repeats another thread's work.

Each chunk is partitioned among the buckets where it lies. Each bucket then gathers its keys, a
*slice* from every chunk. While all stays in the last-level cache, that is quicker than a scatter.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import decodes_exactly, has_tied_code, key_of, restore_tied_keys
from kvsort._encoding.packing import code_range, extremes
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, inline, kernel, routine
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load_whole_wide, store, store_whole
from kvsort._jit.dialect.scalar import chunk_range, least, most, quotient
from kvsort._jit.dialect.simd import LANES, WIDE, as_lanes, wide_numbers
from kvsort._jit.dialect.span import Span, Span64, allocate, copy, on_stack, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort.cached.output_range import output_range, write_decoded
from kvsort._sort.cached.partition import partition_words
from kvsort._sort.cached.parts import CUT, REVERSED, Part, buffers_in, scratch_needed
from kvsort._sort.cached.prefixes import cut_codes
from kvsort._sort.cached.stable import sort_parts
from kvsort._sort.cached.words import sort_all_words, sort_words
from kvsort._sort.layout import Outputs, outputs_at
from kvsort._sort.long.sample_sort import BUCKET_LENGTH
from kvsort._sort.long.splitters import SAMPLES_PER_BUCKET, bounds_for, choose_bounds
from kvsort._sort.sampling import draw_positions
from kvsort._sort.take import prefetch_items

# A chunk's two buffers fit the second-level cache. Shorter ones have slices too short for vectors.
CHUNK_LENGTH = 1 << 15
# Buckets differ in length, and a thread may start late. Each doubling costs a level of partitions.
JOBS_PER_THREAD = 4
# Few buckets must be nearly equal, or one thread finishes long after the others.
_MIN_SAMPLES = 256
# Slices are far apart, so they are prefetched this many chunks early.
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
    indices: Span  # Absent if a prefix is a whole key, and nothing goes with it.


class _Pairs(NamedTuple):
    prefixes: Span
    indices: Span


@kernel
def _choose_bounds(keys: Span, order: KeyOrder, base: int, cut: int, bounds: Span64) -> int:
    size = (bounds.size >> 2) * most(SAMPLES_PER_BUCKET, quotient(_MIN_SAMPLES, bounds.size >> 2))
    scratch = allocate(scratch_needed(size), 32)
    buffers = buffers_in(scratch, size)
    drawn = subspan(buffers.indices, 0, size)
    draw_positions(keys.size, 0, drawn)
    cut_codes(keys, order, drawn, base, cut, subspan(buffers.prefixes, 0, size))
    sort_all_words(buffers.prefixes, size, buffers.indices)
    buckets = choose_bounds(subspan(buffers.indices, 0, size), UNSIGNED, bounds)
    release(scratch)
    return buckets


@inline
def _path_to(bucket: int, buckets: int) -> tuple[int, int]:
    """The partitions before a bucket is alone, and how many of those reverse its slices."""
    first, end, partitions, reversals = 0, buckets, 0, 0
    while end - first > 1:
        middle, partitions = (first + end) >> 1, partitions + 1
        reversals += bucket >= middle
        first, end = (middle, end) if bucket >= middle else (first, middle)
    return partitions, reversals


@inline
def _partition_few(
    words: Span, payload: Span, pivot: int, new_words: Span, new_payload: Span
) -> int:
    """As `partition_words`, for fewer words than it takes."""
    border, end = 0, words.size - 1
    for i in range(words.size):
        is_above = words[i] > pivot
        place = end if is_above else border
        new_words[place], border, end = words[i], border + (not is_above), end - is_above
        if is_present(payload):
            new_payload[place] = payload[i]
    return border


@inline
def _partition_among(bounds: Span, line: Span, home: _Pairs, away: _Pairs, is_away: bool) -> None:
    """Partition a chunk, halving the buckets each time, and leave each slice at `home`.

    The current range of buckets is from `first` to `end`, and `line` has the borders found so far.
    Each level moves the keys between `home` and `away`. The ends of the right halves wait.
    """
    waiting, depth, first, end = on_stack(64, 32), 0, 0, line.size - 1
    has_payload = 1 if is_present(home.indices) else 0
    while first < line.size - 1:
        at, count = line[first] - line[0], line[end] - line[first]
        old, new = (away, home) if is_away else (home, away)
        words, payload = (
            subspan(old[0], at, count),
            subspan(old[1], at * has_payload, count * has_payload),
        )
        new_words, new_payload = (
            subspan(new[0], at, count),
            subspan(new[1], at * has_payload, payload.size),
        )
        if end - first > 1:
            middle = (first + end) >> 1
            if count >= 2 * REGISTER_LANES:
                border = partition_words(words, payload, bounds[middle], new_words, new_payload)
            else:
                border = _partition_few(words, payload, bounds[middle], new_words, new_payload)
            line[middle], is_away = line[first] + border, not is_away
            waiting[depth], end, depth = end << 1 | is_away, middle, depth + 1
            continue
        if is_away:
            copy(words, new_words)
            copy(payload, new_payload)
        first, depth = end, most(depth - 1, 0)
        end, is_away = waiting[depth] >> 1, waiting[depth] & 1 > 0


@parallel
@kernel
def _partition_chunks(
    first: int, end: int, keys: Span, order: KeyOrder, plan: Plan, inexact: Span64
) -> None:
    """Sets `inexact[0]` if there are no indices, and a key differs from its decoded prefix."""
    base, cut, chunks, buckets, bounds, slices, prefixes, indices = plan
    spare, has_payload = (
        allocate(2 * (quotient(keys.size, chunks) + 1), 32),
        1 if is_present(indices) else 0,
    )
    is_away = _path_to(0, buckets)[0] & 1 > 0  # So that most slices end at home.
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, keys.size)
        size, line = stop - start, subspan(slices, chunk * (buckets + 1), buckets + 1)
        home = _Pairs(
            subspan(prefixes, start, size),
            subspan(indices, start * has_payload, size * has_payload),
        )
        away = _Pairs(subspan(spare, 0, size), subspan(spare, size, size * has_payload))
        given, made = subspan(keys, start, size), away if is_away else home
        low, high = cut_codes(given, order, absent(spare), base, cut, made.prefixes)
        for i in range(0, made.indices.size, WIDE):
            store(made.indices, i, wide_numbers() + (start + i))
        may_differ = not has_payload and has_tied_code(keys, order, base + low, base + high)
        if may_differ and not decodes_exactly(given, order):
            inexact[0] = 1
        line[0], line[buckets] = start, stop
        _partition_among(bounds, line, home, away, is_away)
    release(spare)


@routine
def _gather(items: Span, slices: Span, at: int, step: int, count: int, target: Span) -> None:
    """Join `count` slices, whose ends are listed from `at`, `step` apart."""
    place = 0
    for turn in range(count):
        later = at + least(_CHUNKS_AHEAD, count - 1 - turn) * step
        prefetch_items(items, slices[later], slices[later + 1] - slices[later] + 2 * WIDE, 4)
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
        wanted = output_range(outputs_at(outputs, start, size, outputs.origin), 0)
        if not wanted.end or (bounds[bucket] + 1 == bounds[bucket + 1] and not is_present(indices)):
            for i in range(0, wanted.end, LANES):
                store(wanted.keys, i, key_of(as_lanes(base + bounds[bucket + 1], keys), order))
            continue
        scratch = allocate(scratch_needed(size), 32)
        buffers, is_reversed = buffers_in(scratch, size), _path_to(bucket, buckets)[1] & 1
        # Reversed slices, from the last chunk to the first, make a part that is reversed whole.
        at, step = bucket + is_reversed * (chunks - 1) * (buckets + 1), buckets + 1
        step = -step if is_reversed else step
        _gather(prefixes, slices, at, step, chunks, buffers.prefixes)
        if is_present(indices):
            _gather(indices, slices, at, step, chunks, buffers.indices)
            low, high = extremes(subspan(buffers.prefixes, 0, size), UNSIGNED)
            state = (CUT if cut else 0) | (REVERSED if is_reversed else 0)
            sort_parts(keys, order, buffers, Part(0, size, low, high, state), wanted)
        else:
            low, high = bounds[bucket] + 1, bounds[bucket + 1]
            sort_words(buffers.prefixes, size, low, high, 0, wanted.end, buffers.indices)
            write_decoded(subspan(buffers.indices, 0, size + WIDE), base, order, wanted.keys)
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
    indices = empty(size + WIDE if is_present(outputs.positions) or cut else 0, np.uint32)
    plan = Plan(base, cut, chunks, buckets, bounds, slices, prefixes, indices)
    inexact = np.zeros(1, np.uint64)
    _partition_chunks.in_parallel(threads, chunks, keys, order, plan, inexact)
    _sort_buckets.in_parallel(threads, buckets, keys, order, plan, outputs)
    if inexact[0]:
        restore_tied_keys(keys, order, outputs.keys)
