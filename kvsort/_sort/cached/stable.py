"""The stable sort in cache: each key is a 32-bit prefix and a 32-bit index, in two buffers.

They are split together until a part is short enough, or evenly enough spread, to be finished as
words. A split keeps the order of one side and reverses the other, so a part is always in input
order, or in its reverse. Keys that their prefixes or words cannot tell apart become a part again.
"""

from kvsort._encoding.codes import has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import routine
from kvsort._jit.dialect.scalar import bit_length, most
from kvsort._jit.dialect.simd import (
    WIDE,
    load_whole_wide,
    mirrored,
    store_whole,
)
from kvsort._jit.dialect.span import Span, bits_of, on_stack, part
from kvsort._sort.cached.counting import (
    DIGITS,
    digit_bits,
    is_one_digit,
    place_digits,
    scatter_by_digits,
    suits_digits,
    write_values,
)
from kvsort._sort.cached.packed import Digits, sort_packed
from kvsort._sort.cached.parts import (
    CUT,
    REVERSED,
    SIDE,
    STALE,
    STRIKES_SHIFT,
    Part,
    Room,
    pop,
    push,
)
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.split import choose_pivot, split, strikes_after
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH
from kvsort._sort.cached.window import Window, write_part

# One split finishes keys of two values, such as bools, sooner than a network of this size.
MAX_PACKED_LENGTH_OF_TWO = 48


@routine
def _reverse(indices: Span, target: Span) -> None:
    whole = indices.size & -WIDE
    for i in range(0, whole, WIDE):
        store_whole(target, i, mirrored(load_whole_wide(indices, indices.size - WIDE - i)))
    for i in range(whole, indices.size):
        target[i] = indices[indices.size - 1 - i]


@routine
def sort_parts(keys: Span, order: KeyOrder, room: Room, whole: Part, window: Window) -> None:
    """Sort the prefixes and indices in the first halves of `room`, as far as the window needs."""
    half, places, nothing = room.prefixes.size >> 1, on_stack(DIGITS, 32), part(room.waiting, 0, 0)
    room.waiting[0] = 0
    push(room.waiting, whole)
    while room.waiting[0]:
        start, size, low, high, state = pop(room.waiting)
        if not size or start >= window.end or start + size <= window.first:
            continue
        here, there = start + (state & SIDE) * half, start + (~state & SIDE) * half
        prefixes, indices = part(room.prefixes, here, size), part(room.indices, here, size)
        spare, moved = part(room.prefixes, there, size), part(room.indices, there, size)
        if state & STALE:
            low, high, _, cut = write_prefixes(keys, order, indices, 0, -1, prefixes)
            state = state & (SIDE | REVERSED) | (CUT if cut else 0)
        counted, pivot = not state & CUT and is_one_digit(size, high - low + 1), 0
        is_long = size > (MAX_PACKED_LENGTH if high - low > 1 else MAX_PACKED_LENGTH_OF_TWO)
        if is_long and not counted and low < high:
            pivot, low, high = choose_pivot(prefixes, low, high, state >> STRIKES_SHIFT)
        current, digits = Part(start, size, low, high, state), Digits(nothing, 0)

        if low == high and state & CUT and size > 1:  # The prefixes tell nothing.
            push(room.waiting, Part(start, size, 0, 0, state | STALE))
            continue
        if low == high or counted:
            if state & REVERSED:  # Both move to the other buffer, in their input order.
                _reverse(prefixes, spare)
                _reverse(indices, moved)
                prefixes, indices, spare, moved = spare, moved, prefixes, indices
            decodes = bits_of(keys) <= 32 and window.keys.size > 0
            codes = prefixes if decodes and not has_tied_code(keys, order, low, high) else nothing
            if counted:
                used = part(places, 0, 1 << bit_length(high - low))
                place_digits(prefixes, low, 0, spare, used)
                scatter_by_digits(indices, spare, used, moved)
                if codes.size:
                    write_values(used, low, codes)
            write_part(keys, order, moved if counted else indices, codes, start, window)
            continue
        is_wanted = (window.first <= start) & (start + size <= window.end)
        if is_long & is_wanted & suits_digits(size, low, pivot, high):
            shift = most(bit_length(high - low) - digit_bits(size), 0)
            used = part(places, 0, 1 << digit_bits(size))
            if place_digits(prefixes, low, shift, moved, used) <= MAX_PACKED_LENGTH:
                digits, is_long = Digits(used, shift), False
        if not is_long:
            sort_packed(keys, order, room, current, digits, window)
            continue
        border = split(prefixes, indices, pivot, spare, moved)
        strikes = strikes_after(state >> STRIKES_SHIFT, border, size)
        state = (state ^ SIDE) & (SIDE | REVERSED | CUT) | strikes << STRIKES_SHIFT
        left = Part(start, border, low, pivot, state)
        right = Part(start + border, size - border, pivot + 1, high, state ^ REVERSED)
        # The shorter goes first, so that only long parts wait.
        push(room.waiting, right if 2 * border < size else left)
        push(room.waiting, left if 2 * border < size else right)
