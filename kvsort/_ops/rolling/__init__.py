"""The moving windows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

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
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.keys import Keys, as_real
from kvsort._keys.options import integer
from kvsort._keys.rounding import AS_OTHER, reading_for, reading_of
from kvsort._njit.checks import is_entry, require, require_numbers, require_real
from kvsort._njit.forms import (
    FOR_QUANTILES,
    NUMPY,
    as_flat,
    kind_of,
    order_for,
    shape_of,
    with_own_dtype,
)
from kvsort._njit.keys import Given, arranged, keys_of, rows_of, shaped
from kvsort._ops.quantile.arguments import Request
from kvsort._ops.quantile.arrays import check_arguments, floats_for, question_of
from kvsort._ops.quantile.definition import MEDIAN, Blending
from kvsort._ops.quantile.precision import precision_of
from kvsort._ops.quantile.results import question_for
from kvsort._ops.rolling.blocks import MAX_BLOCK_LENGTH, quantile_statistic, rank_statistic, slide
from kvsort._ops.rolling.on import check_types, read_timeline
from kvsort._ops.rolling.slides import Decoding, Statistic, Windows
from kvsort._ops.rolling.timeline import RIGHT, move_in_time, widest_window
from kvsort._sort.layout import NO_POSITIONS, Rows, longest_segment

_TOO_LONG = f"window must be under {MAX_BLOCK_LENGTH:,} places on a series as long as this"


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
    if reading_of(dtype) != AS_OTHER:
        return Decoding(reading_of(dtype), np.empty(0))
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        return Decoding(AS_OTHER, every.view(dtype).astype(np.float64))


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


class _Plan(NamedTuple):
    windows: Windows
    widest: int  # The most places of a window.
    needed: int  # The fewest keys that give a result.
    is_moved: bool  # Whether the places are put in another order, which may leave some out.
    positions: np.ndarray  # As in a `Timeline`.


@driver
def _by_count(keys: Keys, window: Any, min_count: Any, center: bool, on: Any, closed: int) -> _Plan:
    needed = window if min_count is None else min_count + 0
    check(closed == RIGHT, "closed must be 'right', unless on is given", "", ())
    check(window >= 1, "window must be at least 1", ", not {}", (window,))
    details = ", {}, not {}"
    check(1 <= needed <= window, "min_count must be from 1 to window", details, (window, needed))
    rows, none = rows_of(keys), absent(np.uint64)
    # Cut to the longest series, a window of any size costs no more than that series.
    length = longest_segment(rows.offsets) if is_present(rows.offsets) else rows.length
    after = (window - 1) // 2 if center else 0
    windows = Windows(min(window - 1 - after, length), min(after, length), none, none)
    if windows.before + windows.after >= MAX_BLOCK_LENGTH:
        raise ValueError(_TOO_LONG)
    return _Plan(windows, min(window, length), min(needed, length + 1), False, none)


@driver
def _by_time(keys: Keys, window: Any, min_count: Any, center: bool, on: Any, closed: int) -> _Plan:
    needed = 1 if min_count is None else min_count + 0
    check(not center, "center cannot go with on", ": shift the results, or leave it out", ())
    check(needed >= 1, "min_count must be at least 1", ", not {}", (needed,))
    timeline = read_timeline(keys, on, window, closed)
    widest, windows = widest_window(timeline), Windows(0, 0, timeline.starts, timeline.ends)
    if widest >= MAX_BLOCK_LENGTH:
        raise ValueError(_TOO_LONG)
    is_moved = timeline.positions.size == timeline.starts.size
    return _Plan(windows, widest, min(needed, widest + 1), is_moved, timeline.positions)


def _plan(keys: Keys, window: Any, min_count: Any, center: bool, on: Any, closed: int) -> _Plan:
    return (_by_count if on is None else _by_time)(keys, window, min_count, center, on, closed)


@overload(_plan, strict=False)
def _typed_plan(keys: Any, window: Any, min_count: Any, center: Any, on: Any, closed: Any) -> Any:
    chosen = _by_count if on == types.none else _by_time
    return lambda keys, window, min_count, center, on, closed: chosen(
        keys, window, min_count, center, on, closed
    )


@driver
def _in_order(items: np.ndarray, rows: Rows, positions: np.ndarray, threads: int) -> np.ndarray:
    ordered = empty(items.size // rows.length * positions.size, items.dtype)
    if ordered.size:
        steps, useful = ordered.size // rows.stride, threads_for(ordered.size, threads)
        move_in_time.in_parallel(useful, steps, positions, rows, items, ordered, True)
    return ordered


@driver
def _slid(keys: Keys, variant: int, plan: _Plan, statistic: Statistic, dtype: Any) -> np.ndarray:
    """The statistic's lines, one after another."""
    (whole, decoding), rows, threads = _series_of(keys, variant), rows_of(keys), keys.threads
    windows, widest, _, is_moved, positions = plan
    out = empty(statistic.lines * keys.size, dtype)
    if not (is_moved and out.size):
        slide(whole, rows, windows, widest, statistic, decoding, bits_of_array(out), threads)
        return out
    if positions.size < rows.length:
        out[:] = np.nan
    nulls = _in_order(whole.nulls, rows, positions, threads)
    ordered = Nullable(_in_order(whole.keys, rows, positions, threads), nulls, whole.order)
    found = bits_of_array(empty(statistic.lines * ordered.keys.size, dtype))
    if found.size:
        shorter = Rows(positions.size, rows.stride, rows.offsets)
        slide(ordered, shorter, windows, widest, statistic, decoding, found, threads)
        steps, useful = found.size // rows.stride, threads_for(found.size, threads)
        move_in_time.in_parallel(useful, steps, positions, rows, bits_of_array(out), found, False)
    return out


