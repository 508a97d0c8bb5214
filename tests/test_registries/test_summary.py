"""The pass over the data, against NumPy, on every path through it."""

import ml_dtypes
import numpy as np
import pytest

from registries._quantize import summary as _summary
from registries._quantize.summary import MAX_BINS, summarize

SIZE = 70_001
DTYPES = [*"?bBhHiIqQefd", ml_dtypes.bfloat16]
DTYPES += [getattr(ml_dtypes, name) for name in dir(ml_dtypes) if name.startswith("float8_")]


def random_bits(rng, dtype, size=SIZE):
    return rng.integers(0, 256, size * np.dtype(dtype).itemsize, np.uint8).view(dtype)


def subnormal_tail(rng, dtype):
    values = rng.standard_normal(SIZE).astype(dtype)
    values[-900:] = rng.integers(-(2**20), 2**20, 900) * np.finfo(dtype).smallest_subnormal
    return values


PATTERNS = {
    "normal": lambda rng, dtype: rng.standard_normal(SIZE),
    "sorted": lambda rng, dtype: np.sort(rng.standard_normal(SIZE)),
    "relu": lambda rng, dtype: np.maximum(rng.standard_normal(SIZE), 0),
    "narrow": lambda rng, dtype: rng.normal(-100, 0.01, SIZE),
    "around a power of two": lambda rng, dtype: rng.normal(2, 0.001, SIZE),
    "constant": lambda rng, dtype: np.full(SIZE, -0.3),
    "zeros": lambda rng, dtype: rng.choice([0.0, -0.0], SIZE),
    "masked": lambda rng, dtype: rng.choice([-np.inf, np.inf, np.nan, -np.nan, 0, 1], SIZE),
    "full budget": lambda rng, dtype: np.arange(MAX_BINS + 1),
    "over budget": lambda rng, dtype: np.arange(MAX_BINS + 2),
    "random bits": random_bits,
    "subnormal tail": subnormal_tail,
    "only subnormals": lambda rng, dtype: subnormal_tail(rng, dtype)[-900:].repeat(50),
}


def as_float64(array):
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64)


def assert_summarizes(summary, array, axis=None):
    values = as_float64(array)
    finite = np.isfinite(values)
    others = tuple(other for other in range(values.ndim) if other != axis)
    assert np.array_equal(summary.low, values.min(others, where=finite, initial=np.inf))
    assert np.array_equal(summary.high, values.max(others, where=finite, initial=-np.inf))
    expected = finite.sum(), np.isnan(values).sum(), np.isinf(values).sum()
    assert (summary.finite, summary.nan, summary.inf) == expected
    if summary.bins is None:
        return
    values = values[finite & (values != 0)]

    def bins_at(shift):
        magnitudes = np.abs(values).view(np.int64) // 2**shift
        return np.unique(np.where(values < 0, -1 - magnitudes, magnitudes), return_counts=True)

    numbers, counts = bins_at(summary.bins.shift)
    assert np.array_equal(summary.bins.numbers, numbers)
    assert np.array_equal(summary.bins.counts, counts)
    assert numbers.size <= MAX_BINS
    assert summary.bins.shift == 0 or bins_at(summary.bins.shift - 1)[0].size > MAX_BINS


def check(array, threads=1):
    for shift in (None, 0):
        summary = summarize(array, None, shift=shift, threads=threads)
        assert (summary.bins is None) == (shift is None)
        assert_summarizes(summary, array)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(_summary, "_MIN_VALUES_PER_THREAD", 100)
    monkeypatch.setattr(_summary, "_MAX_PIECE", 3000)
    monkeypatch.setattr(_summary, "_MAX_CONVERTED_PIECE", 1100)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(pattern, dtype):
    check(PATTERNS[pattern](np.random.default_rng(0), dtype).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_enough_values_for_threads_and_direct_tables(dtype):
    rng = np.random.default_rng(1)
    check(np.r_[rng.standard_normal(600_000).astype(dtype), subnormal_tail(rng, dtype)], threads=2)


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: np.dtype(dtype).name)
def test_every_dtype_in_either_byte_order(dtype):
    array = random_bits(np.random.default_rng(2), dtype, 20_000)
    check(array)
    swapped = array.byteswap().view(array.dtype.newbyteorder())
    swapped.flags.writeable = False
    assert_summarizes(summarize(swapped, None, shift=0, threads=1), array)


@pytest.mark.parametrize("odd", [-5.0, 5.0, np.nan, -np.inf])
def test_every_position_of_short_arrays_is_read_and_nothing_beyond(odd):
    for size in [*range(1, 11), 31, 32, 33, 67]:
        for position in range(size):
            fenced = np.r_[1e9, np.ones(size), 1e9].astype(np.float32)
            fenced[1 + position] = odd
            check(fenced[1:-1])


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3, 5, 300), (2, 3, 2, 127), (4000,), (2, 0, 3), (1, 1), ()])
def test_layouts_and_channels(shape, dtype):
    rng = np.random.default_rng(3)
    array = rng.standard_normal(shape).astype(dtype)
    array[rng.random(shape) < 0.01] = np.nan
    array[rng.random(shape) < 0.01] = -np.inf
    unaligned = np.ndarray(shape, dtype, bytearray(array.nbytes + 1), offset=1)
    unaligned[...] = array
    views = [array, array.T, unaligned, np.broadcast_to(array, (2, *shape))]
    if shape:
        views += [array[::-1], array[..., ::2]]
    for view in views:
        check(view, threads=2)
        for axis in range(view.ndim):
            assert_summarizes(summarize(view, axis - view.ndim, shift=0, threads=2), view, axis)
