"""Finding a code's bucket: a table indexed by its *cell*, and `depth` steps of binary search.

Cells are of even width where that keeps the buckets apart. Bounds are on round numbers, so for
well-spread keys they all fall between cells and the depth is 0. Heavy-tailed integers would crowd
one such cell, and get cells that widen with their distance from a centre, as floats do from zero.
"""

from typing import NamedTuple

from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.scalar import below, bit_length, most, most_unsigned, trailing_zeros
from kvsort._jit.dialect.simd import Vector, as_lanes, lane, maximum, minimum
from kvsort._jit.dialect.span import Span
from kvsort._sort.cached.crowding import BITS_BESIDE_DIGITS, widened

# Widening cells tell distances apart by this many leading bits. Those of 64-bit codes then just fit
# the smallest table.
_DIGITS = 10
MIN_CELLS = 1 << 16
assert 1 << (_DIGITS + BITS_BESIDE_DIGITS) <= MIN_CELLS
# They cost about one step of search more than even cells.
MAX_DEPTH_OF_EVEN_CELLS = 2
# The centre is where this many buckets together are narrowest: one alone may be a common value.
_CENTRAL_BUCKETS = 4


class Cells(NamedTuple):
    low: int  # Codes are clamped to this range, so that outliers do not stretch the cells.
    high: int
    shift: int  # Of even cells, or -1.
    centre: int  # Of widening cells.
    first: int  # The cell of `low`, which is the table's first.
    depth: int


@inline
def cell_of(codes: Vector, cells: Cells) -> Vector:
    clamped = minimum(maximum(codes, cells.low), cells.high)
    if cells.shift >= 0:
        return as_lanes(clamped >> cells.shift, 32) - cells.first
    return widened(clamped, cells.centre, _DIGITS) - cells.first


@inline
def _cell_at(code: int, cells: Cells) -> int:
    return lane(cell_of(as_lanes(code, 64), cells), 0)


@kernel
def even_shift(bounds: Span, buckets: int, table_size: int) -> int:
    """The widest cells that no bound cuts, or else the narrowest that fit the table."""
    starts = -1 << 63
    for bucket in range(1, buckets):
        starts |= bounds[bucket] + 1
    extent = bounds[buckets - 1] + 1 - bounds[1]
    return most(trailing_zeros(starts), bit_length(extent) - bit_length(table_size) + 2)


@kernel
def find_centre(bounds: Span, buckets: int) -> int:
    """A round number near the narrowest buckets, so that round bounds fall between cells."""
    best, narrowest = 1, -1
    for bucket in range(1, buckets - _CENTRAL_BUCKETS):
        width = bounds[bucket + _CENTRAL_BUCKETS] - bounds[bucket]
        if below(width, narrowest):
            best, narrowest = bucket, width
    after = bounds[best + _CENTRAL_BUCKETS]
    before = most_unsigned(bounds[best], 1 << (_DIGITS - 1)) - (1 << (_DIGITS - 1))
    return after & (-1 << most(bit_length(before ^ after) - 1, 0)) if before else 0


@kernel
def fill_cells(bounds: Span, buckets: int, shift: int, centre: int, table: Span) -> tuple[int, ...]:
    """Returns the fields of `Cells`."""
    low, high = bounds[1], bounds[buckets - 1] + 1
    first = _cell_at(low, Cells(low, high, shift, centre, 0, 0))
    cells = Cells(low, high, shift, centre, first, 0)
    cell, crowd, deepest = 0, 0, 0
    for bucket in range(1, buckets):
        # The cell that holds a bucket's last code starts in that bucket, or an earlier one.
        last_cell = _cell_at(bounds[bucket], cells)
        crowd = crowd if last_cell < cell else 0
        while cell <= last_cell:
            table[cell] = bucket - 1
            cell += 1
        crowd += _cell_at(bounds[bucket] + 1, cells) == last_cell
        deepest = most(deepest, crowd)
    table[cell] = buckets - 1
    return low, high, shift, centre, first, bit_length(deepest)
