"""Quantiles read off a sorted copy, for so few keys that the steps of selecting would take longer.

Python's callers come here with a bare array of numbers, and `@njit` callers with one short row.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from kvsort._encoding.nulls import Nullable
from kvsort._encoding.rules import KeyOrder, quantile_order
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.floats import float_at
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import float_bits, quotient
from kvsort._jit.dialect.span import Span, Span64, as_items, bits_of, on_stack, subspan
from kvsort._keys.options import CACHED_CALLS, thread_limit
from kvsort._ops.quantile.arguments import Request, read_axes
from kvsort._ops.quantile.definition import (
    FLOAT,
    NAN,
    SIGNED,
    Blending,
    blend,
    blend_integers,
    neighbours,
)
from kvsort._ops.quantile.precision import FLOAT64, Precision
from kvsort._ops.quantile.results import blending_for, converted, question_for, reading_of
from kvsort._ops.quantile.rows import count_missing
from kvsort._ops.sort import bare
from kvsort._sort.cached.sheets import sort_sheets
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH
from kvsort._sort.layout import NO_KEYS, NO_POSITIONS, Outputs, Rows, rows_of_length
from kvsort._sort.strategies import MAX_KEYS_SORTED_FOR_QUANTILES


@inline
def _count_taking_part(row: Span, order: KeyOrder, skips_nan: bool) -> int:
    """0 if the row's result is missing."""
    count = row.size - count_missing(Nullable(row, absent(as_items(row, 8)), order))
    return count if skips_nan or count == row.size else 0


@inline
def _blend_at(row: Span, near: int, far: int, share: float, reading: int, how: Blending) -> float:
    if reading == FLOAT:
        return blend(float_at(row, near), float_at(row, far), share, how)
    spare = 64 - bits_of(row) if reading == SIGNED else 0  # The two shifts extend the sign.
    return blend_integers(
        row[near] << spare >> spare, row[far] << spare >> spare, share, reading, how
    )


@kernel
def of_short_row(
    keys: Span, order: KeyOrder, q: float, reading: int, how: Blending, skips_nan: bool
) -> float:
    """For 1 to `MAX_PACKED_LENGTH` keys. In a loop over such rows, allocations would dominate."""
    size, no_bytes = keys.size, absent(as_items(keys, 8))
    count = _count_taking_part(keys, order, skips_nan)
    if not count:
        return NAN
    done = Outputs(
        absent(as_items(keys, 64)), subspan(on_stack(MAX_PACKED_LENGTH, keys), 0, size), 0
    )
    sort_sheets(0, size, keys, order, size, done, no_bytes, no_bytes)
    near, far, share = neighbours(count, q, how.method, FLOAT64)
    return _blend_at(done.keys, near, far, share, reading, how)


class _Rules(NamedTuple):
    order: KeyOrder
    length: int
    method: int
    precision: Precision
    skips_nan: bool
    reading: int
    how: Blending


@kernel
def _read_sorted_rows(keys: Span, rules: _Rules, q: Span64, picked: Span, blended: Span64) -> bool:
    """One of `picked` and `blended` is empty, and the other has a line of results for each `q`.

    NaNs sort last, so each place below a row's count holds a number. Gives up at a missing result.
    """
    row_count = quotient(keys.size, rules.length)
    for at in range(row_count):
        row = subspan(keys, at * rules.length, rules.length)
        count = _count_taking_part(row, rules.order, rules.skips_nan)
        if not count:
            return False
        for i in range(q.size):
            near, far, share = neighbours(count, as_float(q[i]), rules.method, rules.precision)
            if picked.size:
                picked[i * row_count + at] = row[near]
            else:
                result = _blend_at(row, near, far, share, rules.reading, rules.how)
                blended[i * row_count + at] = float_bits(result)
    return True


class _Plan(NamedTuple):
    sort: tuple[KeyOrder, Rows]
    rules: _Rules
    shape: tuple[int, ...]  # Of the results for one `q`.
    blended_dtype: np.dtype | None  # None if the method picks a key.


@functools.lru_cache(CACHED_CALLS, typed=True)
def _plan(
    dtype: np.dtype, shape: tuple[int, ...], axis: int | None, keepdims: bool, *asked: Any
) -> _Plan | None:
    """`asked` is a `Request` that has the dtype of its `q` in place of the values."""
    if not dtype.isnative or not (dtype.kind in "iu" or dtype.char in "fd"):
        return None
    reduction, request = read_axes(shape, axis), Request(np.empty(0, asked[0]), *asked[1:])
    _, length, stride = reduction.block()
    if stride > 1:
        return None
    _, method, precision = question_for(request, length)
    how, result = blending_for(dtype, request.method, None if request.is_weak else asked[0])
    order = quantile_order(dtype)
    return _Plan(
        (order, rows_of_length(length)),
        _Rules(order, length, method, precision, request.skips_nan, reading_of(dtype)[0], how),
        reduction.kept(keepdims),
        None if request.picks_a_key() else result,
    )


def of_few_keys(a: np.ndarray, request: Request, axis: Any, keepdims: bool, threads: Any) -> Any:
    """None leaves the call to the general way, which also has the warnings for missing results."""
    q, method, skips_nan, is_weak, weights, _ = request
    are_few = 0 < a.size <= MAX_KEYS_SORTED_FOR_QUANTILES
    if not are_few or weights is not None or not (axis is None or type(axis) is int):
        return None
    plan = _plan(a.dtype, a.shape, axis, keepdims, q.dtype, method, skips_nan, is_weak)
    if plan is None:
        return None
    if threads is not None:
        thread_limit(threads)
    sort, rules, shape, dtype = plan
    keys, qs = bare.sort(a.ravel(), sort), q.astype(np.float64).ravel()
    if dtype is None:
        result = np.empty(q.shape + shape, a.dtype)
        is_done = _read_sorted_rows(keys, rules, qs, result.ravel(), NO_POSITIONS)
        return result[()] if is_done else None
    result = np.empty(q.shape + shape)
    is_done = _read_sorted_rows(keys, rules, qs, NO_KEYS[a.itemsize], result.ravel())
    return converted(result, dtype)[()] if is_done else None
