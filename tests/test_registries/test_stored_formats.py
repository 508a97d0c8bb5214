"""What users store. The fixtures were written by released code: add to them, never remake them."""

import json
import os
import pickle
import pickletools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import registries
from registries import Calibrator, FingerprintLookup, Outcome, TensorKey, TensorMap

from .support import state_of
from .unchanged_keys import UNCHANGED

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = FIXTURES / "calibrator-1.json"


def sample_calibrator():
    calibrator = Calibrator()
    calibrator.observe("activations", [-1.5, 0, 0.25, 0.25, 3, np.nan, np.inf])
    calibrator.observe("重み", [[1, np.nan], [-2, np.nan]], channel_axis=1)
    calibrator.report_min_max("reported", -np.inf, 6)
    calibrator.observe("unseen", [])
    return calibrator


def coarse_calibrator():
    """Has more values than bins, and so pins the number of bins and how they coarsen."""
    calibrator = Calibrator()
    calibrator.observe("x", np.arange(2, 4099).view(np.float64))
    return calibrator


def sample_registries():
    lookup = FingerprintLookup()
    for key, intermediate in (1, 10), (1, 11), (2**64 - 1, 20), (3, 30):
        lookup.register_key_and_intermediate(key, intermediate)
    lookup.register_intermediate_and_value(10, "text")
    lookup.register_intermediate_and_value(20, b"bytes")
    arrays = np.int32([[1, 2]]), ["é"], np.ones(2, ml_dtypes.bfloat16), np.ones(1, "u1,f4")
    calibrator = sample_calibrator()
    return {
        "lookup": lookup,
        "key": TensorKey(np.float32([0.5, -0.0])),
        "map": TensorMap((array, number) for number, array in enumerate(arrays)),
        "calibrator": calibrator,
        "results": [Outcome.KEY_TAKEN, calibrator.counts("重み")],
    }


def test_version_1_files_load():
    loaded = Calibrator.load(SAVED)
    assert state_of(loaded) == state_of(sample_calibrator())
    assert loaded.get_range("activations", "percentile", percentile=75) == (0, 0.25)
    assert state_of(Calibrator.load(FIXTURES / "coarse-1.json")) == state_of(coarse_calibrator())


def test_version_1_pickles_load():
    loaded = pickle.loads((FIXTURES / "registries-1.pickle").read_bytes())
    expected = sample_registries()
    for name in ("lookup", "key", "map", "calibrator"):
        assert repr(state_of(loaded[name])) == repr(state_of(expected[name]))
    assert (loaded["map"], loaded["results"]) == (expected["map"], expected["results"])
    assert loaded["lookup"].register_intermediate_and_value(11, "other") is Outcome.KEY_TAKEN
    assert loaded["lookup"].register_intermediate_and_value(30, "late")


def test_version_1_results_load():
    loaded = pickle.loads((FIXTURES / "results-1.pickle").read_bytes())
    assert repr(loaded["scalar"]) == f"Quantization(scale={4 / 255}, zero_point=64)"
    np.testing.assert_equal(loaded["channels"]._asdict(), {"scale": [1, 2], "zero_point": [0, 0]})
    np.testing.assert_equal(loaded["histogram"]._asdict(), {"edges": [-1, 1, 3], "counts": [2, 1]})
    assert loaded["outcomes"] == list(Outcome)
    assert loaded["function"] is registries.default_calibrator
    assert loaded["method"]("x") == (-1, 3)
    for ranges_only in loaded["ranges only"], Calibrator.load(FIXTURES / "ranges-only-1.json"):
        assert repr(ranges_only) == "<Calibrator (ranges only): 2 values in 'x'>"


def test_a_version_1_map_has_each_entry_under_the_array_that_it_stored():
    loaded = pickle.loads((FIXTURES / "results-1.pickle").read_bytes())
    stored = [[[1], [2]], [3], ["1", "a"], [b"a"], np.float32([[1], [2]]), [1, np.nan], ["x\0"]]
    values = ["frame", "indexed", "mixed", "NUL", "dtypes", "null", "text"]
    assert [loaded["map"][array] for array in stored] == values
    keys = list(map(TensorKey, stored))
    assert list(map(list, loaded["views"])) == [keys, values, list(zip(keys, values, strict=True))]


def test_version_2_pickles_load():
    loaded = pickle.loads((FIXTURES / "registries-2.pickle").read_bytes())
    calibrator = Calibrator()
    calibrator.observe("x", [-1, 0, 3, np.nan])
    assert state_of(loaded["calibrator"]) == state_of(calibrator)
    assert loaded["lookup"].items() == [(1, "text")]
    table = calibrator.summary(method="minmax")
    expected = [table, table[0], calibrator.counts("x"), calibrator.histogram("x", 2)]
    expected.append(calibrator.quantization("x"))
    expected.append(registries.quantization_of([[7, -14]], "int4", axis=0, symmetric=True))
    expected += [registries.CacheInfo(1, 1, 128, 1), Outcome.KEY_TAKEN]
    assert list(map(repr, loaded["results"])) == list(map(repr, expected))
    assert all(thing is getattr(registries, name) for name, thing in loaded["public"].items())
    counts, get_range, *functions, load, get, lookup = loaded["methods"]
    assert (counts("x"), get_range("x")) == ((3, 1, 0), (-1, 3))
    assert functions == [getattr(Calibrator, function.__name__) for function in functions]
    assert (load, get, lookup) == (Calibrator.load, TensorMap.get, FingerprintLookup.lookup)


def test_version_3_methods_load():
    """A method that is pickled without its object names the private module that defines it."""
    loaded = pickle.loads((FIXTURES / "registries-3.pickle").read_bytes())["functions"]
    assert loaded == [Calibrator.observe, Calibrator.counts, TensorMap.get, TensorKey.__hash__]


