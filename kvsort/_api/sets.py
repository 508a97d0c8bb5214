"""`unique` and `isin`."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import operation
from kvsort._api.result_types import Unique, typed_as
from kvsort._keys.options import choice
from kvsort._ops import isin as membership
from kvsort._ops import unique as distinct


def _warm_up_unique(call: Any, keys: np.ndarray) -> None:
    for each in keys, keys % 8:
        for flags in itertools.product((False, True), repeat=3):
            call(each, *flags)


@typed_as(Unique)
@operation(compiled=distinct.form_for, warm_up=_warm_up_unique)
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    threads: int | None = None,
) -> Any:
    """As `np.unique`: the distinct keys in order, or a tuple of those and what else is asked for.

    Parameters
    ----------
    ar : array_like
        Keys of any key type. Of those that tie, such as the two zeros, the first stands for all.
    return_index : bool
        Also return where each distinct key first occurs.
    return_inverse : bool
        Also return each key's index among the distinct ones.
    return_counts : bool
        Also return how often each occurs.
    axis : int, optional
        Compare whole slices along this axis. None flattens the keys.
    equal_nan : bool
        Whether NaNs, NaTs and nulls count as one key.
    sorted : bool
        Has no effect: the result is always sorted.
    $threads

    Examples
    --------
    >>> unique([7, 3, 7], return_inverse=True, return_counts=True)
    (array([3, 7]), array([1, 0, 1]), array([1, 2]))
    """
    wanted = bool(return_index), bool(return_inverse), bool(return_counts)
    return distinct.unique(ar, wanted, axis, equal_nan, threads)


@operation(
    compiled=membership.form_for,
    warm_up=lambda call, keys: [call(keys, keys.ravel()[:count]) for count in (9, 99)],
)
def isin(
    element: ArrayLike,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
    threads: int | None = None,
) -> NDArray[np.bool_]:
    """As `np.isin`: whether each key equals one of `test_elements`. Comparisons are exact.

    Parameters
    ----------
    element : array_like
        Keys of any key type. The result has their shape. NaN, NaT and nulls match nothing.
    test_elements : array_like or set
        What to look for, in any dtype or time unit.
    assume_unique : bool
        Has no effect.
    invert : bool
        Whether to mark the keys that match nothing instead.
    kind : None, "sort" or "table"
        Has no effect.
    $threads

    Examples
    --------
    >>> isin([2**53, 2**53 + 1, 5], [2.0**53, 5.5])
    array([ True, False, False])
    """
    if kind is not None:
        choice(kind, "kind", ("sort", "table"))
    found = membership.isin(element, test_elements, threads)
    return np.logical_not(found, found) if invert else found
