"""Where each string is. An *extent* is two words: the string's address, and its length in bytes.

Kernels work extents out a block at a time, from whatever layout the strings have. That is also
where another library's offsets are checked, so no string is read before its extent has been.
An array of pieces or of extents holds the memory that it points into.
"""

from typing import NamedTuple

import numpy as np

from kvsort._host.borrowing import with_addresses
from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.foreign import address_of, bytes_at
from kvsort._jit.dialect.loads_and_stores import load
from kvsort._jit.dialect.scalar import below, bit_length, least, most, quotient
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_bits, union_of_lanes
from kvsort._jit.dialect.span import (
    Bytes,
    Span,
    Span64,
    as_items,
    bits_of,
    copy,
    on_stack,
    prefetch,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._sort.take import PREFETCH_DISTANCE

# Arrow's offsets of 32 and of 64 bits and its views; strings of one width, as they are or padded
# with NULs of one byte or of four; and extents themselves.
OFFSETS_32, OFFSETS_64, VIEWS, FIXED, PADDED_8, PADDED_32, EXTENTS = range(7)
# Arrow's views hold strings up to this long themselves.
_INLINE_BYTES = 12


class Piece(NamedTuple):
    """Consecutive strings in one layout."""

    size: int
    layout: int
    items: int  # The address of the first offset, view, string or extent.
    data: int  # What offsets count from; a table of each buffer's address and size; or a stride.
    limit: int  # The bytes of that data; the count of those buffers; or a string's width.


class Strings(NamedTuple):
    """`pieces` has a `Piece` for each, with its end for its size, and then a flag for damage."""

    pieces: Span64
    nulls: Bytes  # A null reads as an empty string.


# A `Piece` as Python makes it, with an array in the place of each address.
Stored = tuple[int, int, np.ndarray, np.ndarray | int, int]

_PIECE_WORDS = len(Piece._fields)
_DAMAGED = -1


def piece_table(pieces: list[Stored]) -> np.ndarray:
    fields: list[np.ndarray | int] = []
    end = 0
    for piece in pieces:
        end += piece[0]
        fields += end, *piece[1:]
    return with_addresses([*fields, 0])


def is_damaged(strings: Strings) -> bool:
    """Whether a kernel has met offsets or views that point outside their data."""
    return bool(strings.pieces[_DAMAGED])


@inline
def _by_offsets(offsets: Span, piece: Piece, extents: Span) -> bool:
    start = offsets[0]
    wrong = below(piece.limit, start)
    for i in range(offsets.size - 1):
        end = offsets[i + 1]
        wrong |= below(end, start) | below(piece.limit, end)
        extents[2 * i], extents[2 * i + 1] = piece.data + start, end - start
        start = end
    return wrong


@inline
def _by_views(views: Span, piece: Piece, nulls: Bytes, extents: Span) -> bool:
    """A view is four 32-bit words: a length, and then the string, or else its buffer and offset."""
    buffers = as_items(bytes_at(piece.data, 16 * piece.limit), 64)
    for i in range(extents.size >> 1):
        length = 0 if is_present(nulls) and nulls[i] else views[4 * i]
        address, buffer, offset = address_of(views) + 16 * i + 4, views[4 * i + 2], views[4 * i + 3]
        if length > _INLINE_BYTES:
            if buffer >= piece.limit or offset + length > buffers[2 * buffer + 1]:
                return True
            address = buffers[2 * buffer] + offset
        extents[2 * i], extents[2 * i + 1] = address, length
    return False


@inline
def _trim_padding(character: Span, extents: Span) -> None:
    """Shorten the extents by their final NULs. `character` is room for one, to give its width."""
    for i in range(0, extents.size, 2):
        characters, length = as_items(bytes_at(extents[i], extents[i + 1]), character), 0
        for at in range(0, characters.size, LANES):
            filled = lane_bits(load(characters, at) != 0)
            filled &= (1 << least(characters.size - at, LANES)) - 1
            length = most(length, (at + bit_length(filled)) * (filled != 0))
        extents[i + 1] = length * (bits_of(character) >> 3)


@inline
def _locate_in_piece(piece: Piece, first: int, nulls: Bytes, extents: Span) -> bool:
    """From the piece's string `first`. Returns whether the piece is damaged."""
    count, (_, layout, items, stride, width) = extents.size >> 1, piece
    if layout == OFFSETS_32:
        return _by_offsets(as_items(bytes_at(items + 4 * first, 4 * count + 4), 32), piece, extents)
    if layout == OFFSETS_64:
        return _by_offsets(as_items(bytes_at(items + 8 * first, 8 * count + 8), 64), piece, extents)
    if layout == VIEWS:
        return _by_views(
            as_items(bytes_at(items + 16 * first, 16 * count), 32), piece, nulls, extents
        )
    if layout == EXTENTS:
        copy(as_items(bytes_at(items + 16 * first, 16 * count), 64), extents)
        return False
    for i in range(count):
        extents[2 * i], extents[2 * i + 1] = items + (first + i) * stride, width
    if layout == PADDED_8:
        _trim_padding(on_stack(1, 8), extents)
    elif layout == PADDED_32:
        _trim_padding(on_stack(1, 32), extents)
    return False


@unrolled
@routine
def locate(strings: Strings, first: int, extents: Span) -> None:
    """Fill `extents` for the strings from `first`, which all exist. Damaged ones read as empty."""
    pieces, end = strings.pieces, first + (extents.size >> 1)
    low, high = 0, quotient(pieces.size, _PIECE_WORDS) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if pieces[middle * _PIECE_WORDS] <= first else (low, middle)
    at, row = low * _PIECE_WORDS, first
    while row < end:
        piece = Piece(pieces[at], pieces[at + 1], pieces[at + 2], pieces[at + 3], pieces[at + 4])
        count, before = least(piece.size, end) - row, pieces[at - _PIECE_WORDS] if at else 0
        own = subspan(extents, 2 * (row - first), 2 * count)
        nulls = subspan(strings.nulls, row, count) if is_present(strings.nulls) else strings.nulls
        is_wrong = _locate_in_piece(piece, row - before, nulls, own)
        if is_wrong:
            pieces[pieces.size + _DAMAGED] = 1
        for i in range(count if is_wrong else nulls.size):
            own[2 * i + 1] = 0 if is_wrong or nulls[i] else own[2 * i + 1]
        at, row = at + _PIECE_WORDS, row + count


@kernel
def locate_all(strings: Strings, extents: Span64) -> None:
    locate(strings, 0, extents)


@parallel
@kernel
def locate_at(start: int, stop: int, strings: Strings, positions: Span64, extents: Span64) -> None:
    for i in range(start, stop):
        locate(strings, positions[i], subspan(extents, 2 * i, 2))


@kernel
def character_bits(extents: Span64) -> int:
    """The bits of the widest character in strings of UTF-32."""
    seen = as_lanes(0, 32)
    for i in range(0, extents.size, 2):
        prefetch(bytes_at(extents[least(i + 2 * PREFETCH_DISTANCE, extents.size - 2)], 0), 0)
        characters = as_items(bytes_at(extents[i], extents[i + 1]), 32)
        for at in range(0, characters.size, LANES):
            seen |= load(characters, at)
    return bit_length(union_of_lanes(seen))


@kernel
def copy_strings(extents: Span64, gap: int, offsets: Span64, data: Bytes) -> None:
    """Copy the strings to `data`, `gap` bytes apart. Write where each starts, and the end."""
    last, used = extents.size - 2, 0
    for i in range(offsets.size - 1):
        prefetch(bytes_at(extents[least(2 * (i + PREFETCH_DISTANCE), last)], 0), 0)
        length, offsets[i] = extents[2 * i + 1], used
        copy(bytes_at(extents[2 * i], length), subspan(data, used, length))
        used += length + gap
    offsets[offsets.size - 1] = used
