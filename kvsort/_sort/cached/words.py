"""Sorting 32-bit *words*, by splits down to the size of a network. It is not stable.

A word is a whole code, if nothing goes with it. Otherwise it is a code's leading bits above the
key's index: such words are all distinct, so any sort of them is stable.
"""

from kvsort._jit.declare import routine
from kvsort._jit.scalar import bit_length, most
from kvsort._jit.simd import LANES, store_whole
from kvsort._jit.span import Span, on_stack, part
from kvsort._sort.cached.counting import (
    DIGITS,
    MAX_LENGTH_FOR_DIGITS,
    MIN_LENGTH_FOR_DIGITS,
    digit_bits,
    place_digits,
    scatter_by_digits,
    suits_digits,
)
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH, network_sort
from kvsort._sort.cached.split import choose_pivot, split, strikes_after

# Networks read and write whole registers, up to this far past the words.
SLACK = MAX_NETWORK_LENGTH
# Two numbers for each split that is waiting. Under 170 take off an eighth, each may follow one
# that is lopsided, and 64 more lopsided ones exhaust the values.
_STACK = 2 * (2 * 170 + 64)
# Words alone are split in half the time that prefixes with indices take.
MIN_WORDS_FOR_DIGITS = 3 * MIN_LENGTH_FOR_DIGITS
_SORTED, _UNEVEN, _CROWDED = range(3)


@routine
def _sort_evenly(words: Span, spare: Span, target: Span) -> int:
    """One pass by digits, and a network for each group of them. The last two have `SLACK` more."""
    size, digits = words.size, part(target, 0, words.size)
    pivot, low, high = choose_pivot(words, 0, 0, 1)
    if not suits_digits(size, low, pivot, high):
        return _UNEVEN
    bits = digit_bits(size) - 1
    places, shift = part(on_stack(DIGITS, 32), 0, 1 << bits), most(bit_length(high - low) - bits, 0)
    if place_digits(words, low, shift, digits, places) > MAX_NETWORK_LENGTH:
        return _CROWDED
    scatter_by_digits(words, digits, places, spare)
    first = 0
    for digit in range(places.size):
        if digit + 1 == places.size or places[digit + 1] - first > MAX_NETWORK_LENGTH:
            count = places[digit] - first
            network_sort(part(spare, first, SLACK), count, part(target, first, SLACK))
            first += count
    return _SORTED


@routine
def sort_words(room: Span, size: int, first: int, end: int, target: Span) -> None:
    """Sort the `size` words at the start of `room` into `target`, but only places `first` to `end`.

    Each half of `room`, and `target`, has `SLACK` to spare. It takes O(n log n) time at worst.
    """
    waiting, depth, half = on_stack(_STACK, 32), 0, room.size >> 1
    # Parts are finished from left to right, so each repairs what the one before wrote too far.
    start, stop, side, strikes, was_crowded = 0, size, 0, 0, False
    while True:
        words = part(room, side * half + start, stop - start)
        is_long = (words.size >= MIN_WORDS_FOR_DIGITS) & (words.size <= MAX_LENGTH_FOR_DIGITS)
        outcome, length = _UNEVEN, words.size + SLACK
        # Counting in vain is dear, so it happens once at most.
        if is_long and not was_crowded and first <= start and stop <= end:
            spare = part(room, (1 - side) * half + start, length)
            outcome = _sort_evenly(words, spare, part(target, start, length))
            was_crowded = outcome == _CROWDED
        if words.size <= MAX_NETWORK_LENGTH:
            given = part(room, side * half + start, SLACK)
            network_sort(given, words.size, part(target, start, SLACK))
        elif stop > first and outcome != _SORTED:
            pivot, low, high = choose_pivot(words, 0, (1 << 32) - 1, strikes)
            if low < high:
                side, nothing = 1 - side, part(room, 0, 0)
                new_words = part(room, side * half + start, words.size)
                border = split(words, nothing, pivot, new_words, nothing)
                strikes = strikes_after(strikes, border, words.size)
                if border < words.size:
                    waiting[depth], waiting[depth + 1] = stop, strikes << 1 | side
                    stop, depth = start + border, depth + 2
                continue
            for i in range(start, stop, LANES):
                store_whole(target, i, low)
        if stop >= end:
            return
        depth -= 2
        start, stop = stop, waiting[depth]
        side, strikes = waiting[depth + 1] & 1, waiting[depth + 1] >> 1
