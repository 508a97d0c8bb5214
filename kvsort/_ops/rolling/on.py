"""The arguments `on` and `window`, as times of 64 bits and a `Duration` in their own unit."""

import math
import numbers
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Categories, Column, Decimals, Numbers, Scalars
from kvsort._columns.times import DURATIONS, TIMES, exact_time
from kvsort._containers import refuse_losses, unnested
from kvsort._containers._indexes import check_indexes
from kvsort._encoding.nulls import NO_NULLS, Nullable, without_nulls
from kvsort._encoding.rules import key_order
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.dialect.arrays import as_dtype, bits_of_array, empty
from kvsort._keys.keys import Keys, read_keys
from kvsort._njit.checks import require
from kvsort._ops.rolling.timeline import Duration, Timeline, timeline_of

_LONGEST_GAP = 2**64 - 1
_NOT_POSITIVE = "window must be positive and finite"
_WRONG_LENGTH = "on must be 1-D, with a time for each place along the axis"


def _as_ticks(column: Scalars) -> tuple[np.ndarray, Fraction]:
    """Exact numbers, such as decimals, counted from the lowest in a unit that divides them all."""
    is_given = np.ones(column.size, bool) if column.nulls is None else ~column.nulls
    try:
        exact = list(map(Fraction, column.values[is_given]))
    except (ValueError, OverflowError):
        raise ValueError("on must be finite, unless it is floats: use None for a gap") from None
    unit, lowest = Fraction(1, math.lcm(*{x.denominator for x in exact})), min(exact, default=0)
    if (max(exact, default=0) - lowest) / unit > _LONGEST_GAP:
        raise ValueError("on has more digits than 64 bits can hold: round it")
    ticks = np.zeros(column.size, np.uint64)
    ticks[is_given] = [int((x - lowest) / unit) for x in exact]
    return ticks, unit


def _times_in(column: Column) -> tuple[np.ndarray, Fraction | int]:
    """The times, and their unit: in attoseconds, if they are not plain numbers.

    They are a copy, since kernels rely on their order, which another thread could change.
    """
    if isinstance(column, Decimals):
        column = column.as_scalars()
    if isinstance(column, Scalars) and not any(isinstance(x, TIMES) for x in column.values):
        return _as_ticks(column)
    if not isinstance(column, Numbers) or column.meaning or column.values.dtype.kind == "b":
        dtype = column.meaning or column.items(slice(0)).dtype
        raise TypeError(f"on must be times of one unit or real numbers, not {dtype}")
    values = column.native()
    if values.dtype.kind not in "mM":
        return values.astype({"i": "i8", "u": "u8"}.get(values.dtype.kind, "f8")), 1
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] in "YM":
        values = values.astype("M8[D]")
    kind, unit = exact_time(np.ones(1, values.dtype.str.replace("M8", "m8"))[0])
    if kind == "months" or not unit:
        raise TypeError(f"on must have a unit of fixed length, not {values.dtype}")
    return values.copy(), int(unit)


def _length_of(window: Any, is_time: bool) -> Fraction:
    is_duration, is_real = isinstance(window, DURATIONS), isinstance(window, numbers.Real | Decimal)
    if is_duration != is_time or not (is_duration or is_real):
        wanted = "a duration, such as np.timedelta64(5, 'm')," if is_time else "a number"
        beside = "times" if is_time else "numbers"
        raise TypeError(f"window must be {wanted} when on has {beside}, not {window!r}")
    kind, length = exact_time(window) if is_time else ("number", window)
    if kind == "months":
        raise ValueError(f"window must have a fixed length, which {window} has not: use days")
    if isinstance(length, bool) or length != length or not 0 < length < math.inf:
        raise ValueError(f"{_NOT_POSITIVE}, with a unit if it is a duration, not {window!r}")
    return Fraction(length.item() if isinstance(length, np.generic) else length)


