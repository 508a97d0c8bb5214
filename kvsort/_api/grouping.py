"""`group`."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import DTypeLike

from kvsort._api.operation import AnyKeys, Indices, Ordering, operation, public
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver, for_each
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._keys.keys import Keys
from kvsort._keys.options import index_type, integer
from kvsort._njit.checks import require, require_vector
from kvsort._njit.forms import as_tuple, in_form_of
from kvsort._njit.keys import check_index_dtype, checked_shape, columns_of
from kvsort._ops.runs import sorted_runs
from kvsort._ops.sort import items_at


@public
class Groups(NamedTuple):
    """Group `i` has the key `keys[i]`, found at `indices[offsets[i]:offsets[i + 1]]`."""

    keys: Any  # An array, or a tuple of them for a compound key.
    offsets: Indices
    indices: Indices


@driver
def _offsets_of_all(present: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    """The offsets of groups 0 to `size - 1`, from those of the ones that are present."""
    counts = np.zeros(size + 1, np.int64)
    counts[1:][present] = offsets[1:] - offsets[:-1]
    return counts.cumsum().astype(offsets.dtype)


def _fill_empty_groups(groups: Groups, size: int) -> Groups:
    present = groups.keys if groups.keys.dtype.kind in "iu" else np.empty(0, np.intp)
    if present.size and not 0 <= int(present[0]) <= int(present[-1]) < size:
        raise ValueError(
            f"with size={size}, keys must be from 0 to {size - 1}, "
            f"but they run from {present[0]} to {present[-1]}"
        )
    dtype = present.dtype if size - 1 <= np.iinfo(present.dtype).max else np.dtype(np.int64)
    offsets = _offsets_of_all(present, groups.offsets, size)
    return Groups(np.arange(size, dtype=dtype), offsets, groups.indices)


@for_each
@driver
def _taken(number: int, array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return array[positions]


@driver
def _group(keys: Any, ordering: int, index_dtype: Any) -> Groups:
    shape, _ = checked_shape(as_tuple(keys), 0, None)
    check_index_dtype(index_dtype, shape[0] + 1)
    indices = empty(shape, index_dtype)
    marks = sorted_runs(columns_of(as_tuple(keys), False, ordering), bits_of_array(indices), 1)
    offsets = np.flatnonzero(marks).astype(index_dtype)
    distinct = in_form_of(keys, _taken(as_tuple(keys), indices[offsets[:-1]]))
    return Groups(distinct, offsets, indices)


@driver
def _group_with_size(keys: Any, size: int, ordering: int, index_dtype: Any) -> Groups:
    if not size >= 0 or size - 1 > np.iinfo(keys.dtype).max:
        raise ValueError("size must not be negative, nor count past the keys' dtype")
    if keys.size and not 0 <= keys.min() <= keys.max() < size:
        raise ValueError("with size, keys must be from 0 to size - 1")
    present, offsets, indices = _group(keys, ordering, index_dtype)
    every = np.arange(size).astype(keys.dtype)
    return Groups(every, _offsets_of_all(present, offsets, size), indices)


def _compiled_form(kinds: Kinds) -> Any:
    require_vector(kinds, "keys")
    if kinds["size"] == types.none:
        return _group
    is_whole = isinstance(getattr(kinds["keys"], "dtype", None), types.Integer)
    require(
        is_whole and hasattr(kinds["keys"], "ndim"), "keys with size", "integers", kinds["keys"]
    )
    return _group_with_size


def _check_size(size: Any, keys: Keys) -> int:
    if (size := integer(size, "size")) < 0:
        raise ValueError(f"size must not be negative, but is {size}")
    # An empty list arrives as floats.
    if keys.several or (keys.arrays[0].dtype.kind not in "iu" and keys.arrays[0].size):
        kinds = ", ".join(str(array.dtype) for array in keys.arrays)
        raise TypeError(f"with size, keys must be one array of integers, not {kinds}")
    return size


def _warm_up(call: Any, keys: np.ndarray) -> None:
    for index_dtype in np.int32, np.int64:
        call(keys.ravel(), index_dtype=index_dtype)
        call((keys.ravel(),) * 2, index_dtype=index_dtype)


@operation(compiled=_group_with_size, by_types=_compiled_form, warm_up=_warm_up)
def group(
    keys: AnyKeys,
    /,
    *,
    size: int | None = None,
    ordering: Ordering = "numpy",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> Groups:
    """Return the distinct 1-D keys in order, where each group starts, and the stable argsort.

    Parameters
    ----------
    $keys
    size : int, optional
        If given, keys are integers in `[0, size)`, and each of those gets a group, empty or not.
    $ordering
    $index_dtype
    $threads

    Examples
    --------
    >>> group([7, 3, 7])
    Groups(keys=array([3, 7]), offsets=array([0, 1, 3]), indices=array([1, 0, 2]))
    """
    checked = Keys(keys, None, False, ordering, None, threads)
    if len(checked.shape) != 1:
        raise ValueError(f"keys must be 1-D, not of shape {checked.shape}: ravel them first")
    size = None if size is None else _check_size(size, checked)
    # The last offset is the length itself.
    indices = np.empty(checked.shape, index_type(index_dtype, checked.shape[0] + 1))
    offsets = np.flatnonzero(sorted_runs(checked.columns, indices, checked.threads))
    firsts = indices[offsets[:-1]]
    distinct = checked.like_given([items_at(a, firsts, checked.threads) for a in checked.arrays])
    groups = Groups(distinct, offsets.astype(indices.dtype, copy=False), indices)
    return groups if size is None else _fill_empty_groups(groups, size)
