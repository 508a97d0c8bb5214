"""The sorts of a bare array of numbers on one thread, which take half the steps of the general way.

Up to a few thousand keys, those steps take longer than the sort does.
"""

from typing import Any

import numpy as np
from numpy import empty, int64

from kvsort._keys.keys import BarePlan
from kvsort._keys.options import index_type
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import NO_KEYS, NO_POSITIONS, Outputs
from kvsort._sort.pairs import sort_pairs

_new = tuple.__new__  # A named tuple's own constructor is a noticeable part of a small call.


def sort(keys: np.ndarray, plan: BarePlan) -> np.ndarray:
    result = empty(keys.shape, keys.dtype)
    sort_rows(keys.ravel(), plan[0], plan[1], _new(Outputs, (NO_POSITIONS, result.ravel(), 0)), 1)
    return result


def argsort(keys: np.ndarray, plan: BarePlan, index_dtype: Any) -> np.ndarray:
    order, rows = plan
    dtype = int64 if index_dtype is int64 else index_type(index_dtype, rows.length)
    result = empty(keys.shape, dtype)
    outputs = _new(Outputs, (result.ravel(), NO_KEYS[keys.itemsize], 0))
    sort_rows(keys.ravel(), order, rows, outputs, 1)
    return result


def sort_by_key(keys: np.ndarray, values: np.ndarray, plan: BarePlan) -> tuple[Any, Any]:
    """The values have the keys' shape, and hold no objects."""
    result, moved = empty(keys.shape, keys.dtype), empty(keys.shape, values.dtype)
    outputs = _new(Outputs, (NO_POSITIONS, result.ravel(), 0))
    sort_pairs(((keys.ravel(), plan[0]),), plan[1], outputs, [(values.ravel(), moved.ravel())], 1)
    return result, moved
