"""Arrow's dictionaries, run ends and extension types, and pandas' categories and intervals."""

import tracemalloc
from decimal import Decimal

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kvsort
from tests.test_kvsort.matrix.containers import Capsule
from tests.test_kvsort.matrix.kinds import items_of

BIG = 2**60


def coded(dictionary, indices=None, ordered=False):
    indices = range(len(dictionary)) if indices is None else indices
    return pa.DictionaryArray.from_arrays(pa.array(indices, "int8"), dictionary, ordered=ordered)


def sizes(*dictionaries):
    column = pa.chunked_array([coded(list(each), ordered=True) for each in dictionaries])
    return pa.table({"size": column, "n": np.arange(len(column))[::-1]})


@pytest.mark.parametrize(
    "dictionaries", [("ML", "SML"), ("ML", "SM"), ("SM", "SL", "ML"), ("SML", "SML")], ids=str
)
def test_the_order_that_chunks_imply(dictionaries):
    table, every = sizes(*dictionaries), "".join(dictionaries)
    for by, expected in ("size", sorted(every, key="SML".index)), ("n", [*every[::-1]]):
        result = kvsort.sort_table(table, by)["size"]
        assert (result.type, result.to_pylist()) == (table["size"].type, expected)
        assert all(chunk.dictionary.to_pylist() == [*"SML"] for chunk in result.chunks)


@pytest.mark.parametrize("dictionaries", [("S", "ML"), ("SM", "SL"), ("SM", "MS")], ids=str)
def test_chunks_that_imply_no_order_are_refused(dictionaries):
    table = sizes(*dictionaries)
    for by in "size", "n":
        with pytest.raises(ValueError, match="unify them"):
            kvsort.sort_table(table, by)
    assert kvsort.isin(table["size"], ["S"]).sum() == "".join(dictionaries).count("S")


def runs(values):
    return pa.RunEndEncodedArray.from_arrays(
        pa.array(2 * np.arange(len(values)) + 2, "int16"), values
    )


CHUNKS = {
    "float16": [coded(pa.array(np.float16(each))) for each in ([1.5, 2.5], [2.5, -0.0, 0.0])],
    "null entries": [coded(["a", None]), coded([None, "b", "a"], [0, 1, None, 2])],
    "too many for int8": [coded([f"{n} {i}" for i in range(100)]) for n in range(4)],
    "views": [coded(pa.array([each * 20, "b"], pa.string_view())) for each in "ac"],
    "lists": [coded([[1], [2, 3]]), coded([[2, 3]])],
    "only nulls": [coded(pa.array([], "string"), [None] * n) for n in (1, 2)],
}
NESTINGS = {
    "alone": lambda chunk: chunk,
    "sliced": lambda chunk: chunk[1:],
    "struct": lambda chunk: pa.StructArray.from_arrays([chunk], "a", mask=chunk.is_null()),
    "list": lambda chunk: pa.ListArray.from_arrays(np.arange(len(chunk) + 1), chunk)[1:],
    "list view": lambda chunk: pa.ListViewArray.from_arrays([0, 0], [1, len(chunk)], chunk),
    "runs": lambda chunk: runs(chunk)[1:],
}


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize("name", CHUNKS)
def test_chunks_with_dictionaries_of_their_own(name, nesting, rng):
    column = pa.chunked_array(map(NESTINGS[nesting], CHUNKS[name]))
    keys, rows = rng.permutation(len(column)), column.to_pylist()
    table = pa.table({"key": keys, "rows": column})
    frame = pd.DataFrame({"key": keys, "rows": pd.arrays.ArrowExtensionArray(column)})
    by_pandas = kvsort.sort_table(frame, "key")["rows"].array.__arrow_array__()
    for result in kvsort.sort_table(table, "key")["rows"], by_pandas:
        result.validate(full=True)
        assert result.type == column.type
        assert repr(result.to_pylist()) == repr([rows[i] for i in np.argsort(keys)])


