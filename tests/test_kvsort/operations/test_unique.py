"""`unique`, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kvsort
from kvsort._grouping.distinct import MIN_LENGTH_TO_TALLY
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, assert_same_bits
from tests.test_kvsort.support import THREADED


def check_unique(keys, **options):
    expected = np.unique(keys, True, True, True, **options)
    assert_array_equal(kvsort.unique(keys, **options), expected[0], strict=True)
    for ours, theirs in zip(
        kvsort.unique(keys, True, True, True, **options), expected, strict=True
    ):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unique_of_every_dtype(rng, dtype):
    for size in 0, 1, 500, 16 * MIN_LENGTH_TO_TALLY:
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
