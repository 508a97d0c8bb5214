"""Networks, partitions, counting passes and scatters alone, and the strategy that an input gets."""

import itertools
import math

import numpy as np
import pytest

from kvsort._encoding.packing import pack_columns
from kvsort._encoding.rules import UNSIGNED, key_order
from kvsort._jit.declare import kernel
from kvsort._jit.dialect.span import Span, on_stack
from kvsort._jit.target import REGISTER_LANES
from kvsort._sort import strategies
from kvsort._sort.cached.counting import place_digits, scatter_by_digits
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH, network_sort
from kvsort._sort.cached.partition import choose_pivot, partition_words
from kvsort._sort.cached.words import SLACK, sort_words
from kvsort._sort.layout import NO_OFFSETS, NO_POSITIONS, Outputs, Rows
from kvsort._sort.long import dispatch as long_row
from kvsort._sort.long.chunks import sort_by_chunks
from kvsort._sort.long.counting import sort_by_counting
from kvsort._sort.long.sample_sort import classify_keys, sorted_sample
from kvsort._sort.long.scatter import scatter_items
from kvsort._sort.sampling import margin_for, sample_positions
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import LONG


@kernel
def run_network(words: Span, size: int, target: Span) -> None:
    network_sort(words, size, target)


@kernel
def run_partition(
    words: Span, payload: Span, pivot: int, new_words: Span, new_payload: Span
) -> int:
    return partition_words(words, payload, pivot, new_words, new_payload)


@kernel
def run_pivot(words: Span, bad_pivots: int) -> int:
    return choose_pivot(words, 0, (1 << 32) - 1, bad_pivots)[0]


@kernel
def run_words(room: Span, size: int, first: int, end: int, target: Span) -> None:
    sort_words(room, size, 0, (1 << 32) - 1, first, end, target)


@kernel
def run_counting(words: Span, indices: Span, digits: Span, target: Span) -> int:
    places = on_stack(512, 32)
    largest = place_digits(words, 1000, 3, digits, places)
    scatter_by_digits(indices, digits, places, target)
    return largest


def test_networks_of_every_size(rng):
    target = np.empty(MAX_NETWORK_LENGTH, np.uint32)
    for size, values in itertools.product(range(MAX_NETWORK_LENGTH + 1), [2] * 20 + [2**32]):
        words = rng.integers(0, values, MAX_NETWORK_LENGTH, np.uint32)
        run_network(words, size, target)
        assert_same_bits(target[:size], np.sort(words[:size]))


def test_a_partition_keeps_one_side_in_order_and_reverses_the_other(rng):
    for size, share in itertools.product(range(3 * REGISTER_LANES, 150), [0, 0.1, 0.5, 1]):
        words, pivot = patterns.any_bits(rng, size, "u4"), int(share * (2**32 - 1))
        payload, guarded = np.arange(size, dtype=np.uint32), np.zeros((2, size + 32), np.uint32)
        border = run_partition(words, payload, pivot, *guarded[:, 16:-16])
        expected = np.append(payload[words <= pivot], payload[words > pivot][::-1])
        assert border == (words <= pivot).sum()
        assert_same_bits(guarded, np.pad([words[expected], expected], [(0, 0), (16, 16)]))


def test_after_two_bad_pivots_the_pivot_ignores_the_sample():
    words = np.zeros(1000, np.uint32)
    words[-1] = 2**31
    assert [run_pivot(words, bad_pivots) for bad_pivots in range(4)] == [0, 0, 2**30, 0]


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_any_range_of_words(rng, pattern):
    words, room_for = pattern(rng, 50_000, "u4"), 50_000 + SLACK
    for first, end in (0, 50_000), (0, 1), (49_999, 50_000), (1234, 2345), (9000, 45_000):
        room, target = np.resize(words, 2 * room_for), np.empty(room_for, np.uint32)
        run_words(room, words.size, first, end, target)
        assert_same_bits(target[first:end], np.sort(words)[first:end])