@pytest.mark.parametrize("ordered", [False, True])
def test_a_shared_dictionary_is_read_once(ordered, rng):
    words = [f"word {n:06}" for n in range(20_000)]
    indices = rng.integers(0, len(words), (300, 50), np.int32)
    dictionary = pa.array(words)
    chunks = [pa.DictionaryArray.from_arrays(each, dictionary, ordered=ordered) for each in indices]
    series = pl.Series(words, dtype=pl.Enum(words) if ordered else pl.Categorical)
    for column in pa.chunked_array(chunks), pl.concat([series[i] for i in indices], rechunk=False):
        table = (pl.DataFrame if isinstance(column, pl.Series) else pa.table)({"x": column})
        kvsort.sort_table(table, "x")
        tracemalloc.start()
        result = kvsort.sort_table(table, "x")["x"]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert items_of(result) == [words[i] for i in np.sort(indices, None)]
        assert peak < 300 * len(words)


def test_runs_of_views_and_dictionaries():
    for values in pa.array(["b", None, "a"], pa.string_view()), coded(["a", "b"], [1, None, 0]):
        for column in runs(values)[1:], pd.Series(pd.arrays.ArrowExtensionArray(runs(values)[1:])):
            assert kvsort.argsort(column).tolist() == [3, 4, 0, 1, 2]
            out = np.empty(5, int), np.empty(5, object)
            kvsort.sort_by_key([5, 4, 3, 2, 1], column, out=out)
            assert out[1].tolist() == ["a", "a", None, None, "b"]


def test_runs_that_do_not_rise_are_refused():
    ends = np.int32([2, 4, 6])
    column = pa.RunEndEncodedArray.from_arrays(pa.array(ends), pa.array([1, 2, 3]))
    ends[:2] = 4, 2
    with pytest.raises(ValueError, match="damaged"):
        kvsort.sort(column)


class Unit(pa.ExtensionType):
    def __init__(self, storage, unit):
        self.unit = unit
        super().__init__(storage, "tests.unit")

    def __arrow_ext_serialize__(self):
        return self.unit

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, unit):
        return cls(storage, unit)


def in_unit(items, unit=b"m"):
    return pa.ExtensionArray.from_storage(Unit(pa.array(items).type, unit), pa.array(items))


@pytest.mark.parametrize(
    "make",
    [
        pd.Categorical,
        in_unit,
        lambda items: pd.Series(pd.arrays.ArrowExtensionArray(in_unit(items))),
        lambda items: narwhals.from_native(pl.Series(items), series_only=True),
    ],
)
def test_integers_beside_a_null_are_not_rounded(make):
    column = make([BIG + 2, None, BIG + 1])
    assert kvsort.argsort(column).tolist() == [2, 0, 1]
    assert items_of(kvsort.sort_by_key([3, 2, 1], column)[1]) == [BIG + 1, None, BIG + 2]
    table = kvsort.sort_table({"key": [3, 2, 1], "x": column}, "key")
    assert items_of(table["x"]) == [BIG + 1, None, BIG + 2]


def test_a_frame_that_exports_arrow_is_not_rounded_either():
    frame = narwhals.from_native(pl.DataFrame({"a": [1, None, 5], "b": [2, 4, 9]}))
    assert kvsort.nanmedian(frame, 0).tolist() == [3, 4]
    with pytest.raises(TypeError, match="NumPy would round"):
        kvsort.sort(narwhals.from_native(pl.DataFrame({"a": [BIG + 1, None]})), 0)


def test_extension_types_compare_only_with_their_like():
    months, days = (pd.PeriodIndex.from_ordinals([1, 2], freq=each).array for each in "MD")
    assert kvsort.isin(pa.array(months), months[1:]).tolist() == [False, True]
    assert kvsort.isin(in_unit([1, 2]), in_unit([2])).tolist() == [False, True]
    for keys, members in (pa.array(months), pa.array(days)), (in_unit([1]), in_unit([1], b"km")):
        with pytest.raises(TypeError, match="cannot be compared"):
            kvsort.isin(keys, members)
    with pytest.raises(TypeError, match="order is not known"):
        kvsort.sort(in_unit([b"\1\0", b"\0\1"]))


def test_nanoseconds_of_values_are_kept():
    clocks = pl.Series([1, 2]).cast(pl.Time)
    instants = pl.Series([1, 2]).cast(pl.Datetime("ns"))
    for column in clocks, clocks.to_arrow():
        out = np.empty(2, int), np.empty(2, "m8[ns]")
        assert kvsort.sort_by_key([2, 1], column, out=out)[1].astype(int).tolist() == [2, 1]
    for other in [7, 8], ["a", "b"]:
        structs = pl.DataFrame({"t": instants, "other": other}).to_struct()
        out = np.empty(2, int), np.empty((2, 2), object)
        moved = kvsort.sort_by_key([2, 1], structs, out=out)[1]
        assert moved.tolist() == [[np.datetime64(n, "ns"), other[n - 1]] for n in (2, 1)]
    highest = kvsort.quantile(structs.to_arrow(), 1, method="lower")
    assert highest["t"] == np.datetime64(2, "ns")


