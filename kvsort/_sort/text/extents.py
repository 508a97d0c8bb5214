"""Where each string is. Whatever another library says of that is checked here, once."""

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np

from kvsort._jit.declare import kernel
from kvsort._jit.dialect.foreign import address_of, bytes_at, call_address
from kvsort._jit.dialect.scalar import below, bit_length, least, most, quotient
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_bits, load, union_of_lanes
from kvsort._jit.dialect.span import Bytes, Span, bits_of, copy, on_stack, part, prefetch
from kvsort._sort.layout import NO_OFFSETS, Rows
from kvsort._sort.take import PREFETCH_DISTANCE, take

# Arrow's views hold strings up to this long themselves.
_INLINE_BYTES = 12
# NpyString_acquire_allocator, NpyString_load and NpyString_release_allocator, in NumPy's C API.
_STRING_FUNCTIONS = (316, 313, 318)


class Strings(NamedTuple):
    """UTF-8 and UTF-32 both order by code point, so neither is decoded."""

    extents: Span  # For each string, its address and its length in bytes.
    unit: int  # The bytes of a character: 1, or 4.
    bits: int  # No character has more.


@kernel
def locate_by_offsets(offsets: Span, data: Bytes, extents: Span) -> bool:
    """False if the signed offsets fall or leave the data."""
    start, limit = offsets[0], data.size
    wrong = below(limit, start)
    for i in range(offsets.size - 1):
        end = offsets[i + 1]
        wrong |= below(end, start) | below(limit, end)
        extents[2 * i], extents[2 * i + 1] = address_of(data) + start, end - start
        start = end
    return not wrong


@kernel
def locate_by_views(views: Span, nulls: Span, buffers: Span, extents: Span) -> bool:
    """For 32-bit `views`, four to a string. False if one leaves the extents of `buffers`."""
    for i in range(extents.size >> 1):
        length = 0 if nulls.size and nulls[i] else views[4 * i]
        address, buffer, offset = address_of(views) + 16 * i + 4, views[4 * i + 2], views[4 * i + 3]
        if length > _INLINE_BYTES:
            if 2 * buffer >= buffers.size or offset + length > buffers[2 * buffer + 1]:
                return False
            address = buffers[2 * buffer] + offset
        extents[2 * i], extents[2 * i + 1] = address, length
    return True


@kernel
def locate_padded(characters: Span, extents: Span) -> int:
    """For strings of one width, less their final NULs. Returns the bits of the widest character."""
    count, unit, seen = extents.size >> 1, bits_of(characters) >> 3, as_lanes(1, characters)
    width = quotient(characters.size, count)
    for i in range(count):
        length = 0
        for at in range(0, width, LANES):
            some = load(characters, i * width + at)
            filled = lane_bits(some != 0) & ((1 << least(width - at, LANES)) - 1)
            seen, length = seen | some, most(length, (at + bit_length(filled)) * (filled != 0))
        extents[2 * i], extents[2 * i + 1] = (
            address_of(characters) + i * width * unit,
            length * unit,
        )
    return bit_length(union_of_lanes(seen))


@kernel
def _copy_packed(
    items: Bytes, dtype: int, functions: Span, data: Bytes, offsets: Span, nulls: Span
) -> int:
    """Copy strings out of NumPy's arena, as far as they fit. Returns the bytes that all need."""
    arena, string, used = call_address(functions[0], dtype), on_stack(2, 64), 0
    for i in range(nulls.size):
        item = address_of(items) + 16 * i
        nulls[i] = call_address(functions[1], arena, item, address_of(string)) & 255 != 0
        length = 0 if nulls[i] else string[0]
        if used + length <= data.size:
            copy(bytes_at(string[1], length), part(data, used, length))
        offsets[i], used = used, used + length
    call_address(functions[2], arena)
    offsets[nulls.size] = used
    return used


@functools.cache
def _string_functions() -> np.ndarray:
    signature = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
    )
    numpy: Any = np
    table = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(
        numpy._core.multiarray._ARRAY_API, None
    )
    return np.array([table[number] for number in _STRING_FUNCTIONS], np.uint64)


def unpacked(strings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A contiguous `StringDType` array's bytes, offsets and nulls.

    They are copied under NumPy's lock, since another thread could move them.
    """
    offsets, nulls = np.empty(strings.size + 1, np.int64), np.empty(strings.size, np.bool_)
    given = strings, id(strings.dtype), _string_functions()
    data = np.empty(strings.nbytes, np.uint8)
    while (needed := _copy_packed(*given, data, offsets, nulls)) > data.size:
        data = np.empty(needed, np.uint8)
    return data, offsets, nulls


def warm_up_arrow() -> None:
    """Compile the kernels that only Arrow's columns reach."""
    nothing = np.empty(0, np.uint64)
    locate_by_offsets(np.zeros(1, np.int32), nothing, nothing)
    _copy_strings(nothing, np.zeros(1, np.int64), nothing)
    locate_by_views(np.empty(0, np.uint32), np.empty(0, bool), nothing, nothing)


@kernel
def _copy_strings(extents: Span, offsets: Span, data: Bytes) -> None:
    last = extents.size - 2
    for i in range(offsets.size - 1):
        prefetch(bytes_at(extents[least(2 * (i + PREFETCH_DISTANCE), last)], 0), 0)
        length = extents[2 * i + 1]
        copy(bytes_at(extents[2 * i], length), part(data, offsets[i], length))


def take_strings(strings: Strings, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The int64 offsets and the bytes of the strings at some positions, at least one."""
    size, extents = positions.size, np.empty(2 * positions.size, np.int64)
    take(
        1, size, strings.extents, positions, Rows(strings.extents.size // 2, 1, NO_OFFSETS), extents
    )
    offsets = np.zeros(size + 1, np.int64)
    np.cumsum(extents[1::2], out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    _copy_strings(extents, offsets, data)
    return offsets, data
