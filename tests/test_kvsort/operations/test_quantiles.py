"""Medians and quantiles, against NumPy and exact arithmetic."""

import itertools
import tracemalloc
import typing
from fractions import Fraction

import ml_dtypes
import numba
import numpy as np
import pytest
from numpy.exceptions import AxisError
from numpy.testing import assert_array_equal

import kvsort
from kvsort._api.result_types import Method
from kvsort._ops.quantile.definition import METHODS
from kvsort._ops.selection import places as selection
from tests import patterns
from tests.test_kvsort.support import LONG

Q = [0, 0.01, 0.25, 1 / 3, 0.5, 0.9, 1]


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    assert_array_equal(actual, expected, strict=True)


def test_a_bracket_that_misses_is_widened(rng, monkeypatch):
    monkeypatch.setattr(selection, "DEVIATIONS", 0.1)
    keys, q = rng.random(LONG), rng.random(40)
    assert_same(kvsort.quantile(keys, q), np.quantile(keys, q))


@pytest.mark.parametrize("pattern", [patterns.random, patterns.few_values, patterns.ascending])
@pytest.mark.parametrize(("size", "count"), [(1 << 21, 7), (9_000_000, 101)])
def test_a_long_row_is_not_copied(rng, pattern, size, count):
    keys, q = pattern(rng, size, "f4"), np.linspace(0, 1, count)
    assert_same(kvsort.quantile(keys, q), np.quantile(np.sort(keys), q))
    tracemalloc.start()
    kvsort.quantile(keys, q)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < keys.nbytes / 4


@pytest.mark.parametrize("axis", [(2, 3), (3, 0, 2), 1, None])
@pytest.mark.parametrize("sides", [(15, 15), (45, 5)])
def test_a_view_is_copied_a_slab_at_a_time(rng, axis, sides):
    image = np.where(rng.random((150, 330)) < 0.1, np.nan, rng.random((150, 330))).astype("f4")
    view, q = np.lib.stride_tricks.sliding_window_view(image, sides), [0.5, 0.1]
    expected = kvsort.nanquantile(view.copy(), q, axis, keepdims=True)
    tracemalloc.start()
    found = kvsort.nanquantile(view, q, axis, keepdims=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(found, expected)
    assert axis is None or peak < view.nbytes / 2
    out = np.empty(expected[0].squeeze().shape, "f4")
    assert kvsort.nanmedian(view, axis, out) is out
    np.testing.assert_allclose(out, expected[0].squeeze(), 1e-6)


def numpys_quantile(keys, q, *arguments, **options):
    """Before 2.4, NumPy rounds a Python float `q` to the keys' dtype, and may pick another key."""
    dtype = np.quantile(keys, q, *arguments, **options).dtype
    return np.quantile(keys, np.array(q, float), *arguments, **options).astype(dtype)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_numpys(rng, method):
    assert typing.get_args(Method) == METHODS
    for length, dtype in itertools.product([1, 2, 3, 4, 10, 33, 100], ["f8", "f4", "i2"]):
        keys = (100 * rng.standard_normal((5, length))).astype(dtype)
        for q in 0.3, [*Q, *np.arange(21) / 20], [[0.1], [0.7]]:
            expected = numpys_quantile(keys, q, 1, method=method)
            found = kvsort.quantile(keys, q, 1, method=method)
            np.testing.assert_allclose(found, expected, 1e-6, 1e-4, strict=True)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1), (2, 0), (), (0, 1, 2)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes_and_nans(rng, axis, keepdims):
    keys = np.where(rng.random((4, 45, 6)) < 0.02, np.nan, rng.random((4, 45, 6))).T
    for name, q in ("median", ()), ("nanmedian", ()), ("quantile", [Q]), ("nanquantile", [0.4]):
        expected = getattr(np, name)(keys, *q, axis, keepdims=keepdims)
        assert_same(getattr(kvsort, name)(keys, *q, axis, keepdims=keepdims), expected)
        out = np.empty_like(expected)
        assert getattr(kvsort, name)(keys, *q, axis, out, keepdims=keepdims) is out
        assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "f2", ">f4", "m8[s]", ml_dtypes.bfloat16])
