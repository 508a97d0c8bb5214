"""The second look at 64-bit keys whose words tie because their lowest bits were cut off."""

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine, routine_for_64_bit_keys
from kvsort._jit.scalar import (
    below,
    bit_count,
    bit_length,
    least,
    most,
    shift_right,
    trailing_zeros,
)
from kvsort._jit.simd import (
    LANES,
    Vector,
    as_lanes,
    gather,
    lane,
    lane_bits,
    load,
    running_sum,
    select,
    store,
    union_of_lanes,
)
from kvsort._jit.span import Span, allocate, part, release
from kvsort._sort.cached.words import run_end, run_start, sort_words

# Run by run, a tie costs a few mispredicted branches: as much as sorting this many words again.
WORDS_PER_TIE = 5


@inline
def _ties_with_next(words: Span, start: int, position_bits: int) -> Vector:
    earlier, later = part(words, 0, words.size - 1), part(words, 1, words.size - 1)
    return (load(earlier, start) ^ load(later, start)) >> position_bits == 0


@inline
def _find_falls(words: Span, position_bits: int, keys: Span, order: KeyOrder, falls: Span) -> int:
    """List the words that tie with the next, but whose keys are greater. Returns how many.

    In a long row each key is a trip to memory, so these are fetched with no branch between them.
    """
    ties, count, mask = 0, 0, (1 << position_bits) - 1
    for i in range(0, words.size - 1, LANES):
        tied = lane_bits(_ties_with_next(words, i, position_bits))
        for step in range(least(LANES, words.size - 1 - i) if tied else 0):
            falls[ties] = i + step
            ties += (tied >> step) & 1
    for number in range(ties):
        at = falls[number]
        falls[count] = at
        first, second = words[at] & mask, words[at + 1] & mask
        count += below(code_at(keys, second, order), code_at(keys, first, order))
    return count


@inline
def _settle_together(words: Span, lost: Span, position_bits: int, ties: int) -> bool:
    """Sort all runs at once, by their number and the `lost` bits that vary within any of them.

    Returns False, with the words untouched, if those do not fit beside a position.
    """
    earlier, later = part(lost, 0, lost.size - 1), part(lost, 1, lost.size - 1)
    differences = as_lanes(0, 64)
    for i in range(0, later.size, LANES):
        tied = _ties_with_next(words, i, position_bits)
        differences |= select(tied, load(earlier, i) ^ load(later, i), 0)
    varying = union_of_lanes(differences)
    if not varying:
        return True
    floor = trailing_zeros(varying)
    width = bit_length(varying) - floor
    if bit_length(words.size - ties + LANES) + width + position_bits > 64:
        return False
    number = 0
    for i in range(0, words.size, LANES):
        ends = as_lanes(0, 32)
        if i < later.size:
            ends = select(_ties_with_next(words, i, position_bits), ends, 1)
        through = running_sum(ends)
        prefix = (as_lanes(through - ends, 64) + number) << width
        prefix |= (load(lost, i) >> floor) & ((1 << width) - 1)
        store(words, i, prefix << position_bits | load(words, i) & ((1 << position_bits) - 1))
        number += lane(through, LANES - 1)
    sort_words(words, lost, position_bits)
    return True


@routine
def _sort_run(
    run: Span,
    spare: Span,
    position_bits: int,
    low: int,
    mask: int,
    shift: int,
    keys: Span,
    order: KeyOrder,
) -> None:
    for i in range(run.size):
        position = run[i] & ((1 << position_bits) - 1)
        bits = shift_right((code_at(keys, position, order) - low) & mask, shift)
        run[i] = bits << position_bits | position
    sort_words(run, spare, position_bits)


@routine_for_64_bit_keys
def settle_cut_bits(
    words: Span, spare: Span, position_bits: int, low: int, cut: int, keys: Span, order: KeyOrder
) -> None:
    """Sort the runs that tie in sorted `words` by their cut bits. Only positions survive."""
    position_mask, cut_mask, ties = (1 << position_bits) - 1, (1 << cut) - 1, 0
    for i in range(0, words.size - 1, LANES):
        ties += bit_count(lane_bits(_ties_with_next(words, i, position_bits)))
    if ties * WORDS_PER_TIE > words.size:
        lost = part(spare, 0, words.size)
        for i in range(0, words.size, LANES):
            code = code_of(gather(keys, load(words, i) & position_mask), order)
            store(lost, i, (code - low) & cut_mask)
        if _settle_together(words, lost, position_bits, ties):
            return
    if not ties:
        return
    # A row of over 2**32 keys may have less room for bits than was cut, and so take a third look.
    left_over, falls = most(cut + position_bits - 64, 0), allocate(ties + LANES, 64)
    end = 0
    for number in range(_find_falls(words, position_bits, keys, order, falls)):
        if falls[number] < end:
            continue
        start = run_start(words, falls[number], end, position_bits)
        end = run_end(words, falls[number], words.size, position_bits)
        run = part(words, start, end - start)
        _sort_run(run, spare, position_bits, low, cut_mask, left_over, keys, order)
        while left_over and run.size:
            inner = part(run, 0, run_end(run, 0, run.size, position_bits))
            _sort_run(inner, spare, position_bits, low, (1 << left_over) - 1, 0, keys, order)
            run = part(run, inner.size, run.size - inner.size)
    release(falls)
