"""Python's arrays and numbers in a compiled entry, where a dtype and a shape are only data.

One compilation then serves every dtype of a width, and up to `MAX_DIMENSIONS` dimensions. What an
entry cannot take raises `TypeError`, and its caller has the call interpreted instead.
"""

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, pythonapi
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from kvsort._host.numpy_api import NUMPY_API
from kvsort._jit.dialect.span import INT64, call_llvm

MAX_DIMENSIONS = 4
NO_DIMENSION = -1  # Fills a shape up. As a length it counts for 1, and a result leaves it out.
# On fewer items, a second thread gains less than interpreting the driver loses.
MAX_ITEMS = 1 << 16
# The same for a selection in one row, which takes a small part of a sort's time.
MAX_ITEMS_TO_SELECT = 1 << 18
NO_RESULT = -1  # As a result's `dtype`.


class Operand(NamedTuple):
    """An array of numbers that have the width of `items`, and their dtype unless that is unsigned.

    It is copied if it is not contiguous.
    """

    items: np.ndarray  # Flat.
    shape: tuple[int, ...]
    ndim: int
    size: int
    strides: tuple[int]  # Of the first dimension only.
    kind: int  # The dtype's `num`.
    dtype: int  # Its address, or 0 for one of Python's numbers, which has no dimensions.


class InPlace(Operand):
    """One that is never copied, so it may have any stride and size."""


class AnyNumbers(Operand):
    """Numbers of any width, whose `items` are bytes."""


class AnyItems(Operand):
    """Items of any dtype that holds no objects, as bytes."""


class Result(NamedTuple):
    items: np.ndarray  # Bytes, which are copied into a new array and released.
    shape: tuple[int, ...]
    dtype: int  # Its `num`, or its address. With `NO_RESULT`, the entry gives up.


# Numba's caches and wheels hold no addresses, so an entry finds NumPy's functions by this symbol.
_API_SYMBOL = "kvsort_numpy_api"
binding.add_symbol(_API_SYMBOL, ctypes.addressof(NUMPY_API.contents))
_ARRAY_TYPE, _DTYPE_OF_NUM, _AS_SCALAR, _NEW_COPY, _EMPTY = 2, 45, 76, 85, 184
# Offsets in NumPy's `PyArrayObject_fields` and `PyArray_Descr`, after an object's header.
_DATA, _NDIM, _SHAPE, _STRIDES, _DTYPE, _FLAGS = 0, 8, 16, 24, 40, 48
_BYTE_ORDER, _NUM, _DTYPE_FLAGS, _ITEM_SIZE = 10, 12, 16, 24
_C_ORDER, _F_ORDER, _HAS_OBJECTS, _FIRST_USER_NUM = 1, 2, 1, 256
_NUMBERS = sum(1 << np.dtype(code).num for code in "?bBhHiIlLqQefdMm")
_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)


def operand_type(kind: type[Operand], items: Any) -> Any:
    shape, strides = (types.UniTuple(types.int64, count) for count in (MAX_DIMENSIONS, 1))
    number = types.int64
    fields = types.Array(items, 1, "C"), shape, number, number, strides, number, number
    return types.NamedTuple(fields, kind)


def is_operand(kind: Any) -> bool:
    return isinstance(kind, types.NamedTuple) and issubclass(kind.instance_class, Operand)


def _at(builder: Any, address: Any, offset: int, kind: Any = INT64) -> Any:
    pointer = builder.inttoptr(builder.add(address, INT64(offset)), kind.as_pointer())
    return builder.load(pointer) if kind == INT64 else builder.zext(builder.load(pointer), INT64)


def _field(builder: Any, address: Any, offset: int, kind: Any = INT64) -> Any:
    return _at(builder, address, object.__basicsize__ + offset, kind)


def _global(builder: Any, name: str) -> Any:
    found = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _BYTE, name)
    return builder.ptrtoint(found, INT64)


def _numpy(builder: Any, number: int, *arguments: Any) -> Any:
    """Call a function of NumPy's C API that returns an object."""
    kind = ir.FunctionType(INT64, [each.type for each in arguments])
    address = _at(builder, _global(builder, _API_SYMBOL), 8 * number)
    return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


