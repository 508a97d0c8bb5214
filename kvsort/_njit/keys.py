"""A call's keys, as front ends see them: `Keys` when interpreted, and `Given` when compiled.

Numba does not free what a function holds when an exception passes through it. So `keys_of`
allocates nothing, and a front end makes all its checks before it asks for `encoded` or `rows_of`.
"""

from typing import Any, NamedTuple

import numpy as np

from kvsort._encoding.rules import KeyArray, KeyArrays
from kvsort._jit.declare import compiled_as, driver, for_each
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import bits_of_array, empty, tuple_setitem
from kvsort._keys.by import Grouping
from kvsort._keys.keys import Keys
from kvsort._keys.layout import check_offsets, flat_positions
from kvsort._keys.options import index_type
from kvsort._njit.forms import (
    NUMPY,
    as_flat,
    as_tuple,
    direction_at,
    in_form_of,
    kind_of,
    order_for,
    shape_and_axis,
    with_dtype_of,
    with_own_dtype,
)
from kvsort._sort.layout import Outputs, Rows, rows_of_length
from kvsort._sort.take import take

Shape = tuple[int, ...]


class Given(NamedTuple):
    arrays: Any  # One, or a tuple of them.
    first: Any
    descending: Any
    ordering: int
    offsets: Any
    shape: Shape  # Of a sort's result.
    axis: int
    length: int
    size: int
    threads: int


def keys_of(
    keys: Any, axis: Any, descending: Any, ordering: Any, offsets: Any, by: Any, threads: Any
) -> Keys:
    """Python may pass `Keys`, if it has had to read them already."""
    if not isinstance(keys, Keys):
        keys = Keys(keys, axis, descending, ordering, offsets, threads)
    keys.groups = None if by is None else Grouping.of_keys(by, keys)
    return keys


@for_each
@driver
def check_shapes(number: int, array: Any, shape: Shape) -> None:
    for dimension in range(len(shape)):
        if array.shape[dimension] != shape[dimension]:
            raise ValueError("all keys must have one shape, and values must begin with it")


@compiled_as(keys_of)
@driver
def _keys_of(
    keys: Any, axis: Any, descending: Any, ordering: int, offsets: Any, by: None, threads: None
) -> Given:
    first = as_tuple(keys)[0]
    shape, along = shape_and_axis(first, axis)
    check_shapes(as_tuple(keys), first.shape)
    if offsets is not None:
        check_offsets(offsets, shape[along])
    return Given(
        keys, first, descending, ordering, offsets, shape, along, shape[along], first.size, 1
    )


def checked_index(index_dtype: Any, length: int) -> Any:
    """The dtype of indices into `length` keys."""
    return index_type(index_dtype, length)


@compiled_as(checked_index)
@driver
def _checked_index(index_dtype: Any, length: int) -> Any:
    if length - 1 > np.iinfo(index_dtype).max:
        raise ValueError("index_dtype cannot count that many keys: use int64")
    return index_dtype


def rows_of(keys: Any) -> Rows:
    """With `by`, the groups are the segments of what `one_array` gives."""
    return keys.layout.rows if keys.groups is None else keys.groups.rows(keys.size)


@driver
def _rows(shape: Shape, axis: int, offsets: Any) -> Rows:
    stride = 1
    for dimension in range(axis + 1, len(shape)):
        stride *= abs(shape[dimension])
    if offsets is None:
        return Rows(shape[axis], stride, absent(np.uint64))
    # Another thread may have changed the offsets since they were checked.
    own, end = empty(offsets.size, np.uint64), 0
    for i in range(own.size):
        end = min(max(int(np.int64(offsets[i])), end), shape[axis] * min(i, 1))
        own[i] = end
    own[-1] = shape[axis]
    return Rows(shape[axis], stride, own)


@compiled_as(rows_of)
@driver
def _rows_of(keys: Given) -> Rows:
    return _rows(keys.shape, keys.axis, keys.offsets)


