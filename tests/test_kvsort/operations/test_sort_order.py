"""Where each key of each dtype goes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, assert_same_bits
from tests.test_kvsort.support import LENGTHS, LONG, check_sorts

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "bfloat16", "float8_e5m2"])
def test_the_ordering_table(dtype):
    keys = np.array([NAN, 0.0, 1, -NAN, -0.0, -INF, INF, 1]).astype(dtype)
    for options, expected in zip(
        OPTIONS, ["35412760", "06271453", "51427603", "62714503"], strict=True
    ):
        for argsort in kvsort.argsort, oracle.argsort, oracle.plain_argsort:
            assert "".join(map(str, argsort(keys, **options))) == expected


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_in_every_strategy(rng, dtype):
    for options in OPTIONS:
        keys = oracle.awkward(rng, 300, dtype)
        expected = oracle.plain_argsort(keys, **options)
        assert_same_bits(kvsort.argsort(keys, **options), expected)
        assert_same_bits(oracle.argsort(keys, **options), expected)
        for shape in 11, 300, 3000, LONG, (30, 20):
            check_sorts(oracle.awkward(rng, shape, dtype), **options)


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d.itemsize <= 2], ids=str)
def test_every_bit_pattern_of_the_narrow_types(rng, dtype):
    patterns = np.arange(1 << (8 * dtype.itemsize)).astype(f"u{dtype.itemsize}")
    for options in OPTIONS:
        check_sorts(rng.permutation(patterns).view(dtype), **options)
        check_sorts(rng.permutation(np.tile(patterns, 2)).view(dtype), **options)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_float16_against_the_comparator(rng, options):
    keys = rng.permutation(1 << 16).astype(np.uint16).view(np.float16)
    assert_same_bits(kvsort.argsort(keys, **options), oracle.plain_argsort(keys, **options))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8", "f2", "f4", "f8", "M8[s]", "m8[ns]"])
def test_numpy_ordering_is_numpys_stable_sort(rng, dtype):
    for size in 50, 5000, LONG:
        keys = oracle.awkward(rng, size, dtype)
        expected = np.argsort(keys, kind="stable")
        assert_same_bits(kvsort.argsort(keys, ordering="numpy"), expected)
        assert_same_bits(kvsort.sort(keys, ordering="numpy"), keys[expected])


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(DTYPES), st.binary(max_size=400), st.sampled_from(OPTIONS))
def test_any_bytes(dtype, content, options):
    keys = np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    expected = oracle.plain_argsort(keys, **options)
    assert_same_bits(kvsort.argsort(keys, **options), expected)
    assert_same_bits(kvsort.sort(keys, **options), oracle.take(keys, expected))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_nan_rule_is_the_same_at_every_size(dtype):
    for size in LENGTHS[1:]:
        keys = np.ones(size, dtype)
        keys[1] = -NAN
        assert kvsort.argsort(keys)[0] == 1
        assert kvsort.argsort(keys, ordering="numpy")[-1] == 1


@pytest.mark.parametrize(
    ("keys", "options", "expected"),
    [
        (np.float32([1e-45, 0]), {}, [1, 0]),
        ([0, 1, 0], {"descending": True}, [1, 0, 2]),
        (np.uint8([0, 1, 2]), {"descending": True}, [2, 1, 0]),
        (np.int8([-128, 0]), {"descending": True}, [1, 0]),
        (np.array([2, "NaT", 1], "M8[s]"), {}, [2, 0, 1]),
        (np.array([256, 1], ">i4"), {}, [1, 0]),
        ([2, 1, 3, 0], {"offsets": [0, 2, 2, 4]}, [1, 0, 3, 2]),
        (([0, 0], [-NAN, 1]), {"ordering": "numpy"}, [1, 0]),
        (np.uint8([2, 1, 0, 255]).view(bool), {}, [2, 0, 1, 3]),
    ],
)
def test_inputs_that_trip_other_libraries(keys, options, expected):
    assert kvsort.argsort(keys, **options).tolist() == expected


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_tied_zeros_keep_their_signs(dtype):
    for size in LENGTHS:
        keys = np.zeros(size, dtype)
        keys[-1] = -0.0
        assert_same_bits(kvsort.sort(keys, ordering="numpy"), keys)