def _suits_dtype(builder: Any, kind: Any, num: Any, item_size: Any) -> Any:
    if kind.instance_class is AnyItems:
        return builder.icmp_signed(">", item_size, INT64(0))
    items = as_dtype(kind[0].dtype)
    nums = sum(1 << n for n in {np.dtype(c).num for c in "lqfd" if np.dtype(c) == items})
    bit = builder.lshr(INT64(nums or _NUMBERS), builder.and_(num, INT64(63)))
    suits = builder.and_(
        builder.trunc(bit, cgutils.bool_t), builder.icmp_signed("<", num, INT64(64))
    )
    if kind.instance_class is AnyNumbers:
        return suits
    return builder.and_(suits, builder.icmp_signed("==", item_size, INT64(items.itemsize)))


def _are_keys(kind: Any) -> bool:
    """Those, and the values that go with them, must be arrays with a dimension."""
    return kind.instance_class is not AnyNumbers and kind[0].dtype not in (
        types.int64,
        types.float64,
    )


class _Unboxing:
    """Writes the code that reads one argument into the fields of an `Operand`."""

    def __init__(self, api: Any, kind: Any) -> None:
        self.api, self.builder, self.kind = api, api.builder, kind
        initial = {"data": 0, "size": 1, "stride": 0, "item_size": 8, "ndim": 0, "num": 64}
        initial |= {"dtype": 0, "copy": 0, "number": 0}
        initial |= {f"length{at}": NO_DIMENSION for at in range(MAX_DIMENSIONS)}
        self.slots = {
            name: cgutils.alloca_once_value(self.builder, INT64(value))
            for name, value in initial.items()
        }

    def __getitem__(self, name: str) -> Any:
        return self.builder.load(self.slots[name])

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            self.builder.store(value, self.slots[name])

    def read_number(self, bits: Any, dtype: type) -> None:
        address = self.builder.ptrtoint(self.slots["number"], INT64)
        self.set(number=bits, data=address, num=INT64(np.dtype(dtype).num))

    def read_array(self, array: Any) -> None:
        builder, is_in_place = self.builder, self.kind.instance_class is InPlace
        dtype, ndim = _field(builder, array, _DTYPE), _field(builder, array, _NDIM, _INT32)
        for at in range(MAX_DIMENSIONS):
            with builder.if_then(builder.icmp_signed(">", ndim, INT64(at))):
                length = _at(builder, _field(builder, array, _SHAPE), 8 * at)
                self.set(size=builder.mul(self["size"], length), **{f"length{at}": length})
                if not at:
                    self.set(stride=_at(builder, _field(builder, array, _STRIDES), 0))
        order = builder.and_(_field(builder, array, _FLAGS, _INT32), INT64(_C_ORDER | _F_ORDER))
        objects = builder.and_(_field(builder, dtype, _DTYPE_FLAGS), INT64(_HAS_OBJECTS))
        last = builder.sub(self["size"], INT64(1))
        limit = MAX_ITEMS_TO_SELECT if _are_keys(self.kind) else MAX_ITEMS
        conditions = (
            builder.icmp_unsigned("<=", ndim, INT64(MAX_DIMENSIONS)),
            builder.icmp_unsigned(">=", ndim, INT64(int(_are_keys(self.kind)))),
            builder.icmp_unsigned("<", last, INT64(2**63 - 1 if is_in_place else limit)),
            builder.icmp_signed("!=", order, INT64(_F_ORDER)),  # Its results would have that order.
            builder.icmp_signed("==", objects, INT64(0)),
            builder.icmp_signed("!=", _field(builder, dtype, _BYTE_ORDER, _BYTE), INT64(ord(">"))),
        )
        with builder.if_then(_all(builder, conditions), likely=True):
            self.set(data=_field(builder, array, _DATA), ndim=ndim, dtype=dtype)
            self.set(item_size=_field(builder, dtype, _ITEM_SIZE))
            self.set(num=_field(builder, dtype, _NUM, _INT32))
            if not is_in_place:
                with builder.if_then(builder.icmp_signed("==", order, INT64(0))):
                    self.set(copy=(copy := _numpy(builder, _NEW_COPY, array, _INT32(0))))
                    self.set(data=INT64(0))
                    with builder.if_then(builder.icmp_signed("!=", copy, INT64(0))):
                        self.set(data=_field(builder, copy, _DATA))

    def release(self) -> None:
        self.api.decref(self.builder.inttoptr(self["copy"], self.api.pyobj))

    def value(self) -> Any:
        context, builder, kind = self.api.context, self.builder, self.kind
        items = context.make_array(kind[0])(context, builder)
        width = INT64(as_dtype(kind[0].dtype).itemsize)
        count = builder.udiv(builder.mul(self["size"], self["item_size"]), width)
        data = builder.inttoptr(self["data"], items.data.type)
        populate_array(items, data, [count], [width], width, None)
        shape = [self[f"length{at}"] for at in range(MAX_DIMENSIONS)]
        fields = items._getvalue(), context.make_tuple(builder, kind[1], shape), self["ndim"]
        strides = context.make_tuple(builder, kind[4], [self["stride"]])
        return context.make_tuple(
            builder, kind, (*fields, self["size"], strides, self["num"], self["dtype"])
        )