def test_a_counting_pass(rng):
    words, indices = rng.integers(1000, 5000, 2001, np.uint32), np.arange(2001, dtype=np.uint32)
    results, digits = np.empty((2, 2001), np.uint32), (words - 1000) >> 3
    assert run_counting(words, indices, *results) == np.bincount(digits).max()
    assert_same_bits(results, np.uint32([digits, np.argsort(digits, kind="stable")]))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("wanted", [1, 4321, 50_000])
def test_chunks_give_any_start_of_the_row(rng, dtype, wanted):
    keys, order = oracle.awkward(rng, 50_000, dtype), key_order(np.dtype(dtype), False, "total")
    outputs = Outputs(np.empty(wanted, np.int64), np.empty(wanted, dtype), 0)
    sort_by_chunks(keys, order, outputs, 3)
    assert_same_bits(outputs.positions, oracle.argsort(keys)[:wanted])
    assert_same_bits(outputs.keys, oracle.take(keys, outputs.positions))


@pytest.mark.parametrize("pattern", [patterns.random, *patterns.SKEWED])
def test_a_scatter_is_stable_and_its_buckets_are_short_or_tied(rng, pattern):
    keys = pattern(rng, 4 * LONG, "i8").view(np.uint64)
    classified = classify_keys(keys, UNSIGNED, sorted_sample(keys, UNSIGNED), 1)
    bounds, labels, _, starts = classified
    assert_same_bits(labels, np.searchsorted(bounds[1:], keys).astype(np.uint16))
    scattered = np.empty_like(keys)
    scatter_items(0, 1, keys, 0, classified, scattered)
    assert_same_bits(scattered, keys[np.argsort(labels, kind="stable")])
    for bucket in np.split(scattered, starts[1:-1].astype(int)):
        assert bucket.size < keys.size / 4 or (bucket == bucket[0]).all()


@pytest.mark.parametrize(
    ("outer", "length", "stride", "expected"),
    [
        (999, 1, 1, strategies.SINGLE_KEYS),
        (999, 9, 1, strategies.SHEETS),
        (1, 99, 9, strategies.PANELS),
        (1, 9, 9, strategies.ACROSS_LANES),
        (1, 9, 1, strategies.SHEETS),
        (99, 999, 1, strategies.SHEETS),
        (9, 50_000, 1, strategies.CACHED),
        (1, 999, 9, strategies.PANELS),
        (1, 50_000, 1, strategies.ONE_BY_ONE),
        (9, LONG, 1, strategies.ONE_BY_ONE),
    ],
)
def test_the_strategy_for_a_shape(outer, length, stride, expected):
    rows = Rows(length, stride, NO_OFFSETS)
    assert strategies.strategy_for(outer * length * stride, rows) == expected


@pytest.mark.parametrize(
    ("size", "dtype", "threads", "expected"),
    [
        (50_000, "u8", 1, strategies.IN_CACHE),
        (50_000, "u8", 2, strategies.CHUNKS),
        (LONG, "u2", 1, strategies.COUNTING),
        (LONG, "u2", 2, strategies.CHUNKS),
        (9 * LONG, "u4", 1, strategies.CHUNKS),
        (9 * LONG, "u8", 1, strategies.SAMPLE_SORT),
        (99 * LONG, "u4", 1, strategies.SAMPLE_SORT),
    ],
)
def test_the_strategy_for_a_row(size, dtype, threads, expected):
    keys = np.zeros(size, dtype)
    outputs = Outputs(NO_POSITIONS, keys, 0)
    assert strategies.strategy_for_row(keys, UNSIGNED, outputs, threads) == expected


@pytest.mark.parametrize("pattern", [patterns.random, *patterns.PRESORTED])
def test_which_rows_count_as_presorted(rng, pattern):
    keys, outputs = (
        pattern(rng, LONG, "u8"),
        Outputs(np.empty(LONG, np.int64), np.empty(0, "u8"), 0),
    )
    merges = patterns.random, patterns.two_sorted_runs, patterns.sorted_runs, patterns.pipe_organ
    assert long_row.sort_presorted(keys, UNSIGNED, outputs, 1) == (pattern not in merges)


