"""A table's key columns, found by name and sorted by the tables' rules for nulls."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.encode import Direction, encode
from kvsort._containers import adapter_for, as_keys, exports_arrow
from kvsort._containers._table import Table
from kvsort._encoding.rules import KeyArray, mirrored_order
from kvsort._jit.dialect.absence import absent
from kvsort._keys.keys import threads_for_keys
from kvsort._keys.options import choice, directions, index_type
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import Outputs, rows_of_length


def read_table(value: Any) -> Table:
    if table := adapter_for(value, "table").read_table(value):
        return table
    raise TypeError(
        "table must be a pandas or Polars DataFrame, an Arrow Table or RecordBatch, a 1-D "
        f"structured array, or a dict of arrays, not {type(value).__name__}"
    )


def _number_of(name: Any, table: Table, earlier: list[Any]) -> int:
    if not isinstance(name, Hashable) or exports_arrow(type(name)):
        raise TypeError(
            f"by must be a column's name or a list of names, not a {type(name).__name__}: "
            "pass its name, or add it to the table as a column"
        )
    if name in earlier:
        raise ValueError(f"by names the column {name!r} twice")
    is_level = name not in table.names and name is not None and name in table.levels
    names = list(table.levels) if is_level else table.names
    if (count := names.count(name)) != 1:
        what = "index levels" if is_level else "columns"
        problem = f"{count} {what} named {name!r}" if count else f"no column {name!r}"
        raise ValueError(f"table has {problem}: its {what} are {names}")
    return names.index(name) + is_level * len(table.names)


def _nulls_first(nulls: Any, count: int) -> list[bool]:
    each = nulls if isinstance(nulls, list | tuple) else [nulls] * count
    if len(each) != count:
        raise ValueError(
            f"nulls must be one value, or one for each of the {count} keys, not {len(each)}"
        )
    return [choice(place, "nulls", ("last", "first")) == "first" for place in each]


def _encode(
    keys: object, name: str, descending: bool, nulls_first: bool, threads: int | None
) -> list[KeyArray]:
    column = column_of(as_keys(keys, name), name)
    if len(column.shape) != 1:
        raise ValueError(f"{name} must be 1-D, not of shape {column.shape}")
    threads = threads_for_keys(threads, column.size)
    # Nulls first is the mirror image of the other direction with nulls last.
    arrays = encode(column, Direction(descending != nulls_first, "numpy", True), threads)
    if nulls_first:
        return [(bits, mirrored_order(order, bits.itemsize)) for bits, order in arrays]
    return list(arrays)


def table_order(
    table: Table, by: Any, descending: Any, nulls: Any, index_dtype: Any, threads: int | None
) -> np.ndarray:
    names = by if isinstance(by, list) else [by]
    if not names:
        raise ValueError("by must name at least one column, but is empty")
    options = zip(directions(descending, len(names)), _nulls_first(nulls, len(names)), strict=True)
    numbers = [_number_of(name, table, names[:at]) for at, name in enumerate(names)]
    arrays: list[KeyArray] = []
    for name, number, option in zip(names, numbers, options, strict=True):
        arrays += _encode(table.column(number), f"column {name!r}", *option, threads)
    bits = arrays[0][0]
    positions = np.empty(bits.size, index_type(index_dtype, bits.size))
    rows, limit = rows_of_length(bits.size), threads_for_keys(threads, bits.size)
    sort_columns(tuple(arrays), rows, Outputs(positions, absent(bits), 0), limit)
    return positions
