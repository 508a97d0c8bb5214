"""Containers that NumPy can convert, if it loses nothing in doing so."""

import contextlib
import operator
import re
import sys
from typing import Any

import numpy as np

_FIRST_INEXACT_INTEGER = 2.0**53


def _has_integer_type(value: Any) -> bool:
    """Whether a pandas, Polars or Arrow column or table has integers, whatever NumPy makes."""
    is_table = hasattr(type(value), "columns")
    column_paths = "dtype.categories.dtype", "dtype", "type.value_type", "type"
    for path in ("dtypes", "schema.types") if is_table else column_paths:
        with contextlib.suppress(AttributeError):
            kinds = operator.attrgetter(path)(value)
            return bool(re.search(r"\bu?int\d", str([*kinds] if is_table else kinds), re.I))
    return False


def read(value: Any, name: str) -> np.ndarray:
    chunked = getattr(sys.modules.get("pyarrow"), "ChunkedArray", ())
    if isinstance(value, chunked) and hasattr(value.type, "index_type"):
        value = value.cast(value.type.value_type)  # As a dictionary, it would lose its nulls.
    array = np.asarray(value)
    if array.dtype.kind == "f" and _has_integer_type(value):
        if array.ndim == 1:
            raise TypeError(
                f"{name} is an integer column with nulls, which would be rounded to floats: "
                "fill or drop the nulls, or cast it to a float type yourself"
            )
        if array.dtype == np.float64 and (np.abs(array) >= _FIRST_INEXACT_INTEGER).any():
            raise TypeError(
                f"{name} has integers that NumPy would round to float64: "
                "pass arrays of one dtype, or cast to a float type yourself"
            )
    return array
