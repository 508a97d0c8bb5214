"""`top_k`, tied to the stable argsort and to JAX."""

import itertools

import numpy as np
import pytest
import scipy.stats

import kvsort
from kvsort._sort.strategies import MIN_PIECE_LENGTH
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, WIDTHS, assert_same_bits
from tests.test_kvsort.support import LENGTHS, LONG, THREADED


def check_top_k(keys, ks, axis=-1, *, descending, ordering, **options):
    order = oracle.argsort(keys, axis, descending=descending, ordering=ordering)
    mode = "largest" if descending else "smallest"
    for k in ks:
        expected = order.take(np.arange(k), axis).astype(options.get("index_dtype", np.intp))
        found = kvsort.top_k(keys, k, axis, mode=mode, ordering=ordering, **options)
        assert_same_bits(found.indices, expected)
        assert_same_bits(found.values, oracle.take(keys, expected, axis))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_top_k_of_every_dtype(rng, dtype):
    for options in OPTIONS:
        check_top_k(oracle.awkward(rng, (9, 1003), dtype), [0, 1, 7, 62, 63, 1003], **options)
        check_top_k(oracle.awkward(rng, (9, 61), dtype), [1, 8, 9, 61], **options)


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_top_k_at_every_size(rng, dtype):
    for length in [*range(1, 140), *LENGTHS]:
        ks = {1, min(8, length), length // 17, length // 16, length // 16 + 1, length}
        keys = patterns.random(rng, 3 * length, dtype).reshape(3, length)
        check_top_k(keys, ks, index_dtype=np.int32, **OPTIONS[length % 4])


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_top_k_of_patterns(rng, pattern):
    for options in OPTIONS[2:]:
        check_top_k(pattern(rng, LONG, "f4"), [1, 100], **options)
        check_top_k(pattern(rng, 6400, "f4").reshape(-1, 64), [8], **options)


@pytest.mark.parametrize(
    ("shape", "axis"), [((THREADED,), 0), ((99, 3001), 1), ((3, 3001, 33), 1), ((50, 5001), 0)]
)
def test_top_k_on_threads(rng, shape, axis, threads):
    check_top_k(oracle.awkward(rng, shape, "f4"), [5, 50], axis, threads=threads, **OPTIONS[3])


@pytest.mark.parametrize("pattern", [patterns.random, patterns.constant, patterns.few_values])
def test_top_k_of_rows_cut_into_pieces(rng, pattern):
    keys = pattern(rng, 2 * (3 * MIN_PIECE_LENGTH + 2), "f4").reshape(2, -1)
    keys[:, -1] = 9
    check_top_k(keys, [1, 1000, 5000], **OPTIONS[3])


def test_top_k_defaults():
    assert kvsort.top_k([-1, -1, -1, -1], 2).indices.tolist() == [0, 1]
    assert kvsort.top_k([np.nan, 1, -np.nan, 2], 3).indices.tolist() == [3, 1, 0]
    assert kvsort.top_k([[1, 4], [3, 2]], 2, None).indices.tolist() == [1, 2]


def test_top_k_in_total_order_agrees_with_jax(rng):
    jax = pytest.importorskip("jax")
    keys = rng.choice(np.float32([np.nan, -np.nan, 0, -0.0, np.inf, -np.inf, 1, -1]), (5, 200))
    for k in 3, 200:
        expected = np.asarray(jax.lax.top_k(keys, k)[1])
        found = kvsort.top_k(keys, k, ordering="total", index_dtype=np.int32)
        assert_same_bits(found.indices, expected)


@pytest.mark.parametrize(
    ("k", "options", "error", "message"),
    [
        (4, {}, ValueError, "k must be from 0 to the axis's length, 3, not 4"),
        (-1, {}, ValueError, "not -1"),
        (1.0, {}, TypeError, "k must be an integer"),
        (1, {"mode": "max"}, ValueError, "'largest', 'smallest'"),
    ],
)
def test_top_k_refuses(k, options, error, message):
    with pytest.raises(error, match=message):
        kvsort.top_k([1, 2, 3], k, **options)


@pytest.mark.parametrize("sizes", [[0, 3, 0, 40, 1, 0], [5, LONG, 0, 900], [0, 0], []])
@pytest.mark.parametrize("columns", [1, 2])
def test_top_k_and_rank_of_segments(rng, sizes, columns):
    offsets = np.cumsum([0, *sizes])
    levels = rng.integers(0, 100, offsets[-1])
    keys = levels if columns == 1 else (levels // 10, (levels % 10).astype("f4"))
    parts = list(itertools.pairwise(offsets))
    for k in 0, 4, 10**30:
        found = kvsort.top_k(keys, k, offsets=offsets)
        expected = [a + i for a, b in parts for i in np.argsort(-levels[a:b], kind="stable")[:k]]
        assert found.indices.tolist() == expected
        np.testing.assert_array_equal(found.values, np.array(keys)[..., found.indices])
    expected = [each for a, b in parts for each in scipy.stats.rankdata(levels[a:b])]
    assert kvsort.rank(keys, offsets=offsets).tolist() == expected
