"""The forms that arguments come in, and go back in, in compiled code.

An array is one of Numba's, or in an entry an `Operand`. A function that has a body of its own is
interpreted too.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy.exceptions import AxisError

from kvsort._encoding.rules import UNSIGNED, KeyOrder, is_number, key_order, quantile_order
from kvsort._jit.compiler.operands import (
    MAX_DIMENSIONS,
    NO_DIMENSION,
    NO_RESULT,
    Result,
    is_operand,
)
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import as_bytes, as_dtype, tuple_setitem, view_as

# A choice of ordering reaches compiled code as its number, and None as the next.
TOTAL, NUMPY, BY_DEFAULT = range(3)
FOR_QUANTILES = 4  # In the place of `2 * is_numpy + descending`.
DTYPES: dict[int, np.dtype] = {
    dtype.num: dtype for dtype in map(np.dtype, np.typecodes["All"]) if is_number(dtype)
}
_ORDERS = np.zeros((max(DTYPES) + 1, FOR_QUANTILES + 1, len(UNSIGNED)), np.int64)
for _num, _dtype in DTYPES.items():
    _each = (key_order(_dtype, down, name) for name in ("total", "numpy") for down in (False, True))
    _ORDERS[_num] = [*_each, quantile_order(_dtype)]


@driver
def order_for(kind: int, variant: int) -> KeyOrder:
    """`kind` is a dtype's `num`. `variant` is `2 * is_numpy + descending` or `FOR_QUANTILES`."""
    at = _ORDERS[kind, variant]
    return KeyOrder(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9])


def as_flat(numbers: Any) -> Any:
    """A number or an array, as a flat, contiguous array."""
    return np.ravel(numbers)


@overload(as_flat, strict=False)
def _as_flat(numbers: Any) -> Any:
    if is_operand(numbers):
        return lambda numbers: numbers.items
    if not isinstance(numbers, types.Array):
        return lambda numbers: np.full(1, numbers)
    if numbers.layout == "C":
        return lambda numbers: view_as(numbers, numbers.dtype, (numbers.size,))
    return lambda numbers: as_flat(np.ascontiguousarray(numbers))


def kind_of(numbers: Any) -> Any:
    """The `num` of the dtype of an array or a number."""


@overload(kind_of, strict=False)
def _kind_of(numbers: Any) -> Any:
    if is_operand(numbers):
        return lambda numbers: numbers.kind
    num = as_dtype(types.unliteral(getattr(numbers, "dtype", numbers))).num
    return lambda numbers: num


def shape_of(numbers: Any) -> Any:
    """As `np.shape`."""


@overload(shape_of, strict=False)
def _shape_of(numbers: Any) -> Any:
    if is_operand(numbers) or isinstance(numbers, types.Array):
        return lambda numbers: numbers.shape
    return lambda numbers: ()


def dimensions_of(numbers: Any) -> int:
    return np.ndim(numbers)


@overload(dimensions_of, strict=False)
def _dimensions_of(numbers: Any) -> Any:
    if is_operand(numbers) or isinstance(numbers, types.Array):
        return lambda numbers: numbers.ndim
    return lambda numbers: 0


def with_own_dtype(given: Any, flat: np.ndarray, shape: tuple[int, ...]) -> Any:
    """A result for a caller who passed `given`. With no dimensions, it is a number."""


@overload(with_own_dtype, strict=False)
def _with_own_dtype(given: Any, flat: Any, shape: Any) -> Any:
    if not is_operand(given):
        return lambda given, flat, shape: with_dtype_of(flat, flat, shape)
    num, filling = as_dtype(flat.dtype).num, (NO_DIMENSION,) * (2 * MAX_DIMENSIONS - len(shape))
    return lambda given, flat, shape: Result(as_bytes(flat), shape + filling, num)


def with_dtype_of(given: Any, flat: np.ndarray, shape: tuple[int, ...]) -> Any:
    """The same, where `flat` has the bits of items like those of `given`."""


@overload(with_dtype_of, strict=False)
def _with_dtype_of(given: Any, flat: Any, shape: Any) -> Any:
    if is_operand(given):
        filling = (NO_DIMENSION,) * (2 * MAX_DIMENSIONS - len(shape))
        return lambda given, flat, shape: Result(as_bytes(flat), shape + filling, given.dtype)
    if not len(shape):
        return lambda given, flat, shape: view_as(flat, given.dtype, (1,))[0]
    return lambda given, flat, shape: view_as(flat, given.dtype, shape)


def unless_python_warns(result: Any, would_warn: bool) -> Any:
    """An entry gives up, so that the call is interpreted. `@njit` callers are never warned."""


@overload(unless_python_warns, strict=False)
def _unless_python_warns(result: Any, would_warn: Any) -> Any:
    if getattr(result, "instance_class", None) is not Result:
        return lambda result, would_warn: result
    return lambda result, would_warn: Result(
        result.items, result.shape, NO_RESULT if would_warn else result.dtype
    )


def as_tuple(arrays: Any) -> Any:
    """None, one item or a tuple, as a tuple."""


@overload(as_tuple, strict=False)
def _as_tuple(arrays: Any) -> Any:
    if isinstance(arrays, types.BaseTuple) and not is_operand(arrays):
        return lambda arrays: arrays[:]  # Slicing drops a named tuple's class.
    return (lambda arrays: ()) if arrays == types.none else (lambda arrays: (arrays,))


def in_form_of(given: Any, results: Any) -> Any:
    """Undo `as_tuple(given)` on `results`."""


@overload(in_form_of, strict=False)
def _in_form_of(given: Any, results: Any) -> Any:
    if isinstance(given, types.BaseTuple) and not is_operand(given):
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


def shape_and_axis(keys: Any, axis: int | None) -> Any:
    """The shape of a sort's result, and the axis in it, counted from the first."""


@overload(shape_and_axis, strict=False)
def _shape_and_axis(keys: Any, axis: Any) -> Any:
    filling = (NO_DIMENSION,) * (MAX_DIMENSIONS - 1) if is_operand(keys) else ()

    def along(keys: Any, axis: Any) -> Any:
        if not -keys.ndim <= axis < keys.ndim:
            raise AxisError("axis is out of bounds for the dimensions of keys")
        return keys.shape, axis + keys.ndim * (axis < 0)

    if axis == types.none:
        return lambda keys, axis: ((keys.size, *filling), 0)
    if isinstance(axis, types.Optional):
        return lambda keys, axis: (
            shape_and_axis(keys, None) if axis is None else shape_and_axis(keys, axis + 0)
        )
    return along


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
