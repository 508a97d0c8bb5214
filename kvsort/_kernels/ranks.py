"""From keys to ranks and back: the only code that reads a `KeyOrder`."""

from kvsort._kernels.declare import inline, kernel
from kvsort._kernels.scalar import below, trailing_zeros
from kvsort._kernels.simd import (
    LANES,
    Vector,
    as_lanes,
    lane,
    lane_bits,
    load,
    select,
    sign_fill,
)
from kvsort._kernels.span import Span
from kvsort._ordering import KeyOrder


@inline
def rank_of(bits: Vector, order: KeyOrder) -> Vector:
    negative = sign_fill(bits)
    number = (bits ^ (negative & order.flip)) + (negative & order.negative_add) + order.add
    nan = (negative & (order.negative_nan ^ order.positive_nan)) ^ order.positive_nan
    is_nan = ((bits & order.nan_mask) ^ order.nan_xor) > order.nan_limit
    return select(is_nan, nan, number ^ order.direction)


@inline
def rank_at(keys: Span, index: int, order: KeyOrder) -> int:
    return lane(rank_of(as_lanes(keys[index], keys), order), 0)


@inline
def is_nan_at(keys: Span, index: int, order: KeyOrder) -> bool:
    return below(order.nan_limit, (keys[index] & order.nan_mask) ^ order.nan_xor)


@inline
def key_of(rank: Vector, order: KeyOrder) -> Vector:
    """A key with this rank. Where several have it, `restore_ties` brings the right ones back."""
    signed = (rank ^ order.direction) - order.add
    negative = sign_fill(signed)
    number = (signed - (negative & order.negative_add)) ^ (negative & order.flip)
    return select(rank == order.positive_nan, order.usual_nan, number)


@inline
def _first_with_rank(sorted_keys: Span, rank: int, order: KeyOrder) -> int:
    low, high = 0, sorted_keys.size
    while low < high:
        middle = (low + high) >> 1
        if below(rank_at(sorted_keys, middle, order), rank):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def restore_ties(keys: Span, order: KeyOrder, sorted_keys: Span) -> None:
    """Put back the NaN payloads and zero signs that decoding `sorted_keys` from ranks lost."""
    last = keys.size - 1
    if not (
        order.negative_add
        or is_nan_at(sorted_keys, 0, order)
        or is_nan_at(sorted_keys, last, order)
    ):
        return
    lost = 0
    for i in range(0, keys.size, LANES):
        bits = load(keys, i)
        lost |= lane_bits(key_of(rank_of(bits, order), order) != bits)
    if not lost:
        return
    zero = lane(rank_of(as_lanes(0, keys), order), 0)
    for tied in (order.negative_nan, order.positive_nan, zero):
        place = _first_with_rank(sorted_keys, tied, order)
        if place > last or rank_at(sorted_keys, place, order) != tied:
            continue
        for i in range(0, keys.size, LANES):
            found = lane_bits(rank_of(load(keys, i), order) == tied)
            while found and i + trailing_zeros(found) <= last and place <= last:
                sorted_keys[place] = keys[i + trailing_zeros(found)]
                place += 1
                found &= found - 1
