"""Fingerprints of frames and columns. These also run on the oldest pandas, Polars and pyarrow."""

import json
import pickle
from pathlib import Path

import pytest

from registries import TensorKey

from .unchanged_columns import COLUMNS, column_and_frame
from .unchanged_text import TEXT, uneven

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", COLUMNS)
def test_version_2_fingerprints_hold(name):
    expected = json.loads((FIXTURES / "fingerprints-2.json").read_bytes())[name]
    assert [f"{TensorKey(each).fingerprint:#018x}" for each in column_and_frame(name)] == expected


def test_a_version_2_map_finds_its_frames():
    loaded = pickle.loads((FIXTURES / "registries-2.pickle").read_bytes())
    keys, names, items = map(list, loaded["views"])
    assert len(names) == 7
    assert [loaded["map"][column_and_frame(name)[1]] for name in names] == names
    assert items == list(zip(keys, names, strict=True))
    assert loaded["key"] == TensorKey([1, "a", None])


@pytest.mark.parametrize("name", TEXT)
def test_version_3_fingerprints_of_uneven_text_hold(name):
    expected = json.loads((FIXTURES / "fingerprints-3.json").read_bytes())[name]
    assert f"{TensorKey(TEXT[name](uneven(200, 1000))).fingerprint:#018x}" == expected


def test_a_version_3_map_finds_its_text():
    loaded = pickle.loads((FIXTURES / "registries-3.pickle").read_bytes())["map"]
    names = ["bytes", "Polars frame", "pandas labels"]
    assert [loaded[TEXT[name](uneven(20, 300))] for name in names] == names
    assert len(loaded) == len(names)
    assert next(iter(loaded)).array.tolist() == TEXT["bytes"](uneven(20, 300))
