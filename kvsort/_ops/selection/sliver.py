"""The one pass of a selection. It counts keys by their ranges, and keeps those in brackets.

For a partition it also writes the others: those below the bracket to the front in their input
order, and those above it to the back, a block at a time from the end.
"""

from typing import NamedTuple

from kvsort._encoding.limits import comparable, is_above, set_limits
from kvsort._encoding.nulls import Nullable, as_nullable, fill_nulls, last_key, nullable_at
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.atomics import fetch_add
from kvsort._jit.dialect.loads_and_stores import (
    load_for_mask,
    load_whole,
    load_whole_wide,
    store_whole,
)
from kvsort._jit.dialect.moves import compress
from kvsort._jit.dialect.scalar import bit_count, least, most, shift_right, trailing_zeros
from kvsort._jit.dialect.simd import LANES, MASK_LANES, WIDE, lane_numbers, top_bits
from kvsort._jit.dialect.span import Span, Span64, as_items, bits_of, clear, copy, on_stack, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.target import REGISTER_LANES
from kvsort._ops.selection.brackets import MAX_BOUNDS, Brackets, bracket_around
from kvsort._sort.take import READ_AHEAD_KEYS, prefetch_items

# A block and its three parts stay in the first-level cache. It decides the order of the high side.
BLOCK = 512
assert BLOCK % MASK_LANES == 0  # A hard limit: a block's marks are whole words.
_WORDS = BLOCK // MASK_LANES
# Threads take turns to add to the sliver, this many keys or more at a time.
_HANDFUL = 256
_ROOM = BLOCK + _HANDFUL + WIDE
# With up to this many marks in a word on average, keys move sooner one at a time than in vectors.
_FEW_IN_WORD = 32 // REGISTER_LANES


class Targets(NamedTuple):
    """Both have items of one width. What would not fit the sliver is counted only."""

    sliver: Span
    sides: Span  # A partition's whole result, or absent.
    lower: int  # How many keys before those of this call are below its bracket.
    are_positions: bool  # Whether those are written, in the place of the keys.


class _Marks(NamedTuple):
    """A bit for each key of a block. The two sides mean something only beside one bracket."""

    lower: Span64
    inside: Span64
    higher: Span64


@inline
def _mark(
    keys: Span, order: KeyOrder, size: int, limits: Brackets, as_floats: bool, marks: _Marks
) -> None:
    """Mark `size` keys, which have room after them for a whole word, and count them by `limits`.

    The ranges that are kept begin and end at bounds, so a key's bit flips at each of those that it
    is above.
    """
    bounds, kept, totals = limits
    for word in range(marks.inside.size):
        first = word * MASK_LANES
        prefetch_items(keys, first + READ_AHEAD_KEYS, MASK_LANES, bits_of(keys) >> 3)
        some = comparable(load_for_mask(keys, first), order, as_floats)
        due = shift_right(-1, most(first + MASK_LANES - size, 0))
        inside, above = due & -(kept & 1), 0
        for number in range(bounds.size):
            above = top_bits(is_above(some, bounds[number], as_floats)) & due
            totals[number] += bit_count(above)
            inside ^= above & -((kept ^ kept >> 1) >> number & 1)
        marks.inside[word], marks.higher[word] = inside, above & ~inside
        marks.lower[word] = due & ~(above | inside)


@inline
def _append_few(keys: Span, marks: Span64, origin: int, target: Span, count: int) -> None:
    for word in range(marks.size):
        marked, at = marks[word], count
        count += bit_count(marked)
        while True:  # Four at a time, wanted or not, so that most words take no hard branch.
            for i in range(4):
                index = word * MASK_LANES + (trailing_zeros(marked) & (MASK_LANES - 1))
                target[at + i] = origin + index if origin >= 0 else keys[index]
                marked &= marked - 1
            at += 4
            if not marked:
                break


