"""Every strategy, on both sides of every size at which another takes over."""

import numpy as np
import pytest

import kvsort
from kvsort._sort.lanes import MAX_LANE_LENGTH
from kvsort._sort.long import sample_sort as partition
from kvsort._sort.presorted import KEYS_PER_STRAY
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import OPTIONS, WIDTHS, assert_same_bits
from tests.test_kvsort.support import LENGTHS, LONG, THREADED, check_sorts


def some_options(rng):
    return OPTIONS[rng.integers(len(OPTIONS))]


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_every_short_length(rng, dtype):
    for length in range(1100):
        check_sorts(oracle.awkward(rng, length, dtype), **some_options(rng))


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_lengths_around_the_cut_overs(rng, dtype):
    for length in LENGTHS:
        check_sorts(oracle.awkward(rng, length, dtype), **some_options(rng))
        check_sorts(patterns.random(rng, length, dtype), **some_options(rng))


@pytest.mark.parametrize("dtype", ["i2", "f4", "i8", "f8"])
@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns(rng, pattern, dtype):
    for length in 100, 1000, 20_000, 3 * LONG:
        keys = pattern(rng, length, dtype)
        check_sorts(keys, ordering="numpy")
        check_sorts(keys, descending=True)
    for length in 20, 40, 200:
        check_sorts(pattern(rng, 4000, dtype).reshape(-1, length))
    check_sorts(np.stack([each(rng, 9000, dtype) for each in (pattern, patterns.random, pattern)]))


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_threads_within_a_row(rng, dtype, threads):
    check_sorts(oracle.awkward(rng, THREADED, dtype), threads=threads, **some_options(rng))


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns_on_threads(rng, pattern, threads):
    keys = pattern(rng, THREADED, "i8" if threads % 2 else "f4")
    check_sorts(keys, threads=threads)


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_chunks_on_threads(rng, dtype, threads):
    check_sorts(oracle.awkward(rng, LONG, dtype), threads=threads, **some_options(rng))


@pytest.mark.parametrize("dtype", ["u2", "f4", "i8"])
@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns_in_chunks(rng, pattern, dtype):
    check_sorts(pattern(rng, 50_001, dtype), threads=2, **some_options(rng))
    check_sorts(pattern(rng, LONG, dtype), threads=5, **some_options(rng))


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns_of_narrow_keys_in_a_partition(rng, no_chunks, pattern):
    check_sorts(pattern(rng, LONG, "f4"), **some_options(rng))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_floats_that_tie_keep_their_bits_and_order_in_chunks(rng, dtype, options):
    keys = np.full(50_000, 1, dtype)
    keys[rng.integers(0, keys.size, 9000)] = rng.choice([0.0, -0.0, np.nan, -np.nan, 2], 9000)
    keys.view(f"u{keys.itemsize}")[np.isnan(keys)] += rng.integers(0, 9, np.isnan(keys).sum(), "u1")
    check_sorts(keys, threads=2, **options)
    check_sorts(np.concatenate([keys, keys, keys]), threads=1, **options)


@pytest.mark.parametrize("values", [2, 8, 9, 10, 255, 2047, 2048, 2049])
def test_few_values_alone(rng, values):
    for size, low in (500, 0), (3000, 2**32 - values), (50_000, 2040):
        keys = (low + rng.integers(0, values, size)).astype(np.uint32)
        assert_same_bits(kvsort.sort(keys), np.sort(keys))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((50_001, 7), 1),
        ((7, 50_001), 0),
        ((701, 500), 1),
        ((500, 701), 0),
        ((5, 300, 233), 1),
        ((9, LONG), 1),
        ((LONG, 5), 0),
        ((2, 3 * LONG), 1),
    ],
)
def test_threads_across_rows(rng, shape, axis, threads):
    check_sorts(oracle.awkward(rng, shape, "f4"), axis, threads=threads, **some_options(rng))


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_rows_along_each_axis(rng, dtype):
    for length in [*range(1, 4 * MAX_LANE_LENGTH + 3), 255, 257, 1025]:
        outer, inner = rng.integers(1, 20, 2)
        for shape, axis in ((length, inner), 0), ((outer, length, inner), 1), ((outer, length), 1):
            check_sorts(oracle.awkward(rng, shape, dtype), axis, **some_options(rng))


@pytest.mark.parametrize("dtype", ["u4", "f4", "i8", "u8", "f8", "M8[ns]"])
def test_sheets_with_outliers_at_either_end(rng, dtype):
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    bits = 8 * unsigned.itemsize
    for _ in range(150):
        shape = rng.integers(1, 90), rng.choice([2, 7, 16, 33, 64, 100, 500, 1024])
        centres = [0, 2 ** (bits - 1), 2**bits - 1, int(rng.integers(2**32)) << (bits - 32)]
        centre = rng.choice(np.array(centres, unsigned))
        spread = rng.integers(0, 1 << rng.integers(1, bits - 8), shape).astype(unsigned)
        keys = centre + (spread if rng.random() < 0.5 else -spread)
        outliers = rng.choice(patterns.any_bits(rng, rng.choice([1, 3, 999]), unsigned), shape)
        keys = np.where(rng.random(shape) < rng.choice([0.01, 0.1, 0.22]), outliers, keys)
        check_sorts(keys.view(dtype), **some_options(rng))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_one_key_out_of_order_anywhere(rng, dtype):
    rising = np.linspace(1, 200, 3 * LONG).astype(dtype)
    last_head = rising.size - rising.size // (2 * KEYS_PER_STRAY)
    for place in 0, 1, 7, 8, LONG, last_head - 1, last_head, last_head + 1, -2, -1:
        for keys in rising.copy(), rising[::-1].copy():
            keys[place] = 100
            check_sorts(keys)


