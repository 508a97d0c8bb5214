"""`sort_table` and `argsort_table`, against Arrow's and pandas' own sorts."""

import collections
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import kvsort
from tests.test_kvsort.keys.test_text import ALPHABETS, words


def random_table(rng, size):
    def column(choices, kind):
        items = [[*choices, None][i] for i in rng.integers(0, len(choices) + 1, size)]
        return pa.chunked_array([items[: size // 2], items[size // 2 :]], kind)

    cents = [Decimal(f"{n}.25") for n in (-(10**25), -1, 0, 2**64, 2**63, 10**25)]
    return pa.table(
        {
            "text": column(words(rng, 5, ALPHABETS[2]), pa.string()),
            "integer": column([-(2**63), 2**63 - 1, 2**63 - 2], pa.int64()),
            "float": column([np.nan, -np.nan, 0.0, -0.0, -np.inf, 1], pa.float64()),
            "bool": column([True, False], pa.bool_()),
            "time": column([5, -5, 7], pa.timestamp("us", "Asia/Tokyo")),
            "decimal": column(cents, pa.decimal128(30, 2)),
            "row": np.arange(size),
        },
        metadata={"made": "here"},
    )


@pytest.mark.parametrize("trial", range(40))
def test_any_columns_as_arrow_sorts_them(rng, trial):
    table, nulls = (
        random_table(rng, [0, 1, 300, 3000][trial % 4]),
        ["last", "first"][trial // 4 % 2],
    )
    by = rng.permutation(table.column_names[:-1])[: rng.integers(1, 5)].tolist()
    descending = (rng.random(len(by)) < 0.5).tolist()
    place = "at_end" if nulls == "last" else "at_start"
    keys = [
        (name, "descending" if down else "ascending", place)
        for name, down in zip(by, descending, strict=True)
    ]
    expected = pc.sort_indices(table, keys).to_pylist()
    arrays = {name: table[name] for name in table.column_names}
    whole = table.combine_chunks().to_batches()
    for given in (
        table,
        *whole,
        pl.DataFrame(table),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        arrays,
    ):
        options = {"descending": descending, "nulls": nulls}
        assert kvsort.argsort_table(given, by, **options).tolist() == expected
        result = kvsort.sort_table(given, by, **options)
        assert type(result) is type(given)
        assert np.asarray(result["row"]).tolist() == expected


@pytest.mark.parametrize("nulls", ["last", "first"])
@pytest.mark.parametrize("descending", [[False, True, False], [True, False, True]])
def test_pandas_own_dtypes_as_pandas_sorts_them(rng, nulls, descending):
    frame = random_table(rng, 500).to_pandas().set_index(rng.permutation(500))
    frame["small"] = pd.array(rng.choice([1, 2, None], 500), "Int8")
    frame["size"] = pd.Categorical(rng.choice([3, 1, None], 500), [3, 2, 1], ordered=True)
    frame["anything"] = [{row} for row in range(500)]
    for by in ["text", "float", "time"], ["size", "decimal", "small"]:
        # A column at a time: given several, pandas may tie nulls that come first with a value.
        expected = frame
        for name, down in zip(by[::-1], descending[::-1], strict=True):
            expected = expected.sort_values(
                name, ascending=not down, na_position=nulls, kind="stable"
            )
        found = kvsort.sort_table(frame, by, descending=descending, nulls=nulls)
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    "kind", [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal256(60, 2)], ids=str
)
def test_decimals_of_every_width(kind):
    column = pa.array([0, Decimal("1.5"), None, Decimal("-2.25"), Decimal("-0.01")], kind)[1:]
    assert kvsort.argsort_table(pa.table({"a": column}), "a").tolist() == [2, 3, 0, 1]


def test_ordered_categories_and_those_of_pandas_keep_their_order():
    for ordered, expected in (True, [1, 0]), (False, [0, 1]):
        for values in ["b", "a"], [2.5, 1.5], [2, 1]:
            column = pa.DictionaryArray.from_arrays([1, 0], values, ordered=ordered)
            table = pa.table({"a": column})
            assert kvsort.argsort_table(table, "a").tolist() == expected
            assert kvsort.argsort_table(table.to_pandas(), "a").tolist() == [1, 0]


def test_nulls_come_after_nans_in_a_dictionary():
    column = pa.array([None, np.nan, 1.0]).dictionary_encode(null_encoding="encode")
    assert kvsort.argsort_table(pa.table({"a": column}), "a").tolist() == [2, 1, 0]


def test_arrow_columns_that_its_own_take_refuses():
    columns = {
        "key": [2, 1, 3],
        "views": pa.array(["b" * 20, None, "c"], pa.string_view()),
        "lists of views": pa.array([["b"], [], None], pa.list_(pa.string_view())),
        "runs": pc.run_end_encode(pa.array([7, 8, 8])),
    }
    table = pa.table(columns, metadata={"made": "here"})
    for given in table, table.to_batches()[0]:
        result = kvsort.sort_table(given, "key")
        assert result.schema.equals(table.schema, check_metadata=True)
        assert result.to_pylist() == [table.to_pylist()[row] for row in (1, 0, 2)]


def test_structured_arrays_and_dicts():
    records = np.array([(2, "b", {1}), (1, "a", {2})], [("n", "i4"), ("s", "U1"), ("o", "O")])
    assert kvsort.sort_table(records, "s").tolist() == records[::-1].tolist()
    assert type(kvsort.sort_table(records.view(np.recarray), "n")) is np.recarray
    result = kvsort.sort_table(collections.OrderedDict(n=[2, 1], rows=np.eye(2)), "n")
    assert (type(result), result["rows"].tolist()) == (collections.OrderedDict, [[0, 1], [1, 0]])
    assert kvsort.argsort_table(records, ["n"], index_dtype=np.int32).dtype == np.int32


@pytest.mark.parametrize(
    ("table", "by", "options", "error", "message"),
    [
        ({"a": [1]}, "b", {}, ValueError, r"no column 'b': its columns are \['a'\]"),
        ({"a": [1]}, ["a", "a"], {}, ValueError, "'a' twice"),
        ({"a": [1]}, [], {}, ValueError, "at least one column"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "a", {}, ValueError, "2 columns named 'a'"),
        (pd.DataFrame({"a": [1, "x"]}), "a", {}, TypeError, "column 'a' must be .* holds int, str"),
        (pa.table({"a": [[1], [2]]}), "a", {}, TypeError, "column 'a' must be"),
        (pl.LazyFrame({"a": [1]}), "a", {}, TypeError, "lazy frame"),
        ({"a": [1], "b": [1, 2]}, "a", {}, ValueError, "equally long"),
        ({"a": np.eye(2)}, "a", {}, ValueError, "column 'a' must be 1-D"),
        (np.eye(2), 0, {}, TypeError, "table must be"),
        ({"a": [1]}, "a", {"nulls": "middle"}, ValueError, "nulls must be one of"),
        ({"a": [1]}, "a", {"descending": [True, False]}, ValueError, "descending"),
    ],
)
def test_refusals_name_the_column_or_the_cause(table, by, options, error, message):
    with pytest.raises(error, match=message):
        kvsort.sort_table(table, by, **options)
