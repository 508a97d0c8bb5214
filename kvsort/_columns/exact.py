"""Python's numbers of any size and precision, as keys that compare exactly as those do."""

import decimal
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from kvsort._columns.column import Numbers, if_any, numbers
from kvsort._columns.text import Text, text_of

# Finding an integer's decimal digits takes time in the square of their count: 30 µs for this many.
MAX_BITS_IN_DECIMAL = 1 << 12
# So does a continued fraction: up to 0.3 s for a denominator of this many digits.
MAX_DIGITS_OF_FRACTION = 20_000
_MAX_DENOMINATOR_BITS = math.ceil(MAX_DIGITS_OF_FRACTION * math.log2(10))
_COMPLEMENT = bytes(range(255, -1, -1))
_NEGATIVE_INFINITY, _NEGATIVE, _ZERO, _POSITIVE, _INFINITY, _NAN = (b"%d" % n for n in range(6))
# A continued fraction ends as if with a term of infinity, and no term begins with so high a byte.
_LAST_TERM = b"\xff"


def short_decimals(items: list[Any]) -> Numbers | None:
    """Floats that compare as these numbers do, if all are decimals of few enough digits."""
    if set(map(type, items)) != {decimal.Decimal}:
        return None
    texts = list(map(str, items))
    # What is left is an exponent, an infinity, or a NaN with a signal or a payload.
    is_plain = not f"{','.join(texts)},".replace("NaN,", "").strip("-.0123456789,")
    if max(map(len, texts)) > sys.float_info.dig or not is_plain:
        return None
    floats = np.fromiter(map(float, texts), np.float64, len(texts))
    return numbers(floats + 0.0, if_any(np.isnan(floats)))  # The sum makes one zero of the two.


def _digits(number: Any) -> bytes:
    """The exponent and the decimal digits of a number's magnitude."""
    is_float = isinstance(number, float)
    exact = decimal.Decimal.from_float(number) if is_float else decimal.Decimal(number)
    digits = f"{exact.copy_abs():e}".partition("e")[0].replace(".", "").rstrip("0")
    return b"%020d%s\0" % (exact.adjusted() + 10**19, digits.encode())


def _continued_fraction(number: Any) -> bytes:
    """The terms of a number's magnitude, each after its length. Every other one is inverted."""
    is_long = isinstance(number, decimal.Decimal) and (
        len((parts := number.as_tuple()).digits) + abs(int(parts.exponent)) > MAX_DIGITS_OF_FRACTION
    )
    if is_long or getattr(number, "denominator", 1).bit_length() > _MAX_DENOMINATOR_BITS:
        raise OverflowError
    above, below = map(abs, number.as_integer_ratio())
    terms = []
    while below:
        whole, rest = divmod(above, below)
        size = (whole.bit_length() + 7) // 8
        terms.append(size.to_bytes(6) + whole.to_bytes(size))
        above, below = below, rest
    terms.append(_LAST_TERM)
    terms[1::2] = [term.translate(_COMPLEMENT) for term in terms[1::2]]
    return b"".join(terms)


def _spelled(number: Any, magnitude: Any) -> bytes:
    is_decimal = isinstance(number, decimal.Decimal)
    if number.is_nan() if is_decimal else number != number:
        return _NAN
    if not number:
        return _ZERO
    if number in (math.inf, -math.inf):
        return _INFINITY if number > 0 else _NEGATIVE_INFINITY
    spelled = magnitude(number)
    return _POSITIVE + spelled if number > 0 else _NEGATIVE + spelled.translate(_COMPLEMENT)


def _has_few_digits(number: Any) -> bool:
    if isinstance(number, int):
        return number.bit_length() <= MAX_BITS_IN_DECIMAL
    return isinstance(number, float | decimal.Decimal)


def spell_numbers(items: Sequence[Any], name: str) -> Text:
    """Bytes that compare as these real numbers do, each as long as its own number. NaN is null."""
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    magnitude = _digits if all(map(_has_few_digits, items)) else _continued_fraction
    try:
        spelled = [_spelled(item, magnitude) for item in items]
    except OverflowError:
        raise ValueError(
            f"{name} has a fraction, or a decimal beside fractions or huge integers, of over "
            f"{MAX_DIGITS_OF_FRACTION:,} digits: round it first"
        ) from None
    nans = np.fromiter(map(_NAN.__eq__, spelled), np.bool_, len(spelled))
    return text_of(spelled, True, name).with_nulls(if_any(nans))
