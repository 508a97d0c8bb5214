"""`top_k`, `rank`, `group` and `searchsorted`, each tied to the stable argsort and to its peer."""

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

METHODS = ["average", "min", "max", "dense", "ordinal"]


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


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "axis"), [((LONG,), 0), ((5, 300, 4), 1), ((40, 9), None)])
def test_rank_is_scipys(rng, method, shape, axis):
    keys = rng.choice([np.nan, -np.nan, -0.0, 0.0, np.inf, *rng.random(30)], shape)
    expected = scipy.stats.rankdata(keys, method, axis=axis, nan_policy="omit")
    np.testing.assert_array_equal(kvsort.rank(keys, axis, method=method), expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rank_of_every_dtype(rng, dtype):
    keys = oracle.awkward(rng, 500, dtype)
    with np.errstate(invalid="ignore"):
        missing = keys != keys if dtype != np.dtype(bool) else False
    for options in OPTIONS:
        levels = np.where(missing, np.nan, oracle.levels(keys, **options))
        for method in METHODS:
            expected = scipy.stats.rankdata(levels, method, nan_policy="omit")
            np.testing.assert_array_equal(kvsort.rank(keys, method=method, **options), expected)


@pytest.mark.parametrize("shape", [(THREADED,), (300, 1001), (1500, 1001)])
def test_rank_on_threads(rng, shape, threads):
    keys = rng.integers(0, 500, shape)
    assert_same_bits(kvsort.rank(keys, threads=threads), scipy.stats.rankdata(keys, axis=-1))


def test_rank_refuses_other_methods():
    with pytest.raises(ValueError, match="method must be one of 'average'"):
        kvsort.rank([1], method="first")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("ordering", ["total", "numpy"])
def test_group_of_every_dtype(rng, dtype, ordering):
    for size in 0, 1, 500, LONG:
        keys = oracle.awkward(rng, size, dtype)
        levels = oracle.levels(keys, ordering=ordering)
        _, firsts, counts = np.unique(levels, return_index=True, return_counts=True)
        groups = kvsort.group(keys, ordering=ordering)
        assert_same_bits(groups.keys, oracle.take(keys, firsts))
        assert_same_bits(groups.offsets, np.append(0, np.cumsum(counts)))
        assert_same_bits(groups.indices, np.argsort(levels, kind="stable"))


def test_group_is_numpys_unique(rng, threads):
    keys = rng.choice([np.nan, -np.nan, -0.0, 0.0, *rng.random(3000)], THREADED)
    distinct, counts = np.unique(keys, return_counts=True)
    groups = kvsort.group(keys, threads=threads, index_dtype=np.int32)
    np.testing.assert_array_equal(groups.keys, distinct)
    assert_same_bits(np.diff(groups.offsets), counts.astype(np.int32))


def test_group_by_compound_keys():
    (major, minor), offsets, indices = kvsort.group(([1, 0, 1, 1], [2.0, 2.0, 2.0, 1.0]))
    assert (major.tolist(), minor.tolist()) == ([0, 1, 1], [2, 1, 2])
    assert (offsets.tolist(), indices.tolist()) == ([0, 1, 2, 4], [1, 3, 0, 2])


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i4", "u8"])
@pytest.mark.parametrize("count", [0, 40, LONG])
def test_group_with_size_keeps_empty_groups(rng, dtype, count):
    keys = rng.integers(2, 250, count)
    groups = kvsort.group(keys.astype(dtype), size=300)
    assert groups.keys.tolist() == list(range(300))
    assert_same_bits(np.diff(groups.offsets), np.bincount(keys, minlength=300))
    assert_same_bits(groups.indices, np.argsort(keys, kind="stable"))


@pytest.mark.parametrize(
    ("keys", "size", "error", "message"),
    [
        ([0, 3], 3, ValueError, "from 0 to 2, but they run from 0 to 3"),
        ([-1, 1], 3, ValueError, "from -1 to 1"),
        ([0], -1, ValueError, "negative"),
        ([0.0], 3, TypeError, "integers"),
        (([0], [0]), 3, TypeError, "one array"),
        ([[0]], None, ValueError, "1-D"),
    ],
)
def test_group_refuses(keys, size, error, message):
    with pytest.raises(error, match=message):
        kvsort.group(keys, size=size)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_agrees_with_sort(rng, dtype, side):
    for size, options in zip([0, 1, 16, 1001] * 2, OPTIONS + OPTIONS[::-1], strict=True):
        both = oracle.awkward(rng, size + 300, dtype)
        levels = oracle.levels(both, **options)
        expected = np.searchsorted(np.sort(levels[:size]), levels[size:], side)
        keys = kvsort.sort(both[:size], **options)
        assert_same_bits(kvsort.searchsorted(keys, both[size:], side, **options), expected)


@pytest.mark.parametrize(
    ("key_dtype", "query_dtype"),
    [("i1", "i8"), ("i4", "f8"), ("f4", "f8"), ("u8", "i8"), (">f8", "?"), ("M8[D]", "M8[h]")],
)
def test_searchsorted_with_mixed_dtypes_is_numpys(rng, key_dtype, query_dtype, threads):
    keys = np.sort(rng.integers(0, 100, 500)).astype(key_dtype)
    queries = rng.uniform(-300, 300, (3, LONG)).astype(query_dtype)
    found = kvsort.searchsorted(keys, queries, ordering="numpy", threads=threads)
    assert_same_bits(found, np.searchsorted(keys, queries))


def test_searchsorted_reads_total_order():
    assert kvsort.searchsorted([-np.nan, -np.nan, 1], 0.5) == 2


def test_a_fnuz_nan_stays_positive_beside_other_dtypes():
    keys = np.array([1, np.nan, np.nan]).astype("float8_e4m3fnuz")
    assert kvsort.searchsorted(keys, [0.5, 1.5]).tolist() == [0, 1]
    assert kvsort.searchsorted(np.float32([1, 2]), keys).tolist() == [0, 2, 2]


def test_searchsorted_stays_in_range_on_unsorted_keys(rng):
    found = kvsort.searchsorted(rng.random(77), rng.random(1000))
    assert 0 <= found.min() <= found.max() <= 77


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[1]], 1), ValueError, "1-D"),
        (([1], 1, "middle"), ValueError, "side"),
        ((np.array([1], "M8[s]"), 1.5), TypeError, "cannot be compared"),
        (([1], "a"), TypeError, "queries must be"),
    ],
)
def test_searchsorted_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        kvsort.searchsorted(*arguments)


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


def test_rank_of_compound_keys_leaves_out_any_nan():
    ranks = kvsort.rank(([1, 1, 0, 1, 0], [2, 5, np.nan, 2, 0]), descending=(False, True))
    np.testing.assert_array_equal(ranks, [3.5, 2, np.nan, 3.5, 1])
