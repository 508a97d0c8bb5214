"""Calls from `@njit` code."""

import collections

import numba
import numpy as np
import pytest
from numpy.exceptions import AxisError

import kvsort
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import OPTIONS, assert_same_bits
from tests.test_kvsort.support import LONG, run_script


@numba.njit
def argsort(keys, axis, descending, ordering):
    return kvsort.argsort(keys, axis, descending=descending, ordering=ordering)


@numba.njit
def sort_pairs(keys, values, axis):
    return kvsort.sort_by_key(keys, values, axis=axis)


@numba.njit
def top_k(keys, k, axis, mode):
    return kvsort.top_k(keys, k, axis, mode=mode)


@numba.njit
def sort_segments(keys, offsets):
    return kvsort.sort(keys, offsets=offsets)


@pytest.mark.parametrize("dtype", ["?", "f4", "f8", "M8[s]"])
def test_every_strategy_with_options_known_at_run_time(rng, dtype):
    shapes = [((1, 0), 1), ((9, 20), -1), ((3, 700), 1), ((700, 3), 0), ((1, LONG), 1)]
    for options in OPTIONS:
        for shape, axis in shapes:
            keys = oracle.awkward(rng, shape, dtype)
            assert_same_bits(argsort(keys, axis, **options), oracle.argsort(keys, axis, **options))


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns(rng, pattern):
    keys = pattern(rng, 3 * LONG, "f8")[None]
    assert_same_bits(argsort(keys, 1, False, "numpy"), np.argsort(keys, kind="stable"))


def test_constant_options_on_strided_read_only_keys(rng):
    @numba.njit
    def compiled(keys):
        return (
            kvsort.sort(keys, descending=True, ordering="numpy"),
            kvsort.argsort(keys, axis=None, index_dtype=np.int32, threads=1),
            kvsort.top_k(keys, 2, axis=1, mode="smallest").indices,
        )

    keys = oracle.awkward(rng, (4, 5, 12), "f4")[..., ::2].T
    keys.flags.writeable = False
    for actual, expected in zip(compiled(keys), compiled.py_func(keys), strict=True):
        assert_same_bits(actual, expected)


def test_payloads(rng):
    keys = oracle.awkward(rng, (40, 3), "f4")
    values = rng.random((40, 3, 2)), patterns.any_bits(rng, 120, "i2,f4").reshape(40, 3)
    for axis in 0, 1:
        (new_keys, moved), expected = (
            f(keys, values, axis) for f in (sort_pairs, kvsort.sort_by_key)
        )
        for actual, wanted in zip((new_keys, *moved), (expected[0], *expected[1]), strict=True):
            assert_same_bits(actual, wanted)
    with pytest.raises(ValueError, match="values must begin with"):
        sort_pairs(keys, (values[0][1:], values[1]), 0)


@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 4 * LONG), 1), ((2000, 100), 1), ((100, 3000), 0)]
)
def test_every_way_that_payloads_move(rng, shape, axis):
    keys, values = oracle.awkward(rng, shape, "f4"), rng.random(shape)
    expected = np.take_along_axis(values, oracle.argsort(keys, axis), axis)
    assert_same_bits(sort_pairs(keys, values, axis)[1], expected)


def test_in_place_writes_only_the_given_fields_and_keeps_their_bits():
    compiled = numba.njit(lambda keys, values: kvsort.sort_by_key(keys, values, inplace=True))
    table = np.array([(2, 20, 7, 200), (1, 10, 8, 100)], "f4,i8,i8,i8")
    flags = np.uint8([2, 255])
    values = collections.namedtuple("Values", "fields flags")(table[["f1", "f3"]], flags.view(bool))
    compiled(table["f0"], values)
    assert (table.tolist(), flags.tolist()) == ([(1, 10, 7, 100), (2, 20, 8, 200)], [255, 2])


def test_compound_keys(rng):
    @numba.njit
    def compiled(major, minor):
        order = kvsort.lexsort((minor, major), descending=(True, False), ordering="total")
        return order, kvsort.sort((major, minor), descending=(False, True))

    major, minor = rng.integers(0, 9, 500, np.int32), oracle.awkward(rng, 500, "f8")
    expected = np.lexsort((oracle.levels(minor, descending=True), major))
    order, (_, sorted_minor) = compiled(major, minor)
    assert_same_bits(order, expected)
    assert_same_bits(sorted_minor, oracle.take(minor, expected))
    with pytest.raises(ValueError, match="one shape"):
        compiled(major, minor[1:])


