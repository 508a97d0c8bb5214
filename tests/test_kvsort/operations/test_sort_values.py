"""Payloads, and sorting in place."""

import sys

import numpy as np
import pytest

import kvsort
from kvsort._sort import strategies
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import assert_same_bits

CARRIED = strategies.MIN_LENGTH_TO_CARRY


@pytest.mark.parametrize("size", [100, CARRIED - 1, CARRIED])
@pytest.mark.parametrize("dtype", ["u1", ">f2", "V3", "f4", "c8", "S12", "c16", "U25", "i2,>f8"])
def test_items_of_any_size(rng, dtype, size):
    keys, values = oracle.awkward(rng, size, "f4"), patterns.any_bits(rng, size, dtype)
    assert_same_bits(kvsort.sort_by_key(keys, values)[1], values[oracle.argsort(keys)])


@pytest.mark.parametrize("trailing", [(), (1,), (3,), (2, 5), (0,)])
@pytest.mark.parametrize("axis", [0, 1, -1, -3, None])
def test_trailing_dimensions_move_as_a_unit(rng, axis, trailing):
    keys, values = rng.integers(0, 9, (4, 150, 3)), rng.random((4, 150, 3, *trailing))
    flat = np.arange(keys.size).reshape(keys.shape)
    sources = np.take_along_axis(flat, np.argsort(keys, axis, kind="stable"), axis)
    for given in values, np.asfortranarray(values), values.astype(object):
        expected = given.reshape(keys.size, *trailing)[sources]
        np.testing.assert_array_equal(
            kvsort.sort_by_key(keys, given, axis)[1], expected, strict=True
        )


def test_several_narrow_payloads_in_a_long_row(rng, threads):
    keys = patterns.half_zeros(rng, CARRIED + 5, "f8")
    values = rng.random(keys.size), rng.integers(0, 9, (keys.size, 2), np.uint8), keys[::-1]
    moved = kvsort.sort_by_key(keys, values, threads=threads)[1]
    assert isinstance(moved, tuple)
    for actual, given in zip(moved, values, strict=True):
        assert_same_bits(actual, given[oracle.argsort(keys)])


def test_objects_are_moved_and_counted():
    item = object()
    before = sys.getrefcount(item)
    moved = kvsort.sort_by_key([2, 1], np.array([item, None]))[1]
    assert moved.tolist() == [None, item]
    del moved
    assert sys.getrefcount(item) == before


def test_variable_width_strings():
    values = np.array(["b" * 40, "a" * 40, ""], np.dtypes.StringDType())
    kvsort.sort_by_key(np.array([3, 2, 1]), values, inplace=True)
    assert values.tolist() == ["", "a" * 40, "b" * 40]


def test_the_forms_of_values():
    assert kvsort.sort_by_key([2, 1], None)[1] is None
    assert kvsort.sort_by_key([2, 1], ())[1] == ()
    assert kvsort.sort_by_key([2, 1], (5, 6))[1].tolist() == [6, 5]
    (only,) = kvsort.sort_by_key([2, 1], ([5, 6],))[1]
    assert only.tolist() == [6, 5]


def test_results_never_alias_the_arguments():
    for keys in np.zeros(0), np.zeros(1), np.arange(200_000.0):
        assert not any(np.shares_memory(keys, each) for each in kvsort.sort_by_key(keys, keys))


@pytest.mark.parametrize("rows", [50, CARRIED])
def test_columns_of_one_table_in_place(rng, rows):
    table = rng.integers(0, 20, (rows, 4)).astype(">i4")
    expected = table.copy()
    expected[:, :3] = table[np.argsort(table[:, 0], kind="stable"), :3]
    keys, values = table[:, 0], table[:, 1:3]
    returned = kvsort.sort_by_key(keys, values, inplace=True)
    assert returned[0] is keys
    assert returned[1] is values
    assert_same_bits(table, expected)


def test_fields_of_one_record_array_in_place():
    table = np.array([(2, 20, 7), (1, 10, 8)], [("a", "i2"), ("key", "f8"), ("b", "u1")])
    kvsort.sort_by_key(table["key"], table[["a", "b"]], inplace=True)
    assert table.tolist() == [(1, 10, 8), (2, 20, 7)]


@pytest.mark.parametrize("axis", [0, 1, None])
def test_views_in_place(rng, axis):
    whole = rng.random((9, 12))
    keys, outside = whole[::-2, 1::3].T, whole[1::2].copy()
    expected = np.sort(keys, axis).reshape(keys.shape)
    kvsort.sort_by_key(keys, None, axis, inplace=True)
    assert_same_bits(keys.copy(), expected)
    assert_same_bits(whole[1::2], outside)


