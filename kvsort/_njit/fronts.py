"""The public functions as compiled callers get them: run-time checks, then the same drivers.

Tuples of unlike arrays are walked by recursion on their tails. Numba drops the branches that a
tuple's length or a None rules out, so each function has one return type.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from kvsort._jit.declare import driver
from kvsort._njit.arrays import (
    after,
    as_tuple,
    contiguous,
    copy_item,
    direction_at,
    in_form_of,
    order_of,
    shape_and_axis,
    units_of,
)
from kvsort._ops.top_k import TopK, select_rows
from kvsort._sort.compound import START, Progress, add_column, sort_packed
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import take

Shape = tuple[int, ...]
Arrays = tuple[np.ndarray, ...]
# The length, stride and offsets that the drivers take.
Rows = tuple[int, int, np.ndarray]


@driver
def is_numpy(ordering: str) -> bool:
    if ordering != "numpy" and ordering != "total":
        raise ValueError("ordering must be one of 'total', 'numpy'")
    return ordering == "numpy"


@driver
def is_largest(mode: str) -> bool:
    if mode != "largest" and mode != "smallest":
        raise ValueError("mode must be one of 'largest', 'smallest'")
    return mode == "largest"


@driver
def _checked_offsets(offsets: np.ndarray | None, length: int) -> np.ndarray:
    if offsets is None:
        return np.empty(0, np.uint64)
    if not offsets.size or offsets[0] != 0 or offsets[-1] != length:
        raise ValueError("offsets must run from 0 to len(keys)")
    for i in range(1, offsets.size):
        if offsets[i] < offsets[i - 1]:
            raise ValueError("offsets must never fall")
    return offsets.astype(np.uint64)


@driver
def _rows(shape: Shape, axis: int, offsets: np.ndarray | None) -> Rows:
    stride = 1
    for dimension in range(axis + 1, len(shape)):
        stride *= shape[dimension]
    return shape[axis], stride, _checked_offsets(offsets, shape[axis])


@driver
def _check_shapes(arrays: Arrays, shape: Shape) -> None:
    if len(arrays) > 0:
        for dimension in range(len(shape)):
            if arrays[0].shape[dimension] != shape[dimension]:
                raise ValueError("all keys must have one shape, and values must begin with it")
        _check_shapes(arrays[1:], shape)


@driver
def _new_indices(shape: Shape, length: int, index_dtype: Any) -> np.ndarray:
    if length - 1 > np.iinfo(index_dtype).max:
        raise ValueError("index_dtype cannot count that many keys: use int64")
    return np.empty(shape, index_dtype)


@driver
def _add_columns(
    columns: Arrays,
    number: int,
    descending: Any,
    numpy: bool,
    packed: np.ndarray,
    rows: Rows,
    positions: np.ndarray,
) -> Progress:
    if len(columns) == 0:
        return START
    progress = _add_columns(columns[1:], number + 1, descending, numpy, packed, rows, positions)
    order = order_of(columns[0], direction_at(descending, number), numpy)
    bits = units_of(contiguous(columns[0]))
    return add_column(bits, order, progress, packed, rows[0], rows[1], rows[2], positions, 1)


@driver
def _sort_column(
    column: np.ndarray,
    descending: Any,
    numpy: bool,
    rows: Rows,
    positions: np.ndarray,
    sorted_keys: np.ndarray,
) -> None:
    bits, order = units_of(contiguous(column)), order_of(column, direction_at(descending, 0), numpy)
    sort_rows(bits, order, rows[0], rows[1], rows[2], positions, units_of(sorted_keys), 1)


@driver
def _find_positions(
    columns: Arrays, descending: Any, numpy: bool, rows: Rows, positions: np.ndarray
) -> None:
    if len(columns) == 1:
        _sort_column(columns[0], descending, numpy, rows, positions, np.empty(0, columns[0].dtype))
    elif positions.size:
        packed = np.empty(positions.size, np.uint64)
        progress = _add_columns(columns, 0, descending, numpy, packed, rows, positions)
        sort_packed(progress, packed, rows[0], rows[1], rows[2], positions, 1)


@driver
def _arranged(
    arrays: Arrays, key_shape: Shape, shape: Shape, rows: Rows, positions: np.ndarray
) -> Arrays:
    if len(arrays) == 0:
        return ()
    result = np.empty(shape + after(arrays[0].shape, key_shape), arrays[0].dtype)
    source = units_of(contiguous(arrays[0]))
    if source.size:
        units = source.size // positions.size
        take(1, positions.size, source, positions, rows[0], rows[1], units, units_of(result))
    return (result,) + _arranged(arrays[1:], key_shape, shape, rows, positions)  # noqa: RUF005


@driver
def _sorted_pairs(
    columns: Arrays, payloads: Arrays, axis: Any, descending: Any, numpy: bool, offsets: Any
) -> tuple[Arrays, Arrays]:
    first = columns[0]
    shape, along = shape_and_axis(first, axis)
    _check_shapes(columns + payloads, first.shape)
    rows = _rows(shape, along, offsets)
    positions = np.empty(first.size if len(columns + payloads) > 1 else 0, np.uint64)
    if len(columns) == 1:
        sorted_keys = (np.empty(shape, first.dtype),)
        _sort_column(first, descending, numpy, rows, positions, sorted_keys[0])
        return sorted_keys, _arranged(payloads, first.shape, shape, rows, positions)
    _find_positions(columns, descending, numpy, rows, positions)
    return (
        _arranged(columns, first.shape, shape, rows, positions),
        _arranged(payloads, first.shape, shape, rows, positions),
    )


@driver
def _overwrite(targets: Arrays, results: Arrays) -> None:
    if len(targets) > 0:
        target, result = targets[0], results[0].reshape(targets[0].shape)
        for index in np.ndindex(target.shape):
            copy_item(result, target, index)
        _overwrite(targets[1:], results[1:])


@driver
def sort(keys: Any, axis: Any, descending: Any, ordering: bool, offsets: Any) -> Any:
    return in_form_of(
        keys, _sorted_pairs(as_tuple(keys), (), axis, descending, ordering, offsets)[0]
    )


@driver
def argsort(
    keys: Any, axis: Any, descending: Any, ordering: bool, offsets: Any, index_dtype: Any
) -> np.ndarray:
    columns = as_tuple(keys)
    shape, along = shape_and_axis(columns[0], axis)
    _check_shapes(columns, columns[0].shape)
    rows = _rows(shape, along, offsets)
    positions = _new_indices(shape, rows[0], index_dtype)
    _find_positions(columns, descending, ordering, rows, units_of(positions))
    return positions


@driver
def lexsort(keys: Arrays, axis: Any, descending: Any, ordering: bool, index_dtype: Any) -> Any:
    mirrored = in_form_of(descending, as_tuple(descending)[::-1])
    return argsort(keys[::-1], axis, mirrored, ordering, None, index_dtype)


@driver
def sort_by_key(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: bool, offsets: Any
) -> tuple[Any, Any]:
    pairs = _sorted_pairs(as_tuple(keys), as_tuple(values), axis, descending, ordering, offsets)
    return in_form_of(keys, pairs[0]), in_form_of(values, pairs[1])


@driver
def sort_by_key_in_place(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: bool, offsets: Any
) -> tuple[Any, Any]:
    pairs = _sorted_pairs(as_tuple(keys), as_tuple(values), axis, descending, ordering, offsets)
    _overwrite(as_tuple(keys) + as_tuple(values), pairs[0] + pairs[1])
    return keys, values


@driver
def sort_by_key_either_way(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: bool, offsets: Any, inplace: bool
) -> tuple[Any, Any]:
    if inplace:
        return sort_by_key_in_place(keys, values, axis, descending, ordering, offsets)
    return sort_by_key(keys, values, axis, descending, ordering, offsets)


@driver
def top_k(
    keys: np.ndarray, k: int, axis: Any, mode: bool, ordering: bool, index_dtype: Any
) -> TopK:
    shape, along = shape_and_axis(keys, axis)
    if not 0 <= k <= shape[along]:
        raise ValueError("k must be from 0 to the axis's length")
    length, stride, _ = _rows(shape, along, None)
    positions = _new_indices(tuple_setitem(shape, along, k), length, index_dtype)
    values = np.empty(positions.shape, keys.dtype)
    bits, order = units_of(contiguous(keys)), order_of(keys, mode, ordering)
    select_rows(bits, order, length, stride, k, units_of(positions), units_of(values), 1)
    return TopK(values, positions)


@driver
def _move_items(
    items: np.ndarray, units: int, positions: np.ndarray, length: int, stride: int
) -> None:
    take(1, positions.size, items.copy(), positions, length, stride, units, items)


@driver
def sort_block(
    keys: np.ndarray, order: Any, length: int, stride: int, values: np.ndarray, value_size: int
) -> None:
    """XLA's in-place sort of flat keys, with `values` as bytes. All is allocated before a write."""
    if not keys.size:
        return
    positions = np.empty(keys.size if values.size else 0, np.uint64)
    sorted_keys = np.empty(keys.size, keys.dtype)
    sort_rows(keys, order, length, stride, positions[:0], positions, sorted_keys, 1)
    if value_size % 8 == 0:
        _move_items(values.view(np.uint64), value_size // 8, positions, length, stride)
    elif value_size % 4 == 0:
        _move_items(values.view(np.uint32), value_size // 4, positions, length, stride)
    else:
        _move_items(values, value_size, positions, length, stride)
    _overwrite((keys,), (sorted_keys,))
