"""`group` and `factorize`. Other operations within groups are in `test_by.py`."""

import numpy as np
import pytest

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, assert_same_bits
from tests.test_kvsort.support import LONG, THREADED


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


def test_factorize_in_total_order():
    assert kvsort.factorize([0.0, -0.0, np.nan, -np.nan], ordering="total").inverse.tolist() == [
        2,
        1,
        3,
        0,
    ]
