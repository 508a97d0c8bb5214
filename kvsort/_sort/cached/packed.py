"""Finishing a part by packing each key into one word: its prefix's leading bits above an offset.

The offset says where the key lies in the part, counted so that it rises with the input order. So
the words are distinct, and sorting them is stable. A short part is one *group* of words. A long one
is first scattered by *digits*, the leading bits of `prefix - low`, and a few neighbouring digits
then make a group.
"""

from typing import NamedTuple

from kvsort._encoding.codes import has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.loads_and_stores import gather, load_whole_wide, store, store_whole
from kvsort._jit.dialect.scalar import bit_length, least, most
from kvsort._jit.dialect.simd import WIDE, Vector, minimum, wide_numbers
from kvsort._jit.dialect.span import Span, bits_of, on_stack, subspan
from kvsort._sort.cached.counting import scatter_by_digits
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.output_range import OutputRange, prefetch_outputs, write_part
from kvsort._sort.cached.parts import CUT, REVERSED, UNMOVED, Buffers, Part, halves_of
from kvsort._sort.cached.ties import TILE, TWO_TILES, settle_ties, ties_at
from kvsort._sort.cached.words import sort_all_words

# A digit has about 8 keys, and a group is as many digits as fill a network. A word keeps enough
# low bits of its digit to tell those apart.
_GROUP_BITS = (MAX_NETWORK_LENGTH // 8 - 1).bit_length()


class Digits(NamedTuple):
    """How a part divides by digit. Each key's digit is kept in the spare half of the indices."""

    places: Span  # Where each digit starts. Absent if the part is one group.
    shift: int  # The bits of a prefix below its digit.


class _Packing(NamedTuple):
    """A word is `((prefix - low) >> cut) << bits | offset ^ flip`, modulo 32 bits."""

    low: int  # The part's lower bound.
    cut: int  # The low bits of a prefix that have no room in a word.
    bits: int  # Of an offset.
    mask: int  # Of those bits.
    flip: int  # That mask, if the part is reversed.


@inline
def _packing_for(current: Part, digits: Digits) -> _Packing:
    _, size, low, high, state = current
    in_group = digits.shift + _GROUP_BITS if is_present(digits.places) else bit_length(high - low)
    bits = bit_length(size - 1)
    mask = (1 << bits) - 1
    return _Packing(low, most(in_group + bits - 32, 0), bits, mask, mask if state & REVERSED else 0)


@inline
def _words_at(prefixes: Span, offset: int, packing: _Packing) -> Vector:
    low, cut, bits, mask, flip = packing
    leading = (load_whole_wide(prefixes, offset) - low) >> cut
    return leading << bits | ((wide_numbers() + offset) ^ flip) & mask


@inline
def _end_of_group(ends: Span, digit: int, first: int) -> int:
    """One past the last digit of the group that begins with `digit`, at place `first`.

    A group has at least one digit, even if that is too many keys for one network.
    """
    limit, digit = least(digit + (1 << _GROUP_BITS), ends.size), digit + 1
    while digit < limit and ends[digit] - first <= MAX_NETWORK_LENGTH:
        digit += 1
    return digit


@routine
def sort_packed(
    keys: Span,
    order: KeyOrder,
    buffers: Buffers,
    current: Part,
    digits: Digits,
    wanted: OutputRange,
) -> None:
    """Sort a part and write its results. No group may have over `MAX_PACKED_LENGTH` keys.

    Loops take whole vectors, and so run up to `WIDE` items past a group. The buffers and the tiles
    on the stack have `SLACK` for that, and what those lanes hold is never used as an address.
    """
    (start, size, low, high, state), (ends, shift) = current, digits
    prefixes, scattered = halves_of(buffers.prefixes, current, WIDE)
    indices, digit_of_each = halves_of(buffers.indices, current, 0)
    tiles, words, found = on_stack(TWO_TILES, 32), on_stack(TILE, 32), on_stack(TILE, 32)
    packing = _packing_for(current, digits)
    _, cut, bits, mask, flip = packing
    # Where a word holds a whole code, decoding it is quicker than fetching the key by its index.
    decodes = bits_of(keys) <= 32 and is_present(wanted.keys) and not cut
    decodes = decodes and not has_tied_code(keys, order, low, high)
    if is_present(ends):
        in_place = subspan(prefixes, 0, size)  # The next part's prefixes follow, and must stay.
        for i in range(0, size, WIDE):
            store(in_place, i, _words_at(prefixes, i, packing))
        # This moves each digit's place from its start to its end.
        scatter_by_digits(in_place, digit_of_each, ends, scattered)

    first, digit = 0, 0
    while first < size:
        count, base = size, digit << shift
        if is_present(ends):
            digit = _end_of_group(ends, digit, first)
            count, origin = ends[digit - 1] - first, (base >> cut) << bits
            # Packing dropped the digit's high bits. Subtracting the group's origin restores order.
            for i in range(0, count, WIDE):
                store_whole(tiles, i, load_whole_wide(scattered, first + i) - origin)
        else:
            for i in range(0, size, WIDE):
                store_whole(tiles, i, _words_at(prefixes, i, packing))
        prefetch_outputs(wanted, start + first, count)
        sort_all_words(tiles, count, words)

        # Turn each word's offset into its key's index, and its leading bits into a code.
        tied = 0
        for i in range(0, count, WIDE):
            word = load_whole_wide(words, i)
            if cut | (state & CUT):  # Bits were lost, so words may tie where keys do not.
                tied |= ties_at(words, i, count, mask)
            offset = minimum((word & mask) ^ flip, size - 1)  # Lanes past the group hold anything.
            store_whole(found, i, offset if state & UNMOVED else gather(indices, offset))
            if decodes:
                store_whole(tiles, i, (word >> bits) + (low + base))
        if tied:
            settle_ties(keys, order, words, count, mask, found, tiles)
        codes = subspan(tiles, 0, count) if decodes else absent(tiles)
        write_part(keys, order, subspan(found, 0, count), codes, start + first, wanted)
        first += count
