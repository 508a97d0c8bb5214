"""Text, nulls, complex numbers and records in partitions, quantiles, sets, ranks and search."""

import bisect
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
from numpy.testing import assert_array_equal

import kvsort
from tests.test_kvsort.matrix.kinds import items_of, scalars_of

WORDS = ["", "a", "a\0b", "a\0c", "ab", "b", "é", "😀", "x" * 40, "x" * 40 + "y"]
# Each has distinct keys in rising order, and makes a container of some of them.
KINDS = {
    "U": (sorted(WORDS), np.array),
    "S": (sorted(word.encode() for word in WORDS), np.array),
    "StringDType": (sorted(WORDS), lambda items: np.array(items, "T")),
    "list": (sorted(WORDS), list),
    "pandas": (sorted(WORDS), pd.Series),
    "Polars": (sorted(WORDS), pl.Series),
    "Arrow": (sorted(WORDS), pa.array),
    "complex": ([complex(a, b) for a in (-1, 0, 2) for b in (-3, 0, 1)], np.array),
    "records": (
        [(a, b) for a in (-1, 0, 2) for b in "xyz"],
        lambda items: np.array(items, "i2,U1"),
    ),
}


def listed(keys):
    return keys.tolist() if isinstance(keys, np.ndarray) else [*scalars_of(keys)]


@pytest.mark.parametrize("kind", KINDS)
def test_keys_behave_as_their_levels_do(rng, kind):
    items, container = KINDS[kind]
    levels = rng.integers(1, len(items), 3000)
    keys, in_order = container([items[i] for i in levels]), np.sort(levels)
    distinct, *others = kvsort.unique(keys, True, True, True)
    assert listed(distinct) == items[1:]
    for ours, theirs in zip(others, np.unique(levels, True, True, True)[1:], strict=True):
        assert_array_equal(ours, theirs)
    assert kvsort.argpartition(keys, 900)[900] == np.argsort(levels, stable=True)[900]
    assert listed(kvsort.partition(keys, 900))[900] == items[in_order[900]]
    assert_array_equal(kvsort.rank(keys), scipy.stats.rankdata(levels))
    assert_array_equal(kvsort.isin(keys, container(items[:3])), levels < 3)
    top = kvsort.top_k(keys, 1, offsets=[0, 3, 3000])
    assert listed(top.values) == [items[levels[:3].max()], items[-1]]
    if kind != "complex":
        assert kvsort.quantile(keys, [0.3], method="lower").tolist() == [items[in_order[899]]]
    for count in 3, len(items):
        sorted_keys = container([items[i] for i in in_order])
        expected = [bisect.bisect_right(in_order, i) for i in range(count)]
        assert (
            kvsort.searchsorted(sorted_keys, container(items[:count]), "right").tolist() == expected
        )
        falling = container([items[i] for i in in_order[::-1]])
        found = kvsort.searchsorted(falling, container(items[:count]), descending=True)
        assert (3000 - found).tolist() == expected


BIG = 2**60


@pytest.mark.parametrize(
    "container",
    [
        lambda items: pd.array(items, "Int64"),
        pl.Series,
        pa.array,
        lambda items: np.ma.masked_equal([each or 0 for each in items], 0),
    ],
)
def test_a_null_is_a_missing_key(container):
    keys = container([BIG + 1, None, BIG, None, 4])
    assert items_of(kvsort.unique(keys)) == [4, BIG, BIG + 1, None]
    assert items_of(kvsort.unique(keys, equal_nan=False)) == [4, BIG, BIG + 1, None, None]
    assert items_of(kvsort.partition(keys, 2))[2:] == [BIG + 1, None, None]
    assert_array_equal(kvsort.rank(keys, descending=True), [1, np.nan, 2, np.nan, 3])
    assert kvsort.median(keys) == kvsort.nanmedian(keys) == BIG
    assert kvsort.nanquantile(keys, 1, method="lower") == BIG + 1
    assert kvsort.isin(keys, container([BIG, None])).tolist() == [False, False, True, False, False]
    assert kvsort.isin(keys, [float(BIG), 4.5]).tolist() == [False, False, True, False, False]
    assert kvsort.isin([4.0, np.nan], keys).tolist() == [True, False]
    assert kvsort.searchsorted(container([4, BIG, None]), [4.5, 2.0**61]).tolist() == [1, 2]
    assert kvsort.searchsorted([4.0, np.nan], container([None, 3])).tolist() == [1, 0]


def test_nulls_among_text():
    keys = ["b", None, "a", None]
    assert kvsort.unique(keys, return_counts=True)[1].tolist() == [1, 1, 2]
    assert kvsort.isin(keys, ["a", None]).tolist() == [False, False, True, False]
    assert kvsort.nanquantile(keys, 1, method="lower") == "b"
    with pytest.raises(TypeError, match="a must be numbers or times"):
        kvsort.median(keys)


def test_a_declared_order_is_used():
    sizes = pd.Series(pd.Categorical([*"LSMS"], [*"SML"], ordered=True))
    assert kvsort.unique(sizes).tolist() == [*"SML"]
    assert kvsort.quantile(sizes, 1, method="lower") == "L"
    assert kvsort.searchsorted(sizes.sort_values(), "M") == 2
    assert kvsort.isin(sizes, ["M", "XL"]).tolist() == [False, False, True, False]


@pytest.mark.parametrize("container", [pd.Series, pl.Series, pa.array])
def test_naive_times_are_refused_beside_zoned_ones(container):
    naive = [datetime.datetime(2021, 1, day) for day in (1, 2, 3)]
    zoned = [each.replace(tzinfo=datetime.UTC) for each in naive]
    for queries in zoned[1], np.datetime64(naive[1]), container(zoned[1:2]):
        assert kvsort.searchsorted(container(zoned), queries) == 1
    for function in kvsort.searchsorted, kvsort.isin:
        for keys, queries in (zoned, container(naive)), (zoned, naive[0]), (naive, zoned[0]):
            with pytest.raises(TypeError, match="naive"):
                function(container(keys), queries)
