"""The functions of `kvsort.numpy`. What one of them refuses is NumPy's to answer, or refuse."""

import dis
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api import partitions, search, sets, sorting, statistics
from kvsort._api.operation import Indices
from kvsort._api.partitions import Fields
from kvsort._api.statistics import Axes
from kvsort._encoding.rules import is_number
from kvsort._host.tracing import keep_untraced
from kvsort._ops.partition import by_fields
from kvsort._ops.quantile.arguments import read_q

Function = TypeVar("Function", bound=Callable[..., Any])
Out = NDArray[Any] | None

_UNSET: Any = getattr(np, "_NoValue", False)
_CONTAINERS = (np.ndarray, np.memmap, list, tuple)
_SCALARS = (int, float, complex, str, bytes, np.generic)
_REAL = "biuf"


def _stable_argsort(a: Any, axis: Any, order: Any, descending: bool) -> Any:
    """NumPy's own sort, made to keep our promises: ties in their order, and missing keys last."""
    if not descending:
        return np.argsort(a, axis, "stable", order)
    array = np.asanyarray(a)
    array, axis = (array.ravel(), 0) if axis is None or not array.ndim else (array, axis)
    backwards = np.argsort(np.flip(array, axis), axis, "stable", order)
    positions = array.shape[axis] - 1 - np.flip(np.asarray(backwards), axis)
    if array.dtype.names:
        return positions
    in_order = np.take_along_axis(array, positions, axis)
    is_missing = np.asarray(np.ma.filled(in_order != in_order, True), np.bool_)
    return np.take_along_axis(positions, np.argsort(is_missing, axis, "stable"), axis)


def _pass_on(name: str, arguments: Any, options: Any) -> Any:
    if name not in ("sort", "argsort"):
        return getattr(np, name)(*arguments, **options)
    given = inspect.signature(globals()[name]).bind(*arguments, **options).arguments
    a, axis, order = given["a"], given.get("axis", -1), given.get("order")
    np.argsort([], kind=given.get("kind"), stable=given.get("stable"))  # It words the refusals.
    descending = bool(given.get("descending"))
    if name == "argsort":
        return _stable_argsort(a, axis, order, descending)
    if not descending:
        return np.sort(a, axis, "stable", order)
    return np.take_along_axis(np.asanyarray(a), _stable_argsort(a, axis, order, True), axis)


def _is_refusal(error: Exception) -> bool:
    """Whether kvsort raised this on purpose, or the call did not fit the signature.

    Any other error is a fault of ours, which NumPy's answer would hide.
    """
    trace: Any = error.__traceback__
    if trace.tb_next is None or isinstance(error, np.exceptions.AxisError):
        return True
    while trace.tb_next:
        trace = trace.tb_next
    is_ours = trace.tb_frame.f_globals.get("__name__", "").startswith("kvsort.")
    return is_ours and trace.tb_frame.f_code.co_code[trace.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _or_numpy(function: Function) -> Function:
    name = function.__name__

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except (TypeError, ValueError) as error:
            if not _is_refusal(error):
                raise
        return _pass_on(name, arguments, options)

    call.__module__ = "kvsort.numpy"
    call.__doc__ = f"As `numpy.{name}`, by kvsort's kernels. What they do not serve goes to NumPy."
    keep_untraced(call)
    return call  # type: ignore[return-value]


def _pass_on_unless(condition: object) -> None:
    if not condition:
        raise TypeError("this call is NumPy's")


def _is_key_dtype(dtype: np.dtype) -> bool:
    if dtype.names:
        return all(_is_key_dtype(dtype[name]) and dtype[name].kind != "T" for name in dtype.names)
    is_text = dtype.kind in "SUT" and dtype.itemsize > 0 and not hasattr(dtype, "na_object")
    return is_number(dtype) or is_text or dtype.char in "FD"


def _served(value: Any, kinds: str = "", *, scalars: bool = False) -> np.ndarray:
    """As NumPy reads it. `kinds`, if given, are the only kinds of dtype that are served."""
    _pass_on_unless(type(value) in _CONTAINERS or (scalars and isinstance(value, _SCALARS)))
    try:
        array = np.asarray(value)
    except ValueError:
        raise TypeError("a ragged sequence is NumPy's to refuse") from None
    _pass_on_unless(_is_key_dtype(array.dtype) and (scalars or array.ndim))
    _pass_on_unless(not kinds or array.dtype.kind in kinds)
    return array


def _comparable(keys: Any, queries: Any) -> tuple[Any, Any]:
    """NumPy compares unlike kinds by casting, say numbers to text, which is left to it."""
    first = _served(keys, scalars=True)
    if type(queries) is int and first.dtype.kind in _REAL:  # It may be too large for any dtype.
        return first, queries
    second = _served(queries, scalars=True)
    kinds = {first.dtype.kind, second.dtype.kind}
    is_numbers = kinds <= {*_REAL, "V"} and is_number(first.dtype) and is_number(second.dtype)
    is_alike = len(kinds) == 1 and first.dtype.names is None
    _pass_on_unless(is_numbers or is_alike or kinds <= set("UT") or first.dtype == second.dtype)
    # As an array, a list of integers and floats would be rounded.
    return first, queries if is_numbers and type(queries) in (list, tuple) else second


def _check_kind(kind: Any, stable: Any) -> None:
    """Every kind gets the stable result. NumPy words the refusals."""
    is_known = isinstance(kind, str) and kind[:1].lower() in ("q", "h", "m", "s")
    _pass_on_unless(kind is None or (is_known and stable is None))


@_or_numpy
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Fields = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> NDArray[Any]:
    _check_kind(kind, stable)
    array = _served(a)
    if order is None:
        return sorting.sort(array, axis, descending=bool(descending), ordering="numpy")
    return np.take_along_axis(array, argsort(array, axis, order=order, descending=descending), axis)


@_or_numpy
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Fields = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Indices:
    _check_kind(kind, stable)
    keys: Any = by_fields(_served(a), order)
    return sorting.argsort(keys, axis, descending=bool(descending), ordering="numpy")


@_or_numpy
def lexsort(keys: Any, axis: int = -1) -> Indices:
    _pass_on_unless(type(keys) in _CONTAINERS and getattr(keys, "ndim", 1) and len(keys))
    _pass_on_unless(axis is not None)
    return sorting.lexsort(tuple(map(_served, keys)), axis, ordering="numpy")


@_or_numpy
def searchsorted(a: ArrayLike, v: Any, side: Any = "left", sorter: ArrayLike | None = None) -> Any:
    keys, queries = _comparable(a, v)
    positions = None if sorter is None else _served(sorter, "iu")
    return search.searchsorted(keys, queries, side, positions, ordering="numpy")


@_or_numpy
def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: Any = "introselect",
    order: Fields = None,
) -> NDArray[Any]:
    return partitions.partition(_served(a), _served(kth, "iu", scalars=True), axis, kind, order)


