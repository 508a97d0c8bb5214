"""Text and bytes, in every container, against Python's `sorted`."""

import ctypes
import itertools
import mmap

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kvsort
from kvsort._text.sorting import MAX_RUN_FOR_ONE_THREAD
from tests.test_kvsort.matrix.kinds import items_of
from tests.test_kvsort.oracle import OPTIONS
from tests.test_kvsort.support import THREADED

ALPHABETS = ["ab", "\0a", "a\0é\xff", "az\uffff\U00010000\U0010ffff"]


def words(rng, count, alphabet, nulls=0.0):
    """Many share a long start, are a start of another, or are equal."""

    def word(longest):
        return "".join(alphabet[i] for i in rng.integers(0, len(alphabet), rng.integers(longest)))

    stems = ["", *(word(40) for _ in range(5))]
    each = [stems[rng.integers(6)] + word(12) for _ in range(count)]
    return [None if rng.random() < nulls else item for item in each]


def expected_order(items, descending=False, ordering="total"):
    real = [i for i, item in enumerate(items) if item is not None]
    real.sort(key=items.__getitem__, reverse=descending)
    nulls = [i for i, item in enumerate(items) if item is None]
    return nulls + real if descending and ordering == "total" else real + nulls


def chunked(items, kind, encode=False):
    """Sliced chunks, an empty one among them, each with a dictionary of its own."""
    cuts = [0, len(items) // 3, len(items) // 3, len(items)]
    chunks = [pa.array([None, *items[a:b], None], kind) for a, b in itertools.pairwise(cuts)]
    return pa.chunked_array([(c.dictionary_encode() if encode else c)[1:-1] for c in chunks])


TEXT = {
    "list": list,
    "objects": lambda items: np.array(items, object),
    "StringDType": lambda items: np.array(items, np.dtypes.StringDType(na_object=None)),
    "pandas": lambda items: pd.Series(items, dtype="str"),
    "pandas python": lambda items: pd.Series(items, dtype="string[python]"),
    "polars": lambda items: pl.Series(["x", *items], dtype=pl.String)[1:],
    "polars categories": lambda items: pl.Series(items, dtype=pl.Categorical),
    "arrow": lambda items: pa.array(items, pa.string()),
    "large": lambda items: chunked(items, pa.large_string()),
    "views": lambda items: chunked(items, pa.string_view()),
    "dictionaries": lambda items: chunked(items, pa.string(), True),
}
BYTES = {
    "list": list,
    "polars": lambda items: pl.Series(items, dtype=pl.Binary),
    "arrow": lambda items: chunked(items, pa.binary()),
    "views": lambda items: chunked(items, pa.binary_view()),
}


def check(container, items):
    keys = container(items)
    for options in OPTIONS:
        assert kvsort.argsort(keys, **options).tolist() == expected_order(items, **options)
    found = items_of(kvsort.sort(keys))
    assert found == [items[i] for i in expected_order(items)]


@pytest.mark.parametrize("container", TEXT)
def test_text(rng, container):
    for alphabet in ALPHABETS:
        for count, nulls in (0, 0), (1, 0), (5, 1), (700, 0), (700, 0.2):
            check(TEXT[container], words(rng, count, alphabet, nulls))


@pytest.mark.parametrize("container", BYTES)
def test_bytes(rng, container):
    for alphabet in ALPHABETS[:3]:
        items = words(rng, 700, alphabet, 0.1)
        check(
            BYTES[container], [None if item is None else item.encode("latin-1") for item in items]
        )


@pytest.mark.parametrize("dtype", ["U", ">U60", "S"])
def test_numpys_padded_strings_along_any_axis(rng, dtype):
    for alphabet in ALPHABETS[:2] if dtype == "S" else ALPHABETS:
        keys = np.array(words(rng, 1200, alphabet), dtype).reshape(30, 40)
        for given, axis in (keys, 0), (keys, 1), (keys.T, None), (keys[::2, ::3], 0):
            expected = np.argsort(np.array(given.tolist(), object), axis, kind="stable")
            np.testing.assert_array_equal(kvsort.argsort(given, axis), expected)
        assert kvsort.sort(keys).dtype == keys.dtype


def test_long_runs_on_threads(rng, threads):
    stems = np.array(["", "shared/" * 9, "shared/" * 9 + "and/more/than/that/"], "S")
    count = 5 * MAX_RUN_FOR_ONE_THREAD
    keys = np.strings.add(rng.choice(stems, count), rng.integers(0, 50_000, count).astype("S5"))
    np.testing.assert_array_equal(
        kvsort.argsort(keys, threads=threads), np.argsort(keys, kind="stable")
    )


@pytest.mark.parametrize(
    "items",
    [
        ["same" * 20] * 100_000,
        ["b", "a" * 5_000_000, "a", "a" * 5_000_000 + "\0"] + ["ab"] * 50_000,
        ["a" * length for length in range(3000, 0, -1)],
        ["k\0z", "k\0a", "k\0m"],
        ["\ud800", "\ue000", "\ud7ff"],
    ],
    ids=["equal", "huge", "staircase", "NULs", "surrogates"],
)
def test_hard_strings(items):
    for container in [list] if "\ud800" in items else [list, pa.array, TEXT["StringDType"]]:
        assert kvsort.argsort(container(items)).tolist() == expected_order(items)


def test_strings_at_the_very_ends_of_a_mapping():
    memory = np.frombuffer(mmap.mmap(-1, mmap.PAGESIZE), "S1")
    memory[:] = np.resize(np.array([b"c", b"b", b"a"]), memory.size)
    np.testing.assert_array_equal(kvsort.argsort(memory), np.argsort(memory, kind="stable"))


@pytest.mark.parametrize("entries", [1, 20, 5000])
def test_many_more_rows_than_a_dictionary_has_entries(rng, entries, threads):
    names = np.array([f"name {number:05}" for number in range(entries)], object)
    chosen = rng.integers(0, -(-entries // 2), THREADED)
    rows = pa.DictionaryArray.from_arrays(chosen, pa.array(names))
    found = kvsort.isin(pa.array(names), rows, threads=threads)
    assert found.tolist() == np.isin(np.arange(entries), chosen).tolist()
    assert kvsort.searchsorted(pa.array(names), rows, threads=threads).tolist() == chosen.tolist()


def test_nulls_of_numpys_strings():
    as_nan, as_text = (np.dtypes.StringDType(na_object=null) for null in (np.nan, "m"))
    assert kvsort.argsort(np.array(["z", np.nan, "a"], as_nan)).tolist() == [2, 0, 1]
    assert kvsort.argsort(np.array(["z", "m", "a"], as_text)).tolist() == [2, 1, 0]
    assert kvsort.argsort(["z", np.nan, pd.NA, "a"]).tolist() == [3, 0, 1, 2]


def test_fixed_size_binary():
    keys = pa.array([b"zz", b"b\0", None, b"a\xff"], pa.binary(2))[1:]
    assert kvsort.sort(keys).tolist() == [b"a\xff", b"b\0", None]


def damaged(column, at, value):
    """After Arrow has checked it."""
    ctypes.c_int32.from_address(column.buffers()[1].address + 4 * at).value = value
    return column


@pytest.mark.parametrize(
    ("make", "at", "value"),
    [
        (lambda: pa.array(["ab", "cd", "ef"]), 1, 1 << 30),
        (lambda: pa.array(["ab", "cd", "ef"]), 1, -1),
        (lambda: pa.array(["ab", "cd", "ef"]), 2, 1),
        (lambda: pa.array(["a" * 20], pa.string_view()), 0, 1 << 20),
        (lambda: pa.array(["a" * 20], pa.string_view()), 0, -1),
        (lambda: pa.array(["a" * 20], pa.string_view()), 2, 5),
        (lambda: pa.array(["a" * 20], pa.string_view()), 3, 1 << 20),
        (lambda: pa.array(["a", "b"]).dictionary_encode(), 0, 2),
        (lambda: pa.array(["a", "b"]).dictionary_encode(), 0, -1),
    ],
)
def test_damaged_columns_are_refused(make, at, value):
    with pytest.raises(ValueError, match="keys is damaged"):
        kvsort.argsort(damaged(make(), at, value))
