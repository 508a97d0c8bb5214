"""`group`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from kvsort._api.operation import AnyKeys, Indices, Ordering, operation, public
from kvsort._args.keys import Keys
from kvsort._args.options import index_type, integer
from kvsort._eager import sorted_arrays
from kvsort._ops.runs import mark_runs


@public
class Groups(NamedTuple):
    """Group `i` has the key `keys[i]`, found at `indices[offsets[i]:offsets[i + 1]]`."""

    keys: Any  # An array, or a tuple of them for a compound key.
    offsets: Indices
    indices: Indices


def _fill_empty_groups(groups: Groups, size: int) -> Groups:
    present = groups.keys if groups.keys.dtype.kind in "iu" else np.empty(0, np.intp)
    if present.size and not 0 <= int(present[0]) <= int(present[-1]) < size:
        raise ValueError(
            f"with size={size}, keys must be from 0 to {size - 1}, "
            f"but they run from {present[0]} to {present[-1]}"
        )
    ends = np.zeros(size + 1, groups.offsets.dtype)
    ends[1:][present] = groups.offsets[1:]
    dtype = present.dtype if size - 1 <= np.iinfo(present.dtype).max else np.dtype(np.int64)
    return Groups(np.arange(size, dtype=dtype), np.maximum.accumulate(ends), groups.indices)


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


@operation(warm_up=_warm_up)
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
    in_order = checked.like_given(sorted_arrays(checked, (), indices))
    done = Keys(in_order, 0, False, ordering, None, threads)
    offsets = np.flatnonzero(mark_runs(done.columns, done.threads))
    distinct = checked.like_given([array[offsets[:-1]] for array in done.arrays])
    groups = Groups(distinct, offsets.astype(indices.dtype, copy=False), indices)
    return groups if size is None else _fill_empty_groups(groups, size)
