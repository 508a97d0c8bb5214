"""The medians and quantiles of any keys: from a column and its axes, segments or groups to rows."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.column import (
    Column,
    Complex,
    Numbers,
    holds_nan,
    holds_numbers,
    is_masked,
    masked,
)
from kvsort._columns.encode import ASCENDING, encode, filled, mark_missing
from kvsort._containers import counts_nan_as_null, refuse_losses, unnested
from kvsort._containers._indexes import check_indexes
from kvsort._encoding.nulls import NO_NULLS, Nullable
from kvsort._encoding.rules import is_number, quantile_order
from kvsort._grouping.distinct import labelled
from kvsort._jit.dialect.absence import is_present
from kvsort._keys.by import Grouping
from kvsort._keys.keys import as_real, read_keys, threads_for_keys
from kvsort._keys.layout import layout_of, with_offsets
from kvsort._keys.options import CACHED_CALLS
from kvsort._ops.quantile.arguments import (
    KEYS_IN_SLAB,
    Reduction,
    Request,
    check_out,
    read_axes,
    read_weights,
)
from kvsort._ops.quantile.definition import MEDIAN
from kvsort._ops.quantile.results import question_for, results_of, warn_of_nan_rows, with_nan
from kvsort._ops.quantile.rows import (
    Around,
    count_taking_part,
    keys_around,
    mark_missing_rows,
)
from kvsort._ops.quantile.weighted import WeightlessRow, weighted_keys
from kvsort._ops.results import ByGroup
from kvsort._sort.layout import NO_OFFSETS, NO_POSITIONS, Rows, rows_of_length
from kvsort._sort.panels import contiguous_rows


class _Arrangement(NamedTuple):
    """How an array of the keys' shape becomes contiguous rows, each of which has a result."""

    flatten: Callable[[np.ndarray], np.ndarray]
    rows: Rows
    sizes: np.ndarray  # Of the rows.
    shape: tuple[int, ...]  # Of the results for one `q`.
    name_row: Callable[[int], str] = "row {}".format  # For an error.


@functools.lru_cache(CACHED_CALLS)
def _by_axes(reduction: Reduction, keepdims: bool, threads: int) -> _Arrangement:
    outer, length, stride = reduction.block()
    rows = Rows(length, stride, NO_OFFSETS)

    def flatten(array: np.ndarray) -> np.ndarray:
        return contiguous_rows(reduction.flat(array), rows, threads)[0]

    sizes = np.broadcast_to(length, outer * stride)
    return _Arrangement(flatten, rows_of_length(length), sizes, reduction.kept(keepdims))


def _sizes_of(segments: Rows) -> np.ndarray:
    return (segments.offsets[1:] - segments.offsets[:-1]).view(np.int64)


def _by_segments(shape: tuple[int, ...], axis: Any, offsets: object) -> _Arrangement:
    rows = with_offsets(layout_of(shape, False, axis), offsets, shape).rows
    sizes = _sizes_of(rows)
    return _Arrangement(np.ravel, rows, sizes, sizes.shape, "segment {}".format)


def _by_groups(groups: Grouping, reduction: Reduction, size: int) -> _Arrangement:
    rows, shape = groups.rows(size), (*reduction.kept(), groups.count)
    sizes = _sizes_of(rows)
    flatten = functools.partial(groups.gathered, axis=reduction.axes[0])
    return _Arrangement(flatten, rows, sizes, shape, lambda row: groups.name(row % groups.count))


def _groups_for(
    by: object, reduction: Reduction, axis: Any, offsets: object, threads: int
) -> Grouping:
    if len(reduction.axes) != 1 or (axis is None and len(reduction.shape) != 1):
        raise ValueError(
            f"with by, axis must be one integer for a of shape {reduction.shape}, not {axis!r}"
        )
    return Grouping(by, reduction.shape[reduction.axes[0]], offsets, threads)


