"""Windows of time, several moving quantiles, and median filters."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import kvsort
from tests.benchmarks import real_data

TABLE = "Windows of time, and filters"
N = 1_000_000


@pytest.mark.parametrize("places", [20, 300, 10_000])
def test_irregular_times(race, rng, places):
    times = (rng.exponential(1e9, N) + 1).cumsum().astype("M8[ns]")
    keys, window = rng.standard_normal(N), datetime.timedelta(seconds=places)
    series, on, column = pd.Series(keys, times), pl.Series(times), pl.Series(keys)
    peers = {
        "pandas": lambda: series.rolling(window).median(),
        "Polars": lambda: column.rolling_median_by(on, window),
    }
    assert_array_equal(kvsort.rolling_median(keys, window, on=times), peers["pandas"]())
    case = f"`rolling_median`, 1M irregular times, {places:,} in a window"
    race(
        TABLE,
        case,
        lambda: kvsort.rolling_median(keys, window, on=times),
        peers,
        target=10,
        rounds=3,
    )


def test_flights(race):
    flights = real_data.all_flights()[["dep_delay", "time_hour", "dest"]]
    frame, window = pl.from_pandas(flights), datetime.timedelta(days=3)
    rolled = pl.col("dep_delay").rolling_quantile_by(
        "time_hour", window, quantile=0.9, interpolation="linear"
    )

    def ours():
        return kvsort.rolling_quantile(
            frame["dep_delay"], window, 0.9, on=frame["time_hour"], by=frame["dest"]
        )

    peers = {"Polars": lambda: frame.select(rolled.over("dest"))}
    assert_allclose(ours().to_numpy(), peers["Polars"]().to_series().to_numpy(), atol=1e-9)
    race(
        TABLE,
        "`rolling_quantile` of the flights, by destination over 3 days",
        ours,
        peers,
        target=4,
    )


@pytest.mark.parametrize(("window", "is_timed"), [(21, False), (1001, False), (1001, True)])
def test_three_quantiles(race, rng, window, is_timed):
    keys, q = rng.standard_normal(N), [0.1, 0.5, 0.9]
    on = rng.exponential(1, N).cumsum() if is_timed else None

    def ours(q=q):
        return kvsort.rolling_quantile(keys, window, q, on=on)

    peers = {"our three calls": lambda: list(map(ours, q))}
    assert_array_equal(ours(), peers["our three calls"]())
    case = f"three quantiles at once, 1M in windows of {window:,}{' by time' * is_timed}"
    race(TABLE, case, ours, peers, target=1.5)


def test_pairs(race, rng):
    """The longest window that is not worth a sort, beside the shortest that is."""
    keys, labels = rng.standard_normal(N), np.maximum(np.arange(N), 99) // 2

    def job(window):
        return lambda: kvsort.rolling_median(keys, window, min_count=1, by=labels)

    assert_array_equal(job(73)()[100:], job(74)()[100:])
    case = "`rolling_median` of 73, 1M rows in pairs and one group of 100"
    race(TABLE, case, job(73), {"a window of 74": job(74)}, target=0.7)


@pytest.mark.parametrize("side", [7, 15])
def test_median_filter(race, rng, side):
    image = real_data.photograph(rng, 800 * 800, "float32").reshape(800, 800)

    def ours():
        padded = np.pad(image, side // 2, "symmetric")
        return kvsort.median(sliding_window_view(padded, (side, side)), (2, 3))

    peers = {"SciPy": lambda: scipy.ndimage.median_filter(image, side)}
    assert_array_equal(ours(), peers["SciPy"]())
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    case = f"a median filter of {side} x {side}, 800 x 800 float32, in {peak / 1e6:.0f} MB"
    race(TABLE, case, ours, peers, target=6, rounds=3)
