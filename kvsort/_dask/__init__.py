"""The lazy forms of the public functions. Only a call that is given a Dask array imports this."""

from typing import Any

import numpy as np

from kvsort._args.adapters.reading import as_array
from kvsort._args.keys import (
    check_k,
    check_value_shapes,
    is_several,
    named_keys,
    named_values,
    read_keys,
    read_layout,
    returned_pairs,
)
from kvsort._args.options import index_type
from kvsort._dask.blocks import Array, as_dask_arrays, flattened
from kvsort._dask.graphs import select_along, sort_along
from kvsort._dask.tasks import Order
from kvsort._host.threads import thread_limit


def _stand_in(array: Array, name: str) -> np.ndarray:
    """An array of the same shape and dtype that takes no memory, for the in-memory checks."""
    return np.broadcast_to(np.empty((), as_array(array._meta, name).dtype), array.shape)


def _read(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: Any, offsets: Any, threads: Any
) -> tuple[list[Array], int, Order]:
    """The checked keys followed by the values, the axis to sort them along, and how."""
    if offsets is not None:
        raise TypeError(
            "offsets has no lazy form: sort by the compound key (segment, keys) instead"
        )
    thread_limit(threads)
    each_key, each_value = named_keys(keys), named_values(values)
    arrays = as_dask_arrays(each_key | each_value)
    stand_ins = {name: _stand_in(array, name) for name, array in arrays.items()}
    columns = tuple(stand_ins[name] for name in each_key)
    _, directions = read_keys(columns if is_several(keys) else columns[0], descending, ordering)
    shape = columns[0].shape
    check_value_shapes({name: stand_ins[name] for name in each_value}, shape)
    along = read_layout(shape, axis).axis
    checked = flattened([*arrays.values()]) if axis is None else [*arrays.values()]
    return checked, along, Order(tuple(directions), ordering, threads)


def sort_by_key(keys: Any, values: Any, axis: Any, *, inplace: bool, **options: Any) -> Any:
    if inplace:
        raise TypeError("inplace has no lazy form: use the Dask arrays that are returned")
    arrays, axis, order = _read(keys, values, axis, **options)
    results, count = sort_along(arrays, axis, order), len(order.descending)
    return returned_pairs(keys, values, results[:count], results[count:])


def argsort(keys: Any, axis: Any, *, index_dtype: Any, **options: Any) -> Array:
    arrays, axis, order = _read(keys, None, axis, **options)
    return sort_along(arrays, axis, order, index_type(index_dtype, arrays[0].shape[axis]))[-1]


def top_k(keys: Array, k: int, axis: Any, *, index_dtype: Any, **options: Any) -> list[Array]:
    (array,), axis, order = _read(keys, None, axis, offsets=None, **options)
    check_k(k, array.shape[axis])
    dtype = index_type(index_dtype, array.shape[axis])
    if array.size and k <= array.chunksize[axis]:
        return select_along(array, k, axis, order, dtype)
    first_k = (slice(None),) * axis + (slice(k),)
    return [result[first_k] for result in sort_along([array], axis, order, dtype)]