def test_medians_have_numpys_dtypes(rng, dtype):
    for length in 6, 7, 1000:
        keys = rng.integers(0, 60, (3, length)).astype(dtype)
        assert_same(kvsort.median(keys, 1), np.median(keys, 1))


def test_results_are_exact_where_numpy_overflows(rng):
    assert kvsort.quantile(np.int8([-100, 100]), 0.5) == 0
    assert kvsort.median(np.float32([3e38, 3e38])) == np.float32(3e38)
    assert kvsort.quantile([-1.5e308, 1.5e308], 0.75) == 0.75e308
    for dtype in np.int64, np.uint64:
        pairs = patterns.any_bits(rng, 400, dtype).reshape(-1, 2)
        exact = [float(Fraction(a + b, 2)) for a, b in pairs.tolist()]
        assert kvsort.median(pairs, 1).tolist() == kvsort.quantile(pairs, 0.5, 1).tolist() == exact
    times = np.array([-(2**63) + 2, 2**63 - 2], "M8[ns]")
    assert kvsort.quantile(times, [0.25, 0.5]).tolist() == [-(2**62) + 1, 0]
    assert np.isnat(kvsort.median(np.array([1, "NaT", 2], "m8[s]")))


@pytest.mark.parametrize("sizes", [[0, 3, 0, 40, 1, 0], [5, LONG, 0, 900], [0, 0], [2] * 9, []])
def test_segments(rng, sizes):
    offsets = np.cumsum([0, *sizes])
    keys, weights = rng.integers(0, 500, (2, offsets[-1])) + 1
    parts = [slice(*ends) for ends in itertools.pairwise(offsets)]
    for options in {}, {"method": "higher"}, {"method": "inverted_cdf", "weights": weights}:
        found = kvsort.quantile(keys, Q, offsets=offsets, **options)
        assert found.shape == (len(Q), len(sizes))
        for part, line in zip(parts, found.T, strict=True):
            own = options | ({"weights": weights[part]} if "weights" in options else {})
            assert_array_equal(
                line, np.quantile(keys[part], Q, **own) if keys[part].size else np.nan
            )


def test_rows_with_no_numbers_warn():
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert_array_equal(kvsort.nanmedian([[np.nan, 1], [np.nan, 2]], 0), [np.nan, 1.5])
    with pytest.warns(RuntimeWarning, match="empty"):
        assert_same(kvsort.median(np.zeros((2, 0), "f4"), 1), np.full(2, np.nan, "f4"))
    assert kvsort.quantile(np.zeros((0, 2)), Q, 1).shape == (len(Q), 0)


