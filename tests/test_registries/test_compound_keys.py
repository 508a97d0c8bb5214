"""Keys that one array cannot hold: frames, indexes, nulls, and lists that NumPy would alter."""

import datetime
import enum
import itertools
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from registries import TensorKey, TensorMap

from .support import QUICK, round_trip
from .test_tensor_key import assert_one_key

Colour = enum.Enum("Colour", ["RED", "BLUE"])
DAYS = pd.date_range("2020-01-01", periods=2)
FRAME = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
LISTS = [
    *([1, "a"], ["1", "a"], [1.0, "a"], [True, "a"], [b"1", "a"], [b"\xff", "a"], [[1], "a"]),
    *([b"a\0"], [b"a"], ["a\0"], ["a"], [["a\0"]], "a\0", "a", [np.array(["a"]), ["a\0"]]),
    *([2**60 + 1, 0.5], [2**60, 0.5], [np.int64(2**60 + 1), np.nan], [np.int64(2**60), np.nan]),
    *([2**60 + 1, 1j], [2**60, 1j], [2**63 + 1, -1], [2**70], [2**70 + 1], [10**5000]),
    *([7, None], [None, 7], [7.0, None], [7, np.nan], [None], [[None]], [[7, None], [None, 7]]),
    *([np.timedelta64(1, "s"), 1], [np.timedelta64(1, "s")] * 2, [Decimal(1)], [Decimal("1.0")]),
    [np.datetime64("9999-01-01"), np.datetime64(0, "ns")],
    np.array([np.datetime64("9999-01-01").astype("M8[ns]"), np.datetime64(0, "ns")]),
    *([datetime.date(2020, 1, 1)], [datetime.datetime(2020, 1, 1)], [DAYS[0].tz_localize("UTC")]),
    *((np.int8([1]), np.int64([2])), (np.int64([1]), np.int8([2])), np.int64([[1], [2]])),
    *([np.float32([1]), [2.0]], [np.zeros(0, "i4"), []], [[], []], [np.int8([1]), np.array(["a"])]),
    *([[1], [2, 3]], [[1, 2], [3]], [1, [2, 3]], [[[1]], [2, 3]], (np.ones(2), np.ones(3))),
]
FRAMES = [
    *(FRAME, FRAME.to_numpy(), [FRAME], FRAME.rename(columns={"a": "c"}), FRAME[["b", "a"]]),
    *(FRAME.set_axis(["a", "a"], axis=1), FRAME.set_axis([5, 6]), FRAME.rename_axis("id")),
    *(FRAME.astype({"a": kind}) for kind in ("f8", "Int64", "category", object)),
    *(FRAME.set_axis(names, axis=1) for names in ([0, 1], ["0", "1"], [0, "1"], list(Colour))),
    FRAME.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]), axis=1),
    *(FRAME[[]], FRAME[[]][:1], FRAME[:0], FRAME.assign(b=["x", None]), FRAME.assign(b=["x", ""])),
    *(FRAME.assign(b=pd.Series(items, dtype=object)) for items in ([1, 2.5], [1.0, 2.5])),
    *(FRAME.assign(b=pd.Categorical(["x"] * 2, list(names))) for names in ("xy", "yx", "x")),
    *(FRAME.assign(b=DAYS.tz_localize(zone)) for zone in (None, "UTC", "Europe/London")),
    *(make({name: [1]}) for make in (pl.DataFrame, pa.table) for name in ("price", "qty")),
    *(pa.record_batch({"c": [1]}), pl.DataFrame({"a": [2**60 + 1], "b": [0.5]})),
    *(pl.DataFrame({"a": [2**60], "b": [0.5]}), pl.DataFrame()),
    *(pa.table({"a": pa.array([5, item, 1]).dictionary_encode()}) for item in (None, 1, 5)),
]
INDEXES = [[1, 0], [0.0, 1.0], [False, True], ["a", "b"], DAYS, DAYS.to_period("D"), DAYS.date]
INDEXES += [pd.cut([1, 2], 2), pd.cut([1, 3], 2), pd.interval_range(0, 2), [["a", "a"], [1, 2]]]
COLUMNS = [
    *(pd.Series([8, 9], index=index) for index in [None, *INDEXES]),
    *(pl.Series([1.0, None]), pl.Series([1.0, np.nan]), pl.Series([1, None], dtype=pl.Int8)),
    *(pa.array([1, None], pa.int16()), pd.Series([1, None], dtype="Int32"), pa.array([True, None])),
    *(pl.Series(["x\0"]), pl.Series(["x"]), pd.Series(["x", None]), pd.Series(["x", "None"])),
    *(pl.Series([item], dtype=pl.Array(pl.Float32, 1)) for item in ([None], [np.nan], None)),
    *(pl.Series(items) for items in ([[4], [5, 6]], [[4, 5], [6]], [[4], [], [5, 6]], [{"p": 1}])),
    *(pa.array(items) for items in ([[4.0], [None]], [[4.0], [np.nan]], [[4.0], None], [{"q": 1}])),
    *(pl.Series([tick]).cast(pl.Time) for tick in (1, 2)),
    *(pa.array([tick], pa.time64("ns")) for tick in (1, 2)),
    *(pl.Series([number], dtype=pl.Int128) for number in (2**100, 2**100 + 1)),
    *(pa.array([[(key, 1)]], pa.map_(pa.string(), pa.int8())) for key in "kl"),
    *(pd.Series(DAYS, dtype=f"timestamp[s, {zone}][pyarrow]") for zone in ("UTC", "Europe/London")),
    pa.array([Decimal("1.5"), None]),
]
DIFFERENT = LISTS + FRAMES + COLUMNS


