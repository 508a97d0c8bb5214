"""What the compiled forms of the public functions are made of.

Numba does not free what a function holds when an exception passes through it. So each form makes
all its checks first, and allocates only then.
"""

from typing import Any

import numpy as np

from kvsort._encoding.rules import Column, Columns
from kvsort._jit.declare import driver, for_each
from kvsort._jit.dialect.arrays import as_bytes, bits_of_array, copy_fields, empty
from kvsort._njit.forms import after, contiguous, direction_at, order_of, shape_and_axis
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.pairs import sort_pairs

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
        return Rows(shape[axis], stride, empty(0, np.uint64))
    return Rows(shape[axis], stride, offsets.astype(np.uint64))


@for_each
@driver
def columns_of(number: int, keys: np.ndarray, descending: Any, ordering: int) -> Column:
    order = order_of(keys, direction_at(descending, number), ordering != 0)
    return bits_of_array(contiguous(keys)), order


@for_each
@driver
def _results_for(number: int, array: np.ndarray, key_shape: Shape, shape: Shape) -> np.ndarray:
    return empty(shape + after(array.shape, key_shape), array.dtype)


@for_each
@driver
def _bytes_of(number: int, array: np.ndarray) -> np.ndarray:
    return as_bytes(contiguous(array))


@for_each
@driver
def _paired(number: int, first: np.ndarray, seconds: Arrays) -> Arrays:
    return first, seconds[number]


@driver
def _sort_into(
    columns: Columns, rows: Rows, sorted_keys: np.ndarray, sources: Arrays, targets: Arrays
) -> None:
    outputs = Outputs(empty(0, np.uint64), sorted_keys, 0)
    if len(sources) == 0:
        sort_columns(columns, rows, outputs, 1)
    else:
        sort_pairs(columns, rows, outputs, _paired(_bytes_of(sources), _bytes_of(targets)), 1)


@driver
def sorted_pairs(
    keys: Arrays, values: Arrays, axis: Any, descending: Any, ordering: int, offsets: Any
) -> tuple[Arrays, Arrays]:
    shape, along = checked_shape(keys + values, axis, offsets)
    rows, columns = rows_of(shape, along, offsets), columns_of(keys, descending, ordering)
    new_keys = _results_for(keys, keys[0].shape, shape)
    new_values = _results_for(values, keys[0].shape, shape)
    if len(keys) == 1:
        _sort_into(columns, rows, bits_of_array(new_keys[0]), values, new_values)
    else:
        _sort_into(columns, rows, columns[0][0][:0], keys + values, new_keys + new_values)
    return new_keys, new_values


@driver
def overwrite(targets: Arrays, results: Arrays) -> None:
    _overwrite_each(targets, _bytes_of(results))


@for_each
@driver
def _overwrite_each(number: int, target: np.ndarray, results: Arrays) -> None:
    copy_fields(results[number], target)
