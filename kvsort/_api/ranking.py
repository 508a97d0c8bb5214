"""`rank`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import AnyKeys, Descending, Ordering, operation
from kvsort._jit.declare import driver
from kvsort._keys.keys import Keys
from kvsort._keys.options import choice
from kvsort._keys.stand_ins import one_column
from kvsort._njit.forms import as_tuple
from kvsort._njit.keys import checked_shape, columns_of, rows_of
from kvsort._ops.ranking import METHODS, rank_rows


@driver
def _rank(
    keys: np.ndarray, axis: Any, method: int, descending: Any, ordering: int, offsets: Any
) -> Any:
    shape, along = checked_shape(as_tuple(keys), axis, offsets)
    bits, order = columns_of(as_tuple(keys), descending, ordering)[0]
    return rank_rows(bits, order, rows_of(shape, along, offsets), method, 1).reshape(shape)


@operation(compiled=_rank, warm_up=lambda call, keys: call(keys, 0))
def rank(
    keys: AnyKeys,
    /,
    axis: int | None = -1,
    *,
    method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: Descending = False,
    ordering: Ordering = "numpy",
    offsets: ArrayLike | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Return float64 ranks from 1, as `scipy.stats.rankdata`. NaN, NaT and nulls get NaN.

    Parameters
    ----------
    $keys
    $axis
    method : "average", "min", "max", "dense" or "ordinal"
        Tied keys get the mean, least or greatest of their ranks; the count of distinct keys so far;
        or a rank each, in their input order.
    $descending
    $ordering
    $offsets
    $threads

    Examples
    --------
    >>> rank([10.0, np.nan, 30.0, 10.0])
    array([1.5, nan, 3. , 1.5])
    """
    number = METHODS.index(choice(method, "method", METHODS))
    checked = Keys(keys, axis, descending, ordering, offsets, threads)
    column, layout = one_column(checked, with_nan=True), checked.layout
    return layout.shaped(rank_rows(*column, layout.rows, number, checked.threads))
