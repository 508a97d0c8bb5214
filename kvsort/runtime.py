"""XLA's calling convention: a `[a, b, c]` block sorted in place along `b`, in total order."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import DTypeLike

from kvsort._api.sorting import sort_by_key
from kvsort._encoding.rules import KeyOrder, key_order
from kvsort._files.targets import check_targets
from kvsort._host.loading import with_room
from kvsort._host.tracing import keep_untraced
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import empty
from kvsort._keys.options import integer
from kvsort._sort.layout import Outputs, Rows, copy_bytes
from kvsort._sort.pairs import sort_pairs

__all__ = ["entry_point", "key_value_sort"]

_SIGNATURE = types.void(
    types.voidptr, types.int64, types.int64, types.int64, types.voidptr, types.int32
)
# More than any address space, and safely short of overflowing a product of sizes.
_MAX_BYTES = 2.0**62


def _size(value: Any, name: str) -> int:
    if (size := integer(value, name)) < 0:
        raise ValueError(f"{name} must not be negative, but is {size}")
    return size


def _as_bytes(values: Any) -> np.ndarray:
    if not isinstance(values, np.ndarray):
        try:
            buffer = memoryview(values)
        except TypeError:
            raise TypeError(f"values must be a buffer or None, not {type(values)}") from None
        if not buffer.c_contiguous:
            raise ValueError("values must be C-contiguous: sort_by_key takes any layout")
        return np.frombuffer(buffer, np.uint8)
    if values.dtype.hasobject:
        raise TypeError(f"values of dtype {values.dtype} are not plain bytes: use sort_by_key")
    check_targets({"values": values})
    if not values.flags.c_contiguous:
        raise ValueError("values must be C-contiguous: sort_by_key takes any layout")
    return np.asarray(values).reshape(-1).view(np.uint8)


def key_value_sort(
    keys: np.ndarray, a: int, b: int, c: int, values: Any = None, value_size: int = 0
) -> None:
    """Sort contiguous `keys`, read as `[a, b, c]`, in place along `b`: ascending, in total order.

    Parameters
    ----------
    keys : ndarray
        Writable and C-contiguous, with `a * b * c` elements.
    a, b, c : int
        The number of blocks, the length of a row, and the distance between a row's keys.
    values : buffer, optional
        Writable and contiguous. Its items move with the keys.
    value_size : int
        The bytes of `values` for each key.

    Examples
    --------
    >>> keys, values = np.float32([3, 1, 2]), bytearray(b"ccaabb")
    >>> key_value_sort(keys, 1, 3, 1, values, 2)
    >>> keys.tolist(), bytes(values)
    ([1.0, 2.0, 3.0], b'aabbcc')
    """
    shape = _size(a, "a"), _size(b, "b"), _size(c, "c")
    value_size, count = _size(value_size, "value_size"), shape[0] * shape[1] * shape[2]
    check_targets({"keys": keys})
    if not keys.flags.c_contiguous:
        raise ValueError("keys must be C-contiguous: sort_by_key takes any layout")
    if keys.size != count:
        raise ValueError(f"keys must have a * b * c = {count} elements, not {keys.size}")
    if values is not None:
        values = _as_bytes(values)
        if values.size != count * value_size:
            raise ValueError(
                f"values must have a * b * c * value_size = {count * value_size} bytes, "
                f"not {values.size}"
            )
        values = values.reshape(*shape, value_size)
    sort_by_key(np.asarray(keys).reshape(shape), values, 1, inplace=True)


@driver
def _sort_block(
    keys: np.ndarray, order: KeyOrder, length: int, stride: int, values: np.ndarray
) -> None:
    """All is allocated before anything is written."""
    no_positions, moved = absent(np.uint64), empty(values.size, np.uint8)
    outputs = Outputs(no_positions, empty(keys.size, keys.dtype), 0)
    sort_pairs(((keys, order),), Rows(length, stride, no_positions), outputs, ((values, moved),), 1)
    copy_bytes(outputs.keys, keys)
    copy_bytes(moved, values)


@functools.cache
def _compile_entry_point(dtype: np.dtype) -> Any:
    order, unsigned = key_order(dtype, False, "total"), np.dtype(f"u{dtype.itemsize}")

    def key_value_sort(keys: Any, a: int, b: int, c: int, values: Any, value_size: int) -> None:
        if a < 0 or b < 0 or c < 0 or value_size < 0:
            raise ValueError("a, b, c and value_size must not be negative")
        if float(a) * b * c * max(value_size, 8) > _MAX_BYTES:
            raise ValueError("a * b * c items do not fit in memory")
        bits = numba.carray(keys, a * b * c, unsigned)
        if bits.size and not bits.ctypes.data:
            raise ValueError("keys must not be a null pointer")
        payload = numba.carray(values, bits.size * value_size, np.uint8)
        _sort_block(bits, order, b, c, payload if payload.ctypes.data else absent(payload))

    return with_room(lambda: numba.cfunc(_SIGNATURE)(key_value_sort))


def entry_point(dtype: DTypeLike) -> Any:
    """Return `key_value_sort` for one of XLA's twelve key types, as a Numba cfunc.

    Its C type is `void f(void *keys, int64 a, int64 b, int64 c, char *values, int32 value_size)`,
    and `values` may be null. It runs on the calling thread. C has no exceptions, so given a
    negative size, or too little memory, it writes nothing and reports to `sys.unraisablehook`.

    Parameters
    ----------
    dtype : dtype
        That of the keys: bool, int8-64, uint8-64 or float16-64.

    Examples
    --------
    >>> keys = np.float32([3, 1, 2])
    >>> entry_point(np.float32).ctypes(keys.ctypes.data, 1, 3, 1, None, 0)
    >>> keys
    array([1., 2., 3.], dtype=float32)
    """
    dtype = np.dtype(dtype)
    if not dtype.isnative or not (dtype.kind in "biu" or dtype.char in "efd"):
        raise TypeError(f"dtype must be native bool, int8-64, uint8-64 or float16-64, not {dtype}")
    return _compile_entry_point(dtype)


keep_untraced(key_value_sort)
keep_untraced(entry_point)
