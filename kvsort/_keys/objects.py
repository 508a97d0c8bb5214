"""Python's objects as text, numbers or times, with their nulls set apart."""

import contextlib
import datetime
import decimal
import sys
from typing import Any

import numpy as np

from kvsort._keys.foreign import Text, with_nulls
from kvsort._sort.text.extents import Strings, locate_by_offsets

_FLOATS = (float, np.floating)
_INTEGERS = (int, np.integer, np.bool_)
_INSTANTS = (datetime.date, np.datetime64)
_DURATIONS = (datetime.timedelta, np.timedelta64)
_COMPLEMENT = bytes.maketrans(b"0123456789", b"9876543210")


def _null_types() -> set[type]:
    pandas = sys.modules.get("pandas")
    return {type(None), *([type(pandas.NA), type(pandas.NaT)] if pandas else [])}


def is_null(item: Any) -> bool:
    return type(item) in _null_types() or (isinstance(item, _FLOATS) and item != item)


def _all_are(kinds: set[type], *classes: Any) -> bool:
    return all(issubclass(kind, classes) for kind in kinds)


def _text(items: list[Any], nulls: np.ndarray | None, is_bytes: bool) -> Text:
    offsets, unit, bits = np.zeros(len(items) + 1, np.int64), 1, 8
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    whole: Any = b"".join(items) if is_bytes else "".join(items)
    if not is_bytes:
        # With one size for every character, their counts give the offsets.
        try:
            whole = whole.encode("latin-1")
        except UnicodeEncodeError:
            whole, unit = whole.encode("utf-32-le", "surrogatepass"), 4
            bits = int(np.frombuffer(whole, np.uint32).max()).bit_length()
    data, extents = np.frombuffer(whole, np.uint8), np.empty(2 * len(items), np.uint64)
    locate_by_offsets(offsets * unit, data, extents)
    return Text(Strings(extents, unit, bits), nulls, is_bytes, data)


def _spelled(number: Any) -> bytes:
    """Bytes that order as exact numbers of any size do: sign, exponent, and digits."""
    exact = decimal.Decimal(number.item() if isinstance(number, np.generic) else number)
    if not exact.is_finite() or not exact:
        return b"5" if exact.is_nan() else b"2" if not exact else b"0" if exact < 0 else b"4"
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    size = b"%020d%s" % (exact.adjusted() + 10**19, digits.encode())
    return b"3" + size if exact > 0 else b"1" + size.translate(_COMPLEMENT) + b"~"


def _numbers(items: list[Any], kinds: set[type], nulls: np.ndarray | None) -> np.ndarray | Text:
    if _all_are(kinds, *_INTEGERS):
        for dtype in [np.bool_] if _all_are(kinds, bool, np.bool_) else [np.int64, np.uint64]:
            with contextlib.suppress(OverflowError):
                return with_nulls(np.fromiter(map(int, items), dtype, len(items)), nulls)
    elif _all_are(kinds, float, np.float32, np.float16):
        return with_nulls(np.array(items, np.float64), nulls)
    spelled = list(map(_spelled, items))
    nans = np.fromiter(map(b"5".__eq__, spelled), bool, len(items))
    return _text(spelled, nans if nulls is None else nulls | nans, True)


def as_time(item: Any) -> Any:
    """NumPy's form of a date, a time or a duration. A time in a zone becomes UTC."""
    if hasattr(item, "to_numpy"):  # pandas' have nanoseconds.
        return item.to_numpy()
    if isinstance(item, datetime.datetime):
        offset = item.utcoffset() or datetime.timedelta()
        return np.datetime64(item.replace(tzinfo=None), "us") - np.timedelta64(offset)
    if isinstance(item, datetime.time):
        return as_time(datetime.datetime.combine(datetime.date(1970, 1, 1), item)) - np.datetime64(
            0, "D"
        )
    return np.datetime64(item) if isinstance(item, _INSTANTS) else np.timedelta64(item)


def _times(items: list[Any], nulls: np.ndarray | None, name: str) -> np.ndarray:
    if len({item.tzinfo is None for item in items if hasattr(item, "tzinfo")}) > 1:
        raise TypeError(f"{name} mixes times in a zone with naive ones, which have no order")
    each = list(map(as_time, items))
    times = np.array(each)
    for given, kept in zip(each, times, strict=True):
        if given.dtype != times.dtype and given == given and kept.astype(given.dtype) != given:
            raise TypeError(f"{name} holds {given}, which {times.dtype} cannot: use one unit")
    return with_nulls(times, nulls)


def read_objects(objects: np.ndarray, name: str) -> np.ndarray | Text:
    """What flat objects are ordered by. None, pandas' NA and NaT, and NaN among text are nulls."""
    items, absent = objects.tolist(), _null_types()
    kinds, nulls = set(map(type, items)), None
    has_text = any(issubclass(kind, str | bytes) for kind in kinds)
    if kinds & absent or (has_text and any(issubclass(kind, _FLOATS) for kind in kinds)):
        flags = [
            type(x) in absent or (has_text and isinstance(x, _FLOATS) and x != x) for x in items
        ]
        nulls = np.array(flags, bool)
        real = next((x for x, flag in zip(items, flags, strict=True) if not flag), 0)
        stand_in = real[:0] if isinstance(real, str | bytes) else real
        items = [stand_in if flag else x for x, flag in zip(items, flags, strict=True)]
        kinds = set(map(type, items))
    if not items:
        return np.empty(0)
    if _all_are(kinds, str) or _all_are(kinds, bytes):
        return _text(items, nulls, _all_are(kinds, bytes))
    if any(_all_are(kinds, *each) for each in (_INSTANTS, _DURATIONS, [datetime.time])):
        return _times(items, nulls, name)
    is_real = _all_are(kinds, *_INTEGERS, float, np.float32, np.float16, decimal.Decimal)
    if is_real and np.timedelta64 not in kinds:
        return _numbers(items, kinds, nulls)
    if _all_are(kinds, complex, float):
        return with_nulls(np.array(items, np.complex128), nulls)
    held = ", ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(
        f"{name} must be all text, all bytes, all numbers or all times, but holds {held}"
    )
