"""The medians and the quantiles."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import operation
from kvsort._api.quantiles import answer, median_question, quantile_question
from kvsort._njit import quantiles as compiled

Axes: TypeAlias = int | tuple[int, ...] | None
# In the order of `_ops.quantiles.METHODS`, since compiled callers pass a choice as its number.
Method: TypeAlias = Literal[
    "inverted_cdf",
    "closest_observation",
    "lower",
    "higher",
    "nearest",
    "averaged_inverted_cdf",
    "midpoint",
    "linear",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
    "interpolated_inverted_cdf",
]


def _warm_up_quantile(call: Any, keys: np.ndarray) -> None:
    call(keys, 0.5, 0)
    for q in 0, 0.3:
        call(keys, q, 0, method="inverted_cdf", weights=np.ones(len(keys)))


@operation(
    compiled=compiled.median, by_types=compiled.form_for, warm_up=lambda call, keys: call(keys, 0)
)
def median(
    a: ArrayLike,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    offsets: ArrayLike | None = None,
    threads: int | None = None,
) -> Any:
    """As `np.median`. A row with a NaN or a null gives NaN, and so does an empty segment.

    Parameters
    ----------
    a : array_like
        Numbers or times.
    $reduced
    $keepdims
    $offsets
    $threads

    Examples
    --------
    >>> median([4, 1, 2, 9, 7], offsets=[0, 3, 3, 5])
    array([ 2., nan,  8.])
    """
    question = median_question(skips_nan=False)
    return answer(a, question, axis, out, keepdims, offsets, threads)


@operation(warm_up=lambda call, keys: call(keys, 0))
def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    offsets: ArrayLike | None = None,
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
    $threads

    Examples
    --------
    >>> nanmedian([4, np.nan, 1])
    np.float64(2.5)
    """
    question = median_question(skips_nan=True)
    return answer(a, question, axis, out, keepdims, offsets, threads)


@operation(compiled=compiled.quantile, by_types=compiled.form_for, warm_up=_warm_up_quantile)
def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    threads: int | None = None,
) -> Any:
    """As `np.quantile`. A row with a NaN or a null gives NaN, and so does an empty segment.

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
    $threads

    Examples
    --------
    >>> quantile([40, 10, 20, 30, 50], [0.25, 0.875])
    array([20., 45.])
    """
    question = quantile_question(q, method, weights, skips_nan=False)
    return answer(a, question, axis, out, keepdims, offsets, threads)


@operation(warm_up=lambda call, keys: call(keys, 0.5, 0))
def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: NDArray[Any] | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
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
    $threads

    Examples
    --------
    >>> nanquantile([[1, np.nan], [3, 8]], 0.5, axis=0)
    array([2., 8.])
    """
    question = quantile_question(q, method, weights, skips_nan=True)
    return answer(a, question, axis, out, keepdims, offsets, threads)
