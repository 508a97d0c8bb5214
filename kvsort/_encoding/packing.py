"""Several key columns in one 64-bit key, each taking only the bits that its range needs."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, parallel
from kvsort._jit.scalar import bit_length, least_unsigned, most_unsigned
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    highest_lane,
    load,
    lowest_lane,
    maximum,
    minimum,
    store,
)
from kvsort._jit.span import Span, part
from kvsort._sort.long.scatter import chunk_range


@parallel
@kernel
def find_extremes(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, extremes: Span
) -> None:
    """Write the lowest and highest code of each chunk, side by side."""
    for chunk in range(first_chunk, end_chunk):
        first, end = chunk_range(chunk, keys.size, extremes, 2)
        piece = part(keys, first, end - first)
        lows, highs = as_lanes(-1, keys), as_lanes(0, keys)
        for i in range(0, piece.size, LANES):
            code = code_of(load(piece, i), order)
            lows, highs = minimum(lows, code), maximum(highs, code)
        extremes[2 * chunk], extremes[2 * chunk + 1] = lowest_lane(lows), highest_lane(highs)


@kernel
def code_range(extremes: Span) -> tuple[int, int]:
    """The lowest code of all, and the bits needed to count from it to the highest."""
    low, high = -1, 0
    for i in range(0, extremes.size, 2):
        low = least_unsigned(low, extremes[i])
        high = most_unsigned(high, extremes[i + 1])
    return low, bit_length(high - low)


@parallel
@kernel
def pack_column(
    start: int, stop: int, keys: Span, order: KeyOrder, low: int, used: int, packed: Span
) -> None:
    """Put the keys' codes, less `low`, above the `used` bits that `packed` holds."""
    source, target = part(keys, start, stop - start), part(packed, start, stop - start)
    for i in range(0, source.size, LANES):
        field = as_lanes(code_of(load(source, i), order) - low, 64) << used
        store(target, i, field | load(target, i) if used else field)
