"""The stable sort in cache: each key is a 32-bit prefix and a 32-bit index, in two buffers.

They are split together until a *part* is short enough for both to fit one word. A split keeps the
order of one side and reverses the other, so a part is always in input order, or in its reverse.
Keys that their prefixes or words cannot tell apart become a part again, with new prefixes.
"""

from typing import NamedTuple

from kvsort._encoding.codes import has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import bit_length, most
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    gather,
    lane_bits,
    lane_numbers,
    load_whole,
    minimum,
    mirrored,
    store_whole,
)
from kvsort._jit.span import Span, bits_of, copy, on_stack, part
from kvsort._sort.cached.counting import count_prefixes, suits_counting
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.split import choose_pivot, split, strikes_after
from kvsort._sort.cached.ties import MAX_FEW, MAX_PACKED_LENGTH, settle_ties
from kvsort._sort.cached.window import Window, write_part
from kvsort._sort.cached.words import SLACK, sort_words

# One split finishes keys of two values, such as bools, sooner than a network of this size.
MAX_PACKED_LENGTH_OF_TWO = 48

# A part's state: which buffer it is in; whether it is reversed; whether its prefixes have lost
# bits; whether they must be made anew; whether its indices are 0, 1, 2...; its lopsided splits.
SIDE, REVERSED, CUT, STALE, UNMOVED, STRIKE = (1 << bit for bit in range(6))
_TILE = MAX_PACKED_LENGTH + SLACK
_TWO_TILES = 2 * _TILE
_RUNS = 2 * (MAX_PACKED_LENGTH // MAX_FEW)


class Part(NamedTuple):
    start: int
    size: int
    low: int  # No prefix is outside these.
    high: int
    state: int


class Room(NamedTuple):
    """Scratch. The first two each have two halves, with `SLACK` after a row's keys."""

    prefixes: Span
    indices: Span
    waiting: Span  # Parts, which do not overlap and have over `MAX_FEW` keys each.


_FIELDS = len(Part._fields)


@inline
def room_needed(size: int) -> int:
    """In 32-bit words: about 17 bytes a key."""
    return 4 * (size + SLACK) + _FIELDS * ((size >> 4) + 1)


@inline
def room_in(scratch: Span, size: int) -> Room:
    both = 2 * (size + SLACK)
    rest = scratch.size - 2 * both
    return Room(part(scratch, 0, both), part(scratch, both, both), part(scratch, 2 * both, rest))


@inline
def _sort_as_words(
    prefixes: Span, indices: Span, current: Part, words: Span, found: Span
) -> tuple[int, int, bool]:
    """Leave sorted words in `words`, and their indices in `found`.

    Returns the mask of a word's index, the bits that words have lost, and whether any two tie.
    """
    size, room, lanes = current.size, on_stack(_TWO_TILES, 32), as_lanes(lane_numbers(), 32)
    bits = bit_length(size - 1)
    mask, cut = (1 << bits) - 1, most(bit_length(current.high - current.low) + bits - 32, 0)
    flip = mask if current.state & REVERSED else 0
    for i in range(0, size, LANES):
        prefix = (load_whole(prefixes, i) - current.low) >> cut
        store_whole(room, i, prefix << bits | ((lanes + i) ^ flip) & mask)
    sort_words(room, size, 0, size, words)
    tied = 0
    for i in range(0, size, LANES):
        word = load_whole(words, i)
        tied |= lane_bits(((word ^ load_whole(words, i + 1)) <= mask) & (lanes < size - 1 - i))
        index = minimum((word & mask) ^ flip, size - 1)
        store_whole(found, i, index if current.state & UNMOVED else gather(indices, index))
    return mask, cut, tied != 0


@inline
def _wait(waiting: Span, depth: int, later: Part) -> int:
    waiting[depth], waiting[depth + 1], waiting[depth + 2] = later.start, later.size, later.low
    waiting[depth + 3], waiting[depth + 4] = later.high, later.state
    return depth + _FIELDS


@routine
def sort_parts(keys: Span, order: KeyOrder, room: Room, whole: Part, window: Window) -> None:
    """Sort the prefixes and indices in the first halves of `room`, as far as the window needs."""
    half, waiting, depth = room.prefixes.size >> 1, room.waiting, 0
    words, found, runs = on_stack(_TILE, 32), on_stack(_TILE, 32), on_stack(_RUNS, 32)
    nothing = part(words, 0, 0)
    start, size, low, high, state = whole
    while True:
        if size and start < window.end and start + size > window.first:
            here, there = start + (state & SIDE) * half, start + (~state & SIDE) * half
            prefixes, indices = part(room.prefixes, here, size), part(room.indices, here, size)
            spare, moved = part(room.prefixes, there, size), part(room.indices, there, size)
            if state & STALE:
                low, high, _, cut = write_prefixes(keys, order, indices, prefixes)
                state = state & (SIDE | REVERSED) | (CUT if cut else 0)
            counted, pivot = not state & CUT and suits_counting(size, high - low + 1), 0
            is_long = size > (MAX_PACKED_LENGTH if high - low > 1 else MAX_PACKED_LENGTH_OF_TWO)
            if is_long and not counted and low < high:
                pivot, low, high = choose_pivot(prefixes, low, high, state >> 5)
            decodes = bits_of(keys) <= 32 and window.keys.size > 0
            decodes = decodes and not has_tied_code(keys, order, low, high)
            codes, current = nothing, Part(start, size, low, high, state)

            if low == high:
                if state & CUT and size > 1:
                    state |= STALE
                    continue
                codes = prefixes
                if state & REVERSED:
                    _reverse(indices, moved)
                    indices = moved
            elif counted:
                codes = spare if decodes else nothing
                count_prefixes(prefixes, indices, low, high, state & REVERSED != 0, codes, moved)
                indices = moved
            elif is_long:
                border = split(prefixes, indices, pivot, spare, moved)
                strikes = strikes_after(state >> 5, border, size)
                state = (state ^ SIDE) & (SIDE | REVERSED | CUT) | strikes * STRIKE
                left = Part(start, border, low, pivot, state)
                right = Part(start + border, size - border, pivot + 1, high, state ^ REVERSED)
                is_left_shorter = 2 * border < size
                depth = _wait(waiting, depth, right if is_left_shorter else left)
                start, size, low, high, state = left if is_left_shorter else right
                continue
            else:
                padded = part(room.prefixes, here, size + LANES)
                mask, cut, any_tied = _sort_as_words(padded, indices, current, words, found)
                indices = part(found, 0, size)
                if any_tied and (cut or state & CUT):
                    for run in range(
                        0, settle_ties(keys, order, words, size, mask, found, runs), 2
                    ):
                        first, count = runs[run], runs[run + 1] - runs[run]
                        copy(part(found, first, count), part(moved, first, count))
                        again = Part(start + first, count, 0, 0, ~state & SIDE | STALE)
                        depth = _wait(waiting, depth, again)
                elif decodes and not cut:
                    for i in range(0, size, LANES):
                        store_whole(words, i, (load_whole(words, i) >> bit_length(mask)) + low)
                    codes = words
            write_part(keys, order, indices, codes if decodes else nothing, start, window)

        if not depth:
            return
        depth -= _FIELDS
        start, size, low = waiting[depth], waiting[depth + 1], waiting[depth + 2]
        high, state = waiting[depth + 3], waiting[depth + 4]


@inline
def _reverse(indices: Span, target: Span) -> None:
    whole = indices.size & -LANES
    for i in range(0, whole, LANES):
        store_whole(target, i, mirrored(load_whole(indices, indices.size - LANES - i)))
    for i in range(whole, indices.size):
        target[i] = indices[indices.size - 1 - i]
