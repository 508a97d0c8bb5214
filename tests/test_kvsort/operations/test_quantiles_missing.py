"""Medians and quantiles skip what the keys' own library calls missing."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import kvsort
from tests.test_kvsort.operations.test_searchsorted_missing import with_nans

NAN = float("nan")


@pytest.mark.parametrize("length", [5, 100_001])
def test_medians_skip_what_their_library_calls_missing(length):
    values = np.arange(float(length)).tolist()
    with_null, with_both, middle = [None, *values, None], [None, *values, NAN], (length - 1) / 2
    calls = (
        kvsort.median,
        lambda a: kvsort.quantile(a, 0.5, method="lower"),
        lambda a: kvsort.quantile(a, 0.5, method="inverted_cdf", weights=np.ones(length + 2)),
        lambda a: kvsort.median(a, by=np.zeros(length + 2)).values[0],
    )
    for call in calls:
        for make in list, pl.Series, pa.array, lambda x: np.array(x, object):
            assert call(make(with_null)) == middle
            assert np.isnan(call(make(with_both)))
        on_arrow = pd.arrays.ArrowExtensionArray(pa.array(with_both))
        assert call(pd.Series(with_both)) == call(on_arrow) == middle
        assert np.isnan(call(with_nans(with_null)))
        assert np.isnan(call(pd.Series([NAN] * (length + 2))))


def test_medians_of_frames_and_times_skip_nulls_too():
    given = {"a": [1.0, None, 3.0], "b": [1.0, NAN, 3.0]}
    for frame in pl.DataFrame(given), pa.table(given), pl.DataFrame(given).to_struct():
        assert_array_equal(kvsort.median(frame, 0), [2, NAN])
    rows = pl.Series([[1.0, 1.0], [None, NAN], [3.0, 3.0]], dtype=pl.Array(pl.Float64, 2))
    assert_array_equal(kvsort.median(rows, 0), [2, NAN])
    assert kvsort.median(pd.DataFrame(given), 0).tolist() == [2, 2]
    days = np.array(["2024-01-01", "NaT", "2024-01-03"], "M8[s]")
    assert np.isnat(kvsort.median(days))
    assert kvsort.median(pd.Series(days)) == np.datetime64("2024-01-02")
