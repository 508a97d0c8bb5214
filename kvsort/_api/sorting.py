"""`sort`, `argsort`, `sort_by_key` and `lexsort`."""

from typing import Any, TypedDict, Unpack, overload

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kvsort._api.operation import (
    AnyKeys,
    Compound,
    Descending,
    Indices,
    Lazy,
    Ordering,
    Scalar,
    operation,
)
from kvsort._containers import as_values
from kvsort._containers._indexes import check_indexes
from kvsort._files import sort_into
from kvsort._files.targets import check_targets, commit
from kvsort._host.loading import load
from kvsort._keys.forms import is_lazy, mapped, named_keys, named_values
from kvsort._keys.keys import Keys, refuse_frame
from kvsort._keys.options import LAST_AXIS, ORDERINGS, choice, flag
from kvsort._ops import sort as sorts

Axis = int | None


class _Options(TypedDict, total=False):
    descending: Descending
    ordering: Ordering | None
    offsets: ArrayLike | None
    out: Any
    threads: int | None


class _IndexOptions(_Options, total=False):
    index_dtype: DTypeLike


class _PairOptions(_Options, total=False):
    inplace: bool


def _named(*options: Any) -> dict[str, Any]:
    return dict(zip(("axis", "descending", "ordering", "offsets", "threads"), options, strict=True))


@overload
def sort(keys: Lazy, /, axis: Axis = -1, **options: Unpack[_Options]) -> Any: ...
@overload
def sort(
    keys: NDArray[Scalar], /, axis: Axis = -1, **options: Unpack[_Options]
) -> NDArray[Scalar]: ...
@overload
def sort(
    keys: Compound, /, axis: Axis = -1, **options: Unpack[_Options]
) -> tuple[NDArray[Any], ...]: ...
@overload
def sort(keys: list[Any], /, axis: Axis = -1, **options: Unpack[_Options]) -> NDArray[Any]: ...
@overload
def sort(keys: ArrayLike, /, axis: Axis = -1, **options: Unpack[_Options]) -> Any: ...
@operation(compiled=lambda _: sorts.sort, warm_up=lambda call, keys: call(keys, 0))
def sort(
    keys: AnyKeys | Lazy,
    /,
    axis: int | None = LAST_AXIS,
    *,
    descending: Descending = False,
    ordering: Ordering | None = None,
    offsets: ArrayLike | None = None,
    out: NDArray[Any] | tuple[NDArray[Any], ...] | None = None,
    threads: int | None = None,
) -> Any:
    """Return the keys, stably sorted, with every bit kept. A compound key comes back as a tuple.

    Parameters
    ----------
    $keys
    $axis
    $descending
    $default_ordering
    $offsets
    out : ndarray, or a tuple of them for a compound key, optional
        Where to write the result, which it must match in shape and dtype. It is returned. Memory
        maps of numbers are sorted within 256 MB, however large they are.
    $threads

    Examples
    --------
    >>> sort([2.5, -1.0, 0.5])
    array([-1. ,  0.5,  2.5])
    """
    if out is not None:
        given = _named(axis, descending, ordering, offsets, threads)
        return sort_into(out, sort, (keys,), **given)
    options = axis, descending, ordering, offsets, threads
    if is_lazy(keys):
        return load("kvsort._dask").sort_by_key(keys, None, False, *options)[0]
    return sorts.sort(keys, *options)


@overload
def argsort(keys: Lazy, /, axis: Axis = -1, **options: Unpack[_IndexOptions]) -> Any: ...
@overload
def argsort(keys: AnyKeys, /, axis: Axis = -1, **options: Unpack[_IndexOptions]) -> Indices: ...
@operation(
    compiled=lambda _: sorts.argsort,
    warm_up=lambda call, keys: [call(keys, 0, index_dtype=each) for each in (np.int32, np.intp)],
)
def argsort(
    keys: AnyKeys | Lazy,
    /,
    axis: int | None = LAST_AXIS,
    *,
    descending: Descending = False,
    ordering: Ordering | None = None,
    offsets: ArrayLike | None = None,
    index_dtype: DTypeLike = np.intp,
    out: Indices | None = None,
    threads: int | None = None,
) -> Any:
    """Return the indices that sort the keys stably. With `offsets`, they count in the whole array.

    Parameters
    ----------
    $keys
    $axis
    $descending
    $default_ordering
    $offsets
    $index_dtype
    out : ndarray of `index_dtype`, optional
        Where to write the indices, as for `sort`. Large memory maps need a temporary file.
    $threads

    Examples
    --------
    >>> argsort([0, 1, 0], descending=True)
    array([1, 0, 2])
    """
    if out is not None:
        given = _named(axis, descending, ordering, offsets, threads)
        return sort_into(out, argsort, (keys,), index_dtype=index_dtype, **given)
    if is_lazy(keys):
        options = axis, descending, ordering, offsets, threads
        return load("kvsort._dask").argsort(keys, index_dtype, *options)
    return sorts.argsort(keys, axis, descending, ordering, offsets, index_dtype, threads)


