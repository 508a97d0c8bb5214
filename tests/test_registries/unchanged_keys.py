"""Inputs whose fingerprints may never change. `fixtures/fingerprints-1.json` has the first ones."""

import collections
import datetime

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

DAY = datetime.datetime(2020, 1, 2)
UNCHANGED = {
    "int": 7,
    "str": "a",
    "bytes": b"",
    "empty list": [],
    "empty lists": [[], []],
    "range": range(3),
    "range beside floats": [range(2), [1.5, 2]],
    "deque": collections.deque([1, 2]),
    "nested tuples": ((1, 2), [3, 4]),
    "int beside float": [1, 2.5],
    "bool beside int": [True, 2],
    "int beside complex": [2**60, 1j],
    "large exact int beside float": [2**60, 0.5, np.nan],
    "uint64 beside negative": [2**63, -1],
    "NumPy scalars": [np.int8(1), np.float32(2)],
    "bfloat16 scalars": [ml_dtypes.bfloat16(1)] * 2,
    "times of two units": [np.datetime64("2020-01-01"), np.datetime64("NaT", "s")],
    "inner NUL": ["a\0b", ""],
    "arrays of one dtype": (np.float32([1, 2]), np.array([3, 4], ">f4")),
    "array beside list": [np.array([1.0, 2.0]), [3, 4]],
    "text arrays of two widths": [np.array(["a"]), np.array(["abc"])],
    "objects beside a NUL": [np.array(["a"], object), ["b\0"]],
    "records": [np.ones(1, "u1,f4")] * 2,
    "list of Series": [pd.Series([1, 2]), pd.Series([3, 4])],
    "pandas named": pd.Series([1, 2], name="price"),
    "pandas counted index": pd.Series([1, 2], index=[0, 1]),
    "pandas NaN": pd.Series([1, np.nan]),
    "pandas NaT": pd.Series(np.array(["2020-01-02", "NaT"], "M8[s]")),
    "pandas text": pd.Series(["a", "b\0"]),
    "pandas objects": pd.Series([b"a"], dtype=object),
    "pandas Int8": pd.Series([1, 2], dtype="Int8"),
    "pandas boolean": pd.array([True, False]),
    "pandas category": pd.Series(["b", "a"], dtype="category"),
    "pandas Categorical": pd.Categorical([2, 1]),
    "pandas sparse": pd.Series([1, np.nan], dtype="Sparse[float]"),
    "pandas Arrow": pd.Series([1.5], dtype="float32[pyarrow]"),
    "pandas Arrow times": pd.Series([DAY], dtype="timestamp[s][pyarrow]"),
    "pandas Arrow text": pd.Series(["a"], dtype=pd.ArrowDtype(pa.string())),
    "pandas Index": pd.Index([3, 1], name="id"),
    "pandas wrapper": pd.Series([1, np.nan]).array,
    "Polars NaN": pl.Series("name", [1, np.nan], pl.Float32),
    "Polars text": pl.Series(["a", "bc"]),
    "Polars binary": pl.Series([b"a\0"]),
    "Polars enum": pl.Series(["b"], dtype=pl.Enum(["a", "b"])),
    "Polars date": pl.Series([DAY.date()]),
    "Polars zoned": pl.Series([DAY]).dt.replace_time_zone("UTC"),
    "Polars arrays": pl.Series([[[1, 2]], [[3, 4]]], dtype=pl.Array(pl.Int8, (1, 2))),
    "Polars empty text": pl.Series([], dtype=pl.String),
    "Arrow sliced": pa.array([None, 1, 2], pa.int16())[1:],
    "Arrow chunks": pa.chunked_array([["a"], ["b"]]),
    "Arrow no chunks": pa.chunked_array([], pa.int8()),
    "Arrow dictionary": pa.array([5, 1, 5]).dictionary_encode(),
    "Arrow runs": pa.RunEndEncodedArray.from_arrays([2], [1]),
    "Arrow extension": pa.Bool8Array.from_numpy(np.array([True])),
    "Arrow date": pa.array([DAY.date()]),
    "Arrow zoned": pa.array([DAY], pa.timestamp("ms", "UTC")),
}
