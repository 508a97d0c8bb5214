"""Arrow's arrays and tables."""

from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]

from kvsort._columns.column import Column, Positions, by_value, numbers
from kvsort._containers import _arrow
from kvsort._containers._arrow_take import take_column, take_rows
from kvsort._containers._matrix import as_matrix
from kvsort._containers._table import Table
from kvsort._host.loading import load

_COLUMNS = (pa.Array, pa.ChunkedArray)
_NUMBERS = (pa.lib.IntegerArray, pa.lib.FloatingPointArray)


def read_table(value: Any) -> Table | None:
    def take(positions: np.ndarray) -> Any:
        columns = [take_column(column, positions) for column in value.columns]
        return type(value).from_arrays(columns, schema=value.schema)

    is_table = isinstance(value, pa.Table | pa.RecordBatch)
    return Table(value.schema.names, value.column, take) if is_table else None


def _decoded(column: Any) -> Any:
    is_encoded = pa.types.is_run_end_encoded(column.type)
    return load("pyarrow.compute").run_end_decode(column) if is_encoded else column


def _objects(column: Any) -> np.ndarray:
    return np.fromiter(column.to_pylist(), object, len(column))


def _chunks(column: Any) -> list[Any]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    if not isinstance(value, _COLUMNS):
        return read_values(value, name)
    is_one_chunk = isinstance(value, pa.ChunkedArray) and value.num_chunks == 1
    column = value.chunk(0) if is_one_chunk else value
    if isinstance(column, _NUMBERS) and not column.null_count:
        return numbers(column.to_numpy())  # In a tenth of the time that an export takes.
    column = _decoded(column)

    def objects(at: Positions) -> np.ndarray:
        return _objects(column if isinstance(at, slice) else take_rows(column, at))

    return _arrow.read_column(column, name, objects)


def _loses_integers(array: Any, has_nulls: bool = False) -> bool:
    """Whether NumPy would make floats of integers somewhere in it, for the sake of their nulls."""
    kind, has_nulls = array.type, has_nulls or array.null_count > 0
    if pa.types.is_struct(kind):
        return any(_loses_integers(field, has_nulls) for field in array.flatten())
    if pa.types.is_dictionary(kind):
        return _loses_integers(array.dictionary, has_nulls)
    return (
        _loses_integers(array.values)
        if kind.num_fields == 1
        else pa.types.is_integer(kind) and has_nulls
    )


def read_values(value: Any, name: str) -> np.ndarray:
    if whole := read_table(value):
        return as_matrix(value, whole, name)
    if not isinstance(value, _COLUMNS):
        return np.asarray(value)
    column = _decoded(value)
    is_dictionary = pa.types.is_dictionary(column.type)
    kind = column.type.value_type if is_dictionary else column.type
    if pa.types.is_integer(kind) or kind in (pa.string_view(), pa.binary_view()):
        return by_value(_arrow.read_column(column, name)).items()
    if any(map(_loses_integers, _chunks(column))):
        return _objects(column)
    if is_dictionary:  # Converted as they are, dictionaries lose their nulls.
        column = pa.chunked_array([c.dictionary_decode() for c in _chunks(column)], kind)
    return np.asarray(column)
