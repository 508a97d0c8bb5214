"""All that is known of times: reading Python's, and changing units without losing anything.

A time in another unit becomes a neighbour there and an *error sign*: that of what was lost.
"""

import datetime
import functools
import math
import struct
from fractions import Fraction
from typing import Any

import numpy as np

_SECOND = 10**18
_DAY = 86_400 * _SECOND
# Years and months are counted in months, and the other units in attoseconds.
_MONTHS = {"Y": 12, "M": 1}
_ATTOSECONDS = {"W": 7 * _DAY, "D": _DAY, "h": 3600 * _SECOND, "m": 60 * _SECOND}
_ATTOSECONDS |= {
    unit: _SECOND // 1000**i for i, unit in enumerate(("s", "ms", "us", "ns", "ps", "fs", "as"))
}
_MICROSECOND = datetime.timedelta(microseconds=1)
_EPOCH = datetime.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)
# From this many ticks on, the gap between two times might be rounded as a float, or overflow.
_FIRST_INEXACT_GAP = 2.0**52
# The calendar repeats every 400 years, which takes any date into the range of Python's.
_CYCLE_MONTHS, _CYCLE_DAYS = 4800, 146_097
_TICKS, _INT64 = struct.Struct("q"), np.dtype(np.int64)
_NAT, _LAST = -(2**63), 2**63 - 1

_NUMPY_TIMES = (np.datetime64, np.timedelta64)
INSTANTS = (datetime.date, np.datetime64)
DURATIONS = (datetime.timedelta, np.timedelta64)
TIMES = (*INSTANTS, *DURATIONS, datetime.time)
_DAYS, _INSTANT, _DURATION = map(np.dtype, ("M8[D]", "M8[us]", "m8[us]"))
Unit = tuple[bool, int]  # Whether it is counted in months, and its size. 0 fits any unit.


@functools.cache
def _unit_of(dtype: np.dtype) -> Unit:
    name, count = np.datetime_data(dtype) if dtype.kind in "mM" else ("generic", 0)
    return name in _MONTHS, count * (_MONTHS | _ATTOSECONDS).get(name, 0)


def _refusal(name: str, given: Any, dtype: np.dtype) -> TypeError:
    return TypeError(f"{name} of {given} cannot be compared with {dtype} keys")


