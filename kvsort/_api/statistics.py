"""The medians and the quantiles."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import AnyKeys, Lazy, operation
from kvsort._api.result_types import Axes, Median, Method, Quantile, typed_as
from kvsort._host.loading import load
from kvsort._keys.forms import is_lazy, refuse_compound, refuse_lazy_options
from kvsort._ops.quantile import arrays, quantiles
from kvsort._ops.quantile.arguments import Request, median_request, quantile_request


def _answer(a: Any, request: Request, axis: Any, out: Any, keepdims: Any, *options: Any) -> Any:
    offsets, by, threads = options
    if type(a) is not np.ndarray and is_lazy(a):
        refuse_compound(a, "a")
        refuse_lazy_options(weights=request.weights, out=out, offsets=offsets, by=by)
        return load("kvsort._dask.quantiles").quantiles(a, request, axis, bool(keepdims), threads)
    return quantiles(a, request, axis, out, bool(keepdims), offsets, by, threads)


def _warm_up_quantile(call: Any, keys: np.ndarray) -> None:
    call(keys, 0.5, 0), call(keys, [0.1, 0.5, 0.9], 0)
    for q in 0, 0.3:
        call(keys, q, 0, method="inverted_cdf", weights=np.ones(len(keys)))


@typed_as(Median)
@operation(
    compiled=arrays.form_of(skips_nan=False),
    gives_float32=True,
    selects=True,
    warm_up=lambda call, keys: call(keys, 0),
)
def median(
    a: ArrayLike | Lazy,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    offsets: ArrayLike | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> Any:
    """As `np.median`, but nulls are skipped, and so are NaN and NaT in pandas.

    A row with any other NaN gives NaN, and so does one with no values.

    Parameters
    ----------
    a : array_like
        Numbers or times.
    $reduced
    $keepdims
    $offsets
    $by
        The result is then `ByGroup(keys, values)`, with the groups in the place of the axis.
    $threads

    Examples
    --------
    >>> median([4, 1, 2, 9, 7], offsets=[0, 3, 3, 5])
    array([ 2., nan,  8.])
    """
    request = median_request(skips_nan=False)
    return _answer(a, request, axis, out, keepdims, offsets, by, threads)


@typed_as(Median)
@operation(
    compiled=arrays.form_of(skips_nan=True),
    gives_float32=True,
    selects=True,
    warm_up=lambda call, keys: call(keys, 0),
)
def nanmedian(
    a: ArrayLike | Lazy,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    offsets: ArrayLike | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> Any:
    """As `np.nanmedian`: the median of the keys that are not NaN, NaT or null.

    Parameters
    ----------
    a : array_like
        Numbers or times.
    $reduced
    $keepdims
    $offsets
    $by
        The result is then `ByGroup(keys, values)`, with the groups in the place of the axis.
    $threads

    Examples
    --------
    >>> nanmedian([4, np.nan, 1])
    np.float64(2.5)
    """
    request = median_request(skips_nan=True)
    return _answer(a, request, axis, out, keepdims, offsets, by, threads)


@typed_as(Quantile)
@operation(
    compiled=arrays.form_of(skips_nan=False),
    gives_float32=True,
    selects=True,
    warm_up=_warm_up_quantile,
)
def quantile(
    a: ArrayLike | Lazy,
    q: ArrayLike,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> Any:
    """As `np.quantile`, but nulls are skipped, and so are NaN and NaT in pandas.

    A row with any other NaN gives NaN, and so does one with no values.

    Parameters
    ----------
    a : array_like
        Real numbers or times, or any keys for a method that picks one of them.
    q : array_like of float
        From 0 to 1. Its shape comes first in the result's.
    $reduced
    $method
    $keepdims
    $weights
    $offsets
    $by
        The result is then `ByGroup(keys, values)`, with the groups in the place of the axis.
    $threads

    Examples
    --------
    >>> quantile([40, 10, 20, 30, 50], [0.25, 0.875])
    array([20., 45.])
    """
    request = quantile_request(q, method, weights, skips_nan=False)
    return _answer(a, request, axis, out, keepdims, offsets, by, threads)


@typed_as(Quantile)
@operation(
    compiled=arrays.form_of(skips_nan=True),
    gives_float32=True,
    selects=True,
    warm_up=lambda call, keys: call(keys, 0.5, 0),
)
def nanquantile(
    a: ArrayLike | Lazy,
    q: ArrayLike,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> Any:
    """As `np.nanquantile`: quantiles of the keys that are not NaN, NaT or null.

    Parameters
    ----------
    a : array_like
        Real numbers or times, or any keys for a method that picks one of them.
    q : array_like of float
        From 0 to 1. Its shape comes first in the result's.
    $reduced
    $method
    $keepdims
    $weights
    $offsets
    $by
        The result is then `ByGroup(keys, values)`, with the groups in the place of the axis.
    $threads

    Examples
    --------
    >>> nanquantile([[1, np.nan], [3, 8]], 0.5, axis=0)
    array([2., 8.])
    """
    request = quantile_request(q, method, weights, skips_nan=True)
    return _answer(a, request, axis, out, keepdims, offsets, by, threads)
