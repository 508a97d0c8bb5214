"""The public sorting functions: they check everything, then hand over to the engine."""

import functools
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from kvsort._args.adapters.reading import as_array, is_dask_array
from kvsort._args.keys import (
    NOTHING,
    as_columns,
    check_value_shapes,
    is_several,
    key_arrays,
    named_keys,
    named_values,
    read_keys,
    read_layout,
    returned_pairs,
)
from kvsort._args.options import ORDERINGS, choice, directions, flag, index_type
from kvsort._args.targets import check_targets, commit
from kvsort._encoding.rules import KeyOrder, check_key_dtype, key_order
from kvsort._host.threads import thread_limit
from kvsort._njit.typing import compilable
from kvsort._sort import pairs as _columns
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH, sort_row
from kvsort._sort.short.bare_rows import sort_bare_row, suits_bare_network

Ordering = Literal["total", "numpy"]
Descending = bool | tuple[bool, ...] | list[bool]

_INT64 = np.dtype(np.int64)


def lazy_form(*arguments: Any) -> ModuleType | None:
    """The Dask functions, if any argument is or holds a Dask array."""
    for argument in arguments:
        if any(map(is_dask_array, argument if is_several(argument) else (argument,))):
            from kvsort import _dask

            return _dask
    return None


@functools.cache
def _checked_order(dtype: np.dtype, descending: bool, ordering: str) -> KeyOrder:
    check_key_dtype(dtype, "keys")
    return key_order(dtype, descending, ordering)


def _shortcut(
    keys: Any, axis: Any, descending: Any, ordering: Any, offsets: Any, threads: Any
) -> KeyOrder | None:
    """A kernel's constants for one small, plain row. None sends a call the general way.

    That way's checks and conversions cost more than sorting a thousand keys.
    """
    if (
        type(keys) is np.ndarray
        and keys.strides == (keys.itemsize,)
        and 0 < keys.size <= MAX_CACHED_LENGTH
        and type(axis) is int
        and -1 <= axis <= 0
        and type(descending) is bool
        and type(ordering) is str
        and ordering in ORDERINGS
        and offsets is None
        and (threads is None or (type(threads) is int and threads > 0))
        and keys.dtype.isnative
    ):
        return _checked_order(keys.dtype, descending, ordering)
    return None


def _is_transposed(keys: Any, axis: Any) -> bool:
    """Whether sorting `keys.T` along the mirrored axis saves a transposing copy."""
    return type(keys) is np.ndarray and keys.flags.fnc and type(axis) is int


def _mirror(axis: int | None, keys: np.ndarray) -> int:
    return -1 - read_layout(keys.shape, axis).axis


