"""NumPy's sorts, quantiles and sets, with its signatures and its stable results.

Plain arrays, memory maps, lists and tuples go to kvsort's kernels, and all else to NumPy.

>>> from kvsort.numpy import percentile
>>> percentile([40, 10, 20, 30, 50], [25, 50])
array([20., 30.])
"""

from kvsort._api.like_numpy import (
    argpartition,
    argsort,
    isin,
    lexsort,
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    partition,
    percentile,
    quantile,
    searchsorted,
    sort,
    unique,
)

__all__ = [
    "argpartition",
    "argsort",
    "isin",
    "lexsort",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "partition",
    "percentile",
    "quantile",
    "searchsorted",
    "sort",
    "unique",
]
