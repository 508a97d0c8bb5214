"""`by` in each operation, against pandas' `groupby` and against a loop over the groups."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kvsort
from kvsort._grouping.distinct import MIN_LENGTH_TO_TALLY
from kvsort._ops.quantile.definition import METHODS
from tests.test_kvsort.matrix.kinds import items_of
from tests.test_kvsort.support import LONG

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")

# Each takes its own way to the groups: a tally, a hash table, one that overflows, or the sort.
LABELS = {
    "one": lambda rng, n: np.zeros(n, np.int8),
    "few": lambda rng, n: rng.integers(-50, 50, n),
    "sparse": lambda rng, n: rng.integers(0, 2**62, 3000)[rng.integers(0, 3000, n)],
    "floats": lambda rng, n: rng.choice([np.nan, -np.nan, 0.0, -0.0, np.inf, 0.1, -7], n),
    "tiny groups": lambda rng, n: rng.integers(0, n // 3 + 1, n),
    "all distinct": lambda rng, n: rng.random(n),
    "one huge among small": lambda rng, n: np.where(
        rng.random(n) < 0.7, 5, rng.integers(0, 2**40, n)
    ),
    "repeats, then none": lambda rng, n: (
        np.where(np.arange(n) < 0.6 * n, np.arange(n) % 2999, np.arange(n)) << 30
    ),
    "text": lambda rng, n: rng.choice(np.array(["Oslo", None, "", "Lima" * 9], object), n),
    "nullable": lambda rng, n: pd.array(rng.choice([2**60, None, 0], n), "Int64"),
}


def frame(rng, labels, size):
    values = rng.choice([np.nan, *rng.integers(0, 99, 30) / 4, *rng.random(300)], size)
    return pd.DataFrame(
        {"label": LABELS[labels](rng, size), "value": values}, rng.permutation(size)
    )


@pytest.mark.parametrize("labels", LABELS)
def test_as_pandas_groups_a_shuffled_frame(rng, labels, threads):
    for size in 1, 60, MIN_LENGTH_TO_TALLY, LONG:
        table = frame(rng, labels, size)
        by, values, options = table["label"], table["value"], {"threads": threads}
        groups = table.groupby("label", dropna=False)["value"]
        inverse, keys = kvsort.factorize(by, **options)
        assert_array_equal(inverse, pd.factorize(by, sort=True, use_na_sentinel=False)[0])
        found = kvsort.nanmedian(values, by=by, **options)
        assert_array_equal(found.values, groups.median())
        assert items_of(found.keys) == items_of(keys)
        assert_array_equal(kvsort.median(values, by=by, **options).values, groups.median())
        assert_allclose(
            kvsort.nanquantile(values, 0.3, by=by, **options).values, groups.quantile(0.3)
        )
        assert_array_equal(
            kvsort.rank(values, by=by, method="min", **options), groups.rank(method="min")
        )
        rows = pd.DataFrame({"group": inverse, "value": values.to_numpy()})
        best = (
            rows.sort_values(["group", "value"], ascending=[True, False], kind="stable")
            .groupby("group")
            .head(2)
        )
        assert_array_equal(kvsort.top_k(values, 2, by=by, **options).indices, best.index)
        assert_array_equal(kvsort.group(by, **options).indices, np.argsort(inverse, kind="stable"))


@pytest.mark.parametrize("wide", [False, True])
def test_compound_labels(rng, wide):
    first, second = (
        rng.choice(["a", "b", "c"], LONG),
        rng.integers(0, 40, LONG) * (0.1 if wide else 1),
    )
    values = rng.random(LONG)
    expected = pd.Series(values).groupby([first, second]).median()
    keys, medians = kvsort.median(values, by=(first, second))
    assert list(zip(*keys, strict=True)) == expected.index.tolist()
    assert_array_equal(medians, expected)
    inverse, keys = kvsort.factorize((first, second), index_dtype=np.int32)
    assert inverse.dtype == np.int32
    assert_array_equal(keys[1][inverse], second)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_groups_take_the_place_of_the_axis(rng, axis, order):
    keys = np.asarray(rng.integers(0, 9, (14, 15, 16)), np.float32, order)
    by, q = rng.integers(0, 4, keys.shape[axis]), [[0.2], [0.9]]
    parts = [np.flatnonzero(by == label) for label in np.unique(by)]
    weights = rng.random(len(by))
    for options in (
        *({"method": each} for each in METHODS),
        {"method": "inverted_cdf", "weights": weights},
    ):
        each = [
            kvsort.quantile(
                keys.take(part, axis),
                q,
                axis,
                **options | ({"weights": weights[part]} if "weights" in options else {}),
            )
            for part in parts
        ]
        found = kvsort.quantile(keys, q, axis, by=by, **options).values
        assert_array_equal(found, np.stack(each, 2 + axis % 3), strict=True)
    ranks = kvsort.rank(keys, axis, by=by, descending=True)
    for part in parts:
        assert_array_equal(
            ranks.take(part, axis), kvsort.rank(keys.take(part, axis), axis, descending=True)
        )


def test_results_have_the_dtype_that_they_have_without_groups():
    assert kvsort.quantile(np.int8([1, 2]), 0.5, method="lower", by=[0, 1]).values.dtype == np.int8
    assert kvsort.median(np.float32([1, 2]), by=[0, 1]).values.dtype == np.float32
    found = kvsort.nanquantile(pa.array([2**60 + 1, None]), 1, method="lower", by=[0, 1])
    assert found.values.tolist() == [2**60 + 1, None]


def test_no_rows():
    assert [each.shape for each in kvsort.median([], by=[])] == [(0,), (0,)]
    assert kvsort.quantile(np.zeros((3, 0)), [0.5], 1, by=[]).values.shape == (1, 3, 0)
    assert kvsort.median(np.zeros((0, 2)), 1, by=[5, 6]).values.shape == (0, 2)
    assert kvsort.rank([], by=[]).shape == kvsort.top_k([], 2, by=[]).indices.shape == (0,)
    assert [each.shape for each in kvsort.factorize([])] == [(0,), (0,)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: kvsort.median([1, 2], by=[0]),
            ValueError,
            "by must be 1-D, with a label for each of the 2",
        ),
        (lambda: kvsort.rank([1, 2], by=[[0, 1]]), ValueError, "by must be 1-D"),
        (lambda: kvsort.top_k([1, 2], 1, by=([0, 1], [0])), ValueError, "arrays in by"),
        (lambda: kvsort.rank([1, 2], by=[0, "a"]), TypeError, "by must be all text"),
        (
            lambda: kvsort.median([1], by=[0], offsets=[0, 1]),
            TypeError,
            "by cannot go with offsets",
        ),
        (lambda: kvsort.rank([1], by=[0], offsets=[0, 1]), TypeError, "by cannot go with offsets"),
        (
            lambda: kvsort.top_k([1], 1, by=[0], offsets=[0, 1]),
            TypeError,
            "by cannot go with offsets",
        ),
        (lambda: kvsort.median([1], by=[0], keepdims=True), TypeError, "keepdims cannot"),
        (lambda: kvsort.median([1], by=[0], out=np.zeros(1)), TypeError, "out cannot"),
        (lambda: kvsort.median([[1]], by=[0]), ValueError, "axis must be one integer"),
        (lambda: kvsort.top_k([[1]], 1, by=[0]), ValueError, "keys must be 1-D"),
        (lambda: kvsort.top_k([1], -1, by=[0]), ValueError, "k must not be negative"),
        (lambda: kvsort.factorize([[1]]), ValueError, "keys must be 1-D"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
