"""The stable quicksort in cache. Each key is a 32-bit prefix, with its index as the payload.

A partition keeps the order of one side and reverses the other. So a part's keys are always in their
input order or in its reverse, and ties can be settled by where the keys lie.
"""

from kvsort._encoding.codes import has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.loads_and_stores import load_whole_wide, store_whole
from kvsort._jit.dialect.scalar import bit_length, most
from kvsort._jit.dialect.simd import WIDE, mirrored
from kvsort._jit.dialect.span import Span, bits_of, on_stack, subspan
from kvsort._sort.cached.counting import (
    DIGITS,
    digit_bits,
    is_one_digit,
    place_digits,
    scatter_by_digits,
    suits_digits,
    write_values,
)
from kvsort._sort.cached.output_range import OutputRange, write_part
from kvsort._sort.cached.packed import Digits, sort_packed
from kvsort._sort.cached.partition import bad_pivots_after, choose_pivot, partition_words
from kvsort._sort.cached.parts import (
    BAD_PIVOTS_SHIFT,
    CUT,
    REVERSED,
    SIDE,
    STALE,
    Buffers,
    Part,
    halves_of,
    pop,
    push,
)
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH

# One partition finishes keys of two values, such as bools, sooner than a network of this size.
MAX_PACKED_LENGTH_OF_TWO = 48
assert MAX_PACKED_LENGTH_OF_TWO >= 16  # A hard limit: the stack of parts has no room for shorter.


@routine
def _reverse(indices: Span, target: Span) -> None:
    whole = indices.size & -WIDE
    for i in range(0, whole, WIDE):
        store_whole(target, i, mirrored(load_whole_wide(indices, indices.size - WIDE - i)))
    for i in range(whole, indices.size):
        target[i] = indices[indices.size - 1 - i]


@inline
def _finish_by_counting(
    keys: Span,
    order: KeyOrder,
    buffers: Buffers,
    current: Part,
    counters: Span,
    wanted: OutputRange,
) -> None:
    """For a part whose prefixes have lost no bits, and have no more values than `counters`."""
    start, _, low, high, state = current
    prefixes, spare = halves_of(buffers.prefixes, current, 0)
    indices, moved = halves_of(buffers.indices, current, 0)
    if state & REVERSED:  # Both move to the other half, in their input order.
        _reverse(prefixes, spare)
        _reverse(indices, moved)
        prefixes, indices, spare, moved = spare, moved, prefixes, indices
    decodes = bits_of(keys) <= 32 and is_present(wanted.keys)
    decodes = decodes and not has_tied_code(keys, order, low, high)
    if low < high:
        places = subspan(counters, 0, 1 << bit_length(high - low))
        place_digits(prefixes, low, 0, spare, places)
        scatter_by_digits(indices, spare, places, moved)
        indices = moved
        if decodes:
            write_values(places, low, prefixes)
    write_part(keys, order, indices, prefixes if decodes else absent(prefixes), start, wanted)


@inline
def _count_digits(buffers: Buffers, current: Part, counters: Span) -> Digits:
    """The part's digits. Their places are absent if one digit has too many keys to be packed."""
    _, size, low, high, _ = current
    shift = most(bit_length(high - low) - digit_bits(size), 0)
    places = subspan(counters, 0, 1 << digit_bits(size))
    prefixes = halves_of(buffers.prefixes, current, 0)[0]
    largest = place_digits(prefixes, low, shift, halves_of(buffers.indices, current, 0)[1], places)
    return Digits(places, shift) if largest <= MAX_PACKED_LENGTH else Digits(absent(places), 0)


@inline
def _partition(buffers: Buffers, current: Part, pivot: int) -> None:
    """Move a part to the other half of the buffers, and leave its two sides waiting."""
    start, size, low, high, state = current
    prefixes, spare = halves_of(buffers.prefixes, current, 0)
    indices, moved = halves_of(buffers.indices, current, 0)
    border = partition_words(prefixes, indices, pivot, spare, moved)
    bad_pivots = bad_pivots_after(state >> BAD_PIVOTS_SHIFT, border, size)
    state = (state ^ SIDE) & (SIDE | REVERSED | CUT) | bad_pivots << BAD_PIVOTS_SHIFT
    left = Part(start, border, low, pivot, state)
    right = Part(start + border, size - border, pivot + 1, high, state ^ REVERSED)
    # The shorter side is taken first, so that only long parts stay on the stack.
    push(buffers.waiting, right if 2 * border < size else left)
    push(buffers.waiting, left if 2 * border < size else right)


@routine
def sort_parts(
    keys: Span, order: KeyOrder, buffers: Buffers, whole: Part, wanted: OutputRange
) -> None:
    """Sort the prefixes and indices in the first halves of `buffers`, as far as they are wanted.

    Every index is within `keys`. The parts that wait are disjoint stretches of `whole`, so each has
    its own places in both halves of the buffers, and they can be finished in any order.
    """
    counters, waiting = on_stack(DIGITS, 32), buffers.waiting
    waiting[0] = 0
    push(waiting, whole)
    while waiting[0]:
        current = pop(waiting)
        start, size, low, high, state = current
        if not size or start >= wanted.end or start + size <= wanted.first:
            continue
        prefixes = halves_of(buffers.prefixes, current, 0)[0]
        if state & STALE:  # Within this part's own range, new prefixes keep more bits.
            indices = halves_of(buffers.indices, current, 0)[0]
            low, high, _, cut = write_prefixes(keys, order, indices, 0, -1, prefixes)
            state = state & (SIDE | REVERSED) | (CUT if cut else 0)

        # Choosing a pivot may bring the bounds closer, even until they are equal.
        has_few_values, pivot = not state & CUT and is_one_digit(size, high - low + 1), 0
        is_long = size > (MAX_PACKED_LENGTH if high - low > 1 else MAX_PACKED_LENGTH_OF_TWO)
        if is_long and not has_few_values and low < high:
            pivot, low, high = choose_pivot(prefixes, low, high, state >> BAD_PIVOTS_SHIFT)
        current = Part(start, size, low, high, state)

        if low == high and state & CUT and size > 1:  # Only the lost bits can tell these apart.
            push(waiting, Part(start, size, 0, 0, state | STALE))
        elif low == high or has_few_values:
            _finish_by_counting(keys, order, buffers, current, counters, wanted)
        else:
            # In a long part that is evenly spread, one counting pass replaces several partitions.
            digits = Digits(absent(counters), 0)
            is_all_wanted = (wanted.first <= start) & (start + size <= wanted.end)
            if is_long & is_all_wanted & suits_digits(size, low, pivot, high):
                digits = _count_digits(buffers, current, counters)
            if is_long and not is_present(digits.places):
                _partition(buffers, current, pivot)
            else:
                sort_packed(keys, order, buffers, current, digits, wanted)
