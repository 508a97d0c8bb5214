"""`partition` and `argpartition`, and the selection that they share with the quantiles."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kvsort
from kvsort._sort.sampling import draw_positions
from kvsort._sort.strategies import MAX_LENGTH_TO_SORT
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.operations.test_quantiles import Q, assert_same
from tests.test_kvsort.oracle import DTYPES, assert_same_bits
from tests.test_kvsort.support import LONG, THREADED


def check_partition(keys, kth, axis=-1, **options):
    stable = np.moveaxis(oracle.argsort(keys, axis, ordering="numpy"), axis, -1)
    found = kvsort.argpartition(keys, kth, axis, **options)
    assert_same_bits(kvsort.partition(keys, kth, axis, **options), oracle.take(keys, found, axis))
    places = np.atleast_1d(kth) % keys.shape[axis]
    cuts = sorted({0, *places, *(places + 1), keys.shape[axis]})
    for start, stop in itertools.pairwise(cuts):
        side = np.moveaxis(found, axis, -1)[..., start:stop]
        assert_array_equal(np.sort(side), np.sort(stable[..., start:stop]))
    return found


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_partition_of_every_dtype(rng, dtype):
    for length in 5, MAX_LENGTH_TO_SORT + 1, 3001:
        for kth in 0, -1, length // 2, [3, -2, 3, length // 3]:
            check_partition(oracle.awkward(rng, (3, length), dtype), kth)


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_selection_in_patterns(rng, pattern):
    for dtype in "f4", "i8":
        keys = pattern(rng, LONG, dtype)
        check_partition(keys, [7, LONG // 2])
        expected = np.quantile(keys, Q, method="nearest")
        assert_same(kvsort.quantile(keys, Q, method="nearest"), expected)


@pytest.mark.parametrize(("shape", "axis"), [((THREADED,), 0), ((3, 900, 70), 1), ((LONG, 2), 0)])
def test_selection_on_threads(rng, shape, axis, threads):
    keys = rng.integers(0, 9000, shape).astype("f4")
    for kth in 400, [390, 400, 420], range(0, 800, 200):
        found = check_partition(keys, kth, axis, threads=threads)
        assert_same_bits(found, kvsort.argpartition(keys, kth, axis, threads=1))
    keys[rng.random(shape) < 0.1] = np.nan
    assert_same(kvsort.nanquantile(keys, Q, axis, threads=threads), np.nanquantile(keys, Q, axis))


@pytest.mark.parametrize("length", [3000, 20_000, THREADED])
@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_a_partition_whose_sample_misleads(rng, length, dtype, threads):
    """The sample has fixed positions, and here they hold the lowest keys."""
    keys = rng.permutation(length).astype(dtype)
    sampled = np.empty(length >> (length.bit_length() + 1) // 3, int)
    draw_positions(length, 1, sampled)
    keys[sampled] = -sampled
    check_partition(keys, length // 2, threads=threads)
    assert kvsort.median(keys, threads=threads) == np.median(keys)


@pytest.mark.parametrize("dtype", ["i1", "u2", "f2", "f4", "u4", "f8", "i8", "m8[s]"])
def test_places_among_common_and_extreme_keys(rng, dtype):
    for _ in range(25):
        size = rng.integers(LONG // 2, 4 * LONG)
        common = rng.choice(oracle.awkward(rng, rng.choice([1, 2, 9, 200]), dtype), size)
        share = rng.choice([0, 0.02, 0.5, 0.98, 1])
        keys = np.where(rng.random(size) < share, common, patterns.random(rng, size, dtype))
        in_order = oracle.take(keys, oracle.argsort(keys, ordering="numpy"))
        kth = np.append(rng.integers(0, size, rng.integers(1, 5)), rng.choice([0, size - 1]))
        assert kvsort.partition(keys, kth)[kth].tobytes() == in_order[kth].tobytes()
        q = rng.random(rng.choice([1, 5, 30]))
        expected = in_order[np.floor(q * (size - 1)).astype(int)]
        expected[:] = expected if in_order[-1] == in_order[-1] else in_order[-1]
        assert (kvsort.quantile(keys, q, method="lower") != expected).sum() == (
            expected != expected
        ).sum()


def test_a_sliver_of_common_keys_that_outgrows_its_room(rng, threads):
    keys = np.where(rng.random(THREADED) < 0.4, 0.5, rng.random(THREADED))
    found = check_partition(keys, THREADED // 2, threads=threads)
    assert_same_bits(found, kvsort.argpartition(keys, THREADED // 2, threads=1))
