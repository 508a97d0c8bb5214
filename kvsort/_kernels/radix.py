"""Radix sorting of words that fit in cache, by as many leading bits as tell them apart."""

from kvsort._kernels.declare import inline, routine
from kvsort._kernels.scalar import least, shift_right
from kvsort._kernels.simd import (
    LANES,
    as_lanes,
    highest_lane,
    lane,
    load_whole,
    maximum,
    running_sum,
    store_whole,
)
from kvsort._kernels.span import Span, clear, copy, on_stack, part

# Wider digits save passes, but their counters and write streams outgrow the first-level cache.
DIGIT_BITS = 11
_BINS = 1 << DIGIT_BITS
# With more words than this under one leading digit, one more digit leaves over 6% of them tied,
# and settling those one by one costs more than a third pass.
MAX_CROWD_FOR_TWO_DIGITS = 128


@routine
def _place_digits(words: Span, shift: int, width: int, places: Span) -> int:
    """Find where each digit's words will start. Returns the count of the commonest digit."""
    mask = (1 << width) - 1
    clear(part(places, 0, (mask | (LANES - 1)) + 1))
    for i in range(words.size):
        places[shift_right(words[i], shift) & mask] += 1
    before = as_lanes(0, places)
    crowd = before
    for digit in range(0, mask + 1, LANES):
        counts = load_whole(places, digit)
        through = running_sum(counts)
        store_whole(places, digit, before + through - counts)
        before += lane(through, LANES - 1)
        crowd = maximum(crowd, counts)
    return highest_lane(crowd)


@routine
def _distribute(words: Span, shift: int, width: int, places: Span, target: Span) -> None:
    mask = (1 << width) - 1
    for i in range(words.size):
        word = words[i]
        digit = shift_right(word, shift) & mask
        place = places[digit]
        places[digit] = place + 1
        target[place] = word


@inline
def radix_sort(words: Span, spare: Span, floor: int, top: int) -> int:
    """Stably sort under 2**32 words that differ in bits `floor` to `top`, in at most three passes.

    Returns the lowest bit that was looked at. `spare` is as long as `words`.
    """
    leading, lower = on_stack(_BINS, 32), on_stack(_BINS, 32)
    varying = top - floor
    width = varying if varying <= DIGIT_BITS else least(DIGIT_BITS, (varying + 1) >> 1)
    crowd = _place_digits(words, top - width, width, leading)
    digits = 1 if crowd <= MAX_CROWD_FOR_TWO_DIGITS else 2
    lowest = top - width - least(varying - width, digits * DIGIT_BITS)
    source, target, shift, passes = words, spare, lowest, 1
    while shift < top - width:
        step = least(DIGIT_BITS, top - width - shift)
        _place_digits(source, shift, step, lower)
        _distribute(source, shift, step, lower, target)
        source, target, shift, passes = target, source, shift + step, passes + 1
    _distribute(source, shift, width, leading, target)
    if passes & 1:
        copy(spare, words)
    return lowest