def test_a_version_2_observer_loads():
    pytest.importorskip("torchao")
    loaded = pickle.loads((FIXTURES / "observer-2.pickle").read_bytes())
    assert loaded["observer"].calculate_qparams() == (2, 1)
    assert loaded["observing"] is registries.torch.observing


@pytest.mark.parametrize("name", UNCHANGED)
def test_version_1_fingerprints_hold(name):
    expected = json.loads((FIXTURES / "fingerprints-1.json").read_bytes())[name]
    assert TensorKey(UNCHANGED[name]).fingerprint == int(expected, 16)


def test_every_public_thing_pickles_by_a_public_name():
    calibrator, table = sample_calibrator(), TensorMap([([1, "a"], 1)])
    things = [getattr(registries, name) for name in registries.__all__]
    things += [calibrator.summary(), calibrator.histogram("activations"), calibrator.counts]
    things += [
        registries.quantization_of([[1]], "int4", axis=0),
        registries.memoize(len).cache_info(),
    ]
    data = pickle.dumps([*things, table.keys(), table.values(), table.items()])
    assert b"registries._" not in data
    assert repr(pickle.loads(data)[: len(things)]) == repr(things)


def test_pickles_name_no_private_module():
    texts = [str(text) for _, text, _ in pickletools.genops(pickle.dumps(sample_registries()))]
    assert {text for text in texts if text.startswith(("registries", "kvsort."))} == {"registries"}


@pytest.mark.parametrize("name", ["lookup", "key", "map", "calibrator"])
def test_a_newer_pickle_is_refused(name):
    registry = sample_registries()[name]
    with pytest.raises(ValueError, match=r"version 2, newer .* upgrade"):
        object.__new__(type(registry)).__setstate__({**state_of(registry), "version": 2})


def test_any_text_is_a_name(tmp_path):
    calibrator = Calibrator(histogram=False)
    for name in [
        "",
        "1",
        "null",
        "a/../b",
        'q"\n\0',
        "é",
        "e\u0301",
        "😀",
        "\ud83d\ude00",
        "\udc80",
    ]:
        calibrator.observe(name, [0.1, len(name)])
    calibrator.save(tmp_path / "file")
    assert state_of(Calibrator.load(tmp_path / "file")) == state_of(calibrator)
    assert "😀".encode() in (tmp_path / "file").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_loads(tmp_path, encoding):
    text = json.dumps(json.loads(SAVED.read_bytes()), indent=2, sort_keys=True, ensure_ascii=False)
    (tmp_path / "file").write_text(text, encoding, newline="\r\n")
    assert state_of(Calibrator.load(tmp_path / "file")) == state_of(sample_calibrator())


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch, step):
    def fail(*arguments):
        raise OSError("disk full")

    sample_calibrator().save(tmp_path / "file")
    monkeypatch.setattr(os, step, fail)
    other = Calibrator()
    other.observe("other", [1])
    with pytest.raises(OSError, match="disk full"):
        other.save(tmp_path / "file")
    assert state_of(Calibrator.load(tmp_path / "file")) == state_of(sample_calibrator())
    assert os.listdir(tmp_path) == ["file"]


def test_an_empty_calibrator_replaces_only_an_empty_one(tmp_path):
    for calibrator in Calibrator(), Calibrator(histogram=False), sample_calibrator():
        calibrator.save(tmp_path / "file")
    with pytest.raises(ValueError, match=r"is empty, and would replace .*file"):
        Calibrator().save(tmp_path / "file")
    assert state_of(Calibrator.load(tmp_path / "file")) == state_of(sample_calibrator())


def test_saving_keeps_links_and_permissions_and_names_a_bad_path(tmp_path):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    sample_calibrator().save(tmp_path / "link")
    assert Calibrator.load(tmp_path / "file").names() == sample_calibrator().names()
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match=r"missing.wanted"):
        Calibrator().save(tmp_path / "missing" / "wanted")


def assert_refused(tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        Calibrator.load(tmp_path / "file")


def test_every_cut_is_reported(tmp_path):
    data = SAVED.read_bytes().rstrip()
    for length in range(len(data)):
        assert_refused(tmp_path, data[:length], "is truncated")


def test_foreign_files_are_refused_and_not_run(tmp_path):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for data in pickle.dumps(MakesDirectory()), b"PK\3\4", b"[1]", b'{"a": 1}', b"[" * 10**5:
        assert_refused(tmp_path, data, "not a calibrator file")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2, newer"),
        ('"version": 1', '"version": "1"', "format version is '1'"),
        ('"histogram": true', '"histogram": false', "histogram is unexpected"),
        ('"reported"', '"activations"', r"names\[1\]: .* twice"),
        ('"reported"', "7", "name must be text"),
        ('"low": -1.5', '"low": NaN', "low must hold numbers"),
        ('"low": -1.5', '"low": 9', "low is above high"),
        ('"low": -1.5', '"low": -9', "range and the bins disagree"),
        ('"low": -1.5', '"low": [-1.5]', "numbers of channels"),
        ('"low": -1.5, ', "", "'low' is missing"),
        ('"finite": 5', '"finite": 6', "do not add up"),
        ('"nan": 1', '"nan": -1', "nan must be from 0"),
        ('"shift": 0', '"shift": 53', "shift must be from 0 to 52"),
        ("[1, 2, 1]", "[1, 2.0, 1]", "counts must hold integers"),
        ("[1, 2, 1]", "[1, 3]", "differ in length"),
        ("[1, 2, 1]", "[1, 4, -1]", "must be positive"),
    ],
)
def test_damage_is_named(tmp_path, old, new, message):
    assert_refused(tmp_path, SAVED.read_bytes().replace(old.encode(), new.encode(), 1), message)
