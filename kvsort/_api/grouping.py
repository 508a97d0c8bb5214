"""`group` and `factorize`."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kvsort._api.operation import AnyKeys, Ordering, operation
from kvsort._keys.keys import Keys
from kvsort._keys.options import ORDERINGS, choice
from kvsort._ops import group as groups
from kvsort._ops.results import Factors, Groups


def _warm_up(call: Any, keys: np.ndarray) -> None:
    for index_dtype in np.int32, np.int64:
        call(keys.ravel(), index_dtype=index_dtype)
        call((keys.ravel(),) * 2, index_dtype=index_dtype)


@operation(compiled=groups.group_form, warm_up=_warm_up)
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
    checked = Keys(keys, None, False, choice(ordering, "ordering", ORDERINGS), None, threads)
    if size is None:
        return groups.group(checked, ordering, index_dtype)
    return groups.with_size(checked, size, index_dtype)


@operation(compiled=groups.factorize_form, warm_up=_warm_up)
def factorize(
    keys: AnyKeys,
    /,
    *,
    ordering: Ordering = "numpy",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> Factors:
    """Return each 1-D key's place among the distinct keys, and those keys in order.

    By default, nulls and NaNs are one key, the last.

    Parameters
    ----------
    $keys
    $ordering
    $index_dtype
    $threads

    Examples
    --------
    >>> factorize(["pear", None, "fig", "pear"])
    Factors(inverse=array([1, 2, 0, 1]), keys=array(['fig', 'pear', None], dtype=object))
    """
    checked = Keys(keys, None, False, choice(ordering, "ordering", ORDERINGS), None, threads)
    return groups.factorize(checked, ordering, index_dtype)
