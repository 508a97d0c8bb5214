"""XLA's calling convention, from Python and through C pointers."""

import array
import ctypes
import sys

import numba
import numpy as np
import pytest

from kvsort.runtime import entry_point, key_value_sort
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import LONG

TWELVE = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
GUARD = 64
C_TYPE = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_int32
)


def through_pointers(keys, a, b, c, values=None, value_size=0):
    function = C_TYPE(entry_point(keys.dtype).address)
    function(keys.ctypes.data, a, b, c, None if values is None else values.ctypes.data, value_size)


def guarded(content):
    """A copy between sentinels, and the whole buffer."""
    buffer = np.full(content.nbytes + 2 * GUARD, 0xA5, np.uint8)
    inner = buffer[GUARD:-GUARD].view(content.dtype).reshape(content.shape)
    inner[...] = content
    return inner, buffer


@pytest.mark.parametrize("function", [key_value_sort, through_pointers])
@pytest.mark.parametrize("dtype", TWELVE)
def test_blocks_with_and_without_values(rng, function, dtype):
    cases = [((2, 9, 3), 3), ((1, 300, 2), 8), ((3, 200, 1), 4), ((1, LONG, 1), 1), ((2, 0, 2), 4)]
    for shape, value_size in cases:
        given = oracle.awkward(rng, shape, dtype), rng.integers(0, 256, (*shape, value_size), "u1")
        order = oracle.argsort(given[0], 1)
        (keys, key_buffer), (values, value_buffer) = map(guarded, given)
        function(keys, *shape, values, value_size)
        assert_same_bits(keys, oracle.take(given[0], order, 1))
        assert_same_bits(values, np.take_along_axis(given[1], order[..., None], 1))
        for buffer in key_buffer, value_buffer:
            assert {*buffer[:GUARD], *buffer[-GUARD:]} == {0xA5}
        function(given[0], *shape, None, value_size)
        assert_same_bits(given[0], keys)


def test_values_are_any_writable_buffer():
    values = array.array("h", [3, 1, 2])
    key_value_sort(np.float32([3, 1, 2]), 1, 3, 1, values, 2)
    assert values.tolist() == [1, 2, 3]


def test_compiled_code_calls_an_entry_point():
    function = entry_point(np.float32).ctypes

    @numba.njit
    def call(keys, values):
        function(keys.ctypes.data, 1, keys.size, 1, values.ctypes.data, values.itemsize)

    keys, values = np.float32([3, 1, 2]), np.arange(3)
    call(keys, values)
    assert (keys.tolist(), values.tolist()) == ([1, 2, 3], [1, 2, 0])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda keys: (keys, 1, 5, 1), ValueError, "5 elements, not 4"),
        (lambda keys: (keys, -1, -4, 1), ValueError, "a must not be negative"),
        (lambda keys: (keys, 1, 4.0, 1), TypeError, "b must be an integer"),
        (lambda keys: (keys[::2], 1, 2, 1), ValueError, "contiguous"),
        (lambda keys: (keys.tolist(), 1, 4, 1), TypeError, "ndarray"),
        (lambda keys: (keys, 1, 4, 1, bytearray(7), 2), ValueError, "8 bytes, not 7"),
        (lambda keys: (keys, 1, 4, 1, bytes(8), 2), ValueError, "read-only"),
        (lambda keys: (keys, 1, 4, 1, [1, 2, 3, 4], 8), TypeError, "buffer"),
        (lambda keys: (keys, 1, 4, 1, np.empty(4, object), 8), TypeError, "not plain bytes"),
        (lambda keys: (keys, 1, 4, 1, memoryview(keys), 8), ValueError, "share"),
    ],
)
def test_refused_calls_write_nothing(arguments, error, message):
    keys = np.array([4, 3, 2, 1])
    with pytest.raises(error, match=message):
        key_value_sort(*arguments(keys))
    assert keys.tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize("dtype", ["c8", "M8[s]", ">i4", "bfloat16"])
def test_only_twelve_types_have_entry_points(dtype):
    with pytest.raises(TypeError, match="dtype must be native"):
        entry_point(dtype)


@pytest.mark.parametrize("shape", [(-1, -2, 1), (2**62, 4, 1), (2**31, 2**31, 1)])
def test_impossible_sizes_from_c_write_nothing(monkeypatch, shape):
    reports, keys = [], np.float32([2, 1])
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    through_pointers(keys, *shape)
    assert keys.tolist() == [2, 1]
    assert [report.exc_type for report in reports] == [ValueError]
