"""Sorting 32-bit *words*, by splits down to the size of a network. It is not stable.

A word is a whole code, if nothing goes with it. Otherwise it is a code's leading bits above the
key's index: such words are all distinct, so any sort of them is stable.
"""

from kvsort._jit.declare import routine
from kvsort._jit.simd import LANES, store_whole
from kvsort._jit.span import Span, on_stack, part
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH, network_sort
from kvsort._sort.cached.split import choose_pivot, split, strikes_after

# Networks read and write whole registers, up to this far past the words.
SLACK = MAX_NETWORK_LENGTH
# Two numbers for each split that is waiting. Under 170 take off an eighth, each may follow one
# that is lopsided, and 64 more lopsided ones exhaust the values.
_STACK = 2 * (2 * 170 + 64)


@routine
def sort_words(room: Span, size: int, first: int, end: int, target: Span) -> None:
    """Sort the `size` words at the start of `room` into `target`, but only places `first` to `end`.

    Each half of `room`, and `target`, has `SLACK` to spare. It takes O(n log n) time at worst.
    """
    waiting, depth, half = on_stack(_STACK, 32), 0, room.size >> 1
    # Parts are finished from left to right, so each repairs what the one before wrote too far.
    start, stop, side, strikes = 0, size, 0, 0
    while True:
        words = part(room, side * half + start, stop - start)
        if words.size <= MAX_NETWORK_LENGTH:
            given = part(room, side * half + start, SLACK)
            network_sort(given, words.size, part(target, start, SLACK))
        elif stop > first:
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
