"""pandas' columns and frames, from their own arrays: its export to Arrow needs pyarrow."""

import functools
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from kvsort._columns.column import (
    Categories,
    Column,
    if_any,
    intervals,
    numbers,
    own_mask,
    periods,
    unordered,
)
from kvsort._containers import as_keys, as_values
from kvsort._containers._matrix import as_matrix
from kvsort._containers._origin import Origin
from kvsort._containers._table import Table
from kvsort._host.loading import load

_COLUMNS = (pd.Series, pd.Index)
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def _on_arrow(array: Any) -> Origin:
    inner = load("kvsort._containers.pyarrow").origin_of(array.__arrow_array__())
    back = array.dtype.__from_arrow__
    return Origin(
        lambda at: back(inner.take(at)),
        inner.wrap and (lambda items: pd.arrays.ArrowExtensionArray(inner.wrap(items))),
    )


def origin_of(value: Any) -> Origin | None:
    """Results have no index, which would pair them with the wrong rows."""
    array = _array_of(value)
    is_extension = isinstance(array, pd.api.extensions.ExtensionArray)
    if not is_extension or type(array) is pd.arrays.NumpyExtensionArray:
        return None
    if isinstance(array.dtype, np.dtype):
        return None
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _on_arrow(array)
    if isinstance(array, pd.arrays.DatetimeArray):
        return Origin(array.take, lambda items: pd.array(items.view(np.int64), array.dtype))
    if isinstance(array, _MASKED) and not array._mask.any():
        return Origin(array.take, lambda items: type(array)(items, np.zeros(items.size, np.bool_)))
    return Origin(array.take, None)


def _take(frame: Any, positions: np.ndarray) -> Any:
    on_arrow = {
        number: _on_arrow(column.array)
        for number, (_, column) in enumerate(frame.items())
        if isinstance(column.array, pd.arrays.ArrowExtensionArray)
    }
    # Columns that cost next to nothing hold their places, so that pandas takes only the others.
    result = frame.copy(deep=False)
    for number in on_arrow:
        result.isetitem(number, np.zeros(len(frame), np.bool_))
    result = result.take(positions)
    for number, origin in on_arrow.items():
        result.isetitem(number, origin.take(positions))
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
    """`.array` would wrap one of NumPy's, which takes longer than sorting a hundred keys."""
    is_column = isinstance(value, _COLUMNS) and not isinstance(value, pd.MultiIndex)
    return value._values if is_column else value


def _typed(values: Any, name: str) -> Column:
    return load("kvsort._columns.arrays").column_of(as_keys(values, name), name)


def _dictionary(categories: Any, name: str) -> Column:
    try:
        return _typed(categories.to_flat_index(), name)
    except TypeError as error:  # Categories may be any hashable objects, of any mix of types.
        return unordered(np.asarray(categories, object), str(error))


def _categories(column: Any, name: str) -> Categories:
    categories, indices = column.categories, np.ascontiguousarray(column.codes)
    # With one added, -1 for a null is the lowest unsigned number, and other negatives are too high.
    from_one = (indices + 1).view(f"u{indices.itemsize}")
    if from_one.max(initial=0) > len(categories):
        raise ValueError(f"{name} is damaged: its codes point outside its categories")
    return Categories(
        shape=indices.shape,
        indices=indices,
        nulls=if_any(from_one == 0),
        entries=len(categories),
        read_dictionary=lambda: _dictionary(categories, name),
        declared=(),
        is_by_value=not column.ordered and categories.is_monotonic_increasing,
        null_item=np.nan,
    )


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    column = _array_of(value)
    if type(column) is np.ndarray:
        return column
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
