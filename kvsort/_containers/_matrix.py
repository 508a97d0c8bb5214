"""A whole table as a matrix."""

from typing import Any

import numpy as np

from kvsort._columns.column import Column, Numbers, is_masked
from kvsort._containers import as_keys, as_values
from kvsort._containers._table import Table


def _is_kept(column: np.ndarray, kept: np.ndarray) -> bool:
    if column.dtype.kind in "mM" and kept.dtype != object:
        return kept.dtype.kind == column.dtype.kind and _same(column, kept.astype(column.dtype))
    if kept.dtype == object and not is_masked(column):
        return True
    if is_masked(column):
        nulls = np.ma.getmaskarray(column)
        if any(
            item is not None and item == item for item in kept[nulls].tolist() if _is_number(item)
        ):
            return False
        column, kept = np.ma.getdata(column)[~nulls], kept[~nulls]
    if column.dtype.kind in "iu" and kept.dtype.kind in "fc":
        # Only large integers can have been rounded. Python compares them exactly.
        large = np.abs(kept) >= 2.0 ** (np.finfo(kept.dtype).nmant + 1)
        return column[large].tolist() == kept[large].tolist()
    if object in (column.dtype, kept.dtype):
        pairs = zip(column.tolist(), kept.tolist(), strict=True)
        return all(a == b or (b != b and (a is None or a != a)) for a, b in pairs)
    return _same(column, kept)


def _is_number(item: Any) -> bool:
    return isinstance(item, int | float)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(((first == second) | ((first != first) & (second != second))).all())


def _as_objects(column: np.ndarray) -> np.ndarray:
    items = column if column.dtype.kind in "mM" else column.tolist()
    return np.fromiter(items, object, column.size)


def as_matrix(value: Any, table: Table, name: str) -> np.ndarray:
    """NumPy's reading of a table, once each column has been found in it unchanged."""
    columns = [as_values(table.column(i), name) for i in range(len(table.names))]
    matrix = np.asarray(value)
    if matrix.shape[1:] != (len(columns),):
        return matrix
    # Beside other columns, libraries make floats of times, or Python's, which have no nanoseconds.
    are_times = [column.ndim == 1 and column.dtype.kind in "mM" for column in columns]
    if any(are_times) and matrix.dtype.kind not in "mM" and all(c.ndim == 1 for c in columns):
        matrix = np.stack([*map(_as_objects, columns)], 1)
    for number, column in enumerate(columns):
        if column.ndim == 1 and not _is_kept(column, matrix[:, number]):
            raise TypeError(
                f"{name} has integers that NumPy would round, or decimals or nulls that it would "
                f"change, in column {table.names[number]!r}: pass columns of one dtype, or use "
                "sort_table"
            )
    return matrix


def as_matrix_of_keys(value: Any, table: Table, name: str) -> np.ndarray | Column:
    """As `as_matrix`, but it tells the nulls that became NaN or NaT from real ones."""
    matrix = as_matrix(value, table, name)
    if matrix.dtype.kind not in "fmM" or matrix.shape[1:] != (len(table.names),):
        return matrix
    nulls = np.zeros(matrix.shape, np.bool_)
    for number in np.flatnonzero((matrix != matrix).any(0)).tolist():
        own = getattr(as_keys(table.column(number), name), "nulls", None)
        nulls[:, number] = False if own is None else own
    if not nulls.any():
        return matrix
    return Numbers(shape=matrix.shape, values=matrix.ravel(), nulls=nulls.ravel())