def test_memory_maps_in_place(tmp_path):
    np.save(tmp_path / "keys.npy", [3, 1, 2])
    kvsort.sort_by_key(np.load(tmp_path / "keys.npy", "r+"), None, inplace=True)
    assert np.load(tmp_path / "keys.npy").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda a: (a[:4], [1, 2, 3, 4]), TypeError, "values to be an ndarray"),
        (lambda a: (a[:4].tolist(), a[4:]), TypeError, "keys to be an ndarray"),
        (lambda a: (a[:4], np.broadcast_to(1, 4)), ValueError, "values is read-only"),
        (lambda a: (a, a), ValueError, "keys and values share"),
        (lambda a: (a[:5], a[3:]), ValueError, "keys and values share"),
        (lambda a: (a, a.view(np.int32)[1::2]), ValueError, "keys and values share"),
        (lambda a: (a[:4], (a[4:], a[:3:-1])), ValueError, r"values\[0\] and values\[1\] share"),
        (lambda a: (np.ndarray((3, 3), a.dtype, a, 0, (8, 8)), None), ValueError, "repeats"),
        (lambda a: (a[:4], a[5:]), ValueError, "shape of values"),
    ],
)
def test_refused_targets_are_untouched(arguments, error, message):
    array = np.arange(8, 0, -1)
    with pytest.raises(error, match=message):
        kvsort.sort_by_key(*arguments(array), inplace=True)
    assert array.tolist() == [8, 7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("item_bytes", range(1, 41))
def test_every_item_size_with_trailing_dimensions(rng, item_bytes):
    for shape, axis in (
        ((7,), 0),
        ((300,), 0),
        ((9, 40), 0),
        ((2000, 70), 1),
        ((70, 8000), 0),
        ((CARRIED,), 0),
    ):
        keys = rng.integers(0, 50, shape, np.int32)
        flat = np.arange(keys.size).reshape(shape)
        sources = np.take_along_axis(flat, np.argsort(keys, axis, kind="stable"), axis)
        for trailing in [(), (2,)] if keys.size > 1000 else [(), (1,), (2,), (3,), (2, 4)]:
            count = keys.size * int(np.prod(trailing))
            values = np.frombuffer(rng.bytes(count * item_bytes), f"S{item_bytes}")
            moved = kvsort.sort_by_key(keys, values.reshape(shape + trailing), axis)[1]
            assert_same_bits(moved, values.reshape(keys.size, *trailing)[sources])


@pytest.mark.parametrize("dtype", ["U3", "S5", "f4,f4,f4"])
def test_rows_of_items_that_no_integer_divides(rng, dtype):
    values = patterns.any_bits(rng, 4, dtype).reshape(2, 2)
    assert_same_bits(kvsort.sort_by_key([1, 0], values)[1], values[::-1])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_fortran_order_is_sorted_where_it_lies(rng, axis):
    keys, values = rng.integers(0, 9, (5, 140, 3)), rng.random((5, 140, 3, 2))
    expected = kvsort.sort_by_key(keys, values, axis)
    found = kvsort.sort_by_key(np.asfortranarray(keys), values, axis)
    assert found[0].flags.f_contiguous
    for actual, wanted in zip(found, expected, strict=True):
        assert_same_bits(actual, wanted)


@pytest.mark.parametrize(
    "many",
    [
        lambda table: tuple(map(np.copy, table.T)),
        lambda table: tuple(table.T),
        lambda table: tuple(table.reshape(4, -1, 2).transpose(1, 0, 2)),
    ],
    ids=["separate", "columns", "pairs of columns"],
)
def test_thousands_of_targets_are_not_compared_in_pairs(rng, monkeypatch, many):
    values, compared, shares = many(rng.random((4, 3000))), [], np.shares_memory
    monkeypatch.setattr(np, "shares_memory", lambda *given: compared.append(1) or shares(*given))
    expected = [each[::-1].tolist() for each in values]
    kvsort.sort_by_key(np.array([4, 3, 2, 1]), values, inplace=True)
    assert [each.tolist() for each in values] == expected
    assert len(compared) <= 2 * len(values)
    with pytest.raises(ValueError, match="share"):
        kvsort.sort_by_key(np.arange(4), (*values, values[7][::-1]), inplace=True)


def test_overlap_is_found_exactly(rng):
    for _ in range(500):
        owners, views = np.zeros((6, 12), int), []
        for _ in range(3):
            start, step = rng.integers(0, 6, 2), rng.integers(1, 3, 2)
            views.append(owners[start[0] % 2 :: step[0], start[1] :: 3 * step[1]][:3, :1])
            views[-1] += 1
        if owners.max() > 1:
            with pytest.raises(ValueError, match="share"):
                kvsort.sort_by_key(views[0], tuple(views[1:]), inplace=True)
        else:
            kvsort.sort_by_key(views[0], tuple(views[1:]), inplace=True)
