"""From keys to codes and back, by the constants of a `KeyOrder`.

Keys that tie share a code: NaNs, trues, and in NumPy's ordering the two zeros. Decoding gives the
usual key of such a class, so the last functions here find and restore the others.
"""

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.loads_and_stores import load, load_wide, store
from kvsort._jit.dialect.scalar import below, least, shift_right, trailing_zeros
from kvsort._jit.dialect.simd import (
    LANES,
    WIDE,
    Vector,
    as_lanes,
    lane,
    lane_bits,
    select,
    sign_fill,
    union_of_lanes,
    wide_numbers,
)
from kvsort._jit.dialect.span import Span, Span64, bits_of


@inline
def are_nans(bits: Vector, order: KeyOrder) -> Vector:
    return ((bits & order.nan_mask) ^ order.nan_xor) > order.nan_limit


@inline
def code_of(bits: Vector, order: KeyOrder) -> Vector:
    if not order.nan_mask | order.flip:  # Integers.
        return (bits + order.add) ^ order.direction
    negative = sign_fill(bits)
    number = (bits ^ (negative & order.flip)) + (negative & order.negative_add) + order.add
    nan = (negative & (order.negative_nan ^ order.positive_nan)) ^ order.positive_nan
    return select(are_nans(bits, order), nan, number ^ order.direction)


@inline
def code_at(keys: Span, index: int, order: KeyOrder) -> int:
    return lane(code_of(as_lanes(keys[index], keys), order), 0)


@inline
def is_nan_at(keys: Span, index: int, order: KeyOrder) -> bool:
    return below(order.nan_limit, (keys[index] & order.nan_mask) ^ order.nan_xor)


@inline
def key_of(code: Vector, order: KeyOrder) -> Vector:
    """A key with this code. Where several have it, it is the usual one."""
    signed = (code ^ order.direction) - order.add
    if not order.nan_mask | order.flip:
        return signed
    negative = sign_fill(signed)
    number = (signed - (negative & order.negative_add)) ^ (negative & order.flip)
    return select(code == order.positive_nan, order.usual_nan, number)


@inline
def _code_of_zero(keys: Span, order: KeyOrder) -> int:
    return (order.add ^ order.direction) & shift_right(-1, 64 - bits_of(keys))


@inline
def has_tied_code(keys: Span, order: KeyOrder, low: int, high: int) -> bool:
    """Whether a code from `low` to `high` stands for several keys: NaNs, trues or both zeros."""
    zero, extent = _code_of_zero(keys, order), high - low
    no_nan = below(extent, order.negative_nan - low) & below(extent, order.positive_nan - low)
    no_zero = below(extent, zero - low)
    return not ((no_nan | (order.nan_mask == 0)) & (no_zero | (order.negative_add == 0)))


@kernel
def mark_nans(keys: Span, order: KeyOrder, marks: Span) -> None:
    for i in range(0, keys.size, LANES):
        store(marks, i, load(marks, i) | are_nans(load(keys, i), order))


@kernel
def decodes_exactly(keys: Span, order: KeyOrder) -> bool:
    """Whether `key_of` surely gives back every key's own bits: no -0.0 or rare NaN has a twin."""
    twin = 1 << (bits_of(keys) - 1) if order.negative_add else order.usual_nan
    lost = as_lanes(wide_numbers() & 0, keys)
    for i in range(0, keys.size, WIDE):
        bits = load_wide(keys, i)
        lost |= select(are_nans(bits, order) | (bits == twin), bits ^ order.usual_nan, 0)
    return not union_of_lanes(lost)


@kernel
def restore_tied_keys(keys: Span, order: KeyOrder, decoded: Span) -> None:
    """Give NaNs, trues and zeros their own bits again, in the decoded start of the keys' sort."""
    for code in order.negative_nan, order.positive_nan, _code_of_zero(keys, order):
        place, end = 0, decoded.size
        while place < end:
            middle = (place + end) >> 1
            is_before = below(code_at(decoded, middle, order), code)
            place, end = (middle + 1, end) if is_before else (place, middle)
        is_there = place < decoded.size and code_at(decoded, place, order) == code
        for i in range(0, keys.size if is_there else 0, LANES):
            found = lane_bits(code_of(load(keys, i), order) == code)
            found &= (1 << least(keys.size - i, LANES)) - 1
            while found and place < decoded.size:
                decoded[place] = keys[i + trailing_zeros(found)]
                found, place = found & (found - 1), place + 1


@kernel
def decode(codes: Span64, order: KeyOrder, keys: Span) -> None:
    for i in range(0, keys.size, LANES):
        store(keys, i, key_of(as_lanes(load(codes, i), keys), order))