WEIGHED = {"q": 0.5, "method": "inverted_cdf"}


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("partition", {"kth": 3}, ValueError, "kth must be from -3 to 2, not 3"),
        ("argpartition", {"kth": [0, -4]}, ValueError, "not -4"),
        ("partition", {"kth": 1.0}, TypeError, "kth"),
        ("partition", {"kth": 1, "order": "x"}, ValueError, "order"),
        ("quantile", {"q": 1.5}, ValueError, r"q must be in the range \[0, 1\], not 1.5"),
        ("quantile", {"q": np.nan}, ValueError, "q must"),
        ("quantile", {"q": 0.5, "method": "best"}, ValueError, "method"),
        ("quantile", {"q": 0.5, "weights": [1, 1, 1]}, ValueError, "inverted_cdf"),
        ("quantile", WEIGHED | {"weights": [1, -1, 1]}, ValueError, "weights must be non-neg"),
        ("quantile", WEIGHED | {"weights": [0, 0, 0]}, ValueError, "weights must have a positive"),
        ("quantile", WEIGHED | {"weights": [1]}, TypeError, "weights"),
        ("quantile", {"a": [], "q": 0.5}, IndexError, "empty axis"),
        ("median", {"axis": 1}, AxisError, "axis"),
        ("median", {"out": np.zeros(2)}, ValueError, "out must have the result's shape"),
        ("median", {"offsets": [0, 2]}, ValueError, "offsets"),
    ],
)
def test_refusals(name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(kvsort, name)(**{"a": [3, 1, 2]} | options)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_infinities(dtype):
    for keys, q, expected in [
        ([7, np.inf, 3], 0.5, 7),
        ([-np.inf, 0, 1], 0.0, -np.inf),
        ([-np.inf, 0], 0.9, -np.inf),
        ([np.inf, np.inf], 0.3, np.inf),
        ([-np.inf, np.inf], 0.5, np.nan),
    ]:
        assert_array_equal(kvsort.nanquantile(np.array(keys, dtype), q), expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("q_dtype", ["f2", "f4", "f8"])
def test_the_very_bits_of_numpys_arithmetic(rng, dtype, q_dtype):
    keys, q = rng.standard_normal((50, 37)).astype(dtype), rng.random(20).astype(q_dtype)
    for method in "linear", "hazen", "median_unbiased":
        assert_same(
            kvsort.quantile(keys, q, 1, method=method), np.quantile(keys, q, 1, method=method)
        )


def test_more_quantiles_than_selection_suits(rng):
    keys, q = rng.integers(0, 2000, (2, LONG)).astype("f4"), np.linspace(0, 1, 1001)
    keys[1, 5] = np.nan
    assert_same(kvsort.quantile(keys, q, 1), np.quantile(keys, q, 1))


def test_a_quantile_of_times_is_the_nearest_tick():
    for ticks in 10, 10**17:
        q = np.arange(11) / 10
        found = kvsort.quantile(np.array([0, ticks], "m8[s]"), q).astype(np.int64)
        assert found.tolist() == [round(ticks * Fraction(each)) for each in q]


def test_no_quantiles_of_times():
    for dtype in "m8[s]", "M8[D]":
        found = kvsort.quantile(np.zeros((3, 2), dtype), [], axis=0)
        assert (found.shape, found.dtype) == ((0, 2), dtype)


def test_a_float32_q_finds_the_same_places_everywhere():
    @numba.njit
    def compiled(keys, q):
        moving = kvsort.rolling_quantile(keys, keys.size, q[0], method="higher")
        return kvsort.quantile(keys, q, method="higher"), kvsort.quantile(keys, q[0]), moving[-1]

    keys, q = np.arange(11.0), np.float32([0.1, 0.3])
    for several, one, moving in compiled(keys, q), compiled.py_func(keys, q):
        assert (several.tolist(), one, moving) == ([1, 3], 1, 1)


@pytest.mark.parametrize("rows", [1, 3])
def test_keys_are_picked_from_long_rows_when_compiled(rng, rows):
    @numba.njit
    def compiled(keys, q):
        return kvsort.quantile(keys, q, 1, method="lower")

    keys, q = rng.random((rows, LONG)), np.array(Q)
    keys[1:2, 7] = np.nan
    assert_same(compiled(keys, q), np.quantile(keys, q, 1, method="lower"))


@pytest.mark.skipif(np.dtype("g").itemsize != 8, reason="a long double is wider than a float64")
def test_long_doubles_that_are_doubles(rng):
    keys = np.sort(rng.normal(size=50))
    for call in (
        kvsort.median,
        lambda a: kvsort.quantile(a, [0.1, 0.51]),
        lambda a: kvsort.median(a, by=np.arange(50) % 2).values,
        lambda a: kvsort.rolling_median(a, 4),
        lambda a: kvsort.searchsorted(a, [0, 1]),
        lambda a: kvsort.isin([0, 1], a.round()),
    ):
        np.testing.assert_array_equal(call(keys.astype("g")), call(keys))
