"""`searchsorted` of numbers in an array of them, when compiled."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.compiler.operands import is_operand
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import bits_of_array
from kvsort._jit.dialect.moves import with_any_stride
from kvsort._njit.checks import require, require_comparable, require_vector
from kvsort._njit.forms import (
    BY_DEFAULT,
    TOTAL,
    as_flat,
    kind_of,
    order_for,
    shape_of,
    with_own_dtype,
)
from kvsort._njit.queries import rounded_to
from kvsort._ops.search.numbers import BAD_SORTER, place_queries
from kvsort._sort.search import StridedKeys


def _where_they_lie(keys: Any) -> Any:
    """Their bits, as `StridedKeys` takes them."""


@overload(_where_they_lie, strict=False)
def _typed_where_they_lie(keys: Any) -> Any:
    if is_operand(keys):
        return lambda keys: keys.items
    return lambda keys: bits_of_array(with_any_stride(keys))


@driver
def searchsorted(
    sorted_keys: Any, queries: Any, side: int, sorter: Any, descending: bool, ordering: int
) -> Any:
    if sorted_keys.ndim != 1:
        raise ValueError("sorted_keys must be 1-D")
    if sorter is None:
        positions = absent(np.uint64)
    else:
        if sorter.size != sorted_keys.size:
            raise ValueError("sorter must be as long as sorted_keys")
        positions = bits_of_array(as_flat(sorter))
    keys = _where_they_lie(sorted_keys)
    nears, error_signs = rounded_to(sorted_keys, keys, queries, descending, ordering == TOTAL)
    for i in range(error_signs.size * descending):
        error_signs[i] = -error_signs[i]
    among = StridedKeys(keys, sorted_keys.strides[0], False, positions)
    order = order_for(kind_of(sorted_keys), 2 * (ordering != TOTAL) + descending)
    places = place_queries(among, order, (nears, error_signs), side == 1, ordering == BY_DEFAULT, 1)
    for i in range(places.size * is_present(positions)):
        if places[i] < 0:
            raise ValueError(BAD_SORTER)
    return with_own_dtype(sorted_keys, places, shape_of(queries))


def form_for(kinds: Kinds) -> Any:
    require_vector(kinds, "sorted_keys")
    require_comparable(kinds, "sorted_keys", "queries")
    if (sorter := kinds["sorter"]) != types.none:
        require_vector(kinds, "sorter")
        require(sorter.dtype in (types.int32, types.int64), "sorter", "int32 or int64", sorter)
    return searchsorted
