"""Rows that are short enough to be words from the start, a *sheet* of neighbours at a time.

One range serves a whole sheet, and every loop runs over all of it. A word's top bits number its
row, so that several rows share a network, and words of two rows never tie.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_of, decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel, routine, unrolled
from kvsort._jit.scalar import (
    bit_count,
    bit_length,
    least,
    least_unsigned,
    most,
    quotient,
    shift_right,
    trailing_zeros,
)
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    highest_lane,
    lane_bits,
    lane_numbers,
    load_whole,
    lowest_lane,
    maximum,
    minimum,
    store_whole,
)
from kvsort._jit.span import Bytes, Span, bits_of, on_stack, part
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH, TILE, TWO_TILES, settle_ties, ties_at
from kvsort._sort.cached.window import Window, ask_for_places, window_of, write_decoded, write_part
from kvsort._sort.cached.words import sort_words
from kvsort._sort.layout import Outputs, part_of_outputs
from kvsort._sort.presorted import FALLING, UNORDERED, whole_trend, write_run
from kvsort._sort.take import ask_for, fetch_items

# Outliers are looked for if a sample's middle half spans this many fewer bits than the sheet.
_BITS_LOST_TO_OUTLIERS = 10
# They are the keys beyond a range that has this many more bits than that half.
_MARGIN_BITS = 8
# They tie, and are sorted again, which pays only if they are few.
_KEYS_PER_OUTLIER = 4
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


@inline
def _usual_range(prefixes: Span, low: int, high: int, least_bits: int) -> tuple[int, int]:
    """Where all the prefixes but a few outliers are."""
    last = prefixes.size - LANES
    first, second = load_whole(prefixes, 0), load_whole(prefixes, last)
    one, other = lowest_lane(maximum(first, second)), highest_lane(minimum(first, second))
    spread = bit_length(most(one - other, other - one))
    if spread + _BITS_LOST_TO_OUTLIERS > bit_length(high - low):
        return low, high
    width = 1 << most(spread + _MARGIN_BITS, least_bits)
    start = most(least(one - (width >> 1), high + 1 - width), low)
    outliers = 0
    for i in range(0, last, LANES):
        outliers += bit_count(lane_bits(load_whole(prefixes, i) - start > width - 1))
    if outliers * _KEYS_PER_OUTLIER > last:
        return low, high
    return start, least(start + width - 1, high)


@inline
def _clamp(keys: Span, order: KeyOrder, base: int, top: int, prefixes: Span) -> int:
    """As `write_prefixes`, with other codes taken as `base` or `top`. Returns the cut."""
    cut = most(bit_length(top - base) - 32, 0)
    for i in range(0, keys.size, LANES):
        at = least(i, keys.size - LANES)
        codes = minimum(maximum(code_of(load_whole(keys, at), order), base), top)
        store_whole(prefixes, at, (codes - base) >> cut)
    return cut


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


@unrolled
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
        start, end = _usual_range(prefixes, low, high, prefix_bits - lost)
        if end - start < high - low:
            base += start << lost
            top = base + least_unsigned(((end - start + 1) << lost) - 1, ~base)
            lost = _clamp(keys, order, base, top, prefixes)
            low, high, is_clamped = 0, shift_right(top - base, lost), True
    cut, mask = most(bit_length(high - low) - prefix_bits, 0), (1 << bits) - 1
    for i in range(0, size, LANES):
        store_whole(room, i, (load_whole(room, i) - low) >> cut << bits | load_whole(usual, i))
    _sort_groups(room, together, keys, window, items, words)
    numbers = as_lanes(lane_numbers(), 32)
    for i in range(0, size, LANES):
        store_whole(
            found, i, numbers + (load_whole(words, i) & mask) - (load_whole(usual, i) & mask)
        )
        numbers += LANES
    # Between the two ends of a clamped range, words that are not cut tie only if their keys do.
    exact, start, end = 0 if cut | lost else high - 1, 0, 0
    for i in range(0, size + LANES if cut | lost | is_clamped else 0, LANES):
        tied = ties_at(words, i, mask)
        if tied and exact:
            prefix = (load_whole(words, i) >> bits) & ((1 << prefix_bits) - 1)
            tied &= ~lane_bits(prefix - 1 < exact)
        if tied:
            tied &= (1 << most(least(size - 1 - i, LANES), 0)) - 1
        if tied:
            start, end = start if end else i + trailing_zeros(tied), i + bit_length(tied) + 1
        elif end and (exact or i >= size):
            rest, indices = part(words, start, TILE - start), part(found, start, TILE - start)
            settle_ties(keys, order, rest, end - start, mask, indices, room)
            end = 0
    indices = part(found, 0, size)
    if items.size:
        fetch_items(items.source, indices, items.size, items.target)
    if window.keys.size:
        write_part(keys, order, indices, nothing, 0, Window(0, size, nothing, window.keys, 0))
    if window.positions.size:
        numbers = as_lanes(lane_numbers(), 32)
        for i in range(0, size, LANES):
            store_whole(found, i, load_whole(found, i) - numbers + (load_whole(usual, i) & mask))
            numbers += LANES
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
