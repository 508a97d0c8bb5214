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
