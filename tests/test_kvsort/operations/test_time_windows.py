"""Windows of time, against brute force in exact arithmetic, and against Polars and pandas."""

import datetime
from decimal import Decimal
from fractions import Fraction

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import kvsort

CLOSED = ["right", "left", "both", "neither"]
MINUTE = np.timedelta64(1, "m")
INT64 = np.iinfo(np.int64)


def values(rng, size):
    keys = np.where(rng.random(size) < 0.5, rng.integers(0, 5, size), rng.standard_normal(size))
    return np.where(rng.random(size) < 0.1, np.nan, keys)


def bursts(rng, size):
    """Unsorted, with equal times, dense stretches and long gaps."""
    gaps = rng.choice([0, 1, 3, 40, 10**6], size, p=[0.3, 0.4, 0.2, 0.09, 0.01])
    return rng.permutation(gaps.cumsum())


def members(times, window, closed="right", labels=None):
    """For each place, the places of its window. `times` are exact numbers, or None."""
    labels = [0] * len(times) if labels is None else labels
    has_start, has_end = closed in ("left", "both"), closed in ("right", "both")

    def holds(own, other):
        gap = times[own] - times[other]
        return (gap > 0 or (has_end and gap == 0)) and (
            gap < window or (has_start and gap == window)
        )

    timed = [at for at, time in enumerate(times) if time is not None]
    return [
        [] if time is None else [at for at in timed if labels[at] == labels[own] and holds(own, at)]
        for own, time in enumerate(times)
    ]


def medians(keys, windows, min_count=1):
    held = (keys[each][~np.isnan(keys[each])] for each in windows)
    return [np.median(each) if each.size >= min_count else np.nan for each in held]


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("groups", [1, 3, 200])
def test_medians_of_each_window(rng, closed, groups):
    for window, least in (1, 1), (3, 1), (45.5, 2), (2000, 30), (10**30, 1):
        keys, times, labels = values(rng, 400), bursts(rng, 400), rng.integers(0, groups, 400)
        on = np.ma.masked_where(rng.random(400) < 0.05, times)
        found = kvsort.rolling_median(
            keys, window, on=on, closed=closed, by=labels, min_count=least
        )
        windows = members(on.tolist(), window, closed, labels.tolist())
        assert_array_equal(found, medians(keys, windows, least))


@pytest.mark.parametrize("method", ["average", "min", "max"])
@pytest.mark.parametrize("pct", [False, True])
def test_ranks_count_later_places_of_the_same_time(rng, method, pct):
    for window, sign in (1, 1), (50, -1), (10**7, 1):
        keys, times = values(rng, 400), bursts(rng, 400)
        found = kvsort.rolling_rank(
            keys, window, on=times, method=method, pct=pct, descending=sign < 0
        )
        for own, held in enumerate(members(times.tolist(), window)):
            ranks = scipy.stats.rankdata(sign * keys[held], method, nan_policy="omit")
            expected = ranks[held.index(own)] / (max((ranks == ranks).sum(), 1) if pct else 1)
            assert_array_equal(found[own], expected)


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("seconds", [2, 700, 10**7])
def test_a_long_series_beside_polars(rng, closed, threads, seconds):
    size = 100_000
    times = pl.Series(bursts(rng, size).astype("M8[s]").astype("M8[ms]"))
    frame = pl.DataFrame(
        {
            "t": times.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata"),
            "v": pl.Series(values(rng, size), nan_to_null=True),
            "g": rng.integers(0, 2, size),
        }
    )
    window = datetime.timedelta(seconds=seconds)
    rolled = pl.col("v").rolling_quantile_by(
        "t",
        window,
        quantile=0.9,
        interpolation="linear",
        closed=closed.replace("neither", "none"),
        min_samples=1,
    )
    found = kvsort.rolling_quantile(
        frame["v"], window, 0.9, on=frame["t"], by=frame["g"], closed=closed, threads=threads
    )
    assert isinstance(found, pl.Series)
    assert_allclose(found.to_numpy(), frame.select(rolled.over("g"))["v"].to_numpy(), atol=1e-12)


