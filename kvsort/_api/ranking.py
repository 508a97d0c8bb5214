"""`rank`."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import Ordering, operation
from kvsort._args.forms import refuse_compound
from kvsort._args.keys import Keys
from kvsort._args.options import choice
from kvsort._ops.ranking import METHODS, rank_rows


@operation(warm_up=lambda call, keys: call(keys, 0))
def rank(
    keys: ArrayLike,
    /,
    axis: int | None = -1,
    *,
    method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: bool = False,
    ordering: Ordering = "numpy",
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Return float64 ranks from 1, as `scipy.stats.rankdata`. NaN and NaT get NaN, uncounted.

    Parameters
    ----------
    keys : array_like
        Numbers, bools or times.
    $axis
    method : "average", "min", "max", "dense" or "ordinal"
        Tied keys get the mean, least or greatest of their ranks; the count of distinct keys so far;
        or a rank each, in their input order.
    $descending
    $ordering
    $threads

    Examples
    --------
    >>> rank([10.0, np.nan, 30.0, 10.0])
    array([1.5, nan, 3. , 1.5])
    """
    refuse_compound(keys, "keys")
    number = METHODS.index(choice(method, "method", METHODS))
    checked = Keys(keys, axis, descending, ordering, None, threads, contiguous_rows=True)
    ((bits, order),), layout = checked.columns, checked.layout
    return layout.shaped(rank_rows(bits, order, layout.rows, number, checked.threads))
