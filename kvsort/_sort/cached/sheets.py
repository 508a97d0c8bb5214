"""Rows that are short enough to be words from the start, a *sheet* of neighbours at a time.

One range serves a whole sheet, so that each row costs little more than its network.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_of, decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel, routine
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
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH, TILE, TWO_TILES, settle_ties, ties_at
from kvsort._sort.cached.window import Window, window_of, write_decoded, write_part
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
_THREE_TILES = 3 * TILE


class _Items(NamedTuple):
    """A payload that moves with the keys, if `size` is not 0."""

    source: Bytes
    size: int
    target: Bytes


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


@inline
def _ask_ahead(keys: Span, window: Window, items: _Items, first: int, length: int) -> None:
    """While a row is in its network, memory fetches what is used next, and the next sheet."""
    key_bytes, words = bits_of(keys) >> 3, window.positions.size
    ask_for(keys, keys.size + first, length, key_bytes)
    ask_for(window.keys, first, length, key_bytes if window.keys.size else 0)
    ask_for(window.positions, first, length, 8 if words > keys.size else 4 if words else 0)
    ask_for(items.source, first, length, items.size)
    ask_for(items.target, first, length, items.size)


@routine
def _sort_sheet(keys: Span, order: KeyOrder, length: int, window: Window, items: _Items) -> None:
    """Sort rows of `length` keys, of which there are up to `MAX_PACKED_LENGTH` in all."""
    room, words, found = on_stack(_THREE_TILES, 32), on_stack(TILE, 32), on_stack(TILE, 32)
    size, nothing, prefixes = keys.size, part(room, 0, 0), part(room, 0, keys.size)
    low, high, base, lost = write_prefixes(keys, order, nothing, 0, -1, prefixes)
    bare = not window.positions.size | items.size | lost
    if bare and has_tied_code(keys, order, base + low, base + high):
        bare = decodes_exactly(keys, order)
    if bare:
        for first in range(0, size, length):
            _ask_ahead(keys, window, items, first, length)
            target = part(words, first, TILE - first)
            sort_words(part(room, first, TWO_TILES), length, 0, length, target)
        write_decoded(words, base, order, window.keys)
        return
    bits, lanes = bit_length(length - 1), as_lanes(lane_numbers(), 32)
    mask, is_clamped = (1 << bits) - 1, False
    if (lost or bit_length(high - low) + bits > 32) and size >= 2 * LANES:
        start, end = _usual_range(prefixes, low, high, 32 - bits - lost)
        if end - start < high - low:
            base += start << lost
            top = base + least_unsigned(((end - start + 1) << lost) - 1, ~base)
            lost = _clamp(keys, order, base, top, prefixes)
            low, high, is_clamped = 0, shift_right(top - base, lost), True
    cut, tiles = most(bit_length(high - low) + bits - 32, 0), part(room, TILE, TWO_TILES)
    for first in range(0, size, length):
        for i in range(0, length, LANES):
            store_whole(tiles, i, (load_whole(room, first + i) - low) >> cut << bits | lanes + i)
        _ask_ahead(keys, window, items, first, length)
        sort_words(tiles, length, 0, length, part(words, first, TILE - first))
    # Words between the two ends of a clamped range tie only if their keys do, unless they are cut.
    exact = 0 if cut | lost else (high << bits) - mask - 1
    for first in range(0, size, length):
        closest, start, end = as_lanes(-1, 32), size, 0
        for i in range(first, first + length, LANES):
            word = load_whole(words, i)
            store_whole(found, i, (word & mask) + first)
            closest = minimum(closest, word ^ load_whole(words, i + 1))
        is_doubtful = (cut | lost | is_clamped) and lane_bits(closest <= mask)
        for i in range(first, first + length if is_doubtful else first, LANES):
            tied = ties_at(words, i, mask) & ~lane_bits(load_whole(words, i) - (mask + 1) < exact)
            tied &= (1 << least(first + length - 1 - i, LANES)) - 1
            start = least(start, i + trailing_zeros(tied) if tied else size)
            end = i + bit_length(tied) + 1 if tied else end
        if end:
            rest, indices = part(words, start, TILE - start), part(found, start, TILE - start)
            settle_ties(keys, order, rest, end - start, mask, indices, tiles)
    indices = part(found, 0, size)
    if items.size:
        fetch_items(items.source, indices, items.size, items.target)
    if window.keys.size:
        write_part(keys, order, indices, nothing, 0, Window(0, size, nothing, window.keys, 0))
    if window.positions.size:
        for first in range(0, size, length):
            for i in range(first, first + length, LANES):
                store_whole(words, i, load_whole(found, i) - first)
        alone = Window(0, size, window.positions, part(keys, 0, 0), 0)
        write_part(keys, order, part(words, 0, size), nothing, 0, alone)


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
    while first < stop:
        shape, size = UNORDERED if item else whole_trend(part(keys, first, length), order), length
        while shape == UNORDERED and size + length <= MAX_PACKED_LENGTH and first + size < stop:
            size += length
        given, results = part(keys, first, size), part_of_outputs(outputs, first, size, 0)
        if shape == UNORDERED:
            at, count = first * item, size * item
            items = _Items(part(source, at, count), item, part(target, at, count))
            _sort_sheet(given, order, length, window_of(results, 0), items)
        else:
            write_run(1, size, given, shape == FALLING, results)
        first += size