def encoded(keys: Any) -> KeyArrays:
    return keys.encoded


@for_each
@driver
def _encode_each(number: int, array: Any, descending: Any, ordering: int) -> KeyArray:
    variant = 2 * (ordering == NUMPY) + direction_at(descending, number)
    return bits_of_array(as_flat(array)), order_for(kind_of(array), variant)


@compiled_as(encoded)
@driver
def _encoded(keys: Given) -> KeyArrays:
    return _encode_each(as_tuple(keys.arrays), keys.descending, keys.ordering)


def one_array(keys: Keys, marks_missing: bool) -> KeyArray:
    """One array that sorts as the keys do. `marks_missing` makes NaN of a key with a NaN."""
    bits, order = keys.as_one_array(marks_missing)
    return arranged(keys, bits), order


@compiled_as(one_array)
@driver
def _one_array(keys: Given, marks_missing: bool) -> KeyArray:
    return _encode_each((keys.first,), keys.descending, keys.ordering)[0]


def arranged(keys: Keys, flat: np.ndarray) -> np.ndarray:
    """An item for each key, in the order that `rows_of` needs. Interpreted only."""
    if keys.groups is None:
        return flat
    return keys.groups.gathered(keys.layout.shaped(flat), keys.layout.axis)


def shaped(keys: Keys, flat: np.ndarray, length: int) -> Any:
    """Positions or floats that are laid out as the keys' rows are, with `length` in each."""
    if keys.groups is not None:
        return keys.groups.restored(flat, keys.layout.shape, keys.layout.axis)
    return flat if len(keys.layout.shape) == 1 else keys.layout.with_length(length).shaped(flat)


@compiled_as(shaped)
@driver
def _shaped(keys: Given, flat: np.ndarray, length: int) -> Any:
    return with_own_dtype(keys.first, flat, tuple_setitem(keys.shape, keys.axis, length))


def as_vector(keys: Keys, flat: np.ndarray) -> Any:
    """Positions or counts, as a result of one dimension."""
    return flat


@compiled_as(as_vector)
@driver
def _as_vector(keys: Given, flat: np.ndarray) -> Any:
    return with_own_dtype(keys.first, flat, (flat.size,))


def are_written(keys: Keys) -> bool:
    """Whether the keys that a kernel writes are the result. Others are taken by their positions."""
    return keys.wrap() is not None


@compiled_as(are_written)
@driver
def _are_written(keys: Given) -> bool:
    return True


def keys_in(keys: Keys, outputs: Outputs, length: int) -> Any:
    """The keys of outputs that have `length` for each row, in the form that they came."""
    if wrap := keys.wrap():
        return keys.like_given([wrap(shaped(keys, outputs.keys, length))])
    taken = keys.take(flat_positions(outputs.positions, keys.layout.rows, length))
    return keys.like_given([shaped(keys, each, length) for each in taken])


@compiled_as(keys_in)
@driver
def _keys_in(keys: Given, outputs: Outputs, length: int) -> Any:
    return with_dtype_of(keys.first, outputs.keys, tuple_setitem(keys.shape, keys.axis, length))


def keys_at(keys: Keys, positions: np.ndarray) -> Any:
    """The keys at some flat positions, in the form that they came."""
    return keys.like_given(keys.take(positions))


@for_each
@driver
def _take_each(number: int, array: Any, positions: np.ndarray) -> Any:
    bits, count = bits_of_array(as_flat(array)), positions.size
    taken = empty(count, bits.dtype)
    if count:
        take(0, count, bits, positions, rows_of_length(max(bits.size, count)), taken)
    return with_dtype_of(array, taken, (count,))


@compiled_as(keys_at)
@driver
def _keys_at(keys: Given, positions: np.ndarray) -> Any:
    return in_form_of(keys.arrays, _take_each(as_tuple(keys.arrays), positions))
