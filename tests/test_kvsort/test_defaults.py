"""What a call does unasked, on the data that an analyst has."""

import datetime as dt
import itertools

import astropy.units
import numba
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray
from numpy.testing import assert_array_equal

import kvsort
from kvsort._ops.search.ranges import KEYS_PER_PROBED_QUERY, MIN_KEYS_TO_PROBE
from tests.test_kvsort.matrix.kinds import items_of

NAN = float("nan")
FLOATS = [0.0, -NAN, -0.0, 1.0, NAN]


@pytest.mark.parametrize(
    "make", [pd.Series, pd.Index, pl.Series, pa.array, np.ma.array, lambda x: np.array(x, object)]
)
def test_columns_have_numpys_order(make):
    assert kvsort.argsort(make(FLOATS)).tolist() == [0, 2, 3, 1, 4]
    assert kvsort.argsort(make(FLOATS), descending=True).tolist() == [3, 0, 2, 1, 4]
    assert kvsort.argsort((np.array(FLOATS), make([0] * 5))).tolist() == [0, 2, 3, 1, 4]
    assert kvsort.argsort(make(FLOATS), out=np.empty(5, np.intp)).tolist() == [0, 2, 3, 1, 4]
    assert kvsort.argsort(make(FLOATS), ordering="total").tolist() == [1, 2, 0, 3, 4]


def test_plain_keys_keep_the_total_order():
    for keys in FLOATS, np.array(FLOATS), xarray.DataArray(FLOATS):
        assert kvsort.argsort(keys).tolist() == [1, 2, 0, 3, 4]
    both = numba.njit(lambda keys: (kvsort.argsort(keys, ordering=None), kvsort.lexsort((keys,))))
    assert [*map(list, both(np.array(FLOATS)))] == [[1, 2, 0, 3, 4], [0, 2, 3, 1, 4]]
    assert kvsort.argsort([*FLOATS, None]).tolist() == [0, 2, 3, 1, 4, 5]
    assert kvsort.lexsort([FLOATS]).tolist() == np.lexsort([FLOATS]).tolist()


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


@pytest.mark.parametrize("length", [5, 100_001])
def test_medians_skip_what_their_library_calls_missing(length):
    values = np.arange(float(length)).tolist()
    with_null, with_both, middle = [None, *values, None], [None, *values, NAN], (length - 1) / 2
    calls = (
        kvsort.median,
        lambda a: kvsort.quantile(a, 0.5, method="lower"),
        lambda a: kvsort.quantile(a, 0.5, method="inverted_cdf", weights=np.ones(length + 2)),
        lambda a: kvsort.median(a, by=np.zeros(length + 2)).values[0],
    )
    for call in calls:
        for make in list, pl.Series, pa.array, lambda x: np.array(x, object):
            assert call(make(with_null)) == middle
            assert np.isnan(call(make(with_both)))
        on_arrow = pd.arrays.ArrowExtensionArray(pa.array(with_both))
        assert call(pd.Series(with_both)) == call(on_arrow) == middle
        assert np.isnan(call(with_nans(with_null)))
        assert np.isnan(call(pd.Series([NAN] * (length + 2))))


def test_medians_of_frames_and_times_skip_nulls_too():
    given = {"a": [1.0, None, 3.0], "b": [1.0, NAN, 3.0]}
    for frame in pl.DataFrame(given), pa.table(given), pl.DataFrame(given).to_struct():
        assert_array_equal(kvsort.median(frame, 0), [2, NAN])
    rows = pl.Series([[1.0, 1.0], [None, NAN], [3.0, 3.0]], dtype=pl.Array(pl.Float64, 2))
    assert_array_equal(kvsort.median(rows, 0), [2, NAN])
    assert kvsort.median(pd.DataFrame(given), 0).tolist() == [2, 2]
    days = np.array(["2024-01-01", "NaT", "2024-01-03"], "M8[s]")
    assert np.isnat(kvsort.median(days))
    assert kvsort.median(pd.Series(days)) == np.datetime64("2024-01-02")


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


def test_rising_categories_have_a_place_for_other_keys():
    assert kvsort.searchsorted(pd.Categorical([1, 3], ordered=True), 2) == 1
    assert kvsort.searchsorted(pd.Categorical(["a", "c"]), "b") == 1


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
