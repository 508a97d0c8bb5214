"""pandas' columns and frames, from their own arrays: its export to Arrow needs pyarrow."""

import functools
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from kvsort import _containers as adapters
from kvsort._containers._tables import Table, as_matrix
from kvsort._keys.foreign import Categories, Foreign, as_foreign, materialized, with_nulls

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
    for number in np.flatnonzero(is_arrow).tolist():
        stored = arrays[number].__arrow_array__()
        taken = adapters.adapter_for(stored, "table").take_column(stored, positions)
        result.insert(number, number, arrays[number].dtype.__from_arrow__(taken))
    result.columns = frame.columns
    return result


def table(value: Any) -> Table | None:
    if not isinstance(value, pd.DataFrame):
        return None
    return Table(
        list(value.columns), lambda number: value.iloc[:, number], functools.partial(_take, value)
    )


def _array_of(value: Any) -> Any:
    is_column = isinstance(value, pd.Series | pd.Index) and not isinstance(value, pd.MultiIndex)
    return value.array if is_column else value


def _categories(column: Any, name: str) -> Categories:
    count, indices = len(column.categories), column.codes.astype(np.int64)
    if indices.size and not -1 <= indices.min() <= indices.max() < count:
        raise ValueError(f"{name} is damaged: its codes point outside its categories")
    declared = np.append(np.arange(count), -1) if column.ordered else None
    return Categories(indices, adapters.as_column(column.categories, name), declared)


def read_keys(value: Any, name: str) -> np.ndarray | Foreign:
    column = _array_of(value)
    objects = functools.partial(np.asarray, value)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        return adapters.as_column(column.__arrow_array__(), name)
    if isinstance(column, pd.Categorical):
        return as_foreign(_categories(column, name), len(column), objects)
    if isinstance(column, _MASKED):
        dtype = column.dtype.numpy_dtype
        return with_nulls(column.to_numpy(dtype, na_value=dtype.type(0)), column.isna())
    if isinstance(column, pd.arrays.DatetimeArray):
        return column.to_numpy(f"M8[{column.unit}]")
    if isinstance(column, pd.arrays.PeriodArray):
        return Foreign(with_nulls(column.asi8, column.isna()), len(column), objects)
    whole = table(value)
    return as_matrix(value, whole, name) if whole else objects()


def _has_integers(dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return _has_integers(dtype.categories.dtype)
    return pd.api.types.is_integer_dtype(dtype)


def read(value: Any, name: str) -> np.ndarray:
    if whole := table(value):
        return as_matrix(value, whole, name)
    dtype = getattr(value, "dtype", None)
    if dtype is not None and _has_integers(dtype):
        return materialized(read_keys(value, name))
    if hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type"):
        return adapters.as_values(_array_of(value).__arrow_array__(), name)
    return np.asarray(value)


def time_zone(value: Any) -> bool | None:
    column = _array_of(value)
    if isinstance(column, pd.Categorical):
        return time_zone(column.categories)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        return adapters.time_zone(column.__arrow_array__())
    return (
        column.tz is not None
        if isinstance(column, pd.arrays.DatetimeArray | pd.Timestamp)
        else None
    )
