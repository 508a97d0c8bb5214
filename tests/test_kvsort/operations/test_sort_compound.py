"""Compound keys, and `lexsort`."""

import numpy as np
import pytest

import kvsort
from kvsort._encoding import packing
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, assert_same_bits
from tests.test_kvsort.support import LONG, THREADED


def tied_column(rng, shape, dtype):
    """Few values, so that later columns matter, but far apart, so that each takes all its bits."""
    return rng.choice(oracle.awkward(rng, rng.integers(1, 6), dtype), shape)


@pytest.mark.parametrize("trial", range(40))
def test_any_columns_in_any_directions(rng, trial):
    shape, axis = [((200,), 0), ((LONG,), 0), ((7, 150), 1), ((20, 3, 9), 0)][trial % 4]
    dtypes = [DTYPES[i] for i in rng.integers(len(DTYPES), size=rng.integers(1, 7))]
    columns = tuple(tied_column(rng, shape, dtype) for dtype in dtypes)
    descending = (rng.random(len(columns)) < 0.5).tolist()
    options = {"descending": descending, "ordering": ("total", "numpy")[trial // 4 % 2]}
    levels = [
        oracle.levels(c, d, options["ordering"]) for c, d in zip(columns, descending, strict=True)
    ]
    expected = np.lexsort(levels[::-1], axis)

    assert_same_bits(kvsort.argsort(columns, axis, **options), expected)
    mirrored = options | {"descending": descending[::-1], "index_dtype": np.int32}
    assert_same_bits(kvsort.lexsort(columns[::-1], axis, **mirrored), expected.astype(np.int32))
    keys, moved = kvsort.sort_by_key(columns, columns[0], axis, **options)
    assert isinstance(keys, tuple)
    for actual, column in zip((moved, *keys), (columns[0], *columns), strict=True):
        assert_same_bits(actual, oracle.take(column, expected, axis))


@pytest.mark.parametrize("bits", [(20, 20), (32, 32), (33, 32), (64, 64, 1), (0, 5, 0), (0, 0)])
def test_columns_that_just_fit_one_word_or_not(rng, bits, threads):
    def column(width):
        return rng.choice(np.uint64([0, (1 << width) // 3, (1 << width) - 1]), THREADED // 2)

    columns = list(map(column, bits))
    assert_same_bits(kvsort.lexsort(columns, threads=threads), np.lexsort(columns))


def test_lexsort_takes_what_numpy_takes(rng):
    table = rng.choice([0.0, -0.0, np.nan, -np.nan, 1], (3, 6, 50))
    for axis in 0, -1:
        assert_same_bits(kvsort.lexsort(table, axis, ordering="numpy"), np.lexsort(table, axis))


def test_segments(rng):
    offsets = np.array([0, 5, 5, 300, 2000])
    columns = tuple(tied_column(rng, 2000, "i8") for _ in range(3))
    expected = np.lexsort((*columns[::-1], np.repeat(np.arange(4), np.diff(offsets))))
    assert_same_bits(kvsort.argsort(columns, offsets=offsets), expected)
    assert_same_bits(kvsort.sort(columns, offsets=offsets)[2], columns[2][expected])


def test_in_place():
    major, minor = np.array([1, 0, 1]), np.array([5.0, 6, 4])
    kvsort.sort_by_key((major, minor), None, inplace=True)
    assert (major.tolist(), minor.tolist()) == ([0, 1, 1], [6, 4, 5])


@pytest.mark.parametrize("function", [kvsort.sort, kvsort.argsort, kvsort.lexsort])
def test_columns_and_directions_must_match(function):
    with pytest.raises(ValueError, match=r"one shape, not \(2,\), \(3,\)"):
        function(([1, 2], [1, 2, 3]))
    with pytest.raises(ValueError, match="each of the 2 key arrays, not 1"):
        function(([1], [2]), descending=[True])


def test_lexsort_needs_arrays():
    with pytest.raises(ValueError, match="at least one"):
        kvsort.lexsort(())
    with pytest.raises(TypeError, match="sequence of arrays"):
        kvsort.lexsort(3)


def test_a_very_wide_key_is_read_once(rng, monkeypatch):
    columns = rng.integers(0, 3, (3000, 20))[:, rng.integers(0, 20, 30)]
    columns[-300:] = 7  # More constant columns than one round packs.
    passed = []
    monkeypatch.setattr(packing, "literal_unroll", lambda near: passed.extend(near) or near)
    assert_same_bits(kvsort.lexsort(columns), np.lexsort(columns))
    assert 0 < len(passed) < 5 * len(columns)
