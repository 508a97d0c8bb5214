"""Medians and quantiles for `@njit` callers. Each kind of result has a driver of its own."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.rules import quantile_order
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import as_dtype, bits_of_array, empty
from kvsort._njit.checks import require_numbers, require_real
from kvsort._njit.forms import as_flat, contiguous, reduced_shape, shape_of, shaped
from kvsort._njit.keys import checked_shape, rows_of
from kvsort._ops.quantile.definition import (
    MEDIAN,
    METHODS,
    NEAREST,
    Blending,
    Question,
    blend_rows,
)
from kvsort._ops.quantile.precision import FLOAT64
from kvsort._ops.quantile.results import blending_for, precision_of_q, reading_of
from kvsort._ops.quantile.rows import Around, keys_around
from kvsort._ops.quantile.short import of_short_row
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH
from kvsort._sort.panels import contiguous_rows


def rules_for(a: np.ndarray, q: Any, method: int) -> Any:
    """The keys' order, reading and 64-bit type, their blending, and the result's type."""


@overload(rules_for, strict=False)
def _rules_for(a: Any, q: Any, method: Any) -> Any:
    dtype = as_dtype(a.dtype)
    (_, gap, precision), result = blending_for(
        dtype, MEDIAN, np.dtype(float) if isinstance(q, types.Array) else None
    )
    order, (reading, wide), kind = quantile_order(dtype), reading_of(dtype), result.type
    return lambda a, q, method: (order, reading, wide, Blending(method, gap, precision), kind)


def precision_for(q: Any, length: int) -> Any:
    """As `question_for` has it."""


@overload(precision_for, strict=False)
def _precision_for(q: Any, length: Any) -> Any:
    precision, limit = precision_of_q(as_dtype(types.unliteral(getattr(q, "dtype", q))))
    return lambda q, length: precision if length < limit else FLOAT64


@driver
def _around(a: np.ndarray, q: Any, axis: Any, method: int, offsets: Any, skips_nan: bool) -> Any:
    """The keys around the quantiles, and the result's shape."""
    shape, along = checked_shape((a,), axis, offsets)
    qs = as_flat(q).astype(np.float64)
    for each in qs:
        if not 0 <= each <= 1:
            raise ValueError("q must be in the range [0, 1]")
    order = rules_for(a, q, method)[0]
    can_be_nan = method == MEDIAN or (skips_nan and (method > NEAREST or order.nan_limit != 0))
    if offsets is None and not shape[along] and not can_be_nan:
        raise IndexError("a has no quantiles along an empty axis")
    kept, row_count = reduced_shape(shape, along, offsets), 1
    for length in (1, *kept):
        row_count *= length
    bits, rows = contiguous_rows(bits_of_array(contiguous(a)), rows_of(shape, along, offsets), 1)
    around = Around(bits[:0].copy(), qs, empty(0, np.int64))
    if row_count:
        question = Question(qs, method, precision_for(q, shape[along]))
        around = keys_around(without_nulls(bits, order), rows, row_count, question, skips_nan, 1)
    return Around(around.found.view(a.dtype), around.shares, around.counts), shape_of(q) + kept


@driver
def _blended(a: np.ndarray, q: Any, axis: Any, method: int, offsets: Any, skips_nan: bool) -> Any:
    order, reading, wide, how, dtype = rules_for(a, q, method)
    if a.ndim == 1 and offsets is None and 0 < a.size <= MAX_PACKED_LENGTH and a.itemsize > 1:
        whole, along = checked_shape((a,), axis, offsets)
        qs = as_flat(q)
        if qs.size == 1 and qs.itemsize == 8 and 0 <= qs[0] <= 1:
            keys, result = bits_of_array(contiguous(a)), empty(1, dtype)
            result[0] = of_short_row(keys, order, np.float64(qs[0]), reading, how, skips_nan)
            return shaped(result, shape_of(q) + reduced_shape(whole, along, offsets))
    (found, shares, counts), shape = _around(a, q, axis, method, offsets, skips_nan)
    out = empty(as_flat(q).size * counts.size, np.float64)
    if out.size:
        blend_rows(0, counts.size, found.astype(wide), reading, shares, counts, how, out)
    return shaped(out.astype(dtype), shape)


@driver
def _picked(a: np.ndarray, q: Any, axis: Any, method: int, skips_nan: bool) -> Any:
    (found, _, counts), shape = _around(a, q, axis, method, None, skips_nan)
    return shaped(found.reshape(counts.size, as_flat(q).size).T.flatten(), shape)


@driver
def median(a: np.ndarray, axis: Any, offsets: Any) -> Any:
    return _blended(a, 0.5, axis, MEDIAN, offsets, False)


@driver
def nanmedian(a: np.ndarray, axis: Any, offsets: Any) -> Any:
    return _blended(a, 0.5, axis, MEDIAN, offsets, True)


@driver
def quantile(a: np.ndarray, q: Any, axis: Any, method: int, offsets: Any) -> Any:
    return _blended(a, q, axis, method, offsets, False)


@driver
def nanquantile(a: np.ndarray, q: Any, axis: Any, method: int, offsets: Any) -> Any:
    return _blended(a, q, axis, method, offsets, True)


@driver
def _key_at_quantile(a: np.ndarray, q: Any, axis: Any, method: int) -> Any:
    return _picked(a, q, axis, method, False)


@driver
def _key_at_nanquantile(a: np.ndarray, q: Any, axis: Any, method: int) -> Any:
    return _picked(a, q, axis, method, True)


def _choose(kinds: Kinds, of_median: Any, blended: Any, picked: Any) -> Any:
    require_real(kinds, "a")
    if "q" not in kinds:
        return of_median
    require_numbers(kinds, "q", types.Integer | types.Float, "a number")
    is_key = getattr(kinds["method"], "literal_value", None) in METHODS[: NEAREST + 1]
    return picked if is_key and kinds["offsets"] == types.none else blended


def form_for(kinds: Kinds) -> Any:
    return _choose(kinds, median, quantile, _key_at_quantile)


def form_skipping_nans(kinds: Kinds) -> Any:
    return _choose(kinds, nanmedian, nanquantile, _key_at_nanquantile)
