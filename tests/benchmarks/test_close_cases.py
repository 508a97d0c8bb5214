"""Where NumPy is hardest to beat, and the ways in that should cost nothing."""

import numba
import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks.test_core import N

TABLE = "Sorting: where NumPy is strongest"
WAYS_IN = "Sorting: other ways in"
ON_THREADS = {None: "", 1: ", one thread"}
assert_equal = np.testing.assert_equal


def race_numpy(race, case, keys, target, threads=None):
    def ours():
        return kvsort.argsort(keys, ordering="numpy", threads=threads)

    def theirs():
        return np.argsort(keys, kind="stable")

    assert_equal(ours(), theirs())
    race(TABLE, case + ON_THREADS[threads], ours, {"NumPy": theirs}, target=target)


@pytest.mark.parametrize(("threads", "target"), [(None, 1), (1, 0.7)])
@pytest.mark.parametrize("pattern", [patterns.few_swaps, patterns.random_front])
def test_nearly_sorted(race, rng, pattern, threads, target):
    case = f"4M sorted int64, {pattern.__name__.replace('_', ' ')}"
    race_numpy(race, case, pattern(rng, N, "int64"), target, threads)


def timestamps(rng, dtype, missing):
    keys = rng.integers(1_700_000_000 * 10**9, 1_700_086_400 * 10**9, (20_000, 100)).astype(dtype)
    keys[rng.random(keys.shape) < 0.01] = missing
    return keys


def led_by_the_largest(rng):
    keys = np.sort(rng.integers(0, 10**6, (20_000, 100)))[:, ::-1] - np.arange(100)
    keys[:, 0] = np.iinfo(np.int64).max
    return keys


ROWS = {
    "sorted rows of 100": (lambda rng: np.sort(rng.random((20_000, 100))), 1),
    "rows of 1": (lambda rng: rng.random((2_000_000, 1)), 1),
    "rows of 100 timestamps, 1% NaT": (lambda rng: timestamps(rng, "M8[ns]", "NaT"), 5),
    "rows of 100 timestamps, 1% NaN": (lambda rng: timestamps(rng, "f8", np.nan), 5),
    "falling rows of 100, led by the largest int64": (led_by_the_largest, 0.5),
}


@pytest.mark.parametrize("case", ROWS)
def test_rows(race, rng, case):
    race_numpy(race, case, ROWS[case][0](rng), ROWS[case][1])


