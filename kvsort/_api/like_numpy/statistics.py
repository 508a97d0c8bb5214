"""The medians, the quantiles and the percentiles."""

from typing import Any, Protocol

import numpy as np
from numpy import ndarray
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray

from kvsort import _api
from kvsort._api.like_numpy.serving import (
    NUMBERS,
    PLAIN,
    REAL,
    are_numbers,
    laid_out_as,
    like_numpys,
    pass_on,
    served,
)
from kvsort._api.statistics import Axes
from kvsort._encoding.rules import is_number
from kvsort._keys.forms import is_dask_array
from kvsort._ops.quantile.definition import METHODS

Out = NDArray[Any] | None

# Up to this many percents are quicker to check and divide in Python than by NumPy's four calls.
MAX_PERCENTS_IN_PYTHON = 32
# From this length of row, `np.nanmedian` takes another way, which gives C's order.
NUMPYS_LONG_ROW = 600
_UNSET: Any = getattr(np, "_NoValue", False)
_METHODS = frozenset(METHODS)


def _served_keys(a: Any, q: Any, axis: Any, out: Any, keepdims: Any, weights: Any = None) -> Any:
    """The keys to give kvsort, or None. NumPy's functions each answer an empty array their way."""
    if is_dask_array(a):
        is_plain = type(a._meta) is ndarray and is_number(a.dtype) and a.ndim and a.size > 0
        has_one_axis = axis is None or isinstance(axis, int | np.integer)
        return a if is_plain and has_one_axis and out is weights is None else None
    keys = served(a)
    if keys is None or not (keys.size and keys.ndim):
        return None
    if not (is_number(keys.dtype) or keys.dtype.kind == "c"):
        return None
    if weights is not None and served(weights, REAL) is None:
        return None
    if out is None:
        return keys
    # NumPy broadcasts or casts a result to fit `out`, as each function happens to.
    axes = range(keys.ndim) if axis is None else normalize_axis_tuple(axis, keys.ndim)
    kept = [1 if at in axes else n for at, n in enumerate(keys.shape) if keepdims or at not in axes]
    fits = type(out) in (ndarray, np.memmap) and out.shape == (*np.shape(q), *kept)
    return keys if fits and keys.dtype.kind in REAL and served(out, "f") is not None else None


def _as_numpys_median(keys: Any, axis: Any, result: Any) -> Any:
    """Its axes lie in memory as they do in the keys."""
    if type(keys) is not ndarray or keys.flags.c_contiguous or axis is None or np.size(axis) != 1:
        return result
    model = np.moveaxis(keys, axis, 0)[0, ...]
    return laid_out_as(model, result.reshape(model.shape)).reshape(result.shape)


@like_numpys
def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    if type(a) is ndarray and a.dtype in PLAIN and a.size and out is None and 0 < a.ndim < 3:
        return _api.median(a, axis, None, False, keepdims)
    if (keys := _served_keys(a, 0.5, axis, out, keepdims)) is None:
        return pass_on(median, locals())
    result = _api.median(keys, axis, out, False, keepdims)
    return _as_numpys_median(keys, axis, result) if out is None and keys.ndim > 2 else result


@like_numpys
def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = _UNSET,
) -> Any:
    keeps = keepdims is not _UNSET and keepdims
    if type(a) is ndarray and a.dtype in PLAIN and a.size and out is None and 0 < a.ndim < 3:
        return _api.nanmedian(a, axis, None, False, keeps)
    if (keys := _served_keys(a, 0.5, axis, out, keeps)) is None:
        return pass_on(nanmedian, locals())
    result = _api.nanmedian(keys, axis, out, False, keeps)
    is_like_median = out is None and keys.ndim > 2 and keys.size < NUMPYS_LONG_ROW * result.size
    return _as_numpys_median(keys, axis, result) if is_like_median else result


def _quantiles_of(q: Any) -> Any:
    return q if type(q) is list and are_numbers(q) else served(q, REAL)


def _shares_of(percents: Any) -> Any:
    """None if any is out of range, so that the error speaks of percents."""
    if type(percents) is ndarray and percents.ndim == 1 and percents.dtype.char in "lqd":
        percents = percents.tolist() if percents.size <= MAX_PERCENTS_IN_PYTHON else percents
    if type(percents) is list:
        shares = []
        for each in percents:
            if (type(each) is not int and type(each) is not float) or not 0 <= each <= 100:
                break
            shares.append(each / 100)
        else:
            return shares
    array = served(percents, REAL)
    return array / 100 if array is not None and ((array >= 0) & (array <= 100)).all() else None


def _with_q_last_in_memory(result: ndarray, q_ndim: int) -> ndarray:
    """NumPy's `nan` forms answer for one row at a time."""
    axes = range(result.ndim)
    rows = np.ascontiguousarray(result.transpose(*axes[q_ndim:], *axes[:q_ndim]))
    return rows.transpose(*axes[len(axes) - q_ndim :], *axes[: len(axes) - q_ndim])


class _Quantiles(Protocol):
    def __call__(
        self,
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = ...,
        *,
        weights: ArrayLike | None = None,
    ) -> Any: ...


def _quantiles(name: str) -> _Quantiles:
    skips_nan, in_percent = name.startswith("nan"), name.endswith("percentile")
    ours: Any = _api.nanquantile if skips_nan else _api.quantile
    read, default = _shares_of if in_percent else _quantiles_of, _UNSET if skips_nan else False

    def quantiles(
        a: ArrayLike,
        q: Any,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = default,
        *,
        weights: ArrayLike | None = None,
        interpolation: str | None = None,  # NumPy before 2.4 has it, and warns.
    ) -> Any:
        if not in_percent:
            shares = q if type(q) in NUMBERS and 0 <= q <= 1 else read(q)
        else:
            shares = q / 100 if type(q) in NUMBERS and 0 <= q <= 100 else read(q)
        keeps, keys = keepdims is not _UNSET and keepdims, a
        is_plain = type(a) is ndarray and a.dtype in PLAIN and a.size and a.ndim
        if not (is_plain and out is weights is None):
            keys = _served_keys(a, shares, axis, out, keeps, weights)
        if keys is None or shares is None or method not in _METHODS or interpolation is not None:
            return pass_on(quantiles, locals())
        result = ours(keys, shares, axis, out, False, method, keeps, weights=weights)
        if type(result) is not ndarray or result.ndim < 2 or out is not None:
            return result
        if skips_nan and weights is None:
            return _with_q_last_in_memory(result, np.ndim(shares))
        return np.ascontiguousarray(result)

    return like_numpys(quantiles, name)


quantile = _quantiles("quantile")
nanquantile = _quantiles("nanquantile")
percentile = _quantiles("percentile")
nanpercentile = _quantiles("nanpercentile")
