"""One numeric column that stands in for keys of any type, for operations that take only one."""

from typing import Any

import numpy as np

from kvsort._encoding.rules import UNSIGNED, Column, is_number, key_order
from kvsort._keys.keys import Keys
from kvsort._ops.distinct import distinct_of_columns


def is_plain(array: Any) -> bool:
    """Whether this result of `key_array` holds numbers, bools or times, with no mask."""
    return type(array) is np.ndarray and is_number(array.dtype)


def as_numpy_keys(array: Any, axis: Any, threads: Any) -> Keys:
    """From the result of `key_array`, which has read a tuple of arrays as NumPy does."""
    return Keys(array, axis, False, "numpy", None, threads)


def numbered(keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number among the distinct ones, as a float or NaN, and where each first occurs."""
    distinct = distinct_of_columns(keys.columns, (True, True, False), keys.threads)
    numbers, missing = distinct.inverse.astype(np.float64), keys.missing()
    if missing is not None:
        numbers[missing] = np.nan
    return numbers, distinct.firsts


def one_column(keys: Keys, with_nan: bool = False) -> Column:
    """It sorts as the keys do, except that `with_nan` makes it NaN where they count as NaN."""
    if len(keys.columns) == 1 and (not with_nan or keys.is_own_column() or keys.missing() is None):
        return keys.columns[0]
    if with_nan:
        return numbered(keys)[0], key_order(np.dtype(np.float64), False, "numpy")
    return distinct_of_columns(keys.columns, (False, True, False), keys.threads).inverse, UNSIGNED


def by_fields(records: Any, order: Any) -> Any:
    """A view that compares the fields in `order` first, and then the others, as in `np.sort`."""
    if order is None:
        return records
    names = getattr(records.dtype, "names", None)
    if names is None:
        raise ValueError(f"order needs keys with fields, not {records.dtype}")
    first = [order] if isinstance(order, str) else order
    is_valid = isinstance(first, list | tuple) and all(name in names for name in first)
    if not is_valid or len(set(first)) < len(first):
        raise ValueError(f"order must name fields among {names}, each once, not {order!r}")
    return records[[*first, *(name for name in names if name not in first)]]
