"""`rank`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import AnyKeys, Descending, Ordering, operation
from kvsort._containers import floats_like
from kvsort._keys.forms import named_keys
from kvsort._keys.options import LAST_AXIS, ORDERINGS, choice, choice_number, flag
from kvsort._ops import rank as ranks


@operation(compiled=lambda _: ranks.rank, warm_up=lambda call, keys: call(keys, 0))
def rank(
    keys: AnyKeys,
    /,
    axis: int | None = LAST_AXIS,
    *,
    method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    pct: bool = False,
    descending: Descending = False,
    ordering: Ordering = "numpy",
    offsets: ArrayLike | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.float64] | Any:
    """Return float64 ranks from 1, as `scipy.stats.rankdata`. NaN, NaT and nulls get NaN.

    Parameters
    ----------
    $keys
    $axis
    method : "average", "min", "max", "dense" or "ordinal"
        Tied keys get the mean, least or greatest of their ranks; the count of distinct keys so far;
        or a rank each, in their input order.
    pct : bool
        Whether each rank is divided by the count of keys that were ranked with it, or under
        "dense" by the count of distinct ones.
    $descending
    $ordering
    $offsets
    $by
        Each key is ranked within its group, and the ranks keep the rows' own order.
    $threads

    Examples
    --------
    >>> rank([10.0, np.nan, 30.0, 10.0])
    array([1.5, nan, 3. , 1.5])
    """
    number = choice_number(method, "method", ranks.METHODS)
    choice(ordering, "ordering", ORDERINGS)
    found = ranks.rank(
        keys, axis, number, flag(pct, "pct"), descending, ordering, offsets, by, threads
    )
    return floats_like(next(iter(named_keys(keys).values())), found)