def test_inputs_that_differ_are_never_one_key():
    keys = [TensorKey(each) for each in DIFFERENT]
    pairs = itertools.combinations(enumerate(keys), 2)
    assert [(i, j) for (i, a), (j, b) in pairs if a == b or a.fingerprint == b.fingerprint] == []
    table = TensorMap(zip(DIFFERENT, itertools.count()))
    for same in table, round_trip(table):
        assert [same[each] for each in DIFFERENT] == list(range(len(keys)))
    assert b"registries._" not in pickle.dumps(table)
    assert not any(key.array.flags.writeable or len(repr(key)) > 90 for key in keys)


scalars = st.none() | st.sampled_from([0, 1, "0", "", "\0", b"0", b"", b"\0", 2**70])


@QUICK
@given(st.lists(st.lists(st.recursive(scalars, st.lists, max_leaves=4), max_size=3), max_size=30))
def test_nested_lists_are_one_key_when_they_are_equal(lists):
    table = TensorMap((each, each) for each in lists)
    assert [table[each] for each in lists] == lists


def test_a_list_and_a_column_with_the_same_nulls_are_one_key():
    dictionary = pa.DictionaryArray.from_arrays([1, 0], [None, 3])
    columns = pl.Series([3, None]), pa.chunked_array([[3], [None]], pa.int64()), dictionary
    assert_one_key([3, None], (3, pd.NA), pd.Series([3, None], dtype="Int64"), *columns)
    text = ["a\0", None]
    assert_one_key(text, pl.Series(text), pa.array(text, pa.string_view()), pd.Categorical(text))
    assert_one_key([b"a\0"], np.array([b"a\0"], object), pa.array([b"a\0"]))


def test_how_a_frame_was_made_does_not_matter():
    assert_one_key(FRAME, pd.DataFrame(FRAME.to_numpy(), [0, 1], ["a", "b"]), FRAME[::-1][::-1])
    table = pa.table({"a": [1.5, None], "b": ["x", "y"]})
    assert_one_key(table, table.to_batches()[0], pa.concat_tables([table[:1], table[1:]]))
    hidden = [pd.arrays.IntegerArray(np.array([n]), np.array([True])) for n in (1, 2)]
    assert_one_key(*hidden)


def test_a_compound_key_is_a_snapshot():
    frame, arrays = FRAME.copy(), (np.ones(2), np.array(["a"], object))
    keys = TensorKey(frame), TensorKey(arrays)
    frame.iloc[0, 0], arrays[0][0], arrays[1][0] = 9, 9, "b"
    assert round_trip(keys) == keys == (TensorKey(FRAME), TensorKey((np.ones(2), ["a"])))


def test_the_array_of_a_compound_key_has_its_values():
    for each in FRAME, FRAME.astype({"a": "f4"}), pd.Series([1], ["a"]), pl.Series([1.0, None]):
        np.testing.assert_array_equal(TensorKey(each).array, np.asarray(each), strict=True)
    assert TensorKey([1, "a", None]).array.tolist() == [1, "a", None]
    table = TensorMap([(FRAME, 0), (FRAME.to_numpy(), 1)])
    assert table.stack_keys().tolist() == [[[1, 3], [2, 4]]] * 2


def test_parts_are_compared_in_full():
    one, other = TensorKey([1, "a"]), TensorKey([2, "a"])
    other._content.data, other._content.fingerprint = one._content.data, one.fingerprint
    assert one != other


# Users store fingerprints: these values may never change.
def test_golden_fingerprints():
    def combined(header, *parts):
        data = b"".join(TensorKey(part).fingerprint.to_bytes(8, "little") for part in parts)
        return xxhash.xxh3_64_intdigest(header + data)

    assert TensorKey([1, "a"]).fingerprint == combined(b'{"items":2}\n', 1, "a")
    assert TensorKey([1, None]).fingerprint == combined(b'{"nullable":2}\n', [False, True], [1])
    tables = pd.DataFrame({"a": [1]}), pl.DataFrame({"a": [1]}), pd.Series([1], [5])
    assert [hex(TensorKey(table).fingerprint) for table in tables] == [
        "0x4ff20e11ce8d7ea9",
        "0x532f111dd783feae",
        "0x69cd551cd7d6b87f",
    ]


@pytest.mark.parametrize(
    "value", [[1, object()], [{"a": 1}], [np.ma.array([1]), 1], pd.Series([{}])]
)
def test_other_objects_are_refused(value):
    with pytest.raises(TypeError, match="key"):
        TensorMap()[value] = 1
