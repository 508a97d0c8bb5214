"""Comparing many keys with a few codes. The CPU compares its own floats without coding them."""

from kvsort._encoding.codes import code_of, key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.floats import float_above
from kvsort._jit.dialect.scalar import least_unsigned
from kvsort._jit.dialect.simd import Vector, as_lanes, lane, signed_above
from kvsort._jit.dialect.span import Span, bits_of


@routine
def set_limits(codes: Span, order: KeyOrder, limits: Span) -> bool:
    """Write the codes as `is_above` takes them. Returns whether that is as floats."""
    sign, infinity = (
        1 << (bits_of(limits) - 1),
        0x7FF << 52 if bits_of(limits) == 64 else 0xFF << 23,
    )
    nans_are_last = (order.negative_nan == order.positive_nan) & (order.direction == 0)
    as_floats = (order.nan_limit == infinity) & nans_are_last
    for i in range(limits.size):
        code = least_unsigned(codes[i], infinity + sign)
        limits[i] = lane(key_of(as_lanes(code, limits), order), 0)
        # The CPU ties the zeros, and a program may have told it to take subnormal floats for zero.
        as_floats &= (limits[i] & infinity != 0) & (limits[i] & (sign - 1) <= infinity)
        as_floats &= codes[i] != 2 * sign - 1  # No key is above NaN.
    for i in range(0 if as_floats else limits.size):
        limits[i] = codes[i] ^ sign
    return as_floats


@inline
def comparable(bits: Vector, order: KeyOrder, as_floats: bool) -> Vector:
    return bits if as_floats else code_of(bits, order) ^ 1 << (bits_of(bits) - 1)


@inline
def is_above(keys: Vector, limit: int, as_floats: bool) -> Vector:
    """All ones where a `comparable` key's code is above the limit's."""
    limits = as_lanes(limit, keys)
    return float_above(keys, limits) if as_floats else signed_above(keys, limits)
