"""Memory that is another library's stays alive for as long as kvsort reads it."""

import datetime as dt
import re
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import kvsort
from kvsort._columns.text import packed
from kvsort._containers import as_keys
from kvsort._host.borrowing import borrowed
from tests.test_kvsort.matrix.containers import Fleeting
from tests.test_kvsort.support import ROOT

READERS = ("_containers", "_columns", "_text", "_keys")
NUMBERS = [30, 10, 20]
NESTED = {
    "field": pa.array([{"a": n} for n in NUMBERS]),
    "field of times": pa.array([{"a": dt.datetime(2000 + n, 1, 1)} for n in NUMBERS]),
    "field of a field": pa.array([{"a": {"b": n}} for n in NUMBERS]),
    "dictionary": pa.array(NUMBERS).dictionary_encode(),
    "dictionary in a field": pa.StructArray.from_arrays(
        [pa.array([f"word {n}" for n in NUMBERS]).dictionary_encode()], "a"
    ),
}


@pytest.mark.parametrize("name", NESTED)
def test_children_and_dictionaries_outlive_the_export(name):
    assert kvsort.argsort(Fleeting(NESTED[name])).tolist() == [1, 2, 0]


def test_an_array_holds_the_owner_of_its_memory():
    class Owner:
        memory = np.arange(4)

    owner = Owner()
    watch, view = weakref.ref(owner), borrowed(owner, owner.memory.ctypes.data, np.int64, 4)[1:]
    del owner
    assert (watch() is not None, view.tolist()) == (True, [1, 2, 3])
    del view
    assert watch() is None


def test_strings_outlive_the_column_that_they_were_taken_from():
    words = [f"a word that is too long for a view to hold, number {n}" for n in range(50)]
    for kind in pa.string(), pa.string_view():
        text = as_keys(Fleeting(pa.array(words, kind)), "keys")
        taken, extents = text.take(np.array([7, 3])), text.extents(np.array([5]))
        del text
        assert taken.items().tolist() == [words[7], words[3]]
        del taken
        assert packed(extents)[1].tobytes() == words[5].encode()


def test_one_module_turns_addresses_into_arrays():
    """`np.frombuffer` holds what it is given, but nanoarrow's views do not hold their memory."""
    unsafe = re.compile(r"from_address|string_at|ctypeslib|view\.buffer\(")
    sources = (path for top in ("kvsort", "registries") for path in (ROOT / top).rglob("*.py"))
    assert [path.name for path in sources if unsafe.search(path.read_text())] == ["borrowing.py"]
    readers = (path for top in READERS for path in (ROOT / "kvsort" / top).glob("*.py"))
    assert not [path.name for path in readers if ".ctypes.data" in path.read_text()]


def test_an_empty_slot_among_objects_is_none():
    words = np.add(np.array(["b", "a", "c"], object), "!", where=[True, False, True], out=None)
    assert kvsort.sort(words).tolist() == ["b!", "c!", None]
    assert kvsort.isin(words, words).tolist() == [True, False, True]


@pytest.mark.parametrize("code", [-1, -128, 127])
@pytest.mark.parametrize("ordered", [False, True])
def test_codes_that_change_after_their_check_stay_in_the_dictionary(code, ordered):
    words = ["a", "b", "c"]
    categorical = pd.Categorical.from_codes(np.int8([2, 0, 1] * 20), words, ordered)
    column = as_keys(categorical, "keys")
    assert np.shares_memory(column.indices, categorical._codes)
    categorical._codes[:] = code
    assert {*column.expanded().items(), *column.items()} <= {*words}
    assert kvsort.isin(words, column).sum() == 1
    assert kvsort.argsort(column).tolist() == [*range(60)]


def test_a_mask_may_have_any_byte_for_true():
    mask = np.uint8([255] + [0] * 39).view(bool)
    for keys in np.ma.array(np.arange(40), mask=mask), pd.arrays.IntegerArray(np.arange(40), mask):
        assert kvsort.nanmedian(keys) == 20
        assert kvsort.argsort(keys).tolist() == [*range(1, 40), 0]
        assert kvsort.isin(keys, [0, 1]).sum() == 1
