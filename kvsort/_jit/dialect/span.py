"""`Span`, the kernels' view of memory: a pointer and a length.

Kernels use spans in place of Numba's arrays, which cost several times more to compile, wrap
negative indices at a price, and widen unsigned values by rules that end in floats. Here every
scalar is an int64: reading zero-extends and writing truncates. `NUMBA_BOUNDSCHECK=1` checks every
access, vector ones too.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
    unbox,
)

from kvsort._jit.dialect.intrinsic import intrinsic, literal_intrinsic

# In a kernel's signature: a C-contiguous array of any dtype, seen as unsigned integers of its
# item size. The kernel is compiled once for each size that it meets.
Span: TypeAlias = Annotated[np.ndarray, "items"]
# The same seen as bytes, so that one compilation serves items of any size.
Bytes: TypeAlias = Annotated[np.ndarray, "bytes"]
# One whose items always have 64 bits, which spares each call from Python a look at them.
Span64: TypeAlias = Annotated[np.ndarray, 64]

CACHE_LINE = 64  # In bytes.
INT64 = ir.IntType(64)
_BYTE_POINTER = ir.IntType(8).as_pointer()
_MAX_DIMENSIONS = 64


class SpanType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(name=f"Span{bits}")


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        item = types.Integer.from_bitwidth(span.bits, signed=False)
        super().__init__(manager, span, [("data", types.CPointer(item)), ("size", types.int64)])


make_attribute_wrapper(SpanType, "size", "size")


def make_span(context: Any, builder: Any, span: SpanType, pointer: Any, size: Any) -> Any:
    data = builder.bitcast(pointer, ir.IntType(span.bits).as_pointer())
    return cgutils.make_anonymous_struct(builder, [data, size])


def span_as(context: Any, builder: Any, span: Any, old: SpanType, new: SpanType) -> Any:
    """The same memory as items of another width."""
    size = builder.mul(builder.extract_value(span, 1), INT64(old.bits // 8))
    size = builder.udiv(size, INT64(new.bits // 8))
    return make_span(context, builder, new, builder.extract_value(span, 0), size)


@unbox(SpanType)
def _unbox_array(span: SpanType, array: Any, c: Any) -> Any:
    layout = types.Array(types.uint8, _MAX_DIMENSIONS, "A")
    with c.builder.goto_entry_block():  # Numba's own room would first be cleared.
        room = c.builder.alloca(c.context.get_value_type(layout))
    fields = c.context.make_array(layout)(c.context, c.builder, ref=room)
    target = c.builder.bitcast(fields._getpointer(), c.pyapi.voidptr)
    failed = cgutils.is_not_null(c.builder, c.pyapi.numba_array_adaptor(array, target))
    with cgutils.if_unlikely(c.builder, failed):
        c.pyapi.err_set_string("PyExc_TypeError", "a kernel needs an ndarray here")
    size = c.builder.udiv(c.builder.mul(fields.nitems, fields.itemsize), INT64(span.bits // 8))
    return NativeValue(make_span(c.context, c.builder, span, fields.data, size), is_error=failed)


def resize(builder: Any, value: Any, target: Any) -> Any:
    """Zero-extend or truncate an LLVM integer, or a vector of them."""
    old, new = (getattr(kind, "element", kind).width for kind in (value.type, target))
    if old == new:
        return value
    return builder.zext(value, target) if old < new else builder.trunc(value, target)


def address(context: Any, builder: Any, span: Any, index: Any, count: Any) -> Any:
    """Point at `count` items from `index`, which under bounds checking must all exist."""
    if context.enable_boundscheck:
        size = builder.extract_value(span, 1)
        outside = builder.or_(
            builder.icmp_unsigned(">", index, size),
            builder.icmp_unsigned(">", count, builder.sub(size, index)),
        )
        with cgutils.if_unlikely(builder, outside):
            context.call_conv.return_user_exc(builder, IndexError, ("span overrun",))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@type_callable(operator.getitem)
def _type_read(context: Any) -> Callable[..., Any]:
    def typer(span: Any, index: Any) -> Any:
        if isinstance(span, SpanType) and isinstance(index, types.Integer):
            return types.int64(span, types.int64)
        return None

    return typer


@lower_builtin(operator.getitem, SpanType, types.int64)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = address(context, builder, arguments[0], arguments[1], INT64(1))
    return resize(builder, builder.load(pointer, align=1), INT64)


@type_callable(operator.setitem)
def _type_write(context: Any) -> Callable[..., Any]:
    def typer(span: Any, index: Any, value: Any) -> Any:
        if isinstance(span, SpanType) and isinstance(value, types.Integer | types.Boolean):
            return types.none(span, types.int64, types.int64)
        return None

    return typer


@lower_builtin(operator.setitem, SpanType, types.int64, types.int64)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, index, value = arguments
    pointer = address(context, builder, span, index, INT64(1))
    builder.store(resize(builder, value, ir.IntType(signature.args[0].bits)), pointer, align=1)
    return context.get_dummy_value()


@intrinsic
def subspan(typing: Any, span: Any, start: Any, count: Any) -> Any:
    """The `count` items from `start`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, *arguments)
        return make_span(context, builder, span, pointer, arguments[2])

    return span(span, types.int64, types.int64), generate


