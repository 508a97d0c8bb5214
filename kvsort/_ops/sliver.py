"""Selection in a long row. A sample brackets the place, and one pass keeps what lies between.

That *sliver* leaves out the keys that tie with either end, which are only counted. So it is a small
part of the row, whatever the duplicates, and the only other scratch is a bit for each key.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at, code_of, key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver, kernel, parallel
from kvsort._jit.scalar import below, bit_count, chunk_range, least, quotient, trailing_zeros
from kvsort._jit.simd import LANES, as_lanes, lane, lane_bits, load_whole
from kvsort._jit.span import Span, part, prefetch
from kvsort._sort.long.plan import CHUNKS_PER_THREAD

# The hardware's own prefetching starts anew on each page.
READ_AHEAD_KEYS = 1024
_WORD = 64
# Few words have more marks. Asking ahead for a fixed number takes no branch.
_USUAL_MARKS = 3


class Bracket(NamedTuple):
    low: int  # Codes.
    high: int


class Sliver(NamedTuple):
    marks: Span  # A bit for each key.
    totals: Span  # The four counts, up to the end of each chunk.
    first: int  # The place of the bracket's first key.
    start: int  # The place of the sliver's.
    size: int
    end: int  # The place after the bracket's last key.


@kernel
def bracket_of(sample: Span, order: KeyOrder, first: int, last: int) -> tuple[int, int]:
    """The codes at two places of a sorted sample. Beyond its ends are the extreme codes."""
    low = code_at(sample, first, order) if first >= 0 else 0
    return low, code_at(sample, last, order) if last < sample.size else -1


@parallel
@kernel
def _mark_sliver(
    first: int, end: int, keys: Span, order: KeyOrder, ends: Bracket, marks: Span, counts: Span
) -> None:
    """Each chunk counts its keys below `low`, up to `low`, in the sliver, and up to `high`."""
    low, high = ends
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, counts.size >> 2, marks.size)
        under, to_low, inside, to_high = 0, 0, 0, 0
        for word in range(start, stop):
            block = part(keys, word * _WORD, least(_WORD, keys.size - word * _WORD))
            a, b, c, d = 0, 0, 0, 0
            if block.size == _WORD:
                for i in range(0, _WORD, LANES):
                    prefetch(block, i + READ_AHEAD_KEYS)
                    code = code_of(load_whole(block, i), order)
                    a, b = a | lane_bits(code < low) << i, b | lane_bits(code <= low) << i
                    c, d = c | lane_bits(code < high) << i, d | lane_bits(code <= high) << i
            else:
                for i in range(block.size):
                    one = code_at(block, i, order)
                    a, b = a | below(one, low) << i, b | (not below(low, one)) << i
                    c, d = c | below(one, high) << i, d | (not below(high, one)) << i
            marks[word] = c & ~b
            under, to_low = under + bit_count(a), to_low + bit_count(b)
            inside, to_high = inside + bit_count(c & ~b), to_high + bit_count(d)
        counts[4 * chunk], counts[4 * chunk + 1] = under, to_low
        counts[4 * chunk + 2], counts[4 * chunk + 3] = inside, to_high


@kernel
def _add_up(counts: Span) -> tuple[int, int, int, int]:
    """Make the counts running totals, and return the last."""
    for i in range(4, counts.size):
        counts[i] += counts[i - 4]
    at = counts.size - 4
    return counts[at], counts[at + 1], counts[at + 2], counts[at + 3]


@parallel
@kernel
def _fetch_marked(
    first: int, end: int, keys: Span, marks: Span, totals: Span, sliver: Span
) -> None:
    at, chunks = totals[4 * first - 2] if first else 0, totals.size >> 2
    start, stop = chunk_range(first, chunks, marks.size)[0], chunk_range(end, chunks, marks.size)[0]
    for word in range(start, stop):
        marked, ahead = marks[word], least(word + 2 * quotient(READ_AHEAD_KEYS, _WORD), stop - 1)
        later = marks[ahead]
        for _ in range(_USUAL_MARKS):
            prefetch(keys, ahead * _WORD + (trailing_zeros(later) if later else 0))
            later &= later - 1
        while marked:
            sliver[at] = keys[word * _WORD + trailing_zeros(marked)]
            at, marked = at + 1, marked & (marked - 1)


@kernel
def write_key(code: int, order: KeyOrder, target: Span) -> None:
    for i in range(target.size):
        target[i] = lane(key_of(as_lanes(code, target), order), 0)


@driver
def mark_sliver(keys: np.ndarray, order: KeyOrder, ends: Bracket, threads: int) -> Sliver:
    chunks = 1 if threads == 1 else threads * CHUNKS_PER_THREAD
    marks, totals = empty(-(-keys.size // _WORD), np.uint64), empty(4 * chunks, np.uint64)
    _mark_sliver(threads, chunks, keys, order, ends, marks, totals)
    first, start, size, end = _add_up(totals)
    return Sliver(marks, totals, first, start, size, end)


@driver
def fetch_sliver(items: np.ndarray, sliver: Sliver, threads: int) -> np.ndarray:
    """Its keys, or the items that go with them, in their input order."""
    found = empty(sliver.size, items.dtype)
    _fetch_marked(threads, sliver.totals.size >> 2, items, sliver.marks, sliver.totals, found)
    return found
