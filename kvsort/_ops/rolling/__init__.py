"""The moving windows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from kvsort._columns.column import Numbers, numbers
from kvsort._columns.encode import mark_missing
from kvsort._containers import unnested
from kvsort._encoding.nulls import NO_NULLS, Nullable, without_nulls
from kvsort._encoding.rules import key_order, quantile_order
from kvsort._grouping.distinct import labelled
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.compiler.operands import is_operand
from kvsort._jit.declare import compiled_as, driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import as_dtype, bits_of_array, empty
from kvsort._jit.dialect.checks import check
from kvsort._keys.keys import Keys, as_real
from kvsort._keys.options import integer
from kvsort._keys.rounding import reading_for, reading_of
from kvsort._njit.checks import is_entry, require, require_real
from kvsort._njit.forms import FOR_QUANTILES, NUMPY, as_flat, dimensions_of, kind_of, order_for
from kvsort._njit.keys import Given, arranged, keys_of, rows_of, shaped
from kvsort._ops.quantile.arguments import Request
from kvsort._ops.quantile.arrays import check_arguments, floats_for, question_of
from kvsort._ops.quantile.definition import MEDIAN, Blending
from kvsort._ops.quantile.precision import precision_of
from kvsort._ops.quantile.results import question_for
from kvsort._ops.rolling.blocks import MAX_BLOCK_LENGTH, quantile_statistic, rank_statistic, slide
from kvsort._ops.rolling.slides import Decoding, Statistic
from kvsort._sort.layout import NO_POSITIONS, longest_segment

_TOO_LONG = f"window must be under {MAX_BLOCK_LENGTH:,} on a series as long as this"


def result_dtype(dtype: np.dtype) -> np.dtype:
    """Of a moving median or quantile."""
    return np.dtype(np.float32 if dtype.type is np.float32 else np.float64)


def read_series(a: object, axis: Any, by_order: bool, threads: Any) -> tuple[Keys, Any]:
    """Keys that are numbers. If those only stand for others, also the value of each.

    That is for `by_order`: decimals that differ can round to one float, and categories have an
    order of their own.
    """
    integer(axis, "axis")
    keys = Keys(unnested(a, "a"), axis, False, "numpy", None, threads, name="a", compound=False)
    real = as_real(given := keys.columns[0])
    if not isinstance(real, Numbers) or real.meaning or real.values.dtype.kind in "mM":
        raise TypeError(f"a must be real numbers or bools, not {given.items(NO_POSITIONS).dtype}")
    if real is given or not by_order:
        keys.read_as(real)
        return keys, None
    labels, distinct = labelled(keys.encoded, keys.threads)
    keys.read_as(numbers(labels, mark_missing(keys.encoded)))
    return keys, real.native()[distinct.firsts]


@functools.cache
def _decoding_of(dtype: np.dtype) -> Decoding:
    if dtype.itemsize > 2:
        return Decoding(reading_of(dtype), np.empty(0))
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        return Decoding(
            0, (every != 0 if dtype.kind == "b" else every.view(dtype)).astype(np.float64)
        )


def _decoding_for(a: Any) -> Any:
    """Compiled only."""


@overload(_decoding_for, strict=False)
def _typed_decoding_for(a: Any) -> Any:
    if is_operand(a):
        return lambda a: Decoding(reading_for(a.kind), absent(np.float64))
    reading, table = _decoding_of(as_dtype(a.dtype))
    return lambda a: Decoding(reading, table)


def _series_of(keys: Keys, variant: int) -> tuple[Nullable, Decoding]:
    """`variant` is that of `order_for`."""
    column: Any = keys.columns[0]
    values = arranged(keys, column.native())
    nulls = NO_NULLS if column.nulls is None else arranged(keys, column.nulls)
    is_quantile = variant == FOR_QUANTILES
    order = (
        quantile_order(values.dtype)
        if is_quantile
        else key_order(values.dtype, variant == 3, "numpy")
    )
    return Nullable(values, nulls, order), _decoding_of(values.dtype)


@compiled_as(_series_of)
@driver
def _series_in_array(keys: Given, variant: int) -> tuple[Nullable, Decoding]:
    order = order_for(kind_of(keys.first), variant)
    return without_nulls(bits_of_array(as_flat(keys.first)), order), _decoding_for(keys.first)


@driver
def _window_in(keys: Keys, window: int, min_count: Any, center: bool) -> Any:
    """The window's ends, the most keys that it holds, and the fewest that it needs."""
    needed = window if min_count is None else min_count + 0
    check(window >= 1, "window must be at least 1", ", not {}", (window,))
    details = ", {}, not {}"
    check(1 <= needed <= window, "min_count must be from 1 to window", details, (window, needed))
    rows = rows_of(keys)
    # Cut to the longest series, a window of any size costs no more than that series.
    length = longest_segment(rows.offsets) if is_present(rows.offsets) else rows.length
    after = (window - 1) // 2 if center else 0
    ends = min(window - 1 - after, length), min(after, length)
    if ends[0] + ends[1] >= MAX_BLOCK_LENGTH:
        raise ValueError(_TOO_LONG)
    return ends, min(window, length), min(needed, length + 1)


