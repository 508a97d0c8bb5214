"""`out`: results written where the caller wants them, and calls that are refused untouched."""

import os

import dask.array as da
import numba
import numpy as np
import pandas as pd
import pytest

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import OPTIONS, assert_same_bits
from tests.test_kvsort.support import LONG

LAYOUTS = {
    "contiguous": np.zeros,
    "fortran": lambda shape, dtype: np.zeros(shape, dtype, "F"),
    "strided": lambda shape, dtype: np.zeros((*shape, 2), dtype)[::-1, ..., 0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((0,), 0),
        ((100,), -1),
        ((LONG,), 0),
        ((9, 70), 0),
        ((9, 70), 1),
        ((3, 0), 0),
        ((4, 5), None),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", ">f4"])
def test_out_gets_the_result_and_is_returned(rng, layout, shape, axis, dtype):
    keys = oracle.awkward(rng, shape, "f4").astype(dtype, order=rng.choice(["C", "F"]))
    values, options = rng.integers(0, 99, (*shape, 3), "i2"), rng.choice(OPTIONS)
    expected, empty = oracle.argsort(keys, axis, **options), LAYOUTS[layout]

    positions = empty(expected.shape, np.intp)
    assert kvsort.argsort(keys, axis, out=positions, **options) is positions
    assert_same_bits(positions, expected)
    alone = empty(expected.shape, dtype)
    assert kvsort.sort(keys, axis, out=alone, **options) is alone
    assert_same_bits(alone, oracle.take(keys, expected, axis))
    out = empty(expected.shape, dtype), empty((*expected.shape, 3), "i2")
    assert kvsort.sort_by_key(keys, values, axis, out=out, **options) is out
    assert_same_bits(out[0], alone)
    for i in range(3):
        assert_same_bits(out[1][..., i], np.take_along_axis(values[..., i], expected, axis))


def test_out_holds_tuples_and_none_where_the_result_does():
    keys, (a, b, c) = (np.array([1, 0, 1]), np.array([5, 9, 4])), np.zeros((3, 3), int)
    kvsort.sort_by_key(keys, (np.arange(3),), out=((a, b), (c,)))
    assert np.array_equal([a, b, c], [[0, 1, 1], [9, 4, 5], [1, 2, 0]])
    kvsort.sort(keys, descending=[True, False], out=(a, b))
    assert np.array_equal([a, b], [[1, 1, 0], [4, 5, 9]])
    assert kvsort.sort_by_key(keys[1], None, out=(c, None))[0].tolist() == [4, 5, 9]


def test_containers_objects_and_segments():
    out = np.zeros(3, int), np.zeros(3, object)
    kvsort.sort_by_key(pd.Series([2, 3, 1]), np.array([None, "b", 1.5]), out=out)
    assert [each.tolist() for each in out] == [[1, 2, 3], [1.5, None, "b"]]
    assert kvsort.sort((3, 1, 2), out=out[0]).tolist() == [1, 2, 3]
    narrow = np.zeros(3, np.int32)
    kvsort.argsort(np.array([5, 4, 3]), offsets=[0, 1, 3], index_dtype=np.int32, out=narrow)
    assert narrow.tolist() == [0, 2, 1]


def test_text_complex_and_nullable_keys():
    assert kvsort.sort(np.array(["b", "a"]), out=np.zeros(2, "U1")).tolist() == ["a", "b"]
    assert kvsort.sort(pd.Series(["b", "a"]), out=np.zeros(2, object)).tolist() == ["a", "b"]
    assert kvsort.sort(np.array([2j, 1j]), out=np.zeros(2, complex)).tolist() == [1j, 2j]
    nullable, out = pd.Series([None, 3], dtype="Int64"), np.zeros((2, 2), int)
    with pytest.raises(TypeError, match="out cannot hold the result's nulls"):
        kvsort.sort(nullable, out=out[0])
    with pytest.raises(TypeError, match=r"out\[1\] cannot hold the result's nulls"):
        kvsort.sort_by_key([2, 1], nullable, out=tuple(out))
    assert not out.any()
    assert kvsort.argsort(nullable, out=out[0]).tolist() == [1, 0]


def test_columns_between_a_records_fields_are_left_alone():
    table = np.array([(1, 10, 4), (2, 20, 5)], "i4,i4,i4")
    target = np.full(2, 7, table.dtype)
    outer = ["f0", "f2"]
    kvsort.sort_by_key(np.array([1, 0]), table[outer], out=(np.zeros(2, int), target[outer]))
    assert target.tolist() == [(2, 7, 5), (1, 7, 4)]


def test_out_may_lie_between_the_keys():
    table = np.array([[3, 0], [1, 0], [2, 0]])
    kvsort.sort(table[:, 0], out=table[:, 1])
    assert table.tolist() == [[3, 1], [1, 2], [2, 3]]


@pytest.mark.parametrize("container", [np.asarray, lambda keys: pd.Series(keys, copy=False)])
@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda k, a, b: a, TypeError, "out must be a tuple of 2"),
        (lambda k, a, b: (a,), ValueError, "out must hold 2"),
        (lambda k, a, b: (a, None), TypeError, r"out\[1\] must be an ndarray"),
        (lambda k, a, b: (a, [0] * 4), TypeError, r"out\[1\] must be an ndarray"),
        (lambda k, a, b: (a, np.ma.array(b)), TypeError, r"out\[1\] must be an ndarray"),
        (lambda k, a, b: (a, b.view("f8")), TypeError, "dtype, int64, not float64"),
        (lambda k, a, b: (a, b.view(">i8")), TypeError, "dtype, int64, not >i8"),
        (lambda k, a, b: (a, b[1:]), ValueError, r"shape, \(4,\), not \(3,\)"),
        (lambda k, a, b: (a, np.broadcast_to(b, 4)), ValueError, r"out\[1\] is read-only"),
        (lambda k, a, b: (a, np.ndarray(4, int, b, 0, 0)), ValueError, "repeats elements"),
        (lambda k, a, b: (a, a[::-1]), ValueError, r"out\[.\] overlaps out"),
        (lambda k, a, b: (a, k[::-1]), ValueError, r"out\[1\] overlaps keys"),
    ],
)
def test_a_refused_call_writes_nothing(container, make, error, message):
    keys, values, first, second = memory = np.arange(16, 0, -1).reshape(4, 4).copy()
    with pytest.raises(error, match=message):
        kvsort.sort_by_key(container(keys), values, out=make(keys, first, second))
    assert memory.ravel().tolist() == [*range(16, 0, -1)]


