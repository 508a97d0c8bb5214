"""Python's objects as text, numbers or times, with their nulls set apart."""

import contextlib
import datetime
import decimal
import numbers as abstract
import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from kvsort._columns.column import (
    Column,
    Complex,
    Numbers,
    Records,
    Scalars,
    if_any,
    null_column,
    numbers,
)
from kvsort._columns.text import Text, text_in, text_of
from kvsort._columns.times import DURATIONS, INSTANTS, is_zoned, time_array
from kvsort._text.extents import EXTENTS, Piece
from kvsort._text.objects import locate_objects

_FLOATS = (float, np.float32, np.float16)
_INTEGERS = (int, np.integer, np.bool_)
REAL_NUMBERS = (abstract.Real, decimal.Decimal, np.bool_)
_COMPLEMENT = bytes.maketrans(b"0123456789", b"9876543210")


def _from_pandas(*names: str) -> list[Any]:
    """If pandas is not loaded, no object can be one of its own."""
    return [getattr(sys.modules["pandas"], name) for name in names if sys.modules.get("pandas")]


def _all_are(kinds: set[type], *classes: Any) -> bool:
    return all(issubclass(kind, classes) for kind in kinds)


def _find_nulls(items: list[Any], kinds: set[type], nan_is_null: bool) -> np.ndarray | None:
    null_kinds = {type(None), *map(type, _from_pandas("NA", "NaT"))}
    floats = {kind for kind in kinds if nan_is_null and issubclass(kind, float | np.floating)}
    if not floats and kinds.isdisjoint(null_kinds):
        return None
    return if_any(
        np.array([type(x) in null_kinds or (type(x) in floats and x != x) for x in items])
    )


def _strings_in_place(objects: np.ndarray, name: str) -> Text | None:
    """If all are plain `str` or null, one compiled pass finds them, with no copy of their bytes."""
    own = objects.copy()
    extents, others = locate_objects(own)
    rest = own[others].tolist()
    if rest and not np.all(_find_nulls(rest, set(map(type, rest)), True)):
        return None
    piece = Piece(own.size, EXTENTS, extents.ctypes.data, 0, 0)
    return text_in([piece], (own, extents), False, name).with_nulls(others if rest else None)


def _real_array(items: list[Any], kinds: set[type]) -> np.ndarray | None:
    """In one dtype, if that changes no value."""
    with contextlib.suppress(OverflowError):
        if _all_are(kinds, *_INTEGERS):
            whole = list(map(int, items))
            is_bool, is_signed = _all_are(kinds, bool, np.bool_), max(whole) < 2**63
            return np.array(whole, np.bool_ if is_bool else np.int64 if is_signed else np.uint64)
        if _all_are(kinds, *_FLOATS, *_INTEGERS):
            integers = (
                []
                if _all_are(kinds, *_FLOATS)
                else [int(x) for x in items if isinstance(x, _INTEGERS)]
            )
            if all(float(each) == each for each in integers):
                return np.array(items, np.float64)
    return None


def _typed(items: list[Any], kinds: set[type], name: str) -> Column:
    """For items with no nulls among them."""
    shape = (len(items),)
    if _all_are(kinds, str) or _all_are(kinds, bytes):
        return text_of(items, _all_are(kinds, bytes), name)
    is_time = any(_all_are(kinds, *each) for each in (INSTANTS, DURATIONS, [datetime.time]))
    # An integer among durations counts the ticks of whatever it is compared with.
    if is_time or (_all_are(kinds, *DURATIONS, int) and kinds != {int} and bool not in kinds):
        zoned, times = is_zoned(items, kinds, name), time_array(items, kinds) if is_time else None
        if times is None:
            return Scalars(shape=shape, values=np.fromiter(items, object), is_zoned=zoned)
        return numbers(times).replace(is_zoned=zoned)
    if _all_are(kinds, *REAL_NUMBERS) and np.timedelta64 not in kinds:
        array = _real_array(items, kinds)
        return (
            Scalars(shape=shape, values=np.fromiter(items, object))
            if array is None
            else numbers(array)
        )
    if _all_are(kinds, complex, np.complex64, *REAL_NUMBERS) and np.timedelta64 not in kinds:
        parts = ([getattr(item, part) for item in items] for part in ("real", "imag"))
        fields = tuple(_typed(each, set(map(type, each)), name) for each in parts)
        return Complex(shape=shape, names=("real", "imag"), fields=fields)
    if _all_are(kinds, *_from_pandas("Period")) and len({x.freqstr for x in items}) == 1:
        ordinals = numbers(np.array([item.ordinal for item in items], np.int64))
        return ordinals.replace(period=items[0].freqstr)
    if _all_are(kinds, dict) and all(item.keys() == items[0].keys() for item in items):
        each = {key: np.fromiter((item[key] for item in items), object) for key in items[0]}
        fields = tuple(read_objects(each[key], f"field {key!r} of {name}") for key in each)
        return Records(shape=shape, names=tuple(each), fields=fields)
    held = ", ".join(sorted(kind.__name__ for kind in kinds))
    if _all_are(kinds, list, np.ndarray):
        raise TypeError(f"{name} must be single keys, since lists cannot be keys, but holds {held}")
    raise TypeError(
        f"{name} must be all text, all bytes, all numbers or all times, but holds {held}"
    )


