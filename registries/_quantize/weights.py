"""Scales and zero points from an array itself: for the whole, for channels or for groups."""

import math
import sys
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._checks import integer_between
from .._kvsort import as_array, choice, integer
from .scheme import LEAST_SCALE, Quantization, Scheme
from .shrinking import shrink_ranges
from .summary import as_exact_floats, summarize


def quantization_of(
    array: Any,
    dtype: Any = "int8",
    *,
    axis: int | None = None,
    group_size: int | None = None,
    method: str = "minmax",
    symmetric: bool = False,
    threads: int | None = None,
) -> Quantization:
    """Return the scale and zero point of weights, laid out as ONNX's QuantizeLinear takes them.

    Parameters
    ----------
    array : array of finite numbers
        For float16, each scale is rounded up to a float16.
    dtype : str, or a NumPy or torch dtype
        int4, uint4, int8, uint8, int16, uint16, float8_e4m3fn or float8_e5m2.
    axis : int, optional
        Give one scale for each index along this axis, and not one for the array.
    group_size : int, optional
        Give one for each run of this many values along `axis`. The result has the array's shape
        with that axis divided, rounding up.
    method : {"minmax", "mse"}
        Cover every value, or search for the range with the least squared error.
    symmetric : bool
        Centre each range on zero. float8 always is.
    threads : int, optional
        The most threads to use. The result is the same for any number.

    Examples
    --------
    >>> weights = [[7, -1, 0, 14], [3, 21, -28, 2]]
    >>> quantization_of(weights, "int4", axis=1, group_size=2, symmetric=True).scale
    array([[1., 2.],
           [3., 4.]])
    """
    scheme, method = Scheme.of_dtype(dtype, symmetric), choice(method, "method", ("minmax", "mse"))
    array = as_array(array, "array")
    is_float16 = array.dtype.type is np.float16
    array = as_exact_floats(array)
    if axis is not None:
        axis = normalize_axis_index(integer(axis, "axis"), array.ndim, "axis")
    if array.size == 0:
        raise ValueError(f"array must hold at least one value, but has shape {array.shape}")
    if group_size is not None:
        group_size = integer_between(group_size, "group_size", 1, sys.maxsize)
        if axis is None:
            raise ValueError(
                "group_size needs the axis along which the groups run, such as axis=-1"
            )
    rows, shape = _as_rows(array, axis, group_size)
    summary = summarize(rows, 0 if shape else None, shift=None, threads=threads)
    if summary.nan or summary.inf:
        raise ValueError(
            f"array must hold finite values, not {summary.nan} NaN and {summary.inf} infinite"
        )
    lows, highs = summary.low.reshape(-1), summary.high.reshape(-1)
    if method == "mse":
        lows, highs = _least_error_ranges(rows, lows, highs, scheme, threads)
    ends = [end.reshape(shape) for end in (lows, highs)]
    if group_size is not None and axis is not None:
        ends = [np.ascontiguousarray(np.moveaxis(end, -1, axis)) for end in ends]
    return scheme.quantization(ends[0], ends[1], is_float16)


def _as_rows(
    array: np.ndarray, axis: int | None, group_size: int | None
) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return a row for each scale, and the shape that the rows stand in, with groups last."""
    shape: tuple[int, ...] = ()
    if axis is not None and group_size is None:
        array, shape = np.moveaxis(array, axis, 0), (array.shape[axis],)
    elif axis is not None and group_size is not None:
        array = np.moveaxis(array, axis, -1)
        length = array.shape[-1]
        shape = (*array.shape[:-1], -(-length // group_size))
        # Zeros fill a last, short group: every range holds zero, and without error.
        if missing := -length % min(group_size, length):
            array = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, missing)])
    return np.ascontiguousarray(array).reshape(math.prod(shape), -1), shape


def _least_error_ranges(
    rows: np.ndarray, lows: np.ndarray, highs: np.ndarray, scheme: Scheme, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    lows, highs = np.minimum(lows, 0), np.maximum(highs, 0)
    if scheme.symmetric:
        highs = np.maximum(-lows, highs)
        lows = -highs
    best_lows, best_highs = lows.copy(), highs.copy()
    shrink_ranges(rows, best_lows, best_highs, scheme.for_kernel(), threads)
    # A range narrowed past the least scale would lose every value.
    usable = best_highs - LEAST_SCALE * scheme.steps >= best_lows
    return np.where(usable, best_lows, lows), np.where(usable, best_highs, highs)
