"""Short rows, eight at a time, one in each vector lane. For strided rows, and segments.

A key's place is the count of those that come before it. That is stable and exact, and takes the
same time whatever the keys.
"""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import gather, load_whole, scatter, store_whole
from kvsort._jit.dialect.scalar import below
from kvsort._jit.dialect.simd import (
    LANES,
    Vector,
    as_lanes,
    highest_lane,
    lane_numbers,
    minimum,
    select,
    signed_above,
)
from kvsort._jit.dialect.span import Span, bits_of, on_stack
from kvsort._jit.parallel import parallel
from kvsort._sort.layout import Outputs, Rows, next_row_start, row_start, rows_before

# Counting takes quadratic time, and passes the cost of a call and a network for each row here.
MAX_LANE_LENGTH = 32
assert MAX_LANE_LENGTH <= 256  # A hard limit: places are counted in lanes as narrow as the keys.
_TILE = MAX_LANE_LENGTH * LANES


@inline
def _sort_eight_rows(
    keys: Span, order: KeyOrder, rows: Rows, firsts: Vector, sizes: Vector, outputs: Outputs
) -> None:
    positions, sorted_keys, _ = outputs
    bits, codes = on_stack(_TILE, keys), on_stack(_TILE, keys)
    longest, sign = highest_lane(sizes), 1 << (bits_of(keys) - 1)
    # A row that has ended reads its last key again, with the highest code, so no lane branches.
    for step in range(longest):
        key = gather(keys, firsts + as_lanes(minimum(sizes - 1, step), 64) * rows.stride)
        store_whole(bits, step * LANES, key)
        store_whole(codes, step * LANES, select(sizes > step, code_of(key, order), -1) ^ sign)
    origins = firsts & (-1 if is_present(rows.offsets) else 0)
    # Backwards, so that padding lands on a row's last place before its last key does.
    for step in range(longest - 1, -1, -1):
        code, place = load_whole(codes, step * LANES), as_lanes(step, keys)
        for other in range(step):
            place += signed_above(load_whole(codes, other * LANES), code)
        for other in range(step + 1, longest):
            place -= signed_above(code, load_whole(codes, other * LANES))
        at = firsts + as_lanes(minimum(as_lanes(place, 32), sizes - 1), 64) * rows.stride
        if is_present(positions):
            scatter(positions, at, origins + step)
        if is_present(sorted_keys):
            scatter(sorted_keys, at, load_whole(bits, step * LANES))


@parallel
@kernel
def sort_short_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, outputs: Outputs
) -> None:
    """Sort the rows of up to `MAX_LANE_LENGTH` keys."""
    length, _, offsets = rows
    firsts, sizes = on_stack(LANES, 64), on_stack(LANES, 32)
    row, end = rows_before(start, rows), rows_before(stop, rows)
    block, place = row_start(row, rows)
    while row < end:
        filled = 0
        while filled < LANES and row < end:
            first, size = block + place, length
            if is_present(offsets):
                first, size = offsets[row], offsets[row + 1] - offsets[row]
            firsts[filled], sizes[filled] = first, size
            filled += below(size - 1, MAX_LANE_LENGTH)
            block, place = next_row_start(block, place, rows)
            row += 1
        if not filled:
            return
        # Spare lanes sort the first row again.
        real = as_lanes(lane_numbers(), 32) < filled
        starts = select(real, load_whole(firsts, 0), firsts[0])
        lengths = select(real, load_whole(sizes, 0), sizes[0])
        _sort_eight_rows(keys, order, rows, starts, lengths, outputs)
