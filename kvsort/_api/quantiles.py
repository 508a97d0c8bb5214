"""What the medians and quantiles share in Python: choosing places, and making results of keys."""

import warnings
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from kvsort._encoding.rules import is_number
from kvsort._keys.keys import Keys, key_array
from kvsort._keys.options import choice
from kvsort._keys.reductions import check_out, read_axes, read_q, read_weights
from kvsort._keys.stand_ins import as_numpy_keys, is_plain, numbered
from kvsort._ops.panels import contiguous_rows
from kvsort._ops.quantiles import (
    INVERTED,
    LINEAR,
    MEDIAN,
    METHODS,
    NEAREST,
    blend_floats,
    blend_integers,
    count_numbers,
    neighbours,
)
from kvsort._ops.selection import MAX_WINDOW_LENGTH, Wanted, select_places
from kvsort._ops.sort import sorted_arrays
from kvsort._ops.weighted import MAX_SELECTED, select_weighted, weighted_places

# From this many ticks on, the gap between two times might be rounded as a float, or overflow.
_FIRST_INEXACT_GAP = 2.0**52
# Each row of NaNs warns, as in NumPy. Thousands of warnings would take longer than the selection.
MAX_WARNINGS = 100


class Question(NamedTuple):
    q: np.ndarray
    method: int
    skips_nan: bool
    is_weak: bool  # Whether `q` was one of Python's numbers, which leave the keys' dtype alone.
    weights: Any = None

    def picks_a_key(self) -> bool:
        is_whole = self.method == LINEAR and self.q.dtype.kind != "f"
        return is_whole or INVERTED <= self.method <= NEAREST


def median_question(skips_nan: bool) -> Question:
    return Question(np.array(0.5), MEDIAN, skips_nan, True)


def quantile_question(q: Any, method: Any, weights: Any, skips_nan: bool) -> Question:
    number = METHODS.index(choice(method, "method", METHODS))
    if weights is not None and number != INVERTED:
        raise ValueError(f"with weights, method must be 'inverted_cdf', not {method!r}")
    return Question(read_q(q), number, skips_nan, type(q) in (int, float), weights)


def _weighted(keys: Keys, weights: np.ndarray, counts: np.ndarray, q: np.ndarray) -> Any:
    """The keys at which the rows' running weights reach `q`. Each row's last, if it counts none."""
    reached = q.astype(np.float64)
    if q.dtype.kind == "f" and q.itemsize < 8:  # A share that rounds to `q` has reached it.
        reached = (reached + np.nextafter(q, q.dtype.type(0))) / 2
    bits, order = keys.columns[0]
    if counts.size == 1 and counts[0] == bits.size > MAX_WINDOW_LENGTH and q.size <= MAX_SELECTED:
        with np.errstate(all="ignore"):
            found = select_weighted(bits, order, weights.ravel(), reached, keys.threads)
        if found is not None:
            return found[None]
    in_order, moved = (each.ravel() for each in sorted_arrays(keys, [weights]))
    in_order, rows = contiguous_rows(in_order, keys.layout.rows, keys.threads)
    moved, _ = contiguous_rows(moved, keys.layout.rows, keys.threads)
    places = weighted_places(moved, rows, counts, reached, keys.threads).reshape(
        counts.size, q.size
    )
    if (places < 0).any():
        raise ValueError("weights must have a positive, finite sum, but had NaN, inf or all zeros")
    ends = (
        rows.offsets.view(np.int64)
        if rows.offsets.size
        else np.arange(counts.size + 1) * rows.length
    )
    return in_order[np.where(counts[:, None], ends[:-1, None] + places, ends[1:, None] - 1)]


def _keys_around(keys: Keys, sizes: np.ndarray, question: Question) -> tuple[Any, Any, Any]:
    """A line for each row: the nearer keys, the farther ones, and the latter's shares."""
    q, (bits, order), threads = question.q.ravel(), keys.columns[0], keys.threads
    bits, rows = contiguous_rows(bits, keys.layout.rows, threads)
    # A long row's last key comes with the others, in less time than a count of its NaNs takes.
    by_last = rows.length > MAX_WINDOW_LENGTH and not rows.offsets.size and order.nan_limit != 0
    by_last = by_last and not question.skips_nan and question.weights is None
    counts = sizes.copy() if by_last else count_numbers(bits, order, rows, sizes.size, threads)
    if not question.skips_nan:
        counts[counts < sizes] = 0
    else:
        for _ in range(min(int(np.count_nonzero(sizes[counts == 0])), MAX_WARNINGS)):
            warnings.warn("All-NaN slice encountered in a", RuntimeWarning, 5)
    if question.weights is not None:
        found = _weighted(keys, question.weights, counts, q)
        return found, found, None
    if not rows.offsets.size and (counts == rows.length).all():
        counts = counts[:1]
    # NumPy works in the precision of `q`, which is right only while that can count the keys.
    is_narrow = q.dtype.kind == "f" and rows.length < 2 ** np.finfo(q.dtype).nmant
    precision = q.dtype if is_narrow else np.float64
    counted = counts[:, None].astype(precision)
    near, far, share = neighbours(counted, q.astype(precision), question.method)
    places = (near if question.picks_a_key() else np.hstack([near, far])).astype(np.int64)
    # A row that counts no keys has NaN last, which is then its answer.
    places[counts == 0] = np.maximum(sizes[: counts.size][counts == 0, None] - 1, 0)
    each = places.shape[1]
    if by_last:
        places = np.append(places, rows.length - 1)
    found = np.zeros((sizes.size, each + by_last), bits.dtype)
    select_places(bits, order, rows, Wanted(places.ravel(), found.ravel(), each + by_last), threads)
    if by_last:
        found = np.where(found[:, -1:] != found[:, -1:], found[:, -1:], found)
    return found[:, : q.size], found[:, each - q.size : each], share