@pytest.mark.parametrize("method", ["average", "min", "max", "dense", "ordinal"])
def test_percent_ranks_are_pandas(rng, method):
    keys, labels = pd.Series(values(rng, 3000)), rng.integers(0, 400, 3000)
    name = {"ordinal": "first"}.get(method, method)
    assert_array_equal(kvsort.rank(keys, method=method, pct=True), keys.rank(method=name, pct=True))
    found = kvsort.rank(keys, method=method, pct=True, by=labels, descending=True)
    assert_array_equal(found, keys.groupby(labels).rank(method=name, pct=True, ascending=False))
    matrix = keys.to_numpy().reshape(30, 100)
    expected = pd.DataFrame(matrix).rank(method=name, pct=True)
    assert_array_equal(kvsort.rank(matrix, 0, method=method, pct=True), expected)


@pytest.mark.parametrize("window", [1, 7, 300])
def test_moving_percent_ranks_are_pandas(rng, window):
    keys = values(rng, 2000)
    expected = pd.Series(keys).rolling(window, 1).rank(pct=True)
    assert_array_equal(kvsort.rolling_rank(keys, window, pct=True, min_count=1), expected)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_several_quantiles_along_any_axis(rng, axis, order, dtype):
    keys, q = rng.integers(0, 99, (5, 90, 3)).astype(dtype, order), [0.9, 0, 0.35]
    length = keys.shape[axis]
    on = np.where(rng.random(length) < 0.1, np.nan, bursts(rng, length))
    for window, options in (4, {}), (80, {}), (9, {"on": on}), (9, {"on": on, "by": on > 50}):
        found = kvsort.rolling_quantile(keys, window, q, axis, min_count=1, **options)
        for line, each in zip(found, q, strict=True):
            own = {"window": window, "q": each} | options
            expected = np.apply_along_axis(one_quantile, axis, keys, own)
            assert_array_equal(line, expected, strict=True)
    assert kvsort.rolling_quantile(keys, 3, [], axis).shape == (0, *keys.shape)


def one_quantile(series, options):
    options = dict(options)
    window, q = options.pop("window"), options.pop("q")
    return kvsort.rolling_quantile(series.copy(), window, q, min_count=1, **options)


EXACT = {
    "tenths": (np.arange(40) * 0.1, 0.3),
    "a gap that rounds to the window": (np.array([1e-20, -1e-20, 1.0, 0.0, 1.0]), 1),
    "float32": (np.float32([0.1, 0.2, 0.3, 0.4]), 0.1),
    "the widest floats": (np.array([-1.7e308, 1.7e308, 0]), 1.7e308),
    "all of int64": (np.array([INT64.min, INT64.max, 0, INT64.max - 1]), 2**64 - 1),
    "uint64": (np.uint64([0, 2**63, 2**64 - 1, 2**63 + 1]), 2**63),
    "int8": (np.int8([-128, 127, 0, 1]), 255),
    "decimals": (pa.array([Decimal(n) / 10 for n in (1, 2, 3, 4, 7)]), Decimal("0.2")),
    "fractions": ([Fraction(n, 3) for n in range(9)], Fraction(2, 3)),
}


@pytest.mark.parametrize("case", EXACT)
@pytest.mark.parametrize("closed", CLOSED)
def test_numbers_are_compared_exactly(rng, case, closed):
    on, window = EXACT[case]
    keys, times = rng.random(len(on)), [*map(Fraction, np.asarray(on).tolist())]
    expected = medians(keys, members(times, Fraction(window), closed))
    assert_array_equal(kvsort.rolling_median(keys, window, on=on, closed=closed), expected)


@pytest.mark.parametrize("last", [1e9, np.nan])
@pytest.mark.parametrize("by", [None, np.zeros(300)])
def test_times_that_are_in_order_already(rng, last, by):
    keys, on = values(rng, 300), np.append(np.sort(bursts(rng, 299)), last)
    windows = members([time if time == time else None for time in on], 45)
    assert_array_equal(kvsort.rolling_median(keys, 45, on=on, by=by), medians(keys, windows))


def test_infinite_times_share_a_window_only_with_each_other():
    on = [np.inf, 0, np.inf, -np.inf]
    assert_array_equal(kvsort.rolling_median([1, 2, 3, 4], 1e308, on=on), [2, 2, 2, 4])


