"""`rank`, against SciPy's `rankdata`."""

import numpy as np
import pytest
import scipy.stats

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, assert_same_bits
from tests.test_kvsort.support import LONG, THREADED

METHODS = ["average", "min", "max", "dense", "ordinal"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "axis"), [((LONG,), 0), ((5, 300, 4), 1), ((40, 9), None)])
def test_rank_is_scipys(rng, method, shape, axis):
    keys = rng.choice([np.nan, -np.nan, -0.0, 0.0, np.inf, *rng.random(30)], shape)
    expected = scipy.stats.rankdata(keys, method, axis=axis, nan_policy="omit")
    np.testing.assert_array_equal(kvsort.rank(keys, axis, method=method), expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rank_of_every_dtype(rng, dtype):
    keys = oracle.awkward(rng, 500, dtype)
    with np.errstate(invalid="ignore"):
        missing = keys != keys if dtype != np.dtype(bool) else False
    for options in OPTIONS:
        levels = np.where(missing, np.nan, oracle.levels(keys, **options))
        for method in METHODS:
            expected = scipy.stats.rankdata(levels, method, nan_policy="omit")
            np.testing.assert_array_equal(kvsort.rank(keys, method=method, **options), expected)


@pytest.mark.parametrize("shape", [(THREADED,), (300, 1001), (1500, 1001)])
def test_rank_on_threads(rng, shape, threads):
    keys = rng.integers(0, 500, shape)
    assert_same_bits(kvsort.rank(keys, threads=threads), scipy.stats.rankdata(keys, axis=-1))


def test_rank_refuses_other_methods():
    with pytest.raises(ValueError, match="method must be one of 'average'"):
        kvsort.rank([1], method="first")


def test_rank_of_compound_keys_leaves_out_any_nan():
    ranks = kvsort.rank(([1, 1, 0, 1, 0], [2, 5, np.nan, 2, 0]), descending=(False, True))
    np.testing.assert_array_equal(ranks, [3.5, 2, np.nan, 3.5, 1])
