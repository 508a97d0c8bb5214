"""Numbers in another dtype, for exact comparison with its keys.

Each becomes a neighbour in that dtype, with no key between the two, and an *error sign*: that of
the number less the neighbour. So only queries are converted, and keys never.
"""

from typing import NamedTuple

import numpy as np

from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.floats import float_at
from kvsort._jit.dialect.moves import as_float, narrow_float_bits
from kvsort._jit.dialect.scalar import below, float_bits, floor, quotient, shift_right, truncate
from kvsort._jit.dialect.span import Bytes, Span, Span64, as_items, bits_of

# How the bits of a number are to be read.
AS_FLOAT, AS_SIGNED, AS_UNSIGNED, AS_BOOL, AS_OTHER = range(5)
_HALF_WORD, _INFINITY = 2.0**32, float("inf")


def reading_of(dtype: np.dtype) -> int:
    if dtype.kind in "iub":
        return AS_SIGNED + "iub".index(dtype.kind)
    # By width, since a long double is a float64 on Windows and on Apple's ARM.
    return AS_FLOAT if dtype.kind == "f" and dtype.itemsize in (4, 8) else AS_OTHER


_READINGS = np.full(np.dtype(np.float16).num + 1, AS_OTHER)
for _dtype in map(np.dtype, "?bBhHiIlLqQfd"):
    _READINGS[_dtype.num] = reading_of(_dtype)


@driver
def reading_for(kind: int) -> int:
    """For a dtype's `num`."""
    return int(_READINGS[kind])


class Rounding(NamedTuple):
    source: int  # The readings of the numbers, and of the keys.
    target: int
    descending: bool  # These two say where NaN and -0.0 go among keys that have neither.
    is_total: bool


@inline
def halves(bits: int, reading: int) -> tuple[float, float]:
    """An integer as a sum of two floats, which is exact."""
    high = bits >> 32 if reading == AS_SIGNED else shift_right(bits, 32)
    return high * _HALF_WORD, (bits & 0xFFFFFFFF) * 1.0


@inline
def _wide_at(numbers: Bytes, width: int, reading: int, i: int) -> int:
    """A number of `width` bytes, as the bits of a float64 or of a 64-bit integer."""
    if width == 8:
        return as_items(numbers, 64)[i]
    if reading == AS_FLOAT:
        return float_bits(float_at(as_items(numbers, 32), i))
    bits = (
        as_items(numbers, 32)[i]
        if width == 4
        else as_items(numbers, 16)[i]
        if width == 2
        else numbers[i]
    )
    spare = 64 - 8 * width if reading == AS_SIGNED else 0  # The two shifts extend the sign.
    return (bits != 0) + 0 if reading == AS_BOOL else bits << spare >> spare


@kernel
def widen(numbers: Bytes, reading: int, wide: Span64) -> None:
    for i in range(wide.size):
        wide[i] = _wide_at(numbers, quotient(numbers.size, wide.size), reading, i)


@inline
def _to_integer(bits: int, how: Rounding, low: int, high: int) -> tuple[int, int]:
    """`high` is unsigned, and one less than a power of two."""
    if how.source != AS_FLOAT:
        if how.source == AS_SIGNED and bits < 0:
            return (low, -1) if bits < low else (bits, 0)
        return (high, 1) if below(high, bits) else (bits, 0)
    number, (upper, lower) = as_float(bits), halves(high, AS_UNSIGNED)
    if number != number:
        is_first = bits < 0 if how.is_total else how.descending
        number = -_INFINITY if is_first else _INFINITY
    if number < low or (how.is_total and number == 0 and bits < 0):
        return low if number else 0, -1
    if number >= upper + (lower + 1):
        return high, 1
    whole = floor(number)
    return truncate(whole - 2.0**64 if whole >= 2.0**63 else whole), (number > whole) + 0


@inline
def _to_float(bits: int, how: Rounding, nears: Span, i: int) -> int:
    """Write the neighbour, and return the error sign."""
    number, error = as_float(bits), 0.0
    if how.source != AS_FLOAT:
        high, low = halves(bits, how.source)
        number = high + low
        error = (high - number) + low  # Both steps are exact.
    nears[i] = float_bits(number) if bits_of(nears) == 64 else narrow_float_bits(number)
    near = float_at(nears, i)
    return (number > near) - (number < near) if number != near else (error > 0) - (error < 0)


@kernel
def round_numbers(numbers: Bytes, how: Rounding, nears: Span, error_signs: Bytes) -> None:
    """There is at least one number. Floats on either side have 32 bits or 64."""
    width, high = quotient(numbers.size, nears.size), shift_right(-1, 64 - bits_of(nears))
    high = 1 if how.target == AS_BOOL else shift_right(high, how.target == AS_SIGNED)
    low = ~high if how.target == AS_SIGNED else 0
    for i in range(nears.size):
        bits = _wide_at(numbers, width, how.source, i)
        if how.target == AS_FLOAT:
            error_signs[i] = _to_float(bits, how, nears, i)
        else:
            nears[i], error_signs[i] = _to_integer(bits, how, low, high)
