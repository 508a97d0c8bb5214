"""`searchsorted` and `isin` compare numbers and times of unlike dtypes exactly."""

import bisect
import datetime
import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import kvsort
from tests.test_kvsort.oracle import DTYPES, OPTIONS

NUMBERS = [dtype for dtype in DTYPES if dtype.kind not in "mM"]
POWERS = (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 60, 63, 64)
INTEGERS = [s * 2**power + step for s in (1, -1) for power in POWERS for step in (-1, 0, 1)]
FLOATS = [0.5, -0.5, 0.1, 1e-300, -1e-300, 1e300, math.inf, -math.inf, math.nan, -math.nan, -0.0]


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
