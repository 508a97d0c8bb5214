"""Rows that are short enough to be words from the start, a *sheet* of neighbours at a time.

One range serves a whole sheet, and every loop runs over all of it. A word's top bits number its
row, so that several rows share a network, and words of two rows never tie.
"""

from typing import NamedTuple

from kvsort._encoding.codes import decodes_exactly, has_tied_code
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.loads_and_stores import load_whole_wide, store_whole
from kvsort._jit.dialect.scalar import bit_length, least, most, quotient, trailing_zeros
from kvsort._jit.dialect.simd import LANES, WIDE, as_lanes, lane_bits, lane_numbers, wide_numbers
from kvsort._jit.dialect.span import Bytes, Span, bits_of, on_stack, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort.cached.crowding import (
    BITS_BESIDE_DIGITS,
    Gaps,
    gaps_among,
    has_outliers,
    may_have_gaps,
    widen,
    without_gaps,
)
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.output_range import (
    OutputRange,
    output_range,
    prefetch_outputs,
    write_decoded,
    write_part,
)
from kvsort._sort.cached.prefixes import write_prefixes
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH, TILE, TWO_TILES, settle_ties, ties_at
from kvsort._sort.cached.words import sort_all_words
from kvsort._sort.layout import Outputs, outputs_at
from kvsort._sort.presorted import FALLING, UNORDERED, whole_trend, write_run
from kvsort._sort.take import fetch_items, prefetch_items

# Keys that carry nothing fill their words, which takes a network for each row. That of a shorter
# row would be mostly padding.
_MIN_LENGTH_OF_WORD_ROWS = 3 * REGISTER_LANES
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
    room: Span, step: int, keys: Span, wanted: OutputRange, items: _Items, words: Span
) -> None:
    """Sort the words in `room`, `step` at a time. Meanwhile memory fetches what is used next."""
    for first in range(0, keys.size, step):
        count = least(step, keys.size - first)
        prefetch_items(keys, keys.size + first, count, bits_of(keys) >> 3)
        prefetch_outputs(wanted, first, count)
        prefetch_items(items.source, first, count, items.size)
        prefetch_items(items.target, first, count, items.size)
        sort_all_words(subspan(room, first, TWO_TILES), count, subspan(words, first, TILE - first))


@inline
def _settle_stretches(
    keys: Span, order: KeyOrder, pattern: _Pattern, exact: int, words: Span, found: Span, room: Span
) -> None:
    """Settle each stretch of words that tie. The `exact` middle prefixes need no second look."""
    _, _, bits, prefix_bits, _ = pattern
    mask, first_exact, start, end = (1 << bits) - 1, ((1 << prefix_bits) - exact) >> 1, 0, 0
    for i in range(0, keys.size + WIDE, WIDE):
        tied = ties_at(words, i, keys.size, mask) if i < keys.size else 0
        if tied:
            prefix = (load_whole_wide(words, i) >> bits) & ((1 << prefix_bits) - 1)
            tied &= ~lane_bits(prefix - first_exact < exact)
        if tied:
            start, end = start if end else i + trailing_zeros(tied), i + bit_length(tied) + 1
        elif end and (exact or i >= keys.size):
            rest, indices = subspan(words, start, TILE - start), subspan(found, start, TILE - start)
            settle_ties(keys, order, rest, end - start, mask, indices, room)
            end = 0


@inline
def _write_sheet(
    keys: Span, order: KeyOrder, pattern: _Pattern, found: Span, wanted: OutputRange, items: _Items
) -> None:
    """`found` has, for each place, where in the sheet its key is. It is overwritten."""
    size, mask = keys.size, (1 << pattern.index_bits) - 1
    indices, no_words = subspan(found, 0, size), absent(found)
    if items.size:
        fetch_items(items.source, indices, items.size, items.target)
    if is_present(wanted.keys):
        write_part(
            keys, order, indices, no_words, 0, OutputRange(0, size, no_words, wanted.keys, 0)
        )
    if is_present(wanted.positions):
        numbers = wide_numbers()
        for i in range(0, size, WIDE):  # Positions count from the start of their own row.
            row_starts = numbers - (load_whole_wide(pattern.words, i) & mask)
            store_whole(found, i, load_whole_wide(found, i) - row_starts)
            numbers += WIDE
        alone = OutputRange(0, size, wanted.positions, absent(keys), 0)
        write_part(keys, order, indices, no_words, 0, alone)


