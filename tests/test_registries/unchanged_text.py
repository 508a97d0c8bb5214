"""Text of uneven lengths, whose fingerprints may never change: see `fixtures/fingerprints-3.json`.

Each entry makes a key of some words. Every type is spelled out, as in `unchanged_columns`.
"""

import collections

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def uneven(count, longest):
    return [f"é{number}" for number in range(count - 1)] + ["x" * longest]


def encoded(words):
    return [word.encode() for word in words]


def objects(words):
    return pd.Index(words, dtype=object)


def with_nul(words):
    return ["a\0", *words[1:]]


TEXT = {
    "list": list,
    "tuple": tuple,
    "deque": collections.deque,
    "nested": lambda words: [[word, "b"] for word in words],
    "ragged": lambda words: [words, ["a"]],
    "bytes": encoded,
    "nested bytes": lambda words: [encoded(words)] * 2,
    "NumPy scalars": lambda words: list(map(np.str_, words)),
    "NUL": with_nul,
    "surrogate": lambda words: ["\ud800", *words],
    "null": lambda words: [*words, None],
    "beside a number": lambda words: [*words, 1],
    "beside bytes": lambda words: [*words, b"a"],
    "numbers beside one word": lambda words: [*range(len(words)), words[-1]],
    "arrays": lambda words: [np.array([word]) for word in words],
    "0-d arrays": lambda words: list(map(np.array, words)),
    "arrays of bytes": lambda words: [np.array([word]) for word in encoded(words)],
    "array beside a list": lambda words: [np.full(len(words), "a"), words],
    "array beside a NUL": lambda words: [np.full(len(words), "a"), with_nul(words)],
    "objects beside a NUL": lambda words: [np.array(words, object), with_nul(words)],
    "numbers beside a list": lambda words: [np.arange(len(words)), words],
    "Polars": pl.Series,
    "Polars NUL": lambda words: pl.Series(with_nul(words)),
    "Polars null": lambda words: pl.Series([*words, None]),
    "Polars beside a list": lambda words: [pl.Series(words), words],
    "Polars beside a NUL": lambda words: [pl.Series(words), with_nul(words)],
    "Polars categories": lambda words: pl.Series(words, dtype=pl.Categorical),
    "Polars enum": lambda words: pl.Series(words, dtype=pl.Enum(words)),
    "Polars binary": lambda words: pl.Series(encoded(words)),
    "Polars lists": lambda words: pl.Series([words, ["a"]]),
    "Polars arrays": lambda words: pl.Series(words).reshape((-1, 2)),
    "Polars frame": lambda words: pl.DataFrame({"a": words, "b": encoded(words)}),
    "pandas": lambda words: pd.Series(words, dtype="string[pyarrow]"),
    "pandas null": lambda words: pd.Series([*words, None], dtype=object),
    "pandas categories": lambda words: pd.Categorical(words, objects(words)),
    "pandas labels": lambda words: pd.Series(range(len(words)), objects(words)),
    "pandas frame": lambda words: pd.DataFrame(words, None, objects(["a"]), object),
    "Arrow": pa.array,
    "Arrow dictionary": lambda words: pa.array(words).dictionary_encode(),
    "Arrow table": lambda words: pa.table({"a": words}),
    "Arrow names": lambda words: pa.table([pa.nulls(0)] * 100, words[-100:]),
}
