"""Where rows lie in flat memory, and copies between layouts.

An array is a block `[outer, length, stride]`, sorted along its middle axis. Its rows are numbered
across `outer` and `stride`. If `offsets` is not empty, the rows are its segments instead, `length`
is that of the whole array, and `stride` is 1.
"""

from kvsort._jit.declare import inline, kernel, parallel
from kvsort._jit.scalar import least, most, quotient, remainder
from kvsort._jit.simd import LANES, gather, lane_numbers, load, scatter, select, store
from kvsort._jit.span import Span, copy, part, prefetch

# Far enough ahead to cover a trip to memory, near enough that the line is still there when needed.
TAKE_PREFETCH_DISTANCE = 32
# From this many units an item, a call of memmove beats a loop.
MIN_UNITS_FOR_MEMMOVE = 8


@inline
def rows_before(key_count: int, length: int, offsets: Span) -> int:
    """How many rows begin within the first `key_count` keys, so that threads can share by keys."""
    if not offsets.size:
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
def contiguous_row(row: int, length: int, offsets: Span) -> tuple[int, int]:
    """The start and size of a row, where `stride` is 1."""
    if offsets.size:
        return offsets[row], offsets[row + 1] - offsets[row]
    return row * length, length


@inline
def row_start(row: int, length: int, stride: int) -> tuple[int, int]:
    """Where the row's outer block starts, and its place among the block's rows."""
    return quotient(row, stride) * length * stride, remainder(row, stride)


@inline
def next_row_start(block: int, column: int, length: int, stride: int) -> tuple[int, int]:
    return (block, column + 1) if column + 1 < stride else (block + length * stride, 0)


@parallel
@kernel
def copy_panel(
    start: int,
    stop: int,
    array: Span,
    length: int,
    stride: int,
    first_row: int,
    panel: Span,
    to_panel: bool,
) -> None:
    """Copy rows from `first_row` on into or out of `panel`, where each is contiguous.

    The range counts along the rows. All rows advance together, since they share cache lines.
    """
    rows = quotient(panel.size, length)
    first_block, first_column = row_start(first_row, length, stride)
    for i in range(start, stop, LANES):
        steps = select(lane_numbers() + i < stop, lane_numbers() + i, i) * stride
        block, column = first_block, first_column
        for row in range(rows):
            line = part(panel, row * length, stop)
            if to_panel:
                store(line, i, gather(array, steps + (block + column)))
            else:
                scatter(array, steps + (block + column), load(line, i))
            block, column = next_row_start(block, column, length, stride)


@parallel
@kernel
def take(
    start: int,
    stop: int,
    source: Span,
    positions: Span,
    length: int,
    stride: int,
    units: int,
    target: Span,
) -> None:
    """As `np.take_along_axis`, for items that are `units` elements of `source` each."""
    block_size = length * stride
    block, column = start - remainder(start, block_size), remainder(start, stride)
    for i in range(start, stop):
        if i == block + block_size:
            block = i
        ahead = positions[least(i + TAKE_PREFETCH_DISTANCE, stop - 1)]
        prefetch(source, (block + column + ahead * stride) * units)
        item = block + column + positions[i] * stride
        if units == 1:
            target[i] = source[item]
        elif units < MIN_UNITS_FOR_MEMMOVE:
            for unit in range(units):
                target[i * units + unit] = source[item * units + unit]
        else:
            copy(part(source, item * units, units), part(target, i * units, units))
        column = column + 1 if column + 1 < stride else 0


@kernel
def longest_segment(offsets: Span) -> int:
    longest = 0
    for i in range(offsets.size - 1):
        longest = most(longest, offsets[i + 1] - offsets[i])
    return longest


@kernel
def list_rows(
    key_count: int, length: int, offsets: Span, over: int, firsts: Span, sizes: Span
) -> int:
    """Note the start and size of each contiguous row longer than `over`, and count them."""
    count = 0
    for row in range(rows_before(key_count, length, offsets)):
        first, size = contiguous_row(row, length, offsets)
        if size > over:
            firsts[count], sizes[count] = first, size
            count += 1
    return count
