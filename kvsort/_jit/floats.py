"""float64 arithmetic on the bits in a `Vector` of 64-bit lanes.

A number beside a vector stands for a copy in each lane. Each operation rounds once, as IEEE 754
says, and none is fused or reordered, so every CPU gives the same bits.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from kvsort._jit.intrinsic import intrinsic
from kvsort._jit.simd import LANES, VectorType, llvm_vector, shuffle
from kvsort._jit.span import INT64, address

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


def _as_doubles(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return builder.bitcast(value, _DOUBLES)
    first = builder.insert_element(_DOUBLES(ir.Undefined), value, INT64(0))
    return shuffle(builder, first, first, [0] * LANES)


def _operation(build: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = build(builder, *(_as_doubles(builder, value) for value in arguments))
            return builder.bitcast(result, llvm_vector(64))

        kinds = (kind if isinstance(kind, VectorType) else types.float64 for kind in (left, right))
        return VectorType(64)(*kinds), generate

    return operation


plus = _operation(ir.IRBuilder.fadd)
minus = _operation(ir.IRBuilder.fsub)
times = _operation(ir.IRBuilder.fmul)
over = _operation(ir.IRBuilder.fdiv)
at_most = _operation(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
at_least = _operation(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def float_above(typing: Any, left: Any, right: Any) -> Any:
    """All ones where `left > right`, or either is NaN. Lanes of 32 bits are taken as float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, floats = llvm_vector(left.bits), ir.VectorType(ir.FloatType(), LANES)
        if left.bits < 32:  # No CPU that matters compares such floats.
            return kind(None)
        both = (
            builder.bitcast(each, floats if left.bits == 32 else _DOUBLES) for each in arguments
        )
        return builder.sext(builder.fcmp_unordered(">", *both), kind)

    return left(left, right), generate


@intrinsic
def float_at(typing: Any, span: Any, index: Any) -> Any:
    """An item of a span of float32 or float64, as a float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, arguments[0], arguments[1], INT64(1))
        bits = builder.load(pointer, align=1)
        if span.bits == 64:
            return builder.bitcast(bits, ir.DoubleType())
        return builder.fpext(builder.bitcast(bits, ir.FloatType()), ir.DoubleType())

    return types.float64(span, types.int64), generate
