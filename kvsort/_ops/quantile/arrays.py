"""Medians and quantiles of an array's numbers along one axis, when compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from kvsort._encoding.nulls import without_nulls
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.compiler.operands import is_operand
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import as_dtype, bits_of_array, empty
from kvsort._keys.rounding import AS_BOOL, AS_OTHER, reading_for
from kvsort._njit.checks import is_entry, require_numbers, require_real
from kvsort._njit.forms import (
    FOR_QUANTILES,
    TOTAL,
    as_flat,
    dimensions_of,
    kind_of,
    order_for,
    reduced_shape,
    shape_of,
    unless_python_warns,
    with_dtype_of,
    with_own_dtype,
)
from kvsort._njit.keys import keys_of, rows_of
from kvsort._ops.quantile.definition import MEDIAN, METHODS, NEAREST, Blending, Question
from kvsort._ops.quantile.precision import FLOAT64, precision_of
from kvsort._ops.quantile.results import blend_found, precision_of_q
from kvsort._ops.quantile.rows import Around, keys_around, of_short_row
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.panels import contiguous_rows


def _item_type(numbers: Any) -> Any:
    return (
        numbers[0].dtype
        if is_operand(numbers)
        else types.unliteral(getattr(numbers, "dtype", numbers))
    )


def floats_for(a: Any, q: Any) -> Any:
    """The precisions of the gap between two keys and of a result, and the result's dtype."""


@overload(floats_for, strict=False)
def _floats_for(a: Any, q: Any) -> Any:
    own = np.dtype(np.float32 if _item_type(a) == types.float32 else np.float64)
    dtype = np.dtype(np.float64) if isinstance(q, types.Array) else own
    gap, precision, kind = precision_of(own), precision_of(dtype), dtype.type
    if is_operand(q) and own == np.float32:

        def of_python_number(a: Any, q: Any) -> Any:
            if q.dtype:
                raise TypeError("a q with a dtype of its own makes float64 of float32")
            return gap, precision, kind

        return of_python_number
    return lambda a, q: (gap, precision, kind)


def question_of(q: Any, method: int, length: int) -> Any:
    """As `question_for`."""


@overload(question_of, strict=False)
def _question_of(q: Any, method: Any, length: Any) -> Any:
    precision, limit = precision_of_q(as_dtype(_item_type(q)))

    def question(q: Any, method: Any, length: Any) -> Any:
        given = as_flat(q)
        own = empty(given.size, np.float64)
        for i in range(own.size):
            own[i] = given[i]
        return Question(own, method, precision if length < limit else FLOAT64)

    return question


@driver
def check_arguments(a: Any, q: Any) -> None:
    if reading_for(kind_of(a)) == AS_OTHER or dimensions_of(q) > 1:
        raise TypeError("a must be real numbers, and q a number or a 1-D array")
    for each in as_flat(q):
        if not 0 <= each <= 1:
            raise ValueError("q must be in the range [0, 1]")


@driver
def _around(a: Any, q: Any, axis: Any, method: int, offsets: Any, skips_nan: bool) -> Any:
    """The keys around the quantiles, the result's shape, and whether Python would warn of NaNs."""
    keys: Any = keys_of(a, axis, False, TOTAL, offsets, None, None)
    check_arguments(a, q)
    order = order_for(kind_of(a), FOR_QUANTILES)
    can_be_nan = method == MEDIAN or (skips_nan and (method > NEAREST or order.nan_limit != 0))
    if offsets is None and not keys.length and not can_be_nan:
        raise IndexError("a has no quantiles along an empty axis")
    kept, row_count = reduced_shape(keys.shape, keys.axis, offsets), 1
    for length in (1, *kept):
        row_count *= abs(length)
    bits, rows = contiguous_rows(bits_of_array(as_flat(a)), rows_of(keys), 1)
    question, would_warn = question_of(q, method, keys.length), False
    if row_count:
        around = keys_around(without_nulls(bits, order), rows, row_count, question, skips_nan, 1)
    else:
        around = Around(empty(0, bits.dtype), question.q, empty(0, np.int64))
    for count in around.counts:
        would_warn |= skips_nan and count == 0
    return around, shape_of(q) + kept, would_warn, question.q.size


@driver
def _blended(a: Any, q: Any, axis: Any, method: int, offsets: Any, skips_nan: bool) -> Any:
    gap, precision, dtype = floats_for(a, q)
    reading, how = reading_for(kind_of(a)), Blending(method, gap, precision)
    keys: Any = keys_of(a, axis, False, TOTAL, offsets, None, None)
    # In a loop over short rows, the general way's allocations would take four fifths of the time.
    if offsets is None and 0 < keys.size == keys.length <= MAX_NETWORK_LENGTH:
        check_arguments(a, q)
        question, one = question_of(q, method, keys.size), empty(1, dtype)
        if question.q.size == 1:
            bits, order = bits_of_array(as_flat(a)), order_for(kind_of(a), FOR_QUANTILES)
            one[0] = of_short_row(bits, order, question, reading, how, skips_nan)
            if one[0] == one[0]:
                shape = shape_of(q) + reduced_shape(keys.shape, keys.axis, offsets)
                return with_own_dtype(a, one, shape)
    around, shape, would_warn, size = _around(a, q, axis, method, offsets, skips_nan)
    out = empty(size * around.counts.size, np.float64)
    blend_found(around, reading, how, out, 1)
    return unless_python_warns(with_own_dtype(a, out.astype(dtype), shape), would_warn)


@driver
def _picked(a: Any, q: Any, axis: Any, method: int, offsets: None, skips_nan: bool) -> Any:
    (found, _, counts), shape, would_warn, size = _around(a, q, axis, method, None, skips_nan)
    out, is_bool = empty(size * counts.size, found.dtype), reading_for(kind_of(a)) == AS_BOOL
    each = found.size // max(counts.size, 1)  # A line may end with its row's last key.
    for i in range(out.size):
        key = found[i % counts.size * each + i // counts.size]
        out[i] = min(key, np.uint8(1)) if is_bool else key
    return unless_python_warns(with_dtype_of(a, out, shape), would_warn)


@driver
def _either(a: Any, q: Any, axis: Any, method: int, offsets: None, skips_nan: bool) -> Any:
    """An entry's results have one type, whatever their dtype."""
    if 0 <= method <= NEAREST:
        return _picked(a, q, axis, method, None, skips_nan)
    return _blended(a, q, axis, method, None, skips_nan)


@driver
def _median(a: Any, axis: Any, offsets: Any, skips_nan: bool) -> Any:
    return _blended(a, 0.5, axis, MEDIAN, offsets, skips_nan)


def form_of(skips_nan: bool) -> Callable[[Kinds], Callable[..., Any]]:
    def choose(kinds: Kinds) -> Callable[..., Any]:
        require_real(kinds, "a")
        kinds["skips_nan"] = types.literal(skips_nan)
        if "q" not in kinds:
            return _median
        require_numbers(kinds, "q", types.Integer | types.Float, "a number")
        is_key = getattr(kinds["method"], "literal_value", None) in METHODS[: NEAREST + 1]
        if is_entry(kinds):
            return _either
        return _picked if is_key and kinds["offsets"] == types.none else _blended

    return choose
