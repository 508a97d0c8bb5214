"""Quantiles: which keys each needs, and how they are blended.

`neighbours` takes arrays from Python and single numbers from compiled code, so it does not branch
on their values.
"""

from typing import Any

import numpy as np

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.scalar import bit_count, least
from kvsort._jit.dialect.simd import LANES, lane_bits, load
from kvsort._jit.dialect.span import Span, part, prefetch
from kvsort._jit.parallel import parallel
from kvsort._ops.sliver import READ_AHEAD_KEYS
from kvsort._sort.dispatch import threads_for
from kvsort._sort.layout import Rows, contiguous_row, rows_before

# Those up to `nearest` give one of the keys. Those from `hazen` on differ only in `_OFFSETS`.
METHODS = (
    *("inverted_cdf", "closest_observation", "lower", "higher", "nearest"),
    *("averaged_inverted_cdf", "midpoint", "linear"),
    *("hazen", "weibull", "median_unbiased", "normal_unbiased", "interpolated_inverted_cdf"),
)
INVERTED, _CLOSEST, _LOWER, _HIGHER, NEAREST, _AVERAGED, MIDPOINT, LINEAR, _HAZEN = range(9)
MEDIAN = -1
# Hyndman and Fan's alpha and beta.
_OFFSETS = ((0.5, 0.5), (0.0, 0.0), (1 / 3, 1 / 3), (3 / 8, 3 / 8), (0.0, 1.0))
_FIRST_INEXACT_INTEGER = 2.0**53


@driver
def _fractional_place(count: Any, q: Any, method: int) -> Any:
    if method >= _HAZEN:
        alpha, beta = _OFFSETS[method - _HAZEN]
        return count * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == INVERTED:
        return np.ceil(count * q - 1)
    if method == _CLOSEST:
        return np.rint(count * q) - 1
    if method == _AVERAGED:
        return (np.ceil(count * q - 1) + np.floor(count * q)) / 2
    place = (count - 1) * q
    if method == MIDPOINT:
        return (np.floor(place) + np.ceil(place)) / 2
    if method == LINEAR:
        return place
    return (
        np.floor(place)
        if method == _LOWER
        else np.ceil(place)
        if method == _HIGHER
        else np.rint(place)
    )


@driver
def neighbours(count: Any, q: Any, method: int) -> tuple[Any, Any, Any]:
    """The nearer and farther place around a quantile of `count` keys, and the latter's share."""
    last = np.maximum(count - 1, 0)
    if method == MEDIAN:
        return np.floor(last * q), np.ceil(last * q), last * 0 + q
    place = _fractional_place(count, q, method)
    below = np.floor(place)
    is_up = place - below >= 0.5
    near = np.minimum(np.maximum(below + is_up, 0), last)
    far = np.minimum(np.maximum(below + 1 - is_up, 0), last)
    return near, far, np.abs(place - below - is_up)


@driver
def _blend(near: np.ndarray, far: np.ndarray, share: np.ndarray, method: int) -> np.ndarray:
    """The two forms round differently, and each is the one that NumPy's results have."""
    return (near + far) * share if method == MEDIAN else near + (far - near) * share


@driver
def blend_floats(near: np.ndarray, far: np.ndarray, share: np.ndarray, method: int) -> np.ndarray:
    """Where a sum or a difference overflows, that of the halves does not."""
    result = _blend(near, far, share, method)
    if np.isfinite(result).all():
        return result
    half = _blend((near / 2).astype(near.dtype), (far / 2).astype(far.dtype), share, method)
    return np.where(np.isfinite(result), result, half + half)


@driver
def blend_integers(near: np.ndarray, far: np.ndarray, share: np.ndarray, method: int) -> np.ndarray:
    """Integers that float64 cannot hold are blended in two halves, which it can."""
    is_large = np.maximum(np.abs(near * 1.0), np.abs(far * 1.0)) >= _FIRST_INEXACT_INTEGER
    near_low, far_low = near.astype(np.uint32) * is_large, far.astype(np.uint32) * is_large
    high = _blend((near - near_low) * 1.0, (far - far_low) * 1.0, share, method)
    return high + _blend(near_low * 1.0, far_low * 1.0, share, method)


@parallel
@kernel
def _count_numbers(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, counts: Span
) -> None:
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        line, count = part(keys, first, least(size, keys.size - first)), 0
        for i in range(0, line.size if order.nan_limit else 0, LANES):
            prefetch(line, i + READ_AHEAD_KEYS)
            is_nan = code_of(load(line, i), order) == order.positive_nan
            count += bit_count(lane_bits(is_nan) & ((1 << least(line.size - i, LANES)) - 1))
        counts[row] = line.size - count


@driver
def count_numbers(
    keys: np.ndarray, order: KeyOrder, rows: Rows, row_count: int, threads: int
) -> np.ndarray:
    """How many keys of each contiguous row are not NaN, in NumPy's ordering."""
    threads = threads_for(keys.size, threads)
    if row_count == 1 and threads > 1:
        pieces = Rows(-(-keys.size // threads), 1, rows.offsets[:0])
        counts = np.zeros(threads, np.int64)
        _count_numbers(threads, keys.size, keys, order, pieces, counts)
        counts[0] = counts.sum()
        return counts[:1]
    counts = np.zeros(row_count, np.int64)
    _count_numbers(threads, keys.size, keys, order, rows, counts)
    return counts
