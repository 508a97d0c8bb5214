"""Python's objects as text, numbers or times, with their nulls set apart."""

import contextlib
import datetime
import decimal
import numbers as abstract
import sys
from typing import Any

import numpy as np

from kvsort._columns.column import (
    Column,
    Complex,
    Records,
    Scalars,
    if_any,
    intervals,
    null_column,
    numbers,
    periods,
)
from kvsort._columns.text import Text, at_extents, text_in, text_of
from kvsort._columns.times import DURATIONS, INSTANTS, TIMES, is_zoned, time_array
from kvsort._text.objects import locate_objects

_FLOATS = (float, np.float32, np.float16)
_INTEGERS = (int, np.integer, np.bool_)
REAL_NUMBERS = (abstract.Real, decimal.Decimal, np.bool_)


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
    return text_in([at_extents(extents)], False, name).with_nulls(others if rest else None)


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
        return periods(ordinals, items[0].freqstr)
    if _all_are(kinds, *_from_pandas("Interval")) and len({x.closed for x in items}) == 1:
        left, right = ([getattr(item, end) for item in items] for end in ("left", "right"))
        left_ends, right_ends = (_typed(ends, set(map(type, ends)), name) for ends in (left, right))
        return intervals(left_ends, right_ends, items[0].closed)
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
    others = str, bytes, dict, *TIMES, *_from_pandas("Period", "Interval")
    nulls = _find_nulls(items, kinds, any(issubclass(kind, others) for kind in kinds))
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
