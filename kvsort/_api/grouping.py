"""The public functions that ask about values: top-k, ranks, groups and search."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from kvsort._api.sorting import Ordering, lazy_form
from kvsort._args.keys import (
    as_column,
    as_columns,
    check_k,
    is_several,
    key_array,
    read_keys,
    read_layout,
)
from kvsort._args.options import MODES, ORDERINGS, choice, flag, index_type, integer
from kvsort._encoding.rules import check_key_dtype
from kvsort._host.threads import thread_limit
from kvsort._njit.typing import compilable
from kvsort._ops.ranking import METHODS
from kvsort._ops.top_k import TopK
from kvsort._sort import pairs as _columns


class Groups(NamedTuple):
    """Group `i` has the key `keys[i]`, found at `indices[offsets[i]:offsets[i + 1]]`."""

    keys: Any
    offsets: np.ndarray
    indices: np.ndarray


def _single_array(keys: Any, name: str = "keys") -> np.ndarray:
    if is_several(keys):
        raise TypeError(f"{name} must be one array here, not a compound key: np.stack makes rows")
    return key_array(keys, name)


@compilable
def top_k(
    keys: Any,
    k: int,
    /,
    axis: int | None = -1,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    ordering: Ordering = "numpy",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> TopK:
    """Return the first `k` keys of the stable sort, and their indices. The lowest index wins a tie.

    With the default ordering, NaNs are chosen last in both modes.

    >>> top_k([3, 9, 1, 9], 2).indices.tolist()
    [1, 3]
    """
    k, descending = integer(k, "k"), choice(mode, "mode", MODES) == "largest"
    choice(ordering, "ordering", ORDERINGS)
    if not is_several(keys) and (lazy := lazy_form(keys)):
        options = dict(descending=descending, ordering=ordering, index_dtype=index_dtype)
        return TopK(*lazy.top_k(keys, k, axis, threads=threads, **options))
    array = _single_array(keys)
    layout = read_layout(array.shape, axis)
    check_k(k, layout.length)
    dtype, limit = index_type(index_dtype, layout.length), thread_limit(threads)
    return TopK(*_columns.top_k(as_column(array, descending, ordering), layout, k, dtype, limit))


def rank(
    keys: Any,
    /,
    axis: int | None = -1,
    *,
    method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: bool = False,
    ordering: Ordering = "numpy",
    threads: int | None = None,
) -> np.ndarray:
    """Return float64 ranks from 1, as `scipy.stats.rankdata`. NaN and NaT get NaN, uncounted.

    >>> rank([10.0, float("nan"), 30.0, 10.0]).tolist()
    [1.5, nan, 3.0, 1.5]
    """
    array, descending = _single_array(keys), flag(descending, "descending")
    choice(ordering, "ordering", ORDERINGS)
    choice(method, "method", METHODS)
    layout, limit = read_layout(array.shape, axis), thread_limit(threads)
    rows = array.reshape(layout.shape).swapaxes(layout.axis, -1)
    column = as_column(rows, descending, ordering)
    ranks = _columns.rank(column, layout.length, method, limit)
    return ranks.reshape(rows.shape).swapaxes(layout.axis, -1)


def _fill_empty_groups(groups: Groups, size: int) -> Groups:
    present = groups.keys
    if present.size and not 0 <= int(present[0]) <= int(present[-1]) < size:
        raise ValueError(
            f"with size={size}, keys must be from 0 to {size - 1}, "
            f"but they run from {present[0]} to {present[-1]}"
        )
    ends = np.zeros(size + 1, groups.offsets.dtype)
    ends[1:][present] = groups.offsets[1:]
    dtype = present.dtype if size - 1 <= np.iinfo(present.dtype).max else np.dtype(np.int64)
    return Groups(np.arange(size, dtype=dtype), np.maximum.accumulate(ends), groups.indices)


def group(
    keys: Any,
    /,
    *,
    size: int | None = None,
    ordering: Ordering = "numpy",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> Groups:
    """Return the distinct 1-D keys in order, where each group starts, and the stable argsort.

    With `size`, keys are integers in `[0, size)`, and each of those gets a group, empty or not.

    >>> [part.tolist() for part in group([7, 3, 7])]
    [[3, 7], [0, 1, 3], [1, 0, 2]]
    """
    arrays, ascending = read_keys(keys, False, ordering)
    if arrays[0].ndim != 1:
        raise ValueError(f"keys must be 1-D, not of shape {arrays[0].shape}: ravel them first")
    if size is not None:
        if (size := integer(size, "size")) < 0:
            raise ValueError(f"size must not be negative, but is {size}")
        if is_several(keys) or (arrays[0].dtype.kind not in "iu" and arrays[0].size):
            kinds = ", ".join(str(array.dtype) for array in arrays)
            raise TypeError(f"with size, keys must be one array of integers, not {kinds}")
        if arrays[0].dtype.kind not in "iu":  # An empty list arrives as floats.
            arrays = [np.empty(0, np.intp)]
    layout, limit = read_layout(arrays[0].shape, 0), thread_limit(threads)
    dtype = index_type(index_dtype, layout.length + 1)  # The last offset is the length itself.
    columns = as_columns(arrays, ascending, ordering)
    indices, columns = _columns.sort(columns, layout, dtype, limit, with_keys=True)
    offsets = np.flatnonzero(_columns.changes(columns, limit))
    distinct = [column.restore(column.bits[offsets[:-1]], (-1,)) for column in columns]
    groups = Groups(
        tuple(distinct) if is_several(keys) else distinct[0],
        offsets.astype(dtype, copy=False),
        indices,
    )
    return groups if size is None else _fill_empty_groups(groups, size)


def _common_dtype(keys: np.dtype, queries: np.dtype) -> np.dtype:
    try:
        common = np.promote_types(keys, queries)
    except TypeError:
        if {keys.kind, queries.kind} & set("mM"):
            raise TypeError(f"queries of {queries} cannot be compared with {keys} keys") from None
        return np.dtype(np.float64)  # ml_dtypes' types promote with few others, but all fit this.
    if "M" in (keys.kind, queries.kind) and keys.kind != queries.kind:
        raise TypeError(f"queries of {queries} cannot be compared with {keys} keys")
    check_key_dtype(common, "queries")
    return common


def _widened(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN is no error here.
        wide = array.astype(dtype, copy=False)
        if wide is not array and array.dtype.name.endswith("fnuz"):
            wide[np.isnan(wide)] = np.nan  # Its one NaN has the sign bit, but counts as +NaN.
    return wide


def searchsorted(
    sorted_keys: Any,
    queries: Any,
    /,
    side: Literal["left", "right"] = "left",
    *,
    descending: bool = False,
    ordering: Ordering = "total",
    threads: int | None = None,
) -> Any:
    """As `np.searchsorted`, for 1-D keys that were sorted with these same options.

    >>> int(searchsorted([5, 3, 3, 1], 3, "right", descending=True))
    3
    """
    keys, asked = _single_array(sorted_keys, "sorted_keys"), key_array(queries, "queries")
    if keys.ndim != 1:
        raise ValueError(f"sorted_keys must be 1-D, not of shape {keys.shape}")
    right, limit = choice(side, "side", ("left", "right")) == "right", thread_limit(threads)
    options = flag(descending, "descending"), choice(ordering, "ordering", ORDERINGS)
    dtype = _common_dtype(keys.dtype, asked.dtype)
    among, sought = (as_column(_widened(array, dtype), *options) for array in (keys, asked))
    return _columns.searchsorted(among, sought, right, limit).reshape(asked.shape)[()]
