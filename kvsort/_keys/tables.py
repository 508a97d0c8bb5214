"""A table's key columns, found by name and encoded with the tables' rules for nulls."""

from typing import Any

import numpy as np

from kvsort._containers import adapter_for, as_column
from kvsort._containers._tables import Table
from kvsort._encoding.rules import Columns, mirrored_order
from kvsort._keys.encoders import Direction, encode, null_column
from kvsort._keys.foreign import Categories, Foreign, is_masked, spelled_out


def read_table(value: Any) -> Table:
    adapter = adapter_for(value, "table")
    if table := hasattr(adapter, "table") and adapter.table(value):
        return table
    raise TypeError(
        "table must be a pandas or Polars DataFrame, an Arrow Table or RecordBatch, a 1-D "
        f"structured array, or a dict of arrays, not {type(value).__name__}"
    )


def _number_of(name: Any, table: Table, earlier: list[Any]) -> int:
    if name in earlier:
        raise ValueError(f"by names the column {name!r} twice")
    count = table.names.count(name)
    if count != 1:
        problem = f"{count} columns named {name!r}" if count else f"no column {name!r}"
        raise ValueError(f"table has {problem}: its columns are {table.names}")
    return table.names.index(name)


def _encode(keys: Any, direction: Direction, threads: int) -> Columns:
    if isinstance(keys, Foreign):
        keys = keys.source
    if (
        isinstance(keys, Categories)
        and keys.declared is None
        and isinstance(keys.values, np.ndarray)
        and keys.values.dtype.kind == "f"
    ):
        keys = spelled_out(keys)
    columns = encode(keys, direction, threads)
    if is_masked(keys) and keys.dtype.kind == "f":  # Here nulls come after the NaNs.
        return null_column(np.ma.getmaskarray(keys), direction) + columns
    return columns


def key_columns(
    table: Table, names: list[Any], descending: list[bool], nulls_first: bool, threads: int
) -> Columns:
    if not names:
        raise ValueError("by must name at least one column, but is empty")
    numbers = [_number_of(name, table, names[:at]) for at, name in enumerate(names)]
    columns: Columns = ()
    for name, number, down in zip(names, numbers, descending, strict=True):
        # Nulls first is the mirror image of the other direction with nulls last.
        direction = Direction(down != nulls_first, "numpy", f"column {name!r}")
        keys = as_column(table.column(number), direction.name)
        if keys.ndim != 1:
            raise ValueError(f"{direction.name} must be 1-D, not of shape {keys.shape}")
        columns += _encode(keys, direction, threads)
    if nulls_first:
        return tuple((bits, mirrored_order(order, bits.itemsize)) for bits, order in columns)
    return columns
