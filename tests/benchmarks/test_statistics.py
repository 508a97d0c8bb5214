"""Partitions, quantiles, sets and single searches, beside the fastest of their peers."""

import contextlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import kvsort

TABLE = "Order statistics and sets"
N = 4_000_000
FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]

# Source text, so that the other process need not import this file and its libraries.
_SETUP = "import builtins; builtins.call = call"
_RUN = "import numpy; getattr(numpy, call[0])(*call[1:])"


@contextlib.contextmanager
def numpy_builds(name, *arguments):
    """NumPy as it is, and in a process without AVX-512, with which it is slower on some CPUs."""
    features = np.show_config(mode="dicts")["SIMD Extensions"]
    known = features.get("found", []) + features.get("not found", [])
    wide = " ".join(each for each in known if each.startswith(("AVX512", "X86_V4")))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with mock.patch.dict(os.environ, NPY_DISABLE_CPU_FEATURES=wide):
            process.submit(exec, _SETUP, {"call": (name, *arguments)}).result()
        yield {
            "NumPy": lambda: getattr(np, name)(*arguments),
            "NumPy with AVX2": lambda: process.submit(exec, _RUN, {}).result(),
        }


@pytest.fixture
def floats(rng):
    return rng.standard_normal(N, np.float32)


@pytest.mark.parametrize(("name", "target"), [("partition", 1.2), ("argpartition", 2)])
def test_partitions(race, floats, name, target):
    def ours():
        return getattr(kvsort, name)(floats, N // 2)

    middle = ours()[N // 2]
    assert (middle if name == "partition" else floats[middle]) == np.sort(floats)[N // 2]
    with numpy_builds(name, floats, N // 2) as peers:
        race(TABLE, f"`{name}`, 4M float32", ours, peers, target=target)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "q"), [("median", ()), ("quantile", (FIVE,))])
def test_one_long_row(race, rng, name, q, dtype):
    keys = rng.standard_normal(N, dtype)
    column, ours = pl.Series(keys), lambda: getattr(kvsort, name)(keys, *q)
    assert_array_equal(ours(), getattr(np, name)(keys, *q))
    case = f"{'five quantiles' if q else '`median`'}, 4M {dtype}"
    with numpy_builds(name, keys, *q) as peers:
        peers["Polars"] = (lambda: column.quantile(FIVE, "linear")) if q else column.median
        race(TABLE, case, ours, peers, rounds=5, shown={"one read, by max": keys.max})


def test_medians_of_rows(race, floats):
    rows = floats.reshape(-1, 2000)
    assert_array_equal(kvsort.median(rows, 1), np.median(rows, 1))
    with numpy_builds("median", rows, 1) as peers:
        race(TABLE, "`median`, rows of 2,000", lambda: kvsort.median(rows, 1), peers, target=4)


def test_nanquantile_along_a_first_axis(race, rng, floats):
    stack = np.where(rng.random(N) < 0.1, np.nan, floats).reshape(40, -1)
    tensor, ours = torch.from_numpy(stack), lambda: kvsort.nanquantile(stack, 0.9, 0)
    peers = {"torch": lambda: torch.nanquantile(tensor, 0.9, 0)}
    assert_allclose(ours(), peers["torch"](), atol=1e-4)
    race(TABLE, "`nanquantile` along a first axis of 40", ours, peers, target=4, rounds=5)


def test_weighted_quantile(race, rng, floats):
    options = {"method": "inverted_cdf", "weights": rng.random(N)}

    def job(library):
        return lambda: library.quantile(floats, 0.5, **options)

    assert job(kvsort)() == job(np)()
    race(
        TABLE, "weighted quantile, 4M float32", job(kvsort), {"NumPy": job(np)}, target=10, rounds=3
    )


@pytest.mark.parametrize(("values", "target"), [(2**62, 4), (40, 1)])
def test_unique(race, rng, values, target):
    keys = rng.integers(0, values, N)

    def job(library):
        return lambda: library.unique(keys, return_inverse=True, return_counts=True)

    for ours, theirs in zip(job(kvsort)(), job(np)(), strict=True):
        assert_array_equal(ours, theirs)
    peers = {"NumPy": job(np), "pd.factorize": lambda: pd.factorize(keys)}
    case = f"`unique` with inverse and counts, {'40 values' if values == 40 else 'all distinct'}"
    race(TABLE, case, job(kvsort), peers, target=target, rounds=3)


@pytest.mark.parametrize(("count", "bound", "target"), [(1_000_000, 2**40, 1.5), (12, 100, 1)])
def test_isin(race, rng, count, bound, target):
    members = rng.integers(0, bound, count)
    keys = np.where(rng.random(N) < 0.3, rng.choice(members, N), rng.integers(0, bound, N))
    column, listed = pl.Series(keys), pl.Series(members).implode()
    peers = {
        "Polars": lambda: column.is_in(listed),
        "pandas": lambda: pd.Series(keys).isin(members),
    }
    if count < 100:  # Among many, it takes seconds.
        peers["NumPy"] = lambda: np.isin(keys, members)
    assert_array_equal(kvsort.isin(keys, members), peers["Polars"]())
    case = f"`isin`, 4M int64 among {count:,}"
    race(TABLE, case, lambda: kvsort.isin(keys, members), peers, target=target, rounds=3)


@pytest.mark.parametrize(
    ("dtype", "query"),
    [
        ("int32", 77),
        ("float32", 77.1),
        ("int64", np.float32(77.5)),
        ("M8[s]", np.datetime64(9, "m")),
    ],
    ids=str,
)
def test_one_search(race, dtype, query):
    keys, calls = np.arange(2 * N).astype(dtype)[::2], 2000
    own = keys[40]
    assert kvsort.searchsorted(keys, query) == np.searchsorted(keys[:999], query)

    def job(library, sought):
        return lambda: [library.searchsorted(keys, sought) for _ in range(calls)]

    case = f"one `searchsorted`, {type(query).__name__} in strided {keys.dtype}"
    race(TABLE, case, job(kvsort, query), {"NumPy": job(np, own)}, target=0.4, calls=calls)
