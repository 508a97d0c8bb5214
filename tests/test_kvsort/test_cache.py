"""The compile cache: never stale, safe in a race, and not needed."""

import shutil

import pytest

from tests.test_kvsort.support import ROOT, finish, run_script, start_python

# The cheapest kernel to compile, and one whose callee is in another file.
SEARCH = """
import numpy as np, kvsort
from numba.core import event
with event.install_recorder("numba:run_pass") as compilations:
    for dtype in {dtypes}:
        assert kvsort.searchsorted(np.array([-2, 1, 3], dtype), np.array(2, dtype)) == {place}
print("compiled" if compilations.buffer else "loaded")
"""


def search(dtypes=("f4",), place=2):
    return SEARCH.format(dtypes=dtypes, place=place)


@pytest.fixture
def install(tmp_path):
    """Options that run a private copy of the package, with its cache in the default places."""
    shutil.copytree(
        ROOT / "kvsort", tmp_path / "kvsort", ignore=shutil.ignore_patterns("__pycache__")
    )
    home = tmp_path / "home"
    return {"cwd": tmp_path, "NUMBA_CACHE_DIR": None, "HOME": home, "XDG_CACHE_HOME": home}


def test_an_edit_to_a_callee_is_noticed(install):
    assert run_script(search(), **install) == ["compiled"]
    assert run_script(search(), **install) == ["loaded"]
    ranks = install["cwd"] / "kvsort/_encoding/codes.py"
    ranks.write_text(ranks.read_text().replace("number ^ order.direction", "number & 0"))
    assert run_script(search(place=0), **install) == ["compiled"]


def test_options_and_cpus_do_not_share_code(tmp_path):
    for setting in {}, {"NUMBA_BOUNDSCHECK": 1}, {"NUMBA_CPU_NAME": "generic"}:
        plain = {"NUMBA_BOUNDSCHECK": None, "NUMBA_CPU_NAME": None, "NUMBA_CACHE_DIR": tmp_path}
        assert run_script(search(), **plain | setting) == ["compiled"]


def test_processes_that_compile_at_once(tmp_path):
    orders = [("f4", "f8"), ("f8", "f4")] * 2
    racers = [start_python("-c", search(each), NUMBA_CACHE_DIR=tmp_path) for each in orders]
    assert "compiled\n" in [finish(racer)[0] for racer in racers]
    assert run_script(search(("f4", "f8", "i4", "i8")), NUMBA_CACHE_DIR=tmp_path) == ["loaded"]


def test_damaged_files_are_compiled_again(tmp_path):
    run_script(search(), NUMBA_CACHE_DIR=tmp_path)
    for number, path in enumerate(tmp_path.glob("kvsort-*/*")):
        content = path.read_bytes()
        path.write_bytes(content[:100] if number % 2 else content[:-50] + bytes(50))
    assert run_script(search(), NUMBA_CACHE_DIR=tmp_path) == ["compiled"]
    assert run_script(search(), NUMBA_CACHE_DIR=tmp_path) == ["loaded"]


def test_an_unwritable_install_uses_the_users_cache_or_none(install):
    # A file where a folder should be stops root too, as permissions would not.
    (install["cwd"] / "kvsort/__pycache__").touch()
    install["HOME"].touch()
    assert run_script(search(), **install) == ["compiled"]
    assert "no directory" in finish(start_python("-m", "kvsort", "--compile", **install), 2)[1]
    install["HOME"].unlink()
    assert run_script(search(), **install) == ["compiled"]
    assert run_script(search(), **install) == ["loaded"]


def test_a_filled_cache_is_read_without_being_written(tmp_path):
    run_script(search(), NUMBA_CACHE_DIR=tmp_path)
    watch = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, given: event in ('os.mkdir', 'open') and "
        f"str(given[0]).startswith({str(tmp_path)!r}) and given[1] != 'r' and os._exit(1))"
    )
    assert run_script(watch + search(), NUMBA_CACHE_DIR=tmp_path) == ["loaded"]
