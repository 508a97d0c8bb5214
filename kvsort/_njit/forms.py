"""The forms that compiled callers' arguments come in, and go back in."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy.exceptions import AxisError

from kvsort._encoding.rules import UNSIGNED, KeyOrder, key_order
from kvsort._jit.dialect.arrays import as_dtype, tuple_setitem
from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.span import INT64
from kvsort._keys.rounding import as_ordinary, rounding

_ORDER_TYPE = types.NamedUniTuple(types.int64, len(UNSIGNED), KeyOrder)


@intrinsic
def order_of(typing: Any, keys: Any, descending: Any, numpy: Any) -> Any:
    """The `KeyOrder` for an array's dtype, picked at run time among its four."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(*options: Any) -> Any:
            fields = key_order(as_dtype(keys.dtype), *options)
            return context.make_tuple(builder, _ORDER_TYPE, [INT64(field) for field in fields])

        rising, falling = (
            builder.select(arguments[2], constant(down, "numpy"), constant(down, "total"))
            for down in (False, True)
        )
        return builder.select(arguments[1], falling, rising)

    return _ORDER_TYPE(keys, types.boolean, types.boolean), generate


def contiguous(array: np.ndarray) -> Any:
    """The array if its type says that it is C-contiguous, and `np.ascontiguousarray` otherwise."""


@overload(contiguous, strict=False)
def _contiguous(array: Any) -> Any:
    if array.layout == "C":
        return lambda array: array
    return lambda array: np.ascontiguousarray(array)


def as_tuple(arrays: Any) -> Any:
    """None, one item or a tuple, as a tuple."""


@overload(as_tuple, strict=False)
def _as_tuple(arrays: Any) -> Any:
    if isinstance(arrays, types.BaseTuple):
        return lambda arrays: arrays[:]  # Slicing drops a named tuple's class.
    return (lambda arrays: ()) if arrays == types.none else (lambda arrays: (arrays,))


def in_form_of(given: Any, results: Any) -> Any:
    """Undo `as_tuple(given)` on `results`."""


@overload(in_form_of, strict=False)
def _in_form_of(given: Any, results: Any) -> Any:
    if isinstance(given, types.BaseTuple):
        return lambda given, results: results
    if given == types.none:
        return lambda given, results: None
    return lambda given, results: results[0]


def direction_at(descending: Any, column: int) -> Any:
    """`descending` is one bool for all columns, or a tuple of them."""


@overload(direction_at, strict=False)
def _direction_at(descending: Any, column: Any) -> Any:
    if isinstance(descending, types.BaseTuple):
        return lambda descending, column: descending[column]
    return lambda descending, column: descending


def after(shape: tuple[int, ...], prefix: tuple[int, ...]) -> Any:
    """`shape[len(prefix):]`, which Numba can type only with a constant."""


@overload(after, strict=False)
def _after(shape: Any, prefix: Any) -> Any:
    start = len(prefix)
    return lambda shape, prefix: shape[start:]


def shape_and_axis(keys: np.ndarray, axis: int | None) -> Any:
    """The shape of a sort's result, and the axis in it, counted from the first."""


@overload(shape_and_axis, strict=False)
def _shape_and_axis(keys: Any, axis: Any) -> Any:
    def along(keys: Any, axis: Any) -> Any:
        if not -keys.ndim <= axis < keys.ndim:
            raise AxisError("axis is out of bounds for the dimensions of keys")
        return keys.shape, axis % keys.ndim

    return (lambda keys, axis: ((keys.size,), 0)) if axis == types.none else along


def as_flat(numbers: Any) -> Any:
    """A number or an array, as a flat, contiguous array."""


@overload(as_flat, strict=False)
def _as_flat(numbers: Any) -> Any:
    if isinstance(numbers, types.Array):
        return lambda numbers: contiguous(numbers).reshape(numbers.size)
    return lambda numbers: np.full(1, numbers)


def shape_of(numbers: Any) -> Any:
    """As `np.shape`."""


@overload(shape_of, strict=False)
def _shape_of(numbers: Any) -> Any:
    if isinstance(numbers, types.Array):
        return lambda numbers: numbers.shape
    return lambda numbers: ()


def shaped(flat: np.ndarray, shape: tuple[int, ...]) -> Any:
    """`flat.reshape(shape)[()]`: with no dimensions, it is a number."""


@overload(shaped, strict=False)
def _shaped(flat: Any, shape: Any) -> Any:
    return (lambda flat, shape: flat.reshape(shape)) if len(shape) else lambda flat, shape: flat[0]


def reduced_shape(shape: tuple[int, ...], axis: int, offsets: Any) -> Any:
    """The shape that has an item for each row or segment."""


@overload(reduced_shape, strict=False)
def _reduced_shape(shape: Any, axis: Any, offsets: Any) -> Any:
    def without_axis(shape: Any, axis: Any, offsets: Any) -> Any:
        for later in range(axis + 1, len(shape)):
            shape = tuple_setitem(shape, later - 1, shape[later])
        return shape[:-1]

    return (
        without_axis if offsets == types.none else lambda shape, axis, offsets: (offsets.size - 1,)
    )


def rounded_to(keys: np.ndarray, queries: np.ndarray, descending: bool, is_total: bool) -> Any:
    """Flat queries in the keys' dtype, and their error signs in rising order."""


@overload(rounded_to, strict=False)
def _rounded_to(keys: Any, queries: Any, descending: Any, is_total: Any) -> Any:
    source, target = as_dtype(queries.dtype), as_dtype(keys.dtype)
    if source == target:
        return lambda keys, queries, descending, is_total: (queries, np.zeros(1, np.int8))
    convert, wide, limits, ends = rounding(source, target)
    if source.kind == "f" and target.kind != "f":
        return lambda keys, queries, descending, is_total: convert(
            as_ordinary(queries.astype(wide), descending, is_total), limits, ends
        )
    return lambda keys, queries, descending, is_total: convert(queries.astype(wide), limits, ends)