def test_a_few_ties_leave_falling_keys_presorted():
    keys = np.arange(LONG, 0, -1, dtype="u8") * 99 // 100
    outputs = Outputs(np.empty(LONG, np.int64), keys[:0], 0)
    assert long_row.sort_presorted(keys, UNSIGNED, outputs, 1)
    assert_same_bits(outputs.positions, np.argsort(keys, kind="stable"))


def test_keys_that_change_before_the_gaps_are_found_still_give_each_position(rng, monkeypatch):
    keys, find_gaps = patterns.locally_displaced(rng, LONG, "u8"), long_row.find_gaps

    def in_pieces(threads, count, *others):
        rng.shuffle(keys)
        for first in range(count):
            find_gaps(first, first + 1, *others)

    monkeypatch.setattr(find_gaps, "in_parallel", in_pieces)
    monkeypatch.setattr(long_row, "threads_in_row", lambda *_: 8)
    outputs = Outputs(np.empty(LONG, np.int64), keys[:0], 0)
    assert long_row.sort_presorted(keys, UNSIGNED, outputs, 1)
    assert_same_bits(np.sort(outputs.positions), np.arange(LONG))


@pytest.mark.parametrize(
    ("length", "dtype", "expected"),
    [
        (1 << 20, "f8", strategies.CARRIED),
        (1 << 20, "c16", strategies.FETCHED),
        (2048, "f8", strategies.BATCHED),
        (256, "f8", strategies.IN_SHEETS),
    ],
)
def test_how_payloads_move(rng, length, dtype, expected):
    keys, values = patterns.random(rng, 1 << 20, "u4"), np.empty(1 << 20, dtype)
    rows = Rows(length, 1, NO_OFFSETS)
    assert strategies.movement_for((keys, UNSIGNED), rows, [(values, values)], 1) == expected


@pytest.mark.parametrize(("length", "size"), [(1, 1), (9, 9), (1000, 7), (1 << 40, 99)])
def test_a_sample_has_a_position_in_each_stretch(length, size):
    assert_same_bits(sample_positions(length, size) // (length // size), np.arange(size))


@pytest.mark.parametrize("deviations", [3.0, 8.8])
@pytest.mark.parametrize("share", [0.0001, 0.01, 0.5, 0.999])
@pytest.mark.parametrize("size", [5, 100, 1000])
def test_a_margin_is_passed_no_more_often_than_it_says(size, share, deviations):
    counts = np.arange(size + 1)
    chances = np.array(
        [math.comb(size, n) * share**n * (1 - share) ** (size - n) for n in range(size + 1)]
    )
    for errors in counts - share * size, share * size - counts:
        is_missed = errors >= margin_for(share, size, deviations)
        assert chances[is_missed].sum() <= math.exp(-(deviations**2) / 2)


@pytest.mark.parametrize(
    ("first", "room", "end", "bits", "expected"),
    [
        (0, 64, 3, 10, [2 << 8, 255]),
        (0, 9, 2, 2, [2, 0]),
        (1, 8, 3, 8, [0, 255]),
        (3, 64, 4, 64, [2**63, 0]),
    ],
)
def test_columns_are_packed_while_they_fit(first, room, end, bits, expected):
    arrays = np.uint16([9, 7]), np.uint8([5, 5]), np.uint8([0, 255]), np.uint64([2**63, 0])
    columns, packed = tuple((array, UNSIGNED) for array in arrays), np.empty(2, np.uint64)
    assert pack_columns(columns, first, room, packed, 1) == (end, bits)
    assert packed.tolist() == expected


def test_keys_that_change_once_they_are_counted_still_give_each_position(rng, monkeypatch):
    keys, scatter = patterns.random(rng, LONG, "u1"), scatter_items.in_parallel
    expected = np.argsort(keys, kind="stable") + 7

    def change_and_scatter(*arguments):
        keys[:] = 255
        scatter(*arguments)

    monkeypatch.setattr(scatter_items, "in_parallel", change_and_scatter)
    outputs = Outputs(np.empty(LONG, np.int64), keys[:0], 7)
    sort_by_counting(keys, UNSIGNED, outputs, 3)
    assert_same_bits(outputs.positions, expected)
