"""The moving windows, against `np.nanquantile` of each window and against pandas' `rolling`."""

import tracemalloc
from decimal import Decimal

import ml_dtypes
import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.exceptions import AxisError
from numpy.testing import assert_array_equal

import kvsort
from kvsort._ops.quantile.definition import METHODS
from tests import patterns
from tests.test_kvsort import oracle


def series(rng, size, specials=(np.nan,)):
    values = np.where(rng.random(size) < 0.5, rng.integers(0, 9, size), rng.standard_normal(size))
    return np.where(rng.random(size) < 0.1, rng.choice(specials, size), values)


def each_window(keys, window, center):
    ends = np.arange(len(keys)) + 1 + center * ((window - 1) // 2)
    return [keys[max(end - window, 0) : end] for end in ends]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_method_is_numpys(rng, method, dtype):
    for window, center in (1, False), (4, True), (9, False), (70, True), (500, False):
        keys, q, least = (
            series(rng, 130).astype(dtype),
            rng.choice([0, 0.5, 1, rng.random()]),
            rng.integers(1, min(window, 5) + 1),
        )
        found = kvsort.rolling_quantile(
            keys, window, q, method=method, min_count=least, center=center
        )
        expected = [
            np.nanquantile(own, np.float64(q), method=method)
            if (own == own).sum() >= least
            else np.nan
            for own in each_window(keys, window, center)
        ]
        assert found.dtype == dtype
        np.testing.assert_allclose(found, expected, 1e-5, 1e-6)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_bits_are_those_of_each_window_by_itself(rng, dtype):
    keys = oracle.awkward(rng, 300, dtype)
    for window in 2, 6, 33:
        windows = each_window(keys, window, False)
        found = kvsort.rolling_median(keys, window, min_count=1)
        oracle.assert_same_bits(found, np.array(list(map(kvsort.nanmedian, windows))))
        found = kvsort.rolling_quantile(keys, window, 0.3, min_count=1)
        oracle.assert_same_bits(found, np.array([kvsort.nanquantile(own, 0.3) for own in windows]))


def test_infinities_are_values():
    keys = [1, np.inf, np.inf, -np.inf, 3]
    assert_array_equal(kvsort.rolling_median(keys, 2), [np.nan, np.inf, np.inf, np.nan, -np.inf])
    assert_array_equal(kvsort.rolling_rank(keys, 2), [np.nan, 2, 1.5, 1, 2])


@pytest.mark.parametrize("window", [2, 5, 16, 41, 42, 64, 73, 74, 257, 1025, 4500, 70_000])
def test_long_series_as_pandas_rolls_them(rng, window, threads):
    keys = series(rng, 100_003 if window > 1000 else 40_003)
    least, center = int(rng.integers(1, window * 0.9 + 1)), bool(window % 2 == threads % 2)
    found = kvsort.rolling_median(keys, window, min_count=least, center=center, threads=threads)
    assert_array_equal(found, pd.Series(keys).rolling(window, least, center).median())
    method, down = ["average", "min", "max", "average"][threads % 4], threads > 2
    found = kvsort.rolling_rank(
        keys, window, method=method, descending=down, min_count=least, threads=threads
    )
    assert_array_equal(found, pd.Series(keys).rolling(window, least).rank(method, not down))


def far_apart(rng, size, dtype):
    """The median leaps over the keys of the block's other windows at every step."""
    steps = np.arange(size)
    return np.where(
        steps // 3000 % 2, rng.random(size), (steps % 2 * 2 - 1) * (2 + rng.random(size))
    )


@pytest.mark.parametrize("pattern", [*patterns.ALL, far_apart])
def test_patterns(rng, pattern):
    keys = pattern(rng, 13_000, "i4").astype(float)
    assert_array_equal(kvsort.rolling_median(keys, 2001), pd.Series(keys).rolling(2001).median())


@pytest.mark.parametrize("shape", [(300, 70), (3, 9000, 2), (2, 5, 4000), (0, 3), (1, 1)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_along_any_axis(rng, shape, order, threads):
    keys = np.asarray(series(rng, shape), order=order)
    for axis in range(len(shape)):
        lines = np.moveaxis(keys, axis, 0)
        rolling = pd.DataFrame(lines.reshape(len(lines), np.prod(lines.shape[1:]))[:, :60]).rolling(
            4, 2
        )
        for name in "median", "rank":
            found = getattr(kvsort, f"rolling_{name}")(keys, 4, axis, min_count=2, threads=threads)
            assert found.shape == shape
            assert_array_equal(
                found,
                getattr(kvsort, f"rolling_{name}")(
                    np.moveaxis(keys, axis, -1).copy(), 4, min_count=2, threads=1
                ).transpose(np.insert(np.arange(len(shape) - 1), axis, -1)),
            )
            found = np.moveaxis(found, axis, 0).reshape(len(lines), np.prod(lines.shape[1:]))
            assert_array_equal(found[:, :60], getattr(rolling, name)())


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", "f2", ">i4", "u4", ">f4", "i8", "u8", ml_dtypes.bfloat16]
)
def test_every_dtype_with_nulls(rng, dtype):
    values, nulls = (rng.integers(-99, 99, 500)).astype(dtype), rng.random(500) < 0.2
    rolling = pd.Series(np.where(nulls, np.nan, values.astype(float))).rolling(6, 2)
    found = kvsort.rolling_median(np.ma.array(values, mask=nulls), 6, min_count=2)
    assert found.dtype == (np.float32 if dtype == ">f4" else np.float64)
    assert_array_equal(found, rolling.median())


def test_ranks_compare_large_integers_exactly():
    assert_array_equal(
        kvsort.rolling_rank(pa.array([2**60 + 1, None, 2**60]), 3, min_count=1), [1, np.nan, 1]
    )


@pytest.mark.parametrize("groups", [1, 7, 9000])
def test_by_group(rng, groups, threads):
    keys, by = series(rng, 50_000), rng.integers(0, groups, 50_000)
    rolling = pd.Series(keys).groupby(by).rolling(5, 2)
    for name in "median", "rank":
        found = getattr(kvsort, f"rolling_{name}")(keys, 5, min_count=2, by=by, threads=threads)
        assert_array_equal(found, getattr(rolling, name)().droplevel(0).sort_index())
    both = np.stack([keys[:500], -keys[:500]], 1)
    found = kvsort.rolling_quantile(both, 3, 0.2, 0, center=True, by=by[:500] % 3)
    for label in np.unique(by[:500] % 3):
        own = by[:500] % 3 == label
        assert_array_equal(found[own], kvsort.rolling_quantile(both[own], 3, 0.2, 0, center=True))


def test_a_huge_window_on_a_short_array_costs_nothing():
    kvsort.rolling_median([3, 1, 2], 2)
    tracemalloc.start()
    for window in 10**9, 10**30:
        assert kvsort.rolling_median([3, 1, 2], window, min_count=1).tolist() == [3, 2, 2]
        assert (
            kvsort.rolling_median([3, 1, 2], window, min_count=3, center=True).tolist() == [2] * 3
        )
        assert np.isnan(kvsort.rolling_median([3, 1, 2], window)).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_inside_njit(rng):
    def call(a, window):
        return (
            kvsort.rolling_median(a, window, 0, center=True, min_count=2),
            kvsort.rolling_quantile(a, window, 0.3, method="hazen"),
            kvsort.rolling_rank(a, window, method="min", descending=True),
        )

    compiled, keys = numba.njit(call), series(rng, (90, 70)).astype("f4")
    for ours, expected in zip(compiled(keys, 5), call(keys, 5), strict=True):
        oracle.assert_same_bits(ours, expected)
    for window, message in (0, "window must"), (1, "min_count must"):
        with pytest.raises(ValueError, match=message):
            compiled(keys, window)
    with pytest.raises(numba.TypingError, match="by must be left out"):
        numba.njit(lambda a: kvsort.rolling_median(a, 2, by=a))(keys[0])


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1], 0, 0.5), {}, ValueError, "window must be at least 1, not 0"),
        (([1], 1.0, 0.5), {}, TypeError, "window must be an integer"),
        (
            ([1], 2, 0.5),
            {"min_count": 3},
            ValueError,
            "min_count must be from 1 to window, 2, not 3",
        ),
        (([1], 2, 0.5), {"min_count": 0}, ValueError, "min_count"),
        (([1], 2, 1.5), {}, ValueError, "q must be in the range"),
        (([1], 2, [[0.5]]), {}, ValueError, "q must be a number or a 1-D sequence"),
        (([1], 2, 0.5), {"center": "yes"}, TypeError, "center must be"),
        (([1], 2, 0.5), {"method": "best"}, ValueError, "method must be"),
        (([1], 2, 0.5), {"by": [0, 1]}, ValueError, "by must be"),
        (([1], 2, 0.5, 1), {}, AxisError, "axis"),
        ((["a"], 2, 0.5), {}, TypeError, "a must be real numbers"),
    ],
)
def test_refusals(arguments, options, error, message):
    with pytest.raises(error, match=message):
        kvsort.rolling_quantile(*arguments, **options)


def test_decimals_that_round_to_one_float_keep_their_ranks():
    items = [Decimal(f"1.{'0' * 20}{digit}") for digit in (2, 1, 3)]
    assert kvsort.rolling_rank(items, 3, min_count=1).tolist() == [1, 1, 3]