@literal_intrinsic
def bits_of(typing: Any, span: Any) -> Any:
    """The width of an item, or of a vector's lanes, a constant to the optimiser."""
    return types.int64(span), lambda *_: INT64(span.bits)


def _span_like(item: Any) -> SpanType:
    return item if isinstance(item, SpanType) else SpanType(item.literal_value)


@literal_intrinsic
def as_items(typing: Any, span: Any, item: Any) -> Any:
    """The same memory as items of that many bits, or like another span's."""
    if not isinstance(item, SpanType | types.IntegerLiteral):
        return None
    new = _span_like(item)
    return new(span, item), lambda c, b, _, arguments: span_as(c, b, arguments[0], span, new)


@literal_intrinsic
def on_stack(typing: Any, count: Any, item: Any) -> Any:
    """Uninitialised room for a constant `count` of items: that many bits each, or like a span's."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    span = _span_like(item)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(ir.IntType(span.bits), count.literal_value))
        room.align = 64
        return make_span(context, builder, span, room, INT64(count.literal_value))

    return span(count, item), generate


@literal_intrinsic
def allocate(typing: Any, count: Any, item: Any) -> Any:
    """Like `on_stack`, but on the heap and of any size.

    The same function must `release` it before it returns. If it raises instead, or a callee does,
    the memory is freed for it.
    """
    if not isinstance(item, SpanType | types.IntegerLiteral):
        return None
    span = _span_like(item)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # One byte more, because malloc(0) may return null.
        size = builder.add(builder.mul(arguments[0], INT64(span.bits // 8)), INT64(1))
        room = call_llvm(builder, "malloc", _BYTE_POINTER, size)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, room)):
            context.call_conv.return_user_exc(builder, MemoryError, ("no memory for scratch",))
        return make_span(context, builder, span, room, arguments[0])

    return span(types.int64, item), generate


@intrinsic
def release(typing: Any, span: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = builder.bitcast(builder.extract_value(arguments[0], 0), _BYTE_POINTER)
        call_llvm(builder, "free", ir.VoidType(), room)
        return context.get_dummy_value()

    return types.none(span), generate


def _byte_range(context: Any, builder: Any, kind: SpanType, span: Any, count: Any) -> Any:
    pointer = builder.bitcast(address(context, builder, span, INT64(0), count), _BYTE_POINTER)
    return pointer, builder.mul(count, INT64(kind.bits // 8))


@intrinsic
def copy(typing: Any, source: Any, target: Any) -> Any:
    """Copy all of `source` to the start of `target`, whose items have the same width."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = builder.extract_value(arguments[0], 1)
        start, size = _byte_range(context, builder, source, arguments[0], count)
        destination, _ = _byte_range(context, builder, target, arguments[1], count)
        cgutils.raw_memmove(builder, destination, start, size, 1)
        return context.get_dummy_value()

    return (types.none(source, target), generate) if source == target else None


@intrinsic
def copy_item(typing: Any, source: Any, index: Any, target: Any, place: Any, size: Any) -> Any:
    """Copy an item of `size` bytes between `Bytes`. Where that is a constant, it is one move."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *ends, count = arguments
        start, destination = (
            address(context, builder, span, builder.mul(number, count), count)
            for span, number in (ends[:2], ends[2:])
        )
        cgutils.raw_memcpy(builder, destination, start, count, 1)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64, types.int64), generate


@intrinsic
def clear(typing: Any, span: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = builder.extract_value(arguments[0], 1)
        cgutils.memset(builder, *_byte_range(context, builder, span, arguments[0], count), 0)
        return context.get_dummy_value()

    return types.none(span), generate


def build_prefetch(builder: Any, pointer: Any, index: Any) -> None:
    line = builder.bitcast(builder.gep(pointer, [index]), _BYTE_POINTER)
    read, keep, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, keep, data)


@intrinsic
def prefetch(typing: Any, span: Any, index: Any) -> Any:
    """Start loading an item's cache line. It is only a hint, so `index` may be out of range."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        build_prefetch(builder, builder.extract_value(arguments[0], 0), arguments[1])
        return context.get_dummy_value()

    return types.none(span, types.int64), generate
