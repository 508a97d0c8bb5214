"""Kinds of key. A new one joins the matrix by a line in `KINDS`."""

import datetime as dt
import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


class Kind(NamedTuple):
    keys: list  # Distinct, and in rising order.
    numpy: object = None  # The dtypes that hold them, where there are any.
    arrow: object = None
    pandas: object = None
    family: str = "other"  # "real" and "time" can be interpolated, and "real" can be windowed.
    is_declared: bool = False  # Whether the order is that of `keys`, and not that of their values.


def integers(name):
    low, high = int(np.iinfo(name).min), int(np.iinfo(name).max)
    keys = sorted({low, low + 1, 0, 1, 2, 3, high - 1, high})
    return Kind(keys, name, name, name.replace("ui", "UI").replace("int", "Int"), "real")


def floats(name):
    top, least = float(np.finfo(name).max), float(np.finfo(name).smallest_subnormal)
    keys = [-math.inf, -top, -1.0, 0.0, least, 0.5, top, math.inf]
    return Kind(keys, name, name, name.title(), "real")


WORDS = ["", "a", "a\0b", "ab" * 8, "ab" * 20, "ab" * 8 + "c", "é", "😀"]
DAYS = [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(9999, 12, 31)]
INSTANTS = [dt.datetime(1700, 1, 1), dt.datetime(1970, 1, 1), dt.datetime(2024, 3, 1, 9, 0, 0, 1)]
ZONED = [each.replace(tzinfo=dt.UTC) for each in INSTANTS]
SPANS = [dt.timedelta(-9999), dt.timedelta(0), dt.timedelta(microseconds=1), dt.timedelta(9999)]
CLOCKS = [dt.time(0), dt.time(0, 0, 0, 1), dt.time(12), dt.time(23, 59, 59, 999_999)]
CENTS = [Decimal(f"{n}.25") for n in (-(10**25), -1, 0, 2**63, 2**64, 10**25)]
INTERVALS = [pd.Interval(*ends) for ends in [(-1.0, 9.0), (0.0, 0.5), (0.0, 2.0), (1.0, 1.5)]]
PAIRS = [{"a": a, "b": b} for a in (-(2**63), 0, 2**63 - 1) for b in (-1.5, 0.0)]
NAMES = [{"a": a, "b": b} for a in ("Al", "Zoe") for b in ("", "Abe", "Ng")]

KINDS = {
    "bool": Kind([False, True], "?", "bool", "boolean", "real"),
    **{name: integers(name) for name in ("int8", "uint16", "int32", "int64", "uint64")},
    "small int64": Kind([-3, 0, 1, 2, 50], "int64", "int64", "Int64", "real"),
    **{name: floats(name) for name in ("float32", "float64")},
    "huge integers": Kind([-(10**30), 0, 2**64, 2**64 + 1]),
    "decimals": Kind(CENTS, None, pa.decimal128(30, 2), None, "real"),
    "short decimals": Kind(
        [Decimal(f"{n}.25") for n in (-99, -1, 0, 7)], None, pa.decimal128(9, 2), None, "real"
    ),
    "complex": Kind([complex(a, b) for a in (-1, 0) for b in (-2, 0, 1)], "c16"),
    "dates": Kind(DAYS, "M8[D]", pa.date32(), None, "time"),
    "instants": Kind(INSTANTS, "M8[ns]", pa.timestamp("us"), "M8[us]", "time"),
    "zoned instants": Kind(ZONED, None, pa.timestamp("us", "UTC"), "datetime64[us, UTC]", "time"),
    "durations": Kind(SPANS, "m8[us]", pa.duration("us"), "m8[us]", "time"),
    "times of day": Kind(CLOCKS, None, pa.time64("us"), None, "time"),
    "periods": Kind(list(pd.period_range("1969-11", periods=4, freq="M")), None, None, "period[M]"),
    "intervals": Kind(INTERVALS, None, None, "interval[float64, right]"),
    "text": Kind(WORDS, "U", pa.string(), "string[python]"),
    "text views": Kind(WORDS, np.dtypes.StringDType(), pa.string_view(), "string[pyarrow]"),
    "bytes": Kind([word.encode() for word in WORDS], "S", pa.large_binary()),
    "declared text": Kind(["lo", "mid", "hi"], None, pa.string(), is_declared=True),
    "structs of numbers": Kind(PAIRS, [("a", "i8"), ("b", "f8")], pa.array(PAIRS).type),
    "structs of text": Kind(NAMES, [("a", "U3"), ("b", "U3")], pa.array(NAMES).type),
}


def scalars_of(column):
    """Any library's column as something to index, with Python's or NumPy's scalars."""
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        column = column.__arrow_array__()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column.to_pylist()
    return column.to_list() if isinstance(column, pl.Series) else column


def items_of(column):
    return [*map(plain, scalars_of(column))]


def plain(item):
    """A hashable form of a key, whichever library's scalar it is, or None if it is missing."""
    if isinstance(item, np.void | np.ma.mvoid | dict):
        names = item if isinstance(item, dict) else item.dtype.names
        fields = tuple(plain(item[name]) for name in names)
        return None if fields == (None,) * len(fields) else fields
    if item is None or item is pd.NA or item is np.ma.masked or item != item:
        return None
    if isinstance(item, dt.time):
        item = dt.datetime.combine(dt.date.min, item) - dt.datetime.min
    if isinstance(item, dt.datetime):
        item = (item.astimezone(dt.UTC) if item.tzinfo else item).replace(tzinfo=None)
    if isinstance(item, dt.date | np.datetime64):
        return int(np.datetime64(item, "us").astype(np.int64))
    if isinstance(item, dt.timedelta | np.timedelta64):
        return int(np.timedelta64(item, "us").astype(np.int64))
    return item.item() if isinstance(item, np.generic) else item
