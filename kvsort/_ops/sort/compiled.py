"""The sorts for `@njit` callers."""

from typing import Any

import numpy as np

from kvsort._encoding.rules import KeyArrays
from kvsort._jit.declare import driver, for_each
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import as_bytes, bits_of_array, copy_fields, empty
from kvsort._njit.forms import after, as_tuple, contiguous, in_form_of
from kvsort._njit.keys import Arrays, Shape, check_index_dtype, checked_shape, columns_of, rows_of
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import Outputs, Rows
from kvsort._sort.pairs import sort_pairs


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
    columns: KeyArrays, rows: Rows, sorted_keys: np.ndarray, sources: Arrays, targets: Arrays
) -> None:
    outputs = Outputs(absent(np.uint64), sorted_keys, 0)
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
        _sort_into(columns, rows, absent(columns[0][0]), keys + values, new_keys + new_values)
    return new_keys, new_values


@driver
def overwrite(targets: Arrays, results: Arrays) -> None:
    _overwrite_each(targets, _bytes_of(results))


@for_each
@driver
def _overwrite_each(number: int, target: np.ndarray, results: Arrays) -> None:
    copy_fields(results[number], target)


@driver
def sort(keys: Any, axis: Any, descending: Any, ordering: int, offsets: Any) -> Any:
    pairs = sorted_pairs(as_tuple(keys), (), axis, descending, ordering, offsets)
    return in_form_of(keys, pairs[0])


@driver
def argsort(
    keys: Any, axis: Any, descending: Any, ordering: int, offsets: Any, index_dtype: Any
) -> np.ndarray:
    shape, along = checked_shape(as_tuple(keys), axis, offsets)
    check_index_dtype(index_dtype, shape[along])
    columns, positions = columns_of(as_tuple(keys), descending, ordering), empty(shape, index_dtype)
    outputs = Outputs(bits_of_array(positions), empty(0, columns[0][0].dtype), 0)
    sort_columns(columns, rows_of(shape, along, offsets), outputs, 1)
    return positions


@driver
def sort_copies(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: int, offsets: Any
) -> tuple[Any, Any]:
    pairs = sorted_pairs(as_tuple(keys), as_tuple(values), axis, descending, ordering, offsets)
    return in_form_of(keys, pairs[0]), in_form_of(values, pairs[1])


@driver
def sort_in_place(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: int, offsets: Any
) -> tuple[Any, Any]:
    pairs = sorted_pairs(as_tuple(keys), as_tuple(values), axis, descending, ordering, offsets)
    overwrite(as_tuple(keys) + as_tuple(values), pairs[0] + pairs[1])
    return keys, values


@driver
def sort_by_key(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: int, offsets: Any, inplace: bool
) -> tuple[Any, Any]:
    if inplace:
        return sort_in_place(keys, values, axis, descending, ordering, offsets)
    return sort_copies(keys, values, axis, descending, ordering, offsets)


@driver
def lexsort(keys: Arrays, axis: Any, descending: Any, ordering: int, index_dtype: Any) -> Any:
    mirrored = in_form_of(descending, as_tuple(descending)[::-1])
    return argsort(keys[::-1], axis, mirrored, ordering, None, index_dtype)
