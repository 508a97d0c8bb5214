"""What users stored with a release. Released code wrote the fixtures: add, but never remake."""

import io
import os
import pickle
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

import kvsort
import kvsort.numpy
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import ROOT, run_script

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = ["a6ddcab", "d0dc838"]
CALLER = """
import numba, kvsort

@numba.njit(cache=True)
def best(keys, mode):
    return kvsort.top_k(keys, 2, mode=mode), kvsort.argsort(keys)
"""
CALL = """
    import sys
    sys.path.append({folder!r})
    from caller import best
    top, order = best(np.float32([1, 3, 2] * 100_000), "largest")
    print(type(top) is kvsort.TopK, *top.indices, *order[:2], sum(best.stats.cache_hits.values()))
"""


def test_pickled_results_and_functions_open():
    stored = pickle.loads((FIXTURES / "results-1.pickle").read_bytes())
    assert (type(stored["top"]), type(stored["groups"])) == (kvsort.TopK, kvsort.Groups)
    assert_same_bits(stored["top"].values, np.float32([9, 3]))
    assert_same_bits(stored["groups"].keys[0], np.array([3, 7]))
    assert_same_bits(stored["groups"].indices, np.array([1, 0, 2]))
    for function in stored["functions"]:
        name = function.__name__
        assert function is (getattr(kvsort, name, None) or getattr(kvsort.runtime, name))


def test_pickled_results_of_text_and_nulls_open():
    stored = pickle.loads((FIXTURES / "results-2.pickle").read_bytes())
    assert (type(stored["top"]), type(stored["groups"])) == (kvsort.TopK, kvsort.Groups)
    assert [each.tolist() for each in stored["top"]] == [["pear", "fig"], [0, 2]]
    assert [each.tolist() for each in stored["groups"].keys] == [[7, None], ["a", "b"]]
    assert_same_bits(stored["groups"].indices, np.array([0, 2, 1]))
    assert (len(stored["functions"]), len(stored["like_numpy"])) == (20, 14)
    for module, name in (kvsort, "functions"), (kvsort.numpy, "like_numpy"):
        assert all(each is getattr(module, each.__name__) for each in stored[name])


def test_pickled_factors_and_results_by_group_open():
    stored = pickle.loads((FIXTURES / "results-3.pickle").read_bytes())
    factors, compound, by_group, functions = stored.values()
    assert [*map(type, (factors, compound, by_group))] == [*[kvsort.Factors] * 2, kvsort.ByGroup]
    assert [each.tolist() for each in factors] == [[1, 2, 0, 1], ["fig", "pear", None]]
    assert [each.tolist() for each in compound.keys] == [[7, None], [0.5, 1]]
    assert [each.tolist() for each in by_group] == [["Lima", "Oslo"], [[1, 4], [4, 6.5]]]
    assert all(each is getattr(kvsort, each.__name__) for each in functions)


@pytest.mark.parametrize("release", RELEASES)
def test_a_caller_cached_under_a_release_runs(tmp_path, release):
    """Machine code suits one CPU and one Numba, so the release has to make it here."""
    command = ["git", "-C", ROOT, "archive", release, "kvsort"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    (tmp_path / "caller.py").write_text(CALLER)
    script = CALL.format(folder=str(tmp_path))
    assert run_script(script, cwd=tmp_path / "release") == ["True 1 4 0 3 0"]
    assert run_script(script) == ["True 1 4 0 3 1"]


def test_a_cached_caller_needs_no_private_module_and_no_cache_of_ours(tmp_path):
    """Also through a function that is not cached, or that was itself loaded from a cache."""
    outer = "@numba.njit(cache=True)\ndef outer(keys):\n    return plain(keys)\n"
    plain = "@numba.njit\ndef plain(keys):\n    return best(keys, 'smallest')[1]\n"
    (tmp_path / "caller.py").write_text(CALLER + plain + outer)
    script = CALL.format(folder=str(tmp_path))
    use_outer = (
        script.split("from caller")[0] + "import caller; print(caller.outer(np.ones(2, 'f4')))"
    )
    assert run_script(script) == ["True 1 4 0 3 0"]
    assert run_script(use_outer) == ["[0 1]"]

    empty_cache = """
    from kvsort._jit.compiler import compilation
    compilation.Compilations.get = None
    """
    assert run_script(empty_cache + script) == ["True 1 4 0 3 1"]
    assert run_script(empty_cache + use_outer) == ["[0 1]"]

    folder = Path(os.environ.get("NUMBA_CACHE_DIR", tmp_path))
    files = [path for path in folder.rglob("caller.*.nbc") if tmp_path.name in str(path)]
    assert files
    assert not [path for path in files if b"kvsort._" in path.read_bytes()]
