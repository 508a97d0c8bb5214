"""What is looked for among numbers or times: read exactly, and rounded to the keys' dtype.

Each query becomes a neighbour in that dtype and a *lean*, which is the sign of what was lost.
"""

import array
import functools
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from kvsort._columns.column import Column, Unordered, if_any, unordered
from kvsort._columns.objects import REAL_NUMBERS
from kvsort._columns.times import TIMES, round_time, round_times
from kvsort._containers import is_array_class, refuse_units
from kvsort._encoding.rules import is_ml_float, key_order
from kvsort._host.loading import load
from kvsort._keys.keys import read_keys
from kvsort._keys.rounding import Rounded, as_ordinary, limits_of, rounding

_EXACT_OBJECTS = (*REAL_NUMBERS, *TIMES)
_READ_AS_THEY_ARE = (list, tuple, range, str, bytes, bytearray, memoryview, array.array)


def _is_bare_collection(value: object) -> bool:
    """Whether NumPy would not read it as an array of its items: a set, or a dict's keys, say."""
    return isinstance(value, Collection) and not (
        isinstance(value, _READ_AS_THEY_ARE) or is_array_class(type(value))
    )


def read_queries(queries: Any, name: str, keys: object = None) -> np.ndarray | Column:
    """As `read_keys`, but a list of numbers that NumPy would round stays a list of objects.

    So does any list that is sought among `keys` whose categories can be any objects.
    """
    refuse_units(queries, name)
    if type(queries) is not np.ndarray and _is_bare_collection(queries):
        queries = list(queries)
    if isinstance(getattr(keys, "dictionary", None), Unordered) and isinstance(queries, list):
        found = unordered(np.fromiter(queries, object), f"{name} has no order")
        return found.with_nulls(if_any(np.array([x is None or x != x for x in queries], bool)))
    if not isinstance(queries, list | tuple):
        return read_keys(queries, name)
    kinds = set(map(type, queries))
    if len(kinds) > 1 and all(issubclass(kind, _EXACT_OBJECTS) for kind in kinds):
        return np.array(queries, object)
    try:
        return read_keys(queries, name)
    except TypeError:
        if all(isinstance(each, _EXACT_OBJECTS) for each in np.array(queries, object).flat):
            return np.array(queries, object)
        raise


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
    """One number or time of any class, as an array with no dimensions, and its error sign."""
    if type(query) is dtype.type and query.dtype == dtype:
        return np.asarray(query), 0
    if dtype.kind in "mM":
        return round_time(query, dtype, name)
    if type(query) is not int and type(query) is not float:
        if isinstance(query, TIMES):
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
    nears, error_signs = _round_numbers(np.array([beyond]), dtype, descending, ordering)
    return nears.reshape(()), int(error_signs[0]) or (0 if is_special else -1 if beyond > 0 else 1)


def rounded(
    queries: np.ndarray, dtype: np.dtype, descending: bool, ordering: str, name: str
) -> Rounded:
    """Flat numbers, times or objects in a native dtype, with an error sign each or one for all."""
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
        ticks, error_signs = _round_numbers(flat.view(np.int64), dtype, descending, ordering)
        nan = _round_numbers(np.array([np.nan]), dtype, descending, ordering)
        ticks[np.isnat(flat)], error_signs[np.isnat(flat)] = nan
        return ticks, error_signs
    if flat.dtype.kind in "mM":
        raise TypeError(f"{name} of {flat.dtype} cannot be compared with {dtype} keys")
    return _round_numbers(flat, dtype, descending, ordering)
