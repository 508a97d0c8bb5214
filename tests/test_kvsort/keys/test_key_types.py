"""Complex numbers, records, nulls, categories and times, and what other libraries' data becomes."""

import datetime as dt
from decimal import Decimal

import ml_dtypes
import nanoarrow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.matrix.kinds import items_of, plain
from tests.test_kvsort.oracle import OPTIONS, assert_same_bits
from tests.test_kvsort.support import LONG, run_script

PARTS = [np.nan, -np.nan, 0.0, -0.0, 1, -1, np.inf]


@pytest.mark.parametrize("dtype", ["c8", "c16", ">c16"])
def test_complex_numbers(rng, dtype):
    for shape, axis in ((500,), 0), ((30, 40), 0), ((LONG,), 0):
        keys = np.empty(shape, dtype)
        keys.real, keys.imag = rng.choice([*PARTS, *rng.random(keys.size // 20)], (2, *shape))
        expected = np.argsort(keys, axis, kind="stable")
        assert_same_bits(kvsort.argsort(keys, axis, ordering="numpy"), expected)
        assert_same_bits(
            kvsort.sort(keys, axis, ordering="numpy"), np.take_along_axis(keys, expected, axis)
        )
        for descending in False, True:
            levels = [oracle.levels(part, descending) for part in (keys.imag, keys.real)]
            assert_same_bits(
                kvsort.argsort(keys, axis, descending=descending), np.lexsort(levels, axis)
            )


def test_records(rng):
    keys = np.empty(
        3000, [("a", ">i2"), ("b", "U2"), ("c", [("x", "f8"), ("y", "?")]), ("d", "c8")]
    )
    for field in keys["a"], keys["b"], keys["c"]["y"], keys["d"]:
        field[:] = rng.integers(0, 3, keys.size)
    keys["c"]["x"] = rng.choice(PARTS, keys.size)
    assert_same_bits(kvsort.argsort(keys, ordering="numpy"), np.argsort(keys, kind="stable"))
    assert_same_bits(kvsort.sort(keys, ordering="numpy"), np.sort(keys, kind="stable"))
    assert kvsort.argsort(np.array([([1, 2],), ([1, -1],)], [("v", "i4", 2)])).tolist() == [1, 0]
    with pytest.raises(TypeError, match="field 'f1' of keys must be"):
        kvsort.sort(np.zeros(2, "i4,g"))


NULLABLE = {
    "list": lambda items, kind: items,
    "objects": lambda items, kind: np.array(items, object),
    "masked": lambda items, kind: np.ma.array(
        np.array([x or 0 for x in items], kind), mask=[x is None for x in items]
    ),
    "pandas": lambda items, kind: pa.array(items, kind).to_pandas(
        types_mapper=lambda _: pd.array(np.zeros(0, kind)).dtype
    ),
    "pandas arrow": lambda items, kind: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(items, kind))
    ),
    "polars": lambda items, kind: pl.Series(pa.array(items, kind)),
    "sliced": lambda items, kind: pa.chunked_array([pa.array([None] * 11 + items, kind)[11:]]),
    "dictionary": lambda items, kind: pa.array(items, kind).dictionary_encode(),
    "nanoarrow": lambda items, kind: nanoarrow.Array(pa.array(items, kind)),
}


@pytest.mark.parametrize("kind", ["bool", "int8", "int64", "uint64"])
@pytest.mark.parametrize("container", NULLABLE)
def test_nulls_count_as_nan(rng, container, kind):
    values = oracle.awkward(rng, 300, kind)
    items = [None if rng.random() < 0.2 else item for item in values.tolist()]
    keys, nulls = NULLABLE[container](items, kind), np.equal(items, None)
    as_floats = np.where(nulls, np.nan, oracle.levels(values))
    for options in OPTIONS:
        expected = oracle.argsort(as_floats, **options)
        assert_same_bits(kvsort.argsort(keys, **options), expected)
        assert items_of(kvsort.sort(keys, **options)) == [items[i] for i in expected]
    assert items_of(kvsort.sort_by_key(-np.arange(300), keys)[1]) == items[::-1]


def test_masked_arrays_of_other_kinds():
    mask = [[False, True], [False, False]]
    for data in [[2.5, 0], [1, 3]], [["b", ""], ["a", "c"]], np.array([[2, 0], [1, 3]], "M8[s]"):
        keys = np.ma.array(data, mask=mask)
        assert kvsort.argsort(keys, None).tolist() == [2, 0, 3, 1]
        assert kvsort.sort(keys, 0).mask.tolist() == [[False, False], [False, True]]
    records = np.ma.array(
        np.array([(1, 1), (1, 2), (0, 5)], "i4,i4"), mask=[(0, 1), (0, 0), (1, 0)]
    )
    assert kvsort.sort(records).tolist() == [(1, 2), (1, None), (None, 5)]
    assert kvsort.argsort(np.ma.masked_all(3, int)).tolist() == [0, 1, 2]


SIZES = ["small", "medium", "large"]
SHIRTS = ["large", None, "small", "medium", "small"]


@pytest.mark.parametrize(
    "keys",
    [
        pd.Categorical(SHIRTS, SIZES, ordered=True),
        pl.Series(SHIRTS, dtype=pl.Enum(SIZES)),
        pa.DictionaryArray.from_arrays([2, None, 0, 1, 0], SIZES, ordered=True),
        pa.chunked_array(
            [
                pa.DictionaryArray.from_arrays([0, None], ["large"], ordered=True),
                pa.DictionaryArray.from_arrays([0, 1, 0], SIZES, ordered=True),
            ]
        ),
    ],
    ids=["pandas", "polars", "arrow", "chunked"],
)
def test_ordered_categories_of_text_keep_their_order(keys):
    assert kvsort.argsort(keys).tolist() == [2, 4, 3, 0, 1]
    assert kvsort.argsort(keys, descending=True).tolist() == [0, 3, 2, 4, 1]
    assert items_of(kvsort.sort(keys))[:4] == ["small", "small", "medium", "large"]


def test_other_categories_go_by_value():
    for keys in pl.Series(SHIRTS, dtype=pl.Categorical), pa.array(SHIRTS).dictionary_encode():
        assert kvsort.argsort(keys).tolist() == [0, 3, 2, 4, 1]
    floats = pd.arrays.ArrowExtensionArray(pa.array([2.5, 0.5]).dictionary_encode())
    assert items_of(kvsort.sort(pd.Series(floats))) == [0.5, 2.5]


def test_chunks_that_declare_opposite_orders_are_refused():
    chunks = [
        pa.DictionaryArray.from_arrays([0], each, ordered=True) for each in (SIZES, SIZES[::-1])
    ]
    with pytest.raises(ValueError, match="different orders"):
        kvsort.sort(pa.chunked_array(chunks))


ZONED = pd.Series(pd.to_datetime(["2024-03-02", None, "2024-03-01"]).tz_localize("Asia/Tokyo"))
DATES = [dt.date(2024, 3, 2), None, dt.date(2024, 3, 1)]
IN_UTC = ["2024-02-29T15", "2024-03-01T15", "NaT"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (ZONED.astype("category"), np.array(IN_UTC, "M8[h]")),
        (pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ZONED))), np.array(IN_UTC, "M8[h]")),
        (pl.Series(pa.array(ZONED)), np.array(IN_UTC, "M8[h]")),
        (pd.Series(DATES, dtype="date32[pyarrow]"), np.array([DATES[2], DATES[0], None], "M8[D]")),
        (pd.Series(DATES).astype("category"), np.array([DATES[2], DATES[0], np.nan], object)),
        (pd.Series(DATES), np.array([DATES[2], DATES[0], None])),
        (pl.Series([dt.time(2), None, dt.time(1)]), np.array([1, 2, "NaT"], "m8[h]")),
        (pa.array([2, None, 1], pa.time32("s")), np.array([1, 2, "NaT"], "m8[s]")),
        (pa.array([2, None, 1], pa.duration("ms")), np.array([1, 2, "NaT"], "m8[ms]")),
    ],
)
def test_times_of_any_backing(keys, expected):
    assert kvsort.argsort(keys).tolist() == [2, 0, 1]
    assert items_of(kvsort.sort(keys)) == [*map(plain, expected)]
    np.testing.assert_array_equal(kvsort.quantile(keys, [0, 1], method="lower"), expected[:2])


