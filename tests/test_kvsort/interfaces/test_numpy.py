"""`kvsort.numpy`: NumPy's signatures, NumPy's own tests, and what is passed on."""

import inspect
import json
import pydoc
import re
from fractions import Fraction
from pathlib import Path
from unittest import mock

import dask.array as da
import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kvsort.numpy as knp
from tests.test_kvsort.numpy_suite import OURS
from tests.test_kvsort.support import ROOT, finish, run_script, start_python

NUMPYS_TESTS = {
    "lib/tests/test_function_base.py": "TestMedian or TestPercentile or TestQuantile",
    "lib/tests/test_nanfunctions.py": "_Median or _Percentile or _Quantile",
    "lib/tests/test_arraysetops.py": "TestUnique or TestSetOps",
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
    assert all(served.get(name) for name in OURS), served
    assert sum(served.values()) > 3000, served


@pytest.mark.parametrize("name", OURS)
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


def test_help_shows_numpys_text():
    assert all(getattr(knp, name).__doc__ == getattr(np, name).__doc__ for name in OURS)
    assert "Return a sorted copy" in pydoc.render_doc(knp.sort)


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
    monkeypatch.setattr("kvsort._api.argsort", lambda: None)
    with pytest.raises(TypeError, match="argument"):
        knp.argsort([2, 1])
    with pytest.raises(ValueError, match="sort kind must be one of"):
        knp.argsort([2, 1], kind="bogus")


def test_every_other_name_is_numpys():
    its_own = {*vars(knp)} & {*vars(json), "__getattr__"} - {"__all__", "__version__"}
    assert len(OURS) == 22
    assert all(getattr(knp, name) is getattr(np, name) for name in {*dir(np)} - {*OURS} - its_own)
    assert dir(knp) == dir(np)
    assert not {name for name in vars(knp) if name[0] != "_"} - {*vars(np)}
    with pytest.raises(AttributeError):
        knp.no_such_name  # noqa: B018


def test_a_star_import_brings_all_that_numpys_does():
    ours, theirs = {}, {}
    exec("from kvsort.numpy import *", ours), exec("from numpy import *", theirs)
    assert ours.keys() == theirs.keys()
    assert {name for name in ours if ours[name] is not theirs[name]} == {*OURS}


def test_names_are_found_directly_and_submodules_stay_lazy():
    assert run_script("""
        import sys
        import kvsort.numpy as np
        print("zeros" in vars(np), "_NoValue" in vars(np), "numpy.f2py" in sys.modules)
        print(np.ma is vars(np)["ma"] is sys.modules["numpy.ma"])
    """) == ["True True False", "True"]


def assert_same(ours, theirs, *, values=True):
    """In type, dtype, shape and the order of the axes in memory, too."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, tuple):
        for each in zip(ours, theirs, strict=True):
            assert_same(*each)
        return
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if values:
        assert_array_equal(ours, theirs)
    assert_array_equal(*(np.argsort(each.squeeze().strides) for each in (ours, theirs)))


LAYOUTS = {
    "C": lambda cube: cube,
    "Fortran": np.asfortranarray,
    "matrix in Fortran's order": lambda cube: cube[0].T,
    "permuted and strided": lambda cube: cube.transpose(1, 2, 0)[:, ::-1, ::2],
    "long": lambda cube: np.asfortranarray(
        np.tile(cube, (200, 1, 1)) + np.c_[:600][..., None] / 1024
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_results_have_numpys_memory_order(rng, layout, axis):
    a = LAYOUTS[layout](rng.permutation(60).reshape(3, 4, 5).astype(float))
    for call in [
        lambda np: np.sort(a, axis),
        lambda np: np.argsort(a, axis),
        lambda np: np.lexsort((a, a), axis),
        lambda np: np.searchsorted([9, 30], a),
        lambda np: np.isin(a, [9, 30]),
        lambda np: np.unique(a, True, axis=axis),
        lambda np: np.unique_inverse(a),
        lambda np: np.median(a, axis),
        lambda np: np.median(a, (axis,), keepdims=True),
        lambda np: np.nanmedian(a, axis),
        lambda np: np.quantile(a, [0.25, 0.5], axis),
        lambda np: np.percentile(a, [25, 50], axis, method="lower"),
        lambda np: np.nanquantile(a, 0.25, axis),
        lambda np: np.nanpercentile(a, [25, 50], axis),
    ]:
        assert_same(call(knp), call(np))
    for name in "partition", "argpartition":
        assert_same(getattr(knp, name)(a, 1, axis), getattr(np, name)(a, 1, axis), values=False)


ROW, MATRIX = np.array([3.0, 1, 2]), np.arange(12.0).reshape(3, 4)
IS_BEFORE_2_4 = np.lib.NumpyVersion(np.__version__) < "2.4.0"
ODD_CALLS = [
    "sort(MATRIX, True)",
    "sort(ROW, 1)",
    "sort(ROW, 0.0)",
    "sort(ROW, kind='Q')",
    "sort(ROW, kind='stable', stable=True)",
    "sort(ROW, order='x')",
    "sort([[1, 2], [3]])",
    "sort(3)",
    "argsort(array(3))",
    "lexsort(())",
    "lexsort((ROW, ROW[1:]))",
    "lexsort((ROW, ROW), None)",
    "partition(ROW, 3)",
    "partition(ROW, [0.5])",
    "partition(ROW, 1, kind='other')",
    "argpartition(array(3), 0)",
    "searchsorted(MATRIX, 1)",
    "searchsorted(MATRIX[0], [Fraction(1, 2)])",
    "searchsorted(ROW, 1, None)",
    "searchsorted(ROW, 1, sorter=[0.0, 1, 2])",
    "isin(ROW, [1, None])",
    "isin(ROW, ['1.0'])",
    "isin(ROW, {1})",
    "isin(array([1], 'm8[Y]'), 1)",
    "unique(MATRIX, axis=True)",
    "unique(MATRIX, axis=(0, 1))",
    "median(MATRIX, (0, 0))",
    "median(MATRIX, 0, out=zeros(4, int))",
    "median(array(3.0), keepdims=True)",
    "quantile(ROW, 0.5, out=zeros(2))",
    "quantile(ROW, 2**70)",
    "quantile(ROW, [Fraction(1, 2)])",
    "quantile(ROW, 0.5, method=None)",
    "quantile(ROW, 0.5, weights=ROW)",
    "quantile(ROW[:0], 0.5)",
    # Before 2.4, NumPy divides percents in the keys' dtype, so only exact shares are the same.
    f"percentile(ROW, float32([{25 if IS_BEFORE_2_4 else 10}, 50]))",
    "percentile(MATRIX, arange(0, 101, 50))",
    "percentile(ROW, linspace(0, 100, 65))",
    "union1d(ROW, ['a'])",
]


@pytest.mark.parametrize("call", ODD_CALLS)
def test_odd_calls_get_numpys_answer_or_its_type_of_error(call):
    try:
        expected = eval(call, globals() | vars(np))
    except Exception as error:
        with pytest.raises(type(error)):
            eval(call, globals() | vars(knp))
    else:
        assert_array_equal(eval(call, globals() | vars(knp)), expected, strict=True)


@pytest.mark.parametrize("q", [101, -1.0, [50, 101], np.array([np.nan]), np.float32([101])])
def test_the_error_for_a_percent_speaks_of_percents(q):
    with pytest.raises(ValueError, match=r"range \[0, 100\]"):
        knp.percentile(ROW, q)


SETS = [
    np.array([2, np.nan, 1, np.nan, 2, 0]),
    np.int8([[5, 1], [2, 2]]).T,
    np.array([3, 2], ">i4"),
    [2, 7, 2],
    [],
    2,
]
OTHER_SETS = [
    (np.array(["b", "a", "b"]), np.array(["abc", "b"])),
    (np.array([1, "NaT", 2], "M8[s]"), np.array([1000, "NaT"], "M8[ms]")),
    (np.array([(1, 2.0), (0, 3.0)], "i8,f8"), np.array([(1, 2.0)], "i8,f8")),
    (pd.Series([2, 1]), [1, 5]),
]


@pytest.mark.parametrize("name", ["intersect1d", "union1d", "setdiff1d", "setxor1d"])
def test_set_functions_give_numpys_results(name):
    ours, theirs = getattr(knp, name), getattr(np, name)
    for pair in [(first, second) for first in SETS for second in SETS] + OTHER_SETS:
        assert_array_equal(ours(*pair), theirs(*pair), strict=True)
        if name == "intersect1d":
            for each in zip(ours(*pair, False, True), theirs(*pair, False, True), strict=True):
                assert_array_equal(*each, strict=True)
    if name != "union1d":
        pair = [3, np.nan, 1, np.nan, 2], [2, 0]
        assert_array_equal(ours(*pair, True), theirs(*pair, True), strict=True)


def test_set_functions_compare_exactly():
    integers, floats = np.array([2**53, 2**53 + 1]), np.array([0.5])
    assert knp.intersect1d(integers, floats).size == 0
    assert knp.setdiff1d(integers, [2.0**53]).tolist() == [2**53 + 1]


@pytest.mark.parametrize("name", ["unique_all", "unique_counts", "unique_inverse"])
def test_the_unique_functions_keep_nans_apart(name):
    ours, theirs = getattr(knp, name)(SETS[0]), getattr(np, name)(SETS[0])
    assert type(ours) is type(theirs)
    assert_array_equal(ours.values, [0, 1, 2, np.nan, np.nan])
    assert_array_equal(knp.unique_values(SETS[0]), ours.values)
    if name != "unique_counts":
        assert_array_equal(ours.values[ours.inverse_indices], SETS[0])


@pytest.mark.parametrize("dtype", ["f8", "Int64", "M8[s]", "category", "string"])
def test_a_series_is_sorted_as_numpy_reads_it(dtype):
    series = pd.Series([3, 1, 2]).astype(dtype)
    expected = np.sort(series)
    with mock.patch("numpy.sort", wraps=np.sort) as numpys:
        assert_same(knp.sort(series), expected)
    assert numpys.called == (dtype == "string")


def test_quantiles_of_dask_arrays_are_lazy_and_exact():
    keys = np.array([1.0, 2, 3, 100, 4, 5, 6, 7])
    for name, q in {"median": (), "quantile": [[0.25, 0.5]], "percentile": [75]}.items():
        for each in name, f"nan{name}":
            for a, axis in (keys, None), (keys.reshape(4, 2), 0):
                lazy = getattr(knp, each)(da.from_array(a, 2), *q, axis=axis)
                assert isinstance(lazy, da.Array)
                assert_array_equal(lazy.compute(), getattr(np, each)(a, *q, axis=axis), strict=True)
    cube = da.from_array(keys.reshape(2, 2, 2), 1)
    assert_array_equal(knp.median(cube, (0, 1)).compute(), np.median(cube.compute(), (0, 1)))


class Recorder:
    """Another library's array, which may take none of NumPy's options."""

    def __array_function__(self, function, types, arguments, options):
        return function.__name__, len(arguments), options


def test_another_library_gets_only_the_options_that_were_given():
    for name in OURS:
        each = inspect.signature(getattr(knp, name)).parameters.values()
        needed = [Recorder() for parameter in each if parameter.default is parameter.empty]
        assert getattr(knp, name)(*needed) == (name, len(needed), {})
    assert knp.argsort(Recorder(), 0) == ("argsort", 1, {"axis": 0})


def test_astropys_times_are_passed_on():
    times = pytest.importorskip("astropy.time").Time([51003.0, 51001, 51002], format="mjd")
    assert knp.argsort(times).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("keys", "kind"),
    [(np.ma.array(ROW), None), (np.longdouble(ROW) + 0j, "heapsort"), (range(3), None)],
)
def test_a_sort_of_numbers_that_is_passed_on_keeps_its_kind(keys, kind):
    with mock.patch("numpy.sort", wraps=np.sort) as numpys:
        knp.sort(keys, kind=kind)
    assert all(call.kwargs.get("kind") == kind for call in numpys.call_args_list)


def test_objects_and_masked_arrays_are_sorted_stably():
    ties = np.array([1, 1.0, 0, 0.0] * 10, object)
    assert [*map(type, knp.sort(ties))] == [int, float] * 20
    assert knp.sort(np.ma.array(ROW), stable=True).tolist() == [1, 2, 3]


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

def sets(a):
    b = a + 1
    return np.union1d(a, b), np.intersect1d(a, b), np.setdiff1d(a, b), np.setxor1d(a, b)
"""


@pytest.mark.parametrize("name", ["numbers", "others", "sets"])
def test_the_swap_inside_njit(rng, name):
    ours, theirs, keys = {"np": knp}, {"np": np}, rng.integers(0, 3, 50).astype(float)
    exec(SWAPPED, ours), exec(SWAPPED, theirs)
    for found, expected in zip(numba.njit(ours[name])(keys), theirs[name](keys), strict=True):
        assert_array_equal(found, expected)


def test_results_inside_njit_have_numbas_types(rng):
    def calls(np):
        return numba.njit(
            lambda a, q: (
                np.median(a),
                np.nanmedian(a),
                np.quantile(a, 0.3),
                np.nanquantile(a, q),
                np.percentile(a, q),
                np.nanpercentile(a, 30),
                np.unique(a),
                np.isin(a, q),
            )
        )

    given = rng.random((3, 5), np.float32).T, np.float32([0.25, 0.5])
    ours, theirs = calls(knp), calls(np)
    for found, expected in zip(ours(*given), theirs(*given), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-7)
    assert ours.nopython_signatures == theirs.nopython_signatures
    centred = numba.njit("f8[:](f4[:])")(lambda a: a - knp.median(a))
    assert centred(np.float32([1, 2])).tolist() == [-0.5, 0.5]


def test_sorts_inside_njit_are_stable(rng):
    keys = rng.integers(0, 3, 500)
    for each in keys, keys * 1j:
        assert_array_equal(
            numba.njit(lambda a: knp.argsort(a))(each), np.argsort(keys, stable=True)
        )
