"""Short rows, eight at a time, one in each vector lane. Any axis, and segments too."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel
from kvsort._jit.scalar import below, bit_length, most, trailing_zeros
from kvsort._jit.simd import (
    LANES,
    Vector,
    as_lanes,
    gather,
    highest_lane,
    lane_bits,
    lane_numbers,
    load_whole,
    maximum,
    minimum,
    scatter,
    select,
    store_whole,
)
from kvsort._jit.span import Span, on_stack
from kvsort._sort.layout import Outputs, Rows, next_row_start, row_start, rows_before
from kvsort._sort.network import GROUP, sort_columns

# Lanes have no cost per row, but settle tied prefixes by insertion, which must stay short.
MAX_LANE_LENGTH = 128
# With fewer rows most lanes would be idle, and a call for each row is quicker.
MIN_ROWS_FOR_LANES = 4
_TILE = MAX_LANE_LENGTH * LANES


@inline
def _settle_ties(tile: Span, codes: Span, sizes: Vector, index_bits: int) -> None:
    """Finish by insertion the lanes in which neighbouring words have equal prefixes."""
    index_mask = (1 << index_bits) - 1
    tied = 0
    for step in range(1, highest_lane(sizes)):
        difference = load_whole(tile, step * LANES) ^ load_whole(tile, (step - 1) * LANES)
        tied |= lane_bits((difference <= index_mask) & (sizes > step))
    lengths = on_stack(LANES, 32)
    store_whole(lengths, 0, sizes)
    while tied:
        number = trailing_zeros(tied)
        tied &= tied - 1
        for step in range(1, lengths[number]):
            slot = step * LANES + number
            word = tile[slot]
            code = codes[(word & index_mask) * LANES + number]
            while slot >= LANES and below(
                code, codes[(tile[slot - LANES] & index_mask) * LANES + number]
            ):
                tile[slot] = tile[slot - LANES]
                slot -= LANES
            tile[slot] = word


@inline
def _sort_eight_rows(
    keys: Span, order: KeyOrder, rows: Rows, firsts: Vector, sizes: Vector, outputs: Outputs
) -> None:
    positions, sorted_keys, _ = outputs
    stride, origins = rows.stride, firsts & (-1 if rows.offsets.size else 0)
    bits, codes, tile = on_stack(_TILE, keys), on_stack(_TILE, keys), on_stack(_TILE, 32)
    longest = highest_lane(sizes)
    # A row that has ended reads its last key again, so that no lane needs a branch.
    at, lasts = firsts, firsts + as_lanes(sizes - 1, 64) * stride
    low, high = as_lanes(-1, keys), as_lanes(0, keys)
    for step in range(longest):
        key = gather(keys, at)
        code = code_of(key, order)
        store_whole(bits, step * LANES, key)
        store_whole(codes, step * LANES, code)
        low, high = minimum(low, code), maximum(high, code)
        at = select(at == lasts, at, at + stride)

    index_bits = bit_length(most(longest, GROUP) - 1)
    cut = most(bit_length(highest_lane(high - low)) + index_bits - 32, 0)
    for step in range(1 << index_bits):
        prefix = as_lanes((load_whole(codes, step * LANES) - low) >> cut, 32)
        store_whole(tile, step * LANES, select(sizes > step, prefix << index_bits | step, -1))
    sort_columns(tile, longest)
    if cut:
        _settle_ties(tile, codes, sizes, index_bits)

    # Backwards, so that padding lands on a row's last place before its last key does.
    for step in range(longest - 1, -1, -1):
        index = load_whole(tile, step * LANES) & ((1 << index_bits) - 1)
        if positions.size:
            scatter(positions, at, origins + index)
        if sorted_keys.size:
            scatter(sorted_keys, at, gather(bits, (index << 3) + as_lanes(lane_numbers(), 32)))
        at = select(sizes > step, at - stride, at)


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
            if offsets.size:
                first, size = offsets[row], offsets[row + 1] - offsets[row]
            firsts[filled], sizes[filled] = first, size
            filled += below(size - 1, MAX_LANE_LENGTH)
            block, place = next_row_start(block, place, rows)
            row += 1
        if filled:
            # Spare lanes sort the first row again.
            real = as_lanes(lane_numbers(), 32) < filled
            starts = select(real, load_whole(firsts, 0), firsts[0])
            lengths = select(real, load_whole(sizes, 0), sizes[0])
            _sort_eight_rows(keys, order, rows, starts, lengths, outputs)
