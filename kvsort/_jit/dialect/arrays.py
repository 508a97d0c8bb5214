"""NumPy's arrays in drivers. Numba's own versions of these would each compile a function."""

import functools
import math
import mmap
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from kvsort._jit.dialect.intrinsic import intrinsic, intrinsic_for
from kvsort._jit.dialect.span import CACHE_LINE, INT64, call_llvm

__all__ = [
    "as_bytes",
    "as_dtype",
    "bits_of_array",
    "copy_fields",
    "empty",
    "tuple_setitem",
    "view_as",
]

# NumPy asks for huge pages from this size on. Without them, page faults take as long as a sort.
MIN_BYTES_FOR_HUGE_PAGES = 1 << 22


def _advise_huge_pages(builder: Any, data: Any, size: Any) -> None:
    large = builder.icmp_unsigned(">=", size, INT64(MIN_BYTES_FOR_HUGE_PAGES))
    with cgutils.if_unlikely(builder, large):
        start = builder.ptrtoint(data, INT64)
        skipped = builder.and_(builder.neg(start), INT64(mmap.PAGESIZE - 1))
        page = builder.inttoptr(builder.add(start, skipped), cgutils.voidptr_t)
        advice = ir.IntType(32)(getattr(mmap, "MADV_HUGEPAGE", 0))
        call_llvm(builder, "madvise", advice.type, page, builder.sub(size, skipped), advice)


def empty(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """As `np.empty`, for a shape that cannot overflow, since an existing array's bounds it."""
    return np.empty(shape, dtype)


@type_callable(empty)
def _type_empty(context: Any) -> Any:
    def typer(shape: Any, dtype: Any) -> Any:
        several = isinstance(shape, types.BaseTuple)
        sizes = types.UniTuple(types.int64, len(shape)) if several else types.int64
        return types.Array(dtype.dtype, len(shape) if several else 1, "C")(sizes, dtype)

    return typer


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: Any, memory: Any) -> Any:
    strides = [INT64(as_dtype(kind.dtype).itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, array.data.type)
    return populate_array(array, data, shape, strides, strides[-1], memory)._getvalue()


@lower_builtin(empty, types.Any, types.Any)
def _generate_empty(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, several = signature.return_type, isinstance(signature.args[0], types.BaseTuple)
    shape = cgutils.unpack_tuple(builder, arguments[0]) if several else [arguments[0]]
    size = functools.reduce(builder.mul, shape, INT64(as_dtype(kind.dtype).itemsize))
    memory = context.nrt.meminfo_alloc_aligned(builder, size, CACHE_LINE)
    data = context.nrt.meminfo_data(builder, memory)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        _advise_huge_pages(builder, data, size)
    return _array_at(context, builder, kind, data, shape, memory)


def _flat_view(array: Any, unit_bytes: int) -> tuple[Any, Any]:
    result = types.Array(types.Integer.from_bitwidth(8 * unit_bytes, signed=False), 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        size = builder.mul(source.nitems, INT64(as_dtype(array.dtype).itemsize // unit_bytes))
        view = _array_at(context, builder, result, source.data, [size], source.meminfo)
        context.nrt.incref(builder, result, view)
        return view

    return result(array), generate


def bits_of_array(array: np.ndarray) -> np.ndarray:
    """A flat, unsigned view of a C-contiguous array, so that drivers compile once for a width."""
    return array  # Python's calls of kernels go by the width anyway.


@intrinsic_for(bits_of_array)
def _bits_of_array(typing: Any, array: Any) -> Any:
    unit_bytes = math.gcd(as_dtype(array.dtype).itemsize, 8)
    return _flat_view(array, unit_bytes) if array.layout == "C" else None


@intrinsic
def view_as(typing: Any, array: Any, dtype: Any, shape: Any) -> Any:
    """A C-contiguous array's memory, as items of a dtype in a shape, which must fill it."""
    result = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        lengths = cgutils.unpack_tuple(builder, arguments[2])
        view = _array_at(context, builder, result, source.data, lengths, source.meminfo)
        context.nrt.incref(builder, result, view)
        return view

    return result(array, dtype, types.UniTuple(types.int64, len(shape))), generate


def as_bytes(array: np.ndarray) -> np.ndarray:
    """A flat view of a C-contiguous array's bytes."""
    return array.reshape(-1).view(np.uint8)


@intrinsic_for(as_bytes)
def _as_bytes(typing: Any, array: Any) -> Any:
    return _flat_view(array, 1) if array.layout == "C" else None


def _data_ranges(dtype: np.dtype, offset: int = 0) -> list[tuple[int, int]]:
    if dtype.fields is None:
        return [(offset, dtype.itemsize)]
    return [r for field, at, *_ in dtype.fields.values() for r in _data_ranges(field, offset + at)]


@intrinsic
def copy_fields(typing: Any, source: Any, target: Any) -> Any:
    """Fill `target` from contiguous items, but not a record's padding: that may be other data."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = context.make_array(source)(context, builder, arguments[0])
        array = context.make_array(target)(context, builder, arguments[1])
        shape, dtype = cgutils.unpack_tuple(builder, array.shape), as_dtype(target.dtype)
        read = cgutils.alloca_once_value(builder, INT64(0))
        with cgutils.loop_nest(builder, shape, INT64) as indices:
            item = cgutils.get_item_pointer(context, builder, target, array, indices)
            ends = item, cgutils.pointer_add(builder, given.data, builder.load(read))
            for offset, size in _data_ranges(dtype):
                fields = (cgutils.pointer_add(builder, e, offset, cgutils.voidptr_t) for e in ends)
                cgutils.raw_memcpy(builder, *fields, INT64(size), 1)
            builder.store(builder.add(builder.load(read), INT64(dtype.itemsize)), read)
        return context.get_dummy_value()

    return types.none(source, target), generate
