"""Numbers in another dtype, for exact comparison with its keys.

Each becomes a neighbour in that dtype, with no key between the two, and a *lean*: the sign of the
number less that neighbour. So only queries are converted, and keys never.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kvsort._host.loading import load
from kvsort._jit.declare import driver

Rounded = tuple[np.ndarray, np.ndarray]
_LEAST_FLOAT = math.ulp(0)


@driver
def _signs(numbers: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    return (numbers > neighbours).view(np.int8) - (numbers < neighbours).view(np.int8)


@driver
def _clip_integers(numbers: np.ndarray, limits: np.ndarray, ends: np.ndarray) -> Rounded:
    clipped = np.minimum(np.maximum(numbers, limits[0]), limits[1])
    return clipped.astype(ends.dtype), _signs(numbers, clipped)


@driver
def _floor_floats(numbers: np.ndarray, limits: np.ndarray, ends: np.ndarray) -> Rounded:
    floors = np.floor(np.minimum(np.maximum(numbers, limits[0]), limits[1]))
    # The highest 64-bit integers lie between the last float in range and the next.
    integers = np.where(numbers >= limits[2], ends[1], floors.astype(ends.dtype))
    return integers, _signs(numbers, floors)


@driver
def _round_floats(numbers: np.ndarray, limits: np.ndarray, ends: np.ndarray) -> Rounded:
    clipped = np.minimum(np.maximum(numbers, limits[0]), limits[1])
    rounded = np.where(np.isnan(numbers), numbers, clipped).astype(ends.dtype)
    return rounded, _signs(numbers, rounded.astype(np.float64))


@driver
def _round_integers(numbers: np.ndarray, limits: np.ndarray, ends: np.ndarray) -> Rounded:
    rounded = _round_floats(numbers.astype(np.float64), limits, ends)[0]
    # Each half is exact as a float64, and so is the difference wherever it is small.
    low = numbers.astype(np.uint32)
    high = (numbers - low).astype(np.float64)
    return rounded, _signs(high - rounded.astype(np.float64), -low.astype(np.float64))


@driver
def as_ordinary(floats: np.ndarray, descending: bool, is_total: bool) -> np.ndarray:
    """For keys with no NaN and no -0.0: numbers that take the same places among them."""
    result = floats.copy()
    if is_total:
        result[(floats == 0) & np.signbit(floats)] = -_LEAST_FLOAT
        return np.where(np.isnan(floats), np.copysign(np.inf, floats), result)
    return np.where(np.isnan(floats), -np.inf if descending else np.inf, result)


@functools.cache
def limits_of(dtype: np.dtype) -> tuple[Any, Any]:
    """The lowest and the highest key that is not NaN, as Python's numbers."""
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    if np.isinf(np.array(math.inf).astype(dtype)):
        return -math.inf, math.inf
    known = load("ml_dtypes").finfo(dtype)
    return float(known.min), float(known.max)


@functools.cache
def rounding(source: np.dtype, target: np.dtype) -> tuple[Callable[..., Rounded], Any, Any, Any]:
    """A driver, the dtype to widen its numbers to, and its other two arguments."""
    low, high = limits_of(target)
    ends, is_whole = np.array([low, high], target), source.kind in "biu"
    wide = np.dtype(np.uint64 if source.kind == "u" else np.int64 if is_whole else np.float64)
    if target.kind not in "biu":
        return _round_integers if is_whole else _round_floats, wide, np.array([low, high]), ends
    if is_whole:
        least, most = limits_of(wide)
        return _clip_integers, wide, np.array([max(low, least), min(high, most)], wide), ends
    top = float(high) if float(high) <= high else math.nextafter(high, 0)
    beyond = float(high + 1)
    return _floor_floats, wide, np.array([low, top, beyond]), ends
