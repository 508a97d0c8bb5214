"""Inputs on which some other sort might be the better choice."""

import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks.avx2_numpy import avx2_numpy
from tests.benchmarks.test_core import N, race_argsort


def title(pattern):
    return pattern.__name__.replace("_", " ")


@pytest.mark.parametrize("dtype", ["int64", "float64"])
@pytest.mark.parametrize("pattern", patterns.PRESORTED)
def test_presorted(race, rng, pattern, dtype):
    case, keys = f"{title(pattern)}, {dtype}", pattern(rng, N, dtype)
    race_argsort(race, "Sorting: 4M presorted keys", case, keys, 1, with_others=False)


@pytest.mark.parametrize(
    ("pattern", "dtype"),
    [
        (patterns.few_values, "int32"),
        (patterns.few_values, "float64"),
        (patterns.some_duplicates, "int64"),
        (patterns.zipf, "int32"),
        (patterns.zipf, "int64"),
        (patterns.half_zeros, "float32"),
        (patterns.half_zeros, "float64"),
        (patterns.dominant_value, "float64"),
        (patterns.some_nan, "float32"),
        (patterns.some_nan, "float64"),
        (patterns.timestamps_with_outlier, "int64"),
        (patterns.tight_clusters, "int64"),
        (patterns.tight_clusters, "float64"),
        (patterns.wide_magnitudes, "float32"),
        (patterns.wide_magnitudes, "float64"),
    ],
)
def test_skewed(race, rng, pattern, dtype):
    case, keys = f"{title(pattern)}, {dtype}", pattern(rng, N, dtype)
    race_argsort(race, "Sorting: 4M skewed keys", case, keys, 2, with_others=False, rounds=3)


@pytest.mark.parametrize("dtype", ["int32", "float32", "int64", "float64"])
@pytest.mark.parametrize("pattern", [*patterns.HOSTILE, patterns.wide_magnitudes])
def test_slowest_inputs(race, rng, pattern, dtype):
    keys, usual = pattern(rng, N, dtype), patterns.random(rng, N, dtype)
    expected = np.argsort(keys, kind="stable")
    np.testing.assert_array_equal(kvsort.argsort(keys, ordering="numpy"), expected)
    race(
        "Sorting: the slowest 4M keys that we could find",
        f"{title(pattern)}, {dtype}",
        lambda: kvsort.argsort(keys),
        {"kvsort on random keys": lambda: kvsort.argsort(usual)},
        target=1 / 2.5,
        rounds=11,
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "target"),
    [
        ((N,), "float32", 1.5),
        ((N,), "float64", 1.5),
        ((N,), "int32", None),
        ((N,), "int64", None),
        ((100_000,), "float32", None),
        ((1000,), "float32", None),
        ((4096, 256), "float32", None),
    ],
)
def test_keys_only(race, rng, shape, dtype, target):
    size = int(np.prod(shape))
    each = list(patterns.random(rng, N // size * size, dtype).reshape(-1, *shape))
    np.testing.assert_array_equal(kvsort.sort(each[0]), np.sort(each[0]))
    with avx2_numpy() as prepare:
        without_avx512 = prepare(np.sort, each)
        race(
            "Sorting: keys only",
            f"`sort`, {' x '.join(f'{n:,}' for n in shape)} {dtype}",
            lambda: list(map(kvsort.sort, each)),
            {"np.sort": lambda: list(map(np.sort, each)), "np.sort on AVX2": without_avx512},
            target=target,
            calls=len(each),
            rounds=11,
        )
