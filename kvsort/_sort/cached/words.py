"""Sorting 32-bit *words*, by splits down to the size of a network. It is not stable.

A word is a whole code, if nothing goes with it. Otherwise it is a code's leading bits above the
key's index: such words are all distinct, so any sort of them is stable.
"""

from kvsort._jit.declare import routine
from kvsort._jit.dialect.scalar import bit_length, most
from kvsort._jit.dialect.simd import LANES, store_whole
from kvsort._jit.dialect.span import Span, on_stack, part
from kvsort._sort.cached.counting import (
    DIGITS,
    MAX_LENGTH_FOR_DIGITS,
    MIN_LENGTH_FOR_DIGITS,
    MIN_LENGTH_TO_COUNT,
    digit_bits,
    digits_pay,
    is_one_digit,
    place_digits,
    scatter_by_digits,
    suits_digits,
    write_values,
)
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH, network_sort
from kvsort._sort.cached.split import choose_pivot, split, strikes_after

# Networks read and write whole registers, up to this far past the words.
SLACK = MAX_NETWORK_LENGTH
# Two numbers for each split that is waiting. Under 170 take off an eighth, each may follow one
# that is lopsided, and 64 more lopsided ones exhaust the values.
_STACK = 2 * (2 * 170 + 64)
# Words alone are split in half the time that prefixes with indices take.
MIN_WORDS_FOR_DIGITS = 2 * MIN_LENGTH_FOR_DIGITS


@routine
def _sort_by_digits(words: Span, low: int, high: int, spare: Span, target: Span) -> bool:
    """One pass by digits, and a network for each group of them, unless the digits are the words.

    The last two spans have `SLACK` more. It gives up if one digit has too many words.
    """
    size, digits = words.size, part(target, 0, words.size)
    counters = on_stack(DIGITS, 32)
    if is_one_digit(size, high - low + 1):
        places = part(counters, 0, 1 << bit_length(high - low))
        place_digits(words, low, 0, digits, places)
        write_values(part(places, 1, high - low), low, digits)
        return True
    bits = digit_bits(size) - 1
    places, shift = part(counters, 0, 1 << bits), most(bit_length(high - low) - bits, 0)
    if place_digits(words, low, shift, digits, places) > MAX_NETWORK_LENGTH:
        return False
    scatter_by_digits(words, digits, places, spare)
    first = 0
    for digit in range(places.size):
        if digit + 1 == places.size or places[digit + 1] - first > MAX_NETWORK_LENGTH:
            count = places[digit] - first
            network_sort(part(spare, first, SLACK), count, part(target, first, SLACK))
            first += count
    return True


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
        if words.size <= MAX_NETWORK_LENGTH:
            given = part(room, side * half + start, SLACK)
            network_sort(given, words.size, part(target, start, SLACK))
        elif stop > first:
            count, nothing, is_wanted = words.size, part(room, 0, 0), first <= start and stop <= end
            # Counting in vain is dear, so it happens once at most.
            is_long = MIN_WORDS_FOR_DIGITS <= count <= MAX_LENGTH_FOR_DIGITS and not was_crowded
            is_long &= digits_pay()
            is_close = count >= MIN_LENGTH_TO_COUNT and words[0] ^ words[count - 1] < DIGITS
            exact = (is_long or is_close) and is_wanted
            pivot, low, high = choose_pivot(words, 0, (1 << 32) - 1, most(strikes, exact))
            spare = part(room, (1 - side) * half + start, count + SLACK)
            is_even = is_long and not strikes and suits_digits(count, low, pivot, high)
            if exact and (is_even or is_one_digit(count, high - low + 1)):
                if not _sort_by_digits(words, low, high, spare, part(target, start, spare.size)):
                    was_crowded = True
                    continue
            elif low < high:
                border = split(words, nothing, pivot, spare, nothing)
                side, strikes = 1 - side, strikes_after(strikes, border, count)
                if border < count:
                    waiting[depth], waiting[depth + 1] = stop, strikes << 1 | side
                    stop, depth = start + border, depth + 2
                continue
            else:
                for i in range(start, stop, LANES):
                    store_whole(target, i, low)
        if stop >= end:
            return
        depth -= 2
        start, stop = stop, waiting[depth]
        side, strikes = waiting[depth + 1] & 1, waiting[depth + 1] >> 1
