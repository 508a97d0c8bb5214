"""Users' keys, values, axis and offsets, checked and put in the flat form that the engine takes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kvsort._args.adapters.reading import as_array
from kvsort._args.options import ORDERINGS, choice, directions, flag, integer
from kvsort._encoding.rules import KeyOrder, check_key_dtype, key_order

UNSIGNED_OF_SIZE = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
NOTHING = np.empty(0, np.uint64)


def bits(array: np.ndarray) -> np.ndarray:
    """A flat, unsigned view of a C-contiguous array."""
    return array.reshape(-1).view(UNSIGNED_OF_SIZE[array.itemsize])


class Column(NamedTuple):
    bits: np.ndarray  # Flat, contiguous and in native byte order. Perhaps the user's own memory.
    order: KeyOrder
    dtype: np.dtype

    def restore(self, native_bits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Give a result of the engine's the keys' dtype. This takes the array over."""
        if not self.dtype.isnative:
            native_bits.byteswap(inplace=True)
        return native_bits.view(self.dtype).reshape(shape)


class Layout(NamedTuple):
    shape: tuple[int, ...]  # Of the results.
    axis: int
    length: int
    stride: int
    offsets: np.ndarray


def is_several(argument: Any) -> bool:
    """Whether this is a tuple of arrays, as opposed to one array or a tuple of scalars."""
    return isinstance(argument, tuple) and any(
        (isinstance(item, Sequence) and not isinstance(item, str | bytes))
        or len(getattr(item, "shape", ())) > 0
        or hasattr(item, "__arrow_c_array__")
        or hasattr(item, "__arrow_c_stream__")
        for item in argument
    )


def _are_several_values(values: Any) -> bool:
    return is_several(values) or (isinstance(values, tuple) and not values)


def _named(argument: Any, name: str, several: bool) -> dict[str, Any]:
    return {f"{name}[{i}]": a for i, a in enumerate(argument)} if several else {name: argument}


def named_keys(keys: Any) -> dict[str, Any]:
    """Each array of the argument, by the name that errors give it."""
    return _named(keys, "keys", is_several(keys))


def named_values(values: Any) -> dict[str, Any]:
    return {} if values is None else _named(values, "values", _are_several_values(values))


def check_value_shapes(payloads: dict[str, np.ndarray], shape: tuple[int, ...]) -> None:
    for name, payload in payloads.items():
        if payload.shape[: len(shape)] != shape:
            raise ValueError(
                f"the shape of {name} must begin with that of the keys, {shape}, "
                f"but is {payload.shape}"
            )


def returned_pairs(
    keys: Any, values: Any, new_keys: list[Any], new_values: list[Any]
) -> tuple[Any, Any]:
    """Results in the form that the arguments had: arrays, tuples or None."""
    return (
        tuple(new_keys) if is_several(keys) else new_keys[0],
        tuple(new_values) if _are_several_values(values) else next(iter(new_values), None),
    )


def check_k(k: int, length: int) -> None:
    if not 0 <= k <= length:
        raise ValueError(f"k must be from 0 to the axis's length, {length}, not {k}")


def key_array(keys: Any, name: str = "keys") -> np.ndarray:
    if getattr(getattr(keys, "dtype", None), "tz", None):
        keys = keys.to_numpy(keys.dtype.base)  # pandas' times in a zone: UTC, rather than objects.
    array = as_array(keys, name)
    check_key_dtype(array.dtype, name)
    return array


def key_arrays(keys: Sequence[Any]) -> list[np.ndarray]:
    arrays = [key_array(each, f"keys[{i}]") for i, each in enumerate(keys)]
    if any(array.shape != arrays[0].shape for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(f"the arrays in keys must all have one shape, not {shapes}")
    return arrays


def as_column(array: np.ndarray, descending: bool, ordering: str) -> Column:
    dtype = array.dtype
    flat = np.ascontiguousarray(array.view(UNSIGNED_OF_SIZE[dtype.itemsize])).reshape(-1)
    if dtype.isnative:
        return Column(flat, key_order(dtype, descending, ordering), dtype)
    return Column(flat.byteswap(), key_order(dtype.newbyteorder(), descending, ordering), dtype)


def read_keys(keys: Any, descending: Any, ordering: Any) -> tuple[list[np.ndarray], list[bool]]:
    """Check plain or compound keys and their options, copying nothing yet."""
    choice(ordering, "ordering", ORDERINGS)
    if is_several(keys):
        return key_arrays(keys), directions(descending, len(keys))
    return [key_array(keys)], [flag(descending, "descending")]


def as_columns(arrays: list[np.ndarray], descending: list[bool], ordering: str) -> list[Column]:
    return [as_column(*each, ordering) for each in zip(arrays, descending, strict=True)]


def _read_offsets(offsets: Any, shape: tuple[int, ...]) -> np.ndarray:
    given = as_array(offsets, "offsets")
    if len(shape) != 1:
        raise ValueError(f"offsets needs 1-D keys, not keys of shape {shape}")
    if given.ndim != 1 or not given.size:
        raise ValueError(f"offsets must be 1-D and start with 0, not of shape {given.shape}")
    if given.dtype.kind not in "iu":
        raise TypeError(f"offsets must be integers, not {given.dtype}")
    # A private copy, so that what kernels trust is what was checked. Negatives become huge.
    own = given.astype(np.uint64)
    if own[0] != 0 or own[-1] != shape[0]:
        raise ValueError(
            f"offsets must run from 0 to len(keys), which is {shape[0]}, "
            f"not from {given[0]} to {given[-1]}"
        )
    if (own[1:] < own[:-1]).any():
        at = int(np.argmax(given[1:] < given[:-1]))
        raise ValueError(
            f"offsets must never fall, but offsets[{at}] is {given[at]} "
            f"and offsets[{at + 1}] is {given[at + 1]}"
        )
    return own


def read_layout(shape: tuple[int, ...], axis: Any, offsets: Any = None) -> Layout:
    result = shape
    if axis is None:
        result, axis = (math.prod(shape),), 0
    else:
        axis = integer(axis, "axis")
        if not -len(shape) <= axis < len(shape):
            raise np.exceptions.AxisError(axis, len(shape))
        axis %= len(shape)
    segments = NOTHING if offsets is None else _read_offsets(offsets, shape)
    return Layout(result, axis, result[axis], math.prod(result[axis + 1 :]), segments)