@pytest.mark.parametrize(
    ("unit", "window", "ticks"),
    [
        ("D", np.timedelta64(36, "h"), 1.5),
        ("D", pd.Timedelta(days=2, nanoseconds=1), 2.5),
        ("s", datetime.timedelta(seconds=3), 3),
        ("s", np.timedelta64(1, "as"), 0.5),
        ("10ms", np.timedelta64(40_000, "us"), 4),
        ("ns", datetime.timedelta(days=999_999), 10**30),
    ],
)
@pytest.mark.parametrize("kind", "Mm")
def test_units_are_compared_exactly_at_the_ends_of_the_range(rng, kind, unit, window, ticks):
    counts = [INT64.max - n for n in range(7)] + [INT64.min + n for n in range(7)]  # And NaT.
    keys, on = rng.random(14), np.array(counts).view(f"{kind}8[{unit}]")
    for closed in CLOSED:
        windows = members([None if n == INT64.min else n for n in counts], ticks, closed)
        found = kvsort.rolling_median(keys, window, on=on, closed=closed)
        assert_array_equal(found, medians(keys, windows))


def test_months_are_their_first_days():
    on = np.array(["2024-01", "2024-02", "2024-03"], "M8[M]")
    found = kvsort.rolling_median([1, 3, 7], np.timedelta64(30, "D"), on=on)
    assert_array_equal(found, [1, 3, 5])


@pytest.mark.parametrize("on", [[], [None] * 3, np.full(3, "NaT", "M8[s]")])
def test_no_times_at_all(on):
    found = kvsort.rolling_quantile(np.ones(len(on)), MINUTE, [0.5], on=on)
    assert_array_equal(found, np.full((1, len(on)), np.nan))


TIMES = np.arange(3).astype("M8[m]")


@pytest.mark.parametrize(
    ("window", "options", "error", "message"),
    [
        (MINUTE, {"on": TIMES[:2]}, ValueError, "on must be 1-D"),
        (MINUTE, {"on": TIMES[None]}, ValueError, "on must be 1-D"),
        (5, {"on": TIMES}, TypeError, "window must be a duration"),
        ("5min", {"on": TIMES}, TypeError, "window must be a duration"),
        (MINUTE, {"on": [1, 2, 3]}, TypeError, "window must be a number"),
        (MINUTE, {}, TypeError, "window is a duration, so it needs on"),
        (np.timedelta64(1, "M"), {"on": TIMES}, ValueError, "window must have a fixed length"),
        (np.timedelta64(5), {"on": TIMES}, ValueError, "window must be positive"),
        (np.timedelta64("NaT", "s"), {"on": TIMES}, ValueError, "window must be positive"),
        (0 * MINUTE, {"on": TIMES}, ValueError, "window must be positive"),
        (np.inf, {"on": [1, 2, 3]}, ValueError, "window must be positive"),
        (1, {"on": ["a", "b", "c"]}, TypeError, "on must be times"),
        (MINUTE, {"on": pd.period_range("2024", periods=3, freq="M")}, TypeError, "on must be"),
        (MINUTE, {"on": TIMES, "center": True}, ValueError, "center cannot go with on"),
        (MINUTE, {"on": TIMES, "min_count": 0}, ValueError, "min_count must be at least 1"),
        (MINUTE, {"on": TIMES, "closed": "open"}, ValueError, "closed must be"),
        (2, {"closed": "left"}, ValueError, "closed must be 'right'"),
    ],
)
def test_an_error_names_the_argument(window, options, error, message):
    with pytest.raises(error, match=message):
        kvsort.rolling_median(np.ones(3), window, **options)


def test_pandas_columns_must_share_their_index():
    with pytest.raises(ValueError, match="a and on have different indexes"):
        kvsort.rolling_median(pd.Series([1, 2]), 1, on=pd.Series([1, 2], index=[1, 0]))


def moving(keys, window, on):
    q = np.array([0.2, 0.7])
    quantiles = kvsort.rolling_quantile(keys, window, q, on=on, closed="both")
    return (
        quantiles,
        kvsort.rolling_rank(keys, window, on=on, pct=True),
        kvsort.rank(keys, pct=True),
    )


@pytest.mark.parametrize(("dtype", "window"), [("M8[m]", 3 * MINUTE), ("i4", 3.0), ("f4", 3)])
def test_compiled_callers_get_the_same(rng, dtype, window):
    keys, on, compiled = values(rng, 500), bursts(rng, 500).astype(dtype), numba.njit(moving)
    np.testing.assert_equal(compiled(keys, window, on), moving(keys, window, on))
    with pytest.raises(ValueError, match="on must be 1-D"):
        compiled(keys, window, on[:-1])
    with pytest.raises(ValueError, match="window must be positive"):
        compiled(keys, -window, on)


def test_compiled_callers_need_one_unit():
    with pytest.raises(numba.TypingError, match="window must be a timedelta64 in the unit of on"):
        numba.njit(moving)(np.ones(3), np.timedelta64(1, "s"), TIMES)
