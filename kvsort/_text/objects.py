"""Strings that only a C API can find: Python's `str` objects, and NumPy's `StringDType`."""

import ctypes
import functools

import numpy as np

from kvsort._host.borrowing import pointing_into
from kvsort._host.numpy_api import NUMPY_API
from kvsort._jit.declare import kernel
from kvsort._jit.dialect.foreign import address_of, bytes_at, call_address, word_at
from kvsort._jit.dialect.scalar import least
from kvsort._jit.dialect.span import Bytes, Span64, copy, on_stack, prefetch, subspan
from kvsort._sort.take import PREFETCH_DISTANCE

# NpyString_acquire_allocator, NpyString_load and NpyString_release_allocator, in NumPy's C API.
_NUMPY_FUNCTIONS = np.array([NUMPY_API[number] for number in (316, 313, 318)], np.uint64)
_PYTHON_FUNCTIONS = "PyGILState_Ensure PyUnicode_AsUTF8AndSize PyErr_Clear PyGILState_Release"


@kernel
def _locate_objects(
    objects: Span64, kind: int, kind_offset: int, functions: Span64, extents: Span64, others: Bytes
) -> None:
    state, length = call_address(functions[0]), on_stack(1, 64)
    for i in range(objects.size):
        prefetch(bytes_at(objects[least(i + PREFETCH_DISTANCE, objects.size - 1)], 0), 32)
        address = 0
        # NumPy reads an empty slot as None. A ufunc leaves those where its `where` is false.
        if objects[i] and word_at(objects[i] + kind_offset) == kind:
            address = call_address(functions[1], objects[i], address_of(length))
            if not address:
                call_address(functions[2])
        extents[2 * i], extents[2 * i + 1] = address, length[0] if address else 0
        others[i] = not address
    call_address(functions[3], state)


@functools.cache
def _python_functions() -> np.ndarray:
    each = (getattr(ctypes.pythonapi, name) for name in _PYTHON_FUNCTIONS.split())
    return np.array([ctypes.cast(function, ctypes.c_void_p).value for function in each], np.uint64)


def locate_objects(objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The extents of the UTF-8 that each `str` keeps of itself, and a mask of the other objects.

    Those include subclasses, and strings with surrogates. The array must be contiguous and private,
    since it is what keeps the strings alive.
    """
    extents, others = np.empty(2 * objects.size, np.int64), np.empty(objects.size, np.bool_)
    kind_offset = object.__basicsize__ - 8  # An object's header ends with its type.
    _locate_objects(objects, id(str), kind_offset, _python_functions(), extents, others)
    return pointing_into(objects, extents), others


@kernel
def _copy_packed(
    items: Bytes, dtype: int, functions: Span64, data: Bytes, offsets: Span64, nulls: Bytes
) -> int:
    """Copy strings out of NumPy's arena, as far as they fit. Returns the bytes that all need."""
    arena, string, used = call_address(functions[0], dtype), on_stack(2, 64), 0
    for i in range(nulls.size):
        item = address_of(items) + 16 * i
        nulls[i] = call_address(functions[1], arena, item, address_of(string)) & 255 != 0
        length = 0 if nulls[i] else string[0]
        if used + length <= data.size:
            copy(bytes_at(string[1], length), subspan(data, used, length))
        offsets[i], used = used, used + length
    call_address(functions[2], arena)
    offsets[nulls.size] = used
    return used


def unpacked(strings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A contiguous `StringDType` array's bytes, offsets and nulls.

    They are copied under NumPy's lock, since another thread could move them.
    """
    offsets, nulls = np.empty(strings.size + 1, np.int64), np.empty(strings.size, np.bool_)
    given = strings, id(strings.dtype), _NUMPY_FUNCTIONS
    data = np.empty(strings.nbytes, np.uint8)
    while (needed := _copy_packed(*given, data, offsets, nulls)) > data.size:
        data = np.empty(needed, np.uint8)
    return data, offsets, nulls