def read_objects(objects: np.ndarray, name: str) -> Column:
    """None, pandas' NA and NaT, and NaN among anything but numbers, are nulls."""
    first = (
        next((x for x in objects.flat if x is not None and type(x) is not float), None)
        if objects.size
        else None
    )
    if type(first) is str and (text := _strings_in_place(objects, name)):
        return text
    items = objects.tolist()
    kinds = set(map(type, items))
    has_others = any(
        issubclass(
            kind, (str, bytes, datetime.time, *INSTANTS, *DURATIONS, *_from_pandas("Period"))
        )
        for kind in kinds
    )
    nulls = _find_nulls(items, kinds, has_others)
    if not items or (nulls is not None and nulls.all()):
        return null_column(objects.shape)
    if nulls is not None:
        real = items[int(np.argmin(nulls))]
        stand_in = real[:0] if isinstance(real, str | bytes) else real
        items = [
            stand_in if is_null else x for x, is_null in zip(items, nulls.tolist(), strict=True)
        ]
        kinds = set(map(type, items))
    return _typed(items, kinds, name).with_nulls(nulls)


def short_decimals(items: list[Any]) -> Numbers | None:
    """Floats that compare as these numbers do, if all are decimals of few enough digits."""
    if set(map(type, items)) != {decimal.Decimal}:
        return None
    texts = list(map(str, items))
    whole = "".join(texts)
    if max(map(len, texts)) > sys.float_info.dig or "E" in whole or "s" in whole:
        return None
    floats = np.fromiter(map(float, texts), np.float64, len(texts))
    return numbers(floats + 0.0, if_any(np.isnan(floats)))  # The sum makes one zero of the two.


def _spelled(number: Any) -> bytes:
    """Bytes that order as exact numbers of any size do: sign, exponent, and digits."""
    exact = decimal.Decimal(number)
    if not exact.is_finite() or not exact:
        return b"5" if exact.is_nan() else b"2" if not exact else b"0" if exact < 0 else b"4"
    digits = f"{exact.copy_abs():e}".partition("e")[0].replace(".", "").rstrip("0")
    size = b"%020d%s" % (exact.adjusted() + 10**19, digits.encode())
    return b"3" + size if exact > 0 else b"1" + size.translate(_COMPLEMENT) + b"~"


def spell_numbers(items: Sequence[Any], name: str) -> Text:
    """Bytes that compare as these real numbers do. NaN becomes a null."""
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    if not _all_are(set(map(type, items)), int, float, decimal.Decimal):
        # Fractions need not end as decimals, but two differ by at least 1 / (d1 * d2).
        items = [
            Fraction(*x.as_integer_ratio()) if x == x and abs(x) != np.inf else float(x)
            for x in items
        ]
        scale = max(getattr(item, "denominator", 1) for item in items) ** 2
        items = [item * scale // 1 if isinstance(item, Fraction) else item for item in items]
    spelled = list(map(_spelled, items))
    nans = np.fromiter(map(b"5".__eq__, spelled), np.bool_, len(spelled))
    return text_of(spelled, True, name).with_nulls(if_any(nans))
