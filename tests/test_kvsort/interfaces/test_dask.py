"""Lazy sorts give the same bits as sorts in memory, and stay within a few chunks."""

import math

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof
from numpy.exceptions import AxisError

import kvsort
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, assert_same_bits
from tests.test_kvsort.support import run_script


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def assert_lazily_equal(lazy, expected):
    for array, result, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (array.shape, array.dtype) == (wanted.shape, wanted.dtype)
        # Dask itself makes the byte order native when it joins some results.
        assert_same_bits(result.astype(wanted.dtype), wanted)


def check(keys, chunks, axis=-1, **options):
    lazy, values = da.from_array(keys, chunks), np.arange(keys.size).reshape(keys.shape)
    order = oracle.argsort(keys, axis, **options)
    in_order = oracle.take(keys, order, axis)
    results = [
        kvsort.argsort(lazy, axis, index_dtype=np.int32, **options),
        *kvsort.sort_by_key(lazy, da.from_array(values, chunks), axis, **options),
    ]
    expected = order.astype(np.int32), in_order, np.take_along_axis(values, order, axis)
    assert_lazily_equal(results, expected)
    if axis is not None and keys.size:
        assert all(result.chunks == lazy.chunks for result in results)


@pytest.mark.parametrize("dtype", [*DTYPES, np.dtype(">f4")], ids=str)
def test_every_dtype(rng, dtype):
    for options in OPTIONS:
        check(oracle.awkward(rng, 2000, dtype), 700, **options)


@pytest.mark.parametrize(
    ("count", "fan"), [(1, 2), (2, 2), (3, 2), (9, 3), (10, 3), (19, 3), (20, 20), (40, 7)]
)
def test_any_number_of_rounds_of_exchange(rng, monkeypatch, count, fan):
    monkeypatch.setattr("kvsort._dask.graphs._best_fan", lambda *_: fan)
    check(oracle.awkward(rng, 1500 * count - 7, "f8"), 1500)


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns(rng, pattern):
    check(pattern(rng, 30_000, "f4"), 4100, descending=True)


@pytest.mark.parametrize(
    "chunks",
    [
        ((0, 5, 0, 0, 90, 1, 4, 0),),
        ((1,) * 30,),
        ((0, 0),),
        ((0,), (0, 0, 0)),
        ((3, 0, 2), (0, 4, 4)),
    ],
)
def test_uneven_and_empty_chunks(rng, chunks):
    keys = oracle.awkward(rng, tuple(map(sum, chunks)), "f4")
    for axis in 0, -1, None:
        check(keys, chunks, axis)
        k = min(keys.size, 3)
        expected = kvsort.top_k(keys, k, axis)
        assert_lazily_equal(kvsort.top_k(da.from_array(keys, chunks), k, axis), expected)


@pytest.mark.parametrize("axis", [0, 1, -1, None])
@pytest.mark.parametrize("chunks", [(2, 7, 3), (1, 10, 2), (3, 50, 1), -1])
def test_any_axis(rng, axis, chunks):
    check(oracle.awkward(rng, (3, 50, 4), "f4"), chunks, axis, ordering="numpy")


@pytest.mark.parametrize("shape", [(), (2, 0), (1, 1)])
def test_flattening_next_to_nothing(shape):
    assert_lazily_equal([kvsort.sort(da.ones(shape), None)], [np.ones(math.prod(shape))])


@pytest.mark.parametrize("axis", [0, 1, None])
def test_compound_keys_and_payloads_chunked_in_other_ways(rng, axis):
    keys = rng.integers(0, 3, (2, 300)), oracle.awkward(rng, (2, 300), "f2")
    values = rng.random((2, 300, 5)), keys[0].astype(str).astype(object), np.zeros((2, 300, 0))
    options = {"axis": axis, "descending": (True, False)}
    lazy_keys, lazy_values = kvsort.sort_by_key(
        (da.from_array(keys[0], (1, 100)), keys[1]),
        (da.from_array(values[0], (2, 70, 2)), *values[1:]),
        **options,
    )
    expected_keys, expected_values = kvsort.sort_by_key(keys, values, **options)
    assert_lazily_equal([*lazy_keys, lazy_values[0]], [*expected_keys, expected_values[0]])
    np.testing.assert_array_equal(lazy_values[1].compute(), expected_values[1])
    assert lazy_values[2].compute().shape == expected_values[2].shape


def test_keys_in_memory_with_lazy_values():
    keys, values = kvsort.sort_by_key([3, 1, 2], da.arange(3, chunks=2))
    assert_lazily_equal([keys, values], [np.array([1, 2, 3]), np.array([1, 2, 0])])


