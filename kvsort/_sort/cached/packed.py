"""Finishing a part as words: a short one at once, and an evenly spread one in groups of digits."""

from typing import NamedTuple

from kvsort._encoding.codes import has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import routine
from kvsort._jit.dialect.scalar import bit_length, least, most
from kvsort._jit.dialect.simd import (
    WIDE,
    gather,
    load_whole_wide,
    minimum,
    store,
    store_whole,
    wide_numbers,
)
from kvsort._jit.dialect.span import Span, bits_of, on_stack, part
from kvsort._sort.cached.counting import scatter_by_digits
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.parts import CUT, REVERSED, SIDE, UNMOVED, Part, Room
from kvsort._sort.cached.ties import TILE, TWO_TILES, settle_ties, ties_at
from kvsort._sort.cached.window import Window, ask_for_places, write_part
from kvsort._sort.cached.words import sort_words

# A group spans as many digits of 8 keys as fill a network. Its words keep that much of a digit.
_GROUP_BITS = (MAX_NETWORK_LENGTH // 8 - 1).bit_length()


class Digits(NamedTuple):
    """Each key's digit is in the part's spare indices. With no places, the part is one group."""

    places: Span  # Where each digit starts.
    shift: int  # The bits of a prefix below its digit.


@routine
def sort_packed(
    keys: Span, order: KeyOrder, room: Room, current: Part, digits: Digits, window: Window
) -> None:
    """No group may have over `MAX_PACKED_LENGTH` keys."""
    start, size, low, high, state = current
    half, (places, shift) = room.prefixes.size >> 1, digits
    here, there = start + (state & SIDE) * half, start + (~state & SIDE) * half
    prefixes, indices = part(room.prefixes, here, size + WIDE), part(room.indices, here, size)
    scattered, tiles = part(room.prefixes, there, size + WIDE), on_stack(TWO_TILES, 32)
    words, found = on_stack(TILE, 32), on_stack(TILE, 32)
    lanes, bits = wide_numbers(), bit_length(size - 1)
    cut = most((shift + _GROUP_BITS if places.size else bit_length(high - low)) + bits - 32, 0)
    mask, is_cut = (1 << bits) - 1, cut | state & CUT
    flip = mask if state & REVERSED else 0
    decodes = bits_of(keys) <= 32 and window.keys.size > 0 and not cut
    decodes = decodes and not has_tied_code(keys, order, low, high)
    if places.size:
        # The words replace the prefixes, but not those of the next part.
        for i in range(0, size, WIDE):
            prefix = (load_whole_wide(prefixes, i) - low) >> cut
            store(part(prefixes, 0, size), i, prefix << bits | (lanes + i) ^ flip)
        scatter_by_digits(
            part(prefixes, 0, size), part(room.indices, there, size), places, scattered
        )
    first, digit = 0, 0
    while first < size:
        count, base = size, digit << shift
        if places.size:
            limit, digit = least(digit + (1 << _GROUP_BITS), places.size), digit + 1
            while digit < limit and places[digit] - first <= MAX_NETWORK_LENGTH:
                digit += 1
            count = places[digit - 1] - first
            for i in range(0, count, WIDE):
                store_whole(
                    tiles, i, load_whole_wide(scattered, first + i) - ((base >> cut) << bits)
                )
        else:
            for i in range(0, size, WIDE):
                prefix = (load_whole_wide(prefixes, i) - low) >> cut
                store_whole(tiles, i, prefix << bits | ((lanes + i) ^ flip) & mask)
        ask_for_places(window, start + first, count)
        sort_words(tiles, count, 0, count, words)
        tied = 0
        for i in range(0, count, WIDE):
            word = load_whole_wide(words, i)
            if is_cut:
                tied |= ties_at(words, i, count, mask)
            index = minimum((word & mask) ^ flip, size - 1)
            store_whole(found, i, index if state & UNMOVED else gather(indices, index))
            if decodes:
                store_whole(tiles, i, (word >> bits) + (low + base))
        if tied:
            settle_ties(keys, order, words, count, mask, found, tiles)
        codes = part(tiles, 0, count if decodes else 0)
        write_part(keys, order, part(found, 0, count), codes, start + first, window)
        first += count
