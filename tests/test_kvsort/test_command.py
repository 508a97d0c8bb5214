"""`python -m kvsort`."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import kvsort
from kvsort._cli.command import main
from tests.test_kvsort.support import ROOT, finish, run_script, start_python


@pytest.fixture(autouse=True)
def without_repeats(monkeypatch):
    monkeypatch.setattr("kvsort._cli.command.SECONDS_TO_REPEAT", 0)


def saved(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / name, array)
    return [str(folder / f"{name}.npy") for name in arrays]


def test_built_in_data(capsys):
    assert main([]) == 0
    output = capsys.readouterr().out
    for part in "4,000,000 float32 keys", "compiling", "NumPy stable", "equals NumPy's":
        assert part in output


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"keys": np.array([np.nan, -np.nan, 0.0, -0.0], ">f4")}, []),
        ({"keys": np.array([2, "NaT", 1], "M8[s]"), "values": ["b", "c", "a"]}, []),
        ({"keys": np.eye(3).T, "values": np.arange(18).reshape(3, 3, 2)}, ["--axis", "-2"]),
        ({"keys": [2, 1], "values": np.ones(2, np.dtype("u1,f8", align=True))}, ["--threads", "1"]),
        ({"keys": np.zeros(0)}, []),
    ],
)
def test_users_files(tmp_path, capsys, arrays, options):
    assert main(saved(tmp_path, **arrays) + options) == 0
    assert "equals NumPy's" in capsys.readouterr().out


def test_a_wrong_result_would_be_reported(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(kvsort, "sort_by_key", lambda keys, values, *_, **__: (keys, values))
    assert main(saved(tmp_path, keys=[2, 1])) == 1
    assert "differs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"keys": np.zeros(1, "V4")}, "keys must be bool"),
        ({"keys": 1.0}, "axis -1 is out of bounds"),
        ({"keys": [1, 2], "values": [1]}, "shape of values"),
        ({"keys": np.array([None])}, "keys.npy must hold one array without Python objects"),
    ],
)
def test_arrays_that_cannot_be_sorted(tmp_path, capsys, arrays, message):
    assert main(saved(tmp_path, **arrays)) == 2
    assert message in capsys.readouterr().err


def test_files_that_are_not_arrays(tmp_path, capsys):
    (whole,) = saved(tmp_path, whole=np.arange(100))
    np.savez(tmp_path / "archive", keys=[1])
    (tmp_path / "table.csv").write_text("1,2,3,4,5,6\n")
    (tmp_path / "empty.npy").touch()
    with open(whole, "rb") as file:
        (tmp_path / "cut.npy").write_bytes(file.read(500))
    for name in "archive.npz", "table.csv", "empty.npy", "cut.npy", "missing.npy":
        assert main([str(tmp_path / name)]) == 2
        assert name in capsys.readouterr().err
        assert main([str(tmp_path / name), "--output", str(tmp_path / "sorted.npy")]) == 2
        assert name in capsys.readouterr().err


def test_after_compiling_ahead_nothing_is_left_to_compile():
    output, _ = finish(start_python("-m", "kvsort", "--compile"))
    assert "[1/" in output
    assert run_script("""
        from numba.core import event
        from registries import Calibrator
        from tests import patterns
        from tests.test_kvsort.support import LONG, THREADED

        rng = np.random.default_rng(0)
        with event.install_recorder("numba:run_pass") as compilations:
            for dtype in "u1", "i2", "f4", "f8":
                for pattern in patterns.ALL:
                    for shape in (9,), (99, 9), (9, 999), (999, 9), (THREADED,), (LONG, 2):
                        keys = pattern(rng, np.prod(shape), dtype).reshape(shape)
                        kvsort.sort(keys, 0), kvsort.sort(keys), kvsort.rank(keys)
                        kvsort.searchsorted(keys.ravel(), keys)
                        kvsort.sort_by_key(keys, (keys, np.ones(shape, np.uint8)), 0)
                        for index in np.int32, np.int64:
                            kvsort.argsort(keys, 0, index_dtype=index)
                            kvsort.lexsort((keys,) * 3, index_dtype=index)
                            kvsort.top_k(keys, 2, 0, index_dtype=index)
                            kvsort.group(keys.ravel(), index_dtype=index)
                        Calibrator().observe("whole", keys)
                        Calibrator().observe("channels", keys[:999], -1)
                for length in 50_000, 150_000, 5_000_000:
                    keys = patterns.random(rng, length, dtype)
                    for threads in 1, 2:
                        kvsort.sort(keys, threads=threads), kvsort.argsort(keys, threads=threads)
                        kvsort.sort_by_key(keys, keys, threads=threads)
        print(*{e.data["qualname"] for _, e in compilations.buffer})
    """) == [""]


def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for package in "kvsort", "registries", "mangling":
        shutil.copytree(
            ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    install = "-m pip install --quiet --no-deps --no-index --no-build-isolation --target"
    subprocess.run([sys.executable, *install.split(), site, source], check=True)
    assert len(list(site.glob("*/py.typed"))) == 3
    assert run_script(
        "import registries, mangling; print(kvsort.__file__, mangling.mangle_dtype('f4'))", cwd=site
    ) == [f"{site / 'kvsort/__init__.py'} tfdtype$DT_FLOAT"]
    command = start_python("-m", "kvsort", *saved(tmp_path, keys=np.float32([2, 1])), cwd=site)
    assert "equals NumPy's" in finish(command)[0]


def test_bools_whose_true_bytes_are_not_one(tmp_path):
    flags = np.uint8([[2, 0, 255], [1, 7, 0]]).view(bool)
    assert main([*saved(tmp_path, keys=flags, values=flags), "--axis", "0"]) == 0


@pytest.fixture
def pairs(tmp_path, rng, monkeypatch):
    """Files that take several passes, and the command that sorts them into `a.npy` and `b.npy`."""
    monkeypatch.setattr("kvsort._files.files.WORKING_BYTES", 100_000)
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, keys=rng.choice([np.nan, -np.nan, 0.0, -0.0, 1, 2], 9999), values=range(9999))
    return ["keys.npy", "values.npy", "--output", "a.npy", "b.npy"]


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("sign", [1, -1])
def test_output(tmp_path, capsys, pairs, sign):
    before = contents(tmp_path)
    (tmp_path / "a.npy").write_text("an earlier result")
    assert main(pairs + ["--descending"] * (sign < 0)) == 0
    keys = np.load("keys.npy")
    expected = np.argsort(sign * keys, kind="stable")
    assert np.load("a.npy").tobytes() == keys[expected].tobytes()
    assert np.array_equal(np.load("b.npy"), expected)
    assert contents(tmp_path).keys() == {*before, "a.npy", "b.npy"}
    assert contents(tmp_path).items() > before.items()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "keys", [np.zeros((0, 2)), np.array([[3, 1, 2], [0, 5, 4]], ">f4", order="F")]
)
def test_output_of_keys_alone(tmp_path, keys):
    output = tmp_path / "no suffix"
    assert main([*saved(tmp_path, keys=keys), "--axis", "0", "--output", str(output)]) == 0
    assert np.load(output).dtype == keys.dtype
    assert np.array_equal(np.load(output), np.sort(keys, 0))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("./keys.npy", "also an input"),
        ("hard.npy", "also an input"),
        ("soft.npy", "also an input"),
        ("./a.npy", "twice"),
        (".", "regular file"),
        ("missing/b.npy", "folder that does not exist"),
    ],
)
def test_outputs_that_are_refused(tmp_path, capsys, pairs, output, message):
    (tmp_path / "hard.npy").hardlink_to("values.npy")
    (tmp_path / "soft.npy").symlink_to("keys.npy")
    before = contents(tmp_path)
    assert main([*pairs[:-1], output]) == 2
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "line", ["--output a", "k v --output a", "k --output a b", "k --descending", "--compile k"]
)
def test_options_that_do_not_go_together(line):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_trace(tmp_path, capsys, monkeypatch, pairs, stop):
    (tmp_path / "a.npy").write_text("an earlier result")
    before = contents(tmp_path)
    monkeypatch.setattr("kvsort._files.files._sort_bucket", lambda *_: signal.raise_signal(stop))
    assert main(pairs) == 130
    assert "interrupted" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_no_trace(tmp_path, capsys, monkeypatch, pairs):
    def room_for_one(*_):
        if next(calls):
            raise OSError(errno.ENOSPC, "No space left on device")

    before, calls = contents(tmp_path), itertools.count()
    monkeypatch.setattr(os, "posix_fallocate", room_for_one, raising=False)
    assert main(pairs) == 2
    assert "No space left" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_progress_is_shown_on_a_terminal(capsys, monkeypatch, pairs):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(pairs) == 0
    assert "Sorting   0%" in capsys.readouterr().err
