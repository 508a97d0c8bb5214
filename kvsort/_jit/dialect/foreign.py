"""Memory and C functions known only by their addresses. No bounds check can cover these."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.span import INT64, SpanType, make_span

# The least size of a page. A read cannot fault if it stays in one that holds a valid byte.
PAGE_BYTES = 4096


@intrinsic
def address_of(typing: Any, span: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(builder.extract_value(arguments[0], 0), INT64)

    return types.int64(span), generate


@intrinsic
def bytes_at(typing: Any, address: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        return make_span(context, builder, SpanType(8), pointer, arguments[1])

    return SpanType(8)(types.int64, types.int64), generate


@intrinsic
def leading_bytes(typing: Any, address: Any, count: Any) -> Any:
    """From 1 to 8 bytes, with the first as an int64's highest, and zeros after the last."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, size = arguments
        spare = builder.sub(INT64(8), size)
        crosses = builder.icmp_unsigned(
            ">", builder.and_(start, INT64(PAGE_BYTES - 1)), INT64(PAGE_BYTES - 8)
        )
        back = builder.select(crosses, spare, INT64(0))
        pointer = builder.inttoptr(builder.sub(start, back), INT64.as_pointer())
        word = builder.shl(
            builder.bswap(builder.load(pointer, align=1)), builder.shl(back, INT64(3))
        )
        return builder.and_(word, builder.shl(INT64(-1), builder.shl(spare, INT64(3))))

    return types.int64(types.int64, types.int64), generate


@intrinsic
def call_address(typing: Any, function: Any, *arguments: Any) -> Any:
    """Call a C function of pointers. Of its result, use only the bits that it returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(INT64, [INT64] * len(given))
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

    return types.int64(types.int64, types.StarArgTuple.from_types(arguments)), generate


@intrinsic
def word_at(typing: Any, address: Any) -> Any:
    """The 8 bytes at an address, which need not be aligned."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], INT64.as_pointer()), align=1)

    return types.int64(types.int64), generate
