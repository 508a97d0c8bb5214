"""What is looked for among numbers or times: read exactly, and rounded to the keys' dtype.

Each query becomes a neighbour in that dtype and a *lean*, which is the sign of what was lost.
"""

import functools
import math
import numbers
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from kvsort._containers import time_zone
from kvsort._encoding.rules import is_ml_float, key_order
from kvsort._host.loading import load
from kvsort._keys.keys import key_array
from kvsort._keys.stand_ins import is_plain
from kvsort._keys.times import PYTHON_TIMES, round_time, round_times
from kvsort._ops.rounding import Rounded, as_ordinary, limits_of, rounding

_TIMES = (np.datetime64, np.timedelta64, *PYTHON_TIMES)
_EXACT_OBJECTS = (numbers.Real, Decimal, np.bool_, *_TIMES)


def _is_exact_object(item: Any) -> bool:
    return isinstance(item, _EXACT_OBJECTS)


def read_queries(queries: Any, name: str) -> Any:
    """As `key_array`, but numbers and times that no one dtype holds stay as objects."""
    if _is_exact_object(queries) and not isinstance(queries, np.generic | float):
        is_small = isinstance(queries, int) and -(2**63) <= queries < 2**63
        return np.array(queries, None if is_small else object)
    if type(queries) is np.ndarray:
        return queries
    if isinstance(queries, list | tuple) and (kinds := set(map(type, queries))):
        is_mixed = len(kinds) > 1 or not kinds <= {int, float, bool}
        if is_mixed and all(issubclass(kind, _EXACT_OBJECTS) for kind in kinds):
            return np.array(queries, object)
    try:
        return key_array(queries, name)
    except TypeError:
        if isinstance(queries, list | tuple) and can_round(objects := np.array(queries, object)):
            return objects
        raise


def can_round(queries: Any) -> bool:
    is_objects = type(queries) is np.ndarray and queries.dtype.kind == "O"
    return all(map(_is_exact_object, queries.flat)) if is_objects else is_plain(queries)


def _zones(given: Any, array: Any) -> Iterable[bool | None]:
    """Whether each kind of time in it has a zone."""
    if type(array) is not np.ndarray or array.dtype.kind != "O":
        return [] if array.dtype.kind != "M" else [time_zone(given)]
    dates = (each for each in array.flat if isinstance(each, PYTHON_TIMES[0]) and each == each)
    return {getattr(each, "tzinfo", None) is not None for each in dates}


def check_zones(first: tuple[Any, Any], second: tuple[Any, Any], name: str) -> None:
    """Each is an argument and its array."""
    # Keys that are objects would all be read, which queries that are no times can spare them.
    if (zones := {*_zones(*second)}) and {True, False} <= {*zones, *_zones(*first)}:
        raise TypeError(f"{name} and the keys mix naive times with zoned ones: give them a zone")


def _round_numbers(
    queries: np.ndarray, dtype: np.dtype, descending: bool, ordering: str
) -> Rounded:
    convert, wide, limits, ends = rounding(queries.dtype, dtype)
    with np.errstate(all="ignore"):
        widened = queries.astype(wide, copy=False)
        if wide.kind == "f":
            if queries.dtype.name.endswith("fnuz"):
                widened[np.isnan(widened)] = np.nan  # Its one NaN has the sign bit, but is +NaN.
            if dtype.kind in "biu":
                widened = as_ordinary(widened, descending, ordering == "total")
            elif ordering == "total" and key_order(dtype, False, ordering).negative_nan:
                ordinary = as_ordinary(widened, descending, True)  # These have no negative NaN.
                widened = np.where(np.signbit(widened), ordinary, widened)
        return convert(widened, limits, ends)


@functools.cache
def _finite_range(dtype: np.dtype) -> tuple[bool, Any, Any]:
    if dtype.kind in "biu":
        return True, *limits_of(dtype)
    known = (load("ml_dtypes") if is_ml_float(dtype) else np).finfo(dtype)
    return False, float(known.min), float(known.max)


def round_one(query: Any, dtype: np.dtype, descending: bool, ordering: str, name: str) -> Any:
    """One number or time of any class, as an array with no dimensions, and its lean."""
    if type(query) is dtype.type and query.dtype == dtype:
        return np.asarray(query), 0
    if dtype.kind in "mM":
        return round_time(query, dtype, name)
    if type(query) is not int and type(query) is not float:
        if isinstance(query, _TIMES):
            raise TypeError(
                f"{name} of {type(query).__name__} cannot be compared with {dtype} keys"
            )
        query = query.item() if isinstance(query, np.generic) else query
    is_whole, low, high = _finite_range(dtype)
    if query == query and low <= query <= high and (query or math.copysign(1, query) > 0):
        near = np.array(math.floor(query) if is_whole else float(query), dtype)
        value = near.item()
        return near, (query > value) - (query < value)
    is_special = query != query or not query or query in (math.inf, -math.inf)
    beyond = float(query) if is_special else math.inf if query > high else -math.inf
    nears, leans = _round_numbers(np.array([beyond]), dtype, descending, ordering)
    return nears.reshape(()), int(leans[0]) or (0 if is_special else -1 if beyond > 0 else 1)


def rounded(
    queries: np.ndarray, dtype: np.dtype, descending: bool, ordering: str, name: str
) -> Rounded:
    """Flat queries that `can_round` in a native dtype, with a lean each or one for all."""
    if not queries.size:
        return np.empty(0, dtype), np.zeros(1, np.int8)
    if queries.dtype.kind == "O":
        nears, signs = zip(
            *(round_one(each, dtype, descending, ordering, name) for each in queries.flat),
            strict=True,
        )
        return np.array(nears).view(dtype), np.array(signs, np.int8)
    flat = queries.ravel()
    if not flat.dtype.isnative:
        flat = flat.byteswap().view(flat.dtype.newbyteorder())
    if flat.dtype == dtype:
        return flat, np.zeros(1, np.int8)
    if dtype.kind in "mM":
        return round_times(flat, dtype, name)
    if flat.dtype.kind == "m" and dtype.kind in "biu":  # Integers count a duration's ticks.
        ticks, leans = _round_numbers(flat.view(np.int64), dtype, descending, ordering)
        nan = _round_numbers(np.array([np.nan]), dtype, descending, ordering)
        ticks[np.isnat(flat)], leans[np.isnat(flat)] = nan
        return ticks, leans
    if flat.dtype.kind in "mM":
        raise TypeError(f"{name} of {flat.dtype} cannot be compared with {dtype} keys")
    return _round_numbers(flat, dtype, descending, ordering)
