"""NumPy's sorts, quantiles and sets, with its signatures and its stable results.

Plain arrays, memory maps, lists and tuples go to kvsort's kernels, and all else to NumPy. Any other
public name is NumPy's own, so `import kvsort.numpy as np` is a whole swap.

>>> from kvsort.numpy import percentile
>>> percentile([40, 10, 20, 30, 50], [25, 50])
array([20., 30.])
"""

import functools as _functools
import typing as _typing

import numpy as _np
from numba.extending import overload as _overload

import kvsort as _kvsort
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

# Numba gives some of NumPy's functions special treatment, by this name of the module they are in.
_name = "numpy"


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("_") and name != "__version__":
        raise AttributeError(f"module 'kvsort.numpy' has no attribute {name!r}")
    return getattr(_np, name)


def _in_compiled_code(function: _typing.Any, *forms: _typing.Any) -> None:
    """An `@njit` caller gets the first form that Numba can compile for its arguments."""
    for form in forms:
        choose = _functools.wraps(form)(lambda *_, _form=form, **__: _form)
        _overload(function, strict=False, prefer_literal=True)(choose)


# Users' caches name the module of each form, so these must stay in a public one.
_in_compiled_code(
    sort,
    lambda a, axis=-1, kind=None, stable=None, descending=False: _kvsort.sort(
        a, axis, descending=descending, ordering="numpy"
    ),
    lambda a: a[_np.argsort(a, kind="mergesort")],
    lambda a: _np.sort(a),
)
_in_compiled_code(
    argsort,
    lambda a, axis=-1, kind=None, stable=None, descending=False: _kvsort.argsort(
        a, axis, descending=descending, ordering="numpy"
    ),
    lambda a, kind=None: _np.argsort(a, kind="mergesort"),
)
_in_compiled_code(lexsort, lambda keys, axis=-1: _kvsort.lexsort(keys, axis, ordering="numpy"))
_in_compiled_code(
    searchsorted,
    lambda a, v, side="left", sorter=None: _kvsort.searchsorted(
        a, v, side, sorter, ordering="numpy"
    ),
    lambda a, v, side="left": _np.searchsorted(a, v, side),
)
_in_compiled_code(
    partition,
    lambda a, kth, axis=-1: _kvsort.partition(a, kth, axis),
    lambda a, kth: _np.partition(a, kth),
)
_in_compiled_code(
    argpartition,
    lambda a, kth, axis=-1: _kvsort.argpartition(a, kth, axis),
    lambda a, kth: _np.argpartition(a, kth),
)
_in_compiled_code(median, lambda a, axis=None: _kvsort.median(a, axis), lambda a: _np.median(a))
_in_compiled_code(
    nanmedian, lambda a, axis=None: _kvsort.nanmedian(a, axis), lambda a: _np.nanmedian(a)
)
_in_compiled_code(
    quantile,
    lambda a, q, axis=None, method="linear": _kvsort.quantile(a, q, axis, method=method),
    lambda a, q: _np.quantile(a, q),
)
_in_compiled_code(
    nanquantile,
    lambda a, q, axis=None, method="linear": _kvsort.nanquantile(a, q, axis, method=method),
    lambda a, q: _np.nanquantile(a, q),
)
_in_compiled_code(
    percentile,
    lambda a, q, axis=None, method="linear": _kvsort.quantile(a, q / 100, axis, method=method),
    lambda a, q: _np.percentile(a, q),
)
_in_compiled_code(
    nanpercentile,
    lambda a, q, axis=None, method="linear": _kvsort.nanquantile(a, q / 100, axis, method=method),
    lambda a, q: _np.nanpercentile(a, q),
)
_in_compiled_code(
    unique,
    lambda ar, return_index=False, return_inverse=False, return_counts=False: _kvsort.unique(
        ar, return_index, return_inverse, return_counts
    ),
    lambda ar: _np.unique(ar),
)
_in_compiled_code(
    isin,
    lambda element, test_elements, assume_unique=False, invert=False: _kvsort.isin(
        element, test_elements, invert=invert
    ),
    lambda element, test_elements, assume_unique=False, invert=False: _np.isin(
        element, test_elements, assume_unique, invert
    ),
)
