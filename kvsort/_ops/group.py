"""`group` and `factorize` from Python, and then `group` for `@njit` callers."""

from typing import Any

import numpy as np
from numba import types

from kvsort._columns.column import Categories, Numbers, holds_numbers
from kvsort._grouping.distinct import distinct_rows, group_rows
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver, for_each
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._keys.keys import Keys
from kvsort._keys.options import index_type, integer
from kvsort._njit.checks import require, require_vector
from kvsort._njit.forms import as_tuple, in_form_of
from kvsort._njit.keys import check_index_dtype, checked_shape, columns_of
from kvsort._ops.results import Factors, Groups


@driver
def _offsets_of_all(present: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    """The offsets of groups 0 to `size - 1`, from those of the ones that are present."""
    counts = np.zeros(size + 1, np.int64)
    counts[1:][present] = offsets[1:] - offsets[:-1]
    return counts.cumsum().astype(offsets.dtype)


def _with_size(keys: Keys, size: Any, index_dtype: Any) -> Groups:
    if (size := integer(size, "size")) < 0:
        raise ValueError(f"size must not be negative, but is {size}")
    column = keys.columns[0]
    column = column.expanded() if isinstance(column, Categories) else column
    is_whole = isinstance(column, Numbers) and column.values.dtype.kind in "iu"
    if keys.several or not ((is_whole and holds_numbers(column)) or not column.size):
        kinds = ", ".join(str(array.dtype) for array in keys.items(np.empty(0, np.int64)))
        raise TypeError(f"with size, keys must be one array of integers, not {kinds}")
    if column.nulls is not None and column.nulls.any():
        raise ValueError(
            f"with size={size}, keys must be from 0 to {size - 1}, "
            f"but keys[{np.argmax(column.nulls)}] is null"
        )
    # An empty list arrives as floats.
    integers = np.asarray(column.items()) if is_whole else np.empty(0, np.intp)
    by_value = Keys(integers, None, False, "numpy", None, keys.threads)
    present, offsets, indices = group(by_value, None, index_dtype)
    if present.size and not 0 <= int(present[0]) <= int(present[-1]) < size:
        raise ValueError(
            f"with size={size}, keys must be from 0 to {size - 1}, "
            f"but they run from {present[0]} to {present[-1]}"
        )
    dtype = present.dtype if size - 1 <= np.iinfo(present.dtype).max else np.dtype(np.int64)
    every = (keys.wrap() or np.asarray)(np.arange(size, dtype=dtype))
    return Groups(every, _offsets_of_all(present, offsets, size), indices)


def group(keys: Keys, size: int | None, index_dtype: Any) -> Groups:
    keys.require_vector("keys")
    if size is not None:
        return _with_size(keys, size, index_dtype)
    # The last offset is the length itself.
    indices = np.empty(keys.shape, index_type(index_dtype, keys.shape[0] + 1))
    offsets = group_rows(keys.encoded, indices, keys.threads)
    distinct = keys.like_given(keys.take(indices[offsets[:-1]]))
    return Groups(distinct, offsets.astype(indices.dtype, copy=False), indices)


def factorize(keys: Keys, index_dtype: Any) -> Factors:
    keys.require_vector("keys")
    inverse, wrap = np.empty(keys.shape, index_type(index_dtype, keys.shape[0])), keys.wrap()
    found = distinct_rows(keys.encoded, (True, False), inverse, keys.threads)
    return Factors(
        inverse, keys.like_given([wrap(found.keys)] if wrap else keys.take(found.firsts))
    )


@for_each
@driver
def _taken(number: int, array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return array[positions]


@driver
def compiled(keys: Any, ordering: int, index_dtype: Any) -> Groups:
    shape, _ = checked_shape(as_tuple(keys), 0, None)
    check_index_dtype(index_dtype, shape[0] + 1)
    indices, arrays = empty(shape, index_dtype), columns_of(as_tuple(keys), False, ordering)
    offsets = group_rows(arrays, bits_of_array(indices), 1).astype(index_dtype)
    distinct = in_form_of(keys, _taken(as_tuple(keys), indices[offsets[:-1]]))
    return Groups(distinct, offsets, indices)


@driver
def compiled_with_size(keys: Any, size: int, ordering: int, index_dtype: Any) -> Groups:
    if not size >= 0 or size - 1 > np.iinfo(keys.dtype).max:
        raise ValueError("size must not be negative, nor count past the keys' dtype")
    if keys.size and not 0 <= keys.min() <= keys.max() < size:
        raise ValueError("with size, keys must be from 0 to size - 1")
    present, offsets, indices = compiled(keys, ordering, index_dtype)
    every = np.arange(size).astype(keys.dtype)
    # Another thread may have changed the keys since they were checked.
    within = np.minimum(present.astype(np.uint64), np.uint64(size - 1))
    return Groups(every, _offsets_of_all(within, offsets, size), indices)


def form_for(kinds: Kinds) -> Any:
    require_vector(kinds, "keys")
    if kinds["size"] == types.none:
        return compiled
    is_whole = isinstance(getattr(kinds["keys"], "dtype", None), types.Integer)
    require(
        is_whole and hasattr(kinds["keys"], "ndim"), "keys with size", "integers", kinds["keys"]
    )
    return compiled_with_size
