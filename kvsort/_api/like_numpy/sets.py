"""`unique`, `isin`, and the functions that are built on them."""

from typing import Any

import numpy as np
from numpy import ndarray
from numpy.lib._arraysetops_impl import UniqueAllResult, UniqueCountsResult, UniqueInverseResult
from numpy.typing import ArrayLike, NDArray

from kvsort import _api
from kvsort._api.like_numpy.serving import (
    PLAIN,
    are_numbers,
    comparable,
    keys_and_queries,
    like_numpys,
    pass_on,
    served,
)


@like_numpys
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    keys = ar if type(ar) is ndarray and ar.dtype in PLAIN else served(ar)
    has_plain_axis = axis is None or type(axis) is int or isinstance(axis, np.integer)
    if keys is None or not keys.ndim or not has_plain_axis:
        return pass_on(unique, locals())
    found = _api.unique(
        keys, return_index, return_inverse, return_counts, axis, equal_nan=equal_nan
    )
    if not axis:
        return found
    # NumPy keeps each slice together in memory.
    slices = found[0] if type(found) is tuple else found
    slices = np.moveaxis(np.ascontiguousarray(np.moveaxis(slices, axis, 0)), 0, axis)
    return (slices, *found[1:]) if type(found) is tuple else slices


def _with_nans_apart(keys: ndarray, *extras: bool) -> Any:
    """Only the usual `equal_nan` enters compiled code at once, and without a NaN it is the same."""
    if keys.dtype in PLAIN:
        found = _api.unique(keys, *extras)
        distinct = found[0] if extras else found
        if not distinct.size or (last := distinct[-1]) == last:
            return found
    return _api.unique(keys, *extras, equal_nan=False)


@like_numpys
def unique_values(x: ArrayLike) -> NDArray[Any]:
    if (keys := served(x)) is None:
        return np.unique_values(x)
    return _with_nans_apart(keys)


@like_numpys
def unique_counts(x: ArrayLike) -> "UniqueCountsResult[Any]":
    if (keys := served(x)) is None:
        return np.unique_counts(x)
    return UniqueCountsResult(*_with_nans_apart(keys, False, False, True))


@like_numpys
def unique_inverse(x: ArrayLike) -> "UniqueInverseResult[Any]":
    if (keys := served(x)) is None:
        return np.unique_inverse(x)
    return UniqueInverseResult(*_with_nans_apart(keys, False, True))


@like_numpys
def unique_all(x: ArrayLike) -> "UniqueAllResult[Any]":
    if (keys := served(x)) is None:
        return np.unique_all(x)
    return UniqueAllResult(*_with_nans_apart(keys, True, True, True))


@like_numpys
def isin(
    element: ArrayLike,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> NDArray[np.bool_]:
    if kind is None or kind == "sort":  # "table" names NumPy's own algorithm, and its limits.
        is_array = type(test_elements) is ndarray
        is_plain = test_elements.dtype in PLAIN if is_array else are_numbers(test_elements)
        if is_plain and type(element) is ndarray and element.dtype in PLAIN:
            return _api.isin(element, test_elements, False, invert)
        if pair := keys_and_queries(element, test_elements):
            return _api.isin(*pair, False, invert)
    return pass_on(isin, locals())


@like_numpys
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> NDArray[Any]:
    if not comparable(ar1, ar2):
        return np.union1d(ar1, ar2)
    return _api.unique(np.concatenate((ar1, ar2), axis=None))


@like_numpys
def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    if not (pair := comparable(ar1, ar2)):
        return pass_on(intersect1d, locals())
    first, second = pair
    dtype = np.promote_types(first.dtype, second.dtype)
    if not return_indices:
        first = _api.unique(first)
        return first[_api.isin(first, second)].astype(dtype, copy=False)
    (first, in_first), (second, in_second) = _api.unique(first, True), _api.unique(second, True)
    is_common = _api.isin(first, second)
    common = first[is_common].astype(dtype, copy=False)
    return common, in_first[is_common], in_second[_api.isin(second, first)]


def _without(keys: ndarray, others: ndarray, assume_unique: bool) -> ndarray:
    distinct = keys.ravel() if assume_unique else _api.unique(keys)
    return distinct[_api.isin(distinct, others, False, True)]


@like_numpys
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> NDArray[Any]:
    if not (pair := comparable(ar1, ar2)):
        return pass_on(setdiff1d, locals())
    return _without(*pair, assume_unique)


@like_numpys
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> NDArray[Any]:
    if not (pair := comparable(ar1, ar2)):
        return pass_on(setxor1d, locals())
    first, second = pair
    if first.dtype == second.dtype and first.dtype in PLAIN and not assume_unique:
        # Merged, the keys that both have are neighbours. That is quicker than two searches.
        both = np.concatenate((_api.unique(first), _api.unique(second)))
        both, differs = _api.sort(both, ordering="numpy"), np.ones(both.size + 1, np.bool_)
        np.not_equal(both[1:], both[:-1], differs[1:-1])
        return both[differs[1:] & differs[:-1]]
    sides = _without(first, second, assume_unique), _without(second, first, assume_unique)
    return _api.sort(np.concatenate(sides), ordering="numpy")