def test_other_refusals():
    keys, out = np.array([2, 1]), np.zeros(2, int)
    with pytest.raises(TypeError, match="out cannot go with inplace"):
        kvsort.sort_by_key(keys, None, inplace=True, out=(out, None))
    with pytest.raises(TypeError, match=r"out\[1\] must be None"):
        kvsort.sort_by_key(keys, None, out=(out, out.copy()))
    with pytest.raises(TypeError, match="dtype, int32"):
        kvsort.argsort(keys, index_dtype=np.int32, out=out)
    with pytest.raises(ValueError, match="ordering"):
        kvsort.sort(keys, ordering="ieee", out=out)
    with pytest.raises(ValueError, match="shape of values"):
        kvsort.sort_by_key(keys, keys[1:], out=(out, out.copy()))
    with pytest.raises(TypeError, match="out has no lazy form"):
        kvsort.argsort(da.from_array(keys), out=out)
    with pytest.raises(TypeError, match="out has no lazy form"):
        kvsort.sort_by_key(keys, da.from_array(keys), out=(out, out.copy()))
    with pytest.raises(numba.TypingError, match="out must be left out"):
        numba.njit(lambda keys, out: kvsort.sort(keys, out=out))(keys, out)
    assert (keys.tolist(), out.tolist()) == ([2, 1], [0, 0])


def test_a_second_map_of_an_input_is_an_overlap(tmp_path):
    path, link = tmp_path / "keys.npy", tmp_path / "link.npy"
    np.save(path, [4, 3, 2, 1])
    link.hardlink_to(path)
    keys, again = np.load(path, "r"), np.load(link, "r+")
    with pytest.raises(ValueError, match="out overlaps keys"):
        kvsort.sort(np.asarray(keys)[:2], out=again[1:3])
    assert kvsort.sort(keys, out=np.load(path, "c")).tolist() == [1, 2, 3, 4]
    kvsort.sort(keys[:2], out=again[2:])
    assert keys.tolist() == [4, 3, 3, 4]


@pytest.mark.parametrize("unnumbered", [["stat"], ["stat", "fstat"]], ids=["in use", "always"])
def test_files_that_the_system_gives_no_inode_number(tmp_path, monkeypatch, unnumbered):
    def without_number(usual):
        def stat(*arguments, **options):
            mode, _, *others = usual(*arguments, **options)
            return os.stat_result((mode, 0, *others))

        return stat

    paths = [tmp_path / f"{name}.npy" for name in ("keys", "a", "b")]
    for path in paths:
        np.save(path, [3, 1, 2])
    keys, a, b, again = (np.load(path, "r+") for path in (*paths, paths[0]))
    with monkeypatch.context() as patch:
        for name in unnumbered:
            patch.setattr(os, name, without_number(getattr(os, name)))
        kvsort.sort_by_key(keys, np.arange(3), out=(a, b))
        with pytest.raises(ValueError, match="out overlaps keys"):
            kvsort.sort(keys, out=again)
    assert [each.tolist() for each in (keys, a, b)] == [[3, 1, 2], [1, 2, 3], [1, 2, 0]]
