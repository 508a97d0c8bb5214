"""`isin`. Members of another dtype than the keys' are in `test_comparisons.py`."""

import datetime as dt

import numpy as np
import pytest

import kvsort
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import LONG


@pytest.mark.parametrize("count", [0, 1, 12, LONG])
def test_isin_on_threads(rng, count, threads):
    keys, members = rng.integers(0, 2 * count + 2, (2, LONG)), rng.integers(0, 2 * count + 2, count)
    assert_same_bits(kvsort.isin(keys, members, threads=threads), np.isin(keys, members))
    found = kvsort.isin(keys << 40, members << 40, invert=True, threads=threads)
    assert_same_bits(found, ~np.isin(keys, members))


def test_isin_takes_sets_and_huge_integers():
    assert kvsort.isin([1, 2], {2, 2**70}).tolist() == [False, True]
    assert kvsort.isin([2**70, 2**70 + 1], [2.0**70]).tolist() == [True, False]
    assert kvsort.isin([2**70, 2**70 + 1], [2**70 + 1]).tolist() == [False, True]


def test_members_may_be_any_collection():
    days = {dt.date(2024, 1, 2): "b"}
    for members in days, days.keys(), {0: dt.date(2024, 1, 2)}.values():
        assert kvsort.isin([dt.date(2024, 1, 1), *days], members).tolist() == [False, True]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_members_in_a_small_range_at_either_end(rng, dtype):
    """Keys far outside it share their low bits with members."""
    limits, bits = np.iinfo(dtype), f"u{np.dtype(dtype).itemsize}"
    for end in limits.min, limits.max - 99:
        members = np.array(end, dtype) + rng.integers(0, 100, 40).astype(dtype)
        shifts = rng.integers(0, limits.bits, 500).astype(bits)
        keys = np.append(members, (rng.choice(members, 500).view(bits) ^ 1 << shifts).view(dtype))
        assert kvsort.isin(keys, members).tolist() == [
            key in {*members.tolist()} for key in keys.tolist()
        ]


def test_floats_in_a_small_range_of_codes():
    members = np.arange(-20, 20) * 5e-324
    assert kvsort.isin([-0.0, np.nan, 1e-322, 9.5e-323, 1], members).tolist() == [1, 0, 0, 1, 0]
