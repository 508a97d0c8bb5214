"""NumPy's sorts, quantiles and sets, with its signatures and its stable results.

Plain arrays, memory maps, lists and tuples go to kvsort's kernels, and all else to NumPy. Any other
name is NumPy's own, so `import kvsort.numpy as np` is a whole swap.

>>> from kvsort.numpy import percentile
>>> percentile([40, 10, 20, 30, 50], [25, 50])
array([20., 30.])
"""

import functools as _functools
from types import ModuleType as _ModuleType
from typing import Any as _Any

import numpy as _np
from numba import float32 as _float32
from numba.extending import overload as _overload

import kvsort as _kvsort
from kvsort._api.like_numpy.sets import intersect1d as intersect1d
from kvsort._api.like_numpy.sets import isin as isin
from kvsort._api.like_numpy.sets import setdiff1d as setdiff1d
from kvsort._api.like_numpy.sets import setxor1d as setxor1d
from kvsort._api.like_numpy.sets import union1d as union1d
from kvsort._api.like_numpy.sets import unique as unique
from kvsort._api.like_numpy.sets import unique_all as unique_all
from kvsort._api.like_numpy.sets import unique_counts as unique_counts
from kvsort._api.like_numpy.sets import unique_inverse as unique_inverse
from kvsort._api.like_numpy.sets import unique_values as unique_values
from kvsort._api.like_numpy.sorts import argpartition as argpartition
from kvsort._api.like_numpy.sorts import argsort as argsort
from kvsort._api.like_numpy.sorts import lexsort as lexsort
from kvsort._api.like_numpy.sorts import partition as partition
from kvsort._api.like_numpy.sorts import searchsorted as searchsorted
from kvsort._api.like_numpy.sorts import sort as sort
from kvsort._api.like_numpy.statistics import median as median
from kvsort._api.like_numpy.statistics import nanmedian as nanmedian
from kvsort._api.like_numpy.statistics import nanpercentile as nanpercentile
from kvsort._api.like_numpy.statistics import nanquantile as nanquantile
from kvsort._api.like_numpy.statistics import percentile as percentile
from kvsort._api.like_numpy.statistics import quantile as quantile

# Numba gives some of NumPy's functions special treatment, by this name of the module they are in.
_name = "numpy"
# With NumPy's, `import kvsort.numpy.random` would load a second copy of that package.
__path__: list[str] = []


def __getattr__(name: str) -> _Any:
    """NumPy imports some submodules on first use. Its other late names warn on each."""
    value = getattr(_np, name)
    if isinstance(value, _ModuleType):
        globals()[name] = value
    return value


# A name would cost ten times as much through `__getattr__`. These include NumPy's `__all__` and
# `__dir__`, and from here on hide built-ins such as `any` and `max`.
globals().update(vars(_np) | globals())


def _widened(a: _Any) -> _Any:
    """Numba's quantiles work in float64, whatever the keys."""


@_overload(_widened, strict=False)
def _widened_in_compiled_code(a: _Any) -> _Any:
    is_narrow = getattr(a, "dtype", None) == _float32
    return (lambda a: a.astype(_np.float64)) if is_narrow else (lambda a: a)


def _in_compiled_code(function: _Any, *forms: _Any) -> None:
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
_in_compiled_code(
    median,
    lambda a: _np.float64(_kvsort.median(a)),
    lambda a, axis=None: _kvsort.median(a, axis),
    lambda a: _np.median(a),
)
_in_compiled_code(
    nanmedian,
    lambda a: _np.float64(_kvsort.nanmedian(a)),
    lambda a, axis=None: _kvsort.nanmedian(a, axis),
    lambda a: _np.nanmedian(a),
)
_in_compiled_code(
    quantile,
    lambda a, q: _kvsort.quantile(_widened(a), q),
    lambda a, q, axis=None, method="linear": _kvsort.quantile(a, q, axis, method=method),
    lambda a, q: _np.quantile(a, q),
)
_in_compiled_code(
    nanquantile,
    lambda a, q: _kvsort.nanquantile(_widened(a), q),
    lambda a, q, axis=None, method="linear": _kvsort.nanquantile(a, q, axis, method=method),
    lambda a, q: _np.nanquantile(a, q),
)
_in_compiled_code(
    percentile,
    lambda a, q: _kvsort.quantile(_widened(a), q / 100),
    lambda a, q, axis=None, method="linear": _kvsort.quantile(a, q / 100, axis, method=method),
    lambda a, q: _np.percentile(a, q),
)
_in_compiled_code(
    nanpercentile,
    lambda a, q: _kvsort.nanquantile(_widened(a), q / 100),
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
_in_compiled_code(union1d, lambda ar1, ar2: _np.union1d(ar1, ar2))
_in_compiled_code(
    intersect1d, lambda ar1, ar2, assume_unique=False: _np.intersect1d(ar1, ar2, assume_unique)
)
_in_compiled_code(
    setdiff1d, lambda ar1, ar2, assume_unique=False: _np.setdiff1d(ar1, ar2, assume_unique)
)
_in_compiled_code(
    setxor1d, lambda ar1, ar2, assume_unique=False: _np.setxor1d(ar1, ar2, assume_unique)
)
