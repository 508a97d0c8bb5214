"""`unique`, `isin` and exact search, against NumPy and Python's own comparisons."""

import bisect
import datetime
import itertools
import math
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kvsort
from kvsort._grouping.hashing import MIN_LENGTH_TO_HASH
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, assert_same_bits
from tests.test_kvsort.support import LONG, THREADED

NUMBERS = [dtype for dtype in DTYPES if dtype.kind not in "mM"]
POWERS = (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 60, 63, 64)
INTEGERS = [s * 2**power + step for s in (1, -1) for power in POWERS for step in (-1, 0, 1)]
FLOATS = [0.5, -0.5, 0.1, 1e-300, -1e-300, 1e300, math.inf, -math.inf, math.nan, -math.nan, -0.0]


def check_unique(keys, **options):
    expected = np.unique(keys, True, True, True, **options)
    assert_array_equal(kvsort.unique(keys, **options), expected[0], strict=True)
    for ours, theirs in zip(
        kvsort.unique(keys, True, True, True, **options), expected, strict=True
    ):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unique_of_every_dtype(rng, dtype):
    for size in 0, 1, 500, 16 * MIN_LENGTH_TO_HASH:
        keys = rng.choice(oracle.awkward(rng, 200, dtype), size)
        _, *expected = np.unique(oracle.levels(keys, ordering="numpy"), True, True, True)
        distinct, *found = kvsort.unique(keys, True, True, True)
        assert_same_bits(distinct, oracle.take(keys, expected[0]))
        assert_same_bits(kvsort.unique(keys), distinct)
        for ours, theirs in zip(found, expected, strict=True):
            assert_same_bits(ours, theirs)


@pytest.mark.parametrize("rare", [0, 50, 70_000, THREADED])
def test_unique_with_keys_that_the_sample_misses(rng, rare, threads):
    keys = rng.integers(0, 30, THREADED)
    keys[rng.integers(0, THREADED, rare)] = patterns.any_bits(rng, rare, "i8")
    found = kvsort.unique(keys, True, True, True, threads=threads)
    for ours, theirs in zip(found, np.unique(keys, True, True, True), strict=True):
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("equal_nan", [True, False])
def test_unique_along_an_axis(rng, axis, equal_nan):
    check_unique(rng.integers(0, 2, (40, 2, 3)), axis=axis, equal_nan=equal_nan)
    check_unique(rng.choice([1, 2, np.nan], (40, 2)), axis=axis, equal_nan=equal_nan)
    check_unique(np.zeros((3, 0)), axis=axis, equal_nan=equal_nan)


def edges(dtype):
    with np.errstate(all="ignore"):
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            return np.array([n for n in INTEGERS if limits.min <= n <= limits.max], dtype)
        return np.array(FLOATS + INTEGERS, np.float64).astype(dtype)


def exactly(array):
    if array.dtype.kind in "biu":
        return array.tolist()
    unsigned = array.dtype.name.endswith(("fnuz", "fnu"))
    return [math.nan if x != x and unsigned else x for x in array.astype("f8").tolist()]


def level(number, descending, ordering):
    """A tuple that compares as the number does."""
    negative = ordering == "total" and isinstance(number, float) and math.copysign(1, number) < 0
    sign = -1 if descending else 1
    if number != number:
        return (1 if ordering == "numpy" else -sign if negative else sign, 0, 0)
    return (0, sign * number, -sign * (negative and number == 0))


def check_search(keys, queries, values, **options):
    keys = kvsort.sort(keys, **options)
    levels = [level(key, **options) for key in exactly(keys)]
    for side, place in ("left", bisect.bisect_left), ("right", bisect.bisect_right):
        expected = [place(levels, level(value, **options)) for value in values]
        assert kvsort.searchsorted(keys, queries, side, **options).tolist() == expected
    return keys, expected


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_pair_of_dtypes_compares_exactly(dtype):
    keys = edges(dtype)
    for other, options in zip(NUMBERS * 4, np.repeat(OPTIONS, len(NUMBERS)), strict=True):
        queries = edges(other)
        values = exactly(queries)
        check_search(keys, queries, values, **options)
        expected = [any(key == value for value in values) for key in exactly(keys)]
        assert kvsort.isin(keys, queries).tolist() == expected


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_pythons_numbers_compare_exactly(dtype):
    values = [*INTEGERS, *FLOATS, 2**70, -(10**400), Fraction(1, 3), Fraction(1, 10**400), True]
    for options in OPTIONS:
        keys, expected = check_search(edges(dtype), values, values, **options)
        assert [kvsort.searchsorted(keys, each, "right", **options) for each in values] == expected
    assert kvsort.searchsorted([0.1], Decimal("0.1"), "right") == 0


def attoseconds(time):
    unit, count = np.datetime_data(time.dtype)
    if unit in "YM":
        return attoseconds(time.astype("M8[D]"))
    seconds = {"W": 604_800, "D": 86_400, "h": 3600, "s": 1, "ns": Fraction(1, 10**9)}
    return int(time.astype("i8")) * count * seconds[unit] * 10**18


