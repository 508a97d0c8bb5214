"""From keys to codes and back: the only code that reads a `KeyOrder`."""

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.scalar import below, trailing_zeros
from kvsort._jit.simd import (
    LANES,
    Vector,
    as_lanes,
    lane,
    lane_bits,
    load,
    select,
    sign_fill,
)
from kvsort._jit.span import Span


@inline
def code_of(bits: Vector, order: KeyOrder) -> Vector:
    negative = sign_fill(bits)
    number = (bits ^ (negative & order.flip)) + (negative & order.negative_add) + order.add
    nan = (negative & (order.negative_nan ^ order.positive_nan)) ^ order.positive_nan
    is_nan = ((bits & order.nan_mask) ^ order.nan_xor) > order.nan_limit
    return select(is_nan, nan, number ^ order.direction)


@inline
def code_at(keys: Span, index: int, order: KeyOrder) -> int:
    return lane(code_of(as_lanes(keys[index], keys), order), 0)


@inline
def is_nan_at(keys: Span, index: int, order: KeyOrder) -> bool:
    return below(order.nan_limit, (keys[index] & order.nan_mask) ^ order.nan_xor)


@inline
def key_of(code: Vector, order: KeyOrder) -> Vector:
    """A key with this code. Where several have it, `restore_ties` brings the right ones back."""
    signed = (code ^ order.direction) - order.add
    negative = sign_fill(signed)
    number = (signed - (negative & order.negative_add)) ^ (negative & order.flip)
    return select(code == order.positive_nan, order.usual_nan, number)


@inline
def _first_with_code(sorted_keys: Span, code: int, order: KeyOrder) -> int:
    low, high = 0, sorted_keys.size
    while low < high:
        middle = (low + high) >> 1
        if below(code_at(sorted_keys, middle, order), code):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def restore_ties(keys: Span, order: KeyOrder, sorted_keys: Span) -> None:
    """Put back the NaN payloads and zero signs that decoding `sorted_keys` from codes lost."""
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
        lost |= lane_bits(key_of(code_of(bits, order), order) != bits)
    if not lost:
        return
    zero = lane(code_of(as_lanes(0, keys), order), 0)
    for tied in (order.negative_nan, order.positive_nan, zero):
        place = _first_with_code(sorted_keys, tied, order)
        if place > last or code_at(sorted_keys, place, order) != tied:
            continue
        for i in range(0, keys.size, LANES):
            found = lane_bits(code_of(load(keys, i), order) == tied)
            while found and i + trailing_zeros(found) <= last and place <= last:
                sorted_keys[place] = keys[i + trailing_zeros(found)]
                place += 1
                found &= found - 1
