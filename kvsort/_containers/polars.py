"""Polars' series and frames."""

from typing import Any

import numpy as np
import polars as pl

from kvsort._containers import _arrow
from kvsort._containers._tables import Table, as_matrix
from kvsort._keys.foreign import Foreign, materialized

_TOO_WIDE = [getattr(pl, name) for name in ("Int128", "UInt128") if hasattr(pl, name)]


def _check(value: Any, name: str) -> None:
    if isinstance(value, pl.LazyFrame):
        raise TypeError(f"{name} is a lazy frame: .collect() it first")
    if isinstance(value, pl.Series) and value.dtype in _TOO_WIDE:
        raise TypeError(f"{name} has 128-bit integers, which NumPy lacks: cast them to Decimal")


def table(value: Any) -> Table | None:
    _check(value, "table")
    is_table = isinstance(value, pl.DataFrame)
    return Table(value.columns, value.to_series, value.__getitem__) if is_table else None


def read_keys(value: Any, name: str) -> np.ndarray | Foreign:
    _check(value, name)
    if (
        not isinstance(value, pl.Series)
        or value.dtype.is_nested()
        or value.dtype in (pl.Object, pl.Null)
    ):
        return read(value, name)
    return _arrow.read_column(value, name, value.to_numpy)


def read(value: Any, name: str) -> np.ndarray:
    _check(value, name)
    if isinstance(value, pl.Series) and value.dtype.is_integer() and value.has_nulls():
        return materialized(read_keys(value, name))
    if isinstance(value, pl.Series) and isinstance(value.dtype, pl.Struct):
        value = value.struct.unnest()
    elif isinstance(value, pl.Series) and isinstance(value.dtype, pl.Array) and len(value):
        return read(value.explode(), name).reshape(len(value), *value.dtype.shape)
    whole = table(value)
    return as_matrix(value, whole, name) if whole else np.asarray(value)


def time_zone(value: Any) -> bool | None:
    return (
        _arrow.time_zone(value)
        if isinstance(value, pl.Series) and value.dtype.is_temporal()
        else None
    )