def _duration_of(length: Fraction, of_floats: bool) -> Duration:
    if of_floats:
        length = min(length, Fraction(sys.float_info.max))
        nearest = float(length) or math.ulp(0)
        return Duration(0, False, nearest, float(length - Fraction(nearest)))
    ticks = min(math.floor(length), _LONGEST_GAP)
    return Duration(np.uint64(ticks).view(np.int64).item(), ticks == length, 0.0, 0.0)


def read_timeline(keys: Keys, on: Any, window: Any, closed: int) -> Timeline:
    """It takes the keys' groups over, since its own order has them."""
    refuse_losses(on, "on")
    check_indexes(keys.given | {"on": on}, keys.layout.axis)
    column = column_of(read_keys(unnested(on, "on"), "on"), "on")
    if column.shape != (keys.length,):
        raise ValueError(f"{_WRONG_LENGTH}: {keys.length} of them, not of shape {column.shape}")
    column = column.expanded() if isinstance(column, Categories) else column
    (values, unit), nulls = _times_in(column), NO_NULLS if column.nulls is None else column.nulls
    # A column that has no time at all may be of any dtype, as its reader had nothing to go by.
    is_time = (
        values.dtype.kind in "mM" if nulls.sum() < values.size else isinstance(window, DURATIONS)
    )
    duration = _duration_of(_length_of(window, is_time) / unit, values.dtype.kind == "f")
    groups, keys.groups = keys.groups, None
    borders = np.array([0, keys.length], np.uint64)
    if groups is not None:
        grouped, borders = groups.positions(), groups.rows(keys.length).offsets
        values, nulls = groups.gathered(values, 0), nulls[grouped] if nulls.size else nulls
    times = Nullable(values, nulls, key_order(values.dtype, False, "numpy"))
    timeline = timeline_of(times, borders, duration, closed, keys.threads)
    if groups is None or groups.count == 1:
        return timeline
    return timeline._replace(positions=grouped.take(timeline.positions.view(np.int64)))


def check_types(kinds: Kinds) -> None:
    """Of an `@njit` caller's `on` and `window`."""
    on, window = kinds["on"], types.unliteral(kinds["window"])
    require(isinstance(on, types.Array) and on.ndim == 1, "on", "a 1-D array", on)
    if isinstance(on.dtype, types.NPDatetime | types.NPTimedelta):
        fits = window == types.NPTimedelta(on.dtype.unit) and on.dtype.unit not in "YM"
        require(fits, "window", "a timedelta64 in the unit of on, of a fixed length,", window)
    else:
        require(isinstance(on.dtype, types.Integer | types.Float), "on", "times or numbers", on)
        require(isinstance(window, types.Integer | types.Float), "window", "a number", window)


@overload(read_timeline, strict=False)
def _typed_timeline(keys: Any, on: Any, window: Any, closed: Any) -> Any:
    given = as_dtype(on.dtype)
    wide = given if given.kind in "mM" else np.dtype(f"{given.kind}8")
    order, of_floats = key_order(wide, False, "numpy"), given.kind == "f"
    is_float = isinstance(window, types.Float)
    number = np.float64 if is_float else np.uint64 if window == types.uint64 else np.int64

    def of_array(keys: Any, on: Any, window: Any, closed: Any) -> Timeline:
        length = number(window)
        if on.size != keys.length:
            raise ValueError(_WRONG_LENGTH)
        if not 0 < length < math.inf:
            raise ValueError(_NOT_POSITIVE)
        nearest, is_long = np.float64(length), is_float and length >= 2.0**64
        ticks: Any = np.int64(-1) if is_long else np.int64(np.uint64(length))
        is_whole = not is_long and nearest == np.floor(nearest)
        if of_floats:
            error = 0 if is_float else ticks - np.int64(np.uint64(nearest))
            duration = Duration(ticks, is_whole, nearest, np.float64(error))
        else:
            duration = Duration(ticks, is_whole, 0.0, 0.0)
        values, borders = empty(on.size, wide), empty(2, np.uint64)
        for i in range(on.size):
            values[i] = on[i]
        borders[0], borders[1] = 0, on.size
        return timeline_of(
            without_nulls(bits_of_array(values), order), borders, duration, closed, 1
        )

    return of_array