@driver
def _slid(keys: Keys, variant: int, ends: Any, statistic: Statistic, dtype: Any) -> Any:
    (whole, decoding), out = _series_of(keys, variant), empty(keys.size, dtype)
    slide(whole, rows_of(keys), ends, statistic, decoding, bits_of_array(out), keys.threads)
    return shaped(keys, out, keys.length)


def _quantile_rules(keys: Keys, q: Request, method: int, most_keys: int) -> Any:
    """The question, how its two keys are blended, and the results' dtype."""
    if q.q.ndim:
        raise TypeError(f"q must be one number, not an array of shape {q.q.shape}")
    column: Any = keys.columns[0]
    dtype = result_dtype(column.values.dtype)
    return question_for(q, most_keys), Blending(method, *[precision_of(dtype)] * 2), dtype


@compiled_as(_quantile_rules)
@driver
def _rules_for_array(keys: Given, q: Any, method: int, most_keys: int) -> Any:
    check_arguments(keys.first, q)
    if dimensions_of(q):
        raise TypeError("q must be one number")
    precision, _, dtype = floats_for(keys.first, 0.5)
    return question_of(q, method, most_keys), Blending(method, precision, precision), dtype


@driver
def rolling_quantile(
    a: Any, window: int, q: Any, axis: Any, method: int, min_count: Any, center: bool, by: Any
) -> Any:
    keys = keys_of(a, axis + 0, False, NUMPY, None, by, None)
    ends, most_keys, needed = _window_in(keys, window, min_count, center)
    question, blending, dtype = _quantile_rules(keys, q, method, most_keys)
    statistic = quantile_statistic(question, blending, most_keys, needed)
    return _slid(keys, FOR_QUANTILES, ends, statistic, dtype)


@driver
def _rolling_median(a: Any, window: int, axis: Any, min_count: Any, center: bool) -> Any:
    return rolling_quantile(a, window, 0.5, axis, MEDIAN, min_count, center, None)


@driver
def rolling_rank(
    a: Any, window: int, axis: Any, method: int, descending: bool, min_count: Any, by: Any
) -> Any:
    keys = keys_of(a, axis + 0, False, NUMPY, None, by, None)
    ends, _, needed = _window_in(keys, window, min_count, False)
    _check_real(keys)
    return _slid(keys, 2 + descending, ends, rank_statistic(method, needed), np.float64)


def _check_real(keys: Keys) -> None:
    """`read_series` has."""


@compiled_as(_check_real)
@driver
def _check_array(keys: Given) -> None:
    check_arguments(keys.first, 0.5)


def form_for(kinds: Kinds) -> Callable[..., Any]:
    require_real(kinds, "a")
    if is_entry(kinds):  # Each narrower dtype needs a table of its values.
        require(kinds["a"][0].dtype.bitwidth >= 32, "a", "of 32 bits or more", kinds["a"])
    else:
        require(kinds["axis"] != types.none, "axis", "an integer", kinds["axis"])
        q = kinds.get("q", types.float64)
        require(isinstance(q, types.Integer | types.Float), "q", "one number", q)
    if "descending" in kinds:
        return rolling_rank
    return rolling_quantile if "q" in kinds else _rolling_median
