"""By group and in moving windows. The groups are db-benchmark's, and the flights table's."""

import bottleneck
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kvsort
from tests.benchmarks.test_text import flights

GROUPS, WINDOWS = "By group", "Moving windows"
N = 4_000_000


class Loaded:
    """One table, in each library's own form. Its last column holds the values."""

    def __init__(self, **columns):
        self.arrow, (*self.by, self.value) = pa.table(columns), columns
        self.polars, self.pandas = pl.DataFrame(self.arrow), self.arrow.to_pandas()
        self.database = duckdb.connect()
        self.database.from_arrow(self.arrow).create("t")
        self.labels = tuple(self.arrow[name] for name in self.by)
        self.labels, self.values = (
            self.labels if len(self.by) > 1 else self.labels[0],
            self.arrow[self.value],
        )
        self.listed = ", ".join(self.by)

    def sql(self, query):
        return lambda: self.database.sql(query).to_arrow_table()

    def grouped(self):
        return self.pandas.groupby(self.by, dropna=False)[self.value]


def names(rng):
    return pa.array([f"id{number:03}" for number in range(100)]).take(rng.integers(0, 100, N))


def of_flights(*by):
    return Loaded(**{name: pa.array(flights()[name]) for name in (*by, "dep_delay")})


MEDIANS = {
    "two integers of 100 values each": (
        lambda rng: Loaded(a=rng.integers(0, 100, N), b=rng.integers(0, 100, N), v=rng.random(N)),
        2.5,
    ),
    "text with 100 values": (lambda rng: Loaded(a=names(rng), v=rng.random(N)), 2.5),
    "one label": (lambda rng: Loaded(a=np.zeros(N, int), v=rng.random(N)), None),
    "a million labels": (lambda rng: Loaded(a=rng.integers(0, 10**6, N), v=rng.random(N)), None),
    "one huge group among many small": (
        lambda rng: Loaded(a=rng.integers(0, 10**5, N) * (rng.random(N) < 0.3), v=rng.random(N)),
        None,
    ),
    "carrier and destination, 1M flights": (lambda rng: of_flights("carrier", "dest"), 2.5),
}


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("case", MEDIANS)
def test_median(race, rng, case):
    t = MEDIANS[case][0](rng)
    peers = {
        "Polars": lambda: t.polars.group_by(t.by).agg(pl.col(t.value).median()),
        "pandas": lambda: t.grouped().median(),
        "DuckDB": t.sql(f"select {t.listed}, median({t.value}) from t group by all"),
    }
    function = kvsort.nanmedian if "flights" in case else kvsort.median
    assert_allclose(
        function(t.values, by=t.labels).values, peers["pandas"]().to_numpy(float, na_value=np.nan)
    )
    race(
        GROUPS,
        f"median by {case}",
        lambda: function(t.values, by=t.labels),
        peers,
        target=MEDIANS[case][1],
        rounds=5,
    )


MANY = {
    "n/100 integers": lambda rng: Loaded(a=rng.integers(0, N // 100, N), v=rng.random(N)),
    "tail number, 1M flights": lambda rng: of_flights("tailnum"),
}


@pytest.mark.parametrize("case", MANY)
def test_top_k(race, rng, case):
    t = MANY[case](rng)
    peers = {
        "Polars": lambda: t.polars.group_by(t.by).agg(pl.col(t.value).top_k(2)),
        "DuckDB": t.sql(f"select {t.listed}, max({t.value}, 2) from t group by all"),
    }
    expected = (
        t.pandas.sort_values(t.value, ascending=False, kind="stable")
        .groupby(t.by, dropna=False)
        .head(2)
    )
    assert_array_equal(
        np.sort(kvsort.top_k(t.values, 2, by=t.labels).indices), np.sort(expected.index)
    )
    race(
        GROUPS,
        f"`top_k`, 2 by {case}",
        lambda: kvsort.top_k(t.values, 2, by=t.labels),
        peers,
        target=4,
        rounds=5,
    )


@pytest.mark.parametrize("case", MANY)
def test_rank(race, rng, case):
    t = MANY[case](rng)
    peers = {
        "Polars": lambda: t.polars.select(pl.col(t.value).rank().over(t.by)),
        "DuckDB": t.sql(f"select rank() over (partition by {t.listed} order by {t.value}) from t"),
    }
    assert_array_equal(kvsort.rank(t.values, by=t.labels), peers["Polars"]().to_series())
    race(
        GROUPS,
        f"`rank` by {case}",
        lambda: kvsort.rank(t.values, by=t.labels),
        peers,
        target=4,
        rounds=5,
    )


def test_factorize(race, rng):
    column = names(rng)
    series = column.to_pandas()
    peers = {"Arrow": column.dictionary_encode, "pandas": lambda: pd.factorize(series, sort=True)}
    assert_array_equal(kvsort.factorize(column).inverse, peers["pandas"]()[0])
    race(
        GROUPS,
        "`factorize`, text with 100 values",
        lambda: kvsort.factorize(column),
        peers,
        target=1.2,
    )


def series_of(rng, shape):
    steps = rng.standard_normal(1_000_000)
    return steps if shape == "noise" else steps.cumsum()


@pytest.mark.parametrize("shape", ["noise", "a random walk"])
@pytest.mark.parametrize("window", [5, 21, 100, 1001, 10_001])
def test_rolling_median(race, rng, window, shape):
    keys = series_of(rng, shape)
    series = pl.Series(keys)
    peers = {
        "bottleneck": lambda: bottleneck.move_median(keys, window),
        "Polars": lambda: series.rolling_median(window),
    }
    assert_array_equal(kvsort.rolling_median(keys, window), peers["bottleneck"]())
    case, target = f"`rolling_median` of {window:,}, 1M of {shape}", 2 if window == 5 else 4
    race(WINDOWS, case, lambda: kvsort.rolling_median(keys, window), peers, target=target, rounds=5)


@pytest.mark.parametrize("window", [21, 101, 1001, 10_001])
def test_rolling_rank(race, rng, window):
    keys = series_of(rng, "noise")
    series = pl.Series(keys)
    peers = {"Polars": lambda: series.rolling_rank(window)}
    if window < 1000:  # Its time grows with the window.
        peers["bottleneck"] = lambda: bottleneck.move_rank(keys, window)
    assert_array_equal(kvsort.rolling_rank(keys, window), peers["Polars"]())
    case = f"`rolling_rank` of {window:,}, 1M of noise"
    race(WINDOWS, case, lambda: kvsort.rolling_rank(keys, window), peers, target=4, rounds=3)


def test_many_short_series(race, rng):
    keys = rng.standard_normal((250, 8000))
    peers = {"bottleneck": lambda: bottleneck.move_median(keys, 21, axis=0)}
    assert_array_equal(kvsort.rolling_median(keys, 21, 0), peers["bottleneck"]())
    case = "`rolling_median` of 21, down 8,000 columns of 250"
    race(WINDOWS, case, lambda: kvsort.rolling_median(keys, 21, 0), peers, rounds=5)
