"""The compile cache: never stale, safe in a race, and not needed."""

import compileall
import shutil
import sys

import pytest

from kvsort._jit.compiler import cache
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


@pytest.mark.skipif(sys.platform == "win32", reason="no variable moves the user's cache there")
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


def test_an_edit_to_a_file_that_a_kernel_does_not_use_keeps_its_code(install):
    run_script(search(), **install)
    with (install["cwd"] / "kvsort/_ops/rank.py").open("a") as unrelated:
        unrelated.write("# An edit.\n")
    assert run_script(search(), **install) == ["loaded"]


def test_versions_in_zip_files_do_not_share_code(install, tmp_path_factory):
    elsewhere, codes = tmp_path_factory.mktemp("zips"), install["cwd"] / "kvsort/_encoding/codes.py"
    for place in 2, 0:
        archive = shutil.make_archive(elsewhere / str(place), "zip", install["cwd"], "kvsort")
        options = {"cwd": elsewhere, "PYTHONPATH": archive, "NUMBA_CACHE_DIR": elsewhere}
        assert run_script(search(place=place), **options) == ["compiled"]
        assert run_script(search(place=place), **options) == ["loaded"]
        codes.write_text(codes.read_text().replace("number ^ order.direction", "number & 0"))


def test_nothing_is_cached_without_its_source(install):
    package = install["cwd"] / "kvsort"
    assert compileall.compile_dir(package, quiet=True, legacy=True)
    (package / "_encoding/codes.py").unlink()
    assert run_script(search(), **install) == ["compiled"]
    assert not list(package.glob("__pycache__/kvsort-*/search*"))


def test_free_threaded_python_has_a_digest_of_its_own(monkeypatch):
    digests = set()
    for suffix in ".cpython-314-x86_64-linux-gnu.so", ".cpython-314t-x86_64-linux-gnu.so":
        monkeypatch.setattr("importlib.machinery.EXTENSION_SUFFIXES", [suffix])
        digests.add(cache.abi_id.__wrapped__())
    assert len(digests) == 2
