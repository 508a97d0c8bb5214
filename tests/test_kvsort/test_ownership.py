"""Memory that is another library's stays alive for as long as kvsort reads it."""

import datetime as dt

import pyarrow as pa
import pytest

import kvsort
from tests.test_kvsort.matrix.containers import Fleeting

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