def test_every_pair_of_time_units_compares_exactly(rng):
    def times(unit):
        far = 10**9 if unit in "YM" else 2**63 - 1
        ticks = [-far, far, *range(-40, 40), 365, 3600, 86_400, 10**9, *rng.integers(-far, far, 9)]
        return np.sort(np.array(ticks, f"M8[{unit}]"))

    for ours, theirs in itertools.product(["Y", "M", "W", "D", "5h", "s", "7s", "ns"], repeat=2):
        keys, queries = times(ours), times(theirs)
        levels, values = [*map(attoseconds, keys)], [*map(attoseconds, queries)]
        for side, place in ("left", bisect.bisect_left), ("right", bisect.bisect_right):
            expected = [place(levels, value) for value in values]
            assert kvsort.searchsorted(keys, queries, side).tolist() == expected
            assert [kvsort.searchsorted(keys, each, side) for each in queries] == expected
        assert kvsort.isin(keys, queries).tolist() == [each in values for each in levels]
        nat = np.array(["NaT"], queries.dtype)
        assert kvsort.searchsorted(np.append(keys, nat.astype(keys.dtype)), nat) == keys.size


def test_pythons_and_pandas_times_as_queries():
    days = np.array(["2020-01-01", "2021-01-01", "9999-12-31"], "M8[D]")
    east = datetime.timezone(datetime.timedelta(hours=2))
    queries = [
        (np.datetime64("2022-01-01", "ns"), 2),
        (pd.Timestamp("2021-01-01") + pd.Timedelta(1), 2),
        (datetime.date(2021, 1, 1), 1),
        (datetime.datetime(2021, 1, 1, 1), 2),
        (datetime.datetime(2021, 1, 1, 1, tzinfo=east), 1),
        (pd.NaT, 3),
    ]
    for query, place in queries:
        assert kvsort.searchsorted(days, query) == kvsort.searchsorted(days, [query])[0] == place
    for query in pd.Timedelta("90s"), datetime.timedelta(seconds=90), 2:
        assert kvsort.searchsorted(np.array([1, 2], "m8[m]"), query) == 1
    assert kvsort.searchsorted(days, []).shape == (0,)
    assert not kvsort.isin(np.array(["NaT"], "M8[s]"), [pd.NaT]).any()


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::3], np.s_[::-2]])
@pytest.mark.parametrize("dtype", ["i4", ">i4"])
def test_a_search_neither_converts_nor_copies_the_keys(view, dtype):
    keys = np.arange(1 << 20).astype(dtype)[view]
    options = {"descending": bool(keys[0] > keys[1])}
    for query in int(keys[77]), [float(keys[77])], np.uint64(keys[77]):
        assert kvsort.searchsorted(keys, query, **options) == 77
        tracemalloc.start()
        kvsort.searchsorted(keys, query, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20_000


@pytest.mark.parametrize("side", ["left", "right"])
def test_search_by_several_columns_and_with_a_sorter(rng, side):
    keys, queries = rng.integers(0, 9, (2, 300)), rng.integers(-2, 20, (2, 500)) / 2
    descending, place = (False, True), getattr(bisect, f"bisect_{side}")
    levels = sorted(zip(keys[0], -keys[1], strict=True))
    expected = [place(levels, (a, -b)) for a, b in queries.T]
    sorter = kvsort.argsort((*keys,), descending=descending)
    for given, order in (keys[:, sorter], None), (keys, sorter):
        found = kvsort.searchsorted((*given,), (*queries,), side, order, descending=descending)
        assert found.tolist() == expected
    found = kvsort.searchsorted(keys[0], queries, side, sorter.astype("i4"))
    assert_same_bits(found, np.searchsorted(keys[0], queries, side, sorter))
    for bad in np.full(300, 300), np.full(300, -1), sorter[1:]:
        with pytest.raises(ValueError, match="sorter must"):
            kvsort.searchsorted(keys[0], 4, side, bad)


@pytest.mark.parametrize("count", [0, 1, 12, LONG])
def test_isin_on_threads(rng, count, threads):
    keys, members = rng.integers(0, 2 * count + 2, (2, LONG)), rng.integers(0, 2 * count + 2, count)
    assert_same_bits(kvsort.isin(keys, members, threads=threads), np.isin(keys, members))
    found = kvsort.isin(keys << 40, members << 40, invert=True, threads=threads)
    assert_same_bits(found, ~np.isin(keys, members))


def test_isin_takes_sets_and_huge_integers():
    assert kvsort.isin([1, 2], {2, 2**70}).tolist() == [False, True]
    assert kvsort.isin([2**70, 2**70 + 1], [2.0**70]).tolist() == [True, False]
    assert kvsort.isin([2**70, 2**70 + 1], [2**70 + 1]).tolist() == [False, True]


def test_a_search_in_more_keys_than_half_of_int64_counts():
    keys = np.broadcast_to(np.uint8(0), 2**62 + 2**61)
    assert kvsort.searchsorted(keys, 1) == kvsort.searchsorted(keys, [1])[0] == keys.size
