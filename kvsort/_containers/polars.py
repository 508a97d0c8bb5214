"""Polars' series and frames."""

import functools
from typing import Any

import numpy as np
import polars as pl

from kvsort._columns.arrays import column_of
from kvsort._columns.column import (
    Categories,
    Column,
    is_masked,
    masked,
    null_column,
    numbers,
    struct,
    with_gaps,
)
from kvsort._containers import _arrow, as_values
from kvsort._containers._matrix import as_matrix, as_matrix_of_keys
from kvsort._containers._origin import Origin
from kvsort._containers._table import Table

_NUMBERS = {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Float32, pl.Float64}
_NUMBERS |= {pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
_BARE = _NUMBERS | {pl.Boolean, pl.Date, pl.Datetime, pl.Duration, pl.Time}
# Before 1.36, Polars can export dates, decimals and categories only as part of a frame.
_EXPORTED_ALONE = _NUMBERS | {pl.Boolean, pl.String}


def _check(value: Any, name: str) -> None:
    if isinstance(value, pl.LazyFrame):
        raise TypeError(f"{name} is a lazy frame: .collect() it first")
    if isinstance(value, pl.Series) and type(value.dtype).__name__ in ("Int128", "UInt128"):
        raise TypeError(f"{name} has 128-bit integers, which NumPy lacks: cast them to Decimal")


def _take(value: Any, positions: np.ndarray) -> Any:
    """`gather` runs a query, and positions of any other type are first checked and converted."""
    return value[pl.Series(positions.astype(np.uint32)) if len(value) >> 32 == 0 else positions]


def read_table(value: Any) -> Table | None:
    _check(value, "table")
    is_table = isinstance(value, pl.DataFrame)
    return (
        Table(value.columns, value.to_series, functools.partial(_take, value)) if is_table else None
    )


def origin_of(value: Any) -> Origin | None:
    if not isinstance(value, pl.Series):
        return None

    def wrap(items: np.ndarray) -> pl.Series:
        if items.dtype.kind not in "mM":
            return pl.Series(value.name, items)
        return pl.Series(value.name, items.view(np.int64)).cast(value.dtype)

    is_bare = not value.has_nulls() and type(value.dtype) in _BARE
    return Origin(
        functools.partial(_take, value),
        wrap if is_bare else None,
        lambda floats: pl.Series(value.name, floats, nan_to_null=True),
    )


def _objects(series: pl.Series) -> np.ndarray:
    return np.fromiter(series.to_list(), object, len(series))


def _nulls(series: pl.Series) -> np.ndarray | None:
    return series.is_null().to_numpy() if series.has_nulls() else None


def _column(series: pl.Series, name: str) -> Column:
    dtype = series.dtype
    if type(dtype) in _NUMBERS and not series.has_nulls():
        return numbers(series.to_numpy())  # In a tenth of the time that an export to Arrow takes.
    if type(dtype) in _EXPORTED_ALONE:
        return _arrow.read_column(series, name)
    _check(series, name)
    shape = (len(series),)
    if isinstance(dtype, pl.Null):
        return null_column(shape)
    if isinstance(dtype, pl.Object):
        return column_of(_objects(series), name)
    if isinstance(dtype, pl.Struct):
        fields = {
            field.name: _column(series.struct[at], f"field {field.name!r} of {name}")
            for at, field in enumerate(dtype.fields)
        }
        return struct(shape, fields, _nulls(series))
    if series.n_chunks() > 1 and isinstance(dtype, pl.Enum | pl.Categorical):
        series = series.rechunk()  # An export makes a dictionary for each chunk.
    column = _arrow.read_field(series.to_frame(), 0, name)
    if isinstance(dtype, pl.Enum) and isinstance(column, Categories):
        # Before 1.41, Polars does not tell Arrow that the order is declared.
        return column.replace(declared=())
    return column


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    if not isinstance(value, pl.Series):
        _check(value, name)
        whole = read_table(value)
        return as_matrix_of_keys(value, whole, name) if whole else np.asarray(value)
    if not isinstance(value.dtype, pl.Array):
        return _column(value, name)
    matrix = _matrix(value, value.dtype.shape, name)
    is_nullable = is_masked(matrix) and matrix.dtype.kind in "fmM"
    return column_of(matrix, name).replace(source=None) if is_nullable else matrix


def _loses_integers(series: pl.Series) -> bool:
    """Whether NumPy would make floats of integers somewhere in it, for the sake of their nulls."""
    if isinstance(series.dtype, pl.Struct):
        return any(map(_loses_integers, series.drop_nulls().struct.unnest()))
    if isinstance(series.dtype, pl.List | pl.Array):
        return _loses_integers(_flattened(series))
    return series.dtype.is_integer() and series.has_nulls()


def _flattened(series: pl.Series) -> pl.Series:
    """The items of all the rows. Exploding a null or an empty row would make a null of it."""
    sizes = series.list.len() if isinstance(series.dtype, pl.List) else series.arr.len()
    filled = series.filter(sizes > 0)
    return filled.explode() if len(filled) else pl.Series([], dtype=series.dtype.inner)  # type: ignore[attr-defined]


def _matrix(series: pl.Series, shape: tuple[int, ...], name: str) -> np.ndarray:
    """An `Array` column. A null row is a row of nulls, and all nulls are masked."""
    items = _flattened(series)
    if isinstance(items.dtype, pl.Array):
        rows = _matrix(items, shape[1:], name)
    elif (rows := read_values(items, name)).dtype.kind in "fmM" and rows.ndim == 1:
        rows = masked(rows, _nulls(items))
    rows = rows.reshape(len(series) - series.null_count(), shape[0], *rows.shape[1:])
    if (nulls := _nulls(series)) is None:
        return rows
    whole = np.ma.masked_all((len(series), *rows.shape[1:]), rows.dtype)
    whole[~nulls] = rows
    return whole


def unnested(value: Any, name: str) -> Any:
    is_struct = isinstance(value, pl.Series) and isinstance(value.dtype, pl.Struct)
    return value.struct.unnest() if is_struct else value


def read_values(value: Any, name: str) -> np.ndarray:
    _check(value, name)
    dtype = value.dtype if isinstance(value, pl.Series) else None
    if isinstance(dtype, pl.Array):
        matrix = _matrix(value, dtype.shape, name)
        nulls = np.ma.getmaskarray(matrix) if is_masked(matrix) else None
        return with_gaps(np.ma.getdata(matrix), nulls)
    if isinstance(dtype, pl.List) and _loses_integers(value):
        return _objects(value)
    # NumPy's own reading would drop the final NULs of text, and give every string the longest's
    # width. It would make Python's times of day, which have no nanoseconds.
    is_changed = isinstance(dtype, (pl.String, pl.Time, getattr(pl, "BaseExtension", ())))
    if is_changed or (dtype and dtype.is_integer() and value.has_nulls()):
        return as_values(_column(value, name), name)
    value = unnested(value, name)
    whole = read_table(value)
    return as_matrix(value, whole, name) if whole else np.asarray(value)