@pytest.mark.parametrize("dtype", ["i4", "i8"])
@pytest.mark.parametrize(
    "pattern", [patterns.tight_clusters, patterns.wide_magnitudes, *patterns.HOSTILE]
)
@pytest.mark.parametrize("setting", ["MAX_LENGTH_FOR_PAIRS", "KEYS_PER_NEAR_TIE"])
def test_long_rows_never_and_always_as_pairs(rng, monkeypatch, no_chunks, pattern, dtype, setting):
    monkeypatch.setattr(partition, setting, 0)
    keys = pattern(rng, LONG, dtype)
    check_sorts(keys)
    assert_same_bits(
        kvsort.top_k(keys, LONG // 2, mode="smallest")[1], oracle.argsort(keys)[: LONG // 2]
    )


@pytest.mark.parametrize("shift", [1, 2, LONG - 1, LONG, 2 * LONG, 3 * LONG - 1])
def test_rotated_rows_with_and_without_flaws(shift):
    keys = np.roll(np.arange(3 * LONG), shift)
    check_sorts(keys)
    check_sorts(keys // 2)  # The ends may tie.
    keys[[5, -5]] = keys[[-5, 5]]
    check_sorts(keys)


def test_falling_keys_with_ties_are_not_just_reversed():
    check_sorts(np.arange(3 * LONG)[::-1] // 2)
    check_sorts(np.arange(3000)[::-1] // 2)


@pytest.mark.parametrize("size", [8193, 8256, LONG])
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_falling_keys_with_a_few_ties(rng, dtype, size, threads):
    steps = rng.random(size) > 0.01
    steps[[1, -1]] = steps[60:200] = False
    keys = (size // 2 - steps.cumsum()).astype(dtype)
    zero = np.flatnonzero(keys == 0)[0]
    keys[zero + 1] = -0.0
    for options in OPTIONS:
        given = -keys if options.get("descending") else keys
        check_sorts(given, threads=threads, **options)
    for k in size // 2, size - 100:  # The second ends within a run of ties.
        found = kvsort.top_k(-keys, k, ordering="numpy").indices
        assert_same_bits(found, np.argsort(keys, kind="stable")[:k])
    for place in 1, 200, size // 3, size - 1:
        rises = keys.copy()
        rises[place] = rises[place - 1] + 1
        check_sorts(rises, threads=threads)


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_segments_of_every_kind_together(rng, dtype, threads):
    sizes = rng.permutation([*LENGTHS[:-4], *rng.poisson(3, 3000), *rng.poisson(40, 500)])
    offsets = np.cumsum([0, 0, *sizes, 0])
    keys = oracle.awkward(rng, offsets[-1], dtype)
    check_sorts(keys, offsets=offsets, threads=threads, **some_options(rng))


@pytest.mark.parametrize("offsets", [[0], [0, 0], [0, 1], [0, 0, 0, 5, 5], [0, 3, 3 + THREADED]])
def test_few_segments(rng, offsets):
    check_sorts(oracle.awkward(rng, offsets[-1], "f8"), offsets=offsets)


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u8"])
def test_offsets_of_any_integer_dtype(dtype):
    offsets = np.array([0, 9, 2, 9, 3], dtype)[::2]
    assert_same_bits(kvsort.sort([2, 1, 0], offsets=offsets), np.array([1, 2, 0]))


@pytest.mark.parametrize("pattern", patterns.PRESORTED)
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_many_nearly_sorted_rows(rng, pattern, dtype):
    for length in 1025, 5000:
        check_sorts(np.stack([pattern(rng, length, dtype) for _ in range(5)]), ordering="numpy")
    check_sorts(np.tile(pattern(rng, 600, dtype), 3), offsets=[0, 600, 1200, 1800])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sheets_of_floats_with_gaps_anywhere(rng, dtype):
    """Up to four crowds, each of neighbouring bit patterns, so that any lost bit would show."""
    unsigned = np.dtype(dtype).str.replace("f", "u")
    usual = np.array([0, -0.0, 1, -1, np.inf, np.nan, 1e-20, -1e20], dtype).view(unsigned)
    for trial in range(200):
        shape = 3, rng.choice([33, 257, 1000])
        starts = rng.choice([*usual, *patterns.any_bits(rng, 4, unsigned)], rng.integers(2, 5))
        keys = rng.choice(starts, shape) + rng.integers(0, 1 << rng.integers(24), shape, unsigned)
        check_sorts(keys.view(dtype), **oracle.OPTIONS[trial % 4])