def test_top_k(rng):
    keys = oracle.awkward(rng, (300, 70), "f4")
    for k, axis, mode in (3, 0, "largest"), (0, 1, "largest"), (8, 1, "smallest"):
        found, expected = top_k(keys, k, axis, mode), kvsort.top_k(keys, k, axis, mode=mode)
        assert_same_bits(found.values, expected.values)
        assert_same_bits(found.indices, expected.indices)


def test_segments():
    assert sort_segments(np.float32([2, 1, 3, 0]), np.array([0, 2, 2, 4])).tolist() == [1, 2, 0, 3]


def test_bad_values_raise_at_run_time():
    keys = np.zeros((2, 3), np.float32)
    with pytest.raises(AxisError):
        argsort(keys, 2, False, "total")
    with pytest.raises(ValueError, match="ordering"):
        argsort(keys, 0, False, "ieee")
    for k, mode, message in (4, "largest", "k must"), (-1, "largest", "k must"), (1, "max", "mode"):
        with pytest.raises(ValueError, match=message):
            top_k(keys, k, 1, mode)
    for offsets in [], [1, 3], [0, 4], [0, 9, 3], [0, -1, 3]:
        with pytest.raises(ValueError, match="offsets must"):
            sort_segments(keys[0], np.array(offsets, np.int64))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda keys: kvsort.sort(keys, ordering="ieee"), "ordering must be one of"),
        (lambda keys: kvsort.top_k(keys, 1, mode="max"), "mode must be one of"),
        (lambda keys: kvsort.top_k(keys, 1.5), "k must be an integer"),
        (lambda keys: kvsort.sort(keys, axis=0.0), "axis must be an integer"),
        (lambda keys: kvsort.sort(keys, descending=1), "descending must be"),
        (lambda keys: kvsort.sort(keys, reverse=True), "reverse"),
        (lambda keys: kvsort.sort([1, 2]), "keys must be an array"),
        (lambda keys: kvsort.sort(keys * 1j), "keys must be bool"),
        (lambda keys: kvsort.lexsort(keys), "a tuple of arrays"),
        (lambda keys: kvsort.argsort(keys, index_dtype=np.int16), "int32 or int64"),
        (lambda keys: kvsort.sort(keys, offsets=keys), "array of integers"),
        (lambda keys: kvsort.sort_by_key(keys, None, inplace=True), "writable"),
    ],
)
def test_bad_types_and_options_are_refused_at_compile_time(call, message):
    with pytest.raises(numba.TypingError, match=message):
        numba.njit(call)(np.frombuffer(bytes(16)))


def test_in_place_in_prange():
    # In a process of its own, since Numba's threading layer makes later forks unsafe.
    assert run_script("""
        import numba

        @numba.njit(parallel=True)
        def sort_columns(keys, values):
            for column in numba.prange(keys.shape[1]):
                kvsort.sort_by_key(keys[:, column], values[:, column], inplace=True)

        keys = np.random.default_rng(0).standard_normal((500, 64), np.float32)
        expected, values = np.sort(keys, 0), 2 * keys
        sort_columns(keys, values)
        print(np.array_equal(keys, expected), np.array_equal(values, 2 * expected))
    """) == ["True True"]


def test_a_cached_caller_stands_alone_in_a_new_process(tmp_path):
    (tmp_path / "caller.py").write_text(
        "import numba, kvsort\n"
        "@numba.njit(cache=True)\n"
        "def order(keys):\n"
        "    return kvsort.argsort(keys, descending=True)\n"
    )
    script = f"""
        import sys
        sys.path.append({str(tmp_path)!r})
        from caller import order
        keys = np.arange(100_000, dtype=np.float32) % 1000
        print(np.array_equal(order(keys), np.argsort(-keys, kind="stable")))
        print(sum(order.stats.cache_hits.values()))
    """
    assert run_script(script) == ["True", "0"]
    assert run_script(script) == ["True", "1"]


def test_a_refused_call_allocates_nothing():
    assert (
        run_script(
            """
        import numba
        from numba.core.runtime import rtsys

        top = numba.njit(lambda keys, k: kvsort.top_k(keys, k))
        pairs = numba.njit(lambda keys, values, at: kvsort.sort_by_key(keys, values, offsets=at))
        keys, offsets = np.ones(8, "f4")[::2], np.array([0, 4])
        top(keys, 1), pairs(keys, keys, offsets)
        for call, *given in (
            (top, keys, 9), (pairs, keys, keys[1:], offsets), (pairs, keys, keys, offsets + 1)
        ):
            # Numba itself counts one for each array that it is passed.
            expected = rtsys.get_allocation_stats().alloc + sum(map(np.ndim, given))
            try:
                call(*given)
            except ValueError:
                print(rtsys.get_allocation_stats().alloc - expected)
        """,
            NUMBA_NRT_STATS=1,
        )
        == ["0"] * 3
    )