def test_periods_and_objects_of_times():
    assert kvsort.argsort(pd.PeriodIndex(["2024-02", None, "2023-05"], freq="M")).tolist() == [
        2,
        0,
        1,
    ]
    east = dt.timezone(dt.timedelta(hours=9))
    instants = [dt.datetime(2024, 1, 1, 1, tzinfo=dt.UTC), dt.datetime(2024, 1, 1, 5, tzinfo=east)]
    assert kvsort.argsort(instants).tolist() == [1, 0]
    with pytest.raises(TypeError, match="naive"):
        kvsort.sort([*instants, dt.datetime(2024, 1, 1)])
    with pytest.raises(TypeError, match="use one unit"):
        kvsort.sort([dt.date(9999, 1, 1), pd.Timestamp(1, unit="ns")])


def test_numbers_that_no_dtype_holds_are_compared_exactly(rng):
    items = [
        2**70 + 1,
        2**70,
        2.0**70,
        Decimal("-0.10"),
        Decimal("-0.1"),
        -0.1,
        0,
        -(10**30),
        np.inf,
    ]
    items += [
        Decimal(int(digits)).scaleb(int(power)) for digits, power in rng.integers(-12, 12, (99, 2))
    ]
    assert kvsort.argsort(items).tolist() == sorted(range(len(items)), key=items.__getitem__)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (lambda: pa.table({"a": pa.array([5, None, 1]).dictionary_encode()}), "column 'a'"),
        (lambda: pa.table({"a": pa.array([0.5, None]).dictionary_encode()}), "column 'a'"),
        (lambda: pl.DataFrame({"a": [Decimal(2**60 + 1)], "b": [0.5]}), "column 'a'"),
        (lambda: [np.int64(2**60 + 1), np.int64(2**60), np.nan], "would round"),
        (lambda: [np.int64(-(2**60) - 1), np.uint64(2**60)], "would round"),
        (lambda: [2**60 + 1, 1j], "would round"),
        (lambda: pl.Series([1], dtype=pl.Int128), "128-bit"),
        (lambda: pl.DataFrame({"a": pl.Series([1], dtype=pl.Int128)}), "128-bit"),
        (lambda: pl.LazyFrame({"a": [1]}), "lazy frame"),
    ],
)
def test_what_numpy_would_change_is_refused(keys, message):
    for call in lambda: kvsort.sort(keys(), 0), lambda: kvsort.sort_by_key([0], keys(), out=(0, 0)):
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.parametrize(
    "name", [name for name in dir(ml_dtypes) if name.startswith(("int", "uint"))]
)
def test_narrow_integers_are_refused(name):
    with pytest.raises(TypeError, match="keys must be"):
        kvsort.sort(np.zeros(2, getattr(ml_dtypes, name)))


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_nested_tensors_are_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="nested"):
        kvsort.sort(torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]))


