"""The moving windows for `@njit` callers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.rules import quantile_order
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import as_dtype, bits_of_array, empty
from kvsort._njit.checks import require, require_real
from kvsort._njit.forms import contiguous, order_of
from kvsort._njit.keys import checked_shape, rows_of
from kvsort._ops.quantile.compiled import precision_for
from kvsort._ops.quantile.definition import MEDIAN, Blending, Question
from kvsort._ops.quantile.precision import precision_of
from kvsort._ops.rolling import TOO_LONG, decoding_of, result_dtype
from kvsort._ops.rolling.blocks import MAX_BLOCK_LENGTH, quantile_statistic, rank_statistic, slide
from kvsort._ops.rolling.slides import Decoding


def _rules_for(a: np.ndarray) -> Any:
    """The keys' order for quantiles and their `Decoding`, and a quantile's precision and type."""


@overload(_rules_for, strict=False)
def _typed_rules(a: Any) -> Any:
    dtype = as_dtype(a.dtype)
    order, (reading, table), result = quantile_order(dtype), decoding_of(dtype), result_dtype(dtype)
    precision, kind = precision_of(result), result.type
    return lambda a: (order, Decoding(reading, table), precision, kind)


@driver
def _checked(a: np.ndarray, window: int, axis: int, min_count: Any, center: bool) -> Any:
    """The rows, the window's ends, the most keys that it holds, and the fewest that it needs."""
    shape, along = checked_shape((a,), axis, None)
    needed, length = window if min_count is None else min_count, shape[along]
    if window < 1:
        raise ValueError("window must be at least 1")
    if not 1 <= needed <= window:
        raise ValueError("min_count must be from 1 to window")
    after = (window - 1) // 2 if center else 0
    ends = min(window - 1 - after, length), min(after, length)
    if ends[0] + ends[1] >= MAX_BLOCK_LENGTH:
        raise ValueError(TOO_LONG)
    return rows_of(shape, along, None), ends, min(window, length), needed


@driver
def rolling_quantile(
    a: np.ndarray, window: int, q: Any, axis: int, method: int, min_count: Any, center: bool
) -> np.ndarray:
    if not 0 <= q <= 1:
        raise ValueError("q must be in the range [0, 1]")
    rows, ends, most_keys, needed = _checked(a, window, axis, min_count, center)
    order, decoding, precision, dtype = _rules_for(a)
    blending, out = Blending(method, precision, precision), empty(a.shape, dtype)
    question = Question(np.full(1, np.float64(q)), method, precision_for(q, most_keys))
    statistic = quantile_statistic(question, blending, most_keys, needed)
    whole = without_nulls(bits_of_array(contiguous(a)), order)
    slide(whole, rows, ends, statistic, decoding, bits_of_array(out), 1)
    return out


@driver
def rolling_median(
    a: np.ndarray, window: int, axis: int, min_count: Any, center: bool
) -> np.ndarray:
    return rolling_quantile(a, window, 0.5, axis, MEDIAN, min_count, center)


@driver
def rolling_rank(
    a: np.ndarray, window: int, axis: int, method: int, descending: bool, min_count: Any
) -> np.ndarray:
    rows, ends, _, needed = _checked(a, window, axis, min_count, False)
    whole = without_nulls(bits_of_array(contiguous(a)), order_of(a, descending, True))
    out = empty(a.shape, np.float64)
    slide(
        whole, rows, ends, rank_statistic(method, needed), _rules_for(a)[1], bits_of_array(out), 1
    )
    return out


def form_of(compiled: Callable[..., Any]) -> Callable[[Kinds], Callable[..., Any]]:
    def checked(kinds: Kinds) -> Callable[..., Any]:
        require_real(kinds, "a")
        require(kinds["axis"] != types.none, "axis", "an integer", kinds["axis"])
        q = kinds.get("q", types.float64)
        require(isinstance(q, types.Integer | types.Float), "q", "one number", q)
        return compiled

    return checked
