"""pandas' columns and frames, from their own arrays: its export to Arrow needs pyarrow."""

import functools
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from kvsort._columns.column import Categories, Column, by_value, if_any, numbers
from kvsort._containers import as_keys, as_values
from kvsort._containers._matrix import as_matrix
from kvsort._containers._table import Table
from kvsort._host.loading import load

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_MAX_INSERTIONS = 50


def _take(frame: Any, positions: np.ndarray) -> Any:
    arrays = [column.array for _, column in frame.items()]
    is_arrow = [isinstance(array, pd.arrays.ArrowExtensionArray) for array in arrays]
    # pandas warns of a frame made by more than a hundred insertions.
    if not 0 < sum(is_arrow) <= _MAX_INSERTIONS or type(frame) is not pd.DataFrame:
        return frame.take(positions)
    result = frame.iloc[:, np.flatnonzero(np.logical_not(is_arrow))].take(positions)
    result.columns = pd.RangeIndex(-result.shape[1], 0)
    take_column = load("kvsort._containers._arrow_take").take_column
    for number in np.flatnonzero(is_arrow).tolist():
        taken = take_column(arrays[number].__arrow_array__(), positions)
        result.insert(number, number, arrays[number].dtype.__from_arrow__(taken))
    result.columns = frame.columns
    return result


def read_table(value: Any) -> Table | None:
    if not isinstance(value, pd.DataFrame):
        return None

    def column(number: int) -> Any:
        level = number - value.shape[1]
        return value.iloc[:, number] if level < 0 else value.index.get_level_values(level)

    return Table(list(value.columns), column, functools.partial(_take, value), value.index.names)


def _array_of(value: Any) -> Any:
    is_column = isinstance(value, pd.Series | pd.Index) and not isinstance(value, pd.MultiIndex)
    return value.array if is_column else value


def _categories(column: Any, name: str) -> Categories:
    count, indices = len(column.categories), np.ascontiguousarray(column.codes)
    lowest = indices.min(initial=0)
    if lowest < -1 or indices.max(initial=-1) >= count:
        raise ValueError(f"{name} is damaged: its codes point outside its categories")
    return Categories(
        shape=indices.shape,
        indices=indices,
        nulls=indices < 0 if lowest else None,
        dictionary=load("kvsort._columns.arrays").column_of(as_keys(column.categories, name), name),
        declared=(count,) if column.ordered else None,
        null_item=np.nan,
    )


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    column = _array_of(value)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        return as_keys(column.__arrow_array__(), name)
    if isinstance(column, pd.Categorical):
        return _categories(column, name)
    if isinstance(column, _MASKED):  # Its public methods would copy both parts.
        return numbers(column._data, if_any(column._mask))
    if isinstance(column, pd.arrays.DatetimeArray):
        times = numbers(column.asi8.view(f"M8[{column.unit}]"))
        return times.replace(is_zoned=column.tz is not None)
    if isinstance(column, pd.arrays.PeriodArray):
        ordinals = numbers(column.asi8, if_any(column.isna()))
        return ordinals.replace(
            period=pd.Period(ordinal=0, freq=column.freq).freqstr,
            source=lambda at: np.asarray(column[at]),
        )
    whole = read_table(value)
    return as_matrix(value, whole, name) if whole else np.asarray(value)


def _has_integers(dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return _has_integers(dtype.categories.dtype)
    return not isinstance(dtype, np.dtype) and pd.api.types.is_integer_dtype(dtype)


def read_values(value: Any, name: str) -> np.ndarray:
    if whole := read_table(value):
        return as_matrix(value, whole, name)
    dtype = getattr(value, "dtype", None)
    if dtype is not None and _has_integers(dtype):
        keys = read_keys(value, name)
        return by_value(keys).items() if isinstance(keys, Column) else keys
    stored = getattr(dtype, "pyarrow_dtype", None)
    if hasattr(stored, "index_type") or (stored is not None and stored.num_fields):
        return as_values(_array_of(value).__arrow_array__(), name)
    return np.asarray(value)