@pytest.mark.parametrize(
    "items", [["a", 1], ["a\0", "b"], [b"a\0", b"b"], ["a", b"b"], [["a", 1], ["b", 2]]]
)
def test_lists_of_values_come_back_as_given(items):
    assert kvsort.sort_by_key([1, 0], items)[1].tolist() == items[::-1]


def test_every_kind_within_a_compound_key():
    keys = ["b", "a", "b", "b"], pd.array([None, 1, 2, 2], "Int8"), np.array([0, 0, 2j, 1j])
    assert kvsort.argsort(keys, descending=(False, False, False)).tolist() == [1, 3, 2, 0]
    assert kvsort.lexsort(keys[::-1]).tolist() == [1, 3, 2, 0]
    assert kvsort.argsort(keys, offsets=[0, 1, 4]).tolist() == [0, 1, 3, 2]
    assert [items_of(each)[-1] for each in kvsort.sort(keys)] == ["b", None, 0]


@pytest.mark.parametrize(
    ("library", "absent", "frame"),
    [
        ("pandas", "pyarrow polars", "DataFrame"),
        ("polars", "pyarrow pandas", "DataFrame"),
        ("pyarrow", "pandas polars", "table"),
    ],
)
def test_each_library_without_the_others(library, absent, frame):
    assert run_script(f"""
        import sys

        class Absent:
            def find_spec(self, name, *_):
                if name in {absent.split()}:
                    raise ModuleNotFoundError(name)

        sys.meta_path.insert(0, Absent())
        import {library}
        table = {library}.{frame}({{"name": ["b", None, "a", "a"], "count": [1, 2, None, 0]}})
        print(*kvsort.argsort_table(table, ["name", "count"]), *kvsort.sort(table["name"])[:3])
        print(type(kvsort.sort_table(table, "name")) is type(table))
    """) == ["3 2 0 1 a a b", "True"]
