"""The sorts, the partitions and `searchsorted`."""

import sys
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from kvsort import _api
from kvsort._api.like_numpy.serving import (
    CONTAINERS,
    NUMBERS,
    PLAIN,
    are_numbers,
    keys_and_queries,
    laid_out_as,
    like_numpys,
    pass_on,
    served,
)
from kvsort._api.operation import Indices
from kvsort._api.partitions import Fields
from kvsort._keys.forms import is_dask_array
from kvsort._ops.partition import by_fields

_KINDS = frozenset({"stable", "mergesort", "quicksort", "heapsort"})


def _is_read_by_numpy(a: Any) -> bool:
    """Whether NumPy's own code would sort this, and so take any of NumPy's options."""
    return not hasattr(type(a), "__array_function__") or isinstance(a, ndarray) or is_dask_array(a)


def _falling_positions(a: Any, axis: Any, order: Any) -> Any:
    """By NumPy's own sort, with ties in their order and missing keys last."""
    array = np.asanyarray(a)
    array, axis = (array.ravel(), 0) if axis is None or not array.ndim else (array, axis)
    backwards = np.argsort(np.flip(array, axis), axis, "stable", order)
    positions = array.shape[axis] - 1 - np.flip(np.asarray(backwards), axis)
    if array.dtype.names:
        return positions
    in_order = np.take_along_axis(array, positions, axis)
    is_missing = np.asarray(np.ma.filled(in_order != in_order, True), np.bool_)
    return np.take_along_axis(positions, np.argsort(is_missing, axis, "stable"), axis)


@like_numpys
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: Any = None,
    order: Fields = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> NDArray[Any]:
    if kind is not None and (stable is not None or kind not in _KINDS):
        np.argsort([], kind=kind, stable=stable)  # It refuses what NumPy does not know.
    keys: Any = a
    if type(a) is not ndarray or a.dtype not in PLAIN:
        if type(a) is getattr(sys.modules.get("pandas"), "Series", None):
            a = keys.__array__()  # `asarray` first asks for other protocols, which is slow.
        keys = served(a)
    descending = descending is not None and bool(descending)
    is_served = keys is not None and keys.ndim and type(axis) is not bool
    if is_served and order is None:
        result = _api.sort(keys, axis, descending=descending, ordering="numpy")
        return result if result.ndim == 1 else laid_out_as(keys, result)
    if is_served or descending:
        keys, positions = np.asanyarray(a), argsort(a, axis, order=order, descending=descending)
        result = np.take_along_axis(keys, positions, axis)
        return laid_out_as(keys, result) if type(keys) is ndarray and result.ndim > 1 else result
    if _is_read_by_numpy(a):
        keys = a = a if hasattr(type(a), "__array_function__") else np.asanyarray(a)
        # Numbers that tie are alike, so any kind will do. Masked arrays refuse `stable`.
        if stable or keys.dtype.kind not in "biufcmM":
            kind, stable = "stable", None
    return pass_on(sort, locals() | {"descending": None})


@like_numpys
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: Any = None,
    order: Fields = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Indices:
    if kind is not None and (stable is not None or kind not in _KINDS):
        np.argsort([], kind=kind, stable=stable)  # It refuses what NumPy does not know.
    keys: Any = a if type(a) is ndarray and a.dtype in PLAIN else served(a)
    descending = descending is not None and bool(descending)
    if keys is not None and keys.ndim and type(axis) is not bool:
        keys = keys if order is None else by_fields(keys, order)
        result = _api.argsort(keys, axis, descending=descending, ordering="numpy")
        return result if result.ndim == 1 else np.ascontiguousarray(result)
    if descending:
        return _falling_positions(a, axis, order)
    if _is_read_by_numpy(a):
        kind, stable = "stable", None
    return pass_on(argsort, locals() | {"descending": None})


@like_numpys
def lexsort(keys: Any, axis: int = -1) -> Indices:
    if type(keys) in CONTAINERS and axis is not None and type(axis) is not bool and len(keys):
        for each in keys:
            if type(each) is not ndarray or each.dtype not in PLAIN or each.ndim != 1:
                break
        else:
            return _api.lexsort(keys, axis)
        arrays: Any = tuple(map(served, keys))
        if all(each is not None and each.ndim for each in arrays):
            return np.ascontiguousarray(_api.lexsort(arrays, axis))
    return pass_on(lexsort, {"keys": keys, "axis": axis})


@like_numpys
def searchsorted(a: ArrayLike, v: Any, side: Any = "left", sorter: ArrayLike | None = None) -> Any:
    if side in ("left", "right") and (sorter is None or served(sorter, "iu") is not None):
        is_plain = v.dtype in PLAIN if type(v) is ndarray else type(v) in NUMBERS or are_numbers(v)
        if is_plain and type(a) is ndarray and a.dtype in PLAIN:
            return _api.searchsorted(a, v, side, sorter, ordering="numpy")
        if pair := keys_and_queries(a, v):
            return _api.searchsorted(*pair, side, sorter, ordering="numpy")
    return pass_on(searchsorted, locals())


def _are_places(kth: Any) -> bool:
    if type(kth) is list and {int}.issuperset(map(type, kth)):
        return True
    return served(kth, "iu") is not None


@like_numpys
def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: Any = "introselect",
    order: Fields = None,
) -> NDArray[Any]:
    keys: Any = a if type(a) is ndarray and a.dtype in PLAIN else served(a)
    is_served = keys is not None and kind == "introselect" and type(axis) is not bool
    if is_served and (type(kth) is int or _are_places(kth)):
        result = _api.partition(keys, kth, axis, kind, order)
        return result if result.ndim == 1 else laid_out_as(keys, result)
    return pass_on(partition, locals())


@like_numpys
def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: Any = "introselect",
    order: Fields = None,
) -> Indices:
    keys: Any = a if type(a) is ndarray and a.dtype in PLAIN else served(a)
    is_served = keys is not None and keys.ndim and kind == "introselect" and type(axis) is not bool
    if is_served and (type(kth) is int or _are_places(kth)):
        result = _api.argpartition(keys, kth, axis, kind, order)
        return result if result.ndim == 1 else np.ascontiguousarray(result)
    return pass_on(argpartition, locals())
