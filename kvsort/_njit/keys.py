"""What the compiled forms of the public functions are made of.

Numba does not free what a function holds when an exception passes through it. So each form makes
all its checks first, and allocates only then.
"""

from typing import Any

import numpy as np

from kvsort._encoding.rules import KeyArray
from kvsort._jit.declare import driver, for_each
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import bits_of_array
from kvsort._njit.forms import contiguous, direction_at, order_of, shape_and_axis
from kvsort._sort.layout import Rows

Shape = tuple[int, ...]
Arrays = tuple[np.ndarray, ...]


@for_each
@driver
def _check_shapes(number: int, array: np.ndarray, shape: Shape) -> None:
    for dimension in range(len(shape)):
        if array.shape[dimension] != shape[dimension]:
            raise ValueError("all keys must have one shape, and values must begin with it")


@driver
def _check_offsets(offsets: np.ndarray, length: int) -> None:
    if not offsets.size or offsets[0] != 0 or offsets[-1] != length:
        raise ValueError("offsets must run from 0 to len(keys)")
    for i in range(1, offsets.size):
        if offsets[i] < offsets[i - 1]:
            raise ValueError("offsets must never fall")


@driver
def checked_shape(arrays: Arrays, axis: Any, offsets: np.ndarray | None) -> tuple[Shape, int]:
    """The results' shape and their axis, for keys that may be followed by values."""
    shape, along = shape_and_axis(arrays[0], axis)
    if len(arrays) > 1:
        _check_shapes(arrays, arrays[0].shape)
    if offsets is not None:
        _check_offsets(offsets, shape[along])
    return shape, along


@driver
def check_index_dtype(index_dtype: Any, length: int) -> None:
    if length - 1 > np.iinfo(index_dtype).max:
        raise ValueError("index_dtype cannot count that many keys: use int64")


@driver
def rows_of(shape: Shape, axis: int, offsets: np.ndarray | None) -> Rows:
    stride = 1
    for dimension in range(axis + 1, len(shape)):
        stride *= shape[dimension]
    if offsets is None:
        return Rows(shape[axis], stride, absent(np.uint64))
    # Another thread may have changed the offsets since they were checked.
    own, end = np.zeros(offsets.size, np.uint64), 0
    for i in range(1, own.size):
        end = min(max(int(np.int64(offsets[i])), end), shape[axis])
        own[i] = end
    own[-1] = shape[axis]
    return Rows(shape[axis], stride, own)


@for_each
@driver
def columns_of(number: int, keys: np.ndarray, descending: Any, ordering: int) -> KeyArray:
    order = order_of(keys, direction_at(descending, number), ordering == 1)
    return bits_of_array(contiguous(keys)), order
