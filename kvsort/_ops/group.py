"""`group` and `factorize`."""

from typing import Any

import numpy as np
from numba import types

from kvsort._columns.column import Categories, Numbers, holds_numbers
from kvsort._grouping.distinct import group_rows
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import compiled_as, driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._keys.keys import Keys
from kvsort._keys.options import integer
from kvsort._njit.checks import require, require_vector
from kvsort._njit.forms import as_tuple
from kvsort._njit.keys import as_vector, checked_index, encoded, keys_at, keys_of
from kvsort._ops.results import Factors, Groups
from kvsort._ops.unique import distinct_of, distinct_result


@driver
def _offsets_of_all(present: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    """The offsets of groups 0 to `size - 1`, from those of the ones that are present."""
    counts = np.zeros(size + 1, np.int64)
    counts[1:][present] = offsets[1:] - offsets[:-1]
    return counts.cumsum().astype(offsets.dtype)


def with_size(keys: Keys, size: Any, index_dtype: Any) -> Groups:
    keys.require_vector("keys")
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
    present, offsets, indices = group(by_value, "numpy", index_dtype)
    if present.size and not 0 <= int(present[0]) <= int(present[-1]) < size:
        raise ValueError(
            f"with size={size}, keys must be from 0 to {size - 1}, "
            f"but they run from {present[0]} to {present[-1]}"
        )
    dtype = present.dtype if size - 1 <= np.iinfo(present.dtype).max else np.dtype(np.int64)
    every = (keys.wrap() or np.asarray)(np.arange(size, dtype=dtype))
    return Groups(every, _offsets_of_all(present, offsets, size), indices)


def _vector_of(keys: Any, ordering: Any) -> Keys:
    keys.require_vector("keys")
    return keys


@compiled_as(_vector_of)
@driver
def _compiled_vector_of(keys: Any, ordering: int) -> Any:
    if as_tuple(keys)[0].ndim != 1:
        raise ValueError("keys must be 1-D")
    return keys_of(keys, 0, False, ordering, None, None, None)


@driver
def group(keys: Any, ordering: Any, index_dtype: Any) -> Groups:
    checked = _vector_of(keys, ordering)
    dtype = checked_index(index_dtype, checked.size + 1)  # The last offset is the length itself.
    indices = empty(checked.size, dtype)
    starts = group_rows(encoded(checked), bits_of_array(indices), checked.threads)
    distinct, offsets = keys_at(checked, indices[starts[:-1]]), starts.astype(dtype)
    return Groups(distinct, as_vector(checked, offsets), as_vector(checked, indices))


@driver
def factorize(keys: Any, ordering: Any, index_dtype: Any) -> Factors:
    checked = _vector_of(keys, ordering)
    inverse = empty(checked.size, checked_index(index_dtype, checked.size))
    found = distinct_of(checked, (True, False), bits_of_array(inverse))
    return Factors(as_vector(checked, inverse), distinct_result(checked, found))


@driver
def _compiled_with_size(keys: Any, size: int, ordering: int, index_dtype: Any) -> Groups:
    if not size >= 0 or size - 1 > np.iinfo(keys.dtype).max:
        raise ValueError("size must not be negative, nor count past the keys' dtype")
    if keys.size and not 0 <= keys.min() <= keys.max() < size:
        raise ValueError("with size, keys must be from 0 to size - 1")
    present, offsets, indices = group(keys, ordering, index_dtype)
    every = np.arange(size).astype(keys.dtype)
    # Another thread may have changed the keys since they were checked.
    within = np.minimum(present.astype(np.uint64), np.uint64(size - 1))
    return Groups(every, _offsets_of_all(within, offsets, size), indices)


def group_form(kinds: Kinds) -> Any:
    require_vector(kinds, "keys")
    if kinds["size"] == types.none:
        return group
    is_whole = isinstance(getattr(kinds["keys"], "dtype", None), types.Integer)
    require(
        is_whole and hasattr(kinds["keys"], "ndim"), "keys with size", "integers", kinds["keys"]
    )
    return _compiled_with_size


def factorize_form(kinds: Kinds) -> Any:
    require_vector(kinds, "keys")
    return factorize