def _all(builder: Any, conditions: Any) -> Any:
    return functools.reduce(builder.and_, conditions)


def unbox_operand(api: Any, kind: Any, value: Any) -> Any:
    builder, fields = api.builder, _Unboxing(api, kind)
    address = builder.ptrtoint(value, INT64)
    own_class = _field(builder, address, -8)  # An object's header ends with its class.
    array_class = _at(builder, _global(builder, _API_SYMBOL), 8 * _ARRAY_TYPE)
    with builder.if_then(builder.icmp_signed("==", own_class, array_class), likely=True):
        fields.read_array(address)
    if not _are_keys(kind):
        with builder.if_then(
            builder.icmp_signed("==", own_class, _global(builder, "PyFloat_Type"))
        ):
            fields.read_number(_field(builder, address, 0), np.float64)
        with builder.if_then(builder.icmp_signed("==", own_class, _global(builder, "PyLong_Type"))):
            fields.read_number(api.long_as_longlong(value), np.int64)
    conditions = (
        builder.icmp_signed("!=", fields["data"], INT64(0)),
        _suits_dtype(builder, kind, fields["num"], fields["item_size"]),
        builder.not_(api.c_api_error()),
    )
    is_error = builder.not_(_all(builder, conditions))
    with cgutils.if_unlikely(builder, is_error):
        fields.release()
        fields.set(copy=INT64(0))
        api.err_set_none("PyExc_TypeError")
    return pythonapi.NativeValue(fields.value(), is_error=is_error, cleanup=fields.release)


def box_result(api: Any, kind: Any, value: Any) -> Any:
    """A new array that owns its memory, or a scalar if it has no dimensions."""
    builder, context = api.builder, api.context
    items, shape, dtype = cgutils.unpack_tuple(builder, value)
    items, ndim = context.make_array(kind[0])(context, builder, items), INT64(0)
    lengths = cgutils.alloca_once(builder, INT64, size=len(kind[1]) + 1)
    for length in cgutils.unpack_tuple(builder, shape, len(kind[1])):
        builder.store(length, builder.gep(lengths, [ndim]))
        ndim = builder.add(ndim, builder.zext(builder.icmp_signed(">=", length, INT64(0)), INT64))
    boxed, held = (cgutils.alloca_once_value(builder, each) for each in (INT64(0), dtype))
    with builder.if_else(builder.icmp_signed("==", dtype, INT64(NO_RESULT))) as (none, some):
        with none:
            api.err_set_none("PyExc_TypeError")
        with some:
            is_num = builder.icmp_unsigned("<", dtype, INT64(_FIRST_USER_NUM))
            with builder.if_else(is_num) as (by_num, by_address):
                with by_num:
                    builder.store(
                        _numpy(builder, _DTYPE_OF_NUM, builder.trunc(dtype, _INT32)), held
                    )
                with by_address:
                    api.incref(builder.inttoptr(dtype, api.pyobj))
            given = builder.trunc(ndim, _INT32), lengths, builder.load(held), _INT32(0)
            array = _numpy(builder, _EMPTY, *given)
            with builder.if_then(builder.icmp_signed("!=", array, INT64(0)), likely=True):
                data = builder.inttoptr(_field(builder, array, _DATA), cgutils.voidptr_t)
                cgutils.raw_memcpy(builder, data, items.data, items.nitems, 1)
                builder.store(_numpy(builder, _AS_SCALAR, array), boxed)
    with builder.if_then(cgutils.is_not_null(builder, items.meminfo)):
        call_llvm(builder, "NRT_MemInfo_release", ir.VoidType(), items.meminfo)
    return builder.inttoptr(builder.load(boxed), api.pyobj)