@pytest.mark.parametrize("k", [0, 1, 30, 31, 200])
@pytest.mark.parametrize("axis", [0, None])
def test_top_k(rng, k, axis):
    keys = oracle.awkward(rng, (200, 3), "f4")
    for options in {}, {"mode": "smallest", "ordering": "total", "index_dtype": np.int32}:
        found = kvsort.top_k(da.from_array(keys, (30, 2)), k, axis, **options)
        assert isinstance(found, kvsort.TopK)
        assert_lazily_equal(found, kvsort.top_k(keys, k, axis, **options))


def test_nothing_runs_early_and_names_follow_the_arguments():
    keys = da.ones(9, chunks=3).map_blocks(pytest.fail, meta=np.ones(0))
    calls = [
        lambda: kvsort.sort(keys),
        lambda: kvsort.sort(keys, descending=True),
        lambda: kvsort.sort(keys, ordering="numpy"),
        lambda: kvsort.argsort(keys),
        lambda: kvsort.top_k(keys, 1).values,
        lambda: kvsort.top_k(keys, 2).values,
    ]
    assert len({call().name for call in calls * 2}) == len(calls)


class LargestTask(Callback):
    size = 0

    def _pretask(self, key, graph, state):
        held = sum(sizeof(state["cache"][need]) for need in state["dependencies"][key])
        self.size = max(self.size, held)


def periodic(rng, n, dtype):
    """Each chunk of 40,000 goes whole to a chunk of the result, every sixth to the next."""
    return np.arange(n, dtype=dtype).reshape(6, 6, -1).swapaxes(0, 1).ravel()


@pytest.mark.parametrize(
    "pattern", [patterns.random, patterns.constant, patterns.ascending, periodic]
)
@pytest.mark.parametrize("chunks", [(40_000,), (200, 200)])
def test_no_task_holds_more_than_a_few_chunks(rng, pattern, chunks):
    keys = pattern(rng, 36 * 40_000, "f8").reshape(-1, *chunks[1:])
    with LargestTask() as largest:
        blocks = dask.compute(*kvsort.sort(da.from_array(keys, chunks), 0).to_delayed().ravel())
    assert {block.shape for block in blocks} == {chunks}
    assert_same_bits(np.concatenate(blocks), np.sort(keys, 0))
    assert largest.size < 6 * blocks[0].nbytes


def test_two_hundred_chunks_make_a_modest_graph():
    assert len(kvsort.sort(da.ones(200 * 10**6, chunks=10**6)).dask) < 8000


LAZY = da.arange(6, chunks=2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kvsort.sort(LAZY[LAZY > 1]), ValueError, "compute_chunk_sizes"),
        (lambda: kvsort.sort(LAZY, offsets=[0, 6]), TypeError, "offsets has no lazy form"),
        (lambda: kvsort.sort_by_key(LAZY, None, inplace=True), TypeError, "inplace has no lazy"),
        (lambda: kvsort.sort_by_key(LAZY, LAZY[1:]), ValueError, "shape of values"),
        (lambda: kvsort.sort((LAZY, LAZY[1:])), ValueError, "one shape"),
        (lambda: kvsort.sort(LAZY * 1j), TypeError, "keys must be bool"),
        (lambda: kvsort.sort(da.ma.masked_less(LAZY, 1)), TypeError, "masked"),
        (lambda: kvsort.sort(LAZY, 1), AxisError, "axis 1"),
        (lambda: kvsort.sort(LAZY, ordering="ieee"), ValueError, "ordering"),
        (lambda: kvsort.sort(LAZY, threads=0), ValueError, "threads"),
        (lambda: kvsort.top_k(LAZY, 7), ValueError, "k must"),
        (lambda: kvsort.argsort(da.ones(2**32), index_dtype="i4"), ValueError, "cannot count"),
        (lambda: kvsort.rank(LAZY), TypeError, "no lazy form"),
        (lambda: kvsort.group(LAZY), TypeError, "no lazy form"),
        (lambda: kvsort.lexsort((LAZY, LAZY)), TypeError, "no lazy form"),
        (lambda: kvsort.searchsorted([1], LAZY), TypeError, "no lazy form"),
        (lambda: kvsort.sort((LAZY.min(), LAZY.max())), TypeError, "no lazy form"),
        (lambda: kvsort.sort([LAZY, LAZY]), TypeError, "no lazy form"),
        (lambda: kvsort.sort([2, 1], offsets=LAZY), TypeError, "no lazy form"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_query_planning_is_refused_by_name():
    script = """
        import dask.array as da

        lazy = da.arange(6, chunks=2)
        for call in kvsort.sort, kvsort.argsort, lambda keys: kvsort.top_k(keys, 1):
            try:
                call(lazy)
            except TypeError as error:
                print("array.query-planning" in str(error))
    """
    assert run_script(script, DASK_ARRAY__QUERY_PLANNING=True) == ["True"] * 3
