"""What compiled code looks for among an array's keys."""

from typing import Any

import numpy as np
from numba.extending import overload

from kvsort._jit.compiler.operands import is_operand
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import as_bytes, empty, view_as
from kvsort._keys.rounding import AS_OTHER, Rounding, reading_for, round_numbers
from kvsort._njit.forms import as_flat, kind_of


def _share_a_unit(keys: Any, queries: Any) -> Any:
    """For times of one kind. `@njit` callers' units were checked at compile time."""


@overload(_share_a_unit, strict=False)
def _typed_share_a_unit(keys: Any, queries: Any) -> Any:
    if is_operand(keys):
        return lambda keys, queries: keys.dtype == queries.dtype
    return lambda keys, queries: True


def _count_of(queries: Any) -> Any:
    """As `np.size`."""


@overload(_count_of, strict=False)
def _typed_count_of(queries: Any) -> Any:
    if is_operand(queries) or hasattr(queries, "ndim"):
        return lambda queries: queries.size
    return lambda queries: 1


@driver
def _rounded(numbers: np.ndarray, count: int, how: Rounding, like: np.ndarray) -> Any:
    nears, error_signs = empty(count, like.dtype), empty(max(count, 1), np.int8)
    if count:
        round_numbers(numbers, how, nears, error_signs)
    return nears, error_signs


@driver
def rounded_to(keys: Any, like: np.ndarray, queries: Any, descending: bool, is_total: bool) -> Any:
    """Flat queries as the keys' bits, and their error signs: one each, or one for all."""
    source, target, count = (
        reading_for(kind_of(queries)),
        reading_for(kind_of(keys)),
        _count_of(queries),
    )
    is_same = kind_of(queries) == kind_of(keys)
    if AS_OTHER in (source, target) and not (is_same and _share_a_unit(keys, queries)):
        raise TypeError("queries must have the keys' dtype, unless both are real numbers")
    numbers = as_bytes(as_flat(queries))
    if not is_same:
        return _rounded(numbers, count, Rounding(source, target, descending, is_total), like)
    error_signs = empty(1, np.int8)
    error_signs[0] = 0
    return view_as(numbers, like.dtype, (count,)), error_signs
