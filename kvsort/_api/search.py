"""`searchsorted`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from kvsort._api.operation import Indices, Ordering, operation
from kvsort._args.forms import refuse_compound
from kvsort._args.keys import Keys, key_array
from kvsort._args.options import choice
from kvsort._encoding.rules import check_numbers
from kvsort._sort.dispatch import threads_for
from kvsort._sort.search import search


def _common_dtype(keys: np.dtype, queries: np.dtype) -> np.dtype:
    try:
        common = np.promote_types(keys, queries)
    except TypeError:
        if {keys.kind, queries.kind} & set("mM"):
            raise TypeError(f"queries of {queries} cannot be compared with {keys} keys") from None
        return np.dtype(np.float64)  # ml_dtypes' types promote with few others, but all fit this.
    if "M" in (keys.kind, queries.kind) and keys.kind != queries.kind:
        raise TypeError(f"queries of {queries} cannot be compared with {keys} keys")
    check_numbers(common, "queries")
    return common


def _widened(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN is no error here.
        wide = array.astype(dtype, copy=False)
        if wide is not array and array.dtype.name.endswith("fnuz"):
            wide[np.isnan(wide)] = np.nan  # Its one NaN has the sign bit, but counts as +NaN.
    return wide


@operation(warm_up=lambda call, keys: call(keys.ravel(), keys.flat[0]))
def searchsorted(
    sorted_keys: ArrayLike,
    queries: Any,
    /,
    side: Literal["left", "right"] = "left",
    *,
    descending: bool = False,
    ordering: Ordering = "total",
    threads: int | None = None,
) -> Indices:
    """As `np.searchsorted`: where each query would go among the keys.

    Parameters
    ----------
    sorted_keys : 1-D array_like
        Keys that were sorted with this same `descending` and `ordering`.
    queries : array_like or scalar
        The keys to place. The result has their shape.
    side : "left" or "right"
        Whether a query goes before or after the keys that equal it.
    $descending
    $ordering
    $threads

    Examples
    --------
    >>> searchsorted([5, 3, 3, 1], [3, 0], "right", descending=True)
    array([3, 4])
    """
    refuse_compound(sorted_keys, "sorted_keys")
    keys, asked = key_array(sorted_keys, "sorted_keys"), key_array(queries, "queries")
    check_numbers(keys.dtype, "sorted_keys")
    check_numbers(asked.dtype, "queries")
    if keys.ndim != 1:
        raise ValueError(f"sorted_keys must be 1-D, not of shape {keys.shape}")
    right = choice(side, "side", ("left", "right")) == "right"
    dtype = _common_dtype(keys.dtype, asked.dtype)
    among, sought = (
        Keys(_widened(array, dtype), None, descending, ordering, None, threads)
        for array in (keys, asked)
    )
    places, useful = np.empty(asked.size, np.intp), threads_for(asked.size, sought.threads)
    search(useful, asked.size, *among.columns[0], sought.columns[0][0], right, places)
    return places.reshape(asked.shape)[()]
