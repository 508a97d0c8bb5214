"""Times in another unit, for exact comparison: each becomes a neighbour there, and a lean."""

import datetime
import functools
import struct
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
# The calendar repeats every 400 years, which takes any date into the range of Python's.
_CYCLE_MONTHS, _CYCLE_DAYS = 4800, 146_097
_TICKS, _INT64 = struct.Struct("q"), np.dtype(np.int64)
_NAT, _LAST = -(2**63), 2**63 - 1

_NUMPY_TIMES = (np.datetime64, np.timedelta64)
PYTHON_TIMES = (datetime.date, datetime.timedelta)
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


_PYTHON_DTYPES = np.dtype("m8[ns]"), np.dtype("M8[ns]")


def round_time(time: Any, dtype: np.dtype, name: str) -> tuple[np.ndarray, int]:
    """One of Python's, pandas' or NumPy's times, or an integer. Zoned times count in UTC."""
    source: np.dtype
    if isinstance(time, _NUMPY_TIMES):
        source, ticks = time.dtype, _TICKS.unpack(time.data)[0]
        is_missing = ticks == _NAT
    elif time is None or time != time:
        source, is_missing = dtype, True
    elif isinstance(time, PYTHON_TIMES):
        source, is_missing = _PYTHON_DTYPES[isinstance(time, datetime.date)], False
        if hasattr(time, "asm8"):  # pandas' times have other units, and a wider range.
            return round_time(time.asm8, dtype, name)
        if isinstance(time, datetime.datetime):
            time = time.replace(tzinfo=None) - _EPOCH - (time.utcoffset() or datetime.timedelta())
        elif isinstance(time, datetime.date):
            time = time - _EPOCH.date()
        ticks = time // _MICROSECOND * 1000
    elif isinstance(time, int | np.integer):
        source, ticks, is_missing = _INT64, int(time), False
    else:
        raise _refusal(name, type(time).__name__, dtype)
    units = _units(source, dtype, name)
    ticks, lean = (_NAT, 0) if is_missing else _round_ticks(ticks, *units)
    return np.array(ticks, _INT64), lean


def round_times(times: np.ndarray, dtype: np.dtype, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Flat times, or integers, in native byte order."""
    old, new = _units(times.dtype, dtype, name)
    is_time = times.dtype.kind in "mM"
    ticks = times.view(np.int64) if is_time else times
    if is_time and old[0] == new[0] and old[1] and new[1] % old[1] == 0 < new[1] // old[1] <= _LAST:
        whole, rest = np.divmod(ticks, new[1] // old[1])
        leans = (rest > 0).view(np.int8)
    elif (
        is_time and old[0] == new[0] and new[1] and old[1] % new[1] == 0 < old[1] // new[1] <= _LAST
    ):
        factor = old[1] // new[1]
        leans = np.sign(ticks - ticks.clip(-(_LAST // factor), _LAST // factor)).astype(np.int8)
        whole = np.where(leans, leans.astype(np.int64) * _LAST, ticks * factor)
    else:
        pairs = np.array([_round_ticks(int(each), old, new) for each in ticks.tolist()], np.int64)
        whole, leans = pairs[:, 0].copy(), pairs[:, 1].astype(np.int8)
    if is_time:
        whole[ticks == _NAT], leans[ticks == _NAT] = _NAT, 0
    return whole.view(dtype), leans
