"""The container, dtype and nulls that a result must have, given those of its column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

ARROW = pa.Array | pa.ChunkedArray


def check_keys(result, given, has_nulls):
    if isinstance(given, pl.Series):
        assert (type(result), result.name, result.dtype) == (pl.Series, given.name, given.dtype)
        assert result.has_nulls() >= has_nulls
    elif isinstance(given, ARROW):
        assert (type(result), result.type) == (type(given), given.type)
        result.validate(full=True)
        assert not has_nulls or None in result.to_pylist()
    elif isinstance(given, pd.Series):
        container = np.ndarray if isinstance(given.dtype, np.dtype) else type(given.array)
        assert (type(result), result.dtype) == (container, given.dtype)
    else:
        assert isinstance(result, np.ndarray)
        assert not isinstance(given, np.ndarray) or result.dtype == given.dtype


def check_floats(result, given):
    """Returns them as an array. In Polars and Arrow, a missing one is a null."""
    if isinstance(given, pl.Series):
        assert (type(result), result.name) == (pl.Series, given.name)
        assert not result.is_nan().any()
    elif isinstance(given, ARROW):
        assert isinstance(result, pa.ChunkedArray if hasattr(given, "chunks") else pa.Array)
        assert not np.isnan(np.asarray(result.drop_null())).any()
    else:
        assert type(result) is np.ndarray
    assert np.asarray(result).dtype.kind == "f"
    return np.asarray(result)
