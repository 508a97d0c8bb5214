"""Arrow's arrays and tables."""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]

from kvsort._containers import _arrow
from kvsort._containers._tables import Table, as_matrix
from kvsort._host.loading import load
from kvsort._keys.foreign import Foreign, materialized
from kvsort._sort.text.extents import take_strings

_COLUMNS = (pa.Array, pa.ChunkedArray)
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_LARGE = dict.fromkeys([pa.string(), pa.large_string()], pa.large_string())


def _take(column: Any, positions: Any) -> Any:
    """Arrow's own `take` refuses views, run ends, and whatever holds them."""
    try:
        plain = (
            column.cast(_WITHOUT_VIEWS[column.type]) if column.type in [*_WITHOUT_VIEWS] else column
        )
        taken = plain.take(positions)
        return taken if plain is column else taken.cast(column.type)
    except pa.ArrowNotImplementedError:
        whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        return pa.concat_arrays([whole[:0], *(whole.slice(at, 1) for at in positions.tolist())])


def take_column(column: Any, positions: np.ndarray) -> Any:
    """Arrow fetches text several times more slowly, since it waits for each string in turn."""
    large = _LARGE.get(column.type) if isinstance(column.type, Hashable) else None
    if large is None or not positions.size or column.nbytes >= 2**31:
        return _take(column, positions)
    text: Any = _arrow.read_column(column, "table", column.to_numpy)
    buffers = [None, *map(pa.py_buffer, take_strings(text.source.strings, positions))]
    if column.null_count:
        buffers[0] = pa.py_buffer(np.packbits(~text.source.nulls[positions], bitorder="little"))
    return pa.Array.from_buffers(large, positions.size, buffers).cast(column.type)


def table(value: Any) -> Table | None:
    def take(positions: np.ndarray) -> Any:
        columns = [take_column(column, positions) for column in value.columns]
        return type(value).from_arrays(columns, schema=value.schema)

    is_table = isinstance(value, pa.Table | pa.RecordBatch)
    return Table(value.schema.names, value.column, take) if is_table else None


def _stored(value: Any) -> Any:
    if isinstance(value, _COLUMNS) and pa.types.is_run_end_encoded(value.type):
        return load("pyarrow.compute").run_end_decode(value)
    return value


def _by_numpy(value: Any) -> np.ndarray:
    if isinstance(value, _COLUMNS) and pa.types.is_dictionary(value.type):
        # Converted as they are, dictionaries lose their nulls.
        chunks = value.chunks if isinstance(value, pa.ChunkedArray) else [value]
        items = [_take(chunk.dictionary, chunk.indices) for chunk in chunks]
        value = pa.chunked_array(items, value.type.value_type)
    return np.asarray(value)


def _has_integers(value: Any) -> bool:
    if not isinstance(value, _COLUMNS):
        return False
    return pa.types.is_integer(
        value.type.value_type if pa.types.is_dictionary(value.type) else value.type
    )


def read_keys(value: Any, name: str) -> np.ndarray | Foreign:
    value = _stored(value)
    if isinstance(value, _COLUMNS) and not pa.types.is_nested(value.type):
        return _arrow.read_column(value, name, functools.partial(_by_numpy, value))
    return read(value, name)


def read(value: Any, name: str) -> np.ndarray:
    if whole := table(value):
        return as_matrix(value, whole, name)
    if _has_integers(value := _stored(value)):
        return materialized(read_keys(value, name))
    return _by_numpy(value)


def time_zone(value: Any) -> bool | None:
    return _arrow.time_zone(value) if isinstance(value, _COLUMNS) else None
