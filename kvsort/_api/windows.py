"""The moving windows."""

import datetime
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import AnyKeys, operation
from kvsort._api.result_types import Method
from kvsort._columns.times import DURATIONS
from kvsort._containers import floats_like, refuse_losses
from kvsort._keys.options import LAST_AXIS, choice_number, flag, integer
from kvsort._ops import rolling
from kvsort._ops.quantile.arguments import Request, median_request, quantile_request
from kvsort._ops.rolling.slides import RANK_METHODS
from kvsort._ops.rolling.timeline import CLOSED

Window: TypeAlias = float | datetime.timedelta | np.timedelta64
Closed: TypeAlias = Literal["right", "left", "both", "neither"]


def _warm_up(call: Any, keys: np.ndarray) -> None:
    if keys.ndim == 1 and keys.size < 100:
        for each in keys, keys.view(f"f{keys.itemsize}") if keys.itemsize == 4 else keys:
            call(each, 3), call(each, 3, by=keys % 2)
            call(each, 3, on=np.arange(keys.size), by=np.zeros(keys.size, int))
            call(np.ma.masked_equal(each, each[0]), 3, on=keys, by=keys % 2)


def _sizes(window: Any, min_count: Any, on: Any) -> tuple[Any, Any]:
    if on is None and isinstance(window, DURATIONS):
        raise TypeError("window is a duration, so it needs on: the time of each place")
    size = integer(window, "window") if on is None else window
    return size, None if min_count is None else integer(min_count, "min_count")


def _moving_quantiles(a: Any, window: Any, request: Request, axis: Any, *options: Any) -> Any:
    min_count, center, on, closed, by, threads = options
    refuse_losses(a, "a")
    window, min_count = _sizes(window, min_count, on)
    keys, values = rolling.read_series(a, axis, request.picks_a_key(), threads)
    ends = flag(center, "center"), on, choice_number(closed, "closed", CLOSED)
    results = rolling.rolling_quantile(
        keys, window, request, axis, request.method, min_count, *ends, by
    )
    if values is not None:
        values = np.append(values, np.nan).astype(rolling.result_dtype(values.dtype))
        results = values[np.nan_to_num(results, nan=-1).astype(np.intp)]
    return floats_like(a, results)


@operation(
    compiled=rolling.form_for,
    gives_float32=True,
    warm_up=_warm_up,
)
def rolling_median(
    a: ArrayLike,
    window: Window,
    /,
    axis: int = LAST_AXIS,
    *,
    on: ArrayLike | None = None,
    closed: Closed = "right",
    min_count: int | None = None,
    center: bool = False,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.floating[Any]] | Any:
    """Return the median of the window that ends at each place.

    The result is float32 for float32, and otherwise float64.

    Parameters
    ----------
    $series
    $windowed_axis
    $on
    $closed
    $min_count
    $center
    $by
        Each group is a series of its own, and the results go back to the rows' places.
    $threads

    Examples
    --------
    >>> rolling_median([1, 9, 2, 7, 3], 3)
    array([nan, nan,  2.,  7.,  3.])
    """
    request = median_request(skips_nan=True)
    return _moving_quantiles(a, window, request, axis, min_count, center, on, closed, by, threads)


@operation(
    compiled=rolling.form_for,
    gives_float32=True,
    warm_up=lambda call, keys: _warm_up(lambda a, window, **by: call(a, window, 0.3, **by), keys),
)
def rolling_quantile(
    a: ArrayLike,
    window: Window,
    q: ArrayLike,
    /,
    axis: int = LAST_AXIS,
    *,
    on: ArrayLike | None = None,
    closed: Closed = "right",
    method: Method = "linear",
    min_count: int | None = None,
    center: bool = False,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.floating[Any]] | Any:
    """Return `nanquantile` of the window that ends at each place, in `rolling_median`'s dtype.

    Parameters
    ----------
    $series
    q : float, or a sequence of them
        From 0 to 1. A sequence gives the result a first dimension.
    $windowed_axis
    $on
    $closed
    $method
    $min_count
    $center
    $by
        Each group is a series of its own, and the results go back to the rows' places.
    $threads

    Examples
    --------
    >>> rolling_quantile([1, 9, np.nan, 7], 3, 0.25, min_count=2)
    array([nan, 3. , 3. , 7.5])
    """
    request = quantile_request(q, method, None, skips_nan=True)
    return _moving_quantiles(a, window, request, axis, min_count, center, on, closed, by, threads)


@operation(
    compiled=rolling.form_for,
    warm_up=_warm_up,
)
def rolling_rank(
    a: ArrayLike,
    window: Window,
    /,
    axis: int = LAST_AXIS,
    *,
    on: ArrayLike | None = None,
    pct: bool = False,
    method: Literal["average", "min", "max"] = "average",
    descending: bool = False,
    min_count: int | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.float64] | Any:
    """Return each value's rank, from 1, within the window that ends at it. NaN and nulls get NaN.

    Parameters
    ----------
    $series
    $windowed_axis
    $on
    pct : bool
        Whether each rank is divided by the count of values in its window.
    method : "average", "min" or "max"
        Tied values get the mean, the least or the greatest of their ranks.
    descending : bool
        Whether the largest value has rank 1.
    $min_count
    $by
        Each group is a series of its own, and the results go back to the rows' places.
    $threads

    Examples
    --------
    >>> rolling_rank([1, 9, 2, 2], 3, min_count=1)
    array([1. , 2. , 2. , 1.5])
    """
    number, down = choice_number(method, "method", RANK_METHODS), flag(descending, "descending")
    window, min_count = _sizes(window, min_count, on)
    keys, _ = rolling.read_series(a, axis, True, threads)
    options = number, down, flag(pct, "pct"), min_count, on, by
    return floats_like(a, rolling.rolling_rank(keys, window, axis, *options))
