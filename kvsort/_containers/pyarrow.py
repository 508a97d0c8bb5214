"""Arrow's arrays and tables."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]

from kvsort._columns.column import Column, numbers
from kvsort._containers import _arrow, as_values
from kvsort._containers._arrow_take import VIEWS, chunks_of, take_column
from kvsort._containers._matrix import as_matrix, as_matrix_of_keys
from kvsort._containers._origin import Origin
from kvsort._containers._table import Table

_COLUMNS = (pa.Array, pa.ChunkedArray)
_NUMBERS = (pa.lib.IntegerArray, pa.lib.FloatingPointArray)


def read_table(value: Any) -> Table | None:
    def take(positions: np.ndarray) -> Any:
        columns = [take_column(column, positions) for column in value.columns]
        return type(value).from_arrays(columns, schema=value.schema)

    is_table = isinstance(value, pa.Table | pa.RecordBatch)
    return Table(value.schema.names, value.column, take) if is_table else None


def origin_of(value: Any) -> Origin | None:
    if not isinstance(value, _COLUMNS):
        return None

    def like(array: Any) -> Any:
        return pa.chunked_array([array]) if isinstance(value, pa.ChunkedArray) else array

    def wrap(items: np.ndarray) -> Any:
        if items.dtype.kind not in "mM":
            return like(pa.array(items))
        ticks = items.view(np.int64).astype(f"i{value.type.bit_width // 8}", copy=False)
        return like(pa.array(ticks).view(value.type))

    kind = value.type
    is_bare = pa.types.is_primitive(kind) and not (
        pa.types.is_null(kind) or pa.types.is_interval(kind)
    )
    return Origin(
        functools.partial(take_column, value),
        wrap if is_bare and not value.null_count else None,
        lambda floats: like(pa.array(floats, from_pandas=True)),
    )


def _objects(column: Any) -> np.ndarray:
    return np.fromiter(column.to_pylist(), object, len(column))


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    if not isinstance(value, _COLUMNS):
        whole = read_table(value)
        return as_matrix_of_keys(value, whole, name) if whole else np.asarray(value)
    is_one_chunk = isinstance(value, pa.ChunkedArray) and value.num_chunks == 1
    column = value.chunk(0) if is_one_chunk else value
    if isinstance(column, _NUMBERS) and not column.null_count:
        return numbers(column.to_numpy())  # In a tenth of the time that an export takes.
    return _arrow.read_column(column, name)


def _is_changed(array: Any, has_nulls: bool = False) -> bool:
    """Whether NumPy would make floats of integers in it, for their nulls, or cannot read it."""
    kind, has_nulls = array.type, has_nulls or array.null_count > 0
    if isinstance(kind, pa.BaseExtensionType):
        return _is_changed(array.storage, has_nulls)
    if pa.types.is_struct(kind):
        return any(_is_changed(field, has_nulls) for field in array.flatten())
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind) or kind in VIEWS:
        return True
    if kind.num_fields == 1:
        return _is_changed(array.values)
    return pa.types.is_integer(kind) and has_nulls


def _is_flat(kind: Any) -> bool:
    """Whether each row is one number, time or string, however it is encoded."""
    if isinstance(kind, pa.BaseExtensionType):
        return _is_flat(kind.storage_type)
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return _is_flat(kind.value_type)
    return not pa.types.is_nested(kind) and not pa.types.is_interval(kind)


def read_values(value: Any, name: str) -> np.ndarray:
    if whole := read_table(value):
        return as_matrix(value, whole, name)
    if not isinstance(value, _COLUMNS):
        return np.asarray(value)
    is_changed = any(map(_is_changed, chunks_of(value))) or pa.types.is_time(value.type)
    if is_changed and _is_flat(value.type):
        return as_values(_arrow.read_column(value, name), name)
    return _objects(value) if is_changed else np.asarray(value)