def _check_kind(column: Column, request: Request) -> None:
    is_complex = isinstance(column, Complex) and holds_numbers(column)
    can_blend = is_complex or (isinstance(column, Numbers) and not column.meaning)
    if (is_complex and request.method != MEDIAN) or not (can_blend or request.picks_a_key()):
        dtype = column.items(NO_POSITIONS).dtype
        if is_complex:
            raise TypeError(f"a must be an array of real numbers, not {dtype}")
        raise TypeError(
            f"a must be numbers or times to be interpolated, not {dtype}: "
            "quantile with method='lower' takes any keys"
        )


def _weighted(whole: Nullable, arranged: _Arrangement, request: Request, threads: int) -> Around:
    keys, nulls, order = whole
    skips_nan = request.skips_nan or request.nan_is_null
    counts = count_taking_part(whole, arranged.rows, arranged.sizes.size, skips_nan, threads)[0]
    weights, weighed = arranged.flatten(np.asarray(request.weights)), counts
    if is_present(nulls) and order.nan_limit:
        keys = filled(keys, nulls, order.usual_nan, threads)
    elif is_present(nulls):  # A key of no weight is never the answer.
        weights, weighed = np.where(nulls, 0.0, weights), np.where(counts, arranged.sizes, 0)
    try:
        found = weighted_keys(keys, arranged.rows, weights, weighed, request.q.ravel(), threads)
    except WeightlessRow as error:
        whose = arranged.name_row(error.args[0]) if arranged.sizes.size > 1 else "the keys"
        raise ValueError(
            f"weights must have a positive, finite sum, but those of {whose} had NaN, inf or all "
            "zeros: mend them, or leave those rows out"
        ) from None
    found = found.ravel()
    mark_missing_rows(order, False, counts, found)
    return Around(found, np.zeros(request.q.size), counts)


def _around(
    values: np.ndarray,
    nulls: np.ndarray | None,
    arranged: _Arrangement,
    request: Request,
    threads: int,
) -> Around:
    """The values and the nulls have the keys' shape."""
    keys, rows, count = arranged.flatten(values), arranged.rows, arranged.sizes.size
    whole = Nullable(
        keys, NO_NULLS if nulls is None else arranged.flatten(nulls), quantile_order(keys.dtype)
    )
    if not count:
        return Around(keys[:0], np.zeros(request.q.size), NO_POSITIONS)
    if request.weights is not None and keys.size:
        around = _weighted(whole, arranged, request, threads)
    else:
        question = question_for(request, rows.length)
        skips_nan = request.skips_nan or request.nan_is_null
        around = keys_around(whole, rows, count, question, skips_nan, threads)
    if request.skips_nan and np.count_nonzero(around.counts) < count:
        warn_of_nan_rows(int(np.count_nonzero(arranged.sizes[around.counts == 0])), 8)
    return around


def _of_numbers(
    column: Numbers, arranged: _Arrangement, request: Request, threads: int
) -> np.ndarray:
    nulls = None if column.nulls is None else column.nulls.reshape(column.shape)
    around = _around(column.native().reshape(column.shape), nulls, arranged, request, threads)
    result = results_of(around, request, threads)
    # A single result is a scalar, which needs a mask only if it is missing.
    may_need_mask = nulls is not None and (arranged.shape or request.q.ndim or not around.counts[0])
    if may_need_mask and request.picks_a_key() and is_masked(column.items(NO_POSITIONS)):
        return masked(result, np.broadcast_to(around.counts == 0, result.shape).copy())
    return result


def _of_other_keys(
    column: Column, arranged: _Arrangement, request: Request, threads: int
) -> np.ndarray:
    """The keys' numbers among the distinct ones stand in for them."""
    arrays = encode(column, ASCENDING, threads)
    (labels, distinct), missing = labelled(arrays, threads), mark_missing(arrays)
    stand_ins, nulls, lost = labels.astype(np.float64), None, 0
    if missing is not None:
        nans = holds_nan(column)
        stand_ins[nans], nulls = np.nan, (missing & ~nans).reshape(column.shape)
        lost = int(np.argmax(nans if nans.any() else missing))
    found, shares, counts = _around(
        stand_ins.reshape(column.shape), nulls, arranged, request, threads
    )
    if not column.size:
        items = np.zeros(found.size, column.items(NO_POSITIONS).dtype)
    else:
        chosen = np.nan_to_num(found).astype(np.int64)
        positions = distinct.firsts.take(chosen, mode="clip").reshape(counts.size, -1)
        positions[counts == 0] = lost
        items = column.items(positions.ravel())
    if request.picks_a_key():
        return results_of(Around(items, shares, counts), request, threads)
    return results_of(
        Around(np.asarray(items, items.dtype.newbyteorder("=")), shares, counts), request, threads
    )


