"""`searchsorted` among keys that have NaNs or nulls at either end."""

import itertools

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest

import kvsort
from kvsort._ops.search.ranges import KEYS_PER_PROBED_QUERY, MIN_KEYS_TO_PROBE

NAN = float("nan")


def expected_place(keys, query, side, descending):
    """By counting. None stands for any missing key."""
    present = [at for at, key in enumerate(keys) if key is not None]
    start, end = (present[0], present[-1] + 1) if present else (0, 0)
    if query is None:
        run = (0, start) if start and end == len(keys) else (end, len(keys))
        return run[side == "right"]
    values = keys[start:end]
    before = sum(key > query if descending else key < query for key in values)
    return start + before + (values.count(query) if side == "right" else 0)


def with_nans(keys):
    return np.array([NAN if key is None else key for key in keys], float)


def with_signed_nans(keys):
    leading = len([*itertools.takewhile(lambda key: key is None, keys)])
    return np.array([-NAN] * leading + [*with_nans(keys[leading:])])


SORTED_IN = {
    "floats": with_nans,
    "both signs": with_signed_nans,
    "swapped and strided": lambda keys: with_nans(keys).astype(">f4").repeat(2)[::2],
    "objects": lambda keys: np.array(keys, object),
    "Polars": lambda keys: pl.Series(keys, dtype=pl.Float64),
    "integers": lambda keys: pd.array([None if x is None else int(x) for x in keys], "Int16"),
}


@pytest.mark.parametrize("name", SORTED_IN)
def test_a_search_finds_missing_keys_at_either_end(name):
    queries = [None, -9.0, -1.0, -0.0, 0.0, 0.5, 2.0, 9.0]
    counts = 0, 1, 3, 40
    for first, last, values, descending in itertools.product(
        counts, counts, ([], [2.0], [-1.0, -0.0, 0.0, -0.0, 2.0]), (False, True)
    ):
        keys = [None] * first + values[:: -1 if descending else 1] + [None] * last
        column, sorter = SORTED_IN[name](keys), np.arange(len(keys))[::-1]
        for side in "left", "right":
            expected = [expected_place(keys, query, side, descending) for query in queries]
            for asked in queries, with_nans(queries):
                found = kvsort.searchsorted(column, asked, side, descending=descending)
                assert found.tolist() == expected
            found = kvsort.searchsorted(column[::-1], queries, side, sorter, descending=descending)
            assert found.tolist() == expected
            assert kvsort.searchsorted(column, NAN, side, descending=descending) == expected[0]


def test_a_compiled_search_finds_them_too():
    search = numba.njit(lambda keys, queries: kvsort.searchsorted(keys, queries, "right"))
    queries = np.array([NAN, -0.0, 5])
    assert search(np.array([NAN, 0.0, -0.0, 1]), queries).tolist() == [1, 3, 4]
    assert search(np.array([-NAN, -0.0, 0.0, 1, NAN]), queries).tolist() == [5, 3, 4]


@pytest.mark.parametrize(("first", "last"), [(0.9999, 0), (0, 0.9999), (0.3, 0.3), (0.7, 0.2999)])
def test_keys_that_are_only_probed(first, last):
    count = 2 * (MIN_KEYS_TO_PROBE + 4 * KEYS_PER_PROBED_QUERY)
    first, last = int(first * count), int(last * count)
    keys = [None] * first + [*map(float, range(count - first - last))] + [None] * last
    queries = [None, 1.0, 1e9]
    expected = [expected_place(keys, query, "right", False) for query in queries]
    for column in np.array(keys, object), np.ma.masked_invalid(with_nans(keys)):
        assert kvsort.searchsorted(column, queries, "right").tolist() == expected
    records = np.rec.fromarrays([np.repeat([1, 2, 3], count), np.tile(with_nans(keys), 3)])
    asked = np.rec.fromarrays([[2] * 3, with_nans(queries)])
    assert (kvsort.searchsorted(records, asked, "right") - count).tolist() == expected


@pytest.mark.parametrize("nulls", ["first", "last"])
@pytest.mark.parametrize("descending", [False, True])
def test_a_sorted_table_can_be_searched(rng, nulls, descending):
    rows = {"a": ["x", "y", None], "b": [-0.0, 0.0, 1.0, None], "c": [1, 2, None]}
    given = pl.DataFrame(
        {name: [keys[i] for i in rng.integers(0, len(keys), 90)] for name, keys in rows.items()}
    )
    by_polars = given.sort([*rows], descending=descending, nulls_last=nulls == "last")
    for table in kvsort.sort_table(given, [*rows], descending=descending, nulls=nulls), by_polars:
        found = kvsort.searchsorted(tuple(table), tuple(given), descending=descending)
        assert found.tolist() == [*map(table.rows().index, given.rows())]