def _blend_times(near: np.ndarray, far: np.ndarray, share: np.ndarray, method: int) -> np.ndarray:
    """Parts of a tick are dropped: from the gap, or for a median from the result."""
    starts, ends, shares = np.broadcast_arrays(near.view(np.int64), far.view(np.int64), share)
    sign = 1 if method == MEDIAN else -1
    ticks = ((ends + sign * starts) * shares).astype(np.int64) + (0 if method == MEDIAN else starts)
    is_large = np.abs(ends.astype(np.float64) + sign * starts) >= _FIRST_INEXACT_GAP
    large = zip(*(each[is_large].tolist() for each in (starts, ends, shares)), strict=True)
    ticks[is_large] = [
        int((end + sign * start) * Fraction(part)) + (0 if method == MEDIAN else start)
        for start, end, part in large
    ]
    return ticks.view(near.dtype)


def _blended(near: np.ndarray, far: np.ndarray, share: np.ndarray, question: Question) -> Any:
    dtype, method, q = near.dtype, question.method, question.q
    if dtype.kind in "mM":
        return _blend_times(near, far, share, method)
    strong = np.dtype(q.dtype if q.dtype.kind == "f" else np.float64)
    if dtype.kind in "biu":
        return blend_integers(near, far, share, method).astype(np.promote_types(dtype, strong))
    if dtype.char not in "efdFD" or (dtype.char == "e" and method == MEDIAN):
        near, far = near.astype(np.float32), far.astype(np.float32)
    if not question.is_weak:
        return blend_floats(near, far, share.astype(strong), method)
    return blend_floats(near, far, share.astype(near.real.dtype), method).astype(dtype)


def _check_dtype(dtype: np.dtype, question: Question) -> None:
    if dtype.kind == "c" and question.method != MEDIAN:
        raise TypeError(f"a must be an array of real numbers, not {dtype}")
    if not (is_number(dtype) or dtype.kind == "c" or question.picks_a_key()):
        raise TypeError(
            f"a must be numbers or times to be interpolated, not {dtype}: "
            "quantile with method='lower' takes any keys"
        )


def _answers(keys: Keys, sizes: np.ndarray, question: Question, items: Any) -> np.ndarray:
    """`items`, unless None, are what the keys stand in for, followed by one that is missing."""
    near, far, share = _keys_around(keys, sizes, question)
    if items is not None:
        near, far = (items[np.nan_to_num(each, nan=-1).astype(np.intp)] for each in (near, far))
    if question.picks_a_key():
        return near
    with np.errstate(all="ignore"):
        if items is None:
            return _blended(near, far, share, question)
        result = _blended(np.ma.getdata(near), np.ma.getdata(far), share, question)
    return _with_nan(result, np.ma.getmaskarray(near))


def _with_nan(result: np.ndarray, where: np.ndarray) -> np.ndarray:
    if not where.any():
        return result
    kind = result.dtype.kind
    if kind in "biu":
        result = result.astype(np.float64)
    elif kind not in "mMc" and not is_number(result.dtype):
        result = result.astype(object)
    result[where] = "NaT" if kind in "mM" else np.nan
    return result


def answer(a: Any, question: Question, axis: Any, out: Any, keepdims: Any, *options: Any) -> Any:
    """`options` are `offsets` and `threads`."""
    offsets, threads = options
    array: Any = key_array(a, "a")
    reduction, items = read_axes(array.shape, axis), None
    _check_dtype(array.dtype, question)
    if not is_plain(array):
        given = as_numpy_keys(array, None, threads)
        numbers, firsts = numbered(given)
        last = np.flatnonzero(np.isnan(numbers))[:1]
        array, items = numbers.reshape(given.shape), given.arrays[0][np.append(firsts, last)]
    if offsets is None:
        rows = np.ascontiguousarray(reduction.as_rows(array))
        keys = Keys(rows, 1, False, "numpy", None, threads)
        sizes = np.full(keys.shape[0] * keys.shape[2], keys.shape[1])
        shape = question.q.shape + reduction.kept(bool(keepdims))
    else:
        keys = Keys(array, -1 if axis is None else axis, False, "numpy", offsets, threads)
        sizes = np.diff(keys.layout.rows.offsets.view(np.int64))
        shape = question.q.shape + sizes.shape
    if question.weights is not None:
        weights = read_weights(question.weights, reduction, axis is not None)
        question = question._replace(weights=reduction.as_rows(weights).reshape(keys.shape))
    if out is not None:
        check_out(out, shape)
    if offsets is None and not keys.shape[1]:
        if question.method != MEDIAN and not question.skips_nan:
            raise IndexError("a has no quantiles along an empty axis")
        warnings.warn("Mean of empty slice: a has an empty axis", RuntimeWarning, 3)
    if array.size:
        result = _answers(keys, sizes, question, items)
    else:
        result = np.zeros(
            (sizes.size, question.q.size), array.dtype if items is None else items.dtype
        )
        if not question.picks_a_key():
            result = _blended(result, result, np.zeros(1), question)
    result = _with_nan(result, sizes == 0).T.reshape(shape)
    if out is None:
        return result[()]
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"out must be able to hold {result.dtype}, but is {out.dtype}")
    out[...] = result
    return out
