"""The lazy forms of the public functions. Only a call that is given a Dask array imports this."""

from typing import Any

from kvsort._containers import as_array, refuse_losses
from kvsort._dask.blocks import Array, as_dask_arrays, flattened
from kvsort._dask.graphs import select_along, sort_along
from kvsort._encoding.rules import check_numbers
from kvsort._keys.forms import is_several, like_pairs, named_keys, named_values
from kvsort._keys.keys import check_same_shapes, check_value_shape
from kvsort._keys.layout import check_k, layout_of
from kvsort._keys.options import index_type
from kvsort._ops.blocks import Order, read_order


def _read(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: Any, offsets: Any, threads: Any
) -> tuple[list[Array], int, Order]:
    """The checked keys followed by the values, the axis to sort them along, and how."""
    if offsets is not None:
        raise TypeError(
            "offsets has no lazy form: sort by the compound key (segment, keys) instead"
        )
    each_key, each_value = named_keys(keys), named_values(values)
    for name, each in (each_key | each_value).items():
        refuse_losses(getattr(each, "_meta", each), name)
    arrays = as_dask_arrays(each_key | each_value)
    dtypes = {name: as_array(array._meta, name).dtype for name, array in arrays.items()}
    for name in each_key:
        check_numbers(dtypes[name], name)
    order = read_order(keys, [dtypes[name] for name in each_key], descending, ordering, threads)
    check_same_shapes([arrays[name] for name in each_key])
    shape = next(iter(arrays.values())).shape
    for name in each_value:
        check_value_shape(arrays[name].shape, name, shape)
    along = layout_of(shape, False, axis).axis
    checked = flattened([*arrays.values()]) if axis is None else [*arrays.values()]
    return checked, along, order


def sort_by_key(keys: Any, values: Any, inplace: bool, *options: Any) -> tuple[Any, Any]:
    if inplace:
        raise TypeError("inplace has no lazy form: use the Dask arrays that are returned")
    arrays, axis, order = _read(keys, values, *options)
    count = len(arrays) - len(order.descending)
    return like_pairs(sort_along(arrays, axis, order), is_several(keys), values, count)


def argsort(keys: Any, index_dtype: Any, *options: Any) -> Array:
    arrays, axis, order = _read(keys, None, *options)
    return sort_along(arrays, axis, order, index_type(index_dtype, arrays[0].shape[axis]))[-1]


def top_k(keys: Array, k: int, index_dtype: Any, *options: Any) -> list[Array]:
    (array,), axis, order = _read(keys, None, *options)
    check_k(k, array.shape[axis])
    dtype = index_type(index_dtype, array.shape[axis])
    if array.size and k <= array.chunksize[axis]:
        return select_along(array, k, axis, order, dtype)
    first_k = (slice(None),) * axis + (slice(k),)
    return [result[first_k] for result in sort_along([array], axis, order, dtype)]
