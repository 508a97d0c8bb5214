"""What a call does unasked, on the data that an analyst has."""

import datetime as dt

import astropy.units
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray

import kvsort
from tests.test_kvsort.matrix.kinds import items_of

CALLS = {
    **dict.fromkeys(["sort", "argsort", "lexsort", "rank"], ()),
    **dict.fromkeys(["top_k", "partition", "argpartition", "rolling_median", "rolling_rank"], (1,)),
    "sort_by_key": (None,),
    "rolling_quantile": (1, 0.5),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_frame_needs_an_axis(name, make):
    frame, function = make({"a": [3.0, 1.0, 2.0], "b": [0.5, 9.0, 4.0]}), getattr(kvsort, name)
    with pytest.raises(TypeError, match=r"axis=0.*axis=1.*sort_table"):
        function(frame, *CALLS[name])
    for axis in 0, -1:
        expected = function(np.asarray(frame), *CALLS[name], axis=axis)
        np.testing.assert_equal(function(frame, *CALLS[name], axis=axis), expected)


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([10, 30, 20, 30], [30, 10, 20]),
        pd.Categorical([10, 30, 20, 30], [30, 10, 20], ordered=True),
        pa.DictionaryArray.from_arrays([1, 0, 2, 0], [30, 10, 20], ordered=True),
    ],
)
def test_categories_of_numbers_keep_their_order(column):
    in_order = kvsort.sort(column)
    assert items_of(in_order) == [30, 30, 10, 20]
    assert kvsort.searchsorted(in_order, [30, 10, 20]).tolist() == [0, 2, 3]
    assert items_of(kvsort.rank(column)) == [3, 1.5, 4, 1.5]
    assert items_of(kvsort.rolling_rank(column, 2, min_count=1)) == [1, 1, 2, 1]
    assert items_of(kvsort.rolling_quantile(column, 2, 0, method="lower")) == [None, 30, 30, 30]
    assert (kvsort.quantile(column, 1.0, method="lower"), kvsort.median(column)) == (20, 25)
    assert np.diff(kvsort.group(column, size=31).offsets)[10::10].tolist() == [1, 1, 2]


def test_unequal_indexes_are_not_paired():
    x = pd.Series([3.0, 1.0, 2.0])
    calls = (
        lambda y: kvsort.sort_by_key(x, y),
        lambda y: kvsort.sort_by_key(np.zeros(3), (x, y)),
        lambda y: kvsort.argsort((x, y)),
        lambda y: kvsort.lexsort([x, y]),
        lambda y: kvsort.sort_table({"x": x, "y": y}, "x"),
        lambda y: kvsort.searchsorted((x, x), (x, y)),
        lambda y: kvsort.median(x, by=y),
        lambda y: kvsort.median(x.to_frame(), 0, by=y),
        lambda y: kvsort.median(x.to_frame().T, 1, by=y),
        lambda y: kvsort.median(x.to_numpy(), by=(x, y)),
        lambda y: kvsort.quantile(x, 0.5, method="inverted_cdf", weights=y),
        lambda y: kvsort.rank(x, by=y),
        lambda y: kvsort.rank(x, by=pd.DataFrame({"y": y})),
        lambda y: kvsort.top_k(x, 1, by=y),
        lambda y: kvsort.rolling_median(x, 1, by=y),
    )
    for call in calls:
        with pytest.raises(ValueError, match=r"different indexes.*reindex.*to_numpy"):
            call(x[::-1])
        call(x.copy())
        call(x[::-1].to_numpy())


LOSING = {
    "sort": kvsort.sort,
    "out": lambda a: kvsort.sort(a, out=np.empty(3)),
    "values": lambda a: kvsort.sort_by_key([3, 2, 1], a),
    "table": lambda a: kvsort.sort_table({"key": [3, 2, 1], "a": a}, "key"),
    "top_k": lambda a: kvsort.top_k(a, 1),
    "partition": lambda a: kvsort.partition(a, 1),
    "unique": kvsort.unique,
    "factorize": kvsort.factorize,
    "median": kvsort.median,
    "by": lambda a: kvsort.median([1, 2, 3], by=a),
    "rolling_median": lambda a: kvsort.rolling_median(a, 1),
    "list": lambda a: kvsort.median([*a]),
}
METRES = pint.Quantity(np.array([3.0, 1.0, 2.0]), "m")


def check_positions(keys):
    assert kvsort.argsort(keys).tolist() == [1, 2, 0]
    assert kvsort.argsort_table({"a": keys}, "a").tolist() == [1, 2, 0]
    assert kvsort.argpartition(keys, 0)[0] == 1
    assert kvsort.rank(keys).tolist() == [3, 1, 2]
    assert kvsort.rolling_rank(keys, 3, min_count=1).tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    "quantity", [METRES, xarray.DataArray(METRES), [3.0, 1.0, 2.0] * astropy.units.m]
)
def test_units_are_not_dropped(quantity):
    compared = (
        lambda a: kvsort.isin(a, [1]),
        lambda a: kvsort.isin([1], a),
        lambda a: kvsort.searchsorted(a, 1),
        lambda a: kvsort.searchsorted([1], a[0]),
        lambda a: kvsort.argsort([*a]),
    )
    for call in *LOSING.values(), *compared:
        with pytest.raises(TypeError, match="drop those units"):
            call(quantity)
    check_positions(quantity)


def test_gradients_are_not_dropped():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor([3.0, 1.0, 2.0], dtype=torch.float64, requires_grad=True)
    for call in LOSING.values():
        with pytest.raises(TypeError, match="gradient is being recorded"):
            call(tensor)
        call(tensor.detach())
        with torch.no_grad():
            call(tensor)
    check_positions(tensor)


def test_months_keep_their_zone():
    months = pd.date_range("2024-01-01", periods=3, freq="MS", tz="Europe/Berlin")
    for by in months, pd.Series(months), pl.Series(months), pa.array(months):
        for keys in kvsort.median([1, 2, 3], by=by).keys, kvsort.sort(by), kvsort.unique(by):
            scalars = keys.to_pylist() if isinstance(keys, pa.Array) else list(keys)
            assert [each.date() for each in scalars] == [dt.date(2024, n, 1) for n in (1, 2, 3)]


def test_a_filter_on_ranks_drops_polars_nulls():
    frame = pl.DataFrame({"x": [1.0, None, 3.0]})
    assert frame.filter(kvsort.rank(frame["x"]) > 1)["x"].to_list() == [3]


def test_numbered_groups_come_back_in_their_library():
    assert kvsort.group(pl.Series("n", [2, 0]), size=3).keys.equals(pl.Series("n", [0, 1, 2]))
    assert kvsort.group(pa.array([2, 0]), size=3).keys == pa.array([0, 1, 2])
