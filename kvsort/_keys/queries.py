"""What is looked for among numbers or times: read exactly, and rounded to the keys' dtype.

Each query becomes a neighbour in that dtype and an error sign, which is that of what was lost.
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
from kvsort._keys.rounding import AS_OTHER, Rounding, reading_of, round_numbers

Rounded = tuple[np.ndarray, np.ndarray]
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


def _to_narrow_floats(floats: np.ndarray, dtype: np.dtype, is_total: bool) -> Rounded:
    """For float16, bfloat16 and float8, some of which lack infinities, -0.0 or a negative NaN."""
    if is_total and key_order(dtype, False, "total").negative_nan:
        ordinary = np.where(np.isnan(floats), -np.inf, np.minimum(floats, -math.ulp(0)))
        floats = np.where(np.signbit(floats), ordinary, floats)
    has_infinity = np.isinf(np.array(math.inf).astype(dtype))
    nears = (floats if has_infinity else floats.clip(*_finite_range(dtype)[1:])).astype(dtype)
    kept = nears.astype(np.float64)
    return nears, (floats > kept).view(np.int8) - (floats < kept).view(np.int8)


def _round_numbers(
    queries: np.ndarray, dtype: np.dtype, descending: bool, ordering: str
) -> Rounded:
    with np.errstate(all="ignore"):
        if reading_of(source := queries.dtype) == AS_OTHER:
            queries = queries.astype(np.float64)
            if source.name.endswith("fnuz"):
                queries[np.isnan(queries)] = np.nan  # Its one NaN has the sign bit, but is +NaN.
        is_narrow = reading_of(dtype) == AS_OTHER
        nears = np.empty(queries.size, np.float64 if is_narrow else dtype)
        how = Rounding(
            reading_of(queries.dtype), reading_of(nears.dtype), descending, ordering == "total"
        )
        round_numbers(queries, how, nears, error_signs := np.empty(queries.size, np.int8))
        if not is_narrow:
            return nears, error_signs
        nears, coarse_signs = _to_narrow_floats(nears, dtype, how.is_total)
        return nears, np.where(coarse_signs, coarse_signs, error_signs)


@functools.cache
def _finite_range(dtype: np.dtype) -> tuple[bool, Any, Any]:
    if dtype.kind in "biu":
        return (
            (True, 0, 1) if dtype.kind == "b" else (True, np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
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
