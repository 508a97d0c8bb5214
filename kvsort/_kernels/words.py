"""Sorting *words* in cache: the step that every strategy but counting and lanes ends in.

A word is `((rank - low) >> cut) << position_bits | position`, where `low` is no more than any rank
among its fellows, and `cut` is as small as lets it fit. Words arrive in order of position, and
every step keeps that order among equals. Keys that are sorted alone have no position bits.
"""

from kvsort._kernels.declare import inline, routine
from kvsort._kernels.network import GROUP, merge_columns, sort_columns
from kvsort._kernels.radix import radix_sort
from kvsort._kernels.ranks import key_of, rank_at
from kvsort._kernels.scalar import below, bit_length, least, most, shift_right, trailing_zeros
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
from kvsort._kernels.span import Span, copy, on_stack, part, prefetch
from kvsort._ordering import KeyOrder

# Insertion mispredicts about once a word; the smallest network costs as much as eight of those.
MAX_INSERTION_LENGTH = 8
# A network's cost per word grows with its size and its padding, while that of clearing and summing
# a radix sort's counters shrinks.
MAX_NETWORK_LENGTH = 1024
# Every level of ties settles at least two digits of a word's 64 bits. A level is three numbers.
_TIE_STACK = 3 * 4
# Ties ask for keys from all over memory. This many requests in flight hide most of the wait.
TIE_PREFETCH_DISTANCE = 32


@inline
def _insertion_sort(words: Span) -> None:
    for i in range(1, words.size):
        word, place = words[i], i
        while place and below(word, words[place - 1]):
            words[place] = words[place - 1]
            place -= 1
        words[place] = word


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


@routine
def _sort_leading_bits(words: Span, spare: Span, position_bits: int) -> int:
    """Sort by some leading bits. Returns how many lower ones may be out of order, or 0."""
    if words.size <= MAX_INSERTION_LENGTH:
        _insertion_sort(words)
        return 0
    earlier, later = part(words, 0, words.size - 1), part(words, 1, words.size - 1)
    start = 0
    while not lane_bits(load(earlier, start) > load(later, start)):
        start += LANES
        if start >= later.size:
            return 0
    first = as_lanes(words[0], words)
    differences = first ^ first
    for i in range(0, later.size, LANES):
        differences |= load(later, i) ^ first
    varying = union_of_lanes(differences) & (-1 << position_bits)
    floor, top = trailing_zeros(varying), bit_length(varying)
    if words.size <= MAX_NETWORK_LENGTH:
        lowest = _network_sort(words, spare, floor, top)
    else:
        lowest = radix_sort(words, part(spare, 0, words.size), floor, top)
    return lowest if lowest > floor else 0


@inline
def _next_tie(words: Span, start: int, stop: int, shift: int) -> tuple[int, int]:
    """The first run of words in a range that are equal above `shift`. It is empty if none are."""
    earlier, later = part(words, 0, stop - 1), part(words, 1, stop - 1)
    while start < later.size:
        tied = lane_bits((load(earlier, start) ^ load(later, start)) >> shift == 0)
        if tied:
            start += trailing_zeros(tied)
            end = start + 2
            while end < stop and shift_right(words[start] ^ words[end], shift) == 0:
                end += 1
            return start, end
        start += LANES
    return stop, stop


@routine
def sort_words(words: Span, spare: Span, position_bits: int) -> None:
    """Sort by leading bits, then each run of ties by the next ones. Linear time on any input."""
    levels = on_stack(_TIE_STACK, 64)
    depth, start, stop = 0, 0, words.size
    while start < stop or depth:
        if start < stop:
            shift = _sort_leading_bits(part(words, start, stop - start), spare, position_bits)
            if shift:
                levels[depth], levels[depth + 1], levels[depth + 2] = start, stop, shift
                depth += 3
        if not depth:
            return
        start, stop = _next_tie(words, levels[depth - 3], levels[depth - 2], levels[depth - 1])
        levels[depth - 3] = stop
        if start == stop:
            depth -= 3


@routine
def settle_cut_bits(
    words: Span, spare: Span, position_bits: int, low: int, cut: int, keys: Span, order: KeyOrder
) -> None:
    """Sort the runs that tie in sorted `words` by their cut bits. Only positions survive."""
    position_mask = (1 << position_bits) - 1
    fetched = 0
    start, stop = _next_tie(words, 0, words.size, position_bits)
    while start < stop:
        run = part(words, start, stop - start)
        # One round, unless a row has over 2**32 keys and so less room for bits than was cut.
        shift = 0
        while shift < cut:
            for i in range(start, stop):
                fetched = most(fetched, i)
                while fetched < least(i + TIE_PREFETCH_DISTANCE, words.size):
                    prefetch(keys, words[fetched] & position_mask)
                    fetched += 1
                position = words[i] & position_mask
                lost = (rank_at(keys, position, order) - low) & ((1 << cut) - 1)
                words[i] = (lost >> shift) << position_bits | position
            sort_words(run, spare, position_bits)
            shift += 64 - position_bits
        start, stop = _next_tie(words, stop, words.size, position_bits)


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
