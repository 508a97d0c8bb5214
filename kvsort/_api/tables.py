"""`sort_table` and `argsort_table`."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from kvsort._api.operation import Descending, Indices, operation
from kvsort._ops.tables import read_table, table_order

Frame = TypeVar("Frame")
Nulls = Literal["last", "first"] | Sequence[Literal["last", "first"]]


@operation()
def argsort_table(
    table: Any,
    by: Hashable | list[Any],
    *,
    descending: Descending = False,
    nulls: Nulls = "last",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> Indices:
    """Return the positions of a table's rows, in the order that `sort_table` gives them.

    Parameters
    ----------
    table : DataFrame, Table, RecordBatch, structured array or dict
        Of pandas, Polars, Arrow or NumPy. A dict holds equally long arrays.
    by : a column's name, or a list of them
        The first is primary. A level of a pandas index counts, if no column has its name.
    descending : bool, or one for each name
        Whether the largest key comes first. Rows that tie keep their order either way.
    nulls : "last" or "first", or one for each name
        In both directions, "last" gives values, NaNs, nulls and "first" gives nulls, NaNs, values.
    $index_dtype
    $threads

    Examples
    --------
    >>> argsort_table({"city": ["Oslo", None, "Lima"], "rain": [2, 0, 1]}, "city")
    array([2, 0, 1])
    """
    return table_order(read_table(table), by, descending, nulls, index_dtype, threads)


@operation()
def sort_table(
    table: Frame,
    by: Hashable | list[Any],
    *,
    descending: Descending = False,
    nulls: Nulls = "last",
    threads: int | None = None,
) -> Frame:
    """Return a table of the type given, with its rows stably sorted by some columns.

    Rows move whole: dtypes, a pandas index and a schema's metadata are kept. The zeros tie, and an
    ordered categorical sorts in its declared order.

    Parameters
    ----------
    table : DataFrame, Table, RecordBatch, structured array or dict
        Of pandas, Polars, Arrow or NumPy. A dict holds equally long arrays.
    by : a column's name, or a list of them
        The first is primary. A level of a pandas index counts, if no column has its name. Other
        columns may hold anything.
    descending : bool, or one for each name
        Whether the largest key comes first. Rows that tie keep their order either way.
    nulls : "last" or "first", or one for each name
        In both directions, "last" gives values, NaNs, nulls and "first" gives nulls, NaNs, values.
    $threads

    Examples
    --------
    >>> sort_table({"city": ["Oslo", "Lima"], "rain": [2, 1]}, "rain")
    {'city': array(['Lima', 'Oslo'], dtype='<U4'), 'rain': array([1, 2])}
    """
    rows = read_table(table)
    return rows.take(table_order(rows, by, descending, nulls, np.intp, threads))
