"""Operations on int64 scalars that Numba lacks, or compiles a whole function for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.span import INT64, call_llvm


def _binary(result: Any, build: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        signature = result(types.int64, types.int64)
        return signature, lambda context, builder, _, arguments: build(builder, *arguments)

    return operation


least = _binary(types.int64, lambda b, x, y: b.select(b.icmp_signed("<", x, y), x, y))
most = _binary(types.int64, lambda b, x, y: b.select(b.icmp_signed(">", x, y), x, y))
# Codes and words fill all 64 bits, so they are compared and shifted as unsigned numbers.
below = _binary(types.boolean, lambda b, x, y: b.icmp_unsigned("<", x, y))
least_unsigned = _binary(types.int64, lambda b, x, y: b.select(b.icmp_unsigned("<", x, y), x, y))
most_unsigned = _binary(types.int64, lambda b, x, y: b.select(b.icmp_unsigned(">", x, y), x, y))
shift_right = _binary(types.int64, lambda b, x, y: b.lshr(x, y))
# For non-negative numbers only: Python's own operators also handle signs and zero divisors.
quotient = _binary(types.int64, lambda b, x, y: b.udiv(x, y))
remainder = _binary(types.int64, lambda b, x, y: b.urem(x, y))


@intrinsic
def bit_length(typing: Any, value: Any) -> Any:
    """As `int.bit_length`, for an unsigned value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(INT64(64), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.int64), generate


@intrinsic
def trailing_zeros(typing: Any, value: Any) -> Any:
    """The number of the lowest set bit, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(typing: Any, value: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def float_bits(typing: Any, value: Any) -> Any:
    """A float64's bits, to store in a span."""
    signature = types.int64(types.float64)
    return signature, lambda context, builder, _, arguments: builder.bitcast(arguments[0], INT64)


@intrinsic
def chunk_range(typing: Any, chunk: Any, chunks: Any, size: Any) -> Any:
    """The start and end of one of that many equal chunks of `range(size)`."""
    ends = types.UniTuple(types.int64, 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number, count, total = arguments
        each = number, builder.add(number, INT64(1))
        places = [builder.udiv(builder.mul(total, at), count) for at in each]
        return context.make_tuple(builder, ends, places)

    return ends(types.int64, types.int64, types.int64), generate


def _of_float(name: str) -> Any:
    @intrinsic
    def function(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return call_llvm(builder, f"llvm.{name}.f64", ir.DoubleType(), arguments[0])

        return types.float64(types.float64), generate

    return function


floor, ceil, rint, sqrt = map(_of_float, ("floor", "ceil", "rint", "sqrt"))


@intrinsic
def truncate(typing: Any, value: Any) -> Any:
    """As `int`, for a float that an int64 can hold."""
    signature = types.int64(types.float64)
    return signature, lambda context, builder, _, arguments: builder.fptosi(arguments[0], INT64)


def _build_folded_product(builder: Any, left: Any, right: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), INT64)


# The two halves of the 128-bit product, combined by xor. Every bit of both factors affects it.
folded_product = _binary(types.int64, _build_folded_product)
