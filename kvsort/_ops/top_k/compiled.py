"""`top_k` for `@njit` callers."""

from typing import Any

import numpy as np
from numba import types

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty, tuple_setitem
from kvsort._njit.keys import check_index_dtype, checked_shape, columns_of, rows_of
from kvsort._ops.results import TopK
from kvsort._ops.top_k.rows import select_in_segments, select_rows
from kvsort._sort.layout import Outputs


@driver
def top_k(keys: np.ndarray, k: int, axis: Any, mode: int, ordering: int, index_dtype: Any) -> TopK:
    shape, along = checked_shape((keys,), axis, None)
    if not 0 <= k <= shape[along]:
        raise ValueError("k must be from 0 to the axis's length")
    check_index_dtype(index_dtype, shape[along])
    positions = empty(tuple_setitem(shape, along, k), index_dtype)
    values = empty(positions.shape, keys.dtype)
    bits, order = columns_of((keys,), mode == 0, ordering)[0]
    outputs = Outputs(bits_of_array(positions), bits_of_array(values), 0)
    select_rows(bits, order, rows_of(shape, along, None), k, outputs, 1)
    return TopK(values, positions)


@driver
def top_k_of_segments(
    keys: np.ndarray, k: int, axis: Any, mode: int, ordering: int, offsets: Any, index_dtype: Any
) -> TopK:
    shape, along = checked_shape((keys,), axis, offsets)
    if k < 0:
        raise ValueError("k must not be negative")
    check_index_dtype(index_dtype, shape[along])
    bits, order = columns_of((keys,), mode == 0, ordering)[0]
    positions = select_in_segments(bits, order, rows_of(shape, along, offsets), k, 1)
    return TopK(keys[positions], positions.astype(index_dtype))


def form_for(kinds: Kinds) -> Any:
    return top_k if kinds["offsets"] == types.none else top_k_of_segments