@overload
def sort_by_key(
    keys: NDArray[Scalar], values: NDArray[Any], /, axis: Axis = -1, **options: Unpack[_PairOptions]
) -> tuple[NDArray[Scalar], NDArray[Any]]: ...
@overload
def sort_by_key(
    keys: AnyKeys | Lazy, values: Any, /, axis: Axis = -1, **options: Unpack[_PairOptions]
) -> tuple[Any, Any]: ...
@operation(
    compiled=sorts.pairs_form,
    warm_up=lambda call, keys: call(keys, keys, 0),
)
def sort_by_key(
    keys: AnyKeys | Lazy,
    values: Any,
    /,
    axis: int | None = LAST_AXIS,
    *,
    descending: Descending = False,
    ordering: Ordering | None = None,
    offsets: ArrayLike | None = None,
    inplace: bool = False,
    out: tuple[Any, Any] | None = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Sort the keys as `sort` does, move the values with them, and return both.

    Parameters
    ----------
    $keys
    values : array_like of any dtype, a tuple of them, or None
        Each has the keys' shape, perhaps followed by more dimensions, which move as a unit. They
        come back in the form given.
    $axis
    $descending
    $default_ordering
    $offsets
    inplace : bool
        Whether to write into the given arrays. If the call raises, they still hold all their pairs.
    out : (keys, values), optional
        Where to write the results, as for `sort`. It holds tuples and None where they do.
    $threads

    Examples
    --------
    >>> sort_by_key([2, 1, 2], ["b", "a", "c"])
    (array([1, 2, 2]), array(['a', 'b', 'c'], dtype='<U1'))
    """
    inplace = inplace is not False and flag(inplace, "inplace")
    if type(values) is not ndarray:
        check_indexes({"keys": keys, "values": values})
    if out is not None:
        if inplace:
            raise TypeError("out cannot go with inplace=True: pass one or the other")
        given = _named(axis, descending, ordering, offsets, threads)
        return sort_into(out, sort_by_key, (keys, values), **given)
    options = axis, descending, ordering, offsets, threads
    if is_lazy(keys, values):
        return load("kvsort._dask").sort_by_key(keys, values, inplace, *options)
    if not inplace:
        return sorts.sort_by_key(keys, values, *options)
    targets = named_keys(keys) | named_values(values)
    check_targets(targets)
    results = sorts.sort_by_key(mapped(np.asarray, keys), mapped(np.asarray, values), *options)
    commit([*targets.values()], [*(named_keys(results[0]) | named_values(results[1])).values()])
    return keys, values


@operation(
    compiled=lambda _: sorts.lexsort,
    warm_up=lambda call, keys: [
        call((keys,) * count, 0, index_dtype=each)
        for count, each in ((9, np.int32), (9, np.intp), (1, np.intp), (2, np.intp), (3, np.intp))
    ],
)
def lexsort(
    keys: AnyKeys,
    /,
    axis: int | None = LAST_AXIS,
    *,
    descending: Descending = False,
    ordering: Ordering = "numpy",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> Indices:
    """As `np.lexsort`: the argsort of a sequence of arrays, of which the **last** is primary.

    Parameters
    ----------
    keys : sequence of array_like
        Equally shaped arrays of keys.
    $axis
    $descending
    $ordering
    $index_dtype
    $threads

    Examples
    --------
    >>> lexsort(([9, 8, 7], [1, 0, 1]))
    array([1, 2, 0])
    """
    if not isinstance(keys, (tuple, list)):
        refuse_frame(keys, axis, "keys")
        keys = as_values(keys, "keys")
        if not keys.ndim:
            raise TypeError(f"keys must be a sequence of arrays, not {keys!r}")
    choice(ordering, "ordering", ORDERINGS)
    if not len(keys):
        raise ValueError("keys must hold at least one array, but is empty")
    checked = Keys(keys, axis, descending, ordering, None, threads, primary=-1)
    return sorts.sorted_positions(checked, index_dtype)
