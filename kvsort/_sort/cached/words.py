"""A vector quicksort of 32-bit *words*, which ends in sorting networks. It is not stable.

A word is a whole code, if nothing goes with it. Otherwise it is a code's leading bits above the
key's index. Such words are all distinct, so any sort of them is stable.
"""

from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.loads_and_stores import store_whole
from kvsort._jit.dialect.scalar import bit_length, most
from kvsort._jit.dialect.simd import WIDE, wide_numbers
from kvsort._jit.dialect.span import Span, on_stack, subspan
from kvsort._sort.cached.counting import (
    DIGITS,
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
from kvsort._sort.cached.partition import (
    bad_pivots_after,
    choose_pivot,
    partition_words,
    word_range,
)

# Networks read and write whole registers, up to this far past the words.
SLACK = MAX_NETWORK_LENGTH
HIGHEST_WORD = (1 << 32) - 1
# Four numbers for each part that is waiting. A good pivot takes off at least an eighth, so a path
# has under 170. Each may follow one bad pivot, and 64 more bad ones exhaust the range of values.
_STACK = 4 * (2 * 170 + 64)
# Words alone are partitioned in half the time that prefixes with indices take.
MIN_WORDS_FOR_DIGITS = 2 * MIN_LENGTH_FOR_DIGITS
# Writing a value out takes a mispredicted branch, which costs as much as sorting this many words.
WORDS_PER_VALUE = 4


@inline
def _are_counted(size: int, low: int, high: int) -> bool:
    return is_one_digit(size, high - low + 1) & (size >= WORDS_PER_VALUE * (high - low))


@routine
def _sort_by_digits(words: Span, low: int, high: int, spare: Span, target: Span) -> bool:
    """One counting pass, and then a network for each group of digits that fits one.

    The last two spans have `SLACK` more than the words. It gives up, with the words unchanged, if
    one digit alone is too many for a network.
    """
    size, digits = words.size, subspan(target, 0, words.size)
    counters = on_stack(DIGITS, 32)
    if _are_counted(size, low, high):  # The counts alone say what the sorted words are.
        places = subspan(counters, 0, 1 << bit_length(high - low))
        place_digits(words, low, 0, digits, places)
        write_values(subspan(places, 1, high - low), low, digits)
        return True
    bits = digit_bits(size) - 1
    places, shift = subspan(counters, 0, 1 << bits), most(bit_length(high - low) - bits, 0)
    if place_digits(words, low, shift, digits, places) > MAX_NETWORK_LENGTH:
        return False
    scatter_by_digits(words, digits, places, spare)
    first = 0
    for digit in range(places.size):
        if digit + 1 == places.size or places[digit + 1] - first > MAX_NETWORK_LENGTH:
            count = places[digit] - first
            network_sort(subspan(spare, first, SLACK), count, subspan(target, first, SLACK))
            first += count
    return True


@routine
def sort_words(
    buffers: Span, size: int, low: int, high: int, first: int, end: int, target: Span
) -> None:
    """Sort the `size` words at the start of `buffers` into `target`, in O(n log n) time at worst.

    No word is outside `low` to `high`. Only the places from `first` to `end` need be right. Each
    half of `buffers`, and `target`, has `SLACK` to spare.

    The current part is the words for the places from `start` to `stop`. They lie at those same
    places in one half of `buffers`, and a partition moves them to the other half. Parts are
    finished from left to right, so each repairs what the one before wrote past its end.
    """
    waiting, depth, half = on_stack(_STACK, 32), 0, buffers.size >> 1
    start, stop, side, bad_pivots, tries_digits = 0, size, 0, 0, digits_pay()
    while True:
        count, here = stop - start, side * half + start
        if low == high:  # Equal words end here, without being read again.
            for i in range(start, stop, WIDE):
                store_whole(target, i, (wide_numbers() & 0) + low)
        elif count <= MAX_NETWORK_LENGTH:
            network_sort(subspan(buffers, here, SLACK), count, subspan(target, start, SLACK))
        elif stop > first:
            words = subspan(buffers, here, count)
            spare = subspan(buffers, (1 - side) * half + start, count + SLACK)
            # If two words are close, the bounds may be far wider than the words' own range.
            is_close = count >= MIN_LENGTH_TO_COUNT and words[0] ^ words[count - 1] < DIGITS
            if is_close and high - low >= DIGITS and words[0] ^ words[count >> 1] < DIGITS:
                low, high = word_range(words)
            pivot, low, high = choose_pivot(words, low, high, bad_pivots)
            is_even = tries_digits and not bad_pivots and count >= MIN_WORDS_FOR_DIGITS
            is_even = is_even and suits_digits(count, low, pivot, high)
            is_wanted = first <= start and stop <= end
            if is_wanted and (is_even or _are_counted(count, low, high)):
                if not _sort_by_digits(words, low, high, spare, subspan(target, start, spare.size)):
                    tries_digits = False  # Counting in vain is dear, so it happens once at most.
                    continue
            else:
                if low < high:
                    border = partition_words(words, absent(words), pivot, spare, absent(words))
                    side, bad_pivots = 1 - side, bad_pivots_after(bad_pivots, border, count)
                    if border < count:  # The right side waits.
                        waiting[depth], waiting[depth + 1] = stop, bad_pivots << 1 | side
                        waiting[depth + 2], waiting[depth + 3] = pivot + 1, high
                        depth += 4
                    stop, high = start + border, pivot
                continue
        if stop >= end:
            return
        depth -= 4
        start, stop, low, high = stop, waiting[depth], waiting[depth + 2], waiting[depth + 3]
        side, bad_pivots = waiting[depth + 1] & 1, waiting[depth + 1] >> 1


@inline
def sort_all_words(buffers: Span, size: int, target: Span) -> None:
    """As `sort_words`, where nothing is known of the words and every place is wanted."""
    if size <= MAX_NETWORK_LENGTH:
        network_sort(buffers, size, target)
    else:
        sort_words(buffers, size, 0, HIGHEST_WORD, 0, size, target)
