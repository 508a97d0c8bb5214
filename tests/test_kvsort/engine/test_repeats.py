"""Keys that repeat: every bit is kept, whatever collides and whatever the sample showed."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import kvsort
from kvsort._encoding.rules import UNSIGNED
from kvsort._sort.long import repeats
from tests import patterns
from tests.test_kvsort import oracle

SIZE = 100_003


def counted(keys, threads):
    return repeats.count_repeats(keys, UNSIGNED, False, threads)


def assert_sorted_and_counted(keys, threads):
    for ordering in "total", "numpy":
        for descending in False, True:
            options = {"ordering": ordering, "descending": descending, "threads": threads}
            order = oracle.argsort(keys, ordering=ordering, descending=descending)
            oracle.assert_same_bits(kvsort.sort(keys, **options), keys[order])
            assert_equal(kvsort.argsort(keys, index_dtype=np.int32, **options), order)
            in_order, moved = kvsort.sort_by_key(keys, np.arange(keys.size), **options)
            oracle.assert_same_bits(in_order, keys[order])
            assert_equal(moved, order)
    _, firsts, inverse, counts = np.unique(keys, True, True, True)
    distinct, found = kvsort.unique(keys, return_counts=True, threads=threads)
    oracle.assert_same_bits(distinct, keys[firsts])
    assert_equal(found, counts)
    assert_equal(kvsort.unique(keys, True, True, threads=threads)[1:], (firsts, inverse))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u8", "M8[s]"])
@pytest.mark.parametrize("values", [2, 40, 3000])
def test_zeros_and_nans_keep_their_bits_and_their_order(rng, monkeypatch, dtype, values, threads):
    monkeypatch.setattr(repeats, "_plan_table", lambda keys, repeats, threads: (threads, 1 << 15))
    lowest = np.arange(2).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)  # In an empty table.
    keys = rng.choice(np.append(oracle.awkward(rng, values, dtype), lowest), SIZE)
    assert counted(keys, threads).rest.size
    assert_sorted_and_counted(keys, threads)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_sample_tells_repeats_from_distinct_keys(rng, dtype):
    assert counted(rng.integers(-50, 50, SIZE).astype(dtype), 1).rest.size
    assert not counted(patterns.random(rng, SIZE, dtype), 1).used.size


@pytest.mark.parametrize("threads", [1, 3])
def test_keys_that_all_have_one_slot(rng, threads):
    halves = rng.integers(0, 50, SIZE, np.uint64)
    keys = halves << np.uint64(32) | (-halves * np.uint64(repeats._GOLDEN_RATIO)).astype(np.uint32)
    assert not counted(keys, threads).rest.size
    assert_sorted_and_counted(keys, threads)


@pytest.mark.parametrize("share", [0.2, 0.33, 1])
def test_a_sample_that_misleads(rng, monkeypatch, share):
    monkeypatch.setattr(repeats, "_plan_table", lambda keys, repeats, threads: (threads, 2048))
    keys = np.where(
        rng.random(SIZE) < share, rng.random(SIZE), patterns.few_values(rng, SIZE, "f8")
    )
    assert_sorted_and_counted(keys, 2)


@pytest.mark.parametrize("size", [1, 2, 8, 9, 17, 1000])
def test_distinct_keys_that_seldom_repeat(rng, size):
    for _ in range(20):
        assert_sorted_and_counted(rng.integers(0, 4 * size, size) / 2, 1)


def test_long_segments_count_their_positions_in_the_whole_array(rng, threads):
    keys, offsets = rng.integers(0, 50, 400_000) / 7, [0, 150_001, 400_000]
    expected = np.lexsort((keys, np.arange(keys.size) >= offsets[1]))
    assert_equal(kvsort.argsort(keys, offsets=offsets, threads=threads), expected)


@pytest.mark.parametrize("dtype", ["i2", "i4", "u4", "i8", "u8", "m8[s]"])
@pytest.mark.parametrize("outside", [0, 0.25])
def test_a_dense_range_anywhere_among_the_codes(rng, dtype, outside, threads):
    """Around zero and around the sign bit, it lies at an end of the codes or wraps round one."""
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    for middle in 0, 150, -150, 1 << 8 * bits.itemsize - 1:
        start = np.array(middle % 256**bits.itemsize, bits)
        keys = rng.binomial(400, 0.5, 2 * SIZE).astype(bits) + start - bits.type(200)
        keys = np.where(
            rng.random(keys.size) < outside, patterns.any_bits(rng, keys.size, bits), keys
        )
        for descending in False, True:
            options = {"ordering": "numpy", "descending": descending}
            expected = keys[oracle.argsort(keys.view(dtype), **options)].view(dtype)
            oracle.assert_same_bits(
                kvsort.sort(keys.view(dtype), threads=threads, **options), expected
            )
