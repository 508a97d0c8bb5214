"""The moving windows."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import AnyKeys, operation
from kvsort._api.statistics import Method
from kvsort._containers import refuse_losses
from kvsort._keys.options import LAST_AXIS
from kvsort._ops.quantile.arguments import median_request, quantile_request
from kvsort._ops.rolling import Series, compiled, moving_quantiles, moving_ranks


def _warm_up(call: Any, keys: np.ndarray) -> None:
    if keys.ndim == 1 and keys.size < 100:
        for each in keys, keys.view(f"f{keys.itemsize}") if keys.itemsize == 4 else keys:
            call(each, 3), call(each, 3, by=keys & 1)


@operation(
    compiled=compiled.rolling_median,
    by_types=compiled.form_of(compiled.rolling_median),
    warm_up=_warm_up,
)
def rolling_median(
    a: ArrayLike,
    window: int,
    /,
    axis: int = LAST_AXIS,
    *,
    min_count: int | None = None,
    center: bool = False,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.floating[Any]]:
    """Return the median of the window that ends at each place.

    The result is float32 for float32, and otherwise float64.

    Parameters
    ----------
    $series
    $windowed_axis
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
    refuse_losses(a, "a")
    series = Series(a, window, axis, min_count, center, by, threads)
    return moving_quantiles(series, median_request(skips_nan=True))


@operation(
    compiled=compiled.rolling_quantile,
    by_types=compiled.form_of(compiled.rolling_quantile),
)
def rolling_quantile(
    a: ArrayLike,
    window: int,
    q: float,
    /,
    axis: int = LAST_AXIS,
    *,
    method: Method = "linear",
    min_count: int | None = None,
    center: bool = False,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.floating[Any]]:
    """Return `nanquantile` of the window that ends at each place, in `rolling_median`'s dtype.

    Parameters
    ----------
    $series
    q : float
        One number from 0 to 1.
    $windowed_axis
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
    refuse_losses(a, "a")
    request = quantile_request(q, method, None, skips_nan=True)
    return moving_quantiles(Series(a, window, axis, min_count, center, by, threads), request)


@operation(
    compiled=compiled.rolling_rank,
    by_types=compiled.form_of(compiled.rolling_rank),
    warm_up=_warm_up,
)
def rolling_rank(
    a: ArrayLike,
    window: int,
    /,
    axis: int = LAST_AXIS,
    *,
    method: Literal["average", "min", "max"] = "average",
    descending: bool = False,
    min_count: int | None = None,
    by: AnyKeys | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Return each value's rank, from 1, within the window that ends at it. NaN and nulls get NaN.

    Parameters
    ----------
    $series
    $windowed_axis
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
    series = Series(a, window, axis, min_count, False, by, threads)
    return moving_ranks(series, method, descending)
