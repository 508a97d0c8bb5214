"""Radix sorting of words that fit in cache, by as many leading bits as tell them apart."""

from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import bit_count, bit_length, least, most, shift_right, trailing_zeros
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    lane,
    lane_bits,
    load,
    load_whole,
    running_sum,
    select,
    store_whole,
    sum_of_lanes,
    union_of_lanes,
)
from kvsort._jit.span import Span, allocate, clear, copy, part, release

# Wider digits save passes, but their counters and write streams outgrow the first-level cache.
DIGIT_BITS = 11
_BINS = 1 << DIGIT_BITS
_MAX_DIGITS = 6
_COUNTERS = _MAX_DIGITS * _BINS
# Settling a tied word by itself costs about as much as one more pass does for this many.
WORDS_PER_TIE = 12
# Starting again takes at least three passes, and so pays only if this many words hold a fall.
WORDS_PER_FALL = 6


@routine
def _place_digits(words: Span, shift: int, width: int, places: Span) -> float:
    """Find where each digit's words will start. Returns the chance that two words share a digit."""
    mask = (1 << width) - 1
    clear(part(places, 0, (mask | (LANES - 1)) + 1))
    for i in range(words.size):
        places[shift_right(words[i], shift) & mask] += 1
    before, pairs = as_lanes(0, places), as_lanes(0, 64)
    for digit in range(0, mask + 1, LANES):
        counts = load_whole(places, digit)
        through = running_sum(counts)
        store_whole(places, digit, before + through - counts)
        before += lane(through, LANES - 1)
        pairs += as_lanes(counts, 64) * as_lanes(counts, 64)
    return (sum_of_lanes(pairs) / words.size - 1) / words.size


@routine
def _distribute(words: Span, shift: int, width: int, places: Span, target: Span) -> None:
    mask = (1 << width) - 1
    for i in range(words.size):
        word = words[i]
        digit = shift_right(word, shift) & mask
        place = places[digit]
        places[digit] = place + 1
        target[place] = word


@routine
def _sort_digits(words: Span, spare: Span, floor: int, top: int, certain: int) -> int:
    """Sort by `certain` leading digits, and by more while their counts foretell many ties."""
    places, varying = allocate(_COUNTERS, 32), top - floor
    width = varying if varying <= DIGIT_BITS else least(DIGIT_BITS, (varying + 1) >> 1)
    digits, lowest, ties_per_word = 0, top, 1.0 * words.size
    while lowest > floor and (digits < certain or ties_per_word * WORDS_PER_TIE > 1):
        lowest = most(lowest - width, floor)
        ties_per_word *= _place_digits(words, lowest, width, part(places, digits * _BINS, _BINS))
        digits += 1
    source, target = words, spare
    for digit in range(digits - 1, -1, -1):
        shift = most(top - (digit + 1) * width, floor)
        _distribute(source, shift, width, part(places, digit * _BINS, _BINS), target)
        source, target = target, source
    release(places)
    if digits & 1:
        copy(spare, words)
    return lowest


@inline
def radix_sort(words: Span, spare: Span, floor: int, top: int) -> int:
    """Stably sort under 2**32 words that differ in bits `floor` to `top`, leaving few out of order.

    Returns the lowest bit that they are sure to be sorted by. `spare` is as long as `words`.
    """
    lowest = _sort_digits(words, spare, floor, top, 2)
    if lowest == floor:
        return floor
    earlier, later = part(words, 0, words.size - 1), part(words, 1, words.size - 1)
    falls, differences = 0, as_lanes(0, words)
    for i in range(0, later.size, LANES):
        first, second = load(earlier, i), load(later, i)
        falls += bit_count(lane_bits(second < first))
        differences |= select((first ^ second) >> lowest == 0, first ^ second, 0)
    if falls * WORDS_PER_FALL <= words.size:
        return lowest if falls else floor
    # Counts cannot foretell tight clusters. Start again from the bits that vary within those.
    varying = union_of_lanes(differences) & (-1 << floor)
    _sort_digits(words, spare, trailing_zeros(varying), bit_length(varying), _MAX_DIGITS)
    _sort_digits(words, spare, lowest, top, _MAX_DIGITS)
    return floor
