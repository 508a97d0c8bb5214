"""Order statistics, groups and search inside `@njit` give what they give in Python."""

import numba
import numpy as np
import pytest

import kvsort
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import LONG


def assert_same(found, expected):
    if isinstance(expected, tuple):
        for each in zip(found, expected, strict=True):
            assert_same(*each)
    else:
        assert_same_bits(np.asarray(found), np.asarray(expected))


CALLS = {
    "partitions": lambda a, cuts: (kvsort.partition(a, -3, 0), kvsort.argpartition(a, cuts[:2], 0)),
    "quantiles": lambda a, cuts: (
        kvsort.median(a),
        kvsort.quantile(a, cuts / cuts[-1], axis=0, method="hazen"),
    ),
    "segments": lambda a, cuts: (
        kvsort.median(a[:, 0], offsets=cuts),
        kvsort.top_k(a[:, 0], 2, offsets=cuts),
    ),
    "skipping NaNs": lambda a, cuts: (
        kvsort.nanmedian(a, 0),
        kvsort.nanquantile(a, cuts / cuts[-1], 0, method="lower"),
        kvsort.isin(a, cuts, invert=True),
    ),
    "rank": lambda a, cuts: kvsort.rank(a, 0, method="min"),
    "group": lambda a, cuts: (kvsort.group((a[:, 0], a[:, 1])), kvsort.group(cuts % 5, size=7)),
    "unique": lambda a, cuts: (kvsort.unique(a), kvsort.unique(a[:, 0], True, return_counts=True)),
    "search": lambda a, cuts: (
        kvsort.searchsorted(cuts[::-1], a, "right", descending=True),
        kvsort.searchsorted(cuts, 4),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_compiled_calls_agree_with_python(rng, name):
    compiled = numba.njit(CALLS[name])
    for length in 9, 700, LONG:
        keys, cuts = rng.integers(0, 900, (length, 2)) / 4, np.array([0, 4, 4, length])
        keys[0, 1] = np.nan
        assert_same(compiled(keys, cuts), CALLS[name](keys, cuts))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: kvsort.partition(a, 0.5), "kth must be an integer"),
        (lambda a: kvsort.median(a, keepdims=True), "keepdims must be left out"),
        (lambda a: kvsort.unique(a, a.size > 1), "return_index must be a constant"),
        (lambda a: kvsort.group(a, size=3), "keys with size must be integers"),
        (lambda a: kvsort.searchsorted(a, "x"), "queries must be"),
    ],
)
def test_bad_types_are_refused_at_compile_time(call, message):
    with pytest.raises(numba.TypingError, match=message):
        numba.njit(call)(np.ones(3))


def test_bad_values_are_refused():
    with pytest.raises(ValueError, match="kth"):
        numba.njit(lambda a: kvsort.partition(a, 3, 0))(np.ones((3, 2)))
    with pytest.raises(ValueError, match="q must"):
        numba.njit(lambda a: kvsort.quantile(a, 1.5))(np.ones((3, 2)))


def test_no_keys():
    median = numba.njit(lambda a, axis: kvsort.median(a, axis))
    assert np.isnan(median(np.empty((2, 0)), 1)).all()
    assert median(np.empty((2, 0)), 0).shape == (0,)
    assert np.isnan(numba.njit(lambda a: kvsort.median(a))(np.empty(0)))


@pytest.mark.parametrize("dtype", ["f8", "i8"])
def test_one_short_row(rng, dtype):
    compiled = numba.njit(lambda a: (kvsort.median(a), kvsort.nanquantile(a, 0.3)))
    for length in *range(1, 20), 127, 128, 129:
        row = (rng.normal(size=length) * 9).astype(dtype)
        if dtype == "f8" and length % 3 == 0:
            row[1] = np.nan
        np.testing.assert_array_equal(compiled(row), (np.median(row), np.nanquantile(row, 0.3)))
