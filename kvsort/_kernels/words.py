"""Sorting *words* in cache: the step that every strategy but counting and lanes ends in.

A word is `((rank - low) >> cut) << position_bits | position`, where `low` is no more than any rank
among its fellows, and `cut` is as small as lets it fit. Words arrive in order of position, and
every step keeps that order among equals. Keys that are sorted alone have no position bits.
"""

from kvsort._kernels.declare import inline, routine
from kvsort._kernels.network import GROUP, merge_columns, sort_columns
from kvsort._kernels.radix import radix_sort
from kvsort._kernels.ranks import key_of, rank_at
from kvsort._kernels.scalar import bit_length, higher, lower, most, shift_right, trailing_zeros
from kvsort._kernels.simd import (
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
from kvsort._kernels.span import Span, copy, on_stack, part
from kvsort._ordering import KeyOrder

# Insertion takes quadratic time, and passes the fixed cost of the smallest network about here.
MAX_INSERTION_LENGTH = 16
# A network's cost per word grows with its size and its padding, while that of clearing and summing
# a radix sort's counters shrinks.
MAX_NETWORK_LENGTH = 1024
# Every level of ties settles at least two digits of a word's 64 bits. A level is two numbers.
_TIE_STACK = 2 * 4


@inline
def _insertion_sort(words: Span) -> None:
    """With no early exit: a few wasted comparisons cost less than a mispredicted branch."""
    for i in range(1, words.size):
        word = words[i]
        for place in range(i, 0, -1):
            other = words[place - 1]
            words[place] = higher(word, other)
            word = lower(word, other)
        words[0] = word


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
def _run_end(words: Span, inside: int, stop: int, shift: int) -> int:
    """The end of the words that equal the one at `inside` above `shift`."""
    word, end = words[inside], inside + 1
    while end < stop and not shift_right(word ^ words[end], shift):
        end += 1
    return end


@routine
def sort_words(words: Span, spare: Span, position_bits: int) -> None:
    """Sort by leading bits, then each tied run that needs it by the next ones. Linear time."""
    if words.size <= MAX_INSERTION_LENGTH:
        _insertion_sort(words)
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
        first, end = fall - 1, _run_end(words, fall, stop, shift)
        while first > start and not shift_right(words[first - 1] ^ words[fall], shift):
            first -= 1
        run = part(words, first, end - first)
        if run.size <= MAX_INSERTION_LENGTH:
            _insertion_sort(run)
            start = end
        else:
            outer[depth], outer[depth + 1], depth = stop, shift, depth + 2
            start, stop, shift = first, end, _sort_leading_bits(run, spare, position_bits)


@inline
def _next_tie(words: Span, start: int, position_bits: int) -> int:
    """The first word from `start` that differs from the next in its position only, or the end."""
    earlier, later = part(words, 0, words.size - 1), part(words, 1, words.size - 1)
    if start < later.size and not shift_right(earlier[start] ^ later[start], position_bits):
        return start  # Where ties are dense, a predicted branch beats waiting for a vector.
    while start < later.size:
        tied = lane_bits((load(earlier, start) ^ load(later, start)) >> position_bits == 0)
        if tied:
            return start + trailing_zeros(tied)
        start += LANES
    return words.size


@routine
def settle_cut_bits(
    words: Span, spare: Span, position_bits: int, low: int, cut: int, keys: Span, order: KeyOrder
) -> None:
    """Sort the runs that tie in sorted `words` by their cut bits. Only positions survive."""
    position_mask = (1 << position_bits) - 1
    start = _next_tie(words, 0, position_bits)
    while start < words.size:
        run = part(words, start, _run_end(words, start, words.size, position_bits) - start)
        # One round, unless a row has over 2**32 keys and so less room for bits than was cut.
        shift = 0
        while shift < cut:
            for i in range(run.size):
                position = run[i] & position_mask
                lost = (rank_at(keys, position, order) - low) & ((1 << cut) - 1)
                run[i] = (lost >> shift) << position_bits | position
            if run.size <= MAX_INSERTION_LENGTH:
                _insertion_sort(run)
            else:
                sort_words(run, spare, position_bits)
            shift += 64 - position_bits
        start = _next_tie(words, start + run.size, position_bits)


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
