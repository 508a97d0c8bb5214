"""`python -m kvsort`."""

import contextlib
import errno
import itertools
import os
import signal
import sys
from unittest import mock

import numpy as np
import pytest

import kvsort
from kvsort._cli.command import main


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
    (tmp_path / "sorted.npy").write_text("an earlier result")
    with open(whole, "rb") as file:
        (tmp_path / "cut.npy").write_bytes(file.read(500))
    for name in "archive.npz", "table.csv", "empty.npy", "cut.npy", "missing.npy":
        assert main([str(tmp_path / name)]) == 2
        assert name in capsys.readouterr().err
        assert main([str(tmp_path / name), "--output", str(tmp_path / "sorted.npy")]) == 2
        assert name in capsys.readouterr().err
        assert (tmp_path / "sorted.npy").read_text() == "an earlier result"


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


@pytest.mark.skipif(sys.platform == "win32", reason="its files have no modes")
def test_replaced_outputs_keep_their_modes(tmp_path, pairs):
    modes = {tmp_path / "a.npy": 0o600, tmp_path / "b.npy": 0o444}
    for path, mode in modes.items():
        path.touch()
        path.chmod(mode)
    assert main(pairs) == 0
    assert {path: path.stat().st_mode & 0o777 for path in modes} == modes
    assert all(path.stat().st_size for path in modes)


@pytest.mark.skipif(sys.platform == "win32", reason="its files have no groups")
@pytest.mark.parametrize("is_member", [True, False])
def test_no_other_group_gains_access_to_an_output(tmp_path, monkeypatch, pairs, is_member):
    (path := tmp_path / "a.npy").touch()
    path.chmod(0o640)
    try:
        os.chown(path, -1, group := path.stat().st_gid + 1)
    except OSError:
        pytest.skip("this user cannot give a file to another group")
    if not is_member:
        monkeypatch.setattr(os, "chown", mock.Mock(side_effect=PermissionError))
    assert main(pairs) == 0
    assert (path.stat().st_gid == group) == is_member
    assert path.stat().st_mode & 0o777 == (0o640 if is_member else 0o600)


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
    with contextlib.suppress(OSError):
        (tmp_path / "soft.npy").symlink_to("keys.npy")
    if output == "soft.npy" and not (tmp_path / output).is_symlink():
        pytest.skip("Windows lets few users make symbolic links, and Wine makes none")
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


@pytest.mark.parametrize("earlier", [[], ["a.npy"], ["b.npy"], ["a.npy", "b.npy"]])
@pytest.mark.parametrize("locked", ["a.npy", "b.npy"])
def test_if_either_output_cannot_be_replaced_neither_is(
    tmp_path, capsys, monkeypatch, pairs, earlier, locked
):
    def replace(source, target, usual=os.replace):
        if locked in map(os.path.basename, (source, target)):
            raise PermissionError(errno.EACCES, "Access is denied", locked)
        usual(source, target)

    for name in earlier:
        (tmp_path / name).write_text(f"an earlier {name}")
    before = contents(tmp_path)
    monkeypatch.setattr(os, "replace", replace)
    assert main(pairs) == 2
    assert locked in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("held", ["a.npy", "b.npy"])
def test_an_output_that_is_open_elsewhere(tmp_path, pairs, held):
    """Only Windows refuses to replace it."""
    for name in "a.npy", "b.npy":
        (tmp_path / name).write_text("an earlier result")
    before = contents(tmp_path)
    with open(held, "rb"):
        assert main(pairs) == (2 if sys.platform == "win32" else 0)
    after = contents(tmp_path)
    assert after.keys() == before.keys()
    changed = {name for name in after if after[name] != before[name]}
    assert changed == (set() if sys.platform == "win32" else {"a.npy", "b.npy"})


def test_an_error_in_the_sort_is_reported_and_leaves_no_trace(tmp_path, capsys, pairs):
    before = contents(tmp_path)
    assert main([*pairs, "--axis", "3"]) == 2
    assert "axis 3 is out of bounds" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_progress_is_shown_on_a_terminal(capsys, monkeypatch, pairs):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(pairs) == 0
    assert "Sorting   0%" in capsys.readouterr().err