@unrolled
@routine
def _sort_sheet(
    keys: Span, order: KeyOrder, pattern: _Pattern, wanted: OutputRange, items: _Items
) -> None:
    """Sort whole rows, of `MAX_PACKED_LENGTH` keys at most in all.

    So every span on the stack has `SLACK` to spare, which the loops over whole vectors run into.
    """
    room, words, found = on_stack(_ROOM, 32), on_stack(TILE, 32), on_stack(TILE, 32)
    size, prefixes = keys.size, subspan(room, 0, keys.size)
    templates, length, bits, prefix_bits, together = pattern
    low, high, base, lost = write_prefixes(keys, order, absent(room), 0, -1, prefixes)

    # If nothing goes with the keys and the prefixes decode to them exactly, those are the words.
    are_words = not (is_present(wanted.positions) or items.size or lost)
    are_words = are_words and (length >= _MIN_LENGTH_OF_WORD_ROWS or length == size)
    if are_words and has_tied_code(keys, order, base + low, base + high):
        are_words = decodes_exactly(keys, order)
    if are_words:
        _sort_groups(room, length, keys, wanted, items, words)
        write_decoded(words, base, order, wanted.keys)
        return

    # Otherwise a word has only `prefix_bits` for a prefix, which must go where the keys are.
    exact, gaps = 0, Gaps(0, 0, 0, 0)
    if bit_length(high - low) > prefix_bits and size >= 2 * LANES:
        if has_outliers(prefixes, low, high):
            widen(keys, order, prefix_bits, prefixes)
            low, high, exact = 0, (1 << prefix_bits) - 1, 2 << (prefix_bits - BITS_BESIDE_DIGITS)
        elif may_have_gaps(keys, order, length, high - low):
            gaps = gaps_among(prefixes, low, high)
            high -= gaps.lower_width + gaps.upper_width
    cut, mask = most(bit_length(high - low) - prefix_bits, 0), (1 << bits) - 1
    for i in range(0, size, WIDE):
        leading = (without_gaps(load_whole_wide(room, i), gaps) - low) >> cut
        store_whole(room, i, leading << bits | load_whole_wide(templates, i))
    _sort_groups(room, together, keys, wanted, items, words)

    # A word stays within its row, so its key is at the row's start plus the word's index.
    numbers = wide_numbers()
    for i in range(0, size, WIDE):
        row_starts = numbers - (load_whole_wide(templates, i) & mask)
        store_whole(found, i, row_starts + (load_whole_wide(words, i) & mask))
        numbers += WIDE
    if cut | lost | exact:
        _settle_stretches(keys, order, pattern, exact, words, found, room)
    _write_sheet(keys, order, pattern, found, wanted, items)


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
    """The range counts keys. `target`, if it is present, gets `source` in the keys' order."""
    first, item = quotient(start + length - 1, length) * length, quotient(target.size, keys.size)
    longest = least(quotient(MAX_PACKED_LENGTH, length) * length, keys.size)
    end = quotient(stop + length - 1, length) * length
    pattern = _pattern_for(length, longest, on_stack(TILE, 32))
    while first < end:
        shape = UNORDERED if item else whole_trend(subspan(keys, first, length), order)
        size = least(longest, end - first) if shape == UNORDERED else length
        given, results = subspan(keys, first, size), outputs_at(outputs, first, size, 0)
        if shape == UNORDERED:
            at, count = first * item, size * item
            items = _Items(subspan(source, at, count), item, subspan(target, at, count))
            _sort_sheet(given, order, pattern, output_range(results, 0), items)
        else:
            write_run(0, size, given, shape == FALLING, results)
        first += size
