"""`searchsorted`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from kvsort._api.operation import AnyKeys, Descending, Indices, Ordering, operation
from kvsort._columns.times import in_dtype_of
from kvsort._keys.options import ORDERINGS, choice
from kvsort._ops.search import arrays, search


def _warm_up(call: Any, keys: np.ndarray) -> None:
    flat = keys.ravel()
    call(flat, flat[0]), call(flat, flat[:2]), call(flat[::2], flat[:2])
    call(flat, flat[:99]), call(flat, [0.5]), call((flat, flat), (flat[:2], flat[:2]))
    call(flat[:9], flat[:2], sorter=np.arange(flat[:9].size, dtype=np.int32))
    call(flat[:9], flat[:2], sorter=np.arange(flat[:9].size))


@operation(compiled=arrays.form_for, warm_up=_warm_up)
def searchsorted(
    sorted_keys: AnyKeys,
    queries: Any,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
    *,
    descending: Descending = False,
    ordering: Ordering | None = None,
    threads: int | None = None,
) -> Indices:
    """As `np.searchsorted`: where each query would go among the keys. Comparisons are exact.

    Parameters
    ----------
    sorted_keys : 1-D array_like, or a tuple of them
        Keys that rise, or with `descending` fall. That is not checked.
    queries : array_like or scalar, or a tuple of them for a compound key
        The keys to place, in any dtype or time unit. The result has their shape.
    side : "left" or "right"
        Whether a query goes before or after the keys that equal it.
    sorter : 1-D array_like of int, optional
        The argsort of keys that are not sorted themselves.
    $descending
    ordering : "total", "numpy" or None
        The one that the keys were sorted with. None goes by value, and suits keys from any sort:
        the zeros tie, and missing keys may lie at either end. A missing query then finds the run
        at the end, or else the run at the start, or else goes last.
    $threads

    Examples
    --------
    >>> searchsorted([5, 3, 3, 1], [3, 0], "right", descending=True)
    array([3, 4])
    """
    if (retyped := in_dtype_of(sorted_keys, queries)) is not None:  # As an entry needs them.
        options: Any = {"descending": descending, "ordering": ordering, "threads": threads}
        return searchsorted(sorted_keys, retyped, side, sorter, **options)
    right = choice(side, "side", ("left", "right")) == "right"
    if ordering is not None:
        choice(ordering, "ordering", ORDERINGS)
    return search(sorted_keys, queries, right, sorter, descending, ordering, threads)