def test_structs_with_a_null_field_are_equal():
    rows = [{"a": 1, "b": None, "c": 0.5}] * 3
    kind = pa.struct({"a": pa.int8(), "b": pa.string(), "c": pa.float64()})
    for column in (
        pa.array(rows, kind),
        pl.Series(pa.array(rows, kind)),
        Capsule(pa.array(rows, kind)),
    ):
        assert kvsort.unique(column, return_counts=True)[1].tolist() == [3]
    mixed = pa.array([{"x": None}, {"x": np.nan}, {"x": None}, {"x": np.nan}, None])
    assert kvsort.unique(mixed, return_inverse=True)[1].tolist() == [0, 1, 0, 2, 3]


def test_bins_as_labels(rng):
    values = pd.Series(rng.uniform(-1, 10, 200))
    days = pd.Timestamp("2024", tz="Europe/Berlin") + pd.to_timedelta(values, "D")
    for bins in pd.cut(values, [0, 5, 10]), pd.qcut(values, 4), pd.cut(days, 3):
        expected = values.groupby(bins, observed=True, dropna=False).median()
        for by in bins, bins.cat.as_unordered(), bins.astype(object), pa.array(bins):
            assert kvsort.nanmedian(values, by=by).values.tolist() == expected.tolist()
        assert items_of(kvsort.nanmedian(values, by=bins).keys) == items_of(expected.index)
        first = bins.cat.categories[0]
        assert kvsort.isin(bins, [first]).tolist() == (bins == first).tolist()


def test_intervals_closed_on_other_sides_are_not_compared():
    with pytest.raises(TypeError, match="closed='left' cannot be compared"):
        kvsort.isin(pd.interval_range(0, 2), pd.interval_range(0, 2, closed="left"))


@pytest.mark.parametrize("categories", [["b", 1, (2, 3)], [(2, 1), (1, 2), (0, 5)]], ids=str)
@pytest.mark.parametrize("ordered", [False, True])
def test_categories_of_any_objects(categories, ordered):
    column = pd.Categorical.from_codes([2, -1, 0, 1], categories, ordered)
    assert kvsort.argsort(column).tolist() == [2, 3, 0, 1]
    assert items_of(kvsort.unique(column)) == [*categories, None]
    for members in categories[1:], {*categories[1:], None}, column[[0, 1, 3]]:
        assert kvsort.isin(column, members).tolist() == [True, False, False, True]
    assert kvsort.searchsorted(column[[2, 3, 0]], categories[::-1]).tolist() == [2, 1, 0]


def test_a_table_as_labels_is_its_columns():
    given = {"g": ["a", "a", "b", "a"], "h": [BIG + 1, BIG, BIG, BIG]}
    frame = pd.DataFrame(given)
    for by in frame, pd.MultiIndex.from_frame(frame), pl.DataFrame(given), pa.table(given), given:
        keys, values = kvsort.median([1, 2, 3, 4], by=by)
        assert [*map(items_of, keys)] == [["a", "a", "b"], [BIG, BIG + 1, BIG]]
        assert values.tolist() == [3, 1, 3]
        assert kvsort.rank([1, 2, 3, 4], by=by).tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize("bits", [32, 64, 128, 256])
def test_decimals_become_the_nearest_floats(bits, rng):
    digits = {32: 9, 64: 18, 128: 38, 256: 76}[bits]
    for scale in 0, 2, digits:
        texts = ["".join(map(str, rng.integers(0, 10, n))) for n in rng.integers(1, digits + 1, 50)]
        items = [Decimal(f"{rng.choice([*'+-'])}{text}e-{scale}") for text in texts]
        for column in pa.array(items, getattr(pa, f"decimal{bits}")(digits, scale)), items:
            assert items_of(kvsort.rolling_median(column, 1)) == [*map(float, items)]
            assert kvsort.median(column) == np.median([*map(float, items)])
