"""`searchsorted` for `@njit` callers."""

from typing import Any

import numpy as np
from numba import types

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._jit.dialect.moves import with_any_stride
from kvsort._njit.checks import require, require_comparable, require_vector
from kvsort._njit.forms import as_flat, order_of, rounded_to, shape_of, shaped
from kvsort._ops.search.numbers import BAD_SORTER, place_queries
from kvsort._sort.search import Lying


@driver
def searchsorted(
    sorted_keys: np.ndarray, queries: Any, side: int, sorter: Any, descending: bool, ordering: int
) -> Any:
    if sorter is None:
        positions = empty(0, np.uint64)
    else:
        if sorter.size != sorted_keys.size:
            raise ValueError("sorter must be as long as sorted_keys")
        positions = bits_of_array(as_flat(sorter))
    keys, order = with_any_stride(sorted_keys), order_of(sorted_keys, descending, ordering != 0)
    near, leans = rounded_to(keys, as_flat(queries), descending, ordering == 0)
    among = Lying(bits_of_array(keys), sorted_keys.strides[0], False, positions)
    sought = bits_of_array(near), -leans if descending else leans
    places = place_queries(among, order, sought, side == 1, 1)
    if positions.size and (places < 0).any():
        raise ValueError(BAD_SORTER)
    return shaped(places, shape_of(queries))


def form_for(kinds: Kinds) -> Any:
    require_vector(kinds, "sorted_keys")
    require_comparable(kinds, "sorted_keys", "queries")
    if (sorter := kinds["sorter"]) != types.none:
        require_vector(kinds, "sorter")
        require(sorter.dtype in (types.int32, types.int64), "sorter", "int32 or int64", sorter)
    return searchsorted