@compilable
def sort(
    keys: Any,
    /,
    axis: int | None = -1,
    *,
    descending: Descending = False,
    ordering: Ordering = "total",
    offsets: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the keys, stably sorted along `axis`, with every bit kept.

    `ordering="total"` puts -NaN first, -0.0 before 0.0 and +NaN last. `"numpy"` ties the zeros and
    puts every NaN last. A tuple of arrays is one compound key, the first primary. `offsets` cuts
    1-D keys into segments that are sorted apart. `threads` is an upper bound.

    >>> sort([2.5, -1.0, 0.5]).tolist()
    [-1.0, 0.5, 2.5]
    """
    if order := _shortcut(keys, axis, descending, ordering, offsets, threads):
        result, width = np.empty(keys.size, keys.dtype), keys.itemsize
        if suits_bare_network(width, keys.size):
            sort_bare_row.entry(width, width)(keys, order, result)
        else:
            sort_row.entry(width, 8, width)(keys, order, 0, NOTHING, result)
        return result
    options: dict[str, Any] = dict(
        descending=descending, ordering=ordering, offsets=offsets, threads=threads
    )
    if _is_transposed(keys, axis) and offsets is None:
        return sort(keys.T, _mirror(axis, keys), **options).T
    return sort_by_key(keys, None, axis, **options)[0]


@compilable
def argsort(
    keys: Any,
    /,
    axis: int | None = -1,
    *,
    descending: Descending = False,
    ordering: Ordering = "total",
    offsets: Any = None,
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> Any:
    """Return the indices that sort the keys stably. The options are those of `sort`.

    With `offsets`, indices are positions in the whole array. `index_dtype` is int32 or int64.

    >>> argsort([0, 1, 0], descending=True).tolist()
    [1, 0, 2]
    """
    if index_dtype is np.int64 and (
        order := _shortcut(keys, axis, descending, ordering, offsets, threads)
    ):
        result, width = np.empty(keys.size, _INT64), keys.itemsize
        sort_row.entry(width, 8, width)(keys, order, 0, result, NOTHING)
        return result
    options: dict[str, Any] = dict(
        descending=descending,
        ordering=ordering,
        offsets=offsets,
        index_dtype=index_dtype,
        threads=threads,
    )
    if lazy := lazy_form(keys):
        return lazy.argsort(keys, axis, **options)
    if _is_transposed(keys, axis) and offsets is None:
        return argsort(keys.T, _mirror(axis, keys), **options).T
    arrays, each_descending = read_keys(keys, descending, ordering)
    layout = read_layout(arrays[0].shape, axis, offsets)
    dtype, limit = index_type(index_dtype, layout.length), thread_limit(threads)
    columns = as_columns(arrays, each_descending, ordering)
    return _columns.sort(columns, layout, dtype, limit, with_keys=False)[0].reshape(layout.shape)


@compilable
def sort_by_key(
    keys: Any,
    values: Any,
    /,
    axis: int | None = -1,
    *,
    descending: Descending = False,
    ordering: Ordering = "total",
    offsets: Any = None,
    inplace: bool = False,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Sort the keys as `sort` does, move the values with them, and return both.

    `values` is an array of any dtype, a tuple of arrays, or None. Each has the keys' shape, perhaps
    followed by more dimensions, which move as a unit. `inplace=True` writes into the given arrays;
    if the call raises, they still hold all their pairs.

    >>> [part.tolist() for part in sort_by_key([2, 1, 2], ["b", "a", "c"])]
    [[1, 2, 2], ['a', 'b', 'c']]
    """
    inplace = flag(inplace, "inplace")
    if lazy := lazy_form(keys, values):
        options: dict[str, Any] = dict(descending=descending, ordering=ordering, offsets=offsets)
        return lazy.sort_by_key(keys, values, axis, inplace=inplace, threads=threads, **options)
    arrays, each_descending = read_keys(keys, descending, ordering)
    shape = arrays[0].shape
    layout, limit = read_layout(shape, axis, offsets), thread_limit(threads)
    given = named_values(values)
    checked = {name: as_array(value, name) for name, value in given.items()}
    check_value_shapes(checked, shape)
    if inplace:
        check_targets(named_keys(keys) | given)

    payloads = list(checked.values())
    columns = as_columns(arrays, each_descending, ordering)
    columns, moved = _columns.sort_pairs(columns, payloads, layout, limit)
    new_keys = [column.restore(column.bits, layout.shape) for column in columns]
    new_values = [each.reshape(layout.shape + each.shape[len(shape) :]) for each in moved]
    if inplace:
        commit(arrays + payloads, new_keys + new_values)
        return keys, values
    return returned_pairs(keys, values, new_keys, new_values)


@compilable
def lexsort(
    keys: Any,
    /,
    axis: int | None = -1,
    *,
    descending: Descending = False,
    ordering: Ordering = "total",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> np.ndarray:
    """As `np.lexsort`: the argsort of a sequence of arrays, of which the **last** is primary.

    `descending` is one bool, or one for each array in the order given.

    >>> lexsort(([9, 8, 7], [1, 0, 1])).tolist()
    [1, 2, 0]
    """
    if not isinstance(keys, list | tuple):
        keys = as_array(keys, "keys")
        if not keys.ndim:
            raise TypeError(f"keys must be a sequence of arrays, not {keys!r}")
    if not len(keys):
        raise ValueError("keys must hold at least one array, but is empty")
    arrays, each_descending = key_arrays(keys), directions(descending, len(keys))
    layout = read_layout(arrays[0].shape, axis)
    dtype, limit = index_type(index_dtype, layout.length), thread_limit(threads)
    columns = as_columns(arrays, each_descending, choice(ordering, "ordering", ORDERINGS))[::-1]
    return _columns.sort(columns, layout, dtype, limit, with_keys=False)[0].reshape(layout.shape)
