"""What users stored with a release. Released code wrote the fixtures: add, but never remake."""

import importlib
import io
import pickle
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

import kvsort
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import ROOT, run_script

FIXTURES = Path(__file__).parent / "fixtures"
FIRST_RELEASE = "9bcb225"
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


def test_every_module_that_a_cached_caller_names_can_be_imported():
    for name in (FIXTURES / "cached-caller-modules-1.txt").read_text().split():
        assert importlib.import_module(name).__name__ == name


def test_a_caller_cached_under_the_first_release_runs(tmp_path):
    """Machine code suits one CPU and one Numba, so the release has to make it here."""
    command = ["git", "-C", ROOT, "archive", FIRST_RELEASE, "kvsort"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    (tmp_path / "caller.py").write_text(CALLER)
    script = CALL.format(folder=str(tmp_path))
    assert run_script(script, cwd=tmp_path / "release") == ["True 1 4 0 3 0"]
    assert run_script(script) == ["True 1 4 0 3 1"]
