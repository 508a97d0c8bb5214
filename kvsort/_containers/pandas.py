"""pandas' columns and frames, from their own arrays: its export to Arrow needs pyarrow."""

import functools
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from kvsort._columns.column import (
    Categories,
    Column,
    Unordered,
    if_any,
    intervals,
    numbers,
    own_mask,
    periods,
    unordered,
)
from kvsort._containers import as_keys, as_values
from kvsort._containers._matrix import as_matrix
from kvsort._containers._table import Table
from kvsort._host.loading import load

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def _take(frame: Any, positions: np.ndarray) -> Any:
    arrays = [column.array for _, column in frame.items()]
    is_arrow = [isinstance(array, pd.arrays.ArrowExtensionArray) for array in arrays]
    if not any(is_arrow):
        return frame.take(positions)
    take_column = load("kvsort._containers._arrow_take").take_column
    # Columns that cost next to nothing hold the places, so that pandas takes only the others.
    result, blank = frame.copy(deep=False), np.zeros(len(frame), np.bool_)
    for number in np.flatnonzero(is_arrow).tolist():
        result.isetitem(number, blank)
    result = result.take(positions)
    for number in np.flatnonzero(is_arrow).tolist():
        taken = take_column(arrays[number].__arrow_array__(), positions)
        result.isetitem(number, arrays[number].dtype.__from_arrow__(taken))
    return result


def read_table(value: Any) -> Table | None:
    if isinstance(value, pd.MultiIndex):
        return Table(list(value.names), value.get_level_values, value.take)
    if not isinstance(value, pd.DataFrame):
        return None

    def column(number: int) -> Any:
        level = number - value.shape[1]
        return value.iloc[:, number] if level < 0 else value.index.get_level_values(level)

    return Table(list(value.columns), column, functools.partial(_take, value), value.index.names)


def _array_of(value: Any) -> Any:
    is_column = isinstance(value, pd.Series | pd.Index) and not isinstance(value, pd.MultiIndex)
    return value.array if is_column else value


def _typed(values: Any, name: str) -> Column:
    return load("kvsort._columns.arrays").column_of(as_keys(values, name), name)


def _categories(column: Any, name: str) -> Categories:
    count, indices = len(column.categories), np.ascontiguousarray(column.codes)
    lowest = indices.min(initial=0)
    if lowest < -1 or indices.max(initial=-1) >= count:
        raise ValueError(f"{name} is damaged: its codes point outside its categories")
    try:
        dictionary = _typed(column.categories.to_flat_index(), name)
    except TypeError as error:  # Categories may be any hashable objects, of any mix of types.
        dictionary = unordered(np.asarray(column.categories, object), str(error))
    return Categories(
        shape=indices.shape,
        indices=indices,
        nulls=indices < 0 if lowest else None,
        dictionary=dictionary,
        declared=(count,) if column.ordered or isinstance(dictionary, Unordered) else None,
        null_item=np.nan,
    )


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    column = _array_of(value)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        return as_keys(column.__arrow_array__(), name)
    if isinstance(column, pd.Categorical):
        return _categories(column, name)
    if isinstance(column, _MASKED):  # Its public methods would copy both parts.
        return numbers(column._data, if_any(own_mask(column._mask)))
    if isinstance(column, pd.arrays.DatetimeArray):
        times = numbers(column.asi8.view(f"M8[{column.unit}]"))
        return times.replace(is_zoned=column.tz is not None)
    if isinstance(column, pd.arrays.PeriodArray):
        found = periods(numbers(column.asi8), column.freqstr)
    elif isinstance(column, pd.arrays.IntervalArray):
        found = intervals(_typed(column.left, name), _typed(column.right, name), column.closed)
    else:
        whole = read_table(value)
        return as_matrix(value, whole, name) if whole else np.asarray(value)
    return found.replace(nulls=if_any(column.isna()), source=lambda at: np.asarray(column[at]))


def read_values(value: Any, name: str) -> np.ndarray:
    if whole := read_table(value):
        return as_matrix(value, whole, name)
    column = _array_of(value)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        return as_values(column.__arrow_array__(), name)
    held = column.categories if isinstance(column, pd.Categorical) else column
    if isinstance(column, (pd.Categorical, *_MASKED)) and pd.api.types.is_integer_dtype(held):
        return as_values(read_keys(column, name), name)
    return np.asarray(value)
