"""Rows that are short enough to be words from the start, a *sheet* of neighbours at a time.

One range serves a whole sheet, and every loop runs over all of it. A word's top bits number its
row, so that several rows share a network, and words of two rows never tie.
"""

from typing import NamedTuple

from kvsort._encoding.codes import decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.scalar import (
    bit_length,
    least,
    least_unsigned,
    most,
    quotient,
    shift_right,
    trailing_zeros,
)
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    as_lanes,
    lane_bits,
    lane_numbers,
    load_whole_wide,
    store_whole,
    wide_numbers,
)
from kvsort._jit.dialect.span import Bytes, Span, bits_of, on_stack, part
from kvsort._jit.parallel import parallel
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.outliers import clamp, usual_range
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH, TILE, TWO_TILES, settle_ties, ties_at
from kvsort._sort.cached.window import Window, ask_for_places, window_of, write_decoded, write_part
from kvsort._sort.cached.words import sort_words
from kvsort._sort.layout import Outputs, part_of_outputs
from kvsort._sort.presorted import FALLING, UNORDERED, whole_trend, write_run
from kvsort._sort.take import ask_for, fetch_items

# Keys that carry nothing fill their words, which takes a network for each row. That of a shorter
# row would be mostly padding.
_MIN_LENGTH_OF_BARE_ROWS = 3 * REGISTER_LANES
_ROOM = MAX_PACKED_LENGTH + TWO_TILES


class _Items(NamedTuple):
    """A payload that moves with the keys, if `size` is not 0."""

    source: Bytes
    size: int
    target: Bytes


class _Pattern(NamedTuple):
    """What the words of every sheet have in common."""

    words: Span  # Each key's row number and index, with no prefix between them.
    length: int
    index_bits: int
    prefix_bits: int
    together: int  # The keys of the rows that share a network.


@inline
def _pattern_for(length: int, size: int, words: Span) -> _Pattern:
    """For sheets of up to `size` keys."""
    rows, index_bits = most(quotient(MAX_NETWORK_LENGTH, length), 1), bit_length(length - 1)
    numbers, number = least(most(rows, 2), quotient(size, length)), 0
    prefix_bits = 32 - index_bits - bit_length(numbers - 1)
    for first in range(0, size, length):
        row = as_lanes(lane_numbers(), 32) + (number << (prefix_bits + index_bits))
        for i in range(0, length, LANES):
            store_whole(words, first + i, row + i)
        number = number + 1 if number + 1 < numbers else 0
    return _Pattern(words, length, index_bits, prefix_bits, rows * length)


@routine
def _sort_groups(
    room: Span, step: int, keys: Span, window: Window, items: _Items, words: Span
) -> None:
    """Sort the words in `room`, `step` at a time. Meanwhile memory fetches what is used next."""
    for first in range(0, keys.size, step):
        count = least(step, keys.size - first)
        ask_for(keys, keys.size + first, count, bits_of(keys) >> 3)
        ask_for_places(window, first, count)
        ask_for(items.source, first, count, items.size)
        ask_for(items.target, first, count, items.size)
        sort_words(part(room, first, TWO_TILES), count, 0, count, part(words, first, TILE - first))


@inline
def _settle_stretches(
    keys: Span, order: KeyOrder, pattern: _Pattern, exact: int, words: Span, found: Span, room: Span
) -> None:
    """Find the words that tie. Prefixes from 1 to `exact` do so only if their keys do."""
    _, _, bits, prefix_bits, _ = pattern
    mask, start, end = (1 << bits) - 1, 0, 0
    for i in range(0, keys.size + WIDE, WIDE):
        tied = ties_at(words, i, keys.size, mask) if i < keys.size else 0
        if tied:
            prefix = (load_whole_wide(words, i) >> bits) & ((1 << prefix_bits) - 1)
            tied &= ~lane_bits(prefix - 1 < exact)
        if tied:
            start, end = start if end else i + trailing_zeros(tied), i + bit_length(tied) + 1
        elif end and (exact or i >= keys.size):
            rest, indices = part(words, start, TILE - start), part(found, start, TILE - start)
            settle_ties(keys, order, rest, end - start, mask, indices, room)
            end = 0


