"""Sorting *words* in cache: the step that every strategy but counting and lanes ends in.

A word is `((code - low) >> cut) << position_bits | position`, where `low` is no more than any code
among its fellows, and `cut` is enough to let it fit. Words arrive in order of position, and
every step keeps that order among equals. Keys that are sorted alone have no position bits.
"""

from kvsort._encoding.codes import key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import (
    bit_count,
    bit_length,
    least_unsigned,
    most,
    most_unsigned,
    shift_right,
    trailing_zeros,
)
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    gather,
    lane_bits,
    lane_numbers,
    load,
    select,
    store,
    store_whole,
    union_of_lanes,
)
from kvsort._jit.span import Span, copy, on_stack, part
from kvsort._sort.cached.radix import radix_sort
from kvsort._sort.network import GROUP, merge_columns, sort_columns

# Two vectors. Counting takes quadratic time, and passes the smallest network's cost about here.
MAX_FEW = 2 * LANES
# A network's cost per word grows with its size and its padding, while that of clearing and summing
# a radix sort's counters shrinks.
MAX_NETWORK_LENGTH = 1024
# Every level of ties settles at least two digits of a word's 64 bits. A level is two numbers.
_TIE_STACK = 2 * 4


@routine
def _sort_few(words: Span) -> None:
    """Count the words that come before each one. No branch depends on their values."""
    if words.size < 2:
        return
    if words.size == 2:  # The commonest run of ties by far.
        words[0], words[1] = least_unsigned(words[0], words[1]), most_unsigned(words[0], words[1])
        return
    first, second = load(words, 0), load(words, LANES if words.size > LANES else 0)
    present, given = (1 << words.size) - 1, on_stack(MAX_FEW, words)
    store_whole(given, 0, first)
    store_whole(given, LANES, second)
    for i in range(words.size):
        word = given[i]
        less = lane_bits(first < word) | lane_bits(second < word) << LANES
        equal = lane_bits(first == word) | lane_bits(second == word) << LANES
        words[bit_count((less | equal & ((1 << i) - 1)) & present)] = word


@inline
def _network_sort(words: Span, spare: Span, floor: int, top: int) -> int:
    """Sort by the leading bits that fit in 32 beside an index. Returns the lowest of them."""
    tile = on_stack(MAX_NETWORK_LENGTH, 32)
    index_bits = bit_length(most(words.size, GROUP * LANES) - 1)
    shift = most(floor, top - (32 - index_bits))
    slots = 1 << index_bits
    for i in range(0, slots, LANES):
        index = as_lanes(lane_numbers(), 32) + i
        prefix = as_lanes(load(words, i if i < words.size else 0) >> shift, 32)
        store_whole(tile, i, select(index < words.size, prefix << index_bits | index, -1))
    sort_columns(tile, (words.size + LANES - 1) >> 3)
    merge_columns(tile, slots >> 3)
    copy(words, spare)
    slot = 0
    for i in range(words.size):
        words[i] = spare[tile[slot] & (slots - 1)]
        slot += LANES if slot + LANES < slots else LANES + 1 - slots
    return shift


@inline
def rising_end(words: Span, start: int, stop: int) -> int:
    """Where the words from `start` first fall, or `stop`."""
    earlier, later = part(words, 0, stop - 1), part(words, 1, stop - 1)
    while start < later.size:
        falls = lane_bits(load(later, start) < load(earlier, start))
        if falls:
            return start + 1 + trailing_zeros(falls)
        start += LANES
    return stop


@routine
def _sort_leading_bits(words: Span, spare: Span, position_bits: int) -> int:
    """Sort by some leading bits. Returns how many lower ones may be out of order, or 0."""
    first = as_lanes(words[0], words)
    differences = first ^ first
    for i in range(0, words.size, LANES):
        differences |= load(words, i) ^ first
    varying = union_of_lanes(differences) & (-1 << position_bits)
    if not varying:
        return 0
    floor, top = trailing_zeros(varying), bit_length(varying)
    if words.size <= MAX_NETWORK_LENGTH:
        lowest = _network_sort(words, spare, floor, top)
    else:
        lowest = radix_sort(words, part(spare, 0, words.size), floor, top)
    return lowest if lowest > floor else 0


@inline
def run_start(words: Span, inside: int, start: int, shift: int) -> int:
    word, first = words[inside], inside
    while first > start and not shift_right(word ^ words[first - 1], shift):
        first -= 1
    return first


@inline
def run_end(words: Span, inside: int, stop: int, shift: int) -> int:
    """The end of the words that equal the one at `inside` above `shift`."""
    word, end = words[inside], inside + 1
    while end < stop and not shift_right(word ^ words[end], shift):
        end += 1
    return end


@routine
def sort_words(words: Span, spare: Span, position_bits: int) -> None:
    """Sort by leading bits, then each tied run that needs it by the next ones. Linear time."""
    if words.size <= MAX_FEW:
        _sort_few(words)
        return
    outer, depth = on_stack(_TIE_STACK, 64), 0
    # The words from `start` to `stop` are in order above `shift`, and those before are finished.
    start, stop, shift = 0, words.size, _sort_leading_bits(words, spare, position_bits)
    while shift or depth:
        fall = rising_end(words, start, stop) if shift else stop
        if fall == stop:
            if not depth:
                return
            depth -= 2
            start, stop, shift = stop, outer[depth], outer[depth + 1]
            continue
        first, end = run_start(words, fall, start, shift), run_end(words, fall, stop, shift)
        run = part(words, first, end - first)
        if run.size <= MAX_FEW:
            _sort_few(run)
            start = end
        else:
            outer[depth], outer[depth + 1], depth = stop, shift, depth + 2
            start, stop, shift = first, end, _sort_leading_bits(run, spare, position_bits)


@inline
def write_positions(words: Span, position_bits: int, origin: int, positions: Span) -> None:
    """`positions` may be the words' own memory, so write the keys first."""
    for i in range(0, words.size, LANES):
        store(positions, i, (load(words, i) & ((1 << position_bits) - 1)) + origin)


@inline
def write_keys(
    words: Span, position_bits: int, low: int, cut: int, keys: Span, order: KeyOrder, target: Span
) -> None:
    """Decode the keys if the words hold them whole, and fetch them otherwise."""
    for i in range(0, words.size, LANES):
        if cut:
            store(target, i, gather(keys, load(words, i) & ((1 << position_bits) - 1)))
        else:
            store(target, i, key_of(as_lanes(load(words, i) >> position_bits, keys) + low, order))