@unrolled
@routine
def _append(keys: Span, marks: Span64, origin: int, target: Span, count: int) -> int:
    """Write the marked keys after `count` items, or their positions if `origin` is not negative."""
    masks, wide_masks, end = as_items(marks, LANES), as_items(marks, WIDE), count
    for word in range(marks.size):
        end += bit_count(marks[word])
    if end - count <= _FEW_IN_WORD * marks.size:
        _append_few(keys, marks, origin, target, count)
    elif origin >= 0:
        for i in range(masks.size):
            mask = masks[i]
            store_whole(target, count, compress(lane_numbers() + (origin + i * LANES), mask))
            count += bit_count(mask)
    elif bits_of(keys) <= 32:
        for i in range(wide_masks.size):
            mask = wide_masks[i]
            store_whole(target, count, compress(load_whole_wide(keys, i * WIDE), mask))
            count += bit_count(mask)
    else:
        for i in range(masks.size):
            mask = masks[i]
            store_whole(target, count, compress(load_whole(keys, i * LANES), mask))
            count += bit_count(mask)
    return end


@parallel
@kernel
def keep_sliver(start: int, stop: int, row: Nullable, brackets: Brackets, targets: Targets) -> None:
    """Add to the counts. One call fills the sliver in input order, and several in any.

    No side outgrows the keys that were read up to it, so no copy leaves its target, even if the
    keys have changed since `targets.lower` was counted.
    """
    (keys, nulls, order), (bounds, kept, above) = row, brackets
    sliver, sides, lower, are_positions = targets
    last, width = bounds.size - 1, bits_of(sides) >> 3
    limits = Brackets(subspan(on_stack(MAX_BOUNDS, keys), 0, last), kept, on_stack(MAX_BOUNDS, 64))
    as_floats, higher = set_limits(bounds, order, limits.bounds), start - lower - above[last]
    spare, held, side = on_stack(BLOCK, keys), on_stack(_ROOM, sliver), on_stack(_ROOM, sides)
    room, waiting = _Marks(on_stack(_WORDS, 64), on_stack(_WORDS, 64), on_stack(_WORDS, 64)), 0
    clear(limits.above)
    for first in range(start, stop, BLOCK):
        size, origin = least(BLOCK, stop - first), first if are_positions else -1
        block, own_nulls, _ = nullable_at(row, first, size)
        if is_present(nulls) or size < BLOCK:
            fill_nulls(0, size, block, own_nulls, last_key(keys, order), spare)
            block = spare
        words = (size + MASK_LANES - 1) >> 6
        marks = _Marks(
            subspan(room[0], 0, words), subspan(room[1], 0, words), subspan(room[2], 0, words)
        )
        if as_floats:  # As a constant, it costs the loop nothing.
            _mark(block, order, size, limits, True, marks)
        else:
            _mark(block, order, size, limits, False, marks)
        waiting = _append(block, marks.inside, origin, held, waiting)
        if waiting >= _HANDFUL or first + size == stop:
            place = fetch_add(above, last, waiting)
            if place + waiting <= sliver.size:
                copy(subspan(held, 0, waiting), subspan(sliver, place, waiting))
            waiting = 0
        if is_present(sides):
            # Hardware does not foresee the next copies, least of all those that go backwards.
            moved = _append(block, marks.lower, origin, side, 0)
            copy(subspan(side, 0, moved), subspan(sides, lower, moved))
            lower += moved
            prefetch_items(sides, lower, moved, width)
            moved = _append(block, marks.higher, origin, side, 0)
            higher += moved
            copy(subspan(side, 0, moved), subspan(sides, sides.size - higher, moved))
            prefetch_items(sides, sides.size - higher - moved, moved, width)
    for number in range(last):
        fetch_add(above, number, limits.above[number])


@inline
def count_lower(brackets: Brackets, size: int) -> int:
    """Of `size` keys that a pass has counted, those below its only bracket."""
    return 0 if brackets.kept & 1 else size - brackets.above[0]


@routine
def split_row(
    keys: Span, order: KeyOrder, first: int, last: int, targets: Targets
) -> tuple[int, int]:
    """Bracket the places from `first` to `last`. Returns the counts below that and within it.

    If the bracket has missed a place, both are 0.
    """
    bounds, above = on_stack(3, 64), on_stack(3, 64)
    count, kept = bracket_around(keys, order, first, last, bounds)
    brackets = Brackets(subspan(bounds, 0, count), kept, above)
    clear(above)
    keep_sliver(0, keys.size, as_nullable(keys, order), brackets, targets)
    lower, within = count_lower(brackets, keys.size), above[count - 1]
    return (lower, within) if lower <= first and last < lower + within else (0, 0)
