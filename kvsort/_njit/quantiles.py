"""Medians and quantiles for compiled callers. Each kind of result has a driver of its own."""

from typing import Any

import numpy as np
from numba import types

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._njit.checks import require, require_numbers
from kvsort._njit.forms import as_flat, blended, reduced_shape, shape_of, shaped
from kvsort._njit.keys import checked_shape, columns_of, rows_of
from kvsort._ops.panels import contiguous_rows
from kvsort._ops.quantiles import MEDIAN, METHODS, NEAREST, count_numbers, neighbours
from kvsort._ops.selection import Wanted, select_places


@driver
def _keys_around(a: np.ndarray, q: Any, axis: Any, method: int, offsets: Any) -> Any:
    """The nearer keys, the farther ones and the latter's shares, flat, and the result's shape.

    An empty row's shares are NaN.
    """
    shape, along = checked_shape((a,), axis, offsets)
    for each in as_flat(q):
        if not 0 <= each <= 1:
            raise ValueError("q must be in the range [0, 1]")
    if offsets is None and not shape[along] and method != MEDIAN:
        raise IndexError("a has no quantiles along an empty axis")
    kept, qs, row_count = reduced_shape(shape, along, offsets), as_flat(q), 1
    for length in (1, *kept):
        row_count *= length
    bits, order = columns_of((a,), False, 1)[0]
    bits, rows = contiguous_rows(bits, rows_of(shape, along, offsets), 1)
    counts = count_numbers(bits, order, rows, row_count, 1)
    places, shares = (
        empty((row_count, qs.size, 2), np.uint64),
        empty(row_count * qs.size, np.float64),
    )
    for row in range(row_count):
        size = rows.length
        if rows.offsets.size:
            size = int(np.int64(rows.offsets[row + 1] - rows.offsets[row]))
        for i in range(qs.size):
            near, far, share = neighbours(float(size), float(qs[i]), method)
            if counts[row] < size:  # NaN comes last, and is the answer.
                near = far = size - 1.0
            places[row, i, 0], places[row, i, 1] = near, far
            shares[i * row_count + row] = share if size else np.nan
    found = np.zeros(places.shape, a.dtype)
    wanted = Wanted(bits_of_array(places), bits_of_array(found), 2 * qs.size)
    select_places(bits, order, rows, wanted, 1)
    nears, fars = empty(shares.size, a.dtype), empty(shares.size, a.dtype)
    for i in range(shares.size):
        line = found[i % row_count, i // row_count]
        nears[i], fars[i] = line[0], line[1]
    return nears, fars, shares, shape_of(q) + kept


@driver
def quantile(a: np.ndarray, q: Any, axis: Any, method: int, offsets: Any) -> Any:
    near, far, shares, shape = _keys_around(a, q, axis, method, offsets)
    result = blended(near, far, shares, q, method)
    for i in range(result.size if 0 <= method <= NEAREST else 0):
        result[i] = near[i] + shares[i]  # A share is 0 or NaN. Blending would lose an infinity.
    return shaped(result, shape)


@driver
def _key_at_quantile(a: np.ndarray, q: Any, axis: Any, method: int) -> Any:
    near, _, _, shape = _keys_around(a, q, axis, method, None)
    return shaped(near, shape)


@driver
def median(a: np.ndarray, axis: Any, offsets: Any) -> Any:
    return quantile(a, 0.5, axis, MEDIAN, offsets)


def form_for(kinds: Kinds) -> Any:
    is_real = isinstance(kinds["a"].dtype, types.Integer | types.Float | types.Boolean)
    require(is_real, "a", "real numbers", kinds["a"])
    if "q" not in kinds:
        return median
    require_numbers(kinds, "q", types.Integer | types.Float, "a number")
    is_key = getattr(kinds["method"], "literal_value", None) in METHODS[: NEAREST + 1]
    return _key_at_quantile if is_key and kinds["offsets"] == types.none else quantile
