"""The ordering rules, as constants that map a key's bits to its *code*.

A code is an unsigned integer of the key's width. Codes compare as their keys do, in the chosen
direction and ordering, and keys that tie have equal codes. Kernels know nothing else of a dtype.
"""

import functools
import sys
from typing import NamedTuple

import numpy as np


class KeyOrder(NamedTuple):
    """A number's code is `((bits ^ flip) + negative_add + add) ^ direction`, wrapping around.

    `flip` and `negative_add` apply to keys with the top bit set. All fields are bit patterns, held
    as int64 holds them.
    """

    flip: int = 0  # Negative floats fall as their bits rise.
    negative_add: int = 0  # 1 closes the gap at -0.0, so that it ties with +0.0.
    add: int = 0
    direction: int = 0
    nan_mask: int = 0  # A key is NaN if (bits & nan_mask) ^ nan_xor > nan_limit.
    nan_xor: int = 0
    nan_limit: int = 0
    negative_nan: int = 0  # The codes of NaNs, by their top bit.
    positive_nan: int = 0
    usual_nan: int = 0  # The key that the code `positive_nan` decodes to.


UNSIGNED = KeyOrder()
_CACHED_ORDERS = 1024

# Keys as drivers take them: flat, contiguous and in native byte order. Perhaps the user's memory.
KeyArray = tuple[np.ndarray, KeyOrder]
KeyArrays = tuple[KeyArray, ...]  # Of one length. The first is primary.


def is_ml_float(dtype: np.dtype) -> bool:
    """Whether this is bfloat16 or a float8 type. If so, `ml_dtypes` is already loaded."""
    name = dtype.type.__name__
    known = getattr(sys.modules.get("ml_dtypes"), name, None) is dtype.type
    return known and name.startswith(("bfloat16", "float8"))


NUMBERS = "bool, integers, float16/32/64, bfloat16, float8, datetime64 or timedelta64"


def is_number(dtype: np.dtype) -> bool:
    """Whether `key_order` has rules for this dtype."""
    is_numpys = dtype.type.__module__ == "numpy"  # Some of `ml_dtypes`' borrow NumPy's letters.
    # On Windows, a long double is a float64.
    return (is_numpys and dtype.kind in "biufmM" and dtype.itemsize <= 8) or is_ml_float(dtype)


def check_numbers(dtype: np.dtype, name: str) -> None:
    if not is_number(dtype):
        raise TypeError(f"{name} must be {NUMBERS}, not {dtype}")


def _float_rules(dtype: np.dtype, sign: int, numpy: bool, descending: bool) -> KeyOrder:
    def bits(value: float) -> int:
        return int(np.array(value).astype(dtype).view(f"u{dtype.itemsize}"))

    ones, nan = 2 * sign - 1, bits(np.nan)
    if nan == sign:  # A `fnuz` type: its one NaN has the bits that -0.0 would have.
        return _with_one_nan(KeyOrder(sign - 1, 1, sign - 1), nan, ones, numpy, descending)
    if nan == ones:  # float8_e8m0fnu, which has no sign.
        return _with_one_nan(UNSIGNED, nan, ones, numpy, descending)
    infinity = bits(np.inf)
    last = ones if numpy or not descending else 0
    return KeyOrder(
        flip=sign - 1,
        negative_add=numpy,
        add=sign,
        nan_mask=sign - 1,
        nan_limit=nan - 1 if infinity == nan else infinity,  # float8_e4m3fn has no infinity.
        negative_nan=last if numpy else last ^ ones,
        positive_nan=last,
        usual_nan=nan,
    )


def _with_one_nan(
    numbers: KeyOrder, nan: int, ones: int, numpy: bool, descending: bool
) -> KeyOrder:
    """Add a type's only NaN to `numbers`, whose ascending codes are all but the highest."""
    code = ones if numpy or not descending else 0
    return numbers._replace(
        # Mirrored, the numbers would take the highest code, which this NaN needs.
        add=numbers.add + (numpy and descending),
        nan_mask=ones,
        nan_xor=nan ^ ones,
        nan_limit=ones - 1,
        negative_nan=code,
        positive_nan=code,
        usual_nan=nan,
    )


@functools.cache
def key_order(dtype: np.dtype, descending: bool, ordering: str) -> KeyOrder:
    """The rules for a native key dtype."""
    sign = 1 << (8 * dtype.itemsize - 1)
    ones, numpy = 2 * sign - 1, ordering == "numpy"
    direction = ones if descending else 0
    if dtype.kind == "b":
        # Every non-zero byte is true: one class of tied patterns, just as NaNs are.
        true = 1 ^ direction
        rules = KeyOrder(nan_mask=ones, negative_nan=true, positive_nan=true, usual_nan=1)
    elif dtype.kind in "iu":
        add = sign if dtype.kind == "i" else 0
        rules = KeyOrder(add=add, usual_nan=direction ^ add)  # No NaN: code 0 is a number's.
    elif dtype.kind in "mM":
        rules = _with_one_nan(KeyOrder(add=sign - 1), sign, ones, numpy, descending)
    else:
        rules = _float_rules(dtype, sign, numpy, descending)
    return _as_int64(rules._replace(direction=direction))


def _as_int64(order: KeyOrder) -> KeyOrder:
    return KeyOrder(*((field + 2**63) % 2**64 - 2**63 for field in order))


@functools.lru_cache(_CACHED_ORDERS)
def numbered_order(item_bytes: int, count: int, descending: bool, ordering: str) -> KeyOrder:
    """The rules for unsigned numbers from 1 to `count`, where the next is a null, and so +NaN."""
    ones, null = (1 << 8 * item_bytes) - 1, count + 1
    direction = ones if descending else 0
    code = ones if descending and ordering == "numpy" else null ^ direction
    return _as_int64(KeyOrder(0, 0, 0, direction, ones, ones ^ null, ones - 1, code, code, null))


@functools.lru_cache(_CACHED_ORDERS)
def order_with_null(order: KeyOrder, item_bytes: int, code: int) -> tuple[KeyOrder, int]:
    """The rules for integers among which the one with this code is a null, and that one's bits."""
    ones = (1 << 8 * item_bytes) - 1
    null = ((code ^ order.direction) - order.add) & ones
    marked = order._replace(nan_mask=ones, nan_xor=ones ^ null, nan_limit=ones - 1, usual_nan=null)
    return _as_int64(marked._replace(negative_nan=code, positive_nan=code)), null


@functools.cache
def quantile_order(dtype: np.dtype) -> KeyOrder:
    """NaN last, and -0.0 before 0.0. The key at each place then depends on the values alone."""
    order = key_order(dtype, False, "total")
    return order._replace(negative_nan=order.positive_nan)


def mirrored_order(order: KeyOrder, item_bytes: int) -> KeyOrder:
    """The very opposite order, NaNs and all."""
    ones, codes = (1 << 8 * item_bytes) - 1, ("direction", "negative_nan", "positive_nan")
    return _as_int64(order._replace(**{name: getattr(order, name) ^ ones for name in codes}))