@_or_numpy
def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: Any = "introselect",
    order: Fields = None,
) -> Indices:
    return partitions.argpartition(_served(a), _served(kth, "iu", scalars=True), axis, kind, order)


def _reduced(function: Any, a: Any, *q: Any, out: Any, keepdims: Any, **options: Any) -> Any:
    array = _served(a)
    # There is no work in an empty array, and NumPy's functions each answer it differently.
    _pass_on_unless(array.size and (is_number(array.dtype) or array.dtype.kind == "c"))
    _pass_on_unless(out is None or (type(out) in _CONTAINERS and _served(out, scalars=True).size))
    for value in *q, options.get("weights"):
        if value is not None:
            _served(value, _REAL, scalars=True)
    return function(array, *q, out=out, keepdims=keepdims is not _UNSET and keepdims, **options)


def _as_share(percent: Any) -> Any:
    share = read_q(_served(percent, _REAL, scalars=True), 100) / 100
    return float(share) if type(percent) in (int, float) else share


@_or_numpy
def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    return _reduced(statistics.median, a, axis=axis, out=out, keepdims=keepdims)


@_or_numpy
def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = _UNSET,
) -> Any:
    return _reduced(statistics.nanmedian, a, axis=axis, out=out, keepdims=keepdims)


@_or_numpy
def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Any:
    options = {"axis": axis, "method": method, "weights": weights}
    return _reduced(statistics.quantile, a, q, out=out, keepdims=keepdims, **options)


@_or_numpy
def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = _UNSET,
    *,
    weights: ArrayLike | None = None,
) -> Any:
    options = {"axis": axis, "method": method, "weights": weights}
    return _reduced(statistics.nanquantile, a, q, out=out, keepdims=keepdims, **options)


@_or_numpy
def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Any:
    options = {"axis": axis, "method": method, "weights": weights}
    return _reduced(statistics.quantile, a, _as_share(q), out=out, keepdims=keepdims, **options)


@_or_numpy
def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = _UNSET,
    *,
    weights: ArrayLike | None = None,
) -> Any:
    options = {"axis": axis, "method": method, "weights": weights}
    return _reduced(statistics.nanquantile, a, _as_share(q), out=out, keepdims=keepdims, **options)


@_or_numpy
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    extras = return_index, return_inverse, return_counts
    return sets.unique(_served(ar), *extras, axis, equal_nan=equal_nan)


@_or_numpy
def isin(
    element: ArrayLike,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> NDArray[np.bool_]:
    keys, candidates = _comparable(element, test_elements)
    _pass_on_unless(kind != "table")  # It names NumPy's own algorithm, and that one's limits.
    return sets.isin(keys, candidates, invert=invert, kind=kind)
