"""From the keys around each quantile to results of NumPy's dtypes, with a line for each `q`."""

import functools
import warnings
from typing import Any

import numpy as np

from kvsort._columns.times import blend_times
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.rounding import AS_OTHER, reading_of, widen
from kvsort._ops.quantile.arguments import Request
from kvsort._ops.quantile.definition import (
    LINEAR,
    MEDIAN,
    NEAREST,
    Blending,
    Question,
    blend_rows,
)
from kvsort._ops.quantile.precision import FLOAT64, Precision, precision_of
from kvsort._ops.quantile.rows import Around

# Each row of NaNs warns, as in NumPy. Thousands of warnings would take longer than the selection.
MAX_WARNINGS = 100
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@functools.cache
def precision_of_q(dtype: np.dtype) -> tuple[Precision, int]:
    """NumPy works in the precision of `q`, which is right only below a count of keys."""
    if dtype.kind != "f":
        return FLOAT64, 0
    return precision_of(dtype), 2 ** int(np.finfo(dtype).nmant)


def question_for(request: Request, length: int) -> Question:
    precision, limit = precision_of_q(request.q.dtype)
    method = NEAREST if request.method == LINEAR and request.picks_a_key() else request.method
    q = request.q.astype(np.float64).ravel()
    return Question(q, method, precision if length < limit else FLOAT64)


def warn_of_nan_rows(count: int, stack_level: int) -> None:
    for _ in range(min(count, MAX_WARNINGS)):
        warnings.warn("All-NaN slice encountered in `a`", RuntimeWarning, stack_level + 1)


@functools.cache
def blending_for(
    dtype: np.dtype, method: int, q_dtype: np.dtype | None
) -> tuple[Blending, np.dtype]:
    """NumPy's arithmetic and result for real keys. One of Python's numbers has no `q_dtype`."""
    strong = q_dtype if q_dtype is not None and q_dtype.kind == "f" else _FLOAT64
    if dtype.kind in "biu":
        return Blending(method, FLOAT64, FLOAT64), np.promote_types(dtype, strong)
    is_own = dtype.itemsize >= 4 or (dtype.type is np.float16 and method != MEDIAN)
    working = dtype if is_own else _FLOAT32
    result = working if q_dtype is None else np.promote_types(working, strong)
    how = Blending(method, precision_of(working), precision_of(result))
    return how, dtype if q_dtype is None else result


def converted(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Signalling NaNs, and results beyond a narrow dtype's range, are no cause for a warning."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        return array.astype(dtype)


@driver
def blend_found(around: Around, reading: int, how: Blending, out: np.ndarray, threads: int) -> None:
    """Fill `out` with a line of float64 for each `q`."""
    found, shares, counts = around
    if out.size:
        wide, useful = empty(found.size, np.uint64), threads_for(out.size, threads)
        widen(found, reading, wide)
        blend_rows.in_parallel(useful, counts.size, wide, reading, shares, counts, how, out)


def _blend_real(around: Around, request: Request, threads: int) -> np.ndarray:
    (found, shares, counts), q_dtype = around, None if request.is_weak else request.q.dtype
    how, dtype = blending_for(found.dtype, request.method, q_dtype)
    out = np.empty((request.q.size, counts.size))
    keys = converted(found, np.float64) if reading_of(found.dtype) == AS_OTHER else found
    blend_found(Around(keys, shares, counts), reading_of(keys.dtype), how, out, threads)
    return converted(out, dtype)


def with_nan(result: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    """Put NaN in some rows' results, in a dtype that has one."""
    if not is_missing.any():
        return result
    kind = result.dtype.kind
    if kind in "biu":
        result = result.astype(np.float64)
    elif kind in "SUT" or result.dtype.names:
        result = result.astype(object)
    result[:, is_missing] = "NaT" if kind in "mM" else np.nan
    return result


def results_of(around: Around, request: Request, threads: int) -> np.ndarray:
    """A method that picks a key leaves the result of a row that counts none to the caller."""
    found, shares, counts = around
    picks_a_key = request.picks_a_key()
    if not picks_a_key and found.dtype.kind not in "mMc":
        return _blend_real(around, request, threads)
    size, lines = request.q.size, found.reshape(counts.size, found.size // (counts.size or 1))
    if picks_a_key:
        keys = lines[:, :size].T.reshape(size, counts.size)
        return keys != 0 if keys.dtype == np.bool_ else keys  # Whichever byte stood for true.
    if found.dtype.kind in "mM":
        near, far = (lines[:, at : at + size].reshape(counts.size, size) for at in (0, size))
        times = blend_times(
            near, far, shares.reshape(-1 if size else 1, size), request.method == MEDIAN
        )
        return with_nan(times.T, counts == 0)
    result = np.empty((size, counts.size), found.dtype)
    result.real = _blend_real(Around(found.real.copy(), shares, counts), request, threads)
    result.imag = _blend_real(Around(found.imag.copy(), shares, counts), request, threads)
    return result
