"""Rows that overflow 32-bit counters. These need about 20 GB: run them with `make test-slow`."""

import numpy as np
import pytest

import kvsort

pytestmark = pytest.mark.slow
STEP = 2**26


def pieces(array, overlap=0):
    return (array[start : start + STEP + overlap] for start in range(0, array.size, STEP))


def is_sorted(keys):
    return all((piece[:-1] <= piece[1:]).all() for piece in pieces(keys, 1))


def tally(keys):
    return sum(np.bincount(piece, minlength=256) for piece in pieces(keys))


def test_more_than_2_to_the_31_bytes(rng):
    keys = rng.integers(0, 256, 2**31 + 12345, np.uint8)
    result = kvsort.sort(keys)
    assert is_sorted(result)
    np.testing.assert_array_equal(tally(result), tally(keys))


@pytest.mark.parametrize("threads", [1, None])
def test_more_than_2_to_the_32_equal_keys(threads):
    keys = np.full(2**32 + 12345, 7, np.uint8)
    keys[[0, 2**31, -1]] = 9, 1, 3  # So that the row is not already in order.
    result = kvsort.sort(keys, threads=threads)
    assert (result[:3].tolist(), result[-2:].tolist()) == ([1, 3, 7], [7, 9])
    assert is_sorted(result)


def test_more_than_2_to_the_31_positions():
    keys = np.zeros(2**31 + 12345, np.uint8)
    keys[0] = 1
    order = kvsort.argsort(keys)
    assert order[-1] == 0
    for number, piece in enumerate(pieces(order[:-1])):
        assert np.array_equal(piece, np.arange(piece.size) + number * STEP + 1)


def test_more_than_2_to_the_31_keys_through_the_partition(rng, tmp_path):
    keys = np.memmap(tmp_path / "keys", np.uint32, "w+", shape=2**31 + 12345)
    for piece in pieces(keys):
        piece[:] = rng.integers(0, 2**32, piece.size, np.uint32)
    result = kvsort.sort(keys)
    assert is_sorted(result)
    assert result.sum(dtype=np.uint64) == keys.sum(dtype=np.uint64)
    assert np.bitwise_xor.reduce(result) == np.bitwise_xor.reduce(keys)


def test_top_k_and_search_past_2_to_the_32():
    keys = np.zeros(2**32 + 12345, np.uint8)
    keys[-2:] = 5
    assert kvsort.top_k(keys, 3).indices.tolist() == [keys.size - 2, keys.size - 1, 0]
    assert kvsort.searchsorted(keys, np.uint8(5)) == keys.size - 2
