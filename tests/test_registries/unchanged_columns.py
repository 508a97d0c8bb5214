"""Frames and columns whose fingerprints may never change: see `fixtures/fingerprints-2.json`.

Every type is spelled out, so that each supported release of a library makes the same data.
"""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

DAY = datetime.datetime(2020, 1, 2, 3)
IN_TOKYO = DAY.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=9)))
TIMES = pd.DatetimeIndex(np.array([DAY, None], "M8[us]"))
LETTERS = pd.Index(["b", "a"], dtype=object)


def pandas_column(values, dtype):
    return lambda: pd.Series(values, dtype=dtype)


def polars_column(values, dtype):
    return lambda: pl.Series("x", values, dtype)


def arrow_column(values, dtype):
    return lambda: pa.array(values, dtype)


PANDAS = {
    "int": pandas_column([1, 2], "int64"),
    "NaN": pandas_column([1, np.nan], "float32"),
    "null int": pandas_column([1, None], "Int16"),
    "null bool": pandas_column([True, None], "boolean"),
    "objects": pandas_column(["é", "b\0"], object),
    "mixed objects": pandas_column([1, "a", None, 2.5, DAY.date()], object),
    "text": pandas_column(["é", "b\0", ""], "string[python]"),
    "Arrow text": pandas_column(["é", "b\0", ""], "string[pyarrow]"),
    "null text": pandas_column(["é", None, ""], "string[pyarrow]"),
    "no text": pandas_column([None], "string[pyarrow]"),
    "Arrow null": pandas_column([1, None], "int64[pyarrow]"),
    "Arrow zoned": pandas_column([IN_TOKYO], "timestamp[s, Asia/Tokyo][pyarrow]"),
    "categories": pandas_column(["a", None, "b"], pd.CategoricalDtype(LETTERS)),
    "ordered": pandas_column(["a", "b"], pd.CategoricalDtype(LETTERS, ordered=True)),
    "times": lambda: pd.Series(TIMES),
    "zoned": lambda: pd.Series(TIMES.tz_localize("Asia/Tokyo")),
    "periods": lambda: pd.Series(TIMES.to_period("D")),
    "intervals": lambda: pd.Series(pd.interval_range(0, 2)),
    "bins": lambda: pd.Series(pd.cut([1, 3], [0, 2, 4])),
    "sparse": pandas_column([1, np.nan], "Sparse[float]"),
    "labelled": lambda: pd.Series([1, 2], LETTERS.rename("id")),
    "two levels": lambda: pd.Series([1, 2], pd.MultiIndex.from_arrays([[1, 1], TIMES])),
}
POLARS = {
    "int": polars_column([1, 2], pl.Int64),
    "null int": polars_column([1, None], pl.UInt64),
    "null float": polars_column([np.nan, None], pl.Float32),
    "null bool": polars_column([True, None], pl.Boolean),
    "nulls": polars_column([None], pl.Null),
    "text": polars_column(["é", "", "longer than twelve bytes"], pl.String),
    "null text": polars_column(["a\0", None], pl.String),
    "binary": polars_column([b"a\0", None], pl.Binary),
    "enum": polars_column(["a", None], pl.Enum(["b", "a"])),
    "categories": polars_column(["b", "a", None], pl.Categorical),
    "date": polars_column([DAY.date(), None], pl.Date),
    "time": polars_column([DAY.time()], pl.Time),
    "zoned": polars_column([DAY, None], pl.Datetime("ms", "UTC")),
    "duration": polars_column([DAY - DAY], pl.Duration("us")),
    "decimal": polars_column([Decimal("1.50"), None], pl.Decimal(5, 2)),
    "wide": polars_column([2**100], pl.Int128),
    "lists": polars_column([[1, None], [], None, [2]], pl.List(pl.Int8)),
    "empty lists": polars_column([[], []], pl.List(pl.Int8)),
    "lists of text": polars_column([[["a"], []], []], pl.List(pl.List(pl.String))),
    "arrays": polars_column([[1, 2], [3, 4]], pl.Array(pl.Int8, 2)),
    "no arrays": polars_column([], pl.Array(pl.Int8, 2)),
    "null arrays": polars_column([[1, None], None], pl.Array(pl.Float32, 2)),
    "structs": polars_column([{"a": 1, "b": "x"}, None], pl.Struct({"a": pl.Int8, "b": pl.String})),
}
ARROW = {
    "int": arrow_column([1, 2], pa.int64()),
    "null int": arrow_column([2**63, None], pa.uint64()),
    "null bool": arrow_column([True, None], pa.bool_()),
    "nulls": arrow_column([None], pa.null()),
    "text": lambda: pa.array(["cut", "é", "", "a\0"])[1:],
    "no text": arrow_column([], pa.string()),
    "null text": arrow_column(["a", None], pa.large_string()),
    "views": arrow_column(["a", "longer than twelve bytes"], pa.string_view()),
    "binary": arrow_column([b"a\0", None], pa.binary()),
    "no binary": arrow_column([], pa.binary()),
    "chunks": lambda: pa.chunked_array([["a", None], ["b"]]),
    "dictionary": lambda: pa.DictionaryArray.from_arrays([1, None, 0], ["b", "a"]),
    "ordered": lambda: pa.DictionaryArray.from_arrays([1, 0], ["b", "a"], ordered=True),
    "date": arrow_column([DAY.date(), None], pa.date32()),
    "time": arrow_column([1, None], pa.time64("ns")),
    "zoned": arrow_column([DAY, None], pa.timestamp("ms", "Asia/Tokyo")),
    "decimal": arrow_column([Decimal("1.50"), None], pa.decimal128(5, 2)),
    "lists": arrow_column([[2**60 + 1, None], [], None], pa.list_(pa.int64())),
    "fixed lists": arrow_column([[1, 2]], pa.list_(pa.int8(), 2)),
    "maps": arrow_column([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    "structs": arrow_column([{"a": 2**60 + 1}, {"a": None}, None], pa.struct({"a": pa.int64()})),
}
FRAME_OF = {
    "pandas": lambda column: pd.concat([column], axis=1).set_axis(LETTERS[:1], axis=1),
    "Polars": pl.DataFrame,
    "Arrow": lambda column: pa.table({"x": column}),
}
COLUMNS = {
    f"{library} {name}": make
    for library, makers in zip(FRAME_OF, (PANDAS, POLARS, ARROW), strict=True)
    for name, make in makers.items()
}


def column_and_frame(name):
    column = COLUMNS[name]()
    return column, FRAME_OF[name.split()[0]](column)