def check_length(length: int, request: Request, stack_level: int) -> None:
    if not length:
        if request.method != MEDIAN and not request.skips_nan:
            raise IndexError("a has no quantiles along an empty axis")
        warnings.warn("Mean of empty slice: a has an empty axis", RuntimeWarning, stack_level + 1)


def _of_whole(
    a: object,
    request: Request,
    axis: Any,
    out: Any,
    keepdims: bool,
    offsets: object,
    by: object,
    threads: Any,
) -> Any:
    keys: Any = a
    if type(a) is not np.ndarray:
        refuse_losses(a, "a")
        keys = read_keys(unnested(a, "a"), "a")
        request = request._replace(nan_is_null=True) if counts_nan_as_null(a) else request
    if by is not None or request.weights is not None:
        check_indexes({"a": a, "weights": request.weights, "by": by}, axis)
    column = column_of(keys, "a")
    if not request.picks_a_key():
        column = as_real(column)
    reduction = read_axes(column.shape, axis)
    _check_kind(column, request)
    threads = threads_for_keys(threads, column.size)
    if by is not None:
        if out is not None or keepdims:
            raise TypeError(f"{'keepdims' if keepdims else 'out'} cannot go with by: leave it out")
        groups = _groups_for(by, reduction, axis, offsets, threads)
        arranged = _by_groups(groups, reduction, column.size)
    elif offsets is not None:
        arranged = _by_segments(column.shape, -1 if axis is None else axis, offsets)
    else:
        arranged = _by_axes(reduction, keepdims, threads)
    if request.weights is not None:
        request = request._replace(
            weights=read_weights(request.weights, reduction, axis is not None)
        )
    shape = request.q.shape + arranged.shape
    if out is not None:
        check_out(out, shape)
    if by is None and offsets is None:
        check_length(arranged.rows.length, request, 6)
    if isinstance(column, Numbers) and (not request.picks_a_key() or holds_numbers(column)):
        result = _of_numbers(column, arranged, request, threads)
    else:
        result = _of_other_keys(column, arranged, request, threads)
    if offsets is not None or not column.size:
        result = with_nan(result, arranged.sizes == 0)
    result = result.reshape(shape)
    if by is not None:
        if (place := request.q.ndim + reduction.axes[0]) < result.ndim - 1:
            result = np.moveaxis(result, -1, place)
        return ByGroup(groups.keys(), result)
    return _delivered(result, out)


def _delivered(result: np.ndarray, out: Any) -> Any:
    if out is None:
        return result[()]
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"out must be able to hold {result.dtype}, but is {out.dtype}")
    out[...] = result
    return out


def quantiles(
    a: Any,
    request: Request,
    axis: Any,
    out: Any,
    keepdims: bool,
    offsets: object,
    by: object,
    threads: Any,
) -> Any:
    """A large view is copied a slab at a time, since it may have far more keys than its base."""
    is_view = type(a) in (np.ndarray, np.memmap) and not a.flags.c_contiguous and is_number(a.dtype)
    if not (is_view and a.size > KEYS_IN_SLAB and offsets is by is request.weights is None):
        return _of_whole(a, request, axis, out, keepdims, offsets, by, threads)
    reduction = read_axes(a.shape, axis)
    result: Any = None
    shape = request.q.shape + reduction.kept(keepdims)
    if out is not None:
        check_out(out, shape)
    for slab in reduction.slabs():
        keys, axes = reduction.for_copying(a[slab])
        part = _of_whole(keys, request, axes, None, False, None, None, threads)
        if result is None:
            result = np.empty(request.q.shape + reduction.kept(True), part.dtype)
        target = result[(..., *slab)]
        target[...] = part.reshape(target.shape)
    return _delivered(np.reshape(result, shape), out)
