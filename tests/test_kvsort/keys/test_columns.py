"""Real columns at their edges: what two of them have in common, and what becomes of each."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

import kvsort
from tests.test_kvsort.matrix.containers import Capsule, OneShot
from tests.test_kvsort.matrix.kinds import scalars_of
from tests.test_kvsort.support import LONG

LEVELS = ["lo", "mid", "hi"]


def test_fields_compare_as_they_do_alone():
    whole, floats = (
        np.array([(2**53 + 1,), (2**53,)], [("x", "i8")]),
        np.array([(2.0**53,)], [("x", "f8")]),
    )
    assert kvsort.isin(whole, floats).tolist() == [False, True]
    assert kvsort.isin(floats, whole[:1]).tolist() == [False]
    days = np.array([("2020-01-01",), ("9999-01-01",)], [("t", "M8[D]")])
    assert kvsort.searchsorted(days, np.array([("2022-01-01",)], [("t", "M8[ns]")])).tolist() == [1]
    assert kvsort.isin([2**53 + 1, 3], [2.0**53 + 0j, 3 + 0j]).tolist() == [False, True]
    with pytest.raises(TypeError, match="test_elements must be"):
        kvsort.isin(whole, days)


@pytest.mark.parametrize(
    ("keys", "sought", "place"),
    [
        ([np.datetime64("2020-01-01", "ns")], [dt.datetime(2020, 1, 1)], 0),
        ([np.datetime64(1, "ns"), np.datetime64("9999-01-01")], [dt.date(9999, 1, 1)], 1),
        (pd.period_range("2020-01", periods=3, freq="M"), [pd.Period("2020-02", "M")], 1),
        (pa.array([dt.time(1), dt.time(2)]), [dt.time(2)], 1),
        (pa.array([Decimal("0.10"), Decimal("0.25")]), [0.25], 1),
        (pa.array([Decimal("0.10"), Decimal("0.25")]), pa.array([Decimal("0.1000")]), 0),
        ([Fraction(1, 3), Decimal("0.5"), 2**70], [Fraction(1, 2)], 1),
        (pl.Series(LEVELS, dtype=pl.Enum(LEVELS)), ["hi"], 2),
        (pa.DictionaryArray.from_arrays([0, 1, 2], LEVELS, ordered=True), np.array(["hi"]), 2),
        (np.array(["a", "é", "😀"]), pa.array(["😀"]), 2),
        (pa.array(["a", "é", "😀"]), np.array(["é"]), 1),
        (pa.array([{"a": 1, "b": "x"}, {"a": 1, "b": "y"}]), [{"a": 1.0, "b": "y"}], 1),
        (["a", "b"], ["b", np.nan][:1], 1),
    ],
)
def test_queries_from_another_container(keys, sought, place):
    assert np.flatnonzero(kvsort.isin(keys, sought)).tolist() == [place]
    assert kvsort.searchsorted(keys, sought).tolist() == [place]
    if isinstance(sought, list) and not isinstance(sought[0], dict):
        assert kvsort.searchsorted(keys, sought[0], "right") == place + 1


@pytest.mark.parametrize(
    ("keys", "sought"),
    [
        (
            pd.period_range("2020-01", periods=2, freq="M"),
            pd.period_range("2020", periods=2, freq="D"),
        ),
        (pd.period_range("2020-01", periods=2, freq="M"), [600]),
        (["a"], [b"a"]),
        ([1], [dt.timedelta(microseconds=1)]),
        ([2**70], [dt.date(2020, 1, 1)]),
    ],
)
def test_unlike_kinds_are_refused(keys, sought):
    for function in kvsort.isin, kvsort.searchsorted:
        with pytest.raises(TypeError, match="cannot be compared"):
            function(keys, sought)


@pytest.mark.parametrize("nothing", [[], [None], [np.nan], pa.nulls(1)], ids=str)
def test_queries_of_no_kind_suit_any_keys(nothing):
    for keys in ["a", None], np.array([1, "NaT"], "M8[s]"), pa.array([{"a": 1}, None]):
        assert not kvsort.isin(keys, nothing).any()
        assert kvsort.searchsorted(keys, nothing).tolist() == [1] * len(nothing)


def test_structs():
    rows = [{"a": "Zoe", "b": "Abe"}, None, {"a": "Al", "b": None}, {"a": "Al", "b": "Ng"}]
    for make in pl.Series, pa.array, lambda items: Capsule(pa.array(items)):
        assert [*scalars_of(kvsort.sort(make(rows)))] == [rows[i] for i in (3, 2, 0, 1)]
    dated = pa.array([{"n": 2, "t": dt.date(2020, 1, 1)}, {"n": 1, "t": dt.date(2021, 1, 1)}])
    records = kvsort.sort(Capsule(dated))
    assert (records.dtype, records["n"].tolist()) == ([("n", "i8"), ("t", "M8[D]")], [1, 2])
    table = pl.DataFrame({"s": rows, "n": range(4)})
    assert kvsort.sort_table(table, "s", nulls="first")["n"].to_list() == [1, 2, 3, 0]
    numbers = pl.Series([{"a": 1, "b": 5}, {"a": 3, "b": 9}])
    assert kvsort.median(numbers, 0).tolist() == [2, 7]
    assert kvsort.sort_by_key([1, 0], numbers)[1].equals(numbers[::-1])


@pytest.mark.parametrize(
    "make", [pl.Series, pa.array, lambda items: pa.array([{"a": x} for x in items]), pd.Series]
)
def test_lists_are_refused_as_keys(make):
    with pytest.raises(TypeError, match="lists cannot be keys"):
        kvsort.sort(make([[1], [2, 3]]))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_results_have_numpys_usual_types(dtype):
    for keys in pl.Series(np.array([2, 1], dtype)), pa.array([2, 1], dtype):
        assert kvsort.quantile(keys, [0], method="lower").dtype.type is getattr(np, dtype)


BIG = 2**60 + 1


@pytest.mark.parametrize(
    "values",
    [
        pl.Series(["a\0", "b"]),
        pl.Series([[BIG], [None]]),
        pl.Series([[{"id": BIG}], [{"id": None}]]),
        pa.array([{"id": BIG}, {"id": None}]),
        pa.array([{"id": BIG}, None]),
        pa.array([[BIG], [None]]),
        pa.array([[("k", BIG)], [("k", None)]], pa.map_(pa.string(), pa.int64())),
        pa.array(["a" * 20, None], pa.string_view()),
    ],
)
def test_values_are_moved_exactly(values):
    items = values.to_list() if isinstance(values, pl.Series) else values.to_pylist()
    assert kvsort.sort_by_key([2, 1], values)[1].equals(
        values[::-1] if isinstance(values, pl.Series) else pa.array(items[::-1], values.type)
    )
    out = np.empty(2, int), np.empty(2, object)
    assert kvsort.sort_by_key([2, 1], values, out=out)[1].tolist() == items[::-1]


def test_a_null_row_of_a_polars_array_moves_with_it():
    rows = pl.Series([None, [1, 9]], dtype=pl.Array(pl.Float32, 2))
    assert kvsort.sort_by_key([2, 1], rows)[1].to_list() == [[1, 9], None]
    moved = kvsort.sort_by_key([2, 1], rows, out=(np.empty(2, int), np.empty((2, 2), "f4")))[1]
    assert_array_equal(moved, [[1, 9], [np.nan] * 2])
    rows = pl.Series([None, [BIG, None]], dtype=pl.Array(pl.Int64, 2))
    assert kvsort.sort_by_key([[1, 2]] * 2, rows)[1].tolist() == [[None, None], [BIG, None]]


def test_a_stream_is_read_once():
    def stream():
        return OneShot(pa.chunked_array([[3, 1], [2]]))

    assert kvsort.sort_table({"a": stream(), "b": stream()}, "a")["b"].tolist() == [1, 2, 3]
    assert kvsort.sort(stream(), out=np.empty(3, np.int64)).tolist() == [1, 2, 3]


@pytest.mark.skipif(not hasattr(pa, "bool8"), reason="needs a later pyarrow")
def test_every_byte_but_zero_is_one_true():
    keys = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2, 0, -1, 1], pa.int8()))
    assert_array_equal(kvsort.unique(keys), [False, True], strict=True)


def test_a_dictionary_may_repeat_a_value_or_have_none():
    keys = pa.DictionaryArray.from_arrays([2, 1, 0], ["lo", "hi", "lo"], ordered=True)
    assert kvsort.unique(keys).tolist() == ["lo", "hi"]
    assert kvsort.rank(pl.Series([None, None], dtype=pl.Enum([]))).to_list() == [None, None]


def test_a_null_has_no_numbered_group():
    with pytest.raises(ValueError, match=r"keys\[1\] is null"):
        kvsort.group(pd.array([1, None, 0], "Int64"), size=3)


def test_nan_among_objects_is_a_null():
    for first, second in (
        (dt.date(2020, 1, 2), dt.date(2020, 1, 1)),
        (Decimal(2), Decimal(1)),
        (True, False),
    ):
        table = pd.DataFrame({"a": [first, np.nan, second]}, dtype=object)
        assert kvsort.argsort_table(table, "a").tolist() == [2, 0, 1]


def test_a_frame_of_nullable_columns_is_a_matrix():
    table = pd.DataFrame({"a": [1, None, 4], "b": [None, 2, 8]}, dtype="Int64")
    assert kvsort.nanmedian(table, 0).tolist() == [2.5, 5]
    assert kvsort.nanmedian(table.astype({"b": "Float64"}), 0).tolist() == [2.5, 5]


def test_nulls_for_each_key_and_levels_of_an_index():
    index = pd.MultiIndex.from_arrays([["b", None, "b", "b"], [4, 3, 2, 1]], names=["city", "n"])
    table = pd.DataFrame({"n": [1.0, 2, None, 0]}, index)
    assert kvsort.argsort_table(table, ["city", "n"], nulls=["first", "last"]).tolist() == [
        1,
        3,
        0,
        2,
    ]
    assert kvsort.argsort_table(table, ["city", "n"], nulls=("last", "first")).tolist() == [
        2,
        3,
        0,
        1,
    ]
    assert kvsort.argsort_table(table.droplevel("city").rename_axis("m"), "m").tolist() == [
        3,
        2,
        1,
        0,
    ]
    with pytest.raises(ValueError, match="nulls must be one value, or one for each of the 1"):
        kvsort.sort_table(table, "n", nulls=["first", "last"])


NESTED = {
    "large_list": (pa.large_list(pa.string_view()), lambda text: [text, None]),
    "fixed": (pa.list_(pa.string_view(), 2), lambda text: [text, "x"]),
    "struct": (
        pa.struct({"s": pa.list_(pa.string_view()), "n": pa.int8()}),
        lambda text: {"s": [text], "n": 1},
    ),
    "map": (pa.map_(pa.int8(), pa.string_view()), lambda text: [(1, text)]),
}


@pytest.mark.parametrize("layout", [*NESTED, "runs"])
def test_rows_that_arrow_cannot_take_by_itself(rng, layout):
    if layout == "runs":
        column = pc.run_end_encode(pa.array(rng.choice(["a", "b", None], 60)))
    else:
        kind, make = NESTED[layout]
        column = pa.array([make("text" * n) if n % 5 else None for n in range(60)], kind)
    keys = rng.permutation(50)
    for rows in column[7:57], pa.chunked_array([column[3:20], column[27:]]):
        result = kvsort.sort_table(pa.table({"key": keys, "rows": rows}), "key")["rows"]
        result.validate(full=True)
        assert (result.type, result.to_pylist()) == (
            rows.type,
            [rows[i].as_py() for i in np.argsort(keys)],
        )


def colliding(count):
    """Strings that agree wherever a careless hash would look, and a few with little in them."""
    middles = [f"{'x' * 24}{number:07}{'y' * 24}" for number in range(count)]
    return middles + ["\0" * length for length in range(40)]


@pytest.mark.parametrize("distinct", [3, 300, 9000, LONG])
@pytest.mark.parametrize("short", [False, True])
def test_hashed_text(rng, distinct, short, threads):
    words = np.array([word[-40:-24] if short else word for word in colliding(distinct)], object)
    items = words[rng.integers(0, words.size, LONG)].tolist()
    in_order, members = sorted(set(items)), set(words[::3])
    for keys in pa.array(items), items:
        inverse, found = kvsort.factorize(keys, threads=threads)
        found = np.asarray(found)
        assert (found.tolist(), found[inverse].tolist()) == (in_order, items)
        assert kvsort.isin(keys, members, threads=threads).tolist() == [x in members for x in items]
        top = kvsort.top_k(keys, 9, threads=threads).indices.tolist()
        assert top == sorted(range(LONG), key=items.__getitem__, reverse=True)[:9]


def test_what_lies_under_a_null_never_wins(rng):
    values = rng.integers(1, 99, LONG)
    nulls = rng.random(LONG) < 0.01
    for hidden in 0, 100, np.iinfo(np.int64).max:
        keys = np.ma.array(np.where(nulls, hidden, values), mask=nulls)
        for mode in "smallest", "largest":
            expected = kvsort.top_k(np.where(nulls, np.nan, values), 5, mode=mode).indices
            assert_array_equal(kvsort.top_k(keys, 5, mode=mode).indices, expected)
        assert (
            kvsort.nanquantile(keys, [0, 0.5, 1]).tolist()
            == np.quantile(values[~nulls], [0, 0.5, 1]).tolist()
        )
        assert not kvsort.isin(keys, [hidden]).any()


def test_columns_where_names_or_a_tuple_belong():
    frame = pd.DataFrame({"g": ["a", "b"], "h": [1, 2]})
    with pytest.raises(ValueError, match="pass a tuple of them, or a frame"):
        kvsort.median([1, 2], by=[frame.g, frame.h])
    for by in frame.g, [frame.g], pl.Series(frame.g), pa.array(frame.g), frame.h.to_numpy():
        with pytest.raises(TypeError, match="pass its name"):
            kvsort.sort_table(frame, by)
