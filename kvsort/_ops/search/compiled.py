"""`searchsorted` for `@njit` callers."""

from typing import Any

import numpy as np
from numba import types

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import bits_of_array
from kvsort._jit.dialect.moves import with_any_stride
from kvsort._njit.checks import require, require_comparable, require_vector
from kvsort._njit.forms import as_flat, order_of, rounded_to, shape_of, shaped
from kvsort._ops.search.numbers import BAD_SORTER, place_queries
from kvsort._sort.search import StridedKeys


@driver
def searchsorted(
    sorted_keys: np.ndarray, queries: Any, side: int, sorter: Any, descending: bool, ordering: int
) -> Any:
    if sorter is None:
        positions = absent(np.uint64)
    else:
        if sorter.size != sorted_keys.size:
            raise ValueError("sorter must be as long as sorted_keys")
        positions = bits_of_array(as_flat(sorter))
    keys, order = with_any_stride(sorted_keys), order_of(sorted_keys, descending, ordering != 0)
    near, error_signs = rounded_to(keys, as_flat(queries), descending, ordering == 0)
    among = StridedKeys(bits_of_array(keys), sorted_keys.strides[0], False, positions)
    sought = bits_of_array(near), -error_signs if descending else error_signs
    places = place_queries(among, order, sought, side == 1, ordering == 2, 1)
    if is_present(positions) and (places < 0).any():
        raise ValueError(BAD_SORTER)
    return shaped(places, shape_of(queries))


def form_for(kinds: Kinds) -> Any:
    require_vector(kinds, "sorted_keys")
    require_comparable(kinds, "sorted_keys", "queries")
    if (sorter := kinds["sorter"]) != types.none:
        require_vector(kinds, "sorter")
        require(sorter.dtype in (types.int32, types.int64), "sorter", "int32 or int64", sorter)
    return searchsorted
