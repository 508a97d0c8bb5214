"""Where rows lie in flat memory, what a sort writes, and copies between layouts."""

from typing import NamedTuple

import numpy as np

from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import transpose
from kvsort._jit.dialect.scalar import least, most, quotient, remainder
from kvsort._jit.dialect.simd import LANES
from kvsort._jit.dialect.span import Bytes, Span, Span64, clear, copy, prefetch, subspan
from kvsort._jit.parallel import parallel

NO_OFFSETS = np.empty(0, np.uint64)
NO_POSITIONS = np.empty(0, np.int64)
# Hardware does not foresee strides longer than a page.
_STEPS_AHEAD = 8
# Strided rows are copied to a contiguous *panel*, a few at a time. Memory is quick in stretches of
# a few cache lines, so a panel is that wide if it then still fits the second-level cache. It is
# also large enough to hide the cost of its calls.
MIN_PANEL_ROWS, WIDE_PANEL_ROWS = 16, 64
PANEL_KEYS = 1 << 16


class Rows(NamedTuple):
    """A block `[outer, length, stride]`, whose rows run along the middle axis.

    They are numbered across `outer` and `stride`. If `offsets` is present, the rows are its
    segments instead, `length` is that of the whole array, and `stride` is 1.
    """

    length: int
    stride: int
    offsets: Span64


class Outputs(NamedTuple):
    """What a sort writes, laid out as its keys are. One that is not wanted is absent."""

    positions: Span
    keys: Span
    origin: int  # The position of a row's first key.


@driver
def rows_of_length(length: int) -> Rows:
    """Contiguous rows, one after another."""
    return Rows(length, 1, absent(np.uint64))


@driver
def places_wanted(outputs: Outputs) -> int:
    return max(outputs.positions.size, outputs.keys.size)


@driver
def rows_in_panel(length: int) -> int:
    rows = max(PANEL_KEYS // length, min(2 * PANEL_KEYS // length, WIDE_PANEL_ROWS))
    return max(rows // MIN_PANEL_ROWS, 1) * MIN_PANEL_ROWS


@driver
def panels_in(key_count: int, length: int) -> int:
    return -(-key_count // (rows_in_panel(length) * length))


@driver
def slice_outputs(outputs: Outputs, start: int, stop: int, origin: int) -> Outputs:
    return Outputs(outputs.positions[start:stop], outputs.keys[start:stop], origin)


@inline
def outputs_at(outputs: Outputs, first: int, size: int, origin: int) -> Outputs:
    """As much as the outputs have of the `size` places from `first`."""
    positions, keys, _ = outputs
    at, other = least(first, positions.size), least(first, keys.size)
    return Outputs(
        subspan(positions, at, least(size, positions.size - at)),
        subspan(keys, other, least(size, keys.size - other)),
        origin,
    )


@inline
def rows_before(key_count: int, rows: Rows) -> int:
    """How many rows begin within the first `key_count` keys, so that threads can share by keys."""
    length, _, offsets = rows
    if not is_present(offsets):
        return quotient(key_count + length - 1, length)
    low, high = 0, offsets.size - 1
    while low < high:
        middle = (low + high) >> 1
        if offsets[middle] < key_count:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def contiguous_row(row: int, rows: Rows) -> tuple[int, int]:
    """The start and size of a row, where `stride` is 1."""
    length, _, offsets = rows
    if is_present(offsets):
        return offsets[row], offsets[row + 1] - offsets[row]
    return row * length, length


@inline
def row_start(row: int, rows: Rows) -> tuple[int, int]:
    """Where the row's outer block starts, and its place among the block's rows."""
    return quotient(row, rows.stride) * rows.length * rows.stride, remainder(row, rows.stride)


@inline
def next_row_start(block: int, place: int, rows: Rows) -> tuple[int, int]:
    return (block, place + 1) if place + 1 < rows.stride else (block + rows.length * rows.stride, 0)


@parallel
@kernel
def copy_panel(
    start: int, stop: int, array: Span, rows: Rows, first_row: int, panel: Span, to_panel: bool
) -> None:
    """Copy rows from `first_row` on into or out of `panel`, where each is contiguous.

    The range counts along the rows. All rows advance together, since they share cache lines.
    """
    length, stride, _ = rows
    count, (first_block, first_place) = quotient(panel.size, length), row_start(first_row, rows)
    for i in range(start, stop, LANES):
        block, place, row = first_block, first_place, 0
        while row < count:
            at, line, taken = block + place + i * stride, row * length + i, 1
            if i + LANES <= stop and row + LANES <= count and place + LANES <= stride:
                # By the square's last item, since an array seldom begins on a cache line.
                for step in range(_STEPS_AHEAD, _STEPS_AHEAD + LANES):
                    prefetch(array, at + step * stride + LANES - 1)
                if to_panel:
                    transpose(array, at, stride, panel, line, length)
                else:
                    transpose(panel, line, length, array, at, stride)
                taken = LANES
            else:
                for step in range(least(LANES, stop - i)):
                    if to_panel:
                        panel[line + step] = array[at + step * stride]
                    else:
                        array[at + step * stride] = panel[line + step]
            block, place = next_row_start(block, place + taken - 1, rows)
            row += taken


@parallel
@kernel
def write_single_keys(start: int, stop: int, keys: Span, outputs: Outputs) -> None:
    """The result for rows of one key."""
    positions, sorted_keys, _ = outputs_at(outputs, start, stop - start, 0)
    clear(positions)
    copy(subspan(keys, start, sorted_keys.size), sorted_keys)


@kernel
def copy_bytes(source: Bytes, target: Bytes) -> None:
    copy(source, target)


@kernel
def longest_segment(offsets: Span) -> int:
    longest = 0
    for i in range(offsets.size - 1):
        longest = most(longest, offsets[i + 1] - offsets[i])
    return longest


@kernel
def _list_rows(key_count: int, rows: Rows, over: int, listed: Span) -> int:
    """Note the number, start and end of each contiguous row longer than `over`, and count them."""
    at = 0
    for row in range(rows_before(key_count, rows)):
        first, size = contiguous_row(row, rows)
        if size > over:
            listed[at], listed[at + 1], listed[at + 2], at = row, first, first + size, at + 3
    return quotient(at, 3)


@driver
def long_rows(key_count: int, rows: Rows, over: int) -> np.ndarray:
    """A line for each contiguous row longer than `over`: its number, its start and its end."""
    listed = empty((key_count // over, 3), np.int64)
    return listed[: _list_rows(key_count, rows, over, listed)]
