"""`searchsorted`, tied to the sort, to NumPy and to `bisect`."""

import bisect
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kvsort
from kvsort._ops.search import ranges
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, assert_same_bits
from tests.test_kvsort.support import LONG


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::3], np.s_[::-2]])
@pytest.mark.parametrize("dtype", ["i4", ">i4"])
def test_a_search_neither_converts_nor_copies_the_keys(view, dtype):
    keys = np.arange(1 << 20).astype(dtype)[view]
    options = {"descending": bool(keys[0] > keys[1])}
    for query in int(keys[77]), [float(keys[77])], np.uint64(keys[77]):
        assert kvsort.searchsorted(keys, query, **options) == 77
        tracemalloc.start()
        kvsort.searchsorted(keys, query, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20_000


@pytest.mark.parametrize("side", ["left", "right"])
def test_search_by_several_columns_and_with_a_sorter(rng, side):
    keys, queries = rng.integers(0, 9, (2, 300)), rng.integers(-2, 20, (2, 500)) / 2
    descending, place = (False, True), getattr(bisect, f"bisect_{side}")
    levels = sorted(zip(keys[0], -keys[1], strict=True))
    expected = [place(levels, (a, -b)) for a, b in queries.T]
    sorter = kvsort.argsort((*keys,), descending=descending)
    for given, order in (keys[:, sorter], None), (keys, sorter):
        found = kvsort.searchsorted((*given,), (*queries,), side, order, descending=descending)
        assert found.tolist() == expected
    found = kvsort.searchsorted(keys[0], queries, side, sorter.astype("i4"))
    assert_same_bits(found, np.searchsorted(keys[0], queries, side, sorter))
    for bad in np.full(300, 300), np.full(300, -1), sorter[1:]:
        with pytest.raises(ValueError, match="sorter must"):
            kvsort.searchsorted(keys[0], 4, side, bad)


def test_a_search_in_more_keys_than_half_of_int64_counts():
    keys = np.broadcast_to(np.uint8(0), 2**62 + 2**61)
    assert kvsort.searchsorted(keys, 1) == kvsort.searchsorted(keys, [1])[0] == keys.size


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_agrees_with_sort(rng, dtype, side):
    for size, options in zip([0, 1, 16, 1001] * 2, OPTIONS + OPTIONS[::-1], strict=True):
        both = oracle.awkward(rng, size + 300, dtype)
        levels = oracle.levels(both, **options)
        expected = np.searchsorted(np.sort(levels[:size]), levels[size:], side)
        keys = kvsort.sort(both[:size], **options)
        assert_same_bits(kvsort.searchsorted(keys, both[size:], side, **options), expected)


@pytest.mark.parametrize(
    ("key_dtype", "query_dtype"),
    [("i1", "i8"), ("i4", "f8"), ("f4", "f8"), ("u8", "i8"), (">f8", "?"), ("M8[D]", "M8[h]")],
)
def test_searchsorted_with_mixed_dtypes_is_numpys(rng, key_dtype, query_dtype, threads):
    keys = np.sort(rng.integers(0, 100, 500)).astype(key_dtype)
    queries = rng.uniform(-300, 300, (3, LONG)).astype(query_dtype)
    found = kvsort.searchsorted(keys, queries, ordering="numpy", threads=threads)
    assert_same_bits(found, np.searchsorted(keys, queries))


def test_searchsorted_reads_total_order():
    assert kvsort.searchsorted([-np.nan, -np.nan, 1], 0.5) == 2


def test_a_fnuz_nan_stays_positive_beside_other_dtypes():
    keys = np.array([1, np.nan, np.nan]).astype("float8_e4m3fnuz")
    assert kvsort.searchsorted(keys, [0.5, 1.5]).tolist() == [0, 1]
    assert kvsort.searchsorted(np.float32([1, 2]), keys).tolist() == [0, 2, 2]


def test_searchsorted_stays_in_range_on_unsorted_keys(rng):
    found = kvsort.searchsorted(rng.random(77), rng.random(1000))
    assert 0 <= found.min() <= found.max() <= 77


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[1]], 1), ValueError, "1-D"),
        (([1], 1, "middle"), ValueError, "side"),
        ((np.array([1], "M8[s]"), 1.5), TypeError, "cannot be compared"),
        (([1], "a"), TypeError, "queries must be"),
    ],
)
def test_searchsorted_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        kvsort.searchsorted(*arguments)


LARGE_KINDS = {
    "complex": lambda levels: levels // 7 + 1j * (levels % 7),
    "records": lambda levels: np.rec.fromarrays([levels // 7, (levels % 7).astype("U1")]),
    "masked": lambda levels: np.ma.masked_equal(levels, 9999),
    "objects": lambda levels: np.strings.zfill(levels.astype("U4"), 4).astype(object),
}


@pytest.mark.parametrize("kind", LARGE_KINDS)
def test_a_few_queries_read_a_few_keys(rng, monkeypatch, kind):
    make, encoded, real = LARGE_KINDS[kind], [], ranges.column_of

    def column_of(keys, name):
        if keys.dtype != np.int64 or np.ma.isMA(keys):  # Plain numbers are searched where they lie.
            encoded.append(keys.size)
        return real(keys, name)

    monkeypatch.setattr(ranges, "column_of", column_of)
    groups, levels = (
        rng.integers(0, 3, 200_000),
        rng.choice([*range(1, 9999, 2), *[9999] * 99], 200_000),
    )
    asked = np.array([0, 1, 2, 5001, 9998, 9999])
    sorter, rising = np.argsort(levels, stable=True), np.sort(levels)
    pairs = np.sort(groups * 10_000 + levels)
    for side in "left", "right":
        expected = np.searchsorted(rising, asked, side)
        assert_array_equal(kvsort.searchsorted(make(rising), make(asked), side), expected)
        assert_array_equal(kvsort.searchsorted(make(levels), make(asked), side, sorter), expected)
        found = kvsort.searchsorted(
            (pairs // 10_000, make(pairs % 10_000)), (asked % 4, make(asked)), side
        )
        assert_array_equal(found, np.searchsorted(pairs, asked % 4 * 10_000 + asked, side))
    assert 0 < max(encoded) < 2000
    with pytest.raises(ValueError, match="sorter"):
        kvsort.searchsorted(make(levels), make(asked), sorter=sorter + levels.size)


def test_rising_categories_have_a_place_for_other_keys():
    assert kvsort.searchsorted(pd.Categorical([1, 3], ordered=True), 2) == 1
    assert kvsort.searchsorted(pd.Categorical(["a", "c"]), "b") == 1


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]", ">M8[s]"])
def test_one_time_in_any_unit(side, dtype):
    keys = np.array([-60, 0, 60, 60, 61, "NaT"], dtype)
    time = keys.dtype.type
    exact = time(1, "m"), time(60, "s"), time(60_000, "ms"), time("NaT", "h")
    for query in *exact, time(60_001, "ms"), np.array([60, 0], dtype):
        assert_array_equal(kvsort.searchsorted(keys, query, side), keys.searchsorted(query, side))
