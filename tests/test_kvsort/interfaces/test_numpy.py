"""`kvsort.numpy`: NumPy's signatures, NumPy's own tests, and what is passed on."""

import inspect
import json
import re
from fractions import Fraction
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kvsort.numpy as knp
from tests.test_kvsort.support import ROOT, finish, start_python

NUMPYS_TESTS = {
    "lib/tests/test_function_base.py": "TestMedian or TestPercentile or TestQuantile",
    "lib/tests/test_nanfunctions.py": "_Median or _Percentile or _Quantile",
    "lib/tests/test_arraysetops.py": "TestUnique or isin",
    "_core/tests/test_multiarray.py": "(TestMethods and (sort or partition)) or TestLexsort",
}


def test_numpys_own_tests_pass_on_our_kernels(tmp_path):
    files = [Path(np.__file__).parent / name for name in NUMPYS_TESTS]
    if not all(map(Path.exists, files)):
        pytest.skip("this NumPy was installed without its tests")
    chosen = " or ".join(NUMPYS_TESTS.values())
    # pytest would take its settings from above NumPy's files, which is here if `.venv` is.
    (tmp_path / "pytest.ini").touch()
    options = "-q", "--tb=short", "-c", "pytest.ini", "-p", "no:cacheprovider"
    options += "-p", "tests.test_kvsort.numpy_suite"
    run = start_python(
        "-m", "pytest", *options, "-k", chosen, *files, cwd=tmp_path, PYTHONPATH=ROOT
    )
    served = json.loads(re.search("served: (.*)", finish(run)[0])[1])
    assert all(served.get(name) for name in knp.__all__), served
    assert sum(served.values()) > 3000, served


@pytest.mark.parametrize("name", knp.__all__)
def test_signatures_are_numpys(name):
    def described(function):
        each = inspect.signature(function).parameters.values()
        # These came or went within the releases of NumPy that are supported.
        changing = "descending", "sorted", "interpolation"
        return [(p.name, p.kind, p.default) for p in each if p.name not in changing]

    try:
        expected = described(getattr(np, name))
    except ValueError:
        pytest.skip("this NumPy gives no signature")
    assert described(getattr(knp, name)) == expected


def test_it_has_no_other_names():
    assert [name for name in dir(knp) if not name.startswith("_")] == knp.__all__


def test_sorts_are_numpys_stable_ones(rng):
    keys = rng.choice([np.nan, -np.nan, 0.0, -0.0, 1, -1], (3, 200))
    assert knp.sort(keys, kind="heapsort").tobytes() == np.sort(keys, stable=True).tobytes()
    assert_array_equal(knp.argsort(keys, 0), np.argsort(keys, 0, stable=True))
    assert_array_equal(knp.argsort(keys, descending=True), np.argsort(-keys, stable=True))
    assert_array_equal(knp.lexsort(keys), np.lexsort(keys))
    assert knp.sort(([2, 1], [0, 3])).tolist() == [[1, 2], [0, 3]]
    records = rng.integers(0, 3, (900, 3)).view("i8,i8,i8").ravel()
    for order in "f1", ["f2", "f1"]:
        expected = np.sort(records, order=order)
        assert_array_equal(knp.sort(records, order=order), expected, strict=True)
        assert knp.partition(records, 400, order=order)[400] == expected[400]


@pytest.mark.parametrize(
    "keys",
    [
        np.longdouble([3, 1, 2]),
        np.array([Fraction(3), Fraction(1), Fraction(2)]),
        np.ma.array([3, 1, 2], mask=[0, 1, 0]),
        pd.Series([3, 1, 2]),
        range(3),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_other_inputs_get_numpys_own_answer(keys):
    for name, more in ("sort", ()), ("argsort", ()), ("unique", ()), ("isin", [[1]]):
        ours, theirs = getattr(knp, name)(keys, *more), getattr(np, name)(keys, *more)
        assert type(ours) is type(theirs)
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "make", [pd.Series, lambda x: np.array(x, object), np.ma.array, np.longdouble]
)
def test_sorts_that_are_passed_on_are_stable_in_both_directions(make):
    keys = [1.0, 0.0] * 10
    assert list(knp.argsort(make(keys))) == [*range(1, 20, 2), *range(0, 20, 2)]
    assert list(knp.argsort(make(keys), descending=True)) == [*range(0, 20, 2), *range(1, 20, 2)]
    assert list(knp.sort(make(keys), descending=True)) == sorted(keys, reverse=True)


def test_missing_keys_come_last_in_a_descending_sort_that_is_passed_on():
    for keys in pd.Series([np.nan, 1, np.nan, 2]), np.ma.masked_equal([9, 1, 9, 2], 9):
        assert list(knp.argsort(keys, descending=True)) == [3, 1, 0, 2]


def test_a_fault_of_ours_is_not_hidden(monkeypatch):
    monkeypatch.setattr("kvsort._ops.sort.bare.argsort", lambda: None)
    with pytest.raises(TypeError, match="positional argument"):
        knp.argsort([2, 1])
    with pytest.raises(ValueError, match="sort kind must be one of"):
        knp.argsort([2, 1], kind="bogus")


def test_every_other_name_is_numpys():
    assert all(
        getattr(knp, name) is getattr(np, name)
        for name in {*np.__all__} - {*knp.__all__}
        if name[0] != "_"
    )
    assert knp.__version__ == np.__version__
    with pytest.raises(AttributeError):
        knp.no_such_name  # noqa: B018


SWAPPED = """
def numbers(a):
    grid = np.array([[i * j for i in range(2)] for j in range(3)]) + np.zeros((3, 2), np.int32)
    return (
        np.sort(a), np.argsort(a, kind="mergesort"), np.searchsorted(np.sort(a), 1.0, side="right"),
        np.median(a), np.nanpercentile(a, 30), np.unique(a), np.isin(a, a[:1]),
        np.partition(a, 3)[3], grid.sum() * np.pi,
    )

def others(a):
    return np.searchsorted([1, 2, 3], a), np.sort(a + 1j)
"""


@pytest.mark.parametrize("name", ["numbers", "others"])
def test_the_swap_inside_njit(rng, name):
    ours, theirs, keys = {"np": knp}, {"np": np}, rng.integers(0, 3, 50).astype(float)
    exec(SWAPPED, ours), exec(SWAPPED, theirs)
    for found, expected in zip(numba.njit(ours[name])(keys), theirs[name](keys), strict=True):
        assert_array_equal(found, expected)


def test_sorts_inside_njit_are_stable(rng):
    keys = rng.integers(0, 3, 500)
    for each in keys, keys * 1j:
        assert_array_equal(
            numba.njit(lambda a: knp.argsort(a))(each), np.argsort(keys, stable=True)
        )