def _quantile_rules(keys: Keys, q: Request, method: int, most_keys: int) -> Any:
    """The question, how its two keys are blended, and the results' dtype."""
    column: Any = keys.columns[0]
    dtype = result_dtype(column.values.dtype)
    return question_for(q, most_keys), Blending(method, *[precision_of(dtype)] * 2), dtype


@compiled_as(_quantile_rules)
@driver
def _rules_for_array(keys: Given, q: Any, method: int, most_keys: int) -> Any:
    precision, _, dtype = floats_for(keys.first, 0.5)
    return question_of(q, method, most_keys), Blending(method, precision, precision), dtype


def _check_numbers(keys: Keys, q: Any) -> None:
    """`read_series` and the request have checked the rest."""
    if isinstance(q, Request) and q.q.ndim > 1:
        raise ValueError(f"q must be a number or a 1-D sequence of them, not of shape {q.q.shape}")


@compiled_as(_check_numbers)
@driver
def _check_arrays(keys: Given, q: Any) -> None:
    check_arguments(keys.first, q)


def _shaped_lines(keys: Keys, lines: np.ndarray, q: Request) -> Any:
    if not q.q.ndim:
        return shaped(keys, lines, keys.length)
    if keys.groups is None and not keys.layout.transposed:
        return lines.reshape(q.q.size, *keys.shape)
    each = [shaped(keys, line, keys.length) for line in lines.reshape(q.q.size, keys.size)]
    return np.array(each, lines.dtype).reshape(q.q.size, *keys.shape)


@compiled_as(_shaped_lines)
@driver
def _shaped_array(keys: Given, lines: np.ndarray, q: Any) -> Any:
    return with_own_dtype(keys.first, lines, shape_of(q) + keys.shape)


@driver
def rolling_quantile(
    a: Any,
    window: Any,
    q: Any,
    axis: Any,
    method: int,
    min_count: Any,
    center: bool,
    on: Any,
    closed: int,
    by: Any,
) -> Any:
    keys = keys_of(a, axis + 0, False, NUMPY, None, by, None)
    _check_numbers(keys, q)
    plan = _plan(keys, window, min_count, center, on, closed)
    question, blending, dtype = _quantile_rules(keys, q, method, plan.widest)
    statistic = quantile_statistic(question, blending, plan.widest, plan.needed)
    return _shaped_lines(keys, _slid(keys, FOR_QUANTILES, plan, statistic, dtype), q)


@driver
def _rolling_median(
    a: Any, window: Any, axis: Any, min_count: Any, center: bool, on: Any, closed: int
) -> Any:
    return rolling_quantile(a, window, 0.5, axis, MEDIAN, min_count, center, on, closed, None)


@driver
def rolling_rank(
    a: Any,
    window: Any,
    axis: Any,
    method: int,
    descending: bool,
    pct: bool,
    min_count: Any,
    on: Any,
    by: Any,
) -> Any:
    keys = keys_of(a, axis + 0, False, NUMPY, None, by, None)
    _check_numbers(keys, 0.5)
    plan = _plan(keys, window, min_count, False, on, RIGHT)
    statistic = rank_statistic(method, pct, plan.needed)
    return shaped(keys, _slid(keys, 2 + descending, plan, statistic, np.float64), keys.length)


def form_for(kinds: Kinds) -> Callable[..., Any]:
    require_real(kinds, "a")
    if not is_entry(kinds):
        require(kinds["axis"] != types.none, "axis", "an integer", kinds["axis"])
    if kinds["on"] == types.none:
        require(isinstance(kinds["window"], types.Integer), "window", "an integer", kinds["window"])
    else:
        check_types(kinds)
    if "q" in kinds:
        require_numbers(kinds, "q", types.Integer | types.Float, "a number")
        return rolling_quantile
    return rolling_rank if "descending" in kinds else _rolling_median