def _start_of_month(months: int) -> int:
    cycles, rest = divmod(months, _CYCLE_MONTHS)
    days = (datetime.datetime(1970 + rest // 12, rest % 12 + 1, 1) - _EPOCH).days
    return (cycles * _CYCLE_DAYS + days) * _DAY


def _month_of(attoseconds: int) -> int:
    cycles, days = divmod(attoseconds // _DAY, _CYCLE_DAYS)
    date = _EPOCH + datetime.timedelta(days)
    return cycles * _CYCLE_MONTHS + 12 * (date.year - 1970) + date.month - 1


def _round_ticks(ticks: int, source: Unit, target: Unit) -> tuple[int, int]:
    amount, is_past = ticks * source[1], False
    if not source[1] or not target[1]:
        amount, target = ticks, (False, 1)
    elif source[0] and not target[0]:
        amount = _start_of_month(amount)
    elif target[0] and not source[0]:
        amount, is_past = _month_of(amount), _start_of_month(_month_of(amount)) < amount
    whole, rest = divmod(amount, target[1])
    if _NAT < whole <= _LAST:
        return whole, int(is_past or rest > 0)
    return (_LAST, 1) if whole > 0 else (_NAT + 1, -1)


@functools.cache
def _units(source: np.dtype, target: np.dtype, name: str) -> tuple[Unit, Unit]:
    old, new = _unit_of(source), _unit_of(target)
    # Integers count a duration's own ticks. A month is no fixed number of days.
    fits = source.kind == target.kind or (target.kind == "m" and source.kind in "biu")
    if not fits or (target.kind == "m" and old[1] and new[1] and old[0] != new[0]):
        raise _refusal(name, source, target)
    return old, new


def _ticks_of(time: Any) -> tuple[np.dtype, int]:
    """One time, in its own unit. A zoned one counts in UTC, and a time of day from midnight."""
    time = getattr(time, "asm8", time)  # pandas' times have other units, and a wider range.
    if isinstance(time, _NUMPY_TIMES):
        return time.dtype, _TICKS.unpack(time.data)[0]
    if isinstance(time, datetime.timedelta):
        return _DURATION, time // _MICROSECOND
    if isinstance(time, datetime.time):
        return _DURATION, _ticks_of(datetime.datetime.combine(_EPOCH, time))[1]
    if isinstance(time, datetime.datetime):
        return _INSTANT, (
            time - (_EPOCH if time.utcoffset() is None else _UTC_EPOCH)
        ) // _MICROSECOND
    return _DAYS, time.toordinal() - _EPOCH.toordinal()


def is_zoned(times: list[Any], kinds: set[type], name: str) -> bool | None:
    """Whether these objects are times in a zone. None if they are NumPy's, or durations."""
    if not any(issubclass(kind, datetime.datetime | datetime.time) for kind in kinds):
        return False if datetime.date in kinds else None
    zones = {time.tzinfo is not None for time in times if hasattr(time, "tzinfo")}
    if len(zones) > 1:
        raise TypeError(f"{name} mixes times in a zone with naive ones, which have no order")
    return zones.pop()


def time_array(times: list[Any], kinds: set[type]) -> np.ndarray | None:
    """Objects in the finest of their units, or None if that cannot hold them all."""
    if kinds == {datetime.date}:
        days = np.fromiter(map(datetime.date.toordinal, times), np.int64, len(times))
        return (days - _EPOCH.toordinal()).view(_DAYS)
    dtypes, ticks = zip(*map(_ticks_of, times), strict=True)
    try:
        dtype = functools.reduce(np.promote_types, set(dtypes))
        if len(set(dtypes)) == 1:
            return np.array(ticks, np.int64).view(dtype)
    except (OverflowError, TypeError):  # Too many ticks, or months beside days.
        return None
    nears, error_signs = zip(*(round_time(time, dtype, "times") for time in times), strict=True)
    return None if any(error_signs) else np.array(nears).view(dtype)


def exact_time(time: Any) -> tuple[str, int | float]:
    """Its kind, and a number that compares exactly with those of other times of that kind."""
    dtype, ticks = _ticks_of(time)
    if ticks == _NAT and isinstance(time, _NUMPY_TIMES):
        return dtype.kind, math.nan
    if dtype.kind == "m" and _unit_of(dtype)[0]:
        return "months", ticks * _unit_of(dtype)[1]
    in_months, size = _unit_of(dtype)
    return dtype.kind, _start_of_month(ticks * size) if in_months else ticks * size


def round_time(time: Any, dtype: np.dtype, name: str) -> tuple[np.ndarray, int]:
    """One of Python's, pandas' or NumPy's times, or an integer."""
    if isinstance(time, _NUMPY_TIMES) or (isinstance(time, TIMES) and time == time):
        source, ticks = _ticks_of(time)
    elif time is None or time != time:
        return np.array(_NAT, _INT64), 0
    elif isinstance(time, int | np.integer):
        source, ticks = _INT64, int(time)
    else:
        raise _refusal(name, type(time).__name__, dtype)
    units = _units(source, dtype, name)
    is_missing = ticks == _NAT and isinstance(time, _NUMPY_TIMES)
    ticks, error_sign = (_NAT, 0) if is_missing else _round_ticks(ticks, *units)
    return np.array(ticks, _INT64), error_sign


def in_dtype_of(keys: Any, queries: Any) -> np.ndarray | None:
    """Times with the very dtype object of an array of times, if they lack it and lose nothing.

    Equal dtypes of times are seldom one object, and an entry compares only their addresses.
    """
    if type(keys) is not np.ndarray or (dtype := keys.dtype).kind not in "mM" or not dtype.isnative:
        return None
    if type(queries) is dtype.type:
        ticks, error_sign = round_time(queries, dtype, "queries")
        return None if error_sign else ticks.view(dtype)
    is_twin = type(queries) is np.ndarray and queries.dtype is not dtype and queries.dtype == dtype
    return queries.view(dtype) if is_twin else None


def round_times(times: np.ndarray, dtype: np.dtype, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Flat times, or integers, in native byte order."""
    old, new = _units(times.dtype, dtype, name)
    is_time = times.dtype.kind in "mM"
    ticks = times.view(np.int64) if is_time else times
    if is_time and old[0] == new[0] and old[1] and new[1] % old[1] == 0 < new[1] // old[1] <= _LAST:
        whole, rest = np.divmod(ticks, new[1] // old[1])
        error_signs = (rest > 0).view(np.int8)
    elif (
        is_time and old[0] == new[0] and new[1] and old[1] % new[1] == 0 < old[1] // new[1] <= _LAST
    ):
        factor = old[1] // new[1]
        error_signs = np.sign(ticks - ticks.clip(-(_LAST // factor), _LAST // factor)).astype(
            np.int8
        )
        whole = np.where(error_signs, error_signs.astype(np.int64) * _LAST, ticks * factor)
    else:
        pairs = np.array([_round_ticks(int(each), old, new) for each in ticks.tolist()], np.int64)
        whole, error_signs = pairs[:, 0].copy(), pairs[:, 1].astype(np.int8)
    if is_time:
        whole[ticks == _NAT], error_signs[ticks == _NAT] = _NAT, 0
    return whole.view(dtype), error_signs


def _nearest(step: Fraction) -> int:
    return math.ceil(abs(step) - Fraction(1, 2)) * (1 if step > 0 else -1)


def blend_times(near: np.ndarray, far: np.ndarray, share: np.ndarray, is_mean: bool) -> np.ndarray:
    """The nearest tick to `near + (far - near) * share`.

    Half a tick is dropped as NumPy drops it: from the step, or from a mean.
    """
    starts, ends, shares = np.broadcast_arrays(near.view(np.int64), far.view(np.int64), share)
    sign, base = (1, starts * (shares == 0)) if is_mean else (-1, starts)
    steps = (ends + sign * starts) * shares
    ticks = np.copysign(np.ceil(np.abs(steps) - 0.5), steps).astype(np.int64) + base
    is_large = np.abs(ends.astype(np.float64) + sign * starts) >= _FIRST_INEXACT_GAP
    large = zip(*(each[is_large].tolist() for each in (starts, ends, shares, base)), strict=True)
    ticks[is_large] = [
        _nearest((b + sign * a) * Fraction(part)) + plus for a, b, part, plus in large
    ]
    return ticks.view(near.dtype)
