"""Several key columns in one 64-bit key, each taking only the bits that its range needs."""

from kvsort._kernels.declare import kernel, parallel
from kvsort._kernels.partition import chunk_range
from kvsort._kernels.ranks import rank_of
from kvsort._kernels.scalar import bit_length, higher, lower
from kvsort._kernels.simd import (
    LANES,
    as_lanes,
    highest_lane,
    load,
    lowest_lane,
    maximum,
    minimum,
    store,
)
from kvsort._kernels.span import Span, part
from kvsort._ordering import KeyOrder


@parallel
@kernel
def find_extremes(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, extremes: Span
) -> None:
    """Write the lowest and highest rank of each chunk, side by side."""
    for chunk in range(first_chunk, end_chunk):
        first, end = chunk_range(chunk, keys.size, extremes, 2)
        piece = part(keys, first, end - first)
        lows, highs = as_lanes(-1, keys), as_lanes(0, keys)
        for i in range(0, piece.size, LANES):
            rank = rank_of(load(piece, i), order)
            lows, highs = minimum(lows, rank), maximum(highs, rank)
        extremes[2 * chunk], extremes[2 * chunk + 1] = lowest_lane(lows), highest_lane(highs)


@kernel
def rank_range(extremes: Span) -> tuple[int, int]:
    """The lowest rank of all, and the bits needed to count from it to the highest."""
    low, high = -1, 0
    for i in range(0, extremes.size, 2):
        low = lower(low, extremes[i])
        high = higher(high, extremes[i + 1])
    return low, bit_length(high - low)


@parallel
@kernel
def pack_column(
    start: int, stop: int, keys: Span, order: KeyOrder, low: int, used: int, packed: Span
) -> None:
    """Put the keys' ranks, less `low`, above the `used` bits that `packed` holds."""
    source, target = part(keys, start, stop - start), part(packed, start, stop - start)
    for i in range(0, source.size, LANES):
        field = as_lanes(rank_of(load(source, i), order) - low, 64) << used
        store(target, i, field | load(target, i) if used else field)