@unrolled
@routine
def _sort_sheet(
    keys: Span, order: KeyOrder, pattern: _Pattern, window: Window, items: _Items
) -> None:
    """Sort whole rows, of `MAX_PACKED_LENGTH` keys at most in all."""
    room, words, found = on_stack(_ROOM, 32), on_stack(TILE, 32), on_stack(TILE, 32)
    size, nothing, prefixes = keys.size, part(room, 0, 0), part(room, 0, keys.size)
    usual, length, bits, prefix_bits, together = pattern
    low, high, base, lost = write_prefixes(keys, order, nothing, 0, -1, prefixes)
    bare = not window.positions.size | items.size | lost
    bare = bare and (length >= _MIN_LENGTH_OF_BARE_ROWS or length == size)
    if bare and has_tied_code(keys, order, base + low, base + high):
        bare = decodes_exactly(keys, order)
    if bare:
        _sort_groups(room, length, keys, window, items, words)
        write_decoded(words, base, order, window.keys)
        return
    is_clamped = False
    if (lost or bit_length(high - low) > prefix_bits) and size >= 2 * LANES:
        start, end = usual_range(prefixes, low, high, prefix_bits - lost)
        if end - start < high - low:
            base += start << lost
            top = base + least_unsigned(((end - start + 1) << lost) - 1, ~base)
            lost = clamp(keys, order, base, top, prefixes)
            low, high, is_clamped = 0, shift_right(top - base, lost), True
    cut, mask = most(bit_length(high - low) - prefix_bits, 0), (1 << bits) - 1
    for i in range(0, size, WIDE):
        store_whole(
            room, i, (load_whole_wide(room, i) - low) >> cut << bits | load_whole_wide(usual, i)
        )
    _sort_groups(room, together, keys, window, items, words)
    numbers = wide_numbers()
    for i in range(0, size, WIDE):
        store_whole(
            found,
            i,
            numbers + (load_whole_wide(words, i) & mask) - (load_whole_wide(usual, i) & mask),
        )
        numbers += WIDE
    if cut | lost | is_clamped:
        exact = 0 if cut | lost else high - 1
        _settle_stretches(keys, order, pattern, exact, words, found, room)
    indices = part(found, 0, size)
    if items.size:
        fetch_items(items.source, indices, items.size, items.target)
    if window.keys.size:
        write_part(keys, order, indices, nothing, 0, Window(0, size, nothing, window.keys, 0))
    if window.positions.size:
        numbers = wide_numbers()
        for i in range(0, size, WIDE):
            store_whole(
                found, i, load_whole_wide(found, i) - numbers + (load_whole_wide(usual, i) & mask)
            )
            numbers += WIDE
        alone = Window(0, size, window.positions, part(keys, 0, 0), 0)
        write_part(keys, order, indices, nothing, 0, alone)


@parallel
@kernel
def sort_sheets(
    start: int,
    stop: int,
    keys: Span,
    order: KeyOrder,
    length: int,
    outputs: Outputs,
    source: Bytes,
    target: Bytes,
) -> None:
    """The range counts keys. `target`, unless it is empty, gets `source` in the keys' order."""
    first, item = quotient(start + length - 1, length) * length, quotient(target.size, keys.size)
    longest = least(quotient(MAX_PACKED_LENGTH, length) * length, keys.size)
    end = quotient(stop + length - 1, length) * length
    pattern = _pattern_for(length, longest, on_stack(TILE, 32))
    while first < end:
        shape = UNORDERED if item else whole_trend(part(keys, first, length), order)
        size = least(longest, end - first) if shape == UNORDERED else length
        given, results = part(keys, first, size), part_of_outputs(outputs, first, size, 0)
        if shape == UNORDERED:
            at, count = first * item, size * item
            items = _Items(part(source, at, count), item, part(target, at, count))
            _sort_sheet(given, order, pattern, window_of(results, 0), items)
        else:
            write_run(1, size, given, shape == FALLING, results)
        first += size
