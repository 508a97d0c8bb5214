"""The ordering that each container gets when none is asked for."""

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray

import kvsort

NAN = float("nan")
FLOATS = [0.0, -NAN, -0.0, 1.0, NAN]


@pytest.mark.parametrize(
    "make", [pd.Series, pd.Index, pl.Series, pa.array, np.ma.array, lambda x: np.array(x, object)]
)
def test_columns_have_numpys_order(make):
    assert kvsort.argsort(make(FLOATS)).tolist() == [0, 2, 3, 1, 4]
    assert kvsort.argsort(make(FLOATS), descending=True).tolist() == [3, 0, 2, 1, 4]
    assert kvsort.argsort((np.array(FLOATS), make([0] * 5))).tolist() == [0, 2, 3, 1, 4]
    assert kvsort.argsort(make(FLOATS), out=np.empty(5, np.intp)).tolist() == [0, 2, 3, 1, 4]
    assert kvsort.argsort(make(FLOATS), ordering="total").tolist() == [1, 2, 0, 3, 4]


def test_plain_keys_keep_the_total_order():
    for keys in FLOATS, np.array(FLOATS), xarray.DataArray(FLOATS):
        assert kvsort.argsort(keys).tolist() == [1, 2, 0, 3, 4]
    both = numba.njit(lambda keys: (kvsort.argsort(keys, ordering=None), kvsort.lexsort((keys,))))
    assert [*map(list, both(np.array(FLOATS)))] == [[1, 2, 0, 3, 4], [0, 2, 3, 1, 4]]
    assert kvsort.argsort([*FLOATS, None]).tolist() == [0, 2, 3, 1, 4, 5]
    assert kvsort.lexsort([FLOATS]).tolist() == np.lexsort([FLOATS]).tolist()