@pytest.mark.parametrize(
    ("pattern", "dtype", "length", "threads"),
    [
        (patterns.ascending, "int32", 12, 1),
        (patterns.dominant_value, "int32", 33, 1),
        (patterns.rotated, "int32", 1500, 1),
        (patterns.random_tail, "int32", 5000, 1),
        (patterns.short_random_tail, "int32", 10_000, 1),
        (patterns.descending, "int32", 200_000, 1),
        (patterns.two_sorted_runs, "int64", 45_000, 1),
        (patterns.two_sorted_runs, "int64", 400_000, None),
    ],
)
def test_the_worst_rows_that_a_search_found(race, rng, pattern, dtype, length, threads):
    """Of every pattern, in six dtypes. Falling int32 keys have a few ties."""
    keys = np.stack([pattern(rng, length, dtype) for _ in range(400_000 // length)])
    case = f"{dtype} rows of {length:,}, {pattern.__name__.replace('_', ' ')}"
    race_numpy(race, case, keys, None, threads)


@pytest.mark.parametrize(
    ("name", "pattern", "dtype", "size"),
    [
        ("sort", patterns.few_values, "int16", 400_000),
        ("argsort", patterns.dominant_value, "int32", 90_000),
    ],
)
def test_where_more_threads_help_least(race, rng, name, pattern, dtype, size):
    keys, function = pattern(rng, size, dtype), getattr(kvsort, name)
    assert_equal(function(keys), getattr(np, name)(keys, kind="stable"))

    def on(threads):
        return lambda: sum(function(keys, threads=threads).size for _ in range(10))

    case = f"`{name}`, {size:,} {dtype}, {pattern.__name__.replace('_', ' ')}"
    race("Where more threads help least", case, on(None), {"one thread": on(1)}, calls=10)


@pytest.mark.parametrize(("threads", "target"), [(None, 1.5), (1, 1)])
@pytest.mark.parametrize("length", [200, 2000, 100_000])
@pytest.mark.parametrize("dtype", ["bool", "uint8"])
def test_bytes(race, rng, dtype, length, threads, target):
    keys = rng.integers(0, 2 if dtype == "bool" else 256, (N // length, length)).astype(dtype)
    race_numpy(race, f"{dtype} rows of {length:,}", keys, target, threads)


@pytest.mark.parametrize("threads", ON_THREADS)
def test_nearly_sorted_keys_with_wide_values(race, rng, threads):
    keys, values = patterns.locally_displaced(rng, N, "float64"), rng.random((N, 3))

    def ours():
        return kvsort.sort_by_key(keys, values, threads=threads)

    def theirs():
        order = np.argsort(keys, kind="stable")
        return keys.take(order), values.take(order, 0)

    assert_equal(ours(), theirs())
    case = "4M nearly sorted keys with `(n, 3)` values" + ON_THREADS[threads]
    race(TABLE, case, ours, {"NumPy": theirs}, target=1)


def test_top_k_at_its_extremes(race, rng):
    keys = patterns.random(rng, N, "float32")
    assert kvsort.top_k(keys, 1).indices == keys.argmax()
    race(
        TABLE, "`top_k`, 4M, k=1", lambda: kvsort.top_k(keys, 1), {"NumPy": keys.argmax}, target=0.8
    )


def test_top_half(race, rng):
    keys = patterns.random(rng, N, "float32")
    whole = {"our `argsort`": lambda: kvsort.argsort(keys, descending=True)}
    assert_equal(kvsort.top_k(keys, N // 2).indices, np.argsort(-keys, kind="stable")[: N // 2])
    race(TABLE, "`top_k`, 4M, k=2M", lambda: kvsort.top_k(keys, N // 2), whole, target=1)


def pairs_by_numpy(keys, values):
    order = np.argsort(keys, kind="stable")
    return keys[order], values[order]


@pytest.mark.parametrize("size", [100_000, N])
def test_pairs_from_compiled_code(race, rng, size):
    keys, values = patterns.random(rng, size, "float32"), patterns.random(rng, size, "int32")
    compiled = numba.njit(lambda keys, values: kvsort.sort_by_key(keys, values))
    assert_equal(compiled(keys, values), pairs_by_numpy(keys, values))
    calls = N // size  # One short call would time mostly the caches that a pause has emptied.

    def repeated(function, **options):
        return lambda: sum(len(function(keys, values, **options)) for _ in range(calls))

    usual = {"kvsort the usual way": repeated(kvsort.sort_by_key, threads=1)}
    case = f"`sort_by_key` inside `@njit`, {size:,} pairs"
    race(WAYS_IN, case, repeated(compiled), usual, target=1 / 1.3, rounds=11, calls=calls)


@pytest.mark.parametrize("same_axis", [False, True])
def test_pairs_in_fortran_order(race, rng, same_axis):
    """The rows are contiguous in both orders, or else they are the last axis in both."""
    keys, values = rng.standard_normal((2, 2000, 2000), np.float32)
    given = np.asfortranarray(keys), np.asfortranarray(values), -1 if same_axis else 0
    assert_equal(kvsort.sort_by_key(*given), kvsort.sort_by_key(keys, values, given[2]))
    usual = {"kvsort the usual way": lambda: kvsort.sort_by_key(keys, values)}
    case = f"`sort_by_key`, 2,000 x 2,000 in Fortran order, axis {given[2]}"
    race(WAYS_IN, case, lambda: kvsort.sort_by_key(*given), usual, target=1 / 1.2, rounds=11)
